"""Several statistics as one function of the same group sums, so that one bootstrap serves them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from discordant.stats.arrays import Floats, floats
from discordant.stats.metrics.base import Cells, GroupSums


@dataclass(frozen=True)
class Coefficients:
    """`value` turns the totals of `blocks`, over their last axis, into one number for each of `names`, or NaN."""

    names: Sequence[str]
    blocks: Sequence[GroupSums]
    value: Callable[..., Floats]

    @cached_property
    def estimates(self) -> Floats:
        return floats(self.resample(np.ones((1, self.blocks[0].shape[0])))[:, 0])

    def resample(self, weights: Floats) -> Floats:
        """The names × resamples table for resamples × groups `weights`, ready for `percentile_interval`."""
        weights = floats(weights)
        return self.value(*(weights @ matrix for matrix in self._matrices)).T

    def influences(self) -> Floats:
        """The jackknife's, as names × groups. It takes a copy of the blocks, which must be dense."""
        left_out = self.value(*(matrix.sum(axis=0) - matrix for matrix in self._matrices))
        shift = np.nan_to_num(left_out - self.estimates)
        return floats(shift.mean(axis=0) - shift).T

    @cached_property
    def _matrices(self) -> list[Any]:
        from scipy import sparse  # slow to import

        return [
            sparse.csr_array((each.count, (each.group, each.column)), each.shape) if isinstance(each, Cells) else each
            for each in self.blocks
        ]
