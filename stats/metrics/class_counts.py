"""True positives (hits), predictions and true members (support) of each class, by group.

Most metrics of labels and tags need no more. A zero denominator gives 0, as scikit-learn's `zero_division=0` does.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import (
    Array,
    Floats,
    Ints,
    count_keys,
    floats,
    merge_by_key,
    narrowed,
    number_runs,
    ratio,
    sum_by_key,
)
from discordant.stats.metrics.base import Cells, Tally
from discordant.stats.metrics.samples import Samples


@dataclass(frozen=True)
class ClassCounts:
    """The three counts of each class in `code`."""

    code: Ints
    hits: Floats
    predicted: Floats
    support: Floats


def precision(counts: ClassCounts) -> Floats:
    """Return each class's hits over its predictions."""
    return ratio(counts.hits, counts.predicted, otherwise=0)


def recall(counts: ClassCounts) -> Floats:
    """Return each class's hits over its true members."""
    return ratio(counts.hits, counts.support, otherwise=0)


def f1(counts: ClassCounts) -> Floats:
    """Return each class's harmonic mean of precision and recall."""
    return ratio(2 * counts.hits, counts.predicted + counts.support, otherwise=0)


def class_tally(samples: Samples, cells: Callable[[Samples], tuple[Cells, Cells, Cells]]) -> Tally:
    """Return the tally of the counts that `cells` finds in the samples."""
    counts = hits, _, _ = samples.shared(cells)
    return {
        "cells": np.zeros(0, np.int64) if hits.is_full else hits.column * hits.shape[0] + hits.group,
        "counts": narrowed(np.stack([table.count for table in counts])),
        "shape": np.array(hits.shape),
        "weights": class_weights(samples),
    }


def merged_cells(tallies: Sequence[Tally]) -> tuple[Cells, Cells, Cells]:
    """Return the hits, predictions and true members of all the tallies together."""
    groups, width = tallies[0]["shape"].tolist()
    if all(tally["counts"].ndim == 2 for tally in tallies):
        keys, counts = merge_by_key(((tally["cells"], list(tally["counts"])) for tally in tallies), groups * width)
        return _cells((groups, width), keys, *counts)
    total = np.zeros((3, width, groups))
    for tally in tallies:
        if tally["counts"].ndim == 3:
            total += tally["counts"]
        else:
            total.reshape(3, -1)[:, tally["cells"]] += tally["counts"]
    return _full_cells(total)


def class_weights(samples: Samples) -> Floats:
    """Return, for each class or tag, the `moments` of its samples' weights."""
    width = samples.classes.count + 1
    if samples.weights is None:
        return np.ones((2, width))
    powers = samples.weights, samples.weights**2 / samples.repeats
    return floats([np.append(samples.class_sums(power), 0) for power in powers])


def label_cells(samples: Samples) -> tuple[Cells, Cells, Cells]:
    """Return the three counts of each class in each group, all over the same cells."""
    truth, predicted, correct = samples.true_label, samples.label, samples.correct
    if samples.weights is not None:
        every = np.arange(len(truth))
        return event_cells(samples, (every[correct], truth[correct]), (every, predicted), (every, truth))
    shape = groups, width = len(samples.sizes), samples.classes.count + 1
    group, wrong = samples.wrong_groups, samples.wrong
    answered = predicted.take(wrong).astype(np.int64) * groups + group
    if groups * width <= len(truth):
        support = samples.of_test_set(_dense_support)
        missed = truth.take(wrong).astype(np.int64) * groups + group
        hits = support - np.bincount(missed, minlength=support.size).reshape(support.shape)
        return _full_cells([hits, hits + np.bincount(answered, minlength=support.size).reshape(support.shape), support])
    # Most cells are empty. The truth's come first, and then those that only a wrong answer fills.
    keys, cell_of_key, place, members, true_cells = samples.of_test_set(_sparse_support)
    answered.sort()
    found = np.searchsorted(keys, answered)
    known = keys.take(found, mode="clip") == answered
    others, other_place = number_runs(answered[~known])
    counts = np.zeros((3, len(keys) + len(others)))
    counts[2, : len(keys)] = members
    np.subtract(counts[2], np.bincount(place.take(wrong), minlength=counts.shape[1]), out=counts[0])
    strays = np.bincount(np.append(cell_of_key.take(found[known]), len(keys) + other_place), minlength=counts.shape[1])
    np.add(counts[0], strays, out=counts[1])
    column, group = map(np.append, true_cells, np.divmod(others, groups))
    return _three(group, column, counts, shape)


def _true_cells(samples: Samples) -> Ints:
    return samples.true_label.astype(np.int64) * len(samples.sizes) + samples.group


def _dense_support(samples: Samples) -> Floats:
    groups, width = len(samples.sizes), samples.classes.count + 1
    return floats(count_keys(_true_cells(samples), groups * width)).reshape(width, groups)


def _sparse_support(samples: Samples) -> tuple[Ints, Ints, Ints, Ints, tuple[Ints, Ints]]:
    """Return the sorted keys of the cells with true members; each key's and each sample's cell; and the cells.

    Each group's first cell comes first, then its second, as `np.bincount` is slow on runs of one class or group.
    """
    keys, place, support = np.unique(_true_cells(samples), return_inverse=True, return_counts=True)
    group = keys % len(samples.sizes)
    order, sizes = np.argsort(group, kind="stable"), np.bincount(group)
    order = order[np.argsort(np.arange(len(keys)) - np.repeat(sizes.cumsum() - sizes, sizes), kind="stable")]
    cell_of_key = np.empty_like(order)
    cell_of_key[order] = np.arange(len(order))
    return keys, cell_of_key, cell_of_key[place], support[order], np.divmod(keys[order], len(samples.sizes))


def event_cells(samples: Samples, *events: tuple[Ints, Ints]) -> tuple[Cells, Cells, Cells]:
    """Return the three counts by group, from the sample and the class of each hit, prediction and true member."""
    rows, codes = (np.concatenate(part) for part in zip(*events, strict=True))
    kind = np.repeat(np.arange(3, dtype=np.int8), [len(event_rows) for event_rows, _ in events])
    weight = 1.0 if samples.weights is None else samples.weights[rows]
    width = samples.classes.count + 1
    keys = codes.astype(np.int64) * len(samples.sizes) + samples.group[rows]
    used, counts = sum_by_key(keys, len(samples.sizes) * width, *(weight * (kind == number) for number in range(3)))
    return _cells((len(samples.sizes), width), used, *counts)


def _cells(shape: tuple[int, int], keys: Ints, *counts: Array) -> tuple[Cells, Cells, Cells]:
    column = keys // shape[0]
    group = keys - column * shape[0]  # several times as fast as divmod
    return _three(group, column, counts, shape)


def _full_cells(counts: Floats | Sequence[Floats]) -> tuple[Cells, Cells, Cells]:
    width, groups = counts[0].shape
    return _three(np.arange(groups), np.arange(width)[:, None], counts, (groups, width))


def _three(group: Ints, column: Ints, counts: Iterable[Array], shape: tuple[int, int]) -> tuple[Cells, Cells, Cells]:
    hits, predicted, support = (Cells(group, column, floats(count), shape) for count in counts)
    return hits, predicted, support
