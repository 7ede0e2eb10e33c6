import numpy as np
import pytest
from scipy import integrate, stats

from discordant.stats.sequential import Look, judge, mixture_boundary, tune


@pytest.mark.parametrize(("variance", "tuning", "level"), [(50, 200, 0.1), (4_000, 130, 0.01)])
def test_on_the_boundary_the_mixed_likelihood_ratio_is_one_over_the_level(variance, tuning, level):
    """Ville's inequality then gives the level."""
    total, prior = mixture_boundary(variance, tuning, level), stats.norm(0, tuning**-0.5)
    mixed, _ = integrate.quad(lambda s: np.exp(s * total - s * s * variance / 2) * prior.pdf(s), -2, 2, points=[0])
    assert mixed == pytest.approx(1 / level)


def look(nights, gain, too_few=False):
    error = (0.06 / (1_000 * nights)) ** 0.5
    return Look(nights, 1_000 * nights, gain, error, error, too_few)


TUNING = tune(look(1, 0), 0.01)


def test_a_model_at_the_margin_seldom_passes_however_often_one_looks():
    nights = np.arange(1, 101)
    gains = np.random.default_rng(0).normal(-0.01, 0.06**0.5 / 1_000**0.5, (300, 100)).cumsum(axis=1) / nights
    assert np.mean((gains + 0.01 > 1.645 * np.sqrt(0.06 / 1_000 / nights)).any(axis=1)) > 0.25
    passes = [
        any(judge(look(n, gain), TUNING, 0.01, 0.05, 1).verdict == "pass" for n, gain in enumerate(own.tolist(), 1))
        for own in gains
    ]
    assert np.mean(passes) <= 0.05


@pytest.mark.parametrize(("gain", "verdict"), [(-0.006, "pass"), (-0.013, "fail")])
def test_the_nights_needed_are_just_enough(gain, verdict):
    needed = judge(look(3, gain), TUNING, 0.01, 0.05, 4).nights_needed
    verdicts = [judge(look(3 + more, gain), TUNING, 0.01, 0.05, 4).verdict for more in (needed - 1, needed)]
    assert verdicts == ["inconclusive", verdict]


def test_a_decision_stands_until_the_gain_moves_past_its_limit():
    passed = judge(look(8, -0.001), TUNING, 0.01, 0.05, 1)
    assert passed.verdict == "pass" and judge(look(9, -0.005), TUNING, 0.01, 0.05, 1).verdict == "inconclusive"
    assert judge(look(9, -0.005), TUNING, 0.01, 0.05, 1, passed).verdict == "pass"
    assert judge(look(12, -0.011), TUNING, 0.01, 0.05, 1, passed).verdict == "inconclusive"


def test_few_disagreements_give_no_verdict_unless_the_samples_are_very_many():
    def identical(samples):
        return judge(Look(1, samples, 0, 1.645 / samples, 1.645 / samples, True), None, 0.01, 0.05, 1).verdict

    assert [identical(1_000), identical(10_000)] == ["inconclusive", "pass"]
