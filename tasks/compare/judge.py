"""A corrected judge: each model's raw figure beside its corrected one, and whether the gold samples can be trusted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted, listed
from discordant.stats.arrays import floats
from discordant.stats.metrics.base import Tally
from discordant.stats.metrics.judge import FEWEST_GOLD, Audit, CorrectedScore, merge_tallies
from discordant.stats.tails import normal_quantile
from discordant.tasks.align.subsets import Subset
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.results.schemas import COUNT, NUMBER, TEXT, build_table, columns

JUDGE = (
    columns(TEXT, "benchmark metric model")
    | columns(COUNT, "n gold_samples judge_errors")
    | columns(NUMBER, "raw_estimate gold_estimate estimate")
)
FEW_GOLD = 30  # samples or clusters, in any one task or slice
FEW_ERRORS = 8
FALSE_ALARMS = 0.01  # that random gold samples are said to look unlike the rest, over all models


@dataclass(frozen=True)
class JudgeFindings:
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    verdict_warnings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    gold_samples: int | None = None  # the fewest that any model has


@dataclass(frozen=True)
class _RunAudit:
    model: str
    whole: Audit
    thin_slices: list[str]


def audit_judge(plan: ComparisonPlan, leaderboard: pl.DataFrame) -> JudgeFindings:
    metric = next((metric for metric in plan.metrics if isinstance(metric, CorrectedScore)), None)
    if metric is None:
        return JudgeFindings()
    audits = []
    for run in plan.aligned.series:
        tallies: dict[tuple[int, int], list[Tally]] = defaultdict(list)
        for rows in plan.spans:
            for subset, stratum, samples in plan.subsets.split(plan.reader.load(run.entry, rows), rows):
                so_far = tallies[subset.number, stratum]
                so_far[:] = [merge_tallies([*so_far, metric.tally(samples)])]
        whole, *slices = (_audit(tallies, subset) for subset in plan.subsets)
        thin = [f"{s.by} {s.name}" for s, own in zip(plan.subsets[1:], slices, strict=True) if _is_thin(own, s)]
        audits.append(_RunAudit(run.model_table.model, whole, thin))
    _refuse_too_few(plan, audits)
    table = _table(plan, leaderboard.filter(metric=metric.name), audits)
    doubts = [*_unlike_the_rest(audits), *_few_gold(plan, audits)]
    fewest = min(audit.whole.gold_samples for audit in audits)
    return JudgeFindings({"judge": table}, doubts, list(_thin_slices(audits)), fewest)


def _audit(tallies: Mapping[tuple[int, int], Sequence[Tally]], subset: Subset) -> Audit:
    """Over all strata. Its gold groups are those of the stratum with the fewest."""
    shares, groups = subset.stratum_weights / subset.stratum_weights.sum(), subset.groups
    parts, influence = [], np.zeros(len(groups))
    for number, share in enumerate(shares):
        parts.append(Audit.of(*tallies[subset.number, number]))
        influence[np.searchsorted(groups, subset.stratum_groups(number))] += share * parts[-1].tilt_influence
    return Audit(
        raw=float(shares @ [part.raw for part in parts]),
        gold_alone=float(shares @ [part.gold_alone for part in parts]),
        gold_samples=sum(part.gold_samples for part in parts),
        gold_groups=min(part.gold_groups for part in parts),
        errors=sum(part.errors for part in parts),
        tilt=float(shares @ [part.tilt for part in parts]),
        tilt_influence=influence,
    )


def _is_thin(audit: Audit, subset: Subset) -> bool:
    return audit.gold_groups < FEW_GOLD and audit.gold_samples < subset.samples


def _place(plan: ComparisonPlan) -> str:
    whole = plan.subsets[0]
    if whole.strata > 1:
        return " in some task" if plan.settings.average_over else " in some benchmark"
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
    """A model's figures are means over its runs, and its counts are totals."""
    by_model = [[audits[place].whole for place in plan.aligned.runs[model]] for model in standings["model"]]
    values = {name: standings[name] for name in ("metric", "model", "n", "estimate")} | {
        "benchmark": plan.subsets[0].name,
        "gold_samples": [sum(run.gold_samples for run in runs) for runs in by_model],
        "judge_errors": [sum(run.errors for run in runs) for runs in by_model],
        "raw_estimate": floats([np.mean([run.raw for run in runs]) for runs in by_model]),
        "gold_estimate": floats([np.mean([run.gold_alone for run in runs]) for runs in by_model]),
    }
    return build_table(JUDGE, values)


def _unlike_the_rest(audits: Sequence[_RunAudit]) -> Iterator[str]:
    limit = normal_quantile(1 - FALSE_ALARMS / len(audits))
    tilted = [
        audit for audit in audits if abs(audit.whole.tilt) > limit * np.linalg.norm(audit.whole.tilt_influence) + 1e-9
    ]
    if tilted:
        worst = max(tilted, key=lambda audit: abs(audit.whole.tilt))
        yield (
            f"The gold samples look unlike the rest for {_models(tilted)}: "
            f"the judge gives {worst.model} {worst.whole.raw + worst.whole.tilt:.3g} on them, and "
            f"{worst.whole.raw:.3g} on all samples. The correction holds only if they were chosen at random."
        )


def _few_gold(plan: ComparisonPlan, audits: Sequence[_RunAudit]) -> Iterator[str]:
    whole = plan.subsets[0]
    if thin := [audit for audit in audits if _is_thin(audit.whole, whole)]:
        yield (
            f"The gold samples are few for {_models(thin)}: as few as "
            f"{min(each.whole.gold_groups for each in thin)} {_units(plan)}{_place(plan)}. Below {FEW_GOLD}, intervals "
            "may be too narrow, and wins too many."
        )
    elif rare := [
        each for each in audits if each.whole.errors < FEW_ERRORS and each.whole.gold_samples < whole.samples
    ]:
        yield (
            f"The gold samples show few of the judge's errors for {_models(rare)}: "
            f"as few as {min(each.whole.errors for each in rare)}. Below {FEW_ERRORS}, how the judge errs is poorly "
            "known, so intervals may be too narrow. Score more samples."
        )


def _thin_slices(audits: Sequence[_RunAudit]) -> Iterator[str]:
    if slices := dict.fromkeys(name for audit in audits for name in audit.thin_slices):
        yield (
            f"The gold samples are few in {counted(len(slices), 'slice')} ({listed(slices, most=3)}). "
            f"Below {FEW_GOLD}, intervals there may be too narrow."
        )
