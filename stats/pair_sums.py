"""Small sums of a candidate and its baseline on independent samples. They add up, so a pool needn't be read again.

Source: Pébay (2008), "Formulas for robust, one-pass parallel computation of covariances and arbitrary-order
statistical moments".
"""

from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, floats, sum_by_key

ORDERS = [(i, j) for i in range(4) for j in range(4 - i)]  # of the moments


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
    """The samples of each combination of a true class, the candidate's answer and the baseline's."""

    width: int  # the classes, and one more for no valid answer
    cells: list[int]  # those combinations that occur, as places in a cube of that width
    counts: list[int]

    @classmethod
    def of(cls, truth: Ints, candidate: Ints, baseline: Ints, width: int) -> Self:
        """Count the two models' answers."""
        return cls._summed(width, np.ravel_multi_index((truth, candidate, baseline), (width,) * 3), None)

    def __add__(self, other: Self) -> Self:
        return self._summed(self.width, np.array(self.cells + other.cells), floats(self.counts + other.counts))

    @classmethod
    def _summed(cls, width: int, cells: Ints, counts: Array | None) -> Self:
        used, (totals,) = sum_by_key(cells, width**3, counts)
        return cls(width, used.tolist(), totals.astype(np.int64).tolist())
