"""What a metric is: it reduces samples to a `Tally`, and tallies to a `Measurement`.

A measurement holds the estimate and each group's jackknife influence on it, from which every variance follows.
`RarestClass` and the leverage are our own additions, for test sets in which a few samples decide the metric.

Source: Efron and Tibshirani (1993), "An introduction to the bootstrap", for the jackknife's variance and bias.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import reduce
from typing import Self, TypeAlias

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, floats
from discordant.stats.metrics.samples import Classes, Samples

UNBOUNDED = (-np.inf, np.inf)


class Kind(Enum):
    """What a truth or a prediction is read as. The values are for messages."""

    LABEL = "labels"
    NUMBER = "numbers"
    TAGS = "sets of tags"
    RANKING = "probabilities or ranking scores"
    PROBABILITIES = "probabilities"


@dataclass(frozen=True)
class Needs:
    """What a metric reads. The needs of all metrics decide what is read, aligned, cached and stored."""

    truth: Kind | None = None
    prediction: Kind | None = None
    columns: tuple[str, ...] = ()  # of numbers, by the user's names
    setting: str | None = None  # the field of `Classes` that must be given


@dataclass(frozen=True)
class ColumnRange:
    """The values that a column of numbers holds."""

    low: float
    high: float
    binary: bool

    @classmethod
    def of(cls, column: Iterable[Array]) -> Self | None:
        """Return the range of a column in parts, with NaN for a gap; or None if it has no value."""
        found = []
        for part in column:
            if len(values := part[~np.isnan(part)]):
                binary = bool(np.all((values == 0) | (values == 1)))
                found.append(cls(float(values.min()), float(values.max()), binary))
        return cls.over(found) if found else None

    @classmethod
    def over(cls, ranges: Iterable[Self]) -> Self:
        """Return the range that holds all of these."""
        parts = list(ranges)
        return cls(min(p.low for p in parts), max(p.high for p in parts), all(p.binary for p in parts))


class MetricError(ValueError):
    """A metric can't be defined so, or can't be computed on this data. Its arguments are the problem and a hint."""


@dataclass(frozen=True)
class Cells:
    """The entries of a groups × columns table: those that aren't zero, or all of them as columns × groups."""

    group: Ints
    column: Ints
    count: Floats
    shape: tuple[int, int]

    @property
    def is_full(self) -> bool:
        """True if it has every entry. `group` and `column` then broadcast against `count`."""
        return self.count.ndim == 2

    def dense(self) -> Floats:
        """Return the whole table, with its zeros."""
        table = np.zeros(self.shape)
        table[self.group, self.column] = self.count
        return table

    def by_group(self, values: Floats) -> Floats:
        """Return each group's sum of some values of the entries."""
        return floats(values.sum(axis=0) if self.is_full else np.bincount(self.group, values, self.shape[0]))

    def group_totals(self, weights: Floats) -> Floats:
        """Return each group's sum of its counts, with a weight for each column."""
        if self.is_full:
            return floats(np.einsum("k,kg->g", weights, self.count))
        return self.by_group(self.count * weights.take(self.column))

    def column_totals(self) -> Floats:
        """Return each column's sum of its counts."""
        return floats(self.count.sum(axis=1) if self.is_full else np.bincount(self.column, self.count, self.shape[1]))


GroupSums: TypeAlias = Floats | Cells  # groups × columns
Tally: TypeAlias = Mapping[str, Array]  # what a metric keeps of some samples, which merges with that of others


def add_up(tallies: Iterable[Tally]) -> Tally:
    """Add the tallies, entry by entry."""
    return reduce(lambda total, more: {name: total[name] + more[name] for name in total}, tallies)


@dataclass(frozen=True)
class RarestClass:
    """The samples that count for most in a metric, such as those of its rarest class.

    Influences show what happened on them. This says what could have, for a model that happened to get them all right.
    """

    step: float = 0.0  # how far the estimate moves if one of them turns from right to wrong; 0 if none can
    samples: float = np.inf  # how many there are; with weights, how many of equal weight they are worth
    hits: float = 0.0  # on them, by which two models that each show no spread there can still be seen to differ


@dataclass(frozen=True)
class Measurement:
    """One model's estimate of a metric, with what its variance and its bootstrap need."""

    estimate: float
    influence: Floats  # of each group on the estimate; the squares add up to its variance
    outcome_hashes: Floats  # of each group: on this metric, two models fare differently where these differ
    group_sums: Sequence[GroupSums]  # which the bootstrap weights and `BaseMetric.value` turns into the metric
    rarest_class: RarestClass = RarestClass()
    drift: float = 0.0  # how far the estimate moves, on average, when a group is left out
    # The share of the metric's range that each group decides, where that isn't just its share of the weight.
    leverage: Floats | None = None
    unseen_variance: float = 0.0  # beyond that of the influences
    order_statistics: Floats | None = None  # of a quantile

    @classmethod
    def by_jackknife(
        cls,
        estimate: Floats,
        left_out: Floats,
        outcome_hashes: Floats,
        group_sums: Sequence[GroupSums],
        rarest_class: RarestClass | None = None,
        leverage: Floats | None = None,
    ) -> Self:
        """Build a measurement from the estimates with each group `left_out` in turn."""
        # A group without which the metric is undefined says nothing about its spread.
        shift = left_out - estimate
        shift = shift if np.isfinite(shift).all() else np.nan_to_num(shift)
        drift = float(shift.mean())
        return cls(
            float(estimate), drift - shift, outcome_hashes, group_sums, rarest_class or RarestClass(), drift, leverage
        )

    def bias(self, group_weights: Floats) -> float:
        """Return the jackknife's estimate of the bias. That of a mean is zero, however uneven the groups."""
        if not self.drift:
            return 0.0
        total = group_weights.sum()
        return float(np.einsum("g,g", total - group_weights, self.drift - self.influence) / total)


@dataclass(frozen=True, kw_only=True, eq=False)
class BaseMetric:
    """A metric's definition. Its subclass says how it is computed."""

    name: str
    title: str
    needs: Needs
    higher_is_better: bool = True
    # The score whose direction nobody has stated. The higher is then ranked first, but nothing may call it better.
    undirected: str | None = None
    bounds: tuple[float, float] = (0.0, 1.0)
    percent: bool = True  # whether people read it in per cent, and its differences in points
    binary: bool = False  # whether it is the mean of right and wrong, to which exact tests apply
    divides_by_class: bool = False  # a ratio of one class's counts is biased when the class is rare
    of_ranks: bool = False  # whether it goes by the order of scores, so that a sample can move it by any small amount
    largest_value: float = 0  # of a score that is never negative, and so can lose that much by falling to 0
    sample_range: Callable[[Classes], float] | None = None  # where the classes say more of it than `bounds` do
    counts_missing: bool = True  # whether it takes no answer, or a score of 0, as wrong
    hides_false_alarms: bool = False  # whether no answer costs it nothing where a wrong one would
    undefined_when: str = ""  # completes "it is undefined, because", where `why_undefined` would guess wrong
    note: Callable[[Classes], str | None] = lambda _: None  # a sentence on its definition, for the report

    def __eq__(self, other: object) -> bool:
        """Go by the name and the needs. Another process has its own copies of the functions, which equal no others."""
        return isinstance(other, BaseMetric) and (self.name, self.needs) == (other.name, other.needs)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def why_undefined(self) -> str:
        """What leaves it without a value."""
        if self.needs.truth in (Kind.LABEL, Kind.TAGS):
            return self.undefined_when or "the truth lacks a class that it needs"
        return self.undefined_when or "some sample gives it no finite value"

    def directed(self, higher_is_better: bool | None, score: str) -> Self:
        """Return this metric with the direction of the `score` that it is of, which is None if that is unknown."""
        return replace(
            self,
            higher_is_better=higher_is_better is not False,
            undirected=score if higher_is_better is None else None,
            counts_missing=self.counts_missing and higher_is_better is not False,
        )

    def widest_gap(self, classes: Classes) -> float:
        """Return the most by which two models can differ, which is infinite for a metric without bounds."""
        return self.sample_range(classes) if self.sample_range else self.bounds[1] - self.bounds[0]

    def tally(self, samples: Samples) -> Tally:
        """Reduce some samples to figures that merge with those of other samples."""
        raise NotImplementedError

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        """Measure the metric on all the samples of `tallies`, which share their groups."""
        raise NotImplementedError

    def measure(self, samples: Samples) -> Measurement:
        """Measure the metric on samples that are all in memory."""
        return self.from_tallies([self.tally(samples)], samples.classes)

    def value(self, *totals: Floats) -> Floats:
        """Return the metric from the totals of a measurement's `group_sums`, over their last axis."""
        raise NotImplementedError

    def sample_values(self, samples: Samples) -> Array:
        """Return the metric of each sample alone. It is asked only of means, and of metrics of columns."""
        raise NotImplementedError

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        """Return this metric, fitted to what its columns hold over all models."""
        return self


def hash_codes(codes: Ints) -> Floats:
    """Return a large whole number for each code, so that sums over different codes are all but never equal."""
    mixed = (codes.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return floats(mixed >> np.uint64(40))
