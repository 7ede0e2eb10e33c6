"""A step's result: a typed record of facts, with arrays and perhaps a table. It is held in memory or in a folder.

All its arrays share one file, since a sliced comparison has thousands of small ones.
"""

import functools
import io
import json
import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from discordant.stats.arrays import Array, Ints
from discordant.stats.caching import cached_property

Facts = TypeVar("Facts", covariant=True)

MANIFEST, ARRAYS = "manifest.json", "arrays.bin"
ROWS_PER_MAPPING = 1_024
SMALL_ARRAY = 2**20  # values, which are quicker to read than to map


@dataclass(frozen=True)
class Payload(Generic[Facts]):
    """What a step makes. An array may come in parts. A step that streams may fill in `facts` as it goes."""

    facts: Facts
    arrays: Mapping[str, Array | Iterable[Array]] = field(default_factory=dict)
    batches: Iterable[pl.DataFrame] = ()
    row_group_size: int | None = None
    has_statistics: bool = False  # by which a filter skips row groups. They make writing a third slower


class CacheEntry(Generic[Facts]):
    """A step's result, held in memory."""

    def __init__(self, key: str, payload: Payload[Facts]) -> None:
        self.cache_key = key
        self._batches = list(payload.batches)
        self._held = {name: _whole(array) for name, array in payload.arrays.items()}
        self._facts = payload.facts

    @property
    def facts(self) -> Facts:
        """The step's typed record."""
        return self._facts

    @property
    def names(self) -> list[str]:
        """The names of its arrays."""
        return list(self._held)

    def array(self, name: str, rows: Ints | slice = slice(None)) -> Array:
        """Return some rows of an array."""
        return self._held[name][rows]

    def mapped(self, name: str) -> Array:
        """Return an array that takes memory only where it is looked at, and only while it is held."""
        return self._held[name]

    def table(self) -> pl.LazyFrame:
        """Return its batches as one table."""
        return pl.concat(self._batches).lazy()


class StoredEntry(CacheEntry[Facts]):
    """A step's result in a folder of its own. It travels between processes as that path alone."""

    def __init__(self, folder: Path, facts_type: Any) -> None:
        self.cache_key = folder.name
        self.folder = folder
        self._facts_type = facts_type
        self._arrays = f"{folder}/{ARRAYS}"

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredEntry, (self.folder, self._facts_type)

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        checksum, _, text = (self.folder / MANIFEST).read_bytes().partition(b"\n")
        manifest: dict[str, Any] = json.loads(text)
        if int(checksum) != zlib.crc32(text) or manifest["key"] != self.cache_key:
            raise ValueError(f"{self.folder / MANIFEST} is damaged")
        return manifest

    @cached_property
    def facts(self) -> Facts:
        """The step's typed record, from the manifest."""
        facts: Facts = _adapter(self._facts_type).validate_python(self._manifest["facts"])
        return facts

    @property
    def names(self) -> list[str]:
        """The names of its arrays."""
        return list(self._manifest["arrays"])

    def mapped(self, name: str) -> Array:
        """Map an array into memory."""
        offset, dtype, shape = self._manifest["arrays"][name]
        if not all(shape):
            return self.array(name)
        return np.asarray(np.memmap(self._arrays, dtype, "r", offset, tuple(shape)))

    def array(self, name: str, rows: Ints | slice = slice(None)) -> Array:
        """Read some rows of an array."""
        offset, dtype, (length, *shape) = self._manifest["arrays"][name]
        if not isinstance(rows, slice):
            if length * math.prod(shape) <= SMALL_ARRAY:
                return self.array(name)[rows]
            # One mapping for all the rows would come to hold the pages around each.
            batches = np.array_split(rows, 1 + len(rows) // ROWS_PER_MAPPING)
            return np.concatenate([self.mapped(name)[batch] for batch in batches])
        start, stop, _ = rows.indices(length)
        array = np.empty((max(stop - start, 0), *shape), dtype)
        unread = array.reshape(-1).view(np.uint8).data
        with io.FileIO(self._arrays) as file:  # most arrays are small, and a buffer would cost as much as they do
            file.seek(offset + start * array[:1].nbytes)
            while unread and (count := file.readinto(unread)):
                unread = unread[count:]
        if unread:
            raise OSError(f"{self._arrays} was cut short while it was in use")
        return array

    def table(self) -> pl.LazyFrame:
        """Scan its batches."""
        files = [self.folder / name for name in self._manifest["files"] if name.endswith(".parquet")]
        return pl.scan_parquet(files, glob=False, hive_partitioning=False)

    def is_intact(self, trusted_writer: str) -> bool:
        """Tell whether every file still has the checksum with which it was written."""
        try:
            if self._manifest["writer"] == trusted_writer:
                return True
            return all(_checksum(self.folder / name) == crc for name, crc in self._manifest["files"].items())
        except (OSError, ValueError, KeyError, TypeError):
            return False


def write_entry(key: str, payload: Payload[Any], folder: Path, writer: str) -> None:
    """Write a result into an empty folder: its batches, its arrays end to end, and a manifest with checksums."""
    checksums = {}
    for number, batch in enumerate(payload.batches):
        content, name = io.BytesIO(), f"{number:06}.parquet"
        batch.write_parquet(
            content, compression="lz4", statistics=payload.has_statistics, row_group_size=payload.row_group_size
        )
        (folder / name).write_bytes(content.getbuffer())  # by Python, which reports a full disk as an OSError
        checksums[name] = zlib.crc32(content.getbuffer())
    arrays, checksums[ARRAYS] = {}, 0
    with (folder / ARRAYS).open("wb") as file:
        for name, array in payload.arrays.items():
            offset, length = file.tell(), 0
            for part in _parts(array):
                raw = np.ascontiguousarray(part).reshape(-1).view(np.uint8).data
                checksums[ARRAYS] = zlib.crc32(raw, checksums[ARRAYS])
                file.write(raw)
                length += len(part)
            arrays[name] = (offset, part.dtype.str, (length, *part.shape[1:]))
    manifest = {"key": key, "writer": writer, "facts": payload.facts, "arrays": arrays, "files": checksums}
    text = json.dumps(manifest, default=vars).encode()
    (folder / MANIFEST).write_bytes(b"%d\n%s" % (zlib.crc32(text), text))


def _parts(array: Array | Iterable[Array]) -> Iterable[Array]:
    return [array] if isinstance(array, np.ndarray) else array


def _whole(array: Array | Iterable[Array]) -> Array:
    parts = list(_parts(array))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@functools.cache
def _adapter(facts_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(facts_type)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while content := file.read(1 << 20):
            checksum = zlib.crc32(content, checksum)
    return checksum
