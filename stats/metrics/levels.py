"""Samples sorted from the highest score down, for the metrics of `ranking.py`.

A level is a run of samples with no threshold between them that matters, such as tied scores. Each span of samples is
sorted on its own. The spans are then merged one batch of levels at a time, to bound memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discordant.stats import arrays
from discordant.stats.arrays import Array, Bools, Floats, Ints, count_keys, floats, number_runs, ratio, sort_order, take
from discordant.stats.metrics.base import Tally
from discordant.stats.streams import Stream


def sort_span(scores: Floats, positive: Bools, weights: Floats | None, group: Ints) -> dict[str, Array]:
    """Return a span's columns in the order of falling scores, with `keys` that rise."""
    bits = (floats(scores) + 0.0).view(np.int64)  # adding zero makes -0.0 tie with 0.0
    keys = (bits ^ (~(bits >> 63) & np.iinfo(np.int64).max)).view(np.uint64)  # fall as the scores rise
    order = sort_order(keys)
    columns = {"keys": keys, "positive": positive, "group": group} | ({} if weights is None else {"weights": weights})
    return {name: take(column, order) for name, column in columns.items()}


@dataclass(frozen=True)
class SortedSpan:
    """What `sort_span` gave for one class, within a tally."""

    tally: Tally
    code: int

    def column(self, name: str, rows: slice = slice(None)) -> Array:
        """Return some rows of a sorted column."""
        return self.tally[f"{self.code}/{name}"][rows]

    def weights(self, rows: slice = slice(None)) -> Floats | None:
        """Return the weights of some rows, or None if the samples have none."""
        return self.column("weights", rows) if f"{self.code}/weights" in self.tally else None


class LevelRuns(NamedTuple):
    """A span's samples in a batch, as runs that each lie at one level."""

    span: SortedSpan
    rows: slice
    lengths: Ints
    levels: Ints | slice


@dataclass(frozen=True)
class LevelBatch:
    """The levels of one range of scores, over all spans."""

    number: int
    positives: Floats  # the weight at each level
    negatives: Floats
    above: Floats  # the weight of the positives, and of the negatives, in earlier batches
    members: Sequence[LevelRuns]


class LevelValues(NamedTuple):
    """A value at each level, for a positive sample and for a negative one."""

    if_positive: Floats
    if_negative: Floats


class Ranking:
    """Tied scores share a level. Short of `every_threshold`, so may negatives that no positive comes between."""

    def __init__(self, spans: Sequence[SortedSpan], every_threshold: bool) -> None:
        self._spans, self._every_threshold = spans, every_threshold
        self._edges = _batch_edges(spans)
        count = len(self._edges[0]) - 1
        # Each of these has the positives' figure, and then the negatives'.
        by_batch, self.counts, self.squares = np.zeros((count, 2)), np.zeros(2), np.zeros(2)
        self.least_weight = np.inf
        for span, edges in zip(spans, self._edges, strict=True):
            for number in range(count):
                rows = slice(edges[number], edges[number + 1])
                by_batch[number] += self._count(span.column("positive", rows), span.weights(rows))
        self._above, self.totals = np.cumsum(by_batch, axis=0) - by_batch, by_batch.sum(axis=0)
        self.batches = Stream(count, self._batch).kept()

    def _count(self, positive: Bools, weights: Floats | None) -> Floats:
        counts = floats([found := np.count_nonzero(positive), len(positive) - found])
        self.counts += counts
        if weights is None:
            self.squares += counts
            self.least_weight = 1.0
            return counts
        self.squares += np.bincount(~positive, weights**2, 2)
        self.least_weight = min(self.least_weight, weights.min(initial=np.inf, where=weights > 0))
        return floats(np.bincount(~positive, weights, 2))

    @property
    def effective_counts(self) -> Floats:
        """With weights, how many of equal weight the positives and the negatives are worth."""
        return floats(self.totals * (self.totals / self.squares))

    def _batch(self, number: int) -> LevelBatch:
        alone = len(self._spans) == 1
        members, runs = [], []
        for span, edges in zip(self._spans, self._edges, strict=True):
            rows = slice(edges[number], edges[number + 1])
            if rows.start < rows.stop:
                lengths, *run = _runs(span, rows, join_negatives=alone and not self._every_threshold)
                members.append(LevelRuns(span, rows, lengths, slice(None)))
                runs.append(run)
        if alone:
            return LevelBatch(number, runs[0][1], runs[0][2], self._above[number], members)
        keys, positives, negatives = map(np.concatenate, zip(*runs, strict=True))
        keys -= keys.min()
        order, levels = sort_order(keys, int(keys.max()).bit_length()), np.empty(len(keys), np.intp)
        levels[order] = number_runs(take(keys, order))[1]
        by_span = np.split(levels, np.cumsum([len(member.lengths) for member in members])[:-1])
        members = [member._replace(levels=run_levels) for member, run_levels in zip(members, by_span, strict=True)]
        weights = floats(np.bincount(levels, positives)), floats(np.bincount(levels, negatives))
        return LevelBatch(number, *weights, self._above[number], members)

    def by_group(self, batch: LevelBatch, gaps: LevelValues, outcome_hashes: LevelValues, groups: int) -> Floats:
        """Return each group's jackknife influence on the means within the two classes, and its outcome hashes.

        `gaps` say how far a sample's value lies from its class's mean.
        """
        sums = np.zeros((2, groups))
        for members in batch.members:
            span, rows = members.span, members.rows
            positive, weights, group = span.column("positive", rows), span.weights(rows), span.column("group", rows)
            if weights is None:
                scales = ratio(1, np.sqrt(self.counts * (self.counts - 1)), otherwise=0)
                influence = _by_sample(members, positive, gaps, scales)
            else:
                influence = _by_sample(members, positive, gaps, np.sqrt(1 - 1 / self.counts))
                influence *= ratio(weights, np.where(positive, *self.totals) - weights, otherwise=0)
            sums[0] += count_keys(group, groups, influence)
            sums[1] += count_keys(group, groups, _by_sample(members, positive, outcome_hashes, np.ones(2)))
        return sums


def _batch_edges(spans: Sequence[SortedSpan]) -> list[list[int]]:
    """Return, for each span, the rows at which its batches begin, and its end. Tied scores are never parted."""
    lengths = [len(span.column("keys")) for span in spans]
    if len(spans) == 1 or sum(lengths) <= arrays.SPAN:
        return [[0, length] for length in lengths]
    stride = max(1, arrays.SPAN // (4 * len(spans)))
    sampled_keys = np.sort(np.concatenate([np.array(span.column("keys")[::stride]) for span in spans]))
    cuts = np.unique(sampled_keys[:: max(1, arrays.SPAN // (2 * stride))])[1:]
    return [
        [0, *np.searchsorted(span.column("keys"), cuts).tolist(), length]
        for span, length in zip(spans, lengths, strict=True)
    ]


def _runs(span: SortedSpan, rows: slice, join_negatives: bool) -> tuple[Ints, Array, Floats, Floats]:
    """Return each run's length and key, and the weight of its positives and of its negatives."""
    keys, positive, weights = span.column("keys", rows), span.column("positive", rows), span.weights(rows)
    opens = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=opens[1:])
    if join_negatives:
        alone = opens & ~positive  # negatives that tie with nothing
        alone[:-1] &= opens[1:]
        opens[1:] &= ~(alone[1:] & alone[:-1])
    starts = np.flatnonzero(opens)
    lengths = np.diff(starts, append=len(keys))
    if weights is None:
        positives = floats(np.add.reduceat(positive, starts, dtype=np.int64))
        return lengths, keys[starts], positives, lengths - positives
    positives, negatives = (np.add.reduceat(weights * side, starts) for side in (positive, ~positive))
    return lengths, keys[starts], positives, negatives


def _by_sample(members: LevelRuns, positive: Bools, values: LevelValues, scales: Floats) -> Floats:
    spread_out: Floats = np.repeat(values.if_negative[members.levels] * scales[1], members.lengths)
    positives = np.add.reduceat(positive, np.cumsum(members.lengths) - members.lengths, dtype=np.int64)
    spread_out[np.flatnonzero(positive)] = np.repeat(values.if_positive[members.levels] * scales[0], positives)
    return spread_out
