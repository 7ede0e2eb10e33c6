"""Forgetting samples or nights. Each step leaves every night whole, and the same call completes one that was killed.

What is forgotten is noted first, so that no run brings it back. Then it is removed, and then what rested on it follows.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from contextlib import suppress

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.nightly import NightlySettings
from discordant.configs.words import listed
from discordant.flows.night import store_trimmed
from discordant.flows.nightly import open_series, open_store
from discordant.flows.runner import Runner, progress, worker_count
from discordant.flows.series import rejudge, update_dependent_nights
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.store import erasure
from discordant.tasks.store.baselines import can_be_judged
from discordant.tasks.store.series import DamagedNightError, NightReplacedError, Store

Tell = Callable[[dt.date, Sequence[str]], None]  # of each night, and the ids or files that go from it


def forget_keys(ids: Sequence[str]) -> set[str]:
    """Return the keys of ids that somebody has typed."""
    return set(erasure.typed_keys(pl.Series(ids).str.strip_chars()))


def forget_samples(settings: NightlySettings, keys: set[str], dry_run: bool, tell: Tell) -> list[dt.date]:
    """Remove samples from every night. Return the nights whose figures still include one."""
    store, work = _existing(settings), WorkFolder(settings.work_dir)
    damaged = []
    dates = sorted(set(store.dates()) - store.forgotten().dates)
    with suppress(DamagedNightError):
        if dates and (night := store.night(dates[-1])):
            erasure.require_ids(night)
    if not dry_run:
        store.forget(erasure.mark_of(store, key) for key in keys)
        work.prune(0)  # nothing tells which work files hold a sample
    with progress.get().step("erase", len(dates)) as advance:
        for date in dates:
            try:
                if erased := _erase(store, work, date, keys, dry_run):
                    tell(date, erased)
            except DamagedNightError:
                damaged.append(date)
            advance(1)
    left = []
    if not dry_run:
        erasure.remove_leftovers(store)
        left = _follow(settings, dates)
    if damaged:
        raise InputError(
            f"the nights of {listed(damaged)} are damaged, and may still hold these samples.",
            "Store them again with backfill, or remove them with forget --date.",
        )
    return left


def forget_nights(settings: NightlySettings, dates: Sequence[dt.date], dry_run: bool, tell: Tell) -> None:
    """Remove nights, which then count neither as lost nor as refused."""
    store = _existing(settings)
    erasure.require_known(store, dates)
    if not dry_run:
        store.forget(dates)
        WorkFolder(settings.work_dir).prune(0)
    for date in dates:
        files = erasure.files_of(store, date)
        if not dry_run:
            erasure.remove_night(store, date)
        tell(date, files)
    if not dry_run:
        _follow(settings, dates)


def _existing(settings: NightlySettings) -> Store:
    if not (store := open_store(settings)).check():
        raise InputError(f"there is no series at {store.location}.", "Check the store and the name.")
    return store


def _erase(store: Store, work: WorkFolder, date: dt.date, keys: set[str], dry_run: bool) -> Sequence[str]:
    while True:
        with suppress(NightReplacedError):
            stored = store.night(date)
            if not stored or not (trimmed := erasure.without_ids(work, stored, keys)):
                return []
            try:
                if not dry_run:
                    store_trimmed(stored, trimmed)
            finally:
                assert trimmed.outcomes
                work.discard(trimmed.outcomes.parent)
            return trimmed.erased


def _follow(settings: NightlySettings, dates: Sequence[dt.date]) -> list[dt.date]:
    """Judge the nights that lost samples again, and bring the pool and the history up to date."""
    settings = settings.model_copy(update={"keep_days": None})  # only what was asked for goes
    with open_series(settings, max(dates, default=dt.date.min), Runner(worker_count(settings)), False) as series:
        index = series.index
        index.refresh()
        for night in [night for night in index.nights.values() if night.erased and can_be_judged(night, index.nights)]:
            with suppress(InputError):  # it then keeps its figures
                rejudge(series, night.date)
        if fault := update_dependent_nights(series, {})[2]:
            raise fault
        return [night.date for night in index.nights.values() if night.erased]
