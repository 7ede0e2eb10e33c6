"""How many samples a question needs, and how small a gap a test set can show.

`discordance` is the share of samples that exactly one of the two models gets right.

All formulas are normal approximations. That for a margin is our own adaptation of Connor's to Tango's interval.

Source: Connor (1987), "Sample size for testing differences in proportions for the paired-sample design".
"""

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats
from discordant.stats.bisection import furthest

POWER = 0.8


def samples_for_gap(gap: float, discordance: float, alpha: float, power: float = POWER, sides: int = 2) -> float:
    """Return the samples that detect a difference in accuracy of `gap` (Connor's formula)."""
    if not 0 < abs(gap) <= discordance <= 1:
        raise ValueError(f"gap is {gap}, but its size must be above 0 and at most the discordance, {discordance}")
    null, alternative = np.sqrt(discordance), np.sqrt(discordance - gap**2)
    return float((special.ndtri(1 - alpha / sides) * null + special.ndtri(power) * alternative) ** 2 / gap**2)


def detectable_gap(samples: float, discordance: float, alpha: float, power: float = POWER) -> float | None:
    """Return the smallest gap that `samples` detect; None if not even a total one would show.

    A gap can't exceed the discordance, so where the models hardly disagree, the discordance grows with the gap.
    """
    if samples_for_gap(1.0, 1.0, alpha, power) > samples:
        return None

    def shows(gap: Floats) -> bool:
        return samples_for_gap(float(gap), max(discordance, float(gap)), alpha, power) <= samples

    return float(furthest(shows, 1, 0, halvings=50))


def detectable_difference(standard_error: float, alpha: float, power: float = POWER) -> float:
    """Return the smallest gap that shows on any metric, from the standard error of its difference."""
    return float((special.ndtri(1 - alpha / 2) + special.ndtri(power)) * standard_error)


def fewest_units(margin: float, alpha: float) -> float:
    """Return the units that rule out a loss of `margin`, if the models agree on all: about 3/margin at 5%."""
    return float(np.log(alpha) / np.log1p(-margin))


def samples_for_margin(margin: float, discordance: float, alpha: float, power: float = POWER) -> float:
    """Return the samples that let an equally accurate model pass a gate with this `margin`.

    Tango's interval takes its variance from a model that is worse by the margin, which must disagree at least that
    often. With the discordance in its place, a promised power of 80% is as low as 53% where disagreements are rare.
    """
    w = discordance + 2 * margin
    at_margin = (np.sqrt(w**2 - 4 * discordance * margin * (1 + margin)) + w) / 2 - margin * (1 + margin)
    reach = special.ndtri(1 - alpha) * np.sqrt(at_margin) + special.ndtri(power) * np.sqrt(discordance)
    return max(float((reach / margin) ** 2), fewest_units(margin, alpha))
