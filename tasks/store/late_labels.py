"""A night whose labels come late: which of its samples have one so far, and the note that stands in for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.nightly import SeriesOptions
from discordant.configs.words import share
from discordant.stats.arrays import Array, spans
from discordant.tasks.align.ids import first_ids, show_ids
from discordant.tasks.io.cache import Step, WorkFolder
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import TRUTH
from discordant.tasks.read.id_keys import KEY
from discordant.tasks.read.model_table import SERIES, ModelTable, Part
from discordant.tasks.read.values import MISSING_WORDS, missing_words
from discordant.tasks.results.night import EARLY_LABELS
from discordant.tasks.store.batches import PLACE, by_key, numbered

LABELLED = -1  # the `source` of the ids that have a label; any other is the number of a part

Rows = tuple[str, int | None]  # equal for parts that are columns of the same rows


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
    work: WorkFolder, options: SeriesOptions, model_tables: Sequence[ModelTable], labels: ModelTable | None
) -> Labelled:
    """Return the night's tables without the samples that have no label yet."""
    if model_tables[0].by_position or (labels and labels.by_position):
        raise InputError("revisit_days needs ids, to tell which samples have a label.", "Add a column of ids.")
    holders = [labels] if labels else [table for table in model_tables if TRUTH in table.columns]
    if not holders:  # scores, which need no label
        if options.min_label_coverage < 1:
            raise InputError("min_label_coverage can't apply, since these files hold no labels.", "Leave it out.")
        return Labelled(model_tables, labels, 1.0)
    predicting = list({_rows(part): part for table in model_tables for part in table.parts}.values())
    parts = [*predicting, *(labels.parts if labels else ())]
    sizes = [_alone(part).length for part in parts]

    def ids() -> Iterator[pl.DataFrame]:
        for source, (part, size) in enumerate(zip(parts, sizes, strict=True)):
            for batch in numbered(_batches(part, _alone(part).scan("id"), size)):
                # A row without an id stays, to be refused as it would be on any night.
                yield batch.drop_nulls("id").with_columns(source=pl.lit(source, pl.Int32))
        for table in holders:
            for batch in _labelled_ids(table):
                yield batch.with_columns(pl.lit(0, pl.Int64).alias(PLACE), source=pl.lit(LABELLED, pl.Int32))

    is_nights_own = options.has_dated_labels
    schema = pl.Schema({"id": pl.String, PLACE: pl.Int64, "source": pl.Int32, KEY: pl.String})
    predicted_count = both_count = 0
    first_predicted, first_labelled = list[str](), list[str]()
    dropped = [np.zeros((size + 7) // 8, np.uint8) for size in sizes]  # a bit for each row
    for batches in by_key(work, ids(), shards=len(spans(sum(sizes)))):
        rows = pl.concat([pl.DataFrame(schema=schema), *batches])
        known = rows.filter(source=LABELLED)
        predictions = rows.filter(pl.col("source").is_between(0, len(predicting) - 1))
        label_rows = rows.filter(pl.col("source") >= len(predicting))
        predicted = predictions.select(KEY).unique()
        both = predicted.join(known, on=KEY, how="semi")
        predicted_count += len(predicted)
        both_count += len(both)
        if both.is_empty():
            first_predicted += first_ids(predictions["id"].unique())
            first_labelled += first_ids(known["id"])
        if len(both) < len(predicted):
            _drop_others(predictions, both, dropped)
        # One file for all nights has other nights' samples too. In a night's own, those without a prediction are
        # missing.
        _drop_others(label_rows, known if is_nights_own else both, dropped)
    if not both_count:
        if labels and is_nights_own and first_labelled and first_predicted:  # waiting would never end
            found, expected = (show_ids(pl.Series(sorted(firsts))) for firsts in (first_labelled, first_predicted))
            raise InputError(
                f"{labels.shown} shares no id with the night's predictions: it has {found}, against {expected}.",
                "Check id_column, and save the ids the same way in both.",
            )
        return Labelled(model_tables, labels, 0.0)
    of_models = dict(zip(map(_rows, predicting), dropped, strict=False))
    of_labels = dict(zip(map(_rows, parts[len(predicting) :]), dropped[len(predicting) :], strict=True))
    narrowed = [_without(work, table, of_models) for table in model_tables]
    return Labelled(narrowed, labels and _without(work, labels, of_labels), both_count / predicted_count)


def _rows(part: Part) -> Rows:
    return part.content, part.series


def _alone(part: Part) -> ModelTable:
    return ModelTable("", None, (part,))


def _batches(part: Part, frame: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    """Yield the batches of a query that gives each of a part's `size` rows."""
    for rows in spans(size, len(frame.collect_schema())):
        yield _alone(part).collect(frame.slice(rows.start, rows.stop - rows.start))


def _labelled_ids(table: ModelTable) -> Iterator[pl.DataFrame]:
    """Yield the ids whose truth isn't blank. That holds for tags too, whose empty set is written `[]`."""
    sized = [(part, _alone(part).length) for part in table.parts]

    def texts(*names: str) -> Iterator[pl.DataFrame]:
        for part, size in sized:
            yield from _batches(part, part.scan(names, labels_as_text=True), size)

    if TRUTH not in table.columns:
        return (batch.drop_nulls() for batch in texts("id"))
    blanks = ["", *_words_for_no_label(texts(TRUTH))]
    return (batch.filter(~pl.col(TRUTH).is_in(blanks)).select("id").drop_nulls() for batch in texts("id", TRUTH))


def _words_for_no_label(truths: Iterator[pl.DataFrame]) -> set[str]:
    """Return the `missing_words` of the whole column, whose distinct values may be as many as its rows."""
    words = set()
    for batch in truths:
        written = batch[TRUTH].drop_nulls().unique().to_list()
        if not missing_words([*written, min(MISSING_WORDS)]):  # so one of them would be an ordinary label here
            return set()
        words |= {label for label in written if label.casefold() in MISSING_WORDS}
    return words


def _drop_others(rows: pl.DataFrame, kept: pl.DataFrame, dropped: Sequence[Array]) -> None:
    others = rows.join(kept, on=KEY, how="anti")
    for (source,), of_source in others.partition_by("source", as_dict=True).items():
        places = of_source[PLACE].to_numpy()
        np.bitwise_or.at(dropped[source], places // 8, (1 << places % 8).astype(np.uint8))


def _without(work: WorkFolder, table: ModelTable, dropped: Mapping[Rows, Array]) -> ModelTable:
    def narrowed(part: Part) -> Part:
        if not (bits := dropped[_rows(part)]).any():
            return part
        entry = work.run(Step(_labelled, replace(part, columns={}), _alone(part).length, bits))
        return replace(part, content=entry.cache_key, data=entry)

    return replace(table, parts=tuple(map(narrowed, table.parts)))


def _labelled(part: Part, size: int, dropped: Array) -> Payload[None]:
    rows = part.data.table()
    if part.series is not None:
        rows = rows.filter(pl.col(SERIES) == part.series)

    def kept() -> Iterator[pl.DataFrame]:
        start = 0
        for batch in _batches(part, rows, size):
            bits = np.unpackbits(dropped[start // 8 :], count=start % 8 + len(batch), bitorder="little")
            yield batch.filter(pl.Series(bits[start % 8 :] == 0))
            start += len(batch)

    return Payload(None, batches=kept())
