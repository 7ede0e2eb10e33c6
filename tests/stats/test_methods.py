import numpy as np
import pytest
from pytest import approx
from scipy import stats

from discordant.stats.metrics.classification import KAPPA
from discordant.stats.metrics.registry import find_metric
from discordant.stats.paired.inputs import RunSpread

A, B = np.array([0]), np.array([1])
MACRO_F1 = find_metric("macro_f1")


def test_right_and_wrong_get_mcnemar_and_tango(paired_diff_ci_case, method_for, two_models):
    case = paired_diff_ci_case
    method, (_, b, c, _) = method_for(two_models(*np.ravel(case.table))), np.ravel(case.table)
    assert method.difference(A, B)[0] == approx(case.expected["diff"], rel=1e-9)
    assert np.ravel(method.interval(A, B, case.level)) == approx(case.expected["tango"], abs=1e-6)
    assert 1.959964 * np.sqrt(method.variance(A, B)[0]) == approx(np.ptp(case.expected["wald"]) / 2)
    assert method.test(A, B).pvalue[0] == approx(stats.binomtest(b, b + c).pvalue if b + c else 1)
    assert method.test_names(A, B).tolist() == ["mcnemar-exact"]


def test_scores_get_the_paired_t(method_for, rng):
    scores = rng.normal(size=(2, 12))
    method, expected = method_for(scores), stats.ttest_rel(*scores)
    assert (method.test(A, B).statistic[0], method.test(A, B).pvalue[0]) == approx(tuple(expected))
    assert np.ravel(method.interval(A, B, 0.9)) == approx(expected.confidence_interval(0.9))
    np.testing.assert_allclose(method.model_interval(0.9), stats.ttest_1samp(scores.T, 0).confidence_interval(0.9))


@pytest.mark.parametrize("gap", [0.25, 1e-6])
def test_a_constant_gap_gets_the_sign_test(gap, method_for, rng):
    scores = rng.random(6)
    assert method_for([scores + gap, scores]).test(A, B).pvalue == approx([2 / 2**6])


def test_a_gap_of_mere_rounding_is_none(method_for):
    assert method_for([[0.1 + 0.2] * 64, [0.3] * 64]).test(A, B).pvalue == [1]
    scores = np.tile([0.3, 0.7], 32)
    for cluster in None, np.arange(64) // 2:
        assert method_for([scores + 1e-15, scores], cluster).test(A, B).pvalue == [1]


def test_clustered_reference_values(clustered_mcnemar_case, method_for, two_models):
    case = clustered_mcnemar_case
    right = np.hstack([two_models(*counts) for counts in case.clusters])
    groups = len(case.clusters)
    cluster = np.repeat(np.arange(groups), np.sum(case.clusters, axis=1))
    method = method_for(right, cluster)
    tests, difference = method.test(A, B), method.difference(A, B)[0]
    expected = [case.expected[key] for key in ("obuchowski", "p_obuchowski", "diff")]
    assert [tests.statistic[0], tests.pvalue[0], difference] == approx(expected, rel=1e-9)

    # The file's standard error is the linearised one, so the jackknife is held against its definition.
    left_out = [np.mean((right[0] - right[1])[cluster != g]) for g in range(groups)]
    assert method.variance(A, B)[0] == approx((groups - 1) * np.var(left_out), rel=1e-9)
    half = stats.t.ppf(0.975, groups - 1) * np.sqrt((groups - 1) * np.var(left_out))
    low, high = np.ravel(method.interval(A, B, 0.95))
    assert low <= max(difference - half, -1) + 1e-12 and high >= min(difference + half, 1) - 1e-12


@pytest.mark.parametrize("counts", [(200, 60, 40, 100), (300, 2, 0, 98), (400, 0, 0, 0)])
def test_copies_within_clusters_leave_intervals_as_wide(counts, method_for, two_models):
    right, rows = two_models(*counts), np.repeat(np.arange(400), 10)
    plain, copied = method_for(right), method_for(right[:, rows], rows)
    assert np.ptp(copied.interval(A, B, 0.95)) == approx(np.ptp(plain.interval(A, B, 0.95)), rel=0.1)
    assert np.ptp(copied.model_interval(0.95), axis=0) == approx(np.ptp(plain.model_interval(0.95), axis=0), rel=0.1)


def test_a_model_s_interval_holds_under_uneven_clusters(method_for, rng):
    """On one degree of freedom per cluster, this coverage is about 91%."""
    sizes = np.ceil(20 * np.exp(stats.norm.ppf((np.arange(15) + 0.5) / 15))).astype(int)
    cluster = np.repeat(np.arange(15), sizes)
    scores = rng.normal(size=(3000, 15))[:, cluster] + rng.normal(size=(3000, len(cluster)))
    intervals = [method_for(models, cluster).model_interval(0.95) for models in np.split(scores, 30)]
    low, high = np.hstack(intervals)
    assert 0.94 <= np.mean((low <= 0) & (high >= 0)) <= 0.985


def test_the_jackknife_has_a_floor_only_for_models_that_hardly_differ(method_for, rng):
    truth = rng.integers(3, size=200)
    first, other = np.where(rng.random((2, 200)) < 0.7, truth, 0)
    method = method_for([first, first, other], metric=MACRO_F1, truth=truth)
    influence, t = method.influences.influence, stats.t.ppf(0.975, 199)
    low, high = method.interval(np.array([0, 0]), np.array([1, 2]), 0.95)
    errors = [np.sqrt(3) * max(np.abs(influence[0]).max(), 1 / 200), np.linalg.norm(influence[0] - influence[2])]
    assert (high - low) / 2 == approx(t * np.array(errors))
    assert not method.has_test


def test_runs_on_a_noiseless_test_set_give_welch(method_for, rng):
    runs = rng.normal(size=3), rng.normal(size=6)
    spread = RunSpread(np.array([3, 6]), np.array([stats.sem(estimates) ** 2 for estimates in runs]), np.zeros(2))
    method = method_for([np.full(100, estimates.mean()) for estimates in runs], run_spread=spread)
    expected = stats.ttest_ind(*runs, equal_var=False)
    assert method.test(A, B).pvalue[0] == approx(expected.pvalue)
    assert np.ravel(method.interval(A, B, 0.95)) == approx(expected.confidence_interval())


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize(
    ("values", "settings"),
    [
        ([[1], [0]], {}),
        ([[0.7], [0.2]], {}),
        ([[1, 1, 1], [0, 0, 1]], {"cluster": [0, 0, 0]}),
        ([[0.7, 0.9, 0.8], [0, 0.1, 0.3]], {"cluster": [0, 0, 0]}),
        ([[0, 1, 1], [1, 0, 0]], {"cluster": [0, 0, 0], "metric": MACRO_F1, "truth": np.array([0, 1, 1])}),
        ([[0, 0, 0], [0, 0, 1]], {"metric": KAPPA, "truth": np.zeros(3, int)}),
    ],
)
def test_one_group_or_an_undefined_metric_decides_nothing(values, settings, repeated, method_for, check_for):
    spread = RunSpread(np.array([2, 1]), np.zeros(2), np.zeros(2)) if repeated else None
    method = method_for(values, run_spread=spread, **settings)
    tests, (low, high), (least, most) = method.test(A, B), method.interval(A, B, 0.95), method.model_interval(0.95)
    assert not method.has_test or not tests.pvalue[0] < 0.3
    assert not (low[0] > 0 or high[0] < 0 or least[0] == most[0])
    assert check_for(values, run_spread=spread, **settings).verdict == "inconclusive"
