import numpy as np

from discordant.stats.groups import LARGEST_KEPT_APART, assign_clusters, assign_random_groups


def test_few_units_are_each_their_own_group():
    assert (
        assign_random_groups(5, 0).tolist() == assign_clusters(np.array([3, 9, 1, 1, 4]), 0).tolist() == [0, 1, 2, 3, 4]
    )


def test_many_samples_are_dealt_evenly_by_the_seed():
    dealt = assign_random_groups(1003, 0, groups=10)
    assert sorted(np.bincount(dealt)) == [100] * 7 + [101] * 3
    assert (dealt == assign_random_groups(1003, 0, groups=10)).all() and (
        dealt != assign_random_groups(1003, 1, groups=10)
    ).any()


def test_the_largest_clusters_are_kept_apart(rng):
    sizes = rng.permutation(6000)
    dealt = assign_clusters(sizes, 0, groups=2000)
    assert len(set(dealt[sizes >= 6000 - LARGEST_KEPT_APART])) == LARGEST_KEPT_APART
    assert set(np.bincount(dealt)) == {3}
