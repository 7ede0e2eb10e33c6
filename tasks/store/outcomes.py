"""`outcomes.parquet`: a night's per-sample results, from which it can be a baseline when its inputs are long gone.

Every later release must read this format. It has a row per sample of the test set, and the columns `id`, `label` and
`attribute/NAME`; then `prediction/MODEL`, `probability/CLASS/MODEL` and `score/SCORE/MODEL`, with `/RUN` after a model
that has runs. In those names `%` and `/` are written `%25` and `%2F`, and the positive class's is empty. Predictions
are in the truth's labels; an empty one is no answer, and null is a missing value.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import polars as pl

from discordant.configs.nightly import Pin
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.runs import LABEL, AlignedRun
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest, digest_bytes
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import ATTRIBUTE, ID, PREDICTION, TRUTH
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.model_table import ModelTable, Part
from discordant.tasks.store.record import OUTCOMES_FILE
from discordant.tasks.store.series import StoredNight

OUTCOMES = "outcomes"
Owner = tuple[str, str | None]  # a model and its run


def outcomes_table(aligned: AlignedModels) -> pl.DataFrame:
    index = aligned.index
    columns = {"id": index.entry.table().select("id").collect().to_series()}
    if index.spec.truths:
        columns["label"] = index.restore_truth()
    columns |= {_name(role): index.column(role) for role in index.columns if role.startswith(ATTRIBUTE)}
    for run in aligned.series:
        columns |= dict(_columns(run, aligned))
    return pl.DataFrame(columns)


def _columns(run: AlignedRun, aligned: AlignedModels) -> Iterator[tuple[str, pl.Series]]:
    table = run.model_table
    owner = [table.model] if table.run is None else [table.model, table.run]
    # Where a prediction is read as a label and as a number, the label comes last and so is kept: it gives both.
    for field in sorted(aligned.fields, key=lambda field: field.name == LABEL):
        gaps = run.entry.array(f"gaps/{field.name}")
        rows = pl.int_range(aligned.index.size, eager=True).scatter(gaps, None)
        for role, column in field.store(run.entry, aligned.index, slice(None)).items():
            yield _name(role, *owner), column.gather(rows) if len(gaps) else column


def _name(role: str, *owner: str) -> str:
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (*role.split(":", 1), *owner))


def attribute_column(name: str) -> str:
    return _name(ATTRIBUTE + name)


def model_columns(names: Sequence[str]) -> dict[Owner, dict[str, str]]:
    """Each stored run's columns, by their roles in a model table."""
    held: dict[Owner, dict[str, str]] = {}
    for column in names:
        kind, *parts = map(unquote, column.split("/"))
        if parts and f"{kind}:" != ATTRIBUTE:
            role = PREDICTION if kind == PREDICTION else f"{kind}:{parts.pop(0)}"
            held.setdefault((parts[0], parts[1] if parts[1:] else None), {})[role] = column
    return held


def model_digests(aligned: AlignedModels) -> dict[str, str]:
    """For each model, a digest that changes just when its results do, whatever file they came in."""

    def of(run: AlignedRun) -> object:
        digests = {field.title: field.digest(run.entry) for field in aligned.fields if field.name != LABEL}
        answers = next((field.digest(run.entry) for field in aligned.fields if field.name == LABEL), ())
        return run.model_table.run, answers, digests, digest_bytes([np.asarray(run.gaps(), "<i8")])

    return {
        model: digest(aligned.test_set, [of(aligned.series[place]) for place in places])
        for model, places in aligned.runs.items()
    }


def fields_not_kept(night: StoredNight, fields: Sequence[Field]) -> list[str]:
    names = list(pl.read_parquet_schema(night.read(OUTCOMES_FILE)))
    roles = next(iter(model_columns(names).values()))
    return [field.title.strip() for field in fields if not field.is_among(roles)]


def stored_tables(cache: Cache, night: StoredNight, models: Sequence[str]) -> list[ModelTable]:
    """Some models of a stored night, named by their date."""
    content = night.read(OUTCOMES_FILE)
    held = model_columns(list(pl.read_parquet_schema(content)))
    names = [name for (model, _), own in held.items() if model in models for name in own.values()]
    source = FrameSource("", night.location(OUTCOMES_FILE), pl.read_parquet(content, columns=["id", *names]))
    return [replace(table, model=str(Pin(table.model, night.date))) for table in restore_models(cache, source)]


def restore_models(cache: Cache, outcomes: FrameSource) -> list[ModelTable]:
    """The models of a table of outcomes, in order."""
    held = model_columns(outcomes.frame.columns)
    tables = [ModelTable(*owner, (_part(cache, outcomes, columns, sparse=True),)) for owner, columns in held.items()]
    return sorted(tables, key=lambda table: table.model)


def restore_labels(cache: Cache, outcomes: FrameSource) -> ModelTable:
    """Its ids, truth and attributes, as a labels file would give them."""
    names = outcomes.frame.columns
    columns = {unquote(name.replace("/", ":", 1)): name for name in names if name.startswith("attribute/")}
    if "label" in names:
        columns[TRUTH] = "label"
    return ModelTable("", None, (_part(cache, outcomes, columns, sparse=False),))


def _part(cache: Cache, outcomes: FrameSource, columns: Mapping[str, str], sparse: bool) -> Part:
    """Copied to a work file, since a night may be replaced while it is in use. If `sparse`, empty rows are absent."""
    names = list(columns.values())
    rows = outcomes.frame.select("id", *names)
    if sparse:
        rows = rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))
    entry = cache.run(Step(_stored, FrameSource("", "", rows)))
    places = {role: place for place, role in enumerate([ID + "0", *columns])}
    return Part(outcomes.shown, entry.cache_key, entry, places, ["id", *names])


def _stored(rows: FrameSource) -> Payload[None]:
    return Payload(None, batches=[rows.frame])
