import gzip
from pathlib import Path

import pytest

from discordant.configs.errors import InputError
from discordant.tasks.io import remote
from discordant.tasks.io.listing import list_pattern
from discordant.tasks.read.discover import NoInputError, discover


def names(pattern):
    return [source.name for source in discover([pattern])[0]]


def test_folders_globs_and_files(s3_bucket, tmp_path):
    content = gzip.compress(b"id,pred\n1,a\n")
    for key in "a b.csv.gz", "r[1].csv", "m/part-0.csv", "m/part-1.csv", "m/_SUCCESS", "out/run.json", "out/report.md":
        s3_bucket.put(f"runs/{key}", content)
    assert names(s3_bucket.uri) == names(f"{s3_bucket.uri}/runs/") == ["a b", "m", "r[1]"]
    assert names(f"{s3_bucket.uri}/*/*.csv") == names(f"{s3_bucket.uri}/runs/r[1].csv") == ["r[1]"]
    assert names(f"{s3_bucket.uri}/**/part-?.csv") == names(f"{s3_bucket.uri}/runs/?") == ["m"]
    remote.download(discover([s3_bucket.uri])[0][0].files[0], tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == content

    with pytest.raises(NoInputError, match=r'Did you mean "a b.csv.gz"'):
        names(f"{s3_bucket.uri}/runs/ab.csv.gz")
    with pytest.raises(InputError):
        names(f"{s3_bucket.uri}-absent/runs")
    for uri in f"{s3_bucket.uri}/absent.csv", f"{s3_bucket.uri}-absent/a.csv":
        with pytest.raises(InputError, match="doesn't exist"):
            remote.download(uri, tmp_path / "copy")


def test_harness_logs_are_named_by_their_models(s3_bucket):
    logs = Path(__file__).parent / "logs"
    for path in logs.rglob("*.*"):
        s3_bucket.put(path.relative_to(logs).as_posix(), path.read_bytes())
    assert names(s3_bucket.uri) == ["demo/model-1", "demo/model-2", "mockllm/alpha", "mockllm/beta"]


def test_denied_access_is_bad_input(s3_bucket, tmp_path):
    uri = s3_bucket.put("a.csv", "id\n1\n")
    s3_bucket.check_keys(True)
    for attempt in lambda: names(uri), lambda: remote.download(uri, tmp_path / "copy"):
        with pytest.raises(InputError, match="denied"):
            attempt()


def test_a_network_fault_stays_one(monkeypatch, tmp_path):
    def fail(scheme, bucket):
        raise OSError("AWS Error NETWORK_CONNECTION during HeadObject operation: curlCode: 7")

    monkeypatch.setattr(remote, "_connect", fail)
    with pytest.raises(OSError, match="NETWORK_CONNECTION"):
        remote.download("s3://bucket/a.csv", tmp_path / "copy")


@pytest.mark.parametrize(
    "uri", ["s3://key:hunter2@bucket/a.csv", "s3://key:a/hunter2@bucket/a.csv", "s3://bucket/a.csv?Signature=hunter2"]
)
def test_a_secret_is_refused_unseen(monkeypatch, uri):
    monkeypatch.delattr(remote, "_connect")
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
    faults = ["503"] * 3
    with s3_bucket.behind_proxy(monkeypatch, lambda _, path: faults.pop() if faults and "list-type" in path else None):
        assert list(remote.list_folder(f"{s3_bucket.uri}/runs")) == ["a.csv"] and not faults
