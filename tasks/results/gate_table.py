"""A decision's checks as the table `gate`."""

import math
from collections.abc import Collection
from typing import Any

import polars as pl

from discordant.stats.gate import Check, Decision
from discordant.tasks.results import schemas


def check_row(decision: Decision, check: Check) -> dict[str, Any]:
    """Return the columns that a night's gate and a pool's share. A check passes only if nothing withholds that."""
    criterion, (difference, low, high) = check.criterion, check.differences
    withheld = check.verdict == "pass" and decision.reasons_for(criterion.model)
    return {
        "model": criterion.model,
        "baseline": criterion.baseline,
        "metric": criterion.metric,
        "slice_by": criterion.slice_by,
        "slice": criterion.slice,
        "difference": difference,
        "ci_low": low,
        "ci_high": high,
        "confidence_level": check.alpha and 1 - 2 * check.alpha,
        "margin": criterion.margin,
        "verdict": "inconclusive" if withheld else check.verdict,
        "higher_is_better": criterion.sign > 0,
        "n": check.basis.samples or None,
    }


def gate_rows(decision: Decision, seeded: Collection[str] = ()) -> list[dict[str, Any]]:
    """Return a row for each check. `seeded` names the metrics whose checks can move with the seed."""
    # A slice grows with the whole test set, so that is the size to give.
    samples = max((check.basis.samples for check in decision.checks), default=0)
    return [
        check_row(decision, check)
        | {
            "note": check.note,
            "samples_needed": check.growth_needed and math.ceil(check.growth_needed * samples),
            "seed_sensitive": check.close_call and check.criterion.metric in seeded,
        }
        for check in decision.checks
    ]


def gate_table(decision: Decision, seeded: Collection[str] = ()) -> pl.DataFrame:
    """Return the table `gate`."""
    return pl.DataFrame(gate_rows(decision, seeded), schema=schemas.GATE)
