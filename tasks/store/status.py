"""How each series of a store stands, from a few small files and listings of each. Only changed nights are read."""

import datetime as dt
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.nightly import night_at
from discordant.configs.words import counted, listed
from discordant.stats.gate import SEVERITY
from discordant.tasks.io.backend import ASIDE
from discordant.tasks.io.location import Location
from discordant.tasks.io.output import CUMULATIVE_FILE, MARK, STATUS_FILE
from discordant.tasks.results.status import STATES, SeriesStatus, Standing
from discordant.tasks.store.ledger import read_ledger
from discordant.tasks.store.seen import damaged_since_seen
from discordant.tasks.store.series import DamagedNightError, Store

READERS = 16
RHYTHM = 30  # the nights by which the usual gap is judged


def store_status(root: str, today: dt.date | None, stale_after: int | None) -> list[SeriesStatus]:
    """Return the status of every series, the worst first."""
    names = [name for name, is_folder in Location.of(root).names().items() if is_folder and name != ASIDE]

    def status(name: str) -> SeriesStatus | None:
        try:
            store = Store(root, name)
            return _status(store, today, stale_after) if store.check() else None
        except (InputError, OSError) as error:  # it must not hide the other series
            return SeriesStatus(name, Standing(), damaged=[str(error).splitlines()[0]])

    with ThreadPoolExecutor(READERS) as threads:
        found = list(filter(None, threads.map(status, names)))
    if not found:
        raise InputError(f"{root} holds no series.", "Name the folder that a nightly file gives as its store.")
    return sorted(found, key=lambda series: (STATES.index(series.state), series.name))


def _status(store: Store, today: dt.date | None, stale_after: int | None) -> SeriesStatus:
    ever_stored, _ = read_ledger(store)  # first, or a new night could seem lost
    forgotten = store.forgotten().dates
    versions = {date: version for date, version in store.backend.versions().items() if date not in forgotten}
    dates, last = sorted({*versions, *store.pending_versions()} - forgotten), max(versions, default=None)
    stale, damaged = [], []
    try:
        standing = Standing.model_validate_json(store.read(STATUS_FILE) or b"")
    except ValueError:
        standing = _from_the_nights(store, last)
    if dates and standing.date and standing.date < dates[-1]:
        stale.append(f"Its history ends before {dates[-1]}: run that night again.")
        standing = _from_the_nights(store, last, standing)

    due = today + dt.timedelta(standing.date_offset) if today else None
    due = due or night_at(dt.datetime.now(dt.UTC), standing.timezone, standing.date_offset)
    latest = max((date for date in dates if date <= due), default=dates[0] if dates else None)
    if latest is None:
        stale.append("It has no night.")
    elif (due - latest).days > (stale_after or _usual_gap(dates)):
        stale.append(f"It has had no night for {counted((due - latest).days, 'day')}.")
    if "labels stopped" in standing.withheld:
        stale.append("Its labels have stopped.")
    if lost := sorted(ever_stored - versions.keys() - forgotten):
        damaged.append(f"Gone from the store: {listed(lost, most=3)}.")
    if broken := sorted({*standing.damaged, *damaged_since_seen(store, versions)} & versions.keys()):
        damaged.append(f"Damaged in the store: {listed(broken, most=3)}.")
    pending = [date for date in dates if date > (last or dt.date.min)]
    return SeriesStatus(store.name, standing, last, pending, stale, damaged)


def _usual_gap(dates: list[dt.date]) -> int:
    """Return the longest gap in days that recent nights have had twice, as over weekends. One outage sets no rule."""
    gaps = Counter((later - earlier).days for earlier, later in pairwise(dates[-RHYTHM:]))
    return max((gap for gap, count in gaps.items() if count > 1), default=1)


def _from_the_nights(store: Store, last: dt.date | None, noted: Standing | None = None) -> Standing:
    """Return the verdict of a series whose last run noted none, as those of earlier releases didn't."""
    verdicts = []
    with suppress(DamagedNightError, pl.exceptions.PolarsError):
        if last and (night := store.night(last)):
            verdicts = [night.facts.verdict]
            if night.facts.looks > 1 and verdicts != ["fail"]:
                rows = pl.read_parquet(store.read(CUMULATIVE_FILE) or b"", columns=["date", "verdict"])
                verdicts = rows.filter(date=last)["verdict"].to_list() or ["inconclusive"]
    verdict = next((verdict for verdict in SEVERITY if verdict in verdicts), None)
    values: dict[str, object] = {"verdict": verdict, "outcome": verdict, "text": "", "withheld": []}
    return (noted or Standing()).model_copy(update=values)


def put_pages(root: Location, pages: Mapping[str, bytes]) -> None:
    """Write the pages of the status beside the series, unless a file of somebody's own is in their place."""
    for name in pages:
        if (present := (root / name).read()) is not None and MARK.encode() not in present:
            raise InputError(f"Discordant didn't write {root / name}.", "Move it, or use --no-page.")
    root.replace_files(pages, [])
