"""How far a macro average can move on account of its rarest classes.

A class of one sample looks very noisy, but each of K classes decides only 1/K of the average. So no interval reaches
further than those classes' worst and best results would take it, with the noise of the other samples added.

This cap is our own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from discordant.stats.arrays import Floats, Interval, Ints, floats
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.sums import ClassMetric
from discordant.stats.pair_counts import squared_distances
from discordant.stats.paired.inputs import Influences

FEW_SAMPLES = 10  # of a class; with more, an interval stays within its range by itself


@dataclass(frozen=True)
class Reach:
    """A figure if the rare classes did their worst, and their best; and the variance that is left then."""

    lowest: Floats
    highest: Floats
    variance: Floats

    def clip(self, estimate: Floats, low: Floats, high: Floats, t: Floats) -> Interval:
        """Return the limits, moved in to where the rare classes and `t` standard errors of the rest can take them."""
        noise = t * np.sqrt(self.variance)
        return (
            np.maximum(low, np.minimum(self.lowest - noise, estimate)),
            np.minimum(high, np.maximum(self.highest + noise, estimate)),
        )


@dataclass(frozen=True)
class RareClasses:
    """A macro average, split into its rare classes and the rest."""

    share: float  # of the average
    others: Floats  # models: what the other classes add to the average
    influence: Floats  # models × groups, and 0 on those of the rare classes

    @staticmethod
    def may_apply(metric: BaseMetric, influences: Influences) -> bool:
        """Return whether the metric is a macro average, and some class has few samples."""
        is_macro = isinstance(metric, ClassMetric) and metric.divides_by_class
        return is_macro and bool(np.min(influences.rarest_size) <= FEW_SAMPLES)

    @classmethod
    def of(cls, metric: BaseMetric, influences: Influences) -> Self | None:
        """Return None unless the metric is a macro average of which a few samples decide a part."""
        if influences.leverage is None or not cls.may_apply(metric, influences):
            return None
        units, share, heavy = influences.heavy_units(np.arange(len(influences.estimates)))
        if units > FEW_SAMPLES or share > 0.99:
            return None
        # An influence is what its group adds, against the average without that group.
        added = np.sum(heavy * influences.for_power(1) * (1 - influences.leverage), axis=1)
        return cls(share, (1 - share) * influences.estimates - added, np.sqrt(1 - heavy) * influences.for_power(2))

    def of_models(self) -> Reach:
        """Return the reach of each model's estimate."""
        return Reach(self.others, self.others + self.share, floats(np.sum(self.influence**2, axis=1)))

    def of_pairs(self, a: Ints, b: Ints) -> Reach:
        """Return the reach of each pair's difference."""
        gap = self.others[a] - self.others[b]
        return Reach(gap - self.share, gap + self.share, squared_distances(self.influence)[a, b])
