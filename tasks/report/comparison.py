"""The report of a comparison: its opening, and its sections in order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from discordant.configs.words import about, counted, joined, sentences, verb
from discordant.tasks.report import suite, verdict
from discordant.tasks.report.boards import averaging, explorer, figures_alone, paper_tables
from discordant.tasks.report.decision import decision_details, decision_paragraphs
from discordant.tasks.report.differences import differences, label_errors
from discordant.tasks.report.document import Block, Document, Paragraph, section
from discordant.tasks.report.factors import factors, factors_verdict
from discordant.tasks.report.found import found_verdict
from discordant.tasks.report.gate import check_figures, checks_grid
from discordant.tasks.report.methods import comparison_methods
from discordant.tasks.report.outline import Answer, run_report
from discordant.tasks.report.pairs import all_pairs, dependence, fixed_and_broken, focus_pairs, focus_title
from discordant.tasks.report.phrases import p_equals
from discordant.tasks.report.preferences import preferences
from discordant.tasks.report.profiles import profiles
from discordant.tasks.report.relations import direction
from discordant.tasks.report.scopes import by_metric, overall
from discordant.tasks.report.similarity import similarity
from discordant.tasks.report.slices import models_by_slice
from discordant.tasks.report.standings import GLANCE_ROWS, leaderboard_grid
from discordant.tasks.report.views import ComparisonView, RankingView
from discordant.tasks.results.record import ComparisonRecord


def comparison_report(
    tables: Mapping[str, pl.DataFrame], record: ComparisonRecord, decided: Sequence[Paragraph] = ()
) -> Document:
    """Build the report of a comparison. It opens with the gate's decision, or else the ranking's verdict.

    `decided` is a night's wording of its decision, which comes first even if nothing could be compared.
    """
    view = RankingView(tables, record)
    wording = verdict.Wording(verdict.score_words(view.first, view.models[0]), _measured(view), "test on more samples")
    answer, details = _with_unranked_rivals(view, verdict.ranking_verdict(view, wording)), verdict.details(view)
    grounds = [*factors_verdict(view), *found_verdict(view)]
    if decision := record.gate and record.gate.decision:
        essential, gated = sorted(view.essential), {check.criterion.metric for check in decision.checks}
        directions = direction(*(metric for metric in view.metrics if metric.name in gated))
        grounds += [checks_grid(decision, "gate", essential), Paragraph(sentences(directions, _basis(view)))]
        details = decision_details(decision) | {"checks": tables["gate"].to_dicts()} | details
        body = section("The gate", check_figures(decision, essential))
        body += section("Leaderboard", [*answer.paragraphs, explorer(view)])
        answer, glance = Answer(decision.verdict, decided or decision_paragraphs(decision)), []
    else:
        if decided:  # a ranking's advice must not stand beside it
            answer = Answer(answer.outcome, [*decided, *answer.paragraphs])
        grounds.append(Paragraph(_basis(view)))
        body = section("Leaderboard", [explorer(view)])
        glance = [leaderboard_grid(view, view.first, most=GLANCE_ROWS)]
    if len(view.models) == 1 and (len(view.metrics) > 1 or "slice_metrics" in tables):
        figures = [figures_alone(view)]
        body, glance = [*body, *section("Each figure", figures)], glance and figures
    body += [
        *differences(view),
        by_metric(view, models_by_slice),
        by_metric(view, lambda view: section("Factors", factors(view))),
        overall(view, section("Preferences", preferences(view))),
        by_metric(view, lambda view: section("Benchmarks", suite.benchmarks_grid(view))),
        by_metric(view, partial(_against_reference, view), benchmarks=True),
        by_metric(view, partial(_all_pairs, view), benchmarks=True),
        overall(view, list(profiles(view))),
        overall(view, section("Likely label errors", label_errors(view))),
        *similarity(view),
    ]
    who = joined(view.models) if len(view.models) < 3 else counted(len(view.models), "model")
    return run_report(
        record,
        "Model comparison",
        f"{who} on {joined(list(view.benchmarks)) or counted(record.data.samples, 'sample')}",
        replace(answer, outcome=record.gate.verdict) if record.gate else answer,  # an earlier release kept no decision
        grounds=grounds,
        glance=glance,
        body=body,
        methods=comparison_methods(view),
        details=details,
        paper_tables=list(paper_tables(view)),
    )


def _against_reference(whole: ComparisonView, view: ComparisonView) -> list[Block]:
    blocks = list(focus_pairs(view))
    if view is whole:  # these are of the verdict's own metric, on all samples
        blocks += [*dependence(view), *(fixed_and_broken(view) if view.tells_right_from_wrong else ())]
    return section(focus_title(view), blocks)


def _all_pairs(whole: ComparisonView, view: ComparisonView) -> list[Block]:
    return section("All pairs", all_pairs(view, _cochran_q(view) if view is whole else ""))


def _with_unranked_rivals(view: ComparisonView, ranking: Answer) -> Answer:
    if not (view.first.record.is_directed and (rivals := suite.unranked_ahead(view))):
        return ranking
    model, names = next(iter(rivals.items()))
    text = f"But {model}, which didn't run every benchmark, is ahead of {view.models[0]} on {joined(names)}."
    if others := list(rivals)[1:]:
        text += f" So {verb(others, 'is', 'are')} {joined(others)}, on at least one."
    advice = f"Have {joined(list(rivals))} run the other benchmarks before you name a winner."
    return verdict.amended(ranking, advice, text)


def _measured(view: ComparisonView) -> str:
    if len(view.record.data.benchmarks) > 1:
        return "Averaged over the benchmarks"
    return "On these samples" if view.record.data.tasks is None else "Averaged over the tasks"


def _basis(view: ComparisonView) -> str:
    """Return what the verdict rests on."""
    data = view.record.data
    text = f"This rests on {counted(data.samples, 'sample')}"
    if data.clusters:
        text += f" in {counted(data.clusters.count, 'cluster')}"
    if data.positives is not None:
        text += f", {data.positives:,} of them positive"
    lacking = any(model.missing for model in data.models.values())
    if data.aligned_by == "position" and (len(data.models) > 1 or data.classes):
        text += ", paired by position, which nothing can check"
    elif len(data.models) > 1:
        text += ", matched by id" if lacking or data.samples == 1 else ", the same for every model (all matched by id)"
    if data.dropped:
        text += f"; {data.dropped:,} more {'was' if data.dropped == 1 else 'were'} dropped"
    elif lacking:
        text += "; missing ones count as wrong"
    return sentences(f"{text}.", *_caveats(view))


def _caveats(view: ComparisonView) -> Iterator[str]:
    """Yield how the samples count, and what the verdict leaves out."""
    data = view.record.data
    if data.clusters and (column := data.clusters.found):
        yield f"Samples with the same {column} go together, so each {column} counts as one; --no-cluster undoes that."
    elif data.unused_units:
        column = data.unused_units[0]
        yield (
            f"They count as independent, as those with the same {column} showed no dependence. To rule out rare "
            f"failures for a whole {column} too, use --cluster {column}."
        )
    if data.effective_samples is not None:
        worth, weight = about(data.effective_samples), view.record.settings.weight
        yield f"They are weighted by {weight}, which makes them worth about {worth} of equal weight."
    if (gold := data.gold_samples) is not None:
        yield f"The judge's scores are corrected by trusted ones, of which every model has at least {gold:,}."
    yield averaging(view)
    if models := suite.unranked_models(view, view.first):
        yield f"It leaves out {counted(len(models), 'model')} that didn't run them all."
    runs = [model.runs for model in data.models.values()]
    if max(runs) > 1:
        some = ", for the models that have several" if min(runs) == 1 else ""
        yield f"It covers the noise of the test set and that between runs{some}."


def _cochran_q(view: ComparisonView) -> str:
    test = view.record.summary.cochran_q
    if test is None or len(view.models) < 3 or not view.tells_right_from_wrong:
        return ""
    finding = "finds" if test.pvalue <= view.record.settings.alpha else "doesn't show"
    return (
        f"Cochran's Q {finding} that the models differ in how often they are right (Q = {test.statistic:,.1f} on "
        f"{test.df} df, {p_equals(test.pvalue)})."
    )
