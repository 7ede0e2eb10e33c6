"""Evidence that adds up: each candidate's nights, pooled, and the gate's decision after each of them.

A look measures the checks of `compare` on all the samples so far, so no metric is known here.
"""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from discordant.stats.evidence import WEEK
from discordant.stats.gate import Criterion, Decision, GateOptions, Measured, Measurements, Reason, gate
from discordant.stats.sequential import deviation_between_nights, recent_fall
from discordant.tasks.results.pool import Pool
from discordant.tasks.store.looks import PlannedLook
from discordant.tasks.store.pool_nights import PoolNights


class Track:
    """One check's figures after each of its nights."""

    def __init__(self) -> None:
        self._dates: list[dt.date] = []
        self._figures: list[tuple[float, float, int]] = []  # the gain, its variance, and the samples

    def add(self, date: dt.date, measured: Measured) -> Measured:
        """Note a look, and return it with the evidence of the nights so far."""
        evidence, samples = measured.evidence, measured.basis.samples
        # A night that leaves the metric undefined, or adds nothing to this slice, is no unit of its own.
        if not isnan(evidence.gain) and not (self._figures and samples <= self._figures[-1][2]):
            self._dates.append(date)
            self._figures.append((evidence.gain, evidence.variance, samples))
        if not self._figures:
            return measured._replace(evidence=evidence._replace(nights=1))
        gains, _, sizes = np.transpose(self._figures)
        of_nights = evidence._replace(
            nights=len(gains),
            days=(self._dates[-1] - self._dates[0]).days + 1,
            growth=samples / sizes[0],
            night_deviation=deviation_between_nights(gains, sizes),
        )
        return measured._replace(evidence=of_nights)

    def absence(self, criterion: Criterion, latest: dt.date) -> Iterator[Reason]:
        """Yield a reason to withhold a pass, if the check gained no sample in the week up to the `latest` night."""
        if self._dates and (latest - self._dates[-1]).days >= WEEK:
            yield Reason("absent", (criterion.model,), (self._dates[-1],), criterion=criterion)

    def fall(self, criterion: Criterion) -> Iterator[Reason]:
        """Yield a reason to withhold a pass, if the latest nights are clearly beyond the margin."""
        if self._figures:
            gains, variances, sizes = np.transpose(self._figures)
            if found := recent_fall(gains, variances, sizes, criterion.margin):
                nights, gain = found
                yield Reason("fall", (criterion.model,), tuple(self._dates[-nights:]), criterion=criterion, gain=gain)


class Standings:
    """Each candidate's latest look, with the evidence of its nights."""

    def __init__(self) -> None:
        self._latest: dict[str, Measurements] = {}
        self._seen: dict[str, dt.date] = {}
        self._tracks: dict[Criterion, Track] = {}

    def add(self, date: dt.date, look: Measurements) -> None:
        """Take in one night's look."""
        for model in dict.fromkeys(measured.criterion.model for measured in look.checks):
            of_model = [measured for measured in look.checks if measured.criterion.model == model]
            self._follow_bins(of_model, self._latest.get(model, Measurements()).checks)
            checks = [self._tracks.setdefault(measured.criterion, Track()).add(date, measured) for measured in of_model]
            # The nights are taken to differ as much with the gaps counted as wrong.
            of_nights = {measured.criterion: measured.evidence for measured in checks}
            if_gaps_wrong = [
                measured._replace(evidence=measured.evidence.over_nights_of(of_nights[measured.criterion]))
                for measured in look.if_gaps_wrong
                if measured.criterion in of_nights
            ]
            self._seen[model] = date
            self._latest[model] = replace(look, checks=checks, if_gaps_wrong=if_gaps_wrong)

    def _follow_bins(self, now: Sequence[Measured], before: Sequence[Measured]) -> None:
        """Keep the nights of a numeric column's bins, whose names change as the pool grows."""
        if len(now) == len(before):
            names = {measured.criterion for measured in now}
            for new, old in zip(
                (measured.criterion for measured in now), (measured.criterion for measured in before), strict=True
            ):
                if old not in names and new not in self._tracks and replace(old, slice=new.slice) == new:
                    self._tracks[new] = self._tracks.pop(old)

    def decide(self, options: GateOptions, reasons: Sequence[Reason]) -> Decision:
        """Put each candidate's latest look to the gate, with the `reasons` that withhold a pass and any recent fall."""
        latest = self._latest.values()
        checks = [measured for look in latest for measured in look.checks]
        if_gaps_wrong = [measured for look in latest for measured in look.if_gaps_wrong]
        falls = {
            fall.models: fall
            for measured in checks[::-1]
            for fall in self._tracks[measured.criterion].fall(measured.criterion)
        }
        # A fall that the history has dated, or a night that fails alone, says the same more exactly.
        told = {reason.models for reason in reasons if reason.kind in ("regression", "fails alone")}
        reasons = [*reasons, *(fall for models, fall in falls.items() if models not in told)]
        for criterion in (measured.criterion for measured in checks):
            reasons += self._tracks[criterion].absence(criterion, self._seen[criterion.model])
        dropped = max((look.dropped for look in latest), default=0)
        own_gaps = {model: look.own_gaps[model] for model, look in self._latest.items() if model in look.own_gaps}
        return gate(Measurements(checks, dropped, if_gaps_wrong, own_gaps), options, reasons)


def decide_pool(
    nights: PoolNights, looks: Sequence[tuple[PlannedLook, Measurements]], today: dt.date | None = None
) -> Pool:
    """Decide as of each of the pool's dates, and as of `today`."""
    nightly, by_date, looked = nights.settings, dict[dt.date, list[Measurements]](), dict[dt.date, list[str]]()
    for planned, look in looks:
        by_date.setdefault(planned.date, []).append(look)
        looked.setdefault(planned.date, []).extend(planned.models)
    standings, options = Standings(), GateOptions(nightly.alpha, nightly.on_inconclusive)
    decisions: dict[dt.date, Decision] = {}
    streaks: dict[str, tuple[str, dt.date]] = {}
    for date in sorted({*nights.dates, *filter(None, [today])}) or [dt.date.min]:
        for look in by_date.get(date, ()):
            standings.add(date, look)
        decision = standings.decide(options, nights.reasons(date))
        for model, verdict in decision.candidates.items():
            if model not in streaks or streaks[model][0] != verdict:
                streaks[model] = verdict, date
        decided_on = {model: since for model, (verdict, since) in streaks.items() if verdict != "inconclusive"}
        decisions[date] = replace(decision, decided_on=decided_on)
    starts = {model: nights.start_of(model) for model in streaks}
    return Pool(decisions, looked, nightly.baseline, starts)
