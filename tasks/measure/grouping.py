"""The group step: each sample's group, slices and stratum, and what each subset then holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.settings import Testing
from discordant.configs.words import listed
from discordant.stats.arrays import Array, Floats, Ints, floats, merge_by_key, ratio, sum_by_key, union
from discordant.stats.groups import MAX_GROUPS, assign_clusters, assign_groups_in_parts
from discordant.stats.streams import Stream, joined
from discordant.tasks.align.attributes import categories, clusters
from discordant.tasks.align.index import Index
from discordant.tasks.align.strata import Strata, StratumColumn
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.measure.subsets import SubsetFacts, Subsets, SubsetsFacts, members
from discordant.tasks.results.record import Clusters


@dataclass(frozen=True)
class Grouping:
    """How samples are put into groups."""

    seed: int
    pools_units: bool  # whether more than `MAX_GROUPS` units share that many groups
    cluster: str | None
    block: str | None
    found: bool  # whether the cluster's column was found, and not named

    @classmethod
    def of(cls, testing: Testing, found: str | None = None) -> Self:
        """Take the grouping from the options, or from a cluster's column that was `found`."""
        return cls(testing.seed, testing.grouping, found or testing.cluster, testing.block, found is not None)

    def clusters(self, index: Index) -> Stream[Ints] | None:
        """Return each sample's cluster, or None if the samples are independent."""
        return clusters(index, self.cluster, self.block, gaps_alone=self.found) if self.cluster else None


@dataclass(frozen=True)
class _Groups:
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
    strata: Sequence[StratumColumn] = (),
    found_cluster: str | None = None,
) -> Subsets:
    """Return the whole test set and its slices, with every sample in a group."""
    return Subsets(cache.run(Step(_subsets, index, Grouping.of(testing, found_cluster), slices, bins, strata)))


def stratum_subsets(
    cache: Cache, index: Index, grouping: Grouping, strata: Sequence[StratumColumn], name: str, rows: Ints
) -> Subsets:
    """Return one stratum of the outermost column as if it were the test set, in the groups that it would then have."""
    return Subsets(cache.run(Step(_stratum_subset, index, grouping, strata, name, rows)))


def _zeros(index: Index) -> Stream[Ints]:
    return Stream.of(index.spans()).map(lambda rows: np.zeros(rows.stop - rows.start, np.int8))


def _subsets(
    index: Index, grouping: Grouping, slices: Sequence[str], bins: int, columns: Sequence[StratumColumn]
) -> Payload[SubsetsFacts]:
    assigned, strata = (
        _assign_groups(index.size, index.spans(), grouping.clusters(index), grouping),
        Strata(index, columns),
    )
    codes, unbinned = [_zeros(index)], [column.name for column in columns]
    titles: list[tuple[str | None, str | None]] = [(None, None)]
    for column in slices:
        slice_codes, names = categories(index, column, None if column in unbinned else bins)
        way_out = f'"{column}" has {len(names):,} values. Slice on a coarser column.'
        limits.check("slices", len(titles) - 1 + len(names), limits.SLICES, way_out)
        codes.append(slice_codes.map(partial(np.add, len(titles), dtype=np.int16)).kept())
        titles += [(column, name) for name in names]
    payload = _describe(index, assigned, strata, codes, titles, (0, index.size))
    _refuse_lone_units(payload, payload.facts.tasks, grouping, columns)
    return payload


def _stratum_subset(
    index: Index, grouping: Grouping, columns: Sequence[StratumColumn], name: str, rows: Ints
) -> Payload[SubsetsFacts]:
    if (cluster := grouping.clusters(index)) is not None:
        cluster = Stream.of([np.unique(joined(cluster)[rows], return_inverse=True)[1]])
    alone = _assign_groups(len(rows), [slice(0, len(rows))], cluster, grouping)

    def spread(values: Ints, elsewhere: int) -> Stream[Ints]:
        whole = np.full(index.size, elsewhere, values.dtype)
        whole[rows] = values
        return Stream.of([whole[span] for span in index.spans()])

    assigned = _Groups(spread(alone.group[0], 0), alone.groups, None, alone.clusters)
    inside, reach = spread(np.zeros(len(rows), np.int8), -1), (int(rows[0]), int(rows[-1]) + 1)
    strata = Strata(index, columns[1:])
    payload = _describe(index, assigned, strata, [inside], [(columns[0].name, name)], reach)
    _refuse_lone_units(payload, [f"{name}: {task}" for task in payload.facts.tasks] or [name], grouping, columns)
    return payload


def _assign_groups(samples: int, spans: Sequence[slice], cluster: Stream[Ints] | None, grouping: Grouping) -> _Groups:
    most = MAX_GROUPS if grouping.pools_units else samples
    dtype: type[np.integer[Any]] = np.int16 if most <= MAX_GROUPS else np.int32
    if cluster is None:
        limits.check("groups", min(most, samples), limits.GROUPS, "Leave out --no-grouping.")
        group = assign_groups_in_parts(samples, grouping.seed, most, spans)
        return _Groups(group.map(lambda part: part.astype(dtype)).kept(), min(most, samples))
    sizes = np.zeros(0, np.int64)
    for part in cluster:
        counts = np.bincount(part, minlength=len(sizes))
        counts[: len(sizes)] += sizes
        sizes = counts
    of_cluster = assign_clusters(sizes, grouping.seed, most).astype(dtype)
    even = float(samples**2 / np.sum(floats(sizes) ** 2))
    found = grouping.cluster if grouping.found else None
    facts = Clusters(count=len(sizes), largest_share=float(sizes.max() / samples), even_count=even, found=found)
    return _Groups(cluster.map(of_cluster.take).kept(), min(most, len(sizes)), cluster, facts)


def _describe(
    index: Index,
    assigned: _Groups,
    strata: Strata,
    codes: Sequence[Stream[Ints]],
    titles: Sequence[tuple[str | None, str | None]],
    reach: tuple[int, int],
) -> Payload[SubsetsFacts]:
    """Return what each subset holds. `codes` give each sample's subsets, by their places in `titles`."""
    arrays: dict[str, Array | Iterable[Array]] = {"group": assigned.group}
    arrays |= {f"subsets/{number}": by_span for number, by_span in enumerate(codes) if number or titles[0][0]}
    if strata.codes is not None:
        arrays["strata"] = strata.codes
    subsets, tasks = [], list[str]()
    totals, units = _totals(index, assigned, strata, codes), _clusters_in_slices(assigned, codes[1:])
    for number, title in enumerate(titles):
        present = sorted(totals[number])
        stratum_weights, names = strata.describe(present)
        of_subset = {"stratum_codes": np.array(present), "stratum_weights": stratum_weights}
        sizes, shares = np.zeros((2, assigned.groups))
        for stratum, code in enumerate(present):
            groups, (counts, weights) = totals[number][code]
            sizes[groups] += counts
            shares[groups] += ratio(weights, weights.sum(), 0) * stratum_weights[stratum] / stratum_weights.sum()
            of_subset |= {f"{stratum}/groups": groups, f"{stratum}/sizes": counts, f"{stratum}/weights": weights}
        of_subset |= {"groups": np.flatnonzero(sizes), "sizes": sizes[sizes > 0], "shares": shares[sizes > 0]}
        arrays |= {f"{number}/{name}": array for name, array in of_subset.items()}
        samples, tasks = int(sizes.sum()), tasks if number else names
        its_units = samples if assigned.clusters is None else units[number] if number else assigned.clusters.count
        subsets.append(SubsetFacts(*title, samples, its_units, len(present)))
    return Payload(SubsetsFacts(subsets, assigned.groups, assigned.clusters, tasks, reach), arrays)


def _totals(
    index: Index, assigned: _Groups, strata: Strata, codes: Sequence[Stream[Ints]]
) -> dict[int, dict[int, tuple[Ints, list[Floats]]]]:
    """Return by subset and stratum the groups that have samples there, how many each has, and their weight."""
    totals: dict[int, dict[int, tuple[Ints, list[Floats]]]] = defaultdict(dict)
    for part, rows in enumerate(index.spans()):
        group, weights = assigned.group[part], index.weights(rows)
        for found_in in members(
            [by_span[part] for by_span in codes], None if strata.codes is None else strata.codes[part]
        ):
            their_weights = None if weights is None else weights[found_in.rows]
            found = sum_by_key(group[found_in.rows].astype(np.int32), assigned.groups, None, their_weights)
            earlier = totals[found_in.subset].get(found_in.stratum)
            totals[found_in.subset][found_in.stratum] = (
                merge_by_key([earlier, found], assigned.groups) if earlier else found
            )
    return totals


def _clusters_in_slices(assigned: _Groups, codes: Sequence[Stream[Ints]]) -> Counter[int]:
    counts: Counter[int] = Counter()
    if assigned.cluster is None or assigned.clusters is None:
        return counts
    for slice_codes in codes:
        pairs: Ints = np.zeros(0, np.int64)
        for subset, cluster in zip(slice_codes, assigned.cluster, strict=True):
            pairs = union(pairs, subset.astype(np.int64) * assigned.clusters.count + cluster)
        counts.update(dict(enumerate(np.bincount(pairs // assigned.clusters.count).tolist())))
    return counts


def _refuse_lone_units(
    payload: Payload[SubsetsFacts], names: Sequence[str], grouping: Grouping, columns: Sequence[StratumColumn]
) -> None:
    lone = [name for number, name in enumerate(names) if np.size(np.asarray(payload.arrays[f"0/{number}/groups"])) < 2]
    if lone:
        unit, noun = "cluster" if grouping.cluster else "sample", columns[-1].noun
        raise InputError(
            f"a {noun} with a single {unit} has no measurable noise, so a mean over {noun}s would look surer than it "
            f"is: {listed(lone)}.",
            f"Merge or remove such {noun}s, or name another column with {columns[-1].setting}.",
        )
