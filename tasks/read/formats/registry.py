"""Opens a source with the reader for its format. A new format is one reader, and its line in `READERS`."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from discordant.configs.errors import EmptyTableError, InputError
from discordant.configs.words import listed
from discordant.tasks.read.formats.columnar import lazy_table, open_ipc, open_parquet
from discordant.tasks.read.formats.delimited import open_delimited
from discordant.tasks.read.formats.excel import open_excel
from discordant.tasks.read.formats.header import no_header_error
from discordant.tasks.read.formats.json_tables import open_json
from discordant.tasks.read.formats.pointers import refuse_pointer
from discordant.tasks.read.harnesses.inspect_logs import open_inspect
from discordant.tasks.read.harnesses.lm_eval import open_lm_eval
from discordant.tasks.read.table import FormatOptions, Source, Table

_TEXT_READERS = {
    ".csv": open_delimited,
    ".tsv": open_delimited,
    ".txt": open_delimited,
    ".jsonl": open_json,
    ".ndjson": open_json,
    ".json": open_json,
}
READERS: dict[str, Callable[[Path, str, FormatOptions], Table]] = {
    **_TEXT_READERS,
    **{extension + ".gz": reader for extension, reader in _TEXT_READERS.items()},
    ".parquet": open_parquet,
    ".pq": open_parquet,
    ".arrow": open_ipc,
    ".feather": open_ipc,
    ".ipc": open_ipc,
    ".xlsx": open_excel,
}
HARNESS_READERS: dict[str, Callable[[Source, FormatOptions], Table]] = {
    "lm-eval": open_lm_eval,
    "inspect": open_inspect,
}


def open_table(source: Source, options: FormatOptions) -> Table:
    """Opens a source whose files are local."""
    try:
        files = _shown_files(source)
        for path, shown in files.items():
            refuse_pointer(path, shown)
        if source.kind != "table":
            return HARNESS_READERS[source.kind](source, options)
        parts = {}
        for path, shown in files.items():
            if not (extension := format_extension(path.name)):
                raise unknown_format(shown)
            parts[shown] = READERS[extension](path, shown, options)
    except (FileNotFoundError, PermissionError) as error:
        reason = error.strerror or error
        raise InputError(f"{source.shown} can't be read ({reason}).", "Check its path and permissions.") from None
    return _checked(_joined(parts), source.shown)


def frame_table(frame: pl.LazyFrame, shown: str) -> Table:
    """A table in memory, with the fields of structs as columns by dotted name."""
    return _checked(lazy_table(frame, shown), shown)


def format_extension(name: str) -> str:
    """The key of `READERS` with which `name` ends, or nothing."""
    return next((extension for extension in READERS if name.lower().endswith(extension)), "")


def unknown_format(shown: str) -> InputError:
    extensions = ", ".join(extension for extension in READERS if not extension.endswith(".gz"))
    return InputError(
        f"{shown} doesn't have the extension of a format that can be read.",
        f"Save it as one of {extensions}. Text formats may be gzipped, as in .csv.gz.",
    )


def _shown_files(source: Source) -> dict[Path, str]:
    paths = [Path(file) for file in source.files]
    if len(paths) == 1:
        return {paths[0]: source.shown}
    root = os.path.commonpath(paths)
    return {path: f"{source.shown} ({path.relative_to(root).as_posix()})" for path in paths}


def _joined(parts: dict[str, Table]) -> Table:
    """Part files as one table. They may order their columns differently."""
    (first_shown, first), *others = parts.items()
    if not others:
        return first
    for shown, part in others:
        if sorted(part.columns) != sorted(first.columns):
            if first.header_is_data:  # as Spark writes CSV by default
                raise no_header_error(first_shown, first.columns)
            expected, found = Counter(first.columns), Counter(part.columns)
            only = {"first": expected - found, "second": found - expected}
            odd = ", and ".join(f"only the {which} has {listed(names)}" for which, names in only.items() if names)
            raise InputError(
                f"{first_shown} and {shown} are parts of one table, but their columns differ: {odd}.",
                "Write them with the same columns, or name each after its model if they are separate models.",
            )

    def batches(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        schema = None
        for shown, part in parts.items():
            in_order = part.columns == first.columns
            places = positions if in_order else [part.columns.index(first.columns[place]) for place in positions]
            for batch in part.batches(places):
                schema = schema or batch.schema
                for place, expected, column in zip(positions, schema.dtypes(), batch, strict=True):
                    if not _same_kind(expected, column.dtype) and column.null_count() < len(column):
                        raise InputError(
                            f'{shown} holds "{first.columns[place]}" as {column.dtype}, but an earlier part holds it '
                            f"as {expected}.",
                            "Write all the parts with the same types.",
                        )
                yield batch

    notes = [note for part in parts.values() for note in part.notes]
    alike = all(part.columns == first.columns and part.schema == first.schema for _, part in others)
    return Table(
        first.columns, batches, first.schema if alike else None, notes=notes, header_is_data=first.header_is_data
    )


def _same_kind(first: pl.DataType, second: pl.DataType) -> bool:
    # pandas writes a part's integers as floats if that part has a gap.
    return first in (second, pl.Null) or (first.is_numeric() and second.is_numeric())


def _checked(table: Table, shown: str) -> Table:
    """Adds the checks that are the same for every format."""

    def batches(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        for name in (table.columns[place] for place in positions):
            if name and (times := table.columns.count(name)) > 1:
                raise InputError(f'{shown} has {times} columns named "{name}" in its header.', "Keep or rename one.")
        rows = 0
        for batch in table.batches(positions):
            if batch.height:
                rows += batch.height
                yield batch
        if not rows:
            raise EmptyTableError(f"{shown} has a header but no rows.", "Write it again, or leave it out.")

    return replace(table, batches=batches)
