"""Sample weights. A weight says how much a sample matters, and is no count of independent samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted
from discordant.stats.arrays import Floats, Ints
from discordant.stats.resampling import snap
from discordant.stats.streams import Stream, rows_where
from discordant.tasks.read.values import numbers_in


@dataclass(frozen=True)
class Weighting:
    """How uneven the weights are."""

    effective_samples: float  # as many of equal weight would be as precise (Kish)
    largest_share: float


def parse_weights(
    column: Stream[pl.Series], name: str, show_ids: Callable[[Ints], str]
) -> tuple[Stream[Floats], Weighting]:
    """Return the weights and how uneven they are. Refuse empty or negative ones, and a sum of 0."""
    place = f'the column "{name}", which --weight names,'
    weights = numbers_in(column, place).kept()
    for fault, flags in (("empty", weights.map(np.isnan)), ("negative", weights.map(lambda part: part < 0))):
        if len(rows := rows_where(flags)):
            raise InputError(
                f"{place} is {fault} for {counted(len(rows), 'sample')} (ids {show_ids(rows)}).",
                "Give each sample a weight of 0 or more.",
            )
    lengths, totals, largest = np.transpose([(len(part), part.sum(), part.max()) for part in weights])
    if not (total := totals.sum()):
        raise InputError(f"{place} is 0 for every sample.", "Name another column, or leave out --weight.")
    squares = sum(np.sum((part / total) ** 2) for part in weights)
    # With exact sums, a class that is left out has a weight of just 0, and not of some rounding error.
    exact = weights.map(lambda part: snap(part, largest.max() * lengths.sum()))
    return exact, Weighting(float(1 / squares), float(largest.max() / total))
