"""The three shapes that a metric can have. Each is a function of sums over groups of samples.

A shape gives every metric built on it an estimate, jackknife values and the bootstrap. `metrics.py` has the metrics.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Ints, count_keys, floats, number_runs, ratio
from discordant.stats.resampling import snap


@dataclass(frozen=True)
class Cells:
    """The non-zero entries of a groups × columns table of counts."""

    group: Ints
    column: Ints
    count: Floats
    shape: tuple[int, int]

    def dense(self) -> Floats:
        table = np.zeros(self.shape)
        table[self.group, self.column] = self.count
        return table


Block: TypeAlias = Floats | Cells  # groups × columns


@dataclass(frozen=True)
class Outcomes:
    """One model's results on some samples, and the groups of those samples.

    Labels are codes below `classes`. A prediction of `classes` itself is no answer, or one outside the classes.
    """

    group: Ints
    sizes: Floats
    classes: int = 0
    truth: Ints = field(default_factory=lambda: np.zeros(0, np.int16))
    predicted: Ints = field(default_factory=lambda: np.zeros(0, np.int16))
    scores: Mapping[str, Array] = field(default_factory=dict)

    @cached_property
    def correct(self) -> Bools:
        return np.equal(self.truth, self.predicted)

    def sum_by_group(self, values: Array) -> Floats:
        return floats(count_keys(self.group, len(self.sizes), values))

    @cached_property
    def class_cells(self) -> tuple[Cells, Cells, Cells]:
        """Hits, predictions and true members of each class in each group, all three over the same cells."""
        width = self.classes + 1
        shape = (len(self.sizes), width)
        row = self.group.astype(np.int64) * width
        keys: Ints
        if shape[0] * width <= len(row):
            support = np.bincount(row + self.truth, minlength=shape[0] * width)
            row += self.predicted
            row <<= 1
            row += self.correct
            misses, hits = np.bincount(row, minlength=2 * len(support)).reshape(-1, 2).T
            keys = np.flatnonzero(support + misses)
            counts = [floats(each[keys]) for each in (hits, hits + misses, support)]
        else:
            # The last two bits say what befell a cell: a miss, a hit, or a wrong answer that names its class.
            events = np.concatenate(
                [(row + self.truth) << 2 | self.correct, (row + self.predicted)[~self.correct] << 2 | 2]
            )
            events.sort()
            keys, place = number_runs(events >> 2)
            misses, hits, wrong = np.bincount((events & 3) * len(keys) + place, minlength=3 * len(keys)).reshape(3, -1)
            counts = [floats(each) for each in (hits, hits + wrong, hits + misses)]
        group, column = np.divmod(keys, width)
        hit_cells, predicted_cells, true_cells = (Cells(group, column, count, shape) for count in counts)
        return hit_cells, predicted_cells, true_cells


@dataclass(frozen=True)
class Measurement:
    """A metric's value, and each group's jackknife influence on it, whose squares add up to the variance."""

    estimate: float
    influence: Floats
    blocks: Sequence[Block]  # the sums that the bootstrap weights; `Metric.value` turns their totals into the metric

    @classmethod
    def of(cls, estimate: Floats, left_out: Floats, blocks: Sequence[Block]) -> "Measurement":
        # A group without which the metric is undefined says nothing about its spread.
        shift = np.nan_to_num(left_out - estimate)
        return cls(float(estimate), shift.mean() - shift, blocks)


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    title: str
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0.0, 1.0)
    percent: bool = True  # whether people read it in per cent, and its differences in points

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    def measure(self, outcomes: Outcomes) -> Measurement:
        raise NotImplementedError

    def value(self, *totals: Floats) -> Floats:
        """The metric from the totals of its blocks, over their last axis."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class MeanMetric(Metric):
    """The mean of one number per sample. Where that is right or wrong (`binary`), exact tests apply."""

    per_sample: Callable[[Outcomes], Array]
    binary: bool = False

    def measure(self, outcomes: Outcomes) -> Measurement:
        sums, sizes = outcomes.sum_by_group(self.per_sample(outcomes)), outcomes.sizes
        left_out = ratio(sums.sum() - sums, sizes.sum() - sizes)
        return Measurement.of(ratio(sums.sum(), sizes.sum()), left_out, [snap(sums)[:, None], sizes[:, None]])

    def value(self, *totals: Floats) -> Floats:
        return ratio(totals[0][..., 0], totals[1][..., 0])


@dataclass(frozen=True, kw_only=True)
class SumMetric(Metric):
    """A function of a few sums, which `tally` makes for each group."""

    tally: Callable[[Outcomes], Sequence[Floats]]
    combine: Callable[..., Floats]

    def measure(self, outcomes: Outcomes) -> Measurement:
        blocks = self.tally(outcomes)
        totals = [block.sum(axis=0) for block in blocks]
        left_out = self.value(*(total - block for total, block in zip(totals, blocks, strict=True)))
        return Measurement.of(self.value(*totals), left_out, blocks)

    def value(self, *totals: Floats) -> Floats:
        return self.combine(*totals)


@dataclass(frozen=True)
class ClassCounts:
    code: Ints
    hits: Floats
    predicted: Floats
    support: Floats


@dataclass(frozen=True, kw_only=True)
class ClassMetric(Metric):
    """`combine` of some `terms`, each summed over the classes.

    Leaving a group out changes only the terms of the classes in it, so the jackknife's cost doesn't grow with classes.
    """

    terms: Callable[[ClassCounts], Sequence[Array]]
    combine: Callable[..., Floats]
    divides_by_class: bool = False  # a ratio of one class's counts is biased when the class is rare

    def measure(self, outcomes: Outcomes) -> Measurement:
        cells = outcomes.class_cells
        group, code, (groups, width) = cells[0].group, cells[0].column, cells[0].shape
        totals = [floats(np.bincount(code, each.count, minlength=width)) for each in cells]
        whole = [floats(term) for term in self.terms(ClassCounts(np.arange(width), *totals))]
        rest = self.terms(ClassCounts(code, *(total[code] - c.count for total, c in zip(totals, cells, strict=True))))
        left_out = [
            term.sum() + np.bincount(group, changed - term[code], minlength=groups)
            for term, changed in zip(whole, rest, strict=True)
        ]
        return Measurement.of(self.value(*totals), self.combine(*left_out), cells)

    def value(self, *totals: Floats) -> Floats:
        terms = self.terms(ClassCounts(np.arange(totals[0].shape[-1]), *totals))
        return self.combine(*(term.sum(axis=-1) for term in terms))
