from math import ceil

import pytest
from pytest import approx

from discordant.stats.power import detectable_difference, detectable_gap, samples_for_gap, samples_for_margin


def test_reference_values(mcnemar_sample_size_case):
    case = mcnemar_sample_size_case
    question = case.p_b - case.p_c, case.p_b + case.p_c, case.alpha
    assert ceil(samples_for_gap(*question, case.power, case.sides)) == case.expected["n"]
    assert samples_for_gap(*question, case.expected["power_at_n"], case.sides) == approx(case.expected["n"], rel=1e-9)


def test_the_detectable_gap_inverts_the_sample_size():
    assert detectable_gap(samples_for_gap(0.01, 0.05, 0.05), 0.05, 0.05) == approx(0.01)
    assert detectable_gap(samples_for_gap(0.02, 0.02, 0.05), 0, 0.05) == approx(0.02)
    assert detectable_gap(3, 0.5, 0.05) is None
    assert detectable_difference(0.01, 0.05) == approx(0.01 * (1.959964 + 0.841621))


def test_samples_for_a_margin():
    assert ceil(samples_for_margin(0.01, 0, 0.05)) == 268
    assert samples_for_margin(0.01, 0.1, 0.05) == approx((1.644854 + 0.841621) ** 2 * 1000)


@pytest.mark.parametrize("gap", [0, 0.2])
def test_an_impossible_gap_is_refused(gap):
    with pytest.raises(ValueError, match="discordance"):
        samples_for_gap(gap, 0.1, 0.05)
