"""The truth's side of a field. Each kind of truth is in its module of `fields/`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from discordant.stats.arrays import Array, Bools, Ints


@dataclass(frozen=True)
class Truth:
    values: Array  # a row for each sample
    empty: Ints  # the samples that have none
    classes: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class TruthField(ABC):
    name: ClassVar[str]  # of its array, in the index and in `Samples`

    def column(self, name: str, dtype: pl.DataType) -> pl.Expr:
        """How to read the column."""
        return pl.col(name)

    @abstractmethod
    def parse(self, column: pl.Series, place: str) -> Truth: ...

    @abstractmethod
    def differs(self, column: pl.Series, place: str, values: Array, classes: Sequence[str]) -> Bools:
        """Where another file's `column` says otherwise than the truth's `values`."""

    @abstractmethod
    def restore(self, values: Array, classes: Sequence[str]) -> pl.Series:
        """A column that parses to these `values`."""
