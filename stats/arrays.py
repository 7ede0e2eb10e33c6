"""Array types, and the array operations that the methods share. None of them is a statistical method."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
Interval: TypeAlias = tuple[Floats, Floats]

BATCH = 262_144  # with fewer, threads spend their time handing each other the GIL
SPAN = 2**21  # samples; changing it changes the last digits of sums over more
SPAN_CELLS = 2**24


def floats(values: ArrayLike) -> Floats:
    """Return the values as float64, in which products of counts cannot wrap."""
    return np.asarray(values, dtype=np.float64)


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """Return `top / bottom`, and `otherwise` where `bottom` is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = floats(floats(top) / floats(bottom))
    if (empty := np.equal(bottom, 0)).any():
        np.copyto(quotient, otherwise, where=empty)
    return quotient


def narrowed(values: Array) -> Array:
    """Return whole numbers in the smallest type that holds them, for a work file. Any others stay as they are."""
    low, high = values.min(initial=0), values.max(initial=0)
    if not 0 <= low <= high < 2**32:
        return values
    narrow = values.astype(np.min_scalar_type(int(high)))
    return narrow if values.dtype.kind != "f" or np.array_equal(narrow, values) else values


def square_table(table: ArrayLike, size: int | None = None) -> Floats:
    """Return a caller's table of counts as floats, or raise ValueError if it is none."""
    counts = floats(table)
    if counts.ndim != 2 or counts.shape[0] != counts.shape[1] or size not in (None, len(counts)):
        wanted = f"{size}×{size}" if size else "square"
        raise ValueError(f"the table must be {wanted}, but its shape is {counts.shape}")
    if not np.all(np.isfinite(counts) & (counts >= 0) & (counts == np.round(counts))):
        raise ValueError("the table must hold counts: whole numbers, none negative")
    return counts


def batches(length: int) -> Iterator[slice]:
    """Yield runs of rows short enough that a calculation's temporary arrays stay in the processor's cache."""
    return (slice(start, min(start + BATCH, length)) for start in range(0, length, BATCH))


def spans(samples: int, width: int = 1) -> list[slice]:
    """Return runs of samples that fit in memory with `width` values each. No setting moves them, or their sums."""
    size = max(1, min(SPAN, SPAN_CELLS // width))
    return [slice(start, min(start + size, samples)) for start in range(0, samples, size)]


def take(values: Array, rows: Ints) -> Array:
    """Return `values[rows]`, without first widening all of `rows` to 64 bits."""
    taken = np.empty(len(rows), values.dtype)
    for batch in batches(len(rows)):
        values.take(rows[batch], out=taken[batch], mode="wrap")
    return taken


def sort_order(keys: Array, bits: int = 64, overwrite: bool = False) -> Ints:
    """Return a stable argsort of whole numbers below 2**bits.

    Each row's number rides in its key's low bits, as a sort is far quicker than an argsort. With `overwrite`, that
    happens in `keys`, which must be uint64, and they end up sorted.
    """
    row_bits = len(keys).bit_length()
    lost, row_mask = max(bits + row_bits - 64, 0), (1 << row_bits) - 1
    packed, order = keys.astype(np.uint64, copy=not overwrite), np.empty(len(keys), np.int32)
    for batch in batches(len(keys)):
        some = packed[batch]
        if lost:  # until the end, `order` holds the bits that make room for the row
            np.copyto(order[batch], some, casting="unsafe")
            order[batch] &= (1 << lost) - 1
        if lost < row_bits:
            some <<= row_bits - lost
        if lost:
            some &= ~np.uint64(row_mask)
        some |= np.arange(batch.start, batch.stop, dtype=np.uint64)
    packed.sort()
    if lost:  # keys that differ only in those bits are still to be put in order
        tied = tied_places(packed)
        packed[tied] = packed[tied][np.lexsort((order[packed[tied] & row_mask], packed[tied] >> row_bits))]
    np.bitwise_and(packed, row_mask, out=order, casting="unsafe")
    return order


def sorted_by(keys: Array, codes: Ints, bits: int) -> Ints:
    """Return `codes`, which lie below 2**bits, in the order of `keys`. Those must differ above so many bits.

    The codes ride in the low bits of the keys, which must be uint64 and are overwritten.
    """
    mask = np.uint64((1 << bits) - 1)
    for batch in batches(len(keys)):
        some = keys[batch]
        some &= ~mask
        np.bitwise_or(some, codes[batch], out=some, dtype=np.uint64, casting="unsafe")
    keys.sort()
    ordered = keys.astype(np.min_scalar_type(mask))
    ordered &= int(mask)
    return ordered


def tied_places(packed: Array) -> Ints:
    """Return the places that tie with a neighbour, among the keys that `sort_order` has overwritten."""
    ahead, behind, rows = packed[1:], packed[:-1], 1 << len(packed).bit_length()
    alike = np.concatenate(
        [np.zeros(0, int), *(np.flatnonzero(ahead[at] ^ behind[at] < rows) + at.start for at in batches(len(ahead)))]
    )
    return union(alike, alike + 1) if len(alike) else alike


def count_keys(keys: Array, size: int, weights: Array | None = None) -> Array:
    """Return `np.bincount` of `keys`, which lie in `range(size)`."""
    if size > BATCH or len(keys) <= BATCH:
        return np.bincount(keys, weights, minlength=size)
    parts = (np.bincount(keys[rows], None if weights is None else weights[rows], size) for rows in batches(len(keys)))
    return reduce(np.add, parts)


def sum_by_key(keys: Array, size: int, *weights: Array | None) -> tuple[Ints, list[Floats]]:
    """Return the distinct `keys`, which lie in `range(size)`, and their sums of each of `weights`; None counts."""
    if size <= 4 * len(keys):  # a dense table is quicker than a sort, and no larger
        counts = count_keys(keys, size)
        distinct = np.flatnonzero(counts)
        return distinct, [
            floats((counts if values is None else count_keys(keys, size, values))[distinct]) for values in weights
        ]
    if all(values is None for values in weights):  # then the keys' rows don't matter
        distinct, place = number_runs(np.sort(keys))
        return distinct, [floats(np.bincount(place))] * len(weights)
    order = sort_order(keys, int(size).bit_length()).astype(np.intp)
    distinct, place = number_runs(keys[order])
    return distinct, [floats(np.bincount(place, None if values is None else values[order])) for values in weights]


def merge_by_key(parts: Iterable[tuple[Ints, Sequence[Array]]], size: int) -> tuple[Ints, list[Floats]]:
    """Add up several results of `sum_by_key`."""
    rest = iter(parts)
    keys, first = next(rest)
    sums = [floats(values) for values in first]
    for more_keys, more in rest:
        both = (np.concatenate(pair) for pair in zip(sums, more, strict=True))
        keys, sums = sum_by_key(np.concatenate([keys, more_keys]), size, *both)
    return keys, sums


def union(first: Ints, second: Ints) -> Ints:
    """Return `np.union1d`, by a sort, which is many times quicker than its hash table."""
    return number_runs(np.sort(np.concatenate([first, second])))[0]


def number_runs(ordered: Array) -> tuple[Array, Ints]:
    """Return the distinct values of a sorted array, and each item's place among them."""
    place = np.zeros(len(ordered), np.intp)
    np.cumsum(ordered[1:] != ordered[:-1], out=place[1:])
    distinct = np.empty(place[-1] + 1 if len(place) else 0, ordered.dtype)
    distinct[place] = ordered
    return distinct, place
