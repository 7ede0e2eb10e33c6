"""A little of each stored night, kept in one file, so that a run opens only the nights that have changed.

The file is only a cache: if it is lost, damaged or another version's, the nights are read again.
"""

import datetime as dt
import threading
import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import polars as pl
from pydantic import ConfigDict, TypeAdapter

from discordant.configs.version import VERSION
from discordant.tasks.io.backend import OUTCOMES_FILE
from discordant.tasks.io.digests import digest
from discordant.tasks.results.history import Gap, MetricScale, NightSummary, Point
from discordant.tasks.results.night import Pending
from discordant.tasks.results.pool import Look
from discordant.tasks.store.ledger import extend_ledger, read_ledger
from discordant.tasks.store.seen import SEEN_FILE, note_seen
from discordant.tasks.store.series import DamagedNightError, Forgotten, NightReplacedError, Store, StoredNight

INDEX_FILE = "index"
READERS = 8


class _Saved(NamedTuple):
    release: str
    nights: list[NightSummary]
    pending: dict[str, Pending]
    looks: dict[str, Look]
    checked: dict[str, str]
    checksums: dict[str, tuple[int, int]]


_FORMAT = TypeAdapter(_Saved, config=ConfigDict(ser_json_inf_nan="constants"))


class SeriesIndex:
    """A pool may pass only on whole nights, so each file from `whole_since` on is checked, on S3 by its ETag."""

    def __init__(self, store: Store, whole_since: dt.date | None = None) -> None:
        self.store, self._whole_since = store, whole_since or dt.date.max
        self.nights: dict[dt.date, NightSummary] = {}  # in order
        self.damaged: list[dt.date] = []
        self.lost: list[dt.date] = []  # stored once, and gone
        self.forgotten = Forgotten()
        self.looks: dict[str, Look] = {}  # of the pool, each by a digest of all that it rests on
        self.checksums: dict[str, tuple[int, int]] = {}  # of test sets, as `spelling.py` takes them
        self._pending: dict[str, Pending] = {}  # by the date and version of its file
        self._ever_stored: set[dt.date] = set()
        self._refused: set[dt.date] = set()
        self._checked: dict[str, str] = {}  # for a night's folder, a digest of its files' tags when it was whole
        self._listed: set[tuple[dt.date, str]] = set()  # the nights whose files this run has looked at
        self._seen: object = None
        self._lock = threading.Lock()

    @property
    def pending(self) -> dict[dt.date, Pending]:
        notes = (note for note in self._pending.values() if note.date not in self.forgotten.dates)
        return {note.date: note for note in notes if note.date not in self.nights}

    @property
    def refused(self) -> set[dt.date]:
        """The dates whose files a run refused, and that have been neither stored nor left pending since."""
        return self._refused - self._ever_stored - self.pending.keys() - self.forgotten.dates

    def note_refused(self, dates: Iterable[dt.date]) -> None:
        """Note nights that had files but couldn't be stored. `note_dates` records them."""
        self._refused.update(dates)

    def refresh(self) -> bool:
        """Catch up with the store. Return whether anything in it has changed since the last call."""
        with self._lock:
            if self._seen is None:
                self._load()
            while True:
                versions, waiting = self.store.backend.versions(), self.store.pending_versions()
                self.forgotten = self.store.forgotten()
                versions = {date: version for date, version in versions.items() if date not in self.forgotten.dates}
                if (versions, waiting, self.forgotten) == self._seen:
                    return False
                with suppress(NightReplacedError):
                    self._read_nights(versions)
                    notes = {f"{date} {version}": date for date, version in waiting.items()}
                    found = {key: self._pending.get(key) or self.store.pending(date) for key, date in notes.items()}
                    self._pending = {key: note for key, note in found.items() if note}
                    self._ever_stored |= versions.keys()
                    self.lost = sorted(self._ever_stored - versions.keys() - self.forgotten.dates)
                    self._seen = versions, waiting, self.forgotten
                    return True

    def note_dates(self) -> None:
        """Record every date that was ever stored, so that a night that is removed shows as lost."""
        extend_ledger(self.store, self._ever_stored, self._refused)

    def save(self) -> None:
        """Save the index, for the next run."""
        nights = list(self.nights.values())
        checked = {night.folder: self._checked[night.folder] for night in nights if night.folder in self._checked}
        content = _FORMAT.dump_json(_Saved(VERSION, nights, self._pending, self.looks, checked, self.checksums))
        seen = note_seen(self.store, {night.date: night.version for night in nights})
        self.store.write_aside({INDEX_FILE: b"%d\n%s" % (zlib.crc32(content), content), SEEN_FILE: seen})

    def _load(self) -> None:
        self._ever_stored, refused = read_ledger(self.store)  # before any listing, or a new night could seem lost
        self._refused |= refused
        checksum, _, content = (self.store.read_aside(INDEX_FILE) or b"").partition(b"\n")
        with suppress(ValueError):
            if int(checksum) == zlib.crc32(content) and (saved := _FORMAT.validate_json(content)).release == VERSION:
                self.nights = {night.date: night for night in saved.nights}
                self._pending, self.looks = saved.pending, saved.looks
                self._checked, self.checksums = saved.checked, saved.checksums

    def _read_nights(self, versions: Mapping[dt.date, str]) -> None:
        def is_current(date: dt.date) -> bool:
            is_known = date in self.nights and self.nights[date].version == versions[date]
            return is_known and (date < self._whole_since or (date, versions[date]) in self._listed)

        def read(date: dt.date) -> NightSummary | None:
            known = self.nights.get(date)
            was_whole = known and known.version == versions[date] and self._checked.get(known.folder)
            if known and was_whole and was_whole == listing(known.folder):
                self._listed.add((date, known.version))
                return known
            try:
                if not (night := self.store.night(date)):
                    raise NightReplacedError(f"the night of {date} was removed while it was being read")
                if date >= self._whole_since:
                    before = listing(night.commit.folder)
                    night.check_files()
                    self._checked[night.commit.folder] = before
                    self._listed.add((date, night.commit.version))
                return known if known and known.version == night.commit.version else _summarise(night)
            except DamagedNightError:
                return None

        def listing(folder: str) -> str:
            return digest(tags) if (tags := self.store.backend.content_tags(folder)) else ""

        found: dict[dt.date, NightSummary | None] = {date: self.nights.get(date) for date in sorted(versions)}
        due = [date for date in found if not is_current(date)]
        with ThreadPoolExecutor(READERS) as threads:
            found |= zip(due, threads.map(read, due), strict=True)
        self.nights = {date: night for date, night in found.items() if night}
        self.damaged = [date for date, night in found.items() if not night]


def _summarise(night: StoredNight) -> NightSummary:
    record, facts = night.record, night.facts
    board = night.table("leaderboard").select("metric", "model", "estimate", "ci_low", "ci_high").drop_nulls("estimate")
    return NightSummary(
        date=night.date,
        version=night.commit.version,
        folder=night.commit.folder,
        outcomes=record.files.get(OUTCOMES_FILE, ""),
        test_set=record.data.test_set,
        samples=record.data.samples,
        dropped=record.data.dropped,
        coverage=facts.label_coverage,
        alpha=record.settings.alpha,
        baseline=record.settings.baseline,
        stored_baselines={model: (source.date, source.digest) for model, source in facts.stored_baselines.items()},
        models=facts.models,
        verdict=facts.verdict,
        verdicts=facts.verdicts,
        metrics=[
            MetricScale(metric.name, metric.title, metric.percent, metric.higher_is_better) for metric in record.metrics
        ],
        points=[Point(*row) for row in board.iter_rows() if row[1] in facts.models],
        checks=_gaps(night),
        settings=facts.chosen_settings,
        directions=night.directions,
        found_cluster=record.data.clusters.found if record.data.clusters else None,
        in_pool=facts.looks > 1,
        decision=record.gate.decision if record.gate and facts.looks == 1 else None,
        versions=facts.versions,
        erased=facts.erased,
        doubts={model: counts.doubt for model, counts in record.data.models.items() if counts.doubt},
        has_page="report.html" in record.files,
    )


def _gaps(night: StoredNight) -> list[Gap]:
    record, table = night.record, night.table
    if not record.baselines or not (record.gate or record.metrics[0].is_directed):
        return []
    pairs = table("pairs").rename({"model_a": "model", "model_b": "baseline"})
    pairs = pairs.with_columns(slice_by=pl.lit(None, pl.String), slice=pl.lit(None, pl.String))
    if record.gate:
        # A regression is a loss against the baseline. To miss a bar, or a gain that was demanded, is none.
        margin = pl.col("margin")
        rows = table("gate").drop_nulls("baseline").with_columns(margin=pl.when(margin > 0).then(margin))
        if rows["slice_by"].null_count() < len(rows):
            slices = table("slices").rename({"model_a": "model", "model_b": "baseline"})
            pairs = pl.concat([pairs, slices], how="diagonal")
        keys = ["model", "baseline", "metric", "slice_by", "slice"]
        rows = rows.join(
            pairs.select(*keys, "standard_error"), on=keys, how="left", nulls_equal=True, maintain_order="left"
        )
    else:
        rows = pairs.filter(metric=record.metrics[0].name)
        rows = rows.with_columns(confidence_level=1 - record.settings.alpha, margin=None)
    signs = {metric.name: 1 if metric.higher_is_better else -1 for metric in record.metrics}
    columns = "model baseline metric slice_by slice n difference ci_low ci_high confidence_level margin"
    checks = []
    for row in rows.iter_rows(named=True):
        if record.baselines.get(row["model"]) == row["baseline"]:
            values = [row[name] for name in columns.split()]
            checks.append(Gap._make([*values, signs[row["metric"]], row["standard_error"] or 0.0]))
    return checks
