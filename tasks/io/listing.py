"""From the paths, folders, globs and URIs that a user gives, to the files that they stand for."""

import functools
import operator
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate, takewhile
from pathlib import Path

from discordant.configs.errors import InputError
from discordant.tasks.io.location import Location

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


def list_pattern(pattern: str, skip: Sequence[Path | str]) -> list[Found]:
    """The files that a path, a folder or a glob stands for, on a disk or in an object store."""
    try:
        return _Search(skip).start(*Location.of(pattern).split())
    except PermissionError as error:
        raise InputError(f"{error.filename} can't be read.", "Check its permissions.") from None


def siblings(file: Found) -> list[Found]:
    """The files in the same folder."""
    folder = Location.of(file.shown_folder)
    return [_found(folder / name) for name, is_folder in sorted(folder.names().items()) if not is_folder]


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


def _found(file: Location, named: bool = False) -> Found:
    return Found(file.absolute(), file.text, named)


class _Search:
    """A name that exists as it is written is never a pattern, so `exp[v2]/runs/*.csv` needs no escaping."""

    def __init__(self, skip: Sequence[Path | str]) -> None:
        self.skipped = {Location.of(folder).resolved() for folder in skip}
        self.names = functools.cache(lambda folder: folder.names())

    def start(self, top: Location, parts: Sequence[str]) -> list[Found]:
        steps = list(accumulate(parts, operator.truediv, initial=top))
        # The file comes first, since one may be allowed to read it and not to list its bucket.
        if steps[-1].is_file():
            return [_found(steps[-1], named=True)]
        if self.names(steps[-1]):
            return [] if self._is_output(steps[-1]) else list(self._match(steps[-1], [], frozenset()))
        for place, part in enumerate(parts):
            if _WILDCARD.search(part) and not steps[place + 1].is_folder():
                return list(dict.fromkeys(self._match(steps[place], parts[place:], frozenset())))
        return []

    def _match(self, folder: Location, parts: Sequence[str], above: frozenset[str]) -> Iterator[Found]:
        """The files under `folder` that the rest of a pattern matches, or that lie in a folder which it matches."""
        names = self.names(folder)
        above |= {folder.resolved()}
        if not parts or list(parts) == ["**"]:
            chosen, rest = list(names), parts
        elif parts[0] == "**":
            yield from self._match(folder, parts[1:], above)
            chosen, rest = list(names), parts
        elif parts[0] in names:
            chosen, rest = [parts[0]], parts[1:]
        else:
            chosen, rest = [name for name in names if fnmatchcase(name, parts[0])], parts[1:]
        for name in sorted(chosen):
            path = folder / name
            if _HIDDEN.match(name):
                continue
            if not names[name]:
                if not rest or list(rest) == ["**"]:
                    yield _found(path)
            elif path.resolved() not in self.skipped | above and not self._is_output(path):
                yield from self._match(path, rest, above)  # `above` ends a loop of links

    def _is_output(self, folder: Location) -> bool:
        return all(self.names(folder).get(name) is False for name in OUTPUT_FILES)
