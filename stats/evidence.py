"""What the samples show of one check of a gate, and the confidence limits that follow from it.

A gain is the candidate's figure less the baseline's, signed so that more is better. The lower limit decides a pass. It
is the lowest of Student's t limit, the limit of `unseen.py` and, in a pool, the limit over nights of `sequential.py`.

Independent right-or-wrong samples with 25 disagreements or more get Tango's limits in place of the first two. The
combination is our own, and `docs/gate.md` has the formulas.

Source, for a relative gain: Fieller (1954), "Some problems in interval estimation".
"""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats, Interval, floats, ratio
from discordant.stats.bisection import furthest
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.stats.power import POWER
from discordant.stats.proportions import tango_at
from discordant.stats.sequential import level_of_look, t_sequence_half_width
from discordant.stats.unseen import unseen_share, worst_shortfall

Value = TypeVar("Value")

WEEK = 7  # days that a pool must span to pass, since weekdays and weekends often differ
MOST_GROWTH = 1e6
ZERO: Any = 0.0
INFINITY: Any = np.inf


class Evidence(NamedTuple, Generic[Value]):
    """The figures of one check or, as arrays, of several."""

    gain: Value  # NaN where the metric is undefined
    variance: Value
    run_variance: Value = ZERO  # the part of the variance that more samples don't shrink
    df: Value = INFINITY
    cubes: Value = ZERO  # the sum of the cubes of the units' influences on the gain
    heavy_units: Value = ZERO + 1  # their number; see `unseen.heavy_units`
    heavy_share: Value = ZERO
    max_loss: Value = ZERO  # the most that a unit is taken to lose
    max_gain: Value = ZERO  # the most that a unit was seen to gain, or 0
    # The gain if the heavy units did their worst, and their best; and the variance that is left then.
    lowest: Value = -INFINITY
    highest: Value = INFINITY
    light_variance: Value = ZERO
    # Of independent samples that are right or wrong: those that only the candidate, or only the baseline, got right.
    wins: Value = ZERO
    losses: Value = ZERO
    # Of a pool. `nights` is 0 for any other check.
    nights: Value = ZERO
    days: Value = ZERO  # from its first night to its last
    growth: Value = ZERO  # where one looks again and again: the samples over those of the first look
    night_deviation: Value = ZERO
    # Of a gain that is a share of the baseline's figure: that figure's relative variance, and its covariance with it.
    baseline_variance: Value = ZERO
    baseline_covariance: Value = ZERO

    def over_nights_of(self, other: "Evidence[Value]") -> "Evidence[Value]":
        """Return this evidence with the other's figures on the nights of a pool."""
        return self._replace(
            nights=other.nights, days=other.days, growth=other.growth, night_deviation=other.night_deviation
        )


def stack(rows: Sequence[Evidence[float]]) -> Evidence[Floats]:
    """Return the evidence of several checks as arrays."""
    return Evidence(*floats(rows).reshape(len(rows), len(Evidence._fields)).T)


def limits(evidence: Evidence[Floats], alpha: Floats) -> Interval:
    """Return the lower and the upper limit of each gain. Each holds with confidence 1 − `alpha`."""
    gain, pooled = evidence.gain, evidence.nights > 0
    level = np.where(
        evidence.growth > 0, level_of_look(alpha, np.where(evidence.growth > 0, evidence.growth, 1)), alpha
    )
    low, high = _limits_over_samples(evidence, level)
    between_nights = t_sequence_half_width(evidence.night_deviation, np.maximum(evidence.nights, 1), alpha)
    low = np.where(pooled, np.minimum(low, gain - between_nights), low)
    high = np.where(pooled, np.maximum(high, gain + between_nights), high)
    return np.where(pooled & (evidence.days < WEEK), gain - np.inf, low), high


def _limits_over_samples(evidence: Evidence[Floats], level: Floats) -> Interval:
    gain, variance, units, share = evidence.gain, evidence.variance, evidence.heavy_units, evidence.heavy_share
    t = -special.stdtrit(evidence.df, level)
    below = worst_shortfall(variance, evidence.cubes, units, share * np.maximum(evidence.max_loss + gain, 0), level)
    # A fail needn't rule out rare gains, so the unit that is added above is only as good as the best that was seen.
    above = worst_shortfall(variance, -evidence.cubes, units, share * np.maximum(evidence.max_gain - gain, 0), level)
    (down, up), light = _fieller(evidence, t), t * np.sqrt(evidence.light_variance)
    low = np.maximum(gain - np.maximum(below, down), np.minimum(evidence.lowest - light, gain))
    high = np.minimum(gain + np.maximum(above, up), np.maximum(evidence.highest + light, gain))
    if (many := evidence.wins + evidence.losses >= FEW_DISAGREEMENTS).any():
        z = -special.ndtri(level[many])
        low[many], high[many] = tango_at(evidence.wins[many], evidence.losses[many], units[many], z)
    return low, high


def _fieller(evidence: Evidence[Floats], t: Floats) -> Interval:
    """Return how far Fieller's limits lie below and above a relative gain. For any other gain they are Student's."""
    # They are the roots of δ² = t²·(variance − 2δ·covariance + δ²·baseline_variance).
    lead, drift = 1 - t**2 * evidence.baseline_variance, t**2 * evidence.baseline_covariance
    root = t * np.sqrt(np.maximum(drift * evidence.baseline_covariance + lead * evidence.variance, 0))
    down, up = (np.where(lead <= 0, np.inf, ratio(root + side * drift, lead)) for side in (1, -1))
    return down, up


def unseen_loss(evidence: Evidence[Floats], alpha: Floats) -> Floats:
    """Return the loss that so few units can't rule out, even between models that agree on all of them."""
    return floats(evidence.max_loss * evidence.heavy_share * unseen_share(evidence.heavy_units, alpha))


def growth_to_settle(evidence: Evidence[Floats], margin: Floats, to_pass: Floats, to_fail: Floats) -> Floats:
    """Return the factor by which the units must grow for a verdict, if the gain is truly the one measured.

    `to_pass` and `to_fail` are the levels of the two verdicts. A single look then decides four times in five. The
    factor is NaN where no growth would do, as for a gain on the margin or for noisy runs.
    """

    def is_settled(growth: Floats) -> Floats:
        grown, passing = _grown(evidence, growth), evidence.gain > -margin
        low, high = limits(grown, np.where(passing, to_pass, to_fail))
        luck = np.where(evidence.growth > 0, 0, special.ndtri(POWER) * np.sqrt(grown.variance))
        return np.where(passing, low - luck > -margin, high + luck < -margin)

    most = np.full(len(margin), MOST_GROWTH)
    least = np.exp(furthest(lambda log_growth: is_settled(np.exp(log_growth)), np.log(most), 0, halvings=20))
    return np.where(is_settled(most), least, np.nan)


def _grown(evidence: Evidence[Floats], growth: Floats) -> Evidence[Floats]:
    return evidence._replace(
        variance=(evidence.variance - evidence.run_variance) / growth + evidence.run_variance,
        df=np.where(evidence.run_variance > 0, evidence.df, (evidence.df + 1) * growth - 1),
        cubes=evidence.cubes / growth**2,
        heavy_units=evidence.heavy_units * growth,
        light_variance=evidence.light_variance / growth,
        wins=0 * growth,  # Tango's limits are all but the same, and far slower to find
        losses=0 * growth,
        nights=evidence.nights * growth,
        days=evidence.days * growth,
        growth=evidence.growth * growth,
        baseline_variance=evidence.baseline_variance / growth,
        baseline_covariance=evidence.baseline_covariance / growth,
    )
