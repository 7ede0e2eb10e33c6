"""Folders such as region=eu or date=2026-03-01. They hold either parts of one table, or runs on the same samples."""

import re
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from urllib.parse import unquote

import polars as pl

from discordant.configs.errors import InputError
from discordant.tasks.io.digests import digest
from discordant.tasks.read.column_search import Header, text_batches
from discordant.tasks.read.columns import USUAL_NAMES, Request
from discordant.tasks.read.conditions import columns_in
from discordant.tasks.read.id_keys import id_keys
from discordant.tasks.read.model_table import ID_SEPARATOR
from discordant.tasks.read.sources.base import Reader, Search, local_copy
from discordant.tasks.read.table import Source, Table, column_key

_FOLDER = re.compile(r"(?<![^/])([^/=]+)=([^/=]*)(?![^/])")  # whatever Polars takes for a partition
_TIME = re.compile(r"(\w+_)?(date|dt|ds|year|month|week|day|hour)", re.IGNORECASE)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

# A table's folder, its name there, and its source. Part files that fill a folder have no name but the folder's.
FolderTable = tuple[str, str, Source]


def folder_values(files: Sequence[str]) -> dict[str, list[str | None]]:
    """Return each file's value of each column that the folders of all of them have."""
    found = [dict(_FOLDER.findall(file.rpartition("/")[0])) for file in files]
    keys = [key for key in found[0] if all(key in values for values in found)]
    return {key: [None if values[key] == _NO_VALUE else unquote(values[key]) for values in found] for key in keys}


def folder_digests(source: Source) -> list[str]:
    """Return a digest of the values that folders add to the rows. Times are left out, as in stored nights' digests."""
    added = {key: values for key, values in source.folders.items() if len(set(values)) > 1 and not _TIME.fullmatch(key)}
    return [digest(added)] if added else []


def with_folders(table: Table, values: Mapping[str, str | None]) -> Table:
    """Return a file's table with a column for each of its folders, unless it has that column itself."""
    keys, width = set(map(column_key, table.columns)), len(table.columns)
    added = {key: value for key, value in values.items() if column_key(key) not in keys}
    cells = list(added.values())

    def batches(places: Sequence[int]) -> Iterator[pl.DataFrame]:
        own = [place for place in places if place < width] or [0]
        for batch in table.batches(own):
            filled = batch.with_columns(pl.lit(cell, pl.String).alias(f"\0{at}") for at, cell in enumerate(cells))
            yield filled[:, [own.index(place) if place < width else len(own) + place - width for place in places]]

    return replace(table, columns=[*table.columns, *added], batches=batches, optional=list(added)) if added else table


def any_value(path: str, keys: Collection[str] | None = None) -> str:
    """Return a path with a wildcard for the value of each folder of these columns, or of all."""
    return _FOLDER.sub(lambda folder: f"{folder[1]}=*" if keys is None or folder[1] in keys else folder[0], path)


def without_folders(path: str, keys: Collection[str]) -> list[str]:
    """Return the parts of a path, less its folders of these columns and of times."""
    named = [(part, _FOLDER.fullmatch(part)) for part in path.split("/")]
    return [part for part, folder in named if not (folder and (folder[1] in keys or _TIME.fullmatch(folder[1])))]


def keys_to_join(reader: Reader, tables: Sequence[FolderTable], search: Search) -> list[str]:
    """Return the columns whose folders hold parts of one table.

    Those are the ones that a setting names, and those that hold different samples. Any others tell models apart.
    """
    reading = search.reading
    named = [*reading.id_column, reading.run_column, reading.attempt_column, reading.benchmark, search.time_column]
    named += columns_in(reading.where) if reading.where else []
    models = reading.model_column or USUAL_NAMES["model_column"]
    folders = {folder: dict(_FOLDER.findall(folder)) for folder, _, _ in tables}
    keys = []
    for key in dict.fromkeys(key for values in folders.values() for key in values):
        # Best are two tables whose paths differ in nothing else.
        for wild in ([key], None):
            alike: dict[tuple[str, str], dict[str, Source]] = defaultdict(dict)
            for folder, name, source in tables:
                alike[any_value(folder, wild), name].setdefault(folders[folder].get(key, ""), source)
            if pair := next((list(group.values())[:2] for group in alike.values() if len(group) > 1), None):
                break
        if pair and (
            column_key(key) in map(column_key, filter(None, named))
            or (search.time_column and _TIME.fullmatch(key))
            or (column_key(key) not in map(column_key, models) and _hold_different_samples(reader, pair, search))
        ):
            keys.append(key)
    return keys


def _hold_different_samples(reader: Reader, pair: Sequence[Source], search: Search) -> bool:
    """Tell whether a table's first ids are all absent from another, whose rows may be in any order.

    Long tables are joined by model anyway. They count only under a condition, which may leave some of them empty.
    """
    try:
        with (
            closing(_id_batches(reader, pair[0], search)) as batches,
            closing(_id_batches(reader, pair[1], search)) as others,
        ):
            if (first := next(batches, None)) is None:
                return False
            shares_ids = (keys.is_in(first.implode()).any() for keys in others)
            return not next(shares_ids, True) and not any(shares_ids)
    except _LongTableError:
        return bool(search.reading.where or search.time_column)
    except (InputError, FileNotFoundError, PermissionError):  # reading them in earnest will say what is wrong
        return False


class _LongTableError(Exception):
    """A table names its models itself."""


def _id_batches(reader: Reader, source: Source, search: Search) -> Generator[pl.Series, None, None]:
    reading = search.reading
    for file in source.files:
        with local_copy(search.work, replace(source, files=(file,))) as local:
            table = reader.open(local, Request(reading).read_options())
            header = Header(table.columns, source.shown)
            model = header.find(reading.model_column[0]) if reading.model_column else header.usual("model_column")
            if model is not None:
                raise _LongTableError
            # A part of the id that a folder holds is the same in all rows.
            places = [header.find(name) for name in reading.id_column] or [header.usual("id_column")]
            if set(places) == {None}:
                if reading.align == "position":  # its first column holds values, which differ from run to run
                    return
                places = [0]
            places.append(header.find(reading.benchmark) if reading.benchmark else None)
            for batch in filter(len, text_batches(table, [at for at in dict.fromkeys(places) if at is not None])):
                yield id_keys(batch.select(pl.concat_str(pl.all(), separator=ID_SEPARATOR)).to_series())
