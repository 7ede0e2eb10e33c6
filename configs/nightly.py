"""The settings of nightly runs: those of `compare`, and what a series of dated runs needs besides."""

import datetime as dt
import re
import zoneinfo
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from discordant.configs.compare import CompareSettings
from discordant.configs.database_url import DATE_IN_QUERY
from discordant.configs.fields import Text, Texts
from discordant.configs.settings import PATH, Settings
from discordant.configs.words import nearest

PREVIOUS = "@previous"
NIGHTS_IN_A_MONTH = 31
DATE_IN_PATH = re.compile(r"\{date(?::([^}]+))?\}")
UNDATED = 'Put {date} in the path, as in predictions = "runs/{date}", or :date in the query, or name a time_column.'
_PINNED = re.compile(r"(.+)@(\d{4}-\d\d?-\d\d?)", re.DOTALL)


@dataclass(frozen=True)
class Pin:
    """A model as it was on one night."""

    model: str
    date: dt.date

    def __str__(self) -> str:
        return f"{self.model}@{self.date}"


def pin_of(baseline: str | None) -> Pin | None:
    """Return the model and date of a baseline such as `prod@2026-03-01`, or None for any other."""
    found = _PINNED.fullmatch(baseline or "")
    return Pin(found[1], parse_date(found[2])) if found else None


def parse_date(text: str) -> dt.date:
    """Read a date written as YYYY-MM-DD."""
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text} is not a date; write it as YYYY-MM-DD") from None


def night_at(moment: dt.datetime, timezone: str | None, date_offset: int) -> dt.date:
    """Return the night of a run that is due at `moment`."""
    return moment.astimezone(zoneinfo.ZoneInfo(timezone) if timezone else None).date() + dt.timedelta(date_offset)


def _known_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = nearest(name, zoneinfo.available_timezones())
        raise ValueError(f"that is no time zone.{hint} They are named like Europe/Berlin or UTC") from None
    return name


Zone = Annotated[str, AfterValidator(_known_zone)]


class Schedule(Settings):
    cron: str | None = None
    """When `discordant schedule` runs the flow."""
    timezone: Zone = "UTC"
    """The zone of the cron expression, and the one in which a run's date is read."""


@dataclass(frozen=True)
class SeriesOptions:
    """What the store and the history are told of the settings. Each field but `chosen` is the setting of its name."""

    name: str
    accumulate: bool
    since: dt.date | None
    revisit_days: int
    min_label_coverage: float
    has_dated_labels: bool
    chances_to_fail: int
    models: Sequence[str]
    exclude: Sequence[str]
    baseline: str | None
    has_gate: bool
    alpha: float
    on_inconclusive: Literal["pass", "fail"] | None
    promotions: Mapping[dt.date, str]
    keep_days: int | None
    date_offset: int
    timezone: str | None
    chosen: Mapping[str, Any]  # `CompareSettings.chosen`, which shows whether a stored night had the same settings

    def on(self, date: dt.date) -> Self:
        """Return these options with the baseline of a date. A promotion also begins a new pool."""
        if not (promoted := max((day for day in self.promotions if day <= date), default=None)):
            return self
        baseline, since = self.promotions[promoted], max(promoted, self.since or promoted) if self.accumulate else None
        return replace(self, baseline=baseline, since=since, chosen={**self.chosen, "baseline": baseline})


class NightlySettings(CompareSettings):
    name: Text
    """Names the series of nights: its folder in the store, and its deployment."""
    store: Text = Field(json_schema_extra=PATH)
    """Folder, or `s3://` location, that keeps the nights."""
    date_offset: int = Field(0, ge=-366)
    """Days added to the day of a run that is given no date: -1 makes it yesterday's night."""
    time_column: Text | None = None
    """Column with each row's time or date, in a table of many days. A night is its day in the schedule's zone."""
    time_column_zone: Zone | None = None
    """The zone of that column's times that have none. Default: UTC, if that is the schedule's."""
    expected_models: Texts | int = Field([], union_mode="left_to_right")
    """The models that a night must have, or how many."""
    retries: int | None = Field(None, ge=0, le=1_000)
    """How often to try again if files are missing, growing or out of reach. Default: 3 with `expected_models`, or 0."""
    retry_delay_seconds: float = Field(30, ge=0, le=86_400)
    """The wait before each such look."""
    concurrency: int = Field(2, ge=1, le=64)
    """Nights that a backfill runs at a time. They share the workers."""
    accumulate: bool = False
    """Pool the nights' fresh samples, and gate on them together. Needs a same-night baseline, and a margin or bar."""
    since: dt.date | None = None
    """The first night of the pool, as after a new candidate."""
    revisit_days: int = Field(0, ge=0, le=366)
    """For how many days a night's labels may still come. Until they do it is pending, and later runs complete it."""
    min_label_coverage: float = Field(1, gt=0, le=1)
    """The share of a night's samples that must have a label before it counts."""
    version_column: Text | None = None
    """Column of the predictions with each model's version. A new version begins a new pool."""
    promotions: dict[dt.date, Text] = {}
    """A table of dates, each with the baseline from that night on. Earlier nights keep theirs."""
    keep_days: int | None = Field(None, ge=1, le=36_600)
    """Drop the samples of nights this many days before the latest, unless a pool or a baseline needs them."""
    schedule: Schedule | None = None

    @field_validator("name")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"[^\W_]([\w.-]{0,98}[^\W_])?", name):
            raise ValueError("it names a folder, so use letters and digits, with - _ or . between them")
        return name

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.is_dated(self.store):
            raise ValueError("the store holds all nights, each in a folder of its own, so leave {date} out of it")
        if self.accumulate and not (self.baseline and self.has_gate):
            raise ValueError("accumulate pools the evidence for a gate, so it needs a baseline and a margin or a bar")
        gated = {name or "".join(self.metric[:1]) for name in (*self.margin, *self.at_least, *self.at_most)}
        if self.accumulate and (quantiles := sorted(gated.intersection(self.quantiles))):
            raise ValueError(
                f"accumulate can't gate {quantiles[0]}, as it must know how much nights differ, and a quantile is no "
                "sum of theirs. Gate the share of samples past a limit, as a 0/1 score, or each night alone"
            )
        stored = [name for name in (self.baseline, *self.promotions.values()) if pin_of(name) or name == PREVIOUS]
        if self.accumulate and stored:
            raise ValueError(
                "accumulate needs a baseline of the same night, since a stored one has not seen tonight's samples"
            )
        if self.time_column_zone and not self.time_column:
            raise ValueError("time_column_zone needs time_column")
        if self.promotions and not self.baseline:
            raise ValueError("promotions need a baseline, for the nights before the first of them")
        if self.keep_days and self.keep_days <= self.revisit_days:
            raise ValueError("keep_days must be more than revisit_days, as a night needs its samples until then")
        if self.since and not self.accumulate:
            raise ValueError("since starts a pool, so it needs accumulate = true")
        if self.min_label_coverage < 1 and not self.revisit_days:
            raise ValueError("min_label_coverage needs revisit_days, which says for how long labels may come")
        return self

    @field_validator("since", mode="before")
    @classmethod
    def _a_date(cls, since: Any) -> Any:
        return since if since is None or isinstance(since, dt.date) else parse_date(str(since))

    @field_validator("out")
    @classmethod
    def _no_out(cls, out: str | None) -> None:
        if out is not None:
            raise ValueError("a night is written into the store, so leave it out")

    @field_validator("date_offset")
    @classmethod
    def _not_ahead(cls, days: int) -> int:
        if days > 0:
            raise ValueError("that is in the future; yesterday is -1")
        return days

    @field_validator("expected_models", mode="wrap")
    @classmethod
    def _names_or_count(cls, value: Any, as_names: Any) -> Any:
        return value if type(value) is int and value > 0 else as_names(value)

    @field_validator("baseline")
    @classmethod
    def _real_date(cls, baseline: str | None) -> str | None:
        pin_of(baseline)
        return baseline

    @property
    def timezone(self) -> str | None:
        """The schedule's zone. Without a schedule, the machine's own counts."""
        return self.schedule.timezone if self.schedule else None

    def date_at(self, moment: dt.datetime) -> dt.date:
        """Return the night of a run that is due at `moment`."""
        return night_at(moment, self.timezone, self.date_offset)

    @property
    def retries_allowed(self) -> int:
        """`retries` or its default. Expected models say that a night's files may still be on their way."""
        if self.retries is not None:
            return self.retries
        return 3 if self.expected_models else 0

    @property
    def chances_to_fail(self) -> int:
        """The divisor of alpha for one night's gate. In a pool, a month's chances to fail alone share half of alpha."""
        if not self.accumulate:
            return 1
        return 2 * NIGHTS_IN_A_MONTH * (1 + self.revisit_days if self.min_label_coverage < 1 else 1)

    def is_dated(self, location: str) -> bool:
        """Return whether a path or a query has a place for the night's date."""
        if self.database and DATE_IN_QUERY.search(location):
            return True
        return DATE_IN_PATH.search(self.split_location(location)[1]) is not None

    @property
    def depends_on_date(self) -> bool:
        """Whether the nights' predictions can differ."""
        return bool(self.time_column) or any(map(self.is_dated, self.predictions))

    def located(self, location: str, date: dt.date) -> str:
        """Return a path with one night's date in it."""
        folder, written = self.split_location(location)
        return folder + DATE_IN_PATH.sub(lambda found: format(date, found[1] or ""), written)

    def on(self, date: dt.date) -> CompareSettings:
        """Return the settings of one night's comparison."""
        values = {name: getattr(self, name) for name in CompareSettings.model_fields}
        values["predictions"] = [self.located(location, date) for location in self.predictions]
        values |= {name: self.located(values[name], date) for name in ("labels", "costs") if values[name]}
        if promoted := [day for day in self.promotions if day <= date]:
            values["baseline"] = self.promotions[max(promoted)]
        if self.version_column and self.version_column not in self.carry:  # which reads each model's own
            values["carry"] = [*self.carry, self.version_column]
        return self.beside(values)

    def beside(self, values: dict[str, Any]) -> CompareSettings:
        """Return a comparison's settings that remember this file, since a user's own metric may lie beside it."""
        return CompareSettings.model_validate(values, context={"config_file": self.config_file})

    @property
    def has_dated_labels(self) -> bool:
        """Whether each night has labels of its own, and not one file with those of all nights."""
        return self.is_dated(self.labels or "")

    def series_options(self) -> SeriesOptions:
        """Return what the store and the history need of these settings."""
        names = [field.name for field in fields(SeriesOptions) if field.name != "chosen"]
        return SeriesOptions(**{name: getattr(self, name) for name in names}, chosen=self.on(dt.date.min).chosen())
