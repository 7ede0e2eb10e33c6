"""Work files: each step's result, named by a digest of all that it depends on.

A step whose entry exists and is intact returns at once. That one rule gives resume, cheap reruns and safe retries.
"""

import errno
import functools
import json
import os
import re
import shutil
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import polars as pl

from discordant.configs.errors import InputError
from discordant.stats.arrays import Array
from discordant.tasks.io.digests import digest, digest_bytes

ENTRY_NAME = re.compile(r"[a-z]+-[0-9a-f]{32}")  # nothing else in a work folder is ever removed
MANIFEST, ARRAYS = "manifest.json", "arrays.bin"
IN_USE_SECONDS = 3_600  # an entry touched this recently may belong to a run that is still going
STALE_SECONDS = 30 * 86_400

# A runner that wants to tell what came from the cache sets a counter, of results "reused" and "computed".
lookups: ContextVar[Counter[str] | None] = ContextVar("lookups", default=None)


@functools.cache
def code_version() -> str:
    """Changes with the code and with the libraries that shape work files; Polars' hashes differ between versions."""
    tasks = Path(__file__).resolve().parents[1]
    sources = sorted(path for folder in (tasks, tasks.parent / "stats") for path in folder.rglob("*.py"))
    return digest(digest_bytes(path.read_bytes() for path in sources), np.__version__, pl.__version__)


@dataclass
class Payload:
    """What a step makes. `batches` is consumed first, so a step may fill in `facts` as it streams."""

    facts: dict[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)
    batches: Iterable[pl.DataFrame] = ()
    row_group_size: int | None = None


class CacheEntry:
    """A step's result, held in memory."""

    def __init__(self, key: str, payload: Payload) -> None:
        self.key = key
        self._batches = list(payload.batches)
        self._payload = payload

    @property
    def facts(self) -> dict[str, Any]:
        return self._payload.facts

    def array(self, name: str, rows: slice = slice(None)) -> Array:
        return self._payload.arrays[name][rows]

    def table(self) -> pl.LazyFrame:
        return pl.concat(self._batches).lazy()


class StoredEntry(CacheEntry):
    """A step's result in a folder of its own. It travels between processes as that path alone."""

    def __init__(self, folder: Path) -> None:
        self.key = folder.name
        self.folder = folder
        self._arrays = folder / ARRAYS

    def __reduce__(self) -> tuple[type["StoredEntry"], tuple[Path]]:
        return StoredEntry, (self.folder,)

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        checksum, _, text = (self.folder / MANIFEST).read_bytes().partition(b"\n")
        manifest: dict[str, Any] = json.loads(text)
        if int(checksum) != zlib.crc32(text) or manifest["key"] != self.key:
            raise ValueError(f"{self.folder / MANIFEST} is damaged")
        return manifest

    @property
    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = self._manifest["facts"]
        return facts

    def array(self, name: str, rows: slice = slice(None)) -> Array:
        offset, dtype, (length, *shape) = self._manifest["arrays"][name]
        start, stop, _ = rows.indices(length)
        array = np.empty((max(stop - start, 0), *shape), dtype)
        with self._arrays.open("rb") as file:
            file.seek(offset + start * array[:1].nbytes)
            if file.readinto(array.reshape(-1).view(np.uint8).data) < array.nbytes:
                raise OSError(f"{self._arrays} was cut short while it was in use")
        return array

    def table(self) -> pl.LazyFrame:
        files = [self.folder / name for name in self._manifest["files"] if name.endswith(".parquet")]
        return pl.scan_parquet(files, glob=False, hive_partitioning=False)

    def is_intact(self) -> bool:
        try:
            return all(_checksum(self.folder / name) == crc for name, crc in self._manifest["files"].items())
        except (OSError, ValueError, KeyError, TypeError):
            return False


class Cache:
    """Keeps nothing beyond the run. For data that is in memory already."""

    def key(self, kind: str, inputs: object) -> str:
        return f"{kind}-{digest(code_version(), inputs)}"

    def find(self, kind: str, inputs: object) -> CacheEntry | None:
        return None

    def keep(self, kind: str, inputs: object, payload: Payload) -> CacheEntry:
        return CacheEntry(self.key(kind, inputs), payload)

    def get(self, kind: str, inputs: object, make: Callable[[], Payload]) -> CacheEntry:
        found = self.find(kind, inputs)
        if (counter := lookups.get()) is not None:
            counter["reused" if found else "computed"] += 1
        return found or self.keep(kind, inputs, make())

    def prune(self, limit_gb: float) -> None:
        """Removes entries that haven't been used for long, and the least recently used beyond the limit."""


class WorkFolder(Cache):
    def __init__(self, folder: str | None = None) -> None:
        chosen = folder or os.environ.get("DISCORDANT_WORK_DIR") or platformdirs.user_cache_dir("discordant")
        self.folder = Path(chosen).expanduser().absolute()

    def find(self, kind: str, inputs: object) -> CacheEntry | None:
        entry = StoredEntry(self.folder / self.key(kind, inputs))
        if not entry.folder.exists():
            return None
        if not entry.is_intact():
            self.discard(entry.folder)
            return None
        os.utime(entry.folder)
        return entry

    def keep(self, kind: str, inputs: object, payload: Payload) -> CacheEntry:
        key, draft = self.key(kind, inputs), self.scratch()
        try:
            _write(key, payload, draft)
            draft.rename(self.folder / key)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):  # else another worker was first, with the same
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return StoredEntry(self.folder / key)

    def scratch(self) -> Path:
        """A new empty folder, which `prune` clears away if its maker is killed."""
        draft = self.folder / f"draft-{uuid.uuid4().hex}"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.mkdir()
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            message = f"can't use {self.folder} for work files: {error.strerror}.\nName another with --work-dir."
            raise InputError(message) from None
        return draft

    def discard(self, entry: Path) -> None:
        doomed = self.folder / f"draft-{uuid.uuid4().hex}"
        try:
            entry.rename(doomed)  # first out of sight, so that nobody finds half of it
        except FileNotFoundError:
            return
        shutil.rmtree(doomed, ignore_errors=True)

    def entries(self) -> list[tuple[float, int, Path]]:
        """Each entry's time of last use, size and folder, the most recent first."""
        found = []
        for entry in self.folder.glob("*-*"):
            if ENTRY_NAME.fullmatch(entry.name) and entry.is_dir():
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


def _write(key: str, payload: Payload, folder: Path) -> None:
    for number, batch in enumerate(payload.batches):
        with (folder / f"{number:06}.parquet").open("wb") as file:
            batch.write_parquet(file, compression="lz4", row_group_size=payload.row_group_size)
    files = {file.name: _checksum(file) for file in sorted(folder.iterdir())}
    arrays, checksum = {}, 0
    with (folder / ARRAYS).open("wb") as file:
        for name, array in payload.arrays.items():
            arrays[name] = (file.tell(), array.dtype.str, array.shape)
            raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            checksum = zlib.crc32(raw, checksum)
            file.write(raw)
    manifest = {"key": key, "facts": payload.facts, "arrays": arrays, "files": files | {ARRAYS: checksum}}
    text = json.dumps(manifest).encode()
    (folder / MANIFEST).write_bytes(b"%d\n%s" % (zlib.crc32(text), text))


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
