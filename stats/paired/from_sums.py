"""A gate's check, from its `pair_sums`. It is the paired method's own, with no random groups."""

from dataclasses import replace

import numpy as np

from discordant.stats.arrays import floats
from discordant.stats.gate import Measured
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.samples import Classes
from discordant.stats.pair_sums import AnswerCounts, ScoreSums
from discordant.stats.paired.choose import SamplingDesign, choose_method
from discordant.stats.paired.counted import counted_inputs
from discordant.stats.paired.criteria import against_bar, against_baseline, relative, weigh_against_bar
from discordant.stats.paired.observed import Observed, observe_counts, weigh
from discordant.stats.paired.rare_classes import RareClasses


def from_sums(
    check: Measured, metric: BaseMetric, classes: Classes, max_loss: float | None, design: SamplingDesign, models: int
) -> Measured | None:
    """Return the check as its sums give it, or None if it takes the samples of all the `models`."""
    sums, asked = check.sums, check.criterion
    if not sums or (isinstance(sums, ScoreSums) and sums.samples < 2):
        return None
    metric, widest = replace(metric, largest_value=sums.largest_value), metric.widest_gap(classes)
    basis = replace(check.basis, assumed_loss=None, larger_loss=None)
    if isinstance(sums, AnswerCounts):
        inputs = counted_inputs(sums, metric, classes, basis.runs)
        if models > 2 and RareClasses.may_apply(metric, inputs.influences):  # that goes by every model's answers
            return None
        method = choose_method(metric, replace(design, averaged=not inputs.influences.is_one_stratum)).of(inputs)
        estimates = float(method.estimates[0]), float(method.estimates[1]) if asked.bar is None else asked.bar
        basis = replace(basis, samples=sum(sums.counts), estimates=estimates if np.isfinite(estimates).all() else None)
        if asked.bar is not None:
            return against_bar(asked, basis, inputs, method, 0, max_loss)._replace(sums=sums)
        return against_baseline(asked, basis, inputs, method, (0, 1), widest, max_loss)._replace(sums=sums)
    estimates, observed = _observe_scores(sums, metric, asked.bar)
    basis = replace(basis, samples=sums.samples, estimates=estimates)
    if asked.bar is not None:
        return weigh_against_bar(asked, basis, observed, metric, max_loss)._replace(sums=sums)
    _, basis, evidence, *_ = weigh(asked, basis, observed, metric, widest, max_loss)
    if asked.relative:
        evidence = relative(evidence._replace(df=sums.samples - 1), asked, metric, estimates, sums.influence_total)
    return Measured(asked, basis, evidence, sums=sums)


def _observe_scores(sums: ScoreSums, metric: BaseMetric, bar: float | None) -> tuple[tuple[float, float], Observed]:
    n, net, squares = sums.samples, metric.sign * sums.totals[2], sums.moment(2, 0)
    means = floats(sums.totals[:2]) / n
    estimates = float(means[0]), float(means[1]) if bar is None else bar
    if metric.binary and bar is None:
        differing = squares + net**2 / n
        return estimates, observe_counts(round((differing + net) / 2), round((differing - net) / 2), n)
    worst, best = sorted(metric.sign * extreme[2] for extreme in (sums.lowest, sums.highest))
    deviation = float(np.abs([sums.lowest[:2], sums.highest[:2]] - means).max()) * n / (n - 1)
    # A pair has the paired t's variance, and a bar the jackknife's.
    variance, cubes = squares / ((n if bar is None else n - 1) * (n - 1)), metric.sign * sums.influence_total(1, 3, 0)
    return estimates, Observed(net / n, variance, n - 1, cubes, n, 1, worst, best, -worst, deviation)
