import datetime as dt
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats
from statsmodels.stats.multitest import multipletests

from discordant.stats.gate import GateOptions, Measurements, Reason, gate
from discordant.stats.metrics.classification import KAPPA
from discordant.stats.paired.inputs import RunSpread
from discordant.stats.proportions import tango

OPTIONS = GateOptions(0.05)


@pytest.mark.parametrize("samples", [50, 100, 298])
def test_identical_predictions_need_the_rule_of_three(samples, check_for, two_models):
    check = check_for(two_models(samples - 2, 0, 0, 2))
    assert (check.verdict, check.too_few) == ("inconclusive", True)
    assert check.growth_needed * samples == approx(np.log(0.05) / np.log(0.99), abs=1)
    enough = check_for(two_models(297, 0, 0, 2))
    assert enough.verdict == "pass" and enough.close_call and enough.growth_needed is None


@pytest.mark.parametrize("losses", [0, 1, 2, 5, 20])
def test_rare_losses_get_clopper_and_pearsons_limit(losses, check_for, two_models):
    exact = stats.binomtest(losses, 1000, alternative="less").proportion_ci(0.95).high
    assert check_for(two_models(1000 - losses, 0, losses, 0)).low == approx(-exact, rel=0.01)


@pytest.mark.parametrize(
    ("only_a", "only_b", "verdict"), [(60, 20, "pass"), (20, 60, "fail"), (30, 45, "inconclusive")]
)
def test_verdicts_whichever_way_is_better(only_a, only_b, verdict, check_for, two_models):
    right = two_models(800, only_a, only_b, 100)
    gain, loss = check_for(right), check_for(1 - right, higher_is_better=False)
    assert gain.verdict == loss.verdict == verdict
    assert (gain.low, gain.high) == approx(tango(only_a, only_b, right.shape[1], 0.9))
    assert loss.differences[1] == approx(-gain.differences[2])


def test_failing_is_adjusted_for_the_checks_and_passing_is_not(measured_for, two_models):
    def verdicts(*counts):
        one = measured_for(two_models(*counts))
        ten = [one._replace(criterion=replace(one.criterion, slice_by="part", slice=str(n))) for n in range(10)]
        return [gate(Measurements(checks), OPTIONS).verdict for checks in ([one], ten)]

    assert verdicts(800, 20, 45, 100) == ["fail", "inconclusive"]
    assert verdicts(800, 35, 30, 100) == ["pass", "pass"]


def test_candidates_pass_as_holms_method_says(measured_for, two_models, rng):
    def pvalue(wins, losses):
        def beyond(level):
            return tango(wins, losses, 1000, 1 - 2 * level)[0] + 0.02

        return 0.5 if beyond(0.49) < 0 else 1e-9 if beyond(1e-9) > 0 else optimize.brentq(beyond, 1e-9, 0.49)

    stepped_down = 0
    for _ in range(20):
        tables = rng.integers(30, 50, (6, 2))
        checks = [
            measured_for(two_models(1000 - wins - losses, wins, losses, 0), margin=0.02, model=str(number))
            for number, (wins, losses) in enumerate(tables)
        ]
        passed = [verdict == "pass" for verdict in gate(Measurements(checks), OPTIONS).candidates.values()]
        pvalues = [pvalue(*table) for table in tables]
        assert passed == multipletests(pvalues, 0.05, "holm")[0].tolist()
        stepped_down += passed != multipletests(pvalues, 0.05, "bonferroni")[0].tolist()
    assert stepped_down


@pytest.mark.parametrize(("counts", "verdict"), [((400, 25, 25, 50), "pass"), ((400, 18, 32, 50), "fail")])
def test_the_samples_needed_settle_the_gate_four_times_in_five(counts, verdict, check_for, two_models, rng):
    needed = round(check_for(two_models(*counts)).growth_needed * 500)
    tables = rng.multinomial(needed, np.divide(counts, 500), 5000)
    low, high = tango(tables[:, 1], tables[:, 2], needed, 0.9)
    assert np.mean(low > -0.01 if verdict == "pass" else high < -0.01) == approx(0.8, abs=0.03)


def test_the_samples_needed_bring_identical_models_just_within_the_margin(check_for):
    truth, predicted = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [40, 10, 10, 40], axis=1)
    copies = int(np.ceil(check_for([predicted] * 2, metric=KAPPA, truth=truth).growth_needed))
    check = check_for([np.tile(predicted, copies)] * 2, metric=KAPPA, truth=np.tile(truth, copies))
    assert check.verdict == "pass" and check.low < -0.007


def test_no_number_of_samples_settles_noisy_runs_or_a_gap_on_the_margin(check_for, two_models):
    noisy = RunSpread(np.array([3, 3]), np.full(2, 1e-3), np.zeros(2))
    for check in check_for(two_models(400, 25, 25, 50), run_spread=noisy), check_for(two_models(400, 20, 25, 55)):
        assert check.verdict == "inconclusive" and check.growth_needed is None


def test_a_stated_bound_narrows_the_limit_unless_the_samples_refute_it(check_for, rng):
    old = rng.uniform(0.5, 0.9, 100)
    new = old + rng.normal(0, 0.005, 100)
    assert check_for([new, old]).too_few
    stated = check_for([new, old], max_loss=0.1)
    assert (stated.verdict, stated.basis.assumed_loss) == ("pass", 0.1)
    new[0] = old[0] - 0.2
    refuted = check_for([new, old], max_loss=0.1)
    assert refuted.basis.larger_loss == approx(0.2) and refuted.low == check_for([new, old]).low


@pytest.mark.parametrize(
    ("kind", "choice", "verdict", "outcome"),
    [
        ("damaged", None, "inconclusive", "inconclusive"),
        ("damaged", "pass", "inconclusive", "inconclusive"),
        ("damaged", "fail", "inconclusive", "fail"),
        ("pending", "pass", "inconclusive", "pass"),
        ("fails alone", "pass", "fail", "fail"),
    ],
)
def test_a_reason_withholds_a_pass(kind, choice, verdict, outcome, measured_for, two_models):
    checks = [measured_for(two_models(800, 60, 20, 100), model=name) for name in "ab"]
    decision = gate(Measurements(checks), GateOptions(0.05, choice), [Reason(kind, ("a",), (dt.date.min,))])
    assert (decision.candidates, decision.outcome) == ({"a": verdict, "b": "pass"}, outcome)


def test_nothing_shown_is_no_pass():
    assert gate(Measurements(), OPTIONS).verdict == "inconclusive"
