"""A pool passes only while everything is shown, says why when it doesn't, and passes again once its advice is taken."""

import json
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from statsmodels.tsa.stattools import acf

from command import run
from compat.pools import write_night
from discordant.tasks.report.night import NightResult
from nights import SAMPLES, Project, Traffic, day

WEEK = 1, 3, 5, 7  # the fewest nights on which a pool can pass
GOOD = {"lost": 2, "won": 30}


def add_good(traffic, numbers, **options):
    for number in numbers:
        traffic.add(number, **GOOD | options)
    return traffic


@pytest.fixture(scope="module")
def stored_week(tmp_path_factory):
    traffic = add_good(Traffic(tmp_path_factory.mktemp("week"), revisit_days=2), WEEK)
    assert "\nShip it. " in traffic.backfill(1, 7).out
    return traffic.folder


@pytest.fixture
def passed(tmp_path, stored_week):
    """A pool that has passed on its seventh day."""
    shutil.copytree(stored_week, tmp_path, dirs_exist_ok=True)
    return Traffic(tmp_path, revisit_days=2)


def tonight(traffic, number, *flags):
    """The exit code and the JSON, which must tell what the series' summary and history do."""
    outcome = traffic.nightly(number, "--json", *flags)
    answer = json.loads(outcome.out)
    assert outcome.code == {"pass": 0, "fail": 3, "inconclusive": 4}[answer["outcome"]], outcome
    lead = answer["text"].partition(". ")[0]
    for file in (traffic.store / name for name in ("summary.md", "history.md") if traffic.store.exists()):
        assert file.read_text().splitlines()[2].startswith(f"**{lead}.**")
    return answer


def withheld(traffic, number, kind, *flags):
    """The words of a run that withholds the pass, though it is told to accept too little evidence."""
    answer = tonight(traffic, number, "--on-inconclusive", "pass", *flags)
    assert (answer["verdict"], answer["outcome"]) == ("inconclusive", "inconclusive")
    assert answer["reasons"][0]["kind"] == kind and re.match(r"Don't ship( \w+)* yet\. ", answer["text"])
    return answer["text"]


def passes(traffic, number):
    return tonight(traffic, number)["verdict"] == "pass"


def follow_since(traffic, text, first, **options):
    """Set `since` as the text says, and return whether a week of good nights from `first` on then passes."""
    traffic.set(since=re.search(r"set since = ([\d-]{10})", text)[1])
    add_good(traffic, range(first, first + 7, 2), **options)
    assert traffic.backfill(first, first + 4).code == 0
    return passes(traffic, first + 6)


def add_scores(project, number, samples, lost, won, **columns):
    rows = np.arange(samples)
    shared = {"id": [f"{number}-{row}" for row in rows]} | columns
    scores = {"shadow": rows >= lost, "production": rows < samples - won}
    return Project.add(project, number, **{m: pl.DataFrame(shared | {"score": 1 * own}) for m, own in scores.items()})


@pytest.fixture
def scored(tmp_path):
    return Traffic(tmp_path, labels=None, metric=None, score_column="score", margin=0.01)


def test_one_large_night_decides_nothing_and_days_that_differ_widen_the_limits(scored):
    losses = [0, 3, 1, 2, -3, -3, 0]  # in points: 0 on average, which 70,000 samples alone would show to within 0.3
    for number, loss in enumerate(losses, 1):
        add_scores(scored, number, 10_000, 300 + 50 * loss, 300 - 50 * loss)
    answer = tonight(scored, 1)
    assert (answer["verdict"], answer["night_verdict"]) == ("inconclusive", "pass")
    assert "1 night is too few to show how days differ" in answer["text"]
    scored.backfill(2, 6)
    assert tonight(scored, 7)["verdict"] == "inconclusive"
    q = (0.1**2 / 8) ** (1 / 7)  # Wang and Ramdas
    r = (7 * acf(losses, nlags=1)[1] + 1) / (7 - 3)  # Kendall's correction; these days foretell the next
    half = np.std(losses) / 100 * np.sqrt(8 * (1 - q) / (8 * q - 1) * (1 + r) / (1 - r))
    assert scored.cumulative()["ci_low"][-1] == pytest.approx(-half)


def test_a_fall_withholds_the_pass_and_since_judges_the_candidate_as_it_is_now(scored):
    for number in range(1, 17):
        add_scores(scored, number, 1_000, *((25, 35) if number <= 12 else (45, 15)))
    assert "\nShip it. " in scored.backfill(1, 12).out
    scored.backfill(13, 15)
    answer = tonight(scored, 16, "--on-inconclusive", "pass")
    assert answer["outcome"] != "pass" and answer["reasons"][0]["kind"] in ("fall", "regression")
    assert day(13) in answer["text"] and tonight(scored, 16, "--since", day(13))["verdict"] == "fail"
    for number in 17, 19, 21, 23:  # after the repair
        add_scores(scored, number, 1_000, 15, 45)
    scored.set(since=day(17))
    scored.backfill(17, 21)
    assert passes(scored, 23)


def test_a_fall_on_a_weighted_metric_that_is_no_mean_never_exits_with_0(tmp_path):
    traffic = Traffic(tmp_path, labels=None, metric="average_precision", weight="amount", margin=0.05)
    rng, truth = np.random.default_rng(1), 1 * (np.arange(1_000) < 200)
    for number in range(1, 11):
        shared = {"id": [f"{number}-{row}" for row in range(1_000)], "label": truth, "amount": rng.uniform(1, 3, 1_000)}
        noise, gaps = rng.normal(size=1_000), {"production": 2.0, "shadow": 2.3 if number < 9 else 1.5}
        logits = {name: gap * truth + noise + rng.normal(0, 0.2, 1_000) for name, gap in gaps.items()}
        tables = {name: pl.DataFrame(shared | {"probability": 1 / (1 + np.exp(-z))}) for name, z in logits.items()}
        Project.add(traffic, number, **tables)
    assert "\nShip it. " in traffic.backfill(1, 8).out
    for number in 9, 10:
        answer = tonight(traffic, number, "--on-inconclusive", "pass")
        assert answer["outcome"] != "pass" and answer["text"].startswith("Don't ship")


def test_damage_to_a_bad_first_night_makes_no_pass(tmp_path):
    traffic = add_good(Traffic(tmp_path).add(1, lost=200, won=0), (2, 4, 6, 8))
    traffic.backfill(1, 6)
    before = tonight(traffic, 8)
    os.truncate(traffic.night(1) / "run.json", 100)
    text = withheld(traffic, 8, "damaged")
    assert f"The night of {day(1)} is damaged in the store: backfill it" in text
    assert traffic.backfill(1, 1).code == 0 and tonight(traffic, 8) == before and before["verdict"] != "pass"
    os.truncate(traffic.night(1) / "run.json", 100)
    traffic.set(since=re.search(r"set since = (\S+)", text)[1])
    assert passes(traffic, 8)


def test_any_damaged_file_of_a_night_withholds_the_pass_while_tonight_is_pending(passed):
    assert passes(passed.add(8, labelled=0), 8)
    files = sorted(file for file in passed.night(3).rglob("*") if file.is_file())
    assert len(files) > 5
    for file in files:
        whole, times = file.read_bytes(), (file.stat().st_atime_ns, file.stat().st_mtime_ns)
        file.write_bytes(whole[:30] + bytes([whole[30] ^ 1]) + whole[31:])
        os.utime(file, ns=times)  # as when a disk rots
        assert day(3) in withheld(passed, 8, "damaged"), file
        file.write_bytes(whole)
    (passed.night(3) / "outcomes.parquet").unlink()
    withheld(passed, 8, "damaged")
    assert passed.backfill(3, 3).code == 0 and passes(passed, 8)


def test_a_damaged_note_of_a_pending_night_does_not_hide_that_night(passed):
    passed.add(8, lost=200, labelled=0).nightly(8)
    os.truncate(passed.store / "pending" / f"{day(8)}.json", 5)
    assert tonight(passed.add(8, lost=200).add(9, labelled=0), 9)["verdict"] == "fail"


@pytest.mark.parametrize("number", [1, 7])
@pytest.mark.parametrize(
    "also", [[], ["../.discordant"], ["../.discordant", "discordant-dates.json"], ["cumulative.parquet"]]
)
def test_a_removed_night_withholds_the_pass_until_it_is_back(passed, number, also):
    for path in [passed.night(number), *(passed.store / name for name in also)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    add_good(passed, [8])
    for _ in range(2):  # the first run rewrites the files from which it knew
        assert f"The night of {day(number)} is gone from the store: backfill it" in withheld(passed, 8, "lost")
    assert passed.backfill(number, number).code == 0 and passes(passed, 8)


def test_a_night_that_is_removed_from_the_first_releases_store_is_missed(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "compat" / "format-1-pools", tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    shutil.rmtree(f"store/judge/date={day(1)}")
    for number in range(3, 10):
        write_night("judge", number)
    run("backfill", "judge.toml", "--from", day(3), "--to", day(8), "--direct")
    nightly = "nightly", "judge.toml", "--date", day(9), "--direct"
    outcome = run(*nightly)
    assert outcome.code == 4 and outcome.out.startswith(f"Don't ship yet. The night of {day(1)} is gone")
    run("backfill", "judge.toml", "--from", day(1), "--to", day(1), "--direct")
    assert run(*nightly).code == 0


def test_a_night_that_is_removed_from_s3_is_missed(tmp_path, s3_bucket):
    traffic = add_good(Traffic(tmp_path, store=f"{s3_bucket.uri}/results"), WEEK)
    assert "\nShip it. " in traffic.backfill(1, 7).out
    for key in f"results/demo/nights/{day(3)}.json", "results/.discordant/demo/index":
        assert key in s3_bucket.listing()
        s3_bucket.client.delete_object(Bucket=s3_bucket.name, Key=key)
    assert day(3) in withheld(traffic, 7, "lost")
    assert traffic.backfill(3, 3).code == 0 and passes(traffic, 7)


def test_nights_of_another_threshold_count_only_after_a_backfill(tmp_path):
    """The models are equal at 0.5, and at 0.9 the candidate is 10 points worse."""
    traffic = Traffic(tmp_path, labels=None, threshold=0.5)
    for number in *WEEK, 8:
        rows = np.arange(500 if number < 8 else 40)  # the last is too small to fail alone
        shared, sure = {"id": [f"{number}-{row}" for row in rows], "label": rows % 2}, 0.05 + 0.9 * (rows % 2)
        chances = {"production": sure, "shadow": np.where(rows % 10 == 1, 0.6, sure)}
        Project.add(traffic, number, **{m: pl.DataFrame(shared | {"probability": p}) for m, p in chances.items()})
    assert "\nShip it. " in traffic.backfill(1, 7).out
    traffic.set(threshold=0.9)
    assert "were judged under another threshold: backfill them" in withheld(traffic, 8, "other settings")
    traffic.backfill(1, 7)
    assert tonight(traffic, 8)["verdict"] == "fail"
    assert traffic.cumulative()["difference"][-1] == pytest.approx(-0.1)


@pytest.mark.parametrize("setting", [{"missing": "wrong"}, {"label_map": ["zero=0"]}, {"positive": "1"}])
def test_another_setting_that_shapes_the_samples_needs_a_backfill(passed, setting):
    passed.set(**setting)
    text = withheld(passed.add(8, labelled=0), 8, "other settings")
    assert f"another {next(iter(setting))}: backfill them" in text
    assert passed.backfill(1, 7).code == 0 and passes(passed, 8)


def test_a_night_below_a_new_label_coverage_needs_its_labels_or_a_new_pool(tmp_path):
    traffic = add_good(Traffic(tmp_path, revisit_days=1, min_label_coverage=0.5), WEEK).add(1, **GOOD, labelled=300)
    assert "\nShip it. " in traffic.backfill(1, 7).out
    traffic.set(min_label_coverage=0.9)
    assert "add the labels that are lacking and backfill it" in withheld(traffic, 7, "other settings")
    assert add_good(traffic, [1]).backfill(1, 1).code == 0 and passes(traffic, 7)


def test_a_new_baseline_or_margin_is_applied_to_all_nights(passed):
    passed.add(8, labelled=0)
    passed.set(baseline="shadow")
    answer = tonight(passed, 8)
    assert answer["candidates"] == {"production": "fail"} and answer["checks"][0]["difference"] == pytest.approx(-0.07)
    passed.set(margin=0.2)
    assert passes(passed, 8)
    passed.set(baseline="newcomer")
    add_good(passed, [8], name="newcomer")
    assert "another baseline" in withheld(passed, 8, "other settings")


def test_a_night_that_failed_under_another_margin_is_not_said_to_fail_this_one(passed):
    assert tonight(passed.add(8, lost=60, won=0), 8)["verdict"] == "fail"
    passed.set(margin=0.4)
    text = withheld(passed.add(9, labelled=0), 9, "other settings")
    assert f"The night of {day(8)} was judged under another margin: backfill it" in text
    assert passed.backfill(8, 8).code == 0 and passes(passed, 9)


@pytest.mark.parametrize("labelled", [SAMPLES, 100, 0])
def test_an_absent_candidate_withholds_the_pass_even_while_labels_are_late(passed, labelled):
    (passed.add(8, **GOOD, labelled=labelled).folder / "runs" / day(8) / "shadow.parquet").unlink()
    assert f"shadow has had no predictions after {day(7)}: bring them back" in withheld(passed, 8, "absent")
    assert passes(add_good(passed, [9]), 9)


def test_one_of_two_candidates_that_is_gone_withholds_the_pass_until_it_is_retired(passed):
    add_good(passed, WEEK, name="other").backfill(1, 7)
    text = withheld(add_good(passed, [8]), 8, "absent")
    assert text.startswith("Don't ship other yet. other has had no predictions")
    assert follow_since(passed, text, 9)


def test_labels_that_have_stopped_withhold_the_pass_until_they_are_back(passed):
    assert [passes(passed.add(number, **GOOD, labelled=0), number) for number in (8, 9)] == [True, True]
    for number in 10, 11, 12:
        text = withheld(passed.add(number, **GOOD, labelled=0), number, "labels stopped")
        assert f"No night has had enough labels after {day(7)}: mend the labels and backfill, or raise" in text
    assert tonight(passed, 12, "--revisit-days", 5)["verdict"] == "pass"
    assert add_good(passed, range(8, 12)).backfill(8, 11).code == 0 and passes(passed, 12)


def test_a_newest_night_that_is_refused_takes_the_pass_out_of_the_summary(passed):
    summary = passed.store / "summary.md"
    assert passed.nightly(4).code == 2 and "**Ship it.**" in summary.read_text()  # an old date that never had files
    assert passed.nightly(8).code == 2
    assert summary.read_text().splitlines()[2].startswith(f"**Don't ship yet.** The night of {day(8)} can't be counted")
    answer = tonight(add_good(passed, [8]), 8)
    assert answer["verdict"] == "pass" and f"It doesn't cover {day(2)}, {day(4)}" in answer["text"]


def test_the_decision_as_of_an_earlier_night_says_that_it_is_not_the_latest(passed):
    passed.add(8, lost=200).nightly(8)
    outcome = passed.nightly(7)
    assert outcome.code == 0 and f"That is as of {day(7)}; the history goes on to {day(8)}." in outcome.out


def test_on_inconclusive_accepts_a_pool_that_only_waits(tmp_path):
    answer = tonight(Traffic(tmp_path, on_inconclusive="pass").add(1), 1)
    assert (answer["verdict"], answer["outcome"]) == ("inconclusive", "pass")
    assert answer["text"].startswith("Ship at your own risk.")


def test_users_who_come_back_are_found_to_be_clusters(scored):
    """Each of 40 users has 10 samples a night, and fares the same on all of them."""
    scored.set(margin=0.03)
    for number in WEEK:
        add_scores(scored, number, 400, 10, 20, user_id=np.arange(400) // 10)
    scored.backfill(1, 5)
    answer, table = tonight(scored, 7), scored.cumulative()
    assert answer["verdict"] == "inconclusive" and "in 40 clusters" in answer["text"]
    assert tonight(scored, 7, "--cluster", "user_id")["checks"] == answer["checks"] and scored.cumulative().equals(
        table
    )
    assert tonight(scored, 7, "--no-cluster")["verdict"] == "pass"


@pytest.mark.parametrize(("lost", "verdict"), [(0, "pass"), (40, "fail")])
def test_gated_bins_keep_their_nights_though_their_edges_move(scored, lost, verdict):
    """The candidate's losses are all among the shortest samples, and its wins among the longest."""
    scored.set(gate_slice="length", margin=0.05)
    for number in WEEK:
        add_scores(scored, number, 1_000, lost, 40, length=np.sort(np.random.default_rng(number).random(1_000)) * 500)
    scored.backfill(1, 5)
    assert tonight(scored, 7)["verdict"] == verdict
    table = scored.cumulative()
    last = table.filter(pl.col("date").dt.day() == 7)
    assert table["slice"].n_unique() > len(last) > 2 and set(last["nights"]) == {4}
    bands = re.findall(r'<polyline[^>]* points="([^"]*)"', (scored.store / "figures/cumulative-1.svg").read_text())
    assert sum(len(points.split()) == 4 for points in bands) == len(last)


def test_a_pool_that_drops_a_candidates_gaps_passes_only_if_they_are_trusted(tmp_path):
    traffic = add_good(Traffic(tmp_path, missing="drop"), WEEK)
    for file in tmp_path.glob("runs/*/shadow.parquet"):
        table = pl.read_parquet(file)
        table.filter(~pl.col("id").str.extract(r"-(\d+)").cast(int).is_between(100, 199)).write_parquet(file)
    traffic.backfill(1, 5)
    answer = tonight(traffic, 7)
    assert answer["verdict"] == "inconclusive" and answer["checks"][0]["difference"] == pytest.approx(28 / 300)
    assert [reason["kind"] for reason in answer["reasons"]] == ["gaps"] and "lacks 400 samples" in answer["text"]
    assert "counted as wrong, it is 18.0 points worse on accuracy, and fails" in answer["text"]
    traffic.set(trust_gaps=True)
    assert tonight(traffic, 7)["verdict"] == "pass"


def test_several_candidates_share_alpha_and_a_night_never_says_to_ship_one(passed):
    add_good(add_good(passed, [8]), [*WEEK, 8], name="weak", lost=38).backfill(1, 7)
    answer = tonight(passed, 8)
    assert answer["candidates"] == {"shadow": "pass", "weak": "inconclusive"}
    assert {check["model"]: check["confidence_level"] for check in answer["checks"]} == {"shadow": 0.95, "weak": 0.9}
    answer = tonight(add_good(passed, [8]).add(8, lost=200, won=30, name="weak"), 8)
    assert answer["candidates"] == {"shadow": "pass", "weak": "fail"}
    for name in "summary.md", "report.md":
        text = (passed.night(8) / name).read_text()
        assert "**Don't ship weak.**" in text and "Ship" not in text


def test_two_checks_split_alpha_for_a_fail(tmp_path):
    """The margin lies between the upper limits at 5% and at 2.5%, which are Robbins' boundary on six equal nights."""
    error = np.sqrt((50 / SAMPLES - (18 / SAMPLES) ** 2) / (6 * SAMPLES))
    errors = [np.sqrt((1 + 1 / 6) * np.log(7 / (2 * alpha) ** 2)) for alpha in (0.05, 0.025)]
    traffic = Traffic(tmp_path, margin=float(18 / SAMPLES - np.mean(errors) * error))
    for number in range(1, 7):
        traffic.add(number, lost=34, won=16)
    assert "\nDon't ship. " in traffic.backfill(1, 6).out
    traffic.set(metric=["accuracy", "macro_f1"], margin=[f"accuracy={traffic.settings['margin']}", "macro_f1=0.5"])
    assert "\nDon't ship yet. " in traffic.backfill(1, 6).out
    assert tonight(traffic, 6, "--alpha", 0.1)["verdict"] == "fail"


@pytest.mark.parametrize("by_backfill", [False, True])
def test_a_refused_night_withholds_later_passes_until_it_is_stored(scored, by_backfill):
    for number in (*WEEK, 8, 9):
        add_scores(scored, number, 1_000, 5, 40)
    assert "\nShip it. " in scored.backfill(1, 7).out
    file = next((scored.folder / "runs" / day(8)).glob("shadow.*"))
    whole = file.read_bytes()
    pl.concat([pl.read_parquet(file), pl.read_parquet(file).head(1)]).write_parquet(file)
    assert (scored.backfill(8, 8) if by_backfill else scored.nightly(8)).code == 2
    assert day(8) in withheld(scored, 9, "refused")
    file.write_bytes(whole)
    scored.backfill(8, 8)
    assert passes(scored, 9)


def test_a_gated_slice_that_gets_no_samples_for_a_week_withholds_the_pass(scored):
    scored.set(gate_slice="lang", margin=0.05)
    for number in WEEK:
        add_scores(scored, number, 1_000, 4, 40, lang=["de", "en"] * 500)
    for number in 13, 14:
        add_scores(scored, number, 1_000, 4, 40, lang=["en"] * 1_000)
    scored.backfill(1, 7)
    assert passes(scored, 13)
    assert f"where lang is de after {day(7)}" in withheld(scored, 14, "absent")


def test_a_pickled_night_still_gives_the_pools_decision(passed, monkeypatch):
    nights, conclude = [], NightResult.conclude
    monkeypatch.setattr(NightResult, "conclude", lambda night, *run: nights.append(night) or conclude(night, *run))
    passed.nightly(7)
    copied = pickle.loads(pickle.dumps(nights[-1]))
    assert copied.verdict == nights[-1].verdict and copied.verdict.startswith("Ship it. ") and copied.passed
