"""The metrics. To add one, define it here and list it in `LABEL_METRICS`; every later step picks it up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from discordant.stats.agreement.kappa import disagreement_weights
from discordant.stats.arrays import Array, Floats, ratio
from discordant.stats.sums import ClassCounts, ClassMetric, MeanMetric, Metric, Outcomes, SumMetric


@dataclass(frozen=True)
class Classes:
    """What the user has said about the classes. Each field is named after its setting."""

    positive: int | None = None
    scale: tuple[Array, int] | None = None  # each class's place on the scale, and the scale's length
    costs: Floats | None = None  # truth × prediction, with a last column for no valid answer


class MissingSettingError(ValueError):
    """A metric needs a setting that the user didn't give. The message is the setting's name."""


def precision(counts: ClassCounts) -> Floats:
    return ratio(counts.hits, counts.predicted, otherwise=0)


def recall(counts: ClassCounts) -> Floats:
    return ratio(counts.hits, counts.support, otherwise=0)


def f1(counts: ClassCounts) -> Floats:
    return ratio(2 * counts.hits, counts.predicted + counts.support, otherwise=0)


def _macro(name: str, title: str, per_class: Callable[[ClassCounts], Floats], _: Classes) -> Metric:
    # A class without true members has no hits, so it adds nothing to either sum.
    return ClassMetric(
        name=name, title=title, terms=lambda c: (per_class(c), c.support > 0), combine=ratio, divides_by_class=True
    )


def _positive_f1(classes: Classes) -> Metric:
    if classes.positive is None:
        raise MissingSettingError("positive")

    def terms(c: ClassCounts) -> tuple[Array, Array]:
        chosen = c.code == classes.positive
        return 2 * c.hits * chosen, (c.predicted + c.support) * chosen

    return ClassMetric(name="f1", title="F1", terms=terms, combine=ratio, divides_by_class=True)


def _chance_terms(c: ClassCounts) -> tuple[Array, ...]:
    return c.hits, c.support, c.predicted * c.support


def _mcc(hits: Floats, n: Floats, chance: Floats, predicted: Floats, support: Floats) -> Floats:
    """Zero for a model that always gives one answer; undefined when the truth has one class."""
    spread = np.maximum((n**2 - predicted) * (n**2 - support), 0)  # squares above 2⁵³ are rounded
    value = ratio(hits * n - chance, np.sqrt(spread), otherwise=0)
    return np.where(n**2 > support, value, np.nan)


ACCURACY = MeanMetric(name="accuracy", title="accuracy", per_sample=lambda outcomes: outcomes.correct, binary=True)

MCC = ClassMetric(
    name="mcc",
    title="MCC",
    bounds=(-1, 1),
    percent=False,
    terms=lambda c: (*_chance_terms(c), c.predicted**2, c.support**2),
    combine=_mcc,
)

KAPPA = ClassMetric(
    name="kappa",
    title="kappa",
    bounds=(-1, 1),
    percent=False,
    terms=_chance_terms,
    combine=lambda hits, n, chance: ratio(hits * n - chance, n**2 - chance),
)


def _weighted_kappa(name: str, power: int, classes: Classes) -> Metric:
    if classes.scale is None:
        raise MissingSettingError("scale")
    places, length = classes.scale
    # No valid answer is as far from every grade as the scale's ends are from each other.
    weights = np.pad(disagreement_weights(length, power)[np.ix_(places, places)], (0, 1), constant_values=1)
    weights = np.round(weights * (length - 1) ** power)  # whole numbers add up exactly

    def tally(outcomes: Outcomes) -> list[Floats]:
        _, predicted, support = outcomes.class_cells
        penalty = outcomes.sum_by_group(weights[outcomes.truth, outcomes.predicted])
        return [penalty[:, None], predicted.dense(), support.dense()]

    def combine(penalty: Floats, predicted: Floats, support: Floats) -> Floats:
        by_chance = np.sum((support @ weights) * predicted, axis=-1)
        return 1 - ratio(penalty[..., 0] * support.sum(axis=-1), by_chance)

    title = f"{name.removesuffix('_kappa')} weighted kappa"
    return SumMetric(name=name, title=title, bounds=(-1, 1), percent=False, tally=tally, combine=combine)


def _cost(classes: Classes) -> Metric:
    costs = classes.costs
    if costs is None:
        raise MissingSettingError("costs")
    return MeanMetric(
        name="cost",
        title="cost",
        higher_is_better=False,
        bounds=(-np.inf, np.inf),
        percent=False,
        per_sample=lambda outcomes: costs[outcomes.truth, outcomes.predicted],
    )


LABEL_METRICS: dict[str, Callable[[Classes], Metric]] = {
    "accuracy": lambda _: ACCURACY,
    "balanced_accuracy": partial(_macro, "balanced_accuracy", "balanced accuracy", recall),
    "macro_precision": partial(_macro, "macro_precision", "macro precision", precision),
    "macro_recall": partial(_macro, "macro_recall", "macro recall", recall),
    "macro_f1": partial(_macro, "macro_f1", "macro-F1", f1),
    "f1": _positive_f1,
    "mcc": lambda _: MCC,
    "kappa": lambda _: KAPPA,
    "linear_kappa": partial(_weighted_kappa, "linear_kappa", 1),
    "quadratic_kappa": partial(_weighted_kappa, "quadratic_kappa", 2),
    "cost": _cost,
}


def score_metric(name: str, higher_is_better: bool, binary: bool, within_unit_range: bool) -> Metric:
    """The mean of a score. Where less is better, a 0/1 score marks an error, so `right` is its opposite."""
    return MeanMetric(
        name=name,
        title=name,
        higher_is_better=higher_is_better,
        bounds=(0, 1) if binary else (-np.inf, np.inf),
        percent=binary or (within_unit_range and higher_is_better),
        per_sample=lambda outcomes: outcomes.scores[name],
        binary=binary,
    )
