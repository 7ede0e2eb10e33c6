"""The report on summary scores. It shares its verdict, tables and figures with that of a comparison."""

from collections.abc import Iterator, Mapping

import polars as pl

from discordant.configs.words import counted, sentences
from discordant.tasks.report import standings, verdict
from discordant.tasks.report.charts import MOST_ROWS, Estimate, Intervals, Rule
from discordant.tasks.report.document import Block, Board, Document, Explorer, PaperTable, Paragraph, section
from discordant.tasks.report.methods import caption, levels, test_words
from discordant.tasks.report.outline import run_report
from discordant.tasks.report.page_data import board
from discordant.tasks.report.pairs import all_pairs, focus_pairs, focus_title
from discordant.tasks.report.phrases import p_equals
from discordant.tasks.report.scopes import by_metric
from discordant.tasks.report.tradeoff import tradeoff
from discordant.tasks.report.views import MetricView, RankingView, ScoresView
from discordant.tasks.results.record import ScoresRecord

MEASURED = {"dietterich-t": "On the first split", "wilcoxon": "On a typical data set"}


def scores_report(tables: Mapping[str, pl.DataFrame], record: ScoresRecord) -> Document:
    """Build the report of a comparison of summary scores."""
    view = RankingView(tables, record)
    caption_text = sentences(f"{view.first.column} over {_layout(view)}.", caption(view))
    return run_report(
        record,
        "Model comparison from summary scores",
        f"{counted(len(view.models), 'model')} on {_layout(view)}",
        verdict.ranking_verdict(view, _wording(view)),
        grounds=[Paragraph(sentences(f"This rests on {_layout(view)}.", _friedman(view)))],
        glance=[standings.leaderboard_grid(view, view.first, most=standings.GLANCE_ROWS)],
        body=[
            *section("Leaderboard", [Explorer(list(_leaderboard(view, view.first)), lambda: _boards(view))]),
            by_metric(view, lambda view: section(focus_title(view), [*_what_differs(view), *focus_pairs(view)])),
            by_metric(view, lambda view: section("All pairs", all_pairs(view))),
        ],
        methods=_methods(view),
        details=verdict.details(view),
        paper_tables=[PaperTable("leaderboard", caption_text, standings.leaderboard_grid(view, view.first))],
    )


def _wording(view: ScoresView) -> verdict.Wording:
    metric, leader = view.first, view.models[0]
    measured = MEASURED.get(metric.record.test, "On these splits")
    if "mean_ranks" in view.tables:
        mean_rank = f"a mean rank of {view.mean_ranks(metric)[leader]:.2f}"
        return verdict.Wording(mean_rank, measured, more="compare on more data sets")
    # More repeats on the same data hardly narrow these tests.
    return verdict.Wording(f"a mean {metric.title} of {metric.value(leader)}", measured, more="compare on more data")


def _friedman(view: ScoresView) -> str:
    test = view.first.record.friedman
    if test is None or len(view.models) < 3:
        return ""
    if test.pvalue <= view.record.settings.alpha:
        return f"Taken together, the models differ by more than luck (Friedman's test, {p_equals(test.pvalue)})."
    result = ", so no pair counts as told apart" if test.guards_pairs else ""
    return f"Taken together, the models could differ by luck alone (Friedman's test, {p_equals(test.pvalue)}){result}."


def _layout(view: ScoresView) -> str:
    shape, units = view.record.data.shape, view.record.data.units
    if "dataset" in shape:
        return counted(units, "data set")
    if len(shape) == 2 and shape["fold"] > 1:
        return f"{counted(shape['repeat'], 'repeat')} of {shape['fold']}-fold cross-validation"
    return counted(units, "train/test split")


def _boards(view: ScoresView) -> Iterator[Board]:
    for metric in view.metrics:
        plots = [block for other in view.others(metric)[:1] for block in tradeoff(view, metric, other)]
        yield board(view, metric, [*_leaderboard(view, metric), *plots])


def _leaderboard(view: ScoresView, metric: MetricView) -> Iterator[Block]:
    yield standings.leaderboard_grid(view, metric)
    aid = standings.reading_aid(view, metric)
    if "mean_ranks" not in view.tables:
        if aid:
            yield Paragraph(aid)
        yield from standings.forest(view, metric)
        return
    order = (
        "Models are ranked on each data set, 1 being first, and ordered by the mean of those ranks. "
        f"The mean {metric.title} decides nothing, since data sets differ in scale."
    )
    yield Paragraph(sentences(order, aid))
    mean_ranks, models, marks = view.mean_ranks(metric), len(view.models), []
    for model, row in metric.by_model.items():
        note = f"{mean_ranks[model]:.2f}"
        if standings.is_ranged(metric):
            note += f": ranks above {models - row['rank_high']} and below {row['rank_low'] - 1}"
        marks.append(Estimate(model, mean_ranks[model], None, None, standings.colour(view, row), note))
    yield Intervals(
        "mean_ranks",
        f"Mean rank over {_layout(view)}",
        "1 is first. Models that were all alike would lie near the dashed line.",
        marks,
        "{:g}".format,
        [Rule((models + 1) / 2)],
        legend=standings.legend(metric),
        limit=view.limit(metric.by_model, MOST_ROWS, "mean_ranks"),
    )


def _what_differs(view: ScoresView) -> Iterator[Block]:
    if view.first.record.test == "wilcoxon":
        yield Paragraph(
            "A difference here is the typical one over the data sets (Hodges-Lehmann), not the difference of the "
            "means. The sums of signed ranks decide each pair."
        )
    if view.first.record.test == "dietterich-t":
        yield Paragraph(
            f"Dietterich's t goes by the difference on the first split, so that is the one shown: "
            f"{view.record.data.first_split}, whose names sort first. Numbering the splits otherwise would change the "
            "result, which it doesn't for the default, Alpaydin's F."
        )


def _methods(view: ScoresView) -> str:
    models = counted(len(view.models), "model")
    said = [f"We compared {models} on the same {_layout(view)} with {test_words(view, view.first)}."]
    if ratio := view.record.data.test_train_ratio:
        source = "as given" if view.record.settings.test_train_ratio else "as follows from the number of folds"
        said.append(f"The ratio of test to training samples is {ratio:.3g}, {source}.")
    if (test := view.first.record.friedman) and test.guards_pairs:
        said.append(
            f"Friedman's test came first (χ² = {test.statistic:,.2f} on {test.df} df, corrected for ties, "
            f"{p_equals(test.pvalue)}), and no adjusted p-value is below its own."
        )
    said.append(levels(view))
    if "mean_ranks" in view.tables:
        said.append(
            "The results speak of further data sets like these, taken to be independent, and not of any one of them."
        )
    else:
        said.append(
            "Every model is taken to have had the same splits. The results speak of the methods when trained on this "
            "much data of this kind, and not of one trained model."
        )
    return sentences(*said)
