"""The report of a comparison: its opening, and its sections in order."""

from collections.abc import Iterator, Mapping

import polars as pl

from discordant.configs.errors import counted
from discordant.tasks.report import verdict
from discordant.tasks.report.differences import differences
from discordant.tasks.report.document import Block, Document, Grid, Numeric, Paragraph, section
from discordant.tasks.report.gate import GateReport
from discordant.tasks.report.methods import comparison_methods
from discordant.tasks.report.pairs import all_pairs, dependence, fixed_and_broken, focus_pairs, focus_title
from discordant.tasks.report.phrases import p_equals, sentences
from discordant.tasks.report.similarity import similarity
from discordant.tasks.report.standings import GLANCE_ROWS, leaderboard, leaderboard_grid, reading_aid
from discordant.tasks.report.views import ComparisonView, RankingView
from discordant.tasks.results.record import ComparisonRecord


def comparison_report(tables: Mapping[str, pl.DataFrame], record: ComparisonRecord) -> Document:
    view = RankingView(tables, record)
    wording = verdict.Wording(
        leader_has=verdict.score_words(view.first, view.models[0]),
        measured="On these samples" if record.data.tasks is None else "Averaged over the tasks",
        more="test on more samples",
    )
    ranking = verdict.ranking_verdict(view, wording)
    answer, basis = Paragraph(f" {ranking.text}", ranking.lead), Paragraph(_basis(view))
    details = verdict.details(view)
    if record.gate:
        gate = GateReport(view, record.gate)
        opening = verdict.opening(view, gate.answer(), gate.advice(), [gate.grid(), basis])
        details = gate.details() | details
        body = [*section("The gate", gate.figures()), *section("Leaderboard", [answer, *_leaderboard(view)])]
        glance = []
    else:
        opening = verdict.opening(view, [answer], ranking.advice, [basis])
        body = section("Leaderboard", _leaderboard(view))
        glance = [leaderboard_grid(view, view.first, view.metrics[1:], GLANCE_ROWS)]
    body += [
        *section(focus_title(view), [*focus_pairs(view), *dependence(view), *fixed_and_broken(view)]),
        *section("All pairs", all_pairs(view, _cochran_q(view))),
        *section("Where the models differ", differences(view)),
        *section("Agreement", similarity(view)),
        *section("Methods", comparison_methods(view)),
    ]
    outcome = record.gate.verdict if record.gate else ranking.outcome
    return Document("Model comparison", opening, verdict.other_warnings(view), body, glance, outcome, details)


def _basis(view: ComparisonView) -> str:
    """What the verdict rests on."""
    data = view.record.data
    text = f"This rests on {counted(data.samples, 'sample')}"
    if data.clusters:
        text += f" in {counted(data.clusters.count, 'cluster')}"
    lacking = any(model.missing for model in data.models.values())
    if data.aligned_by == "position":
        text += ", paired by position, which nothing can check"
    else:
        text += ", matched by id" if lacking or data.samples == 1 else ", all matched by id"
    if data.dropped:
        text += f"; {data.dropped:,} more {'was' if data.dropped == 1 else 'were'} dropped"
    elif lacking:
        text += "; missing ones count as wrong"
    return sentences(f"{text}.", _averaging(view), _runs(view))


def _averaging(view: ComparisonView) -> str:
    tasks, column = view.record.data.tasks, view.record.settings.average_over
    if tasks is None:
        return ""
    if tasks == 1:
        return f"The column {column} has only one value, so averaging over it changes nothing."
    return f"Every metric is a mean over the {tasks:,} values of {column}, each of which weighs the same."


def _runs(view: ComparisonView) -> str:
    runs = [model.runs for model in view.record.data.models.values()]
    if max(runs) == 1:
        return ""
    some = ", for the models that have several" if min(runs) == 1 else ""
    return f"It covers the noise of the test set and that between runs{some}."


def _leaderboard(view: ComparisonView) -> Iterator[Block]:
    metric, others = view.first, view.metrics[1:]
    grid, unanswered = _with_unanswered(view, leaderboard_grid(view, metric, others))
    yield grid
    notes = sentences(_averaging(view), reading_aid(metric, others), unanswered, _detectable_gap(view))
    yield from leaderboard(view, metric, notes)


def _with_unanswered(view: ComparisonView, grid: Grid) -> tuple[Grid, str]:
    """Columns for the answers that were none, and a sentence on them."""
    models, kinds = [view.record.data.models[model] for model in view.models], []
    if empty := sum(model.no_answer for model in models):
        grid = grid.with_column(Numeric("No answer"), (f"{model.no_answer:,}" for model in models))
        kinds.append(counted(empty, "empty prediction"))
    if invalid := sum(model.invalid for model in models):
        grid = grid.with_column(Numeric("Invalid answer"), (f"{model.invalid:,}" for model in models))
        kinds.append(f"{counted(invalid, 'answer')} outside the classes")
    return grid, f"In all, {' and '.join(kinds)} counted as wrong." if kinds else ""


def _detectable_gap(view: ComparisonView) -> str:
    summary, metric = view.record.summary, view.first
    if "detectable_gap" not in summary.model_fields_set or not view.focus:
        return ""
    pair = " and ".join(view.focus[0])
    if summary.detectable_gap is None:
        return f"This test set is too small to detect any gap between {pair} reliably."
    return (
        f"The smallest gap in {metric.title} that this test set can detect between {pair} is about "
        f"{metric.units.rough(summary.detectable_gap)}: a real one of that size would show 80% of the time."
    )


def _cochran_q(view: ComparisonView) -> str:
    test = view.record.summary.cochran_q
    if test is None or len(view.models) < 3:
        return ""
    finding = "finds" if test.pvalue <= view.record.settings.alpha else "doesn't show"
    return (
        f"Cochran's Q {finding} that the models differ in how often they are right (Q = {test.statistic:,.1f} on "
        f"{test.df} df, {p_equals(test.pvalue)})."
    )
