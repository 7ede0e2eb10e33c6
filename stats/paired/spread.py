"""An estimate's variance where few units carry it.

Then the variance is as much a matter of luck as the estimate, and the two err together: a test set that lacks a rare
loss looks both better and surer than it should. Two allowances make up for that, and both are exactly zero where many
units share the variance. They are our own, and serve the two-sided intervals; the gate has `unseen.py`.
"""

from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Bools, Floats, Interval, ratio
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.stats.tails import student, student_quantile

SLIGHT_SKEW = 0.1  # of an estimate: it moves a one-sided error rate of 5% by about a point


@dataclass(frozen=True)
class Spread:
    variance: Floats
    df: Floats
    step: Floats  # how far one more unit could move the estimate
    slope: Floats  # how fast the variance grows as the true value lies above the estimate

    @property
    def floored(self) -> Floats:
        """With a step that the test set may have missed, which fades as those seen near 25, and never under three."""
        fade = np.maximum(1 - ratio(self.variance, FEW_DISAGREEMENTS * self.step**2, otherwise=1), 0)
        return np.maximum(self.variance + fade * self.step**2, 3 * self.step**2)

    @property
    def is_thin(self) -> Bools:
        return np.asarray((self.floored > self.variance) | (self.slope != 0))

    def variance_at(self, shift: Floats) -> Floats:
        """If the true value lies `shift` above the estimate. The interval and the test both go by this."""
        return np.maximum(self.floored, self.variance + self.slope * shift)

    def around(self, estimate: Floats, confidence_level: float) -> Interval:
        """The values within t standard errors, each judged by its own variance, as in Wilson's interval."""
        t = student_quantile(confidence_level, self.df)
        drift = t**2 * self.slope / 2
        leaning, floored = np.sqrt(t**2 * self.variance + drift**2), t * np.sqrt(self.floored)
        return estimate - np.maximum(leaning - drift, floored), estimate + np.maximum(leaning + drift, floored)

    def pvalue(self, estimate: Floats) -> Floats:
        """Of a true value of zero: the level at which the interval reaches it."""
        return student(ratio(estimate, np.sqrt(self.variance_at(-estimate)), otherwise=0), self.df).pvalue


def notable_skew(shares: Floats) -> float:
    """The least Σu³ / (Σu²)^1.5 that matters, and that is three standard errors beyond the luck of normal data."""
    return max(SLIGHT_SKEW, 3 * float(np.sqrt(6 * ratio(np.sum(shares**6), np.sum(shares**2) ** 3, otherwise=0))))


def variance_slope(cubes: Floats, variance: Floats, notable: float) -> Floats:
    """Σu³ / Σu², or zero where the skew is slight. For a share p of n it is Wilson's (1 − 2p) / n."""
    return np.where(np.abs(cubes) > notable * variance**1.5, ratio(cubes, variance, otherwise=0), 0.0)
