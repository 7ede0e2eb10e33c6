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
FAULTS = Path(__file__).resolve().parents[1] / "faults" / "scores"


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


def scored(out, *arguments):
    """The tables and the warnings."""
    outcome = run("scores", *arguments, "--out", out)
    assert outcome.code == 0, outcome
    return read_tables(out), " ".join(json.loads((out / "run.json").read_text())["warnings"])


def estimates(tables):
    return dict(tables["leaderboard"].select("model", "estimate").iter_rows())


def corrected_pvalue(differences, ratio):
    t = np.mean(differences) / np.sqrt((1 / len(differences) + ratio) * np.var(differences, ddof=1))
    return 2 * stats.t.sf(abs(t), len(differences) - 1)


def test_a_nameless_first_column_names_the_data_sets(tmp_path):
    table = pl.read_csv(FAULTS / "index-column.csv")
    tables, warnings = scored(tmp_path / "out", FAULTS / "index-column.csv", "--design", "datasets")
    assert tables["pairs"]["pvalue"].item() == pytest.approx(stats.wilcoxon(table["A"] - table["B"]).pvalue)
    assert "columns for models: A, B" in warnings and "--models" in warnings
    table.with_columns(size=1000).write_csv(tmp_path / "sized.csv")
    named, _ = scored(tmp_path / "named", tmp_path / "sized.csv", "--design=datasets", "--models=A", "--models=B")
    assert_same_tables(named, tables)


def test_the_results_of_a_search_need_only_the_sizes_of_their_splits(tmp_path):
    arguments = [FAULTS / "cv-results.csv", "--design", "repeated-cv"]
    assert "--test-train-ratio" in refusal("scores", *arguments, "--out", tmp_path)
    tables, _ = scored(tmp_path, *arguments, "--test-train-ratio", "1/4")
    assert estimates(tables) == pytest.approx({"a": 0.814, "b": 0.748})
    assert tables["pairs"]["pvalue"].item() == pytest.approx(corrected_pvalue([0.1, 0.07, 0.03, 0.05, 0.08], 1 / 4))


def test_a_search_with_several_metrics_on_five_repeats_of_two_folds(tmp_path):
    own = np.random.default_rng(0).random((2, 10))
    columns = {f"split{split}_test_f1": own[:, split] for split in range(10)}
    columns |= {f"split{split}_{name}": [0.5, 0.6] for split in range(10) for name in ("test_auc", "train_f1")}
    pl.DataFrame({"": [0, 1], "params": ["a", "b"]} | columns).write_csv(tmp_path / "search.csv")
    arguments = [tmp_path / "search.csv", "--design", "5x2cv"]
    assert "f1, auc.\nChoose with --score-column" in refusal("scores", *arguments, "--out", tmp_path / "out")
    long = folds(a=own[0].reshape(5, 2), b=own[1].reshape(5, 2)).rename({"score": "f1"})
    expected = scores(tmp_path / "long", long, "5x2cv", "--score-column", "f1")
    assert_same_tables(scored(tmp_path / "out", *arguments, "--score-column", "f1")[0], expected)


def test_a_file_for_each_model(tmp_path):
    a, b = (pl.read_csv(FAULTS / f"{name}.csv") for name in "AB")
    tables, _ = scored(tmp_path / "out", FAULTS / "A.csv", FAULTS / "B.csv", "--design", "repeated-cv")
    assert tables["pairs"]["pvalue"].item() == pytest.approx(
        corrected_pvalue((a["score"] - b["score"]).to_numpy(), 1 / 4)
    )
    (tmp_path / "bare").mkdir()
    a.drop("model").write_csv(tmp_path / "bare" / "A.csv")
    b.drop("model").reverse().write_parquet(tmp_path / "bare" / "B.parquet")
    for file in ('"bare"', '["bare/A.csv", "bare/B.parquet"]'):
        (tmp_path / "scores.toml").write_text(f'file = {file}\ndesign = "repeated-cv"')
        assert_same_tables(scored(tmp_path / "again", "--config", tmp_path / "scores.toml")[0], tables)


@pytest.mark.parametrize("column", ["seed", "fold", "attempt"])
def test_seeds_or_folds_are_averaged_within_a_data_set(tmp_path, column):
    table = pl.read_csv(FAULTS / "seeds.csv")
    table.rename({"seed": column}).write_csv(tmp_path / "seeds.csv")
    arguments = [tmp_path / "seeds.csv", "--design", "datasets"]
    if column == "attempt":
        assert "--repeat-column" in refusal("scores", *arguments, "--out", tmp_path / "out")
        arguments += ["--repeat-column", column]
    tables, warnings = scored(tmp_path / "out", *arguments)
    assert "averaged within each data set (2 scores)" in warnings
    assert tables["pairs"]["pvalue"].item() == 2 / 2**7  # A wins on all 7, not on 14
    assert estimates(tables) == pytest.approx(dict(table.group_by("model").agg(pl.mean("score")).iter_rows()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.rename({"seed": "split"}), "more than one row"),
        (lambda table: pl.concat([table, table.head(1)]), "model A, dataset d0, seed 0"),
        (lambda table: table.with_columns(table["score"].scatter(0, None)), "model A, dataset d0"),
        (lambda table: table.with_columns(pl.col("seed").cast(str).replace("1", "mean")), "summary"),
    ],
)
def test_what_is_never_averaged_away(tmp_path, change, words):
    change(pl.read_csv(FAULTS / "seeds.csv")).write_csv(tmp_path / "seeds.csv")
    assert words in refusal("scores", tmp_path / "seeds.csv", "--design", "datasets", "--out", tmp_path / "out")


@pytest.mark.parametrize("role", ["model", "repeat", "fold", "score"])
def test_a_column_of_another_name_is_read_with_the_flag_that_is_advised(tmp_path, role):
    renamed = WHOLE.rename({role: "other"})
    renamed.write_csv(tmp_path / "a.csv")
    assert f"--{role}-column" in refusal("scores", tmp_path / "a.csv", "--design", "5x2cv", "--out", tmp_path / "out")
    found = scores(tmp_path / "found", renamed, "5x2cv", f"--{role}-column", "other")
    assert found["pairs"].drop("metric").equals(scores(tmp_path / "plain", WHOLE, "5x2cv")["pairs"].drop("metric"))


@pytest.mark.parametrize(
    ("table", "design", "advice"),
    [
        (pl.concat([WHOLE, WHOLE.head(1).with_columns(model=pl.lit("c"))]), "5x2cv", "--exclude c"),
        (WHOLE.filter(pl.col("repeat") < 4), "5x2cv", "--design repeated-cv"),
        (WHOLE.rename({"repeat": "seed"}), "repeated-cv", "--repeat-column seed"),
        (WHOLE.rename({"fold": "part"}), "repeated-cv", "--fold-column part"),
        (WHOLE.rename({"repeat": "corpus"}), "datasets", "--dataset-column corpus"),
        (WHOLE.pivot("model", values="score"), "5x2cv", "--models a --models b"),
    ],
)
def test_following_the_advice_gives_each_models_mean(tmp_path, table, design, advice):
    table.write_csv(tmp_path / "a.csv")
    assert advice.split()[0] in refusal("scores", tmp_path / "a.csv", "--design", design, "--out", tmp_path / "out")
    flags = advice.split() if "--design" in advice else ["--design", design, *advice.split()]
    kept = table if "--design" in advice else WHOLE
    means = dict(kept.group_by("model").agg(pl.mean("score")).iter_rows())
    assert estimates(scored(tmp_path / "out", tmp_path / "a.csv", *flags)[0]) == pytest.approx(means)


def test_a_loss_is_known_by_its_name_unless_a_flag_says_otherwise(tmp_path):
    WHOLE.rename({"score": "log_loss"}).write_csv(tmp_path / "a.csv")
    arguments = [tmp_path / "a.csv", "--design", "5x2cv", "--score-column", "log_loss"]
    tables, warnings = scored(tmp_path / "out", *arguments)
    assert tables["leaderboard"]["model"][0] == "b" and not warnings
    tables, warnings = scored(tmp_path / "out", *arguments, "--higher-is-better", "log_loss")
    assert tables["leaderboard"]["model"][0] == "a" and not warnings


@pytest.mark.parametrize(("adjust", "warns"), [("bh", True), ("by", True), ("none", True), ("holm", False)])
def test_an_adjustment_that_lets_false_wins_through_is_warned_of(tmp_path, adjust, warns):
    _, warnings = scored(tmp_path, EXAMPLES / "5x2cv.csv", "--design", "5x2cv", "--adjust", adjust)
    assert ("some wins may be chance" in warnings) == warns


@pytest.mark.parametrize("advice", ["--models a --models c", "--pairs baseline --baseline c"])
def test_fewer_pairs_need_fewer_data_sets(tmp_path, advice):
    rows = [(model, dataset, -place * (1 + dataset)) for place, model in enumerate("abcd") for dataset in range(7)]
    pl.DataFrame(rows, ["model", "dataset", "score"], orient="row").write_csv(tmp_path / "a.csv")
    tables, warnings = scored(tmp_path / "out", tmp_path / "a.csv", "--design", "datasets")
    assert advice.split()[0] in warnings and not tables["pairs"]["significant"].any()
    tables, _ = scored(tmp_path / "out", tmp_path / "a.csv", "--design", "datasets", *advice.split())
    assert tables["pairs"]["significant"].all()


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (",name,a,b\n0,iris,1,2\n1,wine,2,4\n", "--models a --models b --dataset-column name"),
        (",a,b,Mean\niris,1,2,1.5\nwine,2,4,3\n", "--models a --models b"),
    ],
)
def test_names_and_summaries_are_not_taken_for_models(tmp_path, content, advice):
    (tmp_path / "a.csv").write_text(content)
    arguments = [tmp_path / "a.csv", "--design", "datasets"]
    message = refusal("scores", *arguments, "--out", tmp_path / "out")
    assert "--models" in message and "--dataset-column" in message
    assert estimates(scored(tmp_path / "out", *arguments, *advice.split())[0]) == {"a": 1.5, "b": 3}


def test_a_row_without_a_data_set_is_shown(tmp_path):
    (tmp_path / "a.csv").write_text("model,dataset,score\na,x,1\nb,x,2\nTotal,,3\n")
    assert "(Total, 3)" in refusal("scores", tmp_path / "a.csv", "--design", "datasets", "--out", tmp_path / "out")


def test_quotes_can_be_plain_text(tmp_path):
    (tmp_path / "a.tsv").write_text('dataset\tmodel\tscore\n"x\ta\t1\ny"\ta\t2\n"x\tb\t3\ny"\tb\t5\n')
    arguments = [tmp_path / "a.tsv", "--design", "datasets"]
    assert "--quoting off" in refusal("scores", *arguments, "--out", tmp_path / "out")
    assert estimates(scored(tmp_path / "out", *arguments, "--quoting", "off")[0]) == {"a": 1.5, "b": 4}


@pytest.mark.parametrize("others", [{}, {"c": [[0.5, 0.6, 0.7]]}])
def test_scores_too_small_to_test_are_refused_and_a_smaller_unit_works(tmp_path, others):
    a, b, flags = np.array([[5.0, 5.2, 5.1]]), np.array([[1.0, 1.1, 1.3]]), ("--test-train-ratio", 0.5)
    folds(a=a * 1e-200, b=b * 1e-200, **others).write_csv(tmp_path / "tiny.csv")
    message = refusal("scores", tmp_path / "tiny.csv", "--design", "repeated-cv", *flags, "--out", tmp_path / "out")
    assert "so small" in message and "smaller unit" in message
    (statistic,) = scores(tmp_path, folds(a=a, b=b), "repeated-cv", *flags)["pairs"]["statistic"]
    assert statistic == pytest.approx(np.mean(a - b) / np.sqrt((1 / 3 + 0.5) * np.var(a - b, ddof=1)))
