"""The regressions in a series of nights. One night's verdict makes none: among many, some fail by chance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from discordant.configs.nightly import PREVIOUS
from discordant.stats.arrays import Floats
from discordant.stats.episodes import Episode, find_episodes, lone_threshold
from discordant.tasks.results.history import Gap, NightSummary, Regression

Observation = tuple[NightSummary, Gap]


def regressions(nights: Sequence[NightSummary]) -> list[Regression]:
    """Return the regressions, the latest first. A model's that overlap, on several metrics or slices, are one."""
    found = [regression for series in _series(nights) for regression in _regressions_in(series)]
    found.sort(key=lambda regression: (regression.model, regression.began.date, regression.check.slice_by is not None))
    merged: list[Regression] = []
    for regression in found:
        if not merged or merged[-1].model != regression.model or merged[-1].last < regression.began.date:
            merged.append(regression)
        elif regression.last > merged[-1].last:
            merged[-1] = replace(merged[-1], last=regression.last, ended=regression.ended)
    return sorted(merged, key=lambda regression: (-regression.began.date.toordinal(), regression.model))


def _series(nights: Sequence[NightSummary]) -> Iterator[list[Observation]]:
    """Yield each check over time. A change of test set is no break, since each night compares on its own samples."""
    series: dict[object, list[Observation]] = {}
    for night in nights:
        for check in night.checks:
            if check.difference is not None and check.low is not None and check.high is not None:
                key = check.subject, night.baseline, check.margin is None
                series.setdefault(key, []).append((night, check))
    return filter(_may_be_worse, series.values())


def _may_be_worse(series: Sequence[Observation]) -> bool:
    """Apply a quick test that every regression meets, for a history of many short series."""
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
        mean_difference=float(np.mean([gap.difference or 0.0 for _, gap in bad])),
        nights=len(bad),
    )
