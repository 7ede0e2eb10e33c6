"""The store on S3, against moto on loopback."""

import datetime as dt
import itertools
import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from command import refusal, run
from discordant.tasks.store.changes import whole_night
from discordant.tasks.store.s3 import S3Backend
from discordant.tasks.store.series import Store
from nights import Project, Traffic, day, statuses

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


@pytest.mark.parametrize("fault", ["503", "drop", "drop reply"])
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
    monkeypatch.setattr("discordant.tasks.io.remote.ATTEMPTS", 1)
    faults = ["503"]
    with s3_bucket.behind_proxy(monkeypatch, lambda _, path: faults.pop() if faults and "/nights/" in path else None):
        outcome = project.nightly(1)
        assert outcome.code == 1 and "503" in outcome.err
        faults += ["503"] * 3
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
    backend = S3Backend(f"{s3_bucket.uri}/results", "demo")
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


def test_a_profile_gives_the_credentials_and_a_refusal_says_so(project, s3_bucket, monkeypatch, tmp_path):
    (tmp_path / "credentials").write_text("[team]\naws_access_key_id = not-a-key\naws_secret_access_key = nor-this\n")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_PROFILE", "team")
    assert project.nightly(1).code == 0
    s3_bucket.check_keys(True)
    outcome = project.nightly(2)
    assert outcome.code == 2 and "was denied" in outcome.err


def test_out_is_uploaded_and_a_config_on_s3_needs_whole_locations(project, s3_bucket, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    files = [project.add(1, b=30).folder / "runs" / day(1), "--labels", "labels.parquet", "--resamples", 99]
    outcome = run("compare", *files, "--direct", "--out", f"{s3_bucket.uri}/out")
    assert f"Report: {s3_bucket.uri}/out/report.md" in outcome.out and not (tmp_path / "s3:").exists()
    assert b"95.0%" in s3_bucket.get("out/report.md")
    config = s3_bucket.put("nightly.toml", project.config.read_text())
    assert "has a relative path" in refusal("nightly", config, "--date", day(1), "--direct")
