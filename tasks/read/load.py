"""The read step: a source becomes model tables. A table that is slow to read again is copied into a work file."""

import io
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, counted
from discordant.configs.reading import Reading
from discordant.tasks.io.cache import Cache, CacheEntry, Payload, WorkFolder
from discordant.tasks.io.digests import digest, digest_bytes, digest_file
from discordant.tasks.io.remote import download, is_remote
from discordant.tasks.read.columns import Layout, Request
from discordant.tasks.read.formats.pointers import refuse_pointer
from discordant.tasks.read.formats.registry import frame_table, open_table
from discordant.tasks.read.model_table import SERIES, FileInPlace, ModelTable, Part
from discordant.tasks.read.table import ReadOptions, Source, Table
from discordant.tasks.read.values import as_text


@dataclass(frozen=True)
class FrameSource:
    """A table that the caller holds in memory."""

    name: str
    shown: str
    frame: pl.DataFrame


@dataclass(frozen=True)
class LoadedSource:
    shown: str
    digest: str  # of the content; for a single file, what `sha256sum` gives
    model_tables: Sequence[ModelTable]
    notes: Sequence[str]
    lower_is_better: Sequence[str]
    filters: Mapping[str, str]  # of each task of an evaluation harness


def read_source(cache: Cache, request: Request, source: Source | FrameSource) -> LoadedSource:
    if isinstance(source, FrameSource):
        serialised = io.BytesIO()
        source.frame.write_ipc_stream(serialised, compat_level=pl.CompatLevel.oldest())
        return _read(cache, request, source, digest_bytes([serialised.getvalue()]), [])
    with local_copy(cache, source) as local:
        return _read_files(cache, request, local, may_stay=local is source)


@contextmanager
def local_copy(cache: Cache, source: Source) -> Iterator[Source]:
    """`source` itself, or for an object store its files downloaded: only their content can say whether they changed."""
    if not is_remote(source.files[0]):
        yield source
        return
    assert isinstance(cache, WorkFolder)
    downloads = cache.scratch()
    try:
        copies = [downloads / str(number) / uri.rpartition("/")[2] for number, uri in enumerate(source.files)]
        for uri, copy in zip(source.files, copies, strict=True):
            copy.parent.mkdir()
            download(uri, copy)
        yield replace(source, files=tuple(map(str, copies)))
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


def _read_files(cache: Cache, request: Request, source: Source, may_stay: bool) -> LoadedSource:
    try:
        files = [FileInPlace.at(path) for path in source.files]
        digests = [digest_file(path) for path in source.files]
    except (PermissionError, FileNotFoundError) as error:
        if isinstance(error, FileNotFoundError):
            refuse_pointer(Path(error.filename), source.shown)
        raise InputError(f"can't read {source.shown}: {error.strerror}.") from None
    content = digests[0] if len(digests) == 1 else digest(digests)
    return _read(cache, request, source, content, files, may_stay and len(files) == 1)


def _read(
    cache: Cache,
    request: Request,
    source: Source | FrameSource,
    content: str,
    files: Sequence[FileInPlace],
    may_stay: bool = False,
) -> LoadedSource:
    def stage() -> Payload:
        if isinstance(source, FrameSource):
            table = frame_table(source.frame.lazy(), source.shown)
        else:
            table = open_table(source, request.read_options())
        layout = request.layout(table, source.shown)
        facts: dict[str, Any] = {
            "header": list(table.columns),
            "layout": asdict(layout),
            "notes": [*table.notes, *layout.notes],
            "lower_is_better": list(table.known.lower_is_better) if table.known else [],
            "filters": dict(table.known.filters) if table.known else {},
        }
        if may_stay and table.scan is not None and layout.model is None and layout.run is None:
            return Payload(facts | {"copied": None})
        facts |= {
            "copied": sorted({*layout.shared.values(), *(p for own in layout.wide.values() for p in own.values())})
        }
        long = layout.model is not None or layout.run is not None
        batches = _copy(table, layout, facts, source.shown, files, request.noun)
        return Payload(facts, {}, batches, 16_384 if long else 131_072)

    reading = request.reading.model_dump(include=set(Reading.model_fields) - {"exclude", "label_map"})
    asked = [reading, request.attributes, request.has_labels, request.is_labels, request.wants_labels, request.noun]
    names = [Path(file.path).name for file in files], isinstance(source, Source) and (source.kind, source.tasks)
    entry = cache.get("read", [content, source.shown, names, may_stay, asked], stage)
    model_tables = _model_tables(entry, source, content, files, request.read_options())
    facts = entry.facts
    return LoadedSource(source.shown, content, model_tables, facts["notes"], facts["lower_is_better"], facts["filters"])


def _copy(
    table: Table, layout: Layout, facts: dict[str, Any], shown: str, files: Sequence[FileInPlace], noun: str
) -> Iterator[pl.DataFrame]:
    """The needed columns. A long table's batches are sorted by model, so that a model's rows are found unread."""
    keys = {role: place for role, place in (("model", layout.model), ("run", layout.run)) if place is not None}
    places = list(dict.fromkeys([*facts["copied"], *keys.values()]))
    series: dict[tuple[str, ...], int] = {}
    rows_read = 0
    for batch in table.batches(places):
        batch.columns = [f"c{place}" for place in places]
        if len(files) > 1:  # one part file may hold integers where the next holds floats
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
            batch = batch.select(f"c{place}" for place in facts["copied"]).with_columns(number)
            batch = batch[np.argsort(number.to_numpy(), kind="stable")]
        rows_read += batch.height
        yield batch
    facts["series"] = [dict(zip(keys, names, strict=True)) for names in series]
    for file in files:
        file.check_unchanged()


def _model_tables(
    entry: CacheEntry, source: Source | FrameSource, content: str, files: Sequence[FileInPlace], options: ReadOptions
) -> list[ModelTable]:
    layout, copied = Layout(**entry.facts["layout"]), entry.facts["copied"]
    # Named by what decides the rows and not by the entry, so that a moved file or another --models reuses later work.
    # The needs only choose a sheet, a separator and a header row, for which the header that they chose stands.
    header = entry.facts["header"]
    tasks = source.tasks if isinstance(source, Source) else ()
    rows = digest(content, header, asdict(replace(options, needs={})), tasks, copied, layout.model, layout.run)
    origin = (source, options) if isinstance(source, Source) else None
    series: list[tuple[int | None, dict[str, str]]] = list(enumerate(entry.facts.get("series", ()))) or [(None, {})]
    model_tables = []
    for number, names in series:
        for model, own in (layout.wide or {names.get("model", source.name): {}}).items():
            columns = {
                name: place if copied is None else copied.index(place) for name, place in (layout.shared | own).items()
            }
            part = Part(source.shown, rows, files[0] if copied is None else entry, columns, header, number, origin)
            model_tables.append(ModelTable(model, names.get("run"), (part,), layout.guessed))
    return model_tables
