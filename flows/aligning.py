"""The index and align steps. A job that fits the memory budget is one shard, and has no step for shards."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from discordant.configs.compare import CompareSettings
from discordant.configs.reading import ReadOptions
from discordant.configs.settings import RunOptions
from discordant.flows.runner import Runner
from discordant.stats.arrays import Ints
from discordant.tasks.align.attempts import gather_attempts
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.index import Index, IndexSpec, index_whole, merge_kept, merge_shards, steps_without
from discordant.tasks.align.match import match_shard
from discordant.tasks.align.merge import Bundle, align_bundle, align_step
from discordant.tasks.align.partition import (
    Cuts,
    Partition,
    check_disk,
    choose_cuts,
    is_crowded,
    sample_step,
    shard_rows,
    sharing_rows,
)
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.align.shards import AttributeSource, ShardFacts, index_shard, misplaced_cuts
from discordant.tasks.io.cache import Cache, Step, WorkFolder
from discordant.tasks.read.model_table import ModelTable

READING = ["read", "read labels", "join scores", "gather attempts"]


def plan_cuts(
    running: RunOptions,
    reference: ModelTable,
    models: Sequence[ModelTable],
    runner: Runner,
    cache: Cache,
    *,
    ids_repeat: bool = False,
) -> Cuts | None:
    """Where to cut the ids so that every table's shards fit the budget, or None if the tables fit whole."""
    if not isinstance(cache, WorkFolder):  # they are in memory already
        return None
    bundles = [[reference], *(bundle for bundle in sharing_rows(models) if bundle != [reference])]
    tables = [bundle[0] for bundle in bundles]
    if not (rows := shard_rows(tables, running.memory_gb, runner.workers)):
        return None
    sampled = [max(tables, key=lambda table: table.length)]
    while True:
        steps = [sample_step(table, rows, ids_repeat) for table in sampled]
        cuts = choose_cuts(runner.map("sample ids", cache.run, steps, lambda _: "", after=READING), rows)
        check_disk(cache, [Partition(bundle, cuts) for bundle in bundles])
        by_table = zip(tables, partition(bundles, cuts, runner, cache), strict=True)
        crowded = [table for table, shards in by_table if is_crowded(shards[0], cuts) and table not in sampled]
        if not crowded:
            return cuts
        sampled += crowded


def partition(
    bundles: Sequence[Sequence[ModelTable]], cuts: Cuts, runner: Runner, cache: Cache
) -> list[list[list[ModelTable]]]:
    """The shards of each table of each bundle."""
    partitions = [Partition(bundle, cuts) for bundle in bundles]
    steps = [each.steps() for each in partitions]
    distinct = {step.key: (each, step) for each, own in zip(partitions, steps, strict=True) for step in own}
    work = [(each.tables[0].model, step) for each, step in distinct.values()]
    entries = runner.map("partition", lambda item: cache.run(item[1]), work, lambda item: item[0], ["sample ids"])
    done = dict(zip(distinct, entries, strict=True))
    return [each.shards([done[step.key] for step in own]) for each, own in zip(partitions, steps, strict=True)]


def with_attempts_gathered(
    settings: CompareSettings, tables: Sequence[ModelTable], count_passes: bool, runner: Runner, cache: Cache
) -> list[tuple[ModelTable, int]]:
    """As `gather_attempts` gives each."""
    shards = [[table] for table in tables]
    if cuts := plan_cuts(settings, tables[0], tables, runner, cache, ids_repeat=True):
        shards = [own for (own,) in partition(shards, cuts, runner, cache)]

    def gather(item: tuple[ModelTable, list[ModelTable]]) -> tuple[ModelTable, int]:
        return gather_attempts(cache, settings.missing, count_passes, *item)

    items = list(zip(tables, shards, strict=True))
    return runner.map("gather attempts", gather, items, lambda item: item[0].model, after=["read", "partition"])


def build_index(
    runner: Runner,
    cache: Cache,
    tables: Sequence[ModelTable],
    *,
    columns: Sequence[str],
    spec: IndexSpec,
    attribute_sources: Sequence[AttributeSource] = (),
    cuts: Cuts | None = None,
) -> Index:
    """The samples of all `tables`, each with the truth and other `columns` of the first that has it."""

    def step(own: Sequence[ModelTable]) -> Step[ShardFacts]:
        lent = [(table, names) for table, (_, names) in zip(own[len(tables) :], attribute_sources, strict=True)]
        return Step(index_shard, own[: len(tables)], columns, lent)

    every = [*tables, *(table for table, _ in attribute_sources)]
    if cuts is None:
        return runner.call("index", partial(index_whole, cache, tables, spec, step(every)), after=READING)
    while True:
        by_table = [shards for (shards,) in partition([[table] for table in every], cuts, runner, cache)]
        steps = [step(own) for own in zip(*by_table, strict=True)]
        shards = runner.map("index shards", cache.run, steps, lambda _: "", after=["partition"])
        if not (misplaced := misplaced_cuts(shards)):
            return runner.call("index", partial(merge_shards, cache, tables, spec, shards, cuts), ["index shards"])
        cuts = replace(cuts, keys=[key for number, key in enumerate(cuts.keys) if number not in misplaced])


def without_rows(runner: Runner, cache: Cache, index: Index, dropped: Ints) -> Index:
    shards = runner.map("drop", cache.run, steps_without(index, dropped), lambda _: "", after=["align"])
    return runner.call("index", partial(merge_kept, cache, index, shards), after=["drop"])


def align(
    runner: Runner,
    cache: Cache,
    index: Index,
    fields: Sequence[Field],
    reading: ReadOptions,
    tables: Sequence[ModelTable],
) -> list[AlignedRun]:
    bundles = [Bundle(own, index) for own in sharing_rows(tables)]
    if index.cuts:
        steps = [[align_step(fields, reading, bundle, table) for table in bundle.tables] for bundle in bundles]
        unaligned = [number for number, own in enumerate(steps) if not all(map(cache.find, own))]
        matched = _match_shards([bundles[number].tables for number in unaligned], index, index.cuts, runner, cache)
        for number, bundle in zip(unaligned, matched, strict=True):
            bundles[number] = bundle
    step = partial(align_bundle, cache, fields, reading)
    done = runner.map("align", step, bundles, lambda bundle: bundle.tables[0].model, ["read", "index", "align shards"])
    by_name = {(run.model_table.model, run.model_table.run): run for task in done for run in task}
    return [by_name[table.model, table.run] for table in tables]


def _match_shards(
    bundles: Sequence[Sequence[ModelTable]], index: Index, cuts: Cuts, runner: Runner, cache: Cache
) -> list[Bundle]:
    shards = partition(bundles, cuts, runner, cache)
    steps = [Step(match_shard, *pair) for own in shards for pair in zip(own[0], index.shards, strict=True)]
    done = iter(runner.map("align shards", cache.run, steps, lambda _: "", after=["partition", "index shards", "drop"]))
    return [
        Bundle(tables, index, own, [next(done) for _ in index.shards])
        for tables, own in zip(bundles, shards, strict=True)
    ]
