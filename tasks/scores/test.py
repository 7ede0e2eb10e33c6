"""One score's leaderboard and pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from discordant.configs.scores import ScoresSettings
from discordant.stats.adjust import adjust_pvalues
from discordant.stats.metrics import score_metric
from discordant.stats.rank_tests import FriedmanResult, friedman
from discordant.stats.ties import paired_differences
from discordant.tasks.compare.pairing import plan_pairs
from discordant.tasks.compare.test import MetricTables
from discordant.tasks.compare.verdicts import decide, rank_columns, verdict_columns
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table
from discordant.tasks.scores.design import Design
from discordant.tasks.scores.sheet import Sheet

MEAN_RANKS = schemas.columns(schemas.TEXT, "metric model") | {"mean_rank": schemas.NUMBER}


def compare_on_score(
    settings: ScoresSettings, sheet: Sheet, design: Design, baselines: Mapping[str, str], name: str
) -> MetricTables:
    scores, models = sheet.scores[name], sheet.models
    metric = score_metric(name, name not in settings.lower_is_better, False, scores.min() >= 0 and scores.max() <= 1)
    overall = friedman(metric.sign * scores) if settings.design == "datasets" else None
    # Scores of different data sets are on different scales, so there one large score must not decide the order.
    signed_estimate = metric.sign * scores.mean(axis=1) if overall is None else -overall.mean_ranks
    pairs = plan_pairs(models, signed_estimate, baselines, settings.pairs == "all").tested

    found = design.examine(paired_differences(scores, pairs.a, pairs.b))
    adjusted = adjust_pvalues(found.tests.pvalue, settings.adjust)
    # Friedman comes first. Of two models it is only a sign test, which would overrule the stronger Wilcoxon.
    friedman_first = len(models) > 2 and settings.adjust != "none"
    if overall is not None and friedman_first:
        adjusted = np.maximum(adjusted, overall.chi_square.pvalue)
    winners = decide(pairs, metric.sign * found.lean, adjusted, settings.alpha)

    common = {"metric": name, "n": len(sheet.units)}
    low, high = design.mean_limits(scores)
    ranked = rank_columns(signed_estimate, pairs, winners)
    standings = {
        "higher_is_better": metric.higher_is_better,
        "model": models,
        "estimate": scores.mean(axis=1),
        "ci_low": low,
        "ci_high": high,
    } | (ranked if settings.pairs == "all" else {"rank": ranked["rank"]})
    tested = {
        "difference": found.difference,
        "ci_low": found.limits[0],
        "ci_high": found.limits[1],
        "test": design.test,
        "statistic": found.tests.statistic,
        "pvalue": found.tests.pvalue,
        "log10_pvalue": found.tests.log10_pvalue,
    } | verdict_columns(models, pairs, adjusted, winners)
    tables = {
        "leaderboard": [build_table(schemas.LEADERBOARD, common | standings).sort("rank", "model")],
        "pairs": [build_table(schemas.PAIRS, common | tested)],
    }
    facts: dict[str, Any] = {
        "name": name,
        "title": metric.title,
        "higher_is_better": metric.higher_is_better,
        "percent": bool(metric.percent),
        "binary": False,
        "margin": None,
        "test": design.test,
        "interval": "hodges-lehmann" if overall else design.test,
        "adjustment": settings.adjust,
    }
    if overall is not None:
        mean_ranks = build_table(MEAN_RANKS, {"metric": name, "model": models, "mean_rank": overall.mean_ranks})
        tables["mean_ranks"] = [mean_ranks.sort("mean_rank", "model")]
        facts["friedman"] = _describe(overall) | {"guards_pairs": friedman_first}
    return MetricTables(tables, facts)


def _describe(overall: FriedmanResult) -> dict[str, Any]:
    f = float(overall.iman_davenport.statistic[0])
    return {
        "statistic": float(overall.chi_square.statistic[0]),
        "df": overall.df[0],
        "pvalue": float(overall.chi_square.pvalue[0]),
        "log10_pvalue": float(overall.chi_square.log10_pvalue[0]),
        "iman_davenport": {
            "statistic": f if np.isfinite(f) else None,
            "df": list(overall.df),
            "pvalue": float(overall.iman_davenport.pvalue[0]),
        },
    }
