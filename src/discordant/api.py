"""The Python API. It runs the same steps as the flows, on threads, and never imports Prefect."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from discordant.configs.agreement import AgreementSettings
from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.configs.load import load_settings
from discordant.configs.settings import Running
from discordant.flows.agreement import find_ratings, run_agreement
from discordant.flows.compare import run_comparison
from discordant.flows.loading import Inputs, find_inputs, find_one
from discordant.flows.runner import direct_runner as direct_runner
from discordant.frames import array_sources, check_positions, is_path, is_paths, is_table, table_source
from discordant.tasks.agreement.conclude import Agreement
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.table import Source
from discordant.tasks.results.result import Comparison

__all__ = ["Agreement", "Comparison", "agreement", "compare"]


def compare(predictions: Any, labels: Any = None, **settings: Any) -> Comparison:
    """Ranks models and tests every pair of them.

    `predictions` is paths, a Polars, pandas or Arrow table, or a dict by model name of paths, tables or arrays.
    `labels` is a path, a table or an array. Arrays pair by position, and without labels they are scores. Each setting
    of `discordant compare` is a keyword, and `config` names a TOML file of them. Bad input raises `InputError`.

    >>> result = compare({"new": [0, 1, 1, 0], "old": [0, 1, 0, 1]}, labels=[0, 1, 1, 0], metric="accuracy")
    >>> result.pairs["difference"].item(), result.pairs["significant"].item()
    (0.5, False)
    """
    config = settings.pop("config", None)
    costs = settings.pop("costs") if is_table(settings.get("costs")) else None
    paths = {
        "predictions": predictions if is_paths(predictions) else None,
        "labels": labels if is_path(labels) else None,
    }
    models = {str(name): value for name, value in predictions.items()} if isinstance(predictions, Mapping) else {}
    arrays = {name: value for name, value in models.items() if not is_path(value) and not is_table(value)}
    label_array = labels is not None and not is_path(labels) and not is_table(labels)
    if arrays and len(arrays) < len(models):
        raise InputError("some models are arrays, which pair by position, and some have ids.", "Pass all in one form.")
    chosen = load_settings(CompareSettings, settings | paths | ({"align": "position"} if arrays else {}), config)
    if label_array and chosen.align != "position":
        raise InputError(
            "an array of labels has no ids to match.", 'Pass a table of ids and labels, or align="position".'
        )

    inputs = (
        find_inputs(chosen)
        if is_paths(predictions)
        else Inputs([], find_one(chosen.labels, "labels"), find_one(chosen.costs, "costs"))
    )
    check_positions(arrays | ({"labels": labels} if label_array else {}))
    if arrays:
        scores = labels is None and chosen.labels is None
        column = (chosen.score_column or ["score"])[0] if scores else chosen.prediction_column or "prediction"
        inputs = replace(inputs, predictions=array_sources(arrays, column))
    elif models:
        inputs = replace(inputs, predictions=[_named_source(name, value) for name, value in models.items()])
    elif not is_paths(predictions):
        inputs = replace(inputs, predictions=[table_source(predictions, "predictions", "the predictions")])
    if label_array:
        inputs = replace(inputs, labels=array_sources({"the labels": labels}, chosen.label_column or "label")[0])
    elif is_table(labels):
        inputs = replace(inputs, labels=table_source(labels, "labels", "the labels"))
    if costs is not None:
        inputs = replace(inputs, costs=table_source(costs, "costs", "the costs"))
    sources = [*inputs.predictions, inputs.labels, inputs.costs]
    return run_comparison(chosen, inputs, direct_runner(chosen), workspace(chosen, sources))


def agreement(ratings: Any, **settings: Any) -> Agreement:
    """Measures how well raters agree.

    `ratings` is paths, a long or wide table, or a dict by rater of paths, tables or arrays. Arrays pair by position,
    with None for no rating. Each setting of `discordant agreement` is a keyword, and `config` names a TOML file of
    them. Bad input raises `InputError`.

    >>> result = agreement({"ann": ["cat", "cat", "dog", "dog"], "bo": ["cat", "dog", "dog", "dog"]})
    >>> result.pairs["agreement"].item(), result.pairs["kappa"].item()
    (0.75, 0.5)
    """
    config = settings.pop("config", None)
    raters = {str(name): value for name, value in ratings.items()} if isinstance(ratings, Mapping) else {}
    arrays = {name: value for name, value in raters.items() if not is_path(value) and not is_table(value)}
    if arrays and len(arrays) < len(raters):
        raise InputError("some raters are arrays, which pair by position, and some have ids.", "Pass all in one form.")
    implied = {"ratings": ratings} if is_paths(ratings) else {"align": "position"} if arrays else {}
    chosen = load_settings(AgreementSettings, settings | implied, config)
    if arrays:
        check_positions(arrays)
        inputs = Inputs(array_sources(arrays, chosen.label_column or "label"))
    elif raters:
        inputs = Inputs([_named_source(name, value) for name, value in raters.items()])
    else:
        inputs = (
            find_ratings(chosen) if is_paths(ratings) else Inputs([table_source(ratings, "ratings", "the ratings")])
        )
    return run_agreement(chosen, inputs, direct_runner(chosen), workspace(chosen, [*inputs.predictions]))


def _named_source(name: str, value: Any) -> Source | FrameSource:
    found = find_one(str(value), f'the model "{name}"') if is_path(value) else None
    return replace(found, name=name) if found else table_source(value, name, name)


def workspace(running: Running, sources: list[Source | FrameSource | None]) -> Cache:
    """Data that is all in memory stays there, unless the caller names a work folder."""
    on_disk = running.work_dir or any(isinstance(source, Source) for source in sources)
    return WorkFolder(running.work_dir) if on_disk else Cache()
