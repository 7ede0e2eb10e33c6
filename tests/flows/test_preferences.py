"""A judge's preferences between two answers, from the files to the verdict."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import discordant
from command import run
from discordant.configs.errors import InputError
from discordant.stats.position_bias import position_bias


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def battles(winners, first="new", second="old", **columns):
    rows = {"question_id": range(len(winners)), "model_a": first, "model_b": second, "winner": list(winners)}
    return pl.DataFrame(rows | columns)


def compare(table, **settings):
    return discordant.compare(table, resamples=19, **settings)


def estimates(table, **settings):
    return dict(compare(table, **settings).leaderboard.select("model", "estimate").rows())


def test_the_japanese_vicuna_benchmark_has_its_expected_win_rates(shared_data):
    result = compare(shared_data / "ja-vicuna/judgements.jsonl", winner_column=["g1_winner", "g2_winner"])
    assert result.leaderboard["estimate"].to_list() == [0.76875, 0.5, 0.328125, 0.1875]
    best, opponent = result.leaderboard["model"][:2]
    pair = result.pairs.filter(pl.all_horizontal(pl.col("model_a", "model_b").is_in([best, opponent])))
    assert (pair["n"].item(), pair["pvalue"].item()) == (80, pytest.approx(1.308907e-08, rel=1e-6))


def test_both_orders_are_one_unit_as_columns_or_as_rows():
    rng = np.random.default_rng(0)
    first, second = (rng.choice([1, 0.5, 0], 60, p=chances) for chances in ([0.7, 0.1, 0.2], [0.4, 0.1, 0.5]))
    words, swapped = {1: "model_a", 0.5: "tie", 0: "model_b"}.get, {1: "B", 0.5: "tie (bothbad)", 0: "old"}.get
    columns = battles([*map(words, first)], again=[*map(words, second)])
    rows = pl.concat([battles([*map(words, first)]), battles([*map(swapped, second)], "old", "new")])
    scores, bias = (first + second) / 2, stats.ttest_1samp((first + 1 - second) / 2, 0.5)
    for table, named in (columns, ["winner", "again"]), (rows, []):
        result = compare(table, winner_column=named, baseline="old")
        assert result.pairs["pvalue"].item() == pytest.approx(stats.ttest_1samp(scores, 0.5).pvalue)
        counts = [np.sum(scores > 0.5), np.sum(scores == 0.5), np.sum(scores < 0.5)]
        assert result.tables["preferences"].rows() == [("new", "old", *counts)]
        found = result.tables["position_bias"].select("pvalue", "ci_low", "ci_high").row(0)
        assert found == pytest.approx((bias.pvalue, *bias.confidence_interval()))
        assert "favours the answer that is shown first" in result.warnings[0] and not result.run["verdict_warnings"]


def test_the_orders_weigh_alike_however_often_each_was_judged():
    table = pl.concat([battles("AA"), battles("AA"), battles("AA"), battles("AB", "old", "new")])
    assert estimates(table) == {"new": 0.75, "old": 0.25}


def test_one_order_for_each_prompt_is_tested_like_two_samples():
    rng = np.random.default_rng(1)
    is_first = np.arange(2_000) % 4 == 0  # a good model that is seldom first is no bias
    score = (rng.random(2_000) < 0.8).astype(float)
    found = position_bias(np.zeros(2_000, int), np.arange(2_000), is_first, score, 0.05)
    assert found.pvalue == pytest.approx(stats.ttest_ind(score[is_first], score[~is_first], equal_var=False)[1], 1e-2)


def test_an_order_that_never_changes_is_a_warning_beside_the_verdict():
    result = compare(battles("AABA"))
    assert "can't be told from merit" in result.run["verdict_warnings"][0] and "position_bias" not in result.tables


def sides(first, second, opponent="old", **columns):
    """Return the verdicts on prompts of their own, with `new` shown first and then second."""
    rows = pl.concat([battles(first, second=opponent), battles(second, opponent, "new")], how="vertical_relaxed")
    return rows.with_columns(question_id=pl.int_range(pl.len()), **columns)


@pytest.mark.parametrize(
    ("table", "passes"),
    [
        (battles("AAAB" * 20), False),
        (sides("AAAB" * 20, "BBBA"), False),  # too seldom second to show a bias
        (sides("AAAA" * 10, "BA" * 20), False),  # a bias
        (sides("AAAB" * 10, "BBBA" * 10), True),
        (pl.concat([battles("AAAA" * 20), battles("BA" * 40, "old", "new")]), True),  # a bias that cancels
    ],
)
def test_an_order_that_could_have_made_a_pass_withholds_it(table, passes):
    result = compare(table, baseline="old", margin=0.03, on_inconclusive="pass")
    decision = result.run["gate"]["decision"]
    assert decision["checks"][0]["verdict"] == "pass" and result.passed == passes
    assert [reason["kind"] for reason in decision["reasons"]] == ["order"] * (not passes)
    assert ("in both orders" in result.verdict) != passes


def test_the_opponent_is_never_held_against_a_bar():
    table = pl.concat([FAIR, FAIR.with_columns(pl.col("model_a", "model_b").replace("new", "newer"))])
    with pytest.raises(InputError, match="old is every model's opponent"):
        compare(table, at_least=0.55)
    for way_out in "baseline", "exclude":
        assert compare(table, at_least=0.55, **{way_out: "old"}).passed


def judged_again(tables, settings):
    """Store nights, and forget a prompt once their files are gone. Return the last one's reasons, before and after."""
    Path("n.toml").write_text(f'name = "n"\nstore = "s"\npredictions = "{{date}}.csv"\nresamples = 19\n{settings}')
    for day, table in enumerate(tables, 1):
        table.write_csv(file := Path(f"2026-03-0{day}.csv"))
        run("nightly", "n.toml", "--date", file.stem, "--direct")
        file.unlink()
    path = Path(f"s/n/date={file.stem}/run.json")
    before = json.loads(path.read_text())
    counted = pl.read_parquet(path.with_name("preferences.parquet"))
    without_interval = pl.read_parquet(board := path.with_name("leaderboard.parquet"))["ci_low"].null_count()
    run("forget", "n.toml", "--id", "0")
    assert pl.read_parquet(board)["ci_low"].null_count() == without_interval  # the opponent has none
    assert json.loads(path.read_text())["files"].keys() == before["files"].keys()
    is_new = pl.col("model") == "new"  # which won the first prompt
    left = counted.with_columns(pl.col("wins") - is_new.cast(int), pl.col("losses") - (~is_new).cast(int))
    assert pl.read_parquet(path.with_name("preferences.parquet")).rows() == left.rows()
    after = json.loads(path.read_text())
    assert after["data"]["samples"] == before["data"]["samples"] - 1
    return [[reason["kind"] for reason in record["gate"]["decision"]["reasons"]] for record in (before, after)]


def test_a_night_in_one_order_withholds_its_pools_pass_until_it_is_mended():
    settings = 'baseline = "old"\nmargin = 0.03\naccumulate = true\non_inconclusive = "pass"\nresamples = 19'
    Path("n.toml").write_text(f'name = "n"\nstore = "s"\npredictions = "{{date}}.csv"\n{settings}')

    def night(day, table):
        table.with_columns(pl.col("question_id") + 100 * day).write_csv(f"2026-03-0{day}.csv")
        return run("nightly", "n.toml", "--date", f"2026-03-0{day}", "--direct").code

    assert [night(1, battles("AAAB" * 20)), night(2, FAIR)] == [4, 4]
    assert "The order may matter on the night of 2026-03-01" in Path("s/n/summary.md").read_text()
    assert [night(1, FAIR), night(2, FAIR)] == [0, 0]


FAIR = sides("AAAB" * 10, "BBBA" * 10)


@pytest.mark.parametrize(
    ("tables", "baseline", "reasons"),
    [
        ([battles("AAAB" * 20)], "old", ["order"]),
        ([battles("AAAB" * 20), FAIR], "new@2026-03-01", ["order", "order"]),
        ([sides("AAAB" * 10, "BBBA" * 10, "older"), FAIR], "new@2026-03-01", ["not comparable"]),
        ([FAIR, FAIR], "new@2026-03-01", []),
    ],
)
def test_a_night_that_is_judged_again_from_the_store_keeps_its_reasons(tables, baseline, reasons):
    assert judged_again(tables, f'baseline = "{baseline}"\nmargin = 0.03') == [reasons, reasons]


def test_models_that_share_an_opponent_are_paired_by_prompt_across_files():
    battles("AABA").write_csv("a.csv", separator=";")
    battles("BBBA", "old", "other").reverse().write_parquet("b.parquet")
    battles("BBAB", "old", "new").write_ndjson("c.jsonl")
    result = compare(["a.csv", "b.parquet", "c.jsonl"], exclude="old")
    assert result.pairs["pvalue"].item() == pytest.approx(1) and len(result.run["inputs"]) == 3
    assert result.tables["preferences"].rows() == [("new", "old", 3, 0, 1), ("other", "old", 3, 0, 1)]
    assert "| new | old | 75" in result._repr_markdown_()


def test_alpaca_evals_annotations_as_they_are():
    for model, preferences in {"a": [2, 1.75, 0], "b": [1.0, 1.5, 1.25]}.items():
        rows = [
            {"instruction": f"Say\n{n}", "generator_1": "gpt4", "generator_2": model, "annotator": "judge"}
            | {"preference": preference, "raw_completion": {"logprobs": [{"token": "M"}]}}
            for n, preference in enumerate(preferences)
        ]
        Path("results", model).mkdir(parents=True)
        Path("results", model, "annotations.json").write_text(json.dumps(rows, indent=2))
    assert estimates("results") == {"a": 0.75, "gpt4": 0.5, "b": 0.25}
    assert estimates("results/a") == {"a": 0.75, "gpt4": 0.5}
    Path("results/b/annotations.json").write_text(json.dumps([row | {"annotator": "other"} for row in rows]))
    with pytest.raises(InputError, match="mix the preferences of judge, other"):
        compare("results")


def test_a_failed_judgement_makes_its_prompt_a_gap():
    table = battles("AAAB", again=["A", "error", None, "B"])
    with pytest.raises(InputError, match="no score for 2 of the 4"):
        compare(table, winner_column=["winner", "again"], baseline="old")
    result = compare(table, winner_column=["winner", "again"], baseline="old", missing="wrong")
    assert result.tables["preferences"].rows() == [("new", "old", 1, 0, 3)]


def test_a_name_is_one_in_either_spelling_of_its_accent():
    assert estimates(battles(["\u00e9", "e\u0301", "old", "A"], ["e\u0301", "\u00e9"] * 2))["\u00e9"] == 0.75


def test_slices_weights_and_suites():
    weights = pl.DataFrame({"question_id": [0, 1], "w": [3, 1]})
    assert estimates(battles("AB"), labels=weights, weight="w")["new"] == 0.75
    table = battles("AABB", topic=list("xxxy"), w=[3, 3, 1, 1])
    assert estimates(table, weight="w", cluster="topic")["new"] == 0.75
    sliced = compare(table, slice="topic").tables["slice_metrics"].filter(model="new").sort("slice")
    assert sliced["estimate"].to_list() == pytest.approx([2 / 3, 0])
    repeating = battles("AAABB", topic=list("xxxyy"), question_id=[1, 2, 3, 1, 2])
    assert estimates(repeating, benchmark="topic")["new"] == pytest.approx(0.5)
    with pytest.raises(InputError, match='"topic" differs between the rows of the id 1'):
        compare(repeating, slice="topic")


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (battles("AAA", ["a", "b", "c"], ["b", "c", "a"]), {}, "open battles among 3 models.*out of scope"),
        (battles("A0"), {}, 'winner "0" in data row 2'),
        (battles("AB", [None, "a"]), {}, "lacks a model or the prompt in data row 1"),
        (battles("AB").drop("question_id"), {}, "no column that names the prompt"),
        (battles("AB").drop("model_b"), {"winner_column": "winner"}, "doesn't name the two models"),
        (battles("AB", seed=1), {"run_column": "seed"}, "--run-column can't apply"),
        (battles("AB"), {"winner_column": ["winner", "Winner"]}, "one column twice"),
        (battles("AB", "B", "A"), {}, 'winner "A" may be the model of that name'),
        (battles("AB"), {"winner_column": ["a", "b", "c"]}, "winner.column"),
    ],
)
def test_bad_input_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        compare(table, **settings)


def test_a_wide_table_whose_truth_is_called_winner_is_no_battle():
    table = pl.DataFrame({"id": [1, 2], "winner": ["x", "y"], "model_a": ["x", "y"], "model_b": ["x", "x"]})
    expected, truth = {"model_a": 1, "model_b": 0.5}, table.select("id", label="winner")
    assert estimates(table, label_column="winner", metric="accuracy") == expected
    assert estimates(table, labels=truth, models=list(expected), metric="accuracy") == expected


def test_a_night_is_held_against_an_earlier_one_with_the_same_opponent():
    Path("nightly.toml").write_text(
        'name = "chat"\nstore = "store"\npredictions = "{date}.csv"\nbaseline = "@previous"\nresamples = 19\n'
    )
    for day, table in enumerate([battles("AABB"), battles("AAAB"), battles("AAAB", second="older")], 1):
        table.write_csv(f"2026-03-0{day}.csv")
        run("nightly", "nightly.toml", "--date", f"2026-03-0{day}", "--direct")
    pairs = pl.read_parquet("store/chat/date=2026-03-02/pairs.parquet")
    assert pairs.filter(model_a="new", model_b="new@2026-03-01")["difference"].item() == 0.25
    assert "test set is not the same" in Path("store/chat/date=2026-03-03/report.md").read_text()


def test_the_shared_opponent_has_no_interval():
    table = pl.concat([battles("ABBB" * 10, model, part=[0, 1] * 20) for model in ("new", "other")])
    result = compare(table, slice="part")
    for name in "leaderboard", "slice_metrics":
        unsure = result.tables[name].group_by("model").agg(pl.col("ci_low", "ci_high").is_not_null().any())
        assert sorted(unsure.rows()) == [("new", True, True), ("old", False, False), ("other", True, True)]
    assert result.leaderboard["estimate_if_picked"].is_null().all()
    assert "| **old** | 50.0% | – |" in result._repr_markdown_() and result.verdict.startswith("old leads with")
