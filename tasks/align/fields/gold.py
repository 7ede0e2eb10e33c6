"""Trusted scores, which only some samples have. An empty one is no gap."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed
from discordant.stats.metrics.base import ColumnRange
from discordant.stats.metrics.judge import GOLD
from discordant.tasks.align.fields.base import ModelRows, Parsed
from discordant.tasks.align.fields.columns import ColumnField
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import AlignedRun, FieldFacts, RunEntry
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.read.columns import GOLD_SCORE


@dataclass(frozen=True)
class GoldField(ColumnField):
    column: str = GOLD

    @property
    def title(self) -> str:
        return "gold scores"

    def parse(self, rows: ModelRows) -> Parsed:
        values = rows.numbers(GOLD_SCORE, f"the gold column of {rows.table.shown}").kept()
        return Parsed(values, rows.absent, FieldFacts(ColumnRange.of(values)))

    def check(self, runs: Sequence[AlignedRun], index: Index, reading: ReadOptions) -> None:
        if lacking := [run.model_table.shown for run in runs if run.entry.facts.fields[self.name].range is None]:
            raise InputError(
                f'the column "{reading.gold_column}" is empty for {listed(lacking, most=3)}. A judge errs in its own '
                "way on each model, so one model's gold scores can't correct another's.",
                "Score a random part of each model's samples, or use --exclude.",
            )

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {GOLD_SCORE: pl.Series(run.array(self.name, rows), nan_to_null=True)}

    def is_among(self, roles: Collection[str]) -> bool:
        return GOLD_SCORE in roles

    def digest(self, run: RunEntry) -> object:
        parts = (np.where(np.isnan(part), np.inf, part) for part in self._stored(run))  # NaN has many spellings
        return digest_bytes(part.astype("<f8") for part in parts)
