"""The store on S3, against a server on loopback."""

import datetime as dt
import itertools
import json
import logging
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from command import refusal, run
from discordant.tasks.io.s3_client import client
from discordant.tasks.store.series import Store
from nights import Project, Traffic, day, statuses, whole_night
from object_store import ACCESS_KEY, SECRET_KEY

FIRST = dt.date(2026, 3, 1)


def contents(bucket):
    """The files of the series that a reader finds, under the names that they would have on a disk."""
    names = {key: key.removeprefix("results/demo/") for key in bucket.listing("results/demo/")}
    folders = [json.loads(bucket.get(key))["folder"] for key, name in names.items() if name.startswith("nights/")]
    return {
        re.sub(r"/[0-9a-f]{32}/", "/", name): bucket.get(key)
        for key, name in names.items()
        if name.startswith(tuple(folders)) or not name.startswith(("date=", "nights/"))
    }


@pytest.fixture
def project(tmp_path, s3_bucket):
    project = Project(tmp_path, store=f"{s3_bucket.uri}/results", baseline="@previous")
    return project.add(1, a=20).add(2, a=80)


def test_it_holds_what_a_disk_would_and_the_documented_query_reads_it(tmp_path, s3_bucket, capsys):
    traffic = Traffic(tmp_path, revisit_days=1).add(1).add(2).add(3, labelled=0)
    for store in str(tmp_path / "results"), f"{s3_bucket.uri}/results":
        traffic.add(2, lost=30)
        assert traffic.backfill(1, 2, "--store", store).code == 0
        assert traffic.add(2).nightly(3, "--store", store).code == 4
    assert contents(s3_bucket) == traffic.contents()
    assert len([key for key in s3_bucket.listing() if key.endswith("/gate.parquet")]) == 2  # the replaced one is gone

    manual = (Path(__file__).parents[2] / "docs" / "store.md").read_text(encoding="utf-8")
    query = next(block for block in re.findall(r"```py\n(.*?)```", manual, re.DOTALL) if "s3://" in block)
    names = {}
    exec(query.replace("s3://evaluation/results/sentiment", f"{s3_bucket.uri}/results/demo"), names)
    assert names["gates"].sort("date").select("date", "difference").rows() == [(FIRST, 0), (FIRST.replace(day=2), 0)]


@pytest.mark.parametrize("fault", ["503 SlowDown", "400 RequestTimeout", "429 TooManyRequests", "drop", "drop reply"])
def test_faults_of_the_network_change_nothing(project, s3_bucket, monkeypatch, fault):
    project.add(3, a=81).backfill(1, 3, "--store", project.folder / "results")
    failed, count = set(), itertools.count()

    def now_and_then(method, path):
        """Each commit is hit, and every seventh other request; none of them twice."""
        if (method, path) not in failed and (next(count) % 7 == 0 or (method == "PUT" and "/nights/" in path)):
            failed.add((method, path))
            return fault
        return None

    with s3_bucket.behind_proxy(monkeypatch, now_and_then):
        assert project.backfill(1, 3).code == 0
    assert len(failed) > 10 and contents(s3_bucket) == project.contents()
    assert len([key for key in s3_bucket.listing() if key.endswith("/run.json")]) == 3


def test_a_store_that_stays_out_of_reach_is_a_fault_and_is_retried_if_asked(project, s3_bucket, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    faults = ["503 SlowDown"]
    with s3_bucket.behind_proxy(monkeypatch, lambda _, path: faults.pop() if faults and "/nights/" in path else None):
        outcome = project.nightly(1)
        assert outcome.code == 1 and "503" in outcome.err
        faults += ["503 SlowDown"] * 3
        assert project.nightly(1, "--retries", 3, "--retry-delay-seconds", 0).code == 0 and not faults


@pytest.mark.parametrize(
    ("moment", "stored"), [("/outcomes.parquet", "fail"), ("/nights/", "fail"), ("/history.md", "pass")]
)
def test_kill_9_leaves_the_old_night_or_the_new(project, s3_bucket, monkeypatch, moment, stored):
    project.backfill(1, 2)
    project.add(2, a=20)

    def kill(method, path):
        if method == "PUT" and moment in path:
            doomed.kill()
            return "drop"
        return None

    with s3_bucket.behind_proxy(monkeypatch, kill):
        doomed = subprocess.Popen(
            [sys.executable, "-m", "discordant", "nightly", project.config, "--date", day(2), "--direct"]
        )
        assert doomed.wait(240) == -signal.SIGKILL
    store = Store(f"{s3_bucket.uri}/results", "demo")
    assert whole_night(store, FIRST.replace(day=2)).facts.verdict == stored
    project.backfill(1, 2)
    project.backfill(1, 2, "--store", project.folder / "results")
    assert contents(s3_bucket) == project.contents()


def test_of_writers_that_saw_the_same_night_just_one_replaces_it(s3_bucket):
    backend = Store(f"{s3_bucket.uri}/results", "demo").backend
    for before in None, "the first round's":
        seen = backend.find(FIRST)
        assert (seen is None) == (before is None)
        results = [backend.commit(FIRST, dict.fromkeys("ab", mark), seen, []) for mark in (b"1", b"2")]
        assert results == [True, False]
    assert sorted(s3_bucket.listing("results/demo/date=")) == [
        f"results/{backend.find(FIRST).folder}/{n}" for n in "ab"
    ]
    assert [backend.claim("demo/alerts/x.txt", b"x") for _ in range(2)] == [True, False]


def test_two_runs_at_once_leave_whole_nights_in_order(project, s3_bucket):
    command = [sys.executable, "-m", "discordant", "nightly", project.config, "--direct", "--date"]
    with ThreadPoolExecutor(3) as pool:
        codes = pool.map(
            lambda number: subprocess.run([*command, day(number)], capture_output=True).returncode, [2, 2, 1]
        )
    assert set(codes) <= {0, 3}
    project.backfill(1, 2, "--store", project.folder / "results")
    assert contents(s3_bucket) == project.contents()


def test_an_unchanged_backfill_downloads_no_input(project, s3_bucket, monkeypatch):
    def upload():
        for file in project.folder.rglob("*.parquet"):
            s3_bucket.put(f"inputs/{file.relative_to(project.folder).as_posix()}", file.read_bytes())

    upload()
    project.set(predictions=f"{s3_bucket.uri}/inputs/runs/{{date}}", labels=f"{s3_bucket.uri}/inputs/labels.parquet")
    project.backfill(1, 2)
    with s3_bucket.behind_proxy(monkeypatch) as requests:
        assert statuses(project.backfill(1, 2)) == {1: "unchanged", 2: "unchanged"}
    assert requests and not [path for method, path in requests if method == "GET" and "/inputs/" in path]
    project.add(2, a=81)
    upload()
    assert statuses(project.backfill(1, 2)) == {1: "unchanged", 2: "stored: inputs changed"}


def test_a_profile_gives_the_credentials_and_the_endpoint(project, s3_bucket, monkeypatch, tmp_path):
    keys = f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}"
    (tmp_path / "config").write_text(f"[profile team]\n{keys}\nendpoint_url = {s3_bucket.client.meta.endpoint_url}\n")
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL":
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "team")
    assert client().meta.endpoint_url == s3_bucket.client.meta.endpoint_url  # before any request is sent
    project.set(labels=s3_bucket.put("labels.parquet", (project.folder / "labels.parquet").read_bytes()))
    assert project.nightly(1).code == 0 and s3_bucket.listing("results/demo/nights/")
    with s3_bucket.with_unknown_key(monkeypatch):
        monkeypatch.setenv("AWS_ENDPOINT_URL", s3_bucket.client.meta.endpoint_url)
        outcome = project.nightly(2)
    assert outcome.code == 2 and "was denied" in outcome.err
    monkeypatch.setenv("AWS_PROFILE", "absent")
    assert "profile (absent) could not be found" in refusal("nightly", project.config, "--direct")


@pytest.mark.parametrize(
    ("answer", "code", "advice"),
    [
        ("403 RequestTimeTooSkewed", 2, "clock"),
        ("403 SignatureDoesNotMatch", 2, "secret key"),
        ("403 AccessDenied", 2, "must allow"),
        ("400 InvalidToken", 2, "session token"),
        ("400 ExpiredToken", 2, "Renew"),
        ("501 NotImplemented", 2, "If-Match"),
        ("400 RequestTimeout", 1, ""),
        ("409 ConditionalRequestConflict", 1, ""),
        ("500 InternalError", 1, ""),
    ],
)
def test_the_servers_reason_is_given_and_no_secret(project, s3_bucket, monkeypatch, caplog, answer, code, advice):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "hunter2")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "3")
    caplog.set_level(logging.NOTSET, "botocore")
    caplog.set_level(logging.DEBUG)
    reading = "compare", f"{s3_bucket.uri}/a.csv", "--direct", "--out", project.folder / "out"
    with s3_bucket.behind_proxy(monkeypatch, lambda *_: answer) as seen:
        stored, attempts, read = project.nightly(1), len(seen), run(*reading)
    if "Expired" not in answer:  # after which some releases of boto3 look for a new token, and try again
        assert attempts == (3 if code == 1 else 1)
    for outcome in stored, read:
        assert outcome.code == code and advice in outcome.err and answer[:3] in outcome.err
        assert not re.search(f"hunter2|{ACCESS_KEY}|{SECRET_KEY}", outcome.err + caplog.text)
    assert answer in stored.err


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AWS_ENDPOINT_URL", "http://me:hunter2@{host}", "endpoint"),
        ("AWS_ENDPOINT_URL", "http://me:hunter2/x@{host}", "endpoint"),
        ("AWS_ENDPOINT_URL", "me:hunter2@{host}", "endpoint"),
        ("AWS_ENDPOINT_URL", "http://{host}/?token=hunter2", "endpoint"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:hunter2", "endpoint"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:99999", "endpoint"),
        ("AWS_ENDPOINT_URL", "http://{host}\r", "endpoint"),
        ("AWS_ENDPOINT_URL", "{host}", "endpoint"),
        ("AWS_ENDPOINT_URL_S3", "http://hunter2@{host}", "endpoint"),
        ("AWS_SESSION_TOKEN", "hunter2\r", "session token"),
        ("AWS_SESSION_TOKEN", "“hunter2”", "session token"),
        ("AWS_ACCESS_KEY_ID", "hunter2\n", "access key"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2\r", "secret key"),
        ("AWS_SECRET_ACCESS_KEY", "", "AWS_SECRET_ACCESS_KEY"),
        ("AWS_REGION", "us-east-1\r", "Region"),
        ("AWS_MAX_ATTEMPTS", "many", "AWS setting"),
    ],
)
def test_a_bad_endpoint_or_key_is_refused_unseen_and_unused(project, s3_bucket, monkeypatch, name, value, cause):
    with s3_bucket.behind_proxy(monkeypatch) as seen, monkeypatch.context() as patch:
        patch.setenv(name, value.format(host=os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")))
        message = refusal("nightly", project.config, "--direct")
    assert cause in message and "hunter2" not in message and not seen


@pytest.mark.parametrize("uri", ["s3://me:hunter2@b/a", "s3://hunter2@b/a", "s3:/me:hunter2@b", "s3://b/a?sig=hunter2"])
def test_no_setting_carries_a_secret_into_a_message_or_to_prefect(project, monkeypatch, uri):
    monkeypatch.delattr("discordant.cli.launch.start_prefect")
    compare, nightly = ["compare", project.folder / "runs"], ["nightly", project.config, "--direct"]
    commands = [[*compare, flag, uri] for flag in ("--out", "--labels", "--costs", "--config", "--work-dir")]
    commands += [[*nightly, "--store", uri], [*nightly, uri], ["nightly", uri], ["agreement", uri], ["scores", uri]]
    for command in [*commands, ["power", "--pilot", uri]]:
        assert "hunter2" not in refusal(*command), command
    project.set(labels=uri)
    assert "hunter2" not in refusal(*nightly)


def test_a_conflict_means_try_again_and_a_deleted_pointer_is_no_match(s3_bucket, monkeypatch):
    backend, faults = Store(f"{s3_bucket.uri}/results", "demo").backend, ["409 ConditionalRequestConflict"] * 2
    with s3_bucket.behind_proxy(monkeypatch, lambda method, _: faults.pop() if faults and method == "PUT" else None):
        assert backend.claim("demo/alerts/x.txt", b"x") and not faults
    assert s3_bucket.get("results/demo/alerts/x.txt").startswith(b"x")
    assert backend.commit(FIRST, {"a": b"1"}, None, [])
    seen = backend.find(FIRST)
    backend.remove([f"demo/nights/{FIRST}.json"])
    assert not backend.commit(FIRST, {"a": b"2"}, seen, []) and backend.find(FIRST) is None


def test_a_denied_clean_up_or_cache_costs_no_verdict(project, s3_bucket, monkeypatch):
    project.backfill(1, 2, "--format", "html")
    s3_bucket.put(f"results/demo/pending/{day(2)}.json", f'{{"date": "{day(2)}", "label_coverage": 0, "final": 0}}')

    def deny(method, path):
        return "403 AccessDenied" if method == "DELETE" or (method == "PUT" and "/.discordant/" in path) else None

    with s3_bucket.behind_proxy(monkeypatch, deny):
        outcome = project.add(2, a=90).nightly(2)
    assert outcome.code == 3 and outcome.out.startswith("Don't ship. ") and outcome.err.count("warning: ") == 4
    gate = whole_night(Store(f"{s3_bucket.uri}/results", "demo"), FIRST.replace(day=2)).table("gate")
    assert gate["difference"].item() == pytest.approx(-70 / 400)


def test_out_is_uploaded_and_a_config_on_s3_needs_whole_locations(project, s3_bucket, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    files = [project.add(1, b=30).folder / "runs" / day(1), "--labels", "labels.parquet", "--resamples", 99]
    outcome = run("compare", *files, "--direct", "--out", f"{s3_bucket.uri}/out")
    assert f"Report: {s3_bucket.uri}/out/report.md" in outcome.out and not (tmp_path / "s3:").exists()
    assert b"95.0%" in s3_bucket.get("out/report.md")
    config = s3_bucket.put("nightly.toml", project.config.read_text())
    assert "has a relative path" in refusal("nightly", config, "--date", day(1), "--direct")
