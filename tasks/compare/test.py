"""The test step: one metric's leaderboard, pairs, slices and gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from discordant.stats.arrays import Ints
from discordant.stats.metrics.base import Metric
from discordant.tasks.align.subsets import Subset
from discordant.tasks.compare.aggregates import Aggregates
from discordant.tasks.compare.estimates import model_columns, pair_columns
from discordant.tasks.compare.family import WildNull, adjust_family
from discordant.tasks.compare.gate import gate_table
from discordant.tasks.compare.pairing import Pairing, Pairs
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.compare.runs import run_stability, runs_table
from discordant.tasks.compare.tables import decide, leaderboard_table, pairs_table, stack_tables
from discordant.tasks.results import schemas
from discordant.tasks.results.record import MetricRecord
from discordant.tasks.results.schemas import build_table


@dataclass(frozen=True)
class MetricTables:
    tables: dict[str, pl.DataFrame]
    record: MetricRecord
    warnings: Sequence[str] = ()
    verdict_warnings: Sequence[str] = ()  # further ones, which could overturn the verdict


@dataclass(frozen=True)
class _Tested:
    """One subset's columns."""

    subset: Subset
    models: dict[str, Any]
    pairs: dict[str, Any]
    winners: Ints
    gate: dict[str, pl.DataFrame]  # empty unless the subset is gated


def compare_on_metric(aggregates: Aggregates, pairing: Pairing, metric: Metric) -> MetricTables:
    plan, models = aggregates.plan, aggregates.plan.aligned.models
    [whole] = _test_family(aggregates, pairing, metric, plan.subsets[:1], pairing.tested)
    all_pairs = pairing.tested if plan.settings.pairs == "all" else None
    tables = {
        "leaderboard": leaderboard_table(
            whole.models, metric.sign * whole.models["estimate"], all_pairs, whole.winners
        ),
        "pairs": pairs_table(models, pairing.tested, whole.winners, whole.pairs),
    }
    parts = [tables | whole.gate]
    for each in _test_family(aggregates, pairing, metric, plan.subsets[1:], pairing.focus):
        parts.append(_slice_tables(models, pairing.focus, each) | each.gate)
    record = _record(plan, metric)
    if plan.aligned.repeated:
        stats = aggregates.of(metric, plan.subsets[0])
        parts.append({"runs": runs_table(plan, stats)})
        record = record.model_copy(update={"runs": run_stability(plan, stats)})
    return MetricTables(stack_tables(parts), record)


def _test_family(
    aggregates: Aggregates, pairing: Pairing, metric: Metric, subsets: Sequence[Subset], pairs: Pairs
) -> list[_Tested]:
    if not subsets:
        return []
    plan, alpha = aggregates.plan, aggregates.plan.settings.alpha
    method_type, adjustment = plan.method(metric, subsets), _adjustment(plan, metric, subsets)
    per_model, per_pair, gates, nulls = [], [], [], []
    for subset in subsets:
        stats = aggregates.of(metric, subset)
        method = method_type.of(stats)
        per_model.append(model_columns(plan, stats, method))
        per_pair.append(pair_columns(plan, stats, method, pairs))
        gated = plan.baselines and metric.name in plan.margins and subset.number in plan.gate_subsets
        gates.append({"gate": gate_table(plan, method, pairing, subset)} if gated else {})
        if adjustment == "romano-wolf" or not method.has_test:
            nulls.append(WildNull(stats.resampled("wild"), stats.influences.wild_scales[pairs.a, pairs.b]))
    tested = []
    for place, adjusted in enumerate(adjust_family(per_pair, nulls, pairs, adjustment, alpha)):
        columns = per_pair[place] | adjusted
        winners = decide(pairs, metric.sign * columns["difference"], columns["pvalue_adjusted"], alpha)
        tested.append(_Tested(subsets[place], per_model[place], columns, winners, gates[place]))
    return tested


def _adjustment(plan: ComparisonPlan, metric: Metric, subsets: Sequence[Subset]) -> str:
    return plan.settings.adjust or ("holm" if plan.method(metric, subsets).has_test else "romano-wolf")


def _slice_tables(models: Sequence[str], pairs: Pairs, tested: _Tested) -> dict[str, pl.DataFrame]:
    place, estimates = {"slice_by": tested.subset.by, "slice": tested.subset.name}, tested.models["estimate"]
    both = {"estimate_a": estimates[pairs.a], "estimate_b": estimates[pairs.b]}
    return {
        "slice_metrics": build_table(schemas.SLICE_METRICS, place | tested.models),
        "slices": pairs_table(models, pairs, tested.winners, place | tested.pairs | both, schemas.SLICES),
    }


def _record(plan: ComparisonPlan, metric: Metric) -> MetricRecord:
    method = plan.method(metric, plan.subsets[:1])
    return MetricRecord(
        name=metric.name,
        title=metric.title,
        higher_is_better=metric.higher_is_better,
        percent=metric.percent,
        binary=metric.binary,
        is_score=bool(metric.needs.columns),
        margin=plan.margins.get(metric.name),
        test=method.test_name,
        interval="bootstrap" if plan.settings.interval == "bootstrap" else method.interval_name,
        adjustment=_adjustment(plan, metric, plan.subsets[:1]),
        note=metric.note(plan.reader.classes),
    )
