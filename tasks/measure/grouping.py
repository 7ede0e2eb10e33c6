"""The group step: each sample's group, slices and task, and what each subset then holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from discordant.configs import limits
from discordant.configs.compare import TestOptions
from discordant.configs.errors import InputError
from discordant.configs.settings import Testing
from discordant.configs.words import listed
from discordant.stats.arrays import Array, Floats, Ints, floats, merge_by_key, ratio, sum_by_key, union
from discordant.stats.groups import MAX_GROUPS, assign_clusters, assign_groups_in_parts
from discordant.stats.streams import Stream, joined
from discordant.tasks.align.attributes import categories, clusters, require_filled
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import code_type
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.measure.subsets import SubsetFacts, Subsets, SubsetsFacts, members
from discordant.tasks.results.record import Clusters


@dataclass(frozen=True)
class Averaging:
    """The columns over whose values a metric is averaged: first over a benchmark's tasks, then over benchmarks."""

    tasks: str | None = None
    benchmarks: str | None = None
    weights: Mapping[str, float] = field(default_factory=dict)  # of each benchmark


@dataclass(frozen=True)
class Grouping:
    """How samples are dealt into groups."""

    seed: int
    grouping: bool
    cluster: str | None
    block: str | None
    found: bool  # whether the cluster's column was found, and not named

    @classmethod
    def of(cls, testing: Testing, found: str | None = None) -> Self:
        return cls(testing.seed, testing.grouping, found or testing.cluster, testing.block, found is not None)

    def clusters(self, index: Index) -> Stream[Ints] | None:
        return clusters(index, self.cluster, self.block, gaps_alone=self.found) if self.cluster else None


@dataclass(frozen=True)
class _Dealt:
    group: Stream[Ints]
    groups: int
    cluster: Stream[Ints] | None = None
    clusters: Clusters | None = None


def build_subsets(
    cache: Cache,
    index: Index,
    testing: Testing,
    slices: Sequence[str] = (),
    bins: int = 4,
    averaging: Averaging | None = None,
    found_cluster: str | None = None,
) -> Subsets:
    dealing = Grouping.of(testing, found_cluster)
    return Subsets(cache.run(Step(_subsets, index, dealing, slices, bins, averaging or Averaging())))


def benchmark_subsets(
    cache: Cache, index: Index, dealing: Grouping, averaging: Averaging, name: str, rows: Ints
) -> Subsets:
    """One benchmark in the place of the whole test set, dealt into the groups that it would have on its own."""
    return Subsets(cache.run(Step(_benchmark_subset, index, dealing, averaging, name, rows)))


class _Strata:
    def __init__(self, index: Index, averaging: Averaging) -> None:
        self._averaging = averaging
        task, self._tasks = self._codes(index, averaging.tasks, "--average-over")
        benchmark, self._benchmarks = self._codes(index, averaging.benchmarks, "--benchmark")
        dtype = code_type(len(self._benchmarks) * len(self._tasks))

        def both(part: int) -> Ints:
            codes: Ints = benchmark[part].astype(dtype) * len(self._tasks) + task[part].astype(dtype)
            return codes

        self.codes = Stream(len(task), both).kept() if averaging.tasks or averaging.benchmarks else None

    @staticmethod
    def _codes(index: Index, column: str | None, setting: str) -> tuple[Stream[Ints], list[str]]:
        if column is None:
            return _zeros(index), [""]
        require_filled(index, column, setting)
        codes, names = categories(index, column, bins=None)
        limits.check(f'tasks in "{column}"', len(names), limits.SLICES, "Name a column with fewer values.")
        return codes, names

    def describe(self, codes: Sequence[int]) -> tuple[Floats, list[str]]:
        """The weights and names of a subset's strata."""
        if self.codes is None:
            return np.ones(1), []
        pairs = [(self._benchmarks[code // len(self._tasks)], self._tasks[code % len(self._tasks)]) for code in codes]
        tasks = Counter(benchmark for benchmark, _ in pairs)
        weights = floats([self._averaging.weights.get(benchmark, 1) / tasks[benchmark] for benchmark, _ in pairs])
        return weights / weights.max(), [": ".join(filter(None, pair)) for pair in pairs]


def _zeros(index: Index) -> Stream[Ints]:
    return Stream.of(index.spans()).map(lambda rows: np.zeros(rows.stop - rows.start, np.int8))


def _subsets(
    index: Index, dealing: Grouping, slices: Sequence[str], bins: int, averaging: Averaging
) -> Payload[SubsetsFacts]:
    dealt, strata = _deal(index.size, index.spans(), dealing.clusters(index), dealing), _Strata(index, averaging)
    codes = [_zeros(index)]
    titles: list[tuple[str | None, str | None]] = [(None, None)]
    for column in slices:
        own, names = categories(index, column, None if column in (averaging.tasks, averaging.benchmarks) else bins)
        way_out = f'"{column}" has {len(names):,} values. Slice on a coarser column.'
        limits.check("slices", len(titles) - 1 + len(names), limits.SLICES, way_out)
        codes.append(own.map(partial(np.add, len(titles), dtype=np.int16)).kept())
        titles += [(column, name) for name in names]
    payload = _describe(index, dealt, strata, codes, titles, (0, index.size))
    _check_tasks(payload, payload.facts.tasks, dealing, averaging)
    return payload


def _benchmark_subset(
    index: Index, dealing: Grouping, averaging: Averaging, name: str, rows: Ints
) -> Payload[SubsetsFacts]:
    if (cluster := dealing.clusters(index)) is not None:
        cluster = Stream.of([np.unique(joined(cluster)[rows], return_inverse=True)[1]])
    own = _deal(len(rows), [slice(0, len(rows))], cluster, dealing)

    def spread(values: Ints, elsewhere: int) -> Stream[Ints]:
        whole = np.full(index.size, elsewhere, values.dtype)
        whole[rows] = values
        return Stream.of([whole[span] for span in index.spans()])

    dealt = _Dealt(spread(own.group[0], 0), own.groups, None, own.clusters)
    inside, reach = spread(np.zeros(len(rows), np.int8), -1), (int(rows[0]), int(rows[-1]) + 1)
    strata = _Strata(index, Averaging(averaging.tasks))
    payload = _describe(index, dealt, strata, [inside], [(averaging.benchmarks, name)], reach)
    _check_tasks(payload, [f"{name}: {task}" for task in payload.facts.tasks] or [name], dealing, averaging)
    return payload


def _deal(samples: int, spans: Sequence[slice], cluster: Stream[Ints] | None, dealing: Grouping) -> _Dealt:
    most = MAX_GROUPS if dealing.grouping else samples
    dtype: type[np.integer[Any]] = np.int16 if most <= MAX_GROUPS else np.int32
    if cluster is None:
        limits.check("groups", min(most, samples), limits.GROUPS, "Leave out --no-grouping.")
        group = assign_groups_in_parts(samples, dealing.seed, most, spans)
        return _Dealt(group.map(lambda part: part.astype(dtype)).kept(), min(most, samples))
    sizes = np.zeros(0, np.int64)
    for part in cluster:
        counts = np.bincount(part, minlength=len(sizes))
        counts[: len(sizes)] += sizes
        sizes = counts
    of_cluster = assign_clusters(sizes, dealing.seed, most).astype(dtype)
    even = float(samples**2 / np.sum(floats(sizes) ** 2))
    found = dealing.cluster if dealing.found else None
    facts = Clusters(count=len(sizes), largest_share=float(sizes.max() / samples), even_count=even, found=found)
    return _Dealt(cluster.map(of_cluster.take).kept(), min(most, len(sizes)), cluster, facts)


def _describe(
    index: Index,
    dealt: _Dealt,
    strata: _Strata,
    codes: Sequence[Stream[Ints]],
    titles: Sequence[tuple[str | None, str | None]],
    reach: tuple[int, int],
) -> Payload[SubsetsFacts]:
    """`codes` give each sample's subsets, by their places in `titles`."""
    arrays: dict[str, Array | Iterable[Array]] = {"group": dealt.group}
    arrays |= {f"subsets/{number}": own for number, own in enumerate(codes)}
    if strata.codes is not None:
        arrays["strata"] = strata.codes
    subsets, tasks = [], list[str]()
    totals, units = _totals(index, dealt, strata, codes), _clusters_in_slices(dealt, codes[1:])
    for number, title in enumerate(titles):
        present = sorted(totals[number])
        stratum_weights, names = strata.describe(present)
        own = {"stratum_codes": np.array(present), "stratum_weights": stratum_weights}
        sizes, shares = np.zeros((2, dealt.groups))
        for stratum, code in enumerate(present):
            groups, (counts, weights) = totals[number][code]
            sizes[groups] += counts
            shares[groups] += ratio(weights, weights.sum(), 0) * stratum_weights[stratum] / stratum_weights.sum()
            own |= {f"{stratum}/groups": groups, f"{stratum}/sizes": counts, f"{stratum}/weights": weights}
        own |= {"groups": np.flatnonzero(sizes), "sizes": sizes[sizes > 0], "shares": shares[sizes > 0]}
        arrays |= {f"{number}/{name}": array for name, array in own.items()}
        samples, tasks = int(sizes.sum()), tasks if number else names
        own_units = samples if dealt.clusters is None else units[number] if number else dealt.clusters.count
        subsets.append(SubsetFacts(*title, samples, own_units, len(present)))
    return Payload(SubsetsFacts(subsets, dealt.groups, dealt.clusters, tasks, reach), arrays)


def _totals(
    index: Index, dealt: _Dealt, strata: _Strata, codes: Sequence[Stream[Ints]]
) -> dict[int, dict[int, tuple[Ints, list[Floats]]]]:
    """By subset and stratum: the groups that have samples there, how many each has, and their weight."""
    totals: dict[int, dict[int, tuple[Ints, list[Floats]]]] = defaultdict(dict)
    for part, rows in enumerate(index.spans()):
        group, weights = dealt.group[part], index.weights(rows)
        for each in members([own[part] for own in codes], None if strata.codes is None else strata.codes[part]):
            own_weights = None if weights is None else weights[each.rows]
            found = sum_by_key(group[each.rows].astype(np.int32), dealt.groups, None, own_weights)
            earlier = totals[each.subset].get(each.stratum)
            totals[each.subset][each.stratum] = merge_by_key([earlier, found], dealt.groups) if earlier else found
    return totals


def _clusters_in_slices(dealt: _Dealt, codes: Sequence[Stream[Ints]]) -> Counter[int]:
    counts: Counter[int] = Counter()
    if dealt.cluster is None or dealt.clusters is None:
        return counts
    for own in codes:
        pairs: Ints = np.zeros(0, np.int64)
        for subset, cluster in zip(own, dealt.cluster, strict=True):
            pairs = union(pairs, subset.astype(np.int64) * dealt.clusters.count + cluster)
        counts.update(dict(enumerate(np.bincount(pairs // dealt.clusters.count).tolist())))
    return counts


def _check_tasks(payload: Payload[SubsetsFacts], names: Sequence[str], dealing: Grouping, averaging: Averaging) -> None:
    lone = [name for number, name in enumerate(names) if np.size(np.asarray(payload.arrays[f"0/{number}/groups"])) < 2]
    if lone:
        unit = "cluster" if dealing.cluster else "sample"
        task, setting = ("task", "--average-over") if averaging.tasks else ("benchmark", "--benchmark")
        raise InputError(
            f"a {task} with a single {unit} has no measurable noise, so a mean over {task}s would look surer than it "
            f"is: {listed(lone)}.",
            f"Merge or remove such {task}s, or name another column with {setting}.",
        )


def averaging_of(testing: TestOptions, benchmark_column: str | None, aligned: AlignedModels) -> Averaging:
    weights = {benchmark.name: benchmark.weight for benchmark in aligned.benchmarks}
    tasks = None if testing.average_over == benchmark_column else testing.average_over
    return Averaging(tasks, benchmark_column, weights)
