"""From the user's words to metrics, margins and slices, with a refusal for each that doesn't fit the data."""

from collections.abc import Sequence

import numpy as np

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError, flag, listed, nearest
from discordant.configs.fields import FIRST_METRIC
from discordant.stats.arrays import Floats, Ints
from discordant.stats.metrics import LABEL_METRICS, Classes, MissingSettingError, score_metric
from discordant.stats.sums import Metric
from discordant.tasks.align.labels import Vocabulary
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.subsets import Subsets
from discordant.tasks.read.table import column_key
from discordant.tasks.read.values import label_of

RANKING_METRICS = ("auc", "roc_auc", "auroc", "pr_auc", "auprc", "average_precision")


def check_settings(settings: CompareSettings) -> None:
    """Refuses, before any file is read, settings that contradict each other."""
    for name in settings.metric:
        if column_key(name) in RANKING_METRICS and name not in settings.score_column:
            raise InputError(
                f"{name} needs each sample's probability, and Discordant doesn't support AUC yet.",
                f"The metrics are {listed(LABEL_METRICS, most=20)}, and the mean of any --score-column.",
            )
    needs = [
        (settings.pairs == "baseline" and not settings.baseline, "--pairs baseline needs --baseline"),
        (
            settings.gate_slice and not (settings.baseline and settings.margin),
            "--gate-slice needs --baseline and --margin",
        ),
        (settings.block and not settings.cluster, "--block needs --cluster, to name the column of dates"),
        (settings.align == "position" and settings.id_column, "--align position can't be used with --id-column"),
    ]
    for unmet, message in needs:
        if unmet:
            raise InputError(message + ".")


def slice_columns(settings: CompareSettings) -> list[str]:
    return list(dict.fromkeys([*settings.slice, *(entry.partition("=")[0] for entry in settings.gate_slice)]))


def attribute_columns(settings: CompareSettings) -> list[str]:
    named = [*slice_columns(settings), settings.cluster, settings.average_over, *settings.carry]
    return sorted({name for name in named if name})


def choose_metrics(settings: CompareSettings, aligned: AlignedModels, costs: Floats | None) -> list[Metric]:
    scores = aligned.series[0].model_table.scores
    for name in settings.lower_is_better:
        if name not in scores and name != "cost":
            raise InputError(
                f'--lower-is-better names "{name}", which is not a score.{nearest(name, scores)}',
                f"The scores are: {listed(scores) or 'none'}. The other metrics have a direction of their own.",
            )
    defaults = [*scores]
    if aligned.has_predictions:
        defaults = ["accuracy", "macro_f1", *["linear_kappa", "quadratic_kappa"] * bool(settings.scale), *scores]
    names = list(dict.fromkeys([*(settings.metric or defaults), *["cost"] * (costs is not None)]))
    vocabulary = aligned.index.vocabulary
    known = Classes()
    if aligned.has_predictions:
        positive = None if settings.positive is None else vocabulary.require(settings.positive, "--positive")
        known = Classes(
            positive,
            (scale_places(settings.scale, vocabulary.classes), len(settings.scale)) if settings.scale else None,
            costs,
        )
    return [
        _score(name, settings, aligned) if name in scores else _label_metric(name, known, aligned) for name in names
    ]


def _label_metric(name: str, known: Classes, aligned: AlignedModels) -> Metric:
    offered = [*(LABEL_METRICS if aligned.has_predictions else ()), *aligned.series[0].model_table.scores]
    if name not in offered:
        reason = "needs predicted labels, and these files hold scores." if name in LABEL_METRICS else "is unknown."
        raise InputError(
            f'the metric "{name}" {reason}{nearest(name, offered)}', f"Choose from {listed(offered, most=20)}."
        )
    try:
        return LABEL_METRICS[name](known)
    except MissingSettingError as error:
        classes = listed(aligned.index.classes)
        raise InputError(
            f"the metric {name} needs {flag(str(error))}.", f"The truth's classes are {classes}."
        ) from None


def _score(name: str, settings: CompareSettings, aligned: AlignedModels) -> Metric:
    higher = name not in (*settings.lower_is_better, *aligned.lower_is_better)
    if not higher and settings.missing == "wrong" and aligned.lacking:
        raise InputError(
            f'--missing wrong gives a missing sample a score of 0, which for "{name}" is no penalty, as less is '
            "better.",
            "Use --missing drop, or fill in those scores.",
        )
    facts = [series.facts["scores"][name] for series in aligned.series]
    within = all(each["low"] >= 0 and each["high"] <= 1 for each in facts)
    return score_metric(name, higher, all(each["binary"] for each in facts), within)


def scale_places(scale: Sequence[str], classes: Sequence[str]) -> Ints:
    """Each class's place on the declared scale."""
    grades = Vocabulary([label_of(grade) for grade in scale])
    if len(set(grades.classes)) < max(len(scale), 2):
        raise InputError(f"--scale needs two or more different grades, but it is {listed(scale)}.")
    unplaced = [name for name in classes if grades.code(name) is None]
    if unplaced:
        raise InputError(
            f"--scale lacks {listed(unplaced)}.", f"List every class, in order; it has {listed(scale, most=20)}."
        )
    return np.array([grades.code(name) for name in classes])


def choose_margins(settings: CompareSettings, metrics: Sequence[Metric]) -> dict[str, float]:
    by_name, margins = {metric.name: metric for metric in metrics}, {}
    for name, margin in settings.margin.items():
        name = metrics[0].name if name == FIRST_METRIC else name
        if name not in by_name:
            raise InputError(
                f'--margin names "{name}", which is not among the metrics: {listed(by_name)}.{nearest(name, by_name)}',
                "Add it with --metric.",
            )
        if name in margins:
            raise InputError(f"{name} has two margins, since a bare one is the first metric's.", "Keep one.")
        if margin >= 1 and (by_name[name].percent or np.isfinite(by_name[name].bounds[1])):
            raise InputError(
                f"a margin of {margin:g} on {name} would pass anything.", f"One point is 0.01, so try {margin / 100:g}."
            )
        margins[name] = margin
    return margins


def choose_gate_subsets(settings: CompareSettings, subsets: Subsets) -> list[int]:
    """The whole test set, and the slices that must hold too."""
    chosen = {0}
    for entry in settings.gate_slice:
        column, equals, value = entry.partition("=")
        slices = {subset.name or "": subset.number for subset in subsets if subset.by == column}
        if equals and label_of(value) not in slices:
            raise InputError(
                f'--gate-slice names "{value}", which is no slice of "{column}".{nearest(value, slices)}',
                f"Its slices are {listed(slices, most=20)}.",
            )
        chosen |= {slices[label_of(value)]} if equals else set(slices.values())
    return sorted(chosen)


def choose_baselines(baseline: str | None, models: Sequence[str]) -> dict[str, str]:
    """Each candidate's baseline."""
    if baseline is not None and baseline not in models:
        raise InputError(
            f'there is no model "{baseline}", which --baseline names.{nearest(baseline, models)}',
            f"The models are {listed(models, most=30)}.",
        )
    return {} if baseline is None else {model: baseline for model in models if model != baseline}
