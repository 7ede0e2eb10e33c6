"""From the paths, folders, globs and URIs that a user gives, to the files that they stand for."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from discordant.configs.errors import InputError
from discordant.tasks.io import remote

OUTPUT_FILES = ("run.json", "report.md")  # a folder with both is an earlier output
_WILDCARD = re.compile(r"[*?\[]")
# Hidden files, Office's lock files, and what Spark, Delta and archivers leave beside the data.
_HIDDEN = re.compile(
    r"\.|~\$|_(SUCCESS|committed|started|temporary|(common_|spark_)?metadata|delta_log|_MACOSX|_pycache__)"
)


@dataclass(frozen=True)
class Found:
    location: str  # an absolute path with forward slashes, or a URI
    shown: str
    named: bool = False

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.location.rpartition("/")[0]

    @property
    def shown_folder(self) -> str:
        return self.shown.removesuffix(self.name).rstrip("/" + os.sep) or "."


def list_pattern(pattern: str, skip: Sequence[Path]) -> list[Found]:
    if remote.is_remote(pattern):
        return _list_remote(pattern)
    path, skipped = Path(os.path.expanduser(pattern)), {folder.resolve() for folder in skip}  # noqa: PTH111
    try:
        if path.is_dir():
            return [] if is_output(path) else list(_walk(path, skipped))
        if path.exists():
            return [_local(path, named=True)]
        found: list[Found] = []
        fixed = len(list(takewhile(lambda part: not _WILDCARD.search(part), path.parts)))
        for match in map(Path, sorted(glob.glob(str(path), recursive=True))):  # noqa: PTH207
            chosen = [Path(*match.parts[:depth]) for depth in range(fixed + 1, len(match.parts) + 1)]
            if not any(_passed_over(step, skipped) for step in chosen):
                found += _walk(match, skipped) if match.is_dir() else [_local(match)]
        return found
    except PermissionError as error:
        raise InputError(f"{error.filename} can't be read.", "Check its permissions.") from None


def siblings(file: Found) -> list[Found]:
    """The files in the same folder."""
    if remote.is_remote(file.location):
        return [Found(uri, uri) for uri in remote.list_files(file.folder, recursive=False)]
    return [_local(path) for path in sorted(Path(file.shown_folder).iterdir()) if path.is_file()]


def differing_parts(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """Each path without the parts that all of them share."""
    start = _shared_length(paths)
    end = _shared_length([path[start:][::-1] for path in paths])
    middles = [list(enumerate(path[start : len(path) - end])) for path in paths]
    uses = Counter(step for middle in middles for step in middle)
    return ["/".join(step[1] for step in middle if uses[step] < len(paths)) for middle in middles]


def _shared_length(paths: Sequence[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def is_output(folder: Path) -> bool:
    return all((folder / name).is_file() for name in OUTPUT_FILES)


def _local(path: Path, named: bool = False) -> Found:
    # The file's own name is kept even if it is a link, since that names the model and the format.
    return Found((path.parent.resolve() / path.name).as_posix(), str(path), named)


def _passed_over(path: Path, skipped: set[Path]) -> bool:
    return bool(_HIDDEN.match(path.name)) or (path.is_dir() and (path.resolve() in skipped or is_output(path)))


def _walk(folder: Path, skipped: set[Path]) -> Iterator[Found]:
    skipped = skipped | {folder.resolve()}  # ends a loop of links
    for path in sorted(folder.iterdir()):
        if not _passed_over(path, skipped):
            yield from _walk(path, skipped) if path.is_dir() else [_local(path)]


def _list_remote(pattern: str) -> list[Found]:
    pattern = pattern.rstrip("/")
    remote.check_uri(pattern + "//")
    if remote.is_file(pattern):
        return [Found(pattern, pattern, named=True)]
    root, wanted = pattern, []
    if not (uris := remote.list_files(root)) and _WILDCARD.search(pattern):
        parts = pattern.split("/")
        fixed = len(list(takewhile(lambda part: not _WILDCARD.search(part), parts)))
        root, wanted = "/".join(parts[:fixed]), parts[fixed:]
        uris = remote.list_files(root)

    present = set(uris)
    folders = {uri.rpartition("/")[0] + "/" for uri in uris}
    outputs = tuple(folder for folder in folders if all(folder + name in present for name in OUTPUT_FILES))
    found = []
    for uri in uris:
        parts = uri.removeprefix(root + "/").split("/")
        if _matches(parts, wanted) and not uri.startswith(outputs) and not any(map(_HIDDEN.match, parts)):
            found.append(Found(uri, uri))
    return found


def _matches(parts: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether the glob `wanted` matches the path, or a folder that holds it."""
    if not wanted or not parts:
        return not wanted
    if wanted[0] == "**":
        return _matches(parts, wanted[1:]) or _matches(parts[1:], wanted)
    return fnmatchcase(parts[0], wanted[0]) and _matches(parts[1:], wanted[1:])
