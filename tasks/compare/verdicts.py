"""From adjusted p-values to winners and rank ranges, the same for every kind of test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.arrays import Floats, Ints
from discordant.stats.ranks import rank_ranges, ranks
from discordant.tasks.compare.pairing import Pairs
from discordant.tasks.results.schemas import named


def decide(pairs: Pairs, gain: Floats, adjusted: Floats, alpha: float) -> Ints:
    """Each pair's winner, or -1. `gain` is positive where `a` is the better. The adjusted p-value alone decides."""
    return np.where((adjusted <= alpha) & (gain != 0), np.where(gain > 0, pairs.a, pairs.b), -1)


def verdict_columns(models: Sequence[str], pairs: Pairs, adjusted: Floats, winners: Ints) -> dict[str, Any]:
    names = list(models)
    return {
        "model_a": named(names, pairs.a),
        "model_b": named(names, pairs.b),
        "pvalue_adjusted": adjusted,
        "significant": winners >= 0,
        "winner": named(names, winners),
    }


def rank_columns(signed_estimate: Floats, pairs: Pairs, winners: Ints) -> dict[str, Any]:
    """Ranks, and their ranges if all pairs were tested. A model whose metric is undefined has none."""
    undefined = np.where(np.isnan(signed_estimate), np.nan, 0)
    values: dict[str, Any] = {"rank": ranks(signed_estimate) + undefined}
    if len(pairs) == len(signed_estimate) * (len(signed_estimate) - 1) // 2:
        won = winners >= 0
        low, high = rank_ranges(len(signed_estimate), winners[won], (pairs.a + pairs.b - winners)[won])
        best = pl.Series(low + undefined, nan_to_null=True) == 1
        values |= {"rank_low": low + undefined, "rank_high": high + undefined, "could_be_best": best}
    return values


def margin_column(low: Floats, high: Floats, margin: float | None) -> pl.Series | None:
    """True where the whole interval is beyond the margin, false where it is all within it, else null."""
    if margin is None:
        return None
    beyond, within = (low > margin) | (high < -margin), (low > -margin) & (high < margin)
    return pl.Series(np.select([beyond, within], [1.0, 0.0], np.nan), nan_to_null=True) == 1
