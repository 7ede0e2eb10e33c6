import sys
from pathlib import Path

import pytest

from discordant.configs.errors import InputError
from discordant.tasks.read.discover import NoInputError, discover


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(paths):
    for path in map(Path, paths.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def names(*patterns, skip=()):
    return {source.name: len(source.files) for source in discover(patterns, skip)[0]}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("Qwen1.5-110B.csv.gz b.PARQUET deep/c.jsonl", {"Qwen1.5-110B": 1, "b": 1, "c": 1}),
        ("m/model_1.csv m/model_2.csv m/data_1.csv", {"model_1": 1, "model_2": 1, "data_1": 1}),
        ("m/20250101.csv m/best-1-of-4.csv", {"20250101": 1, "best-1-of-4": 1}),
        ("a.parquet/part-00000-1f-c000.snappy.parquet a.parquet/part-00001-1f-c000.snappy.parquet", {"a": 2}),
        ("a/data_0.csv a/data_1.csv b/part.0.parquet b/part.1.parquet b/_SUCCESS", {"a": 2, "b": 2}),
        ("a/test-00000-of-00002.parquet a/test-00001-of-00002.parquet", {"a": 2}),
        ("a-00000-of-00001.parquet b-00000-of-00001.parquet", {"a": 1, "b": 1}),
        ("model=x/part-0.parquet model=org%2Fy/part-0.parquet", {"org/y": 1, "x": 1}),
        ("model=x/preds.csv model=y/preds.csv", {"x": 1, "y": 1}),
        ("r/a/eval/preds.csv r/b/eval/preds.csv labels.csv", {"a": 1, "b": 1, "labels": 1}),
        ("a/x/1/p.csv a/x/2/p.csv b/x/1/p.csv", {"a/1": 1, "a/2": 1, "b/1": 1}),
        ("a/val.csv a/test.csv b/val.csv b/test.csv", {"a/test": 1, "a/val": 1, "b/test": 1, "b/val": 1}),
        ("a/data/part-0.csv b/data/part-0.csv", {"a": 1, "b": 1}),
        ("license.csv LICENSE.txt", {"license": 1}),
        ("p.csv old/p.csv", {"old": 1, "p": 1}),
        ("__init__.csv _base.csv __MACOSX/a.csv", {"__init__": 1, "_base": 1}),
    ],
)
def test_names(paths, expected):
    make(paths)
    assert names(".") == expected


def test_names_that_still_clash():
    make("m/a.csv m/a.parquet")
    with pytest.raises(InputError, match=r'a.csv and .*a.parquet would both be the model "a"'):
        names("m")


def test_a_missing_shard():
    make("m/00000-of-00003.csv m/00002-of-00003.csv")
    with pytest.raises(InputError, match="one of 3 parts, but 2"):
        names("m")


def test_an_existing_path_is_never_a_glob():
    make("r[1].csv r1.csv r2.csv")
    assert names("r[1].csv") == {"r[1]": 1}
    assert names("r[12].csv") == {"r1": 1, "r2": 1}


def test_a_file_given_twice_counts_once(tmp_path):
    make("m/a.csv m/b.csv")
    Path("m/loop").symlink_to(tmp_path / "m")
    sources, _ = discover(["m", "m/../m/a.csv", str(tmp_path / "m" / "*.csv")])
    assert [(source.name, source.named) for source in sources] == [("a", True), ("b", False)]
    assert sources[1].shown == str(Path("m/b.csv"))


@pytest.mark.parametrize("pattern", [".", "**/*", "*"])
def test_what_is_passed_over(pattern):
    make("a.csv b.npy README.txt LICENSE x.md x.py x.toml .b.csv .git/c.csv ~$a.xlsx work/deep/d.parquet")
    make("out/run.json out/report.md out/pairs.parquet")
    sources, warnings = discover([pattern], skip=[Path("work")])
    assert [source.name for source in sources] == ["a"]
    assert warnings == ["Passed over 1 file of unknown format: b.npy."]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("models/brt.csv", 'Did you mean "bert.csv"'),
        ("modls/*.csv", 'Did you mean "models"'),
        ("empty", "holds no files"),
        ("arrays", "only a.npy"),
        ("out", "output of an earlier run"),
    ],
)
def test_nothing_to_read(pattern, message):
    make("models/bert.csv empty/.keep arrays/a.npy out/run.json out/report.md out/pairs.parquet")
    with pytest.raises(NoInputError, match=message):
        names("models", pattern)


def test_a_broken_link():
    Path("a.json").symlink_to("gone.json")
    with pytest.raises(InputError, match=r"a.json can't be read"):
        names(".")


def test_a_named_file_of_unknown_format():
    make("a.npy")
    with pytest.raises(InputError, match=r"a.npy .*\n.*\.csv"):
        names("a.npy")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_utf8():
    make("a.csv caf\udce9.npy")
    assert discover(["."])[1] == ["Passed over 1 file of unknown format: caf\\xe9.npy."]
    make("caf\udce9/b.csv")
    with pytest.raises(InputError, match=r"caf\\xe9/b.csv is not UTF-8"):
        names(".")
