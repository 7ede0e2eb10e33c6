"""Quick simulations. benchmarks/calibration.py is the full study."""

import numpy as np
import pytest
from scipy import stats

from contest import Contest

RUNS = 120


def test_equal_models_win_no_more_often_than_alpha_allows():
    wins, unadjusted = np.zeros((2, 2), int)
    for seed in range(RUNS):
        contest = Contest.simulate(dict.fromkeys("abcdefgh", 0.75), samples=300, seed=seed)
        pairs = contest.compare(resamples=199, explain=False, workers=1, seed=seed).pairs.partition_by("metric")
        wins += [own["significant"].any() for own in pairs]
        unadjusted += [(own["pvalue"] <= 0.05).any() for own in pairs]
    assert wins.max() <= stats.binom.ppf(0.995, RUNS, 0.05) < unadjusted.min()


@pytest.mark.parametrize("seed", range(3))
def test_macro_f1_intervals_hold_their_estimate_at_1000_classes(seed):
    contest = Contest.simulate({"a": 0.7, "b": 0.68}, samples=5_000, classes=1_000, seed=seed)
    result = contest.compare(metric="macro_f1", explain=False)
    for row in result.leaderboard.to_dicts():
        assert row["ci_low"] + 0.005 < row["estimate"] < row["ci_high"] - 0.005
        assert row["ci_low"] < {"a": 0.7, "b": 0.68}[row["model"]] < row["ci_high"]  # classes alike: the accuracy
    assert not result.warnings


def test_the_percentile_bootstrap_says_so_where_it_misses_its_estimate():
    contest = Contest.simulate({"a": 0.7, "b": 0.68}, samples=10_000, classes=1_000)
    result = contest.compare(metric="macro_f1", interval="bootstrap", explain=False)
    assert (result.leaderboard["ci_high"] < result.leaderboard["estimate"]).all()
    assert any("miss their own estimate" in warning for warning in result.warnings)


def test_holm_on_too_few_resamples_is_flagged():
    contest = Contest.simulate({name: 0.5 + 0.04 * place for place, name in enumerate("abcdefgh")})
    result = contest.compare(metric="macro_f1", adjust="holm", resamples=199)
    assert not result.pairs["significant"].any()
    assert any("--resamples 559" in warning for warning in result.warnings)  # 28 pairs / 0.05 − 1


def test_a_verdict_that_another_seed_changes_is_flagged():
    contests = (Contest.simulate({"a": 0.78, "b": 0.74}, seed=seed) for seed in range(200))
    close = next(
        each
        for each in contests
        if 0.045 < each.compare(metric="macro_f1", resamples=9_999, explain=False).pairs["pvalue"][0] < 0.055
    )
    results = [close.compare(metric="macro_f1", resamples=999, seed=seed, explain=False) for seed in range(10)]
    assert {result.pairs["significant"][0] for result in results} == {True, False}
    for result in results:
        assert result.pairs["seed_sensitive"][0]
        assert any("another --seed" in warning for warning in result.warnings)
    clear = Contest.simulate({"a": 0.8, "b": 0.6}).compare(metric="macro_f1", resamples=999)
    assert not clear.pairs["seed_sensitive"][0]
