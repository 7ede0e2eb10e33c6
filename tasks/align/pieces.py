"""Pieces: a batch of a table's rows, written out in the order of their shards, and a shard's share read back.

A column of numbers is written as it is in memory. Any other is written as text: its bytes, and each text's length.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Ints, count_keys
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.texts import Texts

HASH, PIECES = "hash", "pieces"
GAPS, BYTES = "/gaps", "/bytes"  # after a column's name, its further arrays
_SIGNED = {pl.Int8: 7, pl.Int16: 15, pl.Int32: 31, pl.Int64: 63}
_NUMBERS = (*_SIGNED, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.Float32, pl.Float64)


@dataclass(frozen=True)
class BatchPlaces:
    """Where one batch lies among the bytes of `PIECES`."""

    rows: list[int]  # of each shard
    arrays: dict[str, tuple[str, list[int]]]  # each one's type, and the bytes at which its shards begin and end
    stop: int


Pieces = CacheEntry[list[BatchPlaces]]


class RowsByShard(NamedTuple):
    """Some rows, with their order by shard and the number in each shard."""

    rows: pl.DataFrame
    order: Ints
    sizes: Ints


def in_shards(rows: pl.DataFrame, shards: Ints, count: int) -> RowsByShard:
    """Order some rows by the one of `count` shards that each is in."""
    return RowsByShard(rows, np.argsort(shards, kind="stable"), count_keys(shards, count))


def write_pieces(batch: Iterable[RowsByShard], start: int = 0) -> tuple[BatchPlaces, list[Array]]:
    """Return the places and the bytes of a batch, which comes some rows at a time. The bytes begin at `start`."""
    by_shard: dict[str, list[list[Array]]] = {}
    rows, gaps = [], set()
    for some, order, sizes in batch:
        rows.append(sizes)
        gaps |= {column.name + GAPS for column in some if column.has_nulls()}
        for column in some:
            for name, values, ends in _arrays(column, order, np.append(0, sizes.cumsum())):
                of_shards = by_shard.get(name) or by_shard.setdefault(name, [[] for _ in sizes])
                for parts, (low, high) in zip(of_shards, pairwise(ends.tolist()), strict=True):
                    parts.append(values[low:high])
    arrays, content = {}, []
    for name, of_shards in by_shard.items():
        if name.endswith(GAPS) and name not in gaps:
            continue
        whole = np.concatenate([part for parts in of_shards for part in parts])
        places = list(accumulate((whole.itemsize * sum(map(len, parts)) for parts in of_shards), initial=start))
        arrays[name], start = (whole.dtype.str, places), places[-1]
        content.append(whole.view(np.uint8))
    return BatchPlaces(np.sum(rows, axis=0).tolist(), arrays, start), content


def narrow(column: pl.Series) -> pl.Series:
    """Return integers in the smallest type that holds them, which for most labels is an eighth of their own."""
    if column.dtype not in (pl.Int16, pl.Int32, pl.Int64):
        return column
    largest = max(cast(int, column.max() or 0), -1 - cast(int, column.min() or 0))
    dtype = next(dtype for dtype, bits in _SIGNED.items() if largest < 2**bits)
    return column.cast(dtype, wrap_numerical=True)  # a third of the time of `shrink_dtype`, which checks each value


def joined_columns(parts: Sequence[pl.Series]) -> pl.Series:
    """Return the parts of a column as one, though each was made as `narrow` as its own values allow."""
    return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()


def _arrays(column: pl.Series, order: Ints, ends: Ints) -> Iterator[tuple[str, Array, Ints]]:
    """Yield each array that holds a column in this `order`, with its name and the places of these rows' `ends`."""
    gaps = column.is_null().to_numpy().take(order) if column.has_nulls() else np.zeros(len(order), bool)
    yield column.name + GAPS, gaps, ends
    column = column.cast(pl.UInt8) if column.dtype == pl.Boolean else narrow(column)
    if column.dtype in _NUMBERS:
        yield column.name, column.fill_null(0).to_numpy().take(order), ends
        return
    texts = Texts.of(column.cast(pl.String)).take(order)
    yield column.name, texts.lengths, ends
    yield column.name + BYTES, texts.content, texts.start_of(ends)


@dataclass(frozen=True)
class ShardRows:
    """The rows of one shard of a table."""

    batches: Sequence[tuple[CacheEntry[Any], BatchPlaces]]
    number: int
    schema: pl.Schema

    @property
    def rows(self) -> int:
        """Their number."""
        return sum(places.rows[self.number] for _, places in self.batches)

    def table(self) -> pl.LazyFrame:
        """Read all columns but the hashes."""
        if not self.rows:
            return self.schema.to_frame().lazy()
        # Only the test set's shards are joined later, and so must all have one type of integer.
        stays = (pl.Int16, pl.Int32, pl.Int64) if "id" not in self.schema else ()
        types = {name: dtype for name, dtype in self.schema.items() if dtype not in stays}
        return pl.LazyFrame([self._column(name) for name in self.schema]).cast(pl.Schema(types))

    def hashes(self) -> Array:
        """Read the hashes of the ids."""
        return self._array(HASH) if self.rows else np.zeros(0, np.uint64)

    def _array(self, name: str) -> Array:
        parts = []
        for entry, places in self.batches:
            if name not in places.arrays:  # a batch without nulls has no flags
                parts.append(np.zeros(places.rows[self.number], bool))
            elif places.rows[self.number]:
                dtype, ends = places.arrays[name]
                parts.append(entry.array(PIECES, slice(*ends[self.number : self.number + 2])).view(dtype))
        return np.concatenate(parts)

    def _column(self, name: str) -> pl.Series:
        names, values = {name for _, places in self.batches for name in places.arrays}, self._array(name)
        if name + BYTES in names:
            column = Texts(self._array(name + BYTES), lengths=values).column(name)
        else:
            column = pl.Series(name, values)
        return column.set(pl.Series(self._array(name + GAPS)), None) if name + GAPS in names else column


def hashed_rows(shard: ModelTable) -> ShardRows | None:
    """Return a shard's rows, if they have the hashes of their ids as written in place of the ids."""
    rows = shard.parts[0].data
    return rows if isinstance(rows, ShardRows) and "id" not in rows.schema else None
