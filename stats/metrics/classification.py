"""Metrics of predicted labels, defined as in `sklearn.metrics` with the truth's classes as `labels`.

Sources: Cohen (1960), "A coefficient of agreement for nominal scales", for kappa; Gorodkin (2004), "Comparing two
K-category assignments by a K-category correlation coefficient", for MCC.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discordant.stats.agreement.kappa import disagreement_weights
from discordant.stats.arrays import Array, Bools, Floats, ratio
from discordant.stats.metrics.base import UNBOUNDED, BaseMetric, Kind, Measurement, Needs, Tally, add_up, hash_codes
from discordant.stats.metrics.class_counts import ClassCounts, f1, label_cells, precision, recall
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.metrics.sums import ClassMetric, MeanMetric, SumMetric

LABELS = Needs(Kind.LABEL, Kind.LABEL)


def macro(name: str, title: str, per_class: Callable[[ClassCounts], Floats]) -> ClassMetric:
    """Return the metric that averages `per_class` over the truth's classes."""
    # A class without true members has no hits, so it adds nothing to either sum.
    return ClassMetric(
        name=name,
        title=title,
        needs=LABELS,
        terms=lambda counts: (per_class(counts), counts.support > 0),
        combine=ratio,
        divides_by_class=True,
        note=lambda classes: f"Macro averages run over the truth's classes, of which there are {classes.count:,}.",
        sees_wrong_answers=per_class is not recall,
        hides_false_alarms=per_class is precision,
    )


def positive_class_metric(
    name: str,
    title: str,
    outcomes: Callable[[Bools, Bools, Bools], tuple[Bools, Bools]],
    hit_counts: int = 1,
    if_empty: float = np.nan,
) -> SumMetric:
    """Return the metric that is the share of hits among hits and misses.

    `outcomes` gives those two from whether a sample is positive, is called so, and is answered at all.
    """

    def terms(samples: Samples) -> tuple[Array, Array]:
        positive, answered = samples.classes.positive, samples.label < samples.classes.count
        return outcomes(samples.true_label == positive, samples.label == positive, answered)

    return SumMetric(
        name=name,
        title=title,
        needs=replace(LABELS, setting="positive"),
        terms=terms,
        combine=lambda hits, misses: ratio(hit_counts * hits, hit_counts * hits + misses, otherwise=if_empty),
        divides_by_class=True,
        hides_false_alarms=name in ("precision", "f1"),
    )


def _chance_terms(counts: ClassCounts) -> tuple[Array, ...]:
    return counts.hits, counts.support, counts.predicted * counts.support


def _mcc(hits: Floats, n: Floats, chance: Floats, predicted: Floats, support: Floats) -> Floats:
    """Return Matthews' correlation: 0 for a model that always gives one answer, and NaN if the truth has one class."""
    truth_spread, answer_spread = (_beyond_rounding(n**2 - squares, n) for squares in (support, predicted))
    value = ratio(hits * n - chance, np.sqrt(truth_spread * answer_spread), otherwise=0)
    return np.where(truth_spread > 0, value, np.nan)


def _beyond_rounding(spread: Floats, n: Floats) -> Floats:
    return np.where(spread > 1e-14 * n**2, spread, 0.0)


def _cost(samples: Samples) -> Floats:
    assert samples.classes.costs is not None
    return samples.classes.costs[samples.true_label, samples.label]


def _range_of_costs(classes: Classes) -> float:
    assert classes.costs is not None
    return float(np.max(np.nanmax(classes.costs, axis=1) - np.nanmin(classes.costs, axis=1)))


@dataclass(frozen=True, kw_only=True, eq=False)
class WeightedKappa(BaseMetric):
    """Kappa against the truth, in which an error costs its distance on the scale, to some `power`."""

    needs: Needs = Needs(Kind.LABEL, Kind.LABEL, setting="scale")
    bounds: tuple[float, float] = (-1, 1)
    percent: bool = False
    power: int

    def tally(self, samples: Samples) -> Tally:
        places, grades = samples.classes.scale, samples.classes.grades
        assert places is not None
        # No valid answer is as far from every grade as the scale's ends are from each other.
        distances = np.pad(disagreement_weights(grades, self.power)[np.ix_(places, places)], (0, 1), constant_values=1)
        distances = np.round(distances * (grades - 1) ** self.power)  # whole numbers add up exactly
        _, answers, members = (cells.dense() for cells in samples.shared(label_cells))
        penalty = samples.sum_by_group(distances[samples.true_label, samples.label])
        return {"penalty": penalty, "answers": answers, "to truth": members @ distances, "n": samples.group_weights}

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        total = add_up(tallies)
        penalty, answers = total["penalty"], total["answers"]
        group_sums = [penalty[:, None], answers, total["to truth"], total["n"][:, None]]
        totals = [table.sum(axis=0) for table in group_sums]
        left_out = self.value(*(total - table for total, table in zip(totals, group_sums, strict=True)))
        outcome_hashes = penalty + np.sum(answers * hash_codes(np.arange(answers.shape[1])), axis=1)
        # A sample can move from its own grade to the furthest, against the penalty that chance would get.
        furthest, by_chance = (classes.grades - 1) ** self.power, totals[1] @ totals[2] / totals[3][0]
        leverage = total["n"] * ratio(furthest, 2 * by_chance, otherwise=0)
        return Measurement.by_jackknife(self.value(*totals), left_out, outcome_hashes, group_sums, leverage=leverage)

    def value(self, *totals: Floats) -> Floats:
        penalty, answers, distance_to_truth, n = totals
        return 1 - ratio(penalty[..., 0] * n[..., 0], np.sum(distance_to_truth * answers, axis=-1))


ACCURACY = MeanMetric(
    name="accuracy", title="accuracy", needs=LABELS, per_sample=lambda samples: samples.correct, binary=True
)
MACRO_METRICS = [
    macro("macro_precision", "macro precision", precision),
    macro("macro_recall", "macro recall", recall),
    macro("macro_f1", "macro-F1", f1),
]
KAPPA = ClassMetric(
    name="kappa",
    title="kappa",
    needs=LABELS,
    bounds=(-1, 1),
    percent=False,
    terms=_chance_terms,
    combine=lambda hits, n, chance: ratio(hits * n - chance, _beyond_rounding(n**2 - chance, n)),
)
WEIGHTED_KAPPAS = {
    "linear": WeightedKappa(name="linear_kappa", title="linear weighted kappa", power=1),
    "quadratic": WeightedKappa(name="quadratic_kappa", title="quadratic weighted kappa", power=2),
}

METRICS = [
    ACCURACY,
    macro("balanced_accuracy", "balanced accuracy", recall),
    *MACRO_METRICS,
    positive_class_metric(
        "precision", "precision", lambda true, called, _: (true & called, ~true & called), if_empty=0
    ),
    positive_class_metric("recall", "recall", lambda true, called, _: (true & called, true & ~called)),
    positive_class_metric(
        "specificity",
        "specificity",
        lambda true, called, answered: (~true & ~called & answered, ~true & (called | ~answered)),
    ),
    positive_class_metric("f1", "F1", lambda true, called, _: (true & called, true ^ called), hit_counts=2),
    ClassMetric(
        name="mcc",
        title="MCC",
        needs=LABELS,
        bounds=(-1, 1),
        percent=False,
        terms=lambda counts: (*_chance_terms(counts), counts.predicted**2, counts.support**2),
        combine=_mcc,
    ),
    KAPPA,
    *WEIGHTED_KAPPAS.values(),
    MeanMetric(
        name="cost",
        title="cost",
        needs=replace(LABELS, setting="costs"),
        higher_is_better=False,
        bounds=UNBOUNDED,
        percent=False,
        sample_range=_range_of_costs,
        per_sample=_cost,
    ),
]
