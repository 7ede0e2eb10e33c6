"""The one decision of a nightly run: its pool's, or else that of the worst night which it judged."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace

from discordant.configs.nightly import NightlySettings
from discordant.stats.gate import SEVERITY, Decision, GateOptions, Measurements, Reason, gate
from discordant.tasks.report.decision import decision_paragraphs
from discordant.tasks.report.document import Block
from discordant.tasks.report.gate import checks_grid
from discordant.tasks.store.pool import Pool
from discordant.tasks.store.pool_page import pool_extent
from discordant.tasks.store.result import Night, PendingNight, RunSummary


def summarise_run(
    settings: NightlySettings,
    night: Night | PendingNight,
    completed: Sequence[Night],
    others: Sequence[Night],
    pool: Pool | None,
    problems: Mapping[dt.date, str],
) -> RunSummary:
    """`completed` are the earlier nights whose labels have come, and `others` all earlier ones that were stored."""
    said = [f"{date}: {problem}" for date, problem in problems.items()]
    if pool:
        decision = pool.decisions[night.date]
        grid = [checks_grid(decision, "cumulative")] if decision.checks and not decision.is_withheld else []
        opening: list[Block] = [*decision_paragraphs(decision), *grid, *pool_extent(pool, night.date)]
        said += [str(pool.problem)] if pool.problem else []
        return RunSummary(decision, opening, others, said, pooled=True, passed_before=pool.has_passed(night.date))

    judged = [night] if isinstance(night, Night) else []
    judged += [each for each in completed if not each.alert or each.alert != each.earlier_alert]  # else it was told
    decisions = {each.date: each.own_decision for each in judged if each.own_decision}
    if not judged and settings.baseline and settings.margin:
        decisions = {night.date: _nothing_judged(settings)}
    if not decisions:
        return RunSummary(None, (), others, said)
    date = min(decisions, key=lambda each: SEVERITY.index(decisions[each].outcome))
    decision = decisions[date]
    reasons = [Reason("bad input", tuple(decision.candidates), (each,), problem) for each, problem in problems.items()]
    decision = replace(decision, reasons=(*decision.reasons, *reasons))
    if decision == night.own_decision:
        return RunSummary(decision, (), others, said)
    first, *rest = decision_paragraphs(decision)
    if date != night.date:
        first = replace(first, text=f"{first.text} That is the night of {date}, whose labels have come.")
    return RunSummary(decision, [first, *rest], others, said)


def _nothing_judged(settings: NightlySettings) -> Decision:
    reason = Reason("pending", (), detail="This run could judge no night, for want of labels: run it again tomorrow.")
    return gate(Measurements(), GateOptions(settings.alpha, settings.on_inconclusive), [reason])
