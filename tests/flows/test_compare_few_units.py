"""Rare classes, small tasks, thin slices and heavy weights: intervals that allow for them, and warnings where due."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import optimize, special, stats
from statsmodels.stats.proportion import proportion_confint

import discordant
from contest import Contest, row_of

FAULTS = Path(__file__).parents[1] / "faults"
GATE = {"baseline": "old", "margin": 0.02}


def said(result):
    return " ".join(result.warnings)


def rare_positives(positives, missed_by_new=0, samples=2_000, **columns):
    """Both models err on a tenth of the negatives, and on different ones."""
    rows = np.arange(samples)
    truth = (rows < positives).astype(int)
    old = np.where(rows >= samples - samples // 10, 1, truth)
    new = np.where((rows >= positives) & (rows < positives + samples // 10), 1, truth * (rows >= missed_by_new))
    return Contest(truth, {"new": new, "old": old}, columns)


def ranked(positives, auc=(0.9, 0.85), seed=0, **settings):
    rng, truth = np.random.default_rng(seed), (np.arange(1_000) < positives).astype(int)
    scores = rng.normal(size=(2, 1_000)) + np.sqrt(2) * special.ndtri(auc)[:, None] * truth
    models = dict(zip(("new", "old"), special.expit(scores), strict=True))
    settings = {"metric": "roc_auc", "resamples": 199, "explain": False} | settings
    return discordant.compare(models, truth, **settings)


def scored(new, old, resamples=199, **settings):
    return discordant.compare(
        {"new": new * 1.0, "old": old * 1.0}, score_column="score", resamples=resamples, **settings
    )


@pytest.mark.parametrize("metric", ["balanced_accuracy", "recall"])
def test_no_slip_on_30_positives_proves_no_more_than_30_samples_can(metric):
    result = rare_positives(30).compare(metric=metric, positive=1, **GATE)
    unseen = 1.645**2 / 30 / (2 if metric == "balanced_accuracy" else 1)  # Tango's limit for no disagreement
    assert row_of(result.gate)["verdict"] == "inconclusive"
    assert row_of(result.gate)["ci_low"] == approx(-unseen, rel=0.1)
    assert row_of(result.pairs)["ci_low"] < -unseen
    assert rare_positives(400).compare(metric=metric, positive=1, **GATE).gate["verdict"][0] == "pass"


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "recall_at_fpr@0.01"])
def test_eight_positives_ranked_perfectly_rule_out_little(metric):
    result = ranked(8, auc=(1 - 1e-12,) * 2, metric=metric, **GATE)
    assert result.gate["verdict"][0] == "inconclusive"
    assert result.leaderboard["ci_low"].max() < 0.9
    assert result.gate["ci_low"][0] == approx(0.05 ** (1 / 8) - 1, abs=0.01)  # Clopper and Pearson's, for 8 of 8
    assert not result.warnings and "has 8 samples" in result.run["metrics"][0]["note"]


def test_a_model_that_flags_nothing_has_an_unknown_precision():
    truth = (np.arange(500) < 50).astype(int)
    result = Contest(truth, {"new": truth * 0, "old": truth}).compare(metric="precision", positive=1)
    assert row_of(result.leaderboard, model="new")["ci_high"] > 0.5


@pytest.mark.parametrize(("positives", "auc"), [(20, 0.9), (49, 0.9), (100, 0.995)])
def test_auc_reaches_newcombes_limits_and_needs_no_warning(positives, auc):
    result = ranked(positives, auc=(auc, 0.8))
    row, size = row_of(result.leaderboard, model="new"), 1_000 / 2 - 1

    def beyond(value):
        variance = value * (1 - value) * (1 + size * ((1 - value) / (2 - value) + value / (1 + value)))
        return abs(row["estimate"] - value) - 1.959964 * np.sqrt(variance / (positives * (1_000 - positives)))

    assert row["ci_low"] <= optimize.brentq(beyond, 0.01, row["estimate"]) + 1e-6
    assert row["ci_high"] >= optimize.brentq(beyond, row["estimate"], 1) - 1e-6
    assert not result.warnings


@pytest.mark.parametrize("other", ["right or wrong", "partial credit"])
def test_a_small_task_counts_as_few_samples_as_it_has(other):
    rng, task = np.random.default_rng(0), np.repeat(["small", "large"], [30, 2_000])
    new, old = rng.random((2, 2_030)) if other == "partial credit" else rng.random((2, 2_030)) < 0.8
    new[:30] = old[:30] = 1
    row = row_of(scored(new, old, average_over=task).pairs)
    assert row["ci_high"] - row["difference"] == approx(1.96**2 / 60, rel=0.15)


@pytest.mark.parametrize(
    ("file", "settings", "ahead"),
    [
        ("small-task.csv", {"average_over": "task"}, True),
        ("rare-class.csv", {"models": ["a", "b"], "metric": "macro_f1"}, False),  # the gap is 1.8 standard errors
    ],
)
def test_heavy_samples_on_which_models_agree_widen_only_the_gate(file, settings, ahead):
    result = discordant.compare(FAULTS / file, baseline="b", margin=0.01, resamples=999, **settings)
    row = row_of(result.pairs)
    assert row["ci_high"] - row["ci_low"] < 7 * row["standard_error"]
    assert (row["ci_low"] > 0) == row["significant"] == ahead
    assert result.gate["verdict"][0] == "inconclusive"
    assert "could outweigh all the rest" in result.run["verdict_warnings"][0]


def test_a_small_class_widens_the_interval_of_its_slice_and_its_task():
    rows = np.arange(2_000)
    contest = rare_positives(100, part=np.where((rows < 12) | (rows % 2 * rows > 100), "thin", "rest"))
    sliced, averaged = (contest.compare(metric="balanced_accuracy", **{by: "part"}) for by in ("slice", "average_over"))
    unseen = 1 - proportion_confint(12, 12, method="wilson")[0]  # of the recall on 12 positives
    thin, mean = (
        row_of(sliced.tables["slice_metrics"], slice="thin", model="new"),
        row_of(averaged.leaderboard, model="new"),
    )
    assert thin["estimate"] - thin["ci_low"] > unseen / 2 and mean["estimate"] - mean["ci_low"] > unseen / 4
    assert not sliced.warnings and not averaged.warnings


def test_a_slice_of_three_clusters_gets_their_degrees_of_freedom():
    (new, old), rows = np.random.default_rng(0).normal(size=(2, 1_000)), np.arange(1_000)
    part, error = np.where(rows < 15, "thin", "rest"), stats.sem((new - old)[:15].reshape(3, 5).mean(axis=1))
    sliced, averaged = (scored(new, old, cluster=rows // 5, **{by: part}) for by in ("slice", "average_over"))
    thin, mean = row_of(sliced.tables["slices"], slice="thin"), row_of(averaged.pairs)
    assert thin["ci_high"] - thin["ci_low"] >= 0.999 * 2 * stats.t.ppf(0.975, 2) * error
    assert mean["ci_high"] - mean["ci_low"] >= 0.999 * stats.t.ppf(0.975, 2) * error
    assert not sliced.warnings and not averaged.warnings


def test_an_interval_holds_its_rate_where_one_weight_dominates():
    rng, weights = np.random.default_rng(0), np.where(np.arange(500) == 0, 100, 1)
    results = [scored(*rng.normal(size=(2, 500)), 19, weight=weights, explain=False) for _ in range(40)]
    missed = sum(not each.pairs["ci_low"][0] < 0 < each.pairs["ci_high"][0] for each in results)
    assert missed <= stats.binom.ppf(0.95, 40, 0.05)
    assert not any("weights" in said(each) for each in results)


def test_tasks_on_different_scales_are_warned_of_beside_the_verdict():
    task, (new, old) = np.repeat(["bleu", "exact"], 200), np.random.default_rng(0).random((2, 400))
    scale = np.where(task == "bleu", 100, 1)
    [warning] = scored(new * scale, old * scale, average_over=task).run["verdict_warnings"]
    assert "very different scales" in warning and warning.index("bleu") < warning.index("exact")
    assert not scored(new * 100, old * 100, average_over=task).run["verdict_warnings"]


def test_a_long_tail_stretches_the_interval_and_a_constant_gap_does_not():
    new, old = np.random.default_rng(0).normal(size=(2, 300))
    assert not (skewed := scored(np.exp(1.5 * new), old)).warnings
    plain = stats.ttest_rel(np.exp(1.5 * new), old).confidence_interval()
    assert skewed.pairs["ci_high"][0] > plain.high + 0.1
    assert not scored(new, old).warnings
    assert scored(new + 0.3, new).pairs.select("ci_low", "ci_high").row(0) == approx((0.3, 0.3))


def test_a_skewed_win_keeps_its_textbook_p_but_must_survive_the_skew():
    gaps = np.where(np.arange(400) < 4, -10.0, 0.21) + np.tile([-0.01, 0.01], 200)
    row = row_of(scored(gaps, gaps * 0).pairs)
    assert row["pvalue"] == approx(stats.ttest_1samp(gaps, 0).pvalue) and row["pvalue"] < 0.05
    assert row["ci_low"] < 0 and not row["significant"]


def test_the_skew_is_allowed_for_before_the_adjustment():
    gaps = np.where(np.arange(400) < 4, -10.0, 0.28) + np.tile([-0.01, 0.01], 200)
    others = {f"other-{number}": np.tile([-1.0, 1.0], 200) * (number + 1) for number in range(5)}
    result = discordant.compare(
        {"new": gaps, "old": gaps * 0} | others, score_column="score", baseline="old", resamples=19
    )
    row = row_of(result.pairs, model_a="new", model_b="old")
    assert row["ci_low"] > 0 and 21 * row["pvalue"] < 0.05 < row["pvalue_adjusted"]


def test_a_model_s_interval_reaches_past_the_bias_of_many_small_classes():
    result = Contest.simulate({"a": 0.7, "b": 0.68}, samples=5_000, classes=1_000).compare(metric="macro_f1")
    row = row_of(result.leaderboard, model="a")
    assert row["estimate"] + 0.02 < 0.7 < row["ci_high"]  # with classes alike, the true macro-F1 is the accuracy
    assert not result.warnings


def test_the_bootstrap_is_warned_of_only_where_few_samples_carry_the_noise():
    for accuracy, warned in (0.99, True), (0.7, False):
        contest = Contest.simulate({"a": accuracy, "b": 0.6}, samples=300)
        assert ("Leave out --interval" in said(contest.compare(metric="accuracy", interval="bootstrap"))) == warned


def test_uneven_weights_count_as_their_effective_number():
    truth, weights = np.ones(1_000, int), np.where(np.arange(1_000) < 50, 1.0, 1e-6)
    truth[-1] = 0
    result = discordant.compare({"a": truth, "b": truth}, pl.Series(truth), weight=weights, metric="accuracy")
    assert result.leaderboard["ci_low"][0] == approx(50 / (50 + 1.96**2), abs=0.01)  # Wilson's, for 50 of 50


def test_the_bias_of_a_mean_over_tasks_is_the_mean_of_theirs():
    contest = Contest.simulate({"a": 0.7, "b": 0.68}, samples=2_000, classes=10)
    contest.columns["task"] = np.arange(2_000) % 40
    row = row_of(contest.compare(metric="macro_f1", average_over="task").leaderboard, model="a")
    assert 1.5 < (row["ci_high"] - row["estimate"]) / (row["estimate"] - row["ci_low"]) < 3


def test_a_tiny_task_leaves_a_pair_few_degrees_of_freedom():
    new, old = np.random.default_rng(0).normal(size=(2, 505))
    row = row_of(scored(new, old, average_over=np.repeat(["tiny", "large"], [5, 500])).pairs)
    assert row["ci_high"] - row["difference"] == approx(stats.t.ppf(0.975, 4) * row["standard_error"], rel=0.02)


def test_a_few_slips_on_positives_count_as_one_more_in_the_interval_and_in_the_test():
    contest = rare_positives(40, missed_by_new=6)
    row = row_of(contest.compare(metric="recall", positive=1).pairs)
    error = np.sqrt(row["standard_error"] ** 2 + (1 - 6 * 34 / 40 / 25) / 40**2)
    assert row["ci_high"] - row["difference"] == approx(1.96 * error, rel=0.01)
    assert row["statistic"] == approx(-row["difference"] / error, rel=0.03)


def test_heavy_samples_on_which_models_agree_allow_a_fail_but_no_pass():
    result = discordant.compare(FAULTS / "small-task.csv", average_over="task", baseline="a", margin=0.001)
    row = row_of(result.gate)
    assert result.pairs["winner"][0] == "a" and row["verdict"] == "fail"
    assert row["ci_low"] == approx((0.05 ** (1 / 10) - 1) / 2, abs=0.005)  # one task of two has 10 samples
    assert "but a pass of the gate doesn't" in result.run["verdict_warnings"][0]


def test_a_gate_on_auc_allows_for_positives_that_fail_unseen():
    truth = (np.arange(1_000) < 100).astype(int)
    scores = special.expit(np.random.default_rng(0).normal(size=1_000) + 2 * truth)
    models = {"new": scores, "old": scores * (1 - 0.01 * np.sin(np.arange(1_000)) ** 2)}
    result = discordant.compare(models, truth, metric="roc_auc", **GATE)
    row = row_of(result.gate)
    assert row["ci_low"] - row["difference"] == approx(0.05 ** (1 / 100) - 1, rel=0.01)
    assert row["verdict"] == "inconclusive"


@pytest.mark.parametrize("scale", [1, 5], ids=["right or wrong", "ratings"])
def test_winning_both_samples_of_a_task_of_two_proves_nothing(scale):
    new, old = np.random.default_rng(0).random((2, 502)) < [[0.6], [0.7]]
    new[:2], old[:2] = True, False
    result = scored(scale * new, scale * old, average_over=np.repeat(["tiny", "large"], [2, 500]))
    assert not result.pairs["significant"][0] and result.pairs["ci_low"][0] < 0
    assert not result.warnings


def test_catching_both_of_two_positives_proves_little():
    contest = rare_positives(2, missed_by_new=2)
    result = contest.compare(metric="balanced_accuracy")
    assert not result.pairs["significant"][0] and "no difference" not in said(result)
