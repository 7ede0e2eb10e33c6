"""A judge's score, corrected by gold scores: trusted ones, which only some samples have. An empty one is no gap."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed
from discordant.stats.arrays import Array
from discordant.stats.metrics.base import BaseMetric, ColumnRange
from discordant.stats.metrics.columns import Score
from discordant.stats.metrics.judge import DISPUTED, GOLD, CorrectedScore, corrected_score
from discordant.tasks.align.fields.base import ModelRows, Parsed
from discordant.tasks.align.fields.columns import ColumnField
from discordant.tasks.align.index import Index
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import AlignedRun, FieldFacts, RunEntry
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import GOLD_SCORE


@dataclass(frozen=True)
class GoldField(ColumnField):
    """The gold scores."""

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


def column_field(name: str) -> ColumnField:
    """Return the field for a column of numbers that a metric reads."""
    return GoldField() if name == GOLD else ColumnField(name)


def with_correction(reading: ReadOptions, metrics: list[BaseMetric], scores: Sequence[str]) -> list[BaseMetric]:
    """Return the metrics with the first score, the judge's, corrected if there is a gold column."""
    if not reading.gold_column:
        return metrics
    if not any(metric.name in scores[:1] for metric in metrics):
        raise InputError(
            "--gold-column corrects a judge's score, but the first score is not among the metrics.",
            "Name the judge's column first with --score-column, and with --metric if you use that.",
        )
    return [
        corrected_score(metric) if isinstance(metric, Score) and metric.name == scores[0] else metric
        for metric in metrics
    ]


def with_shared_columns(
    cache: Cache, reader: SampleReader, runs: Sequence[AlignedRun], metrics: Sequence[BaseMetric]
) -> SampleReader:
    """Return the reader with the column that a corrected score needs: where the judge tells any two runs apart."""
    for metric in metrics:
        if isinstance(metric, CorrectedScore):
            disputes = cache.run(Step(_disputes, reader, [run.entry for run in runs], metric))
            return replace(reader, shared_columns=disputes)
    return reader


def _disputes(reader: SampleReader, runs: Sequence[RunEntry], judge: CorrectedScore) -> Payload[None]:
    def within(rows: slice) -> Array:
        passes = sum(judge.verdicts(samples).astype(np.int32) for samples in reader.load_each(runs, rows))
        return np.asarray(passes % len(runs) > 0)

    return Payload(None, {DISPUTED: map(within, reader.spans())})
