"""What the paired methods are computed from. Each holds every model's figures on one metric and one set of samples."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.caching import cached_property
from discordant.stats.mcnemar import FEW_DISAGREEMENTS, Variant
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.pair_counts import count_differing, higher_powers, squared_distances
from discordant.stats.unseen import HeavyUnits, heavy_units


@dataclass(frozen=True)
class RightWrongCounts:
    """The counts of a metric whose samples are each 0 or 1."""

    samples: int
    both_one: Ints  # models × models

    @property
    def ones(self) -> Ints:
        return np.diag(self.both_one)

    def of_zeros(self) -> "RightWrongCounts":
        """Return the same counts with 0 and 1 swapped."""
        return RightWrongCounts(self.samples, self.samples - self.ones[:, None] - self.ones + self.both_one)

    def table(self, a: Ints, b: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Return the samples on which both, only A, only B and neither have the value 1."""
        both, ones = self.both_one[a, b], self.ones
        return both, ones[a] - both, ones[b] - both, self.samples - ones[a] - ones[b] + both

    def difference(self, a: Ints, b: Ints) -> Floats:
        """Return A's share of ones less B's."""
        return floats((self.ones[a] - self.ones[b]) / self.samples)

    def variance(self, a: Ints, b: Ints) -> Floats:
        """Return the variance of the difference, if the samples are independent."""
        _, only_a, only_b, _ = self.table(a, b)
        n = float(self.samples)
        return floats(((only_a + only_b) / n - ((only_a - only_b) / n) ** 2) / n)


@dataclass(frozen=True)
class Moments:
    """The sums of squares of a metric that is a mean, with each model's values centred on their mean."""

    samples: int
    distances: Floats  # models × models: Σ(x − y)²
    squares: Floats  # models: Σx²

    def model_variances(self) -> Floats:
        """Return the variance of each model's mean, if the samples are independent."""
        return ratio(self.squares, self.samples * (self.samples - 1.0))

    def variance(self, a: Ints, b: Ints) -> Floats:
        """Return the variance of the difference, if the samples are independent."""
        return ratio(self.distances[a, b], self.samples * (self.samples - 1.0))


@dataclass(frozen=True)
class Influences:
    """The models' `Measurement`s of any metric, side by side."""

    samples: int
    units: int  # clusters, or samples where there are none
    estimates: Floats  # models
    influence: Floats  # models × groups
    outcome_hashes: Floats  # models × groups
    shares: Floats  # groups: each one's weight in the estimate
    df: float  # of a variance over the groups
    is_one_stratum: bool = True
    leverage: Floats | None = None  # models × groups, where it isn't the `shares`: see `Measurement`
    steps: Floats | float = 0.0  # models, as are the rest: see `RarestClass` and `Measurement`
    rarest_size: Floats | float = np.inf
    rarest_hits: Floats | float = 0.0
    biases: Floats | float = 0.0
    unseen_variances: Floats | float = 0.0
    repeats: Floats | float = 1.0  # groups: how many equal ones each stands for. Only a gate's figures heed it

    @property
    def groups(self) -> int:
        return int(np.sum(self.repeats)) if np.ndim(self.repeats) else len(self.shares)

    def for_power(self, power: int) -> Floats:
        """Return the influences, scaled so that a sum of this power of them counts all their `repeats`."""
        return self.influence * self.repeats ** (1 / power) if np.ndim(self.repeats) else self.influence

    def difference(self, a: Ints, b: Ints) -> Floats:
        """Return A − B, or 0 where that is only rounding."""
        gaps = self.estimates[a] - self.estimates[b]
        return np.where(np.abs(gaps) <= self.rounding(a, b), 0.0, gaps)

    def rounding(self, a: Ints, b: Ints) -> Floats:
        """Return the gap that floating point alone can put between two estimates."""
        return floats(1e-14 * np.maximum(np.abs(self.estimates[a]), np.abs(self.estimates[b])))

    def disagreements(self, a: Ints, b: Ints) -> Ints:
        """Count the groups on which two models fare differently, up to `FEW_DISAGREEMENTS`."""
        return count_differing(self.outcome_hashes, a, b, FEW_DISAGREEMENTS)

    def share_differing(self, a: Ints, b: Ints) -> Floats:
        """Return the share of groups on which two models differ, as a few thousand of them show it."""
        some = self.outcome_hashes[:, :: 1 + self.groups // 4096]
        return floats(count_differing(some, a, b, some.shape[1]) / some.shape[1])

    def heavy_units(self, models: Ints) -> HeavyUnits:
        """Return the groups that decide most of the metric for any of these models."""
        leverage = self.shares if self.leverage is None else floats(self.leverage[models].max(axis=0))
        if self.groups < self.units:  # then a group is its heaviest unit and some typical ones
            leverage = leverage - np.median(leverage) * (1 - self.groups / self.units)
        return heavy_units(leverage, self.repeats)

    def of_models(self, values: Floats | float) -> Floats:
        """Return the values with an entry for each model."""
        return np.broadcast_to(values, self.estimates.shape)

    def higher_powers(self, a: Ints, b: Ints) -> tuple[Floats, Floats]:
        """Return Σ(u_A − u_B)³ and Σ(u_A − u_B)⁴."""
        return higher_powers(self.influence, a, b, self.distances[a, b])

    @cached_property
    def largest(self) -> Floats:
        """max |u| for each model."""
        return floats(np.maximum(self.influence.max(axis=1), -self.influence.min(axis=1)))

    @cached_property
    def variances(self) -> Floats:
        """Σu² for each model."""
        return floats(np.einsum("mg,mg->m", *[self.for_power(2)] * 2))

    @cached_property
    def distances(self) -> Floats:
        """Σ(u_A − u_B)² for each two models."""
        return squared_distances(self.for_power(2))

    @cached_property
    def wild_scales(self) -> Floats:
        """√Σ(v_A − v_B)² for each two models."""
        return np.sqrt(squared_distances(wild_values(self.estimates[:, None], self.influence, self.shares)))


def wild_values(estimate: Floats | float, influence: Floats, shares: Floats) -> Floats:
    """Return u + estimate × share for each group, on which the wild bootstrap puts random signs.

    The second term imposes the null. Without it, uneven clusters give many false wins.
    """
    return floats(influence + np.nan_to_num(estimate) * shares)


@dataclass(frozen=True)
class RunSpread:
    """How each model's metric varies over its repeated runs."""

    runs: Ints
    observed: Floats  # the variance of the mean over runs, as the runs' estimates show it
    from_samples: Floats  # the part of that which the jackknife over samples has counted already

    @property
    def added(self) -> Floats:
        return np.maximum(self.observed - self.from_samples, 0)


def run_variances(estimates: Floats, influence: Floats) -> tuple[float, float]:
    """Return the two variances of `RunSpread`, from one model's runs."""
    runs = len(estimates)
    if runs == 1:
        return 0.0, 0.0
    interaction = np.sum((influence - influence.mean(axis=0)) ** 2) / (runs - 1)
    return float(estimates.var(ddof=1) / runs), float(interaction / runs)


class MethodInputs(Protocol):
    """The inputs of all methods, of which each asks for those that it needs."""

    @property
    def metric(self) -> BaseMetric: ...
    @property
    def variant(self) -> Variant: ...
    @property
    def counts(self) -> RightWrongCounts: ...
    @property
    def moments(self) -> Moments: ...
    @property
    def influences(self) -> Influences: ...
    @property
    def run_spread(self) -> RunSpread: ...
    @property
    def order_statistics(self) -> Floats: ...
