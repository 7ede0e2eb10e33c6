"""A suite of benchmarks: each among the models that ran it, and their mean among those that ran them all."""

import json
import shlex

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import discordant
from command import refusal, run
from discordant import InputError
from nights import Project, day

SIZES = {"code": 60, "math": 200, "trivia": 90}
SKILL = {"ada": 0.85, "bo": 0.6, "cy": 0.5, "di": 0.9}
QUICK = {"resamples": 199, "explain": False}


def suite(skipped=(("di", "math"),), seed=0):
    """Ids start anew in each benchmark."""
    rng = np.random.default_rng(seed)
    return pl.concat(
        pl.DataFrame({"id": np.arange(size), "score": (rng.random(size) < skill) * 1.0}).with_columns(
            model=pl.lit(model), bench=pl.lit(name), user=pl.col("id") // 3, part=pl.col("id") % 5 // 4
        )
        for model, skill in SKILL.items()
        for name, size in SIZES.items()
        if (model, name) not in skipped
    )


def compare(table, labels=None, **settings):
    return discordant.compare(table, labels, **{"benchmark": "bench", **QUICK, **settings})


def estimates(table):
    return dict(table.select("model", "estimate").iter_rows())


def weighted_means(table, weights, models=("ada", "bo", "cy")):
    means = {(model, name): mean for model, name, mean in table.group_by("model", "bench").agg(pl.mean("score")).rows()}
    total = sum(weights.values())
    return {model: sum(means[model, name] * weight for name, weight in weights.items()) / total for model in models}


EQUAL = dict.fromkeys(SIZES, 1)


@pytest.mark.parametrize("settings", [{}, {"cluster": "user"}, {"average_over": "part"}, {"baseline": "bo"}])
def test_each_benchmark_is_compared_as_it_would_be_alone(settings):
    halves = pl.when(bench="trivia").then(pl.col("score") / 2).otherwise("score")  # which McNemar's test can't take
    table = suite().with_columns(score=halves)
    result = compare(table, **settings)
    for name in SIZES:
        alone = discordant.compare(table.filter(bench=name), **QUICK, **settings)
        for own, theirs in (("benchmarks", "leaderboard"), ("benchmark_pairs", "pairs")):
            assert_frame_equal(result.tables[own].filter(benchmark=name).drop("benchmark"), alone.tables[theirs])


def test_a_model_that_skipped_a_benchmark_is_listed_apart_whatever_missing_says(tmp_path):
    for missing in ("error", "drop", "wrong"):
        result = compare(suite(), missing=missing)
        assert estimates(result.leaderboard) == pytest.approx(weighted_means(suite(), EQUAL))
        assert result.tables["benchmarks"].filter(model="di")["benchmark"].to_list() == ["code", "trivia"]
        assert result.run["data"]["dropped"] == 0
    assert "Not ranked overall" in result.write(tmp_path).read_text()


def test_weights_reach_estimates_errors_slices_and_the_bootstrap():
    weights, table = {"code": 5, "math": 1, "trivia": 0.5}, suite()
    result = compare(table, benchmark_weight=["code=5", "trivia=0.5"], slice="part", resamples=2000)
    assert estimates(result.leaderboard) == pytest.approx(weighted_means(table, weights))
    in_slice = result.tables["slice_metrics"].filter(slice="0")
    assert estimates(in_slice) == pytest.approx(weighted_means(table.filter(part=0), weights))
    assert [each["weight"] for each in result.run["data"]["benchmarks"]] == pytest.approx([5 / 6.5, 1 / 6.5, 0.5 / 6.5])

    gaps = table.pivot("model", index=["bench", "id"], values="score").select("bench", gap=pl.col("ada") - pl.col("bo"))
    variances = gaps.group_by("bench").agg(pl.var("gap") / pl.len()).rows()
    error = sum((weights[name] / 6.5) ** 2 * variance for name, variance in variances) ** 0.5
    pair = result.pairs.filter(model_a="ada", model_b="bo").row(0, named=True)
    assert pair["standard_error"] == pytest.approx(error, rel=0.02)
    assert (pair["bootstrap_high"] - pair["bootstrap_low"]) / 3.92 == pytest.approx(error, rel=0.1)


def test_tasks_are_averaged_within_each_benchmark():
    table = suite().filter((pl.col("bench") != "code") | (pl.col("part") == 0))
    by_task = table.group_by("model", "bench", "part").agg(pl.mean("score"))
    assert estimates(compare(table, average_over="part").leaderboard) == pytest.approx(weighted_means(by_task, EQUAL))


def test_without_a_model_that_ran_all_a_weight_of_zero_is_the_way_out():
    table = suite([("di", "math"), ("ada", "code"), ("bo", "code"), ("cy", "code")])
    with pytest.raises(InputError, match=r"(?s)no model ran every benchmark.*code \(1 model\).*NAME=0"):
        compare(table)
    result = compare(table, benchmark_weight="code=0", explain=True)
    assert estimates(result.leaderboard) == pytest.approx(weighted_means(table, {"math": 1, "trivia": 1}))
    assert result.leaderboard["n"].to_list() == [290] * 3
    assert result.tables["benchmarks"].filter(benchmark="code")["model"].to_list() == ["di"]
    assert result.verdict


def test_one_model_alone_may_have_run_all():
    result = compare(suite([("ada", "code"), ("bo", "math"), ("cy", "math")]), explain=True)
    assert result.leaderboard["model"].to_list() == ["di"] and "di" in result.verdict
    assert result.tables["benchmark_pairs"].height == 3 + 1 + 6


def test_a_gap_within_a_benchmark_follows_missing():
    lost = (pl.col("model") == "di") & (pl.col("bench") == "code") & (pl.col("id") < 7)
    table = suite().filter(~lost)
    with pytest.raises(InputError, match=r"di .* lacks 7 of"):
        compare(table)
    dropped = compare(table, missing="drop")
    kept = table.filter((pl.col("bench") != "code") | (pl.col("id") >= 7))
    assert estimates(dropped.leaderboard) == pytest.approx(weighted_means(kept, EQUAL))
    wrong = compare(table, missing="wrong").tables["benchmarks"].filter(benchmark="code")
    assert estimates(wrong)["di"] == pytest.approx(table.filter(model="di", bench="code")["score"].sum() / 60)


@pytest.mark.parametrize("missing", ["drop", "wrong"])
@pytest.mark.parametrize("settings", [{}, {"average_over": "bench"}])
def test_a_task_that_missing_empties_is_named(missing, settings):
    result = discordant.compare(suite(), id_column=["bench", "id"], missing=missing, **QUICK, **settings)
    assert "bench math" in result.run["verdict_warnings"][0] and "--benchmark bench" in result.warnings[0]


def test_a_gate_passes_over_no_candidate():
    with pytest.raises(InputError, match=r"(?s)di didn't run math.*gate.*--exclude"):
        compare(suite(), baseline="bo", margin=0.05)
    with pytest.raises(InputError, match=r"(?s)di didn't run math.*another --baseline"):
        compare(suite(), baseline="di")
    gate = compare(suite(), baseline="bo", margin=0.05, exclude="di", gate_slice="bench").gate
    assert gate.filter(model="ada")["slice"].to_list() == [None, *SIZES]
    means = weighted_means(suite(), EQUAL)
    assert gate["difference"][0] == pytest.approx(means["ada"] - means["bo"])


def own_columns(tmp_path, columns):
    """A file for each benchmark, which has only that benchmark's column."""
    for name, column in columns.items():
        suite().filter(bench=name).rename({"score": column}).with_columns(cost=2.0).write_csv(tmp_path / f"{name}.csv")
    return tmp_path


def test_each_benchmark_can_have_its_own_score(tmp_path):
    folder = own_columns(tmp_path, {"code": "pass@k=1", "math": "em", "trivia": "em"})
    for entries in (["code=pass@k=1", "em", "cost"], ["cost", "code=pass@k=1", "math=em", "trivia=em"]):
        with pytest.raises(discordant.InputError, match="more or less of pass@k=1 is better") as refused:
            compare(folder, score_column=entries)
        assert "--higher-is-better score" in str(refused.value)
        result = compare(folder, score_column=entries, higher_is_better="score")
        assert estimates(result.leaderboard.filter(metric="score")) == pytest.approx(weighted_means(suite(), EQUAL))
        assert result.leaderboard.filter(metric="cost")["estimate"].to_list() == [2] * 3
        assert [each["score"] for each in result.run["data"]["benchmarks"]] == ["pass@k=1", "em", "em"]
        assert result.run["settings"]["score_column"] == entries


def test_a_ratio_goes_with_scores_of_their_own(tmp_path):
    folder = own_columns(tmp_path, {"code": "acc", "math": "em", "trivia": "em"})
    board = compare(folder, score_column=["code=acc", "em"], ratio="rate=part/cost").leaderboard
    assert board.filter(metric="rate")["estimate"].to_list() == pytest.approx([0.1] * 3)


def test_a_column_whose_name_has_an_equals_sign_is_that_column():
    result = compare(suite().rename({"score": "code=user"}), score_column="code=user")
    assert result.leaderboard["metric"].unique().to_list() == ["code=user"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"score_column": ["code=acc", "math=em"]}, "none of the columns"),
        ({"score_column": ["code=acc", "math=em", "math=wer"]}, "two scores"),
        ({"score_column": ["cod=acc", "em", "wer"]}, 'no benchmark "cod"'),
        ({"score_column": ["code=acc", "math=em", "trivia=wer"]}, "less is better for wer, but more for acc, em"),
        ({"score_column": ["code=em", "math=acc", "trivia=cost"], "higher_is_better": "score"}, "no model has results"),
        ({"score_column": "cost", "benchmark_weight": "mth=2"}, 'no benchmark "mth"'),
        ({"score_column": "cost", "benchmark_weight": "math=-1"}, "greater than or equal to 0|at least 0"),
        ({"score_column": "cost", "benchmark": "bnch"}, 'no column "bnch", which --benchmark names'),
    ],
)
def test_settings_that_do_not_fit_the_suite_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        compare(own_columns(tmp_path, {"code": "acc", "math": "em", "trivia": "wer"}), **settings)


def test_own_scores_that_are_all_losses_rank_the_least_first(tmp_path):
    folder = own_columns(tmp_path, {"code": "wer", "math": "cer", "trivia": "cer"})
    assert compare(folder, score_column=["code=wer", "cer"]).leaderboard["model"].to_list() == ["cy", "bo", "ada"]


def test_scores_on_two_scales_are_warned_of():
    table = suite().with_columns(score=pl.when(bench="code").then(100 * pl.col("score")).otherwise("score"))
    assert "very different scales" in compare(table).run["verdict_warnings"][0]


def test_ids_that_do_not_meet_within_a_benchmark_are_refused():
    moved = pl.when(model="bo", bench="code").then(pl.col("id") + 1000).otherwise("id")
    with pytest.raises(InputError, match=r"on code, .* shares no id"):
        compare(suite().with_columns(id=moved), missing="wrong")


def test_rename_joins_spellings_as_the_warning_says():
    table = suite().with_columns(model=pl.when(model="ada", bench="math").then(pl.lit("Ada")).otherwise("model"))
    [warning] = [each for each in compare(table).warnings if "--rename" in each]
    joined = compare(table, rename=shlex.split(warning.rstrip("."))[-1])
    assert estimates(joined.leaderboard)["Ada"] == pytest.approx(weighted_means(suite(), EQUAL)["ada"])


def test_arrays_and_wide_tables_of_labels_make_a_suite():
    wide = suite().pivot("model", index=["bench", "id"], values="score")
    expected = pytest.approx(weighted_means(suite(), EQUAL))
    arrays = {model: wide[model] for model in SKILL}
    assert estimates(compare(arrays, benchmark=wide["bench"].to_numpy()).leaderboard) == expected
    truth = np.arange(len(wide)) % 2
    answers = {model: (wide[model] == 0).cast(int) ^ pl.Series(truth) for model in SKILL}
    result = compare(answers, truth, benchmark=wide["bench"].to_list(), metric="accuracy")
    assert estimates(result.leaderboard) == expected


def test_a_labels_file_shares_the_ids_of_each_benchmark():
    table = suite().with_columns(label=pl.col("id") % 2)
    labels = table.filter(model="ada").select("bench", "id", "label")
    answers = table.select("model", "bench", "id", prediction=(pl.col("score") == 0).cast(int) ^ pl.col("label"))
    result = compare(answers, labels, metric="accuracy")
    assert estimates(result.leaderboard) == pytest.approx(weighted_means(suite(), EQUAL))


def nightly_suite(tmp_path, **settings):
    return Project(tmp_path, **{"labels": None, "metric": None, "benchmark": "bench", **settings})


def test_a_stored_night_of_a_suite_is_a_baseline(tmp_path):
    project = nightly_suite(tmp_path, baseline="@previous", margin=None, score_column=["code=score", "score"])
    project.add(1, all=suite()).add(2, all=suite(seed=1))
    assert project.nightly(1).code == 0 and project.nightly(2).code == 0
    before, after = weighted_means(suite(), EQUAL), weighted_means(suite(seed=1), EQUAL)
    pair = {"model_a": "ada", "model_b": f"ada@{day(1)}"}
    assert project.table(2, "pairs").filter(**pair)["difference"].item() == pytest.approx(after["ada"] - before["ada"])
    assert project.table(2, "benchmark_pairs").filter(model_a="di", model_b=f"di@{day(1)}").height == 2
    assert "ada" in project.history()


def test_fresh_nights_of_a_suite_pool(tmp_path):
    project = nightly_suite(tmp_path, baseline="bo", accumulate=True)
    nights = [suite((), seed).with_columns(pl.col("id") + 1000 * seed) for seed in (1, 2)]
    for number, table in enumerate(nights, 1):
        assert project.add(number, all=table).nightly(number).code != 2
    means = weighted_means(pl.concat(nights), EQUAL)
    pooled = pl.read_parquet(project.store / "cumulative.parquet").filter(model="ada").sort("date")
    assert pooled["difference"][-1] == pytest.approx(means["ada"] - means["bo"])


def test_a_suite_of_harness_tasks_with_different_metrics(tmp_path):
    tasks = {"arc": "acc_norm", "gsm": "exact_match"}
    for model, right in (("a", {"arc": 30, "gsm": 10}), ("b", {"arc": 20, "gsm": 4}), ("c", {"gsm": 40})):
        (folder := tmp_path / model).mkdir()
        (folder / "results_2026-01-01T00-00-00.json").write_text(json.dumps({"model_name": model}))
        for task, count in right.items():
            name = "strict" if task == "arc" else "none"  # a filter that the model which skipped the task lacks
            rows = [
                {"doc_id": n, "filter": name, "metrics": [tasks[task]], tasks[task]: float(n < count)}
                for n in range(40)
            ]
            (folder / f"samples_{task}_2026-01-01T00-00-00.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = ["compare", tmp_path, "--benchmark", "task", "--direct", "--out", tmp_path / "out"]
    assert "BENCHMARK=COLUMN" in refusal(*command)
    result = compare(tmp_path, benchmark="task", filter="strict", score_column=["arc=acc_norm", "gsm=exact_match"])
    assert estimates(result.leaderboard) == pytest.approx({"a": 0.5, "b": 0.3})
    assert result.tables["benchmarks"].filter(benchmark="gsm")["model"].to_list() == ["c", "a", "b"]
    assert not any("has no" in warning for warning in result.warnings)


def test_the_public_suite_takes_one_command(shared_data, tmp_path):
    files = [shared_data / "eval-arena" / name for name in ("humaneval+.jsonl", "mbpp.jsonl")]
    flags = ["--benchmark", "benchmark_id", "--score-column", "pass1", "--resamples", 199, "--no-explain", "--direct"]
    assert run("compare", *files, *flags, "--out", tmp_path).code == 0
    board, each, pairs = (
        pl.read_parquet(tmp_path / f"{n}.parquet") for n in ("leaderboard", "benchmarks", "benchmark_pairs")
    )
    assert (len(board), each["model"].n_unique()) == (37, 71)
    assert board.select("model", "estimate").row(0) == ("claude-3-opus-20240229", pytest.approx(0.8342851))
    assert pairs.filter(benchmark="humaneval+")["significant"].sum() == 529


def test_attempts_make_a_suite_and_their_score_is_a_grade_even_beside_a_truth():
    attempts = [suite(seed=seed).with_columns(attempt=seed, label=pl.lit("x")) for seed in range(3)]
    result = compare(pl.concat(attempts), attempt_column="attempt", metric="pass@3")
    any_passed = pl.concat(attempts).group_by("model", "bench", "id").agg(pl.max("score"))
    assert estimates(result.leaderboard) == pytest.approx(weighted_means(any_passed, EQUAL))


@pytest.mark.parametrize("by", ["benchmark", "slice"])
@pytest.mark.parametrize("loss", [False, True])
def test_a_pass_on_the_mean_names_a_part_that_collapsed(by, loss):
    ids = pl.DataFrame({"id": range(800), "bench": ["up", "down"] * 400})
    up, early = pl.col("bench") == "up", pl.col("id") < 400
    right = {"base": ~up | early, "cand": up | (pl.col("id") < 600)}
    tables = {name: ids.with_columns(score=~own if loss else own) for name, own in right.items()}
    settings = {by: "bench", "baseline": "base", "margin": 0.02, "lower_is_better": ["score"] * loss, "resamples": 199}
    result = discordant.compare(tables, **settings)
    assert result.run["gate"]["verdict"] == "pass" and "--gate-slice bench=down" in result.verdict
    assert discordant.compare(tables, gate_slice="bench=down", **settings).run["gate"]["verdict"] == "fail"
    assert "--gate-slice" not in discordant.compare(tables, **settings | {"margin": 0.3}).verdict


def test_the_verdict_names_a_model_whose_gaps_take_most_of_a_benchmark():
    ids = pl.DataFrame({"id": range(200), "bench": ["x", "y"] * 100, "score": [1, 1, 0, 1, 0] * 40})
    tables = {"a": ids, "b": ids.with_columns(score=1 - pl.col("score")), "c": ids.filter(pl.col("id") < 10)}
    verdict = discordant.compare(tables, benchmark="bench", missing="drop", resamples=199).verdict
    assert "left 5 of the 100 samples of bench x, and under half of 1 more" in verdict and "--exclude c" in verdict
