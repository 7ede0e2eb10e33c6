"""The regressions in a series of nights. One night's verdict makes none: among many, some fail by chance."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discordant.configs.nightly import PREVIOUS, pin_of
from discordant.stats.arrays import Floats
from discordant.stats.episodes import Episode, find_episodes, lone_threshold
from discordant.tasks.store.index import Gap, NightSummary

Observation = tuple[NightSummary, Gap]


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


def regressions(nights: Sequence[NightSummary]) -> list[Regression]:
    """The most recent first. Those of one model that overlap, on several metrics or slices, are one."""
    found = [regression for series in _series(nights) for regression in _regressions_in(series)]
    found.sort(key=lambda each: (each.model, each.began.date, each.check.slice_by is not None))
    merged: list[Regression] = []
    for each in found:
        if not merged or merged[-1].model != each.model or merged[-1].last < each.began.date:
            merged.append(each)
        elif each.last > merged[-1].last:
            merged[-1] = replace(merged[-1], last=each.last, ended=each.ended)
    return sorted(merged, key=lambda each: (-each.began.date.toordinal(), each.model))


def _series(nights: Sequence[NightSummary]) -> Iterator[list[Observation]]:
    """Each check over time. A change of test set is no break, since each night compares on its own samples."""
    series: dict[object, list[Observation]] = {}
    for night in nights:
        for check in night.checks:
            if check.difference is not None and check.low is not None and check.high is not None:
                key = check.subject, night.baseline, check.margin is None
                series.setdefault(key, []).append((night, check))
    return filter(_may_be_worse, series.values())


def _may_be_worse(series: Sequence[Observation]) -> bool:
    """A quick test that every regression meets, for a history of many short series."""
    least = 1.0 if len(series) > 1 else lone_threshold(series[0][0].alpha)
    for _, check in series:
        room = check.gain + (check.margin or 0)
        if room < 0 and (errors := check.errors()) and room < -least * errors[1]:
            return True
    return False


def _regressions_in(series: Sequence[Observation]) -> Iterator[Regression]:
    gain = np.array([check.gain for _, check in series])
    margin = np.array([check.margin or 0.0 for _, check in series])
    errors: Floats = np.array([check.errors() for _, check in series])
    error: Floats = np.where(gain + margin > 0, errors[:, 0], errors[:, 1])  # on the side that faces the margin
    alpha = min(night.alpha / len(night.checks) for night, _ in series)
    if series[0][0].baseline == PREVIOUS:
        # Each fall stands alone and has no known end: to pass is only not to fall further.
        for place in np.flatnonzero(gain + margin < -lone_threshold(alpha) * error).tolist():
            night, check = series[place]
            yield Regression(check, night, night.date, None, None, night.date, None, check.difference or 0.0, 1)
    else:
        yield from (_regression(series, episode) for episode in find_episodes(gain, error, margin, alpha))


def _regression(series: Sequence[Observation], episode: Episode) -> Regression:
    dates = [night.date for night, _ in series]
    began, check = series[episode.began]
    bad = series[episode.began : episode.stop]
    before, doubt = None, None
    if episode.earliest is not None:
        before = series[episode.began - 1][0]
        doubt = (dates[episode.earliest], dates[episode.latest]) if episode.earliest < episode.latest else None
    return Regression(
        check=check,
        began=began,
        found=dates[episode.found],
        before=before,
        doubt=doubt,
        last=bad[-1][0].date,
        ended=None if episode.ended is None else dates[episode.ended],
        mean_difference=float(np.mean([each.difference or 0.0 for _, each in bad])),
        nights=len(bad),
    )


def pinned_night(regression: Regression, nights: Sequence[NightSummary]) -> NightSummary | None:
    """For a model that is held against its own earlier self, that night: it was a good one."""
    pin = pin_of(regression.began.baseline)
    if not pin or pin.model != regression.model or pin.date >= regression.began.date:
        return None
    return next((night for night in nights if night.date == pin.date), None)


def candidates_seen(nights: Sequence[NightSummary], test_set: str) -> tuple[int, int]:
    """How many different candidates were scored on a test set, and on how many nights. An unchanged model is one."""
    own = [night for night in nights if night.test_set == test_set]
    return len({digest for night in own for model, digest in night.models.items() if model != night.baseline}), len(own)
