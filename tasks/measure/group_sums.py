"""Tables of per-group sums in work files, and their product with bootstrap weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from discordant.stats.arrays import Array, Floats
from discordant.stats.metrics.base import Cells, GroupSums
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.io.entries import CacheEntry

DENSE_COLUMNS = 64  # above this, a table of class counts is mostly zeros, and is multiplied as a sparse matrix


@dataclass(frozen=True)
class SumsShape:
    """How a table of per-group sums is stored."""

    groups: int
    columns: int
    dtype: str
    used: list[int] | None  # the columns of a dense table that aren't all zero; None for a sparse one
    size: int  # in bytes


StoredSums = tuple[CacheEntry[Any], SumsShape]


class SumsWriter:
    """Names tables by their content, so that one which several metrics or models share is multiplied once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.shapes: dict[str, SumsShape] = {}
        self._seen: dict[int, tuple[GroupSums, str]] = {}

    def add(self, sums: GroupSums) -> str:
        """Keep a table of sums, and return its name."""
        if id(sums) not in self._seen:
            shape, arrays = _laid_out(sums)
            name = digest_bytes([repr(shape).encode(), *arrays.values()])[:32]
            self.arrays |= {f"{name}/{part}": array for part, array in arrays.items()}
            self.shapes[name] = shape
            self._seen[id(sums)] = sums, name
        return self._seen[id(sums)][1]


def _laid_out(sums: GroupSums) -> tuple[SumsShape, dict[str, Array]]:
    used: list[int] | None = None
    if isinstance(sums, Cells) and not sums.is_full and sums.shape[1] > DENSE_COLUMNS:
        filled = sums.count != 0
        dtype = _exact_type(sums.count, np.bincount(sums.column, sums.count), sums.shape[0])
        arrays = {
            "group": sums.group[filled].astype(np.int32),
            "column": sums.column[filled].astype(np.int32),
            "count": sums.count[filled].astype(dtype),
        }
    else:
        table = sums.dense() if isinstance(sums, Cells) else sums
        totals = np.abs(table).sum(axis=0)
        dtype = _exact_type(sums.count if isinstance(sums, Cells) else table, totals, len(table))
        used = np.flatnonzero(totals).tolist()
        arrays = {"dense": table.T.astype(dtype, order="C")[used]}
    size = sum(array.nbytes for array in arrays.values())
    return SumsShape(sums.shape[0], sums.shape[1], dtype, used, size), arrays


def _exact_type(values: Floats, totals: Array, groups: int) -> str:
    """Return float32, which is twice as quick, for counts of which no resample's total reaches 2**24."""
    small = min(4 * totals.max(initial=0), groups * np.abs(values).max(initial=0)) < 2**24
    return "float32" if small and np.array_equal(values, np.round(values)) else "float64"


class SumsStack:
    """Tables over the same groups, side by side, so that one matrix product weights them all."""

    def __init__(self, tables: Mapping[str, StoredSums]) -> None:
        self._sparse: dict[str, Any] = {}
        dense: dict[str, dict[str, StoredSums]] = {}
        for name, (entry, shape) in tables.items():
            if shape.used is None:
                from scipy import sparse

                count, column, group = (entry.array(f"{name}/{part}") for part in ("count", "column", "group"))
                self._sparse[name] = sparse.csr_array((count, (column, group)), (shape.columns, shape.groups))
            else:
                dense.setdefault(shape.dtype, {})[name] = entry, shape
        self._dense = [_DenseStack(same_type) for same_type in dense.values()]

    def weigh(self, weights: Floats) -> "Totals":
        """Return the totals of each table under resamples × groups `weights`."""
        totals = Totals(self._sparse, weights)
        for stack in self._dense:
            totals.update(stack.weigh(weights))
        return totals


class _DenseStack:
    def __init__(self, tables: Mapping[str, StoredSums]) -> None:
        shapes = [shape for _, shape in tables.values()]
        self._names, self._ends = list(tables), np.cumsum([shape.columns for shape in shapes])
        starts = [0, *self._ends[:-1]]
        used = [start + column for start, shape in zip(starts, shapes, strict=True) for column in shape.used or ()]
        self._used = np.array(used, int)
        self._columns, filled = np.empty((len(used), shapes[0].groups), shapes[0].dtype), 0
        for name, (entry, _) in tables.items():
            columns = entry.array(f"{name}/dense")
            self._columns[filled : filled + len(columns)] = columns
            filled += len(columns)

    def weigh(self, weights: Floats) -> dict[str, Floats]:
        """Return the totals of each table under resamples × groups `weights`."""
        product = np.zeros((self._ends[-1], len(weights)))
        product[self._used] = self._columns @ weights.astype(self._columns.dtype, copy=False).T
        return dict(zip(self._names, np.split(product.T, self._ends[:-1], axis=1), strict=True))


class Totals(dict[str, Floats]):
    """The weighted totals of each table, as resamples × columns.

    Sparse tables are wide, so theirs are made only when asked for.
    """

    def __init__(self, sparse: Mapping[str, Any], weights: Floats) -> None:
        self._sparse = sparse
        self._by_group = np.ascontiguousarray(weights.T) if sparse else weights.T

    def __missing__(self, name: str) -> Floats:
        totals: Floats = (self._sparse[name] @ self._by_group).T.astype(np.float64)
        return totals
