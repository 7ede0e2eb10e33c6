"""The order of ids as text, found several times faster than by comparing text.

Past the bytes that all ids share, the next eight read as a number settle most comparisons. Only ties need the text.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Ints, batches, sort_order, tied_places
from discordant.tasks.read.id_keys import end_to_end

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)  # masks that keep so many


def id_order(ids: pl.Series) -> Ints:
    """Return the rows in the order of their `ids`."""
    ends = ids.to_frame("id").lazy().select(low=pl.min("id"), high=pl.max("id")).collect().row(0)
    numbers, skipped = np.empty(len(ids), np.uint64), len(_shared_bytes(*ends))
    for batch in batches(len(ids)):
        numbers[batch] = _Words(ids[batch], skipped).at(skipped).byteswap(inplace=True)
    order = sort_order(numbers, _keep_varying_bits(numbers), overwrite=True)
    if len(tied := tied_places(numbers)):
        by_text = pl.DataFrame({"number": numbers[tied] >> len(ids).bit_length(), "id": ids.gather(order[tied])})
        order[tied] = by_text.with_columns(row=order[tied]).sort("number", "id")["row"]
    return order


class Ranges:
    """The ranges of ids between some sorted borders."""

    def __init__(self, borders: Sequence[str]) -> None:
        self._borders, self._shared = pl.Series(borders, dtype=pl.String), _shared_bytes(borders[0], borders[-1])
        self._marks = _Words(self._borders, len(self._shared)).at(len(self._shared)).byteswap()

    def of(self, ids: pl.Series) -> pl.Series:
        """Return for each id how many borders it has reached. A null has reached none."""
        words, shared = _Words(ids, len(self._shared)), self._shared
        numbers = words.at(len(shared)).byteswap(inplace=True)
        reached = pl.Series(self._marks).search_sorted(pl.Series(numbers), side="right").to_numpy().astype(np.uint16)
        sure = np.broadcast_to(words.lengths >= len(shared), len(ids))
        for start in range(0, len(shared), 8):
            expected = shared[start : start + 8]
            sure = sure & (words.at(start, len(expected)) == int.from_bytes(expected, "little"))
        unsure = np.flatnonzero(~sure | (np.append(self._marks[:1], self._marks).take(reached) == numbers))
        if len(unsure):
            reached[unsure] = self._borders.search_sorted(ids.gather(unsure).fill_null(""), side="right")
        return pl.Series(reached)


def _shared_bytes(low: str, high: str) -> bytes:
    """Return the bytes with which two texts begin, and so all that sort between them."""
    first, last = low.encode(), high.encode()
    return first[: next((place for place, byte in enumerate(first) if byte != last[place]), len(first))]


class _Words:
    """Some ids, of which eight bytes are read as a number, from any place up to the `furthest`."""

    def __init__(self, ids: pl.Series, furthest: int) -> None:
        self._text = end_to_end(ids) + bytes(furthest + 8)
        self.lengths: Ints = ids.str.len_bytes().fill_null(0).to_numpy()
        if len(ids) and 0 < self.lengths.min() == self.lengths.max():  # as many ids are, which then lie at even steps
            self.lengths = self.lengths[:1].astype(np.int64)
            self._starts: Ints | slice = slice(0, len(ids) * int(self.lengths[0]), int(self.lengths[0]))
        else:
            self.lengths = self.lengths.astype(np.int64)
            self._starts = np.cumsum(self.lengths) - self.lengths

    def at(self, place: int, most: int = 8) -> Array:
        """Return up to `most` bytes of each id from a `place` on, the first lowest. A short id gets zeros."""
        from_each_byte = np.ndarray(len(self._text) - place - 7, "<u8", self._text, place, strides=(1,))
        words: Array = from_each_byte[self._starts] & _FIRST_BYTES[: most + 1].take(self.lengths - place, mode="clip")
        return words


def _keep_varying_bits(numbers: Array) -> int:
    """Drop the leading bits of each byte that are alike in all numbers, which keeps their order. Count the rest."""
    varying = int(np.bitwise_or.reduce(numbers) ^ np.bitwise_and.reduce(numbers))
    widths = [(varying >> shift & 255).bit_length() for shift in range(0, 64, 8)]  # of each byte, from the last
    for batch in batches(len(numbers)):
        whole, numbers[batch] = numbers[batch].copy(), 0
        for byte in np.flatnonzero(widths).tolist():
            kept = whole >> 8 * byte - sum(widths[:byte])
            kept &= (1 << widths[byte]) - 1 << sum(widths[:byte])
            numbers[batch] |= kept
    return sum(widths)
