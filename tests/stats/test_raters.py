import csv

import krippendorff
import numpy as np
import pytest
from pytest import approx
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from discordant.stats.agreement import raters
from discordant.stats.agreement.raters import pooled_agreement

LEVELS = ("nominal", "ordinal", "interval")


def estimates(ratings, classes, scale=None):
    ratings = np.array(ratings, np.int16)
    found = pooled_agreement(ratings, np.arange(len(ratings)) % 4, 4, classes, scale)
    return dict(zip(found.names, found.estimates, strict=True))


def alphas(found):
    return {level: found[f"krippendorff_alpha_{level}"] for level in LEVELS}


def naive(ratings, scale):
    classes = len(scale)
    counts = np.array([np.bincount(row[row >= 0], minlength=classes) for row in ratings if row.max() >= 0])
    shares = np.mean([row / row.sum() for row in counts], axis=0)
    paired = counts[counts.sum(axis=1) > 1]
    agreement = np.mean([row @ (row - 1) / (row.sum() * (row.sum() - 1)) for row in paired])
    chances = shares @ shares, shares @ (1 - shares) / (classes - 1)
    return [
        agreement,
        *((agreement - chance) / (1 - chance) for chance in chances),
        *(krippendorff.alpha(value_counts=paired, value_domain=scale, level_of_measurement=level) for level in LEVELS),
        *(np.average((column - 1) / (paired.sum(axis=1) - 1), weights=column) for column in paired.T),
    ]


def test_fleiss_reference_values(fleiss_kappa_case):
    counts = fleiss_kappa_case.counts
    found = estimates([np.repeat(np.arange(len(row)), row) for row in counts], len(counts[0]))
    assert found["fleiss_kappa"] == approx(fleiss_kappa_case.expected["kappa"], rel=1e-9)


def test_alpha_reference_values(krippendorff_alpha_case):
    ratings = np.nan_to_num(np.array(krippendorff_alpha_case.ratings, float)).T - 1
    assert alphas(estimates(ratings, 5, np.arange(1, 6))) == approx(krippendorff_alpha_case.expected, rel=1e-9)


def test_ac1_reference_values(gwet_ac1_pabak_case):
    table = np.array(gwet_ac1_pabak_case.table)
    found = estimates(np.repeat(np.argwhere(table), table[table > 0], axis=0), len(table))
    assert found["gwet_ac1"] == approx(gwet_ac1_pabak_case.expected["ac1"], rel=1e-9)
    assert found["class_0"] == approx(2 * table[0, 0] / (table[0].sum() + table[:, 0].sum()))


def test_fleiss_matches_statsmodels(rng):
    ratings = np.where(rng.random((300, 7)) < 0.5, rng.integers(200, size=(300, 1)), rng.integers(200, size=(300, 7)))
    assert estimates(ratings, 200)["fleiss_kappa"] == approx(fleiss_kappa(aggregate_raters(ratings)[0]), rel=1e-9)


@pytest.mark.parametrize("dense_entries", [0, 10**6])
def test_resamples_match_the_coefficients_of_the_resampled_items(dense_entries, rng, monkeypatch):
    monkeypatch.setattr(raters, "DENSE_ENTRIES", dense_entries)
    monkeypatch.setattr(raters, "RATINGS_AT_ONCE", 300)
    ratings = np.clip(rng.integers(5, size=(200, 1)) + rng.integers(-2, 2, (200, 6)), 0, 4).astype(np.int8)
    ratings[rng.random(ratings.shape) < rng.random((200, 1))] = -1
    group, scale = rng.integers(30, size=200), np.array([-3, -1, 0, 0.5, 7])
    weights = np.vstack([np.ones(30, int), rng.multinomial(30, [1 / 30] * 30, 4)])
    expected = [naive(np.repeat(ratings, row[group], axis=0), scale) for row in weights]
    np.testing.assert_allclose(pooled_agreement(ratings, group, 30, 5, scale).resample(weights).T, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("ratings", "classes", "defined"),
    [
        ([[0, 0, 0]] * 7, 1, ["agreement", "class_0"]),
        ([[2, 2, -1]] * 7, 3, ["agreement", "gwet_ac1", "class_2"]),
        ([[0, -1], [-1, 1]], 2, []),
        ([[-1, -1]], 2, []),
    ],
)
def test_what_is_undefined_is_nan(ratings, classes, defined):
    found = estimates(ratings, classes, np.arange(classes) / 10 + 0.1)
    assert {name: value for name, value in found.items() if not np.isnan(value)} == dict.fromkeys(defined, 1)


def test_convabuse(shared_data):
    with (shared_data / "convabuse" / "ratings.csv").open(encoding="utf-8") as file:
        columns = list(zip(*csv.reader(file), strict=True))
    item, rater = (np.unique(column[1:], return_inverse=True)[1] for column in columns[:2])
    ratings = np.full((item.max() + 1, rater.max() + 1), -1)
    ratings[item, rater] = np.array(columns[2][1:], int) + 3
    expected = {"nominal": 0.43737, "ordinal": 0.65977, "interval": 0.73392}
    assert alphas(estimates(ratings, 5, np.arange(-3, 2))) == approx(expected, abs=5e-6)
