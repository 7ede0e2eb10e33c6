"""P-values together with their log10, which stays finite where the p-value underflows."""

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

    @classmethod
    def first_of(cls, tests: Tests, df: int | None) -> "TestResult":
        return cls(float(tests.statistic[0]), float(tests.pvalue[0]), float(tests.log10_pvalue[0]), df)


def with_log(statistic: Floats, pvalue: Floats, far_tail: Callable[[Bools], Floats]) -> Tests:
    """Adds log10 p, asking `far_tail` for the natural log of those that are too small to hold."""
    tiny = pvalue < TINY
    log10 = np.log10(np.where(tiny, 1.0, pvalue))
    if tiny.any():
        log10[tiny] = far_tail(tiny) / LN10
    return Tests(statistic, pvalue, log10)


def sum_series(next_ratio: Callable[[int], Floats]) -> Floats:
    """1 + r(0) + r(0)·r(1) + ..., for terms that shrink."""
    term = next_ratio(0)
    total, step = 1 + term, 1
    while np.any(np.abs(term) > 1e-17 * total):
        term = term * next_ratio(step)
        total, step = total + term, step + 1
    return total


def chi_square(statistic: ArrayLike, df: ArrayLike) -> Tests:
    """The upper tail of χ². With no degrees of freedom there is nothing to test, and p = 1."""
    value, freedom = np.broadcast_arrays(np.atleast_1d(floats(statistic)), floats(df))

    def far_tail(tiny: Bools) -> Floats:
        # The asymptotic series of the incomplete gamma function. Here x > 600, so it is cut before it diverges.
        a, x = freedom[tiny] / 2, value[tiny] / 2
        series = sum_series(lambda step: np.where(step < a + 50, (a - 1 - step) / x, 0.0))
        return floats((a - 1) * np.log(x) - x - special.gammaln(a) + np.log(series))

    return with_log(value, np.where(freedom > 0, special.chdtrc(np.maximum(freedom, 1), value), 1.0), far_tail)


def student(statistic: ArrayLike, df: ArrayLike) -> Tests:
    """Both tails of Student's t."""
    value, freedom = np.broadcast_arrays(np.atleast_1d(floats(statistic)), floats(df))

    def far_tail(tiny: Bools) -> Floats:
        # p is the incomplete beta function I_x(df/2, 1/2), here by its hypergeometric series after Pfaff's transform.
        a, odds = freedom[tiny] / 2, freedom[tiny] / value[tiny] ** 2
        series = special.hyp2f1(1, 0.5, a + 1, -odds)
        lead = -a * np.log1p(1 / odds) + 0.5 * np.log1p(odds) - np.log(a) - special.betaln(a, 0.5)
        return floats(lead + np.log(series))

    return with_log(value, floats(2 * special.stdtr(freedom, -np.abs(value))), far_tail)


def normal_quantile(confidence_level: float) -> float:
    """The z of a two-sided interval."""
    return float(special.ndtri(0.5 + confidence_level / 2))


def student_quantile(confidence_level: float, df: ArrayLike) -> Floats:
    """The t of a two-sided interval; NaN without degrees of freedom."""
    return floats(special.stdtrit(df, 0.5 + confidence_level / 2))
