"""Weights for the two bootstraps, and percentiles of their results.

A chunk's weights depend on the seed, the chunk's number and the number of groups alone, so every model gets the same
draws whichever worker computes them, and whenever.

The paired bootstrap draws groups with replacement. The wild bootstrap gives each group a random sign.

Sources: Efron and Tibshirani (1993), "An introduction to the bootstrap"; Cameron, Gelbach and Miller (2008),
"Bootstrap-based improvements for inference with clustered errors".
"""

import numpy as np
from scipy import special

from discordant.stats.arrays import Array, Floats, Interval, Ints, floats

CHUNK = 250  # resamples per stream of random numbers; changing it changes every resampled figure


def _stream(seed: int, purpose: int, chunk: int) -> np.random.PCG64:
    # Raw bits, because NumPy promises that they, unlike its distributions, never change between versions.
    return np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(purpose, chunk)))


def multinomial_weights(seed: int, chunk: int, resamples: int, groups: int, first: int = 0) -> Floats:
    """Return how often each group is drawn in some resamples of the paired bootstrap, from a chunk's `first` on."""
    stream, words = _stream(seed, 1, chunk), -(-groups // 2)
    stream.advance(first * words)
    weights = np.empty((resamples, groups), np.float32)
    together = max(1, 16_384 // groups)  # as many resamples at once as stay in the processor's cache
    for start in range(0, resamples, together):
        rows = min(together, resamples - start)
        drawn = stream.random_raw((rows, words)).view(np.uint32)[:, :groups].astype(np.int64)
        drawn *= groups
        drawn >>= 32
        if rows > 1:
            drawn += np.arange(rows)[:, None] * groups
        weights[start : start + rows] = np.bincount(drawn.ravel(), minlength=rows * groups).reshape(rows, groups)
    return weights


def sign_flips(seed: int, chunk: int, resamples: int, groups: int, first: int = 0) -> Array:
    """Return a random sign for each group in each resample of the wild bootstrap: resamples × groups."""
    stream, width = _stream(seed, 2, chunk), -(-groups // 64)
    stream.advance(first * width)
    words = stream.random_raw((resamples, width))
    signs = np.unpackbits(words.view(np.uint8), axis=1, count=groups).view(np.int8)
    signs += signs
    signs -= 1
    return signs


def correlated_normals(covariance: Floats, seed: int, resamples: int) -> Floats:
    """Return normal draws with this covariance, as rows × resamples."""
    variances, axes = np.linalg.eigh(covariance)
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T  # unlike the axes themselves, it is unique
    stream, normals = _stream(seed, 3, 0), np.empty((len(covariance), resamples))
    for row in normals:
        special.ndtri(((stream.random_raw(resamples) >> np.uint64(12)) + 0.5) * 2.0**-52, out=row)
    return floats(root @ normals)


def snap(values: Floats, bound: float | None = None) -> Floats:
    """Round to the finest grid on which every weighted sum of these per-group values is exact in float64.

    An exact sum is the same in any order, so no BLAS build, thread count or batch of models can move a result.
    For a part of the values, `bound` is the largest of them all, times their number.
    """
    bound = bound or float(np.abs(values).max(initial=0)) * len(values)
    grid = 2.0 ** max(int(np.frexp(bound)[1]) - 52, -1000)
    return np.round(values / grid) * grid


def _tails(values: Floats, size: int) -> Floats:
    """Return each row's `size` smallest and `size` largest values and few others, padded with NaN."""
    # The `size` smallest of some groups' minima reach at least as far as the tail does, and not much further.
    groups = 3 * size
    grouped = values[:, : values.shape[1] // groups * groups].reshape(len(values), -1, groups)
    low = np.partition(grouped.min(axis=1), size - 1, axis=1)[:, size - 1, None]
    high = np.partition(grouped.max(axis=1), -size, axis=1)[:, -size, None]
    places = np.flatnonzero((values <= low) | (values >= high))
    counts = np.diff(np.searchsorted(places, np.arange(len(values) + 1) * values.shape[1]))
    kept = np.full((len(values), counts.max()), np.nan, values.dtype)
    kept[np.arange(kept.shape[1]) < counts[:, None]] = values.take(places)
    return kept


def _defined(values: Floats) -> Ints:
    gaps = np.isnan(values)
    if not gaps.any():
        return np.full(len(values), values.shape[1])
    counts: Ints = np.count_nonzero(~gaps, axis=1)
    return counts


def percentile_interval(draws: Floats, confidence_level: float) -> Interval:
    """Return the percentile interval of each row, over the resamples in which it is defined. May reorder `draws`."""
    defined = _defined(draws)
    outside = np.maximum(np.floor((defined + 1) * (1 - confidence_level) / 2 + 1e-9).astype(np.int64), 1)
    if len(draws) and defined.min() == draws.shape[1] >= 8 * outside[0]:
        draws = _tails(draws, outside[0])  # which spares sorting the rest
        defined = _defined(draws)
    draws.sort(axis=1)  # NaN sorts last
    rows = np.arange(len(draws))
    return draws[rows, outside - 1].astype(np.float64), draws[rows, defined - outside].astype(np.float64)


def paired_percentile_interval(draws: Floats, a: Ints, b: Ints, confidence_level: float) -> Interval:
    """Return the percentile interval of each pair's difference, from the models × resamples table of `draws`."""
    limits = np.empty((2, len(a)))
    # float32 sorts twice as fast, and seven digits are plenty, but its range is short.
    sizes = np.fmax(np.fmax.reduce(draws, axis=1), -np.fmin.reduce(draws, axis=1))
    fits = not np.any((sizes > 1e37) | ((sizes > 0) & (sizes < 1e-20)))
    gaps = np.empty((64, draws.shape[1]), np.float32 if fits else np.float64)
    order = np.lexsort((b, a // 4))  # so that a model's draws are used a few times while they are in the cache
    for start in range(0, len(a), len(gaps)):
        pairs = order[start : start + len(gaps)]
        for row, (first, second) in enumerate(zip(a[pairs], b[pairs], strict=True)):
            np.subtract(draws[first], draws[second], out=gaps[row], casting="same_kind")
        limits[:, pairs] = percentile_interval(gaps[: len(pairs)], confidence_level)
    return limits[0], limits[1]
