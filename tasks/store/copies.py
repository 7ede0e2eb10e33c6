"""Stored outcomes, read in batches. They are copied first, since a night may be replaced while it is in use."""

import shutil
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import polars as pl

from discordant.stats.arrays import spans
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.store.batches import joined
from discordant.tasks.store.record import OUTCOMES_FILE


class NightCopy:
    """One night's outcomes: in memory if their file is one block and `may_hold`, else in a scratch file."""

    def __init__(self, work: WorkFolder, blocks: Iterable[bytes], digest: str, may_hold: bool = True) -> None:
        self.digest = digest
        self._table: pl.DataFrame | pl.LazyFrame
        rest = iter(blocks)
        first = list(islice(rest, 2))
        if may_hold and len(first) < 2:
            self._table = _without_enums(pl.read_parquet(b"".join(first)).lazy()).collect()
            self.size, self.held_bytes = len(self._table), self._table.estimated_size()
        else:
            folder = work.scratch()
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with (folder / OUTCOMES_FILE).open("wb") as file:
                file.writelines(chain(first, rest))
            self._table = _without_enums(pl.scan_parquet(folder / OUTCOMES_FILE, glob=False, hive_partitioning=False))
            self.size, self.held_bytes = int(self._table.select(pl.len()).collect().item()), 0
        self.schema = self._table.collect_schema()

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield some columns, a batch of rows at a time."""
        if isinstance(self._table, pl.DataFrame):
            yield self._table[list(columns)]
            return
        for rows in spans(self.size, len(columns)):
            yield (self._table.select(columns).slice(rows.start, rows.stop - rows.start).collect())


def _without_enums(table: pl.LazyFrame) -> pl.LazyFrame:
    """Turn Enums into text: each night has one of its own, and those can't be joined."""
    return table.with_columns(
        pl.selectors.enum().cast(pl.String), pl.selectors.list(pl.selectors.enum()).cast(pl.List(pl.String))
    )


@dataclass(frozen=True)
class Outcomes:
    """Some columns of one night or more, as one table."""

    shown: str
    nights: Sequence[NightCopy]
    columns: Sequence[str]

    @property
    def cache_key(self) -> object:
        return [night.digest for night in self.nights], self.columns

    def batches(self) -> Iterator[pl.DataFrame]:
        """Yield batches of the same types, though a column may have been numbers on one night and text on another."""
        kinds = dict.fromkeys(tuple(night.schema[name] for name in self.columns) for night in self.nights)
        empty = [pl.DataFrame(schema=list(zip(self.columns, dtypes, strict=True))) for dtypes in kinds]
        schema = pl.concat(empty, how="vertical_relaxed").schema
        batches = (batch for night in self.nights for batch in night.batches(self.columns))
        return joined(batches if len(kinds) == 1 else (batch.cast(schema) for batch in batches))
