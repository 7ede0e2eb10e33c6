"""The backfill pipeline: each night of a range that is new or has changed, a few at a time."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from discordant.configs.errors import InputError, shareable, shared_as
from discordant.configs.nightly import PREVIOUS, NightlySettings, pin_of
from discordant.configs.words import counted, listed, share
from discordant.flows.night import EmptyNightError, NightFiles, Series, find_night, run_night
from discordant.flows.nightly import open_series
from discordant.flows.runner import Progress, Runner, progress, worker_count
from discordant.flows.series import update_dependent_nights
from discordant.stats.gate import Decision
from discordant.tasks.report.night import Night, PendingNight
from discordant.tasks.store.changes import only_lost_inputs, reason_to_run
from discordant.tasks.store.series import NightReplacedError

MOST_NIGHTS = 3_660
MOST_ATTEMPTS = 20  # at one night, while other runs replace the nights that it reads

# Runs one night's work; on Prefect, as a flow run.
Launch = Callable[[dt.date, Callable[[], Night | PendingNight]], Night | PendingNight]


@dataclass(frozen=True)
class Outcome:
    date: dt.date
    status: Literal["to run", "stored", "unchanged", "kept", "pending", "no files", "failed"]
    detail: str = ""  # why it is run, or why it failed
    verdict: str | None = None
    fault: bool = False  # whether it failed for another cause than its input, such as a full disk
    shareable: str = ""  # why it failed, without what may quote samples


# Told of each night as it ends. The command line sets one that prints it.
listener: ContextVar[Callable[[Outcome], None]] = ContextVar("listener", default=lambda outcome: None)
# Told of a pool's decision at the end.
pool_listener: ContextVar[Callable[[Decision], None]] = ContextVar("pool listener", default=lambda decision: None)


def date_range(settings: NightlySettings, first: dt.date, last: dt.date) -> list[dt.date]:
    """Return the dates from `first` to `last`. Refuse a range that can't be backfilled."""
    if not any(map(settings.is_dated, settings.predictions)):
        raise InputError(
            "the predictions' path has no {date}, so every night would be the same files.",
            'Put it in, as in predictions = "runs/{date}".',
        )
    if first > last:
        raise InputError(f"the range starts on {first}, after its end on {last}.", "Swap --from and --to.")
    if (last - first).days >= MOST_NIGHTS:
        raise InputError(
            f"from {first} to {last} is more than {MOST_NIGHTS:,} nights.", "Check the years, or split it."
        )
    return [first + dt.timedelta(day) for day in range((last - first).days + 1)]


def plan_backfill(settings: NightlySettings, dates: Sequence[dt.date], force: bool) -> list[Outcome]:
    """Return what a backfill would do.

    It writes nothing, so it can't tell whether a rerun will change a stored baseline.
    """
    series, pin = open_series(settings, dates[-1], Runner(1), force), pin_of(settings.baseline)
    with progress.get().step("check", len(dates)) as advance:
        plans = []
        for date in dates:
            plans.append(_attempt(date, lambda date: _plan(series, date, find_night(settings, date, series.store))))
            advance(1)
    changing = [plan.date for plan in plans if plan.status == "to run" and plan.detail != "baseline changed"]

    def may_change(date: dt.date) -> bool:
        if settings.baseline != PREVIOUS:
            return pin is not None and pin.date in changing
        since = dt.date.min
        if (night := series.store.night(date)) and night.facts.stored_baselines.keys() == night.facts.models.keys():
            since = min(source.date for source in night.facts.stored_baselines.values())
        return any(since <= other < date for other in changing)

    for place, plan in enumerate(plans):
        if plan.status == "unchanged" and may_change(plan.date):
            plans[place] = Outcome(plan.date, "to run", "if its baseline changes")
        listener.get()(plans[place])
    _raise_failures(plans)
    return plans


def run_backfill(
    settings: NightlySettings,
    dates: Sequence[dt.date],
    force: bool,
    launch: Launch = lambda _, work: work(),
    shared_runner: Runner | None = None,
    announce: Callable[[Decision], None] = lambda decision: None,
) -> list[Outcome]:
    """Store the nights that are new or have changed. An error names those that failed, once the rest are stored."""
    series = open_series(settings, dates[-1], shared_runner or Runner(worker_count(settings)), force)

    def fill(date: dt.date, runner: Runner) -> Outcome:
        progress.set(Progress())  # the nights are counted, and not each one's steps
        files = find_night(settings, date, series.store)
        plan = _plan(series, date, files)
        if plan.status != "to run":
            files.digests.remember()
            return plan
        with series.cache.part(settings.work_limit_gb) as cache:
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
            for wave in _waves(settings, dates):
                at_once = min(settings.concurrency, len(wave))
                runner = shared_runner or Runner(max(1, worker_count(settings) // at_once))
                step = partial(fill, runner=runner)
                for future in [threads.submit(copy_context().run, _attempt, date, step) for date in wave]:
                    outcomes.append(future.result())
                    advance(1)
                    listener.get()(outcomes[-1])
    finally:
        threads.shutdown(cancel_futures=True)
    outcomes.sort(key=lambda outcome: outcome.date)
    try:
        if series.store.check():
            failed = {
                outcome.date: " ".join(outcome.detail.split("\n")) for outcome in outcomes if outcome.status == "failed"
            }
            if settings.accumulate:
                series.index.note_refused(failed)
            revised, pool = update_dependent_nights(series, failed)
            for night in revised:
                outcomes.append(Outcome(night.date, "stored", "baseline changed", night.record.night.verdict))
                listener.get()(outcomes[-1])
            if pool and pool.problem:
                raise pool.problem
            if pool:
                announce(pool.latest)
                pool_listener.get()(pool.latest)
        series.cache.prune(settings.work_limit_gb)
    finally:
        _raise_failures(outcomes)  # on a full disk the history fails too, but the nights are what the user must hear of
    return sorted({outcome.date: outcome for outcome in outcomes}.values(), key=lambda outcome: outcome.date)


def summary(outcomes: Sequence[Outcome]) -> str:
    """Count the outcomes, as in '31 nights: 28 unchanged, 3 without files.'"""

    def tally(words: Iterable[str | None]) -> str:
        return ", ".join(f"{count:,} {word}" for word, count in Counter(filter(None, words)).most_common())

    statuses = tally(outcome.status.replace("no files", "without files") for outcome in outcomes)
    verdicts = tally(outcome.verdict for outcome in outcomes)
    of_stored = f" Verdicts of those stored: {verdicts}." if verdicts else ""
    return f"{counted(len(outcomes), 'night')}: {statuses}.{of_stored}"


def _raise_failures(outcomes: Sequence[Outcome]) -> None:
    causes: dict[str, list[dt.date]] = {}
    for outcome in outcomes:
        if outcome.status == "failed":
            causes.setdefault(outcome.detail, []).append(outcome.date)
    if causes:
        lines = [f"{listed(dates, most=len(dates))}: {cause}" for cause, dates in causes.items()]
        kind = OSError if any(outcome.fault for outcome in outcomes) else InputError
        shared = [f"{outcome.date}: {outcome.shareable}" for outcome in outcomes if outcome.status == "failed"]
        raise shared_as("\n".join([summary(outcomes), *shared]), kind("\n".join([summary(outcomes), *lines])))


def _waves(settings: NightlySettings, dates: Sequence[dt.date]) -> Iterator[Sequence[dt.date]]:
    """Yield nights that may run together. One that gives others their baseline is finished before they start."""
    pin = pin_of(settings.baseline)
    if settings.baseline == PREVIOUS or settings.accumulate:  # of two nights that share samples, the later is refused
        yield from ([date] for date in dates)
    elif pin and pin.date in dates:
        yield from filter(None, [[pin.date], [date for date in dates if date != pin.date]])
    else:
        yield dates


def _plan(series: Series, date: dt.date, files: NightFiles) -> Outcome:
    reason = reason_to_run(series.index, date, series.options, files.digests)
    if reason == "inputs changed" and not series.force:
        stored = series.store.night(date)
        if stored and only_lost_inputs(stored, series.options, files.digests):
            return Outcome(date, "kept", "some of its input files are gone; --force stores it without them")
    if reason or series.force:
        return Outcome(date, "to run", reason or "forced")
    return Outcome(date, "unchanged")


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
