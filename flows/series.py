"""What follows once nights are stored: later ones are held against them, the pool grows, and the history is written.

All of it follows from the store alone, so the store ends up the same in whichever order the nights came.
"""

import datetime as dt
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

from discordant.configs.errors import InputError
from discordant.flows.compare import analyse
from discordant.flows.inputs import Inputs, find_one
from discordant.flows.loading import settle_missing
from discordant.flows.night import GATE_ONLY, Series, as_stored, find_night, rejudge_from_store, restore, run_night
from discordant.flows.runner import Runner, progress
from discordant.tasks.compare.choices import attribute_columns
from discordant.tasks.store.baselines import outdated_nights
from discordant.tasks.store.changes import has_same_settings
from discordant.tasks.store.history_page import History, write_history
from discordant.tasks.store.index import Check, checks_of
from discordant.tasks.store.pool import PlannedLook, Pool, follow, plan_looks, pooled_nights
from discordant.tasks.store.result import Night
from discordant.tasks.store.series import NightReplacedError

MOST_ATTEMPTS = 5  # to bring one night up to date, while other runs keep changing its baselines


def settle(series: Series) -> tuple[list[Night], Pool | None]:
    """Gives the nights that were judged again, and the pool. It starts over if another run changes the store."""
    index, nightly = series.index, series.settings
    revised: list[Night] = []
    attempts: Counter[dt.date] = Counter()
    index.refresh()
    while True:
        with suppress(NightReplacedError):
            outdated = outdated_nights(index.nights)
            if due := [date for date in outdated if attempts[date] < MOST_ATTEMPTS]:
                for date in due:
                    attempts[date] += 1
                    try:
                        revised.append(_rejudge(series, date))
                    except InputError:  # the history names it
                        attempts[date] = MOST_ATTEMPTS
                index.refresh()
                continue
            pool = _pool(series) if nightly.accumulate else None
            history = History(nightly, list(index.nights.values()), index.pending, index.damaged, outdated, pool)
            series.runner.call("history", partial(write_history, series.store, history), after=["store"])
            if not index.refresh():
                index.save()
                return revised, pool
        index.refresh()


def _rejudge(series: Series, date: dt.date) -> Night:
    """From its files while those are unchanged, as only they give the report all its notes; else from the store."""
    series, stored = replace(series, force=False), series.store.night(date)
    if stored is None:
        raise NightReplacedError(f"the night of {date} was removed while it was being read")
    with suppress(InputError):
        files = find_night(series.settings, date, series.store)
        if files.digests.whole == stored.facts.inputs and has_same_settings(stored, series.settings):
            night = run_night(series, date, files)
            if isinstance(night, Night):
                return night
    return rejudge_from_store(series, stored)


def _pool(series: Series) -> Pool:
    """Only the looks that rest on a new or changed night are worked out."""
    known, looks, problem = series.index.looks, [], None
    planned = list(plan_looks(series.settings, pooled_nights(series.settings, series.index.nights)))
    with progress.get().step("pool", len(planned)) as advance:
        for look in planned:
            try:
                looks.append((look, known.get(look.key) or _look(series, look)))
            except InputError as error:
                problem = InputError(f"the pool stops before {look.date}: {error.problem}", error.hint)
                break
            advance(1)
    series.index.looks = {look.key: checks for look, checks in looks}
    return Pool(follow(looks, series.settings.alpha), problem)


def _look(series: Series, look: PlannedLook) -> list[Check]:
    nightly, baseline = series.settings, str(series.settings.baseline)
    settings = nightly.on(look.date).model_copy(update=GATE_ONLY)
    outcomes = series.outcomes.pooled(look.nights, [*look.models, baseline], attribute_columns(settings))
    # On the run's own threads: a year of looks would be thousands of task runs.
    runner, cache = Runner(series.runner.workers), series.cache
    lower = [metric.name for metric in look.nights[-1].metrics if not metric.higher_is_better]
    aligned = restore(replace(series, runner=runner), settings, outcomes, lower)
    aligned = settle_missing(as_stored(settings), aligned, runner, cache)
    inputs = Inputs([], costs=find_one(settings.costs, "--costs"))
    result = analyse(settings, inputs, aligned, dict.fromkeys(look.models, baseline), runner, cache)
    checks, clusters = checks_of(result.record, result.tables.__getitem__), result.record.data.clusters
    return [check._replace(clusters=clusters.count) for check in checks] if clusters else checks
