"""The study: the lineup and every choice about it, which is all that the steps after alignment need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.settings import CompareSettings
from discordant.stats.arrays import Array, Floats, Ints
from discordant.stats.methods import has_analytic_test
from discordant.stats.metrics import ACCURACY
from discordant.stats.sums import MeanMetric, Metric, Outcomes
from discordant.tasks.align.lineup import Lineup
from discordant.tasks.align.match import Aligned
from discordant.tasks.align.scopes import Scopes
from discordant.tasks.choices import choose_gate_scopes, choose_margins, choose_metrics
from discordant.tasks.work import digest, digest_bytes


@dataclass(frozen=True)
class Study:
    settings: CompareSettings
    lineup: Lineup
    scopes: Scopes
    metrics: Sequence[Metric]
    margins: Mapping[str, float]
    baselines: Mapping[str, str]  # each candidate's
    gate_scopes: Sequence[int]
    metrics_key: str

    @property
    def measures(self) -> list[Metric]:
        """The metrics, then accuracy if labels are predicted and it wasn't asked for: much else rests on it."""
        return [*self.metrics, *[ACCURACY] * (self.lineup.has_predictions and ACCURACY.name not in self.names)]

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
            "holm" if has_analytic_test(metric, averaged, self.lineup.repeated) else "romano-wolf"
        )

    def needs_signs(self, metric: Metric) -> bool:
        analytic = has_analytic_test(metric, self.scopes[0].strata > 1, self.lineup.repeated)
        return not analytic or self.settings.adjust == "romano-wolf"

    def needs_weights(self, metric: Metric) -> bool:
        return isinstance(metric, MeanMetric) or self.settings.interval == "bootstrap"

    def load(self, series: Aligned, rows: slice = slice(None), truth: Ints | None = None) -> Outcomes:
        """A series' results on consecutive samples, not yet grouped. Pass `truth` if it is at hand."""
        scores: dict[str, Array] = {name: series.score(name, rows) for name in series.feed.scores}
        nothing = np.zeros(0, np.int64)
        if not series.feed.has_predictions:
            return Outcomes(nothing, np.zeros(0), scores=scores)
        classes = len(self.lineup.index.classes)
        truth = self.lineup.index.truth(rows) if truth is None else truth
        return Outcomes(nothing, np.zeros(0), classes, truth, np.minimum(series.codes(rows), classes), scores)


def is_binary(metric: Metric) -> bool:
    return isinstance(metric, MeanMetric) and metric.binary


def plan_study(
    settings: CompareSettings, lineup: Lineup, scopes: Scopes, costs: Floats | None, baselines: Mapping[str, str]
) -> Study:
    metrics = choose_metrics(settings, lineup, costs)
    if lineup.repeated and (settings.interval == "bootstrap" or settings.adjust == "romano-wolf"):
        raise InputError(
            "resampling covers the test set's noise but not that between runs, so with --run-column it would overstate "
            "the evidence.\nLeave out --interval bootstrap and --adjust romano-wolf."
        )
    series, fewer = len(lineup.series), "Use fewer slices, metrics or models."
    draws = series * len(metrics) * len(scopes) * settings.resamples
    limits.check(
        "resampled values (models × metrics × slices × resamples)", draws, limits.DRAWS, f"Lower --resamples. {fewer}"
    )
    limits.check(
        "pair counts (models × models × slices)", len(lineup.models) ** 2 * len(scopes), limits.PAIR_CELLS, fewer
    )
    limits.check("group sums (models × groups)", series * scopes.groups, limits.GROUP_CELLS, "Leave out --no-grouping.")
    known = [settings.positive, settings.scale, None if costs is None else digest_bytes([costs])]
    key = digest([(metric.name, is_binary(metric)) for metric in metrics], known)
    margins, gated = choose_margins(settings, metrics), choose_gate_scopes(settings, scopes)
    return Study(settings, lineup, scopes, metrics, margins, baselines, gated, key)
