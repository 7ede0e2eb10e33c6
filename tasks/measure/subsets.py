"""Subsets: the whole test set and each slice, with their samples in groups. `grouping.py` makes them.

All subsets share one set of groups, so one draw of weights serves them all, and a cluster stays whole across slices.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, overload

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, count_keys, floats, take
from discordant.stats.metrics.samples import Samples
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.results.record import Clusters

SPANS_HELD = 2


@dataclass(frozen=True)
class Stratum:
    """Samples on which a metric is computed as a whole: a subset, or its samples in one stratum of the test set."""

    groups: Ints  # those of the test set's groups that have samples here
    sizes: Floats
    weights: Floats


@dataclass(frozen=True)
class SubsetFacts:
    """The name and the size of a subset."""

    by: str | None  # the slice's column; None for the whole test set
    name: str | None
    samples: int
    units: int
    strata: int


@dataclass(frozen=True)
class SubsetsFacts:
    """What is known of all subsets."""

    subsets: list[SubsetFacts]
    groups: int
    clusters: Clusters | None
    tasks: list[str]
    reach: tuple[int, int]  # the rows outside which no subset has a sample


@dataclass(frozen=True)
class Subset(SubsetFacts):
    """The whole test set, or one slice."""

    entry: CacheEntry[SubsetsFacts]
    number: int

    def _array(self, name: str) -> Array:
        return self.entry.array(f"{self.number}/{name}")

    @property
    def groups(self) -> Ints:
        """The groups that have samples here."""
        return self._array("groups")

    @property
    def sizes(self) -> Floats:
        """The number of samples here in each of the `groups`."""
        return self._array("sizes")

    @property
    def shares(self) -> Floats:
        """The share that each of the `groups` has in the subset's mean."""
        return self._array("shares")

    @property
    def stratum_weights(self) -> Floats:
        """How much each stratum counts, relative to the others. Equal ones are all 1."""
        return self._array("stratum_weights")

    def stratum(self, number: int) -> Stratum:
        """Return one of its strata."""
        return Stratum(*(self._array(f"{number}/{name}") for name in ("groups", "sizes", "weights")))

    def stratum_groups(self, number: int) -> Ints:
        """Return the groups that have samples in one of its strata."""
        return self._array(f"{number}/groups")

    def stratum_of(self, code: int) -> int:
        """Return the number that a stratum of the test set has in this subset."""
        return int(np.flatnonzero(self._array("stratum_codes") == code)[0])


class Members(NamedTuple):
    """The samples of one span that are in one stratum of a subset."""

    subset: int
    stratum: int  # its code, which is the same in every subset
    rows: Ints | slice


def members(subset_codes: Sequence[Ints], stratum_codes: Ints | None) -> Iterator[Members]:
    """Yield the samples of each subset and stratum. Each of `subset_codes` gives all samples a subset, or -1."""
    for codes in subset_codes:
        for subset, rows in _split(slice(None), codes):
            strata = [(0, rows)] if stratum_codes is None else _split(rows, stratum_codes[rows])
            yield from (Members(subset, stratum, in_stratum) for stratum, in_stratum in strata)


def _split(rows: Ints | slice, codes: Ints) -> list[tuple[int, Ints | slice]]:
    """Split `rows` by their `codes`, without those that have -1."""
    if codes.min() == codes.max():
        return [(int(codes[0]), rows)] if codes[0] >= 0 else []
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    parts = np.split(order if isinstance(rows, slice) else rows[order], starts)[1:]
    return list(zip(codes[order[starts]].tolist(), parts, strict=True))


def _nothing_yet(start: int, stop: int) -> dict[int, dict[Hashable, Any]]:
    """Return a `Samples.common` for each stratum of a span."""
    return defaultdict(dict)


class Subsets(Sequence[Subset]):
    """The whole test set first, then the slices."""

    def __init__(self, entry: CacheEntry[SubsetsFacts]) -> None:
        self.entry, self.cache_key = entry, entry.cache_key
        self.groups, self.clusters, self.tasks = entry.facts.groups, entry.facts.clusters, entry.facts.tasks
        # What all runs share on each stratum of the whole test set, for the spans that are being worked on.
        self._common = lru_cache(SPANS_HELD)(_nothing_yet)

    def __reduce__(self) -> tuple[Any, ...]:
        return Subsets, (self.entry,)

    def __len__(self) -> int:
        return len(self.entry.facts.subsets)

    @overload
    def __getitem__(self, number: int) -> Subset: ...
    @overload
    def __getitem__(self, number: slice) -> list[Subset]: ...
    def __getitem__(self, number: int | slice) -> Subset | list[Subset]:
        if isinstance(number, slice):
            return [self[place] for place in range(len(self))[number]]
        return Subset(**vars(self.entry.facts.subsets[number]), entry=self.entry, number=number)

    def reached(self, spans: Sequence[slice]) -> list[slice]:
        """Return the spans in which any subset can have a sample."""
        start, stop = self.entry.facts.reach
        return [rows for rows in spans if rows.start < stop and start < rows.stop]

    def group(self, rows: slice) -> Ints:
        """Return each sample's group."""
        return self.entry.array("group", rows)

    def _subset_codes(self, rows: slice) -> list[Ints]:
        whole = [] if "subsets/0" in self.entry.names else [np.zeros(rows.stop - rows.start, np.int8)]  # never stored
        return whole + [self.entry.array(name, rows) for name in self.entry.names if name.startswith("subsets/")]

    def rows_within(self, rows: slice) -> list[Ints | slice]:
        """Return each subset's samples among `rows`, counted from the first of those."""
        found = {within.subset: within.rows for within in members(self._subset_codes(rows), None)}
        return [found.get(number, slice(0)) for number in range(len(self))]

    def split(self, samples: Samples, rows: slice) -> Iterator[tuple[Subset, int, Samples]]:
        """Yield the `samples` of a span, in their groups, for each subset and each of its strata that has any."""
        strata = self.entry.array("strata", rows) if "strata" in self.entry.names else None
        group = self.group(rows)
        for within in members(self._subset_codes(rows), strata):
            subset = self[within.subset]
            number = subset.stratum_of(within.stratum)
            stratum, their_group = subset.stratum(number), group[within.rows]
            if len(stratum.groups) < self.groups:
                places = np.zeros(self.groups, their_group.dtype)
                places[stratum.groups] = np.arange(len(stratum.groups))
                their_group = take(places, their_group)
            common = self._common(rows.start, rows.stop)[number] if subset.number == 0 else {}
            if "sizes" not in common:
                whole = len(their_group) == stratum.sizes.sum()
                common["sizes"] = stratum.sizes if whole else floats(count_keys(their_group, len(stratum.groups)))
            yield subset, number, samples.within(within.rows, their_group, common["sizes"], common)
