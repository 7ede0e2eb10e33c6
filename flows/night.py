"""One night: its files, held against their baselines and put into the store."""

import datetime as dt
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from discordant.configs.compare import CompareSettings, ScoringOptions
from discordant.configs.errors import EmptyTableError, InputError, SetupError
from discordant.configs.nightly import UNDATED, NightlySettings, SeriesOptions
from discordant.configs.words import listed
from discordant.flows.compare import analyse
from discordant.flows.inputs import Inputs, find_inputs, find_one, read_models
from discordant.flows.loading import align_models, apply_missing, predictions_request, read_tables
from discordant.flows.runner import Runner
from discordant.stats.caching import cached_property
from discordant.tasks.align.metrics import MetricChoice, metric_errors_explained
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.tables import ReadTables
from discordant.tasks.align.user_metrics import definition_digests
from discordant.tasks.io.backend import OUTCOMES_FILE
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.digests import digest_file
from discordant.tasks.io.listing import list_pattern
from discordant.tasks.read.discover import NoInputError
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.table import Day
from discordant.tasks.report.files import render_files
from discordant.tasks.report.night import Night, PendingNight
from discordant.tasks.report.result import document_of
from discordant.tasks.results.night import Alert, Pending
from discordant.tasks.store.admission import (
    check_expected,
    check_fresh,
    check_lost_files,
    check_not_forgotten,
    check_replacement,
    leave_pending,
)
from discordant.tasks.store.baselines import load_baselines
from discordant.tasks.store.changes import InputDigests
from discordant.tasks.store.copies import Outcomes
from discordant.tasks.store.erasure import Trimmed, check_unchanged, without_forgotten
from discordant.tasks.store.index import SeriesIndex
from discordant.tasks.store.late_labels import keep_labelled
from discordant.tasks.store.night import Origin, as_night
from discordant.tasks.store.outcomes import (
    fetch_outcomes,
    restore_tables,
    write_outcomes,
)
from discordant.tasks.store.pool_samples import OutcomeReader
from discordant.tasks.store.series import Store, StoredNight
from discordant.tasks.store.versions import read_versions


class EmptyNightError(SetupError):
    """A date has no prediction files at all."""


@dataclass(frozen=True)
class Series:
    """What all the nights of one run share."""

    settings: NightlySettings
    store: Store
    index: SeriesIndex
    outcomes: OutcomeReader
    runner: Runner
    cache: WorkFolder
    today: dt.date  # the run's own night, or the last of its range
    force: bool  # whether a night may lose a model that is stored for it

    @cached_property
    def options(self) -> SeriesOptions:
        return self.settings.series_options()


@dataclass(frozen=True)
class NightFiles:
    inputs: Inputs
    digests: InputDigests  # taken first, so a file that changes later is seen to have
    awaits_labels: bool


def find_night(nightly: NightlySettings, date: dt.date, store: Store, work: WorkFolder | None = None) -> NightFiles:
    """Find a date's files, and take their digests."""
    settings = nightly.on(date)
    labels_file = None if settings.database else settings.labels
    awaits_labels = bool(nightly.revisit_days and labels_file and not list_pattern(labels_file, []))
    if awaits_labels:
        settings = settings.model_copy(update={"labels": None})
    try:
        inputs = find_inputs(settings, store.own_folders, *_days(nightly, date))
    except NoInputError as error:
        dated = [nightly.located(pattern, date) for pattern in nightly.predictions if nightly.is_dated(pattern)]
        patterns = dated or settings.predictions
        if any(list_pattern(pattern, store.own_folders) for pattern in patterns):
            raise
        raise EmptyNightError(
            f"the night of {date} has no input: no file matches {listed(patterns, most=3)}.",
            "Check the job that writes them, and the date; date_offset = -1 takes yesterday's files.",
        ) from error
    tables, work = (inputs.predictions, inputs.labels, inputs.costs), work or WorkFolder(settings.work_dir)
    digests = InputDigests(store, date, *tables, definition_digests(settings), settings, work)
    predictions = [source for source in inputs.predictions if source.name not in digests.empty]
    if digests.empty and not predictions:
        shown = listed((source.shown for source in inputs.predictions), most=3)
        raise EmptyNightError(
            f"the night of {date} has no input: no row of {shown} is selected.",
            "Check the job that writes them, any where, and the date; date_offset = -1 takes yesterday's rows.",
        )
    undated = f"The input doesn't depend on the date, so other nights may be the same rows. {UNDATED}"
    notes = [*inputs.notes, *([] if nightly.depends_on_date else [undated])]
    return NightFiles(replace(inputs, predictions=predictions, notes=notes), digests, awaits_labels)


def _days(nightly: NightlySettings, date: dt.date) -> tuple[Day | None, Day | None]:
    """Return what selects the night's predictions, and its labels. Late ones have other times, so go by id alone."""
    if not (nightly.time_column or nightly.database):
        return None, None
    zone = nightly.schedule.timezone if nightly.schedule else "UTC"
    day = Day(str(date), nightly.time_column, zone, nightly.time_column_zone or (zone if zone == "UTC" else None))
    return day, replace(day, column=None if nightly.revisit_days else day.column, required=False)


@metric_errors_explained()
def run_night(series: Series, date: dt.date, files: NightFiles) -> Night | PendingNight:
    """Read, judge and store one night, or leave it pending if it lacks labels."""
    nightly, settings, inputs = series.settings, series.settings.on(date), files.inputs
    choice = MetricChoice.of(settings.view(ScoringOptions), (), has_costs=inputs.costs is not None)
    forgotten = check_not_forgotten(series.store, date, series.force)
    if files.awaits_labels:
        return _leave_pending(series, date, 0.0, _unlabelled_models(series, settings, choice, inputs))
    try:
        read = read_tables(settings, choice, inputs, series.runner, series.cache)
    except EmptyTableError as error:
        if nightly.revisit_days and inputs.labels and error.problem.startswith(inputs.labels.shown):
            return _leave_pending(series, date, 0.0, _unlabelled_models(series, settings, choice, inputs))
        raise
    models = list(dict.fromkeys(table.model for table in read.models))
    check_expected(nightly.expected_models, models, date)
    if not series.force:
        check_replacement(series.cache, series.store, date, models, force=False)  # before the work is done
        check_lost_files(series.store, series.options, date, files.digests)

    shared_labels = bool(nightly.revisit_days) and not nightly.has_dated_labels
    read = without_forgotten(series.cache, series.store, forgotten, read, shared_labels)
    versions, coverage = read_versions(nightly.version_column, read.models), None
    if nightly.revisit_days:
        labelled = keep_labelled(series.cache, series.options, read.models, read.labels)
        coverage = labelled.coverage
        if coverage < nightly.min_label_coverage:
            return _leave_pending(series, date, coverage, read.models)
        read = replace(read, models=labelled.models, labels=labelled.labels, notes=[*read.notes, *labelled.notes])
    tonight = align_models(
        settings, choice, replace(read, part_of_pool=nightly.accumulate), series.runner, series.cache
    )
    origin = Origin(nightly.name, date, files.digests.whole, coverage, nightly.chances_to_fail, versions, forgotten)
    check_fresh(series.index, series.outcomes, series.options, origin, tonight)
    night = _judge(series, settings, inputs, tonight, origin)
    files.digests.remember()
    return night


def rejudge_from_store(series: Series, stored: StoredNight) -> Night:
    """Judge a night against the baselines that it has now, with its own samples and settings."""
    record, facts = stored.record, stored.facts
    settings = series.settings.beside(record.settings.model_dump())
    costs = find_one(series.settings.on(stored.date).costs, "--costs")
    inputs = Inputs([], costs=costs, stored_versions=record.table_versions)
    forgotten = series.store.forgotten().ids
    outcomes = fetch_outcomes(series.cache, stored)
    tonight = restore(series, settings, outcomes, stored.directions, stored)
    tonight = replace(
        tonight, inputs=record.inputs, test_set=tonight.test_set if facts.erased else record.data.test_set
    )
    origin = Origin(
        facts.name,
        facts.date,
        facts.inputs,
        facts.label_coverage,
        facts.looks,
        facts.versions,
        forgotten,
        stored.commit,
    )
    return _judge(series, settings, inputs, tonight, origin)


@metric_errors_explained()
def restore(
    series: Series,
    settings: CompareSettings,
    outcomes: Outcomes,
    directions: Mapping[str, bool],
    night: StoredNight | None = None,
) -> AlignedModels:
    """Align stored samples anew. `directions` say of some metrics whether higher is better.

    `night` is the one that they are all from, if they are no pool's.
    """
    tables = restore_tables(series.cache, outcomes, night)
    read = ReadTables(*tables, directions=directions, part_of_pool=series.settings.accumulate)
    settings = as_stored(settings)
    choice = MetricChoice.of(settings.view(ScoringOptions), (), has_costs=settings.costs is not None)
    return align_models(settings, choice, read, series.runner, series.cache)


def as_stored(settings: CompareSettings) -> CompareSettings:
    """Return the settings for stored answers, which are in the truth's labels already, and were checked then."""
    return settings.model_copy(update={"label_map": {}, "class_order": [], "trust_labels": True})


def _judge(series: Series, settings: CompareSettings, inputs: Inputs, tonight: AlignedModels, origin: Origin) -> Night:
    runner, cache = series.runner, series.cache
    baselines = load_baselines(cache, series.index, settings.baseline, origin.date, tonight)
    reading = as_stored(settings) if origin.replaces else settings
    aligned = apply_missing(reading, tonight, runner, cache, stored=baselines.model_tables)
    result = analyse(settings, inputs, aligned, baselines.of, runner, cache, origin.chances_to_fail)
    night = Night(*as_night(result, origin, tonight, baselines))
    store = partial(_store, cache, series.store, night, tonight, series.force, origin)
    night.dropped_models, night.earlier_alert = runner.call("store", store)
    return night


def _unlabelled_models(
    series: Series, settings: CompareSettings, choice: MetricChoice, inputs: Inputs
) -> Sequence[ModelTable]:
    """Return the models that have predictions, or none if that can't be told yet, as for tags that only labels name."""
    try:
        request = predictions_request(settings, choice, has_labels=True)
        _, tables, _ = read_models(request, inputs, series.runner, series.cache)
    except EmptyTableError:
        raise
    except InputError:
        if series.settings.version_column:  # then a new version could go unnoticed, and inherit a pass
            raise
        return []
    return tables


def _leave_pending(series: Series, date: dt.date, coverage: float, tables: Sequence[ModelTable]) -> PendingNight:
    final, models = (series.today - date).days >= series.settings.revisit_days, {table.model for table in tables}
    versions = read_versions(series.settings.version_column, tables)
    pending = Pending(date, coverage, final, tuple(sorted(models)), versions)
    return PendingNight(series.options, leave_pending(series.store, pending))


def store_trimmed(stored: StoredNight, trimmed: Trimmed) -> None:
    """Replace a night by what is left of it, with its report made anew."""
    files = _files(Night(trimmed.tables, trimmed.run), trimmed.outcomes)
    stored.store.upgrade()
    stored.store.remove_aside([f"ids/{stored.date}"])
    stored.store.put_night(stored.date, files, partial(check_unchanged, stored))


def _store(
    work: WorkFolder, store: Store, night: Night, tonight: AlignedModels, force: bool, origin: Origin
) -> tuple[list[str], Alert | None]:
    check = partial(check_replacement, work, store, night.date, tonight.models, force, origin)
    outcomes = work.scratch() / OUTCOMES_FILE
    try:
        write_outcomes(tonight, outcomes)
        return store.put_night(night.date, _files(night, outcomes), check)
    finally:
        shutil.rmtree(outcomes.parent, ignore_errors=True)


def _files(night: Night, outcomes: Path | None) -> dict[str, bytes | Path]:
    samples = {OUTCOMES_FILE: outcomes} if outcomes else {}
    digests = {name: digest_file(path) for name, path in samples.items()}
    return {**render_files(night.tables, night.run, lambda: document_of(night), digests), **samples}
