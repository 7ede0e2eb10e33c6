from math import fsum

import numpy as np
import pytest
from pytest import approx

from discordant.stats.resampling import (
    multinomial_weights,
    paired_percentile_interval,
    percentile_interval,
    sign_flips,
    snap,
)


def raw_words(purpose, shape):
    return np.random.PCG64(np.random.SeedSequence(7, spawn_key=(purpose, 3))).random_raw(shape).tolist()


@pytest.mark.parametrize("groups", [1, 7, 5001, 16_385])
def test_weights_count_draws_made_one_at_a_time(groups):
    expected = np.zeros((4, groups))
    for row, words in enumerate(raw_words(1, (4, (groups + 1) // 2))):
        for half in [half for word in words for half in (word % 2**32, word >> 32)][:groups]:
            expected[row, half * groups >> 32] += 1
    np.testing.assert_equal(multinomial_weights(7, 3, 4, groups), expected)


def test_weights_and_signs_have_the_right_moments():
    weights, signs = multinomial_weights(0, 0, 20_000, 5), sign_flips(0, 0, 20_000, 70)
    assert weights.mean(axis=0) == approx(np.ones(5), abs=0.03)
    assert np.cov(weights.T) == approx(np.eye(5) - 1 / 5, abs=0.04)
    assert set(np.unique(signs)) == {-1, 1}
    assert signs.T.astype(float) @ signs / 20_000 == approx(np.eye(70), abs=0.04)


@pytest.mark.parametrize("draw", [multinomial_weights, sign_flips])
def test_draws_depend_on_seed_and_chunk_but_not_on_how_many_follow(draw):
    first = draw(0, 0, 10, 99)
    np.testing.assert_equal(draw(0, 0, 250, 99)[:10], first)
    assert (draw(1, 0, 10, 99) != first).any() and (draw(0, 1, 10, 99) != first).any()


def test_snapped_sums_are_exact(rng):
    values = rng.lognormal(size=1000)
    snapped, weights = snap(values), multinomial_weights(0, 0, 5, 1000)
    assert snapped == approx(values, abs=1e-10)
    assert (weights @ snapped).tolist() == [fsum(np.repeat(snapped, row.astype(int))) for row in weights]
    assert not snap(np.zeros(3)).any()


def test_percentiles_are_order_statistics_of_the_defined_draws(rng):
    draws = np.tile(np.arange(1.0, 1000), (4, 1))
    draws[1, 199:] = draws[2, 3:] = draws[3] = np.nan
    limits = percentile_interval(rng.permuted(draws, axis=1), 0.95)
    np.testing.assert_equal(limits, ([25, 5, 1, np.nan], [975, 195, 3, np.nan]))


def test_paired_percentiles(rng):
    draws, (a, b) = 1000 + rng.normal(size=(13, 999)), np.triu_indices(13, 1)
    expected = np.quantile(draws[a] - draws[b], [0.05, 0.95], axis=1, method="weibull")
    np.testing.assert_allclose(paired_percentile_interval(draws, a, b, 0.9), expected, rtol=1e-6)


def test_reference_interval(paired_percentile_bootstrap_case, two_models):
    case = paired_percentile_bootstrap_case
    right = two_models(*np.ravel(case.table))
    draws = right @ multinomial_weights(0, 0, 10_000, right.shape[1]).T / right.shape[1]
    limits = paired_percentile_interval(draws, np.array([0]), np.array([1]), case.level)
    assert np.ravel(limits) == approx(case.expected["ci"], abs=1e-6)


@pytest.mark.parametrize("resamples", [1, 2, 3, 19, 20, 399, 1_000])
@pytest.mark.parametrize("confidence_level", [0.51, 0.9, 0.95, 0.999])
def test_partitioning_finds_the_percentiles_that_sorting_does(rng, resamples, confidence_level):
    draws = rng.integers(resamples // 2 + 2, size=(5, resamples)).astype(float)
    outside = max(int(round((resamples + 1) * (1 - confidence_level) / 2, 6)), 1)
    ascending = np.sort(draws, axis=1)
    low, high = percentile_interval(draws, confidence_level)
    assert np.array_equal(low, ascending[:, outside - 1]) and np.array_equal(high, ascending[:, -outside])


@pytest.mark.parametrize("resamples", [19, 39, 199, 1_003, 10_000])
@pytest.mark.parametrize("level", [0.6, 0.9, 0.95, 0.999])
def test_percentiles_are_those_of_a_full_sort(resamples, level):
    rng = np.random.default_rng(resamples)
    rows = [rng.normal(size=resamples), rng.exponential(size=resamples) ** 4, rng.integers(3, size=resamples)]
    draws = np.array([*rows, np.arange(resamples), -np.arange(resamples), np.ones(resamples)])
    outside = max(int(round((resamples + 1) * (1 - level) / 2, 6)), 1)
    ordered = np.sort(draws)
    np.testing.assert_array_equal(percentile_interval(draws, level), [ordered[:, outside - 1], ordered[:, -outside]])
