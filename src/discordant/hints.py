"""The types that the Python API takes. They name no type of pandas or Arrow, which a caller need not have."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl

from discordant.stats.metrics.custom import Metric


class HasColumns(Protocol):
    """A pandas or Arrow table."""

    @property
    def columns(self) -> Any: ...


class Array(Protocol):
    """A list, a NumPy or Arrow array, or a Series, with an entry for each sample."""

    def __len__(self) -> int: ...


Location: TypeAlias = str | PathLike[str]
Locations: TypeAlias = Location | Sequence[Location]
Table: TypeAlias = pl.DataFrame | pl.LazyFrame | HasColumns | Sequence[Mapping[Any, Any]]
Answers: TypeAlias = Locations | Table | Mapping[Any, Location | Table | Mapping[Any, Any] | Array]

Name: TypeAlias = str | float | np.generic  # of a column, a model or a class, any of which may be a number
Names: TypeAlias = Name | Iterable[Name]
Column: TypeAlias = Name | Array | Mapping[str, Array]
Columns: TypeAlias = Column | Iterable[Name | Array]
Metrics: TypeAlias = str | Metric | Iterable[str | Metric]
