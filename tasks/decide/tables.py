"""From adjusted p-values to winners, rank ranges and their tables, the same for every kind of test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.arrays import Bools, Floats, Ints
from discordant.stats.ranks import rank_ranges, ranks
from discordant.tasks.decide.pairing import Pairs
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import Schema, build_table, named

ColumnValues = Mapping[str, Any]


def decide(pairs: Pairs, gain: Floats, adjusted: Floats, alpha: float) -> Ints:
    """Return each pair's winner, or -1. `gain` is positive where `a` is better. The adjusted p-value alone decides."""
    return np.where((adjusted <= alpha) & (gain != 0), np.where(gain > 0, pairs.a, pairs.b), -1)


def outdone_models(models: int, pairs: Pairs, gain: Floats, pvalue: Floats, alpha: float) -> Ints:
    """Return the models that are shown not to be the best, from all pairs' two-sided p-values.

    The best is lost only if one of its own comparisons goes against it, so each is one-sided at α/(models − 1).
    """
    winners = decide(pairs, gain, pvalue / 2 * (models - 1), alpha)
    return np.unique((pairs.a + pairs.b - winners)[winners >= 0])


def pairs_table(
    models: Sequence[str], pairs: Pairs, winners: Ints, columns: ColumnValues, schema: Schema = schemas.PAIRS
) -> pl.DataFrame:
    """Return a row for each pair: its `columns`, its models' names and its verdict."""
    names = list(models)
    verdicts = {
        "model_a": named(names, pairs.a),
        "model_b": named(names, pairs.b),
        "significant": winners >= 0,
        "winner": named(names, winners),
    }
    return build_table(schema, {**columns, **verdicts})


def leaderboard_table(
    columns: ColumnValues, signed_estimates: Floats, all_pairs: Pairs | None, winners: Ints, outdone: Ints
) -> pl.DataFrame:
    """Return a row for each model, best first. Rank ranges need `all_pairs`, and an undefined metric has no rank."""
    undefined = np.where(np.isnan(signed_estimates), np.nan, 0)
    ranked: dict[str, Any] = {"rank": ranks(signed_estimates) + undefined}
    if all_pairs is not None:
        won = winners >= 0
        losers = all_pairs.a + all_pairs.b - winners
        low, high = rank_ranges(len(signed_estimates), winners[won], losers[won])
        ranked["rank_low"] = low + undefined
        ranked["rank_high"] = high + undefined
        contenders = _could_be_best(signed_estimates, low == 1, outdone)
        ranked["could_be_best"] = pl.Series(contenders + undefined, nan_to_null=True) == 1
    return build_table(schemas.LEADERBOARD, {**columns, **ranked}).sort("rank", "model", nulls_last=True)


def _could_be_best(signed_estimates: Floats, unbeaten: Bools, outdone: Ints) -> Bools:
    """Return a set that holds the best. It names one model only if the pairs' own tests do, which are stricter."""
    unbeaten = unbeaten & ~np.isnan(signed_estimates)
    contenders = unbeaten.copy()
    contenders[outdone] = False
    if np.count_nonzero(contenders) < 2:
        by_estimate = np.argsort(-signed_estimates, kind="stable")
        contenders[by_estimate[unbeaten[by_estimate]][:2]] = True
    return contenders


def stack_tables(parts: Sequence[Mapping[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    """Return each metric's tables, joined by name."""
    names = dict.fromkeys(name for tables in parts for name in tables)
    return {name: pl.concat(tables[name] for tables in parts if name in tables) for name in names}
