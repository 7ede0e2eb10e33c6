"""The two promises: programs written against a release keep working, and what they stored still opens."""

import datetime as dt
import json
import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest

import discordant
from command import run
from compat import released
from compat.released import CALLS, COMMANDS, DATES, ODD_NAMES, SERIES

RELEASE = Path(__file__).with_name("format-1")
SURFACE = json.loads((RELEASE / "surface.json").read_bytes())
NEXT_DATE = "2026-03-03"
UNDOCUMENTED = {"first_of"}  # recorded, but never in the manual


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(RELEASE, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    monkeypatch.setenv("COLUMNS", "200")


def stored_nights(series):
    return {file: file.read_bytes() for file in Path("store", series).glob("date=*/**/*") if file.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_still_there(command):
    assert set(SURFACE["flags"][command]) - set(released.flags_of(command)) == set()


@pytest.mark.parametrize("call", CALLS, ids=range(len(CALLS)))
def test_a_command_keeps_its_tables_columns_values_and_defaults(call):
    then, now = SURFACE["calls"][call], released.outcome_of(call, "out")
    assert now["code"] == then["code"]
    for name, columns in then["schemas"].items():
        assert [column for column in now["schemas"][name] if column in columns] == columns
    for name, rows in then["values"].items():
        assert [list(row) for row in now["values"][name]] == [pytest.approx(row, abs=1e-12) for row in rows]
    # The manual names the keys of run.json, but not those within them, such as `data.groups`.
    assert {key for key in then["record"] if "." not in key} - set(now["record"]) == set()
    assert {name: now["settings"][name] for name in then["settings"]} == then["settings"]


@pytest.mark.parametrize("call", [call for call in CALLS if not call.startswith("scores")], ids=lambda call: call[:9])
def test_recorded_settings_work_as_keywords(call):
    then, command = SURFACE["calls"][call], call.split()[0]
    table = "leaderboard" if command == "compare" else "coefficients"
    result = getattr(discordant, command)(**then["settings"])
    assert result.tables[table]["estimate"].to_list() == pytest.approx(
        [row[released.PLAIN_COLUMNS[table].index("estimate")] for row in then["values"][table]]
    )
    assert isinstance(result.run, dict) and result.run["settings"]["resamples"] == 99


def test_python_names_parameters_and_flows_are_still_there():
    now = released.python_surface()
    for part in ("names", "attributes"):
        for owner, names in SURFACE[part].items():
            assert set(names) - UNDOCUMENTED - set(now[part][owner]) == set()
    for part in ("parameters", "flows"):
        for owner, names in SURFACE[part].items():
            assert now[part][owner][: len(names)] == names


@pytest.mark.parametrize("series", SERIES)
def test_a_backfill_leaves_a_stored_series_alone(series):
    before = stored_nights(series)
    outcome = run("backfill", f"{series}.toml", "--from", DATES[0], "--to", DATES[-1], "--direct")
    assert outcome.code == 0 and "2 nights: 2 unchanged" in outcome.out, outcome
    assert stored_nights(series) == before
    history = Path("store", series, "history.md").read_text(encoding="utf-8")
    assert all(date in history for date in DATES) and "damaged" not in history.lower()


@pytest.mark.parametrize(
    ("series", "model", "metric"),
    [
        *(("labels", name, "macro_f1") for name in ODD_NAMES),
        ("scores", "new", "loss"),
        ("scores", "old", "score"),
        ("probabilities", "old", "accuracy"),
    ],
)
def test_every_stored_model_serves_as_a_baseline_without_its_inputs(series, model, metric):
    Path("inputs", series, DATES[1]).rename(Path("inputs", series, NEXT_DATE))
    shutil.rmtree(Path("inputs", series, DATES[0]))
    before, pin = stored_nights(series), f"{model}@{DATES[0]}"
    outcome = run("nightly", f"{series}.toml", "--date", NEXT_DATE, "--direct", "--baseline", pin)
    assert outcome.code in (0, 3, 4), outcome
    boards = pl.concat(
        pl.read_parquet(f"store/{series}/date={date}/leaderboard.parquet").select(
            "metric", "model", "estimate", "baseline_date", date=pl.lit(date)
        )
        for date in (DATES[0], NEXT_DATE)
    )
    then = boards.filter(metric=metric, model=model, date=DATES[0])
    now = boards.filter(metric=metric, model=pin, baseline_date=dt.date.fromisoformat(DATES[0]))
    assert now["estimate"].item() == pytest.approx(then["estimate"].item(), abs=1e-12)
    assert before.items() <= stored_nights(series).items()


def test_the_documented_queries_read_old_and_new_nights_together():
    shutil.copytree(Path("inputs/labels", DATES[1]), Path("inputs/labels", NEXT_DATE))
    run("nightly", "labels.toml", "--date", NEXT_DATE, "--direct")
    boards = pl.scan_parquet("store/labels/date=*/leaderboard.parquet", hive_partitioning=True)
    of_the_night = boards.filter(pl.col("baseline_date").is_null(), metric="accuracy")
    assert len(of_the_night.select("date", "model", "estimate").collect()) == 3 * len(ODD_NAMES)
    assert duckdb.sql("select count(distinct date) from 'store/labels/date=*/gate.parquet'").fetchone() == (3,)


def test_a_stored_night_serves_as_a_pilot():
    outcome = run("power", "--gap", "0.05", "--pilot", f"store/labels/date={DATES[0]}")
    assert outcome.code == 0 and "of 48" in outcome.out, outcome
