"""The same data gives the same tables, to the last bit, however it arrives and is worked on."""

import numpy as np
import polars as pl
import pytest

import discordant
from command import run
from contest import Contest, assert_same_tables, read_tables

SETTINGS = ["--direct", "--resamples", 600, "--slice", "part", "--score-column", "loss", "--lower-is-better", "loss"]


def save(folder, samples, seed):
    contest = Contest.simulate({"a": 0.8, "b": 0.78, "c": 0.7}, samples)
    contest.columns["part"] = np.arange(samples) % 3
    arguments = contest.save(folder, seed)
    for place, file in enumerate(sorted((folder / "predictions").iterdir())):
        loss = (pl.col("id").str.slice(1).cast(pl.Float64) * (place + 1.7)).sin().abs()
        pl.read_parquet(file).with_columns(loss=loss).write_parquet(file)
    return sorted((folder / "predictions").iterdir()), arguments[1:]


@pytest.mark.parametrize("samples", [700, 20_000], ids=["a group per sample", "dealt into groups"])
@pytest.mark.parametrize(
    "options",
    [[], ["--interval", "bootstrap", "--metric", "macro_f1", "--metric", "accuracy"]],
    ids=["auto", "bootstrap"],
)
def test_row_order_file_order_shards_and_workers_change_nothing(tmp_path, samples, options):
    outputs = []
    for seed, (order, shard, workers) in enumerate([(1, 262_144, 1), (-1, samples // 7 + 1, 3)]):
        folder = tmp_path / str(seed)
        files, labels = save(folder, samples, 10 * seed)
        running = ["--shard-size", shard, "--workers", workers, "--work-dir", folder / "work", "--out", folder / "out"]
        outcome = run(
            "compare", *files[::order], *labels, "--prediction-column", "prediction", *SETTINGS, *options, *running
        )
        assert outcome.code == 0, outcome.err
        outputs.append(read_tables(folder / "out"))
    assert_same_tables(*outputs)


def test_the_api_on_tables_and_on_files_equals_the_command(tmp_path):
    contest = Contest.simulate({"a": 0.8, "b": 0.78, "c": 0.7})
    predictions, _, labels = arguments = contest.save(tmp_path)
    assert run("compare", *arguments, "--direct", "--resamples", 499, "--out", tmp_path / "out").code == 0
    assert_same_tables(read_tables(tmp_path / "out"), contest.compare().tables)
    assert_same_tables(read_tables(tmp_path / "out"), discordant.compare(predictions, labels, resamples=499).tables)


def test_a_pair_has_the_same_interval_and_raw_p_whoever_else_competes():
    three = Contest.simulate({"a": 0.8, "b": 0.78, "c": 0.7})
    own = ["metric", "difference", "ci_low", "ci_high", "pvalue", "bootstrap_low", "bootstrap_high"]
    among_three = three.compare().pairs.filter(model_a="b", model_b="c").select(own)
    assert among_three.rows() == [pytest.approx(row) for row in three.compare(exclude="a").pairs.select(own).rows()]
