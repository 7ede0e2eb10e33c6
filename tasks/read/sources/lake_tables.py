"""Delta Lake, Iceberg and Hudi tables. Their folders keep deleted and replaced rows, so they are never plain files."""

import re

from discordant.configs.errors import InputError
from discordant.tasks.io.listing import Found
from discordant.tasks.io.location import Location
from discordant.tasks.read.sources.base import Detected, Reader, Search
from discordant.tasks.read.table import FormatOptions, Source, Table

# For each format, the folder in a table's root that says which rows are live, and the names of the files in it.
_LOGS = {
    "a Delta Lake": ("_delta_log", r".+"),
    "an Iceberg": ("metadata", r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?|snap-\d+-.+\.avro"),
    "a Hudi": (".hoodie", r".+"),
}
_OF_A_TABLE = re.compile(r".*(\.(parquet|orc|avro)|/(_delta_log|metadata|\.hoodie)/[^/]+)", re.IGNORECASE)


class LakeTables(Reader):
    """Detects these tables only to refuse them."""

    kind = "lake"
    title = "a Delta Lake, Iceberg or Hudi table"

    def detect(self, search: Search) -> Detected:
        """Refuse any file that lies within such a table, however far below its root."""
        files = [file for file in search.files if _OF_A_TABLE.fullmatch(file.location)]
        seen: set[Location] = set()
        for file in files:
            for folder in Location.of(Location.of(file.location).resolved()).parents():
                if folder in seen:
                    break
                seen.add(folder)
                for kind, (log, pattern) in _LOGS.items():
                    if any(re.fullmatch(pattern, name) for name in _files_in(folder / log)):
                        raise _table_error(file, folder.absolute(), kind)
        return Detected()

    def open(self, source: Source, options: FormatOptions) -> Table:
        """Open nothing, since `detect` gives no source."""
        raise NotImplementedError


def _files_in(folder: Location) -> list[str]:
    try:
        return [name for name, is_folder in folder.names().items() if not is_folder]
    except (InputError, PermissionError):  # one may be allowed to read a file, and not to list the folders above it
        return []


def _table_error(file: Found, root: str, kind: str) -> InputError:
    within = file.location.removeprefix(root)
    shown = file.shown.removesuffix(within) if file.shown.endswith(within) else root
    return InputError(
        f"{shown} is {kind} table, which can't be read: its files also hold the rows that were deleted or replaced.",
        "Export its live rows to a Parquet or CSV file outside that folder, and give that file.",
    )
