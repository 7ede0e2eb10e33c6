"""The test of one slice: is its mean above zero, and above that of the other samples too?

A slice must pass two tests, each of which holds where the other fails; asking for both is our own rule.
The self-normalised sum holds however much the variance differs between slices, but not for skewed values. The chance
that as many units, drawn from all, add up to as much holds for any skew, but not where the variance differs.

Sources: Efron (1969), "Student's t-test under symmetry conditions"; Bahadur and Rao (1960), "On deviations of the
sample mean".
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.caching import cached_property

POWER_Z = 0.8416  # for a power of 80%
LONG_TAIL = -0.5  # a skewness below which a slice may look high just for lack of the rare low values


class SumTail:
    """The upper tail of a sum of draws from some values, less their mean, by exponential tilting."""

    def __init__(self, values: Floats) -> None:
        ordered, count = np.sort(values - values.mean()), len(values)
        has_long_tail = np.mean(ordered * ordered * ordered) < LONG_TAIL * ordered.std() ** 3
        self._usual_high = np.maximum(ordered, 0).mean() if has_long_tail else np.inf
        # Neighbouring values are merged, the fewer the nearer to either end.
        near_end = np.geomspace(1, count, 150).astype(int)
        starts = np.unique(np.r_[near_end - 1, count - near_end, np.linspace(0, count - 1, 300).astype(int)])
        sizes = np.diff(starts, append=count)
        points = np.add.reduceat(ordered, starts) / sizes
        self._tilts = np.geomspace(1e-3, 1e3, 600) / (ordered.std() or 1)
        exponents = self._tilts[:, None] * points + np.log(sizes / count)
        self._cumulants, chances = special.logsumexp(exponents, axis=1), special.softmax(exponents, axis=1)
        self._variances = np.maximum(chances @ points**2 - (chances @ points) ** 2, 0)

    def stretch(self, some: Floats) -> float:
        """Return how much higher the high ones among `some` values are than usual. Rare low ones may be lower alike."""
        return max(1, float(np.maximum(some, 0).mean() / self._usual_high))

    def z(self, total: float, draws: float) -> float:
        """Return the normal score with the same tail as `total` has among sums of so many draws."""
        exponents = self._tilts * total - draws * self._cumulants
        best = int(exponents.argmax())
        factor = max(1, self._tilts[best] * np.sqrt(2 * np.pi * draws * self._variances[best]))
        return -float(special.ndtri_exp(min(-exponents[best] - np.log(factor), np.log(0.5))))


@dataclass(frozen=True)
class Excess:
    """Each sample's value, with the sign that makes what is looked for positive."""

    values: Floats
    weights: Floats
    clusters: Ints | None
    is_binary: bool  # whether they are differences of 0 and 1, which have no skew under the null

    def plain_z(self, rows: Ints) -> float:
        """Return a slice's sum beyond zero and beyond the other samples' mean, over its root sum of squares."""
        weights, sums = self._by_unit(rows)
        other_weights, other_sums = self._totals[0] - weights, self._totals[1] - sums
        others = other_weights.sum() if other_weights.sum() > 1e-9 * weights.sum() else np.inf
        bar = max(other_sums.sum() / others, 0)
        own, of_others = sums - bar * weights, (other_sums - bar * other_weights) * (weights.sum() / others)
        return float(ratio(own.sum(), np.sqrt(own @ own + (of_others @ of_others if bar else 0)), otherwise=0))

    def z(self, rows: Ints) -> float:
        """Return the least of a slice's scores."""
        excess = float(self.weights[rows] @ (self.values[rows] - max(self.mean, 0)))
        return min([self.plain_z(rows), *self._skewed_zs(rows, excess)])

    def limits(self, rows: Ints, z: float) -> tuple[float, float]:
        """Return the means from which a slice's self-normalised score is within ±z; NaN if they have no end."""
        weights, sums = self._by_unit(rows)
        square = weights.sum() ** 2 - z**2 * (weights @ weights)
        cross, constant = sums.sum() * weights.sum() - z**2 * (sums @ weights), sums.sum() ** 2 - z**2 * (sums @ sums)
        half = np.sqrt(max(cross**2 - square * constant, 0))
        return ((cross - half) / square, (cross + half) / square) if square > 0 else (np.nan, np.nan)

    def detectable(self, share: float, z: float) -> float:
        """Return the excess that a slice with this `share` of the units has a chance of 80% to show; NaN for none."""
        weights, sums = self._totals
        units = share * weights.sum() ** 2 / (weights @ weights)
        residuals = sums - weights * sums.sum() / weights.sum()
        variance, reach = (residuals @ residuals) / weights.sum() ** 2 / share, (z + POWER_Z) ** 2
        if units <= reach:
            return np.nan
        if self.is_binary and self.clusters is None:  # each sample that turns adds to the variance
            return float(reach / units / 2 + np.sqrt((reach / units / 2) ** 2 + reach * variance))
        sizes = np.sqrt(reach * variance / (1 - reach / units)) * np.geomspace(1, 100, 200)
        rows = np.flatnonzero(self._units % round(1 / share) == 0)
        totals = (sizes - POWER_Z * np.sqrt(variance)) * self.weights[rows].sum()
        enough = (size for size, total in zip(sizes, totals, strict=True) if min(self._skewed_zs(rows, total)) >= z)
        return float(next(enough, np.nan))

    def _skewed_zs(self, rows: Ints, excess: float) -> list[float]:
        scores, bar = [], max(self.mean, 0)
        if not self.is_binary:
            stretch = self._sample_tail.stretch(self.weights[rows] * (self.values[rows] - bar))
            scores.append(self._sample_tail.z(excess / stretch, len(rows)))
        if self.clusters is not None:
            weights, sums = self._totals
            shares = ratio(self._by_unit(rows)[0], weights, otherwise=0)  # of each cluster
            typical, stretch = (
                (shares @ shares) / shares.sum(),
                self._cluster_tail.stretch((sums - bar * weights)[shares > 0]),
            )
            scores.append(self._cluster_tail.z(excess / typical / stretch, shares.sum() / typical))
        return scores

    def _by_unit(self, rows: Ints | slice) -> tuple[Floats, Floats]:
        units, weights, count = self._units[rows], self.weights[rows], self._unit_count
        return floats(np.bincount(units, weights, count)), floats(
            np.bincount(units, weights * self.values[rows], count)
        )

    @cached_property
    def _units(self) -> Ints:
        return np.arange(len(self.values)) if self.clusters is None else self.clusters

    @cached_property
    def _unit_count(self) -> int:
        return int(self._units.max()) + 1

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        return self._by_unit(slice(None))

    @cached_property
    def mean(self) -> float:
        """The weighted mean of all samples."""
        return float(ratio(self._totals[1].sum(), self._totals[0].sum(), otherwise=0))

    @cached_property
    def _sample_tail(self) -> SumTail:
        return SumTail(self.weights * (self.values - self.mean))

    @cached_property
    def _cluster_tail(self) -> SumTail:
        return SumTail(self._totals[1] - self.mean * self._totals[0])
