"""The align step: one model's rows become its fields' values for each sample of the index."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from discordant.configs.fields import EVERY_MODEL
from discordant.configs.reading import Reading
from discordant.stats.arrays import Array, Bools, take
from discordant.tasks.align.fields.base import Field, ModelRows, ModelSettings
from discordant.tasks.align.ids import (
    EXAMPLES,
    Match,
    lookalikes,
    match_rows,
    pick_rows,
    rounded_example,
    show_ids,
)
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import AlignedRun, Difference, MatchFacts, RunFacts
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import as_text


def align_tables(
    cache: Cache, index: Index, fields: Sequence[Field], reading: Reading, tables: Sequence[ModelTable]
) -> list[AlignedRun]:
    """Aligns `tables`, which are columns of the same rows, so that their ids are matched only once."""
    matched, runs = None, []
    for table in tables:
        label_map = reading.label_map.get(EVERY_MODEL, {}) | reading.label_map.get(table.model, {})
        settings = ModelSettings(label_map, reading.threshold_of(table.model))
        step = Step(_aligned, table, index, fields, settings)
        if (entry := cache.find(step)) is None:
            matched = matched or _match(table, index)
            entry = cache.keep(step, _aligned(table, index, fields, settings, matched))
        runs.append(AlignedRun(table, entry))
    return runs


def _aligned(
    table: ModelTable,
    index: Index,
    fields: Sequence[Field],
    settings: ModelSettings,
    matched: tuple[Match, MatchFacts] | None = None,
) -> Payload[RunFacts]:
    match, match_facts = matched or _match(table, index)
    parsed = {field.name: field.parse(ModelRows(table, index, match, settings)) for field in fields}
    arrays: dict[str, Array] = {"gaps": reduce(np.union1d, (each.gaps for each in parsed.values()))}
    for name, each in parsed.items():
        arrays |= {name: each.values, f"gaps/{name}": each.gaps}
        arrays |= {f"{name}/{part}": array for part, array in each.tables.items()}
    facts = RunFacts(match_facts, len(arrays["gaps"]), {name: each.facts for name, each in parsed.items()})
    return Payload(facts, arrays)


def _match(table: ModelTable, index: Index) -> tuple[Match, MatchFacts]:
    """How a table's rows match the index, and where its own truth and attributes say otherwise."""
    attributes = [name for name in index.columns if name in table.columns]
    truths = index.spec.truths[:1] if TRUTH in table.columns else []
    match, own = match_rows(table, index.entry), pl.DataFrame()
    if truths or attributes:
        frame = table.scan(*(TRUTH for _ in truths), *attributes)
        dtypes = frame.collect_schema()
        hashed = [as_text(pl.col(name), dtypes[name]).hash().alias(name) for name in attributes]
        own = table.collect(frame.select(*hashed, *(truth.column(TRUTH, dtypes[TRUTH]) for truth in truths)))
    differs: dict[str, Difference] = {}
    for name in attributes:
        differing = take(own[name].to_numpy(), match.source) != index.column(name).hash().to_numpy()
        differs |= _difference(name, differing, match, index)
    for truth in truths:
        column = own[TRUTH].gather(np.maximum(match.source, 0))
        differing = truth.differs(column, table.shown, index.entry.array(truth.name), index.classes)
        differs |= _difference(TRUTH, differing, match, index, column)
    if not len(match.outside):
        return match, MatchFacts(len(match.absent), 0, differs)
    outside, absent = pick_rows(table.scan("id"), match.outside)["id"].sort(), index.ids(match.absent)
    return match, MatchFacts(
        len(absent),
        len(outside),
        differs,
        outside_ids=show_ids(outside),
        outside_digest=digest_bytes([outside.hash().to_numpy()]),
        lookalikes=lookalikes(absent, outside) if len(absent) else None,
        rounded=(rounded_example(outside), rounded_example(absent)) if len(absent) else (None, None),
    )


def _difference(
    name: str, differing: Bools, match: Match, index: Index, own_truth: pl.Series | None = None
) -> dict[str, Difference]:
    rows = np.flatnonzero(differing & (match.source >= 0))
    if not len(rows):
        return {}
    example = None
    if own_truth is not None:
        own = own_truth[rows[:1]].to_frame().select(as_text(pl.first(), own_truth.dtype)).item()
        example = (own or "", index.show_truth(rows[:1]).item())
    return {name: Difference(len(rows), show_ids(index.ids(rows[:EXAMPLES]), len(rows)), example)}
