"""Tests of right against wrong on shared samples: McNemar's for two models, Cochran's Q for several.

Only the samples on which two models disagree count. If A alone is right on b and B alone on c, then b is Binomial(b +
c, ½) under the null, and (b − c)² / (b + c) is about χ² on one degree of freedom.

Sources: McNemar (1947), "Note on the sampling error of the difference between correlated proportions or percentages";
Cochran (1950), "The comparison of percentages in matched samples"; Obuchowski (1998), "On the comparison of correlated
proportions for clustered data".
"""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from discordant.stats.arrays import Array, Bools, Floats, floats, ratio, square_table
from discordant.stats.tails import TestResult, Tests, chi_square, single_result, sum_series, with_log

Variant = Literal["exact", "mid-p", "corrected", "asymptotic", "auto"]

FEW_DISAGREEMENTS = 25  # below this, large-sample methods are not to be trusted


def mcnemar_test(table: ArrayLike, variant: Variant = "exact") -> TestResult:
    """Run McNemar's test on `[[both right, only A right], [only B right, both wrong]]`.

    >>> mcnemar_test([[1, 1], [7, 12]]).pvalue  # B alone is right 7 times and A once: not yet enough
    0.0703125
    """
    counts = square_table(table, size=2)
    if variant not in get_args(Variant):
        raise ValueError(f"variant is {variant!r}, but must be one of {', '.join(get_args(Variant))}")
    only_a, only_b = counts[0, 1:], counts[1, :1]
    exact = variants_used(only_a + only_b, variant)[0] in ("exact", "mid-p")
    return single_result(mcnemar(only_a, only_b, variant), None if exact else 1)


def variants_used(disagreements: Array, variant: Variant) -> Array:
    """Return each pair's variant. `auto` is exact below 25 disagreements, corrected below 100, then asymptotic."""
    if variant != "auto":
        return np.full(len(disagreements), variant)
    return np.select([disagreements < FEW_DISAGREEMENTS, disagreements < 100], ["exact", "corrected"], "asymptotic")


def mcnemar(only_a: Array, only_b: Array, variant: Variant) -> Tests:
    """Run McNemar's test for many pairs. The statistic is χ², or the smaller count for the binomial variants."""
    only_a, only_b = floats(only_a), floats(only_b)
    if variant in ("exact", "mid-p"):
        return sign_test(only_a, only_b, mid=variant == "mid-p")
    if variant != "auto":
        gap = np.maximum(np.abs(only_a - only_b) - (variant == "corrected"), 0)
        return chi_square(ratio(gap**2, only_a + only_b, otherwise=0), 1)
    used, results = variants_used(only_a + only_b, variant), np.empty((3, len(only_a)))
    for name in np.unique(used):
        tests = mcnemar(only_a[used == name], only_b[used == name], name)
        results[:, used == name] = tests.statistic, tests.pvalue, tests.log10_pvalue
    return Tests(*results)


def sign_test(b: Floats, c: Floats, mid: bool = False) -> Tests:
    """Return both tails of Binomial(b + c, ½). With `mid`, the observed count has half its weight in each."""
    m, k = b + c, np.minimum(b, c)
    at_most = special.betainc(np.maximum(m - k, 1), k + 1, 0.5)  # bdtr is off by 2e-3 at m = 1e7
    pvalue = np.where(b == c, 1.0, np.minimum(1, 2 * at_most))
    if mid:
        below = np.where(k > 0, special.betainc(m - k + 1, np.maximum(k, 1), 0.5), 0.0)
        pvalue = np.where(b == c, 1 - (at_most - below) / 2, at_most + below)

    def far_tail(tiny: Bools) -> Floats:
        total, least = m[tiny], k[tiny]
        log_mass = -np.log1p(total) - special.betaln(total - least + 1, least + 1) - total * np.log(2)
        terms = sum_series(lambda step: np.maximum(least - step, 0) / (total - least + 1 + step))
        return floats(log_mass + np.log(2 * terms - mid))

    return with_log(k, np.where(m == 0, 1.0, pvalue), far_tail)


def cochran_q(both_correct: Array) -> TestResult:
    """Run Cochran's Q test, from the models × models counts of samples that both got right."""
    models = len(both_correct)
    right = floats(np.diag(both_correct))
    spread = models * np.sum((right - right.mean()) ** 2)
    statistic = ratio((models - 1) * spread, models * right.sum() - floats(both_correct).sum(), otherwise=0)
    return single_result(chi_square(statistic, models - 1), models - 1)


def obuchowski(total: Array, squares: Array, clusters: ArrayLike) -> Tests:
    """Run McNemar's test for clustered samples, from ΣS and ΣS², where S is a cluster's b − c."""
    count = floats(clusters)
    return chi_square(ratio((count - 1) * floats(total) ** 2, count * squares, otherwise=0), 1)
