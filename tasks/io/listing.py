"""From the paths, folders, globs and URIs that a user gives, to the files that they stand for."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Protocol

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


def list_pattern(pattern: str, skip: Sequence[Path | str]) -> list[Found]:
    """The files that a path, a folder or a glob stands for, on a disk or in an object store."""
    if remote.is_remote(pattern):
        remote.check_uri(pattern)
        scheme, _, rest = pattern.partition("://")
        bucket, *parts = rest.rstrip("/").split("/")
        tree: Tree = RemoteTree()
        top = f"{scheme}://{bucket}"
    else:
        path = Path(os.path.expanduser(pattern))  # noqa: PTH111
        tree, top, parts = LocalTree(), path.anchor, list(path.parts[1:] if path.anchor else path.parts)
    try:
        return _Search(tree, skip).start(top, parts)
    except PermissionError as error:
        raise InputError(f"{error.filename} can't be read.", "Check its permissions.") from None


def siblings(file: Found) -> list[Found]:
    """The files in the same folder."""
    tree: Tree = RemoteTree() if remote.is_remote(file.location) else LocalTree()
    names = tree.names(file.shown_folder)
    return [tree.found(tree.join(file.shown_folder, name)) for name in sorted(names) if not names[name]]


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
    return LocalTree().holds(str(folder), OUTPUT_FILES)


class Tree(Protocol):
    """Folders and files, wherever they lie."""

    def join(self, folder: str, *names: str) -> str: ...

    def names(self, folder: str) -> Mapping[str, bool]:
        """What a folder holds, and whether each is a folder itself."""

    def is_file(self, path: str) -> bool: ...

    def is_folder(self, path: str) -> bool: ...

    def holds(self, folder: str, files: Sequence[str]) -> bool: ...

    def identity(self, folder: str) -> str:
        """The same for all the ways to one folder."""

    def found(self, path: str) -> Found: ...


class LocalTree:
    def join(self, folder: str, *names: str) -> str:
        return str(Path(folder, *names))

    def names(self, folder: str) -> Mapping[str, bool]:
        return {path.name: path.is_dir() for path in Path(folder).iterdir()} if self.is_folder(folder) else {}

    def is_file(self, path: str) -> bool:
        return Path(path).exists() and not self.is_folder(path)

    def is_folder(self, path: str) -> bool:
        return Path(path).is_dir()

    def holds(self, folder: str, files: Sequence[str]) -> bool:
        return all(Path(folder, name).is_file() for name in files)

    def identity(self, folder: str) -> str:
        return os.path.realpath(folder)

    def found(self, path: str) -> Found:
        # The file's own name is kept even if it is a link, since that names the model and the format.
        return Found((Path(path).parent.resolve() / Path(path).name).as_posix(), path)


class RemoteTree:
    def __init__(self) -> None:
        self._listed: dict[str, Mapping[str, bool]] = {}

    def join(self, folder: str, *names: str) -> str:
        return "/".join([folder, *names])

    def names(self, folder: str) -> Mapping[str, bool]:
        if folder not in self._listed:
            self._listed[folder] = remote.list_folder(folder)
        return self._listed[folder]

    def is_file(self, path: str) -> bool:
        return remote.is_file(path)

    def is_folder(self, path: str) -> bool:
        return bool(self.names(path))

    def holds(self, folder: str, files: Sequence[str]) -> bool:
        return self.names(folder).keys() >= set(files)

    def identity(self, folder: str) -> str:
        return folder.rstrip("/")

    def found(self, path: str) -> Found:
        return Found(path, path)


class _Search:
    """A name that exists as it is written is never a pattern, so `exp[v2]/runs/*.csv` needs no escaping."""

    def __init__(self, tree: Tree, skip: Sequence[Path | str]) -> None:
        self.tree = tree
        self.skipped = {tree.identity(str(folder)) for folder in skip}

    def start(self, top: str, parts: Sequence[str]) -> list[Found]:
        tree, path = self.tree, self.tree.join(top, *parts)
        # The file comes first, since one may be allowed to read it and not to list its bucket.
        if tree.is_file(path):
            return [replace(tree.found(path), named=True)]
        if tree.is_folder(path):
            return [] if self._is_output(path) else list(self._match(path, [], frozenset()))
        for place, part in enumerate(parts):
            if _WILDCARD.search(part) and not tree.is_folder(tree.join(top, *parts[: place + 1])):
                matches = self._match(tree.join(top, *parts[:place]), parts[place:], frozenset())
                return list(dict.fromkeys(matches))
        return []

    def _match(self, folder: str, parts: Sequence[str], above: frozenset[str]) -> Iterator[Found]:
        """The files under `folder` that the rest of a pattern matches, or that lie in a folder which it matches."""
        names = self.tree.names(folder)
        above |= {self.tree.identity(folder)}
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
            path = self.tree.join(folder, name)
            if _HIDDEN.match(name):
                continue
            if not names[name]:
                if not rest or list(rest) == ["**"]:
                    yield self.tree.found(path)
            elif self.tree.identity(path) not in self.skipped | above and not self._is_output(path):
                yield from self._match(path, rest, above)  # `above` ends a loop of links

    def _is_output(self, folder: str) -> bool:
        return self.tree.holds(folder, OUTPUT_FILES)
