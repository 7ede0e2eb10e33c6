"""Ranks, and the ranks that the tests cannot rule out."""

import numpy as np

from discordant.stats.arrays import Floats, Ints


def ranks(signed_estimates: Floats) -> Ints:
    """1 + the number of models with a larger value. Values that differ only by rounding share a rank; NaN is last."""
    signed_estimates = np.where(np.isnan(signed_estimates), -np.inf, signed_estimates)
    better = (signed_estimates[None, :] > signed_estimates[:, None]) & ~np.isclose(
        signed_estimates[None, :], signed_estimates[:, None], rtol=1e-13, atol=0
    )
    counts: Ints = 1 + better.sum(axis=1)
    return counts


def rank_ranges(models: int, winners: Ints, losers: Ints) -> tuple[Ints, Ints]:
    """Each model's best and worst plausible rank, from the significant pairs (Mogstad, Romano, Shaikh and Wilhelm)."""
    return 1 + np.bincount(losers, minlength=models), models - np.bincount(winners, minlength=models)
