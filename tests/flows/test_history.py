"""What the history says, and that the store ends up the same in whichever order its nights come."""

import re
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from discordant.tasks.report.svg import BLUE
from discordant.tasks.store.series import Store
from nights import Project, Traffic, answers, day


def history_of(tmp_path, wrong, **settings):
    project = Project(tmp_path, **settings)
    for number, own in enumerate(wrong, 1):
        project.add(number, production=20, new=own)
    project.backfill(1, len(wrong))
    return project


def news(history):
    """What follows the latest night's decision, with which the history opens."""
    decision, *rest = history.splitlines()[2:]
    assert decision.startswith(("**Ship", "**Don't ship")) and "That is the latest night" in decision
    return next(line for line in rest if line and not line.startswith("**Ship"))


def test_a_regression_lasts_through_inconclusive_nights_until_a_pass(tmp_path):
    history = history_of(tmp_path, [20, 32, 80, 32, 80, 20, 90]).history()
    assert news(history).startswith(f"**new regressed on {day(7)}.**")
    first = next(line for line in history.splitlines() if line.startswith(f"- new regressed on {day(3)}."))
    assert "by −15.0 points" in first
    assert f"last good night was {day(2)}, from which it went from 92.0% to 80.0%" in first
    assert f"clear again on {day(6)}" in first
    assert f"regressed on {day(5)}" not in history
    assert "seen 4 different candidates on 7 nights" in history
    assert f"| {day(3)} | 80.0% (75.8 to 83.6%) | 95.0% (92.4 to 96.7%) |" in history  # Wilson, by statsmodels


@pytest.mark.parametrize("settings", [{"baseline": "@previous"}, {"margin": None}, {"baseline": f"new@{day(1)}"}])
def test_the_night_of_a_regression_is_found_with_each_kind_of_baseline(tmp_path, settings):
    history = history_of(tmp_path, [20, 80, 80], **settings).history()
    told = history.splitlines()[2] if "margin" in settings else news(history)  # without a gate there is no decision
    assert told.startswith(f"**new regressed on {day(2)}.**") and "clear again" not in history


def test_one_night_that_looks_worse_is_no_regression(tmp_path):
    history = history_of(tmp_path, [20, 27, 20], margin=None).history()
    assert "**No regression has been shown.**" in history and f"on 1 night, most recently {day(2)}" in history


def test_the_history_marks_a_new_test_set_and_a_missing_night(tmp_path):
    project = history_of(tmp_path, [20, 21])
    project.label(answers(1))
    project.add(4, production=20, new=80, **{"<b>|x": 20}).nightly(4)
    history = project.history()
    assert f"**new regressed on {day(4)}.**" in history and f"| {day(3)} | missing |" in history
    assert f"The test set changed on {day(4)}" in history and "seen 2 different candidates on 1 night" in history
    assert "TEST SET CHANGED; fail: new; new: &lt;b&gt;\\|x" in history
    assert "stroke-dasharray" in (project.store / "figures" / "history-1.svg").read_text()


def test_a_break_is_one_regression_across_fresh_test_sets(tmp_path):
    traffic = Traffic(tmp_path, accumulate=None)
    for number in range(1, 9):
        traffic.add(number, lost=80 if number >= 4 else 8 + number)
    traffic.backfill(1, 8)
    history = traffic.history()
    assert news(history).startswith(f"**shadow regressed on {day(4)}.**") and history.count("regressed") == 1
    assert "TEST SET CHANGED" not in history and "accumulate pools them" in history


def with_a_break(folder, baseline):
    project = Project(folder, baseline=baseline)
    return project.add(1, a=20, b=20).add(2, a=80).add(3, a=81, b=21)


@pytest.mark.parametrize("baseline", ["@previous", f"a@{day(1)}"])
def test_nights_in_any_order_make_the_same_store(tmp_path, baseline):
    project, stores = with_a_break(tmp_path, baseline), []
    for order in (1, 2, 3), (3, 2, 1), (3, 1, 2):
        for number in order:
            project.nightly(number)
        stores.append(project.contents())
        shutil.rmtree(project.store.parent)
    assert all(store == stores[0] for store in stores)


def test_a_later_night_is_judged_again_even_if_its_inputs_are_gone(tmp_path):
    ordered, late = (with_a_break(tmp_path / name, "@previous") for name in ("ordered", "late"))
    for project in ordered, late:
        project.set(slice="part", label_map=["0=1", "1=2", "2=0"])
        labels = project.folder / "labels.parquet"
        table = pl.read_parquet(labels)
        table.with_columns(part=pl.int_range(pl.len()) % 2, label=(pl.col("label") + 1) % 3).write_parquet(labels)
    ordered.backfill(1, 3)
    assert late.nightly(2).code == 0
    shutil.rmtree(late.folder / "runs" / day(2))
    assert f"The night of {day(2)}, brought up to date: fail." in late.nightly(1).out
    for name in "gate", "slices", "leaderboard", "outcomes":
        assert_frame_equal(late.table(2, name), ordered.table(2, name))


def test_a_run_opens_no_night_that_it_does_not_need(tmp_path, monkeypatch):
    project, opened, real = Project(tmp_path, baseline="@previous"), set(), Store.night
    for number in range(1, 6):
        project.add(number, **{"steady": 20, f"new-{number}": 20})
    project.backfill(1, 4)
    monkeypatch.setattr(Store, "night", lambda store, date: opened.add(date.day) or real(store, date))
    assert project.nightly(5).code == 0 and opened == {4, 5}
    before, index = project.contents(), project.store.parent / ".discordant" / "demo" / "index"
    index.write_bytes(index.read_bytes().replace(b'"pass"', b'"fail"'))
    assert project.nightly(5).code == 0 and project.contents() == before


def test_top_sets_how_many_nights_models_and_checks_are_shown(tmp_path):
    traffic = Traffic(tmp_path)
    for number in 1, 2, 3:
        for model in range(13 if number == 3 else 1):
            traffic.add(number, name=f"m{model:02}")

    def shown(*flags):
        assert traffic.backfill(1, 3, *flags).code == 0
        figures = [(traffic.store / f"figures/{name}-1.svg").read_text() for name in ("history", "cumulative")]
        panels = [len(set(re.findall(r">(m\d\d|production)", figure))) for figure in figures]
        return *panels, f"| {day(1)} |" in traffic.history()

    assert [shown(), shown("--top", "all"), shown("--top", 2)] == [(12, 8, True), (14, 13, True), (2, 2, False)]
    assert "the latest 2 of 3 nights" in traffic.history() and "the 2 most recent of 14 models" in traffic.history()


def test_a_night_of_a_pool_gets_no_dot_for_passing_alone(tmp_path):
    traffic = Traffic(tmp_path).add(1, lost=0, won=80)
    assert traffic.nightly(1).code == 4 and traffic.record(1)["night"]["verdict"] == "pass"
    figure = (traffic.store / "figures/history-1.svg").read_text()
    assert BLUE not in figure and "passed" not in figure and "decides nothing alone" in figure
