"""The wild bootstrap's p-values, for each pair of models alone and for all pairs at once.

Each group has a value v for each model, and a resample sums them under random weights. With signs as weights, that
takes a pass over the groups. With normal weights the sums are normal, with the values' Gram matrix as their covariance,
and can be drawn at once. The two agree where many groups share each pair's variance; our `MANY_UNITS` says how many.

Sources: Cameron, Gelbach and Miller (2008), "Bootstrap-based improvements for inference with clustered errors"; Romano
and Wolf (2016), "Efficient computation of adjusted p-values for resampling-based stepdown multiple testing".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from discordant.stats.adjust import romano_wolf
from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.pair_counts import fourth_norms, higher_powers, squared_distances
from discordant.stats.resampling import correlated_normals

MANY_UNITS = 1_000  # of equal size. The signs' tail is then within 11% of the normal one, down to 1e-6
NEAR_TWINS = 1e-3  # a pair's scale, over the largest. Below it, rounding would blur the difference of their draws


@dataclass(frozen=True)
class WildNull:
    """The resamples of one metric on one subset."""

    sums: Floats  # models × resamples
    scales: Floats  # pairs: the standard deviation of the difference of their sums
    unit: float = 1.0  # of the sums
    is_normal: bool = False


def normal_null(values: Floats, a: Ints, b: Ints, seed: int, resamples: int) -> WildNull | None:
    """Draw normal sums of the models × groups `values`, or return None if some pair rests on too few groups.

    The values are used up.
    """
    centred = np.subtract(values, values.mean(axis=0), out=values)  # which changes no difference
    gram = centred @ centred.T
    distances = squared_distances(centred, gram)[a, b]
    differ, unit = distances > 0, float(np.sqrt(gram.diagonal().max()))
    if not (0 < unit < np.inf) or np.any(distances[differ] < (NEAR_TWINS * unit) ** 2):
        return None
    if not _has_many_units(centred, unit, a[differ], b[differ], distances[differ] / unit**2):
        return None
    sums = correlated_normals(gram / unit**2, seed, resamples)
    return WildNull(sums.astype(np.float32), np.sqrt(distances), unit, is_normal=True)


def _has_many_units(values: Floats, unit: float, a: Ints, b: Ints, distances: Floats) -> bool:
    """Tell whether every pair's (Σd²)² / Σd⁴ reaches `MANY_UNITS`. The `distances` are of the values over `unit`."""
    scaled = np.divide(values, unit, out=np.empty(values.shape, np.float32), casting="same_kind")  # three digits do
    norms = fourth_norms(scaled)
    unsure = distances**2 < MANY_UNITS * (norms[a] + norms[b]) ** 4
    _, fourths = higher_powers(scaled, a[unsure], b[unsure], distances[unsure])
    return bool(np.all(distances[unsure] ** 2 >= MANY_UNITS * fourths))


def wild_pvalues(observed: Floats, nulls: Sequence[WildNull], a: Ints, b: Ints) -> tuple[Floats, Floats]:
    """Return raw and step-down p-values. `observed` has each pair's |difference| / scale, for each null in turn."""
    shrink = [ratio(null.unit, null.scales, otherwise=0) for null in nulls]
    bounds = np.zeros(nulls[0].sums.shape[1], nulls[0].sums.dtype)
    for null, factors in zip(nulls, shrink, strict=True):
        np.maximum(bounds, 1.001 * np.ptp(null.sums, axis=0) * factors.max(initial=0), out=bounds, casting="same_kind")
    order = np.argsort(-bounds, kind="stable")
    rows = [list(null.sums.take(order, axis=1)) for null in nulls]
    firsts, seconds, shrinks = a.tolist(), b.tolist(), np.concatenate(shrink).tolist()

    def resampled(hypothesis: int, count: int) -> Floats:
        member, pair = divmod(hypothesis, len(firsts))
        gaps: Floats = rows[member][firsts[pair]][:count] - rows[member][seconds[pair]][:count]
        np.abs(gaps, out=gaps)
        gaps *= shrinks[hypothesis]
        return gaps

    raw, adjusted = romano_wolf(observed, resampled, bounds[order], wants_raw=not nulls[0].is_normal)
    if nulls[0].is_normal:  # so the tail is known, but it is trusted no further out than resamples would reach
        raw = floats(np.maximum(2 * special.ndtr(-observed), 1 / (len(bounds) + 1)))
    return raw, adjusted
