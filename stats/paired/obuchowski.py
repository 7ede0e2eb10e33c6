"""A mean over clustered samples: Obuchowski's test, and the cluster jackknife.

The variance is (G − 1)/G · Σu² over G clusters. For right and wrong, widening to Wilson's and Tango's intervals on the
effective sample size is our own rule. `stats/mcnemar.py` has the test and its source.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from discordant.stats.arrays import Floats, Interval, Ints, ratio
from discordant.stats.mcnemar import obuchowski
from discordant.stats.pair_counts import squared_distances
from discordant.stats.paired.inputs import MethodInputs, Moments, RightWrongCounts
from discordant.stats.paired.jackknife import Jackknife
from discordant.stats.proportions import tango, wilson
from discordant.stats.tails import Tests


@dataclass(frozen=True)
class Obuchowski(Jackknife):
    """The method for a mean whose samples come in clusters."""

    unclustered: RightWrongCounts | Moments  # what the same samples would say if they were independent

    test_name = "obuchowski"
    interval_name = "cluster-jackknife"
    has_test = True

    @classmethod
    def of(cls, inputs: MethodInputs) -> Self:
        return cls(inputs.metric, inputs.influences, inputs.moments)

    def model_variances(self) -> Floats:
        return super().model_variances() * (1 - 1 / self.influences.groups)

    def variance(self, a: Ints, b: Ints) -> Floats:
        return super().variance(a, b) * (1 - 1 / self.influences.groups)

    def test(self, a: Ints, b: Ints) -> Tests:
        sums = self.influences.outcome_hashes
        totals = sums.sum(axis=1)
        gaps = np.where(self.difference(a, b) == 0, 0, totals[a] - totals[b])
        return obuchowski(gaps, squared_distances(sums)[a, b], self.influences.groups)

    def details(self, a: Ints, b: Ints) -> dict[str, Floats]:
        return {"effective_n": self.influences.samples * ratio(self.unclustered.variance(a, b), self.variance(a, b))}


@dataclass(frozen=True)
class ObuchowskiRightWrong(Obuchowski):
    """Near 0% and 100% a symmetric interval falls short, where score intervals on the effective sample size hold."""

    unclustered: RightWrongCounts

    @classmethod
    def of(cls, inputs: MethodInputs) -> Self:
        return cls(inputs.metric, inputs.influences, inputs.counts)

    def model_interval(self, confidence_level: float) -> Interval:
        share = self.estimates
        size = self._effective_size(share * (1 - share) / self.influences.samples, self.model_variances())
        return _widest(super().model_interval(confidence_level), wilson(share * size, size, confidence_level))

    def difference(self, a: Ints, b: Ints) -> Floats:
        return self.unclustered.difference(a, b)

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        low, high = super().interval(a, b, confidence_level)
        few = self.few_disagreements(a, b)
        if few.any():
            a, b = a[few], b[few]
            size = self._effective_size(self.unclustered.variance(a, b), self.variance(a, b))
            _, only_a, only_b, _ = (count * size / self.influences.samples for count in self.unclustered.table(a, b))
            low[few], high[few] = _widest((low[few], high[few]), tango(only_a, only_b, size, confidence_level))
        return low, high

    def _effective_size(self, if_independent: Floats, variance: Floats) -> Floats:
        samples, clusters = self.influences.samples, self.influences.units
        return np.clip(ratio(samples * if_independent, variance, otherwise=clusters), clusters, samples)


def _widest(first: Interval, second: Interval) -> Interval:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
