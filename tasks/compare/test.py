"""The infer step: one metric's leaderboard, pairs, slices and gate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.gate import check_gate
from discordant.stats.methods import Jackknife, choose_method
from discordant.stats.ranks import ranks
from discordant.tasks.align.subsets import Subset
from discordant.tasks.compare.aggregates import Aggregates, run_estimates
from discordant.tasks.compare.estimates import estimates_by_run, model_columns, pair_columns, run_columns
from discordant.tasks.compare.family import WildNull, adjust_family
from discordant.tasks.compare.pairing import Pairing, Pairs
from discordant.tasks.compare.plan import ComparisonPlan, is_binary
from discordant.tasks.compare.verdicts import decide, rank_columns, verdict_columns
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table, named


@dataclass(frozen=True)
class MetricTables:
    tables: dict[str, list[pl.DataFrame]]
    facts: dict[str, Any]  # the metric and its methods, for `run.json`


def compare_on_metric(aggregates: Aggregates, pairing: Pairing, name: str) -> MetricTables:
    plan = aggregates.plan
    number = plan.names.index(name)
    metric = plan.metrics[number]
    tested = MetricTables(
        defaultdict(list),
        {
            "name": metric.name,
            "title": metric.title,
            "higher_is_better": metric.higher_is_better,
            "percent": metric.percent,
            "binary": is_binary(metric),
            "margin": plan.margins.get(name),
        },
    )
    _test_family(aggregates, pairing, number, plan.subsets[:1], pairing.tested, tested)
    if len(plan.subsets) > 1:
        _test_family(aggregates, pairing, number, plan.subsets[1:], pairing.focus, tested)
    if plan.aligned.repeated:
        estimates = run_estimates(aggregates.summaries)[:, 0, number]
        model_tables = [series.model_table for series in plan.aligned.series]
        runs = {
            "metric": name,
            "model": [model_table.model for model_table in model_tables],
            "run": [model_table.run for model_table in model_tables],
        }
        tested.tables["runs"].append(build_table(schemas.RUNS, runs | {"estimate": estimates}))
        overall = np.array([estimates[places].mean() for places in plan.aligned.runs.values()]) * metric.sign
        by_run = np.array(
            [ranks(signed_estimate) for signed_estimate in estimates_by_run(plan, estimates * metric.sign).T]
        )
        tested.facts["runs"] = {
            "compared": len(by_run),
            "same_ranking": int(np.all(by_run == ranks(overall), axis=1).sum()),
            "same_leader": int(np.sum(by_run[:, np.argmin(ranks(overall))] == 1)),
        }
    return tested


def _test_family(
    aggregates: Aggregates, pairing: Pairing, number: int, subsets: Sequence[Subset], pairs: Pairs, tested: MetricTables
) -> None:
    plan, tables = aggregates.plan, tested.tables
    metric, settings = plan.metrics[number], plan.settings
    averaged = any(subset.strata > 1 for subset in subsets)
    adjustment = plan.adjustment(metric, averaged)
    per_model, per_pair, nulls = [], [], []
    for subset in subsets:
        method = choose_method(aggregates.stats(subset, number, averaged), settings.test)
        draws = aggregates.resampled(subset, number, "percentile") if plan.needs_weights(metric) else None
        per_model.append(model_columns(plan, method, draws))
        per_pair.append(pair_columns(plan, method, pairs, draws))
        if adjustment == "romano-wolf" or "pvalue" not in per_pair[-1]:
            nulls.append(
                WildNull(aggregates.resampled(subset, number, "wild"), method.stats.wild_scales[pairs.a, pairs.b])
            )
        if plan.aligned.repeated:
            per_pair[-1] |= run_columns(
                plan, run_estimates(aggregates.summaries)[:, subset.number, number] * metric.sign, pairs
            )
        if plan.baselines and metric.name in plan.margins and subset.number in plan.gate_subsets:
            tables["gate"].append(_gate(plan, method, pairing, subset))
        if subset.by is None:
            interval = "bootstrap" if settings.interval == "bootstrap" else method.interval_name
            tested.facts.update(test=method.test_name, interval=interval, adjustment=adjustment)

    adjusted = adjust_family(per_pair, nulls, pairs, adjustment, settings.alpha)
    for subset, models, own, shared in zip(subsets, per_model, per_pair, adjusted, strict=True):
        winners = decide(pairs, metric.sign * own["difference"], shared["pvalue_adjusted"], settings.alpha)
        values = own | shared | verdict_columns(plan.aligned.models, pairs, shared["pvalue_adjusted"], winners)
        estimates = models["estimate"]
        if subset.by is None:
            ranked = rank_columns(metric.sign * estimates, pairs, winners)
            ranked = ranked if settings.pairs == "all" else {"rank": ranked["rank"]}
            tables["leaderboard"].append(
                build_table(schemas.LEADERBOARD, models | ranked).sort("rank", "model", nulls_last=True)
            )
            tables["pairs"].append(build_table(schemas.PAIRS, values))
        else:
            place = {"slice_by": subset.by, "slice": subset.name}
            both = {"estimate_a": estimates[pairs.a], "estimate_b": estimates[pairs.b]}
            tables["slice_metrics"].append(build_table(schemas.SLICE_METRICS, place | models))
            tables["slices"].append(build_table(schemas.SLICES, place | values | both))


def _gate(plan: ComparisonPlan, method: Jackknife, pairing: Pairing, subset: Subset) -> pl.DataFrame:
    metric, alpha, models = method.stats.metric, plan.settings.alpha, plan.aligned.models
    candidates, baselines, margin = pairing.candidates, pairing.references, plan.margins[metric.name]
    checks = check_gate(method, candidates, baselines, margin, alpha, len(plan.margins) * len(plan.gate_subsets))
    note = np.select([checks.better, checks.worse & (checks.verdict == "pass")], [0, 1], -1)
    # The seed reaches a gate only by dealing units into groups, which Tango's and Student's intervals don't use.
    dealt = plan.subsets.groups < plan.subsets[0].units and method.interval_name not in ("tango", "t")
    return build_table(
        schemas.GATE,
        {
            "model": named(models, candidates),
            "baseline": named(models, baselines),
            "metric": metric.name,
            "slice_by": subset.by,
            "slice": subset.name,
            "difference": method.stats.difference(candidates, baselines),
            "ci_low": checks.ci_low,
            "ci_high": checks.ci_high,
            "confidence_level": 1 - 2 * alpha,
            "margin": margin,
            "verdict": checks.verdict,
            "note": named(["better", "worse, but within the margin"], note),
            "higher_is_better": metric.higher_is_better,
            "n": subset.samples,
            "samples_needed": np.where(checks.samples_needed < 1e15, checks.samples_needed, np.nan),
            "seed_sensitive": checks.close_call & dealt,
        },
    )
