import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

from discordant.stats import arrays
from discordant.stats.metrics.registry import find_metric
from discordant.stats.metrics.samples import Classes, Samples


def measure(name, truth, scores, weights=None):
    n = len(truth)
    samples = Samples(np.arange(n), np.ones(n), Classes(2, 1), weights, truth, probabilities=scores[:, None])
    return find_metric(name).measure(samples)


@pytest.fixture(params=range(12))
def scored(request):
    """With many ties, few or none; either side of zero, or far from it."""
    rng = np.random.default_rng(request.param)
    truth = np.append([0, 0, 1, 1], rng.random(36) < rng.uniform(0.1, 0.8)).astype(int)
    scores = (truth + rng.normal(size=40)).round(request.param % 3 * 4)
    return truth, scores + 1e6 * (request.param % 2), rng


@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_are_scikit_learns(scored, weighted):
    truth, scores, rng = scored
    weights = rng.lognormal(size=40) * (np.arange(40) % 9 < 8) if weighted else None
    fpr, recall, _ = sk.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    expected = {
        "roc_auc": sk.roc_auc_score(truth, scores, sample_weight=weights),
        "average_precision": sk.average_precision_score(truth, scores, sample_weight=weights),
        "recall_at_fpr@0.25": recall[fpr <= 0.25].max(),
    }
    assert {name: measure(name, truth, scores, weights).estimate for name in expected} == approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "oracle"), [("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)]
)
def test_influences_are_those_of_leaving_each_sample_out(scored, name, oracle):
    truth, scores, _ = scored
    changes = oracle(truth, scores) - np.array([oracle(np.delete(truth, n), np.delete(scores, n)) for n in range(40)])
    own_class = np.bincount(truth)[truth]
    assert measure(name, truth, scores).influence == approx(changes * np.sqrt(1 - 1 / own_class), abs=1e-12)
    assert measure(name, truth, scores, np.full(40, 7.0)).influence == approx(measure(name, truth, scores).influence)


def test_a_score_is_never_turned_round():
    assert measure("roc_auc", np.array([0, 0, 1, 1]), np.array([0.9, 0.8, 0.2, 0.1])).estimate == 0


def test_scores_in_the_same_order_leave_the_same_marks(scored):
    truth, scores, _ = scored
    outcome_hashes = [
        measure("roc_auc", truth, variant).outcome_hashes for variant in (scores, 2 * scores - 5, -scores)
    ]
    assert np.array_equal(outcome_hashes[0], outcome_hashes[1]) and not np.array_equal(
        outcome_hashes[0], outcome_hashes[2]
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "recall_at_fpr@0.25"])
def test_spans_merged_band_by_band_give_what_one_sort_does(scored, name, weighted, monkeypatch):
    truth, scores, rng = scored
    weights = rng.integers(4, size=40) + (np.arange(40) < 4) * 0.5 if weighted else None
    monkeypatch.setattr(arrays, "SPAN", 9)
    every = Samples(np.arange(40), np.ones(40), Classes(2, 1), weights, truth, probabilities=scores[:, None])
    spans = [
        every.within(rows, every.group[rows], np.bincount(every.group[rows], None, 40)) for rows in arrays.spans(40)
    ]
    merged = find_metric(name).from_tallies(list(map(find_metric(name).tally, spans)), every.classes)
    expected = measure(name, truth, scores, weights)
    assert merged.estimate == approx(expected.estimate, rel=1e-12) and merged.outcome_hashes == approx(
        expected.outcome_hashes
    )
    assert merged.influence == approx(expected.influence, abs=1e-12)
