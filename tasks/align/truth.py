"""The truth's side of a field. Each kind of truth is in its module of `fields/`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Bools, Ints
from discordant.stats.metrics.tag_sets import TagSets
from discordant.stats.streams import Stream

Values = TypeVar("Values", Array, TagSets)


@dataclass(frozen=True)
class Truth(Generic[Values]):
    """The parsed truth of all samples."""

    values: Stream[Values]  # a row for each sample
    classes: Sequence[str] = ()
    notes: Sequence[str] = ()
    named_tags: Sequence[str] = ()  # in order, where each has a column or a place in a list, be it used or not
    width: int = 1  # the most tags of a sample


@dataclass(frozen=True)
class TruthField(ABC, Generic[Values]):
    """One way to read the truth: as labels, numbers or sets of tags."""

    name: ClassVar[str]  # of its array, in the index and in `Samples`
    has_sets: ClassVar[bool] = False  # whether its values are `TagSets`

    def column(self, name: str, dtype: pl.DataType) -> pl.Expr:
        """Return the expression that reads the column."""
        return pl.col(name)

    @property
    def has_tag_columns(self) -> bool:
        """True if it was given as a column for each tag."""
        return False

    @abstractmethod
    def parse(self, column: Stream[pl.Series], place: str) -> Truth[Values]:
        """Parse the test set's column. `place` names its file in a message."""

    def is_empty(self, values: Values, classes: Sequence[str]) -> Bools:
        """Flag the samples that have no truth."""
        return np.zeros(len(values), bool)

    def members(self, values: Values) -> tuple[Ints, Ints]:
        """Return the sample and the code of each true class or tag."""
        return np.arange(len(values)), np.asarray(values)

    def digested(self, values: Values, truth: Truth[Values]) -> Iterable[Array]:
        """Give the bytes that stand for a part of the truth. Stored nights hold their digest, so they never change."""
        array = np.asarray(values)
        return [array.astype("<f8" if array.dtype.kind == "f" else "<i4")]

    @abstractmethod
    def read_as(self, column: Stream[pl.Series], place: str, classes: Sequence[str]) -> Stream[Values]:
        """Parse another file's `column`, by the truth's classes."""

    @abstractmethod
    def differs(self, theirs: Values, values: Values) -> Bools:
        """Flag the samples on which the result of `read_as` is not the truth's `values`."""

    @abstractmethod
    def restore(self, values: Values, classes: Sequence[str]) -> pl.Series:
        """Return a column that parses to these `values`."""
