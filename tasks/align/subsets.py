"""Subsets: the whole test set and each slice, with their samples dealt into groups.

All subsets share one set of groups, so one draw of weights serves them all, and a cluster stays whole across slices.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from discordant.configs import limits
from discordant.configs.errors import InputError, listed
from discordant.configs.settings import Testing
from discordant.stats.arrays import Array, Floats, Ints, floats
from discordant.stats.groups import MAX_GROUPS, deal_clusters, deal_samples
from discordant.tasks.align.attributes import categories, clusters, require_filled
from discordant.tasks.align.index import Index
from discordant.tasks.io.cache import Cache, CacheEntry, Payload


@dataclass(frozen=True)
class Stratum:
    """Samples on which a metric is computed in one piece: a subset, or under --average-over one task of it."""

    rows: Ints | slice
    group: Ints  # each sample's place in `groups`
    groups: Ints  # those of the test set's groups that have samples here
    sizes: Floats


@dataclass(frozen=True)
class Subset:
    entry: CacheEntry
    number: int
    by: str | None  # the slice's column; None for the whole test set
    name: str | None
    samples: int
    units: int
    strata: int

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

    def __init__(self, entry: CacheEntry) -> None:
        self.entry = entry
        self.groups: int = entry.facts["groups"]
        self.clusters: dict[str, Any] | None = entry.facts["clusters"]

    def __len__(self) -> int:
        return len(self.entry.facts["scopes"])

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        return Subset(self.entry, number, **self.entry.facts["scopes"][number])

    def group(self) -> Ints:
        """Each sample's group."""
        return self.entry.array("group")


def build_subsets(
    cache: Cache, index: Index, testing: Testing, slices: Sequence[str] = (), bins: int = 4, tasks: str | None = None
) -> Subsets:
    def make() -> Payload:
        cluster = clusters(index, testing.cluster, testing.block) if testing.cluster else None
        group, cluster_facts = _deal(index.size, cluster, testing)
        task, task_names = None, [""]
        if tasks:
            require_filled(index, tasks, "--average-over")
            task, task_names = categories(index, tasks, bins=None)
            limits.check(f'tasks in "{tasks}"', len(task_names), limits.SLICES, "Name a column with fewer values.")
        subsets, arrays = [], {"group": group}
        for number, (by, name, rows) in enumerate(_slices(index, slices, bins, tasks)):
            strata = [rows] if task is None else _split(np.arange(index.size)[rows], task[rows])
            own = _describe(group, rows, strata)
            if task is not None and by is None:
                _check_tasks([own[f"{each}/groups"] for each in range(len(strata))], task_names, testing)
            arrays |= {f"{number}/{key}": array for key, array in own.items()}
            samples = int(own["sizes"].sum())
            units = samples if cluster is None else len(np.unique(cluster[rows]))
            subsets.append({"by": by, "name": name, "samples": samples, "units": units, "strata": len(strata)})
        return Payload({"scopes": subsets, "groups": int(group.max()) + 1, "clusters": cluster_facts}, arrays)

    inputs = [index.digest, testing.seed, testing.grouping, testing.cluster, testing.block, slices, bins, tasks]
    return Subsets(cache.get("scopes", inputs, make))


def _deal(samples: int, cluster: Ints | None, testing: Testing) -> tuple[Ints, dict[str, Any] | None]:
    most = MAX_GROUPS if testing.grouping else samples
    if cluster is None:
        group, facts = deal_samples(samples, testing.seed, most), None
    else:
        sizes = np.bincount(cluster)
        group = deal_clusters(sizes, testing.seed, most)[cluster]
        # As many clusters of one size would carry the same weight.
        even = float(samples**2 / np.sum(floats(sizes) ** 2))
        facts = {"count": len(sizes), "largest_share": float(sizes.max() / samples), "even_count": even}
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


def _describe(group: Ints, rows: Ints | slice, strata: Sequence[Ints | slice]) -> dict[str, Array]:
    total = int(group.max()) + 1
    arrays: dict[str, Array] = {} if isinstance(rows, slice) else {"rows": rows}
    sizes, shares = np.zeros((2, total))
    for number, members in enumerate(strata):
        counts = np.bincount(group[members], minlength=total)
        sizes, shares = sizes + counts, shares + counts / counts.sum() / len(strata)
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
