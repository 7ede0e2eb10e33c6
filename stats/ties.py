"""Ties among summary scores, kept where floating point would break them.

A rank test must see 0.3 − 0.2 and 0.2 − 0.1 as tied. The tolerance, `ROUNDING`, is our own.
"""

import numpy as np

from discordant.stats.arrays import Floats, Ints, floats

ROUNDING = 1e-13  # relative to the scores that a value came from


def paired_differences(scores: Floats, a: Ints, b: Ints) -> Floats:
    """Return `scores[a] − scores[b]`, in which sizes that differ only by rounding are made equal, or zero."""
    first, second = floats(scores[a]), floats(scores[b])
    shape = (len(a), scores[0].size)
    gaps, noise = (first - second).reshape(shape), ROUNDING * np.maximum(np.abs(first), np.abs(second)).reshape(shape)
    sizes = merge_close(np.where(np.abs(gaps) <= noise, 0.0, np.abs(gaps)), noise)
    return floats(np.where(gaps < 0, 0 - sizes, sizes).reshape(first.shape))


def merge_close(values: Floats, noise: Floats) -> Floats:
    """Return the rows, with values that lie within each other's `noise` replaced by the smallest of them."""
    order = np.argsort(values, axis=1)
    ascending, noise = np.take_along_axis(values, order, 1), np.take_along_axis(noise, order, 1)
    # A zero has no noise left: else one large score could swallow the real gaps between small ones.
    noise = np.where(ascending == 0, 0, noise)
    repeats = np.diff(ascending, axis=1) <= np.maximum(noise[:, 1:], noise[:, :-1])
    ascending[:, 1:][repeats] = -np.inf
    merged = np.empty_like(values)
    np.put_along_axis(merged, order, np.maximum.accumulate(ascending, axis=1), 1)
    return merged


def midranks(values: Floats) -> Floats:
    """Return ranks within each row, from 1 for the smallest. Equal values share the mean of their ranks."""
    ranks = np.empty(values.shape)
    for row, (unsorted, ascending) in enumerate(zip(values, np.sort(values, axis=1), strict=True)):
        ranks[row] = (ascending.searchsorted(unsorted, "left") + ascending.searchsorted(unsorted, "right") + 1) / 2
    return ranks
