"""Numbers of any size are printed sensibly or refused with their cause, and a fault in rendering loses no night."""

import datetime as dt
import math
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from sklearn.metrics import mean_absolute_error

import discordant
from browser import chromium, visit  # noqa: F401
from command import refusal, run
from discordant.configs.compare import CompareSettings
from discordant.configs.words import about, level
from discordant.tasks.report.phrases import Units, coefficient
from discordant.tasks.report.svg import Axis
from discordant.tasks.store.series import Store
from nights import Project, statuses, whole_night

# ruff: noqa: F811

ROWS = np.arange(200)
SENSELESS = re.compile(r"(?<![\w,.])[\d,.]{22,}|\bnan\b|\binf\b")


def table(outlier=None, unit=1.0):
    """The MAE of `old` is 0.12 units."""
    truth, new = ROWS % 9, ROWS % 9 + (ROWS % 7 - 3) / 10
    new[0] = outlier or new[0]
    columns = {"label": truth, "old": truth + (ROWS % 5 - 2) / 10, "new": new}
    return pl.DataFrame({"id": ROWS} | {name: values * unit for name, values in columns.items()})


def command(folder, frame, metric="mae"):
    frame.write_csv(folder / "in.csv")
    return "compare", folder / "in.csv", "--metric", metric, "--resamples", 99, "--direct", "--out", folder / "out"


def number(text):
    return float(text.replace("−", "-").replace(",", ""))


@pytest.mark.parametrize("power", [*range(-307, 308, 41), *range(-12, 22), 307])
def test_what_is_printed_reads_back_as_the_number(power):
    value = 1.2345678 * 10.0**power
    low, high = 0.9 * value, 1.1 * value
    units = Units.fitting(False, [(low, high)])
    texts = [units.value(value), units.gap(value, low, high), units.size(value), units.amount(value), units.tick(value)]
    for text in [*texts, Units(False).value(value)]:
        assert number(text) == pytest.approx(value, rel=0.05, abs=0) and len(text) < 21
    assert number(units.gap(-value, -high, -low)) == -number(texts[1])
    axis = Axis.around([-value, value], 0, 100)
    assert [round(axis(each)) for each in (-value, 0, value)] == [5, 50, 95] and 2 < len(axis.ticks()) < 9


def test_the_ends_of_the_floats_and_small_values_beside_huge_ones():
    assert [Units(False).value(each) for each in (1e21, 3.4e38, 1e308, -1e-300, math.inf)] == [
        *("1e21", "3.4e38", "1e308", "−1.00e-300", "∞")
    ]
    assert Units.fitting(False, [(0.11, 0.13), (0, 9e36)]).value(0.12) == "0.120"
    assert Units.fitting(False, [(12.0, 12.4), (0, 9e36), (0, 1e20)]).value(12.24) == "12.24"
    assert Units.fitting(False, [(None, None), (0, 9e36)]).value(0.12) == "0.12"
    assert Units(False).gap_range(-0.12, 9e36) == "−0.12 to +9.0e36"
    assert (level(1 - 1e-12), about(1e40), coefficient(-3.4e38)) == (">99.9999%", "1e40", "−3.4e38")
    for values in [-1e308, 1e308], [5e-324], [1e308]:
        axis = Axis.around(values, 0, 100)
        assert axis.ticks() and all(0 <= axis(value) <= 100 for value in values)


@pytest.mark.parametrize(("outlier", "unit"), [(1e21, 1), (3.4e38, 1), (1e70, 1), (None, 1e-50), (None, 1e50)])
def test_every_format_holds_them_with_the_verdict_of_none(tmp_path, outlier, unit):
    frame = table(outlier, unit)
    arguments = *command(tmp_path, frame), "--baseline", "old", "--margin", 0.1 * unit
    plain, outcome = run(*arguments), run(*arguments, "--format", "html", "--format", "latex")
    assert outcome.code == plain.code == (4 if outlier else 0) and "warning: " not in outcome.err
    files = [file for file in (tmp_path / "out").rglob("*.*") if file.suffix in (".md", ".svg", ".tex", ".html")]
    assert {file.suffix for file in files} == {".md", ".svg", ".tex", ".html"}
    assert not SENSELESS.findall(outcome.out + "".join(file.read_text() for file in files))
    shown = re.search(r"\((\S+) against (\S+)\)", outcome.out).groups()
    expected = [mean_absolute_error(frame["label"], frame[model]) for model in ("new", "old")]
    assert list(map(number, shown)) == pytest.approx(expected, rel=0.01, abs=0)


@pytest.mark.parametrize("unit", [2.0**-180, 2.0**180])
def test_the_bootstraps_interval_follows_the_unit(tmp_path, unit):
    limits = []
    for each in 1, unit:
        assert run(*command(tmp_path, table(unit=each), "rmse"), "--interval", "bootstrap").code == 0
        limits.append(pl.read_parquet(tmp_path / "out" / "pairs.parquet").select("ci_low", "ci_high").row(0))
    assert np.divide(limits[1], unit) == pytest.approx(limits[0], rel=1e-6)


@pytest.mark.parametrize(
    ("metric", "outlier", "unit", "cause"),
    [
        ("mae", 1e99, 1, "new has values so large"),
        ("r2", 1e60, 1, "new has values so large"),
        ("mae", 1e308, 1, "Cap them"),
        ("mae", None, 1e-100, "so small"),
        ("rmse", None, 1e-300, "so small"),
    ],
)
def test_what_the_tests_cant_hold_is_refused_and_the_advice_works(tmp_path, metric, outlier, unit, cause):
    frame = table(outlier, unit)
    assert cause in refusal(*command(tmp_path, frame, metric))
    mended = frame.with_columns((pl.exclude("id") / unit).clip(upper_bound=100))
    assert run(*command(tmp_path, mended)).code == 0
    board = pl.read_parquet(tmp_path / "out" / "leaderboard.parquet")
    assert board.filter(model="new")["estimate"].item() == pytest.approx(
        mean_absolute_error(mended["label"], mended["new"])
    )


def test_a_model_that_is_all_but_perfect_is_not_too_small():
    truth = ROWS % 2
    sure = {"a": np.where(truth, 1, 1e-60), "b": np.where(truth, 1, 1e-90)}
    board = discordant.compare(sure, truth, metric="brier", resamples=99).leaderboard
    assert board["estimate"].max() < 1e-100


def test_an_alpha_that_rounding_would_lose_is_refused(tmp_path):
    arguments = *command(tmp_path, table()), "--format", "html", "--alpha"
    assert "at least 1e-12" in refusal(*arguments, 1e-300)
    outcome = run(*arguments, 1e-12)
    assert outcome.code == 0 and ">99.9999%" in outcome.out and "100%" not in outcome.out
    assert CompareSettings.model_validate({"alpha": 1e-300}).alpha == 1e-300  # as in a stored night


@pytest.mark.parametrize(("outlier", "unit"), [(3.4e38, 1), (1e17, 1), (None, 1e-30)])
def test_the_page_looks_up_and_sorts_them(visit, tmp_path, outlier, unit):
    frame = table(outlier, unit).with_columns(third=pl.col("label") + ROWS % 3 * unit)
    assert run(*command(tmp_path, frame), "--format", "html").code == 0
    page, errors = visit(tmp_path / "out" / "report.html"), {}
    for model in "old", "new", "third":
        errors[model] = mean_absolute_error(frame["label"], frame[model])
    for a, b in ("new", "old"), ("old", "new"), ("third", "old"):
        page.select_option("#a", a)
        page.select_option("#b", b)
        expect(page.locator("#pair")).to_contain_text(f"{a} against {b}:")
        difference, interval, *_ = page.locator("#pair dd").all_inner_texts()
        low, high = map(number, interval.split(" to "))
        assert number(difference) == pytest.approx(errors[a] - errors[b], rel=0.02, abs=0)
        assert low < number(difference) < high
    for _ in range(2):
        page.locator(".board:visible th button", has_text="MAE").click()
    ranked = page.locator(".board:visible tbody td:nth-child(2)").all_text_contents()
    assert ranked == sorted(errors, key=errors.get, reverse=True)


def broken(*_):
    raise OverflowError("too large")


@pytest.mark.parametrize(
    ("renderer", "named"),
    [
        ("files.page_html", "report.html is left out"),
        ("files.report_markdown", "report.md has no report"),
        ("files.summary_markdown", "summary.md is left out"),
        ("files.latex_table", ".tex is left out"),
        ("files.spreadsheet_csv", "gate.csv is left out"),
        ("charts.Intervals.svg", "figures/gate.svg is left out"),
    ],
)
def test_a_fault_in_rendering_is_named_and_loses_no_night(tmp_path, monkeypatch, renderer, named):
    project = Project(tmp_path, format=["html", "latex", "csv"]).add(1, production=20, new=80)
    monkeypatch.setattr(f"discordant.tasks.report.{renderer}", broken)
    outcome = project.nightly(1)
    assert outcome.code == 3 and outcome.out.startswith("Don't ship. ")
    assert f"{named}: unexpected OverflowError('too large')" in outcome.err
    night = whole_night(Store(str(tmp_path / "results"), "demo"), dt.date(2026, 3, 1))
    assert named in " ".join(night.record.warnings) and len(night.table("outcomes")) == 400
    assert night.table("gate")["difference"].item() == pytest.approx(-60 / 400)


def test_a_night_whose_report_cant_be_worded_is_stored(tmp_path, monkeypatch):
    project = Project(tmp_path).add(1, production=20, new=80)
    monkeypatch.setattr("discordant.tasks.report.night.comparison_report", broken)
    outcome = project.backfill(1, 1)
    assert outcome.code == 0 and statuses(outcome) == {1: "stored: new"} and "couldn't be worded" in outcome.err
    assert "Verdict: fail." in (project.night(1) / "report.md").read_text()
    assert "OverflowError" in project.record(1)["warnings"][-1]


@pytest.mark.parametrize(
    "renderer",
    ["report.night.comparison_report", "report.history.page.history_page", "report.history.timeline.Timeline.svg"],
)
def test_a_fault_in_the_wording_or_the_history_leaves_the_verdict(tmp_path, monkeypatch, renderer):
    project = Project(tmp_path).add(1, production=20, new=20).add(2, production=20, new=80)
    project.nightly(1)
    monkeypatch.setattr(f"discordant.tasks.{renderer}", broken)
    outcome = project.nightly(2)
    lead = "Verdict: fail. " if renderer.endswith("comparison_report") else "Don't ship. "
    assert outcome.code == 3 and outcome.out.startswith(lead) and "OverflowError" in outcome.err
    assert project.record(2)["night"]["verdict"] == "fail"
