"""Which stored nights make up a pool, and what about them withholds a pass."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from discordant.configs.nightly import SeriesOptions
from discordant.stats.caching import cached_property
from discordant.stats.gate import Reason
from discordant.tasks.results.history import NightSummary, Regression
from discordant.tasks.results.night import Pending
from discordant.tasks.store.history import regressions
from discordant.tasks.store.index import SeriesIndex
from discordant.tasks.store.versions import version_start

# The settings that each look applies anew to the stored samples. Any other may have shaped what a night stored.
# A night's own verdict rests on the first group.
OF_THE_GATE = {
    *("metric", "ratio", "lower_is_better", "higher_is_better", "weight", "average_over", "benchmark_weight", "scale"),
    *("cluster", "no_cluster", "block", "bins", "baseline", "margin", "max_loss", "gate_slice", "alpha"),
    *("at_least", "at_most"),
}
APPLIED_ANEW = OF_THE_GATE | {
    *("slice", "carry", "max_examples", "explain", "models", "exclude", "on_inconclusive", "trust_gaps"),
    *("test", "interval", "adjust", "pairs", "resamples", "seed", "grouping"),
}


@dataclass(frozen=True)
class PoolNights:
    settings: SeriesOptions
    stored: Sequence[NightSummary]  # from `since` on, in order, as are the dates below
    pending: Mapping[dt.date, Pending]
    damaged: Sequence[dt.date]
    lost: Sequence[dt.date]
    refused: Sequence[dt.date]
    problems: Mapping[dt.date, str] = field(default_factory=dict)  # bad input that kept a night out
    starts: Mapping[str, dt.date] = field(default_factory=dict)  # of the candidates that have had a new version

    @classmethod
    def of(cls, settings: SeriesOptions, index: SeriesIndex, today: dt.date | None = None) -> "PoolNights":
        """Return the nights since `since`, the latest promotion, and the versions that the models have now."""
        settings = settings.on(max([*index.nights, *index.pending, *index.damaged, today or dt.date.min]))
        known: list[NightSummary | Pending] = [*index.nights.values(), *index.pending.values()]
        since, starts = settings.since or dt.date.min, {}
        if settings.accumulate:
            since = max(since, version_start(str(settings.baseline), known) or since)
            known = [night for night in known if night.date >= since]
            models = _gated(settings, {model for night in known for model in night.models})
            starts = {model: start for model in models if (start := version_start(model, known))}
            since = min((starts.get(model, since) for model in models), default=since)
            settings = replace(settings, since=None if since == dt.date.min else since)
        nights = [night for night in index.nights.values() if night.date >= since]
        # A night whose samples were dropped is of no more use to a pool than one that is gone.
        stored = [night for night in nights if night.outcomes or not settings.accumulate]
        gone = [*index.lost, *(night.date for night in nights if settings.accumulate and not night.outcomes)]
        pending, damaged, lost, refused = (
            [date for date in sorted(dates) if date >= since]
            for dates in (index.pending, index.damaged, gone, index.refused)
        )
        waiting = {date: index.pending[date] for date in pending}
        return cls(settings, stored, waiting, damaged, lost, refused, starts=starts)

    def start_of(self, model: str) -> dt.date | None:
        """Return the first date that counts for a candidate, or None if all do."""
        return self.starts.get(model, self.settings.since)

    @property
    def dates(self) -> set[dt.date]:
        refused = (date for date in self.problems if date >= (self.settings.since or date))
        return {*(night.date for night in self.stored), *self.pending, *self.damaged, *self.lost, *refused}

    @cached_property
    def unbroken(self) -> list[NightSummary]:
        """The nights before the first that can't count. A look without one of its nights would mislead."""
        first_break = min([*self.damaged, *self.lost, *self._other_settings], default=dt.date.max)
        return [night for night in self.stored if night.date < first_break]

    def candidates_of(self, night: NightSummary) -> list[str]:
        """Return the models of a night that today's settings gate, and that still have the version of that night."""
        return [model for model in _gated(self.settings, night.models) if self._counts(model, night)]

    def _counts(self, model: str, night: NightSummary) -> bool:
        return night.date >= self.starts.get(model, night.date)

    def reasons(self, date: dt.date) -> list[Reason]:
        """Return what withholds a pass as of `date`, the gravest first."""
        nights = [night for night in self.stored if night.date <= date]
        last_seen = {model: night.date for night in nights for model in self.candidates_of(night)}
        models = tuple(sorted(last_seen))
        found = [
            *self._lone_failures(nights, date),
            *self._breaks(models, date),
            *self.stopped_labels(models, date),
            *self._absences(nights, last_seen, date),
            *self._orders(nights),
        ]
        for regression in self._regressions:
            if regression.model in models and regression.found <= date < (regression.ended or dt.date.max):
                found.append(Reason("regression", (regression.model,), (regression.began.date,)))
        found = [self._under_todays_gate(reason, nights) for reason in found]
        for model in (model for model, start in self.starts.items() if start <= date and model not in last_seen):
            found.append(
                Reason("pending", (model,), detail=f"{model} has a new version, and no night counts for it so far.")
            )
        if not (found or nights):
            found.append(Reason("pending", models, detail="No night counts for the pool so far."))
        return found

    def _under_todays_gate(self, reason: Reason, nights: Sequence[NightSummary]) -> Reason:
        """Ask for a backfill in place of a finding that rests on nights' own verdicts under another gate."""
        if reason.kind not in ("fails alone", "regression"):
            return reason
        changed = {}
        for night in (night for night in nights if night.date >= reason.dates[0]):
            if names := (self._differing(night) & OF_THE_GATE) | (set() if night.in_pool else {"accumulate"}):
                changed[night.date] = names
        if changed.keys().isdisjoint(reason.dates):
            return reason
        names = {name for differing in changed.values() for name in differing}
        return Reason("other settings", reason.models, tuple(changed), " and ".join(sorted(names)))

    def _lone_failures(self, nights: Sequence[NightSummary], date: dt.date) -> Iterator[Reason]:
        """Yield the nights that failed alone: the latest, and any that a run on `date` may have completed.

        Good evidence from many nights must not hide them.
        """
        first = date - dt.timedelta(self.settings.revisit_days) if nights else date
        failed: dict[str, list[dt.date]] = {}
        for night in nights:
            if night.date >= first or night is nights[-1]:
                for model in self.candidates_of(night):
                    if night.verdicts.get(model) == "fail":
                        failed.setdefault(model, []).append(night.date)
        yield from (Reason("fails alone", (model,), tuple(dates)) for model, dates in failed.items())

    def _orders(self, nights: Sequence[NightSummary]) -> Iterator[Reason]:
        """Yield the nights on which the order of the answers may have made a candidate's or the baseline's scores."""
        found: dict[str, dict[dt.date, str]] = {}
        for night in (night for night in nights if night.doubts):
            for model in self.candidates_of(night):
                if doubt := night.doubts.get(model) or night.doubts.get(str(self.settings.baseline)):
                    found.setdefault(model, {})[night.date] = doubt
        yield from (Reason("order", (model,), tuple(days), days[max(days)]) for model, days in found.items())

    def _breaks(self, models: tuple[str, ...], date: dt.date) -> Iterator[Reason]:
        if lost := tuple(day for day in self.lost if day <= date):
            yield Reason("lost", models, lost)
        if damaged := tuple(day for day in self.damaged if day <= date):
            yield Reason("damaged", models, damaged)
        if changed := {day: names for day, names in self._other_settings.items() if day <= date}:
            names = sorted({name for differing in changed.values() for name in differing})
            yield Reason("other settings", models, tuple(changed), " and ".join(names))
        for day, problem in self.problems.items():
            if (self.settings.since or day) <= day <= date:
                yield Reason("bad input", models, (day,), problem)
        if refused := tuple(day for day in self.refused if day <= date and day not in self.problems):
            yield Reason("refused", models, refused)

    def stopped_labels(self, models: tuple[str, ...], date: dt.date) -> Iterator[Reason]:
        """Yield a reason to withhold a pass, if nights have waited longer for labels than `revisit_days`."""
        latest = max((night.date for night in self.stored if night.date <= date), default=None)
        waiting = [day for day in self.pending if (latest or dt.date.min) < day <= date]
        # Labels have stopped once no night within their usual delay has any.
        if waiting and (date - (latest or waiting[0] - dt.timedelta(1))).days > self.settings.revisit_days:
            yield Reason("labels stopped", models, (latest,) if latest else ())

    def _absences(
        self, nights: Sequence[NightSummary], last_seen: Mapping[str, dt.date], date: dt.date
    ) -> Iterator[Reason]:
        """Yield the candidates that the latest night lacks, even if that still waits for its labels."""
        latest = nights[-1].date if nights else dt.date.min
        last_seen, baseline = dict(last_seen), self.settings.baseline
        has_no_candidate = bool(nights) and not last_seen
        for waiting in self.pending.values():
            if latest < waiting.date <= date and baseline in waiting.models:
                latest, has_no_candidate = waiting.date, not last_seen and waiting.models == (baseline,)
                last_seen |= {model: latest for model in waiting.models if model in last_seen}
        if has_no_candidate:
            yield Reason("absent", ())
        for seen in sorted(set(last_seen.values()) - {latest}):
            yield Reason("absent", tuple(model for model in sorted(last_seen) if last_seen[model] == seen), (seen,))

    @cached_property
    def _regressions(self) -> list[Regression]:
        checks = ([check for check in night.checks if self._counts(check.model, night)] for night in self.stored)
        return regressions([night._replace(checks=kept) for night, kept in zip(self.stored, checks, strict=True)])

    def _differing(self, night: NightSummary) -> set[str]:
        today, then = self.settings.chosen, night.settings
        return {name for name in today.keys() | then.keys() if today.get(name) != then.get(name)}

    @cached_property
    def _other_settings(self) -> dict[dt.date, list[str]]:
        """The settings that differ, for each night that today's wouldn't have stored as it is."""
        settings, found = self.settings, {}
        for night in self.stored:
            differing = list(self._differing(night) - APPLIED_ANEW)
            if settings.baseline not in night.models:
                differing.append("baseline")
            if night.coverage is not None and night.coverage < settings.min_label_coverage:
                differing.append("min_label_coverage")
            if differing:
                found[night.date] = differing
        return found


def _gated(settings: SeriesOptions, models: Collection[str]) -> list[str]:
    return sorted((set(settings.models or models) - {settings.baseline, *settings.exclude}) & set(models))
