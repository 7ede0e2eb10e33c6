"""Whatever befalls a run, each stored night is whole, none is lost, and the next run completes the work."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from discordant.tasks.store.folder import Store
from nights import Project, day, statuses

# The command line, sent SIGKILL just before it first renames or removes a path in the store that matches a pattern.
DOOMED = """
import os, re, signal, sys
from discordant.cli import main

def hook(event, arguments):
    if event in ("os.rename", "shutil.rmtree") and re.search(sys.argv[1], f"{event} {arguments[0]} {arguments[1]}"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(hook)
main(sys.argv[2:])
"""


@pytest.fixture
def project(tmp_path):
    """Two stored nights, of which the second has new inputs, and a third that isn't stored yet."""
    project = Project(tmp_path / "project").add(1, production=20, new=20).add(2, production=20, new=21)
    project.backfill(1, 2)
    return project.add(2, new=80).add(3, production=20, new=22)


def whole_nights(project):
    nights = sorted(project.store.glob("date=*"))
    for night in nights:
        listed = json.loads((night / "run.json").read_text())["files"]
        files = (file for file in night.rglob("*") if file.is_file() and file.name != "run.json")
        assert listed == {
            file.relative_to(night).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files
        }
    assert sorted(file.parent for file in project.store.rglob("leaderboard.parquet")) == nights
    return [int(night.name[-2:]) for night in nights]


def assert_next_run_completes(project):
    assert project.backfill(1, 3).code == 0
    assert [file.name for file in (project.store.parent / ".discordant").rglob("*") if file.name != "lock"] == ["demo"]
    mended = project.contents()
    shutil.rmtree(project.store.parent)
    project.backfill(1, 3)
    assert mended == project.contents()


@pytest.mark.parametrize(
    ("moment", "visible", "verdict"),
    [
        (r"rename \S+/draft/3 ", [1, 2], "pass"),  # the draft is half named
        (r"rename \S+/draft \S+/date=", [1], "pass"),  # the old night is aside, and the new one not yet in its place
        (r"rename \S+/replaced-", [1, 2], "fail"),  # the new night is in place, and the old one still aside
        (r"rename \S+ \S+/history.md", [1, 2, 3], "fail"),
    ],
)
def test_kill_9_during_a_backfill(project, moment, visible, verdict):
    arguments = ["backfill", project.config, "--from", day(1), "--to", day(3), "--direct", "--concurrency", "1"]
    assert subprocess.run([sys.executable, "-c", DOOMED, moment, *arguments]).returncode == -signal.SIGKILL
    assert whole_nights(project) == visible
    project.backfill(1, 1, "--dry-run")  # any command puts back a night that was left aside
    assert whole_nights(project)[:2] == [1, 2] and project.record(2)["night"]["verdict"] == verdict
    assert_next_run_completes(project)


@pytest.mark.parametrize("room", [0, 3, 12])
def test_a_full_disk(project, monkeypatch, room):
    """The disk has room for some files of the store, and refuses all later ones."""
    before, real, written = project.contents(), os.fsync, []

    def fsync(handle):
        written.append(handle)
        if len(written) > room:
            with open("/dev/full", "wb", buffering=0) as full:  # noqa: PTH123
                full.write(b"x")
        real(handle)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        outcome = project.backfill(1, 3, "--concurrency", 1)
    assert outcome.code == 2 and "No space left on device" in outcome.err and day(3) in outcome.err
    assert whole_nights(project) == [1, 2] and project.contents()["history.md"] == before["history.md"]
    assert project.record(2)["night"]["verdict"] == ("fail" if room == 12 else "pass")
    assert_next_run_completes(project)


def test_two_runs_of_one_date_at_once(project):
    command = [sys.executable, "-m", "discordant", "nightly", project.config, "--date", day(2), "--direct"]
    runs = [subprocess.Popen([*command, "--seed", seed], stdout=subprocess.DEVNULL) for seed in "12"]
    assert [each.wait(240) for each in runs] == [3, 3]
    assert whole_nights(project) == [1, 2] and project.record(2)["settings"]["seed"] in (1, 2)
    assert_next_run_completes(project)


def test_writers_that_collide_all_the_time_never_mix_their_files(tmp_path):
    """Whole runs seldom reach the store in the same millisecond; these do."""

    def write(mark):
        store = Store(str(tmp_path), "demo")
        store.create()
        for _ in range(15):
            with store.locked():
                store.put_night(day(1), dict.fromkeys(["a", "b", "figures/c"], mark))
            with store.locked():
                assert len({(store.night_folder(day(1)) / name).read_bytes() for name in ("a", "b", "figures/c")}) == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [b"1", b"2", b"3", b"4"]))


@pytest.mark.parametrize("file", ["store.json", f"date={day(2)}/run.json"])
def test_a_newer_format_is_refused_and_left_alone(project, file):
    (project.store / file).write_text('{"format_version": 2}')
    before = project.contents()
    for outcome in (project.nightly(2), project.backfill(2, 2, "--force")):
        assert outcome.code == 2 and "format version 2, from a newer Discordant" in outcome.err
    assert project.contents() == before


def test_a_folder_of_other_peoples_dates_is_not_taken_for_a_store(project):
    (project.store / "store.json").unlink()
    assert "isn't a store" in project.nightly(1).err


def test_a_damaged_baseline_is_named_and_never_used(project):
    (project.night(2) / "outcomes.parquet").write_bytes((project.night(1) / "outcomes.parquet").read_bytes())
    outcome = project.nightly(3, "--baseline", "@previous")
    assert outcome.code == 2 and f"date={day(2)}/outcomes.parquet is damaged" in outcome.err
    (project.night(1) / "run.json").write_text("{")
    assert project.nightly(3).code == 0 and f"Damaged in the store, and left out: {day(1)}" in project.history()
    assert statuses(project.backfill(1, 1)) == {1: "stored: damaged in the store"}
