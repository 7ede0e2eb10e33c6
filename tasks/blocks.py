"""Blocks of per-group sums in work files, and their product with bootstrap weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from discordant.stats.arrays import Array, Floats
from discordant.stats.sums import Block, Cells
from discordant.tasks.work import Entry, digest_bytes

DENSE_COLUMNS = 64  # above this, a block of class counts is mostly zeros, and is multiplied as a sparse matrix


class BlockWriter:
    """Names blocks by their content, so that one which several metrics or models share is multiplied once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.shapes: dict[str, dict[str, Any]] = {}
        self._seen: dict[int, tuple[Block, str]] = {}

    def add(self, block: Block) -> str:
        if id(block) not in self._seen:
            pieces = _pieces(block)
            name = digest_bytes([str(block.shape).encode(), *pieces.values()])
            self.arrays |= {f"{name}/{part}": array for part, array in pieces.items()}
            self.shapes[name] = {"shape": list(block.shape), "sparse": "dense" not in pieces}
            self._seen[id(block)] = block, name
        return self._seen[id(block)][1]


def _pieces(block: Block) -> dict[str, Array]:
    if isinstance(block, Cells) and block.shape[1] > DENSE_COLUMNS:
        used = block.count != 0
        cells = {"group": block.group, "column": block.column, "count": block.count}
        return {part: array[used].astype(np.int32) for part, array in cells.items()}
    table = block.dense() if isinstance(block, Cells) else block
    # Counts are exact in float32, at twice the speed, as long as no resample's total reaches 2**24.
    counts = isinstance(block, Cells) or np.array_equal(table, np.round(table))
    small = counts and min(4 * np.abs(table).sum(axis=0).max(), len(table) * np.abs(table).max()) < 2**24
    return {"dense": np.ascontiguousarray(table.T, np.float32 if small else np.float64)}


class BlockStack:
    """Blocks over the same groups, side by side, so that one matrix product weights them all."""

    def __init__(self, homes: Mapping[str, Entry]) -> None:
        self._sparse: dict[str, Any] = {}
        dense: dict[Any, dict[str, Array]] = {}
        for name, entry in homes.items():
            facts = entry.facts["shapes"][name]
            if facts["sparse"]:
                from scipy import sparse

                count, column, group = (entry.array(f"{name}/{part}") for part in ("count", "column", "group"))
                self._sparse[name] = sparse.csr_array((count.astype(np.float32), (column, group)), facts["shape"][::-1])
            else:
                table = entry.array(f"{name}/dense")
                dense.setdefault(table.dtype, {})[name] = table
        self._dense = [
            (
                list(tables),
                np.cumsum([len(table) for table in tables.values()])[:-1],
                np.concatenate(list(tables.values())),
            )
            for tables in dense.values()
        ]

    def weigh(self, weights: Floats) -> "Totals":
        totals = Totals(self._sparse, weights)
        for names, cuts, stacked in self._dense:
            product = (weights.astype(stacked.dtype, copy=False) @ stacked.T).astype(np.float64, copy=False)
            totals.update(zip(names, np.split(product, cuts, axis=1), strict=True))
        return totals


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
