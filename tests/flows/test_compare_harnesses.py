"""Logs of evaluation harnesses, through the whole comparison."""

import json
import shutil
from pathlib import Path

import pytest

import discordant

LOGS = Path(__file__).resolve().parents[1] / "tasks" / "read" / "logs"


@pytest.fixture
def runs(tmp_path):
    return shutil.copytree(LOGS / "lm-eval", tmp_path / "runs")


def rewrite(file, change):
    rows = map(json.loads, file.read_text().splitlines())
    file.write_text("".join(json.dumps(row) + "\n" for row in change(list(rows))))


def test_lm_eval_tasks_are_slices_with_the_harnesss_own_means(runs):
    for file in runs.glob("*/samples_sums_written*"):
        file.unlink()
    result = discordant.compare(runs, slice="task")
    assert set(result.leaderboard["n"]) == {8}  # two tasks, whose doc_ids both start at 0
    for file in runs.glob("*/results*"):
        results = json.loads(file.read_text())
        for task in ("sums_choice", "sums_likelihood"):
            row = result.tables["slice_metrics"].filter(model=results["model_name"], slice=task)
            assert row["estimate"].item() == results["results"][task]["acc,none"]


def test_documents_that_differ_are_not_paired(runs):
    rewrite(next(runs.glob("*2/samples_sums_choice*")), lambda rows: [rows[0] | {"doc_hash": "other"}, *rows[1:]])
    with pytest.raises(discordant.InputError, match="different versions of the task"):
        discordant.compare(f"{runs}/*/samples_sums_choice*", score_column="acc")


def test_scores_of_different_filters_are_paired_only_if_both_are_named(runs):
    files = sorted(runs.glob("*/samples_sums_written*"))
    filters = sorted({json.loads(line)["filter"] for line in files[0].read_text().splitlines()})
    for file, name in zip(files, filters, strict=True):
        rewrite(file, lambda rows, name=name: [row for row in rows if row["filter"] == name])
    with pytest.raises(discordant.InputError, match="different filters"):
        discordant.compare(files)
    assert any("different filters" in warning for warning in discordant.compare(files, filter=filters).warnings)


def test_published_inspect_logs_with_half_credit(shared_data):
    board = discordant.compare(shared_data / "inspect" / "vitals_are", resamples=99).leaderboard
    assert board["estimate"].to_list() == pytest.approx([0.596154, 0.480769], abs=1e-6)


def test_inspect_logs_whose_ids_overlap_in_part_are_refused(shared_data):
    with pytest.raises(discordant.InputError, match="--missing"):
        discordant.compare(shared_data / "inspect" / "arc_json")


def test_several_scores_are_listed_and_never_chosen_among(runs):
    for file in runs.glob("*/samples_sums_choice*"):
        rewrite(file, lambda rows: [row | {"metrics": ["acc", "acc_norm"], "acc_norm": 1} for row in rows])
    with pytest.raises(discordant.InputError, match=r"acc, acc_norm.\nChoose with --score-column"):
        discordant.compare(f"{runs}/*/samples_sums_choice*")
