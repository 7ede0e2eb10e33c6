"""The steps that every pipeline on per-sample data starts with: read, index, align, and settle the gaps."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from discordant.configs import limits
from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError, listed, nearest
from discordant.configs.reading import Reading
from discordant.flows.runner import Runner
from discordant.tasks.align import validate
from discordant.tasks.align.encodings import check_labels
from discordant.tasks.align.index import AttributeSource, Index, build_index, without_rows
from discordant.tasks.align.match import AlignedRun, align_tables
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.compare.choices import attribute_columns
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, TRUTH, MissingColumnError, Request
from discordant.tasks.read.discover import discover
from discordant.tasks.read.load import FrameSource, LoadedSource, read_source
from discordant.tasks.read.model_table import ModelTable, rename_models, select_models
from discordant.tasks.read.table import Source

MODELS_PER_TASK = 16  # of one wide table, whose ids are matched once a task


@dataclass(frozen=True)
class Inputs:
    predictions: Sequence[Source | FrameSource]
    labels: Source | FrameSource | None = None
    costs: Source | FrameSource | None = None
    notes: Sequence[str] = ()


def find_inputs(settings: CompareSettings, skip: Sequence[Path | str] = ()) -> Inputs:
    """The files that the settings name. Folders in `skip` are not searched."""
    if not settings.predictions:
        raise InputError("there are no predictions to compare.", "Name their files, a folder or a pattern.")
    own = [WorkFolder(settings.work_dir).folder, *skip]
    predictions, notes = discover(settings.predictions, own)
    costs = find_one(settings.costs, "--costs")
    predictions = [source for source in predictions if not (costs and source.files == costs.files)]
    return Inputs(predictions, find_one(settings.labels, "--labels"), costs, notes)


def find_one(location: str | None, setting: str) -> Source | None:
    if location is None:
        return None
    sources, _ = discover([location])
    if len(sources) > 1 and re.search(r"[*?\[]", location) and all(source.kind == "table" for source in sources):
        files = [file for source in sources for file in source.files]
        files.sort(key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file))
        return Source(sources[0].name, location, tuple(files))
    if len(sources) > 1:
        raise InputError(
            f"{setting} takes one table, but {location} holds {len(sources)}.",
            "Name one of them, or give a pattern if they are parts of one table.",
        )
    return sources[0]


def load_models(settings: CompareSettings, inputs: Inputs, runner: Runner, cache: Cache) -> AlignedModels:
    """Every model aligned with the test set: the labels file, or else every id that any model has."""
    attributes = attribute_columns(settings)
    wants_labels = inputs.costs is not None or not set(settings.metric) <= set(settings.score_column)
    request = Request(settings, attributes, has_labels=inputs.labels is not None, wants_labels=wants_labels)
    loaded, model_tables, naming_notes = _read_models(request, inputs, runner, cache)
    warnings = [*inputs.notes, *naming_notes, *validate.check_filters(loaded, settings)]

    columns = [TRUTH] if model_tables[0].has_predictions else []
    columns += [ATTRIBUTE + name for name in attributes]
    if any(FINGERPRINT in model_table.columns for model_table in model_tables):
        columns.append(FINGERPRINT)
    attribute_sources: list[AttributeSource] = []
    if inputs.labels is None:
        reference = validate.find_reference(model_tables, columns, settings)
    else:
        read_labels = partial(read_source, cache, replace(request, is_labels=True), inputs.labels)
        loaded.append(runner.call("read labels", read_labels))
        reference = replace(loaded[-1].model_tables[0], model="")
        borrowed = [name for name in columns if name not in (TRUTH, *reference.columns)]
        borrowed = [name for name in borrowed if any(name in model_table.columns for model_table in model_tables)]
        columns = [name for name in columns if name not in borrowed]
        validate.find_reference([reference], columns, settings)
        attribute_sources = [(validate.find_reference(model_tables, borrowed, settings), borrowed)] if borrowed else []
    warnings += validate.check_id_columns(model_tables, reference, settings)

    def align_with(
        sources: Sequence[ModelTable], attribute_sources: Sequence[AttributeSource]
    ) -> tuple[Index, list[AlignedRun]]:
        index = runner.call(
            "index",
            partial(
                build_index, cache, columns, settings.trust_labels, sources, attribute_sources, settings.exact_labels
            ),
        )
        return index, align(runner, cache, index, settings, model_tables)

    index, runs = align_with([reference], attribute_sources)
    validate.check_ids_correspond(runs, index, reference, settings)
    if inputs.labels is None and (longer := _with_further_ids(runs, columns)):
        index, runs = align_with([reference, *longer], [])
    elif attribute_sources and runs[model_tables.index(attribute_sources[0][0])].facts["absent"]:
        index, runs = align_with([reference], _more_attribute_sources(runs, attribute_sources[0][1]))
    warnings += dict.fromkeys(note for each in loaded for note in each.notes)
    return AlignedModels(
        index,
        runs,
        reference,
        inputs={each.shown: each.digest for each in loaded},
        test_set=index.test_set,
        warnings=warnings + validate.check_same_samples(runs, reference, has_labels=inputs.labels is not None),
        lower_is_better=[name for each in loaded for name in each.lower_is_better],
        ignored={series.model_table.model: series.facts["outside"] for series in runs if series.facts["outside"]},
    )


def _read_models(
    request: Request, inputs: Inputs, runner: Runner, cache: Cache
) -> tuple[list[LoadedSource], list[ModelTable], list[str]]:
    """The sources of the models that the user wants, those models, and notes on their names."""
    reading, sources = request.reading, inputs.predictions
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
        raise InputError(
            " ".join(["no model is left to compare.", *inputs.notes]),
            "Check the predictions, --models and --exclude.",
        )
    validate.check_kinds(model_tables, reading)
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


def _with_further_ids(runs: Sequence[AlignedRun], columns: Sequence[str]) -> list[ModelTable]:
    """A model table for each set of ids that the index lacks; those that can also give their `columns` come first."""
    longer: dict[str, ModelTable] = {}
    for series in sorted(runs, key=lambda series: [name not in series.model_table.columns for name in columns]):
        if series.facts["outside"]:
            longer.setdefault(series.facts["outside_digest"], series.model_table)
    return list(longer.values())


def _more_attribute_sources(runs: Sequence[AlignedRun], borrowed: Sequence[str]) -> list[AttributeSource]:
    """One model table that has the `borrowed` columns for every sample, or else all that have them for some."""
    able = [series for series in runs if set(borrowed) <= set(series.model_table.columns)]
    whole = [series for series in able if not series.facts["absent"]]
    return [(series.model_table, borrowed) for series in whole[:1] or able]


def align(
    runner: Runner, cache: Cache, index: Index, reading: Reading, model_tables: Sequence[ModelTable]
) -> list[AlignedRun]:
    def rows(model_table: ModelTable) -> str:
        return str(model_table.rows_key)

    tables = [list(same) for _, same in groupby(sorted(model_tables, key=rows), key=rows)]
    tasks = [
        table[start : start + MODELS_PER_TASK] for table in tables for start in range(0, len(table), MODELS_PER_TASK)
    ]
    tasks.sort(key=lambda task: task[0].model)
    done = runner.map("align", partial(align_tables, cache, index, reading), tasks, lambda task: task[0].model)
    by_series = {(series.model_table.model, series.model_table.run): series for task in done for series in task}
    return [by_series[model_table.model, model_table.run] for model_table in model_tables]


def settle_missing(reading: Reading, aligned: AlignedModels, runner: Runner, cache: Cache) -> AlignedModels:
    """Applies `--missing`, and refuses answers that aren't labels."""
    check_labels(aligned.series, aligned.index, reading)
    gaps = validate.find_gaps(aligned.series, aligned.index, reading)
    lacking = {
        model: sum(aligned.series[place].facts["gaps"] for place in places) for model, places in aligned.runs.items()
    }
    aligned = replace(aligned, lacking={model: count for model, count in lacking.items() if count})
    if reading.missing != "drop" or not len(gaps):
        return aligned
    index = runner.call("drop", partial(without_rows, cache, aligned.index, gaps))
    runs = align(runner, cache, index, reading, [series.model_table for series in aligned.series])
    return replace(aligned, index=index, series=runs, dropped=len(gaps))
