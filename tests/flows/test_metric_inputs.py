"""What is particular to each family of metrics: its inputs, its refusals, its warnings and its tables."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import discordant
from command import refusal, run
from contest import read_tables, row_of
from every_metric import TAGS, N, simulate


def changed(data, model="poor", **columns):
    return data.tables | {model: data.tables[model].sort("id").with_columns(**columns)}


def first_is(column, value):
    return pl.when(pl.int_range(pl.len()) == 0).then(value).otherwise(column)


def estimate(result, metric, model):
    return row_of(result.leaderboard, metric=metric, model=model)["estimate"]


def save(data, folder):
    (folder / "in").mkdir()
    for model, table in data.tables.items():
        table.write_csv(folder / "in" / f"{model}.csv")
    data.labels.write_csv(folder / "labels.csv")
    return ["compare", folder / "in", "--labels", folder / "labels.csv", "--direct", "--out", folder / "out"]


def test_delongs_p_is_that_of_a_naive_version():
    data = simulate("probability", noise=[("a", 1.0), ("b", 1.2)])
    wins = [np.sign(own[data.truth == 1, None] - own[data.truth == 0]) / 2 + 0.5 for own in data.answers.values()]
    gap = wins[0] - wins[1]
    variance = gap.mean(axis=1).var(ddof=1) / gap.shape[0] + gap.mean(axis=0).var(ddof=1) / gap.shape[1]
    row = row_of(data.compare().pairs, metric="roc_auc")
    assert (row["test"], row["pvalue"]) == ("delong", approx(2 * stats.norm.sf(abs(gap.mean()) / variance**0.5)))


@pytest.mark.parametrize(
    ("family", "flags", "metrics"),
    [
        ("probability", [], ["roc_auc", "log_loss"]),
        ("probability", ["--probability-column", "probability"], ["roc_auc", "log_loss"]),
        ("probability", ["--threshold", 0.5], ["accuracy", "macro_f1"]),
        ("class probabilities", ["--probability-column", "p_*"], ["accuracy", "macro_f1"]),
        ("tags", ["--label-separator", "|"], ["micro_f1", "macro_f1", "accuracy"]),
        ("columns", ["--ratio", "wer=errors/words"], ["wer"]),
        ("attempts", ["--attempt-column", "attempt"], ["score"]),
    ],
)
def test_default_metrics_follow_from_what_the_files_hold(family, flags, metrics, tmp_path):
    outcome = run(*save(simulate(family), tmp_path), "--resamples", 99, *flags)
    assert outcome.code == 0 and outcome.out.startswith("good"), outcome
    assert read_tables(tmp_path / "out")["pairs"]["metric"].to_list() == metrics


def test_each_model_has_its_own_threshold(tmp_path):
    data = simulate("probability")
    command = [*save(data, tmp_path), "--metric", "recall", "--metric", "roc_auc", "--threshold", "poor=0.2"]
    assert "--threshold MODEL=X" in refusal(*command)
    assert 'Did you mean "good"' in refusal(*command, "--threshold", "god=0.6")
    assert run(*command, "--threshold", 0.6).code == 0
    board = read_tables(tmp_path / "out")["leaderboard"]
    for model, bar in (("good", 0.6), ("poor", 0.2)):
        expected = sk.recall_score(data.truth, data.answers[model] >= bar)
        assert row_of(board, metric="recall", model=model)["estimate"] == approx(expected)


def test_a_models_own_labels_serve_beside_its_probabilities():
    data = simulate("probability")
    tables = {
        model: own.with_columns(prediction=(pl.col("probability") > 0.7).cast(int))
        for model, own in data.tables.items()
    }
    result = data.compare(tables, metric=["recall", "roc_auc"])
    assert estimate(result, "recall", "good") == approx(sk.recall_score(data.truth, data.answers["good"] > 0.7))
    assert estimate(result, "roc_auc", "good") == approx(data.oracle("roc_auc", "good"))


@pytest.mark.parametrize(
    ("family", "columns", "settings", "message"),
    [
        ("probability", {"probability": first_is("probability", 1.2)}, {}, "outside 0 to 1 for 1 sample .ids s000"),
        ("probability", {"probability": first_is("probability", np.inf)}, {"metric": ["roc_auc"]}, "infinite"),
        ("probability", {"probability": first_is("probability", None)}, {}, "--missing drop [^-]*$"),
        (
            "probability",
            {"probability": first_is("probability", None)},
            {"missing": "wrong"},
            "no value that stands for wrong",
        ),
        ("probability", {}, {"metric": ["accuracy@2"]}, "a probability for each class"),
        ("probability", {}, {"metric": ["recall_at_fpr@5"]}, "between 0 and 1"),
        ("class probabilities", {"p_0": pl.col("p_0") / 2}, {}, "don't add up to 1"),
        ("class probabilities", {"p_0": first_is("p_0", None)}, {}, "only some of the classes"),
        ("numbers", {"prediction": first_is("prediction", -np.inf)}, {}, "infinite"),
        ("numbers", {}, {"metric": ["accuracy"]}, "--metric mae"),
        ("labels", {}, {"metric": ["micro_f1"]}, "--label-separator"),
        ("labels", {}, {"metric": ["recall"], "positive": None}, "needs --positive"),
        ("labels", {}, {"metric": ["pass@2"]}, "--attempt-column"),
        (
            "tags",
            {"prediction": pl.col("prediction").str.replace_all("|", ";", literal=True) + ";"},
            {},
            "tags that the",
        ),
        ("attempts", {}, {"metric": ["pass@3"]}, "only 2"),
        ("attempts", {"score": pl.col("score") / 2}, {}, "not all 0 and 1"),
        ("attempts", {"attempt": pl.lit(1)}, {}, "an attempt twice"),
        ("columns", {}, {"ratio": "wer=errors/word"}, 'no column "word"'),
        ("columns", {}, {"ratio": "errors/words"}, "NAME=TOP/BOTTOM"),
    ],
)
def test_bad_input_is_refused_by_name(family, columns, settings, message):
    data = simulate(family)
    with pytest.raises(discordant.InputError, match=message):
        data.compare(changed(data, **columns), **settings)


@pytest.mark.parametrize(("value", "message"), [(-1, "negative"), (None, "empty"), (np.inf, "infinite")])
def test_bad_weights_are_refused(value, message):
    data = simulate("numbers")
    data.labels = data.labels.with_columns(amount=first_is("amount", value))
    with pytest.raises(discordant.InputError, match=message):
        data.compare(weight="amount")


def test_logits_can_be_ranked_as_the_refusal_advises():
    data = simulate("probability")
    logits = changed(data, probability=pl.col("probability").log() * 50)
    with pytest.raises(discordant.InputError, match="--metric roc_auc"):
        data.compare(logits)
    assert estimate(data.compare(logits, metric=["roc_auc"]), "roc_auc", "poor") == approx(
        data.oracle("roc_auc", "poor")
    )


def test_a_certain_mistake_is_clipped_as_in_scikit_learn_and_counted():
    data = simulate("probability")
    data.answers["poor"][:2] = 1 - data.truth[:2]
    result = data.compare(changed(data, probability=data.answers["poor"]))
    assert estimate(result, "log_loss", "poor") == approx(data.oracle("log_loss", "poor"))
    assert any("probability of 0" in text and "poor (2)" in text for text in result.warnings)


def test_the_other_classs_probability_draws_a_warning_whose_advice_mends_it():
    data = simulate("probability")
    flipped = {model: own.with_columns(probability=1 - pl.col("probability")) for model, own in data.tables.items()}
    assert any("lower scores" in text and "--positive" in text for text in data.compare(flipped).warnings)
    assert estimate(data.compare(flipped, positive=0), "roc_auc", "good") == approx(data.oracle("roc_auc", "good"))


def test_a_slice_with_one_class_has_no_auc_and_says_so():
    data = simulate("probability")
    data.labels = data.labels.with_columns(
        part=pl.when(label=0, part="x").then(pl.lit("safe")).otherwise(pl.lit("rest"))
    )
    result = data.compare(metric=["roc_auc", "brier"], baseline="poor", margin=0.05, gate_slice="part")
    assert row_of(result.tables["slices"], metric="roc_auc", slice="safe")["difference"] is None
    assert row_of(result.gate, slice="safe")["verdict"] == "inconclusive"
    assert any("undefined where part is safe" in text and "only one class" in text for text in result.warnings)


def test_curves_reliability_and_the_samples_that_moved_most():
    data = simulate("probability")
    tables, chance = data.compare(baseline="good", max_examples=3).tables, data.answers["poor"]
    fpr, recall, bars = sk.roc_curve(data.truth, chance, drop_intermediate=False)
    expected = {
        bar: (x, y, data.truth[chance >= bar].mean()) for bar, x, y in zip(bars[1:], fpr[1:], recall[1:], strict=True)
    }
    curve = tables["curves"].filter(model="poor").drop("model", "class").rows()
    assert len(curve) > 50 and [row[1:] for row in curve] == [approx(expected[row[0]]) for row in curve]
    observed, stated = calibration_curve(data.truth, chance + 1e-9, n_bins=10)
    reliability = tables["reliability"].filter(model="poor")
    assert reliability["observed"].to_list() == approx(observed) and reliability["probability"].to_list() == approx(
        stated
    )
    towards_truth = (chance - data.answers["good"]) * (2 * data.truth - 1)
    broken = tables["samples"].filter(change="broken")
    rows = [int(name[1:]) for name in broken["id"]]
    assert towards_truth[rows] == approx(np.sort(towards_truth)[:3])
    assert (broken["score"].to_list(), broken["label"].cast(int).to_list()) == (
        list(chance[rows]),
        list(data.truth[rows]),
    )


def test_errors_by_tenths_and_the_table_of_tags():
    data = simulate("numbers")
    error = (data.answers["poor"] - data.truth)[np.argsort(data.truth)].reshape(10, -1)
    table = data.compare().tables["errors"].filter(model="poor")
    assert table["mean_error"].to_list() == approx(error.mean(axis=1))
    assert table["mean_absolute_error"].to_list() == approx(np.abs(error).mean(axis=1))
    data = simulate("tags")
    table = data.compare().tables["tags"].filter(model="poor").select("precision", "recall", "f1", "support")
    np.testing.assert_allclose(table.to_numpy().T, sk.precision_recall_fscore_support(data.truth, data.answers["poor"]))


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: TAGS[row].tolist(),
        lambda row: str(TAGS[row].tolist()),
        lambda row: str(TAGS[row][::-1]),
        lambda row: row.astype(int).tolist(),
        lambda row: np.flatnonzero(row).tolist(),
    ],
    ids=["lists", "python", "numpy", "indicators", "numbers"],
)
def test_cells_that_are_lists_need_no_separator(spell):
    data = simulate("tags")
    ids = data.labels["id"]
    tables = {model: pl.DataFrame({"id": ids, "prediction": [*map(spell, own)]}) for model, own in data.answers.items()}
    result = discordant.compare(tables, pl.DataFrame({"id": ids, "label": [*map(spell, data.truth)]}), resamples=19)
    for metric in ("micro_f1", "macro_f1", "accuracy"):
        assert estimate(result, metric, "poor") == approx(data.oracle(metric, "poor"))


def test_joined_tags_that_never_occur_alone_draw_a_warning_whose_advice_scores_them():
    truth, models = ["even|prime", "odd|prime", "even|square"] * 20, {"a": ["even|prime"] * 60, "b": ["odd|prime"] * 60}
    assert any("--label-separator '|'" in text for text in discordant.compare(models, truth, resamples=19).warnings)
    assert estimate(discordant.compare(models, truth, label_separator="|"), "micro_f1", "a") == approx(8 / 12)


def test_a_missing_sample_never_matches_an_empty_set_and_an_unknown_tag_is_wrong():
    labels = pl.DataFrame({"id": [1, 2, 3], "label": ["", "a|b", "b"]})
    tables = {
        "m": pl.DataFrame({"id": [2, 3], "prediction": ["b|a", "b|z"]}),
        "n": labels.rename({"label": "prediction"}),
    }
    result = discordant.compare(tables, labels, label_separator="|", missing="wrong", metric="accuracy")
    assert estimate(result, "accuracy", "m") == approx(1 / 3) and estimate(result, "accuracy", "n") == 1


def test_the_weights_scale_changes_nothing_and_is_no_count():
    data = simulate("labels")
    once, amount = data.compare(weight="amount"), data.labels["amount"].to_numpy()
    assert once.run["data"]["effective_samples"] == approx(amount.sum() ** 2 / (amount**2).sum())
    data.labels = data.labels.with_columns(amount=1000 * amount)
    for column in ("difference", "ci_low", "pvalue"):
        assert data.compare(weight="amount").pairs[column].to_list() == approx(once.pairs[column].to_list())
    data.labels = data.labels.with_columns(amount=first_is("amount", 1e6))
    dominated = data.compare(weight="amount")  # which is as good as a single sample
    board = dominated.leaderboard.filter(metric="accuracy")
    assert (board["ci_high"] - board["ci_low"]).min() > 0.79  # Wilson's, for 1 of 1
    assert not any("weight" in text for text in dominated.warnings)
    assert not dominated.pairs.filter(metric="accuracy")["significant"].any()


def test_a_ratios_bottom_may_be_in_the_labels_file():
    data = simulate("columns")
    words = data.answers["poor"][:, 1]
    data.labels = data.labels.with_columns(words=words)
    result = data.compare({model: own.drop("words") for model, own in data.tables.items()}, metric=["wer"])
    assert estimate(result, "wer", "good") == approx(data.answers["good"][:, 0].sum() / words.sum())


def test_an_attempt_without_a_score_follows_missing():
    data = simulate("attempts")
    tables = changed(data, "good", score=first_is("score", None))
    with pytest.raises(discordant.InputError, match="no score for 1 of"):
        data.compare(tables)
    assert data.compare(tables, missing="drop").leaderboard["n"].to_list() == [N - 1] * 2
    failed = data.compare(changed(data, "good", score=first_is("score", 0)))
    assert data.compare(tables, missing="wrong").leaderboard.equals(failed.leaderboard)


OWN = "import discordant\nrate = discordant.Metric('rate', lambda errors, words: {}, higher_is_better=False)\n"


def test_a_redefined_metric_never_gets_the_old_ones_numbers(tmp_path, monkeypatch):
    data = simulate("columns")
    monkeypatch.chdir(tmp_path)
    command, (errors, words), signatures = save(data, tmp_path), data.answers["poor"].sum(axis=0), set()
    for formula, expected in (("errors / words", errors / words), ("words / errors", words / errors)):
        (tmp_path / "own.py").write_text(OWN.format(formula))
        assert run(*command, "--metric", "own:rate", "--resamples", 99).code == 0
        assert row_of(read_tables(tmp_path / "out")["leaderboard"], model="poor")["estimate"] == approx(expected)
        signatures.add((tmp_path / "out/report.md").read_text().rpartition("inputs=")[2])
    assert len(signatures) == 2
    factor = [1]
    metric = discordant.Metric("rate", lambda errors, words: factor[0] * errors / words)
    for factor[0] in (1, 3):
        result = discordant.compare(data.tables, metric=metric, work_dir=tmp_path / "work", resamples=99)
        assert estimate(result, "rate", "poor") == approx(factor[0] * errors / words)


@pytest.mark.parametrize(
    ("source", "reference", "message"),
    [
        (OWN.format("errors / words"), "own:rat", "It has own:rate"),
        (OWN.format("errors / words"), "absent:rate", 'no module "absent"'),
        (OWN.format("errors / wrods"), "own:rate", "NameError"),
        ("def", "own:rate", "SyntaxError"),
    ],
)
def test_a_faulty_metric_of_the_users_is_one_message(source, reference, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(source)
    assert message in refusal(*save(simulate("columns"), tmp_path), "--metric", reference)


def test_a_bug_in_a_users_function_is_shown_and_not_taken_for_an_undefined_metric():
    data = simulate("columns")
    buggy = discordant.Metric("buggy", lambda errors: len(f"{errors:d}"))
    with pytest.raises(discordant.InputError, match="buggy raised ValueError"):
        data.compare(metric=[buggy])


def test_a_threshold_applies_to_lists_of_two_probabilities():
    truth, chance = np.array([0, 0, 1, 1, 1]), np.array([0.1, 0.3, 0.25, 0.4, 0.9])
    table = pl.DataFrame({"id": range(5), "label": truth, "probability": np.column_stack([1 - chance, chance])})
    board = discordant.compare({"a": table, "b": table}, threshold=0.2, metric="accuracy", resamples=19).leaderboard
    assert (
        board["estimate"].to_list() == [np.mean((chance >= 0.2) == truth)] * 2 != [np.mean((chance > 0.5) == truth)] * 2
    )


def test_lists_whose_classes_were_sorted_as_text_are_refused():
    truth = np.arange(120) % 12
    chances = np.eye(12)[truth] * 0.88 + 0.01
    tables = [
        pl.DataFrame({"id": range(120), "label": truth.astype(str), "probability": chances[:, order]})
        for order in (np.arange(12), np.argsort(np.arange(12).astype(str)))
    ]
    board = discordant.compare({"a": tables[0], "b": tables[0]}, metric="log_loss", resamples=19).leaderboard
    assert board["estimate"].to_list() == pytest.approx([-np.log(0.89)] * 2)
    with pytest.raises(discordant.InputError, match="sorted as text"):
        discordant.compare({"a": tables[0], "b": tables[1]}, metric="log_loss")
