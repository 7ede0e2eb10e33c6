"""The last step of a comparison: all tables, and the record of the run."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from discordant.stats.gate import Decision
from discordant.stats.metrics.ranking import RankMetric
from discordant.stats.power import detectable_difference, detectable_gap
from discordant.stats.tails import normal_quantile
from discordant.tasks.align.attempts import attempt_noise
from discordant.tasks.decide.explain.base import Explainer, Findings
from discordant.tasks.decide.gate import ungated_falls, with_notes
from discordant.tasks.decide.judge import audit_judge
from discordant.tasks.decide.pairing import Pairing
from discordant.tasks.decide.preferences import preference_doubts, with_preferences
from discordant.tasks.decide.suite import BenchmarkTables, benchmark_warnings
from discordant.tasks.decide.tables import stack_tables
from discordant.tasks.decide.tests import MetricTables
from discordant.tasks.decide.warnings import find_warnings
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.results.conclusion import Conclusion, RecordHeader, conclusion
from discordant.tasks.results.gate_table import gate_table
from discordant.tasks.results.ranking import ModelRanking
from discordant.tasks.results.record import (
    BenchmarkRecord,
    ComparisonData,
    ComparisonRecord,
    ComparisonSummary,
    GateRecord,
)

Explained = tuple[Explainer, Sequence[CacheEntry[Any]]]  # with the results of its steps


def conclude(
    header: RecordHeader,
    plan: ComparisonPlan,
    pairing: Pairing,
    tested: Sequence[MetricTables],
    explained: Sequence[Explained],
    benchmarks: Sequence[BenchmarkTables],
    decision: Decision | None,
) -> Conclusion[ComparisonRecord]:
    """Gather the tables, the warnings and the record of a comparison."""
    aligned, models = plan.aligned, plan.aligned.models
    overall = stack_tables([compared.tables for compared in tested])
    of_judge, gold_samples = audit_judge(plan, overall["leaderboard"])
    findings = Findings(stack_tables([overall, of_judge, *(benchmark.tables for benchmark in benchmarks)]))
    for explainer, results in explained:
        explainer.add_to(findings, results)
    tables = with_preferences(aligned, findings.tables)
    verdict_warnings = [*aligned.verdict_warnings, *preference_doubts(aligned, decision), *findings.verdict_warnings]
    if decision:
        decision = with_notes(decision, tables)
        tables["gate"] = gate_table(decision, seeded=_seeded_metrics(plan))
        verdict_warnings += ungated_falls(plan, decision, tables)
    verdict_warnings += [warning for compared in tested for warning in compared.verdict_warnings]
    warnings = [*aligned.whole.notes(), *findings.warnings, *filter(None, [findings.misaligned])]
    warnings += find_warnings(plan, pairing, tables)
    warnings += [warning for compared in tested for warning in compared.warnings]
    records = [benchmark.record for benchmark in benchmarks]
    warnings += benchmark_warnings(records, [*verdict_warnings, *warnings])
    _, record = conclusion(
        ComparisonRecord,
        header,
        tables,
        warnings,
        verdict_warnings,
        data=_data(plan, records, gold_samples),
        metrics=[compared.record for compared in tested],
        baselines=dict(plan.baselines),
        focus=[(models[a], models[b]) for a, b in zip(pairing.candidates, pairing.references, strict=True)],
        gate=GateRecord.of(decision) if decision else None,
        summary=ComparisonSummary(
            cochran_q=findings.cochran_q, fleiss_kappa=findings.fleiss_kappa, label_errors=findings.label_errors
        ),
    )
    summary = record.summary.model_copy(update=_detectable_gap(tables, record))
    return Conclusion(tables, record.model_copy(update={"summary": summary}))


def _data(plan: ComparisonPlan, benchmarks: list[BenchmarkRecord], gold_samples: int | None) -> ComparisonData:
    aligned, index = plan.aligned, plan.aligned.index
    tables = [run.model_table for run in aligned.first_runs]
    return ComparisonData(
        samples=index.size,
        classes=len(index.classes) or None,
        positives=_positives(plan),
        aligned_by=plan.reading.align,
        dropped=aligned.dropped,
        models=aligned.whole.model_counts(),
        test_set=aligned.test_set,
        clusters=plan.subsets.clusters,
        groups=plan.subsets.groups,
        tasks=len(plan.subsets.tasks) if aligned.task_columns else None,
        benchmarks=benchmarks,
        gold_samples=gold_samples,
        unused_units=list(plan.unused_units),
        attempts={table.model: noise for table in tables if (noise := attempt_noise(table))},
        slice_columns=plan.testing.slice_columns,
        effective_samples=index.weighting.effective_samples if index.weighting else None,
    )


def _seeded_metrics(plan: ComparisonPlan) -> list[str]:
    """Return those whose checks rest on groups that the seed dealt, which is the only way that it reaches a gate."""
    if plan.subsets.groups == plan.subsets[0].units:
        return []
    return [metric.name for metric in plan.metrics if plan.method(metric, plan.subsets[:1]).uses_groups]


def _positives(plan: ComparisonPlan) -> int | None:
    """Return the number of positives, if a metric is about the positive class: the result then rests on them."""
    classes = plan.reader.classes
    ranked = classes.count == 2 and any(isinstance(metric, RankMetric) for metric in plan.metrics)
    if classes.positive is None or not (ranked or any(metric.needs.setting == "positive" for metric in plan.metrics)):
        return None
    return int(plan.aligned.index.support()[classes.positive])


def _detectable_gap(tables: Mapping[str, pl.DataFrame], record: ComparisonRecord) -> dict[str, float | None]:
    """Return the smallest gap that the test set can detect between two models as alike as the verdict's own pair."""
    ranking, alpha = ModelRanking(tables, record), record.settings.alpha
    rows = ranking.focus_pairs
    if not rows or rows[0]["ci_low"] is None:
        return {"detectable_gap": None}
    row = rows[0]
    adjusted = alpha if ranking.first.record.adjustment == "none" else alpha / len(ranking.first.pairs)
    if row["test"].startswith("mcnemar"):
        discordance = (row["only_a_correct"] + row["only_b_correct"]) / row["n"]
        return {"detectable_gap": detectable_gap(row["n"], discordance, adjusted)}
    error = (row["ci_high"] - row["ci_low"]) / 2 / normal_quantile(1 - alpha)  # the interval knows of floors
    return {"detectable_gap": detectable_difference(error, adjusted)} if error > 0 else {}
