"""Columns that no setting names: those that may mark dependent samples, such as `user_id`, or name slices."""

import re
from collections.abc import Sequence

import polars as pl

from discordant.configs.compare import TestOptions
from discordant.configs.reading import ReadOptions
from discordant.tasks.read.column_search import first_rows
from discordant.tasks.read.columns import ATTRIBUTE, ID, PANDAS_INDEX, SPARE, TRUTH, Layout
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.table import Table, column_key
from discordant.tasks.read.tag_columns import TAG

_PLAIN = (
    "user patient session conversation dialog dialogue thread customer client account participant respondent speaker "
    "author student household family device site hospital clinic school cluster"
)
# Without "id" these name a topic, or hold a whole text.
_WITH_ID = (
    "subject member visitor person chat visit encounter study case group doc document passage article context story "
    "question prompt query problem video episode scene recording"
)
_NAMES = (
    *(name + ending for name in _PLAIN.split() for ending in ("", "_id", "id", ".id", "_name", "name")),
    *(name + ending for name in _WITH_ID.split() for ending in ("_id", "id", ".id")),
    "qid",
)
UNIT_NAMES = tuple(parent + name for parent in ("", "metadata.", "meta.") for name in _NAMES)
LONGEST_NAME = 128


def unit_columns(layout: Layout, table: Table, names: Sequence[str]) -> dict[str, int]:
    """Return the places of those of the named columns that have no other role, or are one part of a longer id."""
    places = {column_key(table.columns[place]): place for place in _free_places(layout, table)}
    if not places:
        return {}
    return _only_short(table, {ATTRIBUTE + name: places[key] for name in names if (key := column_key(name)) in places})


def spare_roles(layout: Layout, table: Table) -> dict[str, int]:
    """Return the places of all other columns that could name slices, and of the truth."""
    named = {place for role, place in layout.shared.items() if role.startswith(ATTRIBUTE)}
    truth = [place for role, place in layout.shared.items() if role.startswith((TRUTH, TAG))]
    names = {place: table.columns[place] for place in sorted({*_free_places(layout, table), *truth} - named)}
    usable = {place: name for place, name in names.items() if table.columns.count(name) == 1}
    return _only_short(
        table, {SPARE + name: place for place, name in usable.items() if not PANDAS_INDEX.fullmatch(name)}
    )


def _free_places(layout: Layout, table: Table) -> list[int]:
    ids = [place for role, place in layout.shared.items() if role.startswith(ID)]
    taken: set[int | None] = {place for role, place in layout.shared.items() if not role.startswith((ATTRIBUTE, ID))}
    taken |= {*layout.naming, *(place for columns in layout.wide.values() for place in columns.values())}
    if len(ids) == 1 or table.known:
        taken.update(ids)
    return [place for place in range(len(table.columns)) if place not in taken]


def _only_short(table: Table, found: dict[str, int]) -> dict[str, int]:
    starts = first_rows(table, list(found.values()))
    return {role: found[role] for role, start in zip(found, starts, strict=True) if holds_names(start)}


def holds_names(cells: pl.Series) -> bool:
    """Tell whether all cells are short, as ids are. A column `user` or `conversation` may hold what was said."""
    return not (cells.str.len_chars() > LONGEST_NAME).any()


# Topics are often fixed parts of a test set, and no sample of all topics.
_TOPIC = re.compile(r"(sub)?(task|set|ject|category|topic)|bench(mark)?|data_?set|src|source|domain|lang(uage)?|split")


def unit_names(reading: ReadOptions, testing: TestOptions) -> list[str]:
    """Return the names of the columns that would be tested, if a table had them."""
    if testing.cluster or testing.no_cluster:
        return []
    parts = reading.id_column if len(reading.id_column) > 1 else []
    names = dict.fromkeys([*UNIT_NAMES, *(key for key in map(column_key, parts) if not _TOPIC.fullmatch(key))])
    # A gated slice is a fixed part too: as a single cluster, it could never be checked.
    gated = [entry.partition("=")[0] for entry in testing.gate_slice]
    strata = [column_key(name) for name in (reading.benchmark, testing.average_over, *gated) if name]
    return [name for name in names if name not in strata]


def units_among(
    reading: ReadOptions, testing: TestOptions, labels: ModelTable | None, models: Sequence[ModelTable]
) -> list[str]:
    """Return those of `unit_names` that the labels have, or every model's table."""
    held = _common_roles(labels, models)
    return [name for name in unit_names(reading, testing) if ATTRIBUTE + name in held]


def spare_among(labels: ModelTable | None, models: Sequence[ModelTable]) -> list[str]:
    """Return the roles of the spare columns that the labels have, or every model's table."""
    return sorted(role for role in _common_roles(labels, models) if role.startswith(SPARE))


def _common_roles(labels: ModelTable | None, models: Sequence[ModelTable]) -> set[str]:
    return set.intersection(*(set(table.columns) for table in models)) | set(labels.columns if labels else ())
