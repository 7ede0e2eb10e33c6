"""Jackknife t intervals, which suit any metric. The methods that know more of their data refine the variance.

A pair's variance is Σ(u_A − u_B)², on the degrees of freedom of `freedom.py`. Our own allowances follow: those of
`spread.py` and `rare_classes.py`, and widening a model's interval by a notable bias.

Source: Efron and Tibshirani (1993), "An introduction to the bootstrap".
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from discordant.stats.arrays import Bools, Floats, Interval, Ints, floats, ratio
from discordant.stats.caching import cached_property
from discordant.stats.mcnemar import FEW_DISAGREEMENTS, sign_test
from discordant.stats.metrics.ranking import RankMetric
from discordant.stats.paired.base import PairedMethod, ThinTest
from discordant.stats.paired.inputs import Influences, MethodInputs
from discordant.stats.paired.observed import Observed, observe_influences
from discordant.stats.paired.pair_spread import PairSpread, measure_spread, one_unit
from discordant.stats.paired.rare_classes import RareClasses
from discordant.stats.paired.spread import Spread, notable_skew, variance_slope
from discordant.stats.proportions import newcombe_auc
from discordant.stats.tails import Tests, student, student_quantile

SLIGHT_BIAS = 0.25  # standard errors: it costs an interval less than a point of coverage


@dataclass(frozen=True)
class Jackknife(PairedMethod):
    """Student's t on the groups' influences."""

    influences: Influences

    test_name = "wild-bootstrap"
    interval_name = "jackknife"
    has_test: ClassVar[bool] = False

    @classmethod
    def of(cls, inputs: MethodInputs) -> Self:
        return cls(inputs.metric, inputs.influences)

    @property
    def estimates(self) -> Floats:
        return self.influences.estimates

    def model_variances(self) -> Floats:
        """Return the variance of each model's estimate."""
        return self.influences.variances

    def model_df(self) -> Floats:
        """Return the degrees of freedom of each model's variance."""
        return floats(self.influences.df)

    @cached_property
    def model_spread(self) -> Spread:
        influences, variance = self.influences, self.model_variances()
        # A model that is always right, or always wrong, shows no spread, though it is no surer than the others.
        step = np.maximum(
            influences.steps, np.where(influences.variances < 1e-28, one_unit(self.metric, influences), 0)
        )
        cubes = np.einsum("mg,mg,mg->m", *[influences.for_power(3)] * 3)
        notable = notable_skew(influences.shares, influences.repeats)
        slope = variance_slope(np.where(influences.variances < 1e-28, 0, cubes), variance, notable)
        return Spread(variance, self.model_df(), step, slope)

    def model_biases(self) -> Floats:
        """Return each model's jackknife bias, in standard errors."""
        return ratio(self.influences.biases, np.sqrt(self.model_spread.floored), otherwise=0)

    def model_interval(self, confidence_level: float) -> Interval:
        low, high = self._ranking_interval(confidence_level) if self.metric.of_ranks else self._around(confidence_level)
        # Where classes are of one size by design there is no such bias, so the interval is widened and not shifted.
        bias = np.where(np.abs(self.model_biases()) > SLIGHT_BIAS, self.influences.biases, 0)
        low, high = np.clip([low - np.maximum(bias, 0), high - np.minimum(bias, 0)], *self.metric.bounds)
        return low, high

    def difference(self, a: Ints, b: Ints) -> Floats:
        return self.influences.difference(a, b)

    def variance(self, a: Ints, b: Ints) -> Floats:
        return self.influences.distances[a, b]

    def df(self, a: Ints, b: Ints) -> Floats:
        """Return the degrees of freedom of each pair's variance."""
        return floats(self.influences.df)

    def pair_spread(self, a: Ints, b: Ints) -> PairSpread:
        """Return each pair's variance, with what the allowances for few units need."""
        key = a.tobytes(), b.tobytes()
        if key not in self._spreads:
            variance, df, few = self.variance(a, b), self.df(a, b), self.few_disagreements(a, b)
            self._spreads[key] = measure_spread(self.metric, self.influences, a, b, variance, df, few)
        return self._spreads[key]

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        spread, difference = self.pair_spread(a, b), self.difference(a, b)
        low, high = spread.around(difference, confidence_level)
        if self._rare_classes:
            reach = self._rare_classes.of_pairs(a, b)
            low, high = reach.clip(difference, low, high, student_quantile(confidence_level, spread.df))
        span = self.metric.bounds[1] - self.metric.bounds[0]
        low, high = np.clip([low, high], -span, span)
        return low, high

    def observe(self, candidate: int, baseline: int) -> Observed:
        a, b = np.array([candidate]), np.array([baseline])
        variance, of_samples, df = self.variance(a, b), self.test_set_variance(a, b), self.df(a, b)
        observed = observe_influences(self.metric, self.influences, candidate, baseline)
        reach = self._rare_classes.of_pairs(a, b) if self._rare_classes else None
        run_variance = (variance - of_samples).item()
        return replace(observed, variance=variance.item(), run_variance=run_variance, df=df.item(), reach=reach)

    def thin_test(self, a: Ints, b: Ints) -> ThinTest:
        spread, difference = self.pair_spread(a, b), self.difference(a, b)
        at_zero = spread.variance_at(-difference)
        thin = (at_zero > spread.variance) | (spread.df < self.influences.groups - 1)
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

    @cached_property
    def _rare_classes(self) -> RareClasses | None:
        return RareClasses.of(self.metric, self.influences)

    def _around(self, confidence_level: float) -> Interval:
        low, high = self.model_spread.around(self.estimates, confidence_level)
        if not self._rare_classes:
            return low, high
        t = student_quantile(confidence_level, self.model_spread.df)
        return self._rare_classes.of_models().clip(self.estimates, low, high, t)

    def _ranking_interval(self, confidence_level: float) -> Interval:
        """Return the wider of Student's limits and those of a scale that ends at 0 and 1."""
        influences, value, spread = self.influences, self.estimates, self.model_spread
        assert isinstance(self.metric, RankMetric)
        if self.metric.has_delong_test:
            positives = ratio(1, influences.of_models(influences.steps))  # of the rarer class, over classes and tasks
            negatives = np.maximum(influences.samples - positives, positives)
            below, above = newcombe_auc(value, positives, negatives, confidence_level)
            spread = replace(spread, step=0 * value)
        else:
            df = np.minimum(spread.df, np.maximum(np.subtract(influences.rarest_size, 1), 1))
            half = student_quantile(confidence_level, df) * ratio(np.sqrt(spread.variance), value * (1 - value))
            centre = special.logit(np.where(half > 0, value, np.nan))
            below, above = special.expit(centre - half), special.expit(centre + half)
        low, high = spread.around(value, confidence_level)
        return np.where(below < low, below, low), np.where(above > high, above, high)
