"""`discordant scores`, from a file to its tables, against R, mlxtend and SciPy."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from command import refusal, run
from contest import assert_same_tables, read_tables, row_of

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "scores"


def folds(**models):
    """A long table from each model's repeats × folds scores."""
    rows = [(name, *split, score) for name, own in models.items() for split, score in np.ndenumerate(np.array(own))]
    return pl.DataFrame(rows, ["model", "repeat", "fold", "score"], orient="row")


def scores(folder, table, design, *flags):
    folder.mkdir(exist_ok=True)
    table.sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "scores.csv")
    outcome = run("scores", folder / "scores.csv", "--design", design, "--out", folder / "out", *flags)
    assert outcome.code == 0, outcome
    return read_tables(folder / "out")


@pytest.mark.parametrize(("flags", "name"), [([], "f"), (["--test", "dietterich-t"], "t")])
def test_5x2cv(tmp_path, cv5x2_case, flags, name):
    table = folds(a=0.8 + np.array(cv5x2_case.differences), b=np.full((5, 2), 0.8))
    row, expected = row_of(scores(tmp_path, table, "5x2cv", *flags)["pairs"], model_a="a"), cv5x2_case.expected
    assert (row["statistic"], row["pvalue"]) == pytest.approx((expected[name], expected[f"p_{name}"]))


def test_repeated_cv(tmp_path, corrected_resampled_t_case):
    case = corrected_resampled_t_case
    ratio = ["--test-train-ratio", f"{case.n_test}/{case.n_train}"]
    row = row_of(scores(tmp_path, folds(a=[case.a], b=[case.b]), "repeated-cv", *ratio)["pairs"], model_a="a")
    assert (row["statistic"], row["pvalue"]) == pytest.approx((case.expected["t"], case.expected["p"]))


def test_the_ratio_of_test_to_training_follows_from_the_folds(tmp_path):
    table = pl.read_csv(EXAMPLES / "repeated-cv.csv")
    given = scores(tmp_path / "given", table, "repeated-cv", "--test-train-ratio", "1/9")
    assert_same_tables(scores(tmp_path / "found", table, "repeated-cv"), given)


def test_datasets(tmp_path, friedman_case):
    values, expected = np.array(friedman_case.scores), friedman_case.expected
    rows = [(f"m{model}", f"set {dataset}", score) for (dataset, model), score in np.ndenumerate(values)]
    tables = scores(tmp_path, pl.DataFrame(rows, ["model", "dataset", "score"], orient="row"), "datasets")
    assert tables["mean_ranks"].sort("model")["mean_rank"].to_list() == pytest.approx(expected["mean_ranks"])
    friedman = json.loads((tmp_path / "out" / "run.json").read_text())["metrics"][0]["friedman"]
    assert (friedman["statistic"], friedman["pvalue"]) == pytest.approx((expected["chi2"], expected["p"]))

    pairs, method = tables["pairs"], stats.PermutationMethod(n_resamples=np.inf)
    gaps = np.round(values[:, 0] - values[:, 3], 6)
    exact = stats.wilcoxon(gaps[gaps != 0], method=method).pvalue
    assert row_of(pairs, model_a="m0", model_b="m3")["pvalue"] == pytest.approx(exact)
    holm = multipletests(pairs["pvalue"], method="holm")[1]
    assert pairs["pvalue_adjusted"].to_list() == pytest.approx(np.maximum(holm, expected["p"]))
    assert "figures/mean_ranks.svg" in (tmp_path / "out" / "report.md").read_text()


def test_where_lower_is_better_the_winners_swap(tmp_path):
    table = pl.read_csv(EXAMPLES / "5x2cv.csv")
    higher = scores(tmp_path / "higher", table, "5x2cv")["pairs"].filter("significant")
    lower = scores(tmp_path / "lower", table, "5x2cv", "--lower-is-better", "score")["pairs"].filter("significant")
    assert len(higher) == len(lower) > 0 and (higher["winner"] != lower["winner"]).all()


def test_a_wide_table_from_a_spreadsheet_gives_the_same(tmp_path):
    table = pl.read_csv(EXAMPLES / "datasets.csv")
    wide = table.pivot("model", index="dataset").rename({"dataset": "Data set"})
    (tmp_path / "wide.csv").write_text("Results\n\n" + wide.write_csv(separator=";", decimal_comma=True))
    models = [flag for name in wide.columns[1:] for flag in ("--models", name)]
    assert run("scores", tmp_path / "wide.csv", "--design", "datasets", "--out", tmp_path / "wide", *models).code == 0
    assert_same_tables(read_tables(tmp_path / "wide"), scores(tmp_path, table, "datasets"))


WHOLE = folds(a=np.arange(10).reshape(5, 2) / 10, b=np.arange(10).reshape(5, 2) ** 2 / 100)


@pytest.mark.parametrize(
    ("table", "design", "words"),
    [
        (WHOLE.head(19), "5x2cv", "model b, repeat 4, fold 1"),
        (WHOLE.with_columns(WHOLE["score"].scatter(3, None)), "repeated-cv", "model a, repeat 1, fold 1"),
        (pl.concat([WHOLE, WHOLE.head(1)]), "5x2cv", "more than one row"),
        (WHOLE.filter(pl.col("repeat") < 4), "5x2cv", "4 repeats of 2 folds"),
        (WHOLE.filter(repeat=0).drop("repeat"), "repeated-cv", "--test-train-ratio"),
        (WHOLE, "datasets", "--dataset-column"),
        (WHOLE.filter(model="a"), "5x2cv", "only one model"),
        (pl.DataFrame({"model": list("aabb"), "dataset": ["x", "Mean"] * 2, "score": 1}), "datasets", "summary"),
    ],
)
def test_a_design_that_is_not_whole_is_refused(tmp_path, table, design, words):
    table.write_csv(tmp_path / "scores.csv")
    assert words in refusal("scores", tmp_path / "scores.csv", "--design", design, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
