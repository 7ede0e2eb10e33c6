"""The layouts of a table of summary scores: long, a column for each model, and scikit-learn's `cv_results_`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.scores import ScoreReadOptions
from discordant.configs.settings import refuse_if_set
from discordant.configs.words import counted, flag, listed
from discordant.tasks.read.column_search import Header, text_batches
from discordant.tasks.read.table import FormatOptions, Source, Table, column_key

KEY_NAMES = {
    "repeat": ("repeat", "repetition", "replication"),
    "fold": ("fold", "split"),
    "dataset": ("dataset", "data_set", "task", "benchmark"),
}
# What a data set's score may be averaged over. A "split" is not, as it may be train or test.
WITHIN_DATASET = {
    "seed": ("seed", "random_seed", "random_state"),
    "run": ("run",),
    "repeat": KEY_NAMES["repeat"],
    "fold": ("fold",),
}
SUMMARIES = ("mean", "average", "avg", "median", "total", "overall", "std", "sd", "mean_rank", "average_rank")
_INDEX = re.compile(r"|unnamed: 0|__index_level_0__", re.IGNORECASE)  # as pandas and R write the names of rows
_SPLIT_SCORE = re.compile(r"split(?P<split>\d+)_test_(?P<metric>.+)")


@dataclass(frozen=True)
class ScoreCells:
    """One table's scores, a row for each model and split or data set, all as text."""

    names: pl.DataFrame  # the column `model`, then those that place a score in the design
    scores: dict[str, pl.Series]  # by metric
    notes: list[str] = field(default_factory=list)


def format_options(options: ScoreReadOptions) -> FormatOptions:
    """Return the options under which a table is opened. Its header is the row that names the design's columns."""
    needs = {role: [column_key(name)] if name else KEY_NAMES[role] for role, name in _given_keys(options).items()}
    return FormatOptions.from_decoding(needs, options)


def _given_keys(options: ScoreReadOptions) -> dict[str, str | None]:
    if options.design == "datasets":
        return {"dataset": options.dataset_column}
    return {"repeat": options.repeat_column, "fold": options.fold_column}


def read_cells(table: Table, source: Source, options: ScoreReadOptions, is_alone: bool) -> ScoreCells:
    """Return a table's scores. One of several tables, if it doesn't name its models, is the model of its own name."""
    header = Header(table.columns, source.shown, table)
    if options.design != "datasets" and "fold" not in header.keys and any(map(_SPLIT_SCORE.fullmatch, header.keys)):
        return _search_results(table, header, options)

    model = header.role(options.model_column, "model_column")
    keys = _key_columns(header, _given_keys(options), options, may_use_index=model is None)
    if model is not None:
        return _long(table, header, {"model": model} | keys, options)
    if is_alone or (options.models and all(header.find(name) is not None for name in options.models)):
        return _wide(table, header, keys, options)
    cells = _long(table, header, keys, options)
    return ScoreCells(cells.names.select(pl.lit(source.name).alias("model"), pl.all()), cells.scores, cells.notes)


def is_summary(name: str) -> bool:
    """Tell whether a row or column has the name of a summary of the others, such as `mean`."""
    return column_key(name).rstrip(".") in SUMMARIES


def _key_columns(
    header: Header, given: dict[str, str | None], options: ScoreReadOptions, may_use_index: bool
) -> dict[str, int]:
    keys = _find_roles(header, given, KEY_NAMES)
    index = next((place for place, name in enumerate(header.columns) if _INDEX.fullmatch(name)), None)
    if not keys and may_use_index and index is not None and (index == 0 or header.columns[index]):
        keys = {"dataset" if "dataset" in given else "fold": index}
    # Random train/test splits have no folds, and a single cross-validation has no repeats.
    if len(keys) < (1 if options.design == "repeated-cv" else len(given)):
        role = next(role for role in given if role not in keys)
        raise InputError(
            f'{header.shown} has no column "{role}", which --design {options.design} needs.',
            f"Name it with {flag(f'{role}_column')}. {header.describe()}",
        )
    if options.design == "datasets":
        named = {"seed": None, "run": None, "repeat": options.repeat_column, "fold": options.fold_column}
        within = _find_roles(header, named, WITHIN_DATASET)
        taken = [
            *keys.values(),
            *map(header.find, [*options.models, *options.score_column, options.model_column or "model"]),
        ]
        keys |= {role: place for role, place in within.items() if place not in taken}
    return keys


def _find_roles(header: Header, given: dict[str, str | None], usual: dict[str, tuple[str, ...]]) -> dict[str, int]:
    places = {
        role: header.require(name, f"{role}_column") if name else header.usual(f"{role}_column", usual[role])
        for role, name in given.items()
    }
    return {role: place for role, place in places.items() if place is not None}


def _long(table: Table, header: Header, keys: dict[str, int], options: ScoreReadOptions) -> ScoreCells:
    places = [header.require(name, "score_column") for name in options.score_column]
    if not places:
        if (usual := header.usual("score_column")) is None:
            raise InputError(
                f'{header.shown} has no column "score".', f"Name it with --score-column. {header.describe()}"
            )
        places = [usual]
    names, cells = _read(table, header, keys, places)
    return ScoreCells(names, dict(zip(options.metrics, cells, strict=True)), list(table.notes))


def _wide(table: Table, header: Header, keys: dict[str, int], options: ScoreReadOptions) -> ScoreCells:
    models, notes = options.models, list(table.notes)
    # Any numbers would pass for scores, a column of sample sizes too. Only a matrix with named rows is taken whole.
    is_matrix = any(_INDEX.fullmatch(header.columns[place]) for place in keys.values())
    if not models and not is_matrix:
        raise InputError(
            f'{header.shown} has no column "model".',
            "Name it with --model-column or, if each model has a column of its own, name each with --models. "
            + header.describe(),
        )
    if not models:
        models = [name for place, name in enumerate(header.columns) if name and place not in keys.values()]
        rows = "data sets" if "dataset" in keys else "splits"
        notes.append(
            f"The rows of {header.shown} were taken for {rows}, and its columns for models: {listed(models)}. "
            "If some are not, name the others with --models."
        )
    if len(options.metrics) > 1:
        raise InputError(f"{header.shown} has a column per model, and so only one score.", "Give --score-column once.")
    if not models:
        raise InputError(f"{header.shown} has no column of scores.", "Write it again, with a column for each model.")
    names, cells = _read(table, header, keys, [header.require(model, "models") for model in models])
    if not options.models:
        _check_guessed_models(dict(zip(models, cells, strict=True)), next(iter(keys)), header, options)
    stacked = pl.concat(names.select(pl.lit(model).alias("model"), pl.all()) for model in models)
    return ScoreCells(stacked, {options.metrics[0]: pl.concat(cells)}, notes)


def _check_guessed_models(columns: dict[str, pl.Series], role: str, header: Header, options: ScoreReadOptions) -> None:
    for name, cells in columns.items():
        is_text = not cells.str.contains(r"^[-+−.,]*\d").any()
        if name not in options.exclude and (is_text or is_summary(name)):
            raise InputError(
                f"the column \"{name}\" of {header.shown} doesn't look like one model's scores.",
                f"Name each model's column with --models, and any that names the rows with {flag(f'{role}_column')}.",
            )


def _search_results(table: Table, header: Header, options: ScoreReadOptions) -> ScoreCells:
    """Read `cv_results_`, which has a row for each candidate and a column for each split and metric."""
    refuse_if_set(options, ["repeat_column", "fold_column"], f"{header.shown} has a column for each split")
    places: dict[str, dict[int, int]] = {}
    for place, key in enumerate(header.keys):
        if match := _SPLIT_SCORE.fullmatch(key):
            places.setdefault(match["metric"], {})[int(match["split"])] = place
    wanted = {name: column_key(name).removeprefix("test_") for name in options.metrics}
    if lacking := [name for name, key in wanted.items() if key not in places]:
        raise InputError(
            f'{header.shown} has no metric "{lacking[0]}", only {listed(places)}.', "Choose with --score-column."
        )
    model = header.require(options.model_column or "params", "model_column")
    splits = sorted({split for key in wanted.values() for split in places[key]})
    # A split that one metric lacks is refused by name.
    columns = [
        places[key].get(split) or header.require(f"split{split}_test_{key}", "score_column")
        for key in wanted.values()
        for split in splits
    ]
    candidates, cells = _read(table, header, {"model": model}, columns)
    if options.design == "5x2cv":  # RepeatedKFold yields one repeat's folds, and then the next's
        units = [{"repeat": split // 2, "fold": split % 2} for split in splits]
    else:
        units = [{"fold": split} for split in splits]
    names = pl.DataFrame(units).cast(pl.String).join(candidates, how="cross", maintain_order="left_right")
    scores = {
        name: pl.concat(cells[order * len(splits) : (order + 1) * len(splits)]) for order, name in enumerate(wanted)
    }
    return ScoreCells(names.select("model", *units[0]), scores, list(table.notes))


def _read(
    table: Table, header: Header, keys: dict[str, int], scores: Sequence[int]
) -> tuple[pl.DataFrame, list[pl.Series]]:
    """Return the key columns, and the columns of scores, all as text."""
    places = [*keys.values(), *scores]
    if twice := [place for place in places if places.count(place) > 1]:
        raise InputError(
            f'the column "{header.columns[twice[0]]}" of {header.shown} is named for two roles.', "Name one for each."
        )
    frame = pl.concat(text_batches(table, places))
    names = pl.DataFrame(dict(zip(keys, frame.get_columns(), strict=False))).select(pl.all().str.normalize("NFC"))
    if "dataset" in keys:  # a model that has no seed may leave it empty
        names = names.with_columns(pl.exclude("model", "dataset").fill_null(""))
    for role in keys:
        if lacking := names[role].null_count():
            first = frame.filter(names[role].is_null()).row(0)
            raise InputError(
                f"{header.shown} has {counted(lacking, 'row')} without a {role} ({listed(filter(None, first))}).",
                "Fill that in, or remove the row if it holds totals or units.",
            )
    return names, frame.get_columns()[len(keys) :]
