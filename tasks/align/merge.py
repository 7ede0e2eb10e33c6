"""The align step: a table's matched shards become its fields' values for each sample of the index."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.fields import EVERY_MODEL
from discordant.configs.reading import ReadOptions
from discordant.stats.arrays import Array, Bools, Ints, union
from discordant.stats.metrics.base import Kind
from discordant.stats.streams import Stream
from discordant.tasks.align.fields.base import Field, ModelRows, ModelSettings
from discordant.tasks.align.ids import EXAMPLES, refuse_mass_repeats
from discordant.tasks.align.index import Index
from discordant.tasks.align.match import Match, MatchedRows, match_shard
from discordant.tasks.align.runs import AlignedRun, Difference, MatchFacts, RunFacts
from discordant.tasks.align.shards import BATCH, ROW_GROUP
from discordant.tasks.align.values import set_arrays
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import as_text


class Bundle:
    """Tables that are columns of the same rows, so that their ids are matched only once."""

    cache_key = None  # a step learns nothing from it that its table and the index don't settle

    def __init__(
        self,
        tables: Sequence[ModelTable],
        index: Index,
        shards: Sequence[Sequence[ModelTable]] = (),
        matches: Sequence[Match] = (),
    ) -> None:
        """Where the index has several shards, those of each table must be given, and their `matches`."""
        self.tables, self.index = tables, index
        self._shards, self._matches = shards or [[table] for table in tables], matches
        self._facts: MatchFacts | None = None

    def rows(self, table: ModelTable, settings: ModelSettings) -> ModelRows:
        if not self._matches:
            (only,) = self.index.shards
            if table.length > self.index.size:
                refuse_mass_repeats(table)
            self._matches = [CacheEntry("", match_shard(table, only))]
        return ModelRows(table, self.index, self._shards[self.tables.index(table)], self._matches, settings)

    def facts(self, rows: ModelRows) -> MatchFacts:
        self._facts = self._facts or _match_facts(rows)
        return self._facts


def align_step(fields: Sequence[Field], reading: ReadOptions, bundle: Bundle, table: ModelTable) -> Step[RunFacts]:
    label_map = reading.label_map.get(EVERY_MODEL, {}) | reading.label_map.get(table.model, {})
    settings = ModelSettings(label_map, reading.threshold_of(table.model), reading.class_order, reading.trust_labels)
    return Step(_aligned, table, bundle.index, fields, settings, bundle)


def align_bundle(cache: Cache, fields: Sequence[Field], reading: ReadOptions, bundle: Bundle) -> list[AlignedRun]:
    own = copy(bundle)  # so that its matches are let go with this call
    return [AlignedRun(table, cache.run(align_step(fields, reading, own, table))) for table in own.tables]


def _aligned(
    table: ModelTable, index: Index, fields: Sequence[Field], settings: ModelSettings, bundle: Bundle
) -> Payload[RunFacts]:
    rows = bundle.rows(table, settings)
    match = bundle.facts(rows)
    parsed = {field.name: field.parse(rows) for field in fields}
    gaps = reduce(union, (each.gaps for each in parsed.values()))
    arrays: dict[str, Array | Iterable[Array]] = {"gaps": gaps}
    for field in fields:
        name, each = field.name, parsed[field.name]
        arrays |= set_arrays(name, each.values) if field.kind is Kind.TAGS else {name: each.values}
        arrays |= {f"gaps/{name}": each.gaps} | {f"{name}/{part}": array for part, array in each.tables.items()}
    own = [role for role in index.spec.carried if role in match.differs]
    differs = {role: each for role, each in match.differs.items() if role not in own or role in index.spec.grouping}
    field_facts = {name: each.facts for name, each in parsed.items()}
    facts = RunFacts(replace(match, differs=differs), len(gaps), field_facts, own)
    return Payload(facts, arrays, _carried(rows, own), ROW_GROUP)


def _carried(rows: ModelRows, roles: Sequence[str]) -> Iterator[pl.DataFrame]:
    for columns in zip(*map(rows.texts_in_order, roles), strict=True):
        yield from pl.DataFrame(columns).iter_slices(BATCH)


def _match_facts(rows: ModelRows) -> MatchFacts:
    """How a table's rows match the index, and where its own truth and attributes say otherwise."""
    facts, index = rows.check(), rows.index
    differs = {name: _attribute_difference(rows, name) for name in index.columns if name in rows.table.columns}
    if index.spec.truths and TRUTH in rows.table.columns:
        differs[TRUTH] = _truth_difference(rows)
    return replace(facts, differs={name: each for name, each in differs.items() if each})


def _attribute_difference(rows: MatchedRows, name: str) -> Difference | None:
    index = rows.index
    hashes = rows.column(name, lambda _, dtype: as_text(pl.first(), dtype).hash()).map(pl.Series.to_numpy)
    flags = (
        own != index.read(pl.col(name).hash(), span).to_numpy()
        for own, span in zip(rows.in_order(hashes, 0), rows.spans, strict=True)
    )
    count, first = _differing(rows, flags)
    return Difference(count, index.show_ids(first, count)) if count else None


def _truth_difference(rows: ModelRows) -> Difference | None:
    index, truth = rows.index, rows.index.spec.truths[0]
    column = rows.column(TRUTH, truth.column)
    read = truth.read_as(column, rows.table.shown, index.classes)
    theirs: Stream[Any] = rows.sets_in_order(read) if truth.has_sets else rows.in_order(read, 0)
    flags = (truth.differs(own, index.truth_values(truth, span)) for own, span in zip(theirs, rows.spans, strict=True))
    count, first = _differing(rows, flags)
    if not count:
        return None
    number = next(number for number, span in enumerate(index.shard_rows) if first[0] < span.stop)
    cell = column[number][rows.matches[number].array("source", first[:1] - index.shard_rows[number].start)]
    written = cell.to_frame().select(as_text(pl.first(), cell.dtype)).item()
    return Difference(count, index.show_ids(first, count), (written or "", index.show_truth(first[:1]).item()))


def _differing(rows: MatchedRows, flags: Iterable[Bools]) -> tuple[int, Ints]:
    """How many samples that the table has are flagged, and the first of them."""
    count, first = 0, []
    for part, (own, span) in enumerate(zip(flags, rows.spans, strict=True)):
        own[rows.absent_in(part)] = False
        found = np.flatnonzero(own)
        count += len(found)
        first.append(found[:EXAMPLES] + span.start)
    return count, np.concatenate(first)
