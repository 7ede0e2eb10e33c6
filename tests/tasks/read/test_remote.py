import gzip
from pathlib import Path

import pytest

from discordant.configs.errors import InputError
from discordant.tasks.io import remote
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
