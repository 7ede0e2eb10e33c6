"""Tests on ranks, for one score per model and data set: Friedman's for all models, Wilcoxon's for each pair.

Sources: Demšar (2006), "Statistical comparisons of classifiers over multiple data sets", also for Iman and Davenport's
F; Wilcoxon (1945), "Individual comparisons by ranking methods"; Hodges and Lehmann (1963), "Estimates of location based
on rank tests".
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats, floats, ratio
from discordant.stats.tails import LN10, Tests, chi_square, fisher, normal_quantile
from discordant.stats.ties import ROUNDING, merge_close, midranks

EXACT_UP_TO = 50  # non-zero differences; the counts of their sign patterns still fit a float64 exactly


@dataclass(frozen=True)
class FriedmanResult:
    """Each test holds one hypothesis: that all models rank alike."""

    mean_ranks: Floats  # models: 1 is best
    chi_square: Tests  # on `df[0]` degrees of freedom
    iman_davenport: Tests  # F on `df`
    df: tuple[int, int]


def friedman(scores: Floats) -> FriedmanResult:
    """Run Friedman's test, corrected for ties, on models × data sets in which more is better.

    Where every data set ranks the models alike, F is infinite, and its p-value is the exact chance of that.
    """
    models, datasets = scores.shape
    ranks = midranks(merge_close(-floats(scores).T, ROUNDING * np.abs(scores).T))
    mean_ranks, df = ranks.mean(axis=0), (models - 1, (models - 1) * (datasets - 1))
    between = datasets * np.sum((mean_ranks - (models + 1) / 2) ** 2)
    residual = np.sum((ranks - mean_ranks) ** 2)
    if residual > 0:
        f_test = fisher((datasets - 1) * between / residual, *df)
    else:
        tied = np.unique(ranks[0], return_counts=True)[1]
        log_p = floats([(datasets - 1) * (special.gammaln(tied + 1).sum() - special.gammaln(models + 1))])
        f_test = Tests(np.where(log_p < 0, np.inf, 0.0), np.exp(log_p), log_p / LN10)
    statistic = ratio(datasets * df[0] * between, between + residual, otherwise=0)
    return FriedmanResult(mean_ranks, chi_square(statistic, df[0]), f_test, df)


def wilcoxon(differences: Floats, exact_up_to: int = EXACT_UP_TO) -> Tests:
    """Run Wilcoxon's signed-rank test on pairs × data sets of `paired_differences`. The statistic is W+.

    Zeros are dropped and ties share ranks. Beyond `exact_up_to` the tail is normal, with a continuity correction.
    """
    zeros = np.count_nonzero(differences == 0, axis=1)
    ranks = np.where(differences == 0, 0, midranks(np.abs(differences)) - zeros[:, None])
    plus, total = np.sum(ranks, axis=1, where=differences > 0), ranks.sum(axis=1)
    gap = np.maximum(np.abs(plus - total / 2) - 0.5, 0)
    normal = chi_square(ratio(4 * gap**2, np.sum(ranks**2, axis=1), otherwise=0), 1)
    pvalue, log10_pvalue = normal.pvalue.copy(), normal.log10_pvalue.copy()
    for pair in np.flatnonzero(differences.shape[1] - zeros <= exact_up_to):
        doubled = np.sort(2 * ranks[pair])[zeros[pair] :].astype(np.int64)
        at_most = _null_distribution(tuple(doubled.tolist()))[int(2 * min(plus[pair], total[pair] - plus[pair]))]
        pvalue[pair] = min(2 * at_most, 1)
        log10_pvalue[pair] = np.log10(pvalue[pair])
    return Tests(plus, pvalue, log10_pvalue)


def hodges_lehmann(differences: Floats, confidence_level: float) -> tuple[Floats, Floats, Floats]:
    """Return the median of each row's Walsh averages, and the limits that invert Wilcoxon's test.

    Ties and zeros only make the interval safer. It is unbounded where the data sets are too few: under 6, at 95%.
    """
    n = differences.shape[1]
    if n <= EXACT_UP_TO:
        outside = int(np.count_nonzero(_null_distribution(tuple(range(1, n + 1))) <= (1 - confidence_level) / 2))
    else:
        spread = np.sqrt(n * (n + 1) * (2 * n + 1) / 24)
        outside = max(int(n * (n + 1) / 4 + 0.5 - normal_quantile(confidence_level) * spread), 0)
    first, second = np.triu_indices(n)
    results = np.empty((3, len(differences)))
    for pair, row in enumerate(differences):
        walsh = np.concatenate([[-np.inf], np.sort(row[first] + row[second]) / 2, [np.inf]])
        median = (walsh[len(walsh) // 2] + walsh[(len(walsh) - 1) // 2]) / 2
        results[:, pair] = median, walsh[outside], walsh[-1 - outside]
    return results[0], results[1], results[2]


@lru_cache(maxsize=256)
def _null_distribution(ranks: tuple[int, ...]) -> Floats:
    """Return P(W ≤ w) for each w, where W sums a random subset of `ranks`."""
    ways = np.zeros(sum(ranks) + 1)
    ways[0], reached = 1, 1
    for rank in ranks:
        ways[rank : rank + reached] += ways[:reached]
        reached += rank
    return floats(np.cumsum(ways) / 2.0 ** len(ranks))
