"""`outcomes.parquet`: a night's per-sample results, from which it can be a baseline when its inputs are long gone.

Every later release must read this format. It has a row per sample of the test set, and the columns `id`, `label` and
`attribute/NAME`; then `prediction/MODEL`, `probability/CLASS/MODEL` and `score/SCORE/MODEL`, with `/RUN` after a model
that has runs. In those names `%` and `/` are written `%25` and `%2F`, and the positive class's is empty. Predictions
are in the truth's labels; an empty one is no answer, and null is a missing value. A carried column that differs by
model is also there as `carried/NAME/MODEL`. `fingerprint` tells samples of one id apart, where the input does.
"""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from discordant.configs.nightly import Pin
from discordant.stats.arrays import Ints, spans
from discordant.stats.position_bias import PositionBias
from discordant.tasks.align.carried import differing_columns, own_values
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.index import Index
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.runs import LABEL, AlignedRun
from discordant.tasks.io.backend import OUTCOMES_FILE
from discordant.tasks.io.cache import Cache, Step, WorkFolder
from discordant.tasks.io.digests import digest, digest_bytes
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, ID, PREDICTION, TRUTH
from discordant.tasks.read.model_table import ModelTable, Part
from discordant.tasks.read.preferences import WinRates
from discordant.tasks.read.tag_columns import TagLabels
from discordant.tasks.store.copies import NightCopy, Outcomes
from discordant.tasks.store.series import DamagedNightError, Store, StoredNight

ROW_GROUP = 2**18
CARRIED = "carried:"
Owner = tuple[str, str | None]  # a model and its run


def write_outcomes(aligned: AlignedModels, path: Path) -> None:
    """Write every model's per-sample results to `path`."""
    from pyarrow import parquet  # Polars can't add rows to a file

    tables = (batch.rechunk().to_arrow() for batch in _batches(aligned))
    first = next(tables)
    repetitive = [column.name for column in first.schema if column.name != "id" and column.type != "double"]
    with (
        path.open("wb") as file,  # by Python, which reports a full disk as such
        parquet.ParquetWriter(file, first.schema, compression="zstd", use_dictionary=repetitive) as writer,
    ):
        for table in chain([first], tables):
            writer.write_table(table, ROW_GROUP)


def _batches(aligned: AlignedModels) -> Iterator[pl.DataFrame]:
    index = aligned.index
    # Where a prediction is read as a label and as a number, the label comes last and so is kept: it gives both.
    fields = sorted(aligned.fields, key=lambda field: field.name == LABEL)
    stored = [_StoredField(run, field) for run in aligned.series for field in fields]
    differing = sorted(differing_columns(aligned.series))
    carried = [(run, role) for run in aligned.series for role in differing if role in run.model_table.columns]
    width = len(index.columns) + len(carried)
    width += sum(len(stored_field.field.store(stored_field.run.entry, index, slice(0, 1))) for stored_field in stored)
    for span in index.spans():
        table = index.table(span)
        for piece in spans(len(table), width):
            rows = slice(span.start + piece.start, span.start + piece.stop)
            ids, *others = table[piece].get_columns()
            columns = {"id": ids}
            if index.spec.truths:
                columns["label"] = index.restore_truth(rows)
            for role, column in zip(index.columns, others, strict=True):
                if role.startswith(ATTRIBUTE) or role == FINGERPRINT:
                    columns[_name(role)] = column
            for stored_field in stored:
                columns |= stored_field.next_columns(index, rows)
            for run, role in carried:
                name = _name(CARRIED + role.removeprefix(ATTRIBUTE), *_owner(run))
                columns[name] = own_values(run, index, role, rows)
            yield pl.DataFrame(columns)


def _owner(run: AlignedRun) -> list[str]:
    table = run.model_table
    return [table.model] if table.run is None else [table.model, table.run]


class _StoredField:
    """One field of one run, taken from its first sample to its last."""

    def __init__(self, run: AlignedRun, field: Field) -> None:
        self.run, self.field = run, field
        self._gaps_passed = 0

    def next_columns(self, index: Index, rows: slice) -> dict[str, pl.Series]:
        columns = self.field.store(self.run.entry, index, rows)
        if len(gaps := self._next_gaps(rows)):
            kept = pl.int_range(rows.stop - rows.start, eager=True).scatter(gaps - rows.start, None)
            columns = {role: column.gather(kept) for role, column in columns.items()}
        return {_name(role, *_owner(self.run)): column for role, column in columns.items()}

    def _next_gaps(self, rows: slice) -> Ints:
        """Return the samples among `rows` that lack a value. Gaps are in order, and no more than the rows."""
        candidates = slice(self._gaps_passed, self._gaps_passed + rows.stop - rows.start)
        following = self.run.entry.array(f"gaps/{self.field.name}", candidates)
        gaps: Ints = following[following < rows.stop]
        self._gaps_passed += len(gaps)
        return gaps


def _name(role: str, *owner: str) -> str:
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (*role.split(":", 1), *owner))


def attribute_column(name: str) -> str:
    """Return the name under which a column of the samples is stored."""
    return _name(ATTRIBUTE + name)


def model_columns(names: Sequence[str]) -> dict[Owner, dict[str, str]]:
    """Return each stored run's columns, by their roles in a model table."""
    held: dict[Owner, dict[str, str]] = {}
    for column in names:
        kind, *parts = map(unquote, column.split("/"))
        if parts and f"{kind}:" != ATTRIBUTE:
            role = PREDICTION if kind == PREDICTION else f"{kind}:{parts.pop(0)}"
            role = ATTRIBUTE + role.removeprefix(CARRIED) if role.startswith(CARRIED) else role
            held.setdefault((parts[0], parts[1] if parts[1:] else None), {})[role] = column
    return held


def model_digests(aligned: AlignedModels) -> dict[str, str]:
    """Return for each model a digest that changes just when its results do, whatever file they came in."""

    def of(run: AlignedRun) -> object:
        digests = {field.title: field.digest(run.entry) for field in aligned.fields if field.name != LABEL}
        answers = next((field.digest(run.entry) for field in aligned.fields if field.name == LABEL), ())
        return run.model_table.run, answers, digests, digest_bytes([np.asarray(run.gaps(), "<i8")])

    return {
        model: digest(aligned.test_set, [of(aligned.series[place]) for place in places])
        for model, places in aligned.runs.items()
    }


def fetch_outcomes(work: WorkFolder, night: StoredNight) -> Outcomes:
    """Copy a stored night's outcomes, and check them."""
    copy = NightCopy(work, night.blocks(OUTCOMES_FILE), night.record.files[OUTCOMES_FILE])
    return Outcomes(night.location(OUTCOMES_FILE), [copy], copy.schema.names())


def stored_models(work: WorkFolder, store: Store, date: dt.date) -> list[str]:
    """Return the models whose results a night holds, even if its record is damaged."""
    with suppress(DamagedNightError):
        night = store.night(date)
        return list(night.facts.models) if night else []
    commit = store.backend.find(date)
    blocks = store.backend.blocks(f"{commit.folder}/{OUTCOMES_FILE}") if commit else ()
    try:
        columns = NightCopy(work, blocks, digest="").schema.names()
    except pl.exceptions.PolarsError:
        return []
    return sorted({model for model, _ in model_columns(columns)})


def fields_not_kept(outcomes: Outcomes, fields: Sequence[Field]) -> list[str]:
    """Return the titles of those fields that the outcomes lack."""
    roles = next(iter(model_columns(outcomes.columns).values()))
    return [field.title.strip() for field in fields if not field.is_among(roles)]


def of_models(columns: Sequence[str], models: Sequence[str]) -> list[str]:
    """Return the columns without other models', or the models' own carried ones, which only some nights may have."""
    others = {
        name
        for (model, _), roles in model_columns(columns).items()
        for role, name in roles.items()
        if model not in models or role.startswith(ATTRIBUTE)
    }
    return [name for name in columns if name not in others and name != FINGERPRINT]


def stored_tables(cache: Cache, outcomes: Outcomes, night: StoredNight, models: Sequence[str]) -> list[ModelTable]:
    """Return some models of a stored night, named by their date."""
    held = model_columns(outcomes.columns)
    # A night's only model has no others to differ from, so what it carried was stored as the samples' attributes.
    shared = _attribute_columns(outcomes) if len(held) == 1 else {}
    wanted = {owner: roles | shared for owner, roles in held.items() if owner[0] in models}
    columns = dict.fromkeys(["id", *(name for roles in wanted.values() for name in roles.values())])
    tables = _model_tables(cache, replace(outcomes, columns=list(columns)), wanted, night)
    return [replace(table, model=str(Pin(table.model, night.date)), levels=()) for table in tables]


def restore_tables(cache: Cache, outcomes: Outcomes, night: StoredNight | None) -> tuple[list[ModelTable], ModelTable]:
    """Return the outcomes' models in order, and their ids, truth and attributes as a labels file would give them."""
    shared = {role: name for role, name in ((TRUTH, "label"), (FINGERPRINT, FINGERPRINT)) if name in outcomes.columns}
    columns = _attribute_columns(outcomes) | shared
    has_tags = any(night.schema.get("label") == pl.List for night in outcomes.nights)
    part = _part(cache.run(Step(_stored, outcomes)), outcomes.shown, columns, sparse=False)
    labels = (TagLabels if has_tags else ModelTable)("", None, (part,))
    models = _model_tables(cache, outcomes, model_columns(outcomes.columns), night)
    return _with_opponents(models, night) if night else models, labels


def _with_opponents(tables: list[ModelTable], night: StoredNight) -> list[ModelTable]:
    """Give win rates their opponent, and the judge's bias as it was measured: the single judgements aren't stored."""
    if "preferences.parquet" not in night.record.files:
        return tables
    opponents, bias = dict(night.table("preferences").select("model", "opponent").rows()), None
    if "position_bias.parquet" in night.record.files:
        bias = PositionBias(**night.table("position_bias").row(0, named=True))
    return [WinRates(**vars(table), opponent=opponents.get(table.model), bias=bias) for table in tables]


def _model_tables(
    cache: Cache, outcomes: Outcomes, held: Mapping[Owner, Mapping[str, str]], night: StoredNight | None
) -> list[ModelTable]:
    entry, recorded = cache.run(Step(_stored, outcomes)), night.record.data.models if night else {}
    tables = []
    for owner, roles in held.items():
        table, facts = ModelTable(*owner, (_part(entry, outcomes.shown, roles, sparse=True),)), recorded.get(owner[0])
        tables.append(replace(table, levels=tuple(facts.levels), doubt=facts.doubt) if facts else table)
    return sorted(tables, key=lambda table: table.model)


def _attribute_columns(outcomes: Outcomes) -> dict[str, str]:
    return {unquote(name.replace("/", ":", 1)): name for name in outcomes.columns if name.startswith("attribute/")}


@dataclass(frozen=True)
class _StoredColumns:
    entry: CacheEntry[None]
    names: Sequence[str]
    sparse: bool  # whether empty rows are absent

    def table(self) -> pl.LazyFrame:
        rows = self.entry.table().select(pl.selectors.by_name(self.names))
        answers = pl.exclude("id", "^(attribute|carried)/(?s:.*)$")
        return rows.filter(pl.any_horizontal(answers.is_not_null())) if self.sparse else rows


def _part(entry: CacheEntry[None], shown: str, columns: Mapping[str, str], sparse: bool) -> Part:
    """Return some stored columns as a part of a model table."""
    header = ["id", *columns.values()]
    places = {role: place for place, role in enumerate([ID + "0", *columns])}
    return Part(shown, digest(entry.cache_key, header, sparse), _StoredColumns(entry, header, sparse), places, header)


def _stored(outcomes: Outcomes) -> Payload[None]:
    return Payload(None, batches=outcomes.batches())
