"""The partition step: past the memory budget, every table's rows are dealt into shards by ranges of ids.

One shard after another then has the samples in the order that a single sort would give, so no result can differ.
"""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.stats.arrays import Array
from discordant.tasks.align.ids import refuse_empty_ids, refuse_mass_repeats
from discordant.tasks.io.cache import Step, WorkFolder
from discordant.tasks.io.digests import digest
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import ID
from discordant.tasks.read.id_keys import has_dashes, id_key, id_keys
from discordant.tasks.read.model_table import ModelTable, Part

GB_PER_WORKER = 1.0
SHARDS_IN_BUDGET = 4  # of one worker's share, which leaves room for shards that turn out larger than planned
MOST_SHARDS = 1_000
ROWS_PER_PIECE = 40_000
MODELS_PER_TASK = 16  # of one wide table, whose ids are matched once a task
IDS_SAMPLED = 200  # for each shard
ROWS_MEASURED = 1_000
FEWEST_BATCH_ROWS, BATCH_CELLS, BATCHES_PER_TASK = 250_000, 4_000_000, 4
DISK_PER_SAMPLE = 14  # bytes, for its id's hash and place in the index, and its group
DISK_PER_ROW = 7  # for its match, and its share of the tallies


@dataclass(frozen=True)
class Cuts:
    keys: Sequence[str]  # each shard but the first begins at one
    dashed: bool  # the form of UUIDs among them
    rows: int  # that a shard should have


@dataclass(frozen=True)
class PieceFacts:
    """A piece is one batch's rows of one shard, as Parquet. Both lists run over batches, and over shards in those."""

    rows: list[int]
    sizes: list[int]


@dataclass(frozen=True)
class ShardRows:
    pieces: Sequence[tuple[CacheEntry[PieceFacts], slice]]
    rows: int

    def table(self) -> pl.LazyFrame:
        frame = pl.scan_parquet([entry.array("pieces", place).tobytes() for entry, place in self.pieces])
        frame = frame.with_columns(pl.col("id").struct.field("id"))
        return frame if self.rows else frame.clear()


def sharing_rows(tables: Sequence[ModelTable]) -> list[list[ModelTable]]:
    """In bundles that are columns of the same rows."""

    def rows(table: ModelTable) -> str:
        return str(table.rows_key)

    same_rows = [list(same) for _, same in groupby(sorted(tables, key=rows), key=rows)]
    bundles = [same[at : at + MODELS_PER_TASK] for same in same_rows for at in range(0, len(same), MODELS_PER_TASK)]
    return sorted(bundles, key=lambda bundle: bundle[0].model)


def shard_rows(tables: Sequence[ModelTable], memory_gb: float | None, workers: int) -> int | None:
    """The rows that a shard should have, or None if the longest table fits the budget whole."""
    longest = max(tables, key=lambda table: table.length)
    rows = longest.length
    limits.check(f"rows in {longest.shown}", rows, limits.SAMPLES, "Compare on a part of them.")
    budget = 1e9 * (memory_gb / workers if memory_gb else GB_PER_WORKER)
    widest = max(tables, key=lambda table: len(table.columns))
    fitting = budget / max(_working_bytes(table) for table in (tables[0], widest))
    if rows <= fitting:
        return None
    # Small shards stay in the processor's cache, but the pieces of a partition grow with the square of their number.
    quickest = math.isqrt(rows * ROWS_PER_PIECE)
    return max(min(quickest, int(fitting / SHARDS_IN_BUDGET)), math.ceil(rows / MOST_SHARDS))


def _first_rows(table: ModelTable) -> pl.DataFrame:
    return table.collect(table.scan("id", *_roles(table)).head(ROWS_MEASURED))


def _working_bytes(table: ModelTable) -> float:
    """For each row, while it is indexed or aligned: two copies of it, what points to its texts, and its sort keys."""
    first = _first_rows(table)
    return 24 + 8 * first.width + 2 * first.estimated_size() / max(first.height, 1)


def _roles(table: ModelTable) -> list[str]:
    return [role for role in table.columns if not role.startswith(ID)]


def sample_step(table: ModelTable, rows: int, ids_repeat: bool) -> Step[int]:
    return Step(_sampled_ids, table, max(1, rows // IDS_SAMPLED), ids_repeat)


def _sampled_ids(table: ModelTable, every: int, ids_repeat: bool) -> Payload[int]:
    # Each is copied, or it would keep in memory all the ids that were read with it.
    ids = table.collect(table.scan("id").gather_every(every).select(pl.col("id") + ""))["id"].drop_nulls()
    if ids.is_empty():
        refuse_empty_ids(table)
    if ids.n_unique() < len(ids) and not ids_repeat:
        refuse_mass_repeats(table)
    return Payload(every, batches=[ids.to_frame()])


def choose_cuts(samples: Sequence[CacheEntry[int]], rows: int) -> Cuts:
    """From quantiles of the ids, so that shards are even however skewed those are."""
    ids = pl.concat(sample.table().collect()["id"] for sample in samples)
    dashed, step = has_dashes(ids), max(1, rows // samples[0].facts)
    keys = id_keys(ids, dashed).sort().gather_every(step, offset=step)
    return Cuts(keys.unique(maintain_order=True).to_list(), dashed, rows)


@dataclass(frozen=True)
class Partition:
    """How a bundle of tables is dealt into shards."""

    tables: Sequence[ModelTable]
    cuts: Cuts

    def _places(self, table: ModelTable, role: str) -> tuple[int | None, ...]:
        return tuple(part.columns.get(role) for part in table.parts)

    @property
    def _columns(self) -> list[tuple[int | None, ...]]:
        return list(dict.fromkeys(self._places(table, role) for table in self.tables for role in _roles(table)))

    @property
    def _together(self) -> ModelTable:
        """All their columns, each once."""
        parts = []
        for number, part in enumerate(self.tables[0].parts):
            ids = {role: place for role, place in part.columns.items() if role.startswith(ID)}
            others = {f"c{at}": own for at, places in enumerate(self._columns) if (own := places[number]) is not None}
            parts.append(replace(part, columns=ids | others))
        return replace(self.tables[0], parts=tuple(parts))

    def steps(self) -> list[Step[PieceFacts]]:
        table, names = self._together, [f"c{at}" for at in range(len(self._columns))]
        batch = max(1, min(max(self.cuts.rows, FEWEST_BATCH_ROWS), BATCH_CELLS // (1 + len(names))))
        if not (rows := self.tables[0].length):
            refuse_empty_ids(table)
        # Where a model's rows in a long table begin is found only by reading up to there.
        stretch = rows if any(part.series is not None for part in table.parts) else batch * BATCHES_PER_TASK
        return [Step(_pieces, table, names, self.cuts, start, stretch, batch) for start in range(0, rows, stretch)]

    def disk_bytes(self, is_indexed: bool) -> tuple[float, float]:
        """About what its pieces will take, and what the steps after will."""
        first, rows = _first_rows(self._together), self.tables[0].length
        packed = (len(_packed(first)) - len(_packed(first.head(1)))) / max(first.height - 1, 1)
        values = sum(8 if column.dtype.is_float() else 1 for column in first.drop("id"))
        return rows * packed, rows * (DISK_PER_ROW + values + is_indexed * (packed + DISK_PER_SAMPLE))

    def shards(self, done: Sequence[CacheEntry[PieceFacts]]) -> list[list[ModelTable]]:
        """For each table, its shards, from the results of `steps`."""
        count, columns = len(self.cuts.keys) + 1, self._columns
        pieces: list[list[tuple[CacheEntry[PieceFacts], slice]]] = [[] for _ in range(count)]
        rows = [0] * count
        for entry in done:
            start = 0
            for number, (length, size) in enumerate(zip(entry.facts.rows, entry.facts.sizes, strict=True)):
                if length:
                    pieces[number % count].append((entry, slice(start, start + size)))
                    rows[number % count] += length
                start += size
        any_piece = next(own for own in pieces if own)[:1]  # from which an empty shard takes its columns
        content = digest([entry.cache_key for entry in done])

        def shard(table: ModelTable, number: int) -> ModelTable:
            places = {ID + "0": 0} | {role: 1 + columns.index(self._places(table, role)) for role in _roles(table)}
            data = ShardRows(pieces[number] or any_piece, rows[number])
            return replace(table, parts=(Part(table.parts[0].shown, f"{content}/{number}", data, places, ()),))

        return [[shard(table, number) for number in range(count)] for table in self.tables]


def check_disk(cache: WorkFolder, partitions: Sequence[Partition]) -> None:
    """The first is the test set's. A run that is resumed needs no room for the pieces that it has."""
    pieces = later = 0.0
    for each in partitions:
        own, after = each.disk_bytes(is_indexed=each is partitions[0])
        pieces += own * float(np.mean([not cache.has(step) for step in each.steps()]))
        later += after
    if pieces:
        cache.require_room(pieces + later)


def is_crowded(shards: Sequence[ModelTable], cuts: Cuts) -> bool:
    """Whether a table's ids lie elsewhere than those from which the cuts were chosen."""
    sizes = [part.data.rows for shard in shards for part in shard.parts if isinstance(part.data, ShardRows)]
    return max(sizes) > 2 * max(cuts.rows, FEWEST_BATCH_ROWS)


def _pieces(
    table: ModelTable, names: Sequence[str], cuts: Cuts, start: int, rows: int, batch_rows: int
) -> Payload[PieceFacts]:
    facts, keys = PieceFacts([], []), pl.Series(cuts.keys, dtype=pl.String)
    frame = table.scan("id", *names).slice(start, rows)
    shard_of = id_key(cuts.dashed).map_batches(
        lambda own: keys.search_sorted(own.fill_null(""), side="right"), pl.get_index_type(), is_elementwise=True
    )
    frame = frame.select("id", *names, shard=shard_of).cast(
        {pl.selectors.categorical() | pl.selectors.enum(): pl.String}
    )

    def pieces() -> Iterator[Array]:
        for batch in table.batches(frame, batch_rows):
            by_shard = batch.partition_by("shard", include_key=False, as_dict=True)
            for shard in range(len(keys) + 1):
                own = by_shard.pop((shard,), None)
                content = b"" if own is None else _packed(own)
                facts.rows.append(0 if own is None else own.height)
                facts.sizes.append(len(content))
                yield np.frombuffer(content, np.uint8)

    return Payload(facts, {"pieces": pieces()})


def _packed(rows: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    # In a struct, Polars doesn't try a dictionary of the ids, which takes a third of its time to write them.
    rows.with_columns(rows.select("id").to_struct("id")).write_parquet(content, compression="lz4", statistics=False)
    return content.getvalue()
