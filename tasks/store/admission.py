"""What keeps a night out of the store: a model that is lacking, results that would be lost, or labels still to come."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl

from discordant.configs.errors import SetupError
from discordant.configs.nightly import SeriesOptions
from discordant.configs.words import counted, listed, share
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.results.history import NightSummary
from discordant.tasks.results.night import Alert, Pending, alert_of
from discordant.tasks.store.changes import InputDigests, only_lost_inputs
from discordant.tasks.store.index import SeriesIndex
from discordant.tasks.store.night import Origin
from discordant.tasks.store.outcomes import stored_models
from discordant.tasks.store.pool_nights import PoolNights
from discordant.tasks.store.pool_samples import OutcomeReader, hash_ids
from discordant.tasks.store.series import DamagedNightError, NightReplacedError, Store


def check_expected(expected: list[str] | int, models: list[str], date: dt.date) -> None:
    """Refuse a night that lacks any of the expected models, or has too few."""
    if isinstance(expected, int):
        lack = f"{expected - len(models):,} of the {counted(expected, 'model')}" if len(models) < expected else ""
    else:
        lack = listed(name for name in expected if name not in models)
    if lack:
        raise SetupError(
            f"the night of {date} lacks {lack} that expected_models asks for; it has {listed(models)}.",
            "Run the night again when all files are there.",
        )


def check_not_forgotten(store: Store, date: dt.date, force: bool) -> frozenset[str]:
    """Refuse a night that was forgotten, unless `force` takes it back. Return the marks of the forgotten ids."""
    forgotten = store.forgotten()
    if date in forgotten.dates:
        if not force:
            raise SetupError(f"the night of {date} was removed with forget.", "Use --force to store it again.")
        store.backend.remove([f"{store.name}/forgotten/{date}"])
    return forgotten.ids


def check_lost_files(store: Store, options: SeriesOptions, date: dt.date, inputs: InputDigests) -> None:
    """Refuse a night that has lost files. One of them may have held a run, or a part, of a model that stays."""
    with suppress(DamagedNightError):
        if (stored := store.night(date)) and only_lost_inputs(stored, options, inputs):
            raise SetupError(
                f"some of the files from which the night of {date} was stored are gone.",
                "Bring them back, or use --force to store the night without them.",
            )


def check_replacement(
    work: WorkFolder, store: Store, date: dt.date, models: Sequence[str], force: bool, origin: Origin | None = None
) -> tuple[list[str], Alert | None]:
    """Return the models that storing these would drop, which only `force` allows, and the stored night's alert."""
    if origin and origin.replaces and store.backend.find(date) != origin.replaces:
        raise NightReplacedError(f"another run replaced the night of {date} while it was judged again")
    if origin and ((forgotten := store.forgotten()).ids != origin.forgotten or date in forgotten.dates):
        raise NightReplacedError(f"something was forgotten while the night of {date} was judged")
    dropped = [model for model in stored_models(work, store, date) if model not in models]
    if dropped and not force:
        raise SetupError(
            f"the stored night of {date} has {listed(dropped)}, which its input files no longer give.",
            "Bring that input back, or use --force to store the night without it.",
        )
    with suppress(DamagedNightError):
        if earlier := store.night(date):
            return dropped, alert_of(earlier.record)
    return dropped, None


def check_fresh(
    index: SeriesIndex, outcomes: OutcomeReader, options: SeriesOptions, origin: Origin, tonight: AlignedModels
) -> None:
    """Refuse a night of a pool whose candidates have met some of its samples on another night."""
    if not options.accumulate:
        return
    index.refresh()
    date, pool = origin.date, PoolNights.of(options, index, origin.date)
    if date < (pool.settings.since or date):
        return

    def is_pooled_with(night: NightSummary) -> bool:
        same = {model for model in tonight.models if night.versions.get(model) == origin.versions.get(model)}
        return night.date != date and pool.settings.baseline in same and not same.isdisjoint(pool.candidates_of(night))

    others = list(filter(is_pooled_with, pool.stored))

    def ids() -> Iterator[pl.DataFrame]:
        return (tonight.index.frame(rows, ["id"]) for rows in tonight.index.spans())

    outcomes.refuse_repeats(date, ids, hash_ids(ids), others)


def leave_pending(store: Store, pending: Pending) -> Pending:
    """Note that a night waits for its labels, unless it had them when it was stored."""
    if store.backend.find(pending.date):
        raise SetupError(
            f"the night of {pending.date} is stored, but now only {share(pending.coverage)} of its samples have a "
            "label.",
            "Bring its labels back, or lower min_label_coverage. The stored night stays as it is.",
        )
    store.put_pending(pending)
    return pending


def due_again(index: SeriesIndex, options: SeriesOptions, today: dt.date) -> list[dt.date]:
    """Return the earlier nights whose labels may have grown. A pending one gets its last look, however late."""
    if not options.revisit_days:
        return []
    index.refresh()
    first = today - dt.timedelta(options.revisit_days)
    due = [date for date, pending in index.pending.items() if not pending.final or date >= first]
    due += [date for date in index.nights if date >= first]
    return sorted(date for date in due if (options.since or date) <= date < today)
