"""What the store asks of the place where it lies. Locks, drafts and conditional writes stay behind this."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

BLOCK = 1 << 22  # bytes
RUN_FILE, OUTCOMES_FILE = "run.json", "outcomes.parquet"
ASIDE = ".discordant"  # a folder beside the series, and so outside any query of one


@dataclass(frozen=True)
class Commit:
    """A night as it was stored at one moment."""

    folder: str
    version: str  # changes when the night is replaced


class Backend(Protocol):
    """One series of nights. Paths start at `root`, the store."""

    root: str

    def versions(self) -> dict[dt.date, str]:
        """List the nights, without reading them."""

    def find(self, date: dt.date) -> Commit | None:
        """Return the night as it is stored now, if it is."""

    def commit(
        self, date: dt.date, files: Mapping[str, bytes | Path], replaces: Commit | None, obsolete: Collection[str]
    ) -> bool:
        """Make a night appear whole, unless the stored one is no longer `replaces`. Return whether it did.

        Of the replaced night's files, only those in `obsolete` are removed.
        """

    def withdraw(self, date: dt.date, night: Commit, names: Collection[str]) -> None:
        """Make a night disappear at once. Of its files, only `names` are removed."""

    def sweep(self, pattern: str) -> None:
        """Remove the files that killed runs left behind, if their paths within the series match `pattern`."""

    def files(self, folder: str) -> dict[str, str]:
        """Return the names in a folder, each with a version."""

    def content_tags(self, folder: str) -> dict[str, str]:
        """Return for each file under a folder a tag that changes with its content, or nothing if none is kept."""

    def claim(self, path: str, content: bytes) -> bool:
        """Write a file unless there is one. Of several runs that try, it is true for just one."""

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""

    def blocks(self, path: str) -> Iterator[bytes]:
        """Yield a file of any size, a block at a time. There is none if there is no such file."""

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write files outside the nights, each replaced whole."""

    def remove(self, paths: Sequence[str]) -> None:
        """Remove those of the files that exist."""
