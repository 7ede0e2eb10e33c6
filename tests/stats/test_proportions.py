import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest

from discordant.stats.proportions import odds_ratio, tango, wilson


def test_tango(paired_diff_ci_case):
    case = paired_diff_ci_case
    limits = tango(case.table[0][1], case.table[1][0], np.sum(case.table), case.level)
    assert limits == approx(case.expected["tango"], abs=1e-6)


def test_tango_holds_its_estimate_and_mirrors():
    b, c = np.array([(b, c) for b in range(13) for c in range(13 - b)]).T
    low, high = tango(b, c, 12, 0.95)
    assert np.all((low >= -1) & (low <= (b - c) / 12) & ((b - c) / 12 <= high) & (high <= 1) & (low < high))
    assert tango(c, b, 12, 0.95)[0] == approx(-high)


def test_odds_ratio(conditional_odds_ratio_case):
    case = conditional_odds_ratio_case
    estimate, *limits = odds_ratio(case.table[0][1], case.table[1][0], case.level)
    assert estimate == approx(case.expected["odds_ratio"], rel=1e-9)
    assert limits == approx(case.expected["ci"], rel=1e-7)


def test_odds_ratio_without_a_denominator():
    expected = [[np.inf, np.nan], [1 / 0.849311194297323, np.nan], [np.inf, np.nan]]
    np.testing.assert_allclose(odds_ratio([6, 0], [0, 0], 0.95), expected)


@pytest.mark.parametrize(("right", "n"), [(0, 1), (0, 20), (7, 20), (20, 20), (999, 1000)])
def test_wilson(right, n):
    assert wilson(right, n, 0.9) == approx(tuple(binomtest(right, n).proportion_ci(0.9, "wilson")))
