"""What follows once nights are stored: later ones are held against them, the pool grows, and the history is written.

All of it follows from the store alone, so the store ends up the same in whichever order the nights came.
"""

import datetime as dt
import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from discordant.configs.compare import TestOptions
from discordant.configs.errors import InputError
from discordant.configs.presenting import ReportOptions
from discordant.configs.reading import ReadOptions
from discordant.flows.inputs import Inputs, find_one
from discordant.flows.loading import apply_missing
from discordant.flows.measuring import aggregate
from discordant.flows.night import Series, as_stored, find_night, rejudge_from_store, restore, run_night, store_trimmed
from discordant.flows.planning import make_plan, measure_gate
from discordant.flows.runner import Runner, progress
from discordant.tasks.align.metrics import metric_errors_explained
from discordant.tasks.align.user_metrics import definition_digests
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.faults import reported
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.read.units import unit_names
from discordant.tasks.report.history.page import OPTIONAL_FILES, history_files
from discordant.tasks.report.night import Night
from discordant.tasks.results.history import History, NightSummary
from discordant.tasks.results.pool import Look, Pool
from discordant.tasks.results.run_summary import RunSummary
from discordant.tasks.store.baselines import outdated_nights
from discordant.tasks.store.changes import has_same_settings
from discordant.tasks.store.erasure import without_samples
from discordant.tasks.store.looks import PlannedLook, add_night, as_look, measure_with_sums, plan_looks, without_counts
from discordant.tasks.store.pool import decide_pool
from discordant.tasks.store.pool_nights import PoolNights
from discordant.tasks.store.retention import expired_dates
from discordant.tasks.store.run_summary import history_of
from discordant.tasks.store.series import NightReplacedError, Store

MOST_ATTEMPTS = 5  # to bring one night up to date, while other runs keep changing its baselines


def update_dependent_nights(
    series: Series,
    problems: Mapping[dt.date, str],
    today: dt.date | None = None,
    summarise: Callable[[list[Night], None], RunSummary] | None = None,
) -> tuple[list[Night], Pool | None, Exception | None]:
    """Return the nights that were judged again, the pool, and any fault that kept the history from being written.

    `problems` are the bad input that kept this run from storing some nights. Without a pool, the history opens
    with the run's decision, which `summarise` gives. It starts over if another run changes the store.
    """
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
                        revised.append(rejudge(series, date))
                    except InputError:  # the history names it
                        attempts[date] = MOST_ATTEMPTS
                index.refresh()
                continue
            if _drop_old_samples(series):
                index.refresh()
            pool = _pool(series, problems, today) if nightly.accumulate else None
            history = history_of(series.cache, index, series.options, outdated, pool)
            if summarise and not pool and today == max([*index.nights, *index.pending, *index.damaged], default=None):
                history = replace(history, run=summarise(revised, None))
            write = partial(_write_history, series.store, history, nightly.view(ReportOptions))
            try:
                index.note_dates()
                series.runner.call("history", write)
            except (InputError, OSError) as fault:
                return revised, pool, fault
            if not index.refresh():
                index.save()
                return revised, pool, None
        index.refresh()


def _drop_old_samples(series: Series) -> bool:
    """Apply `keep_days`, and return whether any night was due."""
    expired = expired_dates(series.index, series.options)
    for date in expired:
        with reported(f"The night of {date} keeps its samples for now"):
            if stored := series.store.night(date):
                store_trimmed(stored, without_samples(stored))
    return bool(expired)


def _write_history(store: Store, history: History, asked: ReportOptions) -> None:
    store.put_files(history_files(history, asked), OPTIONAL_FILES)


def rejudge(series: Series, date: dt.date) -> Night:
    """Judge a night again: from its files while those are unchanged, as only they give all notes; else as stored."""
    if not (stored := series.store.night(date)):
        raise NightReplacedError(f"the night of {date} was removed while it was being read")
    with series.cache.part(series.settings.work_limit_gb) as cache:
        series = replace(series, force=False, cache=cache)
        with suppress(InputError):
            files = find_night(series.settings, date, series.store)
            is_unchanged = files.digests.whole == stored.facts.inputs and has_same_settings(stored, series.options)
            if is_unchanged and isinstance(night := run_night(series, date, files), Night):
                return night
        return rejudge_from_store(series, stored)


def _pool(series: Series, problems: Mapping[dt.date, str], today: dt.date | None) -> Pool:
    """Return the pool. Only the looks that rest on a new or changed night are worked out."""
    index, nights = series.index, PoolNights.of(series.options, series.index, today)
    planned, looks, problem = list(plan_looks(nights, definition_digests(series.settings))), dict[str, Look](), None
    with progress.get().step("pool", len(planned)) as advance:
        for look in planned:
            try:
                looks[look.key] = index.looks.get(look.key) or _look(series, look, looks.get(look.before))
            except InputError as error:
                problem = InputError(f"the pool stops before {look.date}: {error.problem}", error.hint)
                problems = {**problems, look.date: f"{error.problem} {error.hint}"}
                break
            if look.before in looks and (series.today - look.date).days > series.settings.revisit_days:
                looks[look.before] = without_counts(looks[look.before])
            advance(1)
    # The looks beyond a break are good again once that is mended.
    index.looks = (index.looks if len(nights.unbroken) < len(nights.stored) else {}) | looks
    measured = [(look, looks[look.key].measured) for look in planned if look.key in looks]
    return replace(decide_pool(replace(nights, problems=problems), measured, today), problem=problem)


def _look(series: Series, look: PlannedLook, before: Look | None) -> Look:
    """Add the latest night to the look `before` if sums will do, and else measure all the nights."""
    *earlier, latest = look.nights
    series.outcomes.refuse_repeats(latest.date, series.outcomes.ids(latest), series.outcomes.hashes(latest), earlier)
    if before and before.kind:
        with suppress(InputError):  # a night alone may lack a slice or a class that the pool has
            if added := add_night(before, *_measure(series, look, [latest])):
                return added
    return _measure(series, look, look.nights)[0]


@metric_errors_explained()
def _measure(series: Series, look: PlannedLook, nights: Sequence[NightSummary]) -> tuple[Look, ComparisonPlan]:
    baseline = str(series.options.on(look.date).baseline)
    settings = series.settings.on(look.date).model_copy(update={"slice": [], "carry": [], "interval": "auto"})
    found = look.found_clusters(unit_names(settings.view(ReadOptions), settings.view(TestOptions)))
    outcomes = series.outcomes.pooled(nights, [*look.models, baseline], [*settings.attribute_columns, *found])
    # On the run's own threads, as a year of looks would be thousands of task runs. Its work files serve no other look.
    runner, cache = Runner(series.runner.workers), WorkFolder(str(series.cache.scratch()))
    try:
        aligned = restore(replace(series, runner=runner, cache=cache), settings, outcomes, nights[-1].directions)
        aligned = apply_missing(as_stored(settings), aligned, runner, cache)
        inputs = Inputs([], costs=find_one(settings.costs, "--costs"))
        plan = make_plan(settings, inputs, aligned, dict.fromkeys(look.models, baseline), runner, cache)
        measured = measure_gate(settings, aggregate(plan, runner, cache), inputs, runner, cache, measure_with_sums)
        return as_look(measured, plan, outcomes), plan
    finally:
        shutil.rmtree(cache.folder, ignore_errors=True)
