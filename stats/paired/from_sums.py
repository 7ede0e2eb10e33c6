"""What the gate observes of a pair, from its `pair_sums`. It is the paired method's own, with no random groups.

Samples with the same truth and answers have the same influence, so the jackknife leaves out one of each kind.
"""

from dataclasses import replace

import numpy as np

from discordant.stats.arrays import Floats, floats
from discordant.stats.gate import Measured
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.pair_sums import AnswerCounts, ScoreSums
from discordant.stats.paired.criteria import relative, weigh_against_bar
from discordant.stats.paired.observed import Observed, observe_counts, weigh
from discordant.stats.paired.rare_classes import FEW_SAMPLES
from discordant.stats.unseen import SELECTION_LEVEL, unseen_share


class _CountedSamples(Samples):
    """Samples whose `weights` say how often each occurs. So for all powers of its own weight, each has 1."""

    def class_sums(self, weights: Floats | None) -> Floats:
        return super().class_sums(self.weights)


def from_sums(check: Measured, metric: BaseMetric, classes: Classes, max_loss: float | None) -> Measured | None:
    """Return the check as its sums give it, or None if it takes the samples themselves."""
    sums, asked = check.sums, check.criterion
    if isinstance(sums, ScoreSums):
        samples, metric = sums.samples, replace(metric, largest_value=sums.largest_value)
        found = _observe_scores(sums, metric, asked.bar) if samples > 1 else None
    elif sums:
        samples, found = sum(sums.counts), _observe_answers(sums, metric, classes)
    if not sums or not found:
        return None
    estimates, observed = found
    basis = replace(check.basis, samples=samples, estimates=estimates, assumed_loss=None, larger_loss=None)
    if asked.bar is not None:
        return weigh_against_bar(asked, basis, observed, metric, max_loss)._replace(sums=sums)
    _, basis, evidence, *_ = weigh(asked, basis, observed, metric, metric.widest_gap(classes), max_loss)
    if asked.relative:
        assert isinstance(sums, ScoreSums)
        evidence = relative(evidence._replace(df=samples - 1), asked, metric, estimates, sums.influence_total)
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


def _observe_answers(
    sums: AnswerCounts, metric: BaseMetric, classes: Classes
) -> tuple[tuple[float, float], Observed] | None:
    counts, kinds = floats(sums.counts), len(sums.counts)
    truth, *answers = np.unravel_index(sums.cells * 2, (sums.width,) * 3)
    # One sample of each kind is a group of its own. All the rest are the last group.
    group, weights = np.minimum(np.arange(2 * kinds), kinds), np.append(np.ones(kinds), counts - 1)
    sizes = floats(np.bincount(group))
    pair = [metric.measure(_CountedSamples(group, sizes, classes, weights, truth, label)) for label in answers]
    estimates = pair[0].estimate, pair[1].estimate
    if not np.isfinite(estimates).all():
        return None
    shifts = floats([measured.drift - measured.influence[:kinds] for measured in pair])
    influence = np.average(shifts, axis=1, weights=counts, keepdims=True) - shifts

    leverage = np.array([measured.leverage for measured in pair]).max(axis=0)[:kinds]
    order = np.argsort(-leverage, kind="stable")
    units, shares = np.cumsum(counts[order]), np.cumsum((counts * leverage)[order])
    last = np.argmax(shares * unseen_share(units, SELECTION_LEVEL))  # as in `heavy_units`
    if units[last] <= FEW_SAMPLES or not shares[last]:  # `rare_classes.py` goes by single samples
        return None
    gain, gaps = metric.sign * (estimates[0] - estimates[1]), metric.sign * (influence[0] - influence[1])
    per_unit = float(units[last] / shares[last])
    return estimates, Observed(
        gain=gain,
        variance=float(np.sum(counts * gaps**2)),
        df=float(counts.sum()) - 1,
        cubes=float(np.sum(counts * gaps**3)),
        heavy_units=float(units[last]),
        heavy_share=float(shares[last]),
        worst_unit=gain + float(gaps.min()) * (per_unit - 1),
        best_unit=gain + float(gaps.max()) * (per_unit - 1),
        largest_deviation=float(np.abs(influence).max()) * per_unit,
    )
