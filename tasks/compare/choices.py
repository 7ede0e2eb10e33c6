"""From the user's words to classes, margins and slices, with a refusal for each that doesn't fit the data."""

from collections.abc import Sequence

import numpy as np

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError, flag, listed, nearest
from discordant.configs.fields import FIRST_METRIC
from discordant.stats.arrays import Floats, Ints
from discordant.stats.metrics.base import Metric
from discordant.stats.metrics.samples import Classes
from discordant.tasks.align.costs import read_costs
from discordant.tasks.align.labels import Vocabulary, find_positive
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.subsets import Subsets
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.table import Source
from discordant.tasks.read.values import label_of


def check_settings(settings: CompareSettings) -> None:
    """Refuses, before any file is read, settings that contradict each other."""
    if settings.pairs == "baseline" and not settings.baseline:
        raise InputError("--pairs baseline needs --baseline.")
    if settings.gate_slice and not (settings.baseline and settings.margin):
        raise InputError("--gate-slice needs --baseline and --margin.")
    if settings.benchmark_weight and not settings.benchmark:
        raise InputError("--benchmark-weight needs --benchmark.")
    if settings.block and not settings.cluster:
        raise InputError("--block needs --cluster, to name the column of dates.")
    if settings.align == "position" and settings.id_column:
        raise InputError("--align position can't be used with --id-column.")
    if settings.gold_column:
        _check_gold(settings)


def _check_gold(settings: CompareSettings) -> None:
    if settings.gold_column in settings.score_column:
        raise InputError(
            f'"{settings.gold_column}" would be both a score and what corrects it.',
            "Name the judge's column with --score-column, and that of the trusted scores with --gold-column.",
        )
    if settings.missing == "wrong":
        raise InputError(
            "--missing wrong can't be used with --gold-column: a missing sample is never among the gold ones, so the "
            "correction would take its 0 for a verdict of the judge.",
            "Use --missing drop, or give those samples a score of 0 before the gold samples are drawn.",
        )
    if settings.attempt_column:
        raise InputError(
            "--attempt-column can't be used with --gold-column.",
            "Add the attempts' column to the id with --id-column, and name the samples' with --cluster.",
        )


def slice_columns(settings: CompareSettings) -> list[str]:
    return list(dict.fromkeys([*settings.slice, *(entry.partition("=")[0] for entry in settings.gate_slice)]))


def grouping_columns(settings: CompareSettings) -> list[str]:
    named = [*slice_columns(settings), settings.cluster, settings.average_over, settings.benchmark, settings.weight]
    return [name for name in named if name]


def attribute_columns(settings: CompareSettings) -> list[str]:
    return sorted({*grouping_columns(settings), *filter(None, settings.carry)})


def read_classes(
    cache: Cache, settings: CompareSettings, costs: Source | FrameSource | None, aligned: AlignedModels
) -> tuple[Classes, dict[str, str]]:
    """The classes, and the digest of the table of costs if there is one."""
    if costs is None:
        return choose_classes(settings, aligned, None), {}
    table, content = read_costs(cache, costs, settings, aligned.index)
    return choose_classes(settings, aligned, table), {costs.shown: content}


def choose_classes(settings: CompareSettings, aligned: AlignedModels, costs: Floats | None) -> Classes:
    """What the user has said about the classes, which must be all that the metrics need."""
    vocabulary, classes = aligned.index.vocabulary, Classes()
    if vocabulary.classes:
        scale = scale_places(settings.scale, vocabulary) if settings.scale else None
        positive = None if aligned.index.has_tags else find_positive(vocabulary, settings.positive)
        unused = len({*aligned.index.named_tags} - {*vocabulary.classes})
        classes = Classes(len(vocabulary.classes), positive, scale, len(settings.scale), costs, unused)
    for metric in aligned.metrics:
        if metric.needs.setting and getattr(classes, metric.needs.setting) is None:
            raise InputError(
                f"the metric {metric.name} needs {flag(metric.needs.setting)}.",
                f"The truth's classes are {listed(vocabulary.classes)}.",
            )
    return classes


def scale_places(scale: Sequence[str], vocabulary: Vocabulary) -> Ints:
    """Each class's place on the declared scale."""
    grades, classes = Vocabulary([vocabulary.spell(grade) for grade in scale]), vocabulary.classes
    if len(set(grades.classes)) < max(len(scale), 2):
        raise InputError(f"--scale needs two or more different grades, but it is {listed(scale)}.")
    unplaced = [name for name in classes if grades.code(name) is None]
    if unplaced:
        raise InputError(
            f"--scale lacks {listed(unplaced)}.", f"List every class, in order; it has {listed(scale, most=20)}."
        )
    return np.array([grades.code(name) for name in classes])


def choose_margins(settings: CompareSettings, metrics: Sequence[Metric]) -> dict[str, float]:
    by_name = {metric.name: metric for metric in metrics}
    margins: dict[str, float] = {}
    for name, margin in settings.margin.items():
        name = metrics[0].name if name == FIRST_METRIC else name
        if name not in by_name:
            raise InputError(
                f'--margin names "{name}", which is not among the metrics: {listed(by_name)}.{nearest(name, by_name)}',
                "Add it with --metric.",
            )
        if name in margins:
            raise InputError(f"{name} has two margins, since a bare one is the first metric's.", "Keep one.")
        if margin >= 1 and (by_name[name].percent or np.isfinite(by_name[name].bounds).all()):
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
