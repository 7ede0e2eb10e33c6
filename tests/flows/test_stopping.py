"""Ctrl-C and SIGTERM end a command that is stuck in a step, under every runner, and leave no process behind."""

import os
import signal
import sqlite3
from contextlib import closing, suppress

import psutil
import pytest

from contest import Contest
from nights import Project, day
from processes import eventually, finish, post, start

pytestmark = pytest.mark.xdist_group("prefect")

# Every Python process of the command loads this, and hangs where a step first writes a work file.
HANG = """
import os, sys, time

def hang(event, arguments):
    if event == "open" and "/draft-" in str(arguments[0]) and "w" in str(arguments[1]):
        os.makedirs(os.path.join(os.path.dirname(__file__), "stuck"), exist_ok=True)
        time.sleep(3600)

sys.addaudithook(hang)
"""

# The command, whose second night is Running on the server, but reaches our code only when the last steps have begun.
LATE_NIGHT = """
import sys, threading, time
from discordant.cli import main, stopping
from discordant.flows.environment import COMMAND_LINE, set_defaults

set_defaults(COMMAND_LINE)
from discordant.flows.on_prefect import backfill

both_running, do_work = threading.Barrier(2), backfill._do_work

def late_work():
    if both_running.wait():
        stopping._ending.wait()
        time.sleep(1)
    return do_work()

backfill._do_work = late_work
sys.exit(main())
"""
FAR_TOO_LONG = 60  # seconds; the step would take an hour


def ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)  # a terminal sends it to the whole group
    return 130


def sigterm(process):
    process.terminate()
    return 143


def start_stuck(folder, server, *arguments, **environment):
    (folder / "sitecustomize.py").write_text(HANG)
    paths = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return start(server, *arguments, PYTHONPATH=paths, DISCORDANT_WORK_DIR=str(folder / "work"), **environment)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def assert_stops(folder, process, interrupt):
    """Returns how many other processes the command had."""
    children = []
    try:
        eventually(lambda: (folder / "stuck").exists() or process.poll() is not None, pause=0.05)
        assert process.poll() is None, process.communicate()
        children = psutil.Process(process.pid).children(recursive=True)
        code = interrupt(process)
        process.wait(FAR_TOO_LONG)
        assert not list(filter(is_alive, children))
    finally:
        process.kill()
        for child in filter(is_alive, children):
            child.kill()
    _, lines = finish(process, code)
    assert [line.split()[0] for line in lines if not line.startswith(("Starting", "Serving"))] == ["Interrupted."]
    return len(children)


def comparison(folder):
    return ["compare", *Contest.simulate({"a": 0.8, "b": 0.7}).save(folder), "--out", folder / "out", "--workers", "2"]


def two_nights(folder, name):
    project = Project(folder, name=name).add(1, production=20, new=20).add(2, production=20, new=30)
    return ["backfill", project.config, "--from", day(1), "--to", day(2)]


def latest_states(server, count):
    begun = {"state": {"type": {"not_any_": ["SCHEDULED"]}}}
    runs = post(server, "flow_runs/filter", flow_runs=begun, sort="EXPECTED_START_TIME_DESC", limit=count)
    return {run["state_type"] for run in runs}


def test_a_direct_comparison(tmp_path):
    assert_stops(tmp_path, start_stuck(tmp_path, None, *comparison(tmp_path), "--direct"), ctrl_c)
    assert not (tmp_path / "out").exists()


def test_a_direct_backfill_which_then_resumes(tmp_path):
    command = [*two_nights(tmp_path, "resumed"), "--direct"]
    assert_stops(tmp_path, start_stuck(tmp_path, None, *command), sigterm)
    out, _ = finish(start(None, *command, "--work-dir", tmp_path / "work"))
    assert "2 stored" in out


def test_the_embedded_server_records_the_end_and_goes(tmp_path):
    process = start_stuck(tmp_path, None, *comparison(tmp_path), PREFECT_HOME=str(tmp_path / "prefect"))
    assert assert_stops(tmp_path, process, ctrl_c) >= 1
    with closing(sqlite3.connect(tmp_path / "prefect/prefect.db")) as database:
        assert database.execute("select state_type from flow_run").fetchall() == [("CRASHED",)]


def test_a_backfill_on_a_server_leaves_no_run_running(tmp_path, prefect_server):
    process = start_stuck(tmp_path, prefect_server, *two_nights(tmp_path, "stopped"), program=["-c", LATE_NIGHT])
    assert_stops(tmp_path, process, sigterm)
    assert latest_states(prefect_server, 3) == {"CRASHED"}


def test_local_dask_workers_go_too(tmp_path, prefect_server):
    process = start_stuck(tmp_path, prefect_server, *comparison(tmp_path), "--dask", "local")
    assert assert_stops(tmp_path, process, ctrl_c) >= 2
    assert latest_states(prefect_server, 1) == {"CRASHED"}


def test_a_schedule_takes_its_running_night_with_it(tmp_path, prefect_server):
    name = f"halted-{os.getpid()}"
    project = Project(tmp_path, name=name, **{"schedule.cron": "0 0 29 2 *"}).add(1, production=20, new=20)
    process = start_stuck(tmp_path, prefect_server, "schedule", project.config)
    named = {"name": {"any_": [name]}}
    (deployment,) = eventually(lambda: post(prefect_server, "deployments/filter", deployments=named))
    run = post(prefect_server, f"deployments/{deployment['id']}/create_flow_run", parameters={"date": day(1)})
    assert assert_stops(tmp_path, process, ctrl_c) >= 1
    (ended,) = post(prefect_server, "flow_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
    assert ended["state_type"] in ("CANCELLED", "CRASHED")
