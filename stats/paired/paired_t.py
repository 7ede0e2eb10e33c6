"""Independent samples with a number each: Student's paired t, on every sample and not on their groups.

The test is that of `scipy.stats.ttest_rel`. The interval also has the allowances of `spread.py`.
"""

from dataclasses import dataclass, replace
from typing import Self

from discordant.stats.arrays import Floats, Ints, floats
from discordant.stats.paired.inputs import MethodInputs, Moments
from discordant.stats.paired.jackknife import Jackknife
from discordant.stats.paired.observed import Observed


@dataclass(frozen=True)
class PairedT(Jackknife):
    """The method for a mean of independent samples."""

    moments: Moments

    test_name = "paired-t"
    interval_name = "t"
    has_test = True

    @classmethod
    def of(cls, inputs: MethodInputs) -> Self:
        return cls(inputs.metric, inputs.influences, inputs.moments)

    def model_variances(self) -> Floats:
        return self.moments.model_variances()

    def variance(self, a: Ints, b: Ints) -> Floats:
        return self.moments.variance(a, b)

    def model_df(self) -> Floats:
        return floats(self.moments.samples - 1)

    def df(self, a: Ints, b: Ints) -> Floats:
        return self.model_df()

    def observe(self, candidate: int, baseline: int) -> Observed:
        observed, samples = super().observe(candidate, baseline), self.moments.samples
        return replace(observed, heavy_units=samples, heavy_share=1)  # the samples, and not their groups
