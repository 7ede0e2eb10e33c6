"""A night whose labels come late: which of its samples have one so far, and the note that stands in for it."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.nightly import NightlySettings
from discordant.stats.arrays import Bools
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import TRUTH
from discordant.tasks.read.model_table import SERIES, ModelTable, Part
from discordant.tasks.read.values import as_text, missing_words
from discordant.tasks.report.phrases import share

EARLY_LABELS = (
    "Early labels may not be typical: the samples that are labelled first, such as those that someone complained of, "
    "often differ from the rest."
)


class Pending(NamedTuple):
    date: dt.date
    coverage: float
    final: bool  # whether it was looked at after `revisit_days`, so that only a backfill looks again


@dataclass(frozen=True)
class Labelled:
    """The night's tables, without the samples that have no label yet."""

    models: Sequence[ModelTable]
    labels: ModelTable | None
    coverage: float

    @property
    def notes(self) -> list[str]:
        if self.coverage == 1:
            return []
        return [f"Only {share(self.coverage)} of this night's samples have a label. {EARLY_LABELS}"]


def keep_labelled(
    cache: Cache, nightly: NightlySettings, model_tables: Sequence[ModelTable], labels: ModelTable | None
) -> Labelled:
    if model_tables[0].by_position:
        raise InputError("revisit_days needs ids, to tell which samples have a label.", "Add a column of ids.")
    holders = [labels] if labels else [table for table in model_tables if TRUTH in table.columns]
    if not holders:  # scores, which need no label
        return Labelled(model_tables, labels, 1.0)
    distinct = {table.rows_key: table for table in model_tables}.values()
    predicted = pl.concat(table.collect(table.scan("id"))["id"] for table in distinct).drop_nulls().unique()
    blank_counts = bool(labels and nightly.label_separator)  # a row of a labels file may say that there is no tag
    known = pl.concat(_labelled_ids(table, blank_counts) for table in holders).unique()
    both = known.filter(known.is_in(predicted.implode())).sort()
    if both.is_empty():
        return Labelled(model_tables, labels, 0.0)
    if len(both) < len(predicted):
        model_tables = [_only(cache, table, both) for table in model_tables]
    # One file for all nights has other nights' samples too. In a night's own, those without a prediction are missing.
    labels = labels and _only(cache, labels, known.sort() if nightly.is_dated(nightly.labels or "") else both)
    return Labelled(model_tables, labels, len(both) / len(predicted))


def _labelled_ids(table: ModelTable, blank_counts: bool) -> pl.Series:
    if blank_counts or TRUTH not in table.columns:
        return table.collect(table.scan("id"))["id"].drop_nulls()
    frame = table.scan("id", TRUTH)
    rows = table.collect(frame.with_columns(as_text(pl.col(TRUTH), frame.collect_schema()[TRUTH]).alias(TRUTH)))
    written = rows[TRUTH].drop_nulls().unique().to_list()
    blanks = ["", *missing_words(written)]
    return rows.filter(~pl.col(TRUTH).is_in(blanks))["id"].drop_nulls()


def _only(cache: Cache, table: ModelTable, ids: pl.Series) -> ModelTable:
    def narrowed(part: Part) -> Part:
        # A row without an id stays, to be refused as it would be on any night.
        kept = table.collect(part.scan(["id"], labels_as_text=False))["id"].is_in(ids.implode()).fill_null(True)
        if kept.all():
            return part
        entry = cache.run(Step(_labelled, replace(part, columns={}), kept.to_numpy()))
        return replace(part, content=entry.cache_key, data=entry)

    return replace(table, parts=tuple(map(narrowed, table.parts)))


def _labelled(part: Part, kept: Bools) -> Payload[None]:
    rows = part.data.table()
    if part.series is not None:
        rows = rows.filter(pl.col(SERIES) == part.series)
    return Payload(None, batches=[ModelTable("", None, (part,)).collect(rows).filter(pl.Series(kept))])
