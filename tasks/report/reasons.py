"""Why a pass is withheld, and what to do about it, in one sentence for each reason."""

import datetime as dt

from discordant.configs.words import counted, joined, listed, verb
from discordant.stats.gate import Decision, Reason, verdicts_by_model
from discordant.tasks.report.gate import CheckWords, least_room


def reason_words(reason: Reason, decision: Decision) -> str:
    """Say why a pass is withheld, and what to do."""
    dates, models = reason.dates, joined(reason.models)
    nights = f"{verb(dates, 'night', 'nights')} of {listed(dates, most=3)}"
    is_, them = verb(dates, "is", "are"), verb(dates, "it", "them")
    anew = f"set since = {dates[-1] + dt.timedelta(1)}" if dates else ""
    match reason.kind:
        case "lost" | "damaged":
            state = "gone from" if reason.kind == "lost" else "damaged in"
            return f"The {nights} {is_} {state} the store: backfill {them}, or {anew} to begin a new pool."
        case "other settings":
            judged = f"{verb(dates, 'was', 'were')} judged under another {reason.detail}"
            first = "add the labels that are lacking and " if "min_label_coverage" in reason.detail else ""
            mend = f"{first}backfill {them} with today's settings"
            return f"The {nights} {judged}: {mend}, or {anew} to begin a new pool."
        case "refused":
            return f"The {nights} had files that couldn't be stored: mend and backfill {them}, or {anew}."
        case "bad input":
            return f"The {nights} can't be counted until this is mended: {reason.detail}"
        case "absent" if not dates:
            return "There is no candidate beside the baseline: check the job that writes its predictions."
        case "absent" if reason.criterion:
            words = CheckWords(next(check for check in decision.checks if check.criterion == reason.criterion))
            stopped = f"{models} has had no new samples for {words.subject} after {dates[0]}"
            return f"{stopped}: bring them back or, if that is meant, {anew}."
        case "absent":
            has = verb(reason.models, "has", "have")
            return f"{models} {has} had no predictions after {dates[0]}: bring them back or, if that is meant, {anew}."
        case "labels stopped":
            since = f"after {dates[0]}" if dates else "in time"
            return f"No night has had enough labels {since}: mend the labels and backfill, or raise revisit_days."
        case "fails alone":
            return (
                f"{models} fails on the {nights} alone, by far more than chance gives: look into that night's report."
            )
        case "fall":
            words = CheckWords(next(check for check in decision.checks if check.criterion == reason.criterion))
            last = "night" if len(dates) == 1 else counted(len(dates), "night")
            fall = f"{models} has been {words.gap(reason.gain)} on {words.subject} for the last {last}"
            return f"{fall}, and {words.limit}: find the cause, or set since = {dates[0]} to judge it as it is now."
        case "regression":
            fall = f"{models} has been worse than the limit allows since {dates[0]}, and hasn't recovered"
            return f"{fall}: find the cause, and then set since to the first night after the repair."
        case "not comparable":
            return f"{models} can't be held against the baseline, as {reason.detail}"
        case "gaps":
            (model,) = reason.models
            lacks = f"{models} lacks {counted(decision.own_gaps[model], 'sample')}, which --missing drop left out."
            unknown = "Those may be its worst, and no value stands for the worst on what the gate checks."
            mend = "Fill them in or, if they are missing by design and not as failures, use --trust-gaps."
            return f"{lacks} {if_gaps_were_wrong(decision, model) or unknown} {mend}"
        case "order" if dates:
            return f"The order may matter on the {nights}, as {reason.detail} Then backfill {them}, or {anew}."
        case "order":
            return f"The order of the answers may matter, as {reason.detail}"
        case "pending":
            return reason.detail


def if_gaps_were_wrong(decision: Decision, model: str) -> str:
    """Say how a candidate fares if the samples that it lacks count as wrong, or nothing if that isn't known."""
    checks = [check for check in decision.if_gaps_wrong if check.criterion.model == model and check.gain is not None]
    if not checks:
        return ""
    verdict = verdicts_by_model(checks)[model]
    words = least_room(checks, verdict)
    result = {"pass": "passes", "fail": "fails", "inconclusive": "is undecided"}[verdict]
    return f"With its gaps counted as wrong, it is {words.gap(words.check.gain)} on {words.subject}, and {result}."
