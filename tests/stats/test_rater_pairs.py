from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score

from discordant.stats.agreement import rater_pairs
from discordant.stats.agreement.rater_pairs import candidate_agreement, mean_pairwise_kappa
from discordant.stats.resampling import multinomial_weights, percentile_interval

GROUP = np.arange(600) % 300


@pytest.fixture
def ratings(rng):
    """Rater 1 is the careless one."""
    careful = rng.random((600, 4)) < [0.8, 0.4, 0.7, 0.8]
    codes = np.where(careful, rng.choice([0, 1, 3], (600, 1)), rng.choice([0, 1, 3], (600, 4)))
    return np.where(rng.random(codes.shape) < 0.2, -1, codes).astype(np.int8)


def naive(ratings, weights):
    def kappa(first, second, *also):
        rows = ratings[(ratings[:, [first, second, *also]] >= 0).all(axis=1)]
        return cohen_kappa_score(rows[:, first], rows[:, second], labels=range(4), weights=weights)

    others = list(combinations([0, 2, 3], 2))
    candidate = np.mean([(kappa(1, a, b), kappa(1, b, a)) for a, b in others])
    among = np.mean([kappa(a, b, 1) for a, b in others])
    return [np.mean([kappa(*pair) for pair in combinations(range(4), 2)]), candidate, among, candidate - among]


def resample(ratings, draws, weights=None):
    both = mean_pairwise_kappa(ratings, GROUP, 300, 4, weights), candidate_agreement(ratings, 1, GROUP, 300, 4, weights)
    return np.vstack([coefficients.resample(draws) for coefficients in both])


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_resamples_match_scikit_learn_on_the_resampled_items(weights, ratings):
    draws = np.vstack([np.ones(300), multinomial_weights(0, 0, 2, 300)]).astype(int)
    expected = [naive(np.repeat(ratings, row[GROUP], axis=0), weights) for row in draws]
    np.testing.assert_allclose(resample(ratings, draws, weights).T, expected, rtol=1e-9)


@pytest.mark.parametrize("weights", [None, "quadratic"])
def test_the_first_order_bootstrap_gives_the_same_estimates_and_nearly_the_same_limits(weights, ratings, monkeypatch):
    draws = np.vstack([np.ones(300), multinomial_weights(0, 0, 2000, 300)])
    exact = resample(ratings, draws, weights)
    monkeypatch.setattr(rater_pairs, "MOST_SUMS", 10_000)
    first_order = resample(ratings, draws, weights)
    assert first_order[:, 0] == approx(exact[:, 0], rel=1e-9)
    assert not np.allclose(first_order, exact)
    np.testing.assert_allclose(percentile_interval(first_order, 0.95), percentile_interval(exact, 0.95), atol=0.005)


def test_pairs_without_a_kappa_are_left_out():
    ratings = np.array([[0, 0, -1, -1], [1, 1, -1, -1], [1, 0, -1, -1], [-1, -1, 1, 1]])
    assert mean_pairwise_kappa(ratings, np.arange(4), 4, 2).estimates == approx([0.4])
    assert np.isnan(mean_pairwise_kappa(ratings[:, 1:], np.arange(4), 4, 2).estimates).all()
    assert np.isnan(candidate_agreement(ratings, 0, np.arange(4), 4, 2).estimates).all()
