import numpy as np
import pytest
from pytest import approx
from scipy import stats

from discordant.stats.designs import (
    alpaydin_f,
    alpaydin_interval,
    corrected_t,
    corrected_t_interval,
    dietterich_interval,
    dietterich_t,
)
from discordant.stats.ties import paired_differences

A, B = np.array([0]), np.array([1])


def test_five_by_two_reference_values(cv5x2_case):
    differences, expected = np.array([cv5x2_case.differences]), cv5x2_case.expected
    for tests, key in (dietterich_t(differences), "t"), (alpaydin_f(differences), "f"):
        assert (tests.statistic[0], tests.pvalue[0]) == approx((expected[key], expected[f"p_{key}"]), rel=1e-9)


def test_nadeau_bengio_reference_values(corrected_resampled_t_case):
    case = corrected_resampled_t_case
    tests = corrected_t(paired_differences(np.array([case.a, case.b]), A, B), case.n_test / case.n_train)
    assert (tests.statistic[0], tests.pvalue[0]) == approx((case.expected["t"], case.expected["p"]), rel=1e-9)


def test_intervals_end_where_their_tests_reject(rng):
    folds, splits = rng.normal(size=(20, 5, 2)), rng.normal(size=(20, 30))
    level = folds - folds.mean(axis=2, keepdims=True)  # repeats that agree
    for side in 0, 1:
        assert dietterich_t(folds - dietterich_interval(folds, 0.9)[side][:, None, None]).pvalue == approx(0.1)
        assert corrected_t(splits - corrected_t_interval(splits, 0.25, 0.9)[side][:, None], 0.25).pvalue == approx(0.1)
        assert alpaydin_f(level - alpaydin_interval(level, 0.9)[side][:, None, None]).pvalue == approx(0.1)
        assert np.all(alpaydin_f(folds - alpaydin_interval(folds, 0.9)[side][:, None, None]).pvalue < 0.1)
    np.testing.assert_allclose(
        corrected_t_interval(splits, 0, 0.9), stats.ttest_1samp(splits.T, 0).confidence_interval(0.9)
    )


@pytest.mark.parametrize("gap", [0, 0.01, 1e-9])
def test_without_spread_nothing_is_claimed(gap, rng):
    scores = rng.random((5, 2))
    folds = paired_differences(np.array([scores + gap, scores]), A, B)
    splits = folds.reshape(1, 10)
    for tests in alpaydin_f(folds), dietterich_t(folds), corrected_t(splits, 0.1), corrected_t(splits[:, :1], 0.1):
        assert (tests.statistic[0], tests.pvalue[0], tests.log10_pvalue[0]) == (0, 1, 0)
    for limits in (
        alpaydin_interval(folds, 0.95),
        dietterich_interval(folds, 0.95),
        corrected_t_interval(splits, 1, 0.95),
    ):
        assert np.ravel(limits).tolist() == [-np.inf, np.inf]


def test_another_shape_is_refused():
    with pytest.raises(ValueError, match="5 repeats of 2 folds"):
        alpaydin_f(np.ones((1, 2, 5)))
