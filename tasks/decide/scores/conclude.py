"""The last step for summary scores: their result, with warnings for where they say less than they seem to."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np
import polars as pl

from discordant.configs.scores import ScoreTestOptions
from discordant.configs.words import counted, joined, level
from discordant.stats.adjust import adjust_pvalues
from discordant.tasks.decide.scores.design import Design
from discordant.tasks.decide.tables import stack_tables
from discordant.tasks.decide.tests import MetricTables
from discordant.tasks.decide.warnings import adjustment_warning
from discordant.tasks.read.scores.sheet import Sheet
from discordant.tasks.results.conclusion import Conclusion, RecordHeader, conclusion
from discordant.tasks.results.ranking import MetricRanking
from discordant.tasks.results.record import Record, ScoresData, ScoresRecord


def conclude(
    header: RecordHeader,
    settings: ScoreTestOptions,
    sheet: Sheet,
    design: Design,
    baselines: Mapping[str, str],
    compared: Sequence[MetricTables],
    notes: Sequence[str],
) -> Conclusion[ScoresRecord]:
    """Gather the tables, the warnings and the record of a comparison of summary scores."""
    tables = stack_tables([score.tables for score in compared])
    units, pairs = len(sheet.units), len(compared[0].tables["pairs"])
    warnings = [*notes, *(_too_few_datasets(settings, units, pairs) if settings.design == "datasets" else ())]
    for score in compared:
        metric = MetricRanking(score.record, tables["leaderboard"], tables["pairs"])
        texts = [*_no_spread(settings, units, metric), *_upsets(metric), *_repeats_disagree(metric, settings.alpha)]
        warnings += [f"On {metric.title}: {text}" if len(compared) > 1 else text for text in texts]
    warnings += adjustment_warning(settings.adjust, pairs)
    data = ScoresData(
        units=units,
        shape=sheet.shape,
        first_split=sheet.unit_name(0) if design.test == "dietterich-t" else None,
        test_train_ratio=design.test_to_train or None,
        models={model: Record() for model in sheet.models},
    )
    reference = next(iter(baselines.values()), None) or tables["leaderboard"]["model"][0]
    focus = [(model, reference) for model in sheet.models if model != reference]
    ranking = {"metrics": [score.record for score in compared], "baselines": baselines, "focus": focus, "gate": None}
    return conclusion(ScoresRecord, header, tables, warnings, [], data=data, summary=Record(), **ranking)


def _datasets_needed(pairs: int, settings: ScoreTestOptions) -> int:
    """Return the fewest data sets n at which Wilcoxon's least p, 2 / 2ⁿ, survives the adjustment."""
    method, alpha = settings.adjust, settings.alpha
    return next(n for n in count(2) if adjust_pvalues(np.full(pairs, 2.0 ** (1 - n)), method)[0] <= alpha)


def _too_few_datasets(settings: ScoreTestOptions, datasets: int, pairs: int) -> Iterator[str]:
    if datasets < (needed := _datasets_needed(pairs, settings)):
        among = f" among {pairs:,} pairs" if needed > _datasets_needed(1, settings) else ""
        fewer = " Fewer pairs need fewer: see --models, or --pairs baseline." if among else ""
        yield (
            f"With {datasets} data sets, not even a model that wins on all of them can be told apart{among}. That "
            f"takes at least {needed}.{fewer}"
        )
    if datasets < (needed := _datasets_needed(1, settings)):
        yield f"Below {needed} data sets, a difference has no {level(1 - settings.alpha)} interval."


def _no_spread(settings: ScoreTestOptions, units: int, metric: MetricRanking) -> Iterator[str]:
    flat = metric.pairs.filter(pl.col("ci_low").is_null())
    if settings.design == "datasets":
        if len(flat) and units >= _datasets_needed(1, settings):
            yield f"{_pairs(flat)} differ by the same amount on all or most data sets, which gives no interval."
    elif len(flat):
        where = "both folds of each repeat" if settings.design == "5x2cv" else "every split"
        yield (
            f"{_pairs(flat)} differ by the same amount in {where}. With no spread to judge by, there is no interval "
            "and p is 1. Check that the scores aren't copied or coarsely rounded."
        )
    if constant := [row["model"] for row in metric.standings if row["ci_low"] is None]:
        yield f"The scores of {joined(constant)} show no spread, and so have no interval."


def _upsets(metric: MetricRanking) -> Iterator[str]:
    """Yield a warning of winners that rank below their losers, as a test by another measure can give."""
    rank = {row["model"]: row["rank"] for row in metric.standings}
    decided = metric.pairs.filter("significant").select("model_a", "model_b", "winner").iter_rows()
    upsets = [f"{won} over {b if won == a else a}" for a, b, won in decided if rank[won] > min(rank[a], rank[b])]
    if upsets:
        why = (
            "Mean ranks depend on all the models in the table, and a pair's test on that pair alone."
            if metric.record.test == "wilcoxon"
            else "Dietterich's t goes by the first split, and the leaderboard by all ten."
        )
        yield f"The test favours {joined(upsets)}, against the order of the leaderboard. {why}"


def _repeats_disagree(metric: MetricRanking, alpha: float) -> Iterator[str]:
    if metric.record.test != "alpaydin-f":
        return
    withheld = metric.pairs.filter(pl.col("pvalue") <= alpha, pl.col("ci_low") <= 0, pl.col("ci_high") >= 0)
    if len(withheld):
        yield (
            f"{_pairs(withheld)} have a small p, but only because Alpaydin's F also grows when the repeats disagree "
            "with each other. The interval of their difference holds zero, so they are not told apart."
        )


def _pairs(rows: pl.DataFrame) -> str:
    more = f" (and {counted(len(rows) - 1, 'other pair')})" if len(rows) > 1 else ""
    return f"{rows['model_a'][0]} and {rows['model_b'][0]}{more}"
