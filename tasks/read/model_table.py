"""Model tables, the one shape that all readers yield: the rows of one run of one model, under fixed column names."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, SetupError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed, nearest
from discordant.stats.caching import cached_property
from discordant.tasks.read.columns import ID, PREDICTION, PROBABILITY, SCORE
from discordant.tasks.read.table import FormatOptions, Source
from discordant.tasks.read.values import as_text, is_plain, natural_order

ID_SEPARATOR = "\x1f"  # joins the parts of an id
RAW_ID = "raw id"  # the id, of which text may still have spaces around it, or be empty
SERIES = "series"  # in a loaded long table, the number of each row's model and run


class Rows(Protocol):
    """Anything that can be scanned as a table: a work file, or a file in place. It may know its number of `rows`."""

    def table(self) -> pl.LazyFrame:
        """Scan all its rows and columns."""


@dataclass(frozen=True)
class FileInPlace:
    """A file, or the part files of one table, read where it lies."""

    stamps: Mapping[str, tuple[int, int]]  # each path's size and time of change
    scan: Callable[[Sequence[str]], pl.LazyFrame]
    rows: int = 0  # once they have been counted

    @classmethod
    def at(cls, paths: Iterable[str], scan: Callable[[Sequence[str]], pl.LazyFrame]) -> "FileInPlace":
        """Note the files' present sizes and times."""
        return cls({path: _stamp(path) for path in paths}, scan)

    def table(self) -> pl.LazyFrame:
        """Scan the files."""
        return self.scan(list(self.stamps))

    def check_unchanged(self) -> None:
        """Raise if a file has changed, so that what was read from it isn't kept under its former digest."""
        for path, stamp in self.stamps.items():
            if stamp != _stamp(path):
                raise OSError(f"{path} changed while it was being read")


def _stamp(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Part:
    """Some rows and columns of one table."""

    shown: str
    content: str  # a digest that stands for `data`
    data: Rows
    columns: Mapping[str, int]
    header: Sequence[str]
    series: int | None = None
    origin: tuple[Source, FormatOptions] | None = None  # how to open it again, for a message about its other columns
    has_tidy_ids: bool = False  # whether its id is one column that has been through `as_text`

    def scan(self, names: Sequence[str], labels_as_text: bool) -> pl.LazyFrame:
        """Scan the named columns. One that this part lacks is null."""
        frame = self.data.table()
        if self.series is not None:
            frame = frame.filter(pl.col(SERIES) == self.series)
        dtypes = frame.collect_schema().dtypes()
        columns = []
        for name in names:
            if name in ("id", RAW_ID):
                parts = [place for role, place in self.columns.items() if role.startswith(ID)]
                as_is = self.has_tidy_ids or (name == RAW_ID and [dtypes[place] for place in parts] == [pl.String])
                texts = [pl.nth(place) if as_is else as_text(pl.nth(place), dtypes[place]) for place in parts]
                column = texts[0] if len(texts) == 1 else pl.concat_str(texts, separator=ID_SEPARATOR)
            elif name not in self.columns:
                column = pl.lit(None, pl.String)
            else:
                column, dtype = pl.nth(self.columns[name]), dtypes[self.columns[name]]
                if labels_as_text or not is_plain(dtype):
                    column = as_text(column, dtype)
            columns.append(column.alias(name))
        return frame.select(columns)


@dataclass(frozen=True)
class ModelTable:
    """The rows of one run of one model, which may lie in several tables."""

    model: str
    run: str | None
    parts: tuple[Part, ...]
    guessed: bool = False  # a spare column, taken for a model
    renamed: bool = False
    guessed_column: str | None = None  # that column, where the model is named after its file instead
    levels: tuple[str, ...] = ()  # in a long table, its value in each column that names the model
    doubt: str = ""  # why the order in which a judge saw the answers may have made its scores

    @property
    def shown(self) -> str:
        """Its name in messages: the file, and the model too where the file holds several."""
        files = listed(dict.fromkeys(part.shown for part in self.parts), most=2)
        if not self.model:
            return files
        run = "" if self.run is None else f" (run {self.run})"
        if files == self.model or files.startswith(f"{self.model} in "):  # as arrays and a harness's logs are shown
            return files + run
        if Path(files).name.startswith(self.model + ".") and not run:
            return files
        return f"{self.model}{run} in {files}"

    @property
    def columns(self) -> list[str]:
        """The roles of its columns, such as `truth` or `score:acc`."""
        return list(dict.fromkeys(name for part in self.parts for name in part.columns))

    @property
    def header(self) -> Sequence[str]:
        """The names of all the columns in its first file."""
        return self.parts[0].header

    @property
    def by_position(self) -> bool:
        """True if it has no ids, so that rows are paired in order."""
        return not self.named(ID)

    @property
    def has_predictions(self) -> bool:
        """True if it has predictions or probabilities, and not only scores."""
        return PREDICTION in self.columns or bool(self.named(PROBABILITY))

    @property
    def scores(self) -> list[str]:
        """The names of its scores."""
        return self.named(SCORE)

    def named(self, prefix: str) -> list[str]:
        """Return the names of its columns of one role, such as `SCORE`."""
        return [name.removeprefix(prefix) for name in self.columns if name.startswith(prefix)]

    @property
    def rows_key(self) -> tuple[object, ...]:
        """A key that is equal for model tables that are columns of the same rows."""
        return tuple((part.content, part.series) for part in self.parts)

    @property
    def cache_key(self) -> tuple[object, ...]:
        """All that `scan` gives. Its names are only for refusals, which are never cached."""
        return self.rows_key, [dict(part.columns) for part in self.parts]

    def scan(self, *names: str) -> pl.LazyFrame:
        """Scan the named columns. `id` is text; the others keep their types, unless several tables must agree."""
        numbered = self.by_position and "id" in names
        wanted = [name for name in names if name != "id"] if numbered else list(names)
        frames = [part.scan(wanted or self.columns[:1], len(self.parts) > 1) for part in self.parts]
        frame = frames[0] if len(frames) == 1 else pl.concat(frames)
        if numbered:
            frame = frame.with_row_index("id", offset=1).with_columns(pl.col("id").cast(pl.String))
        return frame

    def scan_raw(self, *names: str) -> pl.LazyFrame:
        """Scan the id and the named columns. The id may have spaces around it, or be empty, until it is `tidied`."""
        return self.scan("id", *names) if self.by_position else self.scan(RAW_ID, *names).rename({RAW_ID: "id"})

    @cached_property
    def length(self) -> int:
        """The number of its rows."""
        if len(self.parts) == 1 and self.parts[0].series is None and (rows := getattr(self.parts[0].data, "rows", 0)):
            return int(rows)
        return int(self.collect(self.scan("id").select(pl.len())).item())

    def collect(self, frame: pl.LazyFrame) -> pl.DataFrame:
        """Run a query made from `scan`."""
        with self._reading():
            return frame.collect()

    def batches(self, frame: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
        """Run a query made from `scan`, and yield so many rows at a time."""
        with self._reading():
            yield from frame.collect_batches(chunk_size=rows) if self.length > rows else [frame.collect()]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.ComputeError as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"{self.shown} is damaged: {reason}.", "Write or copy the file again.") from None
        finally:
            for part in self.parts:
                if isinstance(part.data, FileInPlace):
                    part.data.check_unchanged()


def rename_models(found: Sequence[ModelTable], names: Mapping[str, str]) -> list[ModelTable]:
    """Return the tables under their new names, where `names` gives one."""
    return [
        replace(table, model=names[table.model], renamed=True) if table.model in names else table for table in found
    ]


def select_names(available: Sequence[str], wanted: Sequence[str], exclude: Sequence[str], noun: str) -> list[str]:
    """Return the names that are wanted and not excluded. Refuse one that isn't available."""
    for setting, names in ((f"--{noun}s", wanted), ("--exclude", exclude)):
        for name in names:
            if name not in available:
                raise SetupError(
                    f'there is no {noun} "{name}", which {setting} names.{nearest(name, available)}',
                    f"The {noun}s are {listed(available, most=30)}.",
                )
    return [name for name in wanted or available if name not in exclude]


def select_models(found: Sequence[ModelTable], reading: ReadOptions, noun: str = "model") -> list[ModelTable]:
    """Return the models that the user wants, in name order, with one table for each model and run."""
    chosen = set(
        select_names(sorted({model_table.model for model_table in found}), reading.models, reading.exclude, noun)
    )
    by_series: dict[tuple[str, str | None], list[ModelTable]] = defaultdict(list)
    for model_table in found:
        if model_table.model in chosen:
            by_series[model_table.model, model_table.run].append(model_table)
    what = f"{noun}s{' and runs' if reading.run_column else ''}"
    limits.check(what, len(by_series), limits.MODELS, f"Choose among them with --{noun}s or --exclude.")
    order = sorted(by_series, key=lambda series: (series[0], natural_order(series[1] or "")))
    return [_merged(by_series[series], noun, is_suite=bool(reading.benchmark)) for series in order]


def _merged(model_tables: Sequence[ModelTable], noun: str, is_suite: bool) -> ModelTable:
    first = model_tables[0]
    parts = tuple(
        sorted((part for model_table in model_tables for part in model_table.parts), key=lambda part: part.shown)
    )
    whole_tables = len(model_tables) > 1 and any(part.series is None for part in parts)
    joined = (is_suite or any(table.renamed for table in model_tables)) and not first.by_position
    alike = is_suite or all(table.columns == first.columns for table in model_tables)
    if whole_tables and not (joined and alike):
        role = "prediction" if noun == "model" else "label"
        hint = f"Give each {noun} a name of its own."
        if first.guessed and not joined:
            hint += f" If that column holds each file's {role}s, use --{role}-column {shlex.quote(first.model)}."
            hint += " If each column is a tag's, use --tag-column '*'." if noun == "model" else ""
        raise InputError(f'{listed([part.shown for part in parts], most=3)} each have a {noun} "{first.model}".', hint)
    return replace(first, parts=parts)
