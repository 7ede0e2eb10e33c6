"""Adjustment of p-values for multiple comparisons.

Holm's, Bonferroni's and Romano and Wolf's methods bound the chance of any false finding in a family. Benjamini and
Hochberg's (`bh`) bounds the false discovery rate, and Benjamini and Yekutieli's (`by`) does so under any dependence.
`resamples_to_settle` and `raise_to_intervals` are our own.

Sources: Holm (1979), "A simple sequentially rejective multiple test procedure"; Romano and Wolf (2016), "Efficient
computation of adjusted p-values for resampling-based stepdown multiple testing"; for `bh` and `by`, those of
`scipy.stats.false_discovery_control`.
"""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from discordant.stats.arrays import Floats, Interval, Ints, floats

Adjustment = Literal["holm", "bonferroni", "bh", "by", "none"]

TIE_TOLERANCE = 1e-7  # a resample that repeats the observed statistic must count, whatever rounding did to it


def adjust_pvalues(pvalues: ArrayLike, method: Adjustment = "holm") -> Floats:
    """Return the adjusted p-values of one family. A None or NaN is no member of it, and comes back as NaN.

    >>> adjust_pvalues([0.01, None, 0.04, 0.03]).tolist()
    [0.03, nan, 0.06, 0.06]
    """
    if method not in get_args(Adjustment):
        raise ValueError(f"method is {method!r}, but must be one of {', '.join(get_args(Adjustment))}")
    raw = floats(pvalues)
    if raw.ndim != 1 or np.any((raw < 0) | (raw > 1)):
        raise ValueError("pvalues must be a flat sequence of numbers from 0 to 1")
    size = int(np.count_nonzero(~np.isnan(raw)))
    order = np.argsort(raw, kind="stable")[:size]  # NaN sorts last
    ascending, place = raw[order], np.arange(1, size + 1)
    if method == "holm":
        ascending = np.maximum.accumulate(ascending * (size - place + 1))
    elif method == "bonferroni":
        ascending = ascending * size
    elif method != "none":
        dependence = np.sum(1 / place) if method == "by" else 1.0
        ascending = np.minimum.accumulate((ascending * size * dependence / place)[::-1])[::-1]
    adjusted = np.full(len(raw), np.nan)
    adjusted[order] = np.minimum(ascending, 1)
    return adjusted


def romano_wolf(
    observed: Floats, resampled: Callable[[int, int], Floats], bounds: Floats, wants_raw: bool = True
) -> tuple[Floats, Floats]:
    """Return raw and Romano-Wolf step-down p-values.

    `resampled(i, k)` gives hypothesis i's statistics under the null, in the first k resamples. `bounds` descends, and
    no statistic of a resample exceeds its bound, so a hypothesis needs only the resamples whose bounds reach it.
    Walking up from the smallest statistic needs one running maximum per resample, and no table of them all.
    """
    order = np.argsort(observed, kind="stable")[: np.count_nonzero(~np.isnan(observed))]
    bars = observed[order] - TIE_TOLERANCE
    reaching = np.searchsorted(-bounds, -bars, side="right")
    largest = np.full(len(bounds), -np.inf, bounds.dtype)
    own, of_any = np.zeros((2, len(order)))
    for place, (hypothesis, bar, count) in enumerate(
        zip(order.tolist(), bars.tolist(), reaching.tolist(), strict=True)
    ):
        if not count:
            break
        null, largest = resampled(hypothesis, count), largest[:count]
        np.maximum(largest, null, out=largest)
        if wants_raw:
            own[place] = np.count_nonzero(null >= bar)
        if place % 256 == 0:
            floor = largest.min()
        of_any[place] = count if floor >= bar else np.count_nonzero(largest >= bar)
    raw, adjusted = np.full((2, len(observed)), np.nan)
    raw[order] = (1 + own) / (len(bounds) + 1) if wants_raw else np.nan
    adjusted[order[::-1]] = np.maximum.accumulate((1 + of_any[::-1]) / (len(bounds) + 1))
    return raw, adjusted


def resamples_to_settle(multiplier: Floats | float, adjusted: Floats, alpha: float) -> Floats:
    """Return the resamples at which each adjusted p-value would stand three of its standard errors clear of `alpha`.

    An adjusted p-value is a share of the resamples times a `multiplier`, which multiplies its noise as well.
    """
    with np.errstate(divide="ignore"):
        return floats(np.where(adjusted < 1, 9 * alpha * (multiplier - alpha) / (adjusted - alpha) ** 2, 0.0))


def raise_to_intervals(
    adjusted: Floats, interval: Interval, at_level: Callable[[Ints, float], Interval], alpha: float
) -> Floats:
    """Return the p-values, raised so that no pair is significant while its interval holds zero.

    Such a p-value grows in steps of 5% until the interval `at_level(pairs, 1 − p)` excludes zero.
    """
    raised = adjusted.copy()
    pairs = np.flatnonzero((adjusted <= alpha) & (interval[0] <= 0) & (interval[1] >= 0))
    pvalue = alpha
    while len(pairs) and (pvalue := 1.05 * pvalue) < 1:
        raised[pairs] = pvalue
        low, high = at_level(pairs, 1 - pvalue)
        pairs = pairs[(low <= 0) & (high >= 0)]
    raised[pairs] = 1
    return raised
