"""Adjustment of one family of tests: a metric's pairs, or its focus pairs in every slice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from discordant.stats.adjust import Adjustment, adjust_pvalues, resamples_to_settle, romano_wolf
from discordant.stats.arrays import Floats, ratio
from discordant.tasks.compare.pairing import Pairs


@dataclass(frozen=True)
class WildNull:
    """One subset's wild bootstrap."""

    sums: Floats  # models × resamples
    scales: Floats  # pairs


def adjust_family(
    members: Sequence[dict[str, Any]], nulls: Sequence[WildNull], pairs: Pairs, adjustment: str, alpha: float
) -> list[dict[str, Any]]:
    """For each member's pair columns, those that need the whole family: resampled and adjusted p-values."""
    analytic = "pvalue" in members[0]
    values: dict[str, Any] = {}
    if nulls:
        differences = np.abs(np.concatenate([member["difference"] for member in members]))
        scales = np.concatenate([null.scales for null in nulls])
        observed = np.where(np.isnan(differences), np.nan, ratio(differences, scales, otherwise=0))
        shrink, scratch = ratio(1, scales, otherwise=0), np.empty(nulls[0].sums.shape[1])

        def resampled(hypothesis: int) -> Floats:
            member, pair = divmod(hypothesis, len(pairs))
            sums = nulls[member].sums
            np.abs(np.subtract(sums[pairs.a[pair]], sums[pairs.b[pair]], out=scratch), out=scratch)
            np.multiply(scratch, shrink[hypothesis], out=scratch)
            return scratch

        wild, stepped_down = romano_wolf(observed, resampled)
        if not analytic:
            values |= {"statistic": observed, "pvalue": wild, "log10_pvalue": np.log10(wild)}
    raw = np.concatenate([member["pvalue"] for member in members]) if analytic else wild
    # No adjustment may make a pair look better than its own test does.
    adjusted = (
        np.maximum(stepped_down, raw)
        if adjustment == "romano-wolf"
        else adjust_pvalues(raw, cast(Adjustment, adjustment))
    )
    values |= {"pvalue_adjusted": adjusted, "seed_sensitive": np.zeros(len(raw), bool)}
    if nulls:
        needed = resamples_to_settle(raw, adjusted, alpha, shared_tail=adjustment == "romano-wolf")
        sensitive = needed > len(scratch)
        values |= {
            "seed_sensitive": sensitive,
            "resamples_needed": np.where(sensitive & (needed < 1e15), np.ceil(needed), np.nan),
        }
    parts = {name: np.split(column, len(members)) for name, column in values.items()}
    return [{name: pieces[member] for name, pieces in parts.items()} for member in range(len(members))]
