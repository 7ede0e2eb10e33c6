"""Small sums of a candidate and its baseline on independent samples. They add up, so a pool needn't be read again.

Source: Pébay (2008), "Formulas for robust, one-pass parallel computation of covariances and arbitrary-order
statistical moments".
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from discordant.stats.arrays import Array, Ints, floats, sum_by_key


@dataclass(frozen=True)
class ScoreSums:
    """The sums of a mean. Each list has the candidate's figure, the baseline's, and that of their difference."""

    samples: int
    totals: list[float]
    lowest: list[float]
    highest: list[float]
    squares: float  # of the differences around their mean, as are the cubes
    cubes: float
    largest_value: float  # as the metric has it, once it is fitted to these samples

    @classmethod
    def of(cls, candidate: Array, baseline: Array, largest_value: float) -> Self:
        """Sum the two models' values."""
        values = np.stack([candidate, baseline, floats(candidate) - baseline])
        centred = values[2] - values[2].mean()
        totals, lowest, highest = (reduce(values, axis=1).tolist() for reduce in (np.sum, np.min, np.max))
        squares, cubes = float(np.sum(centred**2)), float(np.sum(centred**2 * centred))
        return cls(len(centred), totals, lowest, highest, squares, cubes, largest_value)

    def __add__(self, other: Self) -> Self:
        n, m = self.samples, other.samples
        step = (other.totals[2] / m - self.totals[2] / n) / (n + m)
        between_squares = step**2 * n * m * (n + m)
        between_cubes = step * (between_squares * (n - m) + 3 * (n * other.squares - m * self.squares))
        return type(self)(
            n + m,
            np.add(self.totals, other.totals).tolist(),
            np.minimum(self.lowest, other.lowest).tolist(),
            np.maximum(self.highest, other.highest).tolist(),
            self.squares + other.squares + between_squares,
            self.cubes + other.cubes + between_cubes,
            max(self.largest_value, other.largest_value),
        )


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
