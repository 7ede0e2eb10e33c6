"""`discordant agreement`, from ratings to its tables, against R, statsmodels, scikit-learn and krippendorff."""

import os
import subprocess
import sys
from itertools import combinations

import krippendorff
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

import discordant
from command import refusal, run
from contest import assert_same_tables, read_tables, row_of

SCALE = [-2, -1, 0, 1]


def simulate(noise, items=300, skipped=0.2, seed=0):
    """Each rater's grades, with None for a skipped item. The first rater skips none."""
    rng, ratings = np.random.default_rng(seed), {}
    truth = rng.choice(SCALE, items)
    for name, spread in noise.items():
        grades = np.clip(np.round(truth + rng.normal(0, spread, items)), SCALE[0], SCALE[-1]).astype(int)
        ratings[name] = np.where(rng.random(items) < skipped * bool(ratings), None, grades).tolist()
    return ratings


RATINGS = simulate({"a": 0.4, "b": 0.5, "c|<d>": 0.6})
WIDE = pl.DataFrame({"id": [f"i{number}" for number in range(300)]} | RATINGS)
LONG = WIDE.unpivot(index="id", variable_name="rater", value_name="label").drop_nulls()


def agree(ratings, **settings):
    return discordant.agreement(ratings, resamples=499, **settings)


def estimate(result, name):
    return row_of(result.coefficients, coefficient=name)["estimate"]


def two_raters(table):
    first, second = np.indices(np.shape(table)).reshape(2, -1)
    return {"a": np.repeat(first, np.ravel(table)), "b": np.repeat(second, np.ravel(table))}


def test_fleiss_kappa(fleiss_kappa_case):
    ratings = np.array([np.repeat(np.arange(len(item)), item) for item in fleiss_kappa_case.counts]).T
    assert estimate(agree(dict(enumerate(ratings))), "fleiss_kappa") == pytest.approx(
        fleiss_kappa_case.expected["kappa"]
    )


def test_krippendorffs_alpha(krippendorff_alpha_case):
    ratings = krippendorff_alpha_case.ratings
    result = agree(dict(enumerate(ratings)), scale=sorted({grade for own in ratings for grade in own} - {None}))
    for kind in ("nominal", "ordinal", "interval"):
        assert estimate(result, f"krippendorff_alpha_{kind}") == pytest.approx(krippendorff_alpha_case.expected[kind])


def test_gwets_ac1(gwet_ac1_pabak_case):
    result, expected = agree(two_raters(gwet_ac1_pabak_case.table)), gwet_ac1_pabak_case.expected
    assert (estimate(result, "gwet_ac1"), result.pairs["kappa"][0]) == pytest.approx(
        (expected["ac1"], expected["kappa"])
    )


def test_each_pair_is_measured_on_the_items_that_both_rated():
    result = agree(WIDE, scale=SCALE)
    for a, b in combinations(RATINGS, 2):
        first, second = WIDE.select(a, b).drop_nulls().to_numpy().T
        row = row_of(result.pairs, rater_a=a, rater_b=b)
        assert (row["n"], row["agreement"]) == (len(first), pytest.approx(np.mean(first == second)))
        assert row["kappa"] == pytest.approx(cohen_kappa_score(first, second))
        assert row["weighted_kappa"] == pytest.approx(cohen_kappa_score(first, second, weights="quadratic"))
        cell = row_of(result.tables["rater_confusions"], rater_a=a, rater_b=b, label_a="-1", label_b="0")
        assert cell["count"] == np.sum((first == -1) & (second == 0))
        margins = row_of(result.tables["rater_margins"], rater_a=a, rater_b=b, **{"class": "1"})
        assert (margins["count_a"], margins["count_b"]) == (np.sum(first == 1), np.sum(second == 1))
    assert estimate(result, "mean_pairwise_kappa") == pytest.approx(result.pairs["kappa"].mean())


def test_the_interval_is_that_of_resampling_items():
    matrix, rng = np.array(list(RATINGS.values()), float), np.random.default_rng(1)
    draws = [
        krippendorff.alpha(matrix[:, rng.integers(300, size=300)], level_of_measurement="ordinal") for _ in range(1_000)
    ]
    row = row_of(discordant.agreement(WIDE, scale=SCALE).coefficients, coefficient="krippendorff_alpha_ordinal")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.006)


def test_every_layout_gives_the_same_tables(tmp_path):
    (tmp_path / "raters").mkdir()
    long = LONG.with_columns(pl.col("rater").replace("c|<d>", "c")).sample(fraction=1, shuffle=True, seed=0)
    long.write_ndjson(tmp_path / "long.jsonl")
    WIDE.rename({"c|<d>": "c"}).write_csv(tmp_path / "wide.csv", separator=";")
    for (rater,), own in long.partition_by("rater", as_dict=True, include_key=False).items():
        own.write_parquet(tmp_path / "raters" / f"{rater}.parquet")
    expected = agree(long, scale=SCALE).tables
    for number, name in enumerate(("long.jsonl", "wide.csv", "raters")):
        flags = ["--scale", "-2,-1,0,1", "--resamples", 499, "--direct", "--out", tmp_path / str(number)]
        assert run("agreement", tmp_path / name, *flags).code == 0
        assert_same_tables(read_tables(tmp_path / str(number)), expected)


@pytest.mark.parametrize(("noise", "verdict"), [(1.5, "worse"), (0.5, "inconclusive"), (0, "better")])
def test_a_candidate_is_held_against_the_raters_own_agreement(noise, verdict):
    ratings = simulate({"a": 0.5, "b": 0.5, "c": 0.5, "judge": noise}, skipped=0)
    result = agree(ratings, candidate="judge")
    with_judge = np.mean([cohen_kappa_score(ratings["judge"], ratings[name]) for name in "abc"])
    among = np.mean([cohen_kappa_score(ratings[a], ratings[b]) for a, b in combinations("abc", 2)])
    assert estimate(result, "candidate_difference") == pytest.approx(with_judge - among)
    assert result.run["summary"]["candidate"] == verdict and result.verdict.startswith("judge")


def test_a_rater_who_leans_is_named_with_the_class():
    ratings = simulate({"a": 0.3, "b": 0.3, "c": 0.3, "d": 0.3}, skipped=0)
    ratings["d"][:90] = [1] * 90
    result = agree(ratings)
    strongest = result.tables["leanings"].sort("difference").row(-1, named=True)
    assert (strongest["rater"], strongest["class"], strongest["significant"]) == ("d", "1", True)
    assert result.tables["raters"].sort("mean_kappa")["rater"][0] == "d"


def test_the_most_disputed_item_comes_first():
    ratings = {"a": [0, 0, 1, 2], "b": [0, 0, 0, 2], "c": [0, 1, 2, 2]}
    disputed = agree(pl.DataFrame({"id": list("wxyz")} | ratings)).tables["disputed"]
    assert disputed["id"].unique(maintain_order=True).to_list() == ["y", "x"]


def test_the_kappa_paradox_is_warned_of():
    result = agree(two_raters([[118, 5], [2, 0]]))
    assert result.pairs.select("agreement", "kappa").row(0) == pytest.approx((0.944, -0.0234), abs=1e-4)
    assert any("kappa paradox" in warning for warning in result.warnings)
    assert result.tables["class_agreement"]["agreement"].to_list() == pytest.approx([236 / 243, 0])


def test_constant_raters_have_no_kappa_but_a_reason():
    row = agree({"a": ["yes"] * 5, "b": ["yes"] * 5}).pairs.row(0, named=True)
    assert (row["agreement"], row["kappa"]) == (1, None) and "same label" in row["note"]


def test_copies_within_a_cluster_add_no_precision():
    copies = WIDE.rename({"id": "document"}).join(pl.DataFrame({"copy": range(10)}), how="cross").drop("copy")
    clustered = agree(copies.with_row_index("id"), cluster="document").coefficients
    for limit in ("ci_low", "ci_high"):
        assert clustered[limit].to_list() == pytest.approx(agree(WIDE).coefficients[limit].to_list(), abs=0.005)


def test_convabuse(shared_data):
    result = agree(shared_data / "convabuse" / "ratings.csv", scale="-3,-2,-1,0,1")
    found = [estimate(result, f"krippendorff_alpha_{kind}") for kind in ("nominal", "ordinal", "interval")]
    assert found == pytest.approx([0.43737, 0.65977, 0.73392], abs=5e-6)


@pytest.mark.parametrize(
    ("table", "flags", "words"),
    [
        (pl.concat([LONG, LONG.head(1)]), [], "may rate an item once"),
        (LONG.filter(rater="a"), [], "only one rater"),
        (LONG, ["--scale", "-1,0,1"], "-2"),
        (LONG, ["--candidate", "aa"], 'Did you mean "a"'),
        (LONG.filter(pl.col("rater") != "a"), ["--candidate", "b"], "two other raters"),
        (LONG.with_columns(id=pl.col("id") + pl.col("rater")), [], "no item has ratings by two"),
        (LONG.with_columns(prediction=1), [], "--label-column"),
    ],
)
def test_refusals(tmp_path, table, flags, words):
    table.write_csv(tmp_path / "ratings.csv")
    assert words in refusal("agreement", tmp_path / "ratings.csv", "--direct", "--out", tmp_path / "out", *flags)


@pytest.mark.xdist_group("prefect")
def test_the_flow_equals_a_direct_run(tmp_path, prefect_server):
    LONG.write_csv(tmp_path / "ratings.csv")
    command = [sys.executable, "-m", "discordant", "agreement", "ratings.csv", "--resamples", "499", "--out", "out"]
    environment = os.environ | {"PREFECT_API_URL": prefect_server}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert_same_tables(read_tables(tmp_path / "out"), agree(LONG).tables)


def test_raters_whose_names_differ_only_in_case_are_pointed_out():
    assert not any("letter case" in warning for warning in agree(LONG).warnings)
    warnings = agree(LONG.with_columns(pl.col("rater").replace("b", "A"))).warnings
    assert "The raters A, a differ only in letter case, and were taken as two." in warnings
