"""The report's sections on who is ahead: the leaderboard, the focus pairs and all pairs."""

from collections.abc import Iterator

import polars as pl

from discordant.configs.errors import counted
from discordant.tasks.report.charts import MOST_ROWS, Cell, Estimate, interval_chart, matrix_chart, opposed_bars
from discordant.tasks.report.document import Block, Figure, Grid, Paragraph
from discordant.tasks.report.phrases import UNDEFINED, about, joined, p_equals, pvalue
from discordant.tasks.report.svg import BLUE, GREY, ORANGE, PALE, shortened
from discordant.tasks.report.verdict import importance
from discordant.tasks.report.view import MetricView, Row, View

LEADERBOARD_ROWS = 20
FOCUS_ROWS = 10
ADJUSTMENTS = {
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
    "bh": "the Benjamini-Hochberg method",
    "by": "the Benjamini-Yekutieli method",
    "romano-wolf": "the Romano-Wolf step-down method",
}


def leaderboard_grid(view: View, most: int) -> Grid:
    """The best `most` models, and the baseline wherever it stands."""
    first, others = view.first, view.metrics[1:4]
    shown = [row for place, row in enumerate(first.standings) if place < most or row["model"] == view.reference]
    extras = [{row["model"]: metric.units.value(row["estimate"]) for row in metric.standings} for metric in others]
    header = [">Rank", "Model", f">{first.column}", f">{view.interval}"]
    ranged = len(view.models) > 1 and shown[0]["rank_low"] is not None
    header += [">Rank range"] * ranged + [f">{metric.column}" for metric in others]
    rows = [
        [
            str(row["rank"] or UNDEFINED),
            row["model"] + (" (baseline)" if row["model"] in view.baselines.values() else ""),
            first.units.value(row["estimate"]),
            first.units.value_range(row["ci_low"], row["ci_high"]),
            *[_rank_range(row)] * ranged,
            *(extra[row["model"]] for extra in extras),
        ]
        for row in shown
    ]
    return Grid(header, rows)


def _rank_range(row: Row) -> str:
    return "–".join(str(rank or "") for rank in dict.fromkeys([row["rank_low"], row["rank_high"]])) or UNDEFINED


def leaderboard(view: View) -> Iterator[Block]:
    metric, grid = view.first, leaderboard_grid(view, LEADERBOARD_ROWS)
    for title, fact in (("No answer", "no_answer"), ("Invalid answer", "invalid")):
        counts = {model: facts.get(fact, 0) for model, facts in view.data["models"].items()}
        if any(counts.values()):
            shown = [
                model for place, model in enumerate(view.models) if place < LEADERBOARD_ROWS or model == view.reference
            ]
            grid = Grid(
                [*grid.header, f">{title}"],
                [[*row, f"{counts[model]:,}"] for row, model in zip(grid.rows, shown, strict=True)],
            )
    yield grid

    contenders = [row["model"] for row in metric.standings if row["could_be_best"]]
    notes = [
        f"For {metric.title}, lower is better." if metric.sign < 0 else "",
        f"These are the best {LEADERBOARD_ROWS} of {len(view.models):,}; leaderboard.parquet has all."
        if len(view.models) > LEADERBOARD_ROWS
        else "",
        "A rank range holds the ranks that the tests can't rule out." if ">Rank range" in grid.header else "",
        f"Any of {joined(contenders, most=8)} could be the best." if len(contenders) > 1 else "",
        _unanswered(view),
        _resolution(view),
    ]
    if text := " ".join(filter(None, notes)):
        yield Paragraph(text)
    if rows := [row for row in metric.standings if row["estimate"] is not None][:MOST_ROWS]:
        yield _forest(view, rows)


def _unanswered(view: View) -> str:
    models = view.data["models"].values()
    empty, invalid = (sum(model.get(fact, 0) for model in models) for fact in ("no_answer", "invalid"))
    kinds = [counted(empty, "empty prediction")] * bool(empty) + [
        f"{counted(invalid, 'answer')} outside the classes"
    ] * bool(invalid)
    return f"In all, {' and '.join(kinds)} counted as wrong." if kinds else ""


def _resolution(view: View) -> str:
    if "detectable_gap" not in view.run["summary"] or not view.focus:
        return ""
    gap = view.run["summary"]["detectable_gap"]
    if gap is None:
        return "This test set is too small to detect any gap reliably."
    return (
        f"The smallest gap in {view.first.title} that this test set can detect is about {view.first.units.rough(gap)} "
        f"(80% power, for one pair as alike as {' and '.join(view.focus[0])})."
    )


def _forest(view: View, rows: list[Row]) -> Figure:
    metric, baselines = view.first, set(view.baselines.values())
    estimates = [
        Estimate(
            row["model"],
            row["estimate"],
            row["ci_low"],
            row["ci_high"],
            ORANGE if row["model"] in baselines else BLUE if row["could_be_best"] else GREY,
            metric.units.value(row["estimate"]),
        )
        for row in rows
    ]
    title = f"{metric.column}, with {view.interval}s" + (
        f" (best {len(rows)} of {len(view.models):,})" if len(rows) < len(view.models) else ""
    )
    subtitle = (
        "Lower is better. " if metric.sign < 0 else ""
    ) + "Intervals can overlap where the paired test still tells two models apart."
    legend = [(BLUE, "could be the best"), (GREY, "behind another model"), (ORANGE, "baseline")]
    ranged = rows[0]["could_be_best"] is not None
    svg = interval_chart(title, subtitle, estimates, metric.units.tick, legend if ranged else legend[2:])
    return Figure("forest", f"{metric.column} of each model, with its interval", svg)


def outcome(metric: MetricView, row: Row) -> str:
    """How `a` stands against `b`."""
    if row["winner"] is None:
        return "can't be told apart"
    return ("ahead" if row["winner"] == row["model_a"] else "behind") + importance(metric, row)


def focus_pairs(view: View) -> Iterator[Block]:
    metric, rows = view.first, view.focus_pairs
    if not rows:
        return
    in_units = ", points" if metric.units.percent else ""
    header = ["Model", f">Difference in {metric.title}{in_units}", f">{view.interval}", f">{p_title(view)}", "Verdict"]
    yield Grid(
        header,
        [
            [
                row["model_a"],
                metric.gap(row),
                metric.gap_range(row),
                pvalue(row["pvalue_adjusted"]),
                outcome(metric, row),
            ]
            for row in rows[:FOCUS_ROWS]
        ],
    )
    notes = [f"These are the first {FOCUS_ROWS} of {len(rows):,}; pairs.parquet has all."] * (len(rows) > FOCUS_ROWS)
    notes += ["Each interval is for its own pair, and not adjusted."] * (len(metric.pairs) > 1)
    puzzling = [
        row["model_a"]
        for row in rows[:FOCUS_ROWS]
        if not row["significant"] and (row["ci_low"] or 0) * (row["ci_high"] or 0) > 0
    ]
    if puzzling:
        several = f"allows for {len(metric.pairs):,} comparisons, among which some would look this large by chance"
        why = (
            several if len(metric.pairs) > 1 and metric.facts["adjustment"] != "none" else "is the stricter of the two"
        )
        notes.append(
            f"For {joined(puzzling)} the interval leaves out zero, yet the verdict is open: the test decides, and it "
            f"{why}."
        )
    if any(row["winner"] is None for row in rows):
        notes.append(
            "Models that can't be told apart need not be equal: the interval shows how far apart they could be."
        )
    if notes:
        yield Paragraph(" ".join(notes))
    yield from _dependence(view)
    if "ensembles" in view.tables:
        yield from _fixed_and_broken(view)


def p_title(view: View) -> str:
    return "p" if view.first.facts["adjustment"] == "none" else "Adjusted p"


def _dependence(view: View) -> Iterator[Block]:
    row, metric = view.focus_pairs[0], view.first
    pair = f"{row['model_a']} and {row['model_b']}"
    if clusters := view.data.get("clusters"):
        sizes = (view.focus_rows(each.pairs)[0]["effective_n"] for each in view.metrics)
        # Without a mean metric to measure it on, assume the worst: that a cluster's samples are as one.
        worth = next(filter(None, sizes), None)
        amount = f"about {about(worth)}" if worth else f"at least {about(clusters['even_count'])}"
        size = f" For telling {pair} apart, the {row['n']:,} samples are worth {amount} independent ones."
        yield Paragraph(
            f"Every test and interval counts the {clusters['count']:,} clusters of {view.settings['cluster']} as its "
            f"units.{size}"
        )
    if (runs := metric.facts.get("runs")) and row["test_set_error"] is not None:
        lead, count = (
            ("model_a", "runs_a_ahead") if metric.sign * (row["difference"] or 0) > 0 else ("model_b", "runs_b_ahead")
        )
        yield Paragraph(
            f"Between {pair}, the standard error from the test set is {metric.units.rough(row['test_set_error'])}, and "
            f"that from run to run adds {metric.units.rough(row['run_error'])}; the verdicts cover both. "
            f"{row[lead]} has the better {metric.title} in {row[count]} of {runs['compared']} runs. "
            f"The whole ranking holds in {runs['same_ranking']} of them, and {view.models[0]} leads in "
            f"{runs['same_leader']}. Whatever is said below of single samples and classes is of each model's first run."
        )


def _fixed_and_broken(view: View) -> Iterator[Block]:
    counts = view.focus_rows(view.tables["ensembles"])
    odds = {
        row["model_a"]: row
        for metric in view.metrics[::-1]
        if metric.facts["binary"]
        for row in view.focus_rows(metric.pairs)
        if row["both_correct"] is not None
    }
    yield Paragraph(
        f"A sample is fixed where the model is right and {view.reference} is wrong, and broken where it is the other "
        "way round."
    )
    yield Grid(
        [
            "Model",
            ">Both right",
            ">Fixed",
            ">Broken",
            ">Both wrong",
            *[f">Fixed per broken ({view.interval})"] * bool(odds),
        ],
        [
            [
                row["model_a"],
                *(f"{row[name]:,}" for name in ("both_correct", "only_a_correct", "only_b_correct", "both_wrong")),
                *([_odds(odds[row["model_a"]])] if odds else []),
            ]
            for row in counts[:FOCUS_ROWS]
        ],
    )
    bars = [(row["model_a"], row["only_b_correct"], row["only_a_correct"]) for row in counts[:LEADERBOARD_ROWS]]
    title = f"Samples broken and fixed, against {shortened(view.reference)}"
    svg = opposed_bars(
        title, "Only the samples on which two models differ can tell them apart.", bars, ("broken", "fixed")
    )
    yield Figure("fixed_broken", title, svg)


def _odds(row: Row) -> str:
    ratio, low, high = (
        UNDEFINED if value is None else "∞" if value == float("inf") else f"{value:.2f}"
        for value in (row["odds_ratio"], row["odds_ratio_low"], row["odds_ratio_high"])
    )
    return ratio if low == UNDEFINED else f"{ratio} ({low} to {high})"


def all_pairs(view: View) -> Iterator[Block]:
    metric, names = view.first, view.models[:MOST_ROWS]
    if len(view.models) < 2 or view.settings["pairs"] != "all":
        return
    tallies = [f"{each.pairs['significant'].sum():,} on {each.title}" for each in view.metrics]
    text = f"Pairs that can be told apart, of {len(metric.pairs):,}: {joined(tallies, most=6)}."
    if (overall := view.run["summary"].get("cochran_q")) and len(view.models) > 2:
        finding = "finds" if overall["pvalue"] <= view.settings["alpha"] else "doesn't show"
        text += (
            f" Cochran's Q {finding} that the models differ in how often they are right (Q = "
            f"{overall['statistic']:,.1f} on {overall['df']} df, {p_equals(overall['pvalue'])})."
        )
    yield Paragraph(text)
    rows = metric.pairs.filter(pl.col("model_a").is_in(names) & pl.col("model_b").is_in(names))
    found = {
        (a, b): (gap, winner)
        for a, b, gap, winner in rows.select("model_a", "model_b", "difference", "winner").iter_rows()
    }
    found |= {(b, a): (gap and -gap, winner) for (a, b), (gap, winner) in found.items()}

    def cell(row: int, column: int) -> Cell | None:
        if row == column:
            return None
        gap, winner = found[names[row], names[column]]
        return Cell(PALE if winner is None else BLUE if winner == names[row] else ORANGE, text=metric.units.gap(gap))

    title = f"Every pair on {metric.title}" + (
        f" (best {len(names)} of {len(view.models):,})" if len(names) < len(view.models) else ""
    )
    subtitle = (
        "Row minus column" + (", in points" if metric.units.percent else "") + "."
        if len(names) <= 20
        else "Best first."
    )
    legend = [(BLUE, "row is ahead"), (PALE, "can't be told apart"), (ORANGE, "row is behind")]
    yield Figure("pair_matrix", "Which model of each pair is ahead", matrix_chart(title, subtitle, names, cell, legend))
