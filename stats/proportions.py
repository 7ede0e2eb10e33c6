"""Intervals for an accuracy, for a paired difference of accuracies, and for its odds ratio.

A score interval holds every value that a z test would accept, with the variance taken at that value.

Sources: Wilson (1927), "Probable inference, the law of succession, and statistical inference"; Tango (1998),
"Equivalence test and confidence interval for the difference in proportions for the paired-sample design".
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from discordant.stats.arrays import Bools, Floats, Interval, floats, ratio
from discordant.stats.bisection import furthest
from discordant.stats.tails import normal_quantile


def wilson(right: ArrayLike, n: ArrayLike, confidence_level: float) -> Interval:
    """Return Wilson's score interval for a proportion."""
    right, n, z = floats(right), floats(n), normal_quantile(confidence_level)
    centre = (right + z**2 / 2) / (n + z**2)
    half = z * np.sqrt(np.maximum(right * (n - right), 0) / n + z**2 / 4) / (n + z**2)
    return np.where(right <= 0, 0.0, centre - half), np.where(right >= n, 1.0, centre + half)


def tango(only_a: ArrayLike, only_b: ArrayLike, n: ArrayLike, confidence_level: float) -> Interval:
    """Return Tango's score interval for A's accuracy minus B's."""
    return tango_at(floats(only_a), floats(only_b), floats(n), floats(normal_quantile(confidence_level)))


def tango_at(b: Floats, c: Floats, n: Floats, z: Floats) -> Interval:
    """Return Tango's limits at the normal scores `z`."""
    # The lower limit is minus the upper limit with the models swapped, so one search finds both.
    upper = _tango_upper(np.stack([c, b]), np.stack([b, c]), n, z)
    return -upper[0], upper[1]


def _tango_upper(b: Floats, c: Floats, n: Floats, z: Floats) -> Floats:
    def is_accepted(gap: Floats) -> Bools:
        w, spread = -b - c + (2 * n - b + c) * gap, gap * (1 - gap)
        q = (np.sqrt(np.maximum(w**2 + 8 * n * c * spread, 0)) - w) / (4 * n)
        return np.less_equal((b - c - n * gap) ** 2, z**2 * n * (2 * q + spread))

    return furthest(is_accepted, (b - c) / n, 1)


def odds_ratio(only_a: ArrayLike, only_b: ArrayLike, confidence_level: float) -> tuple[Floats, Floats, Floats]:
    """Return b / c and its Clopper-Pearson limits: infinite at c = 0, and NaN where the models never disagree."""
    b, c, tail = floats(only_a), floats(only_b), (1 - confidence_level) / 2

    def lower_limit(top: Floats, bottom: Floats) -> Floats:
        share = np.where(top > 0, special.betaincinv(np.maximum(top, 1), bottom + 1, tail), 0.0)
        return np.where(top + bottom > 0, share / (1 - share), np.nan)

    estimate = np.where(b + c > 0, ratio(b, c, otherwise=np.inf), np.nan)
    return estimate, lower_limit(b, c), ratio(1, lower_limit(c, b), otherwise=np.inf)


def newcombe_auc(auc: Floats, positives: Floats, negatives: Floats, confidence_level: float) -> Interval:
    """Return the score interval for an area under the ROC curve, which holds near 1 too.

    Source: Newcombe (2006), "Confidence intervals for an effect size measure based on the Mann-Whitney statistic.
    Part 2", method 5.
    """
    z, pairs, half = normal_quantile(confidence_level), positives * negatives, (positives + negatives) / 2 - 1

    def is_accepted(area: Floats) -> Bools:
        variance = area * (1 - area) * (1 + half * (1 - area) / (2 - area) + half * area / (1 + area)) / pairs
        return np.less_equal((auc - area) ** 2, z**2 * variance)

    return furthest(is_accepted, auc, 0), furthest(is_accepted, auc, 1)
