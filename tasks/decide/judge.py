"""A corrected judge: each model's raw figure beside its corrected one, and its gold samples."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.stats.metrics.base import Tally, add_up
from discordant.stats.metrics.judge import FEWEST_GOLD, Audit, CorrectedScore
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.results.schemas import COUNT, NUMBER, TEXT, columns, rows_table

JUDGE = (
    columns(TEXT, "benchmark metric model")
    | columns(COUNT, "n gold_samples judge_errors")
    | columns(NUMBER, "raw_estimate gold_estimate estimate")
)


def audit_judge(plan: ComparisonPlan, leaderboard: pl.DataFrame) -> tuple[dict[str, pl.DataFrame], int | None]:
    """Hold a judge's scores against the trusted ones. Return its table, and the fewest gold samples of any model."""
    metric = next((metric for metric in plan.metrics if isinstance(metric, CorrectedScore)), None)
    if metric is None:
        return {}, None
    audits = [_audit(plan, metric, run.entry) for run in plan.aligned.series]
    by_model = {model: [audits[place] for place in places] for model, places in plan.aligned.runs.items()}
    if lacking := [model for model, runs in by_model.items() if any(run.gold_groups < FEWEST_GOLD for run in runs)]:
        units = "clusters" if plan.subsets.clusters else "samples"
        raise InputError(
            f"fewer than {FEWEST_GOLD} {units} have a gold score{_place(plan)} for {listed(lacking, most=4)}, so "
            "the judge can't be corrected there.",
            "Score more samples, chosen at random. Where the scores need no correction, copy them to the gold column.",
        )
    rows = leaderboard.filter(metric=metric.name).to_dicts()
    rows = [row | {"benchmark": plan.subsets[0].name} | _over_runs(by_model[row["model"]]) for row in rows]
    return {"judge": rows_table(JUDGE, rows)}, min(audit.gold_samples for audit in audits)


def _audit(plan: ComparisonPlan, metric: CorrectedScore, run: RunEntry) -> Audit:
    """Audit the whole test set, over all its tasks. The gold groups are those of the task with the fewest."""
    tallies: dict[int, Tally] = {}
    for rows in plan.spans:
        for subset, stratum, samples in plan.subsets.split(plan.reader.load(run, rows), rows):
            if subset.number == 0:
                tally = metric.tally(samples)
                tallies[stratum] = add_up([tallies[stratum], tally]) if stratum in tallies else tally
    parts, weights = [metric.audit(tallies[stratum]) for stratum in sorted(tallies)], plan.subsets[0].stratum_weights
    return Audit(
        raw=float(np.average([part.raw for part in parts], weights=weights)),
        gold_alone=float(np.average([part.gold_alone for part in parts], weights=weights)),
        gold_samples=sum(part.gold_samples for part in parts),
        gold_groups=min(part.gold_groups for part in parts),
        errors=sum(part.errors for part in parts),
    )


def _place(plan: ComparisonPlan) -> str:
    whole = plan.subsets[0]
    if whole.strata > 1:
        return " in some task" if plan.testing.average_over else " in some benchmark"
    return f" in {whole.name}" if whole.name else ""


def _over_runs(runs: Sequence[Audit]) -> dict[str, float]:
    """Return a model's columns. Its figures are means over its runs, and its counts are totals."""
    return {
        "gold_samples": sum(run.gold_samples for run in runs),
        "judge_errors": sum(run.errors for run in runs),
        "raw_estimate": float(np.mean([run.raw for run in runs])),
        "gold_estimate": float(np.mean([run.gold_alone for run in runs])),
    }
