"""The compare flow against a real server, on threads and on Dask."""

import os
import signal
import subprocess
import sys
import time

import httpx
import pytest
from distributed import Client, LocalCluster

import discordant
from contest import Contest, assert_same_tables, read_tables

pytestmark = pytest.mark.xdist_group("prefect")

CONTEST = Contest.simulate({"a": 0.8, "{b}": 0.78, "c": 0.7})


def start(folder, server, *options):
    command = [sys.executable, "-m", "discordant", "compare", *CONTEST.save(folder), "--resamples", "499", *options]
    return subprocess.Popen(
        [*command, "--out", folder / "out", "--work-dir", folder / "work"],
        env=os.environ | {"PREFECT_API_URL": server},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, code=0):
    out, err = process.communicate(timeout=240)
    assert process.returncode == code, err
    return out, [line for line in err.splitlines() if not line.endswith(" ...")]  # those lines are progress


def eventually(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_the_flow_equals_a_direct_run_and_shows_its_tasks_and_report(tmp_path, prefect_server):
    out, noise = finish(start(tmp_path, prefect_server))
    expected = CONTEST.compare()
    assert out.startswith(expected.verdict) and not noise
    assert_same_tables(read_tables(tmp_path / "out"), expected.tables)

    def records(kind, **query):
        return httpx.post(f"{prefect_server}/{kind}/filter", json=query, trust_env=False).json()

    artifact = records("artifacts", artifacts={"key": {"any_": ["discordant-comparison"]}}, sort="CREATED_DESC")[0]
    assert (
        artifact["data"]
        == discordant.compare(tmp_path / "predictions", tmp_path / "labels.parquet", resamples=499)._repr_markdown_()
    )
    own = {"id": {"any_": [artifact["flow_run_id"]]}}
    wanted = {"read a", "align {b}", "infer macro_f1", "conclude"}
    eventually(lambda: wanted <= {run["name"] for run in records("task_runs", flow_runs=own)})


def test_bad_input_inside_a_task_is_one_message_without_retries(tmp_path, prefect_server):
    _, lines = finish(start(tmp_path, prefect_server, "--prediction-column", "predicton"), code=2)
    assert lines[0].startswith("error: ") and len(lines) <= 3


def test_dask_local_equals_a_direct_run(tmp_path, prefect_server):
    _, noise = finish(start(tmp_path, prefect_server, "--dask", "local", "--workers", "2"))
    assert not noise
    assert_same_tables(read_tables(tmp_path / "out"), CONTEST.compare().tables)


def test_a_dask_worker_that_is_killed_midway_changes_nothing(tmp_path, prefect_server):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        pids = client.run(os.getpid)
        process = start(tmp_path, prefect_server, "--dask", cluster.scheduler_address)
        eventually(lambda: list((tmp_path / "work").glob("index-*")))
        busy = eventually(lambda: [worker for worker, tasks in client.processing().items() if tasks])
        os.kill(pids[busy[0]], signal.SIGKILL)
        finish(process)
    assert_same_tables(read_tables(tmp_path / "out"), CONTEST.compare().tables)
