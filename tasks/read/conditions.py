"""Conditions on rows, as expressions that Polars can push into a scan: `--where`, and the day of a night."""

import datetime as dt
import itertools
import re
from collections.abc import Callable, Collection, Mapping
from zoneinfo import ZoneInfo

import polars as pl

from discordant.configs.errors import InputError, SetupError
from discordant.configs.words import clipped, joined
from discordant.tasks.read.table import Day
from discordant.tasks.read.values import DECIMAL_COMMA, MISSING_WORDS, THOUSANDS_COMMA, filled_cells

MOST_TRIES = 1_000  # of ways to read a condition's columns
# A text, a comment, a function, a type; or else, as the only group, what may name a column.
_TOKEN = re.compile(
    r"""'[^']*'|--.*|\b(?:DATE|TIME|TIMESTAMP|INTERVAL)(?=\s*')|\bAS\s+\w+|("[^"]+"|\b[^\W\d][\w.]*+(?!\s*\())""", re.I
)
_FRACTION = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])((?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)""", re.IGNORECASE)
_MISSING = ", ".join(f"'{word}'" for word in ("", *MISSING_WORDS))
_PRESENT = f"CASE WHEN LOWER(TRIM({{0}})) IN ({_MISSING}) THEN NULL ELSE LOWER(TRIM({{0}})) END"
_BY_ROW = "--where must judge each row by that row's own columns."
_TIME = "%Y-%m-%dT%H:%M:%S%.f"


def columns_in(where: str) -> list[str]:
    """Return the columns that a SQL condition names, or refuse it."""
    if re.search(r"TIMESTAMP\w*\s*'[^']*:[\d.]+ ?[+-]\d", where, re.IGNORECASE):  # Polars would drop the offset
        raise _refusal("--where takes times in UTC, without an offset.")
    try:
        parsed = _parsed(where, lambda name: f'"{name}"' if "." in name else None)
    except pl.exceptions.PolarsError as error:
        raise _refusal(f"--where is no SQL condition ({_reason(error)}).") from None
    if not parsed.meta.root_names():
        raise _refusal(_BY_ROW)
    return list(dict.fromkeys(parsed.meta.root_names()))


def where_condition(where: str, starts: Mapping[str, pl.Series], shown: str, complete: Collection[str] = ()) -> pl.Expr:
    """Return a condition on the columns whose first values are in `starts`, by the names that it gives them.

    CSV, JSON and folders have only text. A column is read in the first way that fits its values and the condition.
    Of the `complete` ones, `starts` has all values.
    """
    empty, reasons = pl.DataFrame(schema={start.name: start.dtype for start in starts.values()}), []
    ways = [
        [way.format(f'"{start.name}"') for way in _sql_readings(start, name in complete)]
        for name, start in starts.items()
    ]
    for chosen in itertools.islice(itertools.product(*ways), MOST_TRIES):
        spelled = dict(zip(starts, chosen, strict=True))
        try:
            empty.clear(1).filter(_parsed(where, spelled.get, as_floats=True))
        except pl.exceptions.PolarsError as error:
            reasons.append(_reason(error))
            continue
        is_exact = any(dtype == pl.Float32 or dtype.is_decimal() for dtype in empty.dtypes)
        condition = _parsed(where, spelled.get, as_floats=not is_exact)
        if not condition.meta.is_row_separable(schema=empty.schema):  # a mean would be that of each batch
            raise _refusal(_BY_ROW)
        return condition
    kinds = joined([f'"{name}" as {_described(start)}' for name, start in starts.items()], most=len(starts))
    raise _refusal(f"--where doesn't fit {shown}, which holds {kinds} ({reasons[0]}).", InputError)


def _parsed(where: str, spell: Callable[[str], str | None], as_floats: bool = False) -> pl.Expr:
    text = _TOKEN.sub(lambda token: (token[1] and spell(token[1].strip('"'))) or token[0], where)
    if as_floats:  # a bare 1.5 is compared with text letter by letter
        text = _FRACTION.sub(lambda token: f"CAST({token[1]} AS DOUBLE)" if token[1] else token[0], text)
    return pl.sql_expr(f"({text}\n)")  # without brackets, a stray last word would be an alias


def _sql_readings(start: pl.Series, is_complete: bool) -> list[str]:
    """Return SQL templates for a column that begins with these values, the likeliest type first."""
    if start.dtype in (pl.Date, pl.Categorical, pl.Enum):
        return ["{0}", "CAST({0} AS VARCHAR)"]
    if isinstance(start.dtype, pl.Datetime) and start.dtype.time_zone:
        return ["{0}", "CAST({0} AS TIMESTAMP)"]  # in UTC, as a condition's own times have no zone
    if start.dtype.is_float():  # NaN is a gap, as in a text file. Polars takes it for the largest number
        return ["(CASE WHEN {0} <> CAST('NaN' AS REAL) THEN {0} END)"]
    if start.dtype != pl.String:
        return ["{0}"]
    cells, text = filled_cells(start), _PRESENT
    has_decimal_commas = (cells.str.contains(DECIMAL_COMMA) & ~cells.str.contains(THOUSANDS_COMMA)).any()
    if has_decimal_commas and not cells.str.contains(".", literal=True).any():
        # A later point could mark thousands, so it is made to fail the cast.
        cells, text = cells.str.replace(",", "."), f"REPLACE(REPLACE({text}, '.', '_'), ',', '.')"
    is_long = (cells.str.contains(r"^-?\d{16,}$")).any() and not has_decimal_commas  # a float would round it
    # A cast that may fail on a later row keeps the condition out of the scan.
    number = f"{'TRY_' * is_complete}CAST({text} AS {'BIGINT' if is_long else 'DOUBLE'})"
    if not cells.is_empty() and cells.is_in(["true", "false"]).all():
        return [f"(CASE {_PRESENT} WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END)", "{0}"]
    if not cells.is_empty() and not cells.cast(pl.Float64, strict=False).has_nulls():
        return [number, "{0}"]
    if cells.str.contains(r"^\d{4}-\d\d-\d\d$").all():
        return ["{0}", "DATE({0}, '%Y-%m-%d')", *([number] if cells.is_empty() else [])]
    return ["{0}"]


def _described(start: pl.Series) -> str:
    """Describe a column. Of text, quote a cell that keeps it from being numbers."""
    if start.dtype != pl.String:
        return str(start.dtype)
    cells = start.drop_nulls().str.strip_chars()
    words = cells.filter(
        cells.cast(pl.Float64, strict=False).is_null() & ~cells.str.to_lowercase().is_in(MISSING_WORDS)
    )
    return f'text such as "{clipped(words[0], 30)}"' if len(words) else "numbers"


def _reason(error: Exception) -> str:
    return clipped(str(error).partition("\n")[0], 120)


def _refusal(problem: str, kind: type[InputError] = SetupError) -> InputError:
    example = "region = 'eu' AND score > 0.5 AND seen >= TIMESTAMP '2026-03-01 12:00:00'"
    return kind(problem, f'Write it as in: {example}. A name with spaces goes in "double quotes".')


def on_day(day: Day, name: str, dtype: pl.DataType, shown: str) -> pl.Expr:
    """Return whether each row's time lies on the day. It is null where the time is missing or can't be read."""
    column, date = pl.col(name), dt.date.fromisoformat(day.date)
    ends = [dt.datetime.combine(date + dt.timedelta(days), dt.time(), ZoneInfo(day.zone)) for days in (0, 1)]

    def between(times: pl.Expr, kind: pl.Datetime) -> pl.Expr:
        if kind.time_zone:
            start, end = (pl.lit(end.astimezone(dt.UTC)).cast(kind) for end in ends)
        elif day.column_zone:
            start, end = (pl.lit(end.astimezone(ZoneInfo(day.column_zone)).replace(tzinfo=None), kind) for end in ends)
        else:
            return pl.lit(None, pl.Boolean)
        return (times >= start) & (times < end)

    if dtype == pl.Date:
        return column == date
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or day.column_zone):
        return between(column, dtype)
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise unreadable_time(day, shown, "times without a zone" if dtype == pl.Datetime else f"{dtype} values")
    text = column.cast(pl.String).str.strip_chars().str.replace(" ", "T", literal=True)
    return pl.coalesce(
        text.str.to_date("%Y-%m-%d", strict=False) == date,
        between(text.str.to_datetime(f"{_TIME}%#z", time_unit="us", strict=False), pl.Datetime("us", "UTC")),
        between(text.str.to_datetime(_TIME, time_unit="us", strict=False), pl.Datetime("us")),
    )


def unreadable_time(day: Day, shown: str, found: str) -> InputError:
    """Return the refusal of rows that belong to no day."""
    return InputError(
        f'{shown} has {found} in "{day.column}", so it doesn\'t say to which night a row belongs.',
        "time_column takes dates, and times such as 2026-03-01T12:00:00Z. For times without a zone, name theirs with "
        f'time_column_zone. Rows without a time are left out by where = "{day.column} IS NOT NULL".',
    )
