"""Agreement coefficients as functions of sums by group, so that one bootstrap of the groups serves them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from discordant.stats.arrays import Floats, floats
from discordant.stats.caching import cached_property
from discordant.stats.metrics.base import Cells, GroupSums


@dataclass(frozen=True)
class Coefficients:
    """Some coefficients. `value` turns the totals of `group_sums` into a number, or NaN, for each of `names`."""

    names: Sequence[str]
    group_sums: Sequence[GroupSums]
    value: Callable[..., Floats]

    @cached_property
    def estimates(self) -> Floats:
        return floats(self.resample(np.ones((1, self.group_sums[0].shape[0])))[:, 0])

    def resample(self, weights: Floats) -> Floats:
        """Return the names × resamples table for resamples × groups `weights`, ready for `percentile_interval`."""
        weights = floats(weights)
        return self.value(*(weights @ matrix for matrix in self._matrices)).T

    def influences(self) -> Floats:
        """Return the jackknife influences, as names × groups. This copies the sums, which must be dense."""
        left_out = self.value(*(matrix.sum(axis=0) - matrix for matrix in self._matrices))
        shift = np.nan_to_num(left_out - self.estimates)
        return floats(shift.mean(axis=0) - shift).T

    @cached_property
    def _matrices(self) -> list[Any]:
        from scipy import sparse  # slow to import

        return [
            sparse.csr_array((sums.count, (sums.group, sums.column)), sums.shape) if isinstance(sums, Cells) else sums
            for sums in self.group_sums
        ]
