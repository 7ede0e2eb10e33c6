"""Tables that a step derives from others, mostly from several rows for each sample, such as ranked documents."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from discordant.configs.errors import InputError
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.read.columns import ATTRIBUTE, ID, SPARE
from discordant.tasks.read.id_keys import id_keys
from discordant.tasks.read.model_table import ID_SEPARATOR, ModelTable, Part
from discordant.tasks.read.units import UNIT_NAMES

SAMPLE = "sample"  # the number of a row's sample


def number_samples(rows: pl.DataFrame, shown: str, within: Sequence[str] = ()) -> pl.DataFrame:
    """Add the number of each row's sample, in order of id. Each value of `within` has ids of its own."""
    if rows["id"].has_nulls():
        raise InputError(f"{shown} has no id in data row {rows['id'].is_null().arg_true()[0] + 1:,}.", "Fill it in.")
    starts = rows.select(pl.any_horizontal(pl.col("id", *within).ne_missing(pl.col("id", *within).shift()))).to_series()
    ids = rows.select("id", *within).filter(starts)  # a sample's rows mostly stand together
    numbers = ids.with_columns(id_keys(ids["id"])).select(pl.struct(*within, "id").rank("dense") - 1).to_series()
    return rows.with_columns(numbers.cast(pl.Int32).gather(starts.cum_sum() - 1).alias(SAMPLE))


def one_row_each(rows: pl.DataFrame, fixed: Sequence[str], shown: str, by: Sequence[str] = ()) -> pl.DataFrame:
    """Return each sample's id and attributes, in order. Refuse a column in `fixed` that varies within a sample."""
    roles = [role for role in rows.columns if role.startswith((ATTRIBUTE, SPARE))]
    for role in roles[:]:
        name = role.removeprefix(ATTRIBUTE)
        if name not in (*fixed, *UNIT_NAMES) and not role.startswith(SPARE):
            continue
        odd = rows.filter(pl.col(role).n_unique().over(*by, SAMPLE) > 1)
        if len(odd) and name not in fixed:  # read unasked, as what may be a cluster or a slice
            roles.remove(role)
        elif len(odd):
            raise InputError(
                f'in {shown}, the column "{name}" differs between the rows of the id '
                f"{odd['id'][0].replace(ID_SEPARATOR, '/')}, which are one sample.",
                "If they are different samples, repeat --id-column to make that column a part of the id.",
            )
    return rows.select(*by, SAMPLE, "id", *roles).unique([*by, SAMPLE], keep="first").sort(*by, SAMPLE)


def derived_part(part: Part, entry: CacheEntry[Any], roles: Sequence[str], series: int | None = None) -> Part:
    """Return the part with the rows of a step, whose columns are `roles`, in place of its own."""
    places = {ID + "0" if role == "id" else role: place for place, role in enumerate(roles)}
    return replace(part, content=entry.cache_key, data=entry, columns=places, series=series)


def derived_table(cache: Cache, table: ModelTable, step: Step[list[str]]) -> ModelTable:
    """Return the table with the rows of a step whose facts are its columns' roles."""
    entry = cache.run(step)
    return replace(table, parts=(derived_part(table.parts[0], entry, entry.facts),))
