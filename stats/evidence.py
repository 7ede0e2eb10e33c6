"""All that the paired methods know about every model on one metric."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discordant.stats.arrays import Floats, Ints, floats
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.stats.pair_counts import count_differing, squared_distances
from discordant.stats.sums import Metric


@dataclass(frozen=True)
class RunSpread:
    """How each model's metric varies over its repeated runs."""

    runs: Ints
    observed: Floats  # the variance of the mean over runs, as the runs' estimates show it
    from_samples: Floats  # the part of that which the jackknife over samples has counted already

    @property
    def added(self) -> Floats:
        return np.maximum(self.observed - self.from_samples, 0)


@dataclass(frozen=True)
class MetricStats:
    metric: Metric
    samples: int
    units: int  # clusters, or samples where there are none
    estimates: Floats  # models
    influence: Floats  # models × groups
    shares: Floats  # groups: each one's weight in the estimate
    tallies: Floats  # models × groups: the sum of a mean metric's values, else of right answers
    sizes: Floats  # groups
    clustered: bool = False
    averaged: bool = False  # over tasks, with equal weights
    run_spread: RunSpread | None = None
    both_one: Ints | None = None  # models × models: samples on which both have the value 1 of a binary metric
    distances: Floats | None = None  # models × models: Σ(x − y)² over samples, of values centred on their means
    spreads: Floats | None = None  # models: Σx² of the same values

    @property
    def groups(self) -> int:
        return len(self.shares)

    def difference(self, a: Ints, b: Ints) -> Floats:
        if self.both_one is not None and not self.averaged:
            ones = np.diag(self.both_one)
            return floats((ones[a] - ones[b]) / self.samples)
        gaps = self.estimates[a] - self.estimates[b]
        return np.where(np.abs(gaps) <= self.rounding(a, b), 0.0, gaps)

    def rounding(self, a: Ints, b: Ints) -> Floats:
        """The gap that floating point alone can put between two estimates."""
        return floats(1e-14 * np.maximum(np.abs(self.estimates[a]), np.abs(self.estimates[b])))

    def table(self, a: Ints, b: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """For a binary metric, the samples on which both, only A, only B and neither have the value 1."""
        assert self.both_one is not None
        both, ones = self.both_one[a, b], np.diag(self.both_one)
        return both, ones[a] - both, ones[b] - both, self.samples - ones[a] - ones[b] + both

    def disagreements(self, a: Ints, b: Ints) -> Ints:
        """The groups on which two models fare differently, counted no further than is needed to call them enough."""
        return count_differing(self.tallies, a, b, FEW_DISAGREEMENTS)

    @cached_property
    def jackknife_variances(self) -> Floats:
        """Σu² for each model."""
        return floats(np.einsum("mg,mg->m", self.influence, self.influence))

    @cached_property
    def jackknife_distances(self) -> Floats:
        """Σ(u_A − u_B)² for each two models."""
        return squared_distances(self.influence)

    @cached_property
    def wild_scales(self) -> Floats:
        """√Σ(v_A − v_B)² for each two models."""
        return np.sqrt(squared_distances(wild_values(self.estimates[:, None], self.influence, self.shares)))


def wild_values(estimate: Floats | float, influence: Floats, shares: Floats) -> Floats:
    """What the wild bootstrap puts signs on. Without the second term, uneven clusters give many false wins."""
    return floats(influence + np.nan_to_num(estimate) * shares)


def average_runs(estimates: Floats, influence: Floats) -> tuple[float, Floats, float, float]:
    """One model from its runs: the estimate, the influence, and the two variances of `RunSpread`."""
    runs, mean = len(estimates), influence.mean(axis=0)
    if runs == 1:
        return float(estimates[0]), mean, 0.0, 0.0
    interaction = np.sum((influence - mean) ** 2) / (runs - 1)
    return float(estimates.mean()), mean, float(estimates.var(ddof=1) / runs), float(interaction / runs)
