"""The truth's side of a field. Each kind of truth is in its module of `fields/`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Bools
from discordant.stats.streams import Stream


@dataclass(frozen=True)
class Truth:
    values: Stream[Array]  # a row for each sample
    classes: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class TruthField(ABC):
    name: ClassVar[str]  # of its array, in the index and in `Samples`

    def column(self, name: str, dtype: pl.DataType) -> pl.Expr:
        """How to read the column."""
        return pl.col(name)

    @abstractmethod
    def parse(self, column: Stream[pl.Series], place: str) -> Truth: ...

    def is_empty(self, values: Array, classes: Sequence[str]) -> Bools:
        return np.zeros(len(values), bool)

    @abstractmethod
    def read_as(self, column: Stream[pl.Series], place: str, classes: Sequence[str]) -> Stream[Array]:
        """Another file's `column`, by the truth's classes."""

    @abstractmethod
    def differs(self, theirs: Array, values: Array) -> Bools:
        """Where what `read_as` gave says otherwise than the truth's `values`."""

    @abstractmethod
    def restore(self, values: Array, classes: Sequence[str]) -> pl.Series:
        """A column that parses to these `values`."""
