"""Small sums of a candidate and its baseline on independent samples. They add up, so a pool needn't be read again.

Source: Pébay (2008), "Formulas for robust, one-pass parallel computation of covariances and arbitrary-order
statistical moments".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, prod
from typing import Self

import numpy as np

from discordant.stats.arrays import Array, Floats, floats, sum_by_key

ORDERS = [(i, j) for i in range(4) for j in range(4 - i)]  # of the moments
MOST_VALUES = 1024  # of a column that is counted. All columns' may combine in its square of ways, as 100 classes do


@dataclass(frozen=True)
class ScoreSums:
    """The sums of a mean. Each list has the candidate's figure, the baseline's, and that of their difference."""

    samples: int
    totals: list[float]
    lowest: list[float]
    highest: list[float]
    moments: list[float]  # for each of `ORDERS`: Σ difference^i · baseline^j, with both taken from their means
    largest_value: float  # as the metric has it, once it is fitted to these samples

    @classmethod
    def of(cls, candidate: Array, baseline: Array, largest_value: float) -> Self:
        """Sum the two models' values."""
        values = np.stack([candidate, baseline, floats(candidate) - baseline])
        of_baseline, of_difference = (np.vander(row - row.mean(), 4, increasing=True).T for row in values[1:])
        totals, lowest, highest = (reduce(values, axis=1).tolist() for reduce in (np.sum, np.min, np.max))
        moments = [float(np.sum(of_difference[i] * of_baseline[j])) for i, j in ORDERS]
        return cls(len(candidate), totals, lowest, highest, moments, largest_value)

    def __add__(self, other: Self) -> Self:
        samples = self.samples + other.samples
        means = np.add(self.totals, other.totals) / samples
        return type(self)(
            samples,
            np.add(self.totals, other.totals).tolist(),
            np.minimum(self.lowest, other.lowest).tolist(),
            np.maximum(self.highest, other.highest).tolist(),
            [self._moment_around(means, i, j) + other._moment_around(means, i, j) for i, j in ORDERS],
            max(self.largest_value, other.largest_value),
        )

    def moment(self, i: int, j: int) -> float:
        """Return one of the `moments`."""
        return self.moments[ORDERS.index((i, j))]

    def _moment_around(self, means: Floats, i: int, j: int) -> float:
        _, of_baseline, of_difference = floats(self.totals) / self.samples - means
        terms = (
            comb(i, k) * of_difference ** (i - k) * comb(j, m) * of_baseline ** (j - m) * self.moment(k, m)
            for k in range(i + 1)
            for m in range(j + 1)
        )
        return float(sum(terms))

    def influence_total(self, ratio: float, i: int, j: int) -> float:
        """Return Σ(u_candidate − `ratio`·u_baseline)^i · u_baseline^j, where u is a sample's influence on a mean."""
        terms = (comb(i, k) * (1 - ratio) ** (i - k) * self.moment(k, i - k + j) for k in range(i + 1))
        total = sum(terms) / float(self.samples - 1) ** (i + j)
        return max(total, 0) if i == 2 else total  # squares that cancel may be left below 0 by rounding


@dataclass(frozen=True)
class AnswerCounts:
    """The samples of each combination of task, weight, true class and each run's answer, the candidate's first."""

    values: list[list[float]]  # that each of those columns takes
    cells: list[int]  # the combinations that occur, as places in the table of all
    counts: list[int]
    largest_value: float  # as in `ScoreSums`

    @classmethod
    def of(cls, columns: Sequence[Array], largest_value: float, counts: Floats | None = None) -> Self | None:
        """Count the rows of the columns, or return None if their values are too many for that to save much."""
        values = [np.unique(column) for column in columns]
        shape = [len(taken) for taken in values]
        if max(shape) > MOST_VALUES or prod(shape) > MOST_VALUES**2:
            return None
        cells = np.ravel_multi_index(tuple(map(np.searchsorted, values, columns)), shape)
        used, (totals,) = sum_by_key(cells, prod(shape), counts)
        return cls([floats(v).tolist() for v in values], used.tolist(), totals.astype(np.int64).tolist(), largest_value)

    def __add__(self, other: Self) -> Self | None:
        columns = list(map(np.append, self.columns(), other.columns()))
        return self.of(columns, max(self.largest_value, other.largest_value), floats(self.counts + other.counts))

    def columns(self) -> list[Floats]:
        """Return the columns, with a row for each combination that occurs."""
        return list(map(np.take, self.values, np.unravel_index(self.cells, list(map(len, self.values)))))
