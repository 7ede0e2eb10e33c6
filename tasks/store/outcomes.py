"""`outcomes.parquet`: a night's per-sample results, from which it can be a baseline when its inputs are long gone.

Every later release must read this format. It has a row per sample of the test set, and the columns `id`, `label`,
`prediction/MODEL` and `score/SCORE/MODEL`, with `/RUN` after a model that has runs. In those names `%` and `/` are
written `%25` and `%2F`. Predictions are in the truth's labels; an empty one is no answer, and null is a missing sample.
"""

from collections.abc import Iterator, Sequence
from urllib.parse import unquote

import numpy as np
import polars as pl

from discordant.configs.nightly import Pin
from discordant.stats.arrays import Array
from discordant.tasks.align.match import AlignedRun
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.io.cache import Cache, Payload
from discordant.tasks.io.digests import digest, digest_bytes
from discordant.tasks.read.columns import ID, PREDICTION, SCORE
from discordant.tasks.read.model_table import ModelTable, Part
from discordant.tasks.store.record import OUTCOMES_FILE
from discordant.tasks.store.series import StoredNight

OUTCOMES = "outcomes"


def outcomes_table(aligned: AlignedModels) -> pl.DataFrame:
    index = aligned.index
    columns = [index.entry.table().select("id").collect().to_series()]
    if aligned.has_predictions:
        columns.append(_labels(index.classes, index.truth()).alias("label"))
    return pl.DataFrame(
        [*columns, *(column for series in aligned.series for column in _columns(series, index.classes))]
    )


def _columns(series: AlignedRun, classes: Sequence[str]) -> Iterator[pl.Series]:
    model_table, gaps = series.model_table, series.gaps()
    owner = [model_table.model] if model_table.run is None else [model_table.model, model_table.run]
    if model_table.has_predictions:
        codes = series.codes()
        column = _labels([*classes, "", *series.facts["strays"]], codes).alias(_name("prediction", *owner))
        yield column.scatter(gaps[codes[gaps] == len(classes)], None)
    for score in model_table.scores:
        values = series.score(score)
        column = pl.Series(_name("score", score, *owner), values, pl.Float64)
        yield column.scatter(gaps[values[gaps] == 0], None)


def _labels(names: Sequence[str], codes: Array) -> pl.Series:
    return pl.Series(names, dtype=pl.Enum(names)).gather(codes)


def _name(*parts: str) -> str:
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


def model_digests(aligned: AlignedModels) -> dict[str, str]:
    """For each model, a digest that changes just when its results do, whatever file they came in."""

    def of(series: AlignedRun) -> object:
        model_table = series.model_table
        answers = (
            (digest_bytes([series.codes().astype("<i4")]), series.facts["strays"])
            if model_table.has_predictions
            else ()
        )
        scores = {name: digest_bytes([series.score(name).astype("<f8")]) for name in model_table.scores}
        return model_table.run, answers, scores, digest_bytes([np.asarray(series.gaps(), "<i8")])

    return {
        model: digest(aligned.test_set, [of(aligned.series[place]) for place in places])
        for model, places in aligned.runs.items()
    }


def stored_tables(cache: Cache, night: StoredNight, models: Sequence[str], like: ModelTable) -> list[ModelTable]:
    """Some models of a stored night, named by their date, with those columns that the model table `like` has.

    They are copied to work files, since the night may be replaced while they are in use.
    """
    table = pl.scan_parquet(night.read(OUTCOMES_FILE))
    roles = [PREDICTION] * like.has_predictions + [SCORE + name for name in like.scores]
    held: dict[tuple[str, str | None], dict[str, str]] = {}
    for column in table.collect_schema().names():
        kind, *parts = map(unquote, column.split("/"))
        if parts:
            role = PREDICTION if kind == "prediction" else SCORE + parts.pop(0)
            held.setdefault((parts[0], parts[1] if parts[1:] else None), {})[role] = column

    model_tables = []
    for (model, run), columns in held.items():
        if model in models:
            names = [columns[role] for role in roles]
            rows = table.select("id", *names).filter(pl.any_horizontal(pl.col(names).is_not_null()))
            content = digest(night.record.files[OUTCOMES_FILE], names)
            entry = cache.find("stored", content) or cache.keep("stored", content, Payload(batches=[rows.collect()]))
            places = {role: place for place, role in enumerate([ID + "0", *roles])}
            part = Part(night.location(OUTCOMES_FILE), content, entry, places, ["id", *names])
            model_tables.append(ModelTable(str(Pin(model, night.date)), run, (part,)))
    return model_tables
