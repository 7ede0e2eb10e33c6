"""When was a model worse than its baseline? Episodes in a series of nightly comparisons, false with chance α in 90.

Nights on one test set share its luck, in a part that is unknown, so their mean is taken to be no surer than one night.
But the mean of more nights has fewer chances to stray, and so a lower threshold. And luck that is shared cancels
between the nights before and after a fall. `benchmarks/calibration_nights.py` measures the rates.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from discordant.stats.arrays import Bools, Floats, Ints

HORIZON = 90  # nights over which α holds
LONGEST_WINDOW = 30
PRIOR_NIGHTS = 3  # the weight of the nights' standard errors, beside their scatter, in the noise between nights
PLAUSIBLE = 6  # twice the log-likelihood by which another first night may trail the best


@dataclass(frozen=True)
class Episode:
    """Places in the series."""

    began: int
    found: int
    stop: int  # the first night that is no longer part of it
    ended: int | None  # the night on which it was shown to be over
    earliest: int | None  # it may have begun from here to `latest`; None if the nights show no fall
    latest: int


def lone_threshold(alpha: float) -> float:
    """In standard errors, for one night."""
    return float(-ndtri(alpha / (3 * HORIZON)))


def find_episodes(gain: Floats, error: Floats, margin: Floats, alpha: float) -> list[Episode]:
    """`gain` is candidate − baseline, signed so that more is better. It is worse where that is below −`margin`."""
    # A night that repeats the one before, as an unchanged model does, is no new evidence.
    changed = (np.diff(gain) != 0) | (np.diff(error) != 0) | (np.diff(margin) != 0)
    places = np.flatnonzero(np.concatenate([[True], changed]))
    room, error, has_margin = (gain + margin)[places], error[places], bool(margin.any())
    episodes, start = [], 0
    while start < len(room):
        alarm = _first(_Windows(-room[start:], error[start:]).above_zero(alpha))
        if alarm is None:
            break
        found, width = start + alarm[0], alarm[1]
        first_bad = found - width + 1
        later = _Windows(room[first_bad:], error[first_bad:])
        cleared = later.above_zero(alpha) if has_margin else later.recovered(alpha)
        relief = _first(cleared & (later.starts >= width))
        ended = first_bad + relief[0] if relief else None
        stop = first_bad + relief[0] - relief[1] + 1 if relief else len(room)

        since = max(start, found - HORIZON)
        span = slice(since, min(stop, found + LONGEST_WINDOW))
        dated = _date_fall(room[span], error[span], found - since, alpha)
        began, earliest, latest = (since + each for each in dated) if dated else (start, None, found)
        episodes.append(
            Episode(
                int(places[began]),
                int(places[found]),
                int(places[stop]) if stop < len(places) else len(gain),
                None if ended is None else int(places[ended]),
                None if earliest is None else int(places[earliest]),
                int(places[latest]),
            )
        )
        start = stop
    return episodes


class _Windows:
    """Nights × widths: the last few nights up to each one, and the nights before those."""

    def __init__(self, values: Floats, error: Floats) -> None:
        self.widths = np.arange(1, LONGEST_WINDOW + 1)
        stops = np.arange(1, len(values) + 1)[:, None]
        self.exists = stops >= self.widths
        self.starts = np.maximum(stops - self.widths, 0)
        origins = np.maximum(self.starts - HORIZON, 0)
        self.mean = _sums(values, self.starts, stops) / self.widths
        self.error = _sums(error, self.starts, stops) / self.widths
        self.before, self.rise, self.freedom = _contrast(values, error, origins, self.starts, stops)

    def above_zero(self, alpha: float) -> Bools:
        """Beyond doubt over all nights; or beyond the doubt of one look, and risen since the nights before."""
        lasting, lone = -ndtri(alpha / 4), lone_threshold(alpha)
        threshold = np.sqrt(lasting**2 + (lone**2 - lasting**2) / self.widths)
        once = self.mean > -ndtri(alpha) * self.error
        above: Bools = (self.mean > threshold * self.error) | self._risen(once, alpha / (10 * HORIZON))
        return above & self.exists

    def recovered(self, alpha: float) -> Bools:
        """No model can be shown equal to another. But it can have won back half its loss, and look worse no more."""
        near = (self.mean > self.before / 2) & (self.mean > ndtri(alpha) * self.error)
        return self._risen(near & self.exists, alpha / (10 * HORIZON))

    def _risen(self, among: Bools, level: float) -> Bools:
        degrees = np.arange(HORIZON + LONGEST_WINDOW + PRIOR_NIGHTS).clip(1)
        risen: Bools = among & (self.rise > -stdtrit(degrees, level)[self.freedom])
        return risen


def _sums(values: Floats, starts: Ints, stops: Ints) -> Floats:
    totals = np.concatenate([[0], np.cumsum(values)])
    sums: Floats = totals[stops] - totals[starts]
    return sums


def _contrast(values: Floats, error: Floats, origins: Ints, splits: Ints, stops: Ints) -> tuple[Floats, Floats, Ints]:
    """The mean before each split, Student's t of the rise there (0 with no night before), and its freedom."""
    earlier, later = np.maximum(splits - origins, 1), stops - splits
    before, after = _sums(values, origins, splits) / earlier, _sums(values, splits, stops) / later
    scatter = np.maximum(_sums(values**2, origins, stops) - earlier * before**2 - later * after**2, 0)
    freedom = earlier + later - 2 + PRIOR_NIGHTS
    noise = (scatter + PRIOR_NIGHTS * _sums(error**2, origins, stops) / (stops - origins)) / freedom
    spread = np.sqrt(np.maximum(noise, np.finfo(float).tiny) * (1 / earlier + 1 / later))
    return before, np.where(splits > origins, (after - before) / spread, 0), freedom


def _first(holds: Bools) -> tuple[int, int] | None:
    """The first night on which some window holds, and the narrowest such."""
    nights, widths = np.nonzero(holds)
    return (int(nights[0]), int(widths[0]) + 1) if len(nights) else None


def _date_fall(room: Floats, error: Floats, found: int, alpha: float) -> tuple[int, int, int] | None:
    """The likeliest first bad night, and the earliest and latest that are plausible; None if there was no fall."""
    splits = np.arange(1, found + 1)
    if not len(splits):
        return None
    before, rise, freedom = _contrast(room, error, 0 * splits, splits, np.full_like(splits, len(room)))
    best = int(np.argmin(rise))
    # One or two nights say little of the noise between nights, but their own intervals may show them to be good.
    was_good = before[best] > -ndtri(alpha) * error[: splits[best]].mean()
    if rise[best] > ndtri(alpha / len(room)) and not was_good:
        return None
    support = freedom * np.log1p(np.minimum(rise, 0) ** 2 / freedom)
    plausible = splits[support >= support[best] - PLAUSIBLE]
    return int(splits[best]), int(plausible[0]), int(plausible[-1])
