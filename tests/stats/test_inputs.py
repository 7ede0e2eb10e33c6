import numpy as np
from pytest import approx

from discordant.stats.paired.inputs import run_variances

A, B = np.array([0]), np.array([1])


def test_only_a_is_where_a_alone_is_right(inputs_of):
    stats = inputs_of([[1, 1, 0], [0, 0, 1]]).counts
    assert np.ravel(stats.table(A, B)).tolist() == [0, 2, 1, 0]
    assert stats.difference(A, B) == approx([1 / 3])


def test_the_wild_scale_of_a_mean_is_that_of_a_sign_flip_test(inputs_of, rng):
    scores = rng.normal(size=(2, 2000)) + np.array([[1], [0]])
    assert inputs_of(scores).influences.wild_scales[0, 1] == approx(
        np.linalg.norm(scores[0] - scores[1]) / 2000, rel=1e-3
    )


def test_runs_split_the_variance_as_a_two_way_anova_does(inputs_of, rng):
    scores = rng.normal(size=(4, 500))
    runs = inputs_of(scores).influences
    observed, from_samples = run_variances(runs.estimates, runs.influence)
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    assert observed == approx(scores.mean(axis=1).var(ddof=1) / 4)
    assert runs.influence.mean(axis=0) == approx((scores.mean(axis=0) - scores.mean()) / 499)
    assert from_samples == approx(np.sum(residuals**2) / (3 * 499) / 2000, rel=3e-3)
    assert run_variances(runs.estimates[:1], runs.influence[:1]) == (0, 0)
