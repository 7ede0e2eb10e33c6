"""What a reader provides: it detects its sources among the files that the user gave, and opens each as a table."""

import os
import shutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from discordant.configs.reading import ReadOptions
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.io.listing import Found, differing_parts
from discordant.tasks.io.location import Location
from discordant.tasks.read.column_search import Header
from discordant.tasks.read.table import FormatOptions, Source, Table

# A source under its first name, with the path whose parts can tell it from others of that name.
Candidate = tuple[Source, tuple[str, ...]]


@dataclass(frozen=True)
class Search:
    """What a reader is given to look through."""

    files: Sequence[Found]  # that no earlier reader took, in order. They may be remote, so read them through `Location`
    reading: ReadOptions
    work: WorkFolder  # for downloads
    earlier: Sequence[Source]  # what earlier readers found
    time_column: str | None = None  # by which a night's rows are selected


@dataclass(frozen=True)
class Detected:
    """What a reader found. Later readers see neither its sources' files nor those that it skipped."""

    sources: Sequence[Source] = ()
    skipped: Collection[Found] = ()  # files that belong to it, but hold no samples
    warnings: Sequence[str] = ()


class Reader(ABC):
    """A kind of source, such as one tool's logs."""

    kind: str  # a short name that no other reader has
    title: str  # completes "no input is ..."
    settings: tuple[str, ...] = ()  # those that it takes, of the settings that only some inputs have

    @abstractmethod
    def detect(self, search: Search) -> Detected:
        """Return the sources of this kind among the files, reading as little of them as it can."""

    @abstractmethod
    def open(self, source: Source, options: FormatOptions) -> Table:
        """Open a source that `detect` found. Its files are local by now."""

    def take_inputs(self, inputs: Sequence[str], search: Search) -> list[Source]:
        """Return a source for each of the user's inputs, if they are queries or the like in place of paths."""
        return []

    def is_root(self, folder: Location, names: Mapping[str, bool]) -> bool:
        """Tell whether a folder with these `Location.names` is one source. `detect` gets it in place of its files."""
        return False

    def scan(self, source: Source) -> tuple[pl.LazyFrame, list[str]] | None:
        """Return a scan into which a condition can be pushed, and its optional columns; or None if there is none."""
        return None

    def settings_for(self, source: Source) -> Collection[str]:
        """Return those of its settings that apply to one source."""
        return self.settings

    def refuse_lookalike(self, header: Header) -> None:  # noqa: B027, few readers need it
        """Refuse with advice a plain table that has no answers, if its columns show that this tool wrote it."""


def named_apart(candidates: Sequence[Candidate]) -> list[Source]:
    """Name the sources that share a name by the parts of their paths that differ."""
    uses = Counter(source.name for source, _ in candidates)
    paths = [path for source, path in candidates if uses[source.name] > 1]
    names = dict(zip(paths, differing_parts(paths), strict=True))
    return [replace(source, name=names.get(path) or source.name) for source, path in candidates]


def shown_files(source: Source) -> dict[Path, str]:
    """Return the name by which a message calls each of a local source's files."""
    paths = [Path(file) for file in source.files]
    if len(paths) <= 1:
        return dict.fromkeys(paths, source.shown)
    root = os.path.commonpath(paths)
    return {path: f"{source.shown} ({path.relative_to(root).as_posix()})" for path in paths}


@contextmanager
def local_copy(cache: Cache, source: Source) -> Iterator[Source]:
    """Give the source with local files. Any downloads are removed when the block ends."""
    downloads: list[Path] = []

    def new_folder() -> Path:
        assert isinstance(cache, WorkFolder)
        folder = downloads[0] / str(len(downloads)) if downloads else cache.scratch()
        folder.mkdir(exist_ok=True)
        downloads.append(folder)
        return folder

    try:
        yield replace(source, files=tuple(Location.of(file).on_disk(new_folder) for file in source.files))
    finally:
        for folder in downloads:
            shutil.rmtree(folder, ignore_errors=True)
