"""Work files: each step's result, named by a digest of all that it was given.

A step whose entry exists and is intact returns at once. That one rule gives resume, cheap reruns and safe retries.
"""

import errno
import functools
import math
import os
import re
import shutil
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, get_args, get_type_hints

import platformdirs

from discordant.configs.errors import InputError
from discordant.stats.caching import cached_property
from discordant.tasks.io.claims import Claims, in_use
from discordant.tasks.io.entries import CacheEntry, Payload, StoredEntry, write_entry
from discordant.tasks.io.faults import reported
from discordant.tasks.io.keys import key_of

Arguments = ParamSpec("Arguments")
Facts = TypeVar("Facts")

ENTRY_NAME = re.compile(r"[a-z_]+-[0-9a-f]{32}")
STALE_SECONDS = 30 * 86_400
DISK_BLOCK = 4_096  # which the smallest file takes
ROOM = 0.1  # the share of the limit that is freed between nights, so that few of them need to look through the folder
NOT_PRUNED = "The work folder may be over its limit"

# A runner that wants to tell what came from the cache sets a counter, of results "reused" and "computed".
lookups: ContextVar[Counter[str] | None] = ContextVar("lookups", default=None)


class Step(Generic[Facts]):
    """A call whose result can be cached. The function reads nothing but its arguments."""

    def __init__(
        self, function: Callable[Arguments, Payload[Facts]], *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> None:
        self.compute: Callable[[], Payload[Any]] = functools.partial(function, *arguments, **keywords)
        self.kind = function.__name__.strip("_")
        self.facts_type = _facts_type(function)

    def unkept(self) -> CacheEntry[Facts]:
        """Compute its result, in memory and without a name."""
        return CacheEntry("", self.compute())

    @cached_property
    def key(self) -> str:
        """The name of its entry, which follows from the function and its arguments."""
        return _signed_name(self.kind, key_of(self.compute))


class Cache:
    """A cache that keeps nothing beyond the run, for data that is in memory already."""

    def run(self, step: Step[Facts]) -> CacheEntry[Facts]:
        """Return a step's result, and compute it only if it isn't found."""
        return self.find(step) or self.keep(step, step.compute())

    def find(self, step: Step[Facts]) -> CacheEntry[Facts] | None:
        """Return a step's result if it was kept."""
        return None

    def keep(self, step: Step[Facts], payload: Payload[Facts]) -> CacheEntry[Facts]:
        """Keep a step's result, which may have been computed another way, such as together with others."""
        _count("computed")
        return CacheEntry(step.key, payload)

    def prune(self, limit_gb: float) -> None:
        """Remove entries that haven't been used for long, and the least recently used beyond the limit.

        The caller says by this that it needs none of those that it has used so far. What other runs need stays.
        """


class WorkFolder(Cache):
    """One run's use of the folder. Its entries are safe from pruning, and its drafts last, as long as this object."""

    def __init__(self, folder: str | None = None) -> None:
        chosen = folder or os.environ.get("DISCORDANT_WORK_DIR") or platformdirs.user_cache_dir("discordant")
        self.folder = Path(chosen).expanduser().absolute()
        self._claims = Claims(self.folder / _signed_name("run", uuid.uuid4().hex))
        self._room = 0.0  # in bytes, below the limit, as far as this run knows
        self._writer = uuid.uuid4().hex  # in each entry that it or its workers write, which needs no check
        self._checked: set[str] = set()

    def find(self, step: Step[Facts]) -> CacheEntry[Facts] | None:
        """Return a step's entry if it is there and intact. A damaged one is discarded."""
        self._claim(step)
        entry = StoredEntry[Facts](self.folder / step.key, step.facts_type)
        if not entry.folder.exists():
            return None
        if step.key not in self._checked and not entry.is_intact(self._writer):
            self.discard(entry.folder)
            return None
        os.utime(entry.folder)
        self._checked.add(step.key)
        _count("reused")
        return entry

    def keep(self, step: Step[Facts], payload: Payload[Facts]) -> CacheEntry[Facts]:
        """Write a step's result aside, and then rename it into place, so that nobody finds half of it."""
        _count("computed")
        self._claim(step)
        draft = self.scratch()
        try:
            write_entry(step.key, payload, draft, self._writer)
            draft.rename(self.folder / step.key)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):  # else another worker was first, with the same
                raise self._explained(error) from None
        finally:
            if draft.exists():
                shutil.rmtree(draft, ignore_errors=True)
        return StoredEntry(self.folder / step.key, step.facts_type)

    def has(self, step: Step[Facts]) -> bool:
        """Tell whether a step's entry is there, without checking it for damage."""
        self._claim(step)
        return (self.folder / step.key).exists()

    def require_room(self, needed: float) -> None:
        """Refuse at once a run that would fill the disk much later. `needed` is in bytes."""
        if (free := shutil.disk_usage(self.folder).free) < needed:
            lack = f"This run needs about {needed / 1e9:,.1f} GB of disk, and {free / 1e9:,.1f} GB are free"
            raise self._explained(OSError(errno.ENOSPC, lack))

    def scratch(self) -> Path:
        """Return a new empty folder, which `prune` clears away if its maker is killed."""
        draft = self._claims.folder / f"draft-{uuid.uuid4().hex}"
        try:
            self._claims.begin()
            draft.mkdir()
        except OSError as error:
            raise self._explained(error) from None
        return draft

    def discard(self, entry: Path) -> None:
        """Remove an entry."""
        shutil.rmtree(self._rename_away(entry), ignore_errors=True)

    def entries(self) -> list[tuple[float, int, Path]]:
        """Return each entry's time of last use, size and folder, the most recent first."""
        found = []
        for entry in filter(_is_ours, self.folder.glob("*-*")):
            with suppress(FileNotFoundError):  # if another run has just removed it
                found.append((entry.stat().st_mtime, _size(entry), entry))
        return sorted(found, reverse=True)

    def prune(self, limit_gb: float) -> None:
        """Give up this run's entries, and bring the folder within its limit. A fault is only reported."""
        with reported(NOT_PRUNED):
            self._claims.release()
            self._writer, self._checked = uuid.uuid4().hex, set()
            self._remove_beyond(limit_gb * 1e9)

    @contextmanager
    def part(self, limit_gb: float) -> Iterator["WorkFolder"]:
        """Give the folder for one of a run's many parts, such as a night, after which it is within the limit again."""
        part = WorkFolder(str(self.folder))
        try:
            yield part
        finally:
            with reported(NOT_PRUNED):
                self._room -= sum(_size(self.folder / name) for name in part._claims.release())
                if self._room < 0:
                    self._room = limit_gb * 1e9 - self._remove_beyond((1 - ROOM) * limit_gb * 1e9)

    def _remove_beyond(self, limit: float) -> int:
        """Remove stale entries, and the oldest beyond `limit` bytes. Return the size that is left."""
        if not (entries := self.entries()):
            return 0
        left, to_remove = sum(size for _, size, _ in entries), []
        with self._claims.pruning():
            needed = in_use(filter(_is_ours, self.folder.glob("run-*")))
            for used, size, entry in reversed(entries):
                if entry.name in needed:
                    continue
                if left > limit or time.time() - used > STALE_SECONDS or entry.name.startswith(("run-", "draft-")):
                    left -= size
                    to_remove.append(self._rename_away(entry))
        for entry in to_remove:
            shutil.rmtree(entry, ignore_errors=True)
        return left

    def _rename_away(self, entry: Path) -> Path:
        """Rename an entry before it is removed, so that nobody finds half of it."""
        to_remove = self.folder / _signed_name("draft", uuid.uuid4().hex)
        with suppress(FileNotFoundError):
            entry.rename(to_remove)
        return to_remove

    def _claim(self, step: Step[Facts]) -> None:
        try:
            self._claims.add(step.key)
        except OSError as error:
            raise self._explained(error) from None

    def _explained(self, error: OSError) -> Exception:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            way_out = "Free some space, as `discordant work --clear` does, or name another folder with --work-dir."
            return OSError(error.errno, f"{error.strerror}, in the work folder {self.folder}.\n{way_out}")
        if isinstance(error, PermissionError | NotADirectoryError | FileExistsError) or error.errno == errno.EROFS:
            problem = f"can't use {self.folder} for work files: {error.strerror}."
            return InputError(problem, "Name another with --work-dir.")
        return error


def _size(folder: Path | str) -> int:
    """Return the bytes that a folder takes on the disk. Another run may be removing it."""
    size = 0
    with suppress(FileNotFoundError), os.scandir(folder) as files:
        size += DISK_BLOCK
        for file in files:
            size += _size(file.path) if file.is_dir() else math.ceil(file.stat().st_size / DISK_BLOCK) * DISK_BLOCK
    return size


def _signed_name(kind: str, digits: str) -> str:
    """Return a name that ends with check digits, which tell our folders from the user's."""
    name = f"{kind}-{digits[:24]}"
    return f"{name}{zlib.crc32(f'discordant {name}'.encode()):08x}"


def _is_ours(entry: Path) -> bool:
    """Tell whether Discordant made a folder. Nothing else in a work folder is ever removed."""
    if not ENTRY_NAME.fullmatch(entry.name) or entry.is_symlink() or not entry.is_dir():
        return False
    return entry.name == _signed_name(*entry.name.split("-"))


@functools.cache
def _facts_type(function: Callable[..., Any]) -> Any:
    return get_args(get_type_hints(function)["return"])[0]


def _count(outcome: str) -> None:
    if (counter := lookups.get()) is not None:
        counter[outcome] += 1
