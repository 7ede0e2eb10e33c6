"""Evidence that adds up: each candidate's nights, pooled, and the gate's standing after each of them.

A look is the gate of `compare` on all the samples so far, so no metric is known here. `stats.sequential` widens it.
"""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from discordant.configs.errors import InputError, listed
from discordant.configs.nightly import NightlySettings
from discordant.stats.sequential import Look, Standing, judge, tune
from discordant.tasks.compare.user_metrics import definition_digests
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.digests import digest
from discordant.tasks.results import schemas
from discordant.tasks.store import repeats
from discordant.tasks.store.backend import Commit
from discordant.tasks.store.copies import NightCopy, Outcomes
from discordant.tasks.store.index import Check, Summary
from discordant.tasks.store.outcomes import attribute_column, of_models
from discordant.tasks.store.record import OUTCOMES_FILE, chosen_settings, worst
from discordant.tasks.store.series import Store

DOWNLOADS = 8
HELD_BYTES = 2**27  # of small nights, which every look reads again; those beyond stay in scratch files
CUMULATIVE_FILE = "cumulative.parquet"
CUMULATIVE = (
    {"date": pl.Date()}
    | schemas.columns(schemas.TEXT, "model baseline metric slice_by slice")
    | schemas.columns(schemas.COUNT, "nights n")
    | schemas.columns(schemas.NUMBER, "difference ci_low ci_high confidence_level margin")
    | {"verdict": schemas.TEXT, "higher_is_better": schemas.FLAG, "nights_needed": schemas.COUNT}
)


RepeatedSamplesError = repeats.RepeatedSamplesError


@dataclass(frozen=True)
class PlannedLook:
    """The candidates of one night that share their earlier nights."""

    key: str
    models: Sequence[str]
    series: Sequence[Summary]  # which goes on growing
    count: int

    @property
    def nights(self) -> Sequence[Summary]:
        return self.series[: self.count]

    @property
    def date(self) -> dt.date:
        return self.series[self.count - 1].date


@dataclass(frozen=True, slots=True)
class PooledCheck:
    date: dt.date
    nights: int
    check: Check
    standing: Standing

    @property
    def interval(self) -> tuple[float | None, float | None]:
        """Of candidate − baseline."""
        low, high = self.standing.low, self.standing.high
        if self.check.errors() is None:
            return None, None
        return (low, high) if self.check.sign > 0 else (-high, -low)


@dataclass(frozen=True)
class Candidate:
    """Where one stands after its latest night."""

    model: str
    verdict: str
    since: dt.date  # the first of the nights on end with that verdict
    checks: Sequence[PooledCheck]
    before: str | None = None  # its verdict up to `since`

    @property
    def nights_needed(self) -> int | None:
        """To pass takes every check, and to fail any one."""
        open_checks = [each for each in self.checks if each.standing.verdict == "inconclusive"]
        failing = [each for each in open_checks if each.check.gain < -(each.check.margin or 0)]
        needed = [each.standing.nights_needed for each in failing or open_checks]
        known = [nights for nights in needed if nights]
        if failing:
            return min(known, default=None)
        return max(known) if known and len(known) == len(needed) else None


@dataclass(frozen=True)
class Pool:
    rows: Sequence[PooledCheck]  # in order of date
    problem: InputError | None = None  # why later nights are not in it

    def candidates(self, date: dt.date = dt.date.max) -> list[Candidate]:
        """Those of the last pooled night up to `date`, the worst first."""
        by_model: dict[str, dict[dt.date, list[PooledCheck]]] = {}
        last = None
        for row in self.rows:
            if row.date <= date:
                by_model.setdefault(row.check.model, {}).setdefault(row.date, []).append(row)
                last = row.date
        found = []
        for model, looks in by_model.items():
            if last is not None and last in looks:
                verdicts = {day: worst(row.standing.verdict for row in rows) for day, rows in looks.items()}
                since, before = last, None
                for day in reversed(looks):
                    if verdicts[day] != verdicts[last]:
                        before = verdicts[day]
                        break
                    since = day
                found.append(Candidate(model, verdicts[last], since, looks[last], before))
        return sorted(found, key=lambda each: (each.verdict != "fail", each.verdict == "pass", each.model))

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = []
        for row in self.rows:
            check, standing = row.check, row.standing
            place = row.date, check.model, check.baseline, check.metric, check.slice_by, check.slice
            numbers = row.nights, check.samples, check.difference, *row.interval, check.confidence_level, check.margin
            rows.append((*place, *numbers, standing.verdict, check.sign > 0, standing.nights_needed))
        return pl.DataFrame(rows, schema=CUMULATIVE, orient="row")


def pooled_nights(nightly: NightlySettings, nights: Mapping[dt.date, Summary]) -> list[Summary]:
    return [
        night
        for night in nights.values()
        if night.date >= (nightly.since or dt.date.min)
        and nightly.baseline in night.models
        and (night.coverage is None or night.coverage >= nightly.min_label_coverage)
    ]


def plan_looks(nightly: NightlySettings, nights: Sequence[Summary]) -> Iterator[PlannedLook]:
    start = digest(chosen_settings(nightly.on(dt.date.min)), definition_digests(nightly))
    chains: dict[str, str] = {}
    series: dict[str, list[Summary]] = {}
    for night in nights:
        alike: dict[str, list[str]] = {}
        for model in sorted(night.models.keys() - {nightly.baseline}):
            chains[model] = digest(chains.get(model, start), night.outcomes, night.version)
            series.setdefault(model, []).append(night)
            alike.setdefault(chains[model], []).append(model)
        for chain, models in alike.items():
            yield PlannedLook(digest(chain, models), models, series[models[0]], len(series[models[0]]))


def follow(looks: Sequence[tuple[PlannedLook, Sequence[Check]]], alpha: float) -> list[PooledCheck]:
    rows = []
    tunings: dict[object, float | None] = {}
    standings: dict[object, Standing] = {}
    for planned, checks in looks:
        for check in checks:
            column = check.model, check.metric, check.slice_by
            key, margin = (*column, check.slice), check.margin or 0.0
            standing = Standing(0, 0, "inconclusive")  # where the metric is undefined
            if errors := check.errors():
                look = Look(planned.count, check.samples, check.gain, *errors, too_few=check.too_few)
                # The bins of a numeric column change their names as the pool grows, but the tuning must stay.
                inherited = tunings.get(column) if key not in standings else None
                tunings[column] = tunings[key] = tunings.get(key) or inherited or tune(look, margin)
                own_checks = len(checks) // len(planned.models)
                standing = judge(look, tunings[key], margin, alpha, own_checks, standings.get(key))
            standings[key] = standing
            rows.append(PooledCheck(planned.date, planned.count, check, standing))
    return rows


class OutcomeReader:
    """The stored samples of nights, each fetched once in a run."""

    def __init__(self, store: Store, work: WorkFolder) -> None:
        self._store, self._work = store, work
        self._copies: dict[str, NightCopy] = {}
        self._held_bytes = 0.0

    def read(self, nights: Sequence[Summary]) -> list[NightCopy]:
        unread = [night for night in nights if night.outcomes not in self._copies]
        with ThreadPoolExecutor(DOWNLOADS) as threads:
            list(threads.map(self._fetch, unread))
        return [self._copies[night.outcomes] for night in nights]

    def _fetch(self, night: Summary) -> None:
        commit = Commit(night.folder, night.version)
        blocks = self._store.checked_blocks(night.date, commit, OUTCOMES_FILE, night.outcomes)
        copy = NightCopy(self._work, blocks, night.outcomes, may_hold=self._held_bytes < HELD_BYTES)
        self._copies[night.outcomes] = copy
        self._held_bytes += copy.held_bytes

    def pooled(self, nights: Sequence[Summary], models: Sequence[str], attributes: Sequence[str]) -> Outcomes:
        """Some models' outcomes on all the nights, each of which must have the same columns as the latest."""
        *earlier, latest = nights
        copies = self.read(nights)
        self.refuse_repeats(latest.date, copies[-1].batches(["id"]), copies[-1].size, earlier)
        own = of_models(copies[-1].schema.names(), models)
        wanted = list(dict.fromkeys([*own, *map(attribute_column, attributes)]))
        for night, copy in zip(nights, copies, strict=True):
            if lacking := set(wanted) - set(copy.schema):
                raise InputError(
                    f"the night of {night.date} was stored without {listed(sorted(lacking))}.",
                    "Backfill the pool's nights with today's settings, or begin a new pool with since.",
                )
        return Outcomes("the pool", copies, wanted)

    def refuse_repeats(self, date: dt.date, ids: Iterable[pl.DataFrame], size: int, others: Sequence[Summary]) -> None:
        """`ids` are the batches of a night's column of that name, which has `size` rows."""
        earlier = {night.date: copy.batches(["id"]) for night, copy in zip(others, self.read(others), strict=True)}
        repeats.refuse_repeats(self._work, date, ids, size, earlier)
