"""The results of the counting and resampling steps, gathered across models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Floats
from discordant.stats.evidence import Evidence, RunSpread, average_runs
from discordant.stats.sums import MeanMetric
from discordant.tasks.align.scopes import Scope
from discordant.tasks.count import PairCounts
from discordant.tasks.study import Study
from discordant.tasks.work import Entry


def run_estimates(summaries: Sequence[Entry]) -> Floats:
    """Series × scopes × measures."""
    return np.stack([summary.array("estimates") for summary in summaries])


def model_estimates(study: Study, summaries: Sequence[Entry]) -> Floats:
    """Models × scopes × measures, as means over runs."""
    estimates = run_estimates(summaries)
    return np.stack([estimates[places].mean(axis=0) for places in study.lineup.runs.values()])


@dataclass(frozen=True)
class Material:
    study: Study
    summaries: Sequence[Entry]
    draws: Sequence[Entry]
    counts: PairCounts

    def evidence(self, scope: Scope, number: int, averaged: bool) -> Evidence:
        study, metric, name = self.study, self.study.measures[number], f"{scope.number}/{number}"
        tallied = name if isinstance(metric, MeanMetric) else f"{scope.number}/{study.sample_measure}"
        runs = list(study.lineup.runs.values())
        shares = scope.shares
        estimates, observed, from_samples = np.empty((3, len(runs)))
        influence, tallies = np.empty((2, len(runs), len(shares)))
        for model, places in enumerate(runs):
            own = [self.summaries[place] for place in places]
            estimates[model], influence[model], observed[model], from_samples[model] = average_runs(
                np.array([summary.array("estimates")[scope.number, number] for summary in own]),
                np.stack([summary.array(f"{name}/influence") for summary in own]),
            )
            tallies[model] = sum(summary.array(f"{tallied}/tallies") for summary in own) / len(own)
        repeated = study.lineup.repeated
        counts = {} if repeated else self.counts  # which are of first runs only
        return Evidence(
            metric,
            scope.samples,
            scope.units,
            estimates,
            influence,
            shares,
            tallies,
            scope.sizes,
            clustered=study.scopes.clusters is not None,
            averaged=averaged,
            run_spread=RunSpread(np.array([len(places) for places in runs]), observed, from_samples)
            if repeated
            else None,
            both_one=counts.get(f"{name}/both_one"),
            distances=counts.get(f"{name}/distances"),
            spreads=counts.get(f"{name}/spreads"),
        )

    def resampled(self, scope: Scope, number: int, kind: str) -> Floats:
        """Models × resamples of the `percentile` or the `wild` bootstrap."""
        row, runs = slice(scope.number, scope.number + 1), self.study.lineup.runs.values()
        return np.stack(
            [
                np.mean([self.draws[place].array(f"{number}/{kind}", row)[0] for place in places], axis=0)
                for places in runs
            ]
        )
