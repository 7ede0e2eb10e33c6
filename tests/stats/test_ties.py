import numpy as np
from scipy.stats import rankdata

from discordant.stats.ties import midranks, paired_differences


def test_differences_tie_exactly_where_whole_numbers_do(rng):
    right, (a, b) = rng.integers(280, 300, (5, 40)), np.triu_indices(5)
    found, exact = paired_differences(right / 300, a, b), right[a] - right[b]
    np.testing.assert_allclose(found, exact / 300, rtol=1e-12)
    np.testing.assert_equal(midranks(np.abs(found)), rankdata(np.abs(exact), axis=1))


def test_rounding_is_judged_by_each_score_s_own_size():
    scores = np.array([[1e9, 3e-9, 5e-9, 0.1 + 0.2], [1e9, 2e-9, 3e-9, 0.3]])
    np.testing.assert_allclose(paired_differences(scores, np.array([0]), np.array([1])), [[0, 1e-9, 2e-9, 0]])
