"""Blocks of per-group sums in work files, and their product with bootstrap weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from discordant.stats.arrays import Array, Floats
from discordant.stats.sums import Block, Cells
from discordant.tasks.io.cache import CacheEntry
from discordant.tasks.io.digests import digest_bytes

DENSE_COLUMNS = 64  # above this, a block of class counts is mostly zeros, and is multiplied as a sparse matrix


class BlockWriter:
    """Names blocks by their content, so that one which several metrics or models share is multiplied once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.shapes: dict[str, dict[str, Any]] = {}
        self._seen: dict[int, tuple[Block, str]] = {}

    def add(self, block: Block) -> str:
        if id(block) not in self._seen:
            facts, pieces = _pieces(block)
            name = digest_bytes([str(facts).encode(), *pieces.values()])[:32]
            self.arrays |= {f"{name}/{part}": array for part, array in pieces.items()}
            self.shapes[name] = facts | {"bytes": sum(array.nbytes for array in pieces.values())}
            self._seen[id(block)] = block, name
        return self._seen[id(block)][1]


def _pieces(block: Block) -> tuple[dict[str, Any], dict[str, Array]]:
    facts: dict[str, Any] = {"shape": list(block.shape), "sparse": True}
    if isinstance(block, Cells) and block.shape[1] > DENSE_COLUMNS:
        used = block.count != 0
        cells = {"group": block.group, "column": block.column, "count": block.count}
        return facts, {part: array[used].astype(np.int32) for part, array in cells.items()}
    table = block.dense() if isinstance(block, Cells) else block
    sizes = np.abs(table)
    totals = sizes.sum(axis=0)
    # Counts are exact in float32, at twice the speed, as long as no resample's total reaches 2**24.
    counts = isinstance(block, Cells) or np.array_equal(table, np.round(table))
    small = counts and min(4 * totals.max(), len(table) * sizes.max()) < 2**24
    facts |= {"sparse": False, "dtype": "float32" if small else "float64", "used": np.flatnonzero(totals).tolist()}
    return facts, {"dense": table.T.astype(facts["dtype"], order="C")[facts["used"]]}


class BlockStack:
    """Blocks over the same groups, side by side, so that one matrix product weights them all."""

    def __init__(self, homes: Mapping[str, CacheEntry]) -> None:
        self._sparse: dict[str, Any] = {}
        dense: dict[str, list[str]] = {}
        for name, entry in homes.items():
            facts = entry.facts["shapes"][name]
            if facts["sparse"]:
                from scipy import sparse

                count, column, group = (entry.array(f"{name}/{part}") for part in ("count", "column", "group"))
                self._sparse[name] = sparse.csr_array((count.astype(np.float32), (column, group)), facts["shape"][::-1])
            else:
                dense.setdefault(facts["dtype"], []).append(name)
        self._dense = [_DenseStack({name: homes[name] for name in names}, dtype) for dtype, names in dense.items()]

    def weigh(self, weights: Floats) -> "Totals":
        totals = Totals(self._sparse, weights)
        for stack in self._dense:
            totals.update(stack.weigh(weights))
        return totals


class _DenseStack:
    def __init__(self, homes: Mapping[str, CacheEntry], dtype: str) -> None:
        facts = [entry.facts["shapes"][name] for name, entry in homes.items()]
        self._names, self._ends = list(homes), np.cumsum([each["shape"][1] for each in facts])
        starts = [0, *self._ends[:-1]]
        self._used = np.array([start + c for start, each in zip(starts, facts, strict=True) for c in each["used"]], int)
        self._columns, filled = np.empty((len(self._used), facts[0]["shape"][0]), dtype), 0
        for name, entry in homes.items():
            own = entry.array(f"{name}/dense")
            self._columns[filled : filled + len(own)] = own
            filled += len(own)

    def weigh(self, weights: Floats) -> dict[str, Floats]:
        product = np.zeros((self._ends[-1], len(weights)))
        product[self._used] = self._columns @ weights.astype(self._columns.dtype, copy=False).T
        return dict(zip(self._names, np.split(product.T, self._ends[:-1], axis=1), strict=True))


class Totals(dict[str, Floats]):
    """Each block's weighted totals, resamples × columns.

    Sparse blocks are wide, so theirs are made only when asked for.
    """

    def __init__(self, sparse: Mapping[str, Any], weights: Floats) -> None:
        self._sparse = sparse
        self._by_group = np.ascontiguousarray(weights.T) if sparse else weights.T

    def __missing__(self, name: str) -> Floats:
        totals: Floats = (self._sparse[name] @ self._by_group).T.astype(np.float64)
        return totals
