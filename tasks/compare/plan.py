"""The study: the aligned models and every choice about it, which is all that the steps after alignment need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.configs import limits
from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.stats.arrays import Array, Floats, Ints
from discordant.stats.methods import has_analytic_test
from discordant.stats.metrics import ACCURACY
from discordant.stats.sums import MeanMetric, Metric, Outcomes
from discordant.tasks.align.match import AlignedRun
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.subsets import Subsets
from discordant.tasks.compare.choices import choose_gate_subsets, choose_margins, choose_metrics
from discordant.tasks.io.digests import digest, digest_bytes


@dataclass(frozen=True)
class ComparisonPlan:
    settings: CompareSettings
    aligned: AlignedModels
    subsets: Subsets
    metrics: Sequence[Metric]
    margins: Mapping[str, float]
    baselines: Mapping[str, str]  # each candidate's
    gate_subsets: Sequence[int]
    metrics_key: str

    @property
    def measures(self) -> list[Metric]:
        """The metrics, then accuracy if labels are predicted and it wasn't asked for: much else rests on it."""
        return [*self.metrics, *[ACCURACY] * (self.aligned.has_predictions and ACCURACY.name not in self.names)]

    @property
    def names(self) -> list[str]:
        return [metric.name for metric in self.metrics]

    @property
    def sample_measure(self) -> int:
        """The measure by which single samples are judged: right and wrong if any has those, else the first score."""
        return next((number for number, each in enumerate(self.measures) if is_binary(each)), 0)

    @property
    def judges_samples(self) -> MeanMetric:
        metric = self.measures[self.sample_measure]
        assert isinstance(metric, MeanMetric)
        return metric

    def adjustment(self, metric: Metric, averaged: bool) -> str:
        return self.settings.adjust or (
            "holm" if has_analytic_test(metric, averaged, self.aligned.repeated) else "romano-wolf"
        )

    def needs_signs(self, metric: Metric) -> bool:
        analytic = has_analytic_test(metric, self.subsets[0].strata > 1, self.aligned.repeated)
        return not analytic or self.settings.adjust == "romano-wolf"

    def needs_weights(self, metric: Metric) -> bool:
        return isinstance(metric, MeanMetric) or self.settings.interval == "bootstrap"

    def load(self, series: AlignedRun, rows: slice = slice(None), truth: Ints | None = None) -> Outcomes:
        """A series' results on consecutive samples, not yet grouped. Pass `truth` if it is at hand."""
        scores: dict[str, Array] = {name: series.score(name, rows) for name in series.model_table.scores}
        nothing = np.zeros(0, np.int64)
        if not series.model_table.has_predictions:
            return Outcomes(nothing, np.zeros(0), scores=scores)
        classes = len(self.aligned.index.classes)
        truth = self.aligned.index.truth(rows) if truth is None else truth
        return Outcomes(nothing, np.zeros(0), classes, truth, np.minimum(series.codes(rows), classes), scores)


def is_binary(metric: Metric) -> bool:
    return isinstance(metric, MeanMetric) and metric.binary


def plan_comparison(
    settings: CompareSettings,
    aligned: AlignedModels,
    subsets: Subsets,
    costs: Floats | None,
    baselines: Mapping[str, str],
) -> ComparisonPlan:
    metrics = choose_metrics(settings, aligned, costs)
    if aligned.repeated and (settings.interval == "bootstrap" or settings.adjust == "romano-wolf"):
        raise InputError(
            "resampling covers the test set's noise but not that between runs, so with --run-column it would overstate "
            "the evidence.",
            "Leave out --interval bootstrap and --adjust romano-wolf.",
        )
    series, fewer = len(aligned.series), "Use fewer slices, metrics or models."
    draws = series * len(metrics) * len(subsets) * settings.resamples
    limits.check(
        "resampled values (models × metrics × slices × resamples)", draws, limits.DRAWS, f"Lower --resamples. {fewer}"
    )
    limits.check(
        "pair counts (models × models × slices)", len(aligned.models) ** 2 * len(subsets), limits.PAIR_CELLS, fewer
    )
    limits.check(
        "group sums (models × groups)", series * subsets.groups, limits.GROUP_CELLS, "Leave out --no-grouping."
    )
    known = [settings.positive, settings.scale, None if costs is None else digest_bytes([costs])]
    key = digest([(metric.name, is_binary(metric)) for metric in metrics], known)
    margins, gated = choose_margins(settings, metrics), choose_gate_subsets(settings, subsets)
    return ComparisonPlan(settings, aligned, subsets, metrics, margins, baselines, gated, key)
