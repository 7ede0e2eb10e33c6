"""A step's result: a typed record of facts, with arrays and perhaps a table. It is held in memory or in a folder."""

import functools
import io
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from discordant.stats.arrays import Array

Facts = TypeVar("Facts", covariant=True)

MANIFEST, ARRAYS = "manifest.json", "arrays.bin"


@dataclass(frozen=True)
class Payload(Generic[Facts]):
    """What a step makes. `batches` is consumed first, so a step may fill in `facts` as it streams."""

    facts: Facts
    arrays: Mapping[str, Array] = field(default_factory=dict)
    batches: Iterable[pl.DataFrame] = ()
    row_group_size: int | None = None


class CacheEntry(Generic[Facts]):
    """A step's result, held in memory."""

    def __init__(self, key: str, payload: Payload[Facts]) -> None:
        self.cache_key = key
        self._batches = list(payload.batches)
        self._payload = payload

    @property
    def facts(self) -> Facts:
        return self._payload.facts

    @property
    def names(self) -> list[str]:
        """Of its arrays."""
        return list(self._payload.arrays)

    def array(self, name: str, rows: slice = slice(None)) -> Array:
        return self._payload.arrays[name][rows]

    def table(self) -> pl.LazyFrame:
        return pl.concat(self._batches).lazy()


class StoredEntry(CacheEntry[Facts]):
    """A step's result in a folder of its own. It travels between processes as that path alone."""

    def __init__(self, folder: Path, facts_type: Any) -> None:
        self.cache_key = folder.name
        self.folder = folder
        self._facts_type = facts_type
        self._arrays = folder / ARRAYS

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
        facts: Facts = _adapter(self._facts_type).validate_python(self._manifest["facts"])
        return facts

    @property
    def names(self) -> list[str]:
        return list(self._manifest["arrays"])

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


def write_entry(key: str, payload: Payload[Any], folder: Path) -> None:
    checksums = {}
    for number, batch in enumerate(payload.batches):
        content, name = io.BytesIO(), f"{number:06}.parquet"
        batch.write_parquet(content, compression="lz4", row_group_size=payload.row_group_size)
        (folder / name).write_bytes(content.getbuffer())  # by Python, which reports a full disk as an OSError
        checksums[name] = zlib.crc32(content.getbuffer())
    arrays, checksums[ARRAYS] = {}, 0
    with (folder / ARRAYS).open("wb") as file:
        for name, array in payload.arrays.items():
            arrays[name] = (file.tell(), array.dtype.str, array.shape)
            raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            checksums[ARRAYS] = zlib.crc32(raw, checksums[ARRAYS])
            file.write(raw)
    manifest = {"key": key, "facts": payload.facts, "arrays": arrays, "files": checksums}
    text = json.dumps(manifest, default=vars).encode()
    (folder / MANIFEST).write_bytes(b"%d\n%s" % (zlib.crc32(text), text))


@functools.cache
def _adapter(facts_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(facts_type)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
