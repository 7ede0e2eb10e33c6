"""A gate's decision in words. It is written from the `Decision` alone, so every output tells the same one."""

import math
import shlex
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from typing import Any

from discordant.configs.words import about, counted, joined, level, sentences, verb
from discordant.stats.arrays import floats
from discordant.stats.gate import SEVERITY, Check, Decision, Verdict, verdicts_by_model
from discordant.stats.paired.quantile import fewest_samples
from discordant.stats.unseen import unseen_share
from discordant.tasks.report.document import Block, Paragraph
from discordant.tasks.report.gate import CheckWords, checks_grid, least_room
from discordant.tasks.report.reasons import if_gaps_were_wrong, reason_words
from discordant.tasks.results.gate_table import gate_rows

HOPELESS = 1_000  # times the present samples, beyond which asking for more is no advice
TALLIES = {"fail": ("fails", "fail"), "inconclusive": ("is undecided", "are undecided"), "pass": ("passes", "pass")}


def decision_paragraphs(decision: Decision, note: str = "") -> list[Paragraph]:
    """Return a paragraph for each verdict, the worst first. The first opens with the decision, and ends with `note`."""
    if not decision.candidates:
        reasons = (reason_words(reason, decision) for reason in decision.reasons)
        return [Paragraph(sentences(*reasons, note), _lead(decision))]
    groups = {verdict: _in_order(decision, verdict) for verdict in SEVERITY}
    groups = {verdict: models for verdict, models in groups.items() if models}
    paragraphs: list[Paragraph] = []
    for verdict, models in groups.items():
        text = [_finding(decision, models[0])]
        if verdict == "inconclusive":
            text.append(_on_inconclusive_note(decision))
        if not paragraphs and len(decision.candidates) > 1:
            tally = [f"{len(models):,} {verb(models, *TALLIES[verdict])}" for verdict, models in groups.items()]
            text.append(f"Of the {len(decision.candidates):,} candidates, {joined(tally)}.")
        paragraphs.append(Paragraph(sentences(*text, "" if paragraphs else note), _lead(decision, verdict, models)))
    return paragraphs


def decision_blocks(decision: Decision, table: str) -> list[Block]:
    """Return the decision and, unless a reason withholds it, its checks. `table` is the output table that has all."""
    grid = [checks_grid(decision, table)] if decision.checks and not decision.is_withheld else []
    return [*decision_paragraphs(decision), *grid]


def decision_details(decision: Decision) -> dict[str, Any]:
    """Return the keys that a decision adds to the verdict as JSON."""
    reasons = [
        {"kind": reason.kind, "models": list(reason.models), "dates": list(map(str, reason.dates))}
        for reason in decision.reasons
    ]
    verdicts = {"outcome": decision.outcome, "candidates": decision.candidates}
    return {**verdicts, "checks": gate_rows(decision), "reasons": reasons}


def _in_order(decision: Decision, verdict: Verdict) -> list[str]:
    """Return the candidates with this verdict: those that a reason concerns, and then from the best down."""
    gains: dict[str, float] = {}
    for check in decision.checks:
        gains.setdefault(check.criterion.model, -math.inf if check.gain is None else check.gain)
    models = [model for model, verdict_of_model in decision.candidates.items() if verdict_of_model == verdict]
    return sorted(models, key=lambda model: (not decision.reasons_for(model), -gains.get(model, -math.inf), model))


def _lead(decision: Decision, verdict: Verdict = "inconclusive", models: Sequence[str] = ()) -> str:
    names = f" {joined(models, word='or')}" if len(decision.candidates) > 1 else ""
    if verdict == "pass":
        return f"Ship{names or ' it'}."
    if verdict == "fail":
        return f"Don't ship{names}."
    return f"Ship{names} at your own risk." if decision.outcome == "pass" else f"Don't ship{names} yet."


def _on_inconclusive_note(decision: Decision) -> str:
    choice = decision.options.on_inconclusive
    if choice == "pass" and decision.is_withheld:
        return "on_inconclusive doesn't overrule that."
    return f"Your settings count that as a {choice}." if choice and decision.outcome == choice else ""


def _finding(decision: Decision, model: str) -> str:
    checks = [check for check in decision.checks if check.criterion.model == model]
    reasons = [reason_words(reason, decision) for reason in decision.reasons_for(model)]
    shown = verdicts_by_model(checks).get(model)
    if reasons and shown != "fail":
        return sentences(*reasons)
    words, count = least_room(checks, shown), sum(check.verdict == shown for check in checks)
    if shown == "pass":
        claim, rest = _pass(words, checks), f"That is the closest of its {len(checks):,} checks."
    elif shown == "fail":
        claim, rest = _fail(words), f"It fails {count:,} of its {len(checks):,} checks."
    else:
        claim, rest = (
            _undecided(words, checks),
            f"Of its {len(checks):,} checks, {count:,} {verb(count, 'is', 'are')} open.",
        )
    since = decision.decided_on.get(model)
    return sentences(
        claim,
        _dropped(decision, words.check),
        words.seen(),
        rest if len(checks) > 1 else "",
        f"It was decided on {since}." if since else "",
        *(_set_aside(check) for check in checks if check.basis.larger_loss and not check.criterion.slice_by),
    )


def _confidence(check: Check) -> str:
    alpha = Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{check.alpha or 0:.9g}")  # claims no more
    sure = f"{level(1 - float(alpha))} confidence"
    return f"{sure}, however often one looks" if check.nights or check.basis.monitored else sure


def _pass(words: CheckWords, checks: Sequence[Check]) -> str:
    check, asked = words.check, words.check.criterion
    assert check.low is not None
    claim = words.bound(check.low, is_lower=True)
    if asked.margin > 0 and check.low >= 0:
        claim = f"no worse than {asked.baseline} on {words.subject}"
    subject = asked.model if check.basis.runs == 1 else f"A typical run of {asked.model}"
    text = f"{subject} is {claim}{_over(check)}, and {words.limit}"
    return f"{text} ({_confidence(check)}){_provisos(checks)}."


def _over(check: Check) -> str:
    return f" over {counted(check.nights, 'night')}" if check.nights else ""


def _provisos(checks: Sequence[Check]) -> str:
    """Return what a pass takes for granted. Without a bound, one rare loss can outweigh all that were seen."""
    largest: dict[object, Check] = {}
    for check in checks:
        if check.basis.assumed_loss is not None:
            other = largest.setdefault(key := (check.criterion.metric, check.criterion.bar), check)
            if check.basis.assumed_loss < (other.basis.assumed_loss or 0):
                largest[key] = check
    losses = [
        CheckWords(check).metric_units.amount(check.basis.assumed_loss or 0)
        + (" against the bar" if check.criterion.bar is not None else "")
        + (f" on {check.basis.title}" if len({other.criterion.metric for other in checks}) > 1 else "")
        for check in largest.values()
    ]
    basis, text = checks[0].basis, ""
    if losses:
        unit = "cluster" if basis.clusters else "sample"
        text += f", provided that no {unit} loses more than {joined(losses, most=20, word='or')}"
    if basis.runs > 1:
        missed = float(unseen_share(floats(basis.runs), checks[0].alpha or 0.05))
        text += f"; its {basis.runs} runs can't rule out a failure in up to {missed:.0%} of runs"
    return text


def _fail(words: CheckWords) -> str:
    check, asked = words.check, words.check.criterion
    assert check.high is not None
    claim = f"{asked.model} is {words.bound(check.high, is_lower=False)}"
    return f"{claim}{_over(check)}, and {words.limit} ({_confidence(check)})."


def _undecided(words: CheckWords, checks: Sequence[Check]) -> str:
    check, asked, basis = words.check, words.check.criterion, words.check.basis
    pair = f"{asked.baseline or 'the bar'} on {words.subject}"
    if check.gain is None or (check.low is None and not check.nights):
        cause = "there are too few samples to say how far off the measured gap could be"
        if check.gain is None:
            cause = "it is undefined there, as when the samples lack a class that it needs"
        if asked.relative and basis.estimates:
            cause = "the baseline's figure there can't be told from 0, so no share of it is known"
        if basis.quantile and check.alpha and check.gain is not None:
            fewest = fewest_samples(basis.quantile, check.alpha / (2 if asked.bar is None else 1))
            if (have := basis.clusters or basis.samples) < fewest:
                needed = counted(fewest, "cluster" if basis.clusters else "sample")
                cause = f"that takes at least {needed}, and there {verb(have, 'is', 'are')} {have:,}"
        return f"{asked.model} can't be checked against {pair}: {cause}. Add such samples, or drop that check."
    if check.low is None:
        few = f"{counted(check.nights, 'night')} {verb(check.nights, 'is', 'are')} too few to show how days differ"
        return sentences(f"{few}, and so whether {asked.model} is within the limit.", _what_would_settle(checks))
    reach = "as bad as" if asked.bar is not None else "up to" if check.low < 0 else "as little as"
    worst = f"{reach} {words.standing(check.low)}, and {words.limit}"
    if not check.too_few:
        return sentences(f"{asked.model} could be {worst}.", _what_would_settle(checks))
    units = counted(basis.clusters, "cluster") if basis.clusters else counted(basis.samples, "sample")
    tighter = ""
    if (basis.clusters or not basis.right_or_wrong) and basis.larger_loss is None and not basis.monitored:
        flag = shlex.quote(f"{asked.metric}=X")
        tighter = (
            f"If no {'cluster' if basis.clusters else 'sample'} can lose more than X, say so with --max-loss {flag}."
        )
    text = f"{units} are too few to rule out rare, large losses: {asked.model} could be {worst}."
    return sentences(text, _what_would_settle(checks), tighter)


def _what_would_settle(checks: Sequence[Check]) -> str:
    """Say what would settle a candidate. To pass takes every check, and to fail any one."""
    open_checks = [check for check in checks if check.verdict == "inconclusive"]
    failing = [check for check in open_checks if (check.gain or 0) < -check.criterion.margin]
    growths = [check.growth_needed or math.inf for check in failing or open_checks]
    growth, whole = min(growths) if failing else max(growths), max(checks, key=lambda check: check.basis.samples)
    if growth > HOPELESS:
        return f"More {'nights' if whole.nights else 'samples'} alone are unlikely to settle it."
    if whole.nights:
        more = max(math.ceil(whole.nights * (growth - 1) - 1e-3), 1)
        nights = f"{about(more)} more {verb(more, 'night', 'nights')}"
        fresh = ", with new clusters at the same rate," if whole.basis.clusters else ""
        return f"If the gap stays as it is, about {nights}{fresh} would settle it."
    now, noun = (whole.basis.clusters, "clusters") if whole.basis.clusters else (whole.basis.samples, "samples")
    # The size has 80% power if the true gap is the measured one. As it may not be, it settles about half the time.
    return (
        f"About {about(growth * now)} {noun} in all, in place of {now:,}, give an even chance or more of settling it."
    )


def _dropped(decision: Decision, check: Check) -> str:
    if not decision.dropped or check.verdict == "fail":
        return ""
    unknown = f"That says nothing of the {counted(decision.dropped, 'dropped sample')}, on which it may fail."
    return if_gaps_were_wrong(decision, check.criterion.model) or unknown


def _set_aside(check: Check) -> str:
    unit, loss = "cluster" if check.basis.clusters else "sample", check.basis.larger_loss or 0
    amount = CheckWords(check).metric_units.amount(loss)
    return f"--max-loss was set aside for {check.basis.title}, as one {unit} can lose {amount}."
