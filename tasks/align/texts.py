"""Many texts as plain bytes. Moving them about so is several times as quick as in Polars, where each is a pointer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Bools, Ints
from discordant.tasks.read.id_keys import end_to_end

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)  # masks that keep so many


@dataclass(frozen=True)
class Texts:
    """The `content` of all texts end to end, and their `lengths` in bytes. A null is empty."""

    content: Array
    lengths: Ints

    @classmethod
    def of(cls, column: pl.Series, padding: int = 0) -> Self:
        """Copy a column, with some zeros after its end."""
        lengths = column.str.len_bytes().fill_null(0).shrink_dtype().to_numpy()
        content, filled = np.empty(int(lengths.sum()) + padding, np.uint8), 0
        for text in end_to_end(column):
            content[filled : filled + len(text)] = np.frombuffer(text, np.uint8)
            filled += len(text)
        content[filled:] = 0
        return cls(content, lengths)

    @cached_property
    def width(self) -> int:
        """The length of every text if all have the same, as many ids do, and else 0."""
        return int(self.lengths[0]) if len(self.lengths) and self.lengths.min() == self.lengths.max() else 0

    @cached_property
    def starts(self) -> Ints:
        """The place at which each text begins, and the last one ends."""
        if self.width:
            return np.arange(0, len(self.lengths) * self.width + 1, self.width)
        return np.append(0, np.cumsum(self.lengths, dtype=np.int64))

    def take(self, rows: Ints) -> "Texts":
        """Return some of the texts."""
        if self.width:
            whole = self.content[: len(self.lengths) * self.width].view(f"V{self.width}")
            return Texts(whole.take(rows).view(np.uint8), np.full(len(rows), self.lengths[0]))
        taken = self._in_arrow().take(rows).buffers()[2]
        return Texts(np.frombuffer(taken or b"", np.uint8), self.lengths.take(rows))

    def column(self, name: str) -> pl.Series:
        """Return the texts as a column."""
        return pl.Series(name, self._in_arrow())

    def words(self, place: int, most: int = 8) -> Array:
        """Read up to `most` bytes of each text as a number, the first lowest. This needs `place + 8` of padding."""
        from_each_byte = np.ndarray(len(self.content) - place - 7, "<u8", self.content, place, strides=(1,))
        masks = _FIRST_BYTES[: most + 1]
        starts = slice(0, len(self.lengths) * self.width, self.width) if self.width else self.starts[:-1]
        lengths = self.width or self.lengths.astype(np.int64)
        words: Array = from_each_byte[starts] & masks.take(lengths - place, mode="clip")
        return words

    def begin_with(self, prefix: bytes) -> Bools:
        """Flag the texts that begin so. This needs as much padding as `words`."""
        flags = self.lengths >= len(prefix)
        for start in range(0, len(prefix), 8):
            expected = prefix[start : start + 8]
            flags &= self.words(start, len(expected)) == int.from_bytes(expected, "little")
        return flags

    def _in_arrow(self) -> Any:
        import pyarrow as pa  # slow to import, and small jobs never come here

        return pa.LargeStringArray.from_buffers(
            len(self.lengths), pa.py_buffer(self.starts), pa.py_buffer(self.content)
        )
