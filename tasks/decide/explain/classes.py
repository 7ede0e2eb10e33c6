"""What each model's confusion table says about the classes. Each sample counts once, whatever its weight."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from discordant.stats.arrays import Ints, floats
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.class_counts import ClassCounts, f1, precision, recall
from discordant.stats.metrics.classification import ACCURACY
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.decide.explain.base import Explainer, Findings
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table, named

DOMINANT_SHARE = 0.75
LARGE_FALL = 0.1  # in a class's recall
_JUDGE_BY_CLASS = "judge on --metric balanced_accuracy, or on --metric recall with --positive."


def class_counts(runs: Sequence[AlignedRun], support: Ints) -> ClassCounts:
    """Return each model's hits, predictions and members of each class, as models × classes."""
    hits, predicted = (
        floats([run.hits() for run in runs]),
        floats([run.answer_counts()[: len(support)] for run in runs]),
    )
    return ClassCounts(np.arange(len(support)), hits, predicted, np.broadcast_to(floats(support), hits.shape))


def class_columns(models: list[str], names: list[str], counts: ClassCounts, title: str) -> dict[str, Any]:
    """Return a row for each model and class or tag."""
    return {
        "model": named(models, np.repeat(np.arange(len(models)), len(names))),
        title: named(names, np.tile(counts.code, len(models))),
        "support": counts.support.ravel(),
        "predicted": counts.predicted.ravel(),
        "precision": np.where(counts.predicted > 0, precision(counts), np.nan).ravel(),
        "recall": recall(counts).ravel(),
        "f1": f1(counts).ravel(),
    }


class ClassExplainer(Explainer):
    reads = (Kind.LABEL,)

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[Any]]) -> None:
        columns = class_columns(self.models, self.index.classes, class_counts(self.runs, self.index.support()), "class")
        findings.tables["classes"] = build_table(schemas.CLASSES, columns)


class HiddenLosses(Explainer):
    """Warns where the verdict rests on accuracy, which one large class decides, and hides how the small ones fare."""

    reads = (Kind.LABEL,)
    optional = False

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[Any]]) -> None:
        plan, classes = self.plan, self.index.classes
        deciding = plan.gated_metrics or plan.metrics[:1]
        support = self.index.support()
        if ACCURACY not in deciding or any(metric.divides_by_class for metric in deciding):
            return
        if (share := support.max() / support.sum()) < DOMINANT_SHARE:
            return
        hits, pairs = class_counts(self.runs, support).hits, self.focus
        if not plan.baselines:  # then the verdict favours the leader
            pairs = [(leader, model) for model, leader in pairs]
        falls = []
        for model, reference in pairs:
            lost, either = hits[reference] - hits[model], hits[reference] + hits[model]
            noise = np.sqrt(np.maximum(np.minimum(either, 2 * support - either), 1))  # at its most, however they pair
            clear = (lost >= LARGE_FALL * support) & (lost >= 2 * noise) & (support < support.max())
            falls += [(lost[code] / support[code], model, reference, code) for code in np.flatnonzero(clear)]
        dominant = f'{share:.0%} of the samples are "{classes[support.argmax()]}"'
        if share >= 0.995:
            dominant = f'all but {support.sum() - support.max():,} of the samples are "{classes[support.argmax()]}"'
        if not falls:
            others, found = support.sum() - support.max(), hits.sum(axis=1) - hits[:, support.argmax()]
            blind = [model for model, _ in pairs if found[model] < LARGE_FALL * others]
            if blind and not any(metric.of_ranks for metric in deciding):
                findings.verdict_warnings.append(
                    f"Accuracy says little here: {dominant}, and {self.models[blind[0]]} gets only "
                    f"{found[blind[0]]:,.0f} of the other {others:,} right. If those matter, {_JUDGE_BY_CLASS}"
                )
            return
        _, model, reference, code = max(falls)
        findings.verdict_warnings.append(
            f"Accuracy hides a loss: {dominant}, "
            f'and the recall of "{classes[code]}" falls from {hits[reference, code] / support[code]:.0%} with '
            f"{self.models[reference]} to {hits[model, code] / support[code]:.0%} with {self.models[model]}. "
            f"If that class matters, {_JUDGE_BY_CLASS}"
        )
