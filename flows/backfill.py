"""The backfill pipeline: each night of a range that is new or has changed, a few at a time."""

import datetime as dt
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import replace
from functools import partial

from discordant.configs.errors import InputError, shareable
from discordant.configs.nightly import UNDATED, NightlySettings
from discordant.configs.words import listed, share
from discordant.flows.night import EmptyNightError, Series, find_night, run_night
from discordant.flows.nightly import open_series
from discordant.flows.runner import Progress, Runner, progress, worker_count
from discordant.flows.series import update_dependent_nights
from discordant.stats.gate import Decision
from discordant.tasks.report.night import Night, PendingNight
from discordant.tasks.results.pool import Pool
from discordant.tasks.store.backfill import Outcome, dates_between, plan_night, raise_failures, waves, with_dependents
from discordant.tasks.store.series import NightReplacedError

MOST_ATTEMPTS = 20  # at one night, while other runs replace the nights that it reads

# Runs one night's work; on Prefect, as a flow run.
Launch = Callable[[dt.date, Callable[[], Night | PendingNight]], Night | PendingNight]


# Told of each night as it ends. The command line sets one that prints it.
listener: ContextVar[Callable[[Outcome], None]] = ContextVar("listener", default=lambda outcome: None)
# Told of a pool's decision at the end.
pool_listener: ContextVar[Callable[[Decision], None]] = ContextVar("pool listener", default=lambda decision: None)


def date_range(settings: NightlySettings, first: dt.date, last: dt.date) -> list[dt.date]:
    """Return the dates from `first` to `last`. Refuse a range that can't be backfilled."""
    if not settings.depends_on_date:
        raise InputError("the input has no {date}, so every night would be the same rows.", UNDATED)
    return dates_between(first, last)


def plan_backfill(settings: NightlySettings, dates: Sequence[dt.date], force: bool) -> list[Outcome]:
    """Return what a backfill would do.

    It writes nothing, so it can't tell whether a rerun will change a stored baseline.
    """

    def plan(date: dt.date) -> Outcome:
        files = find_night(series.settings, date, series.store)
        return plan_night(series.index, series.options, date, files.digests, force)

    plans = []
    with (
        open_series(settings, dates[-1], Runner(1), force) as series,
        progress.get().step("check", len(dates)) as advance,
    ):
        for date in dates:
            plans.append(_attempt(date, plan))
            advance(1)
    plans = with_dependents(series.store, series.options, plans)
    for outcome in plans:
        listener.get()(outcome)
    raise_failures(plans)
    return plans


def run_backfill(
    settings: NightlySettings,
    dates: Sequence[dt.date],
    force: bool,
    launch: Launch = lambda _, work: work(),
    shared_runner: Runner | None = None,
    announce: Callable[[Pool], None] = lambda pool: None,
) -> list[Outcome]:
    """Store the nights that are new or have changed. An error names those that failed, once the rest are stored."""
    with open_series(settings, dates[-1], shared_runner or Runner(worker_count(settings)), force) as series:
        outcomes = _store_nights(series, dates, launch, shared_runner)
        try:
            if series.store.check():
                _follow(series, outcomes, announce)
        finally:
            raise_failures(outcomes)  # on a full disk the history fails too, but the user must hear of the nights
    return sorted({outcome.date: outcome for outcome in outcomes}.values(), key=lambda outcome: outcome.date)


def _store_nights(
    series: Series, dates: Sequence[dt.date], launch: Launch, shared_runner: Runner | None
) -> list[Outcome]:
    settings = series.settings

    def fill(date: dt.date, runner: Runner) -> Outcome:
        progress.set(Progress())  # the nights are counted, and not each one's steps
        with series.cache.part(settings.work_limit_gb) as cache:
            files = find_night(settings, date, series.store, cache)
            plan = plan_night(series.index, series.options, date, files.digests, series.force)
            if plan.status != "to run":
                files.digests.remember()
                return plan
            night = launch(date, lambda: run_night(replace(series, runner=runner, cache=cache), date, files))
        if isinstance(night, PendingNight):
            return Outcome(date, "pending", f"{share(night.pending.coverage)} of its samples have a label")
        dropped = f"; --force dropped {listed(night.dropped_models)}" if night.dropped_models else ""
        verdict = night.record.night.verdict
        if settings.accumulate and verdict != "fail":  # one night of a pool decides nothing else
            verdict = None
        return Outcome(date, "stored", plan.detail + dropped, verdict)

    outcomes = []
    threads = ThreadPoolExecutor(settings.concurrency)
    try:
        with progress.get().step("nights", len(dates)) as advance:
            for wave in waves(series.options, dates):
                at_once = min(settings.concurrency, len(wave))
                runner = shared_runner or Runner(max(1, worker_count(settings) // at_once))
                step = partial(fill, runner=runner)
                for future in [threads.submit(copy_context().run, _attempt, date, step) for date in wave]:
                    outcomes.append(future.result())
                    advance(1)
                    listener.get()(outcomes[-1])
    finally:
        threads.shutdown(cancel_futures=True)
    return sorted(outcomes, key=lambda outcome: outcome.date)


def _follow(series: Series, outcomes: list[Outcome], announce: Callable[[Pool], None]) -> None:
    """Update what depends on the nights, and add those that were judged again to the `outcomes`."""
    failed = {outcome.date: outcome.detail.replace("\n", " ") for outcome in outcomes if outcome.status == "failed"}
    if series.settings.accumulate:
        series.index.note_refused(failed)
    revised, pool, fault = update_dependent_nights(series, failed)
    for night in revised:
        outcomes.append(Outcome(night.date, "stored", "baseline changed", night.record.night.verdict))
        listener.get()(outcomes[-1])
    if problem := fault or (pool and pool.problem):
        raise problem
    if pool:
        announce(pool)
        pool_listener.get()(pool.latest)


def _attempt(date: dt.date, step: Callable[[dt.date], Outcome]) -> Outcome:
    """Run one night. Its failure, of whatever kind, must not stop the others."""
    try:
        for _ in range(MOST_ATTEMPTS - 1):
            with suppress(NightReplacedError):  # by another run, after which this one may find nothing left to do
                return step(date)
        return step(date)
    except EmptyNightError:
        return Outcome(date, "no files")
    except (InputError, OSError) as error:
        return Outcome(date, "failed", str(error), fault=isinstance(error, OSError), shareable=shareable(error))
    except Exception as error:
        detail = f"unexpected {error!r}\n`discordant nightly --date {date}` shows the traceback."
        return Outcome(date, "failed", detail, fault=True, shareable=shareable(error))
