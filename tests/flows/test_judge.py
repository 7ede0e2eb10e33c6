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


def strata(table, model):
    """Return the judge's scores, the gold ones, and each sample's stratum."""
    verdict = pl.col("score") > (table["score"].min() + table["score"].max()) / 2
    table = table.with_columns(stratum=verdict + 2 * (verdict.n_unique().over("id") - 1))
    return table.filter(model=model).select("score", "gold", "stratum").to_numpy().T


def stratified(judge, gold, stratum):
    parts = [
        (judge[own], judge[own & ~np.isnan(gold)], gold[own & ~np.isnan(gold)])
        for own in stratum == np.unique(stratum)[:, None]
    ]
    centred, trusted = np.concatenate([[seen - seen.mean(), own] for _, seen, own in parts if len(own)], axis=1)
    slope = np.clip(centred @ trusted / (centred @ centred), 0, 1) if np.abs(centred).max() > 1e-9 else 0
    means = [
        own.mean() + slope * (every.mean() - seen.mean()) if len(own) else every.mean() for every, seen, own in parts
    ]
    return np.average(means, weights=[len(every) for every, _, _ in parts])


def by_hand(table, model):
    return stratified(*strata(table, model))


def influences(table, model):
    columns = strata(table, model)
    left_out = np.array([stratified(*np.delete(columns, place, axis=1)) for place in range(columns.shape[1])])
    return (left_out.mean() - left_out) * np.sqrt(1 - 1 / len(left_out))


def unseen_variance(table, model):
    _, gold, stratum = strata(table, model)
    sizes = [(np.mean(stratum == each), np.sum(~np.isnan(gold[stratum == each]))) for each in np.unique(stratum)]
    return sum(share**2 / (2 * n * (n + 1) if n else 4) for share, n in sizes)


def row(table, **where):
    return table.filter(**where).row(0, named=True)


def test_estimates_intervals_and_the_test_are_the_methods():
    table, models = judged(), ("fair", "flattered")
    result = discordant.compare(table, **QUICK)
    (fair, flattered), (of_fair, of_flattered), unseen = (
        [way(table, model) for model in models] for way in (by_hand, influences, unseen_variance)
    )
    own, variance = row(result.leaderboard, model="fair"), of_fair @ of_fair + unseen[0]
    assert own["estimate"] == pytest.approx(fair)
    freedom = min(148, 3 * variance**2 / np.sum(of_fair**4))
    assert own["ci_high"] - fair == pytest.approx(stats.t.ppf(0.975, freedom) * np.sqrt(variance), rel=1e-3)
    pair, error = row(result.pairs, model_a="fair"), np.sqrt(np.sum((of_fair - of_flattered) ** 2) + max(unseen))
    assert pair["standard_error"] == pytest.approx(error, rel=1e-3)
    assert pair["pvalue"] == pytest.approx(2 * stats.t.sf(abs(fair - flattered) / error, freedom), rel=0.01)
    assert not pair["significant"] and discordant.compare(table.drop("gold")).pairs["significant"].item()


def test_a_graded_judge_is_trusted_within_its_strata():
    noise = np.random.default_rng(1).random(2_400)
    table = judged().with_columns(score=0.6 * pl.col("score") + 0.4 * noise, gold=0.7 * pl.col("gold") + 0.3 * noise)
    for model, estimate in discordant.compare(table, **QUICK).leaderboard.select("model", "estimate").rows():
        assert estimate == pytest.approx(by_hand(table, model))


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
    assert estimate == pytest.approx(by_hand(table, "fair"))


def test_slices_benchmarks_and_the_gate_are_corrected():
    table = judged()
    halves = {half: [by_hand(table.filter(half=half), model) for model in ("fair", "flattered")] for half in (0, 1)}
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
    assert weighted["estimate"] == pytest.approx(by_hand(copies, "fair"))


def test_runs_are_corrected_one_by_one_and_their_spread_counts():
    runs = [judged(seed=seed).with_columns(run=seed) for seed in range(3)]
    runs[2] = runs[2].with_columns(
        pl.when(model="fair").then(pl.col("score", "gold") / 2).otherwise(pl.col("score", "gold")).name.keep()
    )
    result = discordant.compare(pl.concat(runs), run_column="run", **QUICK)
    apart = pl.concat(runs).with_columns(model=pl.format("{}{}", "model", "run"))
    each = [by_hand(apart, f"fair{run}") for run in range(3)]
    assert row(result.leaderboard, model="fair")["estimate"] == pytest.approx(np.mean(each))
    assert result.pairs["standard_error"].item() >= stats.sem(each)


def test_a_judge_that_was_never_seen_to_err_is_not_taken_for_flawless():
    result = discordant.compare(judged(samples=20_000, gold=40, errs=0), **QUICK)
    assert (result.leaderboard["ci_high"] - result.leaderboard["estimate"]).min() > 3 / 40
    assert not result.warnings


@pytest.mark.parametrize(
    "picked", [pl.col("score") == 0, pl.col("score").n_unique().over("id") > 1], ids=["failed", "disputed"]
)
def test_gold_samples_may_be_picked_by_the_judges_verdicts(picked):
    table = judged(samples=6_000, gold=6_000)
    truth = dict(table.group_by("model").agg(pl.mean("gold")).rows())
    table = table.with_columns(gold=pl.when(pl.col("id") % pl.when(picked).then(2).otherwise(20) == 0).then("gold"))
    result = discordant.compare(table, **QUICK)
    for own in result.leaderboard.to_dicts():
        assert own["estimate"] == pytest.approx(by_hand(table, own["model"]))
        assert own["ci_low"] < truth[own["model"]] < own["ci_high"] < own["ci_low"] + 0.15
    assert not result.warnings


@pytest.mark.parametrize(
    "table",
    [judged(gold=20), judged(gold=400).with_columns(gold=pl.when(score=1).then("gold"))],
    ids=["few", "passes only"],
)
def test_too_little_gold_widens_the_interval_and_needs_no_warning(table):
    result = discordant.compare(table, **QUICK)
    for own in result.leaderboard.to_dicts():
        assert own["ci_low"] < min(0.6, own["estimate"] - 1.96 * np.sqrt(unseen_variance(table, own["model"])))
        assert own["ci_high"] > 0.6
    assert not result.warnings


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
    both = pl.concat([judged(), judged(seed=1, models=("fair later", "flattered later"))])
    assert stored["estimate"] == pytest.approx(by_hand(both, "flattered"))


def test_an_interval_is_the_same_on_any_scale_even_when_the_gold_shows_no_error():
    table = judged(gold=40, errs=0)
    rescaled = table.with_columns(pl.col("score", "gold") * 9 + 1)
    unit, wide = (discordant.compare(each, **QUICK).tables["pairs"].row(0, named=True) for each in (table, rescaled))
    assert wide["ci_high"] - wide["ci_low"] == pytest.approx(9 * (unit["ci_high"] - unit["ci_low"]))
    gaps = influences(table, "fair") - influences(table, "flattered")
    unseen = max(unseen_variance(table, model) for model in ("fair", "flattered"))
    assert unit["standard_error"] == pytest.approx(np.sqrt(np.sum(gaps**2) + unseen), rel=1e-3)
