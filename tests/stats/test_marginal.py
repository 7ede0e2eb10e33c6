from dataclasses import astuple

import numpy as np
import pytest
from pytest import approx

from discordant.stats.agreement import marginal
from discordant.stats.agreement.marginal import clustered_marginal_shift, marginal_shift, stuart_maxwell


@pytest.fixture(params=[10**6, 0], ids=["dense", "sparse"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(marginal, "DENSE_CLASSES", request.param)


def test_reference_values(marginal_homogeneity_case, either_path):
    result, expected = stuart_maxwell(marginal_homogeneity_case.table), marginal_homogeneity_case.expected
    assert (result.statistic, result.pvalue) == approx((expected["stuart_maxwell"], expected["p"]), rel=1e-9)
    assert result.df == expected["df"]


@pytest.mark.parametrize("density", [0.003, 0.02, 0.5])
def test_both_paths_match_the_pseudoinverse(rng, either_path, density):
    table = rng.integers(1, 500, (120, 120)) * (rng.random((120, 120)) < density)
    links, excess = table + table.T, table.sum(axis=1) - table.sum(axis=0)
    covariance = np.diag(links.sum(axis=1)) - links
    result = stuart_maxwell(table)
    assert result.statistic == approx(excess @ np.linalg.pinv(covariance, rcond=1e-12) @ excess, rel=1e-9)
    assert result.df == np.linalg.matrix_rank(covariance)


@pytest.mark.parametrize("table", [[[5]], np.eye(4), np.zeros((3, 3))])
def test_raters_that_never_differ(table, either_path):
    assert astuple(stuart_maxwell(table)) == (0, 1, 0, 0)


def test_a_small_shift_shows_in_a_sparse_table_of_fifty_classes(rng):
    def rejections(shift):
        first = rng.integers(50, size=(40, 3000))
        second = np.where(rng.random(first.shape) < 0.05, rng.integers(50, size=first.shape), first)
        second[rng.random(first.shape) < shift] = 0
        return sum(marginal_shift(*pair, np.ones(3000), 50).pvalue < 0.05 for pair in zip(first, second, strict=True))

    assert rejections(0.03) >= 38
    assert rejections(0) <= 4


def test_clusters_of_one_sample_or_of_its_copies_give_the_plain_test(rng):
    first, second = rng.integers(6, size=200), rng.integers(5, size=200)
    plain = astuple(marginal_shift(first, second, np.ones(200), 8))
    for copies in (1, 5):
        rows = np.repeat(np.arange(200), copies)
        assert astuple(clustered_marginal_shift(first[rows], second[rows], rows, 8)) == approx(plain)
    assert clustered_marginal_shift(first, first, np.arange(200), 8).pvalue == 1
    assert clustered_marginal_shift(first[:0], first[:0], first[:0], 8).pvalue == 1
