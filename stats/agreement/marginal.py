"""Stuart-Maxwell: do two raters give each label equally often? It never sees the truth, and ranks nobody."""

import numpy as np
from numpy.typing import ArrayLike

from discordant.stats.arrays import Array, Floats, Ints, floats, square_table, sum_by_key
from discordant.stats.tails import TestResult, chi_square

DENSE_CLASSES = 200  # above this, an eigendecomposition costs more than sparse iteration


def stuart_maxwell(table: ArrayLike) -> TestResult:
    """The Stuart-Maxwell test of equal margins on a square table of counts.

    >>> result = stuart_maxwell([[10, 8, 0], [0, 10, 14], [8, 0, 10]])
    >>> round(result.statistic, 9), result.df
    (2.0, 2)
    """
    counts = square_table(table)
    first, second = np.nonzero(counts)
    return marginal_shift(first, second, counts[first, second], len(counts))


def marginal_shift(first: Ints, second: Ints, count: Array, classes: int) -> TestResult:
    """Stuart-Maxwell from the cells of a table, on classes − connected components degrees of freedom."""
    apart = first != second
    first, second, count = first[apart], second[apart], floats(count[apart])
    gained, lost = np.bincount(first, count, classes), np.bincount(second, count, classes)
    excess, degree = floats(gained - lost), floats(gained + lost)
    if classes <= DENSE_CLASSES:
        links = np.bincount(first.astype(np.int64) * classes + second, count, classes**2).reshape(classes, classes)
        return _quadratic_form(excess, np.diag(degree) - links - links.T)

    from scipy import sparse  # slow to import, and few runs come this far

    each, scale = np.arange(classes), 1 / np.sqrt(np.maximum(degree, 1))  # a unit diagonal takes fewer iterations
    rows, columns = np.concatenate([first, second, each]), np.concatenate([second, first, each])
    entries = np.concatenate([-count, -count, degree]) * scale[rows] * scale[columns]
    covariance, excess = sparse.csr_array((entries, (rows, columns)), shape=(classes, classes)), excess * scale
    df = classes - int(sparse.csgraph.connected_components(covariance, connection="strong", return_labels=False))
    solution, _ = sparse.linalg.cg(covariance, excess, rtol=1e-10)
    return TestResult.first_of(chi_square(excess @ solution, df), df)


def clustered_marginal_shift(
    first: Ints, second: Ints, cluster: Ints, classes: int, count: Array | int = 1
) -> TestResult:
    """The same test with each cluster's change in the margins as one observation."""
    from scipy import sparse

    row, clusters = cluster.astype(np.int64) * classes, int(cluster.max(initial=0)) + 1
    counts = np.broadcast_to(floats(count), len(row))
    keys, (change,) = sum_by_key(
        np.concatenate([row + first, row + second]), clusters * classes, np.concatenate([counts, -counts])
    )
    changes = sparse.csr_array((change, np.divmod(keys, classes)), shape=(clusters, classes))
    return _quadratic_form(changes.sum(axis=0), (changes.T @ changes).toarray())


def _quadratic_form(excess: Floats, covariance: Floats) -> TestResult:
    spread, axes = np.linalg.eigh(floats(covariance))
    kept = spread > 1e-11 * spread.max(initial=0)
    df = int(np.count_nonzero(kept))
    return TestResult.first_of(chi_square(np.sum((excess @ axes[:, kept]) ** 2 / spread[kept]), df), df)
