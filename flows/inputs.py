"""The first step of a comparison: from the user's paths to sources, and from those to the models' tables."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from discordant.configs import limits
from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError, SetupError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed, nearest
from discordant.flows.runner import Runner
from discordant.stats.metrics.custom import Metric
from discordant.tasks.align.validate import check_stray_models
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.read.applicable import check_filter, check_formats
from discordant.tasks.read.columns import TRUTH, MissingColumnError, Request
from discordant.tasks.read.discover import discover
from discordant.tasks.read.load import FrameSource, LoadedSource, read_source
from discordant.tasks.read.model_table import ModelTable, rename_models, select_models
from discordant.tasks.read.table import Source


@dataclass(frozen=True)
class Inputs:
    predictions: Sequence[Source | FrameSource]
    labels: Source | FrameSource | None = None
    costs: Source | FrameSource | None = None
    notes: Sequence[str] = ()
    metrics: Sequence[Metric] = ()  # the user's own, which the settings name


def find_inputs(settings: CompareSettings, skip: Sequence[Path | str] = ()) -> Inputs:
    """The files that the settings name. Folders in `skip` are not searched."""
    if not settings.predictions:
        raise SetupError("there are no predictions to compare.", "Name their files, a folder or a pattern.")
    own = [WorkFolder(settings.work_dir).folder, *skip]
    predictions, notes = discover(settings.predictions, own, settings, settings.work_dir)
    costs = find_one(settings.costs, "--costs")
    predictions = [source for source in predictions if not (costs and source.files == costs.files)]
    return Inputs(predictions, find_one(settings.labels, "--labels", settings, settings.work_dir), costs, notes)


def find_one(
    location: str | None, setting: str, reading: ReadOptions | None = None, work_dir: str | None = None
) -> Source | None:
    if location is None:
        return None
    sources, _ = discover([location], (), reading, work_dir)
    if len(sources) > 1 and re.search(r"[*?\[]", location) and all(source.kind == "table" for source in sources):
        files = [file for source in sources for file in source.files]
        files.sort(key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file))
        return Source(sources[0].name, location, tuple(files))
    if len(sources) > 1:
        raise SetupError(
            f"{setting} takes one table, but {location} holds {len(sources)}.",
            "Name one of them, or give a pattern if they are parts of one table.",
        )
    return sources[0]


def read_models(
    request: Request, inputs: Inputs, runner: Runner, cache: Cache
) -> tuple[list[LoadedSource], list[ModelTable], list[str]]:
    """The sources of the models that the user wants, those models, and notes on their names."""
    reading, sources = request.reading, inputs.predictions
    check_formats(reading, [*sources, inputs.labels, inputs.costs])
    if not reading.models:
        way_out = "Choose among them with --models, or name fewer."
        limits.check("files of models", len(sources) - len(reading.exclude), limits.MODELS, way_out)
    read = runner.map("read", partial(_read_predictions, cache, request, inputs.labels), sources, lambda s: s.name)
    read, notes = _named_by_file(sources, read)
    names = [model_table.model for each in read if each for model_table in each.model_tables]
    for old in reading.rename:  # no refusal, as a nightly file may list spellings that only some nights have
        if old not in names and not reading.models:
            notes.append(f'There is no model "{old}", which --rename names.{nearest(old, names)}')
    read = [each and replace(each, model_tables=rename_models(each.model_tables, reading.rename)) for each in read]
    found = [model_table for each in read if each for model_table in each.model_tables]
    # An excluded name may be that of a file, whatever models it holds.
    files = {source.name for source in sources} - {model_table.model for model_table in found}
    found = [
        model_table
        for source, each in zip(sources, read, strict=True)
        if each and not (source.name in files and source.name in reading.exclude)
        for model_table in each.model_tables
    ]
    model_tables = select_models(
        found, reading.model_copy(update={"exclude": [n for n in reading.exclude if n not in files]})
    )
    if not model_tables:
        raise SetupError(
            " ".join(["no model is left to compare.", *inputs.notes]),
            "Check the predictions, --models and --exclude.",
        )
    check_filter(reading, [each for each in read if each])
    check_stray_models(model_tables, reading)
    used = {part.shown for model_table in model_tables for part in model_table.parts}
    return [each for each in read if each and each.shown in used], model_tables, notes


def _named_by_file(
    sources: Sequence[Source | FrameSource], read: Sequence[LoadedSource | None]
) -> tuple[list[LoadedSource | None], list[str]]:
    """A file's only spare column names its model, unless two files use one name, as a contest's submissions do."""
    single = {
        place: each.model_tables[0]
        for place, each in enumerate(read)
        if each and len(each.model_tables) == 1 and each.model_tables[0].guessed
    }
    columns = sorted({model_table.model for model_table in single.values()})
    if len(columns) == len(single):
        return list(read), []
    named = [
        replace(each, model_tables=[replace(single[place], model=source.name, guessed_column=single[place].model)])
        if each and place in single
        else each
        for place, (source, each) in enumerate(zip(sources, read, strict=True))
    ]
    return named, [f"Each file's only other column ({listed(columns, most=4)}) was taken for its predictions."]


def _read_predictions(
    cache: Cache, request: Request, labels: Source | FrameSource | None, source: Source | FrameSource
) -> LoadedSource | None:
    """None for an excluded file that can't be read, and for the labels file unless it is a model's file as well."""
    is_labels = isinstance(source, Source) and isinstance(labels, Source) and set(source.files) <= set(labels.files)
    try:
        loaded = read_source(cache, request, source)
    except InputError as error:
        unfit = isinstance(error, MissingColumnError)
        if source.name in request.reading.exclude or (unfit and is_labels):
            return None
        if unfit and isinstance(source, Source) and not source.named:
            way_out = f"If it is no model's file, use --exclude {shlex.quote(source.name)}."
            raise InputError(error.problem, f"{error.hint} {way_out}") from None
        raise
    if is_labels and isinstance(source, Source):
        first = loaded.model_tables[0]
        if (first.guessed and not source.named) or (first.has_predictions and TRUTH not in first.columns):
            return None
    return loaded
