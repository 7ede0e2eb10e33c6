"""The align step: a table's matched shards become its fields' values for each sample of the index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.fields import EVERY_MODEL
from discordant.configs.reading import ReadOptions
from discordant.stats.arrays import Array, Bools, Ints, union
from discordant.stats.caching import cached_property
from discordant.stats.metrics.base import Kind
from discordant.stats.streams import Stream
from discordant.tasks.align.cuts import value_roles
from discordant.tasks.align.fields.base import Field, ModelRows, ModelSettings
from discordant.tasks.align.ids import EXAMPLES
from discordant.tasks.align.index import Index
from discordant.tasks.align.match import Match, MatchedRows, ShardMatch, match_shard
from discordant.tasks.align.runs import AlignedRun, Difference, MatchFacts, RunFacts
from discordant.tasks.align.shards import BATCH, ROW_GROUP
from discordant.tasks.align.values import set_arrays
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import PREDICTION, TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import as_text


@dataclass(frozen=True)
class Bundle:
    """Tables that are columns of the same rows, so that their ids are matched with the index only once."""

    index: Index
    fields: Sequence[Field]
    reading: ReadOptions
    tables: Sequence[ModelTable]
    shards: Sequence[Sequence[ModelTable]]  # of each table
    matched: Sequence[Match] = ()  # the results of `steps_ahead`

    cache_key = None  # a step learns nothing from it that its other arguments don't settle

    def steps_ahead(self, cache: Cache) -> list[Step[ShardMatch]]:
        """Return the matching that should run as tasks of its own, before the align step.

        A single shard is matched within that step, which spares a work file several times the size of its labels.
        """
        if len(self.index.shards) == 1 or all(cache.find(self.align_step(table)) for table in self.tables):
            return []
        return self._match_steps()

    @property
    def needs_ids(self) -> bool:
        """True if its shards have only hashes, and those didn't suffice."""
        return any(match.facts.needs_ids for match in self.matched)

    def align_step(self, table: ModelTable) -> Step[RunFacts]:
        """Return the step that aligns one of the tables."""
        reading, model = self.reading, table.model
        label_map = reading.label_map.get(EVERY_MODEL, {}) | reading.label_map.get(model, {})
        settings = ModelSettings(label_map, reading.threshold_of(model), reading.class_order, reading.trust_labels)
        return Step(_aligned, table, self.index, self.fields, settings, self)

    def _match_steps(self) -> list[Step[ShardMatch]]:
        roles, kinds = [value_roles(table) for table in self.tables], [field.kind for field in self.fields]
        only_labels = roles == [[PREDICTION]] and kinds == [Kind.LABEL]
        pairs = zip(self.shards[0], self.index.shards, strict=True)
        return [Step(match_shard, table, shard, only_labels) for table, shard in pairs]

    @cached_property
    def matches(self) -> Sequence[Match]:
        """The match of each shard."""
        return self.matched or [step.unkept() for step in self._match_steps()]

    @cached_property
    def facts(self) -> MatchFacts:
        """How the rows match the index, and where their truth and attributes say otherwise."""
        return _match_facts(MatchedRows(self.tables[0], self.index, self.shards[0], self.matches))


def align_bundle(cache: Cache, bundle: Bundle) -> list[AlignedRun]:
    """Align each table of a bundle."""
    bundle = replace(bundle)  # a copy, so that its matches are let go with this call
    return [AlignedRun(table, cache.run(bundle.align_step(table))) for table in bundle.tables]


def in_order_of(tables: Sequence[ModelTable], by_bundle: Iterable[Sequence[AlignedRun]]) -> list[AlignedRun]:
    """Return the runs of all bundles in the order of their `tables`."""
    by_name = {(run.model_table.model, run.model_table.run): run for runs in by_bundle for run in runs}
    return [by_name[table.model, table.run] for table in tables]


def _aligned(
    table: ModelTable, index: Index, fields: Sequence[Field], settings: ModelSettings, bundle: Bundle
) -> Payload[RunFacts]:
    match = bundle.facts
    rows = ModelRows(table, index, bundle.shards[bundle.tables.index(table)], bundle.matches, settings)
    parsed = {field.name: field.parse(rows) for field in fields}
    gaps = reduce(union, (found.gaps for found in parsed.values()))
    arrays: dict[str, Array | Iterable[Array]] = {"gaps": gaps}
    for field in fields:
        name, found = field.name, parsed[field.name]
        arrays |= set_arrays(name, found.values) if field.kind is Kind.TAGS else {name: found.values}
        arrays |= {f"gaps/{name}": found.gaps} | {f"{name}/{part}": array for part, array in found.tables.items()}
    carried = [role for role in index.spec.carried if role in match.differs]
    differs = {
        role: found for role, found in match.differs.items() if role not in carried or role in index.spec.grouping
    }
    field_facts = {name: found.facts for name, found in parsed.items()}
    facts = RunFacts(replace(match, differs=differs), len(gaps), field_facts, carried)
    return Payload(facts, arrays, _carried(rows, carried), ROW_GROUP)


def _carried(rows: MatchedRows, roles: Sequence[str]) -> Iterator[pl.DataFrame]:
    for columns in zip(*map(rows.texts_in_order, roles), strict=True):
        yield from pl.DataFrame(columns).iter_slices(BATCH)


def _match_facts(rows: MatchedRows) -> MatchFacts:
    """Return how a table's rows match the index, and where its own truth and attributes say otherwise."""
    facts, index = rows.check(), rows.index
    differs = {name: _attribute_difference(rows, name) for name in index.columns if name in rows.table.columns}
    if index.spec.truths and TRUTH in rows.table.columns:
        differs[TRUTH] = _truth_difference(rows)
    return replace(facts, differs={name: found for name, found in differs.items() if found})


def _attribute_difference(rows: MatchedRows, name: str) -> Difference | None:
    index = rows.index
    hashes = rows.column(name, lambda _, dtype: as_text(pl.first(), dtype).hash()).map(pl.Series.to_numpy)
    flags = (
        given != index.read(pl.col(name).hash(), span).to_numpy()
        for given, span in zip(rows.in_order(hashes, 0), rows.spans, strict=True)
    )
    count, first = _differing(rows, flags)
    return Difference(count, index.show_ids(first, count)) if count else None


def _truth_difference(rows: MatchedRows) -> Difference | None:
    index, truth = rows.index, rows.index.spec.truths[0]
    column = rows.column(TRUTH, truth.column)
    read = truth.read_as(column, rows.table.shown, index.classes)
    theirs: Stream[Any] = rows.sets_in_order(read) if truth.has_sets else rows.in_order(read, 0)
    flags = (
        truth.differs(given, index.truth_values(truth, span)) for given, span in zip(theirs, rows.spans, strict=True)
    )
    count, first = _differing(rows, flags)
    if not count:
        return None
    number = next(number for number, span in enumerate(index.shard_rows) if first[0] < span.stop)
    cell = column[number][rows.source(number)[first[:1] - index.shard_rows[number].start]]
    written = cell.to_frame().select(as_text(pl.first(), cell.dtype)).item()
    return Difference(count, index.show_ids(first, count), (written or "", index.show_truth(first[:1]).item()))


def _differing(rows: MatchedRows, flags: Iterable[Bools]) -> tuple[int, Ints]:
    """Count the flagged samples that the table has, and return the first of them too."""
    count, first = 0, []
    for part, (flagged, span) in enumerate(zip(flags, rows.spans, strict=True)):
        flagged[rows.absent_in(part)] = False
        found = np.flatnonzero(flagged)
        count += len(found)
        first.append(found[:EXAMPLES] + span.start)
    return count, np.concatenate(first)
