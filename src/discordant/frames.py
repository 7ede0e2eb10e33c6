"""A caller's tables and arrays as sources."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted
from discordant.tasks.read.load import FrameSource


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_paths(value: Any) -> bool:
    return is_path(value) or (isinstance(value, list | tuple) and all(map(is_path, value)))


def _is_pandas(value: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def is_table(value: Any) -> bool:
    return (
        isinstance(value, pl.DataFrame | pl.LazyFrame)
        or _is_pandas(value, "DataFrame")
        or hasattr(value, "column_names")
    )


def table_source(table: Any, name: str, shown: str) -> FrameSource:
    if not is_table(table):
        raise InputError(f"{shown} must be a path, or a Polars, pandas or Arrow table, not {type(table).__name__}.")
    if _is_pandas(table, "DataFrame"):
        named_index = any(level is not None and level not in table.columns for level in table.index.names)
        table = table.reset_index() if named_index else table
        if len(set(map(str, table.columns))) < len(table.columns):
            raise InputError(f"{shown} has two columns of one name.", "Rename one.")
        table = [_column(str(title), values) for title, values in table.items()]
    frame = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
    return FrameSource(name, shown, frame)


def array_sources(arrays: Mapping[str, Any], column: str) -> list[FrameSource]:
    """A source for each array, whose rows pair by position."""
    return [FrameSource(name, name, _column(column, values, name).to_frame()) for name, values in arrays.items()]


def check_positions(arrays: Mapping[str, Any]) -> None:
    series = [(name, values) for name, values in arrays.items() if _is_pandas(values, "Series")]
    for name, values in series[1:]:
        if not values.index.equals(series[0][1].index):
            raise InputError(
                f"the pandas Series of {name} and {series[0][0]} have different indexes, so pairing them by position "
                "could pair different samples.",
                "Reindex one to the other, or pass tables with an id column.",
            )


def _column(name: str, values: Any, shown: str | None = None) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if _is_pandas(values, "Series") and values.dtype != object:
        return pl.Series(name, pl.from_pandas(values))
    if hasattr(values, "to_pylist"):  # Arrow
        return pl.Series(name, values)
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1:
        raise InputError(
            f"{shown or name} has {counted(array.ndim, 'dimension')}, but one label or score per sample is needed. "
            "Multi-label data is not supported yet.",
            "For class probabilities, pass the class of each row's argmax.",
        )
    if array.dtype != object:
        return pl.Series(name, array)
    # Mixed Python values keep their spelling, as in a CSV file; Polars would turn True into 1 beside a number.
    return pl.Series(name, [None if _is_gap(item) else str(item) for item in array], pl.String)


def _is_gap(item: Any) -> bool:
    return (
        item is None
        or type(item).__name__ in ("NAType", "NaTType")
        or (isinstance(item, float | np.floating) and item != item)
    )
