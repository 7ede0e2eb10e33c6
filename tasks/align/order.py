"""The order of ids as text, found several times faster than by comparing text.

Past the bytes that all ids share, the next eight read as a number settle most comparisons. Only ties need the text.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Bools, Ints, batches, sort_order, tied_places
from discordant.tasks.align.texts import Texts

IDS_SAMPLED = 1_000
CELL_BITS, _MARKED = 20, 2**16 - 1


def id_order(ids: pl.Series) -> Ints:
    """Return the rows in the order of their `ids`."""
    numbers = _leading_numbers(ids, _shared_bytes(ids.gather_every(1 + len(ids) // IDS_SAMPLED)))
    if numbers is None:  # the few that were looked at share more than all do
        numbers = _leading_numbers(ids, _shared_bytes(ids))
        assert numbers is not None
    order = sort_order(numbers, _keep_varying_bits(numbers), overwrite=True)
    if len(tied := tied_places(numbers)):
        by_text = pl.DataFrame({"number": numbers[tied] >> len(ids).bit_length(), "id": ids.gather(order[tied])})
        order[tied] = by_text.with_columns(row=order[tied]).sort("number", "id")["row"]
    return order


class Ranges:
    """The ranges of ids between some sorted borders."""

    def __init__(self, borders: Sequence[str]) -> None:
        self._borders = pl.Series(borders, dtype=pl.String)
        self._shared = _shared_bytes(self._borders)
        self._marks, _ = _after(self._shared, self._borders)
        # Most numbers are placed by their leading bits alone, in a cell that no mark is in.
        self._shift = max(int(self._marks[-1] - self._marks[0]).bit_length() - CELL_BITS, 0)
        cells = (self._marks - self._marks[0] >> self._shift).astype(np.intp)
        self._by_cell = np.bincount(cells).cumsum().astype(np.uint16)
        self._by_cell[cells] = _MARKED

    def of(self, ids: pl.Series) -> Ints:
        """Return for each id how many borders it has reached. A null has reached none."""
        numbers, have_prefix = _after(self._shared, ids)
        cells = np.clip(numbers, self._marks[0], self._marks[-1])
        cells -= self._marks[0]
        cells >>= self._shift
        reached: Ints = self._by_cell.take(cells.view(np.intp))
        near = np.flatnonzero(reached == _MARKED)
        reached[near] = pl.Series(self._marks).search_sorted(pl.Series(numbers[near]), side="right")
        tied = near[self._marks[reached[near].astype(np.intp) - 1] == numbers[near]]
        unsure = np.append(tied, np.flatnonzero(~have_prefix))
        if len(unsure):
            reached[unsure] = self._borders.search_sorted(ids.gather(unsure).fill_null(""), side="right")
        return reached


def _shared_bytes(ids: pl.Series) -> bytes:
    """Return the bytes with which all the ids begin."""
    first, last = str(ids.min()).encode(), str(ids.max()).encode()
    return first[: next((place for place, byte in enumerate(first) if byte != last[place]), len(first))]


def _after(prefix: bytes, ids: pl.Series) -> tuple[Array, Bools]:
    """Read the eight bytes of each id that would follow a `prefix` as a number, and flag the ids that have it."""
    texts = Texts.of(ids, padding=len(prefix) + 8)
    return texts.words(len(prefix)).byteswap(inplace=True), texts.begin_with(prefix)


def _leading_numbers(ids: pl.Series, prefix: bytes) -> Array | None:
    """Return the number after a `prefix` in each id, or None if some id lacks it."""
    numbers = np.empty(len(ids), np.uint64)
    for batch in batches(len(ids)):
        numbers[batch], have_it = _after(prefix, ids[batch])
        if not have_it.all():
            return None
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
