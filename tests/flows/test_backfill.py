"""Ranges of nights: what is skipped, what is redone, and what the history says."""

import re
import shutil
import threading

import pytest

from command import refusal
from discordant.flows import backfill
from discordant.tasks.io.local_backend import LocalBackend
from nights import Project, answers, day, statuses

UNCHANGED = dict.fromkeys((1, 2, 3), "unchanged")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    for number in (1, 2, 3):
        project.add(number, production=20, new=20 + number)
    return project


@pytest.mark.parametrize("baseline", ["production", "@previous", f"production@{day(2)}"])
def test_a_backfill_equals_its_nights_run_alone(project, baseline):
    project.set(baseline=baseline)
    assert project.backfill(1, 3, "--concurrency", 3).code == 0
    together = project.contents()
    shutil.rmtree(project.store.parent)
    for number in (2, 1, 3) if day(2) in baseline else (1, 2, 3):
        project.nightly(number, "--work-dir", project.folder / f"work-{number}")
    assert project.contents() == together
    assert statuses(project.backfill(1, 3)) == UNCHANGED


def test_only_what_the_user_changed_is_redone(project, tmp_path, monkeypatch):
    project.backfill(1, 3)
    before = project.contents()
    moved = Project(shutil.move(project.folder, tmp_path / "moved"), alpha=0.05)
    monkeypatch.setattr("discordant.tasks.results.conclusion.VERSION", "9.0.0")
    monkeypatch.setattr("discordant.tasks.io.keys.code_version", lambda: "another")
    assert statuses(moved.backfill(1, 3, "--workers", 3, "--work-dir", tmp_path / "work")) == UNCHANGED
    assert moved.contents() == before

    moved.add(2, new=90)
    assert statuses(moved.backfill(1, 3)) == UNCHANGED | {2: "stored: inputs changed"}
    (moved.night(3) / "pairs.parquet").write_bytes(b"")
    assert statuses(moved.backfill(1, 3)) == UNCHANGED | {3: "stored: damaged in the store"}
    assert statuses(moved.backfill(1, 1, "--force")) == {1: "stored: forced"}
    assert statuses(moved.backfill(1, 1, "--margin", 0.02)) == {1: "stored: settings changed"}
    moved.label(answers(1))
    assert statuses(moved.backfill(3, 3)) == {3: "stored: inputs changed"}


@pytest.mark.parametrize(("baseline", "dependent"), [("@previous", [2]), (f"production@{day(1)}", [2, 3])])
def test_a_changed_baseline_redoes_just_the_nights_that_rest_on_it(project, baseline, dependent):
    project.set(baseline=baseline)
    project.backfill(1, 3)
    before = project.add(1, production=10).contents()
    plan = statuses(project.backfill(1, 3, "--dry-run"))
    assert plan == UNCHANGED | {1: "to run: inputs changed"} | dict.fromkeys(
        dependent, "to run: if its baseline changes"
    )
    assert project.contents() == before
    done = statuses(project.backfill(1, 3))
    assert done == UNCHANGED | {1: "stored: inputs changed"} | dict.fromkeys(dependent, "stored: baseline changed")
    assert project.table(2, "gate").filter(model="production")["difference"].item() == pytest.approx(-10 / 400)


def test_a_dry_run_makes_no_store(project):
    assert statuses(project.backfill(3, 4, "--dry-run")) == {3: "to run: new", 4: "no files"}
    assert not project.store.parent.exists()


def test_gaps_and_failed_gates_are_no_error_but_a_bad_night_is(project):
    project.add(5, production=20, new=99)
    outcome = project.backfill(3, 5)
    assert outcome.code == 0 and statuses(outcome) == {3: "stored: new", 4: "no files", 5: "stored: new"}
    (project.folder / "runs" / day(1) / "new.parquet").write_text("cut short")
    outcome = project.backfill(1, 2)
    assert outcome.code == 2 and re.search(f"1 failed, 1 stored.*\n{day(1)}: .*new.parquet", outcome.err)
    assert not project.night(1).exists() and day(2) in project.history()


def test_missing_labels_are_a_bad_night_and_not_a_night_without_files(project):
    (project.folder / "labels.parquet").unlink()
    outcome = project.backfill(1, 1)
    assert outcome.code == 2 and "labels.parquet" in outcome.err


def test_concurrency_is_reached_and_bounded(project, monkeypatch):
    pair, running, most, real = threading.Barrier(2, timeout=60), [], [], backfill.run_night

    def watched(*arguments):
        running.append(1)
        pair.wait()
        most.append(len(running))
        night = real(*arguments)
        running.pop()
        return night

    monkeypatch.setattr(backfill, "run_night", watched)
    assert project.add(4, production=20, new=20).backfill(1, 4, "--concurrency", 2).code == 0
    assert max(most) == 2


def test_ranges_that_make_no_sense_are_refused(project):
    assert "Swap" in refusal("backfill", project.config, "--from", day(2), "--to", day(1))
    assert "--to 3/1/26 is not a date" in refusal("backfill", project.config, "--from", day(2), "--to", "3/1/26")
    project.set(predictions=f"runs/{day(1)}")
    assert "has no {date}" in refusal("backfill", project.config, "--from", day(1), "--to", day(2))


def test_a_night_whose_baseline_is_replaced_while_it_is_read_is_tried_again(project, monkeypatch):
    project.set(baseline="@previous")
    project.backfill(1, 1)
    blocks, rivals = LocalBackend.blocks, [lambda: project.add(1, new=23).nightly(1)]

    def replace_first(self, path):
        if rivals and path.endswith(f"{day(1)}/outcomes.parquet"):
            assert rivals.pop()().code == 0
        return blocks(self, path)

    monkeypatch.setattr(LocalBackend, "blocks", replace_first)
    outcome = project.backfill(2, 2)
    assert outcome.code == 0 and not rivals, outcome.err
    assert project.table(2, "gate").filter(model="new")["difference"].item() == pytest.approx((23 - 22) / 400)
