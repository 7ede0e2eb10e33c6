"""The order of ids as text, found several times faster than by comparing text.

Past the bytes that all ids share, the next eight read as a number settle most comparisons. Only ties need the text.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Ints, batches, sort_order, tied_places
from discordant.tasks.read.texts import Texts

IDS_SAMPLED = 1_000
CELL_BITS = 20
_NEVER = np.uint64(2**64 - 1)  # no text has these bytes


def id_order(ids: Texts) -> Ints:
    """Return the rows in the order of their `ids`."""
    few = ids.take(np.arange(0, len(ids), 1 + len(ids) // IDS_SAMPLED))
    numbers = _leading_numbers(ids, few.prefix())
    if numbers is None:  # the few that were looked at share more than all do
        numbers = _leading_numbers(ids, ids.prefix())
        assert numbers is not None
    order = sort_order(numbers, _keep_varying_bits(numbers), overwrite=True)
    if len(tied := tied_places(numbers)):
        by_text = {"number": numbers[tied] >> len(ids).bit_length(), "id": ids.take(order[tied]).column("id")}
        order[tied] = pl.DataFrame(by_text).with_columns(row=order[tied]).sort("number", "id")["row"]
    return order


class Ranges:
    """The ranges of ids between some sorted borders."""

    def __init__(self, borders: Sequence[str]) -> None:
        self._borders = pl.Series(borders, dtype=pl.String)
        texts = Texts.of(self._borders)
        self._shared = texts.prefix()
        marks = _number_after(self._shared, texts)
        self._marks, self._ends = np.append(marks, _NEVER), (marks[0], marks[-1])
        # Most numbers are placed by their leading bits alone: the table has the marks before each such cell.
        self._shift = max(int(marks[-1] - marks[0]).bit_length() - CELL_BITS, 0)
        in_cell = np.bincount((marks - marks[0] >> self._shift).astype(np.intp))
        self._by_cell = (in_cell.cumsum() - in_cell).astype(np.uint16)

    def of(self, ids: Texts) -> Ints:
        """Return for each id how many borders it has reached."""
        numbers = _number_after(self._shared, ids)
        cells = np.clip(numbers, *self._ends)
        cells -= self._ends[0]
        cells >>= self._shift
        reached: Ints = self._by_cell.take(cells.view(np.intp))
        past = np.flatnonzero(numbers >= self._marks.take(reached))
        reached[past] += 1
        further = past[numbers[past] >= self._marks.take(reached[past])]
        reached[further] = np.searchsorted(self._marks, numbers[further], side="right")
        tied = past[self._marks.take(reached[past] - 1) == numbers[past]]
        if len(unsure := np.append(tied, np.flatnonzero(~ids.begin_with(self._shared)))):
            reached[unsure] = self._borders.search_sorted(ids.take(unsure).column("id"), side="right")
        return reached


def _number_after(prefix: bytes, ids: Texts) -> Array:
    """Read the eight bytes of each id that would follow a `prefix` as a number."""
    return ids.words(len(prefix)).byteswap(inplace=True)


def _leading_numbers(ids: Texts, prefix: bytes) -> Array | None:
    """Return the number after a `prefix` in each id, or None if some id lacks it."""
    numbers = np.empty(len(ids), np.uint64)
    for batch in batches(len(ids)):
        some = ids[batch]
        if not some.begin_with(prefix).all():
            return None
        numbers[batch] = _number_after(prefix, some)
    return numbers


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
