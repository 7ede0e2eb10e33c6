"""A grid of models, such as each model with each prompt: its levels and interactions as means of its cells.

Each is a weighted mean of the cells, and so has that mean of their influences. The jackknife then compares two such
means as it does two models. The levels are taken as given, not as a sample of all prompts or models.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from discordant.stats.arrays import Bools, Floats, Ints, floats, ratio
from discordant.stats.paired.inputs import Influences, RunSpread


@dataclass(frozen=True)
class GridContrasts:
    """Differences of means over cells."""

    means: Floats  # means × cells: the weights
    a: Ints
    b: Ints
    places: Sequence[tuple[int, ...]]  # of each difference: its factors and levels


def level_contrasts(levels: Ints) -> GridContrasts:
    """Return each two levels of each factor, placed as (factor, level, other level). `levels` is factors × cells."""
    means, pairs, places = list[Floats](), [], []
    for factor, codes in enumerate(levels):
        for first, second in combinations(range(codes.max() + 1), 2):
            pairs.append((len(means) + first, len(means) + second))
            places.append((factor, first, second))
        means += [_mean(codes == level) for level in range(codes.max() + 1)]
    a, b = np.array(pairs, int).reshape(-1, 2).T
    return GridContrasts(floats(means), a, b, places)


def interaction_contrasts(levels: Ints) -> GridContrasts:
    """Return half of how much more each level gains over its others with a level of another factor than without it.

    They are placed as (factor, level, other factor, its level). Of a factor's two levels, one would mirror the other.
    """
    means, places = [], []
    distinct = [range(count if count > 2 else count - 1) for count in levels.max(axis=1) + 1]
    for factor, other in combinations(range(len(levels)), 2):
        for level in distinct[factor]:
            for other_level in distinct[other]:
                has, has_other = levels[factor] == level, levels[other] == other_level
                means.append((_mean(has & has_other) + _mean(~has & ~has_other)) / 2)
                means.append((_mean(has & ~has_other) + _mean(~has & has_other)) / 2)
                places.append((factor, level, other, other_level))
    return GridContrasts(floats(means), np.arange(0, len(means), 2), np.arange(1, len(means), 2), places)


def _mean(cells: Bools) -> Floats:
    return cells / np.count_nonzero(cells)


def mean_influences(influences: Influences, means: Floats) -> Influences:
    """Return the influences on some `means` over the models. A sample that counts much for one counts so for all."""
    return replace(
        influences,
        estimates=means @ influences.estimates,
        influence=means @ influences.influence,
        outcome_hashes=(means > 0) @ influences.outcome_hashes,
        leverage=None,
        steps=means @ influences.of_models(influences.steps),
        rarest_size=float(np.min(influences.rarest_size)),
        rarest_hits=means @ influences.of_models(influences.rarest_hits),
        biases=0.0,
        unseen_variances=means @ influences.of_models(influences.unseen_variances),
    )


def mean_run_spread(spread: RunSpread, means: Floats) -> RunSpread:
    """Return the variance between runs of some `means` over the models, whose runs are independent of each other's."""
    observed = means**2 @ spread.observed
    terms = means**4 @ (spread.observed**2 / np.maximum(spread.runs - 1, 1))
    runs = 1 + np.floor(ratio(observed**2, terms, otherwise=0) + 1e-9)  # Satterthwaite
    return RunSpread(runs.astype(int), observed, observed - means**2 @ spread.added)
