"""Every metric is a full member: of the gate, slices, clusters, runs, both intervals and stored nights."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from command import run
from contest import read_tables, row_of
from every_metric import LOWER_IS_BETTER, ORACLES, N, simulate, uncovered_metrics

PER_METRIC = ("leaderboard", "pairs", "slices", "slice_metrics")


def margins(data, share):
    """A share of each metric's gap between the good model and the poor one."""
    return {name: share * abs(data.oracle(name, "good") - data.oracle(name, "poor")) for name in ORACLES[data.family]}


@pytest.fixture(params=ORACLES)
def family(request):
    return request.param


def test_no_registered_metric_is_left_out():
    assert uncovered_metrics() == []


@pytest.mark.parametrize("weight", [None, "amount"])
def test_estimates_ranks_and_slices_are_the_oracles(family, weight):
    data = simulate(family)
    result = data.compare(slice="part", weight=weight)
    for name in ORACLES[family]:
        for model, rank in (("good", 1), ("poor", 2)):
            row = row_of(result.leaderboard, metric=name, model=model)
            assert row["estimate"] == approx(data.oracle(name, model, weighted=bool(weight)), rel=1e-9)
            assert row["ci_low"] <= row["estimate"] <= row["ci_high"] and row["ci_low"] < row["ci_high"]
            assert row["rank"] == row["rank_low"] == row["rank_high"] == rank
            assert row["higher_is_better"] == (name not in LOWER_IS_BETTER)
            in_slice = row_of(result.tables["slice_metrics"], metric=name, model=model, slice="y")["estimate"]
            assert in_slice == approx(data.oracle(name, model, slice(1, None, 2), bool(weight)), rel=1e-9)
    assert result.verdict.startswith("good")


def test_a_mean_over_tasks_is_that_of_the_oracles(family):
    data = simulate(family)
    board = data.compare(average_over="part", weight="amount").leaderboard
    for name in ORACLES[family]:
        expected = np.mean([data.oracle(name, "poor", slice(start, None, 2), weighted=True) for start in (0, 1)])
        assert row_of(board, metric=name, model="poor")["estimate"] == approx(expected, rel=1e-9)


def test_the_gate_fails_the_poor_model_and_passes_the_good_one(family):
    data = simulate(family)
    failed = data.compare(baseline="good", margin=margins(data, 0.01)).gate
    passed = data.compare(baseline="poor", margin=margins(data, 0.2), gate_slice="part=x").gate
    assert failed["verdict"].to_list() == ["fail"] * len(ORACLES[family])
    assert passed["verdict"].to_list() == ["pass"] * 2 * len(ORACLES[family])


@pytest.mark.parametrize("weight", [None, "amount"])
def test_both_intervals_are_as_wide_as_a_naive_bootstrap_of_clusters(family, weight):
    data, rng = simulate(family), np.random.default_rng(0)
    draws = [(4 * rng.integers(N // 4, size=(N // 4, 1)) + np.arange(4)).ravel() for _ in range(40)]
    default, bootstrap = (
        data.compare(cluster="user", weight=weight, interval=kind).pairs for kind in ("auto", "bootstrap")
    )
    for name in ORACLES[family]:
        gaps = [np.subtract(*(data.oracle(name, model, rows, bool(weight)) for model in data.tables)) for rows in draws]
        for pairs in (default, bootstrap):
            row = row_of(pairs, metric=name)
            assert row["ci_low"] < row["difference"] < row["ci_high"] and row["winner"] == "good"
            assert 0.6 < (row["ci_high"] - row["ci_low"]) / (2 * 1.96 * np.std(gaps, ddof=1)) < 1.9, name


def test_a_models_estimate_is_the_mean_of_its_runs(family):
    runs = [simulate(family, seed=seed) for seed in range(3)]
    tables = {
        model: pl.concat(each.tables[model].with_columns(seed=seed) for seed, each in enumerate(runs))
        for model in runs[0].tables
    }
    result = runs[0].compare(tables, run_column="seed")
    for name in ORACLES[family]:
        expected = np.mean([each.oracle(name, "poor") for each in runs])
        assert row_of(result.leaderboard, metric=name, model="poor")["estimate"] == approx(expected, rel=1e-9)
        pair = row_of(result.pairs, metric=name)
        assert (pair["test"], pair["runs_a_ahead"]) == ("runs-t", 3)


def test_a_metrics_rows_are_the_same_whichever_others_are_listed(family):
    data = simulate(family, noise=[("a", 0.5), ("b", 0.55), ("c", 0.52)])
    together = data.compare(slice="part", baseline="a").tables
    for name in ORACLES[family]:
        alone = data.compare(metric=[name], slice="part", baseline="a", explain=False).tables
        for table in PER_METRIC:
            assert_frame_equal(alone[table].filter(metric=name), together[table].filter(metric=name), check_exact=True)


def test_a_stored_night_is_a_baseline_like_the_models_own_file(family, tmp_path, monkeypatch):
    data = simulate(family)
    monkeypatch.chdir(tmp_path)
    settings = data.settings | {"labels": "labels.parquet", "weight": "amount", "margin": 0.01, "missing": "drop"}
    settings |= {"name": "demo", "store": "store", "predictions": "{date}", "baseline": "@previous"}
    if family == "columns":
        (tmp_path / "own.py").write_text("from every_metric import GEOMETRIC")
        settings["metric"] = ["errors", "wer", "own:GEOMETRIC"]
    if family == "labels":
        data.costs.write_csv("costs.csv")
        settings["costs"] = "costs.csv"
    data.labels.write_parquet("labels.parquet")
    (tmp_path / "night.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    tables = {"m@2026-03-01": data.tables["good"].filter(pl.col("id") != "s005"), "m": data.tables["poor"]}
    for date, table, code in zip(("2026-03-01", "2026-03-02"), tables.values(), (0, 3), strict=True):
        (tmp_path / date).mkdir()
        table.write_parquet(f"{date}/m.parquet")
        outcome = run("nightly", "night.toml", "--date", date, "--direct")
        assert outcome.code == code, outcome
        (tmp_path / date / "m.parquet").unlink()
    stored = read_tables(tmp_path / "store/demo/date=2026-03-02")
    expected = data.compare(tables, baseline="m@2026-03-01", margin=0.01, weight="amount", missing="drop").tables
    for table in ("pairs", "gate", "samples"):
        assert_frame_equal(stored[table], expected[table])
