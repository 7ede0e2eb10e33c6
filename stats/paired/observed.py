"""The gate's evidence, from what a paired method saw of a candidate and its baseline.

The limit of `unseen.py` needs the most that one unit can lose. That is the metric's range or the user's bound; where
there is neither, our own rule takes it from the largest gap seen.

Source, for why some bound is needed: Bahadur and Savage (1956), "The nonexistence of certain statistical procedures in
nonparametric problems".
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from discordant.stats.evidence import Evidence
from discordant.stats.gate import Basis, Criterion, Measured
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.columns import ScoreRange
from discordant.stats.metrics.sums import MeanMetric
from discordant.stats.paired.inputs import Influences
from discordant.stats.paired.rare_classes import Reach

# Where a metric has no bound, a unit is taken to lose at most this many times the largest gap that was seen. No bound
# that is taken from the data holds for all data (Bahadur and Savage, 1956), so the verdict states it.
UNSEEN_FACTOR = 1.5


@dataclass(frozen=True)
class Observed:
    """A pair's figures, signed so that more is better for the candidate. `Evidence` explains most."""

    gain: float
    variance: float
    df: float
    cubes: float
    heavy_units: float
    heavy_share: float
    # The extreme gains of a unit, as large as they would be on a heavy one with the same influence.
    worst_unit: float
    best_unit: float
    certain_loss: float = 0  # that some unit was seen to have
    largest_deviation: float = 0  # the furthest that a unit lies from its own model's figure
    run_variance: float = 0
    wins: int = 0
    losses: int = 0
    reach: Reach | None = None  # of candidate − baseline, in a metric of which more is better


def observe_counts(wins: int, losses: int, samples: int) -> Observed:
    """Observe independent samples that are each right or wrong."""
    gain = (wins - losses) / samples
    counts, centred = np.array([wins, losses, samples - wins - losses]), np.array([1, -1, 0]) - gain
    variance, cubes = (float(counts @ (centred / samples) ** power) for power in (2, 3))
    df = np.inf if samples > 1 else 0
    return Observed(gain, variance, df, cubes, samples, 1, -(losses > 0), wins > 0, wins=wins, losses=losses)


def observe_influences(metric: BaseMetric, influences: Influences, candidate: int, baseline: int) -> Observed:
    """Observe any metric by its influences. The method may then refine the variance and its degrees of freedom."""
    pair = np.array([candidate, baseline])
    gain = metric.sign * influences.difference(pair[:1], pair[1:]).item()
    gaps = metric.sign * (influences.influence[candidate] - influences.influence[baseline])
    units, share, _ = influences.heavy_units(pair)
    per_unit = units / share if share else 0.0
    worst_unit = gain + float(gaps.min()) * (per_unit - 1)
    # A group's influence is that of several units together.
    certain_loss = -worst_unit if influences.groups == influences.units else 0.0
    if isinstance(metric, MeanMetric) and influences.is_one_stratum:  # then each group's own gain follows exactly
        counted = influences.shares > 0
        certain_loss = -float(np.min(gain + gaps[counted] * (1 / influences.shares[counted] - 1)))
    return Observed(
        gain=gain,
        variance=float(gaps @ (influences.repeats * gaps)),
        df=influences.df,
        cubes=float(gaps**2 @ (influences.repeats * gaps)),
        heavy_units=units,
        heavy_share=share,
        worst_unit=worst_unit,
        best_unit=gain + float(gaps.max()) * (per_unit - 1),
        certain_loss=certain_loss,
        largest_deviation=float(influences.largest[pair].max()) * per_unit,
    )


def weigh(
    criterion: Criterion, basis: Basis, observed: Observed, metric: BaseMetric, widest: float, max_loss: float | None
) -> Measured:
    """Settle the most that a unit can lose, and return the check's evidence.

    `widest` is the metric's range, and `max_loss` the user's own bound, which counts unless the samples refute it.
    """
    if isinstance(metric, ScoreRange) and max_loss is not None and max_loss > widest:
        # A score's range was only judged by its values, and the user knows it to be wider.
        widest, observed = math.inf, replace(observed, wins=0, losses=0, reach=None)
    largest_gap = max(-observed.worst_unit, observed.best_unit) or observed.largest_deviation
    bound = widest if math.isfinite(widest) else max(UNSEEN_FACTOR * largest_gap, metric.largest_value)
    # A sample that is right or wrong can only lose all.
    certain = 1.0 if basis.right_or_wrong and not basis.clusters and basis.runs == 1 else observed.certain_loss
    certain = min(certain, widest)
    if max_loss is not None and certain > max_loss * (1 + 1e-9):
        basis = replace(basis, larger_loss=certain)
    elif max_loss is not None:
        bound = min(max_loss, widest)
    if bound < widest:
        basis = replace(basis, assumed_loss=bound)

    reach = observed.reach
    evidence = Evidence[float](
        gain=observed.gain,
        variance=observed.variance,
        run_variance=observed.run_variance,
        df=observed.df,
        cubes=observed.cubes,
        heavy_units=observed.heavy_units,
        heavy_share=observed.heavy_share,
        max_loss=bound,
        max_gain=min(max(observed.best_unit, 0), widest),
        lowest=reach.lowest.item() if reach else -widest,
        highest=reach.highest.item() if reach else widest,
        light_variance=reach.variance.item() + observed.run_variance if reach else 0,
        wins=observed.wins,
        losses=observed.losses,
    )
    return Measured(criterion, basis, evidence)
