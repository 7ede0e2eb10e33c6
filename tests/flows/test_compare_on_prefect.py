"""The compare and agreement flows against a real server, on threads and on Dask."""

import json
import os
import re
import signal
import socket
from contextlib import chdir
from pathlib import Path

import polars as pl
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

import discordant
from contest import Contest, assert_same_tables, read_tables
from nights import Project, day
from processes import eventually, finish, post, start

pytestmark = pytest.mark.xdist_group("prefect")

CONTEST = Contest.simulate({"a": 0.8, "{b}": 0.78, "c": 0.7})
ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def compare(folder, server, *options):
    arguments = [*CONTEST.save(folder), "--resamples", "499", "--out", folder / "out", "--work-dir", folder / "work"]
    return start(server, "compare", *arguments, *options)


def latest_artifact(server, key):
    return post(server, "artifacts/filter", artifacts={"key": {"any_": [key]}}, sort="CREATED_DESC")[0]


def graph_of(server, run):
    """The run's task runs, and the edges between their steps."""

    def all_recorded():
        tasks = {task["id"]: task for task in post(server, "task_runs/filter", flow_runs={"id": {"any_": [run]}})}
        return tasks if any(task["name"] == "conclude" for task in tasks.values()) else None

    tasks = eventually(all_recorded)
    step = {number: task["task_key"].removeprefix("discordant-") for number, task in tasks.items()}
    edges = {(step[source["id"]], step[number]) for number in tasks for source in tasks[number]["task_inputs"]["work"]}
    return list(tasks.values()), edges


def log_of(server, run):
    lines = post(server, "logs/filter", logs={"flow_run_id": {"any_": [run]}}, sort="TIMESTAMP_ASC")
    return [line["message"] for line in lines if line["task_run_id"] is None]


def test_the_flow_equals_a_direct_run_and_shows_its_tasks_log_and_summary(tmp_path, prefect_server):
    out, noise = finish(compare(tmp_path, prefect_server))
    expected = CONTEST.compare()
    assert " ".join(out.split()).startswith(expected.verdict) and not noise
    assert_same_tables(read_tables(tmp_path / "out"), expected.tables)

    artifact = latest_artifact(prefect_server, "discordant-comparison")
    _, answer, *_, leaderboard = (tmp_path / "out/summary.md").read_text().split("\n\n")
    assert artifact["data"] == "\n\n".join(["### Model comparison", answer, leaderboard])  # it names no folder
    tasks, _ = graph_of(prefect_server, artifact["flow_run_id"])
    keys = {task["name"]: task["task_key"] for task in tasks}
    assert keys["read a"] == keys["read {b}"] == "discordant-read" and keys["conclude"] == "discordant-conclude"

    log = log_of(prefect_server, artifact["flow_run_id"])
    assert answer.replace("**", "") in log and 'Step "align": 0 of 3 results came from the cache.' in log
    assert sum(line.startswith(f"Read {tmp_path}") for line in log) == 4


def test_a_failed_gate_is_the_runs_state(tmp_path, prefect_server):
    out, _ = finish(compare(tmp_path, prefect_server, "--baseline", "a", "--margin", "0.01", "--exclude", "{b}"), 3)
    artifact = latest_artifact(prefect_server, "discordant-comparison")
    (run,) = post(prefect_server, "flow_runs/filter", flow_runs={"id": {"any_": [artifact["flow_run_id"]]}})
    assert (run["state"]["type"], run["state"]["name"]) == ("COMPLETED", "GateFailed")
    assert run["state"]["message"] == out.splitlines()[0] and out.startswith("Don't ship. c is at least")


def test_agreement_shows_its_edges_its_warnings_and_what_it_reused(tmp_path, prefect_server):
    pl.DataFrame({"id": range(8), "ann": list("aabbaabb"), "bo": list("aabbabbb")}).write_csv(tmp_path / "ratings.csv")
    expected = discordant.agreement(tmp_path / "ratings.csv", work_dir=tmp_path / "work")
    options = ["--work-dir", "work", "--out", "out", "--json"]
    out, _ = finish(start(prefect_server, "agreement", tmp_path / "ratings.csv", *options, cwd=tmp_path))
    assert json.loads(out)  # Prefect adds nothing to it
    assert_same_tables(read_tables(tmp_path / "out"), expected.tables)

    run = latest_artifact(prefect_server, "discordant-agreement")["flow_run_id"]
    _, edges = graph_of(prefect_server, run)
    assert {
        ("read", "index"),
        ("align", "code"),
        ("code", "tally"),
        ("tally", "resample"),
        ("pairs", "conclude"),
    } <= edges
    assert ("pairs", "outliers") not in edges
    log = log_of(prefect_server, run)
    assert expected.warnings and json.loads(out)["warnings"] == expected.warnings
    assert re.search(rf" {len(expected.warnings)} warnings?\. Read \w+ in \S*out/report.md before", "\n".join(log))
    assert not any(warning in line for warning in expected.warnings for line in log)
    assert any(re.fullmatch(r"In all: (\d+) of \1 results came from the cache\.", line) for line in log)


ATTEMPTS = """
import errno, json
from collections import Counter
from contextlib import suppress
import discordant
from discordant.configs.settings import RunOptions
from discordant.flows.on_prefect import runner
from prefect import flow

runner.RETRY_DELAYS = [0.01, 0.01]
ERRORS = {
    "bad input": discordant.InputError("no"),
    "our own fault": KeyError("no"),
    "full disk": OSError(errno.ENOSPC, "no"),
    "no permission": OSError(errno.EACCES, "no"),
    "stale handle": OSError(errno.ESTALE, "no"),
    "object store": OSError("503"),
    "one timeout": TimeoutError(),
}
attempts, recovered = Counter(), []

def step(kind):
    attempts[kind] += 1
    if kind != "one timeout" or attempts[kind] == 1:
        raise ERRORS[kind]
    return kind

@flow
def each_kind():
    with runner.prefect_runner(RunOptions()) as steps:
        for kind, error in ERRORS.items():
            with suppress(type(error)):
                recovered.extend(steps.map("try", step, [kind]))

each_kind()
print(json.dumps([attempts, recovered]))
"""


def test_only_transient_errors_are_retried(prefect_server):
    out, _ = finish(start(prefect_server, ATTEMPTS, program=["-c"], PREFECT_LOGGING_LEVEL="CRITICAL"))
    attempts, recovered = json.loads(out)
    once = dict.fromkeys(["bad input", "our own fault", "full disk", "no permission"], 1)
    assert attempts == once | {"stale handle": 3, "object store": 3, "one timeout": 2}
    assert recovered == ["one timeout"]


def test_bad_input_inside_a_task_is_one_message(tmp_path, prefect_server):
    _, lines = finish(compare(tmp_path, prefect_server, "--prediction-column", "predicton"), code=2)
    assert lines[0].startswith("error: ") and len(lines) <= 3


# Files of more than 1,000 bytes can't be written, as on a disk that is full.
FULL_DISK = """
import resource, sys
from discordant.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
sys.exit(main())
"""


@pytest.mark.parametrize("runner", ["--direct", "--no-direct"])
def test_a_full_work_folder_is_one_message(runner, tmp_path, prefect_server):
    arguments = ["compare", *CONTEST.save(tmp_path), "--out", tmp_path / "out", "--work-dir", tmp_path / "work", runner]
    _, lines = finish(start(prefect_server, *arguments, program=["-B", "-c", FULL_DISK]), code=1)
    assert len(lines) <= 2 and lines[0].startswith("error: ") and str(tmp_path / "work") in lines[0]


def test_dask_local_equals_a_direct_run(tmp_path, prefect_server):
    _, noise = finish(compare(tmp_path, prefect_server, "--dask", "local", "--workers", "2"))
    assert not noise
    assert_same_tables(read_tables(tmp_path / "out"), CONTEST.compare().tables)
    _, edges = graph_of(prefect_server, latest_artifact(prefect_server, "discordant-comparison")["flow_run_id"])
    assert ("read", "index") in edges


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A client of workers that run in a folder of their own."""
    with chdir(tmp_path_factory.mktemp("workers")):
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **ON_LOOPBACK)
    with cluster, Client(cluster) as client:
        yield client


def test_relative_paths_start_where_the_command_runs_and_not_the_worker(tmp_path, prefect_server, dask):
    project = Project(tmp_path, name="far", costs="costs.csv", work_dir="work", metric="cost", margin=None)
    project.add(1, production=20, new=40).add(2, production=20, new=30)
    pl.DataFrame({"label": [0, 1, 2], "0": [0, 1, 4], "1": [1, 0, 1], "2": [2, 1, 0]}).write_csv(tmp_path / "costs.csv")
    on_dask = ["--dask", dask.scheduler.address]
    finish(start(prefect_server, "nightly", "nightly.toml", "--date", day(2), *on_dask, cwd=tmp_path))
    finish(start(prefect_server, "backfill", "nightly.toml", "--from", day(1), "--to", day(2), *on_dask, cwd=tmp_path))
    stored = {entry.name for entry in (tmp_path / "results/far").iterdir()}
    assert {f"date={day(1)}", f"date={day(2)}", "history.md"} <= stored
    assert any((tmp_path / "work").iterdir()) and not any(dask.run(os.listdir).values())


def test_a_metric_beside_the_config_reaches_the_workers_and_a_flag_restores_a_default(tmp_path, prefect_server, dask):
    (folder := tmp_path / "project").mkdir()
    (folder / "own.py").write_text(
        'import discordant\nhalf = discordant.Metric("half", lambda hits, n_samples: hits / n_samples / 2)'
    )
    (folder / "compare.toml").write_text(
        'predictions = "*.csv"\nmetric = "own:half"\nseed = 5\nresamples = 99\nout = "out"'
    )
    for name, hits in (("a", [1, 1, 1, 0]), ("b", [1, 0, 0, 0])):
        pl.DataFrame({"id": range(40), "hits": hits * 10}).write_csv(folder / f"{name}.csv")
    options = ["--config", "project/compare.toml", "--seed", "0", "--dask", dask.scheduler.address]
    finish(start(prefect_server, "compare", *options, cwd=tmp_path))
    assert read_tables(folder / "out")["leaderboard"]["estimate"].to_list() == [0.375, 0.125]
    assert json.loads((folder / "out/run.json").read_bytes())["settings"]["seed"] == 0


def test_workers_that_cannot_reach_the_server_are_refused_before_any_task(tmp_path, prefect_server, dask):
    with socket.socket() as closed:  # as their proxy, it puts the server out of reach, as another host would
        closed.bind(("127.0.0.1", 0))
        proxy = {"http_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": "none.invalid"}
        before = dask.submit(lambda: dict(os.environ)).result()
        dask.run(lambda: os.environ.update(proxy))
        try:
            _, lines = finish(compare(tmp_path, prefect_server, "--dask", dask.scheduler.address), code=2)
        finally:
            dask.run(lambda: (os.environ.clear(), os.environ.update(before)))
    assert "can't reach this run's Prefect server" in lines[0] and "--dask local" in lines[1]
    assert not list((tmp_path / "work").glob("*-*"))


@pytest.mark.skipif(not Path("/proc/self/cwd").is_dir(), reason="needs a path that differs between processes")
def test_workers_that_do_not_share_the_work_folder_are_refused(tmp_path, prefect_server, dask):
    options = ["--dask", dask.scheduler.address, "--work-dir", "/proc/self/cwd/work", "--out", "out"]
    _, lines = finish(start(prefect_server, "compare", *CONTEST.save(tmp_path), *options, cwd=tmp_path), code=2)
    assert "doesn't see the work folder" in lines[0] and "--work-dir" in lines[1]


def test_a_dask_worker_that_is_killed_midway_changes_nothing(tmp_path, prefect_server, dask):
    pids, scheduler, given = dask.run(os.getpid), dask.cluster.scheduler, []

    class Killer(SchedulerPlugin):
        """It acts as the scheduler hands out the sixth task. To poll for a busy worker could miss the whole run."""

        def transition(self, key, start, finish, *_, **__):
            if finish == "processing":
                given.append(key)
                if len(given) == 6:
                    os.kill(pids[scheduler.tasks[key].processing_on.address], signal.SIGKILL)

    scheduler.add_plugin(Killer())
    finish(compare(tmp_path, prefect_server, "--dask", scheduler.address))
    assert given.count(given[5]) > 1
    assert_same_tables(read_tables(tmp_path / "out"), CONTEST.compare().tables)
