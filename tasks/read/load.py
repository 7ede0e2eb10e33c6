"""The read step: a source becomes model tables. A table that is slow to read again is copied into a work file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.words import counted
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest, digest_file
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import USUAL_NAMES, Layout, Request
from discordant.tasks.read.formats.parquet import Parquet
from discordant.tasks.read.formats.pointers import refuse_pointer
from discordant.tasks.read.model_table import SERIES, FileInPlace, ModelTable, Part, Rows
from discordant.tasks.read.selection import Selection, is_selected, select_rows, selected_table
from discordant.tasks.read.sources.base import local_copy
from discordant.tasks.read.sources.partitions import folder_digests
from discordant.tasks.read.sources.registry import frame_table, open_table, scan_in_place
from discordant.tasks.read.table import FormatOptions, Source, Table, column_key
from discordant.tasks.read.table import FrameSource as FrameSource
from discordant.tasks.read.units import spare_roles, unit_columns
from discordant.tasks.read.values import as_text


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
    selection: Selection | None = None


@dataclass(frozen=True)
class _Opened:
    """A source that is ready to be read."""

    source: Source | FrameSource
    content: str
    files: FileInPlace = field(default_factory=lambda: FileInPlace({}, scan_in_place))
    may_stay: bool = False  # whether later steps can read its files where they lie
    selected: CacheEntry[Selection] | None = None  # the rows that stand for it

    @property
    def cache_key(self) -> object:
        if self.selected:
            return self.content, self.source.name, self.source.shown, self.selected.facts, self.varying_folders
        if isinstance(self.source, FrameSource):
            return self.content, self.source.name, self.source.shown
        names = tuple(Path(file).name for file in self.source.files)  # a download's folder is new each time
        return self.content, replace(self.source, files=names, day=None), self.may_stay

    @property
    def varying_folders(self) -> list[str]:
        folders = self.source.folders if isinstance(self.source, Source) else {}
        return [key for key, values in folders.items() if len(set(values)) > 1]

    def table(self, options: FormatOptions) -> Table:
        if self.selected:
            return selected_table(self.selected, self.source)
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
    rows: int = 0  # of a source that is read in place


def read_source(cache: Cache, request: Request, source: Source | FrameSource) -> LoadedSource:
    """Read a source into a model table for each model and run, or find that in the cache."""
    request = replace(request, reading=request.reading.for_readers())
    selected = select_rows(cache, source, request.reading) if is_selected(source, request.reading) else None
    if selected and selected.facts.lacking and not (request.is_labels or request.labels_selected):
        way_out = "Its columns must all be in the predictions, or all in the labels. Text goes in 'single quotes'."
        raise InputError(selected.facts.lacking, way_out)
    with _opened(cache, source, selected) as opened:
        entry = _run_read(cache, request, opened)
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
        selected.facts if selected else None,
    )


@contextmanager
def read_table(cache: Cache, source: Source | FrameSource, options: FormatOptions) -> Iterator[tuple[Table, str]]:
    """Give a small table that needs no work file, such as one of costs or summary scores, and its content's digest."""
    with _opened(cache, source) as opened:
        yield opened.table(options), opened.content


@contextmanager
def _opened(
    cache: Cache, source: Source | FrameSource, selected: CacheEntry[Selection] | None = None
) -> Iterator[_Opened]:
    if selected and selected.facts.digest:
        yield _Opened(source, selected.facts.digest, selected=selected)
        return
    if isinstance(source, FrameSource) or source.stamp:
        yield _Opened(source, source.digest if isinstance(source, FrameSource) else source.stamp)
        return
    with local_copy(cache, source) as local:  # only a remote file's content can say whether it changed
        try:
            files = FileInPlace.at(local.files, scan_in_place)
            digests = [*map(digest_file, local.files), *folder_digests(source)]
        except (PermissionError, FileNotFoundError) as error:
            if isinstance(error, FileNotFoundError):
                refuse_pointer(Path(error.filename), source.shown)
            raise InputError(f"can't read {source.shown}: {error.strerror}.") from None
        yield _Opened(local, digests[0] if len(digests) == 1 else digest(digests), files, may_stay=local == source)


def _run_read(cache: Cache, request: Request, opened: _Opened) -> CacheEntry[ReadFacts]:
    """Run the read step. A lone Parquet file that needs no copy is opened sooner than a work file is written."""
    step, files = Step(_read, request, opened), list(opened.files.stamps)
    if opened.may_stay and len(files) == 1 and files[0].endswith(Parquet.suffixes):
        payload = step.compute()
        return (
            CacheEntry("", payload) if payload.facts.copied is None else cache.find(step) or cache.keep(step, payload)
        )
    return cache.run(step)


def _read(request: Request, opened: _Opened) -> Payload[ReadFacts]:
    source, whole = opened.source, opened.table(request.read_options())
    table = _as_asked(whole, request, opened.varying_folders)
    layout = request.layout(table, source.shown)
    layout.shared |= unit_columns(layout, table, request.units)
    if request.wants_spare:
        layout.shared |= (spare := spare_roles(layout, whole))
        if any(whole.columns[place] in whole.optional for place in spare.values()):
            table = replace(whole, schema=None)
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
        return Payload(replace(facts, rows=table.rows))
    batches = _copy(table, layout, facts, source.shown, opened.files, request.noun)
    return Payload(facts, {}, batches, 16_384 if is_long else 131_072, has_statistics=is_long)


def _as_asked(table: Table, request: Request, varying: Sequence[str]) -> Table:
    """Hide the optional columns that have no role. In a wide table they would be taken for models."""
    reading = request.reading
    asked = [*request.attributes, *request.columns, *reading.id_column, *reading.score_column, reading.label_column]
    asked += [reading.prediction_column, *reading.model_column, reading.run_column, reading.attempt_column]
    usual = {*request.units, *(name for names in USUAL_NAMES.values() for name in names)}
    keys = {*map(column_key, filter(None, asked)), *usual.intersection(map(column_key, varying))}
    hidden = {name for name in table.optional if column_key(name) not in keys}
    columns = ["" if name in hidden else name for name in table.columns]
    while columns and table.columns[len(columns) - 1] in hidden:
        columns.pop()
    return replace(table, columns=columns, schema=table.schema if hidden.issuperset(table.optional) else None)


def where_notes(loaded: Sequence[LoadedSource], what: str) -> list[str]:
    """Say how many rows `--where` kept of these sources."""
    counts = [(rows.kept, rows.judged) for source in loaded if (rows := source.selection) and rows.judged]
    if not counts:
        return []
    kept, judged = map(sum, zip(*counts, strict=True))
    return [f"--where kept {kept:,} of the {counted(judged, 'row')} of {what}."]


def _copy(
    table: Table, layout: Layout, facts: ReadFacts, shown: str, files: FileInPlace, noun: str
) -> Iterator[pl.DataFrame]:
    """Yield the needed columns. A long table's batches are sorted by model, so that a scan skips the others."""
    roles = ["model", *(f"factor {number}" for number in range(len(layout.factors))), "run"]
    keys = {role: place for role, place in zip(roles, layout.naming, strict=True) if place is not None}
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
                    what = {"model": noun, "run": role}.get(role, f'value in "{table.columns[keys[role]]}"')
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
    data: Rows = replace(opened.files, rows=facts.rows) if copied is None else entry
    content = opened.content if copied is None else entry.cache_key
    origin = (source, options) if isinstance(source, Source) and not opened.selected else None
    series: list[tuple[int | None, dict[str, str]]] = list(enumerate(facts.series)) or [(None, {})]
    tables = []
    for number, names in series:
        levels = tuple(name for role, name in names.items() if role != "run")
        for model, of_model in (layout.wide or {" / ".join(levels) or source.name: {}}).items():
            places = layout.shared | of_model
            columns = places if copied is None else {name: copied.index(place) for name, place in places.items()}
            part = Part(source.shown, content, data, columns, facts.header, number, origin)
            tables.append(ModelTable(model, names.get("run"), (part,), layout.guessed, levels=levels))
    return tables
