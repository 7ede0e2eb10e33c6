"""Multi-label data with a column for each tag. The truth's columns are joined into one of lists."""

import fnmatch
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.stats.arrays import Ints, spans
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.column_search import Header, first_rows
from discordant.tasks.read.columns import PROBABILITY, TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.table import Table, column_key
from discordant.tasks.read.values import filled_cells, numbers

TAG = "tag:"  # the role of a column of the labels that may be a tag's, and then its name
MOST_FLAGS = 30


@dataclass(frozen=True)
class TagLabels(ModelTable):
    """Labels whose truth is known to be lists of tags."""

    tags: Sequence[str] = ()  # the names of the columns that were joined


def named_tag_columns(header: Header, patterns: Sequence[str], spare: Mapping[str, int]) -> dict[str, int]:
    """Find the columns that `--tag-column` names."""
    names = []
    for pattern in patterns:
        matches = [name for name in spare if fnmatch.fnmatchcase(column_key(name), column_key(pattern))]
        names += matches if "*" in pattern and matches else [header.columns[header.require(pattern, "tag_column")]]
    return {name: header.require(name, "tag_column") for name in names}


def likely_tag_columns(table: Table, spare: Mapping[str, int], if_empty: bool) -> dict[str, int]:
    """Find the columns of flags or probabilities. A stray value or a mark of -1 must not hide a tag."""
    found = {}
    for (name, place), column in zip(spare.items(), first_rows(table, list(spare.values())), strict=True):
        cells = filled_cells(column).replace({"true": "1", "false": "0"})
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        are_flags = 2 * values.is_in([-1.0, 0.0, 1.0]).sum() > len(cells)
        if are_flags or (values.is_between(0, 1).sum() == len(cells) and (if_empty or len(cells))):
            found[name] = place
    return found


def tag_flags(names: Sequence[str]) -> str:
    """Return the flags that name these columns as tags, for a message."""
    if len(names) > MOST_FLAGS:
        return "--tag-column, in which * matches several"
    return " ".join(f"--tag-column {shlex.quote(name)}" for name in names)


def with_tags_joined(cache: Cache, labels: ModelTable, models: Sequence[ModelTable], chosen: bool) -> ModelTable:
    """Make the truth of the labels' tag columns, if they were `chosen` or the models have them too."""
    offered = labels.named(TAG)
    held = {column_key(name) for table in models for name in table.named(PROBABILITY)}
    tags = [name for name in offered if chosen or column_key(name) in held]
    if not tags:
        return labels
    (part,) = labels.parts
    unheld = [name for name in offered if name not in tags]
    if lacking := [name for name in unheld if _is_filled(labels, TAG + name)]:
        raise InputError(
            f"{labels.shown} has what look like further tags, which the predictions lack: {listed(lacking)}.",
            f"If those are tags, add them to the predictions. If not, name the tags with {tag_flags(tags)}",
        )
    others = {role: place for role, place in part.columns.items() if not role.startswith(TAG)}
    entry = cache.run(Step(_joined, labels, list(others.values()), tags))
    places = {role: place for place, role in enumerate([*others, TRUTH])}
    joined = replace(part, content=entry.cache_key, data=entry, columns=places)
    return TagLabels(labels.model, labels.run, (joined,), tags=tags)


def _is_filled(labels: ModelTable, role: str) -> bool:
    return not labels.collect(labels.scan(role).drop_nulls().head(1)).is_empty()


def _joined(labels: ModelTable, kept: Sequence[int], tags: Sequence[str]) -> Payload[None]:
    (part,) = labels.parts
    places = [*kept, *(part.columns[TAG + name] for name in tags)]
    frame = part.data.table().select(pl.nth(place).alias(str(number)) for number, place in enumerate(places))

    def batches() -> Iterator[pl.DataFrame]:
        for rows in spans(labels.length, len(places)):
            columns = labels.collect(frame.slice(rows.start, rows.stop - rows.start)).get_columns()
            truth = _as_lists(dict(zip(tags, columns[len(kept) :], strict=True)), labels.shown, rows.start)
            yield pl.DataFrame([*columns[: len(kept)], truth.alias(TRUTH)])

    return Payload(None, batches=batches())


def _as_lists(columns: Mapping[str, pl.Series], shown: str, start: int) -> pl.Series:
    """List each row's tags. A row of blanks has no truth, which is null."""
    flags = np.column_stack([numbers(cells, f'the column "{tag}" of {shown}') for tag, cells in columns.items()])
    blank = np.isnan(flags)
    unlabelled = np.count_nonzero(blank, axis=1) == len(columns)
    if len(odd := np.argwhere((flags != 0) & (flags != 1) & ~unlabelled[:, None])):
        row, place = odd[0]
        value = "a blank" if blank[row, place] else f"{flags[row, place]:g}"
        raise InputError(
            f'the tag "{list(columns)[place]}" has {value} in data row {start + row + 1:,} of {shown}.',
            "Write 0 or 1 for each tag of a sample, and leave out the samples that have no truth.",
        )
    rows, places = np.nonzero(flags == 1)
    lists = tag_lists(np.bincount(rows, minlength=len(flags)), pl.Series(list(columns)).gather(places))
    return lists.gather(pl.int_range(len(flags), eager=True).scatter(np.flatnonzero(unlabelled), None))


def tag_lists(sizes: Ints, tags: pl.Series) -> pl.Series:
    """Cut `tags` into lists of these `sizes`."""
    import pyarrow as pa  # Polars can't make lists from their offsets

    return pl.Series(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), tags.to_arrow()))
