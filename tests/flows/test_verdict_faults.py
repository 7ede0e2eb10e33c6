"""Inputs on which a stale work file, another metric or a score's direction could decide the verdict."""

import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import discordant
from command import run
from contest import Contest, assert_same_tables, row_of
from discordant.configs import limits
from discordant.tasks.measure import resample
from nights import IDS, Project

FAULTS = Path(__file__).parents[1] / "faults"


def test_one_seed_after_two_gets_its_own_p(tmp_path):
    discordant.compare(FAULTS / "two-seeds", run_column="seed", work_dir=tmp_path, resamples=19)
    one = discordant.compare(FAULTS / "two-seeds/seed1.csv", run_column="seed", work_dir=tmp_path, resamples=19)
    assert one.pairs["pvalue"].item() == approx(0.00103, abs=5e-6)


def test_two_tables_of_costs_have_two_signatures():
    contest = Contest.simulate({"a": 0.8, "b": 0.7}, classes=2)
    tables = [pl.DataFrame({"label": [0, 1], "0": [0, cost], "1": [1, 0]}) for cost in (1, 9)]
    assert len({contest.compare(costs=table).run["signature"] for table in tables}) == 2


@pytest.mark.parametrize(("first", "verdict"), [(0, "inconclusive"), (1, "pass")])
def test_a_second_metric_leaves_the_gate_as_it_was(first, verdict):
    """The first sample is the only one of its class, and so a fifth of macro-F1, about which nothing is known."""
    tables = {name: pl.read_csv(FAULTS / f"second-metric/{name}.csv")[first:] for name in ("old", "new")}
    settings = {"prediction_column": "prediction", "score_column": "refused", "baseline": "old", "margin": 0.01}
    alone, both = (
        discordant.compare(tables, metric=metric, **settings) for metric in (["macro_f1"], ["macro_f1", "refused"])
    )
    assert alone.gate["verdict"].to_list() == [verdict]
    assert_frame_equal(alone.gate, both.gate)


def test_near_and_far_misses_are_evidence_for_weighted_kappa():
    truth = np.arange(600) % 5
    wrong = np.arange(600) % 7 < 3
    near = np.where(wrong, np.where(truth < 4, truth + 1, 3), truth)
    far = np.where(wrong, np.where(truth < 2, 4, 0), truth)
    result = discordant.compare({"near": near, "far": far}, truth, metric="quadratic_kappa", scale="0,1,2,3,4")
    assert result.pairs.select("winner", "few_disagreements").row(0) == ("near", False)
    assert not any("little evidence" in text for text in result.warnings)


@pytest.mark.parametrize("name", ["loss", "accuracy"])
def test_equal_labels_with_other_scores_are_no_copy(name):
    contest, rng = Contest.simulate({"a": 0.8}), np.random.default_rng(0)
    tables = {model: contest.predictions()["a"].with_columns(pl.Series(name, rng.random(600))) for model in "ab"}
    result = discordant.compare(tables, contest.labels(), prediction_column="prediction", score_column=name)
    assert not any("exactly the same" in text for text in result.warnings)
    assert row_of(result.leaderboard, metric=name, model="a")["estimate"] == approx(tables["a"][name].mean())


def test_a_loss_is_known_by_its_name_unless_the_user_says_otherwise(tmp_path):
    command = ["compare", FAULTS / "loss", "--score-column", "log_loss", "--baseline", "champion", "--margin", 0.005]
    command += ["--direct", "--out", tmp_path, "--resamples", 99]
    by_name, told = run(*command), run(*command, "--higher-is-better", "log_loss")
    assert by_name.code == 3 and "For log_loss, lower counts as better." in by_name.out
    assert told.code == 0 and "For log_loss, higher counts as better." in told.out
    assert "Warning" not in by_name.out + told.out


@pytest.mark.parametrize("lower", [False, True])
def test_fixed_and_broken_follow_a_scores_direction(lower):
    scores = {"new": [0.0, 2.0, 1.0], "old": [1.0, 1.0, 1.0]}
    samples = discordant.compare(scores, baseline="old", lower_is_better=["score"] * lower).tables["samples"]
    assert dict(samples.select("change", "score").rows()) == (
        {"fixed": 0, "broken": 2} if lower else {"fixed": 2, "broken": 0}
    )


@pytest.mark.parametrize("positive", [None, 1])
def test_a_fall_in_a_rare_classs_recall_stands_beside_a_pass_on_accuracy(positive, tmp_path):
    settings = {"baseline": "champion", "margin": 0.02, "positive": positive, "resamples": 99}
    result = discordant.compare(FAULTS / "rare-positives.csv", **settings)
    result.write(tmp_path)
    share = 1 - pl.read_csv(FAULTS / "rare-positives.csv")["label"].mean()
    assert result.gate["verdict"].to_list() == ["pass"]
    assert all(words in (tmp_path / "summary.md").read_text() for words in (f"{share:.0%}", "from 47%", "to 17%"))
    for advised in ("balanced_accuracy", "recall"):
        followed = discordant.compare(FAULTS / "rare-positives.csv", metric=advised, **settings)
        assert followed.gate["verdict"].to_list() == ["fail"] and not followed.run["verdict_warnings"]


def test_mixed_up_classes_are_not_blamed_on_the_ids():
    assert not any("misaligned" in text for text in discordant.compare(FAULTS / "permuted.csv", resamples=19).warnings)


def test_a_zero_beside_another_scores_gap_is_stored_as_zero(tmp_path):
    table = pl.DataFrame({"id": IDS, "first": [None] + [1] * 399, "second": [0] * 400})
    settings = {
        "labels": None,
        "baseline": None,
        "metric": None,
        "score_column": ["first", "second"],
        "higher_is_better": ["first", "second"],
        "missing": "wrong",
    }
    project = Project(tmp_path, **settings).add(1, m=table)
    assert project.nightly(1).code == 0
    assert project.table(1, "outcomes").select("score/first/m", "score/second/m").row(0) == (None, 0)


def test_resampling_without_groups_takes_bounded_memory_and_gives_the_same(monkeypatch):
    contest = Contest.simulate({"a": 0.8, "b": 0.79}, samples=20_000)
    whole = contest.compare(grouping=False, resamples=300, explain=False, workers=1).tables
    monkeypatch.setattr(resample, "WEIGHTS_AT_ONCE", 140_000)
    tracemalloc.start()
    in_pieces = contest.compare(grouping=False, resamples=300, explain=False, workers=1).tables
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 250 * 4  # one chunk's weights
    assert_same_tables(whole, in_pieces)
    monkeypatch.setattr(limits, "GROUPS", 19_999)
    with pytest.raises(discordant.InputError, match="Leave out --no-grouping"):
        contest.compare(grouping=False)


@pytest.mark.parametrize(("found", "warned"), [(0, True), (20, False)])
def test_a_pass_on_accuracy_says_when_the_model_finds_hardly_any_positives(found, warned):
    truth, answers = np.arange(4000) < 40, np.arange(4000) < found
    result = discordant.compare({"old": answers, "new": answers}, truth, baseline="old", margin=0.005)
    assert result.tables["gate"]["verdict"].to_list() == ["pass"]
    assert ("new gets only 0 of the other 40 right" in result.verdict) == warned
