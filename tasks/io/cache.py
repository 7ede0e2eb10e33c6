"""Work files: each step's result, named by a digest of all that it was given.

A step whose entry exists and is intact returns at once. That one rule gives resume, cheap reruns and safe retries.
"""

import errno
import functools
import os
import re
import shutil
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, get_args, get_type_hints

import platformdirs

from discordant.configs.errors import InputError
from discordant.tasks.io.entries import CacheEntry, Payload, StoredEntry, write_entry
from discordant.tasks.io.keys import key_of

Arguments = ParamSpec("Arguments")
Facts = TypeVar("Facts")

ENTRY_NAME = re.compile(r"[a-z_]+-[0-9a-f]{32}")
IN_USE_SECONDS = 3_600  # an entry touched this recently may belong to a run that is still going
STALE_SECONDS = 30 * 86_400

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

    @functools.cached_property
    def key(self) -> str:
        return _signed_name(self.kind, key_of(self.compute))


class Cache:
    """Keeps nothing beyond the run. For data that is in memory already."""

    def run(self, step: Step[Facts]) -> CacheEntry[Facts]:
        return self.find(step) or self.keep(step, step.compute())

    def find(self, step: Step[Facts]) -> CacheEntry[Facts] | None:
        return None

    def keep(self, step: Step[Facts], payload: Payload[Facts]) -> CacheEntry[Facts]:
        """For a step whose result was computed another way, such as together with others."""
        _count("computed")
        return CacheEntry(step.key, payload)

    def prune(self, limit_gb: float) -> None:
        """Removes entries that haven't been used for long, and the least recently used beyond the limit."""


class WorkFolder(Cache):
    def __init__(self, folder: str | None = None) -> None:
        chosen = folder or os.environ.get("DISCORDANT_WORK_DIR") or platformdirs.user_cache_dir("discordant")
        self.folder = Path(chosen).expanduser().absolute()

    def find(self, step: Step[Facts]) -> CacheEntry[Facts] | None:
        entry = StoredEntry[Facts](self.folder / step.key, step.facts_type)
        if not entry.folder.exists():
            return None
        if not entry.is_intact():
            self.discard(entry.folder)
            return None
        os.utime(entry.folder)
        _count("reused")
        return entry

    def keep(self, step: Step[Facts], payload: Payload[Facts]) -> CacheEntry[Facts]:
        _count("computed")
        draft = self.scratch()
        try:
            write_entry(step.key, payload, draft)
            draft.rename(self.folder / step.key)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):  # else another worker was first, with the same
                raise self._explained(error) from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return StoredEntry(self.folder / step.key, step.facts_type)

    def has(self, step: Step[Facts]) -> bool:
        """As far as can be told without reading it."""
        return (self.folder / step.key).exists()

    def require_room(self, needed: float) -> None:
        """Refuses at once what would fill the disk much later."""
        if (free := shutil.disk_usage(self.folder).free) < needed:
            lack = f"This run needs about {needed / 1e9:,.1f} GB of disk, and {free / 1e9:,.1f} GB are free"
            raise self._explained(OSError(errno.ENOSPC, lack))

    def scratch(self) -> Path:
        """A new empty folder, which `prune` clears away if its maker is killed."""
        draft = self._draft_path()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.mkdir()
        except OSError as error:
            raise self._explained(error) from None
        return draft

    def discard(self, entry: Path) -> None:
        doomed = self._draft_path()
        try:
            entry.rename(doomed)  # first out of sight, so that nobody finds half of it
        except FileNotFoundError:
            return
        shutil.rmtree(doomed, ignore_errors=True)

    def entries(self) -> list[tuple[float, int, Path]]:
        """Each entry's time of last use, size and folder, the most recent first."""
        found = []
        for entry in filter(_is_ours, self.folder.glob("*-*")):
            try:
                found.append((entry.stat().st_mtime, sum(file.stat().st_size for file in os.scandir(entry)), entry))
            except FileNotFoundError:  # another run has just removed it
                continue
        return sorted(found, reverse=True)

    def prune(self, limit_gb: float) -> None:
        kept = 0
        for used, size, entry in self.entries():
            idle, kept = time.time() - used, kept + size
            abandoned = entry.name.startswith("draft-") and idle > 24 * IN_USE_SECONDS
            if idle > STALE_SECONDS or abandoned or (kept > limit_gb * 1e9 and idle > IN_USE_SECONDS):
                self.discard(entry)

    def _draft_path(self) -> Path:
        return self.folder / _signed_name("draft", uuid.uuid4().hex)

    def _explained(self, error: OSError) -> Exception:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            way_out = "Free some space, as `discordant work --clear` does, or name another folder with --work-dir."
            return OSError(error.errno, f"{error.strerror}, in the work folder {self.folder}.\n{way_out}")
        if isinstance(error, PermissionError | NotADirectoryError | FileExistsError) or error.errno == errno.EROFS:
            problem = f"can't use {self.folder} for work files: {error.strerror}."
            return InputError(problem, "Name another with --work-dir.")
        return error


def _signed_name(kind: str, digits: str) -> str:
    """It ends with check digits, by which our folders are told from any of the user's, whatever is left in them."""
    name = f"{kind}-{digits[:24]}"
    return f"{name}{zlib.crc32(f'discordant {name}'.encode()):08x}"


def _is_ours(entry: Path) -> bool:
    """Nothing else in a work folder is ever removed."""
    if not ENTRY_NAME.fullmatch(entry.name) or entry.is_symlink() or not entry.is_dir():
        return False
    # The first release's names have no check digits, but its manifests name their folder.
    return entry.name == _signed_name(*entry.name.split("-")) or StoredEntry(entry, None).is_intact()


@functools.cache
def _facts_type(function: Callable[..., Any]) -> Any:
    return get_args(get_type_hints(function)["return"])[0]


def _count(outcome: str) -> None:
    if (counter := lookups.get()) is not None:
        counter[outcome] += 1
