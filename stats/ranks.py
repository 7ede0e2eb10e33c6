"""Ranks, and confidence sets for them, which hold jointly if the pairs' tests bound the family-wise error rate.

Source: Mogstad, Romano, Shaikh and Wilhelm (2024), "Inference for ranks with applications to mobility across
neighbourhoods and academic achievement across countries".
"""

import numpy as np

from discordant.stats.arrays import Floats, Ints


def ranks(signed_estimates: Floats) -> Ints:
    """Return 1 + the number of larger values. Those that differ only by rounding share a rank, and NaN is last."""
    signed_estimates = np.where(np.isnan(signed_estimates), -np.inf, signed_estimates)
    better = (signed_estimates[None, :] > signed_estimates[:, None]) & ~np.isclose(
        signed_estimates[None, :], signed_estimates[:, None], rtol=1e-13, atol=0
    )
    counts: Ints = 1 + better.sum(axis=1)
    return counts


def rank_ranges(models: int, winners: Ints, losers: Ints) -> tuple[Ints, Ints]:
    """Return each model's best and worst plausible rank, from the winners and losers of the significant pairs."""
    return 1 + np.bincount(losers, minlength=models), models - np.bincount(winners, minlength=models)
