"""What a metric's repeated runs say one by one."""

from typing import Any

import numpy as np
import polars as pl

from discordant.stats.arrays import Floats
from discordant.stats.ranks import ranks
from discordant.tasks.decide.pairing import Pairs
from discordant.tasks.measure.aggregates import MetricStats
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.results import schemas
from discordant.tasks.results.record import RunStability


def runs_table(plan: ComparisonPlan, stats: MetricStats) -> pl.DataFrame:
    """Return a row for each run of each model, with its estimate."""
    tables = [run.model_table for run in plan.aligned.series]
    names = {"model": [table.model for table in tables], "run": [table.run for table in tables]}
    return schemas.build_table(schemas.RUNS, {"metric": stats.metric.name, "estimate": stats.run_estimates, **names})


def run_columns(plan: ComparisonPlan, stats: MetricStats, pairs: Pairs) -> dict[str, Any]:
    """Return in how many runs each model of a pair is ahead."""
    table = _signed_by_run(plan, stats)
    a, b = table[pairs.a], table[pairs.b]
    return {"runs_compared": table.shape[1], "runs_a_ahead": (a > b).sum(axis=1), "runs_b_ahead": (b > a).sum(axis=1)}


def run_stability(plan: ComparisonPlan, stats: MetricStats) -> RunStability:
    """Return how often a single run has the overall ranking, and its leader."""
    overall = ranks(stats.metric.sign * stats.influences.estimates)
    by_run = np.array([ranks(signed) for signed in _signed_by_run(plan, stats).T])
    return RunStability(
        compared=len(by_run),
        same_ranking=int(np.all(by_run == overall, axis=1).sum()),
        same_leader=int(np.sum(by_run[:, np.argmin(overall)] == 1)),
    )


def _signed_by_run(plan: ComparisonPlan, stats: MetricStats) -> Floats:
    """Return models × runs: first runs together, then second runs, as far as all go.

    A model with one run stands in each.
    """
    runs, signed = plan.aligned.runs.values(), stats.metric.sign * stats.run_estimates
    shared = min(len(places) for places in runs if len(places) > 1)
    return np.stack([np.resize(signed[places], shared) for places in runs])
