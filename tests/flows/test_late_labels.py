"""Nights whose labels come days later."""

import polars as pl
import pytest

from nights import Traffic, day, statuses


@pytest.fixture
def traffic(tmp_path):
    return Traffic(tmp_path, revisit_days=2, min_label_coverage=0.7)


def test_a_night_is_pending_until_enough_labels_have_come_and_grows_with_them(traffic):
    outcome = traffic.add(1, labelled=0).nightly(1)
    assert outcome.code == 4 and "Pending." in outcome.out and not traffic.night(1).exists()
    traffic.add(1, labelled=100).nightly(1)
    assert f"| {day(1)} | pending |" in traffic.history() and "| 25.0% |" in traffic.history()

    traffic.add(1, labelled=300).add(2, labelled=0).nightly(2)
    assert traffic.record(1)["data"]["samples"] == 300 and traffic.cumulative()["n"].to_list() == [300]
    assert "Early labels may not be typical" in (traffic.night(1) / "report.md").read_text()
    assert "| 75.0% |" in traffic.history() and "Early labels may not be typical" in traffic.history()

    traffic.add(1).add(3, labelled=0).nightly(3)
    assert traffic.cumulative()["n"].to_list() == [400] and "Early labels" not in traffic.history()
    assert [file.stem for file in sorted((traffic.store / "pending").iterdir())] == [day(2), day(3)]


@pytest.mark.parametrize("accumulate", [True, None])
def test_the_run_that_completes_a_broken_night_fails_and_the_next_does_not_repeat_it(traffic, accumulate):
    traffic.set(accumulate=accumulate, margin=0.1)
    for number in range(1, 5):
        traffic.add(number)
    traffic.backfill(1, 4)
    traffic.add(5, lost=120, labelled=0).nightly(5)
    outcome = traffic.add(5, lost=120).add(6, labelled=0).nightly(6)
    assert outcome.code == 3 and f"The night of {day(5)}, brought up to date: fail." in outcome.out
    assert traffic.history().splitlines()[2].startswith("**Don't ship.** ")
    # A pool holds it against the candidate for as long as the night's labels may change.
    outcome = traffic.add(6).add(7, labelled=0).nightly(7)
    assert outcome.code == (3 if accumulate else 0) and f"{day(5)}, brought up to date" not in outcome.out


def test_a_night_gets_a_last_look_even_after_missed_runs_and_then_only_a_backfill_looks(traffic):
    traffic.add(1, labelled=0).add(2, labelled=40).backfill(1, 2)
    traffic.add(1).add(9).nightly(9)
    assert traffic.night(1).exists() and f"| {day(2)} | too few labels |" in traffic.history()
    assert f"| {day(3)} to {day(8)} | missing |" in traffic.history()
    traffic.add(2).add(10).nightly(10)
    assert not traffic.night(2).exists() and statuses(traffic.backfill(2, 2)) == {2: "stored: new"}


@pytest.mark.parametrize("layout", ["one growing file", "blank cells", "beside the predictions"])
def test_other_ways_in_which_labels_come_give_the_same_night(traffic, layout):
    traffic.add(1, labelled=300).add(2).nightly(1)
    expected, folder = traffic.table(1, "gate"), traffic.folder
    labels = pl.read_parquet(folder / f"labels/{day(1)}.parquet")
    if layout == "one growing file":
        pl.read_parquet(folder / "labels/*").write_csv(folder / "all.csv")
        traffic.set(labels="all.csv")
    for file in folder.glob(f"runs/{day(1)}/*"):
        joined = pl.read_parquet(file).join(labels, on="id", how="left")
        if layout == "blank cells":
            joined.select("id", "label").write_csv(folder / f"{day(1)}.csv", null_value="NA")
            traffic.set(labels="{date}.csv")
        elif layout == "beside the predictions":
            joined.write_parquet(file)
            traffic.set(labels=None)
    assert traffic.nightly(1).code == 4 and traffic.table(1, "gate").equals(expected)
    assert traffic.record(1)["night"]["label_coverage"] == 0.75


@pytest.mark.parametrize("content", ["", "id,label\n"])
def test_a_file_without_labels_is_no_fault(traffic, content):
    traffic.set(labels="{date}.csv")
    (traffic.folder / f"{day(1)}.csv").write_text(content)
    assert "Pending." in traffic.add(1).nightly(1).out


def test_bad_labels_of_an_earlier_night_are_named_and_tonight_is_stored(traffic):
    traffic.add(1, labelled=0).nightly(1)
    (traffic.folder / f"labels/{day(1)}.parquet").write_text("cut short")
    outcome = traffic.add(2).nightly(2)
    assert outcome.code == 2 and f"{day(1)}.parquet" in outcome.err and day(2) in traffic.history()


def test_a_night_without_predictions_still_fails_and_a_stored_one_outlives_its_labels(traffic):
    assert "has no input" in traffic.nightly(1).err
    traffic.add(1).nightly(1)
    (traffic.folder / f"labels/{day(1)}.parquet").unlink()
    assert traffic.add(2).nightly(2).code == 4 and traffic.cumulative()["n"].to_list() == [400, 800]
    assert "stays as it is" in traffic.nightly(1).err
