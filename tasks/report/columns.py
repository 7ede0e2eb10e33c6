"""A report's tables, declared as columns of an output table's rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from discordant.configs.words import clipped
from discordant.tasks.report.document import Grid, Limit, Numeric


class Column(NamedTuple):
    title: str
    write: Callable[..., str]  # gets the row's values of `keys` or, with no keys, the row
    keys: Sequence[str] = ()

    def cell(self, row: Any) -> str:
        """Write a row's cell."""
        return self.write(*(row[key] for key in self.keys)) if self.keys else self.write(row)


def names(title: str, *keys: str) -> Column:
    """Return a column of names, or with two keys of pairs of them."""
    return Column(title, lambda *values: " and ".join(map(clipped, values)), keys)


def numbers(title: str, write: Callable[..., str], *keys: str) -> Column:
    """Return a column of numbers."""
    return Column(Numeric(title), write, keys)


def counts(title: str, key: str) -> Column:
    """Return a column of whole numbers."""
    return numbers(title, "{:,}".format, key)


def grid_of(
    rows: pl.DataFrame | Sequence[Any], columns: Sequence[Column], limit: Limit | None = None, most: int | None = None
) -> Grid:
    """Return the table of some rows. Only the first `most` are built, and the limit says how many there were."""
    built = rows[:most].to_dicts() if isinstance(rows, pl.DataFrame) else rows[:most]
    cells = [[column.cell(row) for column in columns] for row in built]
    limit = limit and replace(limit, total=limit.total or len(rows))
    return Grid([column.title for column in columns], cells, limit)
