"""The results of the counting and resampling steps, gathered across models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Floats
from discordant.stats.evidence import MetricStats, RunSpread, average_runs
from discordant.stats.sums import MeanMetric
from discordant.tasks.align.subsets import Subset
from discordant.tasks.compare.count import PairCounts
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import CacheEntry


def run_estimates(summaries: Sequence[CacheEntry]) -> Floats:
    """Series × subsets × measures."""
    return np.stack([summary.array("estimates") for summary in summaries])


def model_estimates(plan: ComparisonPlan, summaries: Sequence[CacheEntry]) -> Floats:
    """Models × subsets × measures, as means over runs."""
    estimates = run_estimates(summaries)
    return np.stack([estimates[places].mean(axis=0) for places in plan.aligned.runs.values()])


@dataclass(frozen=True)
class Aggregates:
    plan: ComparisonPlan
    summaries: Sequence[CacheEntry]
    draws: Sequence[CacheEntry]
    counts: PairCounts

    def stats(self, subset: Subset, number: int, averaged: bool) -> MetricStats:
        plan, metric, name = self.plan, self.plan.measures[number], f"{subset.number}/{number}"
        tallied = name if isinstance(metric, MeanMetric) else f"{subset.number}/{plan.sample_measure}"
        runs = list(plan.aligned.runs.values())
        shares = subset.shares
        estimates, observed, from_samples = np.empty((3, len(runs)))
        influence, tallies = np.empty((2, len(runs), len(shares)))
        for model, places in enumerate(runs):
            own = [self.summaries[place] for place in places]
            estimates[model], influence[model], observed[model], from_samples[model] = average_runs(
                np.array([summary.array("estimates")[subset.number, number] for summary in own]),
                np.stack([summary.array(f"{name}/influence") for summary in own]),
            )
            tallies[model] = sum(summary.array(f"{tallied}/tallies") for summary in own) / len(own)
        repeated = plan.aligned.repeated
        counts = {} if repeated else self.counts  # which are of first runs only
        return MetricStats(
            metric,
            subset.samples,
            subset.units,
            estimates,
            influence,
            shares,
            tallies,
            subset.sizes,
            clustered=plan.subsets.clusters is not None,
            averaged=averaged,
            run_spread=RunSpread(np.array([len(places) for places in runs]), observed, from_samples)
            if repeated
            else None,
            both_one=counts.get(f"{name}/both_one"),
            distances=counts.get(f"{name}/distances"),
            spreads=counts.get(f"{name}/spreads"),
        )

    def resampled(self, subset: Subset, number: int, kind: str) -> Floats:
        """Models × resamples of the `percentile` or the `wild` bootstrap."""
        row, runs = slice(subset.number, subset.number + 1), self.plan.aligned.runs.values()
        return np.stack(
            [
                np.mean([self.draws[place].array(f"{number}/{kind}", row)[0] for place in places], axis=0)
                for places in runs
            ]
        )
