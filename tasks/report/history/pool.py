"""What several nights decide together: a run's first lines, the dates that a pool lacks, and its figures."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace

from discordant.configs.words import capital, counted, listed, sentences
from discordant.stats.gate import Check, Decision
from discordant.tasks.report.decision import decision_blocks, decision_paragraphs
from discordant.tasks.report.document import Block, Paragraph, Top, rows_to_build
from discordant.tasks.report.gate import COLOURS, CheckWords, by_limit, checks_grid
from discordant.tasks.report.history.timeline import CHART_NIGHTS, Closing, DatedPanel, Mark
from discordant.tasks.report.svg import shortened
from discordant.tasks.results.pool import Pool
from discordant.tasks.results.run_summary import RunSummary

MOST_PANELS = 8


def run_opening(run: RunSummary) -> Sequence[Block]:
    """Return a nightly run's first lines, or none if its own night's say it all."""
    if run.decision and run.pool:
        return [*decision_blocks(run.decision, "cumulative"), *pool_extent(run.pool, run.date)]
    if run.decision and run.decided_by:
        note = f"That is the night of {run.decided_by}, whose labels have come."
        return decision_paragraphs(run.decision, note if run.decided_by != run.date else "")
    return []


def pool_extent(pool: Pool, date: dt.date) -> list[Paragraph]:
    """Say what the decision as of `date` rests on, and which dates it doesn't cover."""
    decision, dates = pool.decisions[date], [day for day in pool.looked if day <= date]
    if not decision.checks or decision.is_withheld:
        return []
    basis = max((check.basis for check in decision.checks), key=lambda basis: basis.samples)
    clusters = f" in {counted(basis.clusters, 'cluster')}" if basis.clusters else ""
    span = f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else dates[0]
    text = f"This rests on {counted(basis.samples, 'sample')}{clusters}, from {span}."
    between = (dates[0] + dt.timedelta(days) for days in range((dates[-1] - dates[0]).days))
    gaps = [day for day in between if day not in pool.looked]
    lacks = f"It doesn't cover {listed(gaps, most=3)}; a backfill adds any traffic from then, or says why it can't."
    return [Paragraph(sentences(text, lacks if gaps else ""))]


def pool_blocks(pool: Pool, top: Top) -> Iterator[Block]:
    """Yield a figure for each gated metric, and the latest checks."""
    decision = pool.latest
    for number, checks in enumerate(filter(None, by_limit(decision, decision.checks)), 1):
        yield _figure(number, pool, checks, top)
    if decision.checks:
        yield checks_grid(decision, "cumulative")


def _figure(number: int, pool: Pool, checks: Sequence[Check], top: Top) -> Closing:
    panels, decision = [], pool.latest
    most, most_nights = rows_to_build(top, 0) or MOST_PANELS, rows_to_build(top, CHART_NIGHTS)
    for check in checks[:most]:
        asked, bands = check.criterion, []
        for date, models in pool.looked.items():
            for then in _same_check(check, decision, pool.decisions[date]) if asked.model in models else ():
                difference, low, high = then.differences
                if difference is not None:
                    bands.append(Mark(date, difference, low, high, COLOURS[check.verdict]))
        where = shortened(CheckWords(check).subject.removeprefix(check.basis.title))
        name = f"{shortened(asked.model)} − {CheckWords(check).reference}{where}"
        decided = decision.decided_on.get(asked.model)
        panels.append(DatedPanel(name, bands[-most_nights:], -asked.sign * asked.margin, decided))
    units, side = CheckWords(checks[0]).units, "above" if checks[0].criterion.sign > 0 else "below"
    title = f"{capital(checks[0].basis.title)} on all nights so far{units.in_unit}"
    subtitle = f"The gate passes once the whole band is {side} the limit."
    left_out = f"Shown: {most:,} of {len(checks):,} checks." if len(checks) > most else ""
    return Closing(f"cumulative-{number}", title, subtitle, panels, units.gap_tick, left_out=left_out)


def _same_check(check: Check, now: Decision, then: Decision) -> list[Check]:
    """Find a check in an earlier decision. A bin is known by its place, since its edges move as the pool grows."""
    asked = check.criterion
    later, earlier = (
        [other for other in decision.checks if replace(other.criterion, slice=asked.slice) == asked]
        for decision in (now, then)
    )
    if len(later) == len(earlier):
        return [earlier[later.index(check)]]
    return [other for other in earlier if other.criterion == asked]
