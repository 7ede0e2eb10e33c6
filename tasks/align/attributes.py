"""A column of the index as codes: for slices, tasks or clusters."""

import re

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted, listed
from discordant.stats.arrays import Ints
from discordant.tasks.align.ids import EXAMPLES, show_ids
from discordant.tasks.align.index import Index
from discordant.tasks.read.columns import ATTRIBUTE
from discordant.tasks.read.values import MISSING_WORDS, NUMBER, factor, missing_words, natural_order, numbers

EMPTY_SLICE = "(empty)"
MOST_UNBINNED = 10
STRAY_WORD = re.compile(r"\D+|#DIV/0!")
DAY_FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y", "%Y%m%d")
# A day, and perhaps a time: the hour, a.m. or p.m., and what is left.
DAY_AND_CLOCK = (
    r"(?i)^(.*?)(?:[T\s]\s*(\d{1,2})(?::\d\d[\d:.,]*\s*(?:([AP])\.?\s?M\b\.?)?|\s*([AP])\.?\s?M\b\.?)\s*(.*))?$"
)
ZONE = r"^(Z|[A-Z]{1,4}T|UTC|MSK|\w+/[\w/]+|Uhr|h)?\s*([+-]\d\d?:?(\d\d)?)?\s*(\(.*\)|\[.*\]|[A-Z]{1,4}T|UTC)?$"
BLOCKS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}


def _values(index: Index, name: str) -> pl.Series:
    """A column as text, with null for each gap."""
    text = index.column(ATTRIBUTE + name)
    distinct = text.unique().drop_nulls()
    if not distinct.str.to_lowercase().is_in(MISSING_WORDS).any():
        return text
    words = missing_words(distinct.to_list())
    return text.replace(words, None) if words else text


def categories(index: Index, name: str, bins: int | None) -> tuple[Ints, list[str]]:
    """Each sample's code, and the codes' names. With `bins`, a column of many numbers is cut at its quantiles."""
    text = _values(index, name)
    column = factor(text, index.vocabulary.spell)
    names = sorted(column.used(), key=natural_order)
    words = [name for name in names if not NUMBER.fullmatch(name)]
    if bins and len(names) - len(words) > MOST_UNBINNED and len(words) <= 2 and all(map(STRAY_WORD.fullmatch, words)):
        codes, names = _binned(text.set(pl.Series(np.isin(column.labels, words)[column.codes]), None), name, bins)
        # A word among the numbers, such as "?" or "unknown", is a slice of its own.
        extra = {word: code for code, word in enumerate(words)}
        past_bins = np.array([extra.get(label, len(words)) for label in column.labels])[column.codes]
        codes, names = np.where(codes < len(names), codes, len(names) + past_bins), names + words
    else:
        code_of = {label: code for code, label in enumerate(names)}
        codes = np.array([code_of.get(label, len(names)) for label in column.labels], np.int32)[column.codes]
    return codes, [*names, EMPTY_SLICE] if text.has_nulls() else names


def _binned(text: pl.Series, name: str, bins: int) -> tuple[Ints, list[str]]:
    values = numbers(text, f'the column "{name}"')
    given = np.sort(values[~np.isnan(values)])
    tops = np.unique(given[np.ceil(np.arange(1, bins + 1) * len(given) / bins).astype(int) - 1])
    bottoms = [given[0], *given[np.searchsorted(given, tops[:-1], side="right")]]
    names = [
        f"{low:.10g}" if low == top else f"{low:.10g} to {top:.10g}" for low, top in zip(bottoms, tops, strict=True)
    ]
    return np.searchsorted(tops, values), names  # NaN falls past the last bin


def require_filled(index: Index, name: str, setting: str) -> pl.Series:
    column = _values(index, name)
    if column.has_nulls():
        ids = show_ids(index.ids(column.is_null().arg_true().head(EXAMPLES).to_numpy()), column.null_count())
        raise InputError(
            f'the column "{name}", which {setting} names, is empty for {counted(column.null_count(), "sample")} '
            f"(ids {ids}).",
            "Give each sample a value.",
        )
    return column


def clusters(index: Index, name: str, block: str | None) -> Ints:
    column = require_filled(index, name, "--cluster")
    distinct = column.unique().sort()
    keys = _times(distinct, name, block == "hour").dt.truncate(BLOCKS[block]) if block else distinct
    codes: Ints = (keys.rank("dense").to_numpy() - 1)[column.cast(pl.Enum(distinct)).cat.physical().to_numpy()]
    if not codes.any():
        way_out = "Use a shorter --block." if block else "Name a column that tells the dependent sets apart."
        raise InputError(
            f'the column "{name}" puts all samples in one cluster, which leaves nothing to test.', f"{way_out}"
        )
    return codes


def _times(text: pl.Series, name: str, with_hours: bool) -> pl.Series:
    """Dates in any one spelling, by the clock as written."""
    days, clock, half, bare_half, rest = text.str.extract_groups(DAY_AND_CLOCK).struct.unnest().get_columns()
    days = days.str.replace_all(r"[/.,\s]+", "-").str.strip_chars_end("-")
    short_years = [pattern.replace("%Y", "%y") for pattern in DAY_FORMATS[:5]]
    patterns = DAY_FORMATS if days.str.contains(r"\d{4}").all() else short_years
    readings = [days.str.to_date(pattern, strict=False) for pattern in patterns]
    whole = [reading for reading in readings if not reading.has_nulls()]
    if not whole:
        closest = min(readings, key=lambda reading: reading.null_count())
        examples = listed(text.filter(closest.is_null()).head(4), most=3)
        raise InputError(f'--block needs dates in "{name}", but it holds {examples}.', "Write them as 2026-03-31.")
    for other in whole[1:]:
        if (other != whole[0]).any():
            example = text.filter(other != whole[0])[0]
            raise InputError(f'in "{name}", {example} could be more than one date.', "Write dates as 2026-03-31.")
    times = whole[0].cast(pl.Datetime("ms"))
    if not with_hours:
        return times
    hours = clock.cast(pl.Int64).fill_null(0)
    half = half.fill_null(bare_half).str.to_uppercase()
    unclear = ~rest.fill_null("").str.contains(ZONE) | (hours > 24) | ((hours > 12) & (half == "A").fill_null(False))
    if unclear.any():
        examples = listed(text.filter(unclear).head(4), most=3)
        raise InputError(
            f'--block hour can\'t tell the hour of {examples} in "{name}".', "Write times as 2026-03-31 15:30."
        )
    hours = (hours % 12 + 12 * (half == "P").cast(pl.Int64)).fill_null(hours)
    return times + (hours * 3_600_000).cast(pl.Duration("ms"))
