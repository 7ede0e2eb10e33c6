"""Schedules and backfills against a real Prefect server."""

import datetime as dt
import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import yaml

from nights import Project, day

pytestmark = pytest.mark.xdist_group("prefect")


def start(server, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "discordant", *arguments],
        env=os.environ | ({"PREFECT_API_URL": server, "PREFECT_RUNNER_POLL_FREQUENCY": "1"} if server else {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process, code):
    _, err = process.communicate(timeout=240)
    assert process.returncode == code and "Traceback" not in err, err
    return err


def post(server, path, **body):
    return httpx.post(f"{server}/{path}", json=body, trust_env=False, timeout=60).raise_for_status().json()


def eventually(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


def ended_runs(server, name):
    """The state of each flow run of a series of nights that has ended, by its date."""
    runs = post(server, "flow_runs/filter", flow_runs={"name": {"like_": f"{name} 20"}})
    ended = (run for run in runs if run["state_type"] in ("COMPLETED", "FAILED", "CRASHED"))
    return {run["name"].split()[1]: run["state"] for run in ended}


def test_scheduled_runs_store_their_nights_however_late_they_start(tmp_path, prefect_server):
    # In two months, so that only the runs which the test makes overdue start. Prefect plans 100 days ahead at most.
    cron = f"30 0 1 {(dt.date.today().month + 1) % 12 + 1} *"
    project = Project(tmp_path, name="served", **{"schedule.cron": cron, "schedule.timezone": "Europe/Berlin"})
    project.add(2, production=20, new=80)
    server = start(prefect_server, "schedule", project.config)
    try:
        named = {"name": {"any_": ["served"]}}
        (deployment,) = eventually(lambda: post(prefect_server, "deployments/filter", deployments=named))
        planned = eventually(
            lambda: post(prefect_server, "flow_runs/filter", deployments=named, sort="EXPECTED_START_TIME_ASC")
        )
        due = dt.datetime.fromisoformat(planned[0]["expected_start_time"])
        assert planned[0]["auto_scheduled"] and (due.hour, due.minute) in [(22, 30), (23, 30)]  # 00:30 in Berlin

        for late in ("2026-03-01T23:30:00Z", "2026-03-02T23:30:00Z"):
            state = {"type": "SCHEDULED", "state_details": {"scheduled_time": late}}
            post(prefect_server, f"deployments/{deployment['id']}/create_flow_run", state=state)
        eventually(lambda: len(ended_runs(prefect_server, "served")) == 2)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()

    states = ended_runs(prefect_server, "served")
    assert (states[day(2)]["type"], states[day(2)]["name"]) == ("COMPLETED", "GateFailed")
    assert states[day(3)]["type"] == "FAILED" and "has no input" in states[day(3)]["message"]
    assert [night.name for night in (tmp_path / "results" / "served").glob("date=*")] == [f"date={day(2)}"]
    wanted = {"event": {"name": ["discordant.gate.failed"]}, "resource": {"id": ["discordant.nightly.served"]}}
    (event,) = eventually(lambda: post(prefect_server, "events/filter", filter=wanted)["events"])
    assert (event["payload"]["date"], event["payload"]["candidates"]) == (day(2), {"new": "fail"})


def test_flows_store_what_direct_runs_do_with_a_flow_run_for_each_night(tmp_path, prefect_server):
    project = Project(tmp_path).add(1, production=20, new=20).add(2, production=20, new=80).add(3, other=0, new=0)
    project.add(5, production=20, new=32)
    err = finish(start(prefect_server, "backfill", project.config, "--from", day(1), "--to", day(4)), 2)
    assert f'{day(3)}: there is no model "production"' in err
    finish(start(prefect_server, "nightly", project.config, "--date", day(5)), 4)
    states = {date: state["name"] for date, state in ended_runs(prefect_server, "demo").items()}
    assert states == {day(1): "Completed", day(2): "GateFailed", day(3): "Failed", day(5): "GateInconclusive"}
    on_prefect = project.contents()
    shutil.rmtree(project.store)
    project.backfill(1, 5)
    assert project.contents() == on_prefect


def test_a_schedule_says_that_it_needs_a_server(tmp_path):
    project = Project(tmp_path, **{"schedule.cron": "0 2 * * *"})
    assert "prefect server start" in finish(start(None, "schedule", project.config), 2)


def test_the_work_pool_file_names_the_flow_and_its_parameters():
    (deployment,) = yaml.safe_load((Path(__file__).parents[2] / "prefect.yaml").read_text())["deployments"]
    module, _, name = deployment["entrypoint"].rpartition(".")
    flow = getattr(importlib.import_module(module), name)
    assert list(deployment["parameters"]) == flow.parameters.required
