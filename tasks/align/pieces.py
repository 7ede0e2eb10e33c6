"""Pieces: a batch of a table's rows, written out in the order of their shards, and a shard's share read back.

Columns of numbers are written as they are in memory, and any others in Arrow's stream format.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Ints, count_keys, take
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.read.model_table import ModelTable

HASH, PIECES, GAPS = "hash", "pieces", "/gaps"
_RAW = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.Float32, pl.Float64)


@dataclass(frozen=True)
class BatchPlaces:
    """Where one batch lies among the bytes of `PIECES`."""

    rows: list[int]  # at which each shard begins, and the last one ends
    numbers: dict[
        str, tuple[int, str]
    ]  # each such column's first byte and type; with `GAPS`, of the flags of its nulls
    others: list[int]  # the byte at which each shard's other columns begin, and the last one's end


Pieces = CacheEntry[list[BatchPlaces]]


def write_pieces(batch: pl.DataFrame, shards: Array, count: int, start: int) -> tuple[BatchPlaces, list[Array]]:
    """Return a batch's places and its bytes, which are to begin at `start`. Each row is in one of `count` `shards`."""
    order, rows = np.argsort(shards, kind="stable"), [0, *accumulate(count_keys(shards, count).tolist())]
    return write_in_order(batch, order, rows, start)


def write_in_order(
    batch: pl.DataFrame, order: Ints, rows: list[int], start: int = 0
) -> tuple[BatchPlaces, list[Array]]:
    """As `write_pieces`, given the `order` of the batch's rows, and the `rows` of it at which the shards begin."""
    numbers, parts = {}, []
    for name, values in _as_arrays(batch):
        numbers[name] = start, values.dtype.str
        parts.append(take(values, order).view(np.uint8))
        start += values.nbytes
    others = batch.drop(pl.selectors.by_dtype(_RAW)).rechunk()
    packed = [_packed(others[order[low:high]]) for low, high in pairwise(rows)] if others.width else []
    return BatchPlaces(rows, numbers, list(accumulate(map(len, packed), initial=start))), parts + packed


def _as_arrays(batch: pl.DataFrame) -> Iterator[tuple[str, Array]]:
    for column in batch.select(pl.selectors.by_dtype(_RAW)):
        if column.has_nulls():
            yield column.name + GAPS, column.is_null().to_numpy()
        # Most labels fit an eighth of their type.
        narrow = column.shrink_dtype() if column.dtype.is_integer() and column.name != HASH else column
        yield column.name, narrow.fill_null(0).to_numpy()


def _packed(rows: pl.DataFrame) -> Array:
    content = io.BytesIO()
    if len(rows):
        # In the oldest layout, texts lie end to end.
        rows.write_ipc_stream(content, compression="lz4", compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(content.getbuffer(), np.uint8)


@dataclass(frozen=True)
class ShardRows:
    """The rows of one shard of a table."""

    batches: Sequence[tuple[CacheEntry[Any], BatchPlaces]]
    number: int
    schema: pl.Schema

    @property
    def rows(self) -> int:
        """Their number."""
        return sum(high - low for _, _, low, high in self._pieces())

    @property
    def row_bytes(self) -> float:
        """The bytes that a row takes apart from its hash, in the batch where they are most."""
        return max(
            (
                sum(np.dtype(dtype).itemsize for name, (_, dtype) in places.numbers.items() if name != HASH)
                + (places.others[-1] - places.others[0]) / places.rows[-1]
                for _, places, _, _ in self._pieces()
            ),
            default=0,
        )

    def table(self) -> pl.LazyFrame:
        """Read all columns but the hashes."""
        if not self.rows:
            return self.schema.to_frame().lazy()
        columns = [self._column(name) for name, dtype in self.schema.items() if dtype in _RAW]
        if len(columns) < len(self.schema):
            ends = ((entry, places.others[self.number : self.number + 2]) for entry, places, _, _ in self._pieces())
            parts = [pl.read_ipc_stream(entry.array(PIECES, slice(*at)).tobytes()) for entry, at in ends]
            columns += pl.concat(parts, how="vertical_relaxed", rechunk=True).get_columns()
        return pl.LazyFrame(columns).select(pl.col(name).cast(dtype) for name, dtype in self.schema.items())

    def numbers(self, name: str) -> Array:
        """Read a column of numbers, or the flags of its nulls."""
        parts: list[Array] = []
        for entry, places, low, high in self._pieces():
            if name not in places.numbers:  # a batch without nulls has no flags
                parts.append(np.zeros(high - low, bool))
                continue
            start, dtype = places.numbers[name]
            size = np.dtype(dtype).itemsize
            parts.append(entry.array(PIECES, slice(start + low * size, start + high * size)).view(dtype))
        return np.concatenate(parts) if parts else np.zeros(0, np.uint64)

    def _column(self, name: str) -> pl.Series:
        column = pl.Series(name, self.numbers(name))
        if any(name + GAPS in places.numbers for _, places, _, _ in self._pieces()):
            return column.set(pl.Series(self.numbers(name + GAPS)), None)
        return column

    def _pieces(self) -> Iterator[tuple[CacheEntry[Any], BatchPlaces, int, int]]:
        """Yield each batch that has rows of this shard, with the first and the end of those."""
        for entry, places in self.batches:
            low, high = places.rows[self.number : self.number + 2]
            if low < high:
                yield entry, places, low, high


def hashed_rows(shard: ModelTable) -> ShardRows | None:
    """Return a shard's rows, if they have the hashes of their ids as written in place of the ids."""
    rows = shard.parts[0].data
    return rows if isinstance(rows, ShardRows) and "id" not in rows.schema else None
