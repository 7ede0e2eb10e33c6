"""The pipeline's figures against scikit-learn, statsmodels, SciPy and naive loops."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.stats.contingency_tables import cochrans_q, mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import discordant
from contest import Contest, from_counts, row_of

ORACLES = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "macro_precision": partial(metrics.precision_score, average="macro"),
    "macro_recall": partial(metrics.recall_score, average="macro"),
    "macro_f1": partial(metrics.f1_score, average="macro"),
    "f1": partial(metrics.f1_score, labels=[2], average="macro"),
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
    "linear_kappa": partial(metrics.cohen_kappa_score, weights="linear"),
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
}
CONTEST = Contest.simulate({"a": 0.8, "b": 0.78, "c": 0.72, "d": 0.6})


def macro_f1(truth, predicted):
    hits, sizes = np.bincount(truth, truth == predicted), np.bincount(truth) + np.bincount(predicted)
    return np.mean(2 * hits / sizes)


def two_by_two(a, b):
    first, second = CONTEST.right(a), CONTEST.right(b)
    return [[np.sum(x & y) for y in (second, ~second)] for x in (first, ~first)]


def test_every_metric_has_the_estimate_of_scikit_learn_and_an_interval_and_a_test():
    result = CONTEST.compare(metric=list(ORACLES), positive=2, scale="0,1,2,3")
    assert len(result.leaderboard) == 4 * len(ORACLES)
    value = {}
    for row in result.leaderboard.to_dicts():
        value[row["metric"], row["model"]] = ORACLES[row["metric"]](CONTEST.truth, CONTEST.models[row["model"]])
        assert row["estimate"] == pytest.approx(value[row["metric"], row["model"]])
        assert row["ci_low"] < row["estimate"] < row["ci_high"]
    for row in result.pairs.to_dicts():
        gap = value[row["metric"], row["model_a"]] - value[row["metric"], row["model_b"]]
        assert row["ci_low"] < row["difference"] == pytest.approx(gap)
        assert row["pvalue"] <= row["pvalue_adjusted"] <= 1
    assert result.pairs.filter(model_a="a", model_b="d")["winner"].to_list() == ["a"] * len(ORACLES)


@pytest.mark.parametrize(
    ("variant", "options"),
    [("exact", {}), ("corrected", {"exact": False}), ("asymptotic", {"exact": False, "correction": False})],
)
def test_mcnemar_and_its_table_are_those_of_statsmodels(variant, options):
    for row in CONTEST.compare(metric="accuracy", test=variant).pairs.to_dicts():
        table = two_by_two(row["model_a"], row["model_b"])
        assert [[row["both_correct"], row["only_a_correct"]], [row["only_b_correct"], row["both_wrong"]]] == table
        assert row["pvalue"] == pytest.approx(mcnemar(table, **options).pvalue)
        assert row["odds_ratio"] == pytest.approx(table[0][1] / table[1][0])


@pytest.mark.parametrize(
    ("ours", "theirs"), [("holm", "holm"), ("bonferroni", "bonferroni"), ("bh", "fdr_bh"), ("by", "fdr_by")]
)
def test_adjustments_are_those_of_statsmodels(ours, theirs):
    pairs = CONTEST.compare(metric="accuracy", adjust=ours).pairs
    rejected, adjusted, *_ = multipletests(pairs["pvalue"], method=theirs)
    assert pairs["pvalue_adjusted"].to_list() == pytest.approx(adjusted)
    assert pairs["significant"].to_list() == rejected.tolist()


def test_wilson_intervals_cochrans_q_and_rank_ranges():
    result = CONTEST.compare(metric="accuracy")
    wins = result.pairs.filter("significant").to_dicts()
    assert 0 < len(wins) < 6
    for row in result.leaderboard.to_dicts():
        model = row["model"]
        expected = proportion_confint(CONTEST.right(model).sum(), 600, method="wilson")
        assert (row["ci_low"], row["ci_high"]) == pytest.approx(expected)
        own = [win["winner"] == model for win in wins if model in (win["model_a"], win["model_b"])]
        assert (row["rank_low"], row["rank_high"]) == (1 + own.count(False), 4 - own.count(True))
    right = np.column_stack([CONTEST.right(model) for model in CONTEST.models]).astype(int)
    assert result.run["summary"]["cochran_q"]["statistic"] == pytest.approx(cochrans_q(right).statistic)


def test_kappa_on_labels_and_on_right_and_wrong():
    for row in CONTEST.compare().tables["agreement"].to_dicts():
        a, b = row["model_a"], row["model_b"]
        assert row["agreement"] == pytest.approx(np.mean(CONTEST.models[a] == CONTEST.models[b]))
        assert row["kappa"] == pytest.approx(metrics.cohen_kappa_score(CONTEST.models[a], CONTEST.models[b]))
        assert row["error_kappa"] == pytest.approx(metrics.cohen_kappa_score(CONTEST.right(a), CONTEST.right(b)))


@pytest.mark.parametrize("samples", [500, 17_000], ids=["a group per sample", "dealt into groups"])
def test_the_paired_bootstrap_agrees_with_one_over_sample_indices(samples):
    contest, rng = Contest.simulate({"a": 0.8, "b": 0.75}, samples), np.random.default_rng(1)
    truth, a, b = contest.truth, *contest.models.values()
    naive = {"accuracy": [], "macro_f1": []}
    for _ in range(2_000):
        rows = rng.integers(samples, size=samples)
        t, x, y = truth[rows], a[rows], b[rows]
        naive["accuracy"].append(np.mean(x == t) - np.mean(y == t))
        naive["macro_f1"].append(macro_f1(t, x) - macro_f1(t, y))
    for row in contest.compare(interval="bootstrap", resamples=4_000).pairs.to_dicts():
        low, high = np.quantile(naive[row["metric"]], [0.025, 0.975])
        # Each limit's noise is 2% of the width. Without pairing, the interval would be a quarter wider.
        assert (row["ci_low"], row["ci_high"]) == pytest.approx((low, high), abs=0.06 * (high - low))


def test_the_jackknife_interval_is_that_of_leaving_each_sample_out():
    contest = Contest.simulate({"a": 0.8, "b": 0.6}, 200)
    left_out = np.array(
        [
            [macro_f1(np.delete(contest.truth, row), np.delete(own, row)) for own in contest.models.values()]
            for row in range(200)
        ]
    )
    gaps = left_out[:, 0] - left_out[:, 1]
    row = row_of(contest.compare().pairs, metric="macro_f1")
    half = stats.t.ppf(0.975, 199) * np.sqrt(np.sum((gaps - gaps.mean()) ** 2))
    assert (row["ci_high"] - row["ci_low"]) / 2 == pytest.approx(half)


@pytest.mark.parametrize("lower", [False, True])
def test_numeric_scores_get_the_paired_t_in_either_direction(lower):
    rng = np.random.default_rng(0)
    a = 1e6 + rng.normal(size=300)
    b = a + rng.normal(0.2, 0.5, 300)
    result = discordant.compare(
        {"a": a, "b": b}, score_column="loss", **{"lower_is_better" if lower else "higher_is_better": "loss"}
    )
    row, expected = row_of(result.pairs, metric="loss"), stats.ttest_rel(a, b)
    assert row["pvalue"] == pytest.approx(expected.pvalue)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(expected.confidence_interval()))
    assert row["winner"] == result.leaderboard["model"][0] == ("a" if lower else "b")


def test_errors_as_a_score_mirror_right_answers():
    right = {model: CONTEST.right(model) for model in CONTEST.models}
    errors = discordant.compare({model: ~own for model, own in right.items()}, lower_is_better="score").pairs
    same = ["winner", "pvalue", "both_correct", "only_a_correct", "only_b_correct", "odds_ratio"]
    assert errors.select(same).equals(CONTEST.compare(metric="accuracy").pairs.select(same))


@pytest.mark.parametrize("variant", ["exact", "mid-p", "corrected", "asymptotic", "auto"])
def test_identical_models_have_p_of_one_and_an_interval(variant):
    result = from_counts(40, 0, 0, 10).compare(test=variant)
    assert result.pairs["pvalue"].to_list() == [1, 1]
    assert result.pairs["ci_high"][0] == -result.pairs["ci_low"][0] == pytest.approx(0.0713, abs=5e-5)
    assert result.pairs["ci_high"][1] > 0.03


def test_a_tiny_p_keeps_its_logarithm():
    row = from_counts(0, 10_000, 20_000, 0).compare(metric="accuracy", resamples=19).pairs.row(0, named=True)
    assert row["log10_pvalue"] == pytest.approx(-739.57, abs=0.005)


def test_a_baseline_is_always_model_b_and_can_limit_the_family():
    result = CONTEST.compare(metric="accuracy", baseline="b", pairs="baseline")
    assert result.pairs.select("model_a", "model_b").rows() == [("a", "b"), ("c", "b"), ("d", "b")]
    assert result.pairs["pvalue_adjusted"].to_list() == pytest.approx(
        multipletests(result.pairs["pvalue"], method="holm")[1]
    )
    assert result.leaderboard["rank_low"].null_count() == 4


def test_undefined_values_are_null_and_never_nan():
    contest = Contest(np.zeros(30, int), {"a": np.zeros(30, int), "b": np.zeros(30, int)})
    result = contest.compare(metric=["accuracy", "mcc", "kappa"])
    assert result.leaderboard["estimate"].to_list() == [1, 1, None, None, None, None]
    assert any("mcc is undefined" in warning for warning in result.warnings)
    for table in result.tables.values():
        assert not any(column.is_nan().any() for column in table.select(pl.col(pl.Float64)))
