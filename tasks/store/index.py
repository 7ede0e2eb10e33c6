"""A little of each stored night, kept in one file, so that a run opens only the nights that have changed.

The file is only a cache: if it is lost, damaged or another version's, the nights are read again.
"""

import datetime as dt
import threading
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import polars as pl
from pydantic import TypeAdapter

from discordant.configs.version import VERSION
from discordant.stats.tails import normal_quantile
from discordant.tasks.results.record import ComparisonRecord
from discordant.tasks.store.late_labels import Pending
from discordant.tasks.store.record import OUTCOMES_FILE, TableReader
from discordant.tasks.store.series import DamagedNightError, NightReplacedError, Store, StoredNight

INDEX_FILE = "index"


class Scale(NamedTuple):
    """How a metric is shown."""

    name: str
    title: str
    percent: bool
    higher_is_better: bool


class Point(NamedTuple):
    metric: str
    model: str
    estimate: float
    low: float | None
    high: float | None


class Check(NamedTuple):
    """A candidate against its baseline: a row of the gate or, without one, the pair on the first metric."""

    model: str
    baseline: str
    metric: str
    slice_by: str | None
    slice: str | None
    samples: int
    difference: float | None
    low: float | None
    high: float | None
    confidence_level: float
    margin: float | None
    sign: int
    too_few: bool  # disagreements
    standard_error: float  # without any floor
    clusters: int | None = None  # of a pool that has them

    @property
    def subject(self) -> tuple[str, str, str | None, str | None]:
        return self.model, self.metric, self.slice_by, self.slice

    @property
    def gain(self) -> float:
        return self.sign * (self.difference or 0.0)

    def errors(self) -> tuple[float, float] | None:
        """The standard error below and above the gain. Taken from the interval, it has every method's floors."""
        if self.difference is None or self.low is None or self.high is None:
            return None
        quantile = normal_quantile(self.confidence_level)
        below, above = max(self.difference - self.low, 0) / quantile, max(self.high - self.difference, 0) / quantile
        below, above = max(below, self.standard_error), max(above, self.standard_error)  # on a skewed one's short side
        return (below, above) if self.sign > 0 else (above, below)


class Summary(NamedTuple):
    """All that the history, the pool and the search for baselines need of one night."""

    date: dt.date
    version: str
    folder: str
    outcomes: str  # the digest of that file
    test_set: str
    samples: int
    dropped: int
    coverage: float | None  # the share of its samples that had a label, where labels come late
    alpha: float
    baseline: str | None  # as the settings name it
    stored_baselines: dict[str, tuple[dt.date, str]]
    models: dict[str, str]  # the digest of each one's results
    verdict: str | None
    verdicts: dict[str, str]
    metrics: list[Scale]
    points: list[Point]
    checks: list[Check]

    def point(self, metric: str, model: str) -> Point | None:
        return next((point for point in self.points if point.metric == metric and point.model == model), None)


class _Saved(NamedTuple):
    release: str
    nights: list[Summary]
    pending: dict[str, Pending]
    looks: dict[str, list[Check]]


_FORMAT = TypeAdapter(_Saved)


class SeriesIndex:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.nights: dict[dt.date, Summary] = {}  # in order
        self.damaged: list[dt.date] = []
        self.looks: dict[str, list[Check]] = {}  # of the pool, each by a digest of all that it rests on
        self._pending: dict[str, Pending] = {}  # by the name and version of its file
        self._seen: object = None
        self._lock = threading.Lock()

    @property
    def pending(self) -> dict[dt.date, Pending]:
        return {each.date: each for each in self._pending.values() if each.date not in self.nights}

    @property
    def metrics(self) -> list[Scale]:
        """Those of the latest night."""
        return self.nights[max(self.nights)].metrics if self.nights else []

    def refresh(self) -> bool:
        """Catches up with the store. Says whether anything in that has changed since the last call."""
        with self._lock:
            if self._seen is None:
                self._load()
            while True:
                versions, waiting = self.store.backend.versions(), self.store.pending_files()
                if (versions, waiting) == self._seen:
                    return False
                with suppress(NightReplacedError):
                    self._read_nights(versions)
                    self._read_pending(waiting)
                    self._seen = versions, waiting
                    return True

    def save(self) -> None:
        content = _FORMAT.dump_json(_Saved(VERSION, list(self.nights.values()), self._pending, self.looks))
        self.store.write_aside(INDEX_FILE, b"%d\n%s" % (zlib.crc32(content), content))

    def _load(self) -> None:
        checksum, _, content = (self.store.read_aside(INDEX_FILE) or b"").partition(b"\n")
        with suppress(ValueError):
            if int(checksum) == zlib.crc32(content) and (saved := _FORMAT.validate_json(content)).release == VERSION:
                self.nights = {night.date: night for night in saved.nights}
                self._pending, self.looks = saved.pending, saved.looks

    def _read_nights(self, versions: Mapping[dt.date, str]) -> None:
        nights, damaged = {}, []
        for date in sorted(versions):
            known = self.nights.get(date)
            try:
                if known and known.version == versions[date]:
                    nights[date] = known
                elif night := self.store.night(date):
                    nights[date] = _summarise(night)
            except DamagedNightError:
                damaged.append(date)
        self.nights, self.damaged = nights, damaged

    def _read_pending(self, files: Mapping[str, str]) -> None:
        pending = {}
        for name, version in sorted(files.items()):
            key = f"{name} {version}"
            if note := self._pending.get(key) or self.store.pending(name):
                pending[key] = note
        self._pending = pending


def _summarise(night: StoredNight) -> Summary:
    record, facts = night.record, night.facts
    board = night.table("leaderboard").select("metric", "model", "estimate", "ci_low", "ci_high").drop_nulls("estimate")
    return Summary(
        date=night.date,
        version=night.commit.version,
        folder=night.commit.folder,
        outcomes=record.files[OUTCOMES_FILE],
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
        metrics=[Scale(each.name, each.title, each.percent, each.higher_is_better) for each in record.metrics],
        points=[Point(*row) for row in board.iter_rows() if row[1] in facts.models],
        checks=checks_of(record, night.table),
    )


def checks_of(record: ComparisonRecord, table: TableReader) -> list[Check]:
    if not record.baselines:
        return []
    pairs = table("pairs").rename({"model_a": "model", "model_b": "baseline"})
    pairs = pairs.with_columns(slice_by=pl.lit(None, pl.String), slice=pl.lit(None, pl.String))
    if record.gate:
        rows = table("gate")
        if rows["slice_by"].null_count() < len(rows):
            slices = table("slices").rename({"model_a": "model", "model_b": "baseline"})
            pairs = pl.concat([pairs, slices], how="diagonal")
        keys = ["model", "baseline", "metric", "slice_by", "slice"]
        few = pairs.select(*keys, "few_disagreements", "standard_error")
        rows = rows.join(few, on=keys, how="left", nulls_equal=True, maintain_order="left")
    else:
        rows = pairs.filter(metric=record.metrics[0].name)
        rows = rows.with_columns(confidence_level=1 - record.settings.alpha, margin=None)
    signs = {metric.name: 1 if metric.higher_is_better else -1 for metric in record.metrics}
    columns = "model baseline metric slice_by slice n difference ci_low ci_high confidence_level margin"
    checks = []
    for row in rows.iter_rows(named=True):
        if record.baselines.get(row["model"]) == row["baseline"]:
            doubt = bool(row["few_disagreements"]), row["standard_error"] or 0.0
            checks.append(Check._make([*(row[name] for name in columns.split()), signs[row["metric"]], *doubt, None]))
    return checks
