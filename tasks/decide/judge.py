"""A corrected judge: each model's raw figure beside its corrected one, and its gold samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.stats.arrays import floats
from discordant.stats.metrics.base import Tally, add_up
from discordant.stats.metrics.judge import FEWEST_GOLD, Audit, CorrectedScore
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.results.schemas import COUNT, NUMBER, TEXT, build_table, columns

JUDGE = (
    columns(TEXT, "benchmark metric model")
    | columns(COUNT, "n gold_samples judge_errors")
    | columns(NUMBER, "raw_estimate gold_estimate estimate")
)


@dataclass(frozen=True)
class JudgeFindings:
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    gold_samples: int | None = None  # the fewest that any model has


@dataclass(frozen=True)
class _RunAudit:
    model: str
    whole: Audit


def audit_judge(plan: ComparisonPlan, leaderboard: pl.DataFrame) -> JudgeFindings:
    """Hold the judge's scores against the trusted ones. Refuse too few of those."""
    metric = next((metric for metric in plan.metrics if isinstance(metric, CorrectedScore)), None)
    if metric is None:
        return JudgeFindings()
    audits = [_RunAudit(run.model_table.model, _audit(plan, metric, run.entry)) for run in plan.aligned.series]
    _refuse_too_few(plan, audits)
    table = _table(plan, leaderboard.filter(metric=metric.name), audits)
    return JudgeFindings({"judge": table}, min(audit.whole.gold_samples for audit in audits))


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


def _models(audits: Sequence[_RunAudit]) -> str:
    return listed(dict.fromkeys(audit.model for audit in audits), most=4)


def _units(plan: ComparisonPlan) -> str:
    return "clusters" if plan.subsets.clusters else "samples"


def _refuse_too_few(plan: ComparisonPlan, audits: Sequence[_RunAudit]) -> None:
    if lacking := [audit for audit in audits if audit.whole.gold_groups < FEWEST_GOLD]:
        raise InputError(
            f"fewer than {FEWEST_GOLD} {_units(plan)} have a gold score{_place(plan)} for {_models(lacking)}, so "
            "the judge can't be corrected there.",
            "Score more samples, chosen at random. Where the scores need no correction, copy them to the gold column.",
        )


def _table(plan: ComparisonPlan, standings: pl.DataFrame, audits: Sequence[_RunAudit]) -> pl.DataFrame:
    """Return the table `judge`. A model's figures are means over its runs, and its counts are totals."""
    by_model = [[audits[place].whole for place in plan.aligned.runs[model]] for model in standings["model"]]
    values = {name: standings[name] for name in ("metric", "model", "n", "estimate")} | {
        "benchmark": plan.subsets[0].name,
        "gold_samples": [sum(run.gold_samples for run in runs) for runs in by_model],
        "judge_errors": [sum(run.errors for run in runs) for runs in by_model],
        "raw_estimate": floats([np.mean([run.raw for run in runs]) for runs in by_model]),
        "gold_estimate": floats([np.mean([run.gold_alone for run in runs]) for runs in by_model]),
    }
    return build_table(JUDGE, values)
