"""The constants are mpmath's, at 40 digits."""

import numpy as np
import pytest
from pytest import approx

from discordant.stats.tails import chi_square, fisher, student

CHI_SQUARE = [
    (1500, 1, -327.4072560441665),
    (2000, 2, -434.29448190325184),
    (5000, 99, -982.8655086815708),
    (5000, 999, -521.8048594598816),
    (20000, 10001, -668.4206176978603),
    (1100000, 1000000, -1020.630186553001),
    (1e9, 3, -217147236.54968587),
]
STUDENT = [
    (1e300, 1, -300.1961198770301),
    (1e200, 2, -400.0),
    (1e70, 5, -348.72169613825383),
    (1e5, 100, -401.09914587164474),
    (60, 1000, -332.92397700088105),
    (40, 1e5, -346.3823425624636),
    (-38, 1e7, -315.21609146798016),
    (40, 1e9, -349.13569816818267),
    (5000, 1e7, -2720343.746747327),
    (30, 50, -32.907278555625886),
]
FISHER = [
    (1e150, 10, 5, -374.3822296266088),
    (900, 3, 3000, -416.6518870831173),
    (50, 49, 49000, -470.15140972161623),
    (3, 10, 5, -0.9263419317782489),
]


@pytest.mark.parametrize(("tail", "rows"), [(chi_square, CHI_SQUARE), (student, STUDENT)])
def test_far_tails_together_and_alone(tail, rows):
    statistic, df, expected = np.transpose(rows)
    assert tail(statistic, df).log10_pvalue == approx(expected, rel=1e-9)
    assert [tail(*row[:2]).log10_pvalue[0] for row in rows] == approx(expected, rel=1e-9)


@pytest.mark.parametrize("row", FISHER)
def test_far_tail_of_f(row):
    assert fisher(*row[:3]).log10_pvalue[0] == approx(row[3], rel=1e-9)


@pytest.mark.parametrize("tail", [chi_square, student])
def test_statistics_that_are_not_finite(tail):
    np.testing.assert_equal(tail([np.nan, np.inf, 0], 3).log10_pvalue, [np.nan, -np.inf, 0])
