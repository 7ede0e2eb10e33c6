import warnings
from functools import partial

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

from discordant.stats.metrics import classification
from discordant.stats.metrics.base import Cells
from discordant.stats.metrics.registry import find_metric
from discordant.stats.metrics.samples import Classes, Samples

K = 5
PLACES = np.array([0, 1, 3, 6, 4])  # on a scale of 7, with grades unused
COSTS = np.arange(K * (K + 1.0)).reshape(K, K + 1) / 7
CLASSES = Classes(K, positive=1, scale=PLACES, grades=7, costs=COSTS)


def macro(score):
    return lambda truth, predicted: score(truth, predicted, labels=np.unique(truth), average="macro", zero_division=0)


def weighted_kappa(power, truth, predicted):
    def penalty(x, y):
        return np.where(y == K, 6, np.abs(PLACES[x] - PLACES[y % K])) ** power

    return 1 - penalty(truth, predicted).mean() / penalty(truth[:, None], predicted).mean()


ORACLES = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "macro_precision": macro(sk.precision_score),
    "macro_recall": macro(sk.recall_score),
    "macro_f1": macro(sk.f1_score),
    "f1": lambda truth, predicted: sk.f1_score(truth == 1, predicted == 1),
    "precision": lambda truth, predicted: sk.precision_score(truth == 1, predicted == 1),
    "recall": lambda truth, predicted: sk.recall_score(truth == 1, predicted == 1),
    "specificity": lambda truth, predicted: np.isin(predicted[truth != 1], [0, 2, 3, 4]).mean(),
    "mcc": sk.matthews_corrcoef,
    "kappa": sk.cohen_kappa_score,
    "linear_kappa": partial(weighted_kappa, 1),
    "quadratic_kappa": partial(weighted_kappa, 2),
    "cost": lambda truth, predicted: np.mean([COSTS[pair] for pair in zip(truth, predicted, strict=True)]),
}

every_metric = pytest.mark.parametrize("name", [metric.name for metric in classification.METRICS])
both_layouts = pytest.mark.parametrize("groups", [6, 20], ids=["dense", "sparse"])


def oracle(name, truth, predicted):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of answers outside the truth's classes
        return ORACLES[name](truth, predicted)


def measure(name, truth, predicted, group):
    sizes = np.bincount(group).astype(float)
    samples = Samples(group, sizes, CLASSES, true_label=truth.astype(np.int8), label=predicted.astype(np.int8))
    return find_metric(name).measure(samples)


@pytest.fixture
def labels(rng):
    """Class 3 has one member, class 4 is only ever predicted, and some answers are missing."""
    truth = np.append(rng.integers(3, size=79), 3)
    predicted = np.where(rng.random(80) < 0.6, truth, rng.integers(K + 1, size=80))
    assert {4, K} <= set(predicted)
    return truth, predicted


@every_metric
@both_layouts
def test_estimate_and_jackknife_match_leaving_each_group_out(name, groups, labels, rng):
    truth, predicted = labels
    group = rng.permutation(80) % groups
    left_out = np.array([oracle(name, truth[group != g], predicted[group != g]) for g in range(groups)])
    measured = measure(name, truth, predicted, group)
    assert measured.estimate == approx(oracle(name, truth, predicted), rel=1e-12)
    assert measured.influence == approx(left_out.mean() - left_out, abs=1e-12)


@every_metric
@both_layouts
def test_weighted_blocks_give_the_metric_of_the_resampled_rows(name, groups, labels, rng):
    truth, predicted = labels
    group, weights = rng.permutation(80) % groups, rng.multinomial(groups, [1 / groups] * groups, 5)
    group_sums = [
        sums.dense() if isinstance(sums, Cells) else sums for sums in measure(name, *labels, group).group_sums
    ]
    drawn = [np.repeat(np.arange(80), row[group]) for row in weights]
    expected = [oracle(name, truth[rows], predicted[rows]) for rows in drawn]
    assert find_metric(name).value(*(weights @ table for table in group_sums)) == approx(expected, rel=1e-9)


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_matches_scikit_learn_where_all_answers_are_on_the_scale(weights, labels):
    truth, predicted = labels[0], labels[1] % K
    expected = sk.cohen_kappa_score(PLACES[truth], PLACES[predicted], labels=range(7), weights=weights)
    assert measure(f"{weights}_kappa", truth, predicted, np.arange(80)).estimate == approx(expected)


@every_metric
def test_one_class_or_one_group_shows_no_spread(name, labels):
    zeros = np.zeros(80, int)
    one_class = measure(name, zeros, zeros, np.arange(80))
    assert np.isnan(one_class.estimate) == (name in ("f1", "recall", "mcc") or name.endswith("kappa"))
    assert not one_class.influence.any()
    assert measure(name, *labels, zeros).influence.tolist() == [0]
