"""From the sources that were read to the models that the user wants, under the names that the user wants."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from discordant.configs import limits
from discordant.configs.errors import InputError, SetupError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed, nearest
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.applicable import check_filter
from discordant.tasks.read.column_search import MissingColumnError
from discordant.tasks.read.columns import TRUTH, Request
from discordant.tasks.read.load import FrameSource, LoadedSource, read_source
from discordant.tasks.read.model_table import ModelTable, rename_models, select_models
from discordant.tasks.read.table import Source


def check_source_count(reading: ReadOptions, count: int) -> None:
    """Refuse more files of models than can be compared, before any is read."""
    if not reading.models:
        way_out = "Choose among them with --models, or name fewer."
        limits.check("files of models", count - len(reading.exclude), limits.MODELS, way_out)


def choose_models(
    reading: ReadOptions,
    sources: Sequence[Source | FrameSource],
    read: Sequence[LoadedSource | None],
    skipped: Sequence[str],
) -> tuple[list[LoadedSource], list[ModelTable], list[str]]:
    """Return the sources of the wanted models, their tables, and notes on their names.

    `read` has what `read_model_source` gave for each source, and `skipped` the notes on files that were passed over.
    """
    read, notes = _named_by_file(sources, read)
    names = [table.model for loaded in read if loaded for table in loaded.model_tables]
    for old in reading.rename:  # no refusal, as a nightly file may list spellings that only some nights have
        if old not in names and not reading.models:
            notes.append(f'There is no model "{old}", which --rename names.{nearest(old, names)}')
    read = [
        loaded and replace(loaded, model_tables=rename_models(loaded.model_tables, reading.rename)) for loaded in read
    ]
    found = [table for loaded in read if loaded for table in loaded.model_tables]
    # An excluded name may be that of a file, whatever models it holds.
    files = {source.name for source in sources} - {table.model for table in found}
    found = [
        table
        for source, loaded in zip(sources, read, strict=True)
        if loaded and not (source.name in files and source.name in reading.exclude)
        for table in loaded.model_tables
    ]
    tables = select_models(
        found, reading.model_copy(update={"exclude": [n for n in reading.exclude if n not in files]})
    )
    if not tables:
        raise SetupError(
            " ".join(["no model is left to compare.", *skipped]),
            "Check the predictions, --models and --exclude.",
        )
    check_filter(reading, [loaded for loaded in read if loaded])
    used = {part.shown for table in tables for part in table.parts}
    return [loaded for loaded in read if loaded and (loaded.shown in used or not loaded.model_tables)], tables, notes


def _named_by_file(
    sources: Sequence[Source | FrameSource], read: Sequence[LoadedSource | None]
) -> tuple[list[LoadedSource | None], list[str]]:
    """Name models after their files where two files' only spare columns have one name, as in a contest."""
    single = {
        place: loaded.model_tables[0]
        for place, loaded in enumerate(read)
        if loaded and len(loaded.model_tables) == 1 and loaded.model_tables[0].guessed
    }
    columns = sorted({table.model for table in single.values()})
    if len(columns) == len(single):
        return list(read), []
    named = [
        replace(loaded, model_tables=[replace(single[place], model=source.name, guessed_column=single[place].model)])
        if loaded and place in single
        else loaded
        for place, (source, loaded) in enumerate(zip(sources, read, strict=True))
    ]
    return named, [f"Each file's only other column ({listed(columns, most=4)}) was taken for its predictions."]


def read_model_source(
    cache: Cache, request: Request, labels: Source | FrameSource | None, source: Source | FrameSource
) -> LoadedSource | None:
    """Read one source. Return None for an excluded file that can't be read, and for a file of only the labels."""
    is_labels = isinstance(source, Source) and isinstance(labels, Source) and source.is_within(labels)
    if is_labels:  # that it has its own columns says nothing about tags
        request = replace(request, truth_or_tags=())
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
