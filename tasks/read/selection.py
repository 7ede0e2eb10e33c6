"""The rows of a source that `--where`, a night's day or a query selects. They are read once, into a work file.

Their digest then stands for the source, so a night stays unchanged while other days are added to its table.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import polars as pl

from discordant.configs.errors import EmptyTableError, InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import clipped, nearest
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.io.location import Location
from discordant.tasks.read.column_search import Header
from discordant.tasks.read.columns import ROWS_PEEKED, Request
from discordant.tasks.read.conditions import columns_in, on_day, unreadable_time, where_condition
from discordant.tasks.read.formats.columnar import batch_rows, damage_reported, flattened, lazy_table
from discordant.tasks.read.sources.base import local_copy
from discordant.tasks.read.sources.registry import checked, open_unchecked, reader_of
from discordant.tasks.read.table import Day, FrameSource, KnownColumns, Source, Table
from discordant.tasks.read.values import as_text

AnySource = Source | FrameSource
Frames = Iterator[pl.LazyFrame]
NO_ROWS = "no rows"  # in place of a digest


@dataclass
class Selection:
    """What is known of the selected rows. It is filled in as they are read."""

    digest: str = ""  # none where no condition applies, so that the source is read as usual
    kept: int = 0
    judged: int = 0  # the rows to which `--where` was applied
    lacking: str = ""  # else why it wasn't
    columns: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    known: KnownColumns | None = None
    notes: list[str] = field(default_factory=list)
    gap_notes: list[str] = field(default_factory=list)
    header_is_data: bool = False


@dataclass(frozen=True)
class _Input:
    source: AnySource
    cache: Cache  # for downloads

    @property
    def cache_key(self) -> object:
        return self.source, stamp_of(self.source) if isinstance(self.source, Source) else None


def is_selected(source: AnySource, reading: ReadOptions) -> bool:
    """Tell whether the source must go through `select_rows`."""
    return bool(reading.where or (isinstance(source, Source) and (source.day or source.query)))


def stamp_of(source: Source) -> str:
    """Return what changes whenever the source does, without reading it: its version, or its files' tags or times."""

    def of_file(location: Location) -> object:
        if isinstance(path := location.native(), str):
            return path, location.etag() or location.digest()
        with location.open() as file:
            status = os.fstat(file.fileno())
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns

    return source.stamp or digest([of_file(Location.of(file)) for file in source.files])


def select_rows(cache: Cache, source: AnySource, reading: ReadOptions) -> CacheEntry[Selection]:
    """Return the selected rows, which are read only if the source or the condition has changed."""
    return cache.run(Step(_select, _Input(source, cache), reading.for_readers()))


def selected_table(entry: CacheEntry[Selection], source: AnySource) -> Table:
    """Return the selected rows as a table, or refuse that there are none."""
    facts = entry.facts
    if not facts.kept:
        day = f" on {source.day.date}" if isinstance(source, Source) and source.day and source.day.column else ""
        if facts.judged:
            problem = f"{source.shown} has no row{day} that meets --where."
            raise EmptyTableError(problem, "Check the condition, or leave that input out.")
        raise EmptyTableError(f"{source.shown} has no rows{day}.", "Check the job that writes them.")
    batches = lazy_table(entry.table(), source.shown).batches
    table = Table(facts.columns, batches, None, facts.known, facts.notes, facts.gap_notes, facts.header_is_data)
    return checked(replace(table, optional=facts.optional), source.shown)


def _select(given: _Input, reading: ReadOptions) -> Payload[Selection]:
    facts = Selection()
    return Payload(facts, batches=_selected_batches(given, reading, facts))


def _selected_batches(given: _Input, reading: ReadOptions, facts: Selection) -> Iterator[pl.DataFrame]:
    source, shown = given.source, given.source.shown
    day, is_query = (source.day, bool(source.query)) if isinstance(source, Source) else (None, False)
    with ExitStack() as downloads, damage_reported(shown):
        table, frames = _open(given, reading, downloads)
        header = Header(table.columns, shown)
        time = _time_column(header, day)
        named = {name: header.find(name) for name in columns_in(reading.where)} if reading.where else {}
        if lacking := next((name for name, place in named.items() if place is None), None):
            facts.lacking = f'{shown} has no column "{lacking}", which --where names.{nearest(lacking, table.columns)}'
            facts.lacking += f" {header.describe()}"
        places = {name: place for name, place in named.items() if place is not None and not lacking}
        if not (places or time is not None or is_query):
            return
        facts.columns, facts.known, facts.header_is_data = list(table.columns), table.known, table.header_is_data
        facts.notes, facts.gap_notes = list(table.notes), list(table.gap_notes)
        facts.optional = [*table.optional, *([] if time is None else [table.columns[time]])]
        if day and time is not None:
            frames = _rows_of_day(frames, day, f"c{time}", shown)
        if reading.where and places:
            frames = _rows_where(frames, reading.where, places, source, facts)
        hashes = 0
        for batch in chain.from_iterable(_batches(frame, shown) for frame in frames):
            hashes += _sum_of_hashes(batch, facts.kept if reading.align == "position" else None)
            facts.kept += batch.height
            yield batch
        facts.digest = digest(facts.columns, facts.kept, hashes % 2**64) if facts.kept else NO_ROWS


def _open(given: _Input, reading: ReadOptions, downloads: ExitStack) -> tuple[Table, Frames]:
    """Return the table, and its rows under the names c0, c1 and so on: as one scan if possible, or else by batch."""
    source = given.source
    if isinstance(source, FrameSource):
        scan, optional = source.frame.lazy(), list[str]()
    elif scanned := reader_of(source).scan(source):
        scan, optional = scanned
    else:
        table = open_unchecked(
            downloads.enter_context(local_copy(given.cache, source)), Request(reading).read_options()
        )

        def frames() -> Frames:
            for batch in filter(len, table.batches(range(len(table.columns)))):
                batch.columns = [f"c{place}" for place in range(batch.width)]
                # Spaces around text don't count, and one part file may hold integers where the next holds floats.
                texts = {n: dtype for n, dtype in batch.schema.items() if dtype == pl.String or len(source.files) > 1}
                yield batch.with_columns(as_text(pl.col(n), dtype).alias(n) for n, dtype in texts.items()).lazy()

        return table, frames()
    return replace(lazy_table(scan, source.shown), optional=optional), iter([flattened(scan)[1]])


def _time_column(header: Header, day: Day | None) -> int | None:
    if not (day and day.column):
        return None
    return header.require(day.column, "time_column") if day.required else header.find(day.column)


def _rows_of_day(frames: Frames, day: Day, name: str, shown: str) -> Frames:
    """Yield the day's rows, and refuse any that has no day."""
    for frame in frames:
        dtype = frame.collect_schema()[name]
        is_today = on_day(day, name, dtype, shown)
        # Files are skipped by their statistics only where the column itself is tested.
        has_no_day = (pl.col(name) if dtype.is_temporal() else is_today).is_null()
        for batch in _batches(frame.filter(is_today | has_no_day), shown):
            if len(odd := batch.filter(has_no_day)[name]):
                raise unreadable_time(day, shown, "an empty cell" if odd[0] is None else f'"{clipped(odd[0])}"')
            yield batch.lazy()


def _rows_where(frames: Frames, where: str, places: Mapping[str, int], source: AnySource, facts: Selection) -> Frames:
    """Yield the rows that meet the condition, and count those that it judged."""
    condition, folders = None, source.folders if isinstance(source, Source) else {}
    titles = {name: facts.columns[place] for name, place in places.items()}
    listed = {name: folders[title] for name, title in titles.items() if title in folders and title in facts.optional}
    for frame in frames:
        if condition is None:
            starts = {
                name: pl.Series(f"c{place}", listed[name], pl.String)
                if name in listed
                else _first_values(frame, f"c{place}")
                for name, place in places.items()
            }
            condition = where_condition(where, starts, source.shown, complete=listed)
        facts.judged += frame.select(pl.len()).collect().item()
        yield frame.filter(condition)


def _first_values(frame: pl.LazyFrame, name: str) -> pl.Series:
    rows = ROWS_PEEKED if frame.collect_schema()[name] == pl.String else 0
    return frame.select(name).drop_nulls().head(rows).collect().to_series()


def _batches(frame: pl.LazyFrame, shown: str) -> Iterator[pl.DataFrame]:
    try:
        yield from filter(len, frame.collect_batches(chunk_size=batch_rows(len(frame.collect_schema()))))
    except pl.exceptions.SchemaError as error:
        reason = clipped(str(error).partition("\n")[0], 160)
        raise InputError(
            f"the parts of {shown} differ ({reason}).", "Write them with the same columns and types."
        ) from None
    except pl.exceptions.InvalidOperationError as error:
        reason = clipped(str(error).partition("\n")[0], 160)
        raise InputError(
            f"--where can't be applied to all rows of {shown} ({reason}).",
            "Give each column that it names one kind of value, or convert it with TRY_CAST.",
        ) from None


def _sum_of_hashes(batch: pl.DataFrame, first_row: int | None) -> int:
    """Return a sum that doesn't depend on the rows' order, which tables don't keep, unless they are numbered."""
    rows = batch if first_row is None else batch.with_row_index(offset=first_row)
    return int(rows.hash_rows().hash().to_numpy().sum(dtype=np.uint64))
