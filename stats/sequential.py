"""Limits that hold however often one looks, as fresh samples add up: confidence sequences.

Both are for one side at level α, taken as half of a two-sided sequence at 2α.

Sources: Howard, Ramdas, McAuliffe and Sekhon (2021), "Time-uniform, nonparametric, nonasymptotic confidence
sequences", for Robbins' normal mixture; Wang and Ramdas (2023), "Anytime-valid t-tests and confidence sequences for
Gaussian means with unknown variance"; Kendall (1954), "Note on bias in the estimation of autocorrelation".

The use of nights' pseudo-values, their allowance for serial correlation and `recent_fall` are our own.
"""

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats, floats, ratio

MOST_CORRELATION = 0.8  # between one night and the next; nine nights then count as one
LONGEST_FALL = 14  # nights
FALL_ERRORS = 2  # standard errors beyond the margin


def level_of_look(alpha: Floats, growth: Floats) -> Floats:
    """Return the level of a fixed limit that lies on the boundary of Robbins' normal mixture.

    `growth` is the samples so far over those of the first look. The mixture is tuned to the first look's variance,
    which makes it tightest after about a week of such looks.
    """
    squared = (1 + 1 / growth) * (np.log1p(growth) - 2 * np.log(2 * alpha))
    return floats(special.ndtr(-np.sqrt(squared)))


def t_sequence_half_width(deviation: Floats, count: Floats, alpha: Floats) -> Floats:
    """Return the half-width of Wang and Ramdas' sequence (c = 1) for the mean of `count` values.

    `deviation` is their standard deviation, with the divisor `count`. At 5% it is infinite below four values.
    """
    q = np.exp((2 * np.log(2 * alpha) - np.log1p(count)) / count)
    bottom = (count + 1) * q - 1
    factor = np.sqrt(ratio((count + 1) * (1 - q), np.maximum(bottom, 0), otherwise=0))
    return floats(np.where(bottom > 0, deviation * factor, np.inf))


def deviation_between_nights(gains: Floats, samples: Floats) -> float:
    """Return the standard deviation of the nights' jackknife pseudo-values, from a pool's figures after each night.

    A night's part is taken to be what it added to samples × gain. That is exact for a mean, and right to first order
    for any other metric. For equal nights of a mean, the pseudo-values are the nights' own gains. The deviation is
    raised where one night foretells the next.
    """
    if len(gains) < 2:
        return 0.0
    sums = gains * samples
    left_out = ratio(sums[-1] - np.diff(sums, prepend=0), samples[-1] - np.diff(samples, prepend=0), otherwise=0)
    return float((len(gains) - 1) * left_out.std() * np.sqrt(serial_inflation(left_out)))


def serial_inflation(values: Floats) -> float:
    """Return the factor by which correlation between neighbours raises the variance of the values' mean.

    It is (1 + r)/(1 − r), as for a first-order autoregression. r has Kendall's correction for a short series, and is
    never below 0.
    """
    count, centred = len(values), values - values.mean()
    if count < 4 or not centred.any():
        return 1.0
    measured = centred[1:] @ centred[:-1] / (centred @ centred)
    correlation = np.clip((count * measured + 1) / (count - 3), 0, MOST_CORRELATION)
    return float((1 + correlation) / (1 - correlation))


def recent_fall(gains: Floats, variances: Floats, samples: Floats, margin: float) -> tuple[int, float] | None:
    """Return the number of latest nights that are most clearly beyond the margin, and their gain; or None.

    The arguments are a pool's figures after each night. The rule is our own. It only ever withholds a pass, so it
    takes no share of α.
    """
    nights = np.arange(1, min(LONGEST_FALL, len(gains) - 1) + 1)
    before = len(gains) - 1 - nights
    added = samples[-1] - samples[before]
    gain = ratio(gains[-1] * samples[-1] - gains[before] * samples[before], added)
    # Clusters that span nights make a long pool overstate the noise of a few nights; as many first nights don't.
    per_sample = np.minimum(variances[-1] * samples[-1], (variances * samples)[nights - 1])
    beyond = -margin - gain - FALL_ERRORS * np.sqrt(ratio(per_sample, added))
    if not np.any(beyond > 0):
        return None
    worst = int(np.nanargmax(beyond * np.sqrt(added)))
    return int(nights[worst]), float(gain[worst])
