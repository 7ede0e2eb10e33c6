"""An estimate's variance where few units carry it.

Then the variance is as much a matter of luck as the estimate, and the two err together: a test set that lacks a rare
loss looks both better and surer than it should. Two allowances make up for that, and both are exactly zero where many
units share the variance. They are our own, and serve the two-sided intervals; the gate has `unseen.py`.

The *floor* adds to the variance up to one squared step, the effect of one more heavy unit. The *slope* lets the
variance depend on the true value, as a score interval does, so that a skewed estimate gets a skewed interval.
"""

from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Bools, Floats, Interval, ratio
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.stats.tails import student, student_quantile

SLIGHT_SKEW = 0.1  # of an estimate: it moves a one-sided error rate of 5% by about a point


@dataclass(frozen=True)
class Spread:
    """An estimate's variance, with what the two allowances need."""

    variance: Floats
    df: Floats
    step: Floats  # how far one more unit could move the estimate
    slope: Floats  # how fast the variance grows as the true value lies above the estimate

    @property
    def floored(self) -> Floats:
        """The variance plus a squared step, which fades out as the variance nears 25 of them; at least 3 of them."""
        fade = np.maximum(1 - ratio(self.variance, FEW_DISAGREEMENTS * self.step**2, otherwise=1), 0)
        return np.maximum(self.variance + fade * self.step**2, 3 * self.step**2)

    @property
    def is_thin(self) -> Bools:
        return np.asarray((self.floored > self.variance) | (self.slope != 0))

    def variance_at(self, shift: Floats) -> Floats:
        """Return the variance if the true value lies `shift` above the estimate. Interval and test both use it."""
        return np.maximum(self.floored, self.variance + self.slope * shift)

    def around(self, estimate: Floats, confidence_level: float) -> Interval:
        """Return the values within t standard errors, each judged by its own variance, as in Wilson's interval."""
        t = student_quantile(confidence_level, self.df)
        drift = t**2 * self.slope / 2
        skewed, floored = np.sqrt(t**2 * self.variance + drift**2), t * np.sqrt(self.floored)
        return estimate - np.maximum(skewed - drift, floored), estimate + np.maximum(skewed + drift, floored)

    def pvalue(self, estimate: Floats) -> Floats:
        """Return the p-value of a true value of zero: the level at which the interval reaches it."""
        return student(self.statistic(estimate), self.df).pvalue

    def statistic(self, estimate: Floats) -> Floats:
        """Return Student's t of a true value of zero."""
        return np.where(np.isnan(estimate), np.nan, ratio(estimate, np.sqrt(self.variance_at(-estimate)), otherwise=0))


def notable_skew(shares: Floats, repeats: Floats | float = 1.0) -> float:
    """Return the least Σu³ / (Σu²)^1.5 that matters, and is three standard errors beyond that of normal data."""
    sixths, squares = (np.sum(repeats * shares**power) for power in (6, 2))
    return max(SLIGHT_SKEW, 3 * float(np.sqrt(6 * ratio(sixths, squares**3, otherwise=0))))


def variance_slope(cubes: Floats, variance: Floats, notable: float) -> Floats:
    """Return Σu³ / Σu², or zero where the skew is slight. For a share p of n it is Wilson's (1 − 2p) / n."""
    return np.where(np.abs(cubes) > notable * variance**1.5, ratio(cubes, variance, otherwise=0), 0.0)
