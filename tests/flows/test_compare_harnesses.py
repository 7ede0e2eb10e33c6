"""Logs of evaluation harnesses, through the whole comparison."""

import json
import shutil
from pathlib import Path

import pytest

import discordant

LOGS = Path(__file__).resolve().parents[1] / "tasks" / "read" / "logs"
FAULTS = Path(__file__).resolve().parents[1] / "faults"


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


def estimates(result):
    return dict(result.leaderboard.select("model", "estimate").iter_rows())


def write_log(path, model, grades, question="q", **spec):
    samples = [
        {"id": number, "input": f"{question}{number}", "target": "x", "scores": {"s": {"value": grade}}}
        for number, grade in enumerate(grades)
    ]
    log = {"version": 2, "status": "success", "eval": {"task": "toy", "model": model, **spec}, "samples": samples}
    path.write_text(json.dumps(log))


def test_an_errored_epoch_is_wrong_only_if_missing_says_so():
    logs = FAULTS / "inspect-errored-epoch"
    with pytest.raises(discordant.InputError, match="has no score for 4 of the 4 samples"):
        discordant.compare(logs)
    assert estimates(discordant.compare(logs, missing="wrong"))["A"] == 0.5
    assert estimates(discordant.compare(logs, missing="wrong", run_column="epoch"))["A"] == 0.5


@pytest.mark.parametrize("reading", [{}, {"attempt_column": "epoch"}, {"run_column": "epoch"}])
def test_a_candidate_whose_failing_epochs_error_out_doesnt_pass(tmp_path, reading):
    for model, errors in (("old", 0), ("new", 20)):
        samples = [
            {"id": number, "epoch": epoch, "scores": {} if epoch == 2 and number < errors else {"s": {"value": "C"}}}
            for number in range(60)
            for epoch in (1, 2)
        ]
        log = {"version": 2, "status": "success", "eval": {"task": "toy", "model": model}, "samples": samples}
        (tmp_path / f"{model}.json").write_text(json.dumps(log))
    gate = {"baseline": "old", "margin": 0.1, **reading}
    assert [reason.kind for reason in discordant.compare(tmp_path, missing="drop", **gate).decision.reasons] == ["gaps"]
    assert discordant.compare(tmp_path, missing="drop", trust_gaps=True, **gate).passed
    with pytest.raises(discordant.InputError, match="has no score for 20 of the 60 samples"):
        discordant.compare(tmp_path, **gate)


def test_an_errored_epoch_or_attempt_is_no_zero_where_less_is_better():
    logs = FAULTS / "inspect-errored-epoch"
    [score] = discordant.compare(logs, missing="wrong").leaderboard["metric"].unique()
    for settings in ({}, {"attempt_column": "epoch"}):
        with pytest.raises(discordant.InputError, match=r"epoch as wrong, but .* has no value"):
            discordant.compare(logs, missing="wrong", lower_is_better=score, **settings)


def test_trimmed_logs_say_how_much_they_hold():
    warnings = discordant.compare(FAULTS / "inspect-trimmed").warnings
    assert sum("only 4 of its 79 samples" in warning for warning in warnings) == 2


def test_runs_with_other_task_arguments_are_other_tasks(tmp_path):
    for model, subject, grades in [("a", "law", "CCCC"), ("a", "art", "CI"), ("b", "law", "CIII"), ("b", "art", "II")]:
        write_log(tmp_path / f"{model}{subject}.json", model, grades, subject, task_args={"subject": subject, "n": 1})
    result = discordant.compare(tmp_path, slice="task")
    assert estimates(result) == pytest.approx({"a": 5 / 6, "b": 1 / 6})
    assert set(result.tables["slice_metrics"]["slice"]) == {"toy (subject=art)", "toy (subject=law)"}
    assert not any("share questions" in warning for warning in result.warnings)
    (tmp_path / "bart.json").unlink()
    assert estimates(discordant.compare(tmp_path, missing="drop")) == {"a": 1, "b": 0.25}


def test_variants_of_a_task_that_ask_the_same_questions_can_be_clustered(tmp_path):
    for model, grades in [("a", "CCCCCI"), ("b", "CIIIII")]:
        for shots in (0, 5):
            write_log(tmp_path / f"{model}{shots}.json", model, grades, task_args={"shots": shots})
    assert any("--cluster sample_hash" in warning for warning in discordant.compare(tmp_path).warnings)
    assert discordant.compare(tmp_path, cluster="sample_hash").run["data"]["clusters"]["count"] == 6


def test_task_arguments_that_differ_only_between_models(tmp_path):
    write_log(tmp_path / "1.json", "a", "CC", task_args={"cot": True})
    write_log(tmp_path / "2.json", "a", "CI", task_args={"cot": False})
    assert estimates(discordant.compare(tmp_path)) == {"a (cot=true)": 1, "a (cot=false)": 0.5}
    write_log(tmp_path / "2.json", "b", "CI", task_args={"cot": False})
    assert any("a (cot=true), b (cot=false)" in warning for warning in discordant.compare(tmp_path).warnings)


def test_runs_with_other_generation_settings_are_other_models(tmp_path):
    for number, (task, heat, grades) in enumerate([("x", 0, "CC"), ("x", 1, "CI"), ("y", 0, "CI"), ("y", 1, "II")]):
        settings = {"temperature": heat, "max_connections": number}
        write_log(tmp_path / f"{number}.json", "m", grades, task=task, model_generate_config=settings)
    assert estimates(discordant.compare(tmp_path)) == {"m (temperature=0)": 0.75, "m (temperature=1)": 0.25}


def choice_files(runs):
    return sorted(runs.glob("*/samples_sums_choice*"))


@pytest.mark.parametrize("is_hashed", [False, True])
def test_documents_with_images_are_paired_by_what_was_logged(runs, is_hashed):
    def show(file, picture, address):
        image = f"<PIL.PngImagePlugin.PngImageFile image mode=RGB size={picture}x8 at 0x7F{address}>"
        doc = {"images": [str(picture) * 64 if is_hashed else image]}
        rewrite(file, lambda rows: [row | {"doc": row["doc"] | doc, "doc_hash": f"at {address}"} for row in rows])

    first, second = files = choice_files(runs)
    expected = estimates(discordant.compare(files))
    show(first, picture=1, address=10)
    show(second, picture=1, address=20)
    assert estimates(discordant.compare(files)) == expected
    show(second, picture=2, address=20)
    with pytest.raises(discordant.InputError, match="different versions of the task"):
        discordant.compare(files)


@pytest.mark.parametrize("kind", [bool, float])
def test_numpy_scalars_that_were_logged_as_text(runs, kind):
    expected = estimates(discordant.compare(choice_files(runs)))
    for file in choice_files(runs):
        rewrite(file, lambda rows: [row | {"acc": str(kind(row["acc"]))} for row in rows])
    assert estimates(discordant.compare(choice_files(runs))) == expected


def test_following_the_advice_on_filters(runs):
    files = sorted(runs.glob("*/samples_sums_written*"))
    with pytest.raises(discordant.InputError, match="--filter whole"):
        discordant.compare(files)
    results = [json.loads(file.read_text()) for file in runs.glob("*/results*")]
    reported = {each["model_name"]: each["results"]["sums_written"]["exact_match,whole"] for each in results}
    assert estimates(discordant.compare(files, filter="whole")) == reported


@pytest.mark.parametrize("key", ["date={}/{}.csv", "model={1}/date={0}/part-0.csv", "date={}/model={}/part-0.csv"])
def test_a_folder_for_each_days_samples(tmp_path, key):
    for day, model, scores in [(1, "a", "11"), (1, "b", "10"), (2, "a", "10"), (2, "b", "00")]:
        file = tmp_path / key.format(day, model)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("id,score\n" + "".join(f"{day}{row},{score}\n" for row, score in enumerate(scores)))
    assert estimates(discordant.compare(f"{tmp_path}/**/date=*/")) == {"a": 0.75, "b": 0.25}


def test_a_folder_for_each_days_run_on_the_same_samples(tmp_path):
    for day in (0, 1):
        (tmp_path / f"date={day}").mkdir()
        (tmp_path / f"date={day}" / "a.csv").write_text(f"id,score\nx,1\ny,{day}\n")
    assert estimates(discordant.compare(f"{tmp_path}/date=*/")) == {"0": 0.5, "1": 1}


def test_logs_of_early_2024_are_read_with_the_flag_that_is_advised(tmp_path):
    for model, scores in (("a", [1, 1, 1, 0]), ("b", [1, 0, 0, 0])):
        answers = {"doc": {"q": "?"}, "target": 1, "arguments": [["?", "x"]], "resps": [[-1]], "filtered_resps": [-1]}
        samples = [{"doc_id": number, **answers, "acc": score} for number, score in enumerate(scores)]
        (tmp_path / f"{model}_sums.jsonl").write_text(json.dumps(samples, indent=2))
    with pytest.raises(discordant.InputError, match=r"has acc.\n.*--score-column"):
        discordant.compare(tmp_path)
    assert estimates(discordant.compare(tmp_path, score_column="acc")) == {"a_sums": 0.75, "b_sums": 0.25}


def test_a_message_names_a_model_once(runs):
    rewrite(choice_files(runs)[1], lambda rows: rows[1:])
    with pytest.raises(discordant.InputError, match="lacks 1") as raised:
        discordant.compare(choice_files(runs))
    assert str(raised.value).count("demo/model-2") == 1
