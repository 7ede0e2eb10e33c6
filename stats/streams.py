"""Data that is too long to hold, and so is gone through in parts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Ints

Part = TypeVar("Part", covariant=True)
Other = TypeVar("Other")

MARK_EVERY = 256  # values of a sorted part


class Stream(Generic[Part]):
    """Parts that are made anew for each pass over them."""

    def __init__(self, count: int, make: Callable[[int], Part]) -> None:
        self._count, self._make = count, make

    @staticmethod
    def of(parts: Sequence[Other]) -> "Stream[Other]":
        """Return a stream of parts that exist already."""
        return Stream(len(parts), parts.__getitem__)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> Part:
        return self._make(number)

    def __iter__(self) -> Iterator[Part]:
        return map(self._make, range(self._count))

    def map(self, function: Callable[[Part], Other]) -> "Stream[Other]":
        """Return the stream of `function` of each part."""
        return Stream(self._count, lambda number: function(self._make(number)))

    def kept(self) -> "Stream[Part]":
        """Return a stream for several passes. A single part is made only once, so it must not be changed in place."""
        return Stream(1, cache(self._make)) if self._count == 1 else self


def one_ahead(parts: Iterable[Other]) -> Iterator[Other]:
    """Yield the parts, and meanwhile make the next on another thread. That gives a lone task a second core."""
    remaining = iter(parts)
    with ThreadPoolExecutor(1) as aside:
        coming = aside.submit(list, islice(remaining, 1))
        while made := coming.result():
            coming = aside.submit(list, islice(remaining, 1))
            yield made.pop()


def joined(parts: Stream[Array]) -> Array:
    """Return all parts as one array."""
    return parts[0] if len(parts) == 1 else np.concatenate(list(parts))


def rows_where(flags: Stream[Bools]) -> Ints:
    """Return the flagged rows, counted from the start of the first part."""
    found, start = [], 0
    for part in flags:
        found.append(np.flatnonzero(part) + start)
        start += len(part)
    return np.concatenate(found)


def at_ranks(ordered: Stream[Floats], ranks: Ints) -> Floats:
    """Return what sorting all the parts, each sorted already, would put at these places."""
    if len(ordered) == 1:
        return ordered[0][ranks]
    marks = np.unique(np.concatenate([part[::MARK_EVERY].copy() for part in ordered]))
    below, up_to = np.zeros((2, len(marks)), np.int64)
    for part in ordered:
        below += np.searchsorted(part, marks, "left")
        up_to += np.searchsorted(part, marks, "right")
    mark = np.searchsorted(below, ranks, "right") - 1
    found, past = marks[mark], np.flatnonzero(ranks >= up_to[mark])
    # The others lie between a mark and the next, where each part has few values.
    lows, highs = marks[mark[past]], np.append(marks, np.inf)[mark[past] + 1]
    between: list[list[Floats]] = [[] for _ in past]
    for part in ordered:
        starts, stops = np.searchsorted(part, lows, "right"), np.searchsorted(part, highs, "left")
        for slices, start, stop in zip(between, starts, stops, strict=True):
            slices.append(part[start:stop].copy())
    for place, slices in zip(past, between, strict=True):
        found[place] = np.sort(np.concatenate(slices))[ranks[place] - up_to[mark[place]]]
    return found
