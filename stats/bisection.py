"""Bisection on arrays, for the limit or the size at which a condition ceases to hold."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from discordant.stats.arrays import Floats, floats


def furthest(holds: Callable[[Floats], ArrayLike], start: ArrayLike, end: ArrayLike, halvings: int = 42) -> Floats:
    """Return the values nearest to `end` that meet a condition which holds from `start` up to some point."""
    reached, step = floats(start), floats(end) - floats(start)
    for _ in range(halvings):
        step = step / 2
        reached = np.where(holds(reached + step), reached + step, reached)
    return reached
