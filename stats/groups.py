"""Groups: the blocks of samples that the jackknife leaves out and the bootstrap draws."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from discordant.stats.arrays import Ints
from discordant.stats.streams import Stream

MAX_GROUPS = 16_384
LARGEST_KEPT_APART = 1_024
DEAL = 2**24


def assign_random_groups(samples: int, seed: int, groups: int = MAX_GROUPS) -> Ints:
    """Each sample's group: its own while there are enough, else one of `groups` that differ in size by one at most."""
    dealt = np.arange(samples, dtype=np.int32)
    if samples > groups:
        dealt %= groups
        np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,))).shuffle(dealt)
    return dealt


def assign_groups_in_parts(samples: int, seed: int, groups: int, parts: Sequence[slice]) -> Stream[Ints]:
    """Assign random groups, repeating the assignment every `DEAL` samples so that memory doesn't grow with them."""

    @lru_cache(maxsize=1)
    def dealt(count: int) -> Ints:
        return assign_random_groups(count, seed, groups)

    def part(rows: slice) -> Ints:
        if groups >= samples:
            return np.arange(rows.start, rows.stop)
        starts = range(rows.start - rows.start % DEAL, rows.stop, DEAL)
        return np.concatenate(
            [dealt(min(DEAL, samples - start))[max(rows.start - start, 0) : rows.stop - start] for start in starts]
        )

    return Stream.of(parts).map(part)


def assign_clusters(sizes: Ints, seed: int, groups: int = MAX_GROUPS) -> Ints:
    """Each cluster's group. Two of the largest clusters in one group would act as one, so they are kept apart."""
    if len(sizes) <= groups:
        return assign_random_groups(len(sizes), seed, groups)
    order = np.argsort(-sizes, kind="stable")
    np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,))).shuffle(order[LARGEST_KEPT_APART:])
    dealt = np.empty(len(sizes), np.int32)
    dealt[order] = np.arange(len(sizes)) % groups
    return dealt
