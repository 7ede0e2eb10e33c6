"""Sample weights. A weight says how much a sample matters, and is no count of independent samples."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted
from discordant.stats.arrays import Floats
from discordant.stats.resampling import snap
from discordant.tasks.align.ids import show_ids
from discordant.tasks.read.values import numbers


@dataclass(frozen=True)
class Weighting:
    effective_samples: float  # as many of equal weight would be as precise (Kish)
    largest_share: float


def parse_weights(column: pl.Series, name: str, ids: pl.Series) -> tuple[Floats, Weighting]:
    place = f'the column "{name}", which --weight names,'
    weights = numbers(column, place)
    for fault, flags in (("empty", np.isnan(weights)), ("negative", weights < 0)):
        if len(rows := np.flatnonzero(flags)):
            raise InputError(
                f"{place} is {fault} for {counted(len(rows), 'sample')} (ids {show_ids(ids.gather(rows))}).",
                "Give each sample a weight of 0 or more.",
            )
    if not weights.any():
        raise InputError(f"{place} is 0 for every sample.", "Name another column, or leave out --weight.")
    shares = weights / weights.sum()
    # With exact sums, a class that is left out has a weight of just 0, and not of some rounding error.
    return snap(weights), Weighting(float(1 / np.sum(shares**2)), float(shares.max()))
