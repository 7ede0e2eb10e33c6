"""What 1fbe9e9 stored opens whole: pools, late labels, probabilities, weights, a suite and a judge."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from command import run
from compat.pools import NIGHTS, SAMPLES, SERIES, day, write_night

RELEASE = Path(__file__).with_name("format-1-pools")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(RELEASE, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")


def stored_nights(series):
    return {file: file.read_bytes() for file in Path("store", series).glob("date=*/**/*") if file.is_file()}


def add_nights(series, first, last):
    """And removes the inputs of the stored ones, so that only the store has those."""
    for number in range(1, NIGHTS[series] + (series != "pool")):
        shutil.rmtree(Path("inputs", series, day(number)))
    for number in range(first, last + 1):
        write_night(series, number)
    assert run("backfill", f"{series}.toml", "--from", day(first), "--to", day(last), "--direct").code == 0
    return run("nightly", f"{series}.toml", "--date", day(last), "--direct", "--json")


@pytest.mark.parametrize("series", SERIES)
def test_a_backfill_finds_every_night_whole_and_unchanged(series):
    before = stored_nights(series)
    outcome = run("backfill", f"{series}.toml", "--from", day(1), "--to", day(NIGHTS[series]), "--direct")
    assert outcome.code == 0 and f"{NIGHTS[series] - (series == 'pool')} unchanged" in outcome.out, outcome
    assert stored_nights(series) == before
    assert "damaged" not in Path("store", series, "history.md").read_text(encoding="utf-8").lower()


def test_old_nights_with_weights_and_late_labels_count_in_the_pool():
    read = [pl.read_csv(f"inputs/pool/{day(n)}/{model}.csv") for n in (1, 2, 3) for model in ("new", "old")]
    outcome = add_nights("pool", 5, 10)
    read += [pl.read_csv(f"inputs/pool/{day(n)}/{model}.csv") for n in range(5, 11) for model in ("new", "old")]
    labels = pl.read_csv("inputs/pool/labels/*.csv")
    new, old = (pl.concat(tables).join(labels, on="id") for tables in (read[::2], read[1::2]))
    areas = [roc_auc_score(rows["label"], rows["probability"], sample_weight=rows["amount"]) for rows in (new, old)]
    last = pl.read_parquet("store/pool/cumulative.parquet").row(-1, named=True)
    assert (last["nights"], last["n"]) == (9, 9 * SAMPLES - 6)
    assert last["difference"] == pytest.approx(areas[0] - areas[1], abs=1e-12)
    assert (outcome.code, json.loads(outcome.out)["verdict"]) == (0, "pass")


def test_old_nights_of_a_judge_count_in_the_pool():
    outcome = add_nights("judge", 3, 9)
    last = pl.read_parquet("store/judge/cumulative.parquet").row(-1, named=True)
    assert (outcome.code, last["nights"], last["n"]) == (0, 9, 9 * SAMPLES)


def test_an_old_night_of_a_suite_serves_as_the_baseline():
    assert add_nights("suite", 3, 3).code in (0, 4)
    boards = pl.scan_parquet("store/suite/date=*/leaderboard.parquet", hive_partitioning=True).collect()
    then = boards.filter(pl.col("date").dt.day() == 1, model="old")["estimate"].item()
    assert boards.filter(pl.col("date").dt.day() == 3, model=f"old@{day(1)}")["estimate"].item() == pytest.approx(then)
    assert pl.scan_parquet("store/suite/date=*/gate.parquet", hive_partitioning=True).collect()["date"].n_unique() == 3
