"""The evidence on each kind of criterion: a margin, a relative margin, or a bar.

A relative gain has the influences of a ratio, and a bar is a baseline without noise. So each is the same `Evidence`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from discordant.stats.arrays import floats
from discordant.stats.evidence import Evidence
from discordant.stats.gate import Basis, Criterion, Measured
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.columns import ScoreRange
from discordant.stats.metrics.sums import MeanMetric
from discordant.stats.paired.base import PairedMethod
from discordant.stats.paired.inputs import MethodInputs
from discordant.stats.paired.jackknife import Jackknife
from discordant.stats.paired.observed import Observed, observe_influences, weigh
from discordant.stats.paired.quantile import OrderStatistics
from discordant.stats.paired.runs import RepeatedRuns
from discordant.stats.tails import student_quantile

BAR_LEVEL = 0.9  # of the model's own interval, from which a bar takes its allowances


def against_baseline(
    criterion: Criterion,
    basis: Basis,
    inputs: MethodInputs,
    method: PairedMethod,
    pair: tuple[int, int],
    widest: float,
    max_loss: float | None,
) -> Measured:
    """Measure a candidate against its baseline. `widest` and `max_loss` are as for `weigh`."""
    if isinstance(method, OrderStatistics):
        return method.measure(criterion, basis, pair)
    measured = weigh(criterion, basis, method.observe(*pair), method.metric, widest, max_loss)
    if not criterion.relative:
        return measured
    influences = inputs.influences
    on_candidate, on_baseline = influences.influence[list(pair)]

    def total(ratio: float, power: int, baseline_power: int) -> float:
        return float((on_candidate - ratio * on_baseline) ** power @ (influences.repeats * on_baseline**baseline_power))

    absolute = measured.evidence._replace(df=min(measured.evidence.df, influences.df))
    estimates, runs = influences.estimates[list(pair)].tolist(), [_run_variance(method, model) for model in pair]
    return measured._replace(evidence=relative(absolute, criterion, method.metric, estimates, total, runs))


def relative(
    absolute: Evidence[float],
    criterion: Criterion,
    metric: BaseMetric,
    estimates: Sequence[float],
    total: Callable[[float, int, int], float],
    run_variances: Sequence[float] = (0, 0),
) -> Evidence[float]:
    """Return the evidence on the gain as a share of the baseline's figure.

    `total(R, i, j)` is Σ(u_candidate − R·u_baseline)^i · u_baseline^j over the units' influences u.
    """
    candidate, baseline = estimates
    if not abs(baseline) > 0:
        return Evidence(math.nan, math.nan)
    sign, size, ratio = criterion.sign, abs(baseline), candidate / baseline
    runs_of_candidate, runs_of_baseline = (variance / size**2 for variance in run_variances)
    run_variance = runs_of_candidate + ratio**2 * runs_of_baseline
    never_negative = metric.bounds[0] >= 0
    return Evidence(
        gain=absolute.gain / size,
        variance=total(ratio, 2, 0) / size**2 + run_variance,
        run_variance=run_variance,
        df=absolute.df,
        cubes=sign * total(ratio, 3, 0) / size**3,
        heavy_units=absolute.heavy_units,
        heavy_share=absolute.heavy_share,
        # Where a gain is demanded, the baseline's part of a loss counts for that much more.
        max_loss=absolute.max_loss * max(1, 1 - sign * criterion.margin) / size,
        max_gain=absolute.max_gain / size,
        lowest=-1 if never_negative and sign > 0 else -math.inf,
        highest=1 if never_negative and sign < 0 else math.inf,
        baseline_variance=total(ratio, 0, 2) / size**2 + runs_of_baseline,
        baseline_covariance=sign * (total(ratio, 1, 1) / baseline - candidate * runs_of_baseline) / size,
    )


def against_bar(
    criterion: Criterion, basis: Basis, inputs: MethodInputs, method: PairedMethod, model: int, max_loss: float | None
) -> Measured:
    """Measure a model against a bar. A unit's loss is by how much it misses that."""
    if isinstance(method, OrderStatistics):
        return method.measure(criterion, basis, (model,))
    metric, influences, bar = method.metric, inputs.influences, criterion.bar
    assert bar is not None
    estimate, influence = influences.estimates[model], influences.influence[model]
    leverage = None if influences.leverage is None else influences.leverage[[model, model]]
    pair = replace(
        influences, estimates=floats([estimate, bar]), influence=np.stack([influence, 0 * influence]), leverage=leverage
    )
    observed, run_variance = observe_influences(metric, pair, 0, 1), _run_variance(method, model)
    variance, df = observed.variance + run_variance, observed.df
    if isinstance(method, Jackknife):
        df = float(influences.of_models(method.model_df())[model])
        if not isinstance(metric, MeanMetric):  # a bias or a rare class doesn't cancel here, as it does in a pair
            reach = max(abs(limit[model] - estimate) for limit in method.model_interval(BAR_LEVEL))
            variance = max(variance, float(reach / student_quantile(BAR_LEVEL, df)) ** 2)
    observed = replace(observed, variance=variance, run_variance=run_variance, df=df)
    return weigh_against_bar(criterion, basis, observed, metric, max_loss)


def weigh_against_bar(
    criterion: Criterion, basis: Basis, observed: Observed, metric: BaseMetric, max_loss: float | None
) -> Measured:
    """Return the evidence as `weigh` does, where the metric's bounds say by how much a unit can miss the bar."""
    bar = criterion.bar or 0
    lowest, highest = sorted(criterion.sign * (bound - bar) for bound in _known_bounds(metric, bar))
    measured = weigh(criterion, basis, observed, metric, -lowest, max_loss)
    max_gain = highest if math.isfinite(highest) else max(observed.best_unit, 0)
    return measured._replace(evidence=measured.evidence._replace(highest=highest, max_gain=max_gain))


def _known_bounds(metric: BaseMetric, bar: float) -> tuple[float, float]:
    """Return the metric's bounds. Those of a score were only judged by its values, which a bar may refute."""
    low, high = metric.bounds
    if isinstance(metric, ScoreRange) and not low < bar < high:
        return -math.inf, math.inf
    return low, high


def _run_variance(method: PairedMethod, model: int) -> float:
    return float(method.spread.added[model]) if isinstance(method, RepeatedRuns) else 0.0
