"""Gates that once passed a bad model, and the advice of those that now withhold the pass."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import discordant
from command import refusal, run
from contest import Contest, from_counts, row_of

ROOT = Path(__file__).resolve().parents[2]
QUICK = {"resamples": 19, "explain": False}
ROWS = np.arange(400)


def long_table(models, name="score", **columns):
    return pl.concat(
        pl.DataFrame({"model": model, "id": np.arange(len(own)), name: own * 1.0} | columns)
        for model, own in models.items()
    )


def gated(new, old, margin, name="score", **settings):
    table = long_table({"new": new, "old": old}, name, **settings.pop("columns", {}))
    return discordant.compare(table, score_column=name, baseline="old", margin=margin, **QUICK, **settings)


def command(folder, table, *flags):
    table.write_csv(folder / "in.csv")
    return ["compare", folder / "in.csv", "--direct", "--resamples", 19, "--out", folder / "out", *flags]


def advised(text, flag):
    return [flag, *shlex.split(re.search(rf"{flag} ('[^']+'|\S+?)[.,]?(\s|$)", text)[1])]


def unseen(units, alpha=0.05):
    """Return Clopper and Pearson's limit for no failure among so many."""
    return stats.beta.ppf(1 - alpha, 1, units)


def clusters(result):
    return (result.run["data"]["clusters"] or {}).get("count")


@pytest.mark.parametrize(
    ("name", "new", "old", "margin", "codes"),
    [
        ("hallucination_rate", ROWS % 100 < 30, ROWS % 100 < 5, 0.01, (3, 0)),
        ("total tokens", 200 + 2 * (ROWS % 50), 100 + ROWS % 50, 15, (3, 0)),
        ("watch_time", 50 + ROWS % 7, 100 + ROWS % 9, 5, (0, 3)),
    ],
)
def test_a_gate_asks_for_a_direction_and_follows_the_answer(tmp_path, name, new, old, margin, codes):
    table = long_table({"new": new, "old": old}, name)
    gate = command(tmp_path, table, "--score-column", name, "--baseline", "old", "--margin", margin)
    message = refusal(*gate)
    answers = [advised(message, flag) for flag in ("--lower-is-better", "--higher-is-better")]
    assert tuple(run(*gate, *answer).code for answer in answers) == codes


@pytest.mark.parametrize("name", ["wape", "pinball", "edit_distance"])
def test_less_of_a_well_known_loss_leads(name):
    table = long_table({"good": 0.1 + ROWS % 7 / 50, "poor": 0.2 + ROWS % 9 / 25}, name)
    result = discordant.compare(table, score_column=name, **QUICK)
    assert result.verdict.startswith("good leads") and not result.warnings


def test_pass_at_k_inherits_the_direction_of_its_score(tmp_path):
    attempts = {"old": np.arange(800) % 80 == 0, "new": np.arange(800) % 8 == 0}
    table = long_table(attempts, "attack_success", id=np.arange(800) // 4, trial=np.arange(800) % 4)
    gate = command(tmp_path, table, "--score-column", "attack_success", "--attempt-column", "trial")
    gate += ["--metric", "pass@4", "--baseline", "old", "--margin", 0.02]
    outcome = run(*gate, *advised(refusal(*gate), "--lower-is-better"))
    assert outcome.code == 3 and "45.0 points worse (50.0% against 5.0%)" in outcome.out


def test_lm_eval_gives_the_direction_whatever_the_name(tmp_path):
    runs = shutil.copytree(ROOT / "tests/tasks/read/logs/lm-eval", tmp_path / "runs")
    for file in runs.glob("*/results*"):
        results = json.loads(file.read_text())
        results["higher_is_better"]["sums_choice"]["acc"] = False
        file.write_text(json.dumps(results))
    for stated, side in (([], "lower"), (["acc"], "higher")):
        result = discordant.compare(f"{runs}/*/samples_sums_choice*", score_column="acc", higher_is_better=stated)
        assert f"For acc, {side} counts as better." in result.verdict


def test_inspects_grades_have_a_direction_and_its_numbers_have_none(tmp_path):
    def gate(wrong, right):
        for model, grade in (("new", wrong), ("old", right)):
            samples = [{"id": n, "input": f"q{n}", "target": "x", "scores": {"s": {"value": grade}}} for n in range(40)]
            log = {"version": 2, "status": "success", "eval": {"task": "toy", "model": model}, "samples": samples}
            (tmp_path / f"{model}.json").write_text(json.dumps(log))
        return discordant.compare(tmp_path, baseline="old", margin=0.1, **QUICK)

    assert gate("I", "C").gate["verdict"].to_list() == ["fail"]
    with pytest.raises(discordant.InputError, match="--higher-is-better s"):
        gate(0, 1)


@pytest.mark.parametrize(
    "flags",
    [
        "compare",
        "compare --baseline a --slice part --score-column words",
        "compare --benchmark part",
        "scores --design datasets",
        "scores --design 5x2cv --baseline a",
    ],
)
def test_a_score_without_a_direction_is_never_judged(tmp_path, flags):
    rng, (name, *flags) = np.random.default_rng(0), flags.split()
    shares = {"a": 0.2 + ROWS % 2 * 0.4, "b": 0.7 - ROWS % 2 * 0.4, "c": 0.1}
    table = long_table({model: rng.random(400) < share for model, share in shares.items()}, "flagged", part=ROWS % 2)
    table = table.with_columns(words=rng.normal(10, 1, 1_200) - np.repeat(range(3), 400))
    if name == "scores":
        table = table.filter(pl.col("id") < 10).select(
            "model", flagged="words", dataset="id", repeat=pl.col("id") // 2, fold="part"
        )
    table.write_csv(tmp_path / "in.csv")
    flags += ["--direct", "--resamples", 99] if name == "compare" else []
    flags += ["--format", "html", "--format", "latex", "--out", tmp_path / "out"]
    outcome = run(name, tmp_path / "in.csv", "--score-column", "flagged", *flags)
    files = [file for file in (tmp_path / "out").rglob("*") if file.suffix in (".md", ".html", ".tex", ".svg")]
    assert outcome.code == 0 and len({file.suffix for file in files}) == 4
    for text in (outcome.out, *(file.read_text(encoding="utf-8") for file in files)):
        shown = re.sub(r"<(script|style).*?</\1>|<[^>]+>|-is-better", " ", text, flags=re.DOTALL)
        assert not re.findall(
            r"(?i)\b(?:better|worse|best|ahead|behind|leader|leads|fixed|broken|wins|winner)\b", shown
        )


def test_a_candidate_that_passes_alone_by_luck_does_not_pass_among_twenty():
    contest = from_counts(700, 70, 87, 143)  # 1.8 standard errors within the margin
    assert contest.compare(baseline="old", margin=0.04, metric="accuracy", **QUICK).passed
    contest.models |= {f"bad-{place}": contest.models["old"].copy() for place in range(19)}
    for place in range(19):
        contest.models[f"bad-{place}"][place : place + 40] ^= 1
    result = contest.compare(baseline="old", margin=0.04, metric="accuracy", pairs="baseline", **QUICK)
    row = row_of(result.gate, model="new")
    assert "pass" not in result.gate["verdict"]
    assert row["ci_low"] == approx(-0.017 - stats.norm.isf(0.05 / 20) * np.sqrt(157) / 1_000, abs=0.001)


def test_the_confidence_of_one_among_several_is_short_and_never_rounded_up():
    contest = from_counts(700, 120, 60, 120)
    contest.models |= {f"copy-{place}": contest.models["new"] for place in range(6)}
    assert "(99.28% confidence)" in contest.compare(baseline="old", margin=0.01, metric="accuracy", **QUICK).verdict


def test_a_hundred_close_scores_cannot_rule_out_a_rare_zero_and_the_number_asked_for_can():
    def gate(samples):
        return gated(*(0.9 + 0.02 * np.resize(signs, samples) for signs in ([1, -1], [-1, 1])), 0.0135)

    few = gate(100)
    assert row_of(few.gate)["verdict"] == "inconclusive" and few.gate["ci_low"][0] < -unseen(100) * 0.99
    needed = int(re.search(r"About ([\d,]+) samples in all, in place of 100", few.verdict)[1].replace(",", ""))
    assert 3 / 0.0135 < needed < 6 / 0.0135 and gate(needed).passed


def test_forty_users_cannot_rule_out_a_broken_one_and_the_number_asked_for_can():
    def gate(users):
        right = np.arange(users * 10) % 10 > 0
        return gated(right, right, 0.036, cluster="user", columns={"user": np.arange(users * 10) // 10})

    few = gate(40)
    assert row_of(few.gate)["verdict"] == "inconclusive" and few.gate["ci_low"][0] == approx(-unseen(40), rel=0.01)
    needed = int(re.search(r"40 clusters are too few.* About (\d+) clusters in all", few.verdict)[1])
    assert unseen(needed) < 0.0361 < unseen(needed - 3) and gate(needed).passed


def test_one_site_with_most_samples_allows_no_pass():
    site = np.repeat(np.arange(8), [600, 200, 80, 40, 20, 20, 10, 10])
    old = np.arange(980) % 5 > 0
    result = gated(old | (np.arange(980) % 50 == 0), old, 0.05, cluster="site", columns={"site": site})
    assert row_of(result.gate)["verdict"] == "inconclusive" and result.gate["ci_low"][0] < -0.5 * 600 / 980
    assert not result.warnings


def test_a_result_has_no_truth_value():
    for new, passed in (([1] * 200 + [0] * 200, False), ([1] * 400, True)):
        result = discordant.compare({"old": [1] * 400, "new": new}, baseline="old", margin=0.01, **QUICK)
        assert result.passed is passed
        with pytest.raises(TypeError, match="passed"):
            bool(result)


def with_gaps(name, values, lacking, **settings):
    table = long_table({"old": values, "new": values}, name)
    for model, rows in lacking.items():
        table = table.filter((pl.col("model") != model) | ~pl.col("id").is_in(list(rows)))
    return discordant.compare(table, missing="drop", **QUICK, **settings)


def reasons(result):
    return [reason["kind"] for reason in result.run["gate"]["decision"]["reasons"]]


def test_gaps_that_would_fail_a_candidate_withhold_its_pass():
    right, gate = 1.0 * (np.arange(1_000) % 10 > 0), {"baseline": "old", "margin": 0.01}
    counted = "With its gaps counted as wrong, it is 9.0 points worse on score, and fails."
    for lacking in {"new": range(100)}, {"new": range(100), "old": range(100, 300)}:  # the baseline's don't offset them
        result = with_gaps("score", right, lacking, on_inconclusive="pass", **gate)
        assert not result.passed and reasons(result) == ["gaps"] and "new lacks 100 samples" in result.verdict
        assert "old" in lacking or counted in result.verdict
    trusted = with_gaps("score", right, {"new": range(100)}, trust_gaps=True, **gate)
    assert trusted.passed and counted in trusted.verdict
    assert with_gaps("score", right, {"new": range(2)}, **gate).passed


@pytest.mark.parametrize("scoring", [{"metric": "latency@p95"}, {"score_column": "latency"}])
def test_any_own_gap_withholds_a_pass_where_no_value_is_the_worst(scoring):
    times, gate = np.linspace(100, 200, 2_000), {"baseline": "old", "margin": 20} | scoring
    slowest = range(1_800, 2_000)
    result = with_gaps("latency", times, {"new": slowest}, **gate)
    assert not result.passed and reasons(result) == ["gaps"] and "--trust-gaps" in result.verdict
    assert with_gaps("latency", times, {"new": slowest}, trust_gaps=True, **gate).passed
    assert with_gaps("latency", times, {"old": slowest}, **gate).passed
    bar = {"at_most": {next(iter(scoring.values())): 195}, "baseline": "old"} | scoring
    assert reasons(with_gaps("latency", times, {"new": slowest}, **bar)) == ["gaps"]


@pytest.mark.parametrize("metric", ["precision", "f1", "macro_precision"])
def test_gaps_that_may_hide_false_alarms_withhold_a_pass(metric):
    truth, new = dict(enumerate(np.arange(2_000) % 2)), "a name that a sentence must cut " * 4 + "short"
    models = {"old": truth, new: {row: label for row, label in truth.items() if label or row >= 100}}
    result = discordant.compare(models, truth, metric=metric, baseline="old", margin=0.02, missing="drop", **QUICK)
    assert not result.passed and reasons(result) == ["gaps"] and "lacks 50 samples" in result.verdict


def test_an_interval_of_attempts_stays_within_its_range():
    task, trial = np.divmod(np.arange(180), 3)
    table = long_table({"a": task >= 4, "b": (task >= 8) | (np.arange(180) == 21)}, "correct", id=task, trial=trial)
    row = row_of(discordant.compare(table, score_column="correct", attempt_column="trial").leaderboard, model="a")
    assert row["ci_low"] < 0.85 and 0.97 < row["ci_high"] <= 1  # Wilson's, for 56 of 60, is 84.1 to 97.4%


def test_even_clusters_get_no_warning():
    user = np.repeat(range(30), np.resize([20, 21], 30))
    table = long_table(dict(zip("ab", np.random.default_rng(1).random((2, len(user))), strict=True)), user=user)
    assert not discordant.compare(table, cluster="user", **QUICK).warnings


@pytest.mark.parametrize("right", [(), ("new",), ("old",), ("new", "old")])
def test_a_class_of_one_sample_widens_a_gate_no_more_than_it_can_move_macro_f1(right):
    contest = Contest.simulate({"new": 0.8, "old": 0.8}, 3_000, classes=9)
    contest.truth[0] = 9
    for model, answers in contest.models.items():
        answers[0] = 9 * (model in right)
    row = row_of(contest.compare(metric="macro_f1", baseline="old", margin=0.02, **QUICK).gate)
    # The class is a tenth of the metric, and the others' gap lies within 2 points of zero.
    assert -0.12 < row["ci_low"] < row["difference"] < row["ci_high"] < 0.12
    assert row["verdict"] == "inconclusive"


CLOSE = {"new": 0.8 + 0.02 * np.sin(np.arange(100)), "old": np.full(100, 0.8)}


def test_the_advised_max_loss_lets_a_small_test_set_pass_on_that_proviso(tmp_path):
    gate = command(tmp_path, long_table(CLOSE), "--baseline", "old", "--margin", 0.01)
    first = run(*gate)
    flag, value = advised(" ".join(first.out.split()), "--max-loss")
    assert (first.code, value) == (4, "score=X")
    for bound in ("score=0.2", 0.2):
        outcome = run(*gate, flag, bound)
        assert outcome.code == 0 and "provided that no sample loses more than 20 points." in outcome.out
    drawn = np.random.default_rng(0).dirichlet(np.ones(101), 20_000) @ np.append(CLOSE["new"] - CLOSE["old"], -0.2)
    assert pl.read_parquet(tmp_path / "out/gate.parquet")["ci_low"][0] == approx(np.quantile(drawn, 0.05), rel=0.05)


@pytest.mark.parametrize("settings", [{}, {"average_over": "part"}], ids=["a mean", "a mean over tasks"])
def test_a_max_loss_that_a_sample_refutes_is_set_aside(settings):
    new, settings = np.append(0.3, CLOSE["new"][1:]), settings | {"columns": {"part": np.arange(100) % 2}}
    stated, plain = gated(new, CLOSE["old"], 0.03, max_loss=0.1, **settings), gated(new, CLOSE["old"], 0.03, **settings)
    assert stated.gate["ci_low"][0] == plain.gate["ci_low"][0] and not stated.passed
    assert re.search(r"set aside for score, as one sample can lose (49|50)", stated.verdict)
    assert "say so with --max-loss" not in stated.verdict


@pytest.mark.parametrize("metric", ["accuracy", "recall", "macro_f1"])
def test_max_loss_is_no_way_round_samples_that_are_right_or_wrong(metric):
    contest, settings = from_counts(50, 0, 0, 10), {"metric": metric, "positive": 1, "baseline": "old", "margin": 0.02}
    assert "--max-loss" not in contest.compare(**settings, **QUICK).verdict
    stated = contest.compare(**settings, **QUICK, max_loss=0.05)
    assert not stated.passed and "--max-loss was set aside" in stated.verdict


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-loss 0.2", "there is no gate"),
        ("--baseline old --margin 0.01 --max-loss 0.01", "within its margin"),
        ("--baseline old --margin 0.01 --max-loss 0", "greater than 0"),
        ("--baseline old --margin 0.01 --max-loss scor=0.2", "scor"),
        ("--baseline old --margin 0.01 --score-column score --score-column id2 --max-loss id2=5", "doesn't check"),
    ],
)
def test_a_max_loss_that_makes_no_sense_is_refused(tmp_path, flags, message):
    assert message in refusal(*command(tmp_path, long_table(CLOSE, id2=np.arange(100)), *flags.split()))


def test_a_pass_on_an_unbounded_metric_names_its_proviso():
    gaps = np.resize([20, -20, 4, -4], 400)
    assert "provided that no sample loses more than 30" in gated(100 + gaps, 100 + 0 * gaps, 5, "latency_ms").verdict
    assert "provided" not in gated(0.5 + gaps / 100, 0.5 + 0 * gaps, 0.05).verdict


def test_a_pass_on_repeated_runs_is_about_a_typical_one():
    rng = np.random.default_rng(0)
    runs = [long_table({"new": rng.random(400) < 0.9, "old": rng.random(400) < 0.7}, seed=seed) for seed in range(5)]
    verdict = discordant.compare(pl.concat(runs), run_column="seed", baseline="old", margin=0.01, **QUICK).verdict
    assert verdict.startswith("Ship it. A typical run of new is no worse")
    assert f"its 5 runs can't rule out a failure in up to {unseen(5):.0%} of runs" in verdict


USER = ROWS // 10
_rng = np.random.default_rng(0)
BY_USER = {"new": 0.5 + _rng.normal(0, 0.1, 40)[USER] + _rng.normal(0, 0.02, 400), "old": _rng.normal(0.5, 0.02, 400)}


@pytest.mark.parametrize("name", ["user_id", "UserID", "Patient ID", "session-id", "conversationId"])
def test_a_usual_name_in_any_spelling_is_the_cluster(name):
    result = discordant.compare(long_table(BY_USER, **{name: USER}), **QUICK)
    means = (BY_USER["new"] - BY_USER["old"]).reshape(40, 10).mean(axis=1)
    assert clusters(result) == 40 and result.pairs["standard_error"][0] == approx(stats.sem(means))
    assert not result.warnings


def test_a_part_of_the_id_is_the_cluster():
    table = long_table(BY_USER, call=USER, turn=ROWS % 10).drop("id")
    assert clusters(discordant.compare(table, id_column=["call", "turn"], **QUICK)) == 40


def test_a_sample_without_a_user_is_a_cluster_of_its_own():
    table = long_table(BY_USER, user_id=USER).with_columns(user_id=pl.when(pl.col("id") >= 20).then("user_id"))
    assert clusters(discordant.compare(table, **QUICK)) == 38 + 20


@pytest.mark.parametrize(("outer", "inner"), [("user", "id"), ("metadata", "user_id")])
def test_a_nested_user_is_the_cluster_or_is_advised_by_its_whole_name(tmp_path, outer, inner):
    def compare(users, **settings):
        table = long_table(BY_USER, **{outer: [{inner: int(user)} for user in users]})
        table.write_ndjson(tmp_path / "in.jsonl")
        return discordant.compare(tmp_path / "in.jsonl", baseline="old", margin=0.05, **QUICK, **settings)

    assert clusters(compare(USER)) == 40
    assert clusters(compare(ROWS % 10, cluster=advised(compare(ROWS % 10).verdict, "--cluster")[1])) == 10


def test_the_column_of_a_gated_slice_is_no_cluster():
    device, old = np.arange(1_200) % 3, np.arange(1_200) % 4 > 0
    result = gated(old | (device == 0), old, 0.01, gate_slice="device", columns={"device": device})
    assert result.passed and clusters(result) is None and len(result.gate) == 4


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"category": USER}, {}),
        ({"task": USER}, {"id_column": ["task", "id"]}),
        ({"conversation": [f"{user} " + "and so on " * 20 for user in USER]}, {}),
        ({"user": [[int(user)] * (1 + row % 10) for row, user in enumerate(USER)]}, {}),
    ],
    ids=["a topic", "a topic in the id", "long text", "lists"],
)
def test_what_marks_no_unit_is_left_alone(columns, settings):
    result = discordant.compare(long_table(BY_USER, **columns), **settings, **QUICK)
    assert clusters(result) is None and not result.warnings


def test_a_model_called_student_stays_a_model():
    contest = Contest.simulate({"teacher": 0.8, "student": 0.7})
    result = discordant.compare(contest.labels().with_columns(**contest.models), **QUICK)
    assert row_of(result.leaderboard, model="student", metric="accuracy")["estimate"] == contest.right("student").mean()
    assert clusters(result) is None


def test_session_ids_that_differ_by_model_are_no_cause_for_a_warning():
    table = long_table(BY_USER).with_columns(session_id=pl.format("{}-{}", "model", "id"))
    result = discordant.compare(table, **QUICK)
    assert clusters(result) is None and not result.warnings


def test_the_advice_on_a_cluster_works_both_ways(tmp_path):
    gate = command(tmp_path, long_table(BY_USER, **{"User ID": USER}), "--baseline", "old", "--margin", 0.05)
    found, undone = run(*gate), run(*gate, "--no-cluster")
    assert (found.code, undone.code) == (4, 0) and "--no-cluster" in found.out and "40 clusters" not in undone.out
    command(tmp_path, long_table(BY_USER, **{"User ID": ROWS % 10}))
    unused = run(*gate)
    named = run(*gate, *advised(unused.out, "--cluster"))
    assert (unused.code, named.code) == (0, 4) and "10 clusters" in named.out


@pytest.mark.parametrize(("file", "most"), [("humaneval+.jsonl", 17), ("mbpp.jsonl", 4), ("cruxeval_output.jsonl", 2)])
def test_few_models_could_be_the_best_of_a_real_leaderboard(shared_data, file, most):
    result = discordant.compare(
        shared_data / "eval-arena" / file, id_column="example_id", score_column="pass1", **QUICK
    )
    assert 2 <= result.leaderboard["could_be_best"].sum() <= most and result.leaderboard["could_be_best"][0]
    assert not result.warnings


@pytest.mark.parametrize("example", ["digits", "health"])
def test_an_example_runs_without_a_warning(tmp_path, example):
    outcome = run("compare", "--config", ROOT / "examples" / example / "compare.toml", "--direct", "--out", tmp_path)
    assert outcome.code in (0, 3) and not json.loads((tmp_path / "run.json").read_text(encoding="utf-8"))["warnings"]


def test_a_gap_is_not_counted_as_0_where_scores_are_negative():
    old = pl.DataFrame({"id": range(2_000), "score": [-1.0, -2.0] * 1_000})
    models, gated = {"old": old, "new": old[:1_000]}, {"baseline": "old", "margin": 0.01}
    with pytest.raises(discordant.InputError, match="no value that stands for wrong"):
        discordant.compare(models, missing="wrong", **gated)
    with pytest.raises(discordant.InputError, match="--missing drop") as refusal:
        discordant.compare(models, **gated)
    assert "wrong" not in refusal.value.hint
    assert "wrong" not in discordant.compare(models, missing="drop", **gated).verdict


@pytest.mark.parametrize("threshold", [50, 0, -1])
def test_a_threshold_that_no_probability_can_cross_is_refused(threshold):
    table = pl.DataFrame({"id": range(400), "label": [0, 1] * 200, "probability": [0.2, 0.9] * 200})
    models = {"old": table, "new": table.with_columns(probability=1 - pl.col("probability"))}
    with pytest.raises(discordant.InputError, match="all lie in 0 to 1"):
        discordant.compare(models, threshold=threshold, baseline="old", margin=0.01)
    assert discordant.compare(models, threshold=0.5, baseline="old", margin=0.01).decision.verdict == "fail"


def test_a_latency_that_happens_to_be_0_or_1_has_no_bound():
    table = pl.DataFrame({"id": range(400), "latency": [0.0, 1.0] * 200})
    settings = {"score_column": "latency", "baseline": "old", "margin": 0.01}
    assert not discordant.compare({"old": table, "new": table}, max_loss=100, **settings).passed


@pytest.mark.parametrize("step", [0.5, 1])
def test_a_stated_loss_beyond_the_scores_seen_counts(step):
    old = pl.DataFrame({"id": range(400), "score": [0.0, step] * 200})
    models = {"old": old, "new": old.with_columns(score=pl.lit(float(step)))}
    assert discordant.compare(models, baseline="old", margin=0.01).passed
    # One sample in 400 that loses 1,000 could well be unseen, and would cost 2.5.
    assert not discordant.compare(models, baseline="old", margin=0.01, max_loss=1_000).passed
