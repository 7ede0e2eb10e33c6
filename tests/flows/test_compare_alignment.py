"""Rows are never dropped, paired or coerced silently: what is refused, and where each way out leads."""

import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest

import discordant
from command import refusal, run
from contest import Contest, read_tables, row_of
from discordant.configs import limits

CONTEST = Contest.simulate({"a": 0.85, "b": 0.8}, samples=200, classes=2)
A, B = (table.with_columns(label=CONTEST.truth) for table in CONTEST.predictions().values())
NUMBERED = pl.Series("id", [f"{row:04}" for row in range(200)])


def command(folder, b, *flags, a=A):
    a.write_csv(folder / "a.csv")
    b.write_csv(folder / "b.csv")
    return "compare", folder / "a.csv", folder / "b.csv", "--direct", "--resamples", 99, "--out", folder / "out", *flags


def accuracy_of_b(folder, *arguments):
    assert (outcome := run(*command(folder, *arguments))).code == 0, outcome
    row = row_of(read_tables(folder / "out")["leaderboard"], model="b", metric="accuracy")
    return round(row["estimate"] * row["n"]), row["n"]


def predicting(values):
    return B.with_columns(prediction=pl.Series(values))


@pytest.mark.parametrize(
    ("b", "flags", "words"),
    [
        (pl.concat([B, B[7]]), [], ["b.csv", "s000007"]),
        (B.slice(2), [], ["b.csv lacks 2 of the 200", "s000000, s000001", "--missing drop"]),
        (B.with_columns(B["label"].scatter(5, 1 - B["label"][5])), [], ["disagree on the truth", "s000005"]),
        (B.with_columns(B["id"].scatter(5, None)), [], ["b.csv", "1 row"]),
        (B.with_columns(id="x" + pl.col("id")), [], ["shares no id"]),
        (B.drop("id"), [], ["b.csv has no id column", "--align position"]),
        (B.slice(1), ["--align", "position"], ["199 rows"]),
        (B, ["--prediction-column", "predicton"], ['Did you mean "prediction"']),
        (B, ["--slice", "lable"], ['Did you mean "label"']),
        (B.rename({"id": "doc_id"}).with_columns(id=NUMBERED).drop("label"), ["--id-column", "nope"], ['"nope"']),
        (predicting(2 * B["prediction"] - 1), [], ["another encoding", "-1, 1", "0, 1", "b:-1=0"]),
        (predicting(B["prediction"] + 1), [], ["another encoding", "b:1=0", "b:2=1"]),
        (predicting(np.array(["neg", "pos"])[B["prediction"]]), [], ["another encoding", "b:neg=0"]),
        (predicting(np.linspace(0.01, 0.99, 200)), [], ["probabilities", "--threshold"]),
        (predicting([f"I think that the answer to {row} is yes" for row in range(200)]), [], ["free text"]),
        (predicting(["[0, 1]", "[1]"] * 100), [], ["lists or sets", "--label-separator"]),
        (B.rename({"prediction": "score"}), [], ["usually a probability"]),
        (B, ["--metric", "pr_auc"], ['Did you mean "average_precision"']),
        (B, ["--resamples", limits.RESAMPLES + 1], ["--resamples"]),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(tmp_path, b, flags, words):
    message = refusal(*command(tmp_path, b, *flags))
    assert all(each in message for each in words), message
    assert not (tmp_path / "out").exists()


def test_ids_that_lost_their_zeros_are_shown(tmp_path):
    message = refusal(*command(tmp_path, B.with_columns(NUMBERED.cast(int)), a=A.with_columns(NUMBERED)))
    assert "leading zeros" in message


def test_a_missing_truth_is_refused(tmp_path):
    a, b = (table.with_columns(table["label"].scatter(3, None)) for table in (A, B))
    assert "s000003" in refusal(*command(tmp_path, b, a=a))


def test_a_model_that_lacks_its_mistakes_gains_nothing_unless_the_user_drops_them(tmp_path):
    right = int(CONTEST.right("b").sum())
    b = B.filter(CONTEST.right("b"))
    assert accuracy_of_b(tmp_path, b, "--missing", "wrong") == (right, 200)
    assert accuracy_of_b(tmp_path, b, "--missing", "drop") == (right, right)
    assert f"{200 - right} more were dropped" in (tmp_path / "out" / "report.md").read_text()


def test_the_suggested_label_map_mends_another_encoding(tmp_path):
    b = predicting(B["prediction"] + 1)
    flags = re.findall(r"--label-map=\S+", refusal(*command(tmp_path, b)))
    assert accuracy_of_b(tmp_path, b, *flags) == (CONTEST.right("b").sum(), 200)


def test_empty_and_stray_answers_are_wrong_and_counted(tmp_path):
    b = predicting([None, None, "maybe", *map(str, CONTEST.truth[3:])])
    assert accuracy_of_b(tmp_path, b) == (197, 200)
    assert "2 empty predictions and 1 answer outside the classes" in (tmp_path / "out" / "report.md").read_text()


def test_rows_outside_the_labels_are_ignored_and_counted():
    result = discordant.compare(CONTEST.predictions(), CONTEST.labels().head(150), resamples=99)
    assert set(result.leaderboard["n"]) == {150}
    assert "Rows that are not in the labels file were ignored: a (50), b (50)." in result.warnings


def test_pairing_by_position_is_stated(tmp_path):
    assert "paired by position" in run(*command(tmp_path, B.drop("id"), "--align", "position", a=A.drop("id"))).out


def test_one_files_row_numbers_are_not_matched_with_anothers_ids(tmp_path):
    a, b = A.rename({"id": "doc_id"}), B.rename({"id": "doc_id"}).with_row_index("id")
    assert "--id-column doc_id" in refusal(*command(tmp_path, b, a=a))


def test_series_whose_indexes_differ_are_refused():
    with pytest.raises(discordant.InputError, match="different indexes"):
        discordant.compare({"a": pd.Series([0, 1]), "b": pd.Series([1, 0], index=[1, 0])}, [0, 1])


def test_a_shuffled_model_and_a_copy_are_warned_of():
    contest = Contest.simulate({"a": 0.85, "b": 0.7})
    assert not contest.compare().warnings
    contest.models |= {"copy": contest.models["a"], "lost": np.random.default_rng(0).permutation(contest.models["b"])}
    warnings = " ".join(contest.compare().warnings)
    assert "lost may be misaligned" in warnings and "every sample: a and copy" in warnings


@pytest.mark.parametrize(("limit", "flags"), [("MODELS", []), ("CLASSES", []), ("SLICES", ["--slice", "label"])])
def test_limits(tmp_path, monkeypatch, limit, flags):
    monkeypatch.setattr(limits, limit, 1)
    assert "limit of 1" in refusal(*command(tmp_path, B, *flags, "--work-dir", tmp_path / "work"))


def test_the_errors_lead_from_revised_mmlu_pro_files_to_a_right_run(tmp_path, shared_data):
    folder = shared_data / "mmlu-pro"
    arguments = ["compare", folder / "predictions", folder / "revised", "--direct", "--out", tmp_path]
    arguments += ["--resamples", 99, "--no-explain"]
    for expected in ("--label-column", "--labels", "--missing"):
        advice = refusal(*arguments).splitlines()[-1]
        arguments += shlex.split(re.search(r"--[\w-]+ ('[^']*'|[^\s,]+)", advice)[0])
        assert arguments[-2] == expected
    assert "12,020 samples" in run(*arguments).out
    assert read_tables(tmp_path)["leaderboard"]["model"].n_unique() == 22


def test_a_model_whose_name_is_spelled_two_ways_is_joined_or_named():
    def with_names(*spellings):
        respelled = B.with_columns(model=pl.Series(np.resize(spellings, len(B))))
        return discordant.compare(pl.concat([A.with_columns(model=pl.lit("a")), respelled]), resamples=99)

    assert with_names("caf\u00e9", "cafe\u0301").leaderboard.equals(with_names("caf\u00e9").leaderboard)
    with pytest.raises(discordant.InputError, match="TREE, tree differ only in letter case"):
        with_names("tree", "TREE")
