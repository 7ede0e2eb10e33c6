"""The report's sections on pairs of models: each against its reference, and all against all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from discordant.configs.words import about, capital, counted, joined, sentences
from discordant.tasks.report.charts import MOST_IN_MATRIX, MOST_ROWS, Cell, Change, Matrix, OpposedBars
from discordant.tasks.report.columns import Column, counts, grid_of, numbers
from discordant.tasks.report.document import Block, Limit, Paragraph
from discordant.tasks.report.phrases import UNDEFINED, pvalue
from discordant.tasks.report.relations import Relation, family_size, needs_explaining, outcome, relation
from discordant.tasks.report.standings import LEADERBOARD_ROWS
from discordant.tasks.report.svg import BLUE, ORANGE, PALE, shortened
from discordant.tasks.report.views import AnyRanking, ComparisonView, MetricView
from discordant.tasks.results.ranking import Row, swapped

FOCUS_ROWS = 10
TWO_BY_TWO = {
    "both_correct": "Both right",
    "only_a_correct": "Fixed",
    "only_b_correct": "Broken",
    "both_wrong": "Both wrong",
}


def focus_title(view: AnyRanking) -> str:
    """Return the heading over the focus pairs."""
    if view.reference not in (view.models if view.baselines else view.models[:1]):
        return f"Each model against {view.reference}"
    leader = "leader" if view.first.record.is_directed else "highest"
    return f"Each model against the {'baseline' if view.baselines else leader}, {view.reference}"


def gap_columns(view: AnyRanking, title: str, p_title: str = "") -> list[Column]:
    """Return the columns of a pair's difference on the first metric, its interval and its p-value."""
    metric = view.first
    return [
        numbers(f"{title}{metric.units.in_unit}", metric.gap),
        numbers(view.interval, metric.units.gap_range, "ci_low", "ci_high"),
        numbers(p_title or view.p_title, pvalue, "pvalue_adjusted"),
    ]


def pooled(view: ComparisonView, *, within_benchmark: bool = False) -> str:
    """Say that counts and shares are of all samples alike, where the ranking doesn't count them so."""
    data = view.record.data
    parts = "tasks" if view.record.settings.average_over else ""
    if len(data.benchmarks) > 1 and not within_benchmark:
        parts = "benchmarks"
    return sentences(
        f"These figures count all samples alike, so large {parts} weigh more here than in the ranking."
        if parts
        else "",
        "Here each sample counts once, whatever its weight." if data.effective_samples is not None else "",
        "A sample has its trusted score here if there is one, and else the judge's." if data.gold_samples else "",
    )


def focus_pairs(view: AnyRanking) -> Iterator[Block]:
    """Yield each model against its baseline, or against the leader."""
    metric, rows = view.first, view.focus_pairs
    if not rows:
        return
    columns = [Column("Model", str, ["model_a"]), *gap_columns(view, f"Difference in {metric.title}")]
    columns.append(Column("Verdict", partial(outcome, metric)))
    notes = []
    if family_size(metric) > 1:
        notes.append(
            f"Each {view.interval} is for its own pair; the verdicts allow for all {len(metric.pairs):,} pairs."
        )
        if any(map(needs_explaining, rows)):
            notes.append("Among that many, some intervals leave out zero by luck.")
            if any(_simultaneous(metric, row) for row in rows):
                columns.insert(3, numbers("Allowing for all pairs", partial(_simultaneous, metric)))
    if any(relation(row) is Relation.OPEN for row in rows):
        notes.append(
            "Models that can't be told apart need not be equal: the interval shows how far apart they could be."
        )
    yield grid_of(rows, columns, view.limit((row["model_a"] for row in rows), FOCUS_ROWS, "pairs", "first"))
    if notes:
        yield Paragraph(sentences(*notes))


def _simultaneous(metric: MetricView, row: Row) -> str:
    """Write the simultaneous limits of an open verdict.

    They are stricter than the test, and can hold zero for a narrow win.
    """
    if relation(row) is not Relation.OPEN or row.get("simultaneous_low") is None:
        return ""
    return metric.units.gap_range(row["simultaneous_low"], row["simultaneous_high"])


def dependence(view: ComparisonView) -> Iterator[Block]:
    """Yield what clusters and runs do to the verdict's own pair."""
    if not view.focus:
        return
    row, metric = view.focus_pairs[0], view.first
    pair = f"{row['model_a']} and {row['model_b']}"
    if clusters := view.record.data.clusters:
        sizes = (view.focus_rows(other.pairs)[0]["effective_n"] for other in view.metrics)
        # Without a mean metric to measure it on, assume the worst: that a cluster's samples are as one.
        worth = next(filter(None, sizes), None)
        amount = f"about {about(worth)}" if worth else f"at least {about(clusters.even_count)}"
        yield Paragraph(
            f"Every test and interval counts the {counted(clusters.count, 'cluster')} of "
            f"{clusters.found or view.record.settings.cluster} as its units. For telling {pair} apart, the "
            f"{row['n']:,} samples are worth {amount} independent ones."
        )
    if (runs := metric.record.runs) and row["test_set_error"] is not None:
        higher = row if metric.sign * (row["difference"] or 0) > 0 else swapped(row)
        yield Paragraph(
            f"Between {pair}, the standard error from sample to sample is {metric.units.rough(row['test_set_error'])}. "
            "That is not the test set's alone: it includes any chance in single answers, such as from sampling them, "
            "which more runs would reduce. "
            f"The shift of whole runs adds {metric.units.rough(row['run_error'])}, and the verdicts cover both. "
            f"{higher['model_a']} has the {metric.words.better} {metric.title} in {higher['runs_a_ahead']} of "
            f"{counted(runs.compared, 'run')}. The whole ranking holds in {runs.same_ranking} of them, and "
            f"{view.models[0]} is first in {runs.same_leader}. "
            "Whatever is said below of single samples and classes is of each model's first run."
        )


def fixed_and_broken(view: ComparisonView) -> Iterator[Block]:
    """Yield how many samples each candidate fixes and breaks."""
    if "ensembles" not in view.tables or not view.focus:
        return
    rows = view.focus_rows(view.tables["ensembles"])
    columns = [Column("Model", str, ["model_a"]), *(counts(title, key) for key, title in TWO_BY_TWO.items())]
    subject = "A sample"
    for metric in view.metrics:
        if _counts(tested := view.focus_rows(metric.pairs)) == _counts(rows):  # the metric that these counts are of
            subject, rows = f"For {metric.title}, a sample", tested
            columns.append(numbers(f"Fixed per broken ({view.interval})", _odds))
            break
    meaning = (
        f"{subject} is fixed where the model is right and {view.reference} is wrong, and broken where it is the other "
        "way round."
    )
    yield Paragraph(sentences(meaning, pooled(view)))
    limit = view.limit((row["model_a"] for row in rows), FOCUS_ROWS, "ensembles", "first")
    yield grid_of(rows, columns, limit)
    yield OpposedBars(
        "fixed_broken",
        f"Samples broken and fixed, against {shortened(view.reference)}",
        "Only the samples on which two models differ can tell them apart.",
        [Change(row["model_a"], broken=row["only_b_correct"], fixed=row["only_a_correct"]) for row in rows],
        limit=replace(limit, most=LEADERBOARD_ROWS),
    )


def _counts(rows: Sequence[Row]) -> list[list[int | None]]:
    return [[row[name] for name in TWO_BY_TWO] for row in rows]


def _odds(row: Row) -> str:
    ratio, low, high = (_ratio(row[name]) for name in ("odds_ratio", "odds_ratio_low", "odds_ratio_high"))
    return ratio if low == UNDEFINED else f"{ratio} ({low} to {high})"


def _ratio(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.2f}".replace("inf", "∞")


def matrix_models(view: AnyRanking, table: str) -> tuple[list[str], Limit]:
    """Return the models that a matrix shows, and the limit that cuts it."""
    names = [model for place, model in enumerate(view.models) if place < MOST_IN_MATRIX or model in view.essential]
    return names, replace(view.limit(names, MOST_ROWS, table), total=len(view.models))


def among(table: pl.DataFrame, models: Sequence[str]) -> pl.DataFrame:
    """Return the rows of a table of pairs in which both models are among `models`."""
    return table.filter(pl.col("model_a").is_in(models), pl.col("model_b").is_in(models))


def all_pairs(view: AnyRanking, overall_test: str = "") -> Iterator[Block]:
    """Yield how many pairs can be told apart, and their matrix."""
    metric, words = view.first, view.first.words
    if len(view.models) < 2 or view.record.settings.pairs != "all":
        return
    tallies = [f"{other.pairs['significant'].sum():,} on {other.title}" for other in view.metrics]
    text = f"Pairs that can be told apart, of {len(metric.pairs):,}: {joined(tallies, most=6)}."
    yield Paragraph(sentences(text, overall_test))

    names, limit = matrix_models(view, "pairs")
    columns = ("model_a", "model_b", "difference", "ci_low", "ci_high", "winner")
    colours, rows = (
        {Relation.AHEAD: BLUE, Relation.BEHIND: ORANGE},
        among(metric.pairs, names).select(columns).to_dicts(),
    )
    pairs = {(row["model_a"], row["model_b"]): row for row in rows}

    def cell(a: str, b: str) -> Cell | None:
        row = swapped(pairs[b, a]) if (b, a) in pairs else pairs.get((a, b))
        return Cell(colours.get(relation(row), PALE), text=metric.gap(row)) if row else None

    yield Matrix(
        "pair_matrix",
        f"Every pair on {metric.title}",
        f"{capital(words.best)} first. Any numbers are row minus column{metric.units.in_unit}.",
        names,
        cell,
        legend=[(BLUE, f"row is {words.ahead}"), (PALE, "can't be told apart"), (ORANGE, f"row is {words.behind}")],
        limit=limit,
    )
