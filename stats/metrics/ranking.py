"""Metrics of how well scores rank one class above the rest. A higher score always means that class.

They are no functions of sums, but take one pass over the sorted scores, which gives each sample's influence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Ints, count_keys, floats, ratio, sort_order, take
from discordant.stats.metrics.base import Kind, Measurement, Metric, MetricError, Needs, Thinnest
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.resampling import snap


@dataclass(frozen=True)
class Ranking:
    """Samples from the highest score down, cut into levels at which the mix of classes can change a metric.

    Tied scores share a level, and so do negatives that no positive comes between, unless every threshold is asked for.
    """

    order: Ints
    positive: Bools  # in that order, as is `weights`
    weights: Floats | None
    starts: Ints  # of the levels
    positives: Floats  # the weight at each level
    negatives: Floats

    def by_sample(self, if_positive: Floats, if_negative: Floats) -> Floats:
        """A value for each sample, from those of its level."""
        sizes = np.diff(self.starts, append=len(self.order))
        values = np.repeat(if_negative, sizes)
        places = np.flatnonzero(self.positive)
        values[places] = np.repeat(if_positive, np.add.reduceat(self.positive, self.starts, dtype=np.int64))
        return values

    def influence(self, if_positive: Floats, if_negative: Floats) -> Floats:
        """Each sample's jackknife influence on a mean within its class, from how far its value lies from that mean."""
        counts = np.count_nonzero(self.positive), np.count_nonzero(~self.positive)
        totals = self.positives.sum(), self.negatives.sum()
        if self.weights is None:
            scales = ratio(1, np.sqrt(floats(counts) * (floats(counts) - 1)), otherwise=0)
            return self.by_sample(if_positive * scales[0], if_negative * scales[1])
        shrink = np.sqrt(1 - 1 / floats(counts))
        rest = np.where(self.positive, *totals) - self.weights
        return self.by_sample(if_positive * shrink[0], if_negative * shrink[1]) * ratio(self.weights, rest, 0)

    def smaller_side(self) -> float:
        """The positives, or the negatives if they are fewer. With weights, how many of equal weight they are worth."""
        totals = floats([self.positives.sum(), self.negatives.sum()])
        if self.weights is None:
            return float(totals.min())
        negatives, positives = np.bincount(self.positive, self.weights**2)
        return float(np.min(totals**2 / [positives, negatives]))


def rank(scores: Floats, positive: Bools, weights: Floats | None, every_threshold: bool = False) -> Ranking:
    bits = (floats(scores) + 0.0).view(np.int64)  # adding zero makes -0.0 tie with 0.0
    keys = (bits ^ (~(bits >> 63) & np.iinfo(np.int64).max)).view(np.uint64)  # fall as the scores rise
    order = sort_order(keys)
    keys, positive = take(keys, order), take(positive, order)
    opens = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=opens[1:])
    if not every_threshold:
        alone = opens & ~positive  # negatives that tie with nothing
        alone[:-1] &= opens[1:]
        opens[1:] &= ~(alone[1:] & alone[:-1])
    starts = np.flatnonzero(opens)
    if weights is None:
        positives = floats(np.add.reduceat(positive, starts, dtype=np.int64))
        return Ranking(order, positive, None, starts, positives, np.diff(starts, append=len(keys)) - positives)
    weights = take(weights, order)
    positives, negatives = (np.add.reduceat(weights * side, starts) for side in (positive, ~positive))
    return Ranking(order, positive, weights, starts, positives, negatives)


def ranked_classes(samples: Samples) -> list[int]:
    """The classes that are each held against the rest: the positive one of two or of a single column, else all."""
    classes = samples.classes
    if classes.positive is not None and (samples.probabilities.shape[1] == 1 or classes.count == 2):
        return [classes.positive]
    return np.flatnonzero(np.bincount(samples.true_label, samples.weights)).tolist()


def class_scores(samples: Samples, code: int) -> Floats:
    return samples.probabilities[:, code if samples.probabilities.shape[1] > 1 else 0]


def _rank_class(samples: Samples, code: int, every_threshold: bool) -> tuple[Ranking, Ints]:
    ranking = rank(class_scores(samples, code), samples.true_label == code, samples.weights, every_threshold)
    return ranking, take(samples.group, ranking.order)


def _against_the_rest(classes: Classes) -> str | None:
    if classes.count <= 2:
        return None
    return "Metrics of ranking hold a class against the rest, and average over the classes that have a column."


@dataclass(frozen=True, kw_only=True)
class RankMetric(Metric):
    """`of_class` gives one class's estimate, and each sample's influence and mark, in the ranking's order."""

    needs: Needs = Needs(Kind.LABEL, Kind.RANKING)
    percent: bool = False
    counts_missing: bool = False
    undefined_when: str = "the truth has only one class"
    note: Callable[[Classes], str | None] = _against_the_rest
    of_class: Callable[[Ranking], tuple[float, Floats, Array]]
    every_threshold: bool = False
    has_delong_test: bool = False
    of_ranks: bool = True
    room: Callable[[float], float] = lambda _: (
        1.0
    )  # at this estimate, the share of a whole step's variance to allow for

    def measure(self, samples: Samples) -> Measurement:
        codes, groups = ranked_classes(samples), len(samples.sizes)
        estimate, (influence, marks) = 0.0, np.zeros((2, groups))
        thinnest = Thinnest()
        # Holding the rankings of many classes for another metric would take as many copies of the samples.
        rank_class = partial(samples.shared, _rank_class) if len(codes) == 1 else partial(_rank_class, samples)
        for code in codes:
            ranking, group = rank_class(code, self.every_threshold)
            if not (ranking.positives.any() and ranking.negatives.any()):
                codes = []
                break
            own, own_influence, own_marks = self.of_class(ranking)
            estimate += own / len(codes)
            influence += count_keys(group, groups, own_influence) / len(codes)
            marks += count_keys(group, groups, own_marks)
            size = ranking.smaller_side()
            step = max(self.room(own), 1 / size) ** 0.5 / size / len(codes)
            thinnest = Thinnest(max(step, thinnest.step), min(size, thinnest.samples))
        if not codes:
            estimate, influence = np.nan, np.zeros(groups)
        # The bootstrap resamples the influences, which to first order is the same as ranking each resample anew.
        sizes = samples.group_weights
        pseudo_sums = snap((np.nan_to_num(estimate) - influence.sum()) * sizes + influence * sizes.sum())
        return Measurement(estimate, influence, marks, [pseudo_sums[:, None], sizes[:, None] * bool(codes)], thinnest)

    def value(self, *totals: Floats) -> Floats:
        return np.clip(ratio(totals[0][..., 0], totals[1][..., 0]), *self.bounds)


def _midpoints(weights: Floats) -> Floats:
    """The share of the weight above each level, with half of the level's own."""
    return floats((np.cumsum(weights) - weights / 2) / weights.sum())


def _placements(ranking: Ranking) -> tuple[Floats, Floats]:
    """For a positive and for a negative at each level, the share of the other class on its right side."""
    return 1 - _midpoints(ranking.negatives), _midpoints(ranking.positives)


def _roc_auc(ranking: Ranking) -> tuple[float, Floats, Array]:
    """The squares of these influences add up to DeLong's variance."""
    of_positive, of_negative = _placements(ranking)
    auc = float(ranking.positives @ of_positive / ranking.positives.sum())
    influence = ranking.influence(of_positive - auc, of_negative - auc)
    return auc, influence, ranking.by_sample(of_positive, of_negative)


def _average_precision(ranking: Ranking) -> tuple[float, Floats, Array]:
    """Every leave-one-out value follows from running sums. With weights, the least weight is left out and scaled up."""
    positives, weights = ranking.positives, ranking.weights
    unit = 1.0 if weights is None else float(weights[weights > 0].min())
    found, flagged, total = np.cumsum(positives), np.cumsum(positives + ranking.negatives), positives.sum()
    precision = ratio(found, flagged, otherwise=0)
    estimate = float(positives @ precision / total)

    # Leaving a sample out changes the precision at its own level and at every later one.
    def from_here_on(changes: Floats) -> Floats:
        return floats(np.cumsum((positives * changes)[::-1])[::-1] / unit)

    without_positive = ratio(found - unit, flagged - unit, otherwise=0)
    without_negative = ratio(found, flagged - unit, otherwise=0)
    if_positive = without_positive - estimate + from_here_on(precision - without_positive)
    if_negative = from_here_on(precision - without_negative) * (ranking.negatives.sum() - unit) / total
    influence = ranking.influence(if_positive, if_negative)
    return estimate, influence, ranking.by_sample(*_placements(ranking))


def _recall_at_fpr(rate: float, ranking: Ranking) -> tuple[float, Floats, Array]:
    """The most recall of any threshold within the rate. The negatives set that threshold, so they add noise too."""
    recall = np.append(0, np.cumsum(ranking.positives) / ranking.positives.sum())
    fpr = np.append(0, np.cumsum(ranking.negatives) / ranking.negatives.sum())
    cut = int(np.searchsorted(fpr, rate * (1 + 1e-12), side="right")) - 1
    above = floats(np.arange(len(ranking.starts)) < cut)
    # The slope of the ROC curve, over two standard errors of the false positives either way.
    weights = np.ones(1) if ranking.weights is None else ranking.weights[~ranking.positive]
    n_negatives = ranking.negatives.sum() * weights.sum() / np.sum(weights**2)
    reach = 2 * np.sqrt(max(rate * n_negatives, 1)) / n_negatives
    window = np.clip([rate - reach, rate + reach], 0, 1)
    slope = float(np.ptp(np.interp(window, fpr, recall)) / np.ptp(window))
    influence = ranking.influence(above - recall[cut], -slope * (above - fpr[cut]))
    return float(recall[cut]), influence, ranking.by_sample(above, -np.pi * above)


def recall_at_fpr(parameter: str) -> Metric:
    try:
        rate = float(parameter)
    except ValueError:
        rate = np.nan
    if not 0 < rate < 1:
        raise MetricError(
            "recall_at_fpr needs a false-positive rate between 0 and 1.", "For 1%, write recall_at_fpr@0.01."
        )
    return RankMetric(
        name=f"recall_at_fpr@{parameter}",
        title=f"recall at {100 * rate:g}% false positives",
        percent=True,
        of_class=partial(_recall_at_fpr, rate),
        every_threshold=True,
    )


METRICS = [
    RankMetric(
        name="roc_auc",
        title="ROC AUC",
        of_class=_roc_auc,
        has_delong_test=True,
        room=lambda auc: 1 - auc,
        fewest_samples=50,
    ),
    RankMetric(name="average_precision", title="average precision", of_class=_average_precision),
]
FAMILIES = {"recall_at_fpr": recall_at_fpr}
