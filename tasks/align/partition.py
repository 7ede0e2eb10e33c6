"""The partition step: a table's rows are written out by shard. A table that is one shard is read where it lies.

A model's ids are written as their hashes, which is all that matching needs. Only the test set's ids are written in
full, and those of a model whose rows turn out to need a message.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice

import numpy as np
import polars as pl

from discordant.stats.arrays import Array
from discordant.tasks.align.cuts import CROWDED, Cuts, leading_rows, value_roles
from discordant.tasks.align.ids import refuse_empty_ids
from discordant.tasks.align.order import Ranges
from discordant.tasks.align.pieces import (
    HASH,
    PIECES,
    BatchPlaces,
    Pieces,
    RowsByShard,
    ShardRows,
    in_shards,
    write_pieces,
)
from discordant.tasks.align.stored_ids import id_bytes
from discordant.tasks.io.cache import Cache, Step, WorkFolder
from discordant.tasks.io.digests import digest
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import ID
from discordant.tasks.read.id_keys import id_keys, tidied
from discordant.tasks.read.model_table import ModelTable, Part
from discordant.tasks.read.texts import Texts

MODELS_PER_TASK = 16  # of one wide table, whose ids are matched once a task
FEWEST_BATCH_ROWS = 250_000
BATCH_SHARDS = 2  # the rows of so many shards make a batch, if they are a hash and one value; fewer if they are wider
DISK_PER_ROW = 5  # bytes, for its match or its place in the index, and its share of the tallies
DISK_PER_SAMPLE = 2  # for its group
ROWS_AT_ONCE = 125_000  # which stay in the processor's cache while they are put in order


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


def hashes_may_do(bundle: Sequence[ModelTable], samples: int) -> bool:
    """Tell whether each of a bundle's rows could be a sample of the test set, so that no message need name its ids."""
    return not bundle[0].by_position and bundle[0].length <= samples


@dataclass(frozen=True)
class Partition:
    """How a bundle of tables is split into shards."""

    tables: Sequence[ModelTable]
    cuts: Cuts
    hashed: bool = False  # whether hashes of the ids as written stand in for them

    def steps(self) -> list[Step[list[BatchPlaces]]]:
        """Return the steps that write the shards. A single shard needs none."""
        if not self.cuts.keys:
            return []
        table, names = self._together, self._names
        if not (rows := self.tables[0].length):
            refuse_empty_ids(table)
        words = len(names) + (1 if self.hashed else 5)
        batch = max(1, 2 * BATCH_SHARDS * max(self.cuts.rows, FEWEST_BATCH_ROWS) // words)
        # A task has one batch, as Polars would read further ones ahead. But where a model's rows in a long table
        # begin is found only by reading up to there.
        per_task = rows if any(part.series is not None for part in table.parts) else batch
        starts = range(0, rows, per_task)
        return [Step(_partition, table, names, self.cuts, self.hashed, start, per_task, batch) for start in starts]

    def is_crowded(self, written: Sequence[Pieces]) -> bool:
        """Tell from the results of `steps` whether some shard has far more rows than it should."""
        if not written:
            return False
        rows = np.sum([places.rows for entry in written for places in entry.facts], axis=0)
        return bool(rows.max() > CROWDED * self.cuts.rows)

    def shards(self, written: Sequence[Pieces]) -> list[list[ModelTable]]:
        """Return each table's shards, from the results of `steps`."""
        if not written:
            return [[table] for table in self.tables]
        count, columns = len(self.cuts.keys) + 1, self._columns
        batches = [(entry, places) for entry in written for places in entry.facts]
        content = digest([entry.cache_key for entry in written])
        names = [*self._names, *([] if self.hashed else ["id"])]
        schema = _plain(self._together.scan(*names).select(names)).collect_schema()

        def shard(table: ModelTable, number: int) -> ModelTable:
            places = {role: columns.index(_places(table, role)) for role in value_roles(table)}
            places |= {} if self.hashed else {ID + "0": len(columns)}
            data = ShardRows(batches, number, schema)
            part = Part(table.parts[0].shown, f"{content}/{number}", data, places, (), has_tidy_ids=True)
            return replace(table, parts=(part,))

        return [[shard(table, number) for number in range(count)] for table in self.tables]

    def disk_bytes(self, is_indexed: bool) -> tuple[float, float]:
        """Estimate the disk that the shards will take, and the disk that the steps after will."""
        first, rows = _plain(leading_rows(self._together).lazy()).collect(), self.tables[0].length
        kept = first.select(pl.exclude("id"), pl.col("id").hash().alias(HASH)) if self.hashed else first
        _, parts = write_pieces([in_shards(kept, np.zeros(len(kept), np.uint8), 1)])
        packed = sum(map(len, parts)) / max(len(kept), 1)
        values = sum(8 if column.dtype.is_float() else 1 for column in first.drop("id"))
        indexed = DISK_PER_SAMPLE + id_bytes(Texts.of(first["id"])) if is_indexed else 0
        return rows * packed, rows * (DISK_PER_ROW + values + indexed)

    @property
    def _names(self) -> list[str]:
        return [f"c{at}" for at in range(len(self._columns))]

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
    table: ModelTable, names: Sequence[str], cuts: Cuts, hashed: bool, start: int, rows: int, batch_rows: int
) -> Payload[list[BatchPlaces]]:
    facts: list[BatchPlaces] = []
    frame = _plain(table.scan_raw(*names).slice(start, rows))
    frame = frame.with_columns(pl.col("id").hash(0).alias(HASH)) if hashed else frame
    ranges, at_once = Ranges(cuts.keys), min(batch_rows, ROWS_AT_ONCE)

    def by_shard(rows: pl.DataFrame) -> RowsByShard:
        if hashed:
            texts = Texts.of(rows.drop_in_place("id"))
        else:
            ids, texts = tidied(rows["id"])
            rows, keys = rows.with_columns(ids), id_keys(ids, cuts.dashed, texts)
            texts = texts if keys is ids else Texts.of(keys)
        return in_shards(rows, ranges.of(texts), len(cuts.keys) + 1)

    def pieces() -> Iterator[Array]:
        ordered = map(by_shard, table.batches(frame, at_once))
        for first in ordered:
            batch = chain([first], islice(ordered, (batch_rows - 1) // at_once))
            places, parts = write_pieces(batch, facts[-1].stop if facts else 0)
            facts.append(places)
            yield from parts

    return Payload(facts, {PIECES: pieces()})


def _plain(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
