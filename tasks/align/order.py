"""The order of ids as text, found several times faster than by comparing text.

Past the bytes that all ids share, the next eight read as a number settle most comparisons. Only ties need the text.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Bools, Ints, batches, sort_order, tied_places
from discordant.tasks.align.texts import Texts

IDS_SAMPLED = 1_000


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

    def of(self, ids: pl.Series) -> Ints:
        """Return for each id how many borders it has reached. A null has reached none."""
        numbers, sure = _after(self._shared, ids)
        reached = pl.Series(self._marks).search_sorted(pl.Series(numbers), side="right").to_numpy().astype(np.uint16)
        unsure = np.flatnonzero(~sure | (np.append(self._marks[:1], self._marks).take(reached) == numbers))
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
