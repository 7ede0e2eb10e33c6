"""Matching ids by their 64-bit hashes, which is several times faster than joining on text.

A hash only ever finds a row. The order of rows, and so every result, comes from the ids themselves.
"""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted, listed
from discordant.stats.arrays import Array, Ints, sort_order, take
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.read.model_table import ID_SEPARATOR, RAW_ID, ModelTable

EXAMPLES = 3
MANY_ROWS = 10_000_000
ROUNDED_HINT = "Write the file again from its source, with the ids as text. The lost digits can't be restored."
_UUID_PARTS = [f"([0-9a-f]{{{digits}}})" for digits in (8, 4, 4, 4, 12)]
_TIME = r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)"
_EXPONENT = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_REPEATS_HINT = (
    "Remove the repeats. If they are seeds or epochs, use --run-column; if they are models, --model-column; "
    "if an id is unique only within a task, give --id-column for both columns."
)
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "avg", "overall", "accuracy")


class RepeatedIdError(InputError):
    """One model has an id on several rows."""


@dataclass(frozen=True)
class Match:
    source: Ints  # for each sample of the test set, its row in the model table, or -1
    absent: Ints  # the samples that the model table lacks
    outside: Ints  # the model table's rows that are not in the test set


def id_keys(ids: pl.Series, dashed: bool) -> pl.Series:
    """The one rule for when ids are equal: their keys are. Ordinary ids are their own keys, and come back as they are.

    A key leaves out what depends on how a file stores an id: how an accent is composed, the dashes of a UUID, and the
    spelling of a time. Ids themselves are kept as written, for reports and digests. UUIDs get the form
    that `dashed` says, so that those which have it already cost nothing.
    """
    lengths = ids.str.len_bytes()
    longest = cast(int, lengths.max() or 0)
    if (lengths != ids.str.len_chars()).any():
        ids = ids.str.normalize("NFC")
    if longest >= len("2026-03-31 12:00:00") and ids.str.contains(":", literal=True).any():
        is_time = ids.str.contains(_TIME)
        if is_time.any():
            times = ids.str.replace_all(_TIME + r"(?:(\.\d*[1-9])0*|\.0+)?", "${1} ${2}${3}")
            times = times.str.replace_all(r"(:\d\d(?:\.\d+)?)Z\b", "${1}+00:00")
            ids = times.str.replace_all(f" 00:00:00($|{ID_SEPARATOR})", "${1}").zip_with(is_time.fill_null(False), ids)
    other_form = ("" if dashed else "-").join(_UUID_PARTS)
    length = 32 if dashed else 36
    if longest >= length and ((lengths == length).any() or ids.str.contains(ID_SEPARATOR, literal=True).any()):
        part = f"(^|{ID_SEPARATOR}){other_form}($|{ID_SEPARATOR})"
        wanted = "${1}" + ("-" if dashed else "").join(f"${{{group}}}" for group in range(2, 7)) + "${7}"
        while ids.str.contains(part).any():  # twice where an id has two UUIDs in a row
            ids = ids.str.replace_all(part, wanted)
    return ids


def has_dashes(ids: pl.Series) -> bool:
    """The form of UUID that is quickest for these ids. Either gives the same matches."""
    return "-" in ids[0]


def id_key(dashed: bool = True) -> pl.Expr:
    return pl.col("id").map_batches(partial(id_keys, dashed=dashed), pl.String, is_elementwise=True)


def checksum(hashes: Array) -> list[int]:
    """The same for the same hashes in any order. Other ids pass for them no more often than two hashes collide."""
    return [len(hashes), int(hashes.sum()), int(hashes @ hashes)]


def match_rows(model_table: ModelTable, index: CacheEntry[Any]) -> Match:
    """Matches a model table's ids with those of the index."""
    facts, count = index.facts, model_table.count_rows()
    if count > facts.size:
        refuse_mass_repeats(model_table, count)
    own = None
    if count == facts.size and not model_table.by_position:
        # Most tables hold just the index's keys. Finding that out takes half the time of making keys.
        own = model_table.collect(model_table.scan(RAW_ID).select(pl.first().hash(facts.seed))).to_series().to_numpy()
    if own is None or checksum(own) != facts.checksum:
        own = _key_hashes(model_table, facts.seed, facts.dashed)
    rows, places = sort_order(own), index.array("places")
    if checksum(own) == facts.checksum:
        return Match(take(rows, places), rows[:0], rows[:0])
    own, known = take(own, rows), index.array("hashes")
    if np.any(own[1:] == own[:-1]):
        refuse_duplicates(model_table, model_table.collect(model_table.scan("id"))["id"])
    place = np.minimum(np.searchsorted(known, own), len(known) - 1)
    found, by_hash = known[place] == own, np.full(len(known), -1, np.int32)
    by_hash[place[found]] = rows[found]
    source = take(by_hash, places)
    return Match(source, np.flatnonzero(source < 0), np.sort(rows[~found]))


def _key_hashes(model_table: ModelTable, seed: int, dashed: bool) -> Array:
    hashed = pl.when(pl.col("id").is_not_null()).then(id_key(dashed).hash(seed))
    hashes = model_table.collect(model_table.scan("id").select(hashed)).to_series()
    refuse_empty_ids(model_table, hashes)
    return hashes.to_numpy()


def sort_by_id(table: pl.DataFrame) -> pl.DataFrame:
    """As `table.sort("id")`, but several times faster: eight bytes as a number settle most comparisons."""
    ends = [str(end).encode() for end in table.lazy().select(low=pl.min("id"), high=pl.max("id")).collect().row(0)]
    shared = next((place for place, (low, high) in enumerate(zip(*ends, strict=False)) if low != high), len(ends[0]))
    telling = pl.col("id").cast(pl.Binary).bin.slice(shared, 8)
    number = (telling + bytes(8)).bin.slice(0, 8).bin.reinterpret(dtype=pl.UInt64, endianness="big")
    return table.sort(table.lazy().select(number.alias("number")).collect().to_series(), "id")


def refuse_empty_ids(model_table: ModelTable, ids: pl.Series) -> None:
    if not len(ids):
        raise InputError(f"{model_table.shown} has no rows.")
    if ids.has_nulls():
        rows = listed(ids.is_null().arg_true().head(EXAMPLES) + 1, total=ids.null_count())
        raise InputError(
            f"{model_table.shown} has {counted(ids.null_count(), 'row')} without an id (data rows {rows}).",
            "Give each row its id, or remove the rows that are not samples.",
        )


def refuse_duplicates(model_table: ModelTable, ids: pl.Series) -> None:
    keys = id_keys(ids, has_dashes(ids))
    repeated = ids.filter(keys.is_duplicated() & keys.is_first_distinct()).sort()
    if not len(repeated):
        return
    problem = f"{model_table.shown} has {counted(len(repeated), 'id')} on more than one row ({show_ids(repeated)})."
    if all(map(_is_rounded, repeated.head(100))):
        raise InputError(f"{problem} They seem to have been rounded, as spreadsheets do to long numbers.", ROUNDED_HINT)
    raise RepeatedIdError(problem, _REPEATS_HINT)


def refuse_mass_repeats(model_table: ModelTable, rows: int) -> None:
    """A tiny compressed file can repeat one id more often than memory holds, so a large table is first streamed."""
    if rows <= MANY_ROWS:
        return
    distinct = model_table.collect(model_table.scan("id").select(pl.col("id").hash().approx_n_unique())).item()
    if 2 * distinct < rows:
        raise RepeatedIdError(
            f"{model_table.shown} has {rows:,} rows but only about {counted(distinct, 'id')}, so ids are on more than "
            "one row.",
            _REPEATS_HINT,
        )


def rounded_example(ids: pl.Series) -> str | None:
    """One of some ids that match nothing, if they were rounded. One or two could end in zeros by chance."""
    some = ids.head(100).to_list()
    enough = len(some) > 3 or any(map(_EXPONENT.fullmatch, some))
    return some[0] if enough and all(map(_is_rounded, some)) else None


def _is_rounded(text: str) -> bool:
    """Whether it is what a spreadsheet's 15 digits, or a float's 53 bits, leave of a long number."""
    if not re.fullmatch(r"[1-9][0-9]{15,30}", text):
        return bool(_EXPONENT.fullmatch(text))
    return not text[15:].strip("0") or 2**53 < int(text) == float(text)


def refuse_summary_row(model_table: ModelTable, ids: pl.Series) -> None:
    """Refuses a spreadsheet's row of totals, unless ids are words anyway. `ids` are sorted."""
    words = pl.Series([spell(word) for word in _SUMMARIES for spell in (str.lower, str.title, str.upper)])
    found = words.filter(ids.gather(ids.search_sorted(words).clip(upper_bound=len(ids) - 1)) == words)
    if len(found) and 2 * ids.str.contains(r"\d").sum() > len(ids):
        raise InputError(
            f'{model_table.shown} has a row with the id "{found[0]}", which looks like a summary and not a sample.',
            "Remove that row, or give it another id if it is a sample.",
        )


def show_ids(ids: pl.Series, total: int | None = None) -> str:
    return listed(readable(ids.head(EXAMPLES)), total=total or len(ids))


def readable(ids: pl.Series) -> pl.Series:
    return ids.str.replace_all(ID_SEPARATOR, " / ", literal=True)


def pick_rows(frame: pl.LazyFrame, rows: Ints) -> pl.DataFrame:
    """Some rows, in the table's order and with their numbers in `row`, without holding the whole table."""
    wanted = pl.Series(rows).cast(pl.get_index_type()).implode()
    return (
        frame.head(int(rows.max()) + 1 if len(rows) else 0)
        .with_row_index("row")
        .filter(pl.col("row").is_in(wanted))
        .collect()
    )


def lookalikes(expected: pl.Series, found: pl.Series) -> tuple[int, str, str] | None:
    """How many ids differ only in leading zeros, a `.0` or letter case, and one such pair."""
    loose = pl.first().str.to_lowercase().str.replace(r"[.,]0*$", "").str.replace_all(r"\b0+(\d)", "$1").alias("loose")
    sides = [ids.to_frame(name).with_columns(loose).unique("loose") for name, ids in (("a", expected), ("b", found))]
    pairs = sides[0].join(sides[1], on="loose").sort("a")
    return (len(pairs), readable(pairs["a"])[0], readable(pairs["b"])[0]) if len(pairs) else None
