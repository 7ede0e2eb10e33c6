"""The report on summary scores. It shares its tables and figures with that of a comparison."""

from collections.abc import Iterator

import polars as pl

from discordant.configs.errors import counted
from discordant.tasks.report.charts import MOST_ROWS, Estimate, interval_chart
from discordant.tasks.report.comparison import TERMINAL_ROWS
from discordant.tasks.report.document import Block, Document, Figure, Grid, Paragraph, section
from discordant.tasks.report.phrases import joined, level, p_equals
from discordant.tasks.report.standings import (
    ADJUSTMENTS,
    LEADERBOARD_ROWS,
    all_pairs,
    focus_pairs,
    leaderboard,
    leaderboard_grid,
)
from discordant.tasks.report.svg import BLUE, GREY, ORANGE
from discordant.tasks.report.verdict import other_metrics
from discordant.tasks.report.view import Row, View, swapped

TESTS = {
    "alpaydin-f": "Alpaydin's combined 5x2cv F test",
    "dietterich-t": "Dietterich's 5x2cv t test",
    "corrected-t": "Nadeau and Bengio's corrected t test",
    "wilcoxon": "Wilcoxon's signed-rank test",
}
DIFFERENCES = {"dietterich-t": "on the first split ", "wilcoxon": "typically "}


def scores_report(view: View) -> Document:
    by_rank = view.settings["design"] == "datasets"
    against = f"the {'baseline' if view.baselines else 'leader'}, {view.reference}"
    body = [
        *section("Leaderboard", _by_mean_rank(view) if by_rank else leaderboard(view)),
        *section(f"Each model against {against}", [*_what_differs(view), *focus_pairs(view)]),
        *section("All pairs", all_pairs(view)),
        *section("Methods", _methods(view)),
    ]
    lead, rest = _against_baseline(view) if view.baselines else _among_all(view)
    opening = Paragraph(" ".join(filter(None, [rest + other_metrics(view), _friedman(view), _basis(view)])), lead)
    glance = (_rank_grid if by_rank else leaderboard_grid)(view, TERMINAL_ROWS)
    return Document("Model comparison from summary scores", [opening], view.run["warnings"], body, [glance])


def _mean_ranks(view: View) -> dict[str, float]:
    rows = view.tables["mean_ranks"].filter(pl.col("metric") == view.first.name)
    return dict(rows.select("model", "mean_rank").iter_rows())


def _size(view: View, row: Row) -> str:
    metric = view.first
    interval = "no interval" if row["ci_low"] is None else f"{view.interval} {metric.gap_range(row)}"
    return f"{DIFFERENCES.get(row['test'], '')}{metric.gap(row)}{metric.units.unit}, {interval}"


def _among_all(view: View) -> tuple[str, str]:
    """Unlike in a comparison, a test may find the leader behind another model."""
    metric, (leader, *others) = view.first, view.models
    rows = {model: swapped(row) for model, row in metric.against(leader).items()}
    if view.settings["design"] == "datasets":
        score = f"a mean rank of {_mean_ranks(view)[leader]:.2f}"
    else:
        score = f"a mean {metric.title} of {metric.units.value(metric.standings[0]['estimate'])}"
    groups = [
        ("but is behind", [model for model in others if rows[model]["winner"] == model], "and"),
        ("but can't be told apart from", [model for model in others if rows[model]["winner"] is None], "or"),
        ("and is ahead of", [model for model in others if rows[model]["winner"] == leader], "and"),
    ]
    (relation, rivals, word), *later = [group for group in groups if group[1]]
    leads = "shares the lead" if metric.standings[1]["rank"] == 1 else "leads"
    rest = f" ({f'against {rivals[0]}: ' if len(rivals) > 1 else ''}{_size(view, rows[rivals[0]])})."
    rest += "".join(f" It {how.partition(' ')[2]} {joined(models, word=link)}." for how, models, link in later)
    return f"{leader} {leads} with {score}, {relation} {joined(rivals, word=word)}", rest


def _against_baseline(view: View) -> tuple[str, str]:
    rows, target = view.focus_pairs, f"the baseline {view.reference} on {view.first.title}"
    ahead = [row["model_a"] for row in rows if row["winner"] == row["model_a"]]
    behind = [row["model_a"] for row in rows if row["winner"] == row["model_b"]]
    unclear = [row["model_a"] for row in rows if row["winner"] is None]
    if len(rows) == 1:
        relation = "is ahead of" if ahead else "is behind" if behind else "can't be told apart from"
        return f"{rows[0]['model_a']} {relation} {target}", f" ({_size(view, rows[0])})."
    rest = f". The best candidate is {rows[0]['model_a']} ({_size(view, rows[0])})."
    rest += f" {joined(unclear)} can't be told apart from the baseline." if unclear else ""
    rest += f" {joined(behind)} {'are' if len(behind) > 1 else 'is'} behind the baseline." if behind else ""
    return f"{joined(ahead) or 'No model'} {'are' if len(ahead) > 1 else 'is'} shown to be ahead of {target}", rest


def _friedman(view: View) -> str:
    test = view.first.facts.get("friedman")
    if not test or len(view.models) < 3:
        return ""
    found = test["pvalue"] <= view.settings["alpha"]
    return (
        f"Friedman's test {'finds' if found else 'does not show'} that the models differ ({p_equals(test['pvalue'])})"
        + (", so no pair counts as told apart" if test["guards_pairs"] and not found else "")
        + "."
    )


def _layout(view: View) -> str:
    shape, units = view.data["shape"], view.data["units"]
    if "dataset" in shape:
        return counted(units, "data set")
    if len(shape) == 2 and shape["fold"] > 1:
        return f"{counted(shape['repeat'], 'repeat')} of {shape['fold']}-fold cross-validation"
    return counted(units, "train/test split")


def _basis(view: View) -> str:
    return f"This rests on {_layout(view)}." + (f" Lower {view.first.title} is better." if view.first.sign < 0 else "")


def _rank_grid(view: View, most: int) -> Grid:
    grid, mean_ranks = leaderboard_grid(view, most), _mean_ranks(view)
    shown = [model for place, model in enumerate(view.models) if place < most or model == view.reference]
    rows = [[*row[:2], f"{mean_ranks[model]:.2f}", *row[2:]] for row, model in zip(grid.rows, shown, strict=True)]
    return Grid([*grid.header[:2], ">Mean rank", f">Mean {view.first.title}", *grid.header[3:]], rows)


def _by_mean_rank(view: View) -> Iterator[Block]:
    metric, models = view.first, len(view.models)
    yield _rank_grid(view, LEADERBOARD_ROWS)
    yield Paragraph(
        "Models are ranked on each data set, 1 being best, and ordered by the mean of those ranks. "
        f"The mean {metric.title} decides nothing, since data sets differ in scale."
        + (
            f" These are the best {LEADERBOARD_ROWS} of {models:,}; leaderboard.parquet has all."
            if models > LEADERBOARD_ROWS
            else ""
        )
        + (" A rank range holds the ranks that the tests can't rule out." if view.settings["pairs"] == "all" else "")
    )
    mean_ranks, ranged = _mean_ranks(view), view.settings["pairs"] == "all"
    marks = []
    for row in metric.standings[:MOST_ROWS]:
        model = row["model"]
        colour = ORANGE if model in view.baselines.values() else BLUE if row["could_be_best"] else GREY
        tally = f": ahead of {models - row['rank_high']}, behind {row['rank_low'] - 1}" if ranged else ""
        marks.append(Estimate(model, mean_ranks[model], None, None, colour, f"{mean_ranks[model]:.2f}{tally}"))
    legend = [(BLUE, "could be the best"), (GREY, "behind another model")] * ranged + [(ORANGE, "baseline")]
    title = f"Mean rank over {_layout(view)}" + (f" (best {MOST_ROWS} of {models:,})" if models > MOST_ROWS else "")
    subtitle = "1 is best. Models that were all alike would lie near the dashed line."
    svg = interval_chart(title, subtitle, marks, "{:g}".format, legend, reference=(models + 1) / 2)
    yield Figure("mean_ranks", "Each model's mean rank over the data sets", svg)


def _what_differs(view: View) -> Iterator[Block]:
    if view.first.facts["test"] == "wilcoxon":
        yield Paragraph(
            "A difference here is the typical one over the data sets (Hodges-Lehmann), not the difference of the "
            "means. The winner of a pair is the model with the larger sum of signed ranks."
        )
    if view.first.facts["test"] == "dietterich-t":
        yield Paragraph(
            f"Dietterich's t goes by the difference on the first split, so that is the one shown: "
            f"{view.data['first_split']}, whose names sort first. Numbering the splits otherwise would change the "
            "result, which it doesn't for the default, Alpaydin's F."
        )


def _methods(view: View) -> Iterator[Block]:
    settings, facts, alpha = view.settings, view.first.facts, view.settings["alpha"]
    pairs = counted(len(view.first.pairs), "pair")
    adjusted = ADJUSTMENTS.get(facts["adjustment"])
    sentences = [
        f"We compared {counted(len(view.models), 'model')} on the same {_layout(view)} with {TESTS[facts['test']]}, "
        + (f"adjusted over {pairs} by {adjusted}." if adjusted else "without adjustment.")
    ]
    if ratio := view.data["test_train_ratio"]:
        source = "as given" if settings["test_train_ratio"] else "as follows from the number of folds"
        sentences.append(f"The ratio of test to training samples is {ratio:.3g}, {source}.")
    if (test := facts.get("friedman")) and test["guards_pairs"]:
        sentences.append(
            f"Friedman's test came first (χ² = {test['statistic']:,.2f} on {test['df']} df, corrected for ties, "
            f"{p_equals(test['pvalue'])}), and no adjusted p-value is below its own."
        )
    sentences.append(f"Tests are two-sided at α = {alpha:g}, and intervals are at {level(1 - alpha)}.")
    if settings["pairs"] == "all":
        sentences.append("Rank ranges count each model's significant wins and losses.")
    sentences.append(
        "The results speak of further data sets like these, taken to be independent, and not of any one of them."
        if settings["design"] == "datasets"
        else "Every model is taken to have had the same splits. The results speak of the methods when trained on this "
        "much data of this kind, and not of one trained model."
    )
    yield Paragraph(" ".join(sentences))
    yield Paragraph(f"Signature: {view.run['signature']}")
