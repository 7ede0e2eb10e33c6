"""Quantiles: limits that are order statistics, and so hold for any distribution, with ties and gaps too.

A model's limits are the order statistics at the binomial distribution's quantiles. A pair's are the extreme
differences between its two models' limits, each taken at a level at which their widths add up to the pair's.

Sources: Goldman and Kaplan (2018), "Non-parametric inference on (conditional) quantile differences and interquantile
ranges, using L-statistics"; Korn and Graubard (1998), "Confidence intervals for proportions with small expected number
of positive counts estimated from survey data", for clusters. The pair's level, its fallback and the allowance for
unseen clusters are our own.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np
from scipy import special

from discordant.stats.arrays import Bools, Floats, Interval, Ints, floats, ratio
from discordant.stats.caching import cached_property
from discordant.stats.evidence import Evidence
from discordant.stats.gate import Basis, Criterion, Measured
from discordant.stats.metrics.quantiles import Quantile, kept_ranks
from discordant.stats.paired.base import PairedMethod
from discordant.stats.paired.inputs import Influences, MethodInputs
from discordant.stats.tails import LN10, Tests, normal_quantile, student_quantile

TUNING_LEVEL = 0.95  # at which widths, ties and gaps are judged, so that one choice serves every level
TUNING_Z = normal_quantile(TUNING_LEVEL)
LARGEST_Z = 37  # beyond which a tail underflows
UNSEEN_CLUSTERS = 3  # that may lie wholly beyond the quantile, as in the rule of three


def fewest_samples(share: float, tail: float) -> int:
    """Return the samples that a quantile needs for both its limits, each of which errs with the chance `tail`.

    >>> fewest_samples(0.95, 0.025), fewest_samples(0.99, 0.025)
    (72, 368)
    """
    return math.ceil(math.log(tail) / math.log(max(share, 1 - share)))


@lru_cache(maxsize=256)
def _errors(samples: int, worth: float, share: float) -> Interval:
    """Return the chance that each kept order statistic lies above the true quantile, and that it lies below it."""
    before, each = kept_ranks(samples, share) * (worth / samples), worth / samples
    above = special.betainc(worth - before, before + 1, 1 - share)
    below = special.betainc(before + each, worth - before - each + 1, share)
    return floats(np.maximum.accumulate(above)), floats(np.maximum.accumulate(below[::-1]))  # both rise


@dataclass(frozen=True)
class OrderStatistics(PairedMethod):
    """The method for a quantile."""

    metric: Quantile
    influences: Influences  # on the share of samples above each model's quantile
    values: Floats  # models × kept ranks

    test_name = "order-statistics"
    interval_name = "order-statistic"

    @classmethod
    def of(cls, inputs: MethodInputs) -> Self:
        assert isinstance(inputs.metric, Quantile)
        return cls(inputs.metric, inputs.influences, inputs.order_statistics)

    @property
    def estimates(self) -> Floats:
        return self.influences.estimates

    @cached_property
    def worth(self) -> Floats:
        """The number of independent samples that each model's are worth."""
        influences, spread = self.influences, self.metric.share * (1 - self.metric.share)
        if influences.units == influences.samples:
            return influences.of_models(float(influences.samples))
        # No clusters vary more than those that lie wholly on one side.
        with_unseen = np.minimum(influences.variances + UNSEEN_CLUSTERS * self._unit**2, spread * self._unit)
        few = (TUNING_Z / student_quantile(TUNING_LEVEL, max(influences.df, 1))) ** 2
        worth = np.minimum(few * spread / np.maximum(influences.variances, with_unseen), influences.samples)
        return floats(np.maximum(worth, np.minimum(1 / self._unit, ratio(spread, influences.variances, np.inf))))

    def model_interval(self, confidence_level: float) -> Interval:
        return _whole(*self._limits(self._models, normal_quantile(confidence_level)))

    def difference(self, a: Ints, b: Ints) -> Floats:
        return self.influences.difference(a, b)

    def variance(self, a: Ints, b: Ints) -> Floats:
        low, high = self.interval(a, b, TUNING_LEVEL)
        return ((high - low) / (2 * TUNING_Z)) ** 2

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        return _whole(*self._gaps(a, b, self._shrinkage(a, b) * normal_quantile(confidence_level)))

    def test(self, a: Ints, b: Ints) -> Tests:
        """Find the level at which each pair's interval just excludes zero."""
        shrinkage, excluded, step = self._shrinkage(a, b), np.zeros(len(a)), LARGEST_Z / 2
        for _ in range(30):
            low, high = self._gaps(a, b, shrinkage * (excluded + step))
            excluded, step = excluded + step * ((low > 0) | (high < 0)), step / 2
        log_pvalue = np.log(2) + special.log_ndtr(-excluded)
        return Tests(np.sign(self.difference(a, b)) * excluded, np.exp(log_pvalue), log_pvalue / LN10)

    def few_disagreements(self, a: Ints, b: Ints) -> Bools:
        return np.zeros(len(a), bool)

    def measure(self, criterion: Criterion, basis: Basis, models: tuple[int, ...]) -> Measured:
        """Measure a check of a candidate and its baseline or, for a bar, of a candidate alone."""
        reference = self.estimates[models[-1]] if criterion.bar is None else floats(criterion.bar)
        gain = float(_gain(criterion, self.estimates[models[0]], reference))
        limits = partial(self._gate_limits, criterion, np.array(models))
        reach = limits(float(special.ndtr(-TUNING_Z)))[gain < -criterion.margin] - gain
        evidence = Evidence(gain, (reach / TUNING_Z) ** 2 if math.isfinite(reach) else math.nan)
        return Measured(criterion, replace(basis, quantile=self.metric.share), evidence, limits)

    def _gate_limits(self, criterion: Criterion, models: Ints, alpha: float) -> tuple[float, float]:
        z = -special.ndtri(alpha)
        if criterion.bar is not None:
            candidate, baseline = np.ravel(self._limits(models, z)), floats([criterion.bar])
        else:
            top, bottom = np.abs(self.estimates[models]).tolist()
            scale = top / bottom if criterion.relative and bottom else 1
            [shrinkage] = self._shrinkage(models[:1], models[1:], scale)
            # With ties or a gap, either model's limit alone can mislead, so the two share α.
            z = shrinkage * z if self._is_smooth[models].all() else -special.ndtri(alpha / 2)
            candidate, baseline = np.transpose(self._limits(models, z))
        if criterion.relative and not (np.all(baseline > 0) or np.all(baseline < 0)):
            return -math.inf, math.inf
        gains = _gain(criterion, candidate[:, None], baseline)
        return float(np.min(gains)), float(np.max(gains))

    @property
    def _models(self) -> Ints:
        return np.arange(len(self.values))

    @cached_property
    def _unit(self) -> float:
        """The share of the samples that a typical unit has."""
        influences = self.influences
        of_groups = float(influences.shares @ influences.shares)
        return max(of_groups - 1 / influences.groups, 0) + 1 / influences.units

    @cached_property
    def _padded(self) -> Floats:
        return np.pad(self.values, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))

    def _places(self, models: Ints, z: Floats | float) -> tuple[Ints, Ints]:
        """Return the places in `_padded` of the limits that each err as often as a normal value passes `z`."""
        tail, worth = np.broadcast_to(special.ndtr(-floats(z)), models.shape), self.worth[models]
        low, high = np.zeros((2, len(models)), np.int64)
        for size in np.unique(self.worth).tolist():
            above, below = _errors(self.influences.samples, size, self.metric.share)
            alike = worth == size
            low[alike] = np.searchsorted(above, tail[alike], side="right")
            high[alike] = len(below) + 1 - np.searchsorted(below, tail[alike], side="right")
        return low, high

    def _limits(self, models: Ints, z: Floats | float) -> Interval:
        low, high = (self._padded[models, places] for places in self._places(models, z))
        return np.minimum(low, self.estimates[models]), np.maximum(high, self.estimates[models])

    def _gaps(self, a: Ints, b: Ints, z: Floats) -> Interval:
        (low_a, high_a), (low_b, high_b) = self._limits(a, z), self._limits(b, z)
        return low_a - high_b, high_a - low_b

    @cached_property
    def _is_smooth(self) -> Bools:
        """Flag the models with both limits, no tie at their quantile, and no gap of half their interval."""
        share, samples = self.metric.share, self.influences.samples
        centre = int(np.searchsorted(kept_ranks(samples, share), int(share * (samples - 1)))) + 1
        flags = []
        for values, low, high in zip(self._padded, *self._places(self._models, TUNING_Z), strict=True):
            spacings = np.diff(values[low : high + 1])
            flags.append(np.diff(values[centre - 1 : centre + 3]).all() and 2 * spacings.max() < spacings.sum())
        return np.array(flags)

    def _shrinkage(self, a: Ints, b: Ints, scale: float = 1) -> Floats:
        """Return the factor on z at which the two models' widths add up to that of A − `scale` × B."""
        influences, share = self.influences, self.metric.share
        low, high = self._limits(self._models, TUNING_Z)
        widths = np.where(self._is_smooth, high - low, 0)
        width_a, width_b = widths[a], scale * widths[b]
        covariance = (influences.variances[a] + influences.variances[b] - influences.distances[a, b]) / 2
        errors = np.sqrt(np.maximum(share * (1 - share) / self.worth, influences.variances))
        correlation = np.maximum(covariance - self._unit**2 / 2, 0) / (errors[a] * errors[b])
        joint = np.sqrt(np.maximum(width_a**2 + width_b**2 - 2 * correlation * width_a * width_b, 0))
        return np.where(self._is_smooth[a] & self._is_smooth[b], ratio(joint, width_a + width_b), 1)


def _gain(criterion: Criterion, candidate: Floats, baseline: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        if criterion.relative:
            return floats(criterion.sign * np.sign(baseline) * (ratio(candidate, baseline) - 1))
        return floats(criterion.sign * (candidate - baseline))


def _whole(low: Floats, high: Floats) -> Interval:
    """Return no interval where there are too few samples for either limit."""
    known = np.isfinite(low) & np.isfinite(high)
    return np.where(known, low, np.nan), np.where(known, high, np.nan)
