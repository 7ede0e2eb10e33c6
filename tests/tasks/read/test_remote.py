import gzip
import hashlib
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyarrow import fs

from discordant.configs.errors import InputError
from discordant.tasks.io import other_stores
from discordant.tasks.io.listing import list_pattern
from discordant.tasks.io.location import Location
from discordant.tasks.io.output import write_files
from discordant.tasks.read.discover import NoInputError, discover
from discordant.tasks.store.series import Store
from object_store import OTHER_SERVER


def names(pattern):
    return [source.name for source in discover([pattern])[0]]


def test_folders_globs_and_files(s3_bucket, tmp_path):
    content = gzip.compress(b"id,pred\n1,a\n")
    for key in "a b.csv.gz", "r[1].csv", "m/part-0.csv", "m/part-1.csv", "m/_SUCCESS", "out/run.json", "out/report.md":
        s3_bucket.put(f"runs/{key}", content)
    assert names(s3_bucket.uri) == names(f"{s3_bucket.uri}/runs/") == ["a b", "m", "r[1]"]
    assert names(f"{s3_bucket.uri}/*/*.csv") == names(f"{s3_bucket.uri}/runs/r[1].csv") == ["r[1]"]
    assert names(f"{s3_bucket.uri}/**/part-?.csv") == names(f"{s3_bucket.uri}/runs/?") == ["m"]
    Location.of(discover([s3_bucket.uri])[0][0].files[0]).download(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == content

    with pytest.raises(NoInputError, match=r'Did you mean "a b.csv.gz"'):
        names(f"{s3_bucket.uri}/runs/ab.csv.gz")
    with pytest.raises(InputError):
        names(f"{s3_bucket.uri}-absent/runs")
    for uri in f"{s3_bucket.uri}/absent.csv", f"{s3_bucket.uri}-absent/a.csv":
        with pytest.raises(InputError, match="doesn't exist"):
            Location.of(uri).download(tmp_path / "copy")


def test_harness_logs_are_named_by_their_models(s3_bucket):
    logs = Path(__file__).parent / "logs"
    for path in logs.rglob("*.*"):
        s3_bucket.put(path.relative_to(logs).as_posix(), path.read_bytes())
    assert names(s3_bucket.uri) == ["demo/model-1", "demo/model-2", "mockllm/alpha", "mockllm/beta"]


def test_denied_access_is_bad_input(s3_bucket, tmp_path, monkeypatch):
    uri = s3_bucket.put("a.csv", "id\n1\n")
    for attempt in lambda: names(uri), lambda: Location.of(uri).download(tmp_path / "copy"):
        with s3_bucket.with_unknown_key(monkeypatch), pytest.raises(InputError, match=r"denied.*InvalidAccessKeyId"):
            attempt()


def test_a_network_fault_stays_one(s3_bucket, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    with s3_bucket.behind_proxy(monkeypatch, lambda *_: "drop") as seen, pytest.raises(OSError, match="no whole"):
        Location.of(f"{s3_bucket.uri}/a.csv").download(tmp_path / "copy")
    assert len(seen) == 2


def test_a_reply_that_breaks_off_is_resumed_unless_the_file_has_changed(s3_bucket, monkeypatch):
    content = random.Random(0).randbytes(9 << 20)
    location, faults = Location.of(s3_bucket.put("a.bin", content)), ["cut", "cut"]
    with s3_bucket.behind_proxy(monkeypatch, lambda *_: faults.pop() if faults else None):
        assert location.digest() == hashlib.sha256(content).hexdigest() and not faults

    def replace_it(method, path):
        if len(seen) == 1:
            return "cut"
        s3_bucket.put("a.bin", content[::-1])
        return None

    with s3_bucket.behind_proxy(monkeypatch, replace_it) as seen, pytest.raises(OSError, match="changed while"):
        location.digest()


def test_parts_of_a_file_are_read_without_the_rest(s3_bucket, monkeypatch):
    content = random.Random(0).randbytes(1 << 20)
    location = Location.of(s3_bucket.put("a.bin", content))
    with s3_bucket.behind_proxy(monkeypatch) as seen, location.open() as file:
        assert file.read(10) == content[:10]
        assert file.seek(-5, 2) == len(content) - 5 and file.read(10) == content[-5:] and file.read(1) == b""
        assert file.seek(70_000) and file.read() == content[70_000:]
    assert len(seen) == 4
    empty = Location.of(s3_bucket.put("empty", ""))
    with empty.open() as file:
        assert file.read() == empty.read() == b"" and empty.is_file()


@pytest.mark.parametrize("bucket", ["gs://bucket", "gcs://bucket", "abfss://container@account.dfs.core.windows.net"])
def test_other_stores_hold_inputs_and_no_results(bucket, monkeypatch, tmp_path):
    """A folder stands in for the store, behind PyArrow's interface to both."""

    def serve(from_uri):
        stand_in = SimpleNamespace(FileSystem=SimpleNamespace(from_uri=from_uri), FileSelector=fs.FileSelector)
        monkeypatch.setattr(other_stores, "fs", stand_in)

    def fail(uri):
        raise OSError("timed out on https://me:hunter2@host/a.csv?sig=hunter2 twice")

    (tmp_path / "root" / "runs").mkdir(parents=True)
    (tmp_path / "root" / "runs" / "a.csv").write_text("id")
    serve(lambda uri: (fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "root"))
    assert names(f"{bucket}/runs") == names(f"{bucket}/r*/*.csv") == ["a"]
    assert Location.of(f"{bucket}/runs/a.csv").digest() == hashlib.sha256(b"id").hexdigest()
    with pytest.raises(InputError, match="doesn't exist"):
        Location.of(f"{bucket}/b.csv").digest()
    with pytest.raises(InputError, match="can't write"):
        write_files(f"{bucket}/out", {"a": b""})
    with pytest.raises(InputError, match="can't write"):
        Store(bucket, "demo")
    serve(fail)
    with pytest.raises(OSError, match=r"timed out on https://host/a\.csv twice"):
        names(bucket)


@pytest.mark.parametrize(
    "uri", ["s3://key:hunter2@bucket/a.csv", "s3://key:a/hunter2@bucket/a.csv", "s3://bucket/a.csv?Signature=hunter2"]
)
def test_a_secret_is_refused_unseen(s3_bucket, uri):
    with pytest.raises(InputError, match="password or a query") as raised:
        names(uri)
    assert "hunter2" not in str(raised.value)


def test_a_glob_over_partitions_is_no_query(s3_bucket):
    s3_bucket.put("run-1/model=x/part-0.csv", "id\n1\n")
    assert names(f"{s3_bucket.uri}/run-?/model=*") == ["x"]


KEYS = [
    "a.csv",
    "r[1].csv",
    "r1.csv",
    "x[y]/b.csv",
    "date=1/m/c.csv",
    "date=2/c.csv",
    "date=2/.d.csv",
    "_temporary/e.csv",
]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", [0, 1, 2, 3, 4, 5]),
        ("**", [0, 1, 2, 3, 4, 5]),
        ("*.csv", [0, 1, 2]),
        ("r[1].csv", [1]),
        ("r[12].csv", [2]),
        ("x[y]/*.csv", [3]),
        ("date=*/", [4, 5]),
        ("date=?/c.csv", [5]),
        ("**/c.csv", [4, 5]),
        ("*/*/*", [4]),
        ("nothing/*", []),
    ],
)
def test_a_pattern_means_the_same_on_a_disk_and_in_a_bucket(s3_bucket, tmp_path, pattern, expected):
    for key in [*KEYS, "out/run.json", "out/report.md", "out/c.csv", "skipped/c.csv"]:
        s3_bucket.put(key, "id")
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_text("id")
    for root in s3_bucket.uri, str(tmp_path):
        found = list_pattern(f"{root}/{pattern}", [f"{root}/skipped"])
        assert sorted(file.shown for file in found) == sorted(f"{root}/{KEYS[place]}" for place in expected)


@pytest.mark.skipif(bool(OTHER_SERVER), reason="not every server holds a file and a folder of one name")
def test_folder_markers_and_stray_keys_hide_nothing(s3_bucket):
    for key in "runs", "runs/", "runs/m", "runs//stray.csv":
        s3_bucket.put(key, "")
    s3_bucket.put("runs/a.csv", "id")
    s3_bucket.put("runs/m/part-0.csv", "id")
    assert names(f"{s3_bucket.uri}/runs") == names(f"{s3_bucket.uri}/ru*/*") == ["a", "m"]


@pytest.mark.parametrize("path", ["/runs/a.csv", "runs//*.csv", "runs/../a.csv"])
def test_an_empty_part_of_a_path_is_named(s3_bucket, path):
    with pytest.raises(InputError, match="single slashes"):
        names(f"{s3_bucket.uri}/{path}")


def test_a_listing_outlasts_three_503s(s3_bucket, monkeypatch):
    s3_bucket.put("runs/a.csv", "id")
    faults = ["503 SlowDown"] * 3
    with s3_bucket.behind_proxy(monkeypatch, lambda _, path: faults.pop() if faults and "list-type" in path else None):
        assert list(Location.of(f"{s3_bucket.uri}/runs").names()) == ["a.csv"] and not faults
