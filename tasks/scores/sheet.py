"""Rows of scores become a complete design: every model with one score in every split or data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, clipped, counted
from discordant.stats.arrays import Floats
from discordant.tasks.read.values import natural_order
from discordant.tasks.scores.read import ScoreRows

CELLS_SHOWN = 10


@dataclass(frozen=True)
class Sheet:
    shown: str
    models: list[str]  # in name order
    shape: dict[str, int]  # the number of repeats and of folds in each, or of data sets
    units: list[tuple[str, ...]]  # the splits or data sets, in the order of their names
    scores: dict[str, Floats]  # by metric: models × units

    def unit_name(self, unit: int) -> str:
        return _spelled(list(self.shape), self.units[unit])


def complete_sheet(rows: ScoreRows) -> Sheet:
    names, keys = rows.names, rows.names.columns[1:]
    _refuse_duplicates(rows)
    models = sorted(names["model"].unique())
    levels = [sorted(names[key].unique(), key=natural_order) for key in keys]
    shape = {key: len(own) for key, own in zip(keys, levels, strict=True)}
    units = _numbered_through(names)
    if units:
        shape["fold"] //= shape["repeat"]

    for metric, values in rows.scores.items():
        present = set(names.filter(~np.isnan(values)).iter_rows())
        if lacking := len(models) * prod(shape.values()) - len(present):
            cells = ((model, *unit) for model in models for unit in units or product(*levels))
            missing = (cell for cell in cells if cell not in present)
            raise InputError(
                f"{rows.shown} is incomplete: it lacks {counted(lacking, 'value')} of {metric}.\n"
                f"{_cell_lines(names.columns, missing, lacking)}",
                "Add them, leave those models out with --exclude, or remove those rows for every model.",
            )
    units = units or list(product(*levels))
    row_of = {cell: row for row, cell in enumerate(names.iter_rows())}
    order = np.array([[row_of[model, *unit] for unit in units] for model in models])
    return Sheet(rows.shown, models, shape, units, {metric: values[order] for metric, values in rows.scores.items()})


def _refuse_duplicates(rows: ScoreRows) -> None:
    twice = rows.names.filter(rows.names.is_duplicated()).unique(maintain_order=True)
    if len(twice):
        raise InputError(
            f"{rows.shown} has more than one row for {counted(len(twice), 'cell')} of the design.\n"
            f"{_cell_lines(twice.columns, twice.iter_rows(), len(twice))}",
            "Keep one row for each. If they are several seeds, keep their mean; else check --design and the columns.",
        )


def _numbered_through(names: pl.DataFrame) -> list[tuple[str, ...]]:
    """The splits, if equally long repeats number their folds on from each other, as `enumerate` does. Else none."""
    if names.columns[1:] != ["repeat", "fold"]:
        return []
    splits = names.select("repeat", "fold").unique()
    if splits["fold"].is_duplicated().any() or splits["repeat"].unique_counts().n_unique() > 1:
        return []
    return sorted(splits.iter_rows(), key=lambda split: tuple(map(natural_order, split)))


def _cell_lines(roles: Sequence[str], cells: Iterator[tuple[str, ...]], total: int) -> str:
    lines = [f"  {_spelled(roles, cell)}" for cell in islice(cells, CELLS_SHOWN)]
    return "\n".join(lines + [f"  and {total - CELLS_SHOWN:,} more"] * (total > CELLS_SHOWN))


def _spelled(roles: Sequence[str], names: Sequence[str]) -> str:
    return ", ".join(f"{role} {clipped(name)}" for role, name in zip(roles, names, strict=True))
