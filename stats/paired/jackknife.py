"""Jackknife t intervals, which suit any metric. The methods that know more of their data refine its variance."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from discordant.stats.arrays import Bools, Floats, Interval, Ints, floats, ratio
from discordant.stats.mcnemar import FEW_DISAGREEMENTS, sign_test
from discordant.stats.paired.base import PairedMethod
from discordant.stats.paired.inputs import Influences, Inputs
from discordant.stats.tails import Tests, student, student_quantile

FEWEST_DF = 5  # where one cluster dominates, the jackknife's variance already errs on the large side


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
        """Large clusters carry most of a model's variance, so uneven ones count as fewer (Satterthwaite's rule)."""
        shares, most = self.influences.shares, self.influences.groups - 1
        if self.influences.even:
            return floats(most)
        as_if_even = ratio(np.sum(shares**2) ** 2, np.sum(shares**4))
        return floats(np.minimum(most, np.maximum(as_if_even, FEWEST_DF)))

    def model_interval(self, confidence_level: float) -> Interval:
        error = np.sqrt(self.model_variances())
        # A model that is always right, or always wrong, shows no spread, though it is no surer than the others.
        error = np.where(self.influences.variances < 1e-28, np.maximum(error, 2 * self._one_unit()), error)
        half = student_quantile(confidence_level, self.model_df()) * error
        low, high = np.clip([self.estimates - half, self.estimates + half], *self.metric.bounds)
        return low, high

    def difference(self, a: Ints, b: Ints) -> Floats:
        return self.influences.difference(a, b)

    def variance(self, a: Ints, b: Ints) -> Floats:
        return self.influences.distances[a, b]

    def df(self, a: Ints, b: Ints) -> Floats:
        return floats(self.influences.groups - 1)

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        error, few = np.sqrt(self.variance(a, b)), self.few_disagreements(a, b)
        if few.any():
            largest = np.maximum(np.abs(self.influences.influence).max(axis=1), self._one_unit())
            error = np.where(few, np.maximum(error, 2 * np.maximum(largest[a], largest[b])), error)
        return self._around_difference(a, b, error, confidence_level)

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

    def _around_difference(self, a: Ints, b: Ints, error: Floats, confidence_level: float) -> Interval:
        half = student_quantile(confidence_level, self.df(a, b)) * error
        difference, span = self.difference(a, b), self.metric.bounds[1] - self.metric.bounds[0]
        low, high = np.clip([difference - half, difference + half], -span, span)
        return low, high

    def _one_unit(self) -> float:
        """What one unit can move a metric that runs up to 1."""
        return 1 / self.influences.units if self.metric.percent or np.isfinite(self.metric.bounds[1]) else 0.0
