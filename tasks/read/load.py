"""The read step: a source becomes model tables. A table that is slow to read again is copied into a work file."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest, digest_bytes, digest_file
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import Layout, Request
from discordant.tasks.read.formats.pointers import refuse_pointer
from discordant.tasks.read.model_table import SERIES, FileInPlace, ModelTable, Part, Rows
from discordant.tasks.read.sources.base import local_copy
from discordant.tasks.read.sources.registry import frame_table, open_table, scan_in_place
from discordant.tasks.read.table import FormatOptions, Source, Table
from discordant.tasks.read.units import unit_columns
from discordant.tasks.read.values import as_text


@dataclass(frozen=True)
class FrameSource:
    """A table that the caller holds in memory."""

    name: str
    shown: str
    frame: pl.DataFrame

    @property
    def cache_key(self) -> object:
        """All that a step can learn from it."""
        return self.name, self.shown, content_digest(self)


@dataclass(frozen=True)
class LoadedSource:
    """A source's model tables, and what its reader said of them."""

    shown: str
    digest: str  # of the content; for a single file, what `sha256sum` gives
    model_tables: Sequence[ModelTable]
    notes: Sequence[str]
    directions: Mapping[str, bool]
    filters: Mapping[str, str]  # of each task of an evaluation harness
    counted_as_zero: bool
    truth_or_tags: Sequence[str] = ()  # of the labels, as in `Request`


@dataclass(frozen=True)
class _Opened:
    """A source that is ready to be read."""

    source: Source | FrameSource
    content: str
    files: FileInPlace = field(default_factory=lambda: FileInPlace({}, scan_in_place))
    may_stay: bool = False  # whether later steps can read its files where they lie

    @property
    def cache_key(self) -> object:
        if isinstance(self.source, FrameSource):
            return self.content, self.source.name, self.source.shown
        names = tuple(Path(file).name for file in self.source.files)  # a download's folder is new each time
        return self.content, replace(self.source, files=names), self.may_stay

    def table(self, options: FormatOptions) -> Table:
        if isinstance(self.source, FrameSource):
            return frame_table(self.source.frame.lazy(), self.source.shown)
        return open_table(self.source, options)


@dataclass(frozen=True)
class ReadFacts:
    """What the read step keeps beside the rows."""

    header: list[str]
    layout: Layout
    notes: list[str]
    directions: dict[str, bool]
    filters: dict[str, str]
    counted_as_zero: bool
    copied: list[int] | None  # the columns in the work file; None where the source is read in place
    series: list[dict[str, str]] = field(default_factory=list)  # of a long table: each one's model and run


def read_source(cache: Cache, request: Request, source: Source | FrameSource) -> LoadedSource:
    """Read a source into a model table for each model and run, or find that in the cache."""
    # Only what reading depends on goes in, so that other settings reuse its work.
    reading = request.reading.view(ReadOptions).model_copy(update={"exclude": [], "label_map": {}})
    request = replace(request, reading=reading)
    with _opened(cache, source) as opened:
        entry = cache.run(Step(_read, request, opened))
    tables, facts = _model_tables(entry, opened, request.read_options()), entry.facts
    return LoadedSource(
        source.shown,
        opened.content,
        tables,
        facts.notes,
        facts.directions,
        facts.filters,
        facts.counted_as_zero,
        facts.layout.truth_or_tags,
    )


def content_digest(source: Source | FrameSource) -> str:
    """Return the digest of a frame, or of a source's local files."""
    if isinstance(source, FrameSource):
        serialised = io.BytesIO()
        source.frame.write_ipc_stream(serialised, compat_level=pl.CompatLevel.oldest())
        return digest_bytes([serialised.getvalue()])
    digests = [digest_file(path) for path in source.files]
    return digests[0] if len(digests) == 1 else digest(digests)


@contextmanager
def read_table(cache: Cache, source: Source | FrameSource, options: FormatOptions) -> Iterator[tuple[Table, str]]:
    """Give a small table that needs no work file, such as one of costs or summary scores, and its content's digest."""
    with _opened(cache, source) as opened:
        yield opened.table(options), opened.content


@contextmanager
def _opened(cache: Cache, source: Source | FrameSource) -> Iterator[_Opened]:
    if isinstance(source, FrameSource):
        yield _Opened(source, content_digest(source))
        return
    with local_copy(cache, source) as local:  # only a remote file's content can say whether it changed
        try:
            files, content = FileInPlace.at(local.files, scan_in_place), content_digest(local)
        except (PermissionError, FileNotFoundError) as error:
            if isinstance(error, FileNotFoundError):
                refuse_pointer(Path(error.filename), source.shown)
            raise InputError(f"can't read {source.shown}: {error.strerror}.") from None
        yield _Opened(local, content, files, may_stay=local == source)


def _read(request: Request, opened: _Opened) -> Payload[ReadFacts]:
    source, table = opened.source, opened.table(request.read_options())
    layout = request.layout(table, source.shown)
    layout.shared |= unit_columns(layout, table, request.units)
    is_long = layout.model is not None or layout.run is not None
    stays = opened.may_stay and table.schema is not None and not is_long
    needed = {*layout.shared.values(), *(place for columns in layout.wide.values() for place in columns.values())}
    facts = ReadFacts(
        header=list(table.columns),
        layout=layout,
        notes=[*table.notes, *([] if request.reading.benchmark else table.gap_notes), *layout.notes],
        directions=dict(table.known.directions) if table.known else {},
        filters=dict(table.known.filters) if table.known else {},
        counted_as_zero=bool(table.known and table.known.counted_as_zero),
        copied=None if stays else sorted(needed),
    )
    if stays:
        return Payload(facts)
    batches = _copy(table, layout, facts, source.shown, opened.files, request.noun)
    return Payload(facts, {}, batches, 16_384 if is_long else 131_072)


def _copy(
    table: Table, layout: Layout, facts: ReadFacts, shown: str, files: FileInPlace, noun: str
) -> Iterator[pl.DataFrame]:
    """Yield the needed columns. A long table's batches are sorted by model, so that a scan skips the others."""
    keys = {role: place for role, place in (("model", layout.model), ("run", layout.run)) if place is not None}
    copied = facts.copied or []
    places = list(dict.fromkeys([*copied, *keys.values()]))
    series: dict[tuple[str, ...], int] = {}
    rows_read = 0
    for batch in table.batches(places):
        batch.columns = [f"c{place}" for place in places]
        if len(files.stamps) > 1:  # one part file may hold integers where the next holds floats
            batch = batch.select(as_text(pl.col(name), dtype).alias(name) for name, dtype in batch.schema.items())
        if keys:
            names = batch.select(
                as_text(pl.col(f"c{p}"), batch.schema[f"c{p}"]).alias(role) for role, p in keys.items()
            )
            for role in keys:
                if lacking := names[role].null_count():
                    what = noun if role == "model" else role
                    first = rows_read + names[role].is_null().arg_true()[0] + 1
                    raise InputError(
                        f"{shown} has {counted(lacking, 'row')} without a {what} (from data row {first:,}).",
                        "Fill them in, or remove the rows that are not samples, such as totals or units.",
                    )
            distinct = names.unique(maintain_order=True)
            way_out = f'Is "{table.columns[next(iter(keys.values()))]}" the right column? Else split the table.'
            what = f"{noun}s{' and runs' if 'run' in keys else ''} in {shown}"
            limits.check(what, max(len(distinct), len(series)), limits.MODELS, way_out)
            spelled = distinct.select(pl.all().str.normalize("NFC")).rows()  # é is one name in either of its spellings
            numbers = pl.Series(SERIES, [series.setdefault(row, len(series)) for row in spelled], pl.UInt16)
            numbered = distinct.with_columns(numbers)
            number = names.join(numbered, on=list(keys), how="left", maintain_order="left")[SERIES]
            batch = batch.select(f"c{place}" for place in copied).with_columns(number)
            batch = batch[np.argsort(number.to_numpy(), kind="stable")]
        rows_read += batch.height
        yield batch
    facts.series.extend(dict(zip(keys, names, strict=True)) for names in series)
    files.check_unchanged()


def _model_tables(entry: CacheEntry[ReadFacts], opened: _Opened, options: FormatOptions) -> list[ModelTable]:
    source, facts, layout, copied = opened.source, entry.facts, entry.facts.layout, entry.facts.copied
    data: Rows = opened.files if copied is None else entry
    content = opened.content if copied is None else entry.cache_key
    origin = (source, options) if isinstance(source, Source) else None
    series: list[tuple[int | None, dict[str, str]]] = list(enumerate(facts.series)) or [(None, {})]
    tables = []
    for number, names in series:
        for model, of_model in (layout.wide or {names.get("model", source.name): {}}).items():
            places = layout.shared | of_model
            columns = places if copied is None else {name: copied.index(place) for name, place in places.items()}
            part = Part(source.shown, content, data, columns, facts.header, number, origin)
            tables.append(ModelTable(model, names.get("run"), (part,), layout.guessed))
    return tables
