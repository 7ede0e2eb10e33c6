"""Metrics of columns of numbers that the user has computed for each sample: means, ratios, pass@k and pass^k.

With c passes in n attempts, a sample's pass@k is 1 − C(n − c, k) / C(n, k), and its pass^k is C(c, k) / C(n, k).
Both are unbiased.

Sources: Chen and others (2021), "Evaluating large language models trained on code"; Yao and others (2024), "τ-bench: a
benchmark for tool-agent-user interaction in real-world domains".
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from discordant.stats.arrays import Floats, floats, ratio
from discordant.stats.metrics.base import UNBOUNDED, BaseMetric, ColumnRange, MetricError, Needs
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.sums import MeanMetric, SumMetric

# Columns that come from counting a sample's attempts. No header can spell them, as it loses its outer spaces.
ATTEMPTS, PASSES = " attempts", " passes"


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoreRange(BaseMetric):
    """A metric of the user's scores, whose range is judged by the values that they take."""

    has_scale: bool = False  # as a time or a price has, which may pass 1 though no value does

    def is_right_or_wrong(self, values: ColumnRange) -> bool:
        """Return whether 0 and 1 are all that it can be. A time or a price isn't so, but the zero-one loss is."""
        return values.binary and (not self.has_scale or self.name.lower() == "loss")

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        values = ColumnRange.over(ranges.values())
        if self.is_right_or_wrong(values) or (values.low >= 0 and values.high <= 1 and not self.has_scale):
            return replace(self, bounds=(0, 1), percent=values.binary or self.higher_is_better)
        if values.low < 0:
            return replace(self, bounds=UNBOUNDED, percent=False, counts_missing=False)  # 0 isn't the worst score
        return replace(self, bounds=(0, np.inf), percent=False, largest_value=values.high * self.higher_is_better)


@dataclass(frozen=True, kw_only=True, eq=False)
class Score(ScoreRange, MeanMetric):
    """The mean of a score. Where less is better, a 0/1 score marks an error, so it is the zeros that are right."""

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        return replace(super().for_columns(ranges), binary=self.is_right_or_wrong(ranges[self.name]))


def score_metric(name: str, has_scale: bool = False) -> Score:
    """Return the metric that is the mean of the column `name`."""
    needs = Needs(columns=(name,))
    return Score(
        name=name, title=name, needs=needs, has_scale=has_scale, per_sample=lambda samples: samples.columns[name]
    )


def ratio_metric(name: str, top: str, bottom: str) -> BaseMetric:
    """Return the metric that is the sum of the column `top` over that of `bottom`."""
    return SumMetric(
        name=name,
        title=name,
        needs=Needs(columns=(top, bottom)),
        bounds=UNBOUNDED,
        percent=False,
        counts_missing=False,
        undefined_when=f"{bottom} adds up to zero",
        terms=lambda samples: (samples.columns[top], samples.columns[bottom]),
        combine=ratio,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class PassAtK(MeanMetric):
    """The mean chance that `k` of a sample's attempts hold a pass or, for pass^k, that all of them pass."""

    k: int

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        if (fewest := int(ranges[ATTEMPTS].low)) < self.k:
            raise MetricError(
                f"{self.name} needs {self.k} attempts or more at every sample, but some have only {fewest}.",
                f"Add attempts, or use --metric {self.name[:5]}{fewest}.",
            )
        return self


def _chance_of_all(among: Floats, attempts: Floats, k: int) -> Floats:
    """Return the chance that `k` of the attempts, drawn without replacement, are all `among` so many of them."""
    chance = np.ones(len(attempts))
    for drawn in range(k):
        chance *= ratio(np.maximum(among - drawn, 0), attempts - drawn, otherwise=1)
    return chance


def of_attempts(family: str, parameter: str) -> BaseMetric:
    """Return the metric `pass@parameter` or `pass^parameter`."""
    if not parameter.isdecimal() or not (k := int(parameter)):
        raise MetricError("pass needs a whole number of attempts.", "Write it as in pass@5 or pass^5.")

    def chance(samples: Samples) -> Floats:
        attempts, passes = floats(samples.columns[ATTEMPTS]), floats(samples.columns[PASSES])
        if family == "pass^":
            return np.where(passes >= k, _chance_of_all(passes, attempts, k), 0.0)
        return np.where(passes > 0, 1 - _chance_of_all(attempts - passes, attempts, k), 0.0)

    name = family + parameter
    return PassAtK(name=name, title=name, needs=Needs(columns=(ATTEMPTS, PASSES)), per_sample=chance, k=k)


FAMILIES = {"pass": partial(of_attempts, "pass@")}
