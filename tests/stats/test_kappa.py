import numpy as np
import pytest
from pytest import approx

from discordant.stats.agreement.kappa import cohen_kappa, kappa_of_cells, kappa_of_counts


def test_reference_values(cohen_kappa_case):
    case = cohen_kappa_case
    found = {}
    for weights, suffix in [(None, ""), ("linear", "_linear"), ("quadratic", "_quadratic")]:
        result = cohen_kappa(case.table, weights, case.level)
        found[f"kappa{suffix}"], found[f"se{suffix}"] = result.kappa, result.standard_error
        found[f"ci{suffix}"] = [result.ci_low, result.ci_high]
    for key, expected in case.expected.items():
        assert found[key] == (None if expected is None else approx(expected, rel=1e-9)), key


def test_weights_come_from_the_declared_scale():
    table = np.zeros((4, 4), int)
    table[[0, 1, 3, 3], [0, 3, 1, 3]] = 1
    assert cohen_kappa(table, "quadratic").kappa == approx(0.4074, abs=5e-5)


def test_int32_counts_do_not_overflow():
    assert cohen_kappa(np.array([[100000, 25000], [25000, 100000]], np.int32)).kappa == approx(0.6)
    assert kappa_of_counts(np.array([200000], np.int32), np.array([2 * 125000**2]), 250000) == approx([0.6])


def test_constant_raters_have_no_kappa_however_many_cells():
    codes = np.zeros(100_000, int)
    for result in cohen_kappa([[9]], "linear"), kappa_of_cells(codes, codes, codes + 1, 0.95):
        assert (result.kappa, result.agreement) == (None, 1)
        assert "same label" in result.reason
    assert np.isnan(kappa_of_counts(np.array([9]), np.array([81]), 9)).all()


def test_copies_within_a_cluster_add_no_certainty(rng):
    first, second = rng.integers(3, size=(2, 50))
    plain = kappa_of_cells(first, second, np.ones(50), 0.95)
    copied = kappa_of_cells(first, second, np.full(50, 10), 0.95, cluster=3 * np.arange(50))
    assert copied.standard_error == approx(plain.standard_error * np.sqrt(50 / 49))
    alone = kappa_of_cells(first, second, np.ones(50), 0.95, cluster=np.full(50, 4))
    assert (alone.kappa, alone.standard_error, alone.ci_low) == (plain.kappa, None, None)


@pytest.mark.parametrize("arguments", [([[0, 0], [0, 0]],), ([[1, 2]],), (np.eye(2), "cubic"), (np.eye(2), None, 95)])
def test_bad_input_is_refused(arguments):
    with pytest.raises(ValueError, match=r"must|no counts"):
        cohen_kappa(*arguments)
