"""The last step of a comparison: all tables, and the record of the run."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from discordant.stats.power import detectable_difference, detectable_gap
from discordant.stats.tails import normal_quantile
from discordant.tasks.compare.aggregates import Aggregates
from discordant.tasks.compare.choices import slice_columns
from discordant.tasks.compare.explain.classes import class_tables
from discordant.tasks.compare.explain.samples import changed_samples, label_errors
from discordant.tasks.compare.explain.similarity import Similarity
from discordant.tasks.compare.pairing import Pairing
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.compare.test import MetricTables
from discordant.tasks.compare.warnings import find_warnings
from discordant.tasks.io.cache import CacheEntry
from discordant.tasks.report.view import View
from discordant.tasks.results.result import Comparison, start_record

VERDICTS = ("fail", "inconclusive", "pass")  # the most severe first


def conclude(
    aggregates: Aggregates, pairing: Pairing, tested_metrics: Sequence[MetricTables], contrasts: Sequence[CacheEntry]
) -> Comparison:
    plan, settings, aligned = aggregates.plan, aggregates.plan.settings, aggregates.plan.aligned
    names = dict.fromkeys(name for tested in tested_metrics for name in tested.tables)
    tables = {
        name: pl.concat(part for tested in tested_metrics for part in tested.tables.get(name, ())) for name in names
    }
    similarity = Similarity(plan, aggregates.counts)
    tables |= similarity.tables(pairing, contrasts)
    suspects = aggregates.counts["suspects"]
    if contrasts:
        tables["samples"] = changed_samples(plan, pairing, contrasts)
    if settings.explain and aligned.has_predictions:
        tables |= class_tables(plan, pairing, contrasts) | {"label_errors": label_errors(plan, suspects)}

    layout = {
        "test_set": aligned.test_set,
        "clusters": plan.subsets.clusters,
        "groups": plan.subsets.groups,
        "tasks": plan.subsets[0].strata if settings.average_over else None,
        "slice_columns": slice_columns(settings),
    }
    run: dict[str, Any] = start_record("compare", settings, aligned.inputs) | {
        "data": aligned.describe(settings) | layout,
        "metrics": [tested.facts for tested in tested_metrics],
        "baselines": dict(plan.baselines),
        "focus": [
            [aligned.models[a], aligned.models[b]] for a, b in zip(pairing.candidates, pairing.references, strict=True)
        ],
        "gate": _gate_summary(tables["gate"]) if "gate" in tables else None,
        "summary": similarity.overall() | {"label_errors": len(suspects)},
        "warnings": [*aligned.notes(), *similarity.warnings(), *find_warnings(plan, pairing, tables)],
    }
    run["summary"] |= _resolution(plan, tables, run)
    return Comparison(tables, run)


def _gate_summary(gate: pl.DataFrame) -> dict[str, Any]:
    candidates: dict[str, str] = {}
    for model, verdict in gate.select("model", "verdict").iter_rows():
        candidates[model] = min(verdict, candidates.get(model, verdict), key=VERDICTS.index)
    return {"verdict": min(candidates.values(), key=VERDICTS.index), "candidates": candidates}


def _resolution(
    plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any]
) -> dict[str, float | None]:
    """The smallest gap that the test set can detect between two models as alike as the report's first pair."""
    rows, alpha = View(tables, run).focus_pairs, plan.settings.alpha
    if not rows or rows[0]["ci_low"] is None:
        return {"detectable_gap": None}
    row = rows[0]
    if row["test"].startswith("mcnemar"):
        return {
            "detectable_gap": detectable_gap(
                row["n"], (row["only_a_correct"] + row["only_b_correct"]) / row["n"], alpha
            )
        }
    error = (
        (row["ci_high"] - row["ci_low"]) / 2 / normal_quantile(1 - alpha)
    )  # the interval knows of floors and few units
    return {"detectable_gap": detectable_difference(error, alpha)} if error > 0 else {}
