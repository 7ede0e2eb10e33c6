"""Subsets: the whole test set and each slice, with their samples in groups. `grouping.py` makes them.

All subsets share one set of groups, so one draw of weights serves them all, and a cluster stays whole across slices.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, overload

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, count_keys, floats, take
from discordant.stats.metrics.samples import Samples
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.results.record import Clusters


@dataclass(frozen=True)
class Stratum:
    """Samples on which a metric is computed as a whole: a subset, or its samples in one stratum of the test set."""

    groups: Ints  # those of the test set's groups that have samples here
    sizes: Floats
    weights: Floats


@dataclass(frozen=True)
class SubsetFacts:
    by: str | None  # the slice's column; None for the whole test set
    name: str | None
    samples: int
    units: int
    strata: int


@dataclass(frozen=True)
class SubsetsFacts:
    subsets: list[SubsetFacts]
    groups: int
    clusters: Clusters | None
    tasks: list[str]
    reach: tuple[int, int]  # the rows outside which no subset has a sample


@dataclass(frozen=True)
class Subset(SubsetFacts):
    entry: CacheEntry[SubsetsFacts]
    number: int

    def _array(self, name: str) -> Array:
        return self.entry.array(f"{self.number}/{name}")

    @property
    def groups(self) -> Ints:
        return self._array("groups")

    @property
    def sizes(self) -> Floats:
        return self._array("sizes")

    @property
    def shares(self) -> Floats:
        return self._array("shares")

    @property
    def stratum_weights(self) -> Floats:
        """How much each stratum counts, relative to the others. Equal ones are all 1."""
        return self._array("stratum_weights")

    def stratum(self, number: int) -> Stratum:
        return Stratum(*(self._array(f"{number}/{name}") for name in ("groups", "sizes", "weights")))

    def stratum_groups(self, number: int) -> Ints:
        return self._array(f"{number}/groups")

    def stratum_of(self, code: int) -> int:
        return int(np.flatnonzero(self._array("stratum_codes") == code)[0])


class Members(NamedTuple):
    """The samples of one span that are in one stratum of a subset."""

    subset: int
    stratum: int  # its code, which is the same in every subset
    rows: Ints | slice


def members(subset_codes: Sequence[Ints], stratum_codes: Ints | None) -> Iterator[Members]:
    """Each of `subset_codes` gives every sample a subset's number, or -1 for none."""
    for codes in subset_codes:
        for subset, rows in _split(slice(None), codes):
            strata = [(0, rows)] if stratum_codes is None else _split(rows, stratum_codes[rows])
            yield from (Members(subset, stratum, own) for stratum, own in strata)


def _split(rows: Ints | slice, codes: Ints) -> list[tuple[int, Ints | slice]]:
    """`rows` by their `codes`, without those that have -1."""
    if codes.min() == codes.max():
        return [(int(codes[0]), rows)] if codes[0] >= 0 else []
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    parts = np.split(order if isinstance(rows, slice) else rows[order], starts)[1:]
    return list(zip(codes[order[starts]].tolist(), parts, strict=True))


class Subsets(Sequence[Subset]):
    """The whole test set first, then the slices."""

    def __init__(self, entry: CacheEntry[SubsetsFacts]) -> None:
        self.entry, self.cache_key = entry, entry.cache_key
        self.groups, self.clusters, self.tasks = entry.facts.groups, entry.facts.clusters, entry.facts.tasks

    def __len__(self) -> int:
        return len(self.entry.facts.subsets)

    @overload
    def __getitem__(self, number: int) -> Subset: ...
    @overload
    def __getitem__(self, number: slice) -> list[Subset]: ...
    def __getitem__(self, number: int | slice) -> Subset | list[Subset]:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        return Subset(**vars(self.entry.facts.subsets[number]), entry=self.entry, number=number)

    def reached(self, spans: Sequence[slice]) -> list[slice]:
        """Without those in which no subset can have a sample."""
        start, stop = self.entry.facts.reach
        return [rows for rows in spans if rows.start < stop and start < rows.stop]

    def group(self, rows: slice) -> Ints:
        """Each sample's group."""
        return self.entry.array("group", rows)

    def _subset_codes(self, rows: slice) -> list[Ints]:
        return [self.entry.array(name, rows) for name in self.entry.names if name.startswith("subsets/")]

    def rows_within(self, rows: slice) -> list[Ints | slice]:
        """Each subset's samples among `rows`, counted from the first of those."""
        found = {each.subset: each.rows for each in members(self._subset_codes(rows), None)}
        return [found.get(number, slice(0)) for number in range(len(self))]

    def split(self, samples: Samples, rows: slice) -> Iterator[tuple[Subset, int, Samples]]:
        """The `samples` of a span, in their groups, for each subset and each of its strata that has any."""
        strata = self.entry.array("strata", rows) if "strata" in self.entry.names else None
        group = self.group(rows)
        for each in members(self._subset_codes(rows), strata):
            subset = self[each.subset]
            number = subset.stratum_of(each.stratum)
            stratum, own = subset.stratum(number), group[each.rows]
            if len(stratum.groups) < self.groups:
                places = np.zeros(self.groups, own.dtype)
                places[stratum.groups] = np.arange(len(stratum.groups))
                own = take(places, own)
            whole = len(own) == stratum.sizes.sum()
            sizes = stratum.sizes if whole else floats(count_keys(own, len(stratum.groups)))
            yield subset, number, samples.within(each.rows, own, sizes)
