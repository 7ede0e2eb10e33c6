"""That each step is handed the right figures, and that a pair's verdict, intervals and gate tell one story."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import discordant
from command import run
from contest import Contest, from_counts, row_of

GATE = {"baseline": "old", "margin": 0.01}


def test_failing_is_adjusted_for_every_gated_metric_and_slice():
    contest = from_counts(800, 20, 45, 100)
    contest.columns["part"] = np.arange(965) // 2 % 4
    assert contest.compare(**GATE).gate["verdict"].to_list() == ["fail"]
    assert contest.compare(**GATE, gate_slice="part").gate["verdict"][0] == "inconclusive"
    margins = dict.fromkeys(["accuracy", "macro_f1", "mcc", "kappa"], 0.01)
    assert contest.compare(baseline="old", margin=margins, metric=list(margins)).gate["verdict"][0] == "inconclusive"


def test_noise_that_the_samples_show_is_not_counted_again_for_the_runs():
    scores = np.random.default_rng(0).normal(size=(2, 40, 200))
    scores += np.array([0, 0.05] * 20)[:, None]
    model, seed, sample = np.indices(scores.shape).reshape(3, -1)
    table = pl.DataFrame({"model": np.array(["a", "b"])[model], "seed": seed, "id": sample, "score": scores.ravel()})
    row = row_of(discordant.compare(table, run_column="seed", resamples=19).pairs)
    # Two-way analysis of variance: the runs' own variance is their mean square less that of the interaction.
    by_run = scores.mean(axis=2)
    residuals = scores - by_run[..., None] - scores.mean(axis=1, keepdims=True) + by_run.mean(axis=1)[:, None, None]
    own = by_run.var(axis=1, ddof=1) - np.sum(residuals**2, axis=(1, 2)) / (39 * 199) / 200
    of_runs, of_samples = np.maximum(own, 0).sum() / 40, stats.sem(np.subtract(*scores.mean(axis=1))) ** 2
    assert of_runs > 0
    assert (row["run_error"] ** 2, row["standard_error"] ** 2) == approx((of_runs, of_runs + of_samples), rel=0.03)


def test_no_adjusted_p_is_below_its_raw_p():
    row = row_of(from_counts(100, 6, 0, 20).compare(metric="accuracy", adjust="romano-wolf", resamples=19).pairs)
    assert row["pvalue_adjusted"] >= row["pvalue"]
    for counts in (100, 14, 5, 20), (100, 9, 4, 20), (100, 20, 10, 20), (100, 3, 1, 20):
        row = row_of(from_counts(*counts).compare(metric="accuracy", adjust="romano-wolf", resamples=99).pairs)
        assert row["pvalue_adjusted"] >= row["pvalue"]


@pytest.mark.parametrize(
    ("only_new", "only_old", "exceeds"),
    [(300, 100, True), (100, 300, True), (20, 20, False), (150, 100, None), (100, 150, None)],
)
def test_a_gap_exceeds_the_margin_in_either_direction(only_new, only_old, exceeds):
    result = from_counts(4_000, only_new, only_old, 600).compare(metric="accuracy", margin=0.01, resamples=19)
    assert result.pairs["exceeds_margin"].to_list() == [exceeds]


def test_the_odds_ratio_has_limits_only_for_independent_samples():
    contest = from_counts(200, 30, 20, 50)
    contest.columns["user"] = np.arange(300) % 60
    for cluster, missing in (None, 0), ("user", 1):
        pairs = contest.compare(metric="accuracy", cluster=cluster).pairs
        assert pairs["odds_ratio"][0] == 1.5
        assert pairs["odds_ratio_low"].null_count() == pairs["odds_ratio_high"].null_count() == missing


@pytest.mark.parametrize(
    "settings",
    [{}, {"interval": "bootstrap"}, {"cluster": "user"}, {"average_over": "part"}, {"test": "mid-p"}],
    ids=str,
)
def test_verdicts_intervals_and_notes_agree(settings):
    contest = Contest.simulate({f"m{place:02}": 0.7 + 0.007 * place for place in range(24)}, samples=150)
    contest.columns |= {"user": np.arange(150) // 10, "part": np.arange(150) < 12}
    result = contest.compare(adjust="none", resamples=199, baseline="m00", margin=0.2, explain=False, **settings)
    pairs = result.pairs
    assert 0 < pairs["significant"].sum() < len(pairs)
    assert not len(pairs.filter("significant", pl.col("ci_low") <= 0, pl.col("ci_high") >= 0))
    assert not len(pairs.filter(~pl.col("significant"), pl.col("simultaneous_low") * pl.col("simultaneous_high") > 0))
    told_apart = pairs.filter("significant", metric="accuracy", model_b="m00")["model_a"]
    assert set(result.gate.filter(note="better")["model"]) <= set(told_apart)


def test_the_gate_calls_a_candidate_better_only_if_the_pair_is_told_apart():
    result = from_counts(800, 45, 29, 100).compare(**GATE)
    assert result.gate["ci_low"][0] > 0 and not result.pairs["significant"][0]
    assert result.gate.select("verdict", "note").rows() == [("pass", None)]


def test_simultaneous_intervals_are_bonferronis():
    scores = np.random.default_rng(0).normal(size=(4, 200)) + np.arange(4)[:, None] / 4
    pairs = discordant.compare(dict(zip("abcd", scores, strict=True)), score_column="score", resamples=19).pairs
    for row, a, b in zip(pairs.to_dicts(), *np.triu_indices(4, 1), strict=True):
        expected = stats.ttest_rel(scores[a], scores[b]).confidence_interval(1 - 0.05 / 6)
        assert (row["simultaneous_low"], row["simultaneous_high"]) == approx(tuple(expected))


def test_a_simultaneous_interval_reaches_zero_where_only_the_exact_test_hesitates():
    row = row_of(from_counts(100, 5, 0, 20).compare(metric="accuracy").pairs)
    assert not row["significant"] and row["simultaneous_low"] == 0 < row["ci_low"]


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_slices_against_a_leader_are_adjusted_for_every_pair_that_might_have_been_picked(metric):
    contest = Contest.simulate({"a": 0.85} | dict.fromkeys("bcdef", 0.72))
    contest.columns["part"] = np.arange(600) % 2
    picked, named = (
        contest.compare(metric=metric, slice="part", baseline=baseline).tables["slices"] for baseline in (None, "a")
    )
    assert picked["pvalue_adjusted"].min() == approx(named["pvalue_adjusted"].min() * 15 / 5)


def scores_pair(folder, design, **columns):
    pl.DataFrame(columns).write_csv(folder / "scores.csv")
    flags = ["--design", design, "--models", "a", "--models", "b", "--out", folder / "out"]
    assert run("scores", folder / "scores.csv", *flags).code == 0
    return row_of(pl.read_parquet(folder / "out" / "pairs.parquet"))


def test_repeats_that_disagree_are_no_win(tmp_path):
    gaps = np.repeat([0.05, -0.05, 0.05, -0.05, 0.002], 2) + np.tile([0.005, -0.005], 5)
    row = scores_pair(tmp_path, "5x2cv", repeat=np.arange(10) // 2, fold=np.arange(10) % 2, a=0.8 + gaps, b=0.8)
    assert row["pvalue"] < 0.05 and row["ci_low"] < 0 < row["ci_high"] and not row["significant"]


def test_wilcoxons_interval_leaves_out_the_ties_that_alone_would_hold_it_at_zero(tmp_path):
    gaps = np.concatenate([np.zeros(20), np.arange(1, 11) / 100])
    row = scores_pair(tmp_path, "datasets", dataset=[f"d{each}" for each in range(30)], a=0.5 + gaps, b=0.5)
    assert row["winner"] == "a" and (row["ci_low"], row["difference"], row["ci_high"]) == approx((0.03, 0.055, 0.08))


def test_a_candidate_rater_s_interval_leans_towards_the_slips_that_it_may_have_been_spared():
    rng = np.random.default_rng(0)
    truth = rng.random(120) < 0.15
    ratings = {name: np.where(truth ^ (rng.random(120) < 0.1), "y", "n") for name in "abcde"}
    ratings["judge"] = np.where(truth ^ (np.arange(120) < 4), "y", "n")
    result = discordant.agreement(ratings, candidate="judge", resamples=999)
    row = row_of(result.coefficients, coefficient="candidate_difference")
    assert row["estimate"] - row["ci_low"] > 1.4 * (row["ci_high"] - row["estimate"])
