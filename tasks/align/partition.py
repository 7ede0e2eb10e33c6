"""The partition step: a table's rows are written out by shard. A table that is one shard is read where it lies."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from discordant.stats.arrays import Array
from discordant.tasks.align.cuts import Cuts, leading_rows, value_roles
from discordant.tasks.align.ids import refuse_empty_ids
from discordant.tasks.io.cache import Cache, Step, WorkFolder
from discordant.tasks.io.digests import digest
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import ID
from discordant.tasks.read.id_keys import id_key
from discordant.tasks.read.model_table import ModelTable, Part

MODELS_PER_TASK = 16  # of one wide table, whose ids are matched once a task
FEWEST_BATCH_ROWS, BATCH_CELLS, BATCHES_PER_TASK = 250_000, 4_000_000, 4
DISK_PER_SAMPLE = 14  # bytes, for its id's hash and place in the index, and its group
DISK_PER_ROW = 7  # for its match, and its share of the tallies


@dataclass(frozen=True)
class PartitionFacts:
    """The rows and the bytes that each batch gave each shard. Both lists run over batches, and over shards in those."""

    rows: list[int]
    sizes: list[int]


StoredBatch = tuple[CacheEntry[PartitionFacts], slice]  # where some rows of one shard lie, as Parquet


@dataclass(frozen=True)
class ShardRows:
    """The rows of one shard of a table."""

    batches: Sequence[StoredBatch]
    rows: int

    def table(self) -> pl.LazyFrame:
        """Scan the rows."""
        frame = pl.scan_parquet([entry.array("batches", place).tobytes() for entry, place in self.batches])
        frame = frame.with_columns(pl.col("id").struct.field("id"))
        return frame if self.rows else frame.clear()


def sharing_rows(tables: Sequence[ModelTable]) -> list[list[ModelTable]]:
    """Return the tables in bundles, whose members are columns of the same rows."""

    def rows(table: ModelTable) -> str:
        return str(table.rows_key)

    same_rows = [list(same) for _, same in groupby(sorted(tables, key=rows), key=rows)]
    bundles = [same[at : at + MODELS_PER_TASK] for same in same_rows for at in range(0, len(same), MODELS_PER_TASK)]
    return sorted(bundles, key=lambda bundle: bundle[0].model)


def bundles_with(reference: ModelTable, models: Sequence[ModelTable]) -> list[list[ModelTable]]:
    """Return all the bundles of a job, with the table that defines the test set first."""
    return [[reference], *(bundle for bundle in sharing_rows(models) if bundle != [reference])]


@dataclass(frozen=True)
class Partition:
    """How a bundle of tables is split into shards."""

    tables: Sequence[ModelTable]
    cuts: Cuts

    def steps(self) -> list[Step[PartitionFacts]]:
        """Return the steps that write the shards. A single shard needs none."""
        if not self.cuts.keys:
            return []
        table, names = self._together, [f"c{at}" for at in range(len(self._columns))]
        batch = max(1, min(max(self.cuts.rows, FEWEST_BATCH_ROWS), BATCH_CELLS // (1 + len(names))))
        if not (rows := self.tables[0].length):
            refuse_empty_ids(table)
        # Where a model's rows in a long table begin is found only by reading up to there.
        per_task = rows if any(part.series is not None for part in table.parts) else batch * BATCHES_PER_TASK
        return [Step(_partition, table, names, self.cuts, start, per_task, batch) for start in range(0, rows, per_task)]

    def shards(self, written: Sequence[CacheEntry[PartitionFacts]]) -> list[list[ModelTable]]:
        """Return each table's shards, from the results of `steps`."""
        if not written:
            return [[table] for table in self.tables]
        count, columns = len(self.cuts.keys) + 1, self._columns
        batches: list[list[StoredBatch]] = [[] for _ in range(count)]
        rows = [0] * count
        for entry in written:
            start = 0
            for number, (length, size) in enumerate(zip(entry.facts.rows, entry.facts.sizes, strict=True)):
                if length:
                    batches[number % count].append((entry, slice(start, start + size)))
                    rows[number % count] += length
                start += size
        any_batch = next(filter(None, batches))[:1]  # from which an empty shard takes its columns
        content = digest([entry.cache_key for entry in written])

        def shard(table: ModelTable, number: int) -> ModelTable:
            places = {ID + "0": 0} | {role: 1 + columns.index(_places(table, role)) for role in value_roles(table)}
            data = ShardRows(batches[number] or any_batch, rows[number])
            return replace(table, parts=(Part(table.parts[0].shown, f"{content}/{number}", data, places, ()),))

        return [[shard(table, number) for number in range(count)] for table in self.tables]

    def disk_bytes(self, is_indexed: bool) -> tuple[float, float]:
        """Estimate the disk that the shards will take, and the disk that the steps after will."""
        first, rows = leading_rows(self._together), self.tables[0].length
        packed = (len(_packed(first)) - len(_packed(first.head(1)))) / max(first.height - 1, 1)
        values = sum(8 if column.dtype.is_float() else 1 for column in first.drop("id"))
        return rows * packed, rows * (DISK_PER_ROW + values + is_indexed * (packed + DISK_PER_SAMPLE))

    @property
    def _columns(self) -> list[tuple[int | None, ...]]:
        return list(dict.fromkeys(_places(table, role) for table in self.tables for role in value_roles(table)))

    @property
    def _together(self) -> ModelTable:
        """One table with every column of the bundle, each once."""
        parts = []
        for number, part in enumerate(self.tables[0].parts):
            ids = {role: place for role, place in part.columns.items() if role.startswith(ID)}
            places = [by_part[number] for by_part in self._columns]
            others = {f"c{at}": place for at, place in enumerate(places) if place is not None}
            parts.append(replace(part, columns=ids | others))
        return replace(self.tables[0], parts=tuple(parts))


def _places(table: ModelTable, role: str) -> tuple[int | None, ...]:
    return tuple(part.columns.get(role) for part in table.parts)


def check_disk(cache: Cache, partitions: Sequence[Partition]) -> None:
    """Refuse a job whose shards the disk can't hold, but for those already written. The first is the test set's."""
    if not isinstance(cache, WorkFolder):
        return
    unwritten = later = 0.0
    for partition in partitions:
        if steps := partition.steps():
            shards, after = partition.disk_bytes(is_indexed=partition is partitions[0])
            unwritten += shards * float(np.mean([not cache.has(step) for step in steps]))
            later += after
    if unwritten:
        cache.require_room(unwritten + later)


def _partition(
    table: ModelTable, names: Sequence[str], cuts: Cuts, start: int, rows: int, batch_rows: int
) -> Payload[PartitionFacts]:
    facts, borders = PartitionFacts([], []), pl.Series(cuts.keys, dtype=pl.String)
    frame = table.scan("id", *names).slice(start, rows)
    shard_of = id_key(cuts.dashed).map_batches(
        lambda keys: borders.search_sorted(keys.fill_null(""), side="right"), pl.get_index_type(), is_elementwise=True
    )
    frame = frame.select("id", *names, shard=shard_of).cast(
        {pl.selectors.categorical() | pl.selectors.enum(): pl.String}
    )

    def packed_batches() -> Iterator[Array]:
        for batch in table.batches(frame, batch_rows):
            by_shard = batch.partition_by("shard", include_key=False, as_dict=True)
            for shard in range(len(borders) + 1):
                in_shard = by_shard.pop((shard,), None)
                content = b"" if in_shard is None else _packed(in_shard)
                facts.rows.append(0 if in_shard is None else in_shard.height)
                facts.sizes.append(len(content))
                yield np.frombuffer(content, np.uint8)

    return Payload(facts, {"batches": packed_batches()})


def _packed(rows: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    # In a struct, Polars doesn't try a dictionary of the ids, which takes a third of its time to write them.
    rows.with_columns(rows.select("id").to_struct("id")).write_parquet(content, compression="lz4", statistics=False)
    return content.getvalue()
