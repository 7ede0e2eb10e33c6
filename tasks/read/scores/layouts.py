"""The layouts of a table of summary scores: long, a column for each model, and scikit-learn's `cv_results_`."""

import re

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.scores import ScoreReadOptions
from discordant.configs.settings import refuse_if_set
from discordant.configs.words import counted, flag, listed
from discordant.tasks.read.column_search import Header, text_batches
from discordant.tasks.read.columns import SCORE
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


def format_options(options: ScoreReadOptions) -> FormatOptions:
    """Return the options under which a table is opened. Its header is the row that names the design's columns."""
    needs = {role: [column_key(name)] if name else KEY_NAMES[role] for role, name in _given_keys(options).items()}
    return FormatOptions.from_decoding(needs, options)


def _given_keys(options: ScoreReadOptions) -> dict[str, str | None]:
    if options.design == "datasets":
        return {"dataset": options.dataset_column}
    return {"repeat": options.repeat_column, "fold": options.fold_column}


def read_cells(
    table: Table, source: Source, options: ScoreReadOptions, is_alone: bool, notes: list[str]
) -> pl.DataFrame:
    """Return the column `model`, those that place a row in the design, and one for each score, all as text.

    One of several tables, if it doesn't name its models, is the model of its own name. Warnings are added to `notes`.
    """
    header = Header(table.columns, source.shown, table)
    notes += table.notes
    if options.design != "datasets" and "fold" not in header.keys and any(map(_SPLIT_SCORE.fullmatch, header.keys)):
        return _search_results(table, header, options)

    model = header.role(options.model_column, "model_column")
    keys = _key_columns(header, options, may_use_index=model is None)
    if model is not None:
        return _read(table, header, {"model": model} | keys, _score_columns(header, options))
    if is_alone or (options.models and list(header.find_all(options.models)) == options.models):
        return _wide(table, header, keys, options, notes)
    return _read(table, header, keys, _score_columns(header, options)).select(
        pl.lit(source.name).alias("model"), pl.all()
    )


def is_summary(name: str) -> bool:
    """Tell whether a row or column has the name of a summary of the others, such as `mean`."""
    return column_key(name).rstrip(".") in SUMMARIES


def _key_columns(header: Header, options: ScoreReadOptions, may_use_index: bool) -> dict[str, int]:
    """Find the columns that place a row in the design. Without any, the rows' own names may do."""
    given = _given_keys(options)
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


def _score_columns(header: Header, options: ScoreReadOptions) -> dict[str, int]:
    if options.score_column:
        return {name: header.require(name, "score_column") for name in options.score_column}
    if (usual := header.usual("score_column")) is None:
        raise InputError(f'{header.shown} has no column "score".', f"Name it with --score-column. {header.describe()}")
    return {"score": usual}


def _wide(
    table: Table, header: Header, keys: dict[str, int], options: ScoreReadOptions, notes: list[str]
) -> pl.DataFrame:
    """Read a table with a column for each model."""
    models = options.models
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
    cells = _read(table, header, keys, {model: header.require(model, "models") for model in models})
    for model in () if options.models else models:
        is_text = not cells[SCORE + model].str.contains(r"^[-+−.,]*\d").any()
        if model not in options.exclude and (is_text or is_summary(model)):
            raise InputError(
                f"the column \"{model}\" of {header.shown} doesn't look like one model's scores.",
                "Name each model's column with --models, and any that names the rows with "
                f"--{next(iter(keys))}-column.",
            )
    score = SCORE + options.metrics[0]
    stacked = cells.unpivot(index=list(keys), variable_name="model", value_name="value")
    return stacked.select(pl.col("model").str.strip_prefix(SCORE), *keys, pl.col("value").alias(score))


def _search_results(table: Table, header: Header, options: ScoreReadOptions) -> pl.DataFrame:
    """Read `cv_results_`, which has a row for each candidate and a column for each split and metric."""
    refuse_if_set(options, ["repeat_column", "fold_column"], f"{header.shown} has a column for each split")
    found = list(filter(None, map(_SPLIT_SCORE.fullmatch, header.keys)))
    metrics = dict.fromkeys(match["metric"] for match in found)
    wanted = {name: column_key(name).removeprefix("test_") for name in options.metrics}
    if lacking := [name for name, key in wanted.items() if key not in metrics]:
        raise InputError(
            f'{header.shown} has no metric "{lacking[0]}", only {listed(metrics)}.', "Choose with --score-column."
        )
    model = header.require(options.model_column or "params", "model_column")
    splits = sorted({int(match["split"]) for match in found if match["metric"] in wanted.values()})
    columns = {
        f"{split} {name}": header.require(f"split{split}_test_{key}", "score_column")
        for name, key in wanted.items()
        for split in splits
    }
    cells, by_split = _read(table, header, {"model": model}, columns), []
    for split in splits:
        # RepeatedKFold yields one repeat's folds, and then the next's.
        unit = {"repeat": split // 2, "fold": split % 2} if options.design == "5x2cv" else {"fold": split}
        scores = {SCORE + name: f"{SCORE}{split} {name}" for name in wanted}
        by_split.append(cells.select("model", **{role: pl.lit(str(at)) for role, at in unit.items()}, **scores))
    return pl.concat(by_split)


def _read(table: Table, header: Header, keys: dict[str, int], scores: dict[str, int]) -> pl.DataFrame:
    """Return the key columns, and the columns of scores under the prefix `SCORE`, all as text."""
    places = [*keys.values(), *scores.values()]
    if twice := [place for place in places if places.count(place) > 1]:
        raise InputError(
            f'the column "{header.columns[twice[0]]}" of {header.shown} is named for two roles.', "Name one for each."
        )
    frame = pl.concat(text_batches(table, places))
    frame.columns = [*keys, *(SCORE + name for name in scores)]
    for role in keys:
        may_be_empty = "dataset" in keys and role in WITHIN_DATASET  # a model may have no seed
        if not may_be_empty and len(lacking := frame.filter(pl.col(role).is_null())):
            first = listed(filter(None, lacking.row(0)))
            raise InputError(
                f"{header.shown} has {counted(len(lacking), 'row')} without a {role} ({first}).",
                "Fill that in, or remove the row if it holds totals or units.",
            )
    return frame.with_columns(pl.col(*keys).str.normalize("NFC"))
