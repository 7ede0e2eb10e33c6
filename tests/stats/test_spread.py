"""The allowances for a variance that few units carry."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

from discordant.stats.adjust import raise_to_intervals
from discordant.stats.metrics.registry import find_metric
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.pair_counts import higher_powers
from discordant.stats.paired.spread import Spread

A, B = np.array([0]), np.array([1])


def measure(name, truth, label, weights=None, group=None):
    group = np.arange(len(truth)) if group is None else group
    classes = Classes(truth.max() + 1, positive=1)
    samples = Samples(group, np.bincount(group) * 1.0, classes, weights, true_label=truth, label=label)
    return find_metric(name).measure(samples), samples.group_weights


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("accuracy", sk.accuracy_score),
        ("balanced_accuracy", sk.balanced_accuracy_score),
        ("recall", sk.recall_score),
        ("f1", sk.f1_score),
        ("macro_f1", lambda *both, **weights: sk.f1_score(*both, average="macro", **weights)),
        ("mcc", sk.matthews_corrcoef),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_step_is_what_one_wrong_answer_would_cost_a_perfect_model(name, oracle, weighted):
    truth = (np.arange(1_000) < 40).astype(int)
    weights = np.where(truth, 3.0, 3.0 if name == "accuracy" else 1.0) if weighted else None
    slipped = np.where(np.arange(1_000) == 0, 0, truth)
    measured, _ = measure(name, truth, truth, weights)
    assert measured.rarest_class.step == approx(1 - oracle(truth, slipped, sample_weight=weights), rel=0.12)
    assert measured.rarest_class.samples == approx(1_000 if name == "accuracy" else 40)


def test_the_bias_is_quenouilles_and_a_mean_has_none(rng):
    truth = rng.integers(8, size=120)
    label = np.where(rng.random(120) < 0.7, truth, rng.integers(8, size=120))
    whole = sk.f1_score(truth, label, average="macro")
    left_out = [sk.f1_score(np.delete(truth, row), np.delete(label, row), average="macro") for row in range(120)]
    measured, weights = measure("macro_f1", truth, label)
    assert measured.bias(weights) == approx(119 * (np.mean(left_out) - whole))
    measured, weights = measure("accuracy", truth, label, group=np.maximum(np.arange(120) - 60, 0))
    assert measured.bias(weights) == approx(0, abs=1e-12)


@pytest.mark.parametrize("pairs", [3, 28], ids=["one by one", "by matrix products"])
def test_higher_powers_are_the_naive_ones(pairs, rng):
    values = rng.exponential(size=(8, 50))
    values[1], values[2] = values[0], values[0] + 1e-7 * values[3]
    a, b = (side[:pairs] for side in np.triu_indices(8, 1))
    gaps = values[a] - values[b]
    found = higher_powers(values, a, b, np.sum(gaps**2, axis=1))
    np.testing.assert_allclose(found, [np.sum(gaps**3, axis=1), np.sum(gaps**4, axis=1)], rtol=1e-8)


def test_the_interval_ends_where_the_test_turns(rng):
    spread = Spread(rng.exponential(size=200), np.array(20.0), rng.exponential(0.4, 200), rng.normal(0, 0.5, 200))
    for limit in spread.around(np.zeros(200), 0.9):
        assert spread.pvalue(-limit) == approx(0.1)


def test_on_rare_events_the_long_side_is_wilsons(method_for):
    events = np.where(np.arange(5_000) < 6, 2.0, 0.0)
    _, high = method_for([events, events]).model_interval(0.95)
    assert high[0] / 2 == approx(proportion_confint(6, 5_000, method="wilson")[1], rel=0.005)


@pytest.mark.parametrize("samples", [12, 50, 400])
def test_normal_scores_all_but_always_get_the_plain_t_interval(samples, method_for, rng):
    scores = rng.normal(size=(40, samples))
    a, b = np.arange(20), np.arange(20, 40)
    expected = stats.ttest_rel(scores[a], scores[b], axis=1).confidence_interval()
    assert np.isclose(method_for(scores).interval(a, b, 0.95), expected).all(axis=0).mean() >= 0.95


def test_the_gate_holds_its_rate_against_rare_timeouts(check_for, rng):
    """By the plain t interval it passes 11% of these."""
    passes = []
    for _ in range(600):
        scores = rng.normal(size=(2, 800))
        scores[0] -= 50 * (rng.random(800) < 0.005)
        passes.append(check_for(scores, margin=0.25).low > -0.25)
    assert 0.005 < np.mean(passes) < 0.05


def test_the_gate_reaches_further_than_the_pair_where_a_tail_has_no_end(method_for, check_for, rng):
    losses = np.exp(special.ndtri((np.arange(300) + 0.5) / 300))
    scores, plain = np.array([-losses, np.zeros(300)]), stats.ttest_1samp(-losses, 0).confidence_interval(0.9)
    (pair_low, _), check = method_for(scores).interval(A, B, 0.9), check_for(scores)
    assert check.low + 0.005 < pair_low[0] < plain.low - 0.005
    drawn = rng.dirichlet(np.ones(301), 20_000) @ np.append(-losses, -1.5 * losses.max())
    assert (check.low, check.high) == approx((np.quantile(drawn, 0.05), plain.high), abs=0.01)


def test_a_perfect_model_is_no_surer_than_its_clusters_allow(method_for):
    truth, cluster = np.arange(400) % 2, np.arange(400) // 10
    method = method_for([truth, truth], cluster, metric=find_metric("macro_f1"), truth=truth)
    assert method.model_interval(0.95)[0] == approx(proportion_confint(40, 40, method="wilson")[0], abs=0.005)


def test_clustered_accuracy_is_at_least_as_unsure_as_wilson_says(method_for):
    right = np.repeat(np.arange(12) > 2, 5) * 1
    low, _ = method_for([right, right], np.arange(60) // 5).model_interval(0.8)
    assert low[0] == approx(proportion_confint(9, 12, alpha=0.2, method="wilson")[0], abs=1e-9)


def test_a_pair_loses_degrees_of_freedom_only_to_a_few_heavy_clusters(method_for, rng):
    scores = rng.normal(size=(2, 600))
    assert method_for(scores, np.arange(600) // 6).df(A, B) == 99
    cluster = np.maximum(np.arange(600) // 6 - 49, 0)
    shares = np.bincount(cluster) / 600
    spread = np.diag(shares / (1 - shares)) @ (np.eye(51) - shares)
    covariance = spread @ np.diag(1 / shares) @ spread.T  # Bell and McCaffrey's
    assert method_for(scores, cluster).df(A, B) == approx(np.trace(covariance) ** 2 / np.sum(covariance**2))


def test_a_win_beside_an_interval_that_holds_zero_is_withheld():
    z = np.array([1.8, 3.0, 1.0])

    def at_level(pairs, level):
        return z[pairs] - stats.norm.ppf(0.5 + level / 2), z[pairs] + stats.norm.ppf(0.5 + level / 2)

    raised = raise_to_intervals(np.array([0.04, 0.01, 0.2]), at_level(np.arange(3), 0.95), at_level, 0.05)
    assert raised == approx([2 * stats.norm.sf(1.8), 0.01, 0.2], rel=0.05)
