"""Work files: reused when whole and current, and else made again."""

import functools
import itertools
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import polars as pl
import pytest

import discordant
from command import run
from contest import Contest, assert_same_tables
from discordant.flows import backfill, measuring
from discordant.tasks.io import cache, keys
from discordant.tasks.io.claims import Claims, in_use
from nights import Project

CONTEST = Contest.simulate({"a": 0.8, "b": 0.78, "c": 0.7, "d": 0.75})


@pytest.fixture
def compare(tmp_path):
    predictions, _, labels = CONTEST.save(tmp_path)
    return lambda **settings: (
        discordant.compare(predictions, labels, **{"work_dir": tmp_path / "work", "resamples": 499} | settings).tables
    )


@pytest.fixture
def made(monkeypatch):
    """Counts the entries that are written, by kind."""
    kinds, keep = Counter(), cache.WorkFolder.keep

    def counting(self, step, payload):
        kinds[step.kind] += 1
        return keep(self, step, payload)

    monkeypatch.setattr(cache.WorkFolder, "keep", counting)
    return kinds


def test_an_unchanged_run_makes_nothing_anew(compare, made):
    first = compare()
    assert made.total()
    made.clear()
    assert_same_tables(first, compare())
    assert not made


def test_adding_a_model_works_on_that_model_alone(compare, made, tmp_path):
    (tmp_path / "predictions" / "d.parquet").rename(tmp_path / "d.parquet")
    compare()
    (tmp_path / "d.parquet").rename(tmp_path / "predictions" / "d.parquet")
    made.clear()
    warm = compare()
    assert made.pop("draws") == 2  # one task, whose result is then filed under the model
    assert set(made.values()) == {1} and "summary" in made and "index" not in made
    assert_same_tables(warm, CONTEST.compare().tables)


def test_an_interrupted_run_resumes(compare, made, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(measuring, "resample", interrupt)
        with pytest.raises(KeyboardInterrupt):
            compare()
    done = set(made)
    made.clear()
    resumed = compare()
    assert "summary" in done and "draws" in made and not done & made.keys()
    assert_same_tables(resumed, CONTEST.compare().tables)


def flip_a_bit(file):
    content = bytearray(file.read_bytes() or b"0")
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("pattern", ["*.bin", "*.json", "*.parquet"])
@pytest.mark.parametrize(
    "damage", [flip_a_bit, lambda file: os.truncate(file, 3), os.remove], ids=["bit", "cut", "gone"]
)
def test_a_damaged_file_is_made_again(compare, made, tmp_path, pattern, damage):
    first = compare()
    for file in (tmp_path / "work").rglob(pattern):
        damage(file)
    made.clear()
    assert_same_tables(first, compare())
    assert made.total()


def test_an_edited_input_is_noticed_even_with_its_old_time(compare, tmp_path):
    compare()
    files = [tmp_path / "predictions" / f"{name}.parquet" for name in "ab"]
    for file, content in zip(files, [file.read_bytes() for file in files[::-1]], strict=True):
        before = file.stat()
        file.write_bytes(content)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    swapped = Contest(CONTEST.truth, CONTEST.models | {"a": CONTEST.models["b"], "b": CONTEST.models["a"]})
    assert_same_tables(compare(), swapped.compare().tables)


@pytest.mark.parametrize(
    "settings",
    [
        {"seed": 1},
        {"resamples": 299},
        {"alpha": 0.1},
        {"interval": "bootstrap"},
        {"adjust": "romano-wolf"},
        {"metric": ["mcc", "accuracy"]},
        {"metric": "f1", "positive": 2},
        {"scale": "3,1,2,0"},
        {"baseline": "c"},
        {"max_examples": 2},
        {"label_map": {"a": {"0": "1", "1": "0"}}},
        {"cluster": "label"},
        {"slice": "label"},
    ],
    ids=str,
)
def test_work_from_other_settings_never_stands_in(compare, settings):
    compare()
    compare(metric="f1", positive=1)
    compare(scale="0,1,2,3")
    assert_same_tables(compare(**settings), CONTEST.compare(**settings).tables)


def test_work_from_other_code_never_stands_in(compare, made, monkeypatch, tmp_path):
    for folder in ("configs", "stats", "tasks"):
        shutil.copytree(keys.PACKAGE / folder, tmp_path / "code" / folder, ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(keys, "PACKAGE", tmp_path / "code")
    monkeypatch.setattr(keys, "code_version", functools.cache(keys.code_version.__wrapped__))
    compare()
    first = made.copy()
    for edited in ("stats/metrics/sums.py", "tasks/align/fields/labels.py"):
        made.clear()
        with (tmp_path / "code" / edited).open("a") as file:
            file.write("# changed\n")
        keys.code_version.cache_clear()
        compare()
        assert made == first


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_the_folder_is_kept_to_its_limit_and_only_our_files_are_removed(compare, tmp_path):
    folder = tmp_path / "work"
    compare()
    (folder / "my-notes").mkdir()
    old, limit = set(folder.glob("draws-*")), sum(size for _, size, _ in cache.WorkFolder(folder).entries())
    compare(seed=1, work_limit_gb=limit / 1e9)
    left = set(folder.glob("draws-*"))
    assert size_of(folder) <= limit and old - left and len(left - old) == len(old)  # the longest unused went
    compare(work_limit_gb=1e-9)
    assert size_of(folder) == 0
    assert "removed" in run("work", "--clear", "--work-dir", folder).out
    assert [entry.name for entry in folder.iterdir()] == ["my-notes"]


OTHER_RUN = """
import pickle, sys
from discordant.tasks.io.cache import Step, WorkFolder
from discordant.tasks.io.entries import Payload

def numbers(count) -> Payload[int]:
    return Payload(count)

numbers.__module__ = "discordant.test"  # else it is taken for a user's function, and never found again
steps = [Step(numbers, count) for count in range(3)]
for step in steps:
    WorkFolder(sys.argv[1]).run(step)
work = WorkFolder(sys.argv[1])
work.run(steps[0])
pickle.loads(pickle.dumps(work)).run(steps[1])  # as on a worker, whose copy is soon gone
(work.scratch() / "download").write_text("half")
print(*(step.key for step in steps), flush=True)
input()
"""


def test_what_a_run_under_way_uses_stays_however_old_and_goes_once_that_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OTHER_RUN, tmp_path], **pipes) as other:
        names = other.stdout.readline().split()
        for entry in tmp_path.iterdir():
            os.utime(entry, (0, 0))
        cache.WorkFolder(tmp_path).prune(1e-9)
        assert [(tmp_path / name).exists() for name in names] == [True, True, False]
        assert list(tmp_path.rglob("download"))
        other.kill()
    cache.WorkFolder(tmp_path).prune(1e-9)
    assert size_of(tmp_path) == 0


def test_a_backfill_keeps_to_the_limit_between_nights_and_gives_the_same_store(tmp_path, monkeypatch):
    project, work, sizes = Project(tmp_path / "project"), tmp_path / "work", []
    for number in range(1, 13):
        project.add(number, production=20 + number, new=40 + number)
    assert project.backfill(1, 12, "--work-dir", tmp_path / "roomy").code == 0
    expected, limit, run_night = project.contents(), size_of(tmp_path / "roomy") / 3, backfill.run_night
    with monkeypatch.context() as patch:
        patch.setattr(backfill, "run_night", lambda *given: sizes.append(size_of(work)) or run_night(*given))
        project.backfill(1, 12, "--force", "--concurrency", 1, "--work-dir", work, "--work-limit-gb", limit / 1e9)
    assert len(sizes) == 12 and 0 < max(sizes) <= limit
    # Nights that run together prune all that the others don't claim.
    assert project.backfill(1, 12, "--force", "--concurrency", 4, "--work-dir", work, "--work-limit-gb", 1e-9).code == 0
    assert project.contents() == expected


def test_a_users_folder_is_kept_even_if_it_is_named_like_an_entry(compare, tmp_path):
    own = [tmp_path / "work" / f"{kind}-{'0123456789abcdef' * 2}" for kind in ("m", "draft", "index")]
    for folder in own:
        folder.mkdir(parents=True)
        (folder / "manifest.json").write_text("{}")
        os.utime(folder, (0, 0))
    compare(work_limit_gb=1e-9)
    run("work", "--clear", "--work-dir", tmp_path / "work")
    assert sorted((tmp_path / "work").iterdir()) == sorted(own)


def test_a_step_that_is_given_something_without_a_key_is_refused():
    with pytest.raises(TypeError, match="can't take"):
        keys.key_of(object())


def test_functions_that_differ_only_in_what_they_enclose_have_different_keys():
    def scaled(factor):
        def scale(value):
            return factor * value

        scale.__module__ = "discordant.test"  # else it is taken for a user's function, whose key is never the same
        return scale

    assert keys.key_of(scaled(2)) == keys.key_of(scaled(2)) != keys.key_of(scaled(3))


CHOICES = {
    "metric": [["accuracy"], ["macro_f1", "s"], ["s", "t"], ["roc_auc", "recall"], ["brier", "r"], ["mae", "f1"]],
    "ratio": ["r=s/t", "r=t/s"],
    "lower_is_better": [[], ["s"]],
    "positive": [0, 1],
    "threshold": [0.4, 0.6],
    "label_map": [{}, {"a": {"0": "1", "1": "0"}}],
    "weight": [None, "w", "v"],
    "cluster": [None, "user"],
    "slice": [[], ["w"], ["part"]],
    "bins": [2, 3],
    "average_over": [None, "part"],
    "baseline": [None, "a", "b"],
    "exclude": [[], ["c"]],
    "seed": [0, 1],
    "resamples": [19, 29],
    "alpha": [0.05, 0.2],
    "max_examples": [1, 5],
    "shard_size": [16, 100],
    "runs": [[0], [1], [0, 1]],
    "samples": [50, 60],
    "version": [0, 1],
}


def write_inputs(folder, runs, samples, version):
    rng = np.random.default_rng(version)
    about = {"part": np.arange(60) % 2, "user": np.arange(60) // 3, "w": 1 + rng.random(60), "v": 1 + rng.random(60)}
    labels = pl.DataFrame({"id": range(60), "label": np.arange(60) // 2 % 2} | about)
    labels.head(samples).write_csv(folder / "labels.csv")
    (folder / "in").mkdir(exist_ok=True)
    for model, seed in itertools.product("abc", (0, 1)):
        values = dict(zip(("probability", "s", "t"), rng.random((3, 60)).round(3), strict=True))
        table = pl.DataFrame({"model": model, "seed": seed, "id": range(60)} | values).slice(model == "c")
        table.with_columns(prediction=pl.col("s").round()).write_parquet(
            file := folder / "in" / f"{model}{seed}.parquet"
        )
        if seed not in runs:
            file.unlink()


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_runs_through_one_folder_gives_the_tables_of_cold_runs(seed, tmp_path):
    """Each run differs from the last in a choice or two, so that nearly all of its work files are there."""
    rng = random.Random(seed)
    chosen = {name: rng.choice(options) for name, options in CHOICES.items()}
    names = rng.sample(list(CHOICES), len(CHOICES))
    for step, name in enumerate(names):
        chosen[name] = rng.choice([option for option in CHOICES[name] if option != chosen[name]])
        settings = dict(chosen, score_column=["s", "t"], run_column="seed", missing="drop", workers=1)
        write_inputs(tmp_path, settings.pop("runs"), settings.pop("samples"), settings.pop("version"))
        if not settings["slice"]:
            del settings["bins"]
        if "mae" in settings["metric"]:
            settings |= {"threshold": None, "label_map": {}}
        warm, cold = (
            discordant.compare(tmp_path / "in", tmp_path / "labels.csv", work_dir=tmp_path / folder, **settings)
            for folder in ("work", f"cold-{step}")
        )
        assert_same_tables(warm.tables, cold.tables)
        assert warm.run == cold.run


def test_a_claim_made_during_pruning_waits_for_its_end(tmp_path):
    pruner, user = Claims(tmp_path / "run-a"), Claims(tmp_path / "run-b")
    user.add("early")
    with ThreadPoolExecutor(1) as aside:
        with pruner.pruning():
            assert "early" in in_use([user.folder])
            claiming = aside.submit(user.add, "late")
            assert not wait([claiming], timeout=0.2).done
        claiming.result(timeout=30)
    assert user.release() == {"early", "late"} and in_use([user.folder]) == {"run-b"}


def test_passes_over_many_samples_are_kept_and_give_what_those_over_few_do(compare, made, monkeypatch):
    few = compare()
    assert not made["contrast"] and not made["changes"]
    monkeypatch.setattr("discordant.tasks.decide.explain.base.FEW_SAMPLES", 10)
    assert_same_tables(few, compare())
    assert made["contrast"] == made["changes"] == len(CONTEST.models) - 1
