"""Fresh samples each night, pooled."""

import json
import math
import re
import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_score, roc_auc_score

import discordant
from command import refusal
from nights import SAMPLES, Traffic, day, statuses


@pytest.fixture
def traffic(tmp_path):
    return Traffic(tmp_path)


def test_inconclusive_nights_add_up_to_a_pass(traffic):
    codes = [traffic.add(1).nightly(1).code]
    opening = traffic.history().splitlines()[2]
    needed = int(re.match(r"\*\*Don't ship yet.\*\* 1 night is too few .* about (\d+) more nights", opening)[1])
    codes += [traffic.add(number).nightly(number).code for number in range(2, needed + 3)]
    decided = codes.index(0) + 1
    assert codes == sorted(codes, reverse=True) and decided in (needed, needed + 1) and decided >= 7
    assert re.match(rf"\*\*Ship it.\*\* .* decided on {day(decided)}", traffic.history().splitlines()[2])
    assert {traffic.record(number)["night"]["verdict"] for number in range(1, needed + 3)} == {"inconclusive"}
    assert "TEST SET" not in traffic.history() and (traffic.store / "figures/cumulative-1.svg").exists()

    last, nights = traffic.cumulative().row(-1, named=True), needed + 2
    errors = math.sqrt((1 + 1 / nights) * math.log((1 + nights) / 0.1**2))  # Robbins' boundary
    half = errors * math.sqrt(32 * nights) / (SAMPLES * nights)
    assert (last["baseline"], last["n"], last["difference"]) == ("production", SAMPLES * nights, 0)
    assert (last["ci_low"], last["ci_high"]) == pytest.approx((-half, half), rel=0.02)

    # Long good evidence hides no sudden break. A night that is only a little beyond the margin is a fall, and no fail.
    outcome = traffic.add(20, lost=38).nightly(20, "--on-inconclusive", "pass")
    assert outcome.code == 4 and "5.5 points worse on accuracy for the last night" in outcome.out
    assert traffic.table(20, "gate").select("verdict", pl.col("ci_high") < -0.02).row(0) == ("inconclusive", True)
    assert traffic.add(20, lost=60).nightly(20, "--on-inconclusive", "pass").code == 3
    assert traffic.cumulative()["ci_high"][-1] > -0.02 and f"fails on the night of {day(20)} alone" in traffic.history()


def test_a_small_loss_adds_up_to_a_fail(traffic):
    codes = [traffic.add(number, lost=34).nightly(number).code for number in range(1, 7)]
    assert codes[:3] == [4] * 3 and codes[-1] == 3 and traffic.record(6)["night"]["verdict"] == "inconclusive"
    assert re.match(rf"\*\*Don't ship.\*\* .* decided on {day(codes.index(3) + 1)}", traffic.history().splitlines()[2])
    assert "No regression" not in traffic.history()


def pooled(traffic, name):
    return pl.read_parquet(traffic.folder / name)


def test_every_metric_and_gated_slice_is_computed_on_the_pooled_samples(traffic):
    traffic.set(metric=["accuracy", "macro_f1"], margin=["accuracy=0.02", "macro_f1=0.03"], gate_slice="part=1")
    traffic.add(1, lost=41, won=7).add(2, lost=2, won=50).backfill(1, 2)
    labels = pooled(traffic, "labels/*")
    rows = traffic.cumulative().filter(pl.col("date").dt.day() == 2)
    assert len(rows) == 4
    for part, where in (None, pl.lit(True)), ("1", pl.col("part") == 1):
        joined = [pooled(traffic, f"runs/*/{m}.parquet").join(labels, on="id") for m in ("shadow", "production")]
        new, old = (f1_score(*table.filter(where).select("label", "prediction"), average="macro") for table in joined)
        row = rows.filter(pl.col("slice").eq_missing(part), metric="macro_f1")
        assert row["difference"].item() == pytest.approx(new - old)


def test_a_loss_is_pooled_in_its_own_direction(traffic):
    traffic.set(metric=None, labels=None, score_column="seconds", lower_is_better="seconds", margin=0.1)
    rng = np.random.default_rng(0)
    for number in range(1, 8):
        ids = [f"{number}-{row}" for row in range(50)]
        models = {"production": 2, "quick": 1.5, "slow": 3}
        tables = {
            name: pl.DataFrame({"id": ids, "seconds": rng.normal(mean, 0.3, 50)}) for name, mean in models.items()
        }
        super(Traffic, traffic).add(number, **tables).nightly(number)
    quick, slow = traffic.cumulative().tail(2).iter_rows(named=True)
    assert (quick["verdict"], slow["verdict"]) == ("pass", "fail") and quick["ci_low"] < -0.5 < quick["ci_high"] < 0


def test_a_user_who_comes_back_stays_one_cluster(traffic):
    """The same users fare the same each night, so more nights tell nothing new."""
    traffic.set(cluster="desk")
    for number in range(1, 8):
        traffic.add(number, lost=40, won=40)
    traffic.backfill(1, 7)
    tables = {model: pooled(traffic, f"runs/*/{model}.parquet") for model in ("shadow", "production")}
    options = {"baseline": "production", "margin": 0.02, "metric": "accuracy", "resamples": 99}
    fixed = discordant.compare(tables, pooled(traffic, "labels/*"), cluster="desk", **options).gate
    widths = traffic.cumulative().select(pl.col("ci_high") - pl.col("ci_low")).to_series()
    assert widths[-1] > 1.5 * (fixed["ci_high"] - fixed["ci_low"]).item()
    assert traffic.backfill(1, 7, "--cluster", "id").code == 0
    assert traffic.cumulative().select(pl.col("ci_high") - pl.col("ci_low")).item(-1, 0) < widths[-1] / 2


def test_no_sample_counts_twice_and_each_way_out_works(traffic):
    traffic.add(1).add(2, prefix=1, lost=17).add(3)
    outcome = traffic.backfill(1, 3)
    assert statuses(outcome)[3] == "stored: new" and not traffic.night(2).exists()
    assert outcome.code == 2 and f"400 samples of the night of {day(2)}" in outcome.err
    assert traffic.cumulative()["n"].to_list() == [400, 800]
    since = re.search(r"set since = (\S+)\.", outcome.err)[1]
    assert traffic.backfill(1, 3, "--since", since).code == 0
    assert traffic.cumulative().select(pl.col("date").dt.day(), "n").rows() == [(2, 400), (3, 800)]
    outcome = traffic.nightly(3)  # without since, the two nights are in the store together
    assert outcome.code == 2 and "would count twice" in outcome.err and "would count twice" in traffic.history()
    traffic.set(accumulate=None)
    assert traffic.backfill(1, 3).code == 0 and not (traffic.store / "cumulative.parquet").exists()

    for file in [*traffic.folder.glob("runs/*/*"), *traffic.folder.glob("labels/*")]:
        pl.read_parquet(file).with_columns(day=pl.lit(re.search(r"2026-03-\d\d", str(file))[0])).write_parquet(file)
    traffic.set(accumulate=True, id_column=["day", "id"])
    shutil.rmtree(traffic.store)
    assert traffic.backfill(1, 3).code == 0 and traffic.cumulative()["n"][-1] == 1_200


def test_each_candidate_has_its_own_nights(traffic):
    traffic.add(1).add(2).add(2, name="late").add(3, name="late").backfill(1, 3)
    rows = traffic.cumulative().select(pl.col("date").dt.day(), "model", "nights").sort("date", "model").rows()
    assert rows == [(1, "shadow", 1), (2, "late", 1), (2, "shadow", 2), (3, "late", 2)]


def test_the_pool_needs_no_old_inputs_and_no_order(traffic):
    for number in 1, 2, 3:
        traffic.add(number, lost=14 + number)
    traffic.backfill(1, 3)
    in_order = traffic.contents()
    shutil.rmtree(traffic.store.parent)
    for number in 3, 1, 2:
        traffic.nightly(number)
        shutil.rmtree(traffic.folder / "runs" / day(number))
    assert traffic.contents() == in_order


def test_a_column_that_older_nights_lack_is_named_and_a_backfill_mends_it(traffic):
    traffic.add(1).add(2).nightly(1)
    traffic.set(cluster="desk")
    outcome = traffic.nightly(2)
    assert outcome.code == 2 and "desk" in outcome.err and "Backfill" in outcome.err
    assert traffic.backfill(1, 2).code == 0 and len(traffic.cumulative()) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"margin": None}, "needs a baseline and a margin"),
        ({"baseline": "@previous"}, "a baseline of the same night"),
        ({"accumulate": None, "since": day(1)}, "needs accumulate"),
        ({"since": "March"}, "not a date"),
        ({"min_label_coverage": 0.5}, "needs revisit_days"),
    ],
)
def test_refusals(traffic, settings, message):
    traffic.set(**settings)
    assert message in refusal("nightly", traffic.config, "--date", day(1), "--direct")


def test_the_history_is_a_page_too_and_json_has_the_pools_verdict(traffic):
    for number in 1, 3, 5, 7:
        answer = json.loads(traffic.add(number, lost=2, won=60).nightly(number, "--format", "html", "--json").out)
        assert answer["night_verdict"] == "pass"
        assert answer["verdict"] == answer["outcome"] == ("pass" if number == 7 else "inconclusive")
    assert answer["decisions"][0]["date"] == day(7)
    page = (traffic.store / "history.html").read_text()
    assert f"decided on {day(7)}" in page and "<svg" in page
    traffic.nightly(7)
    assert not (traffic.store / "history.html").exists()


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "log_loss", "mae"])
def test_other_kinds_of_metric_pool_with_weights_as_compare_would_on_all_samples(traffic, metric):
    options = {"metric": metric, "weight": "weight", "margin": 0.05}
    if metric != "mae":
        options |= {"probability_column": "prediction", "positive": "1"}
    traffic.set(labels=None, **options)
    rng = np.random.default_rng(0)
    for number in 1, 3, 5, 7:
        truth = rng.integers(2, size=300)
        shared = {"id": [f"{number}-{row}" for row in range(300)], "label": truth, "weight": rng.uniform(1, 3, 300)}
        tables = {
            model: pl.DataFrame(shared | {"prediction": 0.3 * truth + rng.uniform(0.01, 0.69, 300)})
            for model in ("production", "shadow")
        }
        assert super(Traffic, traffic).add(number, **tables).nightly(number).code in (0, 4)
    tables = {model: pooled(traffic, f"runs/*/{model}.parquet") for model in ("shadow", "production")}
    fixed = discordant.compare(tables, baseline="production", resamples=99, **options).gate.row(0, named=True)
    last = traffic.cumulative().row(-1, named=True)
    assert last["difference"] == pytest.approx(fixed["difference"]) and last["n"] == 1_200
    assert last["ci_low"] < fixed["ci_low"] and last["ci_high"] > fixed["ci_high"]


OWN_METRIC = """
from discordant.stats.metrics.custom import Metric

share = Metric("share", lambda clicks, n_samples: clicks / n_samples)
"""


def tagged(rng, ids):
    return {"id": ids, "label": rng.choice(["a|b", "a", "c|b", ""], 200), "prediction": rng.choice(["a", "b|c"], 200)}


def counted_words(rng, ids):
    return {"id": ids, "errors": rng.integers(4, size=200), "words": np.arange(200) % 7 + 5}


def attempted(rng, ids):
    return {"id": ids * 3, "attempt": np.repeat([1, 2, 3], 200), "score": rng.integers(2, size=600)}


def repeated(rng, ids):
    return {"id": ids * 2, "seed": np.repeat([1, 2], 200), "score": rng.random(400)}


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (tagged, {"metric": "micro_f1", "label_separator": "|"}),
        (counted_words, {"metric": "wer", "ratio": ["wer=errors/words"]}),
        (attempted, {"metric": "pass@2", "attempt_column": "attempt", "score_column": "score"}),
        (repeated, {"metric": "score", "run_column": "seed", "score_column": "score"}),
    ],
)
def test_tags_ratios_attempts_and_runs_pool_too(traffic, make, options):
    traffic.set(labels=None, **options)
    for number in 1, 2:
        ids, rng = [f"{number}-{row}" for row in range(200)], np.random.default_rng(number)
        old, new = pl.DataFrame(make(rng, ids)), pl.DataFrame(make(rng, ids))
        new = new.with_columns(old.select(pl.selectors.by_name("label", require_all=False)))
        assert super(Traffic, traffic).add(number, production=old, shadow=pl.DataFrame(new)).nightly(number).code != 2
    tables = {model: pooled(traffic, f"runs/*/{model}.parquet") for model in ("shadow", "production")}
    fixed = discordant.compare(tables, baseline="production", margin=0.02, resamples=99, **options).gate
    assert traffic.cumulative()["difference"][-1] == pytest.approx(fixed["difference"].item())


def test_a_users_own_metric_is_pooled_and_its_new_definition_redoes_the_nights(traffic):
    traffic.set(metric="mine:share", labels=None, higher_is_better="share")
    (traffic.folder / "mine.py").write_text(OWN_METRIC)
    for number in 1, 2:
        table = pl.DataFrame({"id": [f"{number}-{row}" for row in range(100)], "clicks": np.arange(100) % 5})
        super(Traffic, traffic).add(number, production=table, shadow=table.with_columns(pl.col("clicks") * number))
    assert traffic.backfill(1, 2).code == 0
    assert traffic.cumulative()["difference"].to_list() == pytest.approx([0, 1])
    (traffic.folder / "mine.py").write_text(OWN_METRIC.replace(": clicks", ": 3 * clicks"))
    assert set(statuses(traffic.backfill(1, 2)).values()) == {"stored: inputs changed"}
    assert traffic.cumulative()["difference"].to_list() == pytest.approx([0, 3])


def test_a_pass_says_what_it_does_not_cover(traffic):
    for number in 1, 2, 3, 4, 6, 7:
        traffic.add(number, lost=0, won=90)
    said, outcome = traffic.backfill(1, 6).out, traffic.nightly(7)
    assert outcome.code == 0 and "Warning" not in said + outcome.out + traffic.history()
    assert all(f"It doesn't cover {day(5)};" in text for text in (outcome.out, traffic.history()))


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        ([0, 1], {"metric": "precision"}),
        (["ham", "spam"], {"metric": "precision", "positive": "spam"}),
        ([False, True], {"metric": "roc_auc"}),
        ([0, 1], {"metric": "accuracy", "threshold": 0.5}),
    ],
)
def test_a_night_without_positives_is_pooled_with_its_false_alarms(traffic, names, settings):
    traffic.set(**settings)
    rng, names, truths, scores = np.random.default_rng(0), np.array(names), [], {"shadow": [], "production": []}
    for number, share in enumerate((0, 0.3, 0), 1):
        traffic.add(number)
        ids = [f"{number}-{row}" for row in range(300)]
        truths.append(rng.random(300) < share)
        (labels,) = traffic.folder.glob(f"labels/{day(number)}*")
        pl.DataFrame({"id": ids, "label": names[truths[-1] * 1]}).write_parquet(labels)
        for model, noise in ("shadow", 0.7), ("production", 0.55):
            scores[model].append(0.3 * truths[-1] + noise * rng.random(300))
            values = {"prediction": names[(scores[model][-1] >= 0.5) * 1]}
            if settings["metric"] != "precision":
                values = {"probability": scores[model][-1]}
            pl.DataFrame({"id": ids} | values).write_parquet(traffic.folder / f"runs/{day(number)}/{model}.parquet")
    assert traffic.backfill(1, 3).code == 0
    truth, (new, old) = np.concatenate(truths), map(np.concatenate, scores.values())
    oracle = {"precision": precision_score, "accuracy": accuracy_score}.get(settings["metric"])
    new, old = (oracle(truth, own >= 0.5) if oracle else roc_auc_score(truth, own) for own in (new, old))
    assert traffic.cumulative().select("n", "difference").row(-1) == (900, pytest.approx(new - old))
    assert not re.search(r"\d{3}\.\d points", traffic.history())
