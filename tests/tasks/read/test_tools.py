"""The readers of evaluation tools, on the example's logs and on edits of them."""

import gzip
import json
import runpy
import shutil
from pathlib import Path

import polars as pl
import pytest

import discordant
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.tasks.read.discover import discover
from discordant.tasks.read.sources.registry import open_table
from discordant.tasks.read.table import FormatOptions

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples/tools/make_logs.py"))
TIME, write = EXAMPLE["TIME"], EXAMPLE["write"]


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EXAMPLE["make_logs"](Path())


def read(path, **options):
    """Return each source's rows, and all warnings."""
    sources, warnings = discover([str(path)])
    frames = {}
    for source in sources:
        table = open_table(source, FormatOptions({}, ReadOptions(**options)))
        frames[source.name] = pl.concat(table.batches(range(len(table.columns))))
        frames[source.name].columns = table.columns
        warnings += table.notes
    return frames, " ".join(warnings)


def estimates(*inputs, **settings):
    board = discordant.compare(*inputs, resamples=19, **settings).leaderboard
    return {(model, metric): value for model, metric, value in board.select("model", "metric", "estimate").rows()}


def load(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("promptfoo", {"success": (0.6, 0.75), "score": (0.8, 0.875)}),
        ("swe-bench", {"resolved": (0.6, 0.75)}),
        ("evalplus", {"plus": (0.3, 0.375), "base": (0.6, 0.75)}),
        ("openai-evals", {"accuracy": (0.6, 0.75)}),
        ("helm", {"exact_match": (0.6, 0.75)}),
        ("lighteval", {"em": (0.6, 0.75)}),
        ("trec-eval", {"map": (0.6, 0.75)}),
    ],
)
def test_the_models_the_ids_and_the_scores_are_found(tool, expected):
    by_model = {(model, name): both[at] for name, both in expected.items() for at, model in enumerate(("old", "new"))}
    assert estimates(tool) == pytest.approx(by_model)
    assert read(tool)[1] == ""


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        ("promptfoo/results.json", '"success"', '"pass"', "promptfoo.*lacks 'success'"),
        ("swe-bench/new.first.json", '"resolved_ids"', '"solved"', "SWE-bench.*lacks 'resolved_ids'"),
        ("swe-bench/new.first.json", '"unresolved_ids"', '"no_generation"', "SWE-bench's leaderboard"),
        ("evalplus/new.eval_results.json", '"pass"', '"ok"', "EvalPlus.*unknown layout"),
        ("openai-evals/260301_new_sums.jsonl", '"completion_fns"', '"solver"', "OpenAI evals.*unknown layout"),
        ("openai-evals/260301_new_sums.jsonl", '"match"', '"other"', "OpenAI evals that holds no scores"),
        ("openai-evals/260301_new_sums.jsonl", '{"final_report"', '{"spec"', "did not finish"),
        ("helm/new/per_instance_stats.json", '"stats"', '"values"', "HELM.*lacks 'stats'"),
        ("helm/new/run_spec.json", '"adapter_spec"', '"adapter"', "HELM.*lacks 'adapter_spec'"),
        ("trec-eval/new.txt", "\t7\t", "\t7\t7\t", "trec_eval.*unknown layout"),
        ("trec-eval/new.txt", "\t7\t", "\t8\t", "map twice for query 8"),
        ("inspect/new.json", '"id"', '"name"', "Inspect.*lacks 'id'"),
        (f"lm-eval/new/samples_sums_{TIME}.jsonl", '["exact_match"]', "7", "lm-evaluation-harness.*unknown layout"),
    ],
)
def test_an_unknown_layout_is_refused_by_the_tools_name(path, old, new, message):
    Path(path).write_text(Path(path).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read(path.partition("/")[0])


def test_logs_without_samples_are_refused_with_the_way_to_get_them():
    Path("means.txt").write_text("runid                 \tall\tbm25\nmap                   \tall\t0.1785\n")
    Path("helm/new/per_instance_stats.json").unlink()
    for path, message in ("means.txt", "with -q"), ("helm", "HELM without"), ("lighteval/results", "--save-details"):
        with pytest.raises(InputError, match=message):
            read(path)


def test_tables_that_resemble_logs_stay_tables():
    Path("map.txt").write_text("map id score\na 1 0.5\n")
    write(Path("eval_results.json"), [{"id": 1, "score": 1, "unresolved_ids": 0}])
    write(Path("rows.jsonl"), {"id": 1, "score": 1, "spec": {"eval_name": "x"}, "promptIdx": 0})
    assert {source.kind for source in discover(["map.txt", "eval_results.json", "rows.jsonl"])[0]} == {"table"}


def test_lm_eval_and_inspect_give_what_was_said_and_what_it_took():
    assert read("lm-eval")[0]["new"].select("prompt", "response", "answer").row(3) == ("3+1=", "It is 4.", "4")
    log = load("inspect/new.json")
    again = log["samples"][3] | {"epoch": 2, "total_time": 2.7, "scores": {}}
    write(Path("inspect/new.json"), log | {"samples": [*log["samples"], again]})
    row = read("inspect", missing="wrong")[0]["new"].select(
        "prompt", "response", "output_tokens", "total_time", "match"
    )
    assert row.row(3) == ("3+1=", "4", "28", "2", 0.5)
    tokens = sum(20 + n % 7 for n in range(60)) / 60 + 5 * 0.6  # without the grader's
    assert estimates("inspect", score_column="output_tokens")["old", "output_tokens"] == pytest.approx(tokens)


def test_a_repeat_that_lacks_a_named_score_or_a_cost_leaves_a_gap():
    first = load("promptfoo/results.json")["results"]["results"][0] | {"cost": 2, "namedScores": {"tone": 1}}
    write(Path("errors.jsonl"), first, first | {"testIdx": 1, "failureReason": 2, "namedScores": {}})
    assert read("errors.jsonl")[0]["errors"].select("namedScores.tone", "cost").rows() == [(None, None)]
    assert read("errors.jsonl", missing="wrong")[0]["errors"].select("namedScores.tone", "cost").rows() == [
        ("0.5", None)
    ]


def test_a_score_that_openai_evals_grader_failed_on_leaves_a_gap():
    spec = {"spec": {"eval_name": "toy", "completion_fns": ["new"]}}
    scores = [("a", 1), ("a", None), ("b", 1), ("b", 0)]
    events = [{"sample_id": name, "type": "metrics", "data": {"score": score}} for name, score in scores]
    write(Path("graded.jsonl"), spec, *events, {"final_report": {}})
    assert read("graded.jsonl")[0]["new"]["score"].to_list() == [None, 0.5]


def test_promptfoos_repeats_are_one_sample_in_either_format():
    results = load("promptfoo/results.json")["results"]["results"]
    repeats = [result | {"testIdx": result["testIdx"] + 60, "success": False} for result in results]
    write(Path("twice.jsonl"), *results, *repeats)
    frame = read("twice.jsonl")[0]["twice"]
    assert (frame.height, frame.filter(model="old")["success"].mean()) == (120, 0.3)
    assert estimates("twice.jsonl", attempt_column="repeat", metric="pass@2")["old", "pass@2"] == pytest.approx(0.6)


def test_promptfoos_models_are_told_apart_by_prompt_column_and_file():
    results = load("promptfoo/results.json")["results"]["results"][:60]
    write(Path("a/prompts.jsonl"), *results, *(r | {"prompt": {"label": "Sum"}, "promptIdx": 1} for r in results))
    write(Path("a/twins.jsonl"), *results, *(result | {"promptIdx": 1} for result in results))
    assert set(read("a/prompts.jsonl")[0]["prompts"]["model"]) == {"old (Add)", "old (Sum)"}
    assert set(read("a")[0]["twins"]["model"]) == {"old (twins, column 0)", "old (twins, column 1)"}


def test_promptfoos_errors_fail_and_are_not_free():
    first, *others = load("promptfoo/results.json")["results"]["results"]
    write(Path("a.jsonl"), first | {"success": False, "failureReason": 2, "cost": 0, "latencyMs": 0}, *others)
    frames, warnings = read("a.jsonl")
    assert frames["a"].select("success", "cost", "latencyMs").row(0) == (0, None, None)
    assert "old gave an error for 1 test" in warnings


def test_swe_bench_counts_errors_as_unresolved_and_what_was_not_submitted_as_a_gap():
    ids = {"resolved": ["a-1"], "unresolved": ["a-2"], "error": ["a-3"], "empty_patch": ["b-4"], "incomplete": ["b-5"]}
    report = {f"{outcome}_ids": names for outcome, names in ids.items()} | {"submitted_ids": ["not-in-the-dataset"]}
    for name in ("gpt-4.1.first", "gpt-4.1.second", "claude-3.5"):
        write(Path(f"reports/{name}.json"), report)
    frames, warnings = read("reports")
    assert list(frames) == ["claude-3.5", "gpt-4.1 (first)", "gpt-4.1 (second)"]
    assert frames["claude-3.5"]["resolved"].to_list() == [1, 0, 0, 0, None]
    assert "1 instance ended in an error" in warnings


def test_swe_benchs_reports_of_instances_count_only_without_those_of_runs():
    for name, resolved in ("a-1", True), ("a-2", False):
        folder = Path("swe-bench/logs/first/gpt", name)
        write(folder / "report.json", {name: {"patch_is_None": False, "resolved": resolved}})
        (folder / "test_output.txt").write_text("1 passed")
    frames, warnings = read("swe-bench/logs")
    assert (list(frames), frames["gpt"]["resolved"].to_list()) == (["gpt"], [1, 0])
    assert "own rate may be lower" in warnings
    assert list(read("swe-bench")[0]) == ["new", "old"]


def test_evalplus_in_its_older_layout_beside_the_newer():
    passed, failed = ["success", []], ["timed out", []]
    problems = {f"HumanEval/{n}": {"nfiles": 2, "base": [passed, failed], "plus": [passed, passed]} for n in range(60)}
    write(Path("evalplus/early/samples_eval_results.json"), {"date": "", "hash": "1", "eval": problems})
    write(Path("evalplus/early/samples.jsonl"), {"task_id": "HumanEval/0", "solution": "pass"})
    assert estimates("evalplus")["early", "plus"] == 0.5
    assert estimates("evalplus", attempt_column="attempt", metric="pass@2")["old", "pass@2"] == pytest.approx(0.6)
    write(Path("evalplus/early/samples_eval_results.json"), {"date": "", "hash": "2", "eval": problems})
    with pytest.raises(InputError, match="different versions"):
        estimates("evalplus")


def test_openai_evals_graded_by_a_model_in_a_gzipped_log():
    events = [
        {"sample_id": sample, "type": kind, "data": data}
        for sample, score in (("a", 1.0), ("b", None))
        for kind, data in (
            ("sampling", {"prompt": "Why?", "sampled": ["So."]}),
            ("sampling", {"prompt": "Grade it.", "sampled": ["Y"]}),
            ("metrics", {"choice": "Y", "score": score}),
        )
    ]
    spec = {"completion_fns": ["gpt", "grader"], "eval_name": "why.dev"}
    write(Path("a"), {"spec": spec}, {"final_report": {"score": 0.9}}, *events)
    Path("a.jsonl.gz").write_bytes(gzip.compress(Path("a").read_bytes()))
    frames, warnings = read("a.jsonl.gz")
    assert frames["gpt"].select("prompt", "response", "score").rows() == [("Why?", "So.", 1), ("Why?", "So.", None)]
    assert "reports 0.9 for score, but the mean of its samples, used here, is 1." in warnings


def test_helm_gives_the_unperturbed_test_split_averaged_over_trials():
    def entry(instance, trial, value, split="test", **more):
        stats = [{"name": {"name": name, "split": split}, "count": 1, "mean": value} for name in ("f1", "num_bytes")]
        return {"instance_id": instance, "train_trial_index": trial, "stats": stats, **more}

    entries = [entry("a", 0, 1), entry("a", 1, 0), entry("a", 0, 0, perturbation={"name": "typos"})]
    write(Path("helm/new/per_instance_stats.json"), [*entries, entry("b", 0, 1, "valid")])
    write(Path("helm/new/stats.json"), [{"name": "f1"}])
    write(Path("helm/runs.json"), [{"run_path": "new"}])
    frames, warnings = read("helm")
    assert list(frames) == ["new", "old"]
    assert frames["new"].select("task", "instance_id", "f1").rows() == [("sums", "a", 0.5)]
    assert "were left out" in warnings


def test_lighteval_in_its_older_layout_offers_only_means():
    path = Path(f"lighteval/details/new/{TIME}/details_sums|0_{TIME}.parquet")
    metrics = [{"em": 1, "ppl": 2.0}, {"em": 0, "ppl": 8.0}]
    pl.DataFrame({"example": ["a", "b"], "predictions": [["1"], ["2"]], "metrics": metrics}).write_parquet(path)
    write(Path(f"lighteval/results/new/results_{TIME}.json"), {"results": {"sums|0": {"em": 0.5, "ppl": 4.0}}})
    frames, warnings = read("lighteval/details/new")
    assert frames["new"].select("id", "response", "em").rows() == [("0", "1", 1), ("1", "2", 0)]
    assert "can't be compared: ppl" in warnings and "ppl" not in frames["new"].columns
    pl.DataFrame({"other": [1]}).write_parquet(path)
    with pytest.raises(InputError, match=r"lighteval.*unknown layout"):
        read("lighteval")


def test_trec_evals_output_may_have_the_suffix_of_an_inspect_log():
    shutil.move("trec-eval/new.txt", "trec-eval/bm25.eval")
    assert list(read("trec-eval")[0]) == ["bm25", "old"]
