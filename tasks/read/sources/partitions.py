"""Folders such as date=2026-03-01, which hold either each day's samples or each day's run on the same samples."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from discordant.configs.errors import InputError
from discordant.tasks.read.columns import Header, Request, text_batches
from discordant.tasks.read.id_keys import id_keys
from discordant.tasks.read.model_table import ID_SEPARATOR
from discordant.tasks.read.sources.base import Reader, Search, local_copy
from discordant.tasks.read.table import Source

_TIME_FOLDER = re.compile(r"(?<![^/])((?:\w+_)?(?:date|dt|ds|year|month|week|day|hour))=[^/]+", re.IGNORECASE)


def any_time(path: str) -> str:
    """Return a path with a wildcard for the value of each folder of a time."""
    return _TIME_FOLDER.sub(r"\1=*", path)


def without_time(path: str) -> list[str]:
    """Return the parts of a path, less its folders of a time."""
    return [part for part in path.split("/") if not _TIME_FOLDER.fullmatch(part)]


def hold_different_samples(reader: Reader, pair: Sequence[Source], search: Search) -> bool:
    """Tell whether two tables' first batches share no id. Long tables don't count, as they are joined by model."""
    try:
        keys, other_keys = (_first_keys(reader, source, search) for source in pair)
    except (InputError, FileNotFoundError, PermissionError):  # reading them in earnest will say what is wrong
        return False
    return keys is not None and other_keys is not None and not keys.is_in(other_keys.implode()).any()


def _first_keys(reader: Reader, source: Source, search: Search) -> pl.Series | None:
    reading = search.reading
    with local_copy(search.work, replace(source, files=source.files[:1])) as local:
        table = reader.open(local, Request(reading).read_options())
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
        batches = text_batches(table, [place for place in dict.fromkeys(places) if place is not None])
        batch = next(filter(len, batches), None)
    return None if batch is None else id_keys(batch.select(pl.concat_str(pl.all(), separator=ID_SEPARATOR)).to_series())
