"""Folders such as date=2026-03-01, which hold either each day's samples or each day's run on the same samples."""

import re
from dataclasses import replace

import polars as pl

from discordant.configs.errors import InputError
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.read.columns import USUAL_NAMES, Header
from discordant.tasks.read.formats.registry import open_table
from discordant.tasks.read.load import local_copy
from discordant.tasks.read.table import ReadOptions, Source
from discordant.tasks.read.values import as_text

_TIME_FOLDER = re.compile(r"(?<![^/])((?:\w+_)?(?:date|dt|ds|year|month|week|day|hour))=[^/]+", re.IGNORECASE)


def any_time(path: str) -> str:
    """`path` with a wildcard for the value of each such folder."""
    return _TIME_FOLDER.sub(r"\1=*", path)


def without_time(path: str) -> list[str]:
    return [part for part in path.split("/") if not _TIME_FOLDER.fullmatch(part)]


def hold_different_samples(first: Source, second: Source) -> bool:
    """Judged by their first batches of ids. Not so for long tables, whose rows are joined by model in any case."""
    try:
        ids, other_ids = _first_ids(first), _first_ids(second)
    except InputError:  # reading them in earnest will say what is wrong
        return False
    return ids is not None and other_ids is not None and not ids.is_in(other_ids.implode()).any()


def _first_ids(source: Source) -> pl.Series | None:
    with local_copy(WorkFolder(None), replace(source, files=source.files[:1])) as local:
        table = open_table(local, ReadOptions({"id": USUAL_NAMES["id_column"]}))
        header = Header(table.columns, source.shown)
        if header.usual("model_column") is not None:
            return None
        batch = next(table.batches([header.usual("id_column") or 0]))
    return batch.select(as_text(pl.first(), batch.dtypes[0])).to_series()
