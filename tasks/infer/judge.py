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
from discordant.tasks import schemas
from discordant.tasks.align.scopes import Scope
from discordant.tasks.infer.estimates import merit_by_run, model_columns, pair_columns, run_columns
from discordant.tasks.infer.family import WildNull, adjust_family
from discordant.tasks.infer.material import Material, run_estimates
from discordant.tasks.infer.pairing import Pairing, Pairs
from discordant.tasks.infer.verdicts import decide, rank_columns, verdict_columns
from discordant.tasks.schemas import build_table, named
from discordant.tasks.study import Study, is_binary


@dataclass(frozen=True)
class Judgement:
    tables: dict[str, list[pl.DataFrame]]
    facts: dict[str, Any]  # the metric and its methods, for `run.json`


def judge_metric(material: Material, pairing: Pairing, name: str) -> Judgement:
    study = material.study
    number = study.names.index(name)
    metric = study.metrics[number]
    judgement = Judgement(
        defaultdict(list),
        {
            "name": metric.name,
            "title": metric.title,
            "higher_is_better": metric.higher_is_better,
            "percent": metric.percent,
            "binary": is_binary(metric),
            "margin": study.margins.get(name),
        },
    )
    _judge_family(material, pairing, number, study.scopes[:1], pairing.tested, judgement)
    if len(study.scopes) > 1:
        _judge_family(material, pairing, number, study.scopes[1:], pairing.focus, judgement)
    if study.lineup.repeated:
        estimates = run_estimates(material.summaries)[:, 0, number]
        feeds = [series.feed for series in study.lineup.series]
        runs = {"metric": name, "model": [feed.model for feed in feeds], "run": [feed.run for feed in feeds]}
        judgement.tables["runs"].append(build_table(schemas.RUNS, runs | {"estimate": estimates}))
        overall = np.array([estimates[places].mean() for places in study.lineup.runs.values()]) * metric.sign
        by_run = np.array([ranks(merit) for merit in merit_by_run(study, estimates * metric.sign).T])
        judgement.facts["runs"] = {
            "compared": len(by_run),
            "same_ranking": int(np.all(by_run == ranks(overall), axis=1).sum()),
            "same_leader": int(np.sum(by_run[:, np.argmin(ranks(overall))] == 1)),
        }
    return judgement


def _judge_family(
    material: Material, pairing: Pairing, number: int, scopes: Sequence[Scope], pairs: Pairs, judgement: Judgement
) -> None:
    study, tables = material.study, judgement.tables
    metric, settings = study.metrics[number], study.settings
    averaged = any(scope.strata > 1 for scope in scopes)
    adjustment = study.adjustment(metric, averaged)
    per_model, per_pair, nulls = [], [], []
    for scope in scopes:
        method = choose_method(material.evidence(scope, number, averaged), settings.test)
        draws = material.resampled(scope, number, "percentile") if study.needs_weights(metric) else None
        per_model.append(model_columns(study, method, draws))
        per_pair.append(pair_columns(study, method, pairs, draws))
        if adjustment == "romano-wolf" or "pvalue" not in per_pair[-1]:
            nulls.append(
                WildNull(material.resampled(scope, number, "wild"), method.evidence.wild_scales[pairs.a, pairs.b])
            )
        if study.lineup.repeated:
            per_pair[-1] |= run_columns(
                study, run_estimates(material.summaries)[:, scope.number, number] * metric.sign, pairs
            )
        if study.baselines and metric.name in study.margins and scope.number in study.gate_scopes:
            tables["gate"].append(_gate(study, method, pairing, scope))
        if scope.by is None:
            interval = "bootstrap" if settings.interval == "bootstrap" else method.interval_name
            judgement.facts.update(test=method.test_name, interval=interval, adjustment=adjustment)

    adjusted = adjust_family(per_pair, nulls, pairs, adjustment, settings.alpha)
    for scope, models, own, shared in zip(scopes, per_model, per_pair, adjusted, strict=True):
        winners = decide(pairs, metric.sign * own["difference"], shared["pvalue_adjusted"], settings.alpha)
        values = own | shared | verdict_columns(study.lineup.models, pairs, shared["pvalue_adjusted"], winners)
        estimates = models["estimate"]
        if scope.by is None:
            ranked = rank_columns(metric.sign * estimates, pairs, winners)
            ranked = ranked if settings.pairs == "all" else {"rank": ranked["rank"]}
            tables["leaderboard"].append(
                build_table(schemas.LEADERBOARD, models | ranked).sort("rank", "model", nulls_last=True)
            )
            tables["pairs"].append(build_table(schemas.PAIRS, values))
        else:
            place = {"slice_by": scope.by, "slice": scope.name}
            both = {"estimate_a": estimates[pairs.a], "estimate_b": estimates[pairs.b]}
            tables["slice_metrics"].append(build_table(schemas.SLICE_METRICS, place | models))
            tables["slices"].append(build_table(schemas.SLICES, place | values | both))


def _gate(study: Study, method: Jackknife, pairing: Pairing, scope: Scope) -> pl.DataFrame:
    metric, alpha, models = method.evidence.metric, study.settings.alpha, study.lineup.models
    candidates, baselines, margin = pairing.candidates, pairing.references, study.margins[metric.name]
    checks = check_gate(method, candidates, baselines, margin, alpha, len(study.margins) * len(study.gate_scopes))
    note = np.select([checks.better, checks.worse & (checks.verdict == "pass")], [0, 1], -1)
    # The seed reaches a gate only by dealing units into groups, which Tango's and Student's intervals don't use.
    dealt = study.scopes.groups < study.scopes[0].units and method.interval_name not in ("tango", "t")
    return build_table(
        schemas.GATE,
        {
            "model": named(models, candidates),
            "baseline": named(models, baselines),
            "metric": metric.name,
            "slice_by": scope.by,
            "slice": scope.name,
            "difference": method.evidence.difference(candidates, baselines),
            "ci_low": checks.ci_low,
            "ci_high": checks.ci_high,
            "confidence_level": 1 - 2 * alpha,
            "margin": margin,
            "verdict": checks.verdict,
            "note": named(["better", "worse, but within the margin"], note),
            "higher_is_better": metric.higher_is_better,
            "n": scope.samples,
            "samples_needed": np.where(checks.samples_needed < 1e15, checks.samples_needed, np.nan),
            "seed_sensitive": checks.close_call & dealt,
        },
    )
