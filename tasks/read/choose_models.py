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
    loaded = list(filter(None, read))
    by_file = [(source.name, list(found.model_tables)) for source, found in zip(sources, read, strict=True) if found]
    notes = _name_by_file(by_file)
    names = [table.model for _, tables in by_file for table in tables]
    for old in reading.rename:  # no refusal, as a nightly file may list spellings that only some nights have
        if old not in names and not reading.models:
            notes.append(f'There is no model "{old}", which --rename names.{nearest(old, names)}')
    # An excluded name may be that of a file, whatever models it holds.
    files = {source.name for source in sources} - {reading.rename.get(name, name) for name in names}
    kept = [table for file, tables in by_file if not (file in files and file in reading.exclude) for table in tables]
    of_models = reading.model_copy(update={"exclude": [name for name in reading.exclude if name not in files]})
    tables = select_models(rename_models(kept, reading.rename), of_models)
    if not tables:
        raise SetupError(
            " ".join(["no model is left to compare.", *skipped]),
            "Check the predictions, --models and --exclude.",
        )
    check_filter(reading, loaded)
    used = {part.shown for table in tables for part in table.parts}
    return [source for source in loaded if source.shown in used or not source.model_tables], tables, notes


def _name_by_file(by_file: Sequence[tuple[str, list[ModelTable]]]) -> list[str]:
    """Name models after their files where two files' only spare columns have one name, as in a contest. Say so."""
    single = [(file, tables) for file, tables in by_file if len(tables) == 1 and tables[0].guessed]
    columns = sorted({tables[0].model for _, tables in single})
    if len(columns) == len(single):
        return []
    for file, tables in single:
        tables[0] = replace(tables[0], model=file, guessed_column=tables[0].model)
    return [f"Each file's only other column ({listed(columns, most=4)}) was taken for its predictions."]


def read_model_source(
    cache: Cache, request: Request, labels: Source | FrameSource | None, source: Source | FrameSource
) -> LoadedSource | None:
    """Read one source. Return None for an excluded file that can't be read, and for a file of only the labels."""
    is_labels = isinstance(source, Source) and isinstance(labels, Source) and source.is_within(labels)
    if is_labels:  # it has the labels' columns because it is the labels, and not because they are tags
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
