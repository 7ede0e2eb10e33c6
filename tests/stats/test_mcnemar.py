from math import comb, log10

import numpy as np
import pytest
from pytest import approx

from discordant.stats.mcnemar import cochran_q, mcnemar, mcnemar_test, obuchowski

KEYS = {"exact": "exact", "mid-p": "midp", "corrected": "edwards", "asymptotic": "asymptotic"}


def test_reference_values(mcnemar_case):
    table, expected = mcnemar_case.table, mcnemar_case.expected
    for variant, key in KEYS.items():
        result = mcnemar_test(table, variant)
        assert result.pvalue == approx(expected[f"p_{key}"], rel=1e-9, abs=0)
        assert result.log10_pvalue == approx(log10(expected[f"p_{key}"]), rel=1e-9)
        assert result.df == (None if variant in ("exact", "mid-p") else 1)
    assert mcnemar_test(table, "asymptotic").statistic == approx(expected["chi2"], rel=1e-9)
    assert mcnemar_test(table, "corrected").statistic == approx(expected["chi2_edwards"], rel=1e-9)


def test_log_pvalues_survive_underflow(mcnemar_log10_case):
    case = mcnemar_log10_case
    for variant, key in KEYS.items():
        assert mcnemar_test(case.table, variant).log10_pvalue == approx(case.expected[f"log10_p_{key}"], rel=1e-9)


@pytest.mark.parametrize(("b", "c"), [(0, 1), (0, 960), (0, 970), (0, 5000), (3, 1000), (100, 1400), (700, 701)])
def test_exact_tails_match_integer_arithmetic_on_both_sides_of_underflow(b, c):
    ways, scale = 2 * sum(comb(b + c, k) for k in range(b + 1)), (b + c) * log10(2)
    assert mcnemar_test([[0, b], [c, 0]]).log10_pvalue == approx(log10(ways) - scale, rel=1e-9)
    assert mcnemar_test([[0, b], [c, 0]], "mid-p").log10_pvalue == approx(log10(ways - comb(b + c, b)) - scale)


def test_auto_picks_a_variant_for_each_pair():
    b, c = np.array([4, 5, 39, 40, 0]), np.array([20, 20, 60, 60, 0])
    variants = ["exact", "corrected", "corrected", "asymptotic", "exact"]
    expected = [mcnemar_test([[0, x], [y, 0]], variant).pvalue for x, y, variant in zip(b, c, variants, strict=True)]
    assert mcnemar(b, c, "auto").pvalue.tolist() == expected


@pytest.mark.parametrize(
    "table", [np.ones((3, 3)), [1, 2, 3, 4], [[1, -1], [0, 0]], [[1, 0.5], [0, 0]], [[1, None]] * 2]
)
def test_what_is_no_table_of_counts_is_refused(table):
    with pytest.raises(ValueError, match="the table must"):
        mcnemar_test(table)


def test_an_unknown_variant_is_refused():
    with pytest.raises(ValueError, match="mid-p"):
        mcnemar_test([[1, 1], [1, 1]], "midp")


def test_cochran(cochran_q_case):
    right = np.repeat(cochran_q_case.patterns, cochran_q_case.counts, axis=0)
    result = cochran_q(right.T @ right)
    assert {"q": result.statistic, "df": result.df, "p": result.pvalue} == approx(cochran_q_case.expected, rel=1e-9)


def test_nothing_to_test_gives_p_of_one():
    assert cochran_q(np.full((3, 3), 7)).pvalue == cochran_q(np.array([[7]])).pvalue == 1
    assert obuchowski(np.array([0, 5]), np.array([0, 25]), [9, 1]).pvalue.tolist() == [1, 1]
