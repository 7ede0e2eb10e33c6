"""The Python API: its keywords, arrays in place of columns, and what it leaves of the caller's process."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics
from threadpoolctl import threadpool_info, threadpool_limits

import discordant
from contest import Contest, assert_same_tables
from discordant import api
from discordant.flows.environment import one_blas_thread
from discordant.frames import as_column
from settings_table import ROOT, keywords_module

CONTEST = Contest.simulate({"new": 0.8, "old": 0.7}, samples=240)
GROUPS = np.random.default_rng(1).choice([f"g{number}" for number in range(12)], 240)
QUICK = {"resamples": 99, "metric": "accuracy", "explain": False}
FORMS = {"numpy": np.array, "list": np.ndarray.tolist, "polars": pl.Series, "pandas": pd.Series, "arrow": pa.array}


def by_name(setting, name, values=GROUPS, **more):
    """The oracle: the same values as a column of the labels."""
    labels = CONTEST.labels().with_columns(pl.Series(name, values))
    return discordant.compare(CONTEST.predictions(), labels, **{setting: name}, **QUICK | more).tables


def by_position(name):
    """The same for arrays of predictions, whose resamples differ from those of tables with ids."""
    labels = pl.DataFrame({"label": CONTEST.truth, name: GROUPS})
    return discordant.compare(CONTEST.models, labels, slice=name, **QUICK).tables["slices"]


def shuffled_predictions():
    return {name: table.sample(fraction=1, shuffle=True, seed=1) for name, table in CONTEST.predictions().items()}


@pytest.mark.parametrize("setting", ["slice", "cluster", "average_over", "carry"])
def test_an_array_stands_for_a_column(setting):
    result = discordant.compare(
        CONTEST.predictions(), CONTEST.labels(), **{setting: GROUPS}, **QUICK | {"explain": True}
    )
    assert_same_tables(result.tables, by_name(setting, setting, explain=True))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_array_pairs_with_arrays_of_predictions(form):
    result = discordant.compare(CONTEST.models, CONTEST.truth, slice=form(GROUPS), **QUICK)
    assert result.tables["slices"].equals(by_position("slice"))


def test_arrays_are_named_by_a_dict_or_a_series_and_mix_with_names():
    labels = CONTEST.labels().with_columns(half=np.arange(240) % 2)
    expected = discordant.compare(
        CONTEST.predictions(), labels.with_columns(team=GROUPS), slice=["half", "team"], **QUICK
    )
    for given in (
        ["half", pl.Series("team", GROUPS)],
        {"half": np.arange(240) % 2, "team": GROUPS},
        [labels["half"], pd.Series(GROUPS, name="team")],
        labels.select("half").with_columns(team=GROUPS),
    ):
        assert_same_tables(
            discordant.compare(CONTEST.predictions(), labels, slice=given, **QUICK).tables, expected.tables
        )


def test_a_generator_is_not_used_up():
    result = discordant.compare(CONTEST.models, CONTEST.truth, metric=iter(["mcc"]), resamples=99)
    assert set(result.leaderboard["metric"]) == {"mcc"}


def test_an_array_of_names_is_still_names():
    labels = CONTEST.labels().with_columns(team=GROUPS)
    result = discordant.compare(CONTEST.predictions(), labels, slice=np.array(["team"]), **QUICK)
    assert_same_tables(result.tables, by_name("slice", "team"))


@pytest.mark.parametrize("name", ["label", "model", "prediction", "id"])
def test_a_series_name_gives_it_no_role(name):
    result = discordant.compare(CONTEST.models, CONTEST.truth, slice=pl.Series(name, GROUPS), **QUICK)
    assert result.tables["slices"].equals(by_position(f"{name} (array)"))


def test_a_column_of_the_labels_file_does_not_replace_an_array(tmp_path):
    CONTEST.labels().with_columns(cluster=np.arange(240) // 2).write_parquet(tmp_path / "labels.parquet")
    result = discordant.compare(CONTEST.predictions(), tmp_path / "labels.parquet", cluster=GROUPS, **QUICK)
    assert result.pairs.equals(by_name("cluster", "team")["pairs"])


def test_an_array_follows_the_only_table_in_memory(tmp_path):
    CONTEST.save(tmp_path)
    result = discordant.compare(tmp_path / "predictions", CONTEST.labels(), cluster=GROUPS, **QUICK)
    assert_same_tables(result.tables, by_name("cluster", "team"))


def test_tables_in_two_orders_leave_an_array_in_doubt_and_the_advice_settles_it():
    with pytest.raises(discordant.InputError, match=r"(?s)not in the same order.*Make it a column"):
        discordant.compare(shuffled_predictions(), CONTEST.labels(), cluster=GROUPS, **QUICK)
    labels = CONTEST.labels().with_columns(team=GROUPS)
    for given in ("team", labels["team"]):
        result = discordant.compare(shuffled_predictions(), labels, cluster=given, **QUICK)
        assert_same_tables(result.tables, by_name("cluster", "team"))


def test_arrays_that_cannot_pair_are_refused(tmp_path):
    CONTEST.save(tmp_path)
    backwards = pd.Series(GROUPS)[::-1]
    for predictions, labels, array, cause in [
        (tmp_path / "predictions", tmp_path / "labels.parquet", GROUPS, "no ids to match"),
        (CONTEST.models, CONTEST.truth, GROUPS[:-1], "239 values, but the rows number 240"),
        (CONTEST.models, pd.Series(CONTEST.truth), backwards, "different indexes"),
        (CONTEST.predictions(), CONTEST.labels().to_pandas(), backwards, "different indexes"),
        (CONTEST.predictions(), CONTEST.labels(), backwards, "an index of its own"),
        (CONTEST.models, CONTEST.truth, np.zeros((240, 2)), "several values for a sample"),
    ]:
        with pytest.raises(discordant.InputError, match=cause):
            discordant.compare(predictions, labels, cluster=array, **QUICK)


def test_agreement_takes_an_array_of_clusters():
    tables = {name: pl.DataFrame({"label": own, "team": GROUPS}) for name, own in CONTEST.models.items()}
    expected = discordant.agreement(tables, cluster="team", align="position", resamples=99)
    assert_same_tables(discordant.agreement(CONTEST.models, cluster=GROUPS, resamples=99).tables, expected.tables)
    assert not expected.pairs.equals(discordant.agreement(CONTEST.models, resamples=99).pairs)


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (np.array([[0.25, 0.75], [1, 0]]), [[0.25, 0.75], [1, 0]]),
        ([[1, 0], [0.25, 0.75]], [[1, 0], [0.25, 0.75]]),
        ([np.array([1, 0]), np.array([0, 1])], [[1, 0], [0, 1]]),
        ([{"b", "a"}, set(), None], [["a", "b"], [], None]),
        (pd.Series([["a"], ["b", 1]]), [["a"], ["b", "1"]]),
    ],
)
def test_rows_of_several_values_become_list_cells(values, cells):
    column = as_column(values, "prediction")
    assert column.dtype == pl.List and column.to_list() == cells


def test_arrays_serve_every_kind_of_metric():
    rng = np.random.default_rng(0)
    classes, numbers, tags = rng.integers(3, size=90), rng.normal(size=90), rng.integers(2, size=(90, 3))
    weights = rng.uniform(0.1, 1, 90)
    for metric, truth, draw, oracle, more in [
        ("roc_auc", classes % 2, lambda: rng.random(90), metrics.roc_auc_score, {}),
        ("log_loss", classes, lambda: rng.dirichlet([1, 1, 1], 90), metrics.log_loss, {}),
        ("mae", numbers, lambda: rng.normal(size=(90, 1)), metrics.mean_absolute_error, {}),
        ("hamming_loss", tags, lambda: rng.integers(2, size=(90, 3)), metrics.hamming_loss, {}),
        ("accuracy", classes, lambda: rng.integers(3, size=90), metrics.accuracy_score, {"weight": weights}),
    ]:
        models = {"a": draw(), "b": draw()}
        board = discordant.compare(models, truth, metric=metric, resamples=99, **more).leaderboard
        expected = oracle(truth, models["a"], sample_weight=more.get("weight"))
        assert board.filter(model="a")["estimate"].item() == pytest.approx(expected), metric


def test_a_2d_array_holds_probabilities_whatever_the_metric():
    rng = np.random.default_rng(0)
    truth = rng.integers(12, size=120)
    models = {name: rng.dirichlet(np.ones(12), 120) for name in "ab"}
    board = discordant.compare(models, truth.tolist(), resamples=99, explain=False).leaderboard
    assert board.filter(model="a", metric="log_loss")["estimate"].item() == pytest.approx(
        metrics.log_loss(truth, models["a"])
    )
    board = discordant.compare(models, truth, **QUICK).leaderboard
    assert board.filter(model="a")["estimate"].item() == pytest.approx(np.mean(models["a"].argmax(axis=1) == truth))


def test_numbers_as_text_leave_the_order_of_probabilities_in_doubt_and_the_advice_settles_it():
    rng = np.random.default_rng(0)
    classes = ["1", "10", "2"]  # as scikit-learn sorts them
    truth = rng.choice(classes, 90)
    models = {name: rng.dirichlet(np.ones(3), 90) for name in "ab"}
    with pytest.raises(discordant.InputError, match=r"(?s)order 1, 10, 2.* or 1, 2, 10.*named by class"):
        discordant.compare(models, truth, metric="log_loss")
    tables = {name: pl.DataFrame(own, classes) for name, own in models.items()}
    result = discordant.compare(
        tables, truth, metric="log_loss", probability_column="*", align="position", resamples=99
    )
    assert result.leaderboard.filter(model="a")["estimate"].item() == pytest.approx(
        metrics.log_loss(truth, models["a"])
    )


def test_a_metric_object_stands_beside_names():
    rng = np.random.default_rng(0)
    words = rng.integers(5, 30, 100)
    errors = {"new": rng.binomial(words, 0.1), "old": rng.binomial(words, 0.2)}
    tables = {name: pl.DataFrame({"id": range(100), "errors": own, "words": words}) for name, own in errors.items()}
    wer = discordant.Metric("wer", lambda errors, words: errors / words, higher_is_better=False)
    for metric in (wer, [wer, "errors"]):
        board = discordant.compare(tables, metric=metric, score_column="errors", resamples=99).leaderboard
        assert board.filter(metric="wer").select("model", "estimate").rows() == [
            (name, pytest.approx(own.sum() / words.sum())) for name, own in errors.items()
        ]
    with pytest.raises(discordant.InputError, match='two metrics are called "wer"'):
        discordant.compare(tables, metric=[wer, discordant.Metric("wer", lambda errors: errors)])


def test_the_keywords_are_those_of_the_settings():
    assert (ROOT / "src/discordant/keywords.py").read_text(encoding="utf-8") == keywords_module()


def test_mypy_takes_right_calls_and_catches_wrong_ones(tmp_path):
    lines = [
        "import numpy as np, polars as pl, discordant",
        "models = {'a': np.zeros(3), 'b': np.ones(3)}",
        "discordant.compare(models, [0, 1, 1], margin=0.01, metric=['f1'], positive=1, slice=np.ones(3), seed=None)",
        "discordant.compare(pl.DataFrame(), margin={'f1': 0.1}, costs=pl.DataFrame(), config='a.toml').pairs.height",
        "discordant.compare(models, metric=[discordant.Metric('m', lambda a, b: a / b), 'accuracy'])",
        "discordant.agreement(['a.csv', 'b.csv'], scale=[1, 2, 3], cluster=pl.Series([1]))",
        "discordant.compare(models, baselin='a')  # wrong",
        "discordant.compare(models, adjust='holms')  # wrong",
        "discordant.compare(models, resamples='many')  # wrong",
        "discordant.agreement(models, margin=0.01)  # wrong",
    ]
    (tmp_path / "calls.py").write_text("\n".join(lines))
    command = [
        sys.executable,
        "-m",
        "mypy",
        "src",
        tmp_path / "calls.py",
    ]  # in the checkout, whose cache makes it quick
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    flagged = {int(line.split(":")[1]) for line in found.splitlines() if "calls.py" in line and ": error:" in line}
    assert flagged == {number for number, line in enumerate(lines, 1) if line.endswith("# wrong")}, found


def test_only_what_imports_prefect_changes_the_environment():
    program = """
import os
before = dict(os.environ)
import discordant, discordant.flows
discordant.compare({"a": [0, 1], "b": [1, 1]})
assert dict(os.environ) == before, dict(os.environ).items() ^ before.items()
discordant.flows.compare_flow
assert (os.environ["DO_NOT_TRACK"], os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"]) == ("1", "false")
"""
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "PREFECT_HOME") if name in os.environ}
    done = subprocess.run([sys.executable, "-c", program], env=bare, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no limit to set")
def test_blas_has_one_thread_only_while_some_run_lasts(monkeypatch):
    monkeypatch.setattr(api, "run_comparison", lambda *_: blas_threads())
    with threadpool_limits(2, user_api="blas"):
        assert discordant.compare(CONTEST.models, CONTEST.truth) == {1}
        assert blas_threads() == {2}

        first, second = one_blas_thread(), one_blas_thread()  # as on two threads, of which the first ends first
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_a_result_can_be_pickled_after_its_report_was_read():
    result = Contest.simulate({"a": 0.8, "b": 0.7, "c": 0.6}).compare()
    verdict = result.verdict
    copied = pickle.loads(pickle.dumps(result))
    assert copied.verdict == verdict and copied.leaderboard.equals(result.leaderboard)
