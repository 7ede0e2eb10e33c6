"""Jackknife t intervals, which suit any metric. The methods that know more of their data refine its variance."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special

from discordant.stats.arrays import Bools, Floats, Interval, Ints, floats, ratio
from discordant.stats.mcnemar import FEW_DISAGREEMENTS, sign_test
from discordant.stats.paired.base import PairedMethod, ThinTest
from discordant.stats.paired.inputs import Influences, Inputs
from discordant.stats.paired.pair_spread import PairSpread, measure_spread, one_unit
from discordant.stats.paired.spread import Spread, even_count, lean_of, notable_skew
from discordant.stats.tails import Tests, student, student_quantile

FEWEST_DF = 5  # where one cluster dominates, the jackknife's variance already errs on the large side
MANY_DF = 15
SLIGHT_BIAS = 0.25  # standard errors: it costs an interval less than a point of coverage


@dataclass(frozen=True)
class Jackknife(PairedMethod):
    influences: Influences

    test_name = "wild-bootstrap"
    interval_name = "jackknife"
    has_test: ClassVar[bool] = False

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        return cls(inputs.metric, inputs.influences)

    @property
    def estimates(self) -> Floats:
        return self.influences.estimates

    def model_variances(self) -> Floats:
        return self.influences.variances

    def model_df(self) -> Floats:
        """Heavy groups carry most of a model's variance, so uneven ones count as fewer (Satterthwaite's rule)."""
        most = self.influences.groups - 1
        if self.influences.even:
            return floats(most)
        least = min(FEWEST_DF, max(self.influences.fewest_groups - 1, 1))
        as_if_even = even_count(self.influences.shares**2)
        # A task's own mean takes one of them, which tells only where its groups are a handful.
        return floats(min(most, max(as_if_even - (least < FEWEST_DF), least)))

    @cached_property
    def model_spread(self) -> Spread:
        influences, variance = self.influences, self.model_variances()
        # A model that is always right, or always wrong, shows no spread, though it is no surer than the others.
        step = np.maximum(
            influences.steps, np.where(influences.variances < 1e-28, one_unit(self.metric, influences), 0)
        )
        cubes = np.einsum("mg,mg,mg->m", *[influences.influence] * 3)
        lean = lean_of(np.where(influences.variances < 1e-28, 0, cubes), variance, notable_skew(influences.shares))
        return Spread(variance, self.model_df(), step, lean)

    def model_biases(self) -> Floats:
        """In standard errors."""
        return ratio(self.influences.biases, np.sqrt(self.model_spread.floored), otherwise=0)

    def model_interval(self, confidence_level: float) -> Interval:
        spread = self.model_spread
        low, high = spread.around(self.estimates, confidence_level)
        if self.metric.of_ranks:
            low, high = self._on_logit_scale(spread, low, high, confidence_level)
        # Where classes are of one size by design there is no such bias, so the interval is stretched and not shifted.
        bias = np.where(np.abs(self.model_biases()) > SLIGHT_BIAS, self.influences.biases, 0)
        low, high = np.clip([low - np.maximum(bias, 0), high - np.minimum(bias, 0)], *self.metric.bounds)
        return low, high

    def difference(self, a: Ints, b: Ints) -> Floats:
        return self.influences.difference(a, b)

    def variance(self, a: Ints, b: Ints) -> Floats:
        return self.influences.distances[a, b]

    def df(self, a: Ints, b: Ints) -> Floats:
        """A model's own where five groups or fewer carry the variance, and fading into all groups' by fifteen."""
        most, own = self.influences.groups - 1, float(Jackknife.model_df(self))
        if own >= min(most, MANY_DF):
            return floats(most)
        return floats(min(most, own * max((MANY_DF - FEWEST_DF) / (MANY_DF - own), 1)))

    def pair_spread(self, a: Ints, b: Ints) -> PairSpread:
        key = a.tobytes(), b.tobytes()
        if key not in self._spreads:
            variance, df, few = self.variance(a, b), self.df(a, b), self.few_disagreements(a, b)
            self._spreads[key] = measure_spread(self.metric, self.influences, a, b, variance, df, few)
        return self._spreads[key]

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        return self._interval(a, b, self.pair_spread(a, b), confidence_level)

    def gate_interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        return self._interval(a, b, self.pair_spread(a, b).at_worst, confidence_level)

    def thin_test(self, a: Ints, b: Ints) -> ThinTest:
        spread, difference = self.pair_spread(a, b), self.difference(a, b)
        at_zero = spread.variance_at(-difference)
        thin = (at_zero > spread.variance) | (spread.df < min(self.influences.groups - 1, 2 * MANY_DF))
        pvalue = np.where(thin, spread.pvalue(difference), 0) if thin.any() else np.zeros(len(a))
        return ThinTest(pvalue, np.sqrt(ratio(spread.variance, at_zero, otherwise=1)))

    def test(self, a: Ints, b: Ints) -> Tests:
        difference, error = self.difference(a, b), np.sqrt(self.variance(a, b))
        tests = student(ratio(difference, error, otherwise=0), self.df(a, b))
        # A gap that is the same on every unit has no t, but all its signs agree, which is a test of its own.
        constant = (error <= self.influences.rounding(a, b) / 10) & (difference != 0)
        signs = sign_test(floats([self.influences.groups]), floats([0]))
        return Tests(
            np.where(constant, np.nan, tests.statistic),
            np.where(constant, signs.pvalue, tests.pvalue),
            np.where(constant, signs.log10_pvalue, tests.log10_pvalue),
        )

    def few_disagreements(self, a: Ints, b: Ints) -> Bools:
        # A small sample on which the models mostly differ is what an analytic test on Student's t is made for.
        enough = min(FEW_DISAGREEMENTS, self.influences.groups / 2) if self.has_test else FEW_DISAGREEMENTS
        return self.influences.disagreements(a, b) < enough

    @cached_property
    def _spreads(self) -> dict[tuple[bytes, bytes], PairSpread]:
        return {}

    def _interval(self, a: Ints, b: Ints, spread: Spread, confidence_level: float) -> Interval:
        span = self.metric.bounds[1] - self.metric.bounds[0]
        low, high = np.clip(spread.around(self.difference(a, b), confidence_level), -span, span)
        return low, high

    def _on_logit_scale(self, spread: Spread, low: Floats, high: Floats, confidence_level: float) -> Interval:
        """The logit interval, on the degrees of freedom of the smaller class, but no shorter on its longer side."""
        value = self.estimates
        df = np.minimum(spread.df, np.maximum(np.subtract(self.influences.thinnest_samples, 1), 1))
        half = student_quantile(confidence_level, df) * ratio(np.sqrt(spread.variance), value * (1 - value))
        inside = np.where(half > 0, value, np.nan)
        below, above = special.expit(special.logit(inside) - half), special.expit(special.logit(inside) + half)
        return (
            np.where((value >= 0.5) | np.isnan(below), np.fmin(low, below), below),
            np.where((value <= 0.5) | np.isnan(above), np.fmax(high, above), above),
        )
