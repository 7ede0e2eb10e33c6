"""The decision of a nightly run in words, where that is not its own night's."""

from dataclasses import replace

from discordant.tasks.report.decision import decision_paragraphs
from discordant.tasks.report.document import Block
from discordant.tasks.report.gate import checks_grid
from discordant.tasks.report.history.pool import pool_extent
from discordant.tasks.results.run_summary import RunSummary


def run_opening(run: RunSummary) -> list[Block]:
    """Return the run's first lines, or none if its own night's say it all."""
    if not (decision := run.decision):
        return []
    if run.pool:
        grid = [checks_grid(decision, "cumulative")] if decision.checks and not decision.is_withheld else []
        return [*decision_paragraphs(decision), *grid, *pool_extent(run.pool, run.date)]
    if not run.decided_by:
        return []
    first, *rest = decision_paragraphs(decision)
    if run.decided_by != run.date:
        first = replace(first, text=f"{first.text} That is the night of {run.decided_by}, whose labels have come.")
    return [first, *rest]
