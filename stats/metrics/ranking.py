"""Metrics of how well scores rank one class above the rest: ROC AUC, average precision and recall at a given FPR.

They are no functions of sums, so each sample's influence comes from a pass over the sorted scores. For AUC it is
DeLong's placement value, and for average precision the leave-one-out value. For recall it is the delta method's, with
our own estimate of the ROC curve's slope. A higher score always means the class.

Source: DeLong, DeLong and Clarke-Pearson (1988), "Comparing the areas under two or more correlated receiver operating
characteristic curves: a nonparametric approach".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from discordant.stats.arrays import Array, Floats, floats, ratio
from discordant.stats.metrics.base import BaseMetric, Kind, Measurement, MetricError, Needs, RarestClass, Tally
from discordant.stats.metrics.levels import LevelBatch, LevelValues, Ranking, SortedSpan, sort_span
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.resampling import snap

# One class's estimate, and for any batch how far each level lies from its class's mean, and its outcome hashes.
OfClass = tuple[float, Callable[[LevelBatch], tuple[LevelValues, LevelValues]]]


def support_of(samples: Samples) -> Floats:
    """Return the number, or the weight, of each class's true members."""
    return samples.class_sums(samples.weights)


def ranked_classes(classes: Classes, columns: int, support: Array) -> list[int]:
    """Return the classes that are held against the rest: the positive one of two or of one column, else all."""
    if classes.positive is not None and (columns == 1 or classes.count == 2):
        return [classes.positive]
    return np.flatnonzero(support).tolist()


def class_scores(samples: Samples, code: int) -> Floats:
    """Return each sample's score for one class."""
    return samples.probabilities[:, code if samples.probabilities.shape[1] > 1 else 0]


def _sorted_scores(samples: Samples, every_class: bool) -> Tally:
    """Return the sorted scores of each ranked class; with `every_class`, also of those that only other spans have."""
    columns, support = samples.probabilities.shape[1], support_of(samples)
    tally = {"columns": np.array([columns]), "support": support, "weights": samples.group_weights}
    for code in ranked_classes(samples.classes, columns, support + every_class):
        ordered = sort_span(class_scores(samples, code), samples.of_class(code), samples.weights, samples.group)
        tally |= {f"{code}/{name}": column for name, column in ordered.items()}
        tally[f"{code}/members"] = samples.sum_by_group(samples.of_class(code))
    return tally


def _against_the_rest(classes: Classes) -> str | None:
    if classes.count <= 2:
        return None
    return "Metrics of ranking hold a class against the rest, and average over the classes that have a column."


@dataclass(frozen=True, kw_only=True, eq=False)
class RankMetric(BaseMetric):
    """The mean, over the ranked classes, of a metric of one class's ranking."""

    needs: Needs = Needs(Kind.LABEL, Kind.RANKING)
    percent: bool = False
    counts_missing: bool = False
    undefined_when: str = "the truth has only one class"
    note: Callable[[Classes], str | None] = _against_the_rest
    of_class: Callable[[Ranking], OfClass]
    every_threshold: bool = False
    has_delong_test: bool = False
    of_ranks: bool = True

    def tally(self, samples: Samples) -> Tally:
        return samples.shared(_sorted_scores, True)

    def measure(self, samples: Samples) -> Measurement:
        return self.from_tallies([samples.shared(_sorted_scores, False)], samples.classes)

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        support, sizes = (reduce(np.add, (tally[name] for tally in tallies)) for name in ("support", "weights"))
        codes, groups = ranked_classes(classes, int(tallies[0]["columns"][0]), support), len(sizes)
        estimate, (influence, outcome_hashes, leverage) = 0.0, np.zeros((3, groups))
        rarest_class = RarestClass()
        for code in codes:
            ranking = Ranking([SortedSpan(tally, code) for tally in tallies], self.every_threshold)
            if not ranking.totals.all():
                codes = []
                break
            class_estimate, of_batch = self.of_class(ranking)
            estimate += class_estimate / len(codes)
            for batch in ranking.batches:
                batch_influence, batch_hashes = ranking.by_group(batch, *of_batch(batch), groups)
                influence += batch_influence / len(codes)
                outcome_hashes += batch_hashes
            size = float(ranking.effective_counts.min())
            rarest_class = RarestClass(max(1 / size / len(codes), rarest_class.step), min(size, rarest_class.samples))
            members = reduce(np.add, (tally[f"{code}/members"] for tally in tallies))
            leverage += (members / ranking.totals[0] + (sizes - members) / ranking.totals[1]) / len(codes)
        if not codes:
            estimate, influence = np.nan, np.zeros(groups)
        # The bootstrap resamples the influences, which to first order is the same as ranking each resample anew.
        pseudo_sums = snap((np.nan_to_num(estimate) - influence.sum()) * sizes + influence * sizes.sum())
        group_sums = [pseudo_sums[:, None], sizes[:, None] * bool(codes)]
        return Measurement(estimate, influence, outcome_hashes, group_sums, rarest_class, leverage=leverage)

    def value(self, *totals: Floats) -> Floats:
        return np.clip(ratio(totals[0][..., 0], totals[1][..., 0]), *self.bounds)


def _placements(ranking: Ranking, batch: LevelBatch) -> LevelValues:
    """Return, for a positive and a negative at each level, the share of the other class that it is ranked right
    against.
    """
    positives, negatives = (
        (above + np.cumsum(weights) - weights / 2) / total  # with half of the level's own
        for weights, above, total in zip((batch.positives, batch.negatives), batch.above, ranking.totals, strict=True)
    )
    return LevelValues(1 - negatives, positives)


def _roc_auc(ranking: Ranking) -> OfClass:
    """Return the area under the ROC curve. The squares of its influences add up to DeLong's variance."""
    won = sum(batch.positives @ _placements(ranking, batch).if_positive for batch in ranking.batches)
    auc = float(won / ranking.totals[0])

    def of_batch(batch: LevelBatch) -> tuple[LevelValues, LevelValues]:
        placed = _placements(ranking, batch)
        return LevelValues(placed.if_positive - auc, placed.if_negative - auc), placed

    return auc, of_batch


def _average_precision(ranking: Ranking) -> OfClass:
    """Return the average precision, whose leave-one-out values all follow from running sums.

    With weights, the least weight is left out and the change is scaled up.
    """
    unit, (total, negatives) = ranking.least_weight, ranking.totals

    def precisions(batch: LevelBatch) -> tuple[Floats, Floats, list[Floats]]:
        """At each level: the precision; that without a positive; and what a positive and a negative above add to it."""
        found = batch.above[0] + np.cumsum(batch.positives)
        flagged = batch.above.sum() + np.cumsum(batch.positives + batch.negatives)
        precision = ratio(found, flagged, otherwise=0)
        without = [ratio(found - left_out, flagged - unit, otherwise=0) for left_out in (unit, 0)]
        return precision, without[0], [batch.positives * (precision - reduced) for reduced in without]

    by_batch = np.zeros((len(ranking.batches), 3))
    for batch in ranking.batches:
        precision, _, changes = precisions(batch)
        by_batch[batch.number] = batch.positives @ precision, changes[0].sum(), changes[1].sum()
    estimate = float(by_batch[:, 0].sum() / total)

    def of_batch(batch: LevelBatch) -> tuple[LevelValues, LevelValues]:
        _, without_positive, changes = precisions(batch)
        # Leaving a sample out changes the precision at its own level and at every later one.
        by_positive, by_negative = (
            (np.cumsum(change[::-1])[::-1] + later) / unit
            for change, later in zip(changes, by_batch[batch.number + 1 :, 1:].sum(axis=0), strict=True)
        )
        gaps = LevelValues(without_positive - estimate + by_positive, by_negative * (negatives - unit) / total)
        return gaps, _placements(ranking, batch)

    return estimate, of_batch


def _recall_at_fpr(rate: float, ranking: Ranking) -> OfClass:
    """Return the most recall of any threshold within the rate. The negatives set the threshold, so they add noise."""

    def curve(batch: LevelBatch) -> tuple[Floats, Floats]:
        found, false_alarms = (np.append(0, np.cumsum(weights)) for weights in (batch.positives, batch.negatives))
        return (batch.above[0] + found) / ranking.totals[0], (batch.above[1] + false_alarms) / ranking.totals[1]

    # The slope of the ROC curve is taken over two standard errors of the false positives either way.
    n_negatives, most = ranking.effective_counts[1], rate * (1 + 1e-12)
    reach = 2 * np.sqrt(max(rate * n_negatives, 1)) / n_negatives
    window = np.clip([rate - reach, rate + reach], 0, 1)
    recall, reached, at_window = 0.0, 0.0, np.zeros(2)
    for batch in ranking.batches:
        recalls, rates = curve(batch)
        if rates[0] > window[1]:
            break
        if (cut := int(np.searchsorted(rates, most, side="right")) - 1) >= 0:
            recall, reached = float(recalls[cut]), float(rates[cut])
        at_window = np.where(rates[0] <= window, np.interp(window, rates, recalls), at_window)
    slope = float(np.ptp(at_window) / np.ptp(window))

    def of_batch(batch: LevelBatch) -> tuple[LevelValues, LevelValues]:
        above = floats(curve(batch)[1][1:] <= most)
        return LevelValues(above - recall, -slope * (above - reached)), LevelValues(above, -np.pi * above)

    return recall, of_batch


def recall_at_fpr(parameter: str) -> BaseMetric:
    """Return the metric `recall_at_fpr@parameter`."""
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
    ),
    RankMetric(name="average_precision", title="average precision", of_class=_average_precision),
]
FAMILIES = {"recall_at_fpr": recall_at_fpr}
