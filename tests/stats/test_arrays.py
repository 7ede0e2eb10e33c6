"""The fast array idioms against NumPy's plain ones, at sizes on both sides of a batch."""

import numpy as np
import pytest

from discordant.stats.arrays import BATCH, count_keys, sort_order, sorted_by, sum_by_key, take

LENGTHS = [0, 1, 2, 1_000, BATCH + 1, 4 * BATCH + 3]


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("bits", [3, 40, 64])
def test_sort_order_is_a_stable_argsort(rng, length, bits):
    keys = rng.integers(2**bits, size=length, dtype=np.uint64)
    keys[::3] = keys[:1] ^ rng.integers(8, size=len(keys[::3]), dtype=np.uint64)  # apart only in their lowest bits
    assert np.array_equal(sort_order(keys, bits), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize(("bits", "dtype"), [(0, np.int8), (4, np.int8), (8, np.int16), (9, np.int16), (16, np.uint32)])
def test_codes_are_sorted_by_their_keys(rng, length, bits, dtype):
    keys = rng.permutation(length).astype(np.uint64) << bits | rng.integers(2**bits, size=length, dtype=np.uint64)
    keys[::2] |= np.uint64(2**63)
    codes = rng.integers(2**bits, size=length, dtype=dtype)
    assert np.array_equal(codes[np.argsort(keys)], sorted_by(keys, codes, bits))


@pytest.mark.parametrize("length", LENGTHS)
def test_take_and_count_keys(rng, length):
    values, keys, weights = rng.random(50), rng.integers(50, size=length, dtype=np.int16), rng.random(length)
    assert np.array_equal(take(values, keys - 1), values[keys - 1])
    assert np.array_equal(count_keys(keys, 60), np.bincount(keys, minlength=60))
    assert count_keys(keys, 60, weights) == pytest.approx(np.bincount(keys, weights, 60))


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("size", [7, 10**6, 2**60])
def test_sum_by_key(rng, length, size):
    keys, weights = rng.choice(rng.integers(size, size=300), length), rng.random(length)
    expected, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
    distinct, (found, sums) = sum_by_key(keys, size, None, weights)
    assert np.array_equal(distinct, expected) and np.array_equal(found, counts)
    assert sums == pytest.approx(np.bincount(place, weights))
