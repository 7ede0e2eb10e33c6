"""P-values together with their log10, which stays finite where the p-value underflows.

The tails are those of `scipy.special`. Below 1e-290, their logarithms come from the series of the incomplete gamma and
beta functions.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from discordant.stats.arrays import Bools, Floats, floats

TINY = 1e-290  # below this, SciPy's tails lose digits to subnormal numbers
LN10 = float(np.log(10))


@dataclass(frozen=True)
class Tests:
    """The results of one test on many hypotheses."""

    statistic: Floats
    pvalue: Floats
    log10_pvalue: Floats


@dataclass(frozen=True)
class TestResult:
    """The result of one test on one hypothesis. `df` is None for an exact test."""

    statistic: float
    pvalue: float
    log10_pvalue: float
    df: int | None


def single_result(tests: Tests, df: int | None) -> TestResult:
    """Return the result of a test of one hypothesis."""
    return TestResult(float(tests.statistic[0]), float(tests.pvalue[0]), float(tests.log10_pvalue[0]), df)


def with_log(statistic: Floats, pvalue: Floats, far_tail: Callable[[Bools], Floats]) -> Tests:
    """Return the tests with log10 p, asking `far_tail` for the natural log of those that are too small to hold."""
    tiny = (pvalue < TINY) & np.isfinite(statistic)
    with np.errstate(divide="ignore"):
        log10 = np.log10(pvalue)
    if tiny.any():
        log10[tiny] = far_tail(tiny) / LN10
    return Tests(statistic, pvalue, log10)


def sum_series(next_ratio: Callable[[int], Floats]) -> Floats:
    """Return 1 + r(0) + r(0)·r(1) + ..., for terms that shrink."""
    term = next_ratio(0)
    total, step = 1 + term, 1
    while np.any(np.abs(term) > 1e-17 * total):
        term = term * next_ratio(step)
        total, step = total + term, step + 1
    return total


def chi_square(statistic: ArrayLike, df: ArrayLike) -> Tests:
    """Return the upper tail of χ². With no degrees of freedom there is nothing to test, and p = 1."""
    value, freedom = np.broadcast_arrays(np.atleast_1d(floats(statistic)), floats(df))

    def far_tail(tiny: Bools) -> Floats:
        # The asymptotic series of the incomplete gamma function. Here x > 600, so it is cut before it diverges.
        a, x = freedom[tiny] / 2, value[tiny] / 2
        series = sum_series(lambda step: np.where(step < a + 50, (a - 1 - step) / x, 0.0))
        return floats((a - 1) * np.log(x) - x - special.gammaln(a) + np.log(series))

    return with_log(value, np.where(freedom > 0, special.chdtrc(np.maximum(freedom, 1), value), 1.0), far_tail)


def student(statistic: ArrayLike, df: ArrayLike) -> Tests:
    """Return both tails of Student's t."""
    value, freedom = np.broadcast_arrays(np.atleast_1d(floats(statistic)), floats(df))

    def far_tail(tiny: Bools) -> Floats:
        log_odds = np.log(freedom[tiny]) - 2 * np.log(np.abs(value[tiny]))
        return _log_beta_tail(freedom[tiny] / 2, 0.5, log_odds)

    return with_log(value, floats(2 * special.stdtr(freedom, -np.abs(value))), far_tail)


def fisher(statistic: ArrayLike, df_top: int, df_bottom: int) -> Tests:
    """Return the upper tail of F."""
    value = np.atleast_1d(floats(statistic))

    def far_tail(tiny: Bools) -> Floats:
        return _log_beta_tail(df_bottom / 2, df_top / 2, np.log(df_bottom / df_top) - np.log(value[tiny]))

    return with_log(value, floats(special.fdtrc(df_top, df_bottom, value)), far_tail)


def _log_beta_tail(a: Floats | float, b: float, log_odds: Floats) -> Floats:
    """Return ln I_x(a, b) far below the mean, at x / (1 − x) = odds, by its series after Pfaff's transform.

    The series is asymptotic where the odds pass 1, so it is cut before it diverges.
    """
    odds = np.exp(log_odds)
    series = sum_series(lambda step: odds * (b - 1 - step) / (a + 1 + step) * (step < b + 50))
    lead = -a * np.logaddexp(0, -log_odds) + (1 - b) * np.log1p(odds) - np.log(a) - special.betaln(a, b)
    return floats(lead + np.log(series))


def normal_quantile(confidence_level: float) -> float:
    """Return the z of a two-sided interval."""
    if not 0 < confidence_level < 1:
        raise ValueError(f"confidence_level is {confidence_level}, but must lie between 0 and 1, such as 0.95")
    return float(special.ndtri(0.5 + confidence_level / 2))


def student_quantile(confidence_level: float, df: ArrayLike) -> Floats:
    """Return the t of a two-sided interval; NaN without degrees of freedom."""
    return floats(special.stdtrit(df, 0.5 + confidence_level / 2))
