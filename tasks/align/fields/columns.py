"""A column of numbers that the user computed for each sample: a score, or a term of a ratio."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted
from discordant.stats.arrays import Array, Ints
from discordant.stats.metrics.base import ColumnRange
from discordant.stats.metrics.samples import Classes
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import FieldFacts, RunEntry
from discordant.tasks.read.columns import ATTRIBUTE, SCORE
from discordant.tasks.read.values import numbers


@dataclass(frozen=True)
class ColumnField(Field):
    column: str

    @property
    def name(self) -> str:
        return SCORE + self.column

    @property
    def title(self) -> str:
        return self.column

    def parse(self, rows: ModelRows) -> Parsed:
        values = rows.numbers(self.name, self.column) if self.name in rows.table.columns else self._of_test_set(rows)
        empty = np.isnan(values)
        values[empty] = 0
        given = values[~empty] if empty.any() and not empty.all() else values
        binary = bool(np.all((given == 0) | (given == 1)))
        facts = FieldFacts(ColumnRange(float(given.min()), float(given.max()), binary))
        return Parsed(values.astype(np.int8) if binary else values, np.flatnonzero(empty), facts)

    def _of_test_set(self, rows: ModelRows) -> Array:
        """A column that is the same for all models, such as a reference's length, may be in the labels file."""
        place = f'the column "{self.column}" of the labels'
        values = numbers(rows.index.column(ATTRIBUTE + self.column), place).copy()
        if empty := int(np.isnan(values).sum()):
            raise InputError(f"{place} is empty for {counted(empty, 'sample')}.", "Give each sample a value.")
        values[rows.match.absent] = np.nan
        return values

    def load(self, values: Array, classes: Classes, into: dict[str, Any]) -> None:
        into.setdefault("columns", {})[self.column] = values

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        return pl.Series(run.array(self.name)[rows], dtype=pl.Float64)

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {self.name: pl.Series(run.array(self.name, rows), dtype=pl.Float64)}

    def is_among(self, roles: Collection[str]) -> bool:
        return self.name in roles
