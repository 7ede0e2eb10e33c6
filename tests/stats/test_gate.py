from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from discordant.stats.gate import check_gate
from discordant.stats.metrics.classification import KAPPA
from discordant.stats.paired.inputs import RunSpread
from discordant.stats.proportions import tango


@pytest.fixture
def gate(method_for):
    def check(values, margin=0.01, checks=1, **settings):
        n = len(values[0])
        found = check_gate(method_for(values, **settings), np.array([0]), np.array([1]), margin, 0.05, checks, n)
        return SimpleNamespace(**vars(found), samples_needed=np.ceil(found.growth_needed * n))

    return check


@pytest.mark.parametrize("samples", [5, 100, 267])
def test_identical_predictions_need_268_samples_for_one_point(samples, gate, two_models):
    result = gate(two_models(samples - 2, 0, 0, 2))
    assert (result.verdict[0], result.samples_needed[0]) == ("inconclusive", 268)
    enough = gate(two_models(266, 0, 0, 2))
    assert enough.verdict[0] == "pass" and enough.close_call[0] and np.isnan(enough.samples_needed[0])


@pytest.mark.parametrize(
    ("only_a", "only_b", "verdict", "better", "worse"),
    [(60, 20, "pass", True, False), (20, 60, "fail", False, True), (30, 45, "inconclusive", False, True)],
)
def test_verdicts_whichever_way_is_better(only_a, only_b, verdict, better, worse, gate, two_models):
    right = two_models(800, only_a, only_b, 100)
    gain, loss = gate(right), gate(1 - right, higher_is_better=False)
    for result in gain, loss:
        assert (result.verdict[0], result.better[0], result.worse[0]) == (verdict, better, worse)
    assert loss.ci_low == approx(-gain.ci_high)


def test_failing_is_adjusted_for_the_checks_and_passing_is_not(gate, two_models):
    assert [gate(two_models(800, 20, 45, 100), checks=n).verdict[0] for n in (1, 10)] == ["fail", "inconclusive"]
    assert [gate(two_models(800, 35, 30, 100), checks=n).verdict[0] for n in (1, 10)] == ["pass", "pass"]


@pytest.mark.parametrize(("counts", "verdict"), [((400, 25, 25, 50), "pass"), ((400, 18, 32, 50), "fail")])
def test_the_samples_needed_settle_the_gate_four_times_in_five(counts, verdict, gate, two_models, rng):
    needed = gate(two_models(*counts)).samples_needed[0]
    tables = rng.multinomial(int(needed), np.divide(counts, 500), 5000)
    low, high = tango(tables[:, 1], tables[:, 2], needed, 0.9)
    assert np.mean(low > -0.01 if verdict == "pass" else high < -0.01) == approx(0.8, abs=0.03)


def test_the_samples_needed_bring_a_floored_interval_near_the_margin(gate):
    truth, predicted = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [40, 10, 10, 40], axis=1)
    needed = gate([predicted] * 2, metric=KAPPA, truth=truth).samples_needed[0]
    copies = int(np.ceil(needed / 100))
    result = gate([np.tile(predicted, copies)] * 2, metric=KAPPA, truth=np.tile(truth, copies))
    assert result.verdict[0] == "pass" and result.ci_low[0] < -0.007


def test_no_number_of_samples_settles_noisy_runs_or_a_gap_on_the_margin(gate, two_models):
    noisy = RunSpread(np.array([3, 3]), np.full(2, 1e-3), np.zeros(2))
    for result in gate(two_models(400, 25, 25, 50), run_spread=noisy), gate(two_models(400, 20, 25, 55)):
        assert result.verdict[0] == "inconclusive" and np.isnan(result.samples_needed[0])
