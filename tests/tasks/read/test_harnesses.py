import json
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.tasks.read.discover import discover
from discordant.tasks.read.sources.registry import open_table
from discordant.tasks.read.table import FormatOptions

LOGS = Path(__file__).parent / "logs"
[ARCHIVE] = LOGS.glob("inspect/*.eval")
[JSON_LOG] = LOGS.glob("inspect/*.json")
LM_EVAL_RUN = LOGS / "lm-eval" / "demo__model-1"


def read(source, **options):
    table = open_table(source, FormatOptions({}, ReadOptions(**options)))
    frame = pl.concat(table.batches(range(len(table.columns))))
    frame.columns = table.columns
    return table, frame


def read_one(path, **options):
    [source], _ = discover([str(path)])
    return read(source, **options)


def edited(path, destination, edit):
    content = json.loads(path.read_text())
    edit(content)
    destination.write_text(json.dumps(content))
    return destination


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(LM_EVAL_RUN, tmp_path / "first")


@pytest.mark.parametrize("chosen", ["whole", "digits"])
def test_lm_eval_means_are_those_that_the_harness_reports(chosen):
    sources, warnings = discover([str(LOGS / "lm-eval")])
    assert ([source.name for source in sources], warnings) == (["demo/model-1", "demo/model-2"], [])
    for source in sources:
        table, frame = read(source, filter=(chosen,))
        assert (table.known.id, table.known.scores) == (("task", "doc_id"), ("acc", "exact_match"))
        assert frame.select("task", "doc_id").n_unique() == frame.height == 12
        assert [name for name in table.columns if name.startswith("doc.")] == ["doc.q", "doc.gold", "doc.topic"]
        assert any("f1, perplexity" in note for note in table.notes)
        reported = json.loads(Path(source.files[0]).read_text())["results"]
        for task, key in ("choice", "acc,none"), ("likelihood", "acc,none"), ("written", f"exact_match,{chosen}"):
            assert frame.filter(task=f"sums_{task}")[key.split(",")[0]].mean() == reported[f"sums_{task}"][key]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ((), "whole, digits.\n.*--filter.*acc, exact_match"),
        (("whole", "digits"), "several filters"),
        (("digit",), 'Did you mean "digits"'),
    ],
)
def test_lm_eval_filters_are_never_guessed(filters, message):
    with pytest.raises(InputError, match=message):
        read_one(LM_EVAL_RUN, filter=filters)


def test_either_lm_eval_file_brings_the_other():
    [samples], _ = discover([str(LM_EVAL_RUN / "samples_sums_choice*")])
    [results], _ = discover([str(LM_EVAL_RUN / "results*")])
    assert (samples.name, len(samples.files), len(results.files)) == ("demo/model-1", 2, 4)


def test_lm_eval_runs_are_joined_only_if_their_tasks_differ(run, tmp_path):
    second = shutil.copytree(run, tmp_path / "second")
    assert [source.name for source in discover([str(tmp_path)])[0]] == ["demo/model-1 (first)", "demo/model-1 (second)"]
    for path in second.iterdir():
        path.rename(run / path.name.replace("_2026-", "_2027-"))
    sources, [warning] = discover([str(tmp_path)])
    assert [source.name[:18] for source in sources] == ["demo/model-1 (2026", "demo/model-1 (2027"]
    assert "more than once" in warning
    for path in [*run.glob("*choice_2026*"), *run.glob("*written_2027*"), *run.glob("*likelihood_2027*")]:
        path.unlink()
    assert read_one(tmp_path, filter=("whole",))[1].height == 12


@pytest.mark.parametrize(
    ("aggregation", "shift", "offered"),
    [("median", 0, False), ("def own(items): ...", 0.1, False), ("def own(items): ...", 0, True)],
)
def test_lm_eval_aggregations_and_directions(run, aggregation, shift, offered):
    def edit(results):
        results["configs"]["sums_written"]["metric_list"][0]["aggregation"] = aggregation
        results["results"]["sums_written"]["exact_match,whole"] += shift
        results["higher_is_better"]["sums_written"]["exact_match"] = False

    [path] = run.glob("results*")
    edited(path, path, edit)
    known = read_one(run, filter=("whole",))[0].known
    assert ("exact_match" in known.scores, known.directions.get("exact_match")) == (offered, False if offered else None)


def test_lm_eval_without_one_kind_of_file(run):
    [results] = run.glob("results*")
    content = results.read_text()
    results.unlink()
    [source], [warning] = discover([str(run)])
    assert source.name == "first" and "no results file" in warning
    assert read(source, filter=("whole",))[0].known.scores == ("acc", "exact_match")
    for path in run.iterdir():
        path.unlink()
    results.write_text(content)
    with pytest.raises(InputError, match="--log_samples"):
        discover([str(run)])


def test_inspect_means_are_those_that_inspect_reports():
    table, frame = read_one(JSON_LOG)
    assert table.known.scores == ("includes", "graded", "rubric.clear", "rubric.short")
    reported = [
        next(iter(score["metrics"].values()))["value"]
        for score in json.loads(JSON_LOG.read_text())["results"]["scores"]
    ]
    assert list(frame.select(table.known.scores).mean().row(0)) == pytest.approx(reported)
    assert frame["graded"][3] is None
    assert "2 of 8 sample runs ended in an error" in table.notes[0] and "1 of its 4 samples" in table.gap_notes[0]


def test_inspect_archives_and_epochs():
    _, averaged = read_one(ARCHIVE)
    _, kept = read_one(ARCHIVE, run_column="epoch")
    assert averaged["graded"].to_list() == [0.5, 0.75, 0.25, 0.5]  # I C, C P, P I, I C
    assert kept.select("id", "epoch", "graded").rows()[:3] == [("1", "1", 0.0), ("1", "2", 1.0), ("2", "1", 1.0)]
    assert averaged["metadata.level"].to_list() == ["easy", "easy", "hard", "hard"]
    assert "epoch" not in averaged and "metadata.tags" not in averaged
    assert averaged["sample_hash"].equals(read_one(JSON_LOG)[1]["sample_hash"])


def test_inspect_values(tmp_path):
    def edit(log):
        values = ["N", "Yes", "0.25", "c", float("nan"), True]
        for sample, value in zip(sorted(log["samples"], key=lambda s: (s["id"], s["epoch"])), values, strict=False):
            sample["scores"] = {"graded": {"value": value}, "topic": {"value": "maths"}}

    table, frame = read_one(edited(JSON_LOG, tmp_path / "log.json", edit), run_column="epoch")
    assert frame["graded"].to_list()[:6] == [0, 1, 0.25, 0, None, 1]
    assert table.known.scores == ("graded",) and "count as 0" in table.notes[0]


def test_the_inspect_fingerprint_ignores_only_the_order_of_choices(tmp_path):
    def fingerprint(**fields):
        path = edited(JSON_LOG, tmp_path / "log.json", lambda log: [sample.update(fields) for sample in log["samples"]])
        return read_one(path)[1]["sample_hash"][0]

    first = fingerprint(choices=["2", "3"], target="A")
    assert first == fingerprint(choices=["3", "2"], target="B")
    assert first != fingerprint(choices=["2", "3"], target="B")
    assert first != fingerprint(choices=["2", "3"], target="A", input="another question")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda log: log.update(status="cancelled"), "did not finish"),
        (lambda log: log.pop("samples"), "holds no samples"),
        (lambda log: [sample.pop("scores", None) for sample in log["samples"]], "holds no scores"),
    ],
)
def test_inspect_logs_that_cannot_be_compared(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        read_one(edited(JSON_LOG, tmp_path / "log.json", edit))


def test_an_inspect_archive_that_is_still_being_written(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.eval", "w") as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": {"task": "sums", "model": "m"}}))
    (tmp_path / "logs.json").write_text("{}")
    with pytest.raises(InputError, match='status is "started"'):
        read_one(tmp_path)


@pytest.mark.parametrize("log", [ARCHIVE, JSON_LOG])
@pytest.mark.parametrize("kept", [300, -300])
def test_an_inspect_log_that_was_cut_short(tmp_path, log, kept):
    (tmp_path / log.name).write_bytes(log.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short"):
        read_one(tmp_path)


def test_published_inspect_logs(shared_data):
    sources, _ = discover([str(shared_data / "inspect" / "vitals_are")])
    means = [frame[table.known.scores[0]].mean() for table, frame in map(read, sources)]
    assert means == pytest.approx([0.596154, 0.480769], abs=1e-6)
    unscored, scored = discover([str(shared_data / "inspect" / "popularity_eval")])[0]
    assert read(scored)[1].height == 10
    with pytest.raises(InputError, match="no scores"):
        read(unscored)


def test_published_lm_eval_logs(shared_data):
    sources, _ = discover([str(shared_data / "lm-eval" / "mmlu_pro_plus")])
    first, second = (read(source)[1].select("task", "doc_id", "doc_hash") for source in sources)
    assert first.equals(second) and first["task"].n_unique() == 3


def test_an_ordinary_document_keeps_the_harnesss_own_digest(run):
    [file] = run.glob("samples_sums_choice*")
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    rows[0]["doc"]["q"] = "Why does it print <a.B object at 0x7f00>?"
    file.write_text("\n".join(map(json.dumps, rows)))
    assert read_one(file)[1]["doc_hash"].to_list() == [row["doc_hash"] for row in rows]


def test_inspect_shards_give_way_to_their_merged_log(tmp_path):
    for name in ("run.eval", "run.shards/0/a.eval", "run.shards/1/b.eval", "run.checkpoints/1/state.bin"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ARCHIVE, tmp_path / name)
    for patterns in ([tmp_path], [tmp_path / "run.eval", tmp_path / "run.shards"]):
        [source], warnings = discover(list(map(str, patterns)))
        assert ([Path(file).name for file in source.files], warnings) == (["run.eval"], [])
    with pytest.raises(InputError, match="merge-shards"):
        discover([str(tmp_path / "run.shards")])


def test_chunked_inspect_samples_read_as_whole_ones(tmp_path):
    log = json.loads(JSON_LOG.read_text())
    whole, *samples = log.pop("samples")
    with zipfile.ZipFile(tmp_path / "log.eval", "w") as archive:
        members = {"header.json": log, f"samples/{whole['id']}_epoch_{whole['epoch']}.json": whole}
        for sample in samples:
            text = sample["input"] if isinstance(sample["input"], str) else sample["input"][0]["content"]
            parts = {"metadata": sample.pop("metadata"), "attachments/0": ["other"], "attachments/1": [text]}
            parts |= {"skeleton": {}, "events/0": [], "events/stats": {}, "events/uuids": [], "messages/0": []}
            parts["sample"] = sample | {"input": [{"role": "user", "content": "attachment://1"}]}
            folder = f"samples/{sample['id']}_epoch_{sample['epoch']}"
            members |= {f"{folder}/{name}.json": part for name, part in parts.items()}
        for name, member in members.items():
            archive.writestr(name, json.dumps(member))
    assert read_one(tmp_path)[1].equals(read_one(JSON_LOG)[1])


@pytest.mark.parametrize("place", ['"eval": {', '"samples": [{'])
def test_extreme_json_in_an_inspect_log(tmp_path, place):
    def write(value):
        log = json.dumps(json.loads(JSON_LOG.read_text()))
        (tmp_path / "log.json").write_text(log.replace(place, f'{place}"extra": {value}, ', 1))
        return tmp_path

    assert read_one(write("9" * 5000))[1].equals(read_one(JSON_LOG)[1])
    with pytest.raises(InputError, match="nested too deeply"):
        read_one(write("[" * 200_000 + "]" * 200_000))


@pytest.mark.parametrize("pattern", ["results*", "samples_sums_choice*"])
def test_a_pointer_in_place_of_an_lm_eval_file(run, pattern):
    next(run.glob(pattern)).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="Git LFS pointer"):
        read_one(run)
