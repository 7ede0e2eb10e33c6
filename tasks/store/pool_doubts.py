"""What a reader must know beside the pool's verdict, which takes all nights to be alike."""

import datetime as dt
from collections.abc import Iterator, Sequence

from discordant.configs.errors import counted, listed
from discordant.configs.nightly import NightlySettings
from discordant.tasks.compare.warnings import FEW_CLUSTERS
from discordant.tasks.report.document import Paragraph
from discordant.tasks.store.history import regressions
from discordant.tasks.store.index import Summary
from discordant.tasks.store.pool import Candidate, Pool, pooled_nights


def pool_doubts(
    pool: Pool, nightly: NightlySettings, stored: Sequence[Summary], date: dt.date = dt.date.max
) -> list[Paragraph]:
    candidates = pool.candidates(date)
    nights = pooled_nights(nightly, {night.date: night for night in stored if night.date <= date})
    decided = [each for each in candidates if each.verdict != "inconclusive"]
    if not decided:
        return []
    passed = [each for each in decided if each.verdict == "pass"]
    return [*_breaks(passed, nights), *_few_clusters(decided), *_gaps(nights)]


def _breaks(passed: Sequence[Candidate], nights: Sequence[Summary]) -> Iterator[Paragraph]:
    ongoing = {each.model: each for each in reversed(regressions(nights)) if not each.ended and each.before}
    for model in (each.model for each in passed):
        if found := ongoing.get(model):
            began = found.began.date
            text = (
                f" {model} has been worse than the margin allows since {began}, and the pass rests on the nights "
                f"before. To judge it as it is now, set since = {began}."
            )
            yield Paragraph(text, "Don't ship yet.")
        elif nights[-1].verdicts.get(model) == "fail":
            text = f" {model} fails on the night of {nights[-1].date} alone, which is the latest that counts."
            yield Paragraph(text, "Don't ship yet.")


def _few_clusters(decided: Sequence[Candidate]) -> Iterator[Paragraph]:
    counts = [row.check.clusters for each in decided for row in each.checks if row.check.clusters]
    if counts and min(counts) < FEW_CLUSTERS:
        text = f" The pool has only {min(counts)} clusters. Below {FEW_CLUSTERS}, its interval may be too narrow."
        yield Paragraph(text, "Warning:")


def _gaps(nights: Sequence[Summary]) -> Iterator[Paragraph]:
    """A night may be missing because of its data, and then the others are no fair sample."""
    first, dates = nights[0].date, {night.date for night in nights}
    between = (first + dt.timedelta(days) for days in range((nights[-1].date - first).days))
    if gaps := [date for date in between if date not in dates]:
        text = (
            f" The pool lacks {counted(len(gaps), 'night')} within its span ({listed(gaps, most=3)}). The verdict "
            "doesn't cover any traffic of theirs; a backfill adds it, or says why it can't."
        )
        yield Paragraph(text, "Warning:")
