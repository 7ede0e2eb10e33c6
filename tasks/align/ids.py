"""Matching ids by their 64-bit hashes, which is several times faster than joining on text.

A hash only ever finds a row. The order of rows, and so every result, comes from the ids themselves.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Array, Ints
from discordant.tasks.read.id_keys import has_dashes, id_keys
from discordant.tasks.read.model_table import ID_SEPARATOR, ModelTable
from discordant.tasks.read.texts import Texts

EXAMPLES, IDS_KEPT = 3, 100  # to show, and to judge by
MOST_LOOKED_OVER = 2_000_000  # of the ids that match nothing
MANY_ROWS = 10_000_000
ROUNDED_HINT = "Write the file again from its source, with the ids as text. The lost digits can't be restored."
_EXPONENT = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_REPEATS_HINT = (
    "Remove the repeats. If they are seeds or epochs, use --run-column; if they are attempts at one sample, "
    "--attempt-column; if they are models, --model-column; if an id is unique only within a task, give --id-column "
    "for both columns."
)
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "avg", "overall", "accuracy")


class RepeatedIdError(InputError):
    """One model has an id on several rows."""


@dataclass(frozen=True)
class IdFaults:
    """What is wrong with the ids of one shard."""

    empty: bool = False
    repeated: int = 0
    first_repeated: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Lookalikes:
    """The ids that two tables seem only to spell differently."""

    count: int
    exact: bool  # else the count is from a part of the ids
    expected: str  # one such pair
    found: str


def checksum(hashes: Array) -> list[int]:
    """Return sums that ignore the hashes' order. Other ids match them no more often than two hashes collide."""
    return [len(hashes), int(hashes.sum()), int(hashes @ hashes)]


def first_ids(ids: pl.Series) -> list[str]:
    """Return the ids that sort first, as examples."""
    return sorted(ids.bottom_k(IDS_KEPT))


def repeated_ids(ids: pl.Series) -> IdFaults:
    """Count the ids that are on more than one row."""
    ids = ids.sort()
    keys = id_keys(ids, has_dashes(ids))
    repeated = ids.filter(keys.is_duplicated() & keys.is_first_distinct())
    return IdFaults(repeated=len(repeated), first_repeated=first_ids(repeated))


def refuse_faults(model_tables: Sequence[ModelTable], faults: Sequence[IdFaults], rows: int) -> None:
    """Refuse empty or repeated ids, given the `faults` of the tables' shards and the `rows` of the sound ones."""
    count, first = sum(shard.repeated for shard in faults), model_tables[0]
    if any(shard.empty for shard in faults) or not (rows or count):
        for model_table in model_tables:
            refuse_empty_ids(model_table)
    if not count:
        return
    refuse_mass_repeats(first)
    repeated = pl.Series(sorted(name for shard in faults for name in shard.first_repeated)[:IDS_KEPT])
    problem = f"{first.shown} has {counted(count, 'id')} on more than one row ({show_ids(repeated, count)})."
    if all(map(_is_rounded, repeated)):
        raise InputError(f"{problem} They seem to have been rounded, as spreadsheets do to long numbers.", ROUNDED_HINT)
    raise RepeatedIdError(problem, _REPEATS_HINT)


def refuse_empty_ids(model_table: ModelTable) -> None:
    """Refuse a table without rows, or with a row that has no id."""
    if not model_table.length:
        raise InputError(f"{model_table.shown} has no rows.")
    empty = model_table.scan("id").with_row_index("row", offset=1).filter(pl.col("id").is_null()).select("row")
    if count := model_table.collect(empty.select(pl.len())).item():
        rows = listed(model_table.collect(empty.head(EXAMPLES))["row"], total=count)
        if any(part.origin and len(part.origin[0].files) > 1 for part in model_table.parts):
            rows += ", counted through all its files"
        raise InputError(
            f"{model_table.shown} has {counted(count, 'row')} without an id (data rows {rows}).",
            "Give each row its id, or remove the rows that are not samples, or leave them out with --where.",
        )


def refuse_mass_repeats(model_table: ModelTable) -> None:
    """Refuse a large table of mostly repeated ids, by streaming. A tiny file can hold more than memory does."""
    if (rows := model_table.length) <= MANY_ROWS:
        return
    distinct = model_table.collect(model_table.scan("id").select(pl.col("id").hash().approx_n_unique())).item()
    if 2 * distinct < rows:
        raise RepeatedIdError(
            f"{model_table.shown} has {rows:,} rows but only about {counted(distinct, 'id')}, so ids are on more than "
            "one row.",
            _REPEATS_HINT,
        )


def rounded_example(ids: pl.Series) -> str | None:
    """Return one of some unmatched ids if all look rounded. One or two could end in zeros by chance."""
    some = ids.head(IDS_KEPT).to_list()
    enough = len(some) > 3 or any(map(_EXPONENT.fullmatch, some))
    return some[0] if enough and all(map(_is_rounded, some)) else None


def _is_rounded(text: str) -> bool:
    """Return whether it is what a spreadsheet's 15 digits, or a float's 53 bits, leave of a long number."""
    if not re.fullmatch(r"[1-9][0-9]{15,30}", text):
        return bool(_EXPONENT.fullmatch(text))
    return not text[15:].strip("0") or 2**53 < int(text) == float(text)


def summary_words(ids: Texts, order: Ints) -> list[str]:
    """Return those of the `ids` that could name a spreadsheet's row of totals, given their `order`."""

    def text(place: int) -> bytes:
        return ids.text(int(order[place]))

    words = [spell(word).encode() for word in _SUMMARIES for spell in (str.lower, str.title, str.upper)]
    within = [word for word in words if text(0) <= word <= text(-1)]
    return [word.decode() for word in within if text(bisect_left(range(len(order)), word, key=text)) == word]


def refuse_summary_row(model_table: ModelTable, words: Sequence[str], ids: Iterable[pl.Series]) -> None:
    """Refuse an id such as "Total", unless ids are words anyway."""
    if 2 * sum(part.str.contains(r"\d").sum() for part in ids) > model_table.length:
        raise InputError(
            f'{model_table.shown} has a row with the id "{min(words)}", which looks like a summary and not a sample.',
            "Remove that row, or give it another id if it is a sample.",
        )


def show_ids(ids: pl.Series, total: int | None = None) -> str:
    """Return the first few ids for a message. `total` is how many there are in all."""
    return listed(readable(ids.head(EXAMPLES)), total=total or len(ids))


def readable(ids: pl.Series) -> pl.Series:
    """Return the ids with a slash between their parts."""
    return ids.str.replace_all(ID_SEPARATOR, " / ", literal=True)


def lookalikes(expected: Iterable[pl.Series], found: Iterable[pl.Series], most: int) -> Lookalikes | None:
    """Find the ids that differ only in leading zeros, a `.0` or letter case. Neither side has over `most`."""
    loose = pl.first().str.to_lowercase().str.replace(r"[.,]0*$", "").str.replace_all(r"\b0+(\d)", "$1").alias("loose")
    one_in = math.ceil(most / MOST_LOOKED_OVER)
    sides = [
        pl.concat(part.to_frame(name).with_columns(loose).filter(pl.col("loose").hash() % one_in == 0) for part in ids)
        .group_by("loose")
        .min()
        for name, ids in (("a", expected), ("b", found))
    ]
    pairs = sides[0].join(sides[1], on="loose").sort("a")
    if pairs.is_empty():
        return None
    return Lookalikes(len(pairs) * one_in, one_in == 1, readable(pairs["a"])[0], readable(pairs["b"])[0])
