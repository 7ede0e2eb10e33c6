"""A column of numbers that the user computed for each sample: a score, or a term of a ratio."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted
from discordant.stats.arrays import Array, Floats, Ints
from discordant.stats.metrics.base import ColumnRange
from discordant.stats.metrics.samples import Classes
from discordant.stats.streams import Stream
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed, with_zeros
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import FieldFacts, RunEntry
from discordant.tasks.read.columns import ATTRIBUTE, SCORE
from discordant.tasks.read.values import numbers_in


@dataclass(frozen=True)
class ColumnField(Field):
    """A named column of numbers."""

    column: str

    @property
    def name(self) -> str:
        return SCORE + self.column

    @property
    def title(self) -> str:
        return self.column

    def parse(self, rows: ModelRows) -> Parsed:
        is_own = self.name in rows.table.columns
        given = (rows.numbers_of(self.name, self.column) if is_own else self._of_test_set(rows)).kept()
        held, (values, gaps) = ColumnRange.of(given) or ColumnRange(0.0, 0.0, binary=True), with_zeros(given)
        return Parsed(values.map(lambda part: part.astype(np.int8)) if held.binary else values, gaps, FieldFacts(held))

    def _of_test_set(self, rows: ModelRows) -> Stream[Floats]:
        """Read the column from the labels file, where one that all models share may be."""
        place, read = f'the column "{self.column}" of the labels', pl.col(ATTRIBUTE + self.column)
        column = numbers_in(Stream.of(rows.spans).map(lambda span: rows.index.read(read, span)), place).kept()
        if empty := sum(int(np.isnan(part).sum()) for part in column):
            raise InputError(f"{place} is empty for {counted(empty, 'sample')}.", "Give each sample a value.")

        def where_present(part: int) -> Floats:
            values = column[part].copy()
            values[rows.absent_in(part)] = np.nan
            return values

        return Stream(len(column), where_present)

    def load(self, values: Array, classes: Classes, into: dict[str, Any]) -> None:
        into.setdefault("columns", {})[self.column] = values

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        return pl.Series(run.array(self.name, rows), dtype=pl.Float64)

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {self.name: pl.Series(run.array(self.name, rows), dtype=pl.Float64)}

    def is_among(self, roles: Collection[str]) -> bool:
        return self.name in roles
