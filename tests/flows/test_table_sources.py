"""Hive folders, lakehouses, databases, `--where` and `time_column` give what the same rows give in a plain file."""

import datetime as dt
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import psycopg
import pyarrow.dataset
import pytest
from deltalake import DeltaTable
from pyiceberg.catalog.sql import SqlCatalog

import discordant
from command import refusal, run
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.location import Location
from discordant.tasks.read import selection
from discordant.tasks.read.discover import discover
from discordant.tasks.read.sources import database
from discordant.tasks.read.table import Day
from nights import Project, statuses
from postgres import PASSWORD, postgres_url  # noqa: F401

QUICK = {"metric": "accuracy", "resamples": 19, "explain": False}
FLAGS = ["--direct", "--out", "out", "--resamples", "19", "--no-explain"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(start=0, count=60, **right):
    """Each model is right on its first so many samples. The first third of those lie in the EU."""
    return pl.DataFrame(
        {"id": start + n, "model": model, "region": "eu" if n < count / 3 else "us", "label": n % 2}
        | {"prediction": (n + (n >= good)) % 2}
        for model, good in (right or {"a": 54, "b": 15}).items()
        for n in range(count)
    )


WHOLE, IN_EU = {"a": 0.9, "b": 0.25}, {"a": 1, "b": 0.75}


def compare(*inputs, **settings):
    return discordant.compare(*inputs, **QUICK | settings)


def estimates(*inputs, **settings):
    return pytest.approx(dict(compare(*inputs, **settings).leaderboard["model", "estimate"].rows()))


def hive(table, *keys, folder="preds", format="parquet"):
    pyarrow.dataset.write_dataset(
        table.to_arrow(), folder, format=format, partitioning=list(keys), partitioning_flavor="hive"
    )
    return folder


def selected(path, where=None, day=None, **settings):
    reading = ReadOptions(where=where, **settings)
    [source], _ = discover([path], reading=reading, day=day)
    entry = selection.select_rows(work := WorkFolder(), source, reading)
    assert work.folder.is_dir()
    column = f"c{entry.facts.columns.index('id')}"
    return sorted(map(int, entry.table().collect()[column])) if entry.facts.kept else []


# Hive folders


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("keys", ["dt model region", "region model", "region", "model label region"])
def test_folders_are_columns(keys, format):
    hive(rows().with_columns(dt=pl.lit("2026-03-01")), *keys.split(), format=format)
    if keys != "model label region":  # a slice is of the samples, whatever their file
        slices = compare("preds", slice="region").tables["slices"].filter(slice="eu")
        assert slices["n"].to_list() == [20] and abs(slices["difference"].item()) == pytest.approx(0.25)
    assert estimates("preds") == WHOLE
    assert estimates("preds", where="region = 'eu'") == IN_EU


def test_folders_of_the_same_samples_name_models_or_runs():
    hive(rows().rename({"model": "variant"}), "variant", "region")
    assert estimates("preds") == WHOLE
    seeds = pl.concat([rows().with_columns(seed=1), rows(a=6, b=45).with_columns(seed=2)])
    assert estimates(hive(seeds, "model", "seed", folder="seeds"), run_column="seed") == {"a": 0.5, "b": 0.5}


def test_runs_on_the_same_samples_stay_apart_whatever_the_order_of_their_parts():
    for model, starts in (("a", (0, 30)), ("b", (30, 0))):
        Path(f"preds/variant={model}").mkdir(parents=True)
        for number, start in enumerate(starts):
            rows().filter(model=model).drop("model")[start : start + 30].write_csv(
                f"preds/variant={model}/part-{number}.csv"
            )
    assert estimates("preds") == WHOLE


def test_a_folder_is_no_model_of_a_wide_table_and_one_above_it_names_none():
    wide = rows().pivot("model", values="prediction")
    assert estimates(hive(wide, "region", folder="model=x/user=me/run-id=3/a=b=c/d=")) == WHOLE
    assert estimates("model=x/user=me", where="region = 'eu'") == IN_EU


def test_a_folders_value_is_text_as_written():
    values = pl.col("region").replace({"eu": "007", "us": None})
    hive(rows().with_columns(values), "model", "region")
    for where in (None, "id >= 0"):
        assert set(compare("preds", slice="region", where=where).tables["slices"]["slice"]) == {"007", "(empty)"}


def test_a_night_opens_no_other_days_folders():
    hive(two_days().filter(model="a"), "day")
    Path("preds/day=2026-03-02/part-0.parquet").write_bytes(b"damaged")
    assert selected("preds", "region = 'eu'", Day("2026-03-01", "day", "UTC", None)) == list(range(20))


# --where

CELLS = pl.DataFrame(
    {
        "id": range(6),
        "size": [9, 10, 100, None, 2, 30],
        "limit": [10, 9, 20, 1, 10, 4],
        "share": [0.5, 10.0, 2.5, 1.0, None, 0.1],
        "version": ["1.1", "1.10", "2", "1.1", "2", "2"],
        "ok": [True, False, True, None, False, True],
        "date": [dt.date(2026, 3, day) for day in range(1, 7)],
        "my note": ["it's", "size", "a.b", "x", "y", "z"],
    }
)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_conditions_agree_with_duckdb_whatever_the_format(suffix):
    getattr(CELLS, f"write_{suffix.replace('jsonl', 'ndjson')}")(f"t.{suffix}")
    for where in [
        'size > "limit"',
        "SIZE >= 10 AND share > 1.5",
        "version = '1.10' OR size IN (2, 9)",
        "NOT ok",
        "share IN (0.1, 2.5) OR share BETWEEN 9.5 AND 1e2",
        "ok = true AND size IS NOT NULL",
        "date >= '2026-03-05'",
        "date BETWEEN DATE '2026-03-02' AND DATE '2026-03-03'",
        "\"my note\" IN ('it''s', 'size', 'a.b') -- size",
        "version LIKE '1.%' AND id % 2 = 1",
    ]:
        expected = duckdb.from_arrow(CELLS.to_arrow()).filter(where).order("id").pl()["id"].to_list()
        assert 0 < len(expected) < 6 and selected(f"t.{suffix}", where) == expected, where


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("region = ", "no SQL condition"),
        ("id = 1 region", "no SQL condition"),
        ("id > AVG(id)", "that row's own columns"),
        ("regoin = 'eu'", 'no column "regoin", which --where names. Did you mean "region"'),
        ("region > 1.5", 'holds "region" as text such as "eu"'),
        ("region", "doesn't fit|can't be applied"),
        ("id < TIMESTAMP '2026-03-01 12:00:00+02:00'", "in UTC"),
        ("region = 'asia'", "no row that meets --where"),
    ],
)
def test_bad_conditions(where, message):
    rows().write_csv("all.csv")
    with pytest.raises(InputError, match=message):
        compare("all.csv", where=where)


def test_a_condition_on_frames_on_the_labels_and_on_ratings():
    result = compare(rows(), where="region = 'eu'")
    assert "--where kept 40 of the 120 rows of the predictions." in result.warnings
    labels, answers = rows(a=0).select("id", "region", "label"), rows().drop("region", "label")
    assert estimates(answers, labels, where="region = 'eu'") == IN_EU
    ratings = rows().select("id", "region", rater="model", label="prediction")
    assert discordant.agreement(ratings, where="region = 'eu'", resamples=19).run["data"]["items"] == 20


def test_rows_of_events_are_picked_by_their_type():
    for model, good in (("a", 30), ("b", 20)):
        events = [{"totals": {"accuracy": good / 40}}]
        for n in range(40):
            events += [{"sample_id": n, "type": "start"}, {"sample_id": n, "type": "end", "data": {"ok": n < good}}]
        Path(f"{model}.jsonl").write_text("\n".join(map(json.dumps, events)))
    for where in ("type = 'end'", "data.ok IS NOT NULL"):
        assert estimates("*.jsonl", score_column="data.ok", metric=None, where=where) == {"a": 0.75, "b": 0.5}


def test_spaces_around_text_do_not_count():
    Path("t.csv").write_text("id,region\n0,eu\n1, eu \n2,us\n")
    assert selected("t.csv", "region = 'eu'") == [0, 1]


def test_a_condition_reads_decimal_commas_unless_they_could_mark_thousands(monkeypatch):
    Path("t.csv").write_text("id;share\n0;0,5\n1;10\n2;\n3;2,125\n4;-1,5\n")
    assert selected("t.csv", "share > 0.75") == [1, 3]
    assert selected("t.csv", "share = '0,5'") == [0]
    monkeypatch.setattr(selection, "ROWS_PEEKED", 2)
    for cells in (["1,250", "2,500"], ["0,5", "1.250"], ["0,5", "2", "1.250"]):
        pl.DataFrame({"id": range(len(cells)), "share": cells}).write_csv("t.csv", separator=";")
        with pytest.raises(InputError, match="--where"):
            selected("t.csv", "share > 0.75")


def test_a_time_in_a_condition_is_in_utc():
    times = pl.Series([dt.datetime(2026, 3, 1, hour, tzinfo=dt.UTC) for hour in range(4)])
    pl.DataFrame({"id": range(4), "at": times.dt.convert_time_zone("Asia/Tokyo")}).write_parquet("t.parquet")
    assert selected("t.parquet", "at >= TIMESTAMP '2026-03-01 02:00:00'") == [2, 3]


def test_parts_of_other_types_are_named_as_such():
    for number, kind in enumerate((pl.Int64, pl.String)):
        rows(100 * number).cast({"prediction": kind}).write_parquet(f"part-{number}.parquet")
    assert "the parts of . differ" in refusal("compare", ".", "--where", "id > 0", *FLAGS)


def test_selected_rows_go_through_shards():
    rows(count=3_000, a=2_700, b=750).write_delta("log")
    assert estimates("log", where="region = 'eu'", memory_gb=1e-4, work_dir="work") == IN_EU
    assert len(list(Path("work").glob("*shard*"))) > 2


def test_a_file_that_changes_in_place_is_read_again():
    for right, expected in ((15, 0.75), (10, 0.5)):
        rows(a=54, b=right).write_csv("all.csv")
        assert estimates("all.csv", where="region = 'eu'") == {"a": 1, "b": expected}


# Delta Lake and Iceberg


def delta(root):
    options = Location.of(root).storage_options() or None
    for batch in (rows(), rows(100, a=0, b=60)):
        batch.write_delta(root, mode="append", storage_options=options, delta_write_options={"partition_by": "region"})
    DeltaTable(root, storage_options=options).delete("id >= 100")
    return "2"


def iceberg(root):
    options = Location.of(root).storage_options()
    properties = {f"s3.{name[4:].replace('_url', '').replace('_', '-')}": value for name, value in options.items()}
    catalog = SqlCatalog("c", uri="sqlite://", **properties, **{"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"})
    catalog.create_namespace("ml")
    dead, live = (batch.to_arrow(compat_level=pl.CompatLevel.oldest()) for batch in (rows(100, a=0, b=60), rows()))
    table = catalog.create_table("ml.preds", live.schema, location=root)
    table.append(dead)
    table.overwrite(live)
    return str(table.current_snapshot().snapshot_id)


@pytest.mark.parametrize("write", [delta, iceberg])
@pytest.mark.parametrize("on_s3", [False, True])
def test_only_live_rows_count(request, write, on_s3, tmp_path):
    lake = request.getfixturevalue("s3_bucket").uri if on_s3 else str(tmp_path / "a lake")
    version = write(f"{lake}/preds")
    result = compare(f"{lake}/preds")
    assert dict(result.leaderboard["model", "estimate"].rows()) == pytest.approx(WHOLE)
    assert result.run["table_versions"] == {f"{lake}/preds": version}
    assert estimates(lake, where="region = 'eu'") == IN_EU


def test_other_days_are_not_downloaded(s3_bucket, monkeypatch):
    for file in Path(hive(two_days().filter(model="a"), "day")).rglob("*.parquet"):
        s3_bucket.put(file.as_posix(), file.read_bytes())
    with s3_bucket.behind_proxy(monkeypatch) as seen:
        assert selected(f"{s3_bucket.uri}/preds", day=Day("2026-03-01", "day", "UTC", None)) == list(range(60))
    assert {path[-25:-15] for method, path in seen if method == "GET" and path.endswith(".parquet")} == {
        "2026-03-01"
    }, seen


def test_an_iceberg_table_with_rival_commits_needs_its_metadata_file(tmp_path):
    iceberg(str(tmp_path / "preds"))
    _, first, last = sorted(Path("preds/metadata").glob("*.json"))
    assert estimates(first) == {"a": 0, "b": 1}
    first.rename(last.with_name(last.name[:6] + first.name[6:]))
    assert "only its catalog knows" in refusal("compare", "preds", *FLAGS)
    assert estimates(last) == WHOLE


@pytest.mark.parametrize(("write", "module"), [(delta, "deltalake"), (iceberg, "pyiceberg.table")])
def test_without_the_extra(write, module, monkeypatch, tmp_path):
    write(str(tmp_path / "preds"))
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{write.__name__}]"' in refusal("compare", "preds", *FLAGS)


# Databases


def two_days():
    days = [rows().with_columns(day=dt.date(2026, 3, 1)), rows(100, a=30, b=30).with_columns(day=dt.date(2026, 3, 2))]
    return pl.concat(days)


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.xdist_group("postgres"))])
def url(request):
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        connection = psycopg.connect(url)
    else:
        url, connection = (
            f"{request.param}:///log.db",
            sys.modules[request.param.replace("ite", "ite3")].connect("log.db"),
        )
    values = ", ".join(str((*row[:-1], str(row[-1]))) for row in two_days().rows())
    with closing(connection):
        connection.execute("DROP TABLE IF EXISTS log")
        connection.execute("CREATE TABLE log (id int, model text, region text, label int, prediction int, day date)")
        connection.execute(f"INSERT INTO log VALUES {values}")
        connection.commit()
    return url


def test_queries(url, monkeypatch):
    monkeypatch.setattr(database, "ROWS_PER_BATCH", 7)
    answers = "SELECT id, model, prediction FROM log WHERE id < 100 AND model NOT LIKE '% :x';"
    labels = "SELECT DISTINCT id, region, label FROM log WHERE id < 100"
    assert estimates(answers, labels, database=url) == WHOLE
    assert estimates(answers, labels, database=url, where="region = 'eu'") == IN_EU
    for query in ("DROP TABLE log", "SELECT * FROM absent", "SELECT * FROM log WHERE day = :date"):
        with pytest.raises(InputError, match=r"failed on|only a night"):
            compare(query, database=url)
    with pytest.raises(InputError, match="has no rows"):
        compare("SELECT * FROM log WHERE id < 0", database=url)


@pytest.mark.parametrize(
    "night",
    [
        {"predictions": "SELECT * FROM log WHERE day = :date"},
        {"predictions": "SELECT * FROM log", "time_column": "day"},
    ],
)
def test_nights_from_a_database(url, night, tmp_path, monkeypatch):
    project = Project(tmp_path, labels=None, baseline="a", database=url, **night)
    monkeypatch.chdir("/")  # a database's path starts at the file's folder
    assert statuses(project.backfill(1, 3)) == {1: "stored: new", 2: "stored: new", 3: "no files"}
    assert [project.table(day, "leaderboard")["estimate"].to_list() for day in (1, 2)] == [[0.9, 0.25], [0.5, 0.5]]
    assert statuses(project.backfill(1, 2)) == {1: "unchanged", 2: "unchanged"}
    assert not any(PASSWORD.encode() in content for content in project.contents().values())


@pytest.mark.xdist_group("postgres")
def test_no_password_is_shown(postgres_url):  # noqa: F811
    query = "SELECT n AS id, n % 2 AS label, n % 2 AS a, 1 AS b FROM generate_series(1, 20) n"
    as_option = postgres_url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}"
    for url, code in [
        (postgres_url, 0),
        (as_option, 0),
        (postgres_url.replace(PASSWORD, f"{PASSWORD}x"), 2),
        (postgres_url.replace(PASSWORD, f"x@{PASSWORD}"), 2),
        (postgres_url.replace("@", "/"), 2),
        (f"host=127.0.0.1 password={PASSWORD}", 2),
    ]:
        outcome = run("compare", query, "--database", url, *FLAGS, "--work-dir", "work")
        assert outcome.code == code and PASSWORD not in outcome.out + outcome.err, outcome
    assert not [file for file in Path().rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]


@pytest.mark.xdist_group("postgres")
def test_types_of_postgres(postgres_url):  # noqa: F811
    query = """SELECT md5(n::text)::uuid AS id, model, n % 2 AS label, ARRAY[1 - p, p] AS probability
        FROM generate_series(1, 20) n, (VALUES ('a', 0.5), ('b', 0.9)) models (model, p)"""
    assert estimates(query, database=postgres_url, metric="brier") == {"a": 0.25, "b": (0.81 + 0.01) / 2}


def test_a_database_that_is_not_there_is_not_made():
    for kind in ("sqlite", "duckdb"):
        assert "failed on" in refusal("compare", "SELECT 1", "--database", f"{kind}:///typo.db", *FLAGS)
    assert not Path("typo.db").exists()


def test_a_column_of_sqlite_may_hold_any_type():
    with closing(sqlite3.connect("log.db")) as connection, connection:
        connection.execute("CREATE TABLE log (id, label, a, b)")
        connection.execute("INSERT INTO log VALUES (1, 1, 1.0, NULL), ('007', 'x', 'x', 'x'), (7, 0, '0', 1)")
    assert estimates("SELECT * FROM log", database="sqlite:///log.db", models=["a", "b"]) == {"a": 1, "b": 1 / 3}


# time_column

BERLIN = ZoneInfo("Europe/Berlin")
STORED_AS = {
    "zoned": lambda time: time.dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns"),
    "naive": lambda time: time.dt.replace_time_zone(None),
    "text": lambda time: time.dt.convert_time_zone("America/New_York").dt.to_string("%FT%T%:z"),
    "naive text": lambda time: time.dt.to_string("%F %T%.3f"),
    "date": lambda time: time.dt.convert_time_zone("Europe/Berlin").dt.date(),
    "date text": lambda time: time.dt.convert_time_zone("Europe/Berlin").dt.to_string("%F"),
}


@pytest.mark.parametrize("kind", STORED_AS)
def test_a_night_is_a_day_in_the_schedules_zone(kind):
    times = [dt.datetime(2026, 3, 1, tzinfo=dt.UTC) + dt.timedelta(hours=hour) for hour in range(24 * 250)]
    log = pl.DataFrame({"id": range(len(times)), "at": times})
    log.with_columns(STORED_AS[kind](pl.col("at"))).write_parquet("log.parquet", row_group_size=100)
    for date, hours in (("2026-03-29", 23), ("2026-06-01", 24), ("2026-10-25", 25)):
        expected = [row for row, time in enumerate(times) if str(time.astimezone(BERLIN).date()) == date]
        assert len(expected) == hours and selected("log.parquet", day=Day(date, "at", BERLIN.key, "UTC")) == expected


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        ([dt.datetime(2026, 3, 1, 12)], "times without a zone"),
        (["2026-03-01 12:00:00"], '"2026-03-01 12:00:00"'),
        (["2026-03-01", "01/03/2026"], '"01/03/2026"'),
        ([dt.date(2026, 3, 1), None], "an empty cell"),
        ([1772366400], "Int64 values"),
    ],
)
def test_a_row_whose_day_is_unknown_stops_the_run(cells, found):
    pl.DataFrame({"id": range(len(cells)), "at": cells}).write_parquet("log.parquet")
    with pytest.raises(InputError, match=f'has {found} in "at"'):
        selected("log.parquet", day=Day("2026-03-01", "at", BERLIN.key, None))


def test_a_backfill_follows_a_growing_table(tmp_path, monkeypatch):
    project = Project(tmp_path, predictions="log", labels=None, baseline="a", time_column="day")
    two_days().write_delta("log")
    assert statuses(project.backfill(1, 3)) == {1: "stored: new", 2: "stored: new", 3: "no files"}
    assert list(project.record(2)["table_versions"].values()) == ["0"]
    with monkeypatch.context() as patch:  # by the version alone, even on another machine
        patch.setattr(selection, "_open", None)
        assert statuses(project.backfill(1, 2, "--work-dir", "other")) == {1: "unchanged", 2: "unchanged"}

    two_days().reverse().write_delta("log", mode="overwrite")
    rows(200).with_columns(day=dt.date(2026, 3, 3)).write_delta("log", mode="append")
    DeltaTable("log").update({"prediction": "1 - prediction"}, predicate="model = 'b' AND id IN (100, 158)")
    assert statuses(project.backfill(1, 3)) == {1: "unchanged", 2: "stored: inputs changed", 3: "stored: new"}
    assert list(project.record(2)["table_versions"].values()) == ["3"]


def test_labels_of_many_days_are_cut_too_unless_they_come_late(tmp_path):
    project = Project(tmp_path, predictions="log.csv", labels="labels.csv", baseline="a", time_column="day")
    two_days().drop("label", "region").pivot("model", values="prediction").write_csv("log.csv")
    labels = two_days().filter(model="a").select("id", "label", "day")
    for table, revisit_days in ((labels, 0), (labels.with_columns(day=dt.date(2026, 3, 4)), 3)):
        table.write_csv("labels.csv")
        project.set(revisit_days=revisit_days)
        assert project.nightly(1).code == 3
        assert dict(project.table(1, "leaderboard")["model", "estimate"].rows()) == pytest.approx(WHOLE)


def test_a_series_that_does_not_depend_on_the_date_is_told_so(tmp_path):
    project = Project(tmp_path, predictions="log.csv", labels=None, baseline="a")
    rows().write_csv("log.csv")
    assert "doesn't depend on the date" in project.nightly(1).out
    assert "time_column" in project.backfill(1, 2).err


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_nan_is_a_gap_for_a_condition_in_any_format(tmp_path, dtype):
    share = pl.Series([0.1, 0.1, 0.9, float("nan"), float("nan"), float("nan"), float("nan")], dtype=dtype)
    rows = pl.DataFrame({"id": range(7), "model": "a", "correct": 1, "share": share})
    rows.write_csv(tmp_path / "a.csv")
    rows.write_parquet(tmp_path / "a.parquet")
    for where, kept in ("share > 0.5", 1), ("share = 0.1", 2), ("share IS NULL", 4):
        for file in tmp_path.glob("a.*"):
            assert discordant.compare(file, score_column="correct", where=where).run["data"]["samples"] == kept
