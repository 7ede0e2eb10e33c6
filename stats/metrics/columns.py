"""Metrics of columns of numbers that the user has computed for each sample."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discordant.stats.arrays import Floats, floats, ratio
from discordant.stats.metrics.base import UNBOUNDED, ColumnRange, Metric, MetricError, Needs
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.sums import MeanMetric, SumMetric

# Columns that come from counting a sample's attempts. No header can spell them, as it loses its outer spaces.
ATTEMPTS, PASSES = " attempts", " passes"


@dataclass(frozen=True, kw_only=True)
class Score(MeanMetric):
    """Where less is better, a 0/1 score marks an error, so it is the zeros that are right."""

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        values = ranges[self.name]
        like_a_share = values.low >= 0 and values.high <= 1 and self.higher_is_better
        bounds = (0, 1) if values.binary else UNBOUNDED
        return replace(self, binary=values.binary, bounds=bounds, percent=values.binary or like_a_share)


def score_metric(name: str, higher_is_better: bool) -> Metric:
    return Score(
        name=name,
        title=name,
        needs=Needs(columns=(name,)),
        higher_is_better=higher_is_better,
        counts_missing=higher_is_better,
        per_sample=lambda samples: samples.columns[name],
    )


def ratio_metric(name: str, top: str, bottom: str, higher_is_better: bool) -> Metric:
    return SumMetric(
        name=name,
        title=name,
        needs=Needs(columns=(top, bottom)),
        higher_is_better=higher_is_better,
        bounds=UNBOUNDED,
        percent=False,
        counts_missing=False,
        undefined_when=f"{bottom} adds up to zero",
        terms=lambda samples: (samples.columns[top], samples.columns[bottom]),
        combine=ratio,
    )


@dataclass(frozen=True, kw_only=True)
class PassAtK(MeanMetric):
    k: int

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        if (fewest := int(ranges[ATTEMPTS].low)) < self.k:
            raise MetricError(
                f"{self.name} needs {self.k} attempts or more at every sample, but some have only {fewest}.",
                f"Add attempts, or use --metric pass@{fewest}.",
            )
        return self


def pass_at_k(parameter: str) -> Metric:
    if not parameter.isdecimal() or not (k := int(parameter)):
        raise MetricError("pass needs a whole number of attempts.", "Write it as in pass@5.")

    def chance_of_a_pass(samples: Samples) -> Floats:
        """That k of the attempts, drawn without replacement, are not all failures."""
        attempts, passes = floats(samples.columns[ATTEMPTS]), floats(samples.columns[PASSES])
        all_fail = np.ones(len(attempts))
        for drawn in range(k):
            all_fail *= ratio(np.maximum(attempts - passes - drawn, 0), attempts - drawn, otherwise=1)
        return np.where(passes > 0, 1 - all_fail, 0.0)

    name = f"pass@{parameter}"
    return PassAtK(name=name, title=name, needs=Needs(columns=(ATTEMPTS, PASSES)), per_sample=chance_of_a_pass, k=k)


FAMILIES = {"pass": pass_at_k}
