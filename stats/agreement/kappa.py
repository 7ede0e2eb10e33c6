"""Cohen's kappa of two raters, plain and weighted, with its large-sample standard error.

Kappa is 1 − observed disagreement / that expected of independent raters with the same margins. With clusters, the
variance is the cluster-robust form of the delta method's.

Sources: Cohen (1960), "A coefficient of agreement for nominal scales"; Fleiss, Cohen and Everitt (1969), "Large sample
standard errors of kappa and weighted kappa"; Landis and Koch (1977), "The measurement of observer agreement for
categorical data", for the words.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from discordant.stats.arrays import Array, Floats, Ints, floats, ratio, square_table
from discordant.stats.tails import normal_quantile

Weights = Literal["linear", "quadratic"]
POWERS = {"linear": 1, "quadratic": 2}


@dataclass(frozen=True)
class KappaResult:
    """Kappa with its Wald interval, and the raw share of agreement. Where a value is None, `reason` says why."""

    kappa: float | None
    standard_error: float | None
    ci_low: float | None
    ci_high: float | None
    agreement: float
    reason: str | None = None


def cohen_kappa(table: ArrayLike, weights: Weights | None = None, confidence_level: float = 0.95) -> KappaResult:
    """Return Cohen's kappa of a square table of counts. With `weights`, its rows are all the grades of a scale.

    >>> round(cohen_kappa([[40, 10], [20, 30]]).kappa, 3)  # 70% agreement, where chance gives 50%
    0.4
    """
    counts = square_table(table)
    if not counts.any():
        raise ValueError("the table holds no counts")
    if weights is not None and weights not in POWERS:
        raise ValueError(f"weights is {weights!r}, but must be None, 'linear' or 'quadratic'")
    first, second = np.nonzero(counts)
    distances = disagreement_weights(len(counts), POWERS[weights]) if weights else None
    return kappa_of_cells(first, second, counts[first, second], confidence_level, distances)


def disagreement_weights(grades: int, power: int) -> Floats:
    """Return how far apart each two grades of a scale are, from 0 to 1."""
    place = np.arange(grades)
    return floats((np.abs(place[:, None] - place) / max(grades - 1, 1)) ** power)


def kappa_of_cells(
    first: Ints,
    second: Ints,
    count: Array,
    confidence_level: float,
    distances: Floats | None = None,
    cluster: Ints | None = None,
) -> KappaResult:
    """Return kappa from a table's cells, each of which has two raters' codes, a count and perhaps a cluster.

    The variance is the delta method's, which without clusters is that of Fleiss, Cohen and Everitt.
    """
    share = floats(count) / count.sum()
    size = int(max(first.max(), second.max())) + 1 if distances is None else len(distances)
    rows, columns = (np.bincount(codes, count, size) / count.sum() for codes in (first, second))
    agreement = float(count[first == second].sum() / count.sum())
    if distances is None:
        apart, from_row, from_column = floats(first != second), 1 - columns, 1 - rows
    else:
        apart, from_row, from_column = distances[first, second], distances @ columns, rows @ distances
    observed, chance = np.sum(share * apart), np.sum(rows * from_row)
    if chance < 1e-14:
        return KappaResult(None, None, None, None, agreement, "both always give one and the same label")
    kappa = float(1 - observed / chance)
    influence = (observed * (from_row[first] + from_column[second] - chance) / chance - apart) / chance
    if cluster is None:
        variance = np.sum(share * influence**2) / count.sum()
    else:
        clusters = np.count_nonzero(np.bincount(cluster))
        if clusters == 1:
            return KappaResult(kappa, None, None, None, agreement, "one cluster gives no standard error")
        variance = np.sum(np.bincount(cluster, share * influence) ** 2) * clusters / (clusters - 1)
    error = float(np.sqrt(variance))
    half = normal_quantile(confidence_level) * error
    return KappaResult(kappa, error, kappa - half, kappa + half, agreement)


def kappa_of_counts(agreed: Array, by_chance: Array, n: int) -> Floats:
    """Return kappa for many pairs, from their counts of agreements and the dot products of their margins."""
    return ratio(floats(agreed) * n - by_chance, float(n) ** 2 - floats(by_chance))


LANDIS_KOCH = {"poor": -0.01, "slight": 0.2, "fair": 0.4, "moderate": 0.6, "substantial": 0.8, "almost perfect": np.inf}


def landis_koch(value: float) -> str:
    """Return the word for a coefficient as it is printed, to two decimals."""
    return next(word for word, top in LANDIS_KOCH.items() if round(value, 2) <= top)
