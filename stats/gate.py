"""May a candidate ship? A test of non-inferiority, with three verdicts."""

from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Ints
from discordant.stats.methods import Jackknife, RepeatedRuns
from discordant.stats.power import units_if_identical, units_to_clear


@dataclass(frozen=True)
class GateChecks:
    """One check for each candidate. The interval is of candidate − baseline, at a confidence of 1 − 2α."""

    ci_low: Floats
    ci_high: Floats
    verdict: Array
    better: Bools
    worse: Bools
    close_call: Bools  # within 2% of the interval's width of another verdict
    samples_needed: Floats  # to settle an inconclusive check, if the gap stays as it is; else NaN


def check_gate(
    method: Jackknife, candidates: Ints, baselines: Ints, margin: float, alpha: float, checks: int
) -> GateChecks:
    """Passing needs all of a candidate's `checks` and so no adjustment; failing needs any one, so α is split."""
    evidence, sign = method.evidence, method.evidence.metric.sign
    low, high = method.interval(candidates, baselines, 1 - 2 * alpha)
    least, most = (low, high) if sign > 0 else (-high, -low)
    strict = method.interval(candidates, baselines, 1 - 2 * alpha / checks)
    surely_at_most = strict[1] if sign > 0 else -strict[0]
    verdict = np.select([least > -margin, surely_at_most < -margin], ["pass", "fail"], "inconclusive")

    room = sign * evidence.difference(candidates, baselines) + margin
    variance = method.variance(candidates, baselines)
    # More samples shrink only the test set's share of the noise.
    fixed = variance - evidence.jackknife_distances[candidates, baselines] if isinstance(method, RepeatedRuns) else 0.0
    level = np.where(room > 0, 0, 1)
    scale = np.array([units_to_clear(1, 1, alpha), units_to_clear(1, 1, alpha / checks)])[level]
    allowed = room**2 / scale - fixed
    units = np.divide(
        evidence.units * (variance - fixed), allowed, out=np.full(len(room), np.nan), where=allowed > 1e-20
    )
    if evidence.metric.percent:
        units = np.maximum(units, units_if_identical(np.abs(room), alpha))
    needed = np.ceil(units * evidence.samples / evidence.units)
    # Where an estimate says that the test set is already large enough, the interval's own width is the better guide.
    by_width = np.ceil(evidence.samples * np.divide(most - least, 2 * np.abs(room), out=units * 0, where=room != 0))
    needed = np.where(needed > evidence.samples, needed, np.maximum(by_width, 1.25 * evidence.samples))
    return GateChecks(
        low,
        high,
        verdict,
        better=least > 0,
        worse=most < 0,
        close_call=np.minimum(np.abs(least + margin), np.abs(surely_at_most + margin)) < 0.01 * (most - least),
        samples_needed=np.where(verdict == "inconclusive", needed, np.nan),
    )
