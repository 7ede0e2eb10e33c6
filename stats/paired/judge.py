"""A judge's corrected scores: Student's t on their influences, with the degrees of freedom of the gold samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from discordant.stats.arrays import Bools, Floats, Interval, Ints, floats, ratio
from discordant.stats.metrics.judge import CorrectedScore
from discordant.stats.paired.base import PairedMethod
from discordant.stats.paired.inputs import Influences, Inputs, RunSpread
from discordant.stats.tails import Tests, student, student_quantile

MANY_DF = 30
UNSEEN_ERRORS = 3  # among n gold samples without an error, the judge may still err on 3 in n


@dataclass(frozen=True)
class CorrectedJudge(PairedMethod):
    influences: Influences
    runs: RunSpread  # which adds nothing for a model with a single run

    test_name = "corrected-judge-t"
    interval_name = "prediction-powered"

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        return cls(inputs.metric, inputs.influences, inputs.run_spread)

    @property
    def estimates(self) -> Floats:
        return self.influences.estimates

    def model_interval(self, confidence_level: float) -> Interval:
        of_samples = np.maximum(self.influences.variances, self._floors)
        df = _satterthwaite(of_samples, self._df, self.runs.added, self._doubts)
        half = student_quantile(confidence_level, df) * np.sqrt(of_samples + self.runs.added)
        low, high = np.clip([self.estimates - half, self.estimates + half], *self.metric.bounds)
        return low, high

    def difference(self, a: Ints, b: Ints) -> Floats:
        return self.influences.difference(a, b)

    def test_set_variance(self, a: Ints, b: Ints) -> Floats:
        return np.maximum(self.influences.distances[a, b], np.maximum(self._floors[a], self._floors[b]))

    def variance(self, a: Ints, b: Ints) -> Floats:
        return self.test_set_variance(a, b) + self.runs.added[a] + self.runs.added[b]

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        half = student_quantile(confidence_level, self._pair_df(a, b)) * np.sqrt(self.variance(a, b))
        difference, span = self.difference(a, b), self.metric.bounds[1] - self.metric.bounds[0]
        low, high = np.clip([difference - half, difference + half], -span, span)
        return low, high

    def test(self, a: Ints, b: Ints) -> Tests:
        difference = self.difference(a, b)
        statistic = ratio(difference, np.sqrt(self.variance(a, b)), otherwise=0)
        return student(np.where(np.isnan(difference), np.nan, statistic), self._pair_df(a, b))

    def few_disagreements(self, a: Ints, b: Ints) -> Bools:
        """None, since it is the judge's errors that must be many enough, and the floor allows for few."""
        return np.zeros(len(a), bool)

    def details(self, a: Ints, b: Ints) -> dict[str, Floats]:
        if self.runs.runs.max() == 1:
            return {}
        of_runs = self.runs.added[a] + self.runs.added[b]
        return {"test_set_error": np.sqrt(self.test_set_variance(a, b)), "run_error": np.sqrt(of_runs)}

    @cached_property
    def _gold_groups(self) -> Floats:
        return floats(np.count_nonzero(self.influences.marks, axis=1))

    @cached_property
    def _floors(self) -> Floats:
        """A judge is taken to be no better than a few gross errors would show."""
        assert isinstance(self.metric, CorrectedScore)
        return ratio(UNSEEN_ERRORS * self.metric.largest_error**2, self._gold_groups**2, otherwise=0)

    @cached_property
    def _df(self) -> Floats:
        """n − 2, or fewer where a few groups carry the variance: rare errors, large clusters or a small task."""
        fourths = np.sum((self.influences.influence**2) ** 2, axis=1)
        carrying = ratio(3 * self.influences.variances**2, fourths, otherwise=np.inf)  # n, for normal residuals
        return np.maximum(np.minimum(self._gold_groups - 2, np.where(carrying < MANY_DF, carrying, np.inf)), 1)

    @cached_property
    def _doubts(self) -> Floats:
        """The term of each model's runs in Satterthwaite's formula."""
        return ratio(self.runs.observed**2, self.runs.runs - 1, otherwise=0)

    def _pair_df(self, a: Ints, b: Ints) -> Floats:
        of_runs, doubt = self.runs.added[a] + self.runs.added[b], self._doubts[a] + self._doubts[b]
        return _satterthwaite(self.test_set_variance(a, b), np.minimum(self._df[a], self._df[b]), of_runs, doubt)


def _satterthwaite(of_samples: Floats, samples_df: Floats, of_runs: Floats, doubt: Floats) -> Floats:
    df = ratio((of_samples + of_runs) ** 2, of_samples**2 / samples_df + doubt, otherwise=np.inf)
    return floats(np.clip(df, 1, samples_df))
