"""Ranks, and the ranks that the tests cannot rule out."""

import numpy as np

from discordant.stats.arrays import Floats, Ints


def ranks(merit: Floats) -> Ints:
    """1 + the number of models with more merit. Values that differ only by rounding share a rank; NaN is last."""
    merit = np.where(np.isnan(merit), -np.inf, merit)
    better = (merit[None, :] > merit[:, None]) & ~np.isclose(merit[None, :], merit[:, None], rtol=1e-13, atol=0)
    counts: Ints = 1 + better.sum(axis=1)
    return counts


def rank_ranges(models: int, winners: Ints, losers: Ints) -> tuple[Ints, Ints]:
    """Each model's best and worst plausible rank, from the significant pairs (Mogstad, Romano, Shaikh and Wilhelm)."""
    return 1 + np.bincount(losers, minlength=models), models - np.bincount(winners, minlength=models)
