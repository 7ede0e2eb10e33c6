"""What the readers of lakehouse tables share. Their folders keep deleted and replaced rows, so are no plain files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import clipped
from discordant.tasks.io.listing import Found
from discordant.tasks.io.location import Location
from discordant.tasks.read.formats.columnar import lazy_table
from discordant.tasks.read.sources.base import Detected, Reader, Search, named_apart
from discordant.tasks.read.table import FormatOptions, Source, Table

_OF_A_TABLE = re.compile(r".*(\.(parquet|orc|avro)|/(_delta_log|metadata|\.hoodie)/[^/]+)", re.IGNORECASE)


class LakeTable(Reader):
    """A kind of table with a log that says which rows are live. Its `kind` names the extra with its library."""

    log: str  # the folder in a table's root that holds the log
    log_file = r".+"  # the names of the files in it
    way_out = "Give the table's own folder, and choose its rows with --where."

    def is_root(self, folder: Location, names: Mapping[str, bool]) -> bool:
        """Tell whether the folder holds the log."""
        return self.log in names and bool(self.log_files(folder))

    def log_files(self, root: Location) -> list[str]:
        """Return the names of the log's files, if there is one."""
        try:
            names = (root / self.log).names()
        except (InputError, PermissionError):  # one may be allowed to read a file, and not to list the folders above it
            return []
        return [name for name, is_folder in names.items() if not is_folder and re.fullmatch(self.log_file, name)]

    def detect(self, search: Search) -> Detected:
        """Return each table at its present version. Refuse any file within one, however far below its root."""
        roots = {file: root for file in search.files if (root := self.root_named_by(file))}
        self._refuse_within([file for file in search.files if file not in roots])
        candidates = []
        for file, root in roots.items():
            with self._reading(file.shown):
                source = self.pin_version(Source(root.rpartition("/")[2], file.shown, (file.location,), named=True))
            candidates.append((source, tuple(root.split("/"))))
        return Detected(named_apart(candidates), roots)

    def root_named_by(self, file: Found) -> str | None:
        """Return the root of the table that a listed entry stands for, if it does."""
        return file.location if file.is_table and self.log_files(Location.of(file.location)) else None

    def pin_version(self, source: Source) -> Source:
        """Return the source with its `version` and `stamp`, so that later commits don't change what is read."""
        raise NotImplementedError

    def live_rows(self, source: Source) -> pl.LazyFrame:
        """Scan the rows of that version."""
        raise NotImplementedError

    def scan(self, source: Source) -> tuple[pl.LazyFrame, list[str]]:
        """Scan the live rows."""
        with self._reading(source.shown):
            frame = self.live_rows(source)
            frame.select(pl.nth(0)).head(1).collect()  # a feature that the library lacks shows only now
        return frame, []

    def open(self, source: Source, options: FormatOptions) -> Table:
        """Open the live rows."""
        return lazy_table(self.scan(source)[0], source.shown)

    @contextmanager
    def _reading(self, shown: str) -> Iterator[None]:
        try:
            yield
        except ImportError:
            problem = f"{shown} is {self.title}, which needs the {self.kind} extra."
            raise InputError(problem, f'In the checkout, run: pip install ".[{self.kind}]".') from None
        except InputError:
            raise
        except Exception as error:  # these libraries have no common class of errors
            reason = clipped(" ".join(str(error).split()), 200)
            problem = f"{shown} is {self.title} that can't be read ({reason})."
            raise InputError(problem, "Check that it is whole and may be read, or export its live rows.") from None

    def _refuse_within(self, files: list[Found]) -> None:
        seen: set[Location] = set()
        of_tables = [file for file in files if _OF_A_TABLE.fullmatch(file.location)]
        by_folder = {
            (real := Location.of(file.location).resolved()).rpartition("/")[0]: (real, file) for file in of_tables
        }
        for real, file in by_folder.values():
            for folder in Location.of(real).parents():
                if folder in seen:
                    break
                seen.add(folder)
                if self.log_files(folder):
                    within = file.location.removeprefix(folder.absolute())
                    shown = file.shown.removesuffix(within) if file.shown.endswith(within) else folder.absolute()
                    raise InputError(
                        f"{shown} is {self.title}, whose files also hold the rows that were deleted or replaced.",
                        self.way_out,
                    )


class HudiTables(LakeTable):
    """Detected only to be refused: since no folder is a root, all its files lie within a table."""

    kind = "hudi"
    title = "a Hudi table"
    log = ".hoodie"
    way_out = "Export its live rows to a Parquet or CSV file outside that folder, and give that file."

    def is_root(self, folder: Location, names: Mapping[str, bool]) -> bool:
        """Have its files listed."""
        return False
