"""The order of the steps that match ids: cut them into shards, index the test set, and align each table with it.

The other flows see only these functions and what they return. A job that fits the memory budget is one shard.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from discordant.configs.reading import ReadOptions
from discordant.configs.settings import RunOptions
from discordant.flows.runner import Runner
from discordant.stats.arrays import Ints
from discordant.tasks.align.attempts import gather_attempts
from discordant.tasks.align.cuts import Cuts, choose_cuts, sample_steps, shard_rows, without_misplaced
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.index import Index, IndexSpec, merge_kept, merge_shards, steps_without
from discordant.tasks.align.merge import Bundle, align_bundle, in_order_of
from discordant.tasks.align.partition import (
    Partition,
    bundles_with,
    check_disk,
    hashes_may_do,
    sharing_rows,
)
from discordant.tasks.align.pieces import Pieces
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.align.shards import IndexSources, Shard
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.model_table import ModelTable


def index_for(
    models: Sequence[ModelTable],
    sources: IndexSources,
    spec: IndexSpec,
    running: RunOptions,
    runner: Runner,
    cache: Cache,
) -> Index:
    """Return the test set, cut so that its shards and those of the `models` fit the memory budget."""
    reference = sources.tables[0]
    bundles = bundles_with(reference, models)
    rows = shard_rows(cache, bundles, running.memory_gb, runner.workers)
    # A model that may have just the test set's ids isn't sampled, unless its shards show that they lie elsewhere.
    alike = [bundle for bundle in bundles[1:] if rows and hashes_may_do(bundle, reference.length)]
    sampled = [bundle[0] for bundle in bundles if bundle not in alike]
    cuts = _cuts_for(sampled, rows, runner, cache)
    check_disk(cache, [Partition(bundle, cuts, hashed=bundle in alike) for bundle in bundles])
    index = build_index(sources, spec, cuts, runner, cache)
    # Only now, so that their pieces are still in the system's cache when they are matched.
    hashed = [Partition(bundle, index.cuts, hashed=True) for bundle in alike]
    written = _write(hashed, runner, cache)
    if crowded := [each.tables[0] for each, entries in zip(hashed, written, strict=True) if each.is_crowded(entries)]:
        return build_index(sources, spec, _cuts_for([*sampled, *crowded], rows, runner, cache), runner, cache)
    return index


def build_index(sources: IndexSources, spec: IndexSpec, cuts: Cuts, runner: Runner, cache: Cache) -> Index:
    """Return the test set, with its samples in the order of their ids."""
    shards = _index_shards(sources, cuts, runner, cache)
    if (mended := without_misplaced(cuts, [shard.facts.ends for shard in shards])) != cuts:
        shards = _index_shards(sources, mended, runner, cache)
    return runner.call("index", partial(merge_shards, cache, sources.tables, spec, shards, mended))


def align(
    index: Index,
    fields: Sequence[Field],
    reading: ReadOptions,
    tables: Sequence[ModelTable],
    runner: Runner,
    cache: Cache,
) -> list[AlignedRun]:
    """Return each table's fields in the order of the index."""

    def matched(same_rows: Sequence[Sequence[ModelTable]], try_hashes: bool) -> list[Bundle]:
        partitions = [Partition(own, index.cuts, try_hashes and hashes_may_do(own, index.size)) for own in same_rows]
        shards = _partition(partitions, runner, cache)
        bundles = [Bundle(index, fields, reading, *pair) for pair in zip(same_rows, shards, strict=True)]
        matches = runner.map_lists("align shards", cache.run, [bundle.steps_ahead(cache) for bundle in bundles])
        return [replace(bundle, matched=found) for bundle, found in zip(bundles, matches, strict=True)]

    bundles = matched(sharing_rows(tables), try_hashes=len(index.shards) > 1)
    again = matched([bundle.tables for bundle in bundles if bundle.needs_ids], try_hashes=False)
    bundles = sorted([*again, *(bundle for bundle in bundles if not bundle.needs_ids)], key=lambda b: b.tables[0].model)
    runs = runner.map("align", partial(align_bundle, cache), bundles, lambda bundle: bundle.tables[0].model)
    return in_order_of(tables, runs)


def drop_samples(index: Index, dropped: Ints, runner: Runner, cache: Cache) -> Index:
    """Return the index without the `dropped` samples."""
    (shards,) = runner.map_lists("drop", cache.run, [steps_without(index, dropped)])
    return runner.call("index", partial(merge_kept, cache, index, shards))


def merge_attempts(
    running: RunOptions, missing: str, count_passes: bool, tables: Sequence[ModelTable], runner: Runner, cache: Cache
) -> list[tuple[ModelTable, int]]:
    """Return each table with one row per sample, and its count of unscored attempts."""
    bundles = bundles_with(tables[0], tables)
    rows = shard_rows(cache, bundles, running.memory_gb, runner.workers)
    cuts = _cuts_for([bundle[0] for bundle in bundles], rows, runner, cache, ids_repeat=True)
    check_disk(cache, [Partition(bundle, cuts) for bundle in bundles])
    items = list(zip(tables, _shards_of(tables, cuts, runner, cache), strict=True))
    gather = partial(gather_attempts, cache, missing, count_passes)
    return runner.map("gather attempts", lambda item: gather(*item), items, lambda item: item[0].model)


def _cuts_for(tables: Sequence[ModelTable], rows: int, runner: Runner, cache: Cache, ids_repeat: bool = False) -> Cuts:
    """Return where to cut the ids so that a shard of each table has about so many `rows`. With 0, nowhere."""
    if rows:
        runner.expect_much()
    (samples,) = runner.map_lists("sample ids", cache.run, [sample_steps(tables, rows, ids_repeat)])
    return choose_cuts(samples, rows)


def _index_shards(sources: IndexSources, cuts: Cuts, runner: Runner, cache: Cache) -> list[Shard]:
    steps = sources.steps(_shards_of([*sources.tables, *sources.lenders], cuts, runner, cache))
    return runner.map_lists("index shards", cache.run, [steps])[0]


def _shards_of(tables: Sequence[ModelTable], cuts: Cuts, runner: Runner, cache: Cache) -> list[list[ModelTable]]:
    return [shards for (shards,) in _partition([Partition([table], cuts) for table in tables], runner, cache)]


def _partition(partitions: Sequence[Partition], runner: Runner, cache: Cache) -> list[list[list[ModelTable]]]:
    """Return the shards of each table of each partition."""
    written = _write(partitions, runner, cache)
    return [partition.shards(entries) for partition, entries in zip(partitions, written, strict=True)]


def _write(partitions: Sequence[Partition], runner: Runner, cache: Cache) -> list[list[Pieces]]:
    return runner.map_lists("partition", cache.run, [partition.steps() for partition in partitions])
