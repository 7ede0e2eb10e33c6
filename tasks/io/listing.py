"""From the paths, folders, globs and URIs that a user gives, to the files that they stand for."""

import functools
import operator
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate, takewhile
from pathlib import Path

from discordant.configs.errors import InputError
from discordant.stats.caching import cached_property
from discordant.tasks.io.location import Location
from discordant.tasks.io.output import REPORT_FILE, RUN_FILE

HEAD_BYTES = 1 << 16
IsTable = Callable[[Location, Mapping[str, bool]], bool]  # of a folder and its `names`
_WILDCARD = re.compile(r"[*?\[]")
# Hidden files, Office's lock files, and what Spark, Delta and archivers leave beside the data.
_HIDDEN = re.compile(
    r"\.|~\$|_(SUCCESS|committed|started|temporary|(common_|spark_)?metadata|delta_log|_MACOSX|_pycache__)"
)


@dataclass(frozen=True)
class Found:
    """A file that a path, a folder or a pattern stands for."""

    location: str  # an absolute path with forward slashes, or a URI
    shown: str  # as the user would type it
    named: bool = False  # whether the user gave this very file, not a folder or a pattern that holds it
    is_table: bool = False  # whether it is a folder that is read as a whole

    @property
    def name(self) -> str:
        """The file's name, without its folder."""
        return self.location.rpartition("/")[2]

    @property
    def folder(self) -> str:
        """The location of its folder."""
        return self.location.rpartition("/")[0]

    @property
    def shown_folder(self) -> str:
        """Its folder, as the user would type it."""
        return self.shown.removesuffix(self.name).rstrip("/" + os.sep) or "."

    @cached_property
    def head(self) -> str:
        """The start of its text, by which a reader may know it. Empty if it can't be read, as opening it will say."""
        with suppress(InputError, zlib.error), Location.of(self.location).open() as file:
            start = file.read(HEAD_BYTES)
            if self.name.lower().endswith(".gz"):
                start = zlib.decompressobj(wbits=31).decompress(start, HEAD_BYTES)
            return start.decode("utf-8-sig", errors="replace")
        return ""

    def check_path(self) -> None:
        """Refuse a path that isn't UTF-8, since it names a model in tables and reports."""
        for path in (self.shown, self.location):
            if printable(path) != path:
                raise InputError(f"the path {printable(path)} is not UTF-8.", "Rename that file or folder.")


def list_pattern(pattern: str, skip: Sequence[Path | str], is_table: IsTable = lambda *_: False) -> list[Found]:
    """Return the files that a path, a folder or a glob stands for. A folder that `is_table` stands for itself."""
    try:
        return _PatternSearch(skip, is_table).start(*Location.of(pattern).split())
    except PermissionError as error:
        raise InputError(f"{error.filename} can't be read.", "Check its permissions.") from None


def siblings(file: Found) -> list[Found]:
    """Return the files in the same folder."""
    folder = Location.of(file.shown_folder)
    return [_found(folder / name) for name, is_folder in sorted(folder.names().items()) if not is_folder]


def differing_parts(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """Return each path without the parts that all of them share."""
    start = _shared_length(paths)
    end = _shared_length([path[start:][::-1] for path in paths])
    middles = [list(enumerate(path[start : len(path) - end])) for path in paths]
    uses = Counter(step for middle in middles for step in middle)
    return ["/".join(step[1] for step in middle if uses[step] < len(paths)) for middle in middles]


def _shared_length(paths: Sequence[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def is_output(names: Mapping[str, bool]) -> bool:
    """Tell whether a folder with these `Location.names` is the output of an earlier run."""
    return all(names.get(name) is False for name in (RUN_FILE, REPORT_FILE))


def printable(path: str) -> str:
    """Return a path with escapes for its bytes that aren't UTF-8."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def numeric_order(path: str) -> str:
    """Return a key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path)


def _found(file: Location, named: bool = False) -> Found:
    return Found(file.absolute(), file.text, named)


class _PatternSearch:
    """A name that exists as it is written is never a pattern, so `exp[v2]/runs/*.csv` needs no escaping."""

    def __init__(self, skip: Sequence[Path | str], is_table: IsTable) -> None:
        self.is_table = is_table
        self.skipped = {Location.of(folder).resolved() for folder in skip}
        self.names = functools.cache(lambda folder: folder.names())

    def start(self, top: Location, parts: Sequence[str]) -> list[Found]:
        steps = list(accumulate(parts, operator.truediv, initial=top))
        # The file comes first, since one may be allowed to read it and not to list its bucket.
        if steps[-1].is_file():
            return [_found(steps[-1], named=True)]
        if self.names(steps[-1]):
            return [] if is_output(self.names(steps[-1])) else list(self._match(steps[-1], [], frozenset()))
        for place, part in enumerate(parts):
            if _WILDCARD.search(part) and not steps[place + 1].is_folder():
                return list(dict.fromkeys(self._match(steps[place], parts[place:], frozenset())))
        return []

    def _match(self, folder: Location, parts: Sequence[str], above: frozenset[str]) -> Iterator[Found]:
        """Yield the files under `folder` that the rest of a pattern matches, or that lie in a folder that it does."""
        names = self.names(folder)
        above |= {folder.resolved()}
        if not parts or list(parts) == ["**"]:
            if self.is_table(folder, names):
                yield Found(folder.resolved(), folder.text, is_table=True)
                return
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
            elif path.resolved() not in self.skipped | above and not is_output(self.names(path)):
                yield from self._match(path, rest, above)  # `above` ends a loop of links
