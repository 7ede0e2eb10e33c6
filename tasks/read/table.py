"""What passes between finding files, reading a format, and everything after. No later step knows a file's format."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from discordant.configs.reading import Decoding, ReadOptions
from discordant.tasks.io.digests import digest_bytes


@dataclass(frozen=True)
class Day:
    """A night, for a source that holds many."""

    date: str  # as YYYY-MM-DD
    column: str | None  # with each row's time. Without one, only a query's :date selects rows
    zone: str  # in which the day begins and ends
    column_zone: str | None  # of the column's times that have none
    required: bool = True  # else a table without that column is read whole


@dataclass(frozen=True)
class Query:
    """A query, and the database that answers it."""

    sql: str
    url: str = field(repr=False)  # with its password

    @property
    def cache_key(self) -> object:
        """The query alone, as its source's stamp is new on each run."""
        return self.sql


@dataclass(frozen=True)
class Source:
    """What is read as one table: a file, part files, one model's harness logs, a lakehouse's table or a query."""

    name: str  # the model's name, unless the table names its models itself
    shown: str  # how messages refer to it: the path as the user would type it
    files: tuple[str, ...]  # absolute local paths or object-store URIs, in a fixed order; all that reading it opens
    kind: str = "table"  # the `kind` of the reader that opens it
    named: bool = False  # whether the user gave this very file, not a folder or a pattern that holds it
    tasks: tuple[str, ...] = ()  # for a harness's logs: the task of each file, or nothing
    folders: Mapping[str, Sequence[str | None]] = field(default_factory=dict)  # as region=eu: each file's value
    version: str = ""  # of a lakehouse's table, as its own tools call it
    stamp: str = ""  # stands for the content of a source that is read where it lies, and not as files
    query: Query | None = None
    day: Day | None = None

    def is_within(self, other: "Source") -> bool:
        """Tell whether the other reads all that this one does."""
        return set(self.files) <= set(other.files) and self.query == other.query


@dataclass(frozen=True)
class FrameSource:
    """A table that the caller holds in memory."""

    name: str
    shown: str
    frame: pl.DataFrame

    @property
    def digest(self) -> str:
        """The digest of its content."""
        serialised = io.BytesIO()
        self.frame.write_ipc_stream(serialised, compat_level=pl.CompatLevel.oldest())
        return digest_bytes([serialised.getvalue()])

    @property
    def cache_key(self) -> object:
        """All that a step can learn from it."""
        return self.name, self.shown, self.digest


@dataclass(frozen=True)
class FormatOptions:
    """What a reader is told when it opens a source."""

    # For each role that the table must fill, the `column_key`s that can fill it. The header is the first line that
    # splits into a column for every role.
    needs: Mapping[str, Sequence[str]]
    reading: ReadOptions

    @classmethod
    def from_decoding(cls, needs: Mapping[str, Sequence[str]], decoding: Decoding) -> Self:
        """Return the options for a table that holds no samples, such as one of costs. It always has a header."""
        return cls(needs, ReadOptions.model_validate(dict(decoding.view(Decoding))))


@dataclass(frozen=True)
class KnownColumns:
    """The roles of the columns, where the format itself fixes them."""

    id: tuple[str, ...]
    scores: tuple[str, ...]  # all on offer; with several and none `usual`, the user must choose
    fingerprint: str | None = None  # a column on which all models must agree, for their samples to be the same ones
    directions: Mapping[str, bool] = field(default_factory=dict)  # whether higher is better, where the format says
    filters: Mapping[str, str] = field(default_factory=dict)  # by task: how answers were extracted before scoring
    counted_as_zero: bool = False  # whether --missing wrong put a 0 into some sample's mean over its epochs
    averaged: str | None = None  # the column of repeats, if some sample's were averaged
    usual: tuple[str, ...] = ()  # the scores that are compared unless the user chooses
    model: str | None = None  # the column that names the models, if there are several


@dataclass(frozen=True)
class Table:
    """An opened source. Columns are asked for by position, since a user's column name can be a regex to Polars."""

    columns: Sequence[str]  # as written, less surrounding spaces; nested fields by dotted name
    # Reads the columns at these positions once, in file order, in batches of bounded size. The frames hold them in the
    # order asked for, under any names. Blank rows are left out. A fault in the file raises InputError, with the place.
    batches: Callable[[Sequence[int]], Iterator[pl.DataFrame]]
    schema: pl.Schema | None = None  # only if `FileFormat.scan` reads it again as quickly as a copy
    known: KnownColumns | None = None
    notes: Sequence[str] = ()  # whole sentences for the report's warnings
    gap_notes: Sequence[str] = ()  # on empty scores, which a suite whose tasks have scores of their own rightly has
    header_is_data: bool = False  # whether the row that was taken for the header looks like those below it
    optional: Sequence[str] = ()  # columns, such as a folder's, that count only where they are asked for
    rows: int = 0  # their number, if it has a `schema`


def column_key(name: str) -> str:
    """Return what spellings of one header share: 'Sample ID', 'sample-id' and 'sample_id' are one column."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name.strip().casefold()))
