"""Means over repeated runs. The variance is the test set's plus the runs', on Satterthwaite's degrees of freedom.

Samples and runs are crossed random effects. The runs add the variance of their mean, less the part of it that the
jackknife over samples has counted. Keeping the degrees of freedom between 1 and the test set's is our own rule.

Source: Satterthwaite (1946), "An approximate distribution of estimates of variance components".
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.caching import cached_property
from discordant.stats.paired.inputs import MethodInputs, RunSpread
from discordant.stats.paired.jackknife import Jackknife


@dataclass(frozen=True)
class RepeatedRuns(Jackknife):
    """The method for models that were trained or sampled several times."""

    spread: RunSpread

    test_name = "runs-t"
    interval_name = "jackknife-and-runs"
    has_test = True

    @classmethod
    def of(cls, inputs: MethodInputs) -> Self:
        return cls(inputs.metric, inputs.influences, inputs.run_spread)

    def model_test_set_variances(self) -> Floats:
        """Return the part of each model's variance that comes from the samples."""
        return super().model_variances()

    @cached_property
    def test_set_df(self) -> Floats:
        """Return each model's degrees of freedom over the samples."""
        return self.influences.of_models(self.influences.df)

    def model_variances(self) -> Floats:
        return self.model_test_set_variances() + self.spread.added

    def test_set_variance(self, a: Ints, b: Ints) -> Floats:
        return super().variance(a, b)

    def variance(self, a: Ints, b: Ints) -> Floats:
        return self.test_set_variance(a, b) + self.spread.added[a] + self.spread.added[b]

    def model_df(self) -> Floats:
        return _satterthwaite(self.model_test_set_variances(), self.test_set_df, self.spread.added, self._run_terms())

    def df(self, a: Ints, b: Ints) -> Floats:
        added, run_terms, df = (
            self.spread.added,
            self._run_terms(),
            np.minimum(self.test_set_df[a], self.test_set_df[b]),
        )
        return _satterthwaite(self.test_set_variance(a, b), df, added[a] + added[b], run_terms[a] + run_terms[b])

    def details(self, a: Ints, b: Ints) -> dict[str, Floats]:
        added = self.spread.added
        return {"test_set_error": np.sqrt(self.test_set_variance(a, b)), "run_error": np.sqrt(added[a] + added[b])}

    def _run_terms(self) -> Floats:
        """Return the term of each model's runs in Satterthwaite's formula."""
        return ratio(self.spread.observed**2, self.spread.runs - 1, otherwise=0)


def _satterthwaite(of_samples: Floats, samples_df: Floats, of_runs: Floats, run_terms: Floats) -> Floats:
    most = np.where(samples_df > 0, samples_df, np.nan)  # no number of runs shows how one group differs from the next
    df = ratio((of_samples + of_runs) ** 2, of_samples**2 / most + run_terms, otherwise=np.inf)
    return floats(np.minimum(np.maximum(df, 1), most))
