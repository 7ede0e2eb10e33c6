"""Past the memory budget the samples are split into shards, and past a span they are tallied. Neither shows."""

import json
import shutil
import unicodedata
import uuid
from collections import Counter
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import discordant
from command import refusal, run
from contest import Contest, assert_same_tables
from discordant.stats import arrays, groups
from discordant.tasks.align import ids as id_rules
from discordant.tasks.align import match
from every_metric import ORACLES, simulate
from nights import Project

SMALL = {"memory_gb": 1.5e-5, "workers": 1}  # about 60 rows of an id and a label in a shard
ROWS = 300


def save(folder, tables, labels=None):
    (folder / "models").mkdir()
    for name, table in tables.items():
        table.write_parquet(folder / "models" / f"{name}.parquet")
    if labels is not None:
        labels.write_parquet(folder / "labels.parquet")


def compare(folder, work, **settings):
    labels = folder / "labels.parquet"
    settings = {"resamples": 19, "work_dir": folder / work} | settings
    return discordant.compare(folder / "models", labels if labels.exists() else None, **settings)


def kinds(work):
    return Counter(entry.name.partition("-")[0] for entry in work.iterdir())


def assert_same_in_shards(folder, **settings):
    whole, sharded = compare(folder, "whole", **settings), compare(folder, "sharded", **settings, **SMALL)
    assert not kinds(folder / "whole")["partition"] and kinds(folder / "sharded")["match_shard"] >= 4
    assert_same_tables(whole.tables, sharded.tables)
    assert whole.run | {"settings": None} == sharded.run | {"settings": None}
    return sharded


def assert_same_refusal(folder, expected, **settings):
    with pytest.raises(discordant.InputError, match=expected) as whole:
        compare(folder, "whole", **settings)
    with pytest.raises(discordant.InputError) as sharded:
        compare(folder, "sharded", **settings, **SMALL)
    assert str(sharded.value) == str(whole.value) and kinds(folder / "sharded")["partition"]


def contest(ids):
    """Three models' tables, each shuffled, and the labels."""
    data = Contest.simulate({"a": 0.8, "b": 0.7, "c": 0.6}, len(ids))
    tables = {
        name: pl.DataFrame({"id": ids, "prediction": own}).sample(fraction=1, shuffle=True, seed=seed)
        for seed, (name, own) in enumerate(data.models.items())
    }
    return data, tables, pl.DataFrame({"id": ids, "label": data.truth})


def numbered(form="s{:04}"):
    return [form.format(row) for row in range(ROWS)]


def own_metrics(data):
    return data.settings | {"metric": [name for name in data.settings["metric"] if name not in ("cost", "geometric")]}


@pytest.mark.parametrize("family", ORACLES)
def test_every_metric_gives_the_same_tables_and_record(tmp_path, family):
    data = simulate(family)
    lacking = data.tables["poor"].filter(~pl.col("id").is_between(pl.lit("s020"), pl.lit("s139")))
    save(tmp_path, data.tables | {"poor": lacking}, data.labels)
    settings = own_metrics(data) | {"slice": "part", "cluster": "user", "weight": "amount", "carry": "user"}
    assert_same_in_shards(tmp_path, **settings, missing="drop")


IDS = {
    "skewed": [f"{'a' * 40}{row}" if row % 20 else chr(0x4E00 + row) for row in range(ROWS)],
    "integers": list(range(ROWS)),
    "times": [f"2026-03-{1 + row // 24:02}T{row % 24:02}:00:00Z" for row in range(ROWS)],
    "accents": [unicodedata.normalize("NFD", f"{'aéez'[row % 4]}{row}") for row in range(ROWS)],
    "uuids": [str(uuid.uuid5(uuid.NAMESPACE_OID, str(row))) for row in range(ROWS)],
}
RESPELLED = {
    "skewed": " " + pl.col("id"),
    "integers": pl.col("id").cast(pl.Float64),
    "times": pl.col("id").str.replace("T", " ").str.replace("Z", "+00:00"),
    "accents": pl.col("id").str.normalize("NFC"),
    "uuids": pl.col("id").str.replace_all("-", ""),
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_of_any_kind_meet_however_a_file_spells_them(tmp_path, kind):
    data, tables, labels = contest(IDS[kind])
    save(tmp_path, tables | {"b": tables["b"].with_columns(id=RESPELLED[kind])}, labels)
    board = assert_same_in_shards(tmp_path, metric="accuracy").leaderboard
    assert dict(board.select("model", "estimate").rows()) == {name: data.right(name).mean() for name in tables}


def test_skewed_ids_give_even_shards(tmp_path):
    save(tmp_path, *contest(IDS["skewed"])[1:])
    compare(tmp_path, "work", **SMALL, metric="accuracy")
    sizes = [len(pl.read_parquet(entry / "*.parquet")) for entry in (tmp_path / "work").glob("index_shard-*")]
    assert sum(sizes) == ROWS and sorted(sizes)[1] == max(sizes) < ROWS / 3


def test_a_models_ids_are_written_only_if_some_row_needs_them(tmp_path):
    _, tables, labels = contest(numbered("sample-{:04}"))
    stray = pl.when(id="sample-0007").then(pl.lit("sample-0007x")).otherwise("id")
    save(tmp_path, tables | {"b": tables["b"][9:], "c": tables["c"].with_columns(id=stray)}, labels)
    assert_same_in_shards(tmp_path, missing="wrong", metric="accuracy")
    written = [
        json.loads(file.read_bytes().partition(b"\n")[2]) for file in tmp_path.glob("sharded/partition-*/*.json")
    ]
    with_ids = [batch for entry in written for batch in entry["facts"] if "id" in batch["arrays"]]
    assert sum(sum(batch["rows"]) for batch in with_ids) == 2 * ROWS  # those of the labels, and of c


def test_ids_that_lie_elsewhere_get_shards_of_their_own(tmp_path, monkeypatch):
    _, tables, labels = contest(numbered())
    moved = pl.when(pl.col("id") < "s0010").then("id").otherwise("z" + pl.col("id"))
    save(tmp_path, tables | {"c": tables["c"].with_columns(id=moved)}, labels)
    longest = []
    monkeypatch.setattr(match, "checksum", lambda keys: longest.append(len(keys)) or id_rules.checksum(keys))
    compare(tmp_path, "work", **SMALL, missing="wrong", metric="accuracy")
    assert max(longest) < ROWS / 2


@pytest.mark.parametrize("layout", ["long", "wide", "parts", "position", "no labels"])
def test_every_layout(tmp_path, layout):
    _, tables, labels = contest(numbered())
    settings = {"metric": ["accuracy", "macro_f1"]}
    if layout == "long":
        tables = {"all": pl.concat(table.with_columns(model=pl.lit(name)) for name, table in tables.items())}
    elif layout == "wide":
        tables = {"all": labels.select("id", **{name: own.sort("id")["prediction"] for name, own in tables.items()})}
    elif layout == "position":
        tables, labels = {name: own.sort("id").drop("id") for name, own in tables.items()}, labels.drop("id")
        settings["align"] = "position"
    elif layout == "no labels":  # each lacks other samples, and gives an answer of its own in just one shard
        odd = {
            name: pl.when(id=f"s0{100 * at + 50:03}").then(7 + at).otherwise("prediction")
            for at, name in enumerate("cab")
        }
        tables = {
            name: own.join(labels, on="id").with_columns(prediction=odd[name])[5:] for name, own in tables.items()
        }
        labels, settings["missing"] = None, "wrong"
    save(tmp_path, {} if layout == "parts" else tables, labels)
    for name, table in tables.items() if layout == "parts" else ():
        (tmp_path / "models" / name).mkdir()
        for number, part in enumerate(table.iter_slices(110)):
            part.write_parquet(tmp_path / "models" / name / f"part-{number}.parquet")
    assert len(assert_same_in_shards(tmp_path, **settings).leaderboard) == 6


def changed(table, **columns):
    """In every seventh row, and so in every shard."""
    some = pl.col("id").str.slice(1).cast(int) % 7 == 3
    return table.with_columns(**{name: pl.when(some).then(new).otherwise(name) for name, new in columns.items()})


FAULTS = {
    "43 ids on more than one row": lambda table: changed(table, id=pl.col("id").sort_by("id").shift(1)),
    "43 rows without an id": lambda table: changed(table, id=pl.lit(" ")),
    "spells 300 ids differently": lambda table: table.with_columns(pl.col("id").str.to_uppercase()),
    "shares no id": lambda table: table.with_columns(id="other-" + pl.col("id")),
    "lacks 43 of the": lambda table: changed(table, id=None).drop_nulls(),
}


@pytest.mark.parametrize("culprit", ["labels", "b"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_ids_is_told_of_all_shards(tmp_path, fault, culprit):
    _, tables, labels = contest(numbered())
    if culprit == "labels" and fault != "lacks 43 of the":
        labels = FAULTS[fault](labels)
    else:
        tables["b"] = FAULTS[fault](tables["b"].sort("id"))
    save(tmp_path, tables, labels)
    assert_same_refusal(tmp_path, fault)


def test_a_row_among_part_files_is_numbered_through_them(tmp_path):
    _, tables, labels = contest(numbered())
    faulty = tables.pop("b").with_columns(id=pl.when(pl.int_range(ROWS) != 204).then("id"))
    save(tmp_path, tables, labels)
    (tmp_path / "models" / "b").mkdir()
    for number, part in enumerate(faulty.iter_slices(100)):
        part.write_parquet(tmp_path / "models" / "b" / f"part-{number}.parquet")
    assert_same_refusal(tmp_path, r"1 row without an id \(data rows 205, counted through all its files\)")


def test_many_ids_of_another_spelling_are_judged_by_a_part(tmp_path, monkeypatch):
    monkeypatch.setattr(id_rules, "MOST_LOOKED_OVER", 100)
    _, tables, labels = contest(numbered())
    save(tmp_path, tables | {"b": FAULTS["spells 300 ids differently"](tables["b"])}, labels)
    assert_same_refusal(tmp_path, "spells many ids differently")


def test_faults_in_the_values_are_told_of_all_shards(tmp_path):
    _, tables, labels = contest(numbered())
    tables = {name: own.join(labels, on="id") for name, own in tables.items()}
    cases = {
        "differs from .* on 43 ids": (tables | {"c": changed(tables["c"], label=pl.col("label") + 1)}, None, {}),
        "no truth for 43 samples": (tables, changed(labels, label=None), {}),
        '"Total", which looks like a summary': (tables, labels.vstack(labels[:1].with_columns(id=pl.lit("Total"))), {}),
        "43 values that can't be read": (tables, changed(labels, label=pl.lit("?")), {"metric": "mae"}),
    }
    for number, (expected, (own, truth, settings)) in enumerate(cases.items()):
        (folder := tmp_path / str(number)).mkdir()
        save(folder, own, truth)
        assert_same_refusal(folder, expected, **settings)


def test_a_comma_is_judged_by_the_whole_column(tmp_path):
    """Alone, the first shards' "1,250" could be a thousand. With a point in the last, it is still unclear."""
    scores = pl.DataFrame({"id": numbered(), "score": ["1,250"] * (ROWS - 1) + ["0,5"]})
    save(tmp_path, {"a": scores, "b": scores.with_columns(score=pl.int_range(ROWS))})
    estimate = assert_same_in_shards(tmp_path).leaderboard.filter(model="a")["estimate"].item()
    assert estimate == pytest.approx((1.25 * (ROWS - 1) + 0.5) / ROWS)
    scores.with_columns(score=pl.Series(["0,5"] * (ROWS - 1) + ["0.5"])).write_parquet(tmp_path / "models/a.parquet")
    assert_same_refusal(tmp_path, "decimals or thousands")


def test_a_stored_night_has_the_same_digests_and_serves_as_a_baseline(tmp_path):
    nights = []
    for name, running in (("whole", {}), ("sharded", SMALL)):
        project = Project(tmp_path / name, baseline="@previous", work_dir="work", **running).add(1, m=20).add(2, m=24)
        assert [project.nightly(number).code for number in (1, 2)] == [0, 0]
        tables = {table: project.table(2, table) for table in ("outcomes", "gate", "pairs")}
        nights.append((tables, project.record(2)))
    assert kinds(tmp_path / "sharded" / "work")["match_shard"] >= 9
    (whole, record), (sharded, same) = nights
    assert_same_tables(whole, sharded)
    assert record["data"] == same["data"] and record["night"] == same["night"]


def test_an_interrupted_run_resumes_by_shard(tmp_path, monkeypatch):
    save(tmp_path, *contest(numbered())[1:])
    matched = []

    def sorted_by(keys, *codes):
        matched.append(len(keys))
        if len(matched) == 5:
            raise KeyboardInterrupt
        return arrays.sorted_by(keys, *codes)

    monkeypatch.setattr(match, "sorted_by", sorted_by)
    with pytest.raises(KeyboardInterrupt):
        compare(tmp_path, "work", **SMALL)
    resumed = compare(tmp_path, "work", **SMALL)
    assert sum(matched) - matched[4] == 3 * ROWS
    assert_same_tables(resumed.tables, compare(tmp_path, "whole").tables)


def test_too_little_disk_is_said_before_anything_is_split(tmp_path, monkeypatch):
    arguments = Contest.simulate({"a": 0.8, "b": 0.7}).save(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5_000))
    command = ["compare", *arguments, "--direct", "--resamples", 19, "--work-dir", tmp_path / "work", "--json"]
    outcome = run(*command, "--out", tmp_path / "out", "--memory-gb", 2e-5)
    assert outcome.code == 1 and "GB of disk" in outcome.err and "--work-dir" in outcome.err
    assert "Traceback" not in outcome.err and not kinds(tmp_path / "work")["partition"]
    assert json.loads(run(*command, "--out", tmp_path / "out").out)
    assert "memory" in refusal(*command, "--memory-gb", 0)


def assert_close(first, second):
    assert first.tables.keys() == second.tables.keys() and first.warnings == second.warnings
    for name, table in first.tables.items():
        assert_frame_equal(table, second.tables[name], rel_tol=1e-7, abs_tol=1e-9)


@pytest.mark.parametrize("family", ORACLES)
@pytest.mark.parametrize(
    "settings",
    [
        {"slice": ["user", "amount"], "bins": 2, "no_cluster": True},  # only the first span is searched for a cluster
        {"weight": "amount", "cluster": "user", "average_over": "part"},
    ],
    ids=["slices", "weights, clusters and tasks"],
)
def test_tallies_of_spans_give_what_one_pass_does(family, settings, monkeypatch):
    data = simulate(family)
    settings = settings | {"resamples": 19, "interval": "bootstrap", "max_examples": 30}
    at_once = data.compare(**settings)
    monkeypatch.setattr(arrays, "SPAN", 70)
    assert_close(data.compare(**settings), at_once)


def test_a_judged_suite_in_shards_and_spans(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"id": np.arange(ROWS) % 100, "task": np.repeat(["x", "y", "z"], 100)})
    tables = {}
    for name, length in (("a", ROWS), ("b", ROWS), ("c", 200)):
        gold = rng.normal(1e3, 1, ROWS)
        judged = rows.with_columns(
            score=gold + rng.normal(0, 1, ROWS), gold=np.where(rng.random(ROWS) < 0.4, gold, np.nan)
        )
        tables[name] = judged[:length]
    save(tmp_path, tables)
    settings = {"benchmark": "task", "score_column": "score", "gold_column": "gold"}
    at_once = assert_same_in_shards(tmp_path, **settings)
    monkeypatch.setattr(arrays, "SPAN", 70)
    assert_close(compare(tmp_path, "spans", **settings), at_once)
    assert kinds(tmp_path / "spans")["tally_span"] > 10


def test_groups_are_even_past_one_deal(monkeypatch):
    monkeypatch.setattr(groups, "PERIOD", 64)
    dealt = np.concatenate(
        list(groups.assign_groups_in_parts(210, 0, 8, [slice(0, 50), slice(50, 200), slice(200, 210)]))
    )
    assert np.array_equal(dealt[:64], groups.assign_random_groups(64, 0, 8)) and np.ptp(np.bincount(dealt)) == 1
    assert np.array_equal(dealt, groups.assign_groups_in_parts(210, 0, 8, [slice(0, 210)])[0])


@pytest.mark.parametrize("form", ["s{:04}", "é{}"], ids=["of one length", "of several"])
def test_ids_in_many_batches_give_the_same(tmp_path, monkeypatch, form):
    _, tables, labels = contest(numbered(form))
    save(tmp_path, tables, labels.sample(fraction=1, shuffle=True, seed=0))
    few = compare(tmp_path, "few")
    monkeypatch.setattr("discordant.tasks.align.partition.ROWS_AT_ONCE", 70)
    monkeypatch.setattr("discordant.tasks.align.shards.BATCH", 70)
    monkeypatch.setattr("discordant.stats.arrays.BATCH", 70)
    many = assert_same_in_shards(tmp_path)
    assert_same_tables(few.tables, many.tables)
    assert few.run["data"] == many.run["data"]
