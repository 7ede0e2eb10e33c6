"""Subsets: the whole test set and each slice, with their samples dealt into groups.

All subsets share one set of groups, so one draw of weights serves them all, and a cluster stays whole across slices.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from discordant.configs import limits
from discordant.configs.errors import InputError, listed
from discordant.configs.settings import Testing
from discordant.stats.arrays import Array, Floats, Ints, floats, ratio
from discordant.stats.groups import MAX_GROUPS, deal_clusters, deal_samples
from discordant.tasks.align.attributes import categories, clusters, require_filled
from discordant.tasks.align.index import Index
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.results.record import Clusters


@dataclass(frozen=True)
class Stratum:
    """Samples on which a metric is computed in one piece: a subset, or under --average-over one task of it."""

    rows: Ints | slice
    group: Ints  # each sample's place in `groups`
    groups: Ints  # those of the test set's groups that have samples here
    sizes: Floats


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

    def rows_within(self, start: int, stop: int) -> Ints | slice:
        """Its samples from `start` up to `stop`, counted from `start`."""
        if self.by is None:
            return slice(None)
        rows = self._array("rows")
        return rows[np.searchsorted(rows, start) : np.searchsorted(rows, stop)] - start

    def stratum_groups(self, number: int) -> Ints:
        return self._array(f"{number}/groups")

    def stratum(self, number: int) -> Stratum:
        rows = slice(None) if self.by is None and self.strata == 1 else self._array(f"{number}/rows")
        return Stratum(rows, *(self._array(f"{number}/{name}") for name in ("group", "groups", "sizes")))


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

    def group(self) -> Ints:
        """Each sample's group."""
        return self.entry.array("group")


def build_subsets(
    cache: Cache, index: Index, testing: Testing, slices: Sequence[str] = (), bins: int = 4, tasks: str | None = None
) -> Subsets:
    dealing = Testing.model_validate(testing.model_dump(include={"seed", "grouping", "cluster", "block"}))
    return Subsets(cache.run(Step(_subsets, index, dealing, slices, bins, tasks)))


def _subsets(
    index: Index, testing: Testing, slices: Sequence[str], bins: int, tasks: str | None
) -> Payload[SubsetsFacts]:
    cluster = clusters(index, testing.cluster, testing.block) if testing.cluster else None
    group, cluster_facts = _deal(index.size, cluster, testing)
    task, task_names, weights = None, list[str](), index.weights()
    if tasks:
        require_filled(index, tasks, "--average-over")
        task, task_names = categories(index, tasks, bins=None)
        limits.check(f'tasks in "{tasks}"', len(task_names), limits.SLICES, "Name a column with fewer values.")
    subsets, arrays = [], {"group": group}
    for number, (by, name, rows) in enumerate(_slices(index, slices, bins, tasks)):
        strata = [rows] if task is None else _split(np.arange(index.size)[rows], task[rows])
        own = _describe(group, weights, rows, strata)
        if task is not None and by is None:
            _check_tasks([own[f"{each}/groups"] for each in range(len(strata))], task_names, testing)
        arrays |= {f"{number}/{key}": array for key, array in own.items()}
        samples = int(own["sizes"].sum())
        units = samples if cluster is None else len(np.unique(cluster[rows]))
        subsets.append(SubsetFacts(by, name, samples, units, len(strata)))
    return Payload(SubsetsFacts(subsets, int(group.max()) + 1, cluster_facts, task_names), arrays)


def _deal(samples: int, cluster: Ints | None, testing: Testing) -> tuple[Ints, Clusters | None]:
    most = MAX_GROUPS if testing.grouping else samples
    if cluster is None:
        group, facts = deal_samples(samples, testing.seed, most), None
    else:
        sizes = np.bincount(cluster)
        group = deal_clusters(sizes, testing.seed, most)[cluster]
        even = float(samples**2 / np.sum(floats(sizes) ** 2))
        facts = Clusters(count=len(sizes), largest_share=float(sizes.max() / samples), even_count=even)
    return group.astype(np.int16 if most <= MAX_GROUPS else np.int32), facts


def _slices(
    index: Index, columns: Sequence[str], bins: int, tasks: str | None
) -> Iterator[tuple[str | None, str | None, Ints | slice]]:
    yield None, None, slice(None)
    total = 0
    for column in columns:
        codes, names = categories(index, column, None if column == tasks else bins)
        total += len(names)
        limits.check(
            "slices", total, limits.SLICES, f'"{column}" has {len(names):,} values. Slice on a coarser column.'
        )
        for name, rows in zip(names, _split(np.arange(index.size), codes), strict=True):
            yield column, name, rows


def _split(rows: Ints, codes: Ints) -> list[Ints]:
    order = np.argsort(codes.astype(np.int16), kind="stable")
    return np.split(rows[order].astype(np.int32), np.flatnonzero(np.diff(codes[order])) + 1)


def _describe(
    group: Ints, weights: Floats | None, rows: Ints | slice, strata: Sequence[Ints | slice]
) -> dict[str, Array]:
    total = int(group.max()) + 1
    arrays: dict[str, Array] = {} if isinstance(rows, slice) else {"rows": rows}
    sizes, shares = np.zeros((2, total))
    for number, members in enumerate(strata):
        counts = np.bincount(group[members], minlength=total)
        mass = counts if weights is None else np.bincount(group[members], weights[members], total)
        sizes += counts
        shares += ratio(mass, mass.sum(), otherwise=0) / len(strata)
        arrays |= {
            f"{number}/group": (np.cumsum(counts > 0) - 1).astype(group.dtype)[group[members]],
            f"{number}/groups": np.flatnonzero(counts),
            f"{number}/sizes": floats(counts[counts > 0]),
        } | ({} if isinstance(members, slice) else {f"{number}/rows": members})
    return arrays | {"groups": np.flatnonzero(sizes), "sizes": sizes[sizes > 0], "shares": shares[sizes > 0]}


def _check_tasks(groups: Sequence[Ints], names: Sequence[str], testing: Testing) -> None:
    lone = [name for name, own in zip(names, groups, strict=True) if len(own) < 2]
    if lone:
        unit = "cluster" if testing.cluster else "sample"
        raise InputError(
            f"a task with a single {unit} has no measurable noise, so a mean over tasks would look surer than it is: "
            f"{listed(lone)}.",
            "Merge or remove such tasks, or name another column with --average-over.",
        )
