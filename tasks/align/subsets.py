"""Subsets: the whole test set and each slice, with their samples dealt into groups.

All subsets share one set of groups, so one draw of weights serves them all, and a cluster stays whole across slices.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
class Averaging:
    """The columns over whose values a metric is averaged: first over a benchmark's tasks, then over benchmarks."""

    tasks: str | None = None
    benchmarks: str | None = None
    weights: Mapping[str, float] = field(default_factory=dict)  # of each benchmark


@dataclass(frozen=True)
class Stratum:
    """Samples on which a metric is computed in one piece: a subset, or one task or benchmark of it."""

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

    @property
    def stratum_weights(self) -> Floats:
        """How much each stratum counts, relative to the others. Equal ones are all 1."""
        return self._array("stratum_weights")

    def rows_within(self, start: int, stop: int) -> Ints | slice:
        """Its samples from `start` up to `stop`, counted from `start`."""
        if self.by is None:
            return slice(None)
        rows = self._array("rows")
        return rows[np.searchsorted(rows, start) : np.searchsorted(rows, stop)] - start

    def reaches(self, rows: range) -> bool:
        within = self.rows_within(rows.start, rows.stop)
        return isinstance(within, slice) or len(within) > 0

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
    cache: Cache,
    index: Index,
    testing: Testing,
    slices: Sequence[str] = (),
    bins: int = 4,
    averaging: Averaging | None = None,
) -> Subsets:
    return Subsets(cache.run(Step(_subsets, index, _dealing(testing), slices, bins, averaging or Averaging())))


def benchmark_subsets(
    cache: Cache, index: Index, testing: Testing, averaging: Averaging, name: str, rows: Ints
) -> Subsets:
    """One benchmark in the place of the whole test set, dealt into the groups that it would have on its own."""
    return Subsets(cache.run(Step(_benchmark_subset, index, _dealing(testing), averaging, name, rows)))


def _dealing(testing: Testing) -> Testing:
    return Testing.model_validate(testing.model_dump(include={"seed", "grouping", "cluster", "block"}))


class _Strata:
    def __init__(self, index: Index, averaging: Averaging) -> None:
        self._size, self._averaging = index.size, averaging
        self._task, self._tasks = self._codes(index, averaging.tasks, "--average-over")
        self._benchmark, self._benchmarks = self._codes(index, averaging.benchmarks, "--benchmark")

    @staticmethod
    def _codes(index: Index, column: str | None, setting: str) -> tuple[Ints, list[str]]:
        if column is None:
            return np.broadcast_to(0, index.size), [""]
        require_filled(index, column, setting)
        codes, names = categories(index, column, bins=None)
        limits.check(f'tasks in "{column}"', len(names), limits.SLICES, "Name a column with fewer values.")
        return codes, names

    def of(self, rows: Ints | slice) -> tuple[Sequence[Ints | slice], Floats, list[str]]:
        """A subset's strata, their weights and their names."""
        if not (self._averaging.tasks or self._averaging.benchmarks):
            return [rows], np.ones(1), []
        members = np.arange(self._size)[rows]
        strata: list[Ints] = []
        weights, names = list[float](), list[str]()
        for own in _split(members, self._benchmark[members]):
            benchmark, tasks = self._benchmarks[self._benchmark[own[0]]], _split(own, self._task[own])
            strata += tasks
            weights += [self._averaging.weights.get(benchmark, 1) / len(tasks)] * len(tasks)
            names += [": ".join(filter(None, (benchmark, self._tasks[self._task[task[0]]]))) for task in tasks]
        return strata, floats(weights) / max(weights), names


def _subsets(
    index: Index, testing: Testing, slices: Sequence[str], bins: int, averaging: Averaging
) -> Payload[SubsetsFacts]:
    cluster = clusters(index, testing.cluster, testing.block) if testing.cluster else None
    group, cluster_facts = _deal(index.size, cluster, testing)
    all_strata, weights = _Strata(index, averaging), index.weights()
    subsets, tasks, arrays = [], list[str](), {"group": group}
    for number, (by, name, rows) in enumerate(_slices(index, slices, bins, averaging)):
        strata, stratum_weights, names = all_strata.of(rows)
        own = _describe(group, weights, rows, strata, stratum_weights)
        if by is None:
            tasks = names
            _check_tasks(own, names, testing, averaging)
        arrays |= {f"{number}/{key}": array for key, array in own.items()}
        samples = int(own["sizes"].sum())
        units = samples if cluster is None else len(np.unique(cluster[rows]))
        subsets.append(SubsetFacts(by, name, samples, units, len(strata)))
    return Payload(SubsetsFacts(subsets, int(group.max()) + 1, cluster_facts, tasks), arrays)


def _benchmark_subset(
    index: Index, testing: Testing, averaging: Averaging, name: str, rows: Ints
) -> Payload[SubsetsFacts]:
    cluster = None
    if testing.cluster:
        cluster = np.unique(clusters(index, testing.cluster, testing.block)[rows], return_inverse=True)[1]
    own_group, cluster_facts = _deal(len(rows), cluster, testing)
    group = np.zeros(index.size, own_group.dtype)
    group[rows] = own_group
    strata, stratum_weights, tasks = _Strata(index, Averaging(averaging.tasks)).of(rows)
    arrays = _describe(group, index.weights(), rows, strata, stratum_weights)
    _check_tasks(arrays, [f"{name}: {task}" for task in tasks] or [name], testing, averaging)
    units = cluster_facts.count if cluster_facts else len(rows)
    subset = SubsetFacts(averaging.benchmarks, name, len(rows), units, len(strata))
    facts = SubsetsFacts([subset], int(group.max()) + 1, cluster_facts, tasks)
    return Payload(facts, {f"0/{key}": array for key, array in arrays.items()})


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
    index: Index, columns: Sequence[str], bins: int, averaging: Averaging
) -> Iterator[tuple[str | None, str | None, Ints | slice]]:
    yield None, None, slice(None)
    total = 0
    for column in columns:
        codes, names = categories(index, column, None if column in (averaging.tasks, averaging.benchmarks) else bins)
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
    group: Ints, weights: Floats | None, rows: Ints | slice, strata: Sequence[Ints | slice], stratum_weights: Floats
) -> dict[str, Array]:
    total = int(group.max()) + 1
    arrays: dict[str, Array] = {} if isinstance(rows, slice) else {"rows": rows}
    arrays["stratum_weights"] = stratum_weights
    sizes, shares = np.zeros((2, total))
    for number, members in enumerate(strata):
        counts = np.bincount(group[members], minlength=total)
        mass = counts if weights is None else np.bincount(group[members], weights[members], total)
        sizes += counts
        shares += ratio(mass, mass.sum(), otherwise=0) * stratum_weights[number] / stratum_weights.sum()
        arrays |= {
            f"{number}/group": (np.cumsum(counts > 0) - 1).astype(group.dtype)[group[members]],
            f"{number}/groups": np.flatnonzero(counts),
            f"{number}/sizes": floats(counts[counts > 0]),
        } | ({} if isinstance(members, slice) else {f"{number}/rows": members})
    return arrays | {"groups": np.flatnonzero(sizes), "sizes": sizes[sizes > 0], "shares": shares[sizes > 0]}


def _check_tasks(arrays: Mapping[str, Array], names: Sequence[str], testing: Testing, averaging: Averaging) -> None:
    lone = [name for number, name in enumerate(names) if len(arrays[f"{number}/groups"]) < 2]
    if lone:
        unit = "cluster" if testing.cluster else "sample"
        task, setting = ("task", "--average-over") if averaging.tasks else ("benchmark", "--benchmark")
        raise InputError(
            f"a {task} with a single {unit} has no measurable noise, so a mean over {task}s would look surer than it "
            f"is: {listed(lone)}.",
            f"Merge or remove such {task}s, or name another column with {setting}.",
        )
