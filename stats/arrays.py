"""Array types, and the few array idioms that every method shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
Interval: TypeAlias = tuple[Floats, Floats]


def floats(values: ArrayLike) -> Floats:
    """As float64, in which products of counts cannot wrap."""
    return np.asarray(values, dtype=np.float64)


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(bottom) == 0, otherwise, floats(top) / floats(bottom))


def square_table(table: ArrayLike, size: int | None = None) -> Floats:
    """A caller's table of counts, checked."""
    counts = floats(table)
    if counts.ndim != 2 or counts.shape[0] != counts.shape[1] or size not in (None, len(counts)):
        wanted = f"{size}×{size}" if size else "square"
        raise ValueError(f"the table must be {wanted}, but its shape is {counts.shape}")
    if not np.all(np.isfinite(counts) & (counts >= 0) & (counts == np.round(counts))):
        raise ValueError("the table must hold counts: whole numbers, none negative")
    return counts


def sum_by_key(keys: Array, size: int, *weights: Array) -> tuple[Ints, list[Floats]]:
    """The distinct `keys`, which lie in `range(size)`, and the sum of each of `weights` over them."""
    if size <= 4 * len(keys):  # a dense table is quicker than a sort, and no larger
        distinct = np.flatnonzero(np.bincount(keys, minlength=size))
        return distinct, [floats(np.bincount(keys, each, minlength=size)[distinct]) for each in weights]
    distinct, place = np.unique(keys, return_inverse=True)
    return distinct, [floats(np.bincount(place, each, minlength=len(distinct))) for each in weights]
