"""Delta Lake, Iceberg and Hudi tables. Their folders keep deleted and replaced rows, so they are never plain files."""

import re
from collections.abc import Iterable
from pathlib import Path

from discordant.configs.errors import InputError
from discordant.tasks.io.listing import Found, siblings

# For each format, the folder in a table's root that says which rows are live, and the names of the files in it.
_LOGS = {
    "a Delta Lake": ("_delta_log", r".+"),
    "an Iceberg": ("metadata", r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?|snap-\d+-.+\.avro"),
    "a Hudi": (".hoodie", r".+"),
}
_OF_A_TABLE = re.compile(r".*(\.(parquet|orc|avro)|/(_delta_log|metadata|\.hoodie)/[^/]+)", re.IGNORECASE)


def refuse_table_formats(files: Iterable[Found]) -> None:
    """Refuse any file that lies within such a table, however far below its root."""
    seen: set[str] = set()
    for file in files:
        if not _OF_A_TABLE.fullmatch(file.location):
            continue
        folder = file.folder if "://" in file.location else Path(file.location).resolve().parent.as_posix()
        while folder not in seen and folder and not folder.endswith(":/"):
            seen.add(folder)
            for kind, (log, pattern) in _LOGS.items():
                if any(re.fullmatch(pattern, name) for name in _files_in(f"{folder}/{log}")):
                    raise _table_error(file, folder, kind)
            folder = folder.rpartition("/")[0]


def _files_in(folder: str) -> list[str]:
    try:
        return [file.name for file in siblings(Found(f"{folder}/_", f"{folder}/_"))]
    except (InputError, PermissionError):  # one may be allowed to read a file, and not to list the folders above it
        return []


def _table_error(file: Found, root: str, kind: str) -> InputError:
    within = file.location.removeprefix(root)
    shown = file.shown.removesuffix(within) if file.shown.endswith(within) else root
    return InputError(
        f"{shown} is {kind} table, which can't be read: its files also hold the rows that were deleted or replaced.",
        "Export its live rows to a Parquet or CSV file outside that folder, and give that file.",
    )
