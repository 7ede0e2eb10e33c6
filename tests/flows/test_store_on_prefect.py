"""What a series of nights tells Prefect, and a worker that has only S3."""

import io
import re
import shlex
from pathlib import Path

import polars as pl
import pytest

from nights import Project, Traffic, day
from processes import eventually, finish, post, start

pytestmark = pytest.mark.xdist_group("prefect")

# Several nights in one process, which saves a start of Prefect for each.
NIGHTS = """
import sys
from discordant.cli import main

print([main(["nightly", sys.argv[1], "--date", date]) for date in sys.argv[2:]])
"""


def run_nights(server, project, *numbers):
    out, _ = finish(start(server, project.config, *map(day, numbers), program=["-c", NIGHTS]))
    return out.splitlines()[-1]


def events(server, name, count):
    wanted = {"resource": {"id": [f"discordant.nightly.{name}"]}, "order": "ASC"}

    def enough():
        found = post(server, "events/filter", filter=wanted)["events"]
        return found if len(found) >= count else None

    return [(each["event"].removeprefix("discordant.gate."), each["payload"]["date"]) for each in eventually(enough)]


def test_alerts_end_up_as_if_the_nights_had_come_in_order(tmp_path, prefect_server):
    project = Project(tmp_path, name="overdue", baseline="@previous").add(1, a=20).add(2, a=80).add(3, a=80)
    assert run_nights(prefect_server, project, 3, 1, 2) == "[0, 0, 3]"
    # Night 1 shows that night 3 is worse, and night 2 that the break was its own.
    assert events(prefect_server, "overdue", 3) == [("failed", day(3)), ("failed", day(2)), ("withdrawn", day(3))]


def test_a_decision_is_sent_once(tmp_path, prefect_server):
    traffic = Traffic(tmp_path, name="pooled", margin=0.03).add(1).add(2).add(3).add(4, lost=90)
    assert run_nights(prefect_server, traffic, 1, 2, 3, 4) == "[4, 0, 0, 3]"
    assert events(prefect_server, "pooled", 2) == [("decided", day(2)), ("failed", day(4))]


def test_the_manuals_steps_run_a_night_on_a_worker_from_an_empty_folder(tmp_path, prefect_server, s3_bucket):
    manual = (Path(__file__).parents[2] / "docs" / "nightly.md").read_text(encoding="utf-8")
    steps = manual.partition("### On a work pool")[2].replace("s3://evaluation", s3_bucket.uri)
    settings, deployment, commands = re.findall(r"```\w+\n(.*?)```", steps, re.DOTALL)[:3]
    inputs = Traffic(tmp_path / "inputs").add(1, lost=2, won=60).folder
    for file in inputs.rglob("*.parquet"):
        s3_bucket.put(file.relative_to(inputs).as_posix(), file.read_bytes())
    s3_bucket.put("nightly.toml", settings)
    folder = tmp_path / "empty"
    folder.mkdir()
    (folder / "prefect.yaml").write_text(deployment)

    *set_up, worker = map(shlex.split, commands.splitlines())
    for command in set_up:
        finish(start(prefect_server, *command, cwd=folder, program=["-m"]))
    (deployed,) = post(prefect_server, "deployments/filter", deployments={"name": {"any_": ["traffic"]}})
    post(prefect_server, f"deployments/{deployed['id']}/pause_deployment")  # or it might be 02:00 in Berlin
    finish(start(prefect_server, *worker, "--run-once", cwd=folder, program=["-m"]))

    (run,) = post(prefect_server, "flow_runs/filter", flow_runs={"name": {"any_": [f"sentiment {day(1)}"]}})
    assert run["state_name"] == "Completed" and [file.name for file in folder.iterdir()] == ["prefect.yaml"]
    assert f"**Pass, decided on {day(1)}.**" in s3_bucket.get("results/sentiment/history.md").decode()
    cumulative = pl.read_parquet(io.BytesIO(s3_bucket.get("results/sentiment/cumulative.parquet")))
    assert cumulative.select("n", "difference").row(0) == (400, 58 / 400)
    assert events(prefect_server, "sentiment", 1) == [("decided", day(1))]
