"""A caller's tables and arrays as sources."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.tasks.read.columns import USUAL_NAMES
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.table import column_key
from discordant.tasks.read.values import natural_order


def is_path(value: Any) -> bool:
    """Return whether the value is one path."""
    return isinstance(value, str | os.PathLike)


def is_paths(value: Any) -> bool:
    """Return whether the value is a path, or a list or tuple of paths."""
    return is_path(value) or (isinstance(value, list | tuple) and all(map(is_path, value)))


def is_pandas(value: Any, kind: str) -> bool:
    """Return whether the value is of this class of pandas, without importing pandas."""
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def is_table(value: Any) -> bool:
    """Return whether the value is a Polars, pandas or Arrow table, or a list of records."""
    return (
        isinstance(value, pl.DataFrame | pl.LazyFrame)
        or is_pandas(value, "DataFrame")
        or hasattr(value, "column_names")  # Arrow
        or _is_records(value)
    )


def _is_records(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(row, Mapping) for row in value)


def has_ids(value: Any) -> bool:
    """Return whether the value is of a kind whose rows can have ids: a path, a table or a dict."""
    return is_path(value) or is_table(value) or isinstance(value, Mapping)


def is_array(value: Any) -> bool:
    """Return whether the value is a sequence without ids, whose rows pair by position."""
    if is_path(value) or is_table(value) or isinstance(value, Mapping | Set):
        return False
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def memory_source(value: Any, name: str, shown: str, column: str, id_columns: Sequence[str]) -> FrameSource:
    """Return a table, a dict by id or an array as a source. Bare values become `column`."""
    if is_table(value):
        return table_source(value, name, shown)
    if isinstance(value, Mapping):
        return _dict_source(value, name, shown, column, id_columns)
    return FrameSource(shown, shown, as_column(value, shown).alias(column).to_frame())


def table_source(table: Any, name: str, shown: str) -> FrameSource:
    """Return a table in memory as a source for the readers, or refuse what is no table."""
    if not is_table(table):
        raise InputError(
            f"{shown} must be a path, a list of dicts, or a Polars, pandas or Arrow table, not {type(table).__name__}."
        )
    if _is_records(table):
        rows = [dict(_fields(row)) for row in table]
        titles = dict.fromkeys(title for row in rows for title in row)
        table = [as_column([row.get(title) for row in rows], title) for title in titles]
    if is_pandas(table, "DataFrame"):
        if any(level is not None and level not in table.columns for level in table.index.names):
            table = table.reset_index()
        if len(set(map(str, table.columns))) < len(table.columns):
            raise InputError(f"{shown} has two columns of one name.", "Rename one.")
        table = [as_column(values, str(title)) for title, values in table.items()]
    frame = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
    return FrameSource(name, shown, frame)


def _fields(row: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Name nested fields with dots, as in a JSON file."""
    for key, value in row.items():
        if isinstance(value, Mapping):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _dict_source(
    values: Mapping[Any, Any], name: str, shown: str, column: str, id_columns: Sequence[str]
) -> FrameSource:
    """Read a dict by id of values, which become `column`, or of rows. A dict of columns is known by its id column."""
    id_keys = {column_key(title) for title in id_columns or USUAL_NAMES["id_column"]}
    if any(column_key(str(key)) in id_keys for key in values) and all(map(is_array, values.values())):
        if len({len(cells) for cells in values.values()}) > 1:
            raise InputError(f"the columns of {shown} differ in length.", "Give each a value for every id.")
        return FrameSource(name, shown, pl.DataFrame([as_column(cells, str(key)) for key, cells in values.items()]))
    if not values:
        raise InputError(f"{shown} is an empty dict.", "Give a value for each id.")
    titles, rows = id_columns or ["id"], []
    for key, value in values.items():
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) != len(titles):
            raise InputError(
                f"{shown} has the key {key!r}, but an id has {counted(len(titles), 'part')}.",
                "Name each part of the keys in id_column.",
            )
        rows.append(
            {**(value if isinstance(value, Mapping) else {column: value}), **dict(zip(titles, parts, strict=True))}
        )
    return table_source(rows, name, shown)


def check_positions(given: Mapping[str, Any]) -> None:
    """Refuse to pair pandas objects by position if their indexes differ."""
    indexed = [
        (name, value.index)
        for name, value in given.items()
        if is_pandas(value, "Series") or is_pandas(value, "DataFrame")
    ]
    for name, index in indexed[1:]:
        first_name, first_index = indexed[0]
        if not index.equals(first_index):
            raise InputError(
                f"{name} and {first_name} have different indexes in pandas, so pairing them by position could pair "
                "different samples.",
                "Reindex one to the other, or pass tables with an id column.",
            )


def check_class_order(labels: Any, column: pl.Series, shown: str) -> None:
    """Refuse text labels that sort differently as text and as numbers.

    A 2-D array's columns are read in the classes' order, with 2 before 10. scikit-learn puts "10" before "2".
    """
    as_text = sorted(column.drop_nulls().unique().cast(pl.String))
    as_read = sorted(as_text, key=natural_order)
    if as_text != as_read and any(isinstance(label, str) for label in np.asarray(labels)):
        raise InputError(
            f"the labels are text, so the columns of {shown} could be in the order {listed(as_text)}, as scikit-learn "
            f"has them, or {listed(as_read)}.",
            'Pass tables whose columns are named by class, with probability_column="*" and align="position".',
        )


def as_column(values: Any, name: str) -> pl.Series:
    """Return one cell for each sample. The rows of a 2-D array, and lists or sets in a list, become lists."""
    if isinstance(values, pl.Series):
        return _with_list_cells(values.alias(name))
    if is_pandas(values, "Series") and values.dtype != object:
        return pl.Series(name, pl.from_pandas(values))
    if hasattr(values, "to_pylist"):  # Arrow
        return _with_list_cells(pl.Series(name, values))
    if isinstance(values, list | tuple):
        return _from_objects(values, name)
    array = np.asarray(values)
    if array.ndim not in (1, 2):
        raise InputError(
            f"{name} has {counted(array.ndim, 'dimension')}, but one row for each sample is needed.",
            "Pass labels or scores, or a 2-D array with a column for each class.",
        )
    if array.shape[1:] == (1,):  # as many models return a single output
        array = array[:, 0]
    if array.dtype == object:
        return _from_objects(array.tolist(), name)
    return _with_list_cells(pl.Series(name, array))


def _with_list_cells(column: pl.Series) -> pl.Series:
    return column.arr.to_list() if column.dtype == pl.Array else column


def _from_objects(items: Sequence[Any], name: str) -> pl.Series:
    if not any(map(_is_list, items)) or not all(_is_list(item) or _is_gap(item) for item in items):
        return pl.Series(name, list(map(_as_text, items)), pl.String)
    rows = [None if _is_gap(item) else _as_list(item) for item in items]
    kinds = {type(value) for row in rows for value in row or ()} - {type(None)}
    if not kinds or bool in kinds or not all(issubclass(kind, Real) for kind in kinds):
        return pl.Series(name, [row and list(map(_as_text, row)) for row in rows], pl.List(pl.String))
    number = pl.Int64 if all(issubclass(kind, Integral) for kind in kinds) else pl.Float64
    return pl.Series(name, rows, pl.List(number))


def _as_text(item: Any) -> str | None:
    """Spell a value as a CSV file would. Polars would turn True into 1 beside a number."""
    return None if _is_gap(item) else str(item)


def _as_list(item: Any) -> list[Any]:
    return sorted(item, key=str) if isinstance(item, Set) else list(item)


def _is_list(item: Any) -> bool:
    return isinstance(item, list | tuple | set | frozenset) or (isinstance(item, np.ndarray) and item.ndim == 1)


def _is_gap(item: Any) -> bool:
    return (
        item is None
        or type(item).__name__ in ("NAType", "NaTType")
        or (isinstance(item, float | np.floating) and item != item)
    )
