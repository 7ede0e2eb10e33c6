"""The nightly pipeline: one date's files, held against their baselines and put into the store."""

import datetime as dt
import time
from dataclasses import replace
from functools import partial

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError, counted, listed
from discordant.configs.fields import EVERY_MODEL
from discordant.configs.nightly import DATE_IN_PATH, NightlySettings
from discordant.flows.compare import analyse
from discordant.flows.loading import Inputs, align, find_inputs, load_models, settle_missing
from discordant.flows.runner import Runner, progress
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.compare.choices import check_settings
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.io.listing import list_pattern
from discordant.tasks.io.remote import check_uri, is_remote
from discordant.tasks.read.discover import NoInputError
from discordant.tasks.report.files import render_files
from discordant.tasks.results.result import document_of
from discordant.tasks.store.baselines import Baselines, load_baselines
from discordant.tasks.store.changes import chosen_settings, inputs_digest
from discordant.tasks.store.folder import Store
from discordant.tasks.store.history_page import write_history
from discordant.tasks.store.outcomes import OUTCOMES, model_digests, outcomes_table
from discordant.tasks.store.result import Night, as_night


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
    if is_remote(settings.store):
        raise InputError(
            "the store can't be on an object store, where a night can't appear whole.",
            "Name a local or mounted folder, and copy it from there.",
        )
    store = Store(settings.store, settings.name)
    store.check()
    return store


def run_nightly(settings: NightlySettings, date: dt.date, runner: Runner) -> Night:
    store, cache = open_store(settings), WorkFolder(settings.work_dir)
    night = run_night(settings, date, store, runner, cache)
    runner.call("history", partial(write_history, store))
    cache.prune(settings.work_limit_gb)
    return night


def run_night(nightly: NightlySettings, date: dt.date, store: Store, runner: Runner, cache: Cache) -> Night:
    settings = nightly.on(date)
    inputs, content, tonight = _load_when_complete(nightly, date, store, runner, cache)
    baselines = load_baselines(cache, store, settings.baseline, date, tonight)
    result = analyse(
        settings, inputs, _with_baselines(settings, tonight, baselines, runner, cache), baselines.of, runner, cache
    )
    facts = {
        "models": model_digests(tonight),
        "scores": tonight.series[0].model_table.scores,
        "inputs": content,
        "chosen_settings": chosen_settings(settings),
    }
    night = as_night(result, nightly.name, date, baselines, facts)
    runner.call("store", partial(_store, store, date, night, tonight))
    return night


def find_night(nightly: NightlySettings, date: dt.date, store: Store) -> tuple[Inputs, str]:
    """A night's files, and a digest of them. It is taken first, so a file that changes later is seen to have."""
    settings, own = nightly.on(date), [store.folder, store.root / ".discordant"]
    try:
        inputs = find_inputs(settings, own)
    except NoInputError as error:
        dated = nightly.model_copy(update={"predictions": list(filter(DATE_IN_PATH.search, nightly.predictions))})
        patterns = dated.on(date).predictions or settings.predictions
        if any(list_pattern(pattern, own) for pattern in patterns):
            raise
        raise EmptyNightError(
            f"the night of {date} has no input: no file matches {listed(patterns, most=3)}.",
            "Check the job that writes them, and the date; date_offset = -1 takes yesterday's files.",
        ) from error
    return inputs, inputs_digest(inputs.predictions, inputs.labels, inputs.costs)


def _load_when_complete(
    nightly: NightlySettings, date: dt.date, store: Store, runner: Runner, cache: Cache
) -> tuple[Inputs, str, AlignedModels]:
    """Where models are expected, any fault in the files is retried: one that is still arriving looks damaged."""
    retries = nightly.retries if nightly.expected_models else 0
    while True:
        try:
            inputs, content = find_night(nightly, date, store)
            aligned = load_models(nightly.on(date), inputs, runner, cache)
            _check_expected(nightly.expected_models, aligned.models, date)
            return inputs, content, aligned
        except InputError as error:
            if not retries:
                raise
            fault = error.problem.rstrip(".")
        with progress.get().step(f"{fault}; looking again in {nightly.retry_delay_seconds:g} s, {retries} left"):
            time.sleep(nightly.retry_delay_seconds)
        retries -= 1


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


def _with_baselines(
    settings: CompareSettings, tonight: AlignedModels, baselines: Baselines, runner: Runner, cache: Cache
) -> AlignedModels:
    # Stored answers are in the truth's labels already, so a map for every model must reach only tonight's.
    maps = settings.label_map
    own = {model: maps.get(EVERY_MODEL, {}) | maps.get(model, {}) for model in tonight.models}
    reading = settings.model_copy(update={"label_map": own})
    stored = align(runner, cache, tonight.index, reading, baselines.model_tables) if baselines.model_tables else []
    series = sorted([*tonight.series, *stored], key=lambda each: each.model_table.model)
    return settle_missing(reading, replace(tonight, series=series), runner, cache)


def _store(store: Store, date: dt.date, night: Night, tonight: AlignedModels) -> None:
    files = render_files(night.tables | {OUTCOMES: outcomes_table(tonight)}, night.run, document_of(night))
    store.create()
    with store.locked():
        store.put_night(date, files)
