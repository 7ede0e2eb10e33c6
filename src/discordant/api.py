"""The Python API. It runs the same steps as the flows, on threads, and never imports Prefect."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar, Unpack

import polars as pl

from discordant.configs.agreement import AgreementSettings
from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.configs.load import load_settings
from discordant.configs.power import PowerSettings
from discordant.configs.reading import ReadOptions
from discordant.flows.agreement import find_ratings, run_agreement
from discordant.flows.compare import run_comparison
from discordant.flows.environment import one_blas_thread
from discordant.flows.inputs import Inputs, find_inputs, find_one
from discordant.flows.runner import Runner, direct_runner
from discordant.frames import (
    check_class_order,
    check_positions,
    has_ids,
    is_array,
    is_path,
    is_paths,
    is_table,
    memory_source,
    table_source,
)
from discordant.hints import Answers, Array, Location, Table
from discordant.keywords import AgreementKeywords, CompareKeywords
from discordant.monitor import Monitor
from discordant.sample_arrays import Given, Tables, per_sample_settings
from discordant.stats.metrics.custom import Metric
from discordant.tasks.decide.power.plan import plan_samples
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.read.table import Source
from discordant.tasks.report.power import Power, power_report
from discordant.tasks.report.result import Agreement, Comparison
from discordant.tasks.results.ranking import ModelRanking

__all__ = ["Agreement", "Comparison", "Metric", "Monitor", "agreement", "compare", "power"]

Chosen = TypeVar("Chosen", CompareSettings, AgreementSettings)
AnyResult = TypeVar("AnyResult")


def compare(
    predictions: Answers,
    labels: Location | Table | Array | None = None,
    *,
    config: Location | None = None,
    **settings: Unpack[CompareKeywords],
) -> Comparison:
    """Rank models and test every pair of them.

    Parameters
    ----------
    predictions
        Paths; a table, long or wide, of Polars, pandas or Arrow or as a list of dicts; or a dict by model of paths,
        tables, dicts by id or arrays. Arrays pair by position. Without labels, bare values are scores.
    labels
        The truth, as a path, a table, a dict by id or an array.
    config
        A TOML file of settings, which the keywords override.
    **settings
        Any setting of `discordant compare`, such as `baseline` and `margin`. `metric` takes `Metric` objects beside
        names. Those that name a column of facts on each sample, such as `slice`, also take an array or a Series.

    Returns
    -------
    Comparison
        The tables `leaderboard`, `pairs` and `gate`, the `verdict` in words, and `write` for the report.

    Raises
    ------
    InputError
        For bad input or settings. A failed gate raises nothing.

    Examples
    --------
    >>> result = compare({"new": [0, 1, 1, 0], "old": [0, 1, 0, 1]}, labels=[0, 1, 1, 0], metric="accuracy")
    >>> result.pairs["difference"].item(), result.pairs["significant"].item()
    (0.5, False)
    """
    keywords = _with_lists(settings)
    costs = keywords.pop("costs") if is_table(keywords.get("costs")) else None
    keywords["metric"], own_metrics = _split_metrics(keywords.get("metric"))
    if is_path(labels):
        keywords["labels"] = labels
    keywords |= _implied_settings(predictions, "predictions", "models")
    chosen = _load_without_arrays(CompareSettings, keywords, config)

    if is_paths(predictions):
        inputs = find_inputs(chosen)
    else:
        inputs = Inputs([], find_one(chosen.labels, "labels", chosen, chosen.work_dir), find_one(chosen.costs, "costs"))
    inputs = replace(inputs, metrics=own_metrics)
    if costs is not None:
        inputs = replace(inputs, costs=table_source(costs, "costs", "the costs"))
    truth = _given_labels(labels, inputs, chosen)
    if truth is None:
        column = chosen.score_column[0] if chosen.score_column else "score"
    else:
        column = chosen.prediction_column or "prediction"
    models = _given_answers(predictions, inputs, "the predictions", column, chosen, chosen.work_dir)
    if truth is not None and not chosen.label_separator:
        models = [_with_probabilities(model, truth, chosen) for model in models]
    return _run(run_comparison, keywords, config, chosen, inputs, Tables(models, truth, chosen))


def agreement(ratings: Answers, *, config: Location | None = None, **settings: Unpack[AgreementKeywords]) -> Agreement:
    """Measure how well raters agree, be they people or models.

    Parameters
    ----------
    ratings
        Paths; a table, long or wide; or a dict by rater of paths, tables, dicts by id or arrays.
        Arrays pair by position, with None for no rating.
    config
        A TOML file of settings, which the keywords override.
    **settings
        Any setting of `discordant agreement`, such as `scale` and `candidate`. `cluster` also takes an array or a
        Series.

    Returns
    -------
    Agreement
        The tables `coefficients` and `pairs`, the `verdict` in words, and `write` for the report.

    Raises
    ------
    InputError
        For bad input or settings.

    Examples
    --------
    >>> result = agreement({"ann": ["cat", "cat", "dog", "dog"], "bo": ["cat", "dog", "dog", "dog"]})
    >>> result.pairs["agreement"].item(), result.pairs["kappa"].item()
    (0.75, 0.5)
    """
    keywords = _with_lists(settings) | _implied_settings(ratings, "ratings", "raters")
    chosen = _load_without_arrays(AgreementSettings, keywords, config)
    inputs = find_ratings(chosen) if is_paths(ratings) else Inputs([])
    raters = _given_answers(
        ratings, inputs, "the ratings", chosen.label_column or "label", chosen.reading(), chosen.work_dir
    )
    return _run(run_agreement, keywords, config, chosen, inputs, Tables(raters, None, chosen))


def power(*, pilot: Location | Comparison | None = None, **settings: Any) -> Power:
    """Plan a test set, as `discordant power` does.

    Parameters
    ----------
    pilot
        An earlier comparison, or its output folder.
    **settings
        Any other setting of that command, such as `gap`, `margin`, `samples` and `discordance`.

    Returns
    -------
    Power
        `samples_for_gap`, `samples_for_margin` and `detectable_gap`, as they were asked for; `buys_more`, where the
        pilot has attempts or runs; and the `verdict` in words.

    Examples
    --------
    >>> power(gap=0.02, discordance=0.1).samples_for_gap
    1960
    """
    ranking, folder = (
        (ModelRanking(pilot.tables, pilot.record), None) if isinstance(pilot, Comparison) else (None, pilot)
    )
    chosen = load_settings(PowerSettings, settings | {"pilot": folder})
    plan = plan_samples(chosen, ranking)
    return Power(**vars(plan), verdict=power_report(chosen, plan).verdict)


def _with_lists(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with each iterator as a list, since they are read twice."""
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in settings.items()}


def _split_metrics(given: Any) -> tuple[Any, list[Metric]]:
    """Return the setting `metric`, in which the caller's own metrics go by their names, and those metrics."""
    if isinstance(given, Metric):
        return given.name, [given]
    if isinstance(given, str) or not isinstance(given, Iterable):
        return given, []
    names: list[Any] = []
    custom: list[Metric] = []
    for entry in given:
        name = entry.name if isinstance(entry, Metric) else entry
        if name in names and (isinstance(entry, Metric) or any(metric.name == name for metric in custom)):
            raise InputError(f'two metrics are called "{name}".', "Give each a name of its own.")
        names.append(name)
        if isinstance(entry, Metric):
            custom.append(entry)
    return names, custom


def _implied_settings(answers: Any, setting: str, whose: str) -> dict[str, Any]:
    """Return the settings that follow from the form of the predictions or ratings."""
    if is_paths(answers):
        return {setting: answers}
    values = answers.values() if isinstance(answers, Mapping) else ()
    have_ids = {has_ids(value) for value in values}
    if len(have_ids) > 1:
        raise InputError(
            f"some {whose} are arrays, which pair by position, and some have ids.", "Pass all in one form."
        )
    return {"align": "position"} if have_ids == {False} else {}


def _load_without_arrays(kind: type[Chosen], keywords: Mapping[str, Any], config: Location | None) -> Chosen:
    """Return the settings by which the tables are built. Until then, a setting that may hold arrays gets a stand-in."""
    stand_ins = {name: name for name in per_sample_settings(kind) if keywords.get(name) is not None}
    return load_settings(kind, {**keywords, **stand_ins}, config)


def _given_labels(labels: Any, inputs: Inputs, chosen: CompareSettings) -> Given | None:
    if labels is None or is_path(labels):
        return Given(labels, inputs.labels) if inputs.labels else None
    if not has_ids(labels) and chosen.align != "position":
        raise InputError(
            "an array of labels has no ids to match.", 'Pass a table of ids and labels, or align="position".'
        )
    return Given(
        labels, memory_source(labels, "labels", "the labels", chosen.label_column or "label", chosen.id_column)
    )


def _given_answers(
    answers: Any, inputs: Inputs, shown: str, column: str, reading: ReadOptions, work_dir: str | None
) -> list[Given]:
    """Return the predictions or ratings as tables. An array's values are read as `column`."""
    if is_paths(answers):
        return [Given(answers, source) for source in inputs.predictions]
    if not isinstance(answers, Mapping) or not answers:
        return [Given(answers, table_source(answers, shown.removeprefix("the "), shown))]
    return [_given_by_name(str(name), value, column, reading, work_dir) for name, value in answers.items()]


def _given_by_name(name: str, value: Any, column: str, reading: ReadOptions, work_dir: str | None) -> Given:
    if not is_path(value):
        return Given(value, memory_source(value, name, name, column, reading.id_column))
    found = find_one(str(value), f'the model "{name}"', reading, work_dir)
    assert found
    return Given(value, replace(found, name=name))


def _with_probabilities(model: Given, truth: Given, chosen: CompareSettings) -> Given:
    """Read a 2-D array of floats as each class's probability, if the truth has one class for each sample."""
    if not (is_array(model.value) and is_array(truth.value)):
        return model
    rows, classes = model.frame.to_series(), truth.frame.to_series()
    if not (isinstance(rows.dtype, pl.List) and rows.dtype.inner.is_float()) or classes.dtype.is_nested():
        return model
    check_class_order(truth.value, classes, model.source.shown)
    if chosen.prediction_column or chosen.probability_column:
        return model
    return Given(model.value, table_source(rows.to_frame("probability"), model.source.name, model.source.shown))


def _run(
    pipeline: Callable[[Chosen, Inputs, Runner, Cache], AnyResult],
    keywords: Mapping[str, Any],
    config: Location | None,
    chosen: Chosen,
    inputs: Inputs,
    tables: Tables,
) -> AnyResult:
    check_positions({table.source.shown: table.value for table in tables.all if not is_table(table.value)})
    names = {name: tables.names_for(name, keywords.get(name)) for name in per_sample_settings(type(chosen))}
    chosen = load_settings(type(chosen), {**keywords, **names}, config)
    labels = tables.labels.source if tables.labels else None
    inputs = replace(inputs, predictions=[table.source for table in tables.answers], labels=labels)

    # Data that is all in memory stays there, unless the caller names a work folder.
    on_disk = any(isinstance(source, Source) for source in [*inputs.predictions, inputs.labels, inputs.costs])
    cache = WorkFolder(chosen.work_dir) if on_disk or chosen.work_dir else Cache()
    with one_blas_thread():
        return pipeline(chosen, inputs, direct_runner(chosen), cache)
