"""The opening of an agreement report: how well the raters agree, and what to do."""

from collections.abc import Iterator

from discordant.configs.words import capital, clipped, counted, joined, sentences, share, verb
from discordant.stats.agreement.kappa import landis_koch
from discordant.tasks.report.agreement.view import AgreementView, decimal, estimate, limits
from discordant.tasks.report.document import Block, Paragraph
from discordant.tasks.report.outline import Answer
from discordant.tasks.report.phrases import Units

RELIABLE = 0.6  # where the Landis-Koch words turn from moderate to substantial


def answer(view: AgreementView) -> Answer:
    """Say how well the candidate agrees with the others or, without one, how well they all agree."""
    if view.settings.candidate is not None:
        return _candidate(view, clipped(view.settings.candidate))
    word = view.coefficients[view.record.summary.coefficient]["landis_koch"]
    return Answer(word or "undefined", [_overall(view)], _advice(view))


def grounds(view: AgreementView) -> Iterator[Block]:
    """Yield what stands out, and what the answer rests on."""
    if view.settings.candidate is not None:
        yield _overall(view)
    single = view.data.items - view.data.shared_items
    basis = f"This rests on {counted(view.data.ratings, 'rating')} of {counted(view.data.items, 'item')}"
    basis += f", of which {single:,} {verb(single, 'has', 'have')} only one." if single else "."
    yield Paragraph(sentences(*_findings(view), basis))


def _overall(view: AgreementView) -> Paragraph:
    data, name, candidate = view.data, view.record.summary.coefficient, view.settings.candidate
    row, title = view.coefficients[name], view.title(name)
    if row["estimate"] is None:
        return Paragraph(
            f"With no variety, nothing tells agreement from chance, so {title} is undefined.",
            "The raters give every shared item one and the same label.",
        )
    if not data.disputed_items:
        most = 1 - (view.settings.alpha / 2) ** (1 / data.units)  # Clopper-Pearson, at a count of zero
        return Paragraph(
            f"{capital(title)} is {estimate(row)}, but that doesn't show that they always agree: they could differ on "
            f"up to {Units(True, most).value(most)} of such {'clusters' if data.clusters else 'items'} "
            f"({view.confidence} confidence).",
            f"The raters never disagree on {counted(data.units, 'cluster' if data.clusters else 'shared item')}.",
        )
    who = joined(view.raters)
    if len(view.raters) > 3:
        who = f"the {len(view.raters):,} raters" + ("" if candidate is None else f", {clipped(candidate)} included,")
    doubt = f" ({row['note']})"
    if row["ci_low"] is not None:
        lowest, highest = landis_koch(row["ci_low"]), landis_koch(row["ci_high"])
        doubt = f"; with {view.confidence} confidence, it is really {limits(row['ci_low'], row['ci_high'])}"
        doubt += f", which is {lowest} to {highest}" if lowest != highest else ""
    return Paragraph(
        f"Two ratings of an item are the same {share(view.coefficients['agreement']['estimate'])} of the time. "
        f"On a scale where 0 is chance and 1 is perfect, {title} is {estimate(row)}{doubt}.",
        f"Agreement {'between' if len(view.raters) == 2 else 'among'} {who} is {row['landis_koch']}.",
    )


def _advice(view: AgreementView) -> str:
    row = view.coefficients[view.record.summary.coefficient]
    if row["estimate"] is None:
        return "Have them rate items of the other classes too."
    if not view.data.disputed_items:
        return "If that much disagreement would matter, have them rate more items."
    review = "go through the most disputed items with the raters"
    if row["ci_low"] is None or row["ci_low"] <= RELIABLE < row["ci_high"]:
        return f"Have more items rated twice before you rely on single ratings, and {review}."
    if row["ci_high"] <= RELIABLE:
        return f"Don't rely on single ratings. Make the guidelines clearer, and {review}."
    return f"By the usual convention, these ratings are fit for use. To improve them, {review}."


def _candidate(view: AgreementView, name: str) -> Answer:
    verdict, gap = view.record.summary.candidate, view.coefficients["candidate_difference"]
    low, high = gap["ci_low"], gap["ci_high"]
    if verdict == "worse":
        lead = f"{name} agrees with the other raters less than they agree with each other."
        advice = f"Don't put {name} in a rater's place, unless you can accept that shortfall."
    elif verdict == "better":
        lead = f"{name} agrees with the other raters more than they agree with each other."
        advice = f"{name} can take a rater's place, on items like these."
    elif verdict == "inconclusive":
        lead = f"{name}'s agreement with the other raters can't be told apart from theirs with each other."
        advice = (
            f"{name} could still fall short by as much as {decimal(-low, low, high)}. Use it if you can accept that, "
            "and otherwise have more items rated."
        )
    else:
        lead = f"Whether {name} agrees with the others as well as they do can't be told."
        advice = f"Have more items, of more than one class, rated by {name} and two other raters."
    text = ""
    if gap["estimate"] is not None:
        candidates, theirs = (
            decimal(view.coefficients[of]["estimate"], low, high) for of in ("candidate_kappa", "raters_kappa")
        )
        doubt = f"; with {view.confidence} confidence, it is really {limits(low, high)}"
        text = (
            f"On a scale where 0 is chance and 1 is perfect (mean {view.kappa}), it reaches {candidates} with "
            "them, and they "
            f"reach {theirs} with each other. The difference is {estimate(gap)}"
            + (f" ({gap['note']})." if low is None else f"{doubt}.")
        )
    return Answer(verdict or "unknown", [Paragraph(text, lead)], advice)


def _findings(view: AgreementView) -> Iterator[str]:
    if not view.data.disputed_items:
        return
    by_kappa = not view.record.summary.thin_pairs and len(view.tables["rater_pairs"])
    column, written = (f"mean_{view.weighted}kappa", decimal) if by_kappa else ("agreement", share)
    ranked = view.tables["raters"].drop_nulls(column).sort(column, maintain_order=True).to_dicts()
    rater = None  # once one is named, the rest is of that one
    if len(ranked) > 2 and ranked[0][column] < ranked[1][column] - 1e-9:
        last, rest = ranked[0], dict.fromkeys(written(row[column]) for row in (ranked[1], ranked[-1]))
        rater = last["rater"]
        measure = f"mean {view.kappa}" if by_kappa else "raw agreement"
        yield (
            f"{clipped(last['rater'])} agrees least with the others: {measure} "
            f"{written(last[column])} on {counted(last['n'], 'item')}, where the rest have {' to '.join(rest)}."
        )
    mixed = view.confused_classes(rater)
    if view.data.classes > 2 and len(mixed):
        first, second, _, part = mixed.row(0)
        whose = "the disagreements" if rater is None else "its disagreements"
        yield f'"{clipped(first)}" and "{clipped(second)}" are confused most, in {share(part)} of {whose}.'
    if leanings := [row for row in view.leanings() if rater in (None, row["rater"])]:
        row = leanings[0]
        yield (
            f'{clipped(row["rater"])} leans towards "{clipped(row["class"])}": {share(row["share"])} of its ratings, '
            f"against {share(row['others_share'])} from the {'others' if len(view.raters) > 2 else 'other'} "
            "on the same items, which is more than luck."
        )
