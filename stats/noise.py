"""Planning from a pilot's noise, on any metric: what more samples, and more trials of each, would detect.

The variance of a difference has a part that samples shrink, one that trials shrink, and one that both do. A trial is an
attempt at each sample, or a run of the model. The formulas are Student's, with the gate's allowance for unseen losses.

Source: Miller (2024), "Adding error bars to evals", for the parts of the variance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, log

from scipy import special

from discordant.stats.arrays import floats
from discordant.stats.bisection import furthest
from discordant.stats.unseen import worst_shortfall

MOST_GROWTH = 1e9


@dataclass(frozen=True)
class Noise:
    """The variance of a pilot's difference, in parts that add up."""

    of_samples: float
    of_both: float
    of_runs: float
    units: int
    run_df: float | None = None  # of the parts that runs shrink, if there are runs
    max_loss: float = 0  # of a unit

    def gap(self, alpha: float, power: float, growth: float = 1, more_trials: float = 1) -> float:
        """Return the smallest gap that shows, with `growth` times the units and `more_trials` times the trials."""
        variance, df = self._grown(growth, more_trials)
        return float((special.stdtrit(df, 1 - alpha / 2) + special.stdtrit(df, power)) * variance**0.5)

    def margin(self, alpha: float, power: float, growth: float = 1) -> float:
        """Return the smallest margin with which an equal model passes a gate."""
        variance, df = self._grown(growth, 1)
        unseen = float(worst_shortfall(*floats([variance, 0, self.units * growth, self.max_loss, alpha])))
        reach = max(float(special.stdtrit(df, 1 - alpha)) * variance**0.5, unseen)
        return float(reach + special.stdtrit(df, power) * variance**0.5)

    def growth_for(self, wanted: float, reached: Callable[[float], float]) -> float | None:
        """Return the growth of the units at which `reached` falls to `wanted`, or None if the runs' noise bars that."""
        if reached(MOST_GROWTH) > wanted:
            return None
        return exp(furthest(lambda growth: reached(exp(growth)) <= wanted, log(MOST_GROWTH), log(2 / self.units), 50))

    def _grown(self, growth: float, more_trials: float) -> tuple[float, float]:
        """Return the variance, and Satterthwaite's degrees of freedom."""
        of_samples, of_trials = self.of_samples / growth, (self.of_both / growth + self.of_runs) / more_trials
        variance, df = of_samples + of_trials, max(self.units * growth - 1, 1)
        if self.run_df and of_trials:
            df = min(variance**2 / (of_samples**2 / df + of_trials**2 / (self.run_df * more_trials)), df)
        return variance, df
