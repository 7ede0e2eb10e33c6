"""The nightly pipeline: one date's files, held against their baselines and put into the store."""

import datetime as dt
import errno
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from discordant.configs.errors import InputError, counted, listed
from discordant.configs.nightly import NightlySettings
from discordant.flows.compare import analyse
from discordant.flows.inputs import Inputs, find_inputs
from discordant.flows.loading import load_models, settle_missing
from discordant.flows.runner import Runner, progress
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.compare.choices import check_settings
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.io.listing import list_pattern
from discordant.tasks.io.remote import check_uri, is_remote
from discordant.tasks.read.discover import NoInputError
from discordant.tasks.report.files import render_files
from discordant.tasks.results.result import document_of
from discordant.tasks.store.baselines import load_baselines
from discordant.tasks.store.changes import inputs_digest
from discordant.tasks.store.history_page import write_history
from discordant.tasks.store.outcomes import OUTCOMES, outcomes_table
from discordant.tasks.store.result import Night, as_night
from discordant.tasks.store.series import DamagedNightError, NewerStoreError, NightReplacedError, Store, WouldDropError


class EmptyNightError(InputError):
    """A date has no prediction files at all."""


def open_store(settings: NightlySettings) -> Store:
    """Refuses what can be refused before any night is run. It writes nothing."""
    check_settings(settings)
    if not settings.predictions:
        raise InputError("there are no predictions to compare.", 'Name them, as in predictions = "runs/{date}".')
    for location in filter(None, [*settings.predictions, settings.labels, settings.costs]):
        if is_remote(location):
            check_uri(location)
    store = Store(settings.store, settings.name)
    store.check()
    return store


def run_nightly(settings: NightlySettings, date: dt.date, runner: Runner, force: bool = False) -> Night:
    store, cache = open_store(settings), WorkFolder(settings.work_dir)
    night = _patiently(settings, partial(run_night, settings, date, store, runner, cache, force))
    runner.call("history", partial(write_history, store), after=["store"])
    cache.prune(settings.work_limit_gb)
    return night


def run_night(
    nightly: NightlySettings, date: dt.date, store: Store, runner: Runner, cache: Cache, force: bool
) -> Night:
    """Only with `force` may the night lose a model that is stored for it."""
    settings = nightly.on(date)
    inputs, content = find_night(nightly, date, store)
    tonight = load_models(settings, inputs, runner, cache)
    _check_expected(nightly.expected_models, tonight.models, date)
    dropped = _dropped_models(store, date, tonight.models, force)
    baselines = load_baselines(cache, store, settings.baseline, date, tonight)
    aligned = settle_missing(settings, tonight, runner, cache, stored=baselines.model_tables)
    result = analyse(settings, inputs, aligned, baselines.of, runner, cache)
    night = as_night(result, nightly.name, date, tonight, baselines, content)
    runner.call("store", partial(_store, store, night, tonight, force), after=["conclude"])
    night.dropped_models = dropped
    return night


def night_inputs(nightly: NightlySettings, date: dt.date, store: Store) -> Inputs:
    settings = nightly.on(date)
    try:
        return find_inputs(settings, cast(Any, store.own_folders))
    except NoInputError as error:
        dated = [nightly.located(pattern, date) for pattern in nightly.predictions if nightly.is_dated(pattern)]
        patterns = dated or settings.predictions
        if any(list_pattern(pattern, store.own_folders) for pattern in patterns):
            raise
        raise EmptyNightError(
            f"the night of {date} has no input: no file matches {listed(patterns, most=3)}.",
            "Check the job that writes them, and the date; date_offset = -1 takes yesterday's files.",
        ) from error


def find_night(nightly: NightlySettings, date: dt.date, store: Store) -> tuple[Inputs, str]:
    """A night's files, and a digest of them. It is taken first, so a file that changes later is seen to have."""
    inputs = night_inputs(nightly, date, store)
    return inputs, inputs_digest(inputs.predictions, inputs.labels, inputs.costs)


def _patiently(nightly: NightlySettings, attempt: Callable[[], Night]) -> Night:
    """A file that is still arriving looks absent or damaged, or changes while it is read; and a network recovers."""
    retries = nightly.retries if nightly.waits else 0
    while True:
        try:
            return attempt()
        except NightReplacedError:
            continue
        except (InputError, OSError) as error:
            is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            if not retries or is_full or isinstance(error, DamagedNightError | NewerStoreError):
                raise
            fault = str(error).splitlines()[0].rstrip(".")
        with progress.get().step(f"{fault}; looking again in {nightly.retry_delay_seconds:g} s, {retries} left"):
            time.sleep(nightly.retry_delay_seconds)
        retries -= 1


def _dropped_models(store: Store, date: dt.date, models: Sequence[str], force: bool) -> list[str]:
    dropped = [model for model in store.models(date) if model not in models]
    if dropped and not force:
        raise WouldDropError(date, dropped)
    return dropped


def _check_expected(expected: list[str] | int, models: list[str], date: dt.date) -> None:
    if isinstance(expected, int):
        lack = f"{expected - len(models):,} of the {counted(expected, 'model')}" if len(models) < expected else ""
    else:
        lack = listed(name for name in expected if name not in models)
    if lack:
        raise InputError(
            f"the night of {date} lacks {lack} that expected_models asks for; it has {listed(models)}.",
            "Run the night again when all files are there.",
        )


def _store(store: Store, night: Night, tonight: AlignedModels, force: bool) -> None:
    date = night.record.night.date
    files = render_files(night.tables | {OUTCOMES: outcomes_table(tonight)}, night.run, document_of(night))
    store.put_night(date, files, check=partial(_dropped_models, store, date, tonight.models, force))
