from math import ceil

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from discordant.stats.power import detectable_difference, detectable_gap, samples_for_gap, samples_for_margin
from discordant.stats.proportions import tango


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
    assert ceil(samples_for_margin(0.01, 0, 0.05)) == 299 and 0.99**299 < 0.05 < 0.99**298
    # As the margin shrinks beside the discordance, the variance at the margin becomes the discordance.
    assert samples_for_margin(1e-5, 0.1, 0.05) == approx((1.644854 + 0.841621) ** 2 * 1e9)


def outcomes(samples, only_a, only_b):
    """Every likely pair of counts of disagreements, and its chance."""
    counts = (np.arange(int(stats.binom.isf(1e-7, samples, share)) + 1) for share in (only_a, only_b))
    b, c = (grid.ravel() for grid in np.meshgrid(*counts))
    return b, c, stats.binom.pmf(b, samples, only_a) * stats.binom.pmf(c, samples - b, only_b / (1 - only_a))


@pytest.mark.parametrize(
    ("margin", "discordance"), [(0.01, 0.001), (0.01, 0.005), (0.01, 0.01), (0.01, 0.05), (0.05, 0.2), (0.1, 0.1)]
)
def test_an_equal_model_passes_as_often_as_promised(margin, discordance):
    samples = ceil(samples_for_margin(margin, discordance, 0.05))
    b, c, chance = outcomes(samples, discordance / 2, discordance / 2)
    assert 0.79 < chance[tango(b, c, samples, 0.9)[0] > -margin].sum() < 0.87


@pytest.mark.parametrize(("gap", "discordance"), [(0.01, 0.05), (0.05, 0.1), (0.02, 0.03), (0.4, 0.5)])
@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_the_exact_test_has_nearly_the_promised_power(gap, discordance, alpha):
    b, c, chance = outcomes(
        ceil(samples_for_gap(gap, discordance, alpha)), (discordance + gap) / 2, (discordance - gap) / 2
    )
    assert 0.75 < chance[2 * stats.binom.cdf(c, b + c, 0.5) <= alpha].sum() < 0.87


@pytest.mark.parametrize("gap", [0, 0.2])
def test_an_impossible_gap_is_refused(gap):
    with pytest.raises(ValueError, match="discordance"):
        samples_for_gap(gap, 0.1, 0.05)
