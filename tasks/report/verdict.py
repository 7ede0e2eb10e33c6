"""The verdict on a ranking, from samples or from summary scores: the answer, the size of the gap, and what to do."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from discordant.configs.words import counted, joined, sentences, verb
from discordant.tasks.report.document import Paragraph
from discordant.tasks.report.outline import Answer
from discordant.tasks.report.relations import Relation, direction, how_far, importance, relation, said_of
from discordant.tasks.report.tradeoff import cheapest, is_cost
from discordant.tasks.report.views import AnyRanking, MetricView
from discordant.tasks.results.ranking import Row, swapped

PAIR_DETAILS = ("model_a", "model_b", "difference", "ci_low", "ci_high", "pvalue_adjusted", "winner")
NOTABLE_LUCK = 0.1  # of the leader's interval
# Of the leader to its rivals, what a reader most needs to hear first.
NEWS = (Relation.BEHIND, Relation.MAYBE_WORSE, Relation.OPEN, Relation.MAYBE_BETTER, Relation.AHEAD)


@dataclass(frozen=True)
class Wording:
    """The few words that depend on what was compared."""

    leader_has: str  # "82.0% accuracy"
    measured: str  # "On these samples"
    more: str  # "test on more samples"


def _answer(outcome: str, lead: str, text: str, advice: str = "", evidence: str = "") -> Answer:
    return Answer(outcome, [Paragraph(text, lead, evidence)], advice)


def amended(answer: Answer, advice: str, *further: str) -> Answer:
    """Return a ranking's answer with other advice, and `further` sentences."""
    (paragraph,) = answer.paragraphs
    return Answer(answer.outcome, [replace(paragraph, text=sentences(paragraph.text, *further))], advice)


def details(view: AnyRanking) -> dict[str, Any]:
    """Return the numbers behind a ranking's verdict."""
    metric = view.first
    return {
        "metric": metric.name,
        "higher_is_better": metric.record.higher_is_better if metric.record.is_directed else None,
        "leader": view.models[0] if metric.standings[0]["estimate"] is not None else None,
        "could_be_best": [row["model"] for row in metric.standings if row["could_be_best"]],
        "estimates": {row["model"]: row["estimate"] for row in metric.standings},
        "pairs": [{name: row[name] for name in PAIR_DETAILS} for row in view.focus_pairs],
        "warnings": view.record.warnings,
    }


def score_words(metric: MetricView, model: str) -> str:
    """Write a model's figure as in '82.0% accuracy' or 'log loss 0.31'."""
    if metric.units.percent and metric.sign > 0:
        return f"{metric.value(model)} {metric.title}"
    return f"{metric.title} {metric.value(model)}"


def ranking_verdict(view: AnyRanking, wording: Wording) -> Answer:
    """Say who leads, how surely, and what to do."""
    metric, leader = view.first, view.first.standings[0]
    if leader["estimate"] is None:
        return _answer("undefined", f"No model has a value for {metric.title}.", "It is undefined on this test set.")
    if len(view.models) == 1:
        interval = metric.units.value_range(leader["ci_low"], leader["ci_high"])
        text = (
            f"With {view.confidence} confidence, the true value is {interval}." if leader["ci_low"] is not None else ""
        )
        return _answer("one model", f"{leader['model']} has {wording.leader_has}.", sentences(text, direction(metric)))
    if not metric.record.is_directed:
        return _by_size(view, wording)
    verdict = _against_baseline(view, wording) if view.baselines else _among_all(view, wording)
    # Where a cost breaks the tie, it is no objection that some poorer model is cheaper still.
    saving = cheapest(view)
    objections = _other_metrics(view, costs=not saving)
    advice = verdict.advice
    if saving and not view.baselines:
        advice = f"Don't name a winner on {metric.title}."
    advice = sentences(advice, saving, "Decide first which metric matters more to you." if objections else "")
    return amended(verdict, advice, _if_picked(view), direction(metric), *objections)


def _if_picked(view: AnyRanking) -> str:
    """Say what to expect of the best model or candidate on new samples, if that isn't what was measured."""
    metric, picked = view.first, view.tables.get("picked", view.tables["leaderboard"])
    if "estimate_if_picked" not in picked.columns:  # as in a night of an earlier release
        return ""
    if not (rows := picked.filter(metric=metric.name).drop_nulls("estimate_if_picked_low").to_dicts()):
        return ""
    row = metric.by_model[rows[0]["model"]] | rows[0]
    if abs(row["estimate"] - row["estimate_if_picked"]) <= NOTABLE_LUCK * (row["ci_high"] - row["ci_low"]):
        return ""
    likely = metric.units.value_range(row["estimate_if_picked_low"], row["estimate_if_picked_high"])
    return (
        f"Luck helped {row['model']} to come first, so on new samples expect about "
        f"{metric.units.value(row['estimate_if_picked'])} ({likely})."
    )


def _by_size(view: AnyRanking, wording: Wording) -> Answer:
    """Say which is higher, and ask for the direction. The pair is the highest model's, or the highest candidate's."""
    metric, row = view.first, view.focus_pairs[0] if view.baselines else swapped(view.focus_pairs[0])
    found, (model, other) = relation(row), (row["model_a"], row["model_b"])
    word = said_of(metric, found)
    relates = f"{word} from" if found is Relation.OPEN else f"{word if word.startswith('may') else f'is {word}'} than"
    lead = f"{model} {relates} {other} on {metric.title}: {metric.value(model)} against {metric.value(other)}."
    score = shlex.quote(metric.record.undirected or metric.name)
    advice = f"To be told which model to choose, add --higher-is-better {score} or --lower-is-better {score}."
    text = sentences(how_far(metric, row, view.confidence, wording.measured), direction(metric))
    return _answer(word, lead, text, advice)


def _among_all(view: AnyRanking, wording: Wording) -> Answer:
    metric, (leader, *others) = view.first, view.models
    rows = {model: swapped(row) for model, row in metric.against(leader).items()}
    groups = {
        found: related for found in NEWS if (related := [model for model in others if relation(rows[model]) is found])
    }
    found, rivals = next(iter(groups.items()))
    row = rows[rivals[0]]
    tied = [model for model in view.models if metric.by_model[model]["rank"] == 1]

    if found is Relation.AHEAD:
        lead = f"{leader} leads with {wording.leader_has}, and is ahead of {rivals[0]}{importance(metric, row)}."
        later = [f"It is also ahead of {_the_rest(rivals[1:])}."] if len(rivals) > 1 else []
    else:
        lead = f"{leader} leads with {wording.leader_has}, but {_relates(found, rivals)}."
        if found is Relation.OPEN and len(tied) > 1:
            untied = [model for model in rivals if model not in tied]
            also = f", and {_relates(found, untied)}" if untied else ""
            lead = f"{joined(tied)} share the lead with {wording.leader_has}{also}."
        later = [
            f"{leader} is ahead of {_the_rest(models)}."
            if how is Relation.AHEAD
            else f"{leader} {_relates(how, models)}."
            for how, models in groups.items()
            if how is not found
        ]
    gap = how_far(metric, row, view.confidence, wording.measured)

    advice = f"Choose {leader}, if {metric.title} is what counts."
    if found is not Relation.AHEAD:
        choice = f"{verb(rivals, 'between', 'among')} {joined([leader, *rivals], most=4)}"
        advice = f"Don't name a winner. Choose {choice} on other grounds, such as cost or speed, or {wording.more}."
        found = Relation.OPEN
    elif row["exceeds_margin"] is False:
        advice = f"Choose {leader} or {rivals[0]} on other grounds, such as cost or speed."
    return _answer(found.word, lead, sentences(gap, _limit(metric, row), *later), advice, gap)


def _relates(found: Relation, models: Sequence[str]) -> str:
    return f"{found.of_one} {joined(models, word='or' if found is Relation.OPEN else 'and')}"


def _the_rest(models: Sequence[str]) -> str:
    return models[0] if len(models) == 1 else f"the other {counted(len(models), 'model')}"


def _limit(metric: MetricView, row: Row) -> str:
    margin = metric.record.least_gap
    return f"A gap matters from {metric.units.amount(margin)}." if margin and importance(metric, row) else ""


def _against_baseline(view: AnyRanking, wording: Wording) -> Answer:
    metric = view.first
    rows = sorted(view.focus_pairs, key=lambda row: view.models.index(row["model_a"]))
    best = rows[0]
    model, baseline = best["model_a"], best["model_b"]
    groups = {found: [row["model_a"] for row in rows if relation(row) is found] for found in Relation}
    evidence = how_far(metric, best, view.confidence, wording.measured)
    gap = sentences(evidence, _limit(metric, best))
    scores = f"{metric.value(model)} against {metric.value(baseline)}"
    ahead = groups.pop(Relation.AHEAD)

    if len(rows) == 1:
        found = relation(best)
        lead = f"{model} {found.of_one} the baseline {baseline} on {metric.title}{importance(metric, best)}."
        text = f"It scores {scores}. {gap}"
    else:
        found = Relation.AHEAD if ahead else Relation.OPEN
        if len(groups[Relation.BEHIND]) == len(rows):
            found = Relation.BEHIND
        target = f"the baseline {view.reference}" if view.reference in view.models else "the baseline"
        claim = f"{joined(ahead)} {verb(ahead, 'is', 'are')}" if ahead else "No model is shown to be"
        lead = f"{claim} ahead of {target} on {metric.title}."
        rest = [
            f"{joined(models)} {verb(models, how.of_one, how.of_several)} the baseline."
            for how, models in groups.items()
            if models
        ]
        tied = metric.by_model[model]["rank"] == metric.by_model[rows[1]["model_a"]]["rank"]
        who = "One of the best candidates" if tied else "The best candidate"
        text = sentences(f"{who}, {model}, scores {scores}.", gap, *rest)

    if found is Relation.AHEAD:
        advice = f"Prefer {joined(ahead, word='or')} to the baseline, if {metric.title} is what counts."
    elif found is Relation.BEHIND:
        advice = f"Keep the baseline, if {metric.title} is what counts."
    else:
        found = Relation.OPEN
        advice = f"Don't claim a gain or a loss for {model}. If a gap of that size would matter, {wording.more}."
    return _answer(found.word, lead, text, advice, evidence if len(rows) > 1 else "")


def _other_metrics(view: AnyRanking, costs: bool) -> list[str]:
    """Say so where another metric tells the opposite story."""
    leader, found = view.models[0], []
    for metric in view.metrics[1:]:
        if not metric.record.is_directed or (is_cost(metric) and not costs):
            continue
        rows = metric.against(leader)
        better = [model for model in metric.by_model if model in rows and relation(rows[model]) is Relation.AHEAD]
        if better:
            found.append(
                sentences(f"On {metric.title}, though, {leader} is behind {joined(better)}.", direction(metric))
            )
    return found[:2]
