"""Change detection in a series of nightly comparisons: when was a model worse than its baseline?

The rules are our own. They scan moving means of up to 30 nights, with thresholds set by simulation so that the chance
of a false alarm in 90 nights is at most α. `docs/sequential.md` gives the formulas and the measured rates.

Nights on one test set share its sampling error, in a part that is unknown, so their mean is given the standard error of
one night. But long windows have fewer chances to stray, and so a lower threshold. And the shared error cancels in a
two-sample t test of the nights before and after a fall.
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
    """A run of nights on which a model was worse. Each field is a place in the series."""

    began: int
    found: int
    stop: int  # the first night that is no longer part of it
    ended: int | None  # the night on which it was shown to be over
    earliest: int | None  # it may have begun from here to `latest`; None if the nights show no fall
    latest: int


def lone_threshold(alpha: float) -> float:
    """Return the standard errors by which a single night must be worse to raise an alarm."""
    return float(-ndtri(alpha / (3 * HORIZON)))


def find_episodes(gain: Floats, error: Floats, margin: Floats, alpha: float) -> list[Episode]:
    """Return the episodes in which `gain` was below −`margin`.

    `gain` is each night's candidate − baseline, signed so that more is better, and `error` its standard error.
    """
    # A night that repeats the one before, as an unchanged model does, is no new evidence.
    changed = (np.diff(gain) != 0) | (np.diff(error) != 0) | (np.diff(margin) != 0)
    places = np.flatnonzero(np.concatenate([[True], changed]))
    slack, error, has_margin = (gain + margin)[places], error[places], bool(margin.any())
    episodes, start = [], 0
    while start < len(slack):
        alarm = _first(_Windows(-slack[start:], error[start:]).above_zero(alpha))
        if alarm is None:
            break
        found, width = start + alarm[0], alarm[1]
        first_bad = found - width + 1
        later = _Windows(slack[first_bad:], error[first_bad:])
        cleared = later.above_zero(alpha) if has_margin else later.recovered(alpha)
        recovery = _first(cleared & (later.starts >= width))
        ended = first_bad + recovery[0] if recovery else None
        stop = first_bad + recovery[0] - recovery[1] + 1 if recovery else len(slack)

        since = max(start, found - HORIZON)
        nights = slice(since, min(stop, found + LONGEST_WINDOW))
        dated = _date_fall(slack[nights], error[nights], found - since, alpha)
        began, earliest, latest = (since + offset for offset in dated) if dated else (start, None, found)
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
        """Flag the windows whose mean passes the scan's threshold, or passes z(α) and has risen significantly."""
        lasting, lone = -ndtri(alpha / 4), lone_threshold(alpha)
        threshold = np.sqrt(lasting**2 + (lone**2 - lasting**2) / self.widths)
        once = self.mean > -ndtri(alpha) * self.error
        above: Bools = (self.mean > threshold * self.error) | self._risen(once, alpha / (10 * HORIZON))
        return above & self.exists

    def recovered(self, alpha: float) -> Bools:
        """Flag the windows that have risen, won back half the loss, and no longer look worse.

        Without a margin this stands in for equality, which no test can show.
        """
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
    """Return the mean before each split, Student's t of the rise there (0 with no night before), and its freedom."""
    earlier, later = np.maximum(splits - origins, 1), stops - splits
    before, after = _sums(values, origins, splits) / earlier, _sums(values, splits, stops) / later
    scatter = np.maximum(_sums(values**2, origins, stops) - earlier * before**2 - later * after**2, 0)
    freedom = earlier + later - 2 + PRIOR_NIGHTS
    noise = (scatter + PRIOR_NIGHTS * _sums(error**2, origins, stops) / (stops - origins)) / freedom
    spread = np.sqrt(np.maximum(noise, np.finfo(float).tiny) * (1 / earlier + 1 / later))
    return before, np.where(splits > origins, (after - before) / spread, 0), freedom


def _first(holds: Bools) -> tuple[int, int] | None:
    """Return the first night on which some window holds, and the narrowest such."""
    nights, widths = np.nonzero(holds)
    return (int(nights[0]), int(widths[0]) + 1) if len(nights) else None


def _date_fall(slack: Floats, error: Floats, found: int, alpha: float) -> tuple[int, int, int] | None:
    """Return the likeliest first bad night, and the earliest and latest that are plausible; or None without a fall."""
    splits = np.arange(1, found + 1)
    if not len(splits):
        return None
    before, rise, freedom = _contrast(slack, error, 0 * splits, splits, np.full_like(splits, len(slack)))
    best = int(np.argmin(rise))
    # One or two nights say little of the noise between nights, but their own intervals may show them to be good.
    was_good = before[best] > -ndtri(alpha) * error[: splits[best]].mean()
    if rise[best] > ndtri(alpha / len(slack)) and not was_good:
        return None
    support = freedom * np.log1p(np.minimum(rise, 0) ** 2 / freedom)
    plausible = splits[support >= support[best] - PLAUSIBLE]
    return int(splits[best]), int(plausible[0]), int(plausible[-1])
