"""Folders such as date=2026-03-01, which hold either each day's samples or each day's run on the same samples."""

import re
from dataclasses import replace

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.read.columns import Header, Request
from discordant.tasks.read.formats.registry import open_table
from discordant.tasks.read.id_keys import id_keys
from discordant.tasks.read.load import local_copy
from discordant.tasks.read.model_table import ID_SEPARATOR
from discordant.tasks.read.table import Source
from discordant.tasks.read.values import as_text

_TIME_FOLDER = re.compile(r"(?<![^/])((?:\w+_)?(?:date|dt|ds|year|month|week|day|hour))=[^/]+", re.IGNORECASE)


def any_time(path: str) -> str:
    """`path` with a wildcard for the value of each such folder."""
    return _TIME_FOLDER.sub(r"\1=*", path)


def without_time(path: str) -> list[str]:
    return [part for part in path.split("/") if not _TIME_FOLDER.fullmatch(part)]


def hold_different_samples(first: Source, second: Source, reading: ReadOptions, work: WorkFolder) -> bool:
    """Judge by their first batches of ids. Not so for long tables, whose rows are joined by model in any case."""
    try:
        keys, other_keys = _first_keys(first, reading, work), _first_keys(second, reading, work)
    except InputError:  # reading them in earnest will say what is wrong
        return False
    return keys is not None and other_keys is not None and not keys.is_in(other_keys.implode()).any()


def _first_keys(source: Source, reading: ReadOptions, work: WorkFolder) -> pl.Series | None:
    with local_copy(work, replace(source, files=source.files[:1])) as local:
        table = open_table(local, Request(reading).read_options())
        header = Header(table.columns, source.shown)
        if header.role(reading.model_column, "model_column") is not None:
            return None
        places: list[int | None] = [header.require(name, "id_column") for name in reading.id_column]
        places = places or [header.usual("id_column")]
        if places == [None]:
            if reading.align == "position":  # its first column holds values, which differ from run to run
                return None
            places = [0]
        places.append(header.find(reading.benchmark) if reading.benchmark else None)
        batch = next(table.batches([place for place in dict.fromkeys(places) if place is not None]))
    parts = [as_text(pl.nth(place), dtype) for place, dtype in enumerate(batch.dtypes)]
    return id_keys(batch.select(pl.concat_str(parts, separator=ID_SEPARATOR)).to_series())
