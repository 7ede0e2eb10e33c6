import numpy as np
import pytest

from discordant.stats.pair_counts import count_both, count_differing, count_unequal, pack, pack_codes, squared_distances


@pytest.mark.parametrize("samples", [0, 1, 63, 64, 65, 1000])
def test_count_both(samples, rng):
    flags = rng.random((4, samples)) < 0.7
    np.testing.assert_equal(count_both(np.stack([pack(row) for row in flags])), flags.astype(int) @ flags.T)


@pytest.mark.parametrize(
    ("values", "dtype", "bits"),
    [
        ([0], "i1", 0),
        ([0, 1, 2, 4], "u1", 3),
        ([-1, 127, 0], "i1", 8),
        ([0, 256, 999], "i2", 10),
        ([1, 65537], "i4", 17),
    ],
)
def test_count_unequal(values, dtype, bits, rng):
    codes = rng.choice(values, (4, 130)).astype(dtype)
    planes = np.stack([pack_codes(row, bits) for row in codes])
    np.testing.assert_equal(count_unequal(planes), (codes[:, None] != codes).sum(axis=2))


def test_squared_distances_keep_their_digits_for_near_twins(rng):
    values = rng.normal(size=(4, 200))
    values[1], values[2] = values[0], values[0] + 1e-9 * values[2]
    np.testing.assert_allclose(squared_distances(values), ((values[:, None] - values) ** 2).sum(axis=2), rtol=1e-9)


def test_count_differing(rng):
    values = rng.random((100, 400)) < rng.random((100, 1)) / 10
    a, b = np.triu_indices(100)
    np.testing.assert_equal(count_differing(values, a, b, 25), np.minimum((values[a] != values[b]).sum(axis=1), 25))
