"""A confidence limit that allows for losses too rare to have been seen.

Add to the units one more that fares as badly as a unit can, give all of them random weights (a flat Dirichlet
distribution), and take a quantile of the weighted mean. For right and wrong that is Clopper and Pearson's limit, and
with no loss among n units it is the rule of three, 3/n.

Source: Learned-Miller and Thomas (2019), "A new confidence interval for the mean of a bounded random variable", which
studies the bound of Gaffke (2005). Two steps are our own: the quantile is taken from three moments, and where units
are unequal the added one is as heavy as the `heavy_units`.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats, floats, ratio
from discordant.stats.groups import MAX_GROUPS

SELECTION_LEVEL = 0.05  # at which the heavy units are chosen, so that one choice serves every level
LEAST_SKEW = 1e-3  # Pearson's distribution has no form at zero, and at this it is normal to three decimals


class HeavyUnits(NamedTuple):
    """The units that decide most of a metric."""

    units: float
    share: float  # of the metric, which they decide together
    part: Floats  # of each unit: 1 or 0, or a fraction for equal ones of which only some are needed


def unseen_share(units: Floats, alpha: Floats | float) -> Floats:
    """Return the share of units that can fail, while all of so many are seen not to, with chance `alpha`.

    >>> round(float(unseen_share(300, 0.05)), 4)
    0.0099
    """
    return floats(-np.expm1(np.log(alpha) / units))


def heavy_units(leverage: Floats, repeats: Floats | float = 1.0) -> HeavyUnits:
    """Return the heaviest units, as many as make an unseen failure among them cost most.

    `leverage` is the share of the metric that each unit decides, and `repeats` says how often each occurs. Equal units
    are all heavy. Of 30 positives and 970 negatives in balanced accuracy, the positives are.
    """
    levels, level = np.unique(-leverage, return_inverse=True)
    sizes = np.bincount(level, np.broadcast_to(repeats, level.shape))
    ends, shares = np.cumsum(np.pad([sizes, -levels * sizes], [(0, 0), (1, 0)]), axis=1)
    # Past `MAX_GROUPS`, only the last of equal units is tried: none before it costs notably more.
    tried = np.append(np.arange(1, min(ends[-1], MAX_GROUPS)), ends[1:])
    decided = np.interp(tried, ends, shares)
    best = np.argmax(decided * unseen_share(tried, SELECTION_LEVEL))
    return HeavyUnits(float(tried[best]), float(decided[best]), np.clip((tried[best] - ends[:-1]) / sizes, 0, 1)[level])


def worst_shortfall(variance: Floats, cubes: Floats, units: Floats, pull: Floats, alpha: Floats) -> Floats:
    """Return how far the true value may lie below an estimate, but with chance `alpha`.

    Parameters
    ----------
    variance, cubes
        The sums of the squares and of the cubes of the units' influences on the estimate.
    units
        The number of heavy units.
    pull
        How far the estimate would fall if all of those fared as badly as the added one.
    """
    # The added unit's weight is Beta(1, units).
    weight = 1 / (units + 1)
    weight_variance = weight**2 * units / (units + 2)
    weight_third = 2 * weight**3 * units * (units - 1) / ((units + 2) * (units + 3))
    total = variance + pull**2 * weight_variance
    skew = ratio(pull**3 * weight_third - 2 * cubes, total**1.5, otherwise=0)
    from_moments = pull * weight + np.sqrt(total) * _pearson_quantile(skew, alpha)
    # If the units seen don't vary, the added unit's weight is all that does, and its quantile is known exactly.
    return floats(np.where(variance > 0, from_moments, pull * unseen_share(units, alpha)))


def _pearson_quantile(skew: Floats, alpha: Floats) -> Floats:
    """Return the upper `alpha` quantile of Pearson's type III distribution with mean 0 and variance 1."""
    size = np.maximum(np.abs(skew), LEAST_SKEW)
    shape = 4 / size**2
    upper, lower = special.gammainccinv(shape, alpha), special.gammaincinv(shape, alpha)
    return floats(np.where(skew >= 0, upper - shape, shape - lower) * size / 2)
