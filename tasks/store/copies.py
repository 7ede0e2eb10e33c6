"""Stored outcomes, as tables to scan. They are copied first, since a night may be replaced while it is in use."""

import shutil
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from discordant.stats.arrays import spans
from discordant.tasks.io.backend import OUTCOMES_FILE
from discordant.tasks.io.cache import WorkFolder


class NightCopy:
    """One night's outcomes, in a scratch file that lasts as long as this object."""

    def __init__(self, work: WorkFolder, blocks: Iterable[bytes], digest: str) -> None:
        self.digest, folder = digest, work.scratch()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = folder / OUTCOMES_FILE
        with self.path.open("wb") as file:
            file.writelines(blocks)
        # Enums become text: each night has one of its own, and those can't be joined.
        self.rows = pl.scan_parquet(self.path, glob=False, hive_partitioning=False).with_columns(
            pl.selectors.enum().cast(pl.String), pl.selectors.list(pl.selectors.enum()).cast(pl.List(pl.String))
        )
        self.schema = self.rows.collect_schema()
        self.size = int(self.rows.select(pl.len()).collect().item())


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
        wanted = pl.selectors.by_name(self.columns)
        rows = pl.concat([night.rows.select(wanted) for night in self.nights], how="vertical_relaxed")
        for span in spans(sum(night.size for night in self.nights), len(self.columns)):
            yield rows.slice(span.start, span.stop - span.start).collect()
