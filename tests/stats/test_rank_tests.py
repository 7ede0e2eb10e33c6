from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from discordant.stats.rank_tests import friedman, hodges_lehmann, wilcoxon
from discordant.stats.ties import paired_differences


def test_friedman_reference_values(friedman_case):
    result, expected = friedman(np.transpose(friedman_case.scores)), friedman_case.expected
    tests = result.chi_square, result.iman_davenport
    found = np.ravel([(test.statistic, test.pvalue) for test in tests])
    assert found == approx([expected[key] for key in ("chi2", "p", "iman_davenport_f", "p_f")], rel=1e-9)
    assert result.mean_ranks == approx(expected["mean_ranks"], rel=1e-9)
    assert result.df == (expected["df"], 39)


def test_friedman_matches_scipy_with_ties(rng):
    merit = rng.integers(-2, 3, (5, 20))
    assert friedman(merit).chi_square.pvalue[0] == approx(stats.friedmanchisquare(*merit).pvalue)


@pytest.mark.parametrize(
    ("scores", "datasets", "pvalue"),
    [([1, 2], 3, 1 / 4), ([3, 2, 1], 4, 1 / 216), ([1, 1, 2], 3, 1 / 9), ([1, 2, 3], 1, 1), ([0.3, 0.1 + 0.2], 30, 1)],
)
def test_data_sets_that_all_agree_get_the_exact_chance_of_that(scores, datasets, pvalue):
    result = friedman(np.transpose([scores] * datasets))
    assert result.iman_davenport.pvalue[0] == approx(pvalue)
    assert not np.isnan([result.iman_davenport.statistic, result.chi_square.pvalue]).any()


def test_wilcoxon_reference_values(wilcoxon_signed_rank_case):
    differences, expected = np.array([wilcoxon_signed_rank_case.differences], float), wilcoxon_signed_rank_case.expected
    assert wilcoxon(differences).statistic[0] == expected["w_plus"]
    assert wilcoxon(differences).pvalue[0] == approx(expected["p_exact"], rel=1e-9)
    assert wilcoxon(differences, exact_up_to=0).pvalue[0] == approx(expected["p_normal_cc"], rel=1e-9)


def test_subtraction_does_not_break_ties():
    scores = np.array([[0.5, 0.825, 0.375, 0.5], [0.525, 0.775, 0.325, 0.55]])
    assert wilcoxon(paired_differences(scores, np.array([0]), np.array([1]))).statistic[0] == 6


def test_the_exact_tail_counts_every_pattern_of_signs(rng):
    differences = np.vstack([rng.integers(-2, 5, (20, 9)), np.zeros(9), np.full(9, 0.01)])
    expected = []
    for row in differences:
        ranks = stats.rankdata(np.abs(row[row != 0]))
        sums = np.array([ranks @ signs for signs in product((-1, 1), repeat=len(ranks))])
        expected.append(np.mean(np.abs(sums) >= abs(ranks @ np.sign(row[row != 0]))))
    assert wilcoxon(differences).pvalue == approx(expected)
    assert wilcoxon(differences).log10_pvalue == approx(np.log10(expected))


def test_many_data_sets_match_scipy(rng):
    differences = rng.integers(-8, 11, (5, 90)).astype(float)
    assert wilcoxon(differences).pvalue == approx(stats.wilcoxon(differences.T, correction=True).pvalue)


@pytest.mark.parametrize("datasets", [6, 15, 50, 51, 120])
def test_the_hodges_lehmann_interval_ends_where_wilcoxon_rejects(datasets, rng):
    differences = rng.normal(size=(4, datasets))
    estimate, low, high = hodges_lehmann(differences, 0.95)
    walsh = [[(x + y) / 2 for i, x in enumerate(row) for y in row[i:]] for row in differences]
    assert estimate == approx(np.median(walsh, axis=1))
    for limit, outwards in (low, -1e-9), (high, 1e-9):
        assert np.all(wilcoxon(differences - limit[:, None] - outwards).pvalue <= 0.05)
        assert np.all(wilcoxon(differences - limit[:, None] + outwards).pvalue > 0.05)


def test_five_data_sets_bound_nothing():
    assert np.ravel(hodges_lehmann(np.ones((1, 5)), 0.95)).tolist() == [1, -np.inf, np.inf]
