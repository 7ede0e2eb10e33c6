"""One score's leaderboard and pairs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from discordant.configs.scores import ScoreTestOptions
from discordant.stats.adjust import raise_to_intervals
from discordant.stats.arrays import Interval, Ints
from discordant.stats.rank_tests import FriedmanResult, friedman
from discordant.stats.ties import paired_differences
from discordant.tasks.align.direction import direction_of
from discordant.tasks.decide.family import Family, widen_simultaneous
from discordant.tasks.decide.pairing import plan_pairs
from discordant.tasks.decide.scores.design import Design
from discordant.tasks.decide.tables import decide, leaderboard_table, outdone_models, pairs_table
from discordant.tasks.decide.tests import MetricTables
from discordant.tasks.read.scores.sheet import Sheet
from discordant.tasks.results import schemas
from discordant.tasks.results.record import Friedman, ImanDavenport, MetricRecord
from discordant.tasks.results.schemas import build_table

MEAN_RANKS = schemas.columns(schemas.TEXT, "metric model") | {"mean_rank": schemas.NUMBER}


def compare_on_score(
    settings: ScoreTestOptions, sheet: Sheet, design: Design, baselines: Mapping[str, str], name: str
) -> MetricTables:
    """Rank the models on one score, and test their pairs."""
    scores, models = sheet.scores[name], sheet.models
    direction = direction_of(name, settings)
    sign = -1 if direction is False else 1
    means = scores.mean(axis=1)
    overall = friedman(sign * scores) if settings.design == "datasets" else None
    # Scores of different data sets are on different scales, so there one large score must not decide the order.
    merit = sign * means if overall is None else -overall.mean_ranks
    all_pairs = settings.pairs == "all"
    pairing = plan_pairs(models, merit, baselines, all_pairs)
    pairs = pairing.tested

    differences = paired_differences(scores, pairs.a, pairs.b)
    found = design.examine(differences)
    family = Family(pairs, 1, pairing.could_be_tested(pairs), settings.adjust, settings.alpha)

    def at_level(some: Ints, level: float) -> Interval:
        return replace(design, confidence_level=level).examine(differences[some]).limits

    adjusted = raise_to_intervals(family.adjust(found.tests.pvalue), found.limits, at_level, settings.alpha)
    # Friedman comes first. Of two models it is only a sign test, which would overrule the stronger Wilcoxon.
    friedman_first = len(models) > 2 and settings.adjust != "none"
    if overall is not None and friedman_first:
        adjusted = np.maximum(adjusted, overall.chi_square.pvalue)
    winners = decide(pairs, sign * found.direction, adjusted, settings.alpha)
    # Friedman's test guards this too, where it guards the pairs.
    guard = overall.chi_square.pvalue if overall is not None and friedman_first else 0
    pvalue = np.where(guard > settings.alpha, 1, found.tests.pvalue)
    outdone = outdone_models(len(models), pairs, sign * found.direction, pvalue, settings.alpha)

    common = {"metric": name, "n": len(sheet.units)}
    low, high = design.mean_limits(scores)
    standings = {"higher_is_better": sign > 0, "model": models, "estimate": means, "ci_low": low, "ci_high": high}
    tested = {
        "difference": found.difference,
        "ci_low": found.limits[0],
        "ci_high": found.limits[1],
        "test": design.test,
        **vars(found.tests),
        "pvalue_adjusted": adjusted,
    } | widen_simultaneous(at_level(np.arange(len(pairs)), family.simultaneous_level), found.limits, winners >= 0)
    tables = {
        "leaderboard": leaderboard_table(common | standings, merit, pairs if all_pairs else None, winners, outdone),
        "pairs": pairs_table(models, pairs, winners, common | tested),
    }
    record = MetricRecord(
        name=name,
        title=name,
        higher_is_better=sign > 0,
        direction_known=direction is not None,
        percent=sign > 0 and bool(scores.min() >= 0 and scores.max() <= 1),
        binary=False,
        is_score=True,
        margin=None,
        test=design.test,
        interval="hodges-lehmann" if overall else design.test,
        adjustment=settings.adjust,
    )
    if overall is not None:
        mean_ranks = build_table(MEAN_RANKS, {"metric": name, "model": models, "mean_rank": overall.mean_ranks})
        tables["mean_ranks"] = mean_ranks.sort("mean_rank", "model")
        record = record.model_copy(update={"friedman": _friedman_record(overall, guards_pairs=friedman_first)})
    return MetricTables(tables, record)


def _friedman_record(overall: FriedmanResult, guards_pairs: bool) -> Friedman:
    f = float(overall.iman_davenport.statistic[0])
    return Friedman(
        statistic=float(overall.chi_square.statistic[0]),
        df=overall.df[0],
        pvalue=float(overall.chi_square.pvalue[0]),
        log10_pvalue=float(overall.chi_square.log10_pvalue[0]),
        iman_davenport=ImanDavenport(
            statistic=f if np.isfinite(f) else None, df=list(overall.df), pvalue=float(overall.iman_davenport.pvalue[0])
        ),
        guards_pairs=guards_pairs,
    )
