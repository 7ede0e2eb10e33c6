"""The one decision of a nightly run: its pool's, or else that of the worst night which it judged."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace

from discordant.stats.gate import SEVERITY, GateOptions, Measurements, Reason, gate
from discordant.tasks.report.decision import decision_paragraphs
from discordant.tasks.report.document import Block
from discordant.tasks.report.gate import checks_grid
from discordant.tasks.store.pool import Pool
from discordant.tasks.store.pool_nights import PoolNights
from discordant.tasks.store.pool_page import pool_extent
from discordant.tasks.store.result import Night, PendingNight, RunSummary

NOTHING_JUDGED = Reason(
    "pending", (), detail="This run could judge no night, for want of labels: run it again tomorrow."
)


def summarise_run(
    series: PoolNights,
    night: Night | PendingNight,
    completed: Sequence[Night],
    others: Sequence[Night],
    pool: Pool | None,
    problems: Mapping[dt.date, str],
) -> RunSummary:
    """`completed` are the earlier nights whose labels have come, and `others` all earlier ones that were stored."""
    settings, said = series.settings, [f"{date}: {problem}" for date, problem in problems.items()]
    if pool:
        decision = pool.decisions[night.date]
        grid = [checks_grid(decision, "cumulative")] if decision.checks and not decision.is_withheld else []
        opening: list[Block] = [*decision_paragraphs(decision), *grid, *pool_extent(pool, night.date)]
        # A problem with a later night is no reason as of this one.
        if pool.problem and any(reason.kind == "bad input" for reason in decision.reasons):
            said.append(str(pool.problem))
        return RunSummary(decision, opening, others, said, pooled=True, passed_before=pool.has_passed(night.date))

    judged = [night] if isinstance(night, Night) else []
    judged += [each for each in completed if not each.alert or each.alert != each.earlier_alert]  # else it was told
    decisions = {each.date: each.own_decision for each in judged if each.own_decision}
    if not judged and settings.baseline and settings.margin:
        decisions = {night.date: gate(Measurements(), GateOptions(settings.alpha, settings.on_inconclusive))}
    if not decisions:
        return RunSummary(None, (), others, said)
    date = min(decisions, key=lambda each: SEVERITY.index(decisions[each].outcome))
    decision = decisions[date]
    reasons = [Reason("bad input", tuple(decision.candidates), (each,), problem) for each, problem in problems.items()]
    if isinstance(night, PendingNight):
        reasons += series.stopped_labels(tuple(decision.candidates), night.date)
        if night.pending.models == (settings.baseline,):
            reasons.append(Reason("absent", tuple(decision.candidates)))
    if not (judged or reasons):
        reasons.append(NOTHING_JUDGED)
    decision = replace(decision, reasons=(*decision.reasons, *reasons))
    if decision == night.own_decision:
        return RunSummary(decision, (), others, said)
    first, *rest = decision_paragraphs(decision)
    if date != night.date:
        first = replace(first, text=f"{first.text} That is the night of {date}, whose labels have come.")
    return RunSummary(decision, [first, *rest], others, said)
