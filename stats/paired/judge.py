"""A judge's corrected scores: Student's t on their influences, with the degrees of freedom of the gold samples.

`metrics/judge.py` has the estimator and its source. The rule for the degrees of freedom is our own.
"""

from dataclasses import dataclass, replace

import numpy as np

from discordant.stats.arrays import Bools, Floats, Ints, floats, ratio
from discordant.stats.caching import cached_property
from discordant.stats.paired.observed import Observed
from discordant.stats.paired.runs import RepeatedRuns


@dataclass(frozen=True)
class CorrectedJudge(RepeatedRuns):
    """The method for a corrected score. A model with a single run has no variance between runs."""

    test_name = "corrected-judge-t"
    interval_name = "prediction-powered"

    def model_test_set_variances(self) -> Floats:
        return self.influences.variances + self._unseen

    def test_set_variance(self, a: Ints, b: Ints) -> Floats:
        return self.influences.distances[a, b] + np.maximum(self._unseen[a], self._unseen[b])

    @cached_property
    def test_set_df(self) -> Floats:
        """Return the gold groups less two, or fewer where a few carry the variance (Satterthwaite's rule)."""
        influences = self.influences
        fourths = np.sum((influences.influence**2) ** 2, axis=1)
        carrying = ratio(3 * self.model_test_set_variances() ** 2, fourths, otherwise=np.inf)  # n, if they are normal
        return floats(np.maximum(np.minimum(np.count_nonzero(influences.outcome_hashes, axis=1) - 2, carrying), 1))

    def observe(self, candidate: int, baseline: int) -> Observed:
        """Return the pair's figures without the variance for unseen errors, for which the gate has its own bound."""
        observed = super().observe(candidate, baseline)
        return replace(observed, variance=self.influences.distances[candidate, baseline] + observed.run_variance)

    def few_disagreements(self, a: Ints, b: Ints) -> Bools:
        """Mark none, since it is the judge's errors that count, and the variance allows for those being few."""
        return np.zeros(len(a), bool)

    def details(self, a: Ints, b: Ints) -> dict[str, Floats]:
        return super().details(a, b) if self.spread.runs.max() > 1 else {}

    @property
    def _unseen(self) -> Floats:
        return self.influences.of_models(self.influences.unseen_variances)
