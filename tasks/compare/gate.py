"""The gate's checks of one metric on one subset, and each candidate's verdict over all its checks."""

import shlex
from collections.abc import Mapping

import numpy as np
import polars as pl

from discordant.stats.gate import check_gate
from discordant.stats.paired.base import PairedMethod
from discordant.tasks.align.subsets import Subset
from discordant.tasks.compare.pairing import Pairing
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.results import schemas
from discordant.tasks.results.record import SEVERITY, GateRecord, GateVerdict
from discordant.tasks.results.schemas import build_table, named


def gate_table(plan: ComparisonPlan, method: PairedMethod, pairing: Pairing, subset: Subset) -> pl.DataFrame:
    """Its notes are provisional, until `confirm_notes` has held them against the tests."""
    metric, alpha, whole = method.metric, plan.settings.alpha, plan.subsets[0]
    candidates, baselines, margin = pairing.candidates, pairing.references, plan.margins[metric.name]
    checks_per_candidate = len(plan.margins) * len(plan.gate_subsets)
    checks = check_gate(method, candidates, baselines, margin, alpha, checks_per_candidate, subset.units)
    note = np.select([checks.better, checks.worse & (checks.verdict == "pass")], [0, 1], -1)
    # A slice grows with the whole test set, so that is the size to give.
    samples_needed = np.maximum(np.ceil(checks.growth_needed * whole.samples), whole.samples + 1)
    dealt = method.uses_groups and plan.subsets.groups < whole.units  # the only way in which the seed reaches a gate
    columns = {
        "model": named(plan.aligned.models, candidates),
        "baseline": named(plan.aligned.models, baselines),
        "metric": metric.name,
        "slice_by": subset.by,
        "slice": subset.name,
        "difference": method.difference(candidates, baselines),
        "ci_low": checks.ci_low,
        "ci_high": checks.ci_high,
        "confidence_level": 1 - 2 * alpha,
        "margin": margin,
        "verdict": checks.verdict,
        "note": named(["better", "worse, but within the margin"], note),
        "higher_is_better": metric.higher_is_better,
        "n": subset.samples,
        "samples_needed": np.where(samples_needed < 1e15, samples_needed, np.nan),
        "seed_sensitive": checks.close_call & dealt,
    }
    return build_table(schemas.GATE, columns)


def confirm_notes(gate: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The gate's interval is one-sided and unadjusted, so alone it doesn't make a candidate better or worse."""
    told_apart = {frozenset(pair) for pair in pairs.filter("significant").select("model_a", "model_b").iter_rows()}
    confirmed = [frozenset(pair) in told_apart for pair in gate.select("model", "baseline").iter_rows()]
    return gate.with_columns(note=pl.when(pl.Series(confirmed, dtype=pl.Boolean)).then("note"))


def gate_record(gate: pl.DataFrame) -> GateRecord:
    candidates: dict[str, GateVerdict] = {}
    for model, verdict in gate.select("model", "verdict").iter_rows():
        candidates[model] = min(verdict, candidates.get(model, verdict), key=SEVERITY.index)
    return GateRecord(verdict=min(candidates.values(), key=SEVERITY.index), candidates=candidates)


def ungated_falls(plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame]) -> list[str]:
    """A warning of the worst slice or benchmark in which a candidate that passes is clearly past the margin."""
    if "gate" not in tables:
        return []
    parts = [tables["slices"]] if "slices" in tables else []
    if "benchmark_pairs" in tables:
        parts.append(
            tables["benchmark_pairs"].with_columns(slice_by=pl.lit(plan.settings.benchmark), slice="benchmark")
        )
    passed = {model for model, verdict in gate_record(tables["gate"]).candidates.items() if verdict == "pass"}
    falls = []
    for row in (row for part in parts for row in part.filter("significant").iter_rows(named=True)):
        loser = row["model_b"] if row["winner"] == row["model_a"] else row["model_a"]
        if loser not in passed or plan.baselines[loser] != row["winner"] or row["metric"] not in plan.margins:
            continue
        low, high = row["ci_low"], row["ci_high"]
        if low is not None and (excess := max(low, -high) - plan.margins[row["metric"]]) > 0:
            falls.append((excess, loser, row["winner"], row["metric"], row["slice_by"], row["slice"]))
    if not falls:
        return []
    _, model, baseline, name, column, value = max(falls)
    title = next(metric.title for metric in plan.metrics if metric.name == name)
    return [
        f"Where {column} is {value}, {model} is worse than {baseline} on {title} by more than the limit, and the gate "
        f"doesn't check that. If it must hold there too, use --gate-slice {shlex.quote(f'{column}={value}')}."
    ]
