"""Queries of a database, through SQLAlchemy or DuckDB. No query can write, and their rows come in batches."""

import datetime as dt
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from discordant.configs.database_url import DATE_IN_QUERY, HIDDEN, with_secrets
from discordant.configs.errors import InputError
from discordant.configs.words import clipped
from discordant.tasks.io.digests import digest
from discordant.tasks.read.formats.columnar import flattened
from discordant.tasks.read.sources.base import Detected, Reader, Search
from discordant.tasks.read.table import FormatOptions, Query, Source, Table

if TYPE_CHECKING:
    from sqlalchemy import URL

ROWS_PER_BATCH = 50_000
LONGEST_SHOWN = 70
_EXTRAS = {"psycopg": "postgres", "duckdb": "duckdb"}  # by module

# A result's columns, and some of its rows. A result without rows has one all the same.
Batch = tuple[list[str], pl.DataFrame]


class Queries(Reader):
    """With `--database`, each input is a query."""

    kind = "query"
    title = "a query"

    def take_inputs(self, inputs: Sequence[str], search: Search) -> list[Source]:
        """Return a source for each query. Nothing says whether a database has changed, so each run asks it anew."""
        if not (database := search.reading.database):
            return []
        return [
            Source(f"query {number}", _shown(sql), (), named=True, stamp=uuid.uuid4().hex, query=query)
            for number, sql in enumerate(inputs, 1)
            for query in [Query(sql.strip().rstrip(";"), with_secrets(database))]
        ]

    def detect(self, search: Search) -> Detected:
        """Take no files."""
        return Detected()

    def open(self, source: Source, options: FormatOptions) -> Table:
        """Run the query. Its rows can be read once, which `select_rows` does."""
        batches = _run_query(source, options.reading.database or "")
        columns, first = next(batches)
        frames = chain([first], (frame for _, frame in batches))
        return Table(columns, lambda places: (frame[:, list(places)] for frame in frames))


def _shown(sql: str) -> str:
    line = " ".join(sql.split())
    return f'the query "{clipped(line, LONGEST_SHOWN)}"' + (f" ({digest(line)[:6]})" * (len(line) > LONGEST_SHOWN))


def _run_query(source: Source, database: str) -> Iterator[Batch]:
    """Yield the query's rows. Any failure becomes an InputError that holds no secret."""
    from sqlalchemy import make_url

    assert source.query
    if DATE_IN_QUERY.search(source.query.sql) and not source.day:
        raise InputError(f"{source.shown} has :date, which only a night gives a value.", "Write the date itself.")
    date = dt.date.fromisoformat(source.day.date) if source.day else None
    try:
        url = make_url(source.query.url)
    except Exception:  # its message may quote the password
        raise InputError(f"{database} is no valid URL.", "Check its host and port.") from None
    try:
        yield from (_from_duckdb if url.drivername == "duckdb" else _from_sqlalchemy)(url, _near_night(source), date)
    except ImportError as error:
        extra = _EXTRAS.get(error.name or "")
        way_out = f'In the checkout, run: pip install ".[{extra}]".' if extra else "Install it."
        raise InputError(f"{database} needs the driver {error.name}.", way_out) from None
    except Exception as error:  # drivers have no common class of errors
        reason = str(getattr(error, "orig", None) or error)
        secrets = [url.password, *(str(value) for key, value in url.query.items() if f"{key}={HIDDEN}" in database)]
        for secret in filter(None, secrets):
            reason = reason.replace(secret, HIDDEN)
        reason = clipped(reason.partition("\n")[0], 240)
        way_out = "With --database, each input is a SELECT. Check it, the URL and the user's rights."
        raise InputError(f"{source.shown} failed on {database}: {reason}", way_out) from None


def _near_night(source: Source) -> str:
    """Return the query, for only the days around its night. Whatever the zones, the night's rows lie among those."""
    assert source.query
    if not ((day := source.day) and day.column and day.required):
        return source.query.sql
    name = day.column if re.fullmatch(r"[a-z_]\w*", day.column) else '"' + day.column.replace('"', '""') + '"'
    start, end = (dt.date.fromisoformat(day.date) + dt.timedelta(days) for days in (-2, 3))
    near = f"night.{name} >= '{start}' AND night.{name} < '{end}' OR night.{name} IS NULL"
    return f"SELECT * FROM ({source.query.sql}\n) night WHERE {near}"


def _from_duckdb(url: "URL", sql: str, date: dt.date | None) -> Iterator[Batch]:
    import duckdb

    with duckdb.connect(url.database or "", bool(url.database), {"autoinstall_known_extensions": False}) as connection:
        bound = {"date": date} if DATE_IN_QUERY.search(sql) else None
        result = connection.execute(DATE_IN_QUERY.sub("$date", sql), bound).to_arrow_reader(ROWS_PER_BATCH)
        for rows in chain([result.schema.empty_table()], result):
            columns, frame = flattened(pl.DataFrame(rows).lazy())
            yield columns, frame.collect()


def _from_sqlalchemy(url: "URL", sql: str, date: dt.date | None) -> Iterator[Batch]:
    import sqlalchemy

    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    elif url.get_backend_name() == "sqlite":  # which would otherwise make a file that isn't there
        url = url.set(database=Path(url.database or "").absolute().as_uri(), query={"mode": "ro", "uri": "true"})
    # Other colons are the query's own, as in '12 :30'.
    query = sqlalchemy.text(":date".join(part.replace(":", r"\:") for part in DATE_IN_QUERY.split(sql)))
    if DATE_IN_QUERY.search(sql):
        query = query.bindparams(sqlalchemy.bindparam("date", date, sqlalchemy.Date))
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:  # it never commits
        result = connection.execution_options(yield_per=ROWS_PER_BATCH, postgresql_readonly=True).execute(query)
        columns = list(result.keys())
        schema = {f"c{place}": pl.String for place in range(len(columns))}
        yield columns, pl.DataFrame(schema=schema)
        for rows in result.partitions(ROWS_PER_BATCH):
            yield (
                columns,
                pl.DataFrame([list(map(_text, cells)) for cells in zip(*rows, strict=True)], schema, orient="col"),
            )


def _in_json(value: object) -> float | str:
    return float(value) if isinstance(value, Decimal) else str(value)


def _text(value: Any) -> str | None:
    """Spell a value as a CSV file would, since a column of SQLite may hold values of any type."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, list | dict):
        return json.dumps(value, default=_in_json, ensure_ascii=False)
    if isinstance(value, dt.timedelta):
        return str(value.total_seconds())
    return value.hex() if isinstance(value, bytes) else str(value)
