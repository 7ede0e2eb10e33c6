"""A gate that may be looked at every night, as fresh samples add up: a confidence sequence.

The boundary is Robbins' normal mixture. With N samples so far and a standard error se, the sum N × difference has the
variance V = (N·se)², and at no look does it stray further than √((V + r)·ln((V + r)/(r·a²))), but with chance a.
Any r will do that is fixed early. It tunes where the boundary is tightest.
"""

import math
from dataclasses import dataclass

LONGEST_PLAN = 14  # nights: the boundary is tightest where a decision is expected, but no later than this
TOO_FEW_WIDENING = 10  # of the fixed interval, while the models differ too seldom to estimate V
MOST_NIGHTS = 3_650


@dataclass(frozen=True)
class Look:
    """One check of the gate, on all the samples so far."""

    nights: int
    samples: int
    gain: float  # candidate − baseline, signed so that more is better
    error_below: float  # the standard error, as each limit of the fixed interval implies it
    error_above: float
    too_few: bool  # disagreements

    @property
    def variance(self) -> float:
        return (self.samples * (self.error_below + self.error_above) / 2) ** 2


@dataclass(frozen=True)
class Standing:
    """The interval of the gain, at a confidence of 1 − 2α over all looks together."""

    low: float
    high: float
    verdict: str
    nights_needed: int | None = None  # more, for a verdict, if the gain stays as it is
    kept: bool = False  # whether the limit that decides is an earlier look's


def mixture_boundary(variance: float, tuning: float, level: float) -> float:
    """How far a sum strays at any look, with chance `level` at most. `tuning` is r."""
    return math.sqrt((variance + tuning) * math.log((variance + tuning) / (tuning * level**2)))


def tune(first: Look, margin: float) -> float | None:
    """r, a sixth of V at the expected decision: where equal models are three standard errors from the margin."""
    if first.too_few or not first.variance > 0:
        return None
    growth = 9 * first.variance / (first.samples * margin) ** 2 if margin else math.inf
    return first.variance * max(1, min(growth, LONGEST_PLAN / first.nights)) / 6


def judge(
    look: Look, tuning: float | None, margin: float, alpha: float, checks: int, before: Standing | None = None
) -> Standing:
    """Passing needs all of a candidate's `checks` and so no adjustment; failing needs any one, so α is split.

    Since every look's interval holds, the limit that decided is kept, unless the gain itself has moved past it.
    """

    def reach(error: float, level: float, growth: float = 1) -> float:
        if look.too_few or tuning is None:  # such an interval is at its floor, which falls as 1/N
            return TOO_FEW_WIDENING * math.sqrt(-2 * math.log(level)) * error / growth
        return mixture_boundary((look.samples * error) ** 2 * growth, tuning, level) / (look.samples * growth)

    low, high = look.gain - reach(look.error_below, 2 * alpha), look.gain + reach(look.error_above, 2 * alpha)
    if before and before.verdict == "pass" and low <= -margin and before.low < look.gain:
        return Standing(before.low, high, "pass", kept=True)
    if low > -margin:
        return Standing(low, high, "pass")
    if look.gain + reach(look.error_above, 2 * alpha / checks) < -margin:
        return Standing(low, high, "fail")
    if before and before.verdict == "fail" and look.gain < before.high:
        return Standing(low, min(high, before.high), "fail", kept=True)

    room = look.gain + margin
    error, level = (look.error_below, 2 * alpha) if room > 0 else (look.error_above, 2 * alpha / checks)
    too_soon, enough = 0, MOST_NIGHTS
    if not reach(error, level, 1 + enough / look.nights) < abs(room):
        return Standing(low, high, "inconclusive")
    while enough - too_soon > 1:
        middle = (too_soon + enough) // 2
        if reach(error, level, 1 + middle / look.nights) < abs(room):
            enough = middle
        else:
            too_soon = middle
    return Standing(low, high, "inconclusive", enough)
