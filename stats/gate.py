"""May a candidate ship? A test of non-inferiority, with three verdicts."""

from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Ints, ratio
from discordant.stats.paired.base import PairedMethod
from discordant.stats.power import units_if_identical, units_to_clear


@dataclass(frozen=True)
class GateChecks:
    """One check for each candidate. The interval is of candidate − baseline, at a confidence of 1 − 2α."""

    ci_low: Floats
    ci_high: Floats
    verdict: Array
    better: Bools
    worse: Bools
    close_call: Bools  # within 1% of the interval's width of another verdict
    growth_needed: Floats  # of the samples, to settle an inconclusive check if the gap stays as it is; else NaN


def check_gate(
    method: PairedMethod, candidates: Ints, baselines: Ints, margin: float, alpha: float, checks: int, units: int
) -> GateChecks:
    """Passing needs all of a candidate's `checks` and so no adjustment; failing needs any one, so α is split."""
    sign = method.metric.sign
    low, high = method.gate_interval(candidates, baselines, 1 - 2 * alpha)
    least, most = (low, high) if sign > 0 else (-high, -low)
    strict = method.gate_interval(candidates, baselines, 1 - 2 * alpha / checks)
    surely_at_most = strict[1] if sign > 0 else -strict[0]
    verdict = np.select([least > -margin, surely_at_most < -margin], ["pass", "fail"], "inconclusive")

    gain = sign * method.difference(candidates, baselines)
    room = gain + margin
    reach = np.where(room > 0, gain - least, surely_at_most - gain)
    one_sided = np.where(room > 0, alpha, alpha / checks)
    needed = _growth_to_settle(method, candidates, baselines, room, reach, one_sided, units)
    return GateChecks(
        low,
        high,
        verdict,
        better=least > 0,
        worse=most < 0,
        close_call=np.minimum(np.abs(least + margin), np.abs(surely_at_most + margin)) < 0.01 * (most - least),
        growth_needed=np.where(verdict == "inconclusive", needed, np.nan),
    )


def _growth_to_settle(
    method: PairedMethod, a: Ints, b: Ints, room: Floats, reach: Floats, alpha: Floats, units: int
) -> Floats:
    """The growth at which an interval that now extends `reach` towards the bar, `room` away, would likely clear it."""
    variance, shrinking = method.variance(a, b), method.test_set_variance(a, b)
    allowed = ratio(1, units_to_clear(room, 1, alpha)) - (variance - shrinking)
    growth = ratio(shrinking, np.where(allowed > 1e-20, allowed, np.nan))

    # Models that hardly differ show no variance. Their interval is at its floor, which falls as 1/n at best.
    growth = np.maximum(growth, ratio(reach, np.abs(room)))
    if method.metric.binary:
        growth = np.maximum(growth, units_if_identical(np.abs(room), alpha) / units)
    return growth
