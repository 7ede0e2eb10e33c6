"""Tables of summary scores, as one row for each chosen model and split or data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.limits import SMALLEST
from discordant.configs.scores import ScoreReadOptions
from discordant.configs.words import listed
from discordant.stats.arrays import Floats
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.load import read_table
from discordant.tasks.read.model_table import select_names
from discordant.tasks.read.scores.layouts import ScoreCells, format_options, is_summary, read_cells
from discordant.tasks.read.table import Source
from discordant.tasks.read.values import label_of, numbers


@dataclass(frozen=True)
class ScoreRows:
    """The chosen models' scores as numbers, with a row for each model and split or data set."""

    shown: str
    names: pl.DataFrame  # the column `model`, then those that place a score in the design
    scores: dict[str, Floats]  # by metric, with NaN for an empty cell
    notes: Sequence[str]


def read_scores(cache: Cache, sources: Sequence[Source], options: ScoreReadOptions) -> tuple[ScoreRows, dict[str, str]]:
    """Return the chosen models' scores from all the sources, and each source's digest."""
    tables, digests = {}, {}
    for source in sources:
        with read_table(cache, source, format_options(options)) as (table, content):
            tables[source.shown] = read_cells(table, source, options, is_alone=len(sources) == 1)
        digests[source.shown] = content
    return _join(tables, options), digests


def _join(tables: dict[str, ScoreCells], options: ScoreReadOptions) -> ScoreRows:
    """Join tables, which are keyed by their names in messages."""
    _check_same_keys(tables)
    available = sorted({model for cells in tables.values() for model in cells.names["model"].unique()})
    models = _choose_models(available, options)
    parts = [_chosen_rows(cells, models, shown) for shown, cells in tables.items()]
    rows = ScoreRows(
        listed(tables, most=3),
        pl.concat([part.names for part in parts], how="diagonal").fill_null(""),
        {metric: np.concatenate([part.scores[metric] for part in parts]) for metric in options.metrics},
        [note for part in parts for note in part.notes],
    )
    _check_sizes(rows)
    return rows


def _check_sizes(rows: ScoreRows) -> None:
    """Refuse scores so small that the squares of two models' differences vanish."""
    for name, scores in rows.scores.items():
        sizes = rows.names.select("model", size=np.abs(scores)).group_by("model").max()["size"]
        tiny = sizes.filter(sizes < SMALLEST)
        if len(tiny) > 1 and (tiny > 0).any():
            raise InputError(
                f'the values of "{name}" in {rows.shown} are so small that its test would take them all for 0.',
                "Give them in a smaller unit, or as logarithms.",
            )


def _check_same_keys(tables: dict[str, ScoreCells]) -> None:
    (first_shown, first), *others = tables.items()
    if "dataset" in first.names.columns:  # models may differ in their seeds
        return
    for shown, cells in others:
        if cells.names.columns != first.names.columns:
            raise InputError(
                f"{first_shown} names its splits by {' and '.join(first.names.columns[1:])}, "
                f"but {shown} by {' and '.join(cells.names.columns[1:])}.",
                "Write them with the same columns.",
            )


def _choose_models(available: Sequence[str], options: ScoreReadOptions) -> list[str]:
    chosen = select_names(available, options.models, options.exclude, "model")
    if len(chosen) < 2:
        left = f"only one model, {chosen[0]}" if chosen else "no model"
        raise InputError(f"there is {left}, and so nothing to compare.", "Check the table, --models and --exclude.")
    limits.check("models", len(chosen), limits.MODELS, "Choose among them with --models or --exclude.")
    return chosen


def _chosen_rows(cells: ScoreCells, models: Sequence[str], shown: str) -> ScoreRows:
    chosen = cells.names["model"].is_in(models)
    names = cells.names.filter(chosen)
    keys = names.columns[1:]
    for role in keys:
        if found := [name for name in names[role].unique().sort() if is_summary(name)]:
            raise InputError(
                f'{shown} has a {role} called "{found[0]}", which looks like a summary of the other rows.',
                "Remove it, since it is no further evidence; or rename it if it isn't one.",
            )
    # A spreadsheet may hold fold 1 as 1.0.
    numbered = [role for role in keys if role != "dataset"]
    names = names.with_columns(pl.Series(role, map(label_of, names[role]), pl.String) for role in numbered)
    scores = {name: _numbers(text.filter(chosen), f'"{name}" in {shown}') for name, text in cells.scores.items()}
    return ScoreRows(shown, names, scores, cells.notes)


def _numbers(cells: pl.Series, place: str) -> Floats:
    try:
        return numbers(cells, place)
    except InputError as error:  # its way out speaks of the flags of `compare`
        raise InputError(error.problem, "Write each score as a plain number, such as 0.953 or 1250.5.") from None
