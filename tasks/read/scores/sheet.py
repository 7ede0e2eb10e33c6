"""Tables of scores become a complete design: every model with one score in every split or data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod
from statistics import fmean

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.scores import ScoreReadOptions
from discordant.configs.words import clipped, counted, listed
from discordant.stats.arrays import Floats
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.columns import SCORE
from discordant.tasks.read.load import read_table
from discordant.tasks.read.model_table import select_names
from discordant.tasks.read.scores.layouts import format_options, is_summary, read_cells
from discordant.tasks.read.table import Source
from discordant.tasks.read.values import label_of, natural_order, numbers

CELLS_SHOWN = 10
_NAMES = pl.exclude(f"^{SCORE}(?s:.*)$")  # the column `model`, then those that place a row in the design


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


def read_sheet(
    cache: Cache, sources: Sequence[Source], options: ScoreReadOptions, notes: list[str]
) -> tuple[Sheet, dict[str, str]]:
    """Return the chosen models' scores from all the sources, and each source's digest. Add warnings to `notes`."""
    tables, digests = {}, {}
    for source in sources:
        with read_table(cache, source, format_options(options)) as (table, digests[source.shown]):
            tables[source.shown] = read_cells(table, source, options, len(sources) == 1, notes)
    _check_same_keys(tables)
    models = _choose_models(sorted({model for cells in tables.values() for model in cells["model"]}), options)
    parts = [_parsed(cells.filter(pl.col("model").is_in(models)), options, shown) for shown, cells in tables.items()]
    rows, shown = pl.concat(parts, how="diagonal").with_columns(_NAMES.fill_null("")), listed(tables, most=3)
    for metric in options.metrics:
        _check_sizes(rows, metric, shown)
    _refuse_duplicates(rows.select(_NAMES), shown)
    if "dataset" in rows.columns:
        rows = _dataset_means(rows, options.metrics, notes)
    scores = {metric: rows[SCORE + metric].to_numpy() for metric in options.metrics}
    return _complete_sheet(rows.select(_NAMES), scores, shown), digests


def _check_same_keys(tables: dict[str, pl.DataFrame]) -> None:
    keys = {shown: cells.select(_NAMES).columns[1:] for shown, cells in tables.items()}
    (first_shown, first), *others = keys.items()
    for shown, roles in others:
        if roles != first and "dataset" not in first:  # on data sets, models may differ in their seeds
            raise InputError(
                f"{first_shown} names its splits by {' and '.join(first)}, but {shown} by {' and '.join(roles)}.",
                "Write them with the same columns.",
            )


def _choose_models(available: Sequence[str], options: ScoreReadOptions) -> list[str]:
    chosen = select_names(available, options.models, options.exclude, "model")
    if len(chosen) < 2:
        left = f"only one model, {chosen[0]}" if chosen else "no model"
        raise InputError(f"there is {left}, and so nothing to compare.", "Check the table, --models and --exclude.")
    limits.check("models", len(chosen), limits.MODELS, "Choose among them with --models or --exclude.")
    return chosen


def _parsed(cells: pl.DataFrame, options: ScoreReadOptions, shown: str) -> pl.DataFrame:
    """Turn the scores into numbers, with NaN for an empty cell. Refuse rows that summarise the others."""
    for names in cells.select(_NAMES).drop("model"):
        if found := sorted(filter(is_summary, names.drop_nulls().unique())):
            raise InputError(
                f'{shown} has a {names.name} called "{found[0]}", which looks like a summary of the other rows.',
                "Remove it, since it is no further evidence; or rename it if it isn't one.",
            )
        if names.name != "dataset":  # a spreadsheet may hold fold 1 as 1.0
            cells = cells.with_columns(pl.Series(names.name, map(label_of, names.fill_null("")), pl.String))
    try:
        scores = {SCORE + name: numbers(cells[SCORE + name], f'"{name}" in {shown}') for name in options.metrics}
    except InputError as error:  # its way out speaks of the flags of `compare`
        raise InputError(error.problem, "Write each score as a plain number, such as 0.953 or 1250.5.") from None
    return cells.with_columns(**scores)


def _check_sizes(rows: pl.DataFrame, metric: str, shown: str) -> None:
    """Refuse scores so small that the squares of two models' differences vanish."""
    sizes = rows.group_by("model").agg(size=pl.col(SCORE + metric).abs().max())["size"]
    tiny = sizes.filter(sizes < limits.SMALLEST)
    if len(tiny) > 1 and (tiny > 0).any():
        raise InputError(
            f'the values of "{metric}" in {shown} are so small that its test would take them all for 0.',
            "Give them in a smaller unit, or as logarithms.",
        )


def _dataset_means(rows: pl.DataFrame, metrics: Sequence[str], notes: list[str]) -> pl.DataFrame:
    """Average each model's seeds or folds within each data set."""
    scores = [SCORE + metric for metric in metrics]
    lists = rows.group_by("model", "dataset", maintain_order=True).agg(scores)
    counts = lists[scores[0]].list.len().to_list()
    if (most := max(counts)) > 1:
        roles = [f"{names.name}s" for names in rows.drop("model", "dataset", *scores) if names.n_unique() > 1]
        number = f"{most:,}" if min(counts) == most else f"between {min(counts):,} and {most:,}"
        notes.append(
            f"Each model's {' and '.join(roles)} were averaged within each data set ({number} scores), "
            "as they are not independent evidence."
        )
    # Summed exactly, so that the order of the rows can't make or break a tie.
    return lists.with_columns(pl.Series(score, map(fmean, lists[score].to_list())) for score in scores)


def _complete_sheet(names: pl.DataFrame, scores: dict[str, Floats], shown: str) -> Sheet:
    """Return the scores as models × units, and refuse a design that lacks any."""
    keys = names.columns[1:]
    models = sorted(names["model"].unique())
    levels = [sorted(names[key].unique(), key=natural_order) for key in keys]
    shape = {key: len(values) for key, values in zip(keys, levels, strict=True)}
    units = _numbered_through(names)
    if units:
        shape["fold"] //= shape["repeat"]

    for metric, values in scores.items():
        present = set(names.filter(~np.isnan(values)).iter_rows())
        if lacking := len(models) * prod(shape.values()) - len(present):
            cells = ((model, *unit) for model in models for unit in units or product(*levels))
            missing = (cell for cell in cells if cell not in present)
            raise InputError(
                f"{shown} is incomplete: it lacks {counted(lacking, 'value')} of {metric}.\n"
                f"{_cell_lines(names.columns, missing, lacking)}",
                "Add them, leave those models out with --exclude, or remove those rows for every model.",
            )
    units = units or list(product(*levels))
    row_of = {cell: row for row, cell in enumerate(names.iter_rows())}
    order = np.array([[row_of[model, *unit] for unit in units] for model in models])
    return Sheet(shown, models, shape, units, {metric: values[order] for metric, values in scores.items()})


def _refuse_duplicates(names: pl.DataFrame, shown: str) -> None:
    twice = names.filter(names.is_duplicated()).unique(maintain_order=True)
    if len(twice):
        role = "fold" if "repeat" in twice.columns else "repeat"
        way_out = f"If a column tells them apart, name it with --{role}-column. Else keep one row for each."
        if twice.columns[1:] == ["repeat", "fold"]:
            way_out = "Keep one row for each. If they are several seeds, keep their mean."
        raise InputError(
            f"{shown} has more than one row for {counted(len(twice), 'cell')} of the design.\n"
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
