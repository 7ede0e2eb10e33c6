"""Samples in clusters, and models that were run several times."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import discordant
from contest import Contest, row_of

CONTEST = Contest.simulate({"new": 0.8, "old": 0.76}, samples=800)
CONTEST.columns["part"] = np.arange(800) % 2
GATE = {"baseline": "old", "margin": {"accuracy": 0.001, "macro_f1": 0.001}, "slice": "part", "resamples": 1_999}


def widths(table):
    return (table["ci_high"] - table["ci_low"]).to_list()


def freedom(user):
    """Return Bell and McCaffrey's degrees of freedom, by their matrices."""
    sizes = np.unique(user, return_counts=True)[1]
    shares = sizes / sizes.sum()
    spread = np.diag(shares / (1 - shares)) @ (np.eye(len(sizes)) - shares)
    covariance = spread @ np.diag(1 / sizes) @ spread.T
    return np.trace(covariance) ** 2 / np.trace(covariance @ covariance)


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_ten_copies_of_each_sample_in_one_cluster_add_no_evidence(interval):
    rows = np.repeat(np.arange(800), 10)
    columns = {"part": CONTEST.columns["part"][rows], "user": rows}
    copied = Contest(CONTEST.truth[rows], {name: own[rows] for name, own in CONTEST.models.items()}, columns)
    once = CONTEST.compare(**GATE, interval=interval)
    clustered = copied.compare(**GATE, interval=interval, cluster="user")
    for name in ("leaderboard", "pairs", "slices", "gate"):
        assert widths(clustered.tables[name]) == pytest.approx(widths(once.tables[name]), rel=0.1)
    for name in ("pairs", "class_pairs", "label_shift"):
        assert clustered.tables[name]["pvalue"].to_list() == pytest.approx(
            once.tables[name]["pvalue"].to_list(), rel=0.3, abs=0.02
        )
    assert clustered.pairs["effective_n"][0] == pytest.approx(800, rel=0.02)
    assert clustered.run["summary"]["detectable_gap"] == pytest.approx(once.run["summary"]["detectable_gap"], rel=0.1)
    assert "8,000 samples in 800 clusters" in clustered.verdict
    assert max(widths(copied.compare(**GATE, no_cluster=True).pairs)) < 0.4 * min(widths(once.pairs))


def test_obuchowskis_test_and_the_cluster_jackknife():
    user = np.random.default_rng(0).geometric(0.02, 800)
    result = Contest(CONTEST.truth, CONTEST.models, {"user": user}).compare(cluster="user", metric="accuracy")
    gaps, users = CONTEST.right("new") * 1 - CONTEST.right("old"), np.unique(user)
    sums, size = np.array([gaps[user == each].sum() for each in users]), len(users)
    left_out = np.array([gaps[user != each].mean() for each in users])
    row = result.pairs.row(0, named=True)
    assert row["pvalue"] == pytest.approx(stats.chi2.sf((size - 1) / size * sums.sum() ** 2 / np.sum(sums**2), 1))
    half = stats.t.ppf(0.975, freedom(user)) * np.sqrt((size - 1) * left_out.var())
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((gaps.mean() - half, gaps.mean() + half))


@pytest.mark.parametrize("user", [np.arange(800) % 12, np.maximum(np.arange(800), 400)], ids=["few", "uneven"])
def test_few_or_uneven_clusters_cost_degrees_of_freedom_and_need_no_warning(user):
    new, old = np.random.default_rng(0).normal(size=(2, 800))
    result = discordant.compare({"new": new, "old": old}, score_column="score", cluster=user)
    left_out = np.array([(new - old)[user != each].mean() for each in np.unique(user)])
    error = np.sqrt((len(left_out) - 1) * left_out.var())
    assert widths(result.pairs)[0] >= 0.999 * 2 * stats.t.ppf(0.975, freedom(user)) * error
    assert not result.warnings


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%b %d, %Y"])
def test_dates_are_cut_into_blocks(spelling):
    hours = np.arange(800) * 9
    times = pl.Series((np.datetime64("2026-01-05T00") + hours).astype("datetime64[ms]"))  # from a Monday
    contest = Contest(CONTEST.truth, CONTEST.models, {"when": times.dt.strftime(spelling), "week": hours // 168})
    by_block, by_hand = contest.compare(cluster="when", block="week"), contest.compare(cluster="week")
    assert by_block.run["data"]["clusters"]["count"] == 43
    assert by_block.pairs["ci_low"].to_list() == pytest.approx(by_hand.pairs["ci_low"].to_list())


def test_dates_that_read_both_ways_are_refused():
    contest = Contest(CONTEST.truth, CONTEST.models, {"when": ["01/02/2026", "03/04/2026"] * 400})
    with pytest.raises(discordant.InputError, match="could be more than one date"):
        contest.compare(cluster="when", block="day")


def compare_runs(runs, **settings):
    """`runs` holds each model's scores, runs × samples."""
    table = pl.concat(
        pl.DataFrame({"model": model, "seed": seed, "id": range(len(scores)), "score": scores * 1.0})
        for model, own in runs.items()
        for seed, scores in enumerate(own)
    )
    return discordant.compare(table, run_column="seed", resamples=99, **settings)


def test_repeats_never_count_as_samples():
    once = CONTEST.compare(metric="accuracy")
    repeated = compare_runs({model: [CONTEST.right(model)] * 5 for model in CONTEST.models})
    assert repeated.pairs["n"][0] == 800
    assert widths(repeated.pairs) == pytest.approx(widths(once.pairs), rel=0.02)
    assert repeated.pairs["run_error"][0] == pytest.approx(0, abs=1e-9)


def test_noise_between_runs_widens_the_interval_to_welchs():
    rng = np.random.default_rng(0)
    means = {"a": np.array([0.1, 0.9, 0.5, 1.4]), "b": np.array([0.3, 0.0, 0.4, -0.2])}
    runs = {model: own[:, None] + rng.normal(0, 0.01, (4, 500)) for model, own in means.items()}
    result, welch = compare_runs(runs), stats.ttest_ind(*(own.mean(axis=1) for own in runs.values()), equal_var=False)
    row = row_of(result.pairs, metric="score")
    assert (row["pvalue"], row["ci_low"]) == pytest.approx((welch.pvalue, welch.confidence_interval().low), rel=0.01)
    assert row["test_set_error"] < row["run_error"] / 100
    assert (row["runs_compared"], row["runs_a_ahead"], row["runs_b_ahead"]) == (4, 3, 1)
    assert "noise of the test set and that between runs" in result.verdict
    assert "The whole ranking holds in 3 of them" in result._repr_markdown_()


def test_resampling_is_refused_for_runs_since_it_would_miss_their_noise():
    with pytest.raises(discordant.InputError, match="overstate"):
        compare_runs({model: [CONTEST.right(model)] * 2 for model in CONTEST.models}, interval="bootstrap")


@pytest.mark.parametrize("runs", [2, 4])
def test_few_runs_cost_degrees_of_freedom_and_need_no_warning(runs):
    rng = np.random.default_rng(0)
    scores = {model: rng.normal(size=(runs, 1)) + rng.normal(0, 0.01, (runs, 50)) for model in "ab"}
    result = compare_runs(scores)
    low, high = stats.ttest_ind(*(own.mean(axis=1) for own in scores.values()), equal_var=False).confidence_interval()
    assert widths(result.pairs) == pytest.approx([high - low], rel=0.01)
    assert not result.warnings
