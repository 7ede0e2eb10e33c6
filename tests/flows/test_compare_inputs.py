"""One data set, saved in every format and layout and as people save it, gives one set of tables."""

import gzip
import json

import numpy as np
import polars as pl
import pytest

import discordant
from contest import Contest, assert_same_tables, row_of
from object_store import SECRET_KEY

CLASSES = [["0", "1", "2"], ["NA", "None", "no"], ["a,b", 'say "x"', "模型"], ["true", "false", "-1"]]


def spreadsheet(table, path):
    """Semicolons, decimal commas, a BOM, CRLF, a title, blank rows, an index column and other spellings of names."""
    table = table.rename({"id": " ID", "label": "Label", "prediction": "PREDICTION "}, strict=False).with_row_index("")
    header, *rows = table.write_csv(separator=";", decimal_comma=True).splitlines()
    blank = ";" * (table.width - 1)
    path.write_bytes("\r\n".join(["Results, final", "", header, rows[0], blank, *rows[1:], "", ""]).encode("utf-8-sig"))


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda table, path: table.write_csv(path, separator="\t"),
    "txt": spreadsheet,
    "csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode())),
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "xlsx": pl.DataFrame.write_excel,
}
LAYOUTS = {
    "files": lambda long: dict(by_model(long)),
    "folders": lambda long: {f"{name}/predictions": own for name, own in by_model(long)},
    "parts": lambda long: {
        f"{name}/part-{part}": own.gather_every(2, part) for name, own in by_model(long) for part in (0, 1)
    },
    "long": lambda long: {"all": long},
    "wide": lambda long: {"all": long.pivot("model", values=long.columns[-1])},
}


def by_model(long):
    return [(name, own) for (name,), own in long.partition_by("model", as_dict=True, include_key=False).items()]


def long_table(seed):
    """Shuffled predictions, with ids that are text, odd classes, and some empty and invalid answers."""
    rng, contest = np.random.default_rng(seed), Contest.simulate({"a": 0.8, "b": 0.7, "c": 0.6}, 80, 3, seed)
    names = pl.Series([*CLASSES[seed % len(CLASSES)], None, "unsure"])
    parts = []
    for model, codes in contest.models.items():
        codes[rng.choice(80, 3, replace=False)] = 3, 3, 4
        columns = {"id": [f"{row:03}" for row in range(80)], "label": names.gather(contest.truth)}
        parts.append(pl.DataFrame({"model": model} | columns | {"prediction": names.gather(codes)}))
    return pl.concat(parts).sample(fraction=1, shuffle=True, seed=seed)


def save(long, folder, layout, extension):
    for name, table in LAYOUTS[layout](long).items():
        (folder / name).parent.mkdir(exist_ok=True)
        WRITERS[extension](table, folder / f"{name}.{extension}")
    return folder


def compare(*inputs, **settings):
    return discordant.compare(*inputs, resamples=99, **settings)


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_in_every_format_and_layout(tmp_path, layout, extension):
    long = long_table(seed=list(LAYOUTS).index(layout) + list(WRITERS).index(extension))
    result = compare(save(long, tmp_path, layout, extension))
    assert_same_tables(result.tables, compare(long).tables)
    right = long.filter(pl.col("model") == "a", pl.col("label") == pl.col("prediction"))
    assert row_of(result.leaderboard, model="a", metric="accuracy")["estimate"] == len(right) / 80


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("layout", ["files", "long", "wide"])
def test_scores_in_every_format_and_layout(tmp_path, layout, extension):
    long = long_table(0).select("model", "id", score=np.random.default_rng(0).integers(-99, 999, 240) / 100)
    result = compare(save(long, tmp_path, layout, extension), models=["a", "b", "c"])
    assert_same_tables(result.tables, compare(long).tables)
    assert row_of(result.leaderboard, model="a")["estimate"] == pytest.approx(long.filter(model="a")["score"].mean())


def test_each_spelling_of_a_label_is_one_class(tmp_path):
    (tmp_path / "a.csv").write_text("id,label,prediction\n1,1,1.0\n2,0, 0\n3,True,true\n4,cat,CAT\n")
    (tmp_path / "b.jsonl").write_text(
        "".join(json.dumps({"id": row, "prediction": p}) + "\n" for row, p in enumerate([1, 0.0, True, "cat"], 1))
    )
    result = compare(tmp_path, metric="accuracy")
    assert result.leaderboard["estimate"].to_list() == [1, 1]
    assert any("case" in warning for warning in result.warnings)


def test_letter_case_counts_where_the_truth_uses_it():
    result = compare({"a": list("aAaA"), "b": list("aaaa")}, list("aAaA"), metric="accuracy")
    assert result.leaderboard["estimate"].to_list() == [1, 0.5]


def test_nested_fields_by_dotted_name(tmp_path):
    long = long_table(0)
    long.select("model", meta=pl.struct("id", "label"), out=pl.struct(top=pl.struct("prediction"))).write_ndjson(
        tmp_path / "all.jsonl"
    )
    names = {"id_column": "meta.id", "label_column": "meta.label", "prediction_column": "out.top.prediction"}
    assert_same_tables(compare(tmp_path, **names).tables, compare(long).tables)


def test_probabilities_become_labels_on_request():
    rng = np.random.default_rng(0)
    truth, chance = rng.integers(2, size=200), rng.random(200)
    table = pl.DataFrame({"model": ["a", "b"] * 100, "id": np.arange(200) // 2, "p_1": chance, "p_0": 1 - chance})
    labels = pl.DataFrame({"id": range(100), "label": truth[:100]})
    for settings, bar in (
        ({"probability_column": "p_*"}, 0.5),
        ({"probability_column": "p_1", "threshold": 0.3}, 0.3),
    ):
        expected = compare(table.with_columns(prediction=(chance >= bar).astype(int)), labels)
        assert_same_tables(compare(table, labels, **settings).tables, expected.tables)


def test_training_leftovers_beside_the_predictions_are_passed_over_and_named(tmp_path):
    long = long_table(0)
    (save(long, tmp_path, "files", "csv") / "config.json").write_text('{"seed": 1}')
    result = compare(tmp_path)
    assert_same_tables(result.tables, compare(long).tables)
    assert any("config.json" in warning for warning in result.warnings)


def test_an_object_store_gives_the_same_and_its_secret_goes_nowhere(tmp_path, s3_bucket):
    long = long_table(0)
    labels = s3_bucket.put("labels.csv", long.select("id", "label").unique().write_csv())
    for file in save(long.drop("label"), tmp_path, "files", "parquet").iterdir():
        s3_bucket.put(f"runs/{file.name}", file.read_bytes())
    result = compare(f"{s3_bucket.uri}/runs/*.parquet", labels, out=tmp_path / "out", work_dir=tmp_path / "work")
    assert_same_tables(result.tables, compare(long).tables)
    assert not any(SECRET_KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
