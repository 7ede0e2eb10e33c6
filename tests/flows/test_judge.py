"""A judge's scores, corrected by trusted ones."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import discordant
from discordant import InputError
from nights import Project, day

QUICK = {"gold_column": "gold", "resamples": 199}


def judged(samples=1200, gold=150, seed=0, errs=0.1, models=("fair", "flattered")):
    """Equal models. The judge passes half of the second one's failures."""
    rng, tables = np.random.default_rng(seed), []
    has_gold = rng.permutation(samples) < gold
    for model, leniency in zip(models, (errs, 5 * errs), strict=True):
        truth, chance = rng.random(samples) < 0.6, rng.random(samples)
        judge = np.where(truth, chance > errs, chance < leniency)
        table = pl.DataFrame(
            {"id": np.arange(samples), "score": judge * 1.0, "gold": np.where(has_gold, truth, np.nan)}
        )
        tables.append(table.with_columns(pl.col("gold").fill_nan(None), model=pl.lit(model), half=pl.col("id") % 2))
    return pl.concat(tables)


def by_hand(table, model):
    """The estimate and each sample's influence."""
    judge, gold = table.filter(model=model).select("score", "gold").to_numpy().T
    has = ~np.isnan(gold)
    slope, n = np.clip(stats.linregress(judge[has], gold[has]).slope, 0, 1), has.sum()
    residual = gold[has] - slope * judge[has]
    influence = slope * (judge - judge.mean()) / len(judge)
    influence[has] += (residual - residual.mean()) / np.sqrt(n * (n - 2))
    return slope * judge.mean() + residual.mean(), influence


def row(table, **where):
    return table.filter(**where).row(0, named=True)


def test_estimates_intervals_and_the_test_are_the_methods():
    table = judged()
    result = discordant.compare(table, **QUICK)
    (fair, of_fair), (flattered, of_flattered) = by_hand(table, "fair"), by_hand(table, "flattered")
    own = row(result.leaderboard, model="fair")
    assert own["estimate"] == pytest.approx(fair)
    assert own["ci_high"] - fair == pytest.approx(stats.t.ppf(0.975, 148) * np.linalg.norm(of_fair), rel=1e-3)
    pair, error = row(result.pairs, model_a="fair"), np.linalg.norm(of_fair - of_flattered)
    assert pair["pvalue"] == pytest.approx(2 * stats.t.sf(abs(fair - flattered) / error, 148), rel=2e-3)
    assert not pair["significant"] and discordant.compare(table.drop("gold")).pairs["significant"].item()


def test_raw_and_corrected_figures_stand_side_by_side(tmp_path):
    result, own = discordant.compare(judged(), **QUICK), judged().filter(model="flattered")
    figures = row(result.tables["judge"], model="flattered")
    assert figures["raw_estimate"] == pytest.approx(own["score"].mean())
    assert figures["gold_estimate"] == pytest.approx(own["gold"].mean())
    assert (figures["gold_samples"], figures["judge_errors"]) == (150, (own["score"] != own["gold"]).sum())
    assert f"{own['score'].mean():.1%}" in result.write(tmp_path).read_text()
    assert not result.warnings


@pytest.mark.parametrize("change", [lambda score: 1e6 + 3 * score, lambda score: 1 - score, lambda score: score / 9])
def test_a_judge_on_any_scale_or_against_the_gold_gives_the_methods_estimate(change):
    table = judged().with_columns(change(pl.col("score")))
    estimate = row(discordant.compare(table, **QUICK).leaderboard, model="fair")["estimate"]
    assert estimate == pytest.approx(by_hand(table, "fair")[0])


def test_slices_benchmarks_and_the_gate_are_corrected():
    table = judged()
    halves = {half: [by_hand(table.filter(half=half), model)[0] for model in ("fair", "flattered")] for half in (0, 1)}
    gated = discordant.compare(table, baseline="fair", margin=0.01, gate_slice="half", **QUICK)
    assert row(gated.gate, slice="1")["difference"] == pytest.approx(halves[1][1] - halves[1][0])
    assert gated.run["gate"]["verdict"] != "pass"
    suite = discordant.compare(table, benchmark="half", **QUICK)
    assert row(suite.leaderboard, model="fair")["estimate"] == pytest.approx((halves[0][0] + halves[1][0]) / 2)
    assert row(suite.tables["judge"], benchmark="0", model="fair")["estimate"] == pytest.approx(halves[0][0])


def test_copies_in_a_cluster_add_no_evidence_and_the_bootstrap_agrees():
    def width(table, **settings):
        pair = discordant.compare(table, **QUICK | settings).pairs
        return (pair["ci_high"] - pair["ci_low"]).item()

    table = judged()
    copies = pl.concat(table.with_columns(copy=copy) for copy in range(3))
    assert width(copies, id_column=["id", "copy"], cluster="id") == pytest.approx(width(table))
    assert width(table, interval="bootstrap", resamples=2000) == pytest.approx(width(table), rel=0.1)


def test_a_weight_counts_as_that_many_copies():
    table = judged().with_columns(times=1 + pl.col("id") % 3)
    copies = table.with_columns(copy=pl.int_ranges("times")).explode("copy")
    weighted = row(discordant.compare(table, weight="times", **QUICK).leaderboard, model="fair")
    assert weighted["estimate"] == pytest.approx(by_hand(copies, "fair")[0])


def test_runs_are_corrected_one_by_one_and_their_spread_counts():
    runs = [judged(seed=seed).with_columns(run=seed) for seed in range(3)]
    runs[2] = runs[2].with_columns(
        pl.when(model="fair").then(pl.col("score", "gold") / 2).otherwise(pl.col("score", "gold")).name.keep()
    )
    result = discordant.compare(pl.concat(runs), run_column="run", **QUICK)
    each = [by_hand(run, "fair")[0] for run in runs]
    assert row(result.leaderboard, model="fair")["estimate"] == pytest.approx(np.mean(each))
    assert result.pairs["standard_error"].item() >= stats.sem(each)


def test_a_judge_that_was_never_seen_to_err_is_not_taken_for_flawless():
    result = discordant.compare(judged(samples=20_000, gold=40, errs=0), **QUICK)
    assert (result.leaderboard["ci_high"] - result.leaderboard["estimate"]).min() > 3 / 40
    assert "few of the judge's errors" in result.run["verdict_warnings"][0]


def test_gold_samples_that_are_few_or_picked_are_warned_of():
    assert "as few as 20 samples" in discordant.compare(judged(gold=20), **QUICK).run["verdict_warnings"][0]
    picked = judged(gold=400).with_columns(gold=pl.when(score=1).then("gold"))
    assert "look unlike the rest" in discordant.compare(picked, **QUICK).run["verdict_warnings"][0]
    sliced = discordant.compare(judged().with_columns(rare=pl.col("id") < 50), slice="rare", **QUICK)
    assert any("few in 1 slice (rare true)" in warning for warning in sliced.warnings)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (judged(gold=2), {}, "fewer than 3 samples have a gold score"),
        (judged().with_columns(gold=pl.when(half=0).then("gold")), {"benchmark": "half"}, "gold score in 1 for"),
        (judged().with_columns(gold=pl.when(model="fair").then("gold")), {}, "is empty for flattered"),
        (judged(), {"missing": "wrong"}, "never among the gold ones"),
        (judged(), {"attempt_column": "half"}, "can't be used with --gold-column"),
        (judged(), {"score_column": "gold"}, "both a score and what corrects it"),
        (judged(), {"score_column": ["score", "half"], "metric": "half"}, "not among the metrics"),
        (judged(), {"gold_column": "human"}, 'no column "human"'),
        (judged().filter(model="fair").select("id", "gold", a="score", b="score"), {"models": ["a", "b"]}, "only one"),
    ],
)
def test_what_cannot_be_corrected_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        discordant.compare(table, **QUICK | settings)


def test_a_stored_night_keeps_its_gold_scores(tmp_path):
    project = Project(tmp_path, labels=None, metric=None, baseline="@previous", gold_column="gold")
    assert project.add(1, all=judged()).nightly(1).code == 0
    project.forget_inputs()
    assert project.add(2, all=judged(seed=1)).nightly(2).code in (0, 4)
    stored = row(project.table(2, "leaderboard"), model=f"flattered@{day(1)}")
    assert stored["estimate"] == pytest.approx(by_hand(judged(), "flattered")[0])


def test_an_interval_is_the_same_on_any_scale_even_when_the_gold_shows_no_error():
    table = judged(gold=40, errs=0)
    rescaled = table.with_columns(pl.col("score", "gold") * 9 + 1)
    unit, wide = (discordant.compare(each, **QUICK).tables["pairs"].row(0, named=True) for each in (table, rescaled))
    assert wide["ci_high"] - wide["ci_low"] == pytest.approx(9 * (unit["ci_high"] - unit["ci_low"]))
    assert unit["standard_error"] == pytest.approx(np.sqrt(3) / 40)
