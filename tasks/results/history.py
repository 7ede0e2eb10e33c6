"""A series of nights as data: a little of each night, and the regressions among them."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from discordant.configs.nightly import SeriesOptions, pin_of
from discordant.stats.gate import Decision
from discordant.stats.tails import normal_quantile
from discordant.tasks.results.night import Pending
from discordant.tasks.results.pool import Pool
from discordant.tasks.results.run_summary import RunSummary


class MetricScale(NamedTuple):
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


class Gap(NamedTuple):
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
    standard_error: float  # without any floor

    @property
    def subject(self) -> tuple[str, str, str | None, str | None]:
        return self.model, self.metric, self.slice_by, self.slice

    @property
    def gain(self) -> float:
        return self.sign * (self.difference or 0.0)

    def errors(self) -> tuple[float, float] | None:
        """Return the standard error below and above the gain. Taken from the interval, it has every method's floors."""
        if self.difference is None or self.low is None or self.high is None:
            return None
        quantile = normal_quantile(self.confidence_level)
        below, above = max(self.difference - self.low, 0) / quantile, max(self.high - self.difference, 0) / quantile
        below, above = max(below, self.standard_error), max(above, self.standard_error)  # on a skewed one's short side
        return (below, above) if self.sign > 0 else (above, below)


class NightSummary(NamedTuple):
    """All that the history, the pool and the search for baselines need of one night."""

    date: dt.date
    version: str
    folder: str
    outcomes: str  # the digest of that file; empty once `keep_days` has dropped it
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
    metrics: list[MetricScale]
    points: list[Point]
    checks: list[Gap]
    settings: dict[str, Any]  # those away from their defaults
    directions: dict[str, bool]  # whether higher is better, of the metrics for which that is known
    found_cluster: str | None
    in_pool: bool  # whether it was judged as one night of a pool
    decision: Decision | None  # where it isn't one night of a pool
    versions: dict[str, str] = {}
    erased: int = 0
    has_page: bool = False  # whether it has a report in HTML
    doubts: dict[str, str] = {}  # by model: why the order in which a judge saw the answers may have made its scores

    def point(self, metric: str, model: str) -> Point | None:
        """Return a model's figure on a metric, if it has one that night."""
        return next((point for point in self.points if point.metric == metric and point.model == model), None)


@dataclass(frozen=True)
class Regression:
    check: Gap  # of the night on which it began
    began: NightSummary
    found: dt.date  # the first night on which the evidence sufficed
    before: NightSummary | None  # the last good night, if the nights show a fall
    doubt: tuple[dt.date, dt.date] | None  # the other dates on which it may have begun
    last: dt.date  # of the nights that belong to it
    ended: dt.date | None  # the night that showed it to be over
    mean_difference: float
    nights: int

    @property
    def model(self) -> str:
        return self.check.model


def pinned_night(regression: Regression, nights: Sequence[NightSummary]) -> NightSummary | None:
    """Return the pinned night, if the model is held against its own earlier self: that was a good one."""
    pin = pin_of(regression.began.baseline)
    if not pin or pin.model != regression.model or pin.date >= regression.began.date:
        return None
    return next((night for night in nights if night.date == pin.date), None)


def candidates_seen(nights: Sequence[NightSummary], test_set: str) -> tuple[int, int]:
    """Return how many different candidates were scored on a test set, and on how many nights.

    An unchanged model is one.
    """
    on_it = [night for night in nights if night.test_set == test_set]
    seen = {digest for night in on_it for model, digest in night.models.items() if model != night.baseline}
    return len(seen), len(on_it)


@dataclass(frozen=True)
class History:
    """All that the history page is made from."""

    settings: SeriesOptions
    nights: Sequence[NightSummary]
    pending: Mapping[dt.date, Pending]
    damaged: Sequence[dt.date]
    lost: Sequence[dt.date]
    outdated: Sequence[dt.date]
    pool: Pool | None
    regressions: Sequence[Regression]
    run: RunSummary | None = None  # without a pool: the latest run, if it is of the latest night
    forgotten: Sequence[dt.date] = ()
