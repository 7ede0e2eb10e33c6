"""Rows of scores become a complete design: every model with one score in every split or data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod
from statistics import fmean

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import clipped, counted
from discordant.stats.arrays import Floats
from discordant.tasks.read.scores.join import ScoreRows
from discordant.tasks.read.values import natural_order

CELLS_SHOWN = 10


@dataclass(frozen=True)
class Sheet:
    """A complete design, in which every model has a score in every split or data set."""

    shown: str
    models: list[str]  # in name order
    shape: dict[str, int]  # the number of repeats and of folds in each, or of data sets
    units: list[tuple[str, ...]]  # the splits or data sets, in the order of their names
    scores: dict[str, Floats]  # by metric: models × units

    def unit_name(self, unit: int) -> str:
        """Return a split's or data set's name in messages."""
        return _spelled(list(self.shape), self.units[unit])


def one_row_each(rows: ScoreRows) -> ScoreRows:
    """Refuse repeated rows, and average the seeds or folds of each data set."""
    _refuse_duplicates(rows)
    if "dataset" not in rows.names.columns:
        return rows
    by_dataset = rows.names.with_row_index("row").group_by("model", "dataset", maintain_order=True).agg("row")
    members = by_dataset["row"].to_list()
    # Summed exactly, so that the order of the rows can't make or break a tie.
    means = {name: np.array([fmean(values[places]) for places in members]) for name, values in rows.scores.items()}
    notes = list(rows.notes)
    fewest, most = min(map(len, members)), max(map(len, members))
    if most > 1:
        roles = [f"{role}s" for role in rows.names.columns[2:] if rows.names[role].n_unique() > 1]
        number = f"{most:,}" if fewest == most else f"between {fewest:,} and {most:,}"
        notes.append(
            f"Each model's {' and '.join(roles)} were averaged within each data set ({number} scores), "
            "as they are not independent evidence."
        )
    return ScoreRows(rows.shown, by_dataset.drop("row"), means, notes)


def complete_sheet(rows: ScoreRows) -> Sheet:
    """Return the scores as models × units, and refuse a design that lacks any."""
    names, keys = rows.names, rows.names.columns[1:]
    models = sorted(names["model"].unique())
    levels = [sorted(names[key].unique(), key=natural_order) for key in keys]
    shape = {key: len(values) for key, values in zip(keys, levels, strict=True)}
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
        role = "fold" if "repeat" in twice.columns else "repeat"
        way_out = f"If a column tells them apart, name it with --{role}-column. Else keep one row for each."
        if twice.columns[1:] == ["repeat", "fold"]:
            way_out = "Keep one row for each. If they are several seeds, keep their mean."
        raise InputError(
            f"{rows.shown} has more than one row for {counted(len(twice), 'cell')} of the design.\n"
            f"{_cell_lines(twice.columns, twice.iter_rows(), len(twice))}",
            way_out,
        )


def _numbered_through(names: pl.DataFrame) -> list[tuple[str, ...]]:
    """Return the splits if equally long repeats number their folds on from each other, as `enumerate` does."""
    if names.columns[1:] != ["repeat", "fold"]:
        return []
    splits = names.select("repeat", "fold").unique()
    if splits["fold"].is_duplicated().any() or splits["repeat"].unique_counts().n_unique() > 1:
        return []
    return sorted(splits.iter_rows(), key=lambda split: tuple(map(natural_order, split)))


def _cell_lines(roles: Sequence[str], cells: Iterator[tuple[str, ...]], total: int) -> str:
    lines = [f"  {_spelled(roles, cell)}" for cell in islice(cells, CELLS_SHOWN)]
    if total > CELLS_SHOWN:
        lines.append(f"  and {total - CELLS_SHOWN:,} more")
    return "\n".join(lines)


def _spelled(roles: Sequence[str], names: Sequence[str]) -> str:
    return ", ".join(f"{role} {clipped(name)}" for role, name in zip(roles, names, strict=True))
