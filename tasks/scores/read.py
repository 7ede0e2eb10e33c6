"""A table of summary scores, long or wide, as one row for each model and split or data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, counted, flag
from discordant.configs.scores import ScoresSettings
from discordant.stats.arrays import Floats
from discordant.tasks.read.columns import USUAL_NAMES, Header
from discordant.tasks.read.formats.registry import open_table
from discordant.tasks.read.model_table import select_names
from discordant.tasks.read.table import ReadOptions, Source, Table, column_key
from discordant.tasks.read.values import as_text, label_of, numbers

KEY_NAMES = {
    "repeat": ("repeat", "repetition", "replication"),
    "fold": ("fold", "split"),
    "dataset": ("dataset", "data_set", "task", "benchmark"),
}
SUMMARY_ROWS = ("mean", "average", "avg", "median", "total", "overall", "std", "sd", "mean_rank", "average_rank")


@dataclass(frozen=True)
class ScoreRows:
    shown: str
    names: pl.DataFrame  # the column `model`, then those of `KEY_NAMES` that place a score in the design
    scores: dict[str, Floats]  # by metric, with NaN for an empty cell
    notes: Sequence[str]


def read_scores(source: Source, settings: ScoresSettings) -> ScoreRows:
    roles = ("dataset",) if settings.design == "datasets" else ("repeat", "fold")
    given = {role: getattr(settings, f"{role}_column") for role in roles}
    needs = {role: [column_key(name)] if name else KEY_NAMES[role] for role, name in given.items()}
    table = open_table(source, ReadOptions(needs, settings.encoding))
    header = Header(table.columns, source.shown)
    keys = _key_columns(header, given, settings)
    model = header.role(settings.model_column, "model_column")
    if model is None:
        names, scores = _wide(table, header, keys, settings)
    else:
        names, scores = _long(table, header, {"model": model} | keys, settings)

    chosen = names["model"].is_in(_choose_models(names["model"].unique().sort().to_list(), settings))
    names = names.filter(chosen)
    for role in keys:
        if found := [name for name in names[role].unique().sort() if column_key(name).rstrip(".") in SUMMARY_ROWS]:
            raise InputError(
                f'{source.shown} has a {role} called "{found[0]}", which looks like a summary of the other rows.',
                "Remove it, since it is no further evidence; or rename it if it isn't one.",
            )
    # A spreadsheet may hold fold 1 as 1.0.
    names = names.with_columns(pl.Series(role, map(label_of, names[role])) for role in keys if role != "dataset")
    values = {
        name: _numbers(cells.filter(chosen), f'"{name}" in {source.shown}' if model is not None else source.shown)
        for name, cells in scores.items()
    }
    return ScoreRows(source.shown, names, values, table.notes)


def _key_columns(header: Header, given: dict[str, str | None], settings: ScoresSettings) -> dict[str, int]:
    places = {
        role: header.require(name, f"{role}_column") if name else header.usual(f"{role}_column", KEY_NAMES[role])
        for role, name in given.items()
    }
    found = {role: place for role, place in places.items() if place is not None}
    # Random train/test splits have no folds, and a single cross-validation has no repeats.
    if len(found) < (1 if settings.design == "repeated-cv" else len(given)):
        role = next(role for role in given if role not in found)
        raise InputError(
            f'{header.shown} has no column "{role}", which --design {settings.design} needs.',
            f"Name it with {flag(f'{role}_column')}. {header.describe()}",
        )
    return found


def _long(
    table: Table, header: Header, keys: dict[str, int], settings: ScoresSettings
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    places = [header.require(name, "score_column") for name in settings.score_column]
    if not places:
        if (usual := header.usual("score_column", USUAL_NAMES["score_column"])) is None:
            raise InputError(
                f'{header.shown} has no column "score".', f"Name it with --score-column. {header.describe()}"
            )
        places = [usual]
    names, cells = _read(table, header, keys, places)
    return names, dict(zip(settings.score_column or ["score"], cells, strict=True))


def _wide(
    table: Table, header: Header, keys: dict[str, int], settings: ScoresSettings
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    # Any numbers would pass for scores, a column of sample sizes too, so the models are never guessed.
    if not settings.models:
        raise InputError(
            f'{header.shown} has no column "model".',
            f"Name it with --model-column or, if each model has a column of "
            f"its own, name each with --models. {header.describe()}",
        )
    if len(settings.score_column) > 1:
        raise InputError(f"{header.shown} has a column per model, and so only one score.", "Give --score-column once.")
    names, cells = _read(table, header, keys, [header.require(model, "models") for model in settings.models])
    stacked = pl.concat(names.select(pl.lit(model).alias("model"), pl.all()) for model in settings.models)
    return stacked, {(settings.score_column or ["score"])[0]: pl.concat(cells)}


def _read(
    table: Table, header: Header, keys: dict[str, int], scores: Sequence[int]
) -> tuple[pl.DataFrame, list[pl.Series]]:
    """The key columns, and the columns of scores, all as text."""
    places = [*keys.values(), *scores]
    if twice := [place for place in places if places.count(place) > 1]:
        raise InputError(
            f'the column "{header.columns[twice[0]]}" of {header.shown} is named for two roles.', "Name one for each."
        )
    frame = pl.concat(
        batch.select(as_text(pl.nth(place), dtype).alias(str(place)) for place, dtype in enumerate(batch.dtypes))
        for batch in table.batches(places)
    )
    names = pl.DataFrame(dict(zip(keys, frame.get_columns(), strict=False))).select(pl.all().str.normalize("NFC"))
    for role in keys:
        if lacking := names[role].null_count():
            raise InputError(
                f"{header.shown} has {counted(lacking, 'row')} without a {role}.", "Fill in or remove them."
            )
    return names, frame.get_columns()[len(keys) :]


def _choose_models(available: Sequence[str], settings: ScoresSettings) -> list[str]:
    chosen = select_names(available, settings.models, settings.exclude, "model")
    if len(chosen) < 2:
        left = f"only one model, {chosen[0]}" if chosen else "no model"
        raise InputError(f"there is {left}, and so nothing to compare.", "Check the table, --models and --exclude.")
    limits.check("models", len(chosen), limits.MODELS, "Choose among them with --models or --exclude.")
    return chosen


def _numbers(cells: pl.Series, place: str) -> Floats:
    try:
        return numbers(cells, place)
    except InputError as error:  # its way out speaks of the flags of `compare`
        problem = error.problem
        raise InputError(f"{problem}", "Write each score as a plain number, such as 0.953 or 1250.5.") from None
