"""Many texts as plain bytes. Moving them about so is several times as quick as in Polars, where each is a pointer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Bools, Ints, narrowed
from discordant.stats.caching import cached_property

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)  # masks that keep so many


@dataclass(frozen=True)
class Texts:
    """The `content` of all texts end to end, and their `lengths` in bytes. A null is empty."""

    content: Array
    lengths: Ints

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        """Copy a column."""
        filled = column.fill_null("") if column.has_nulls() else column
        _, offsets, content = filled.to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()
        starts = np.frombuffer(offsets, np.int64, len(column) + 1)
        return cls(np.frombuffer(content or b"", np.uint8, starts[-1]), narrowed(np.diff(starts)))

    @classmethod
    def of_width(cls, content: Array, width: int) -> Self:
        """Cut some bytes into texts of one length."""
        return cls(content, np.full(len(content) // width, width, np.min_scalar_type(width)))

    @classmethod
    def joined(cls, parts: Iterable["Texts"]) -> Self:
        """Return the texts of all the parts, without ever holding them twice."""
        content, lengths = np.empty(0, np.uint8), list[Ints]([np.empty(0, np.uint8)])
        for part in parts:
            filled = len(content)
            content.resize(filled + len(part.content), refcheck=False)
            content[filled:] = part.content
            lengths.append(part.lengths)
        return cls(content, np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: slice) -> "Texts":
        start, stop = self.start_of(np.array([rows.start, rows.stop]))
        return Texts(self.content[start:stop], self.lengths[rows])

    @cached_property
    def width(self) -> int:
        """The length of every text if all have the same, as many ids do, and else 0."""
        return int(self.lengths[0]) if len(self) and self.lengths.min() == self.lengths.max() else 0

    @cached_property
    def starts(self) -> Ints:
        """The place at which each text begins, and the last one ends."""
        if self.width:
            return np.arange(0, len(self) * self.width + 1, self.width)
        starts = np.zeros(len(self) + 1, np.int64)
        np.cumsum(self.lengths, dtype=np.int64, out=starts[1:])
        return starts

    def start_of(self, rows: Ints) -> Ints:
        """Return some of the `starts`."""
        return rows * self.width if self.width else self.starts[rows]

    def text(self, row: int) -> bytes:
        """Return one of the texts."""
        return self[row : row + 1].content.tobytes()

    def prefix(self) -> bytes:
        """Return the bytes with which all the texts begin."""
        column = self.column("")
        first, last = str(column.min()).encode(), str(column.max()).encode()
        return first[: next((place for place, byte in enumerate(first) if byte != last[place]), len(first))]

    def take(self, rows: Ints) -> "Texts":
        """Return some of the texts."""
        if self.width:
            return Texts.of_width(self._at(0, self.width).take(rows).view(np.uint8), self.width)
        taken = self._in_arrow().take(_arrow("int64", len(rows), rows.astype(np.int64))).buffers()[2]
        return Texts(np.frombuffer(taken or b"", np.uint8), self.lengths.take(rows))

    def past(self, skipped: int) -> "Texts":
        """Return the texts without their first bytes. To skip any, they must have a `width`, and a greater one."""
        if not skipped:
            return self
        width = self.width - skipped
        return Texts.of_width(self._at(skipped, width).copy().view(np.uint8), width)

    def between(self, before: bytes, after: bytes) -> "Texts":
        """Return the texts with some bytes around each."""
        if not (before or after):
            return self
        if not self.width:
            return Texts.of(before.decode() + self.column("") + after.decode())
        pattern = before + bytes(self.width) + after
        longer = Texts.of_width(np.frombuffer(bytearray(pattern) * len(self), np.uint8), len(pattern))
        longer._at(len(before), self.width)[:] = self._at(0, self.width)
        return longer

    def column(self, name: str) -> pl.Series:
        """Return the texts as a column."""
        return pl.Series(name, self._in_arrow())

    def words(self, place: int, most: int = 8) -> Array:
        """Read up to `most` bytes from a `place` in each text as a number, the first lowest."""
        masks = _FIRST_BYTES[: most + 1]
        if place + 8 <= self.width:
            return np.asarray(self._at(place, 8).view("<u8") & masks[most])
        from_each_byte = np.ndarray(len(self.content) + 1, "<u8", self._padded(place + 8), place, strides=(1,))
        starts = slice(0, len(self.content), self.width) if self.width else self.starts[:-1]
        lengths = self.width or self.lengths.astype(np.int64)
        words: Array = from_each_byte[starts] & masks.take(lengths - place, mode="clip")
        return words

    def begin_with(self, prefix: bytes) -> Bools:
        """Flag the texts that begin so."""
        flags = self.lengths >= len(prefix)
        for start in range(0, len(prefix), 8):
            expected = prefix[start : start + 8]
            flags &= self.words(start, len(expected)) == int.from_bytes(expected, "little")
        return flags

    def _at(self, place: int, size: int) -> Array:
        """View the same bytes of each text as one item. They must have a `width`."""
        return np.ndarray(len(self), f"V{size}", self.content, place, (self.width,))

    def _padded(self, zeros: int) -> Array:
        return np.concatenate([self.content, np.zeros(zeros, np.uint8)])

    def _in_arrow(self) -> Any:
        return _arrow("large_string", len(self), self.starts, self.content)


def _arrow(kind: str, length: int, *buffers: Array) -> Any:
    """Return an array of PyArrow's. Its usual ways to make one would import pandas, which takes a third of a second."""
    import pyarrow as pa

    return pa.Array.from_buffers(pa.type_for_alias(kind), length, [None, *map(pa.py_buffer, buffers)])
