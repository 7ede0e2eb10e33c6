import numpy as np
import pytest
from pytest import approx

from discordant.stats.paired.freedom import bell_mccaffrey
from discordant.stats.proportions import newcombe_auc
from discordant.stats.unseen import heavy_units, worst_shortfall


@pytest.mark.parametrize("units", [40, 300])
@pytest.mark.parametrize("shape", ["normal", "skewed", "constant"])
def test_the_moments_give_the_quantile_of_random_weights(units, shape, rng):
    gains = {"normal": rng.normal(0, 0.1, units), "skewed": -rng.beta(0.3, 4, units), "constant": np.zeros(units)}[
        shape
    ]
    means = rng.dirichlet(np.ones(units + 1), 20_000) @ np.append(gains, -1)
    influence = (gains - gains.mean()) / units
    found = worst_shortfall(np.sum(influence**2), np.sum(influence**3), units, 1 + gains.mean(), 0.05)
    assert found == approx(gains.mean() - np.quantile(means, 0.05), rel=0.04)


def test_the_heavy_units_are_those_whose_unseen_failure_costs_most():
    assert heavy_units(np.full(50, 0.02))[:2] == (50, approx(1))
    units, share, part = heavy_units(np.repeat([0.5 / 970, 0.5 / 30], [970, 30]))
    assert (units, share, list(part)) == (30, approx(0.5), [0] * 970 + [1] * 30)


def test_repeats_give_the_heavy_units_of_trying_every_number(rng):
    for _ in range(200):
        leverage, repeats = rng.lognormal(0, 0.4, 4), rng.choice([1, 2, 5, 300], 4)
        shares = np.cumsum(np.sort(np.repeat(leverage, repeats))[::-1])
        best = np.argmax(shares * (1 - 0.05 ** (1 / np.arange(1, len(shares) + 1))))
        units, share, part = heavy_units(leverage, repeats)
        assert (units, share) == (best + 1, approx(shares[best]))
        assert (units, share) == approx((part @ repeats, part @ (repeats * leverage)))


@pytest.mark.parametrize("sizes", [(600, 200, 80, 40, 20, 20, 10, 10), (400, *(1,) * 60), (3, 3)])
def test_bell_and_mccaffreys_freedom_equals_its_matrix_form(sizes, rng):
    sizes = np.array(sizes, float)
    for weights in sizes, sizes * rng.lognormal(size=len(sizes)):
        w = weights / weights.sum()
        influence = np.diag(w / (1 - w)) @ (np.eye(len(w)) - np.outer(np.ones(len(w)), w))
        covariance = influence @ np.diag(1 / sizes) @ influence.T
        expected = np.trace(covariance) ** 2 / np.trace(covariance @ covariance)
        assert bell_mccaffrey([(1, weights, sizes)]) == approx(expected)


def test_strata_of_equal_units_get_satterthwaites_freedom():
    variances = np.array([1 / 2, 1 / 39])  # the jackknife's, of means of 3 and of 40
    expected = variances.sum() ** 2 / np.sum(variances**2 / [2, 39])
    assert bell_mccaffrey([(1, np.ones(size), np.ones(size)) for size in (3, 40)]) == approx(expected)


def test_newcombes_limits_solve_his_equation():
    for area in np.ravel(newcombe_auc(np.array([0.99]), 100, 900, 0.95)):
        variance = area * (1 - area) * (1 + 499 * (1 - area) / (2 - area) + 499 * area / (1 + area)) / 90_000
        assert (0.99 - area) ** 2 == approx(1.959964**2 * variance, rel=1e-5)
