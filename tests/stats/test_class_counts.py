import numpy as np
import pytest

from discordant.stats.metrics.class_counts import class_tally, label_cells, merged_cells
from discordant.stats.metrics.samples import Classes, Samples


@pytest.mark.parametrize(("groups", "classes"), [(3, 4), (100, 4), (300, 250)], ids=["dense", "binned", "sorted"])
def test_class_cells_match_naive_counts(groups, classes, rng):
    group, truth = rng.integers(groups, size=300), rng.integers(classes, size=300).astype(np.uint8)
    predicted = np.where(rng.random(300) < 0.5, truth, rng.integers(classes + 1, size=300)).astype(np.uint8)
    expected = np.zeros((3, groups, classes + 1))
    for g, t, p in zip(group, truth, predicted, strict=True):
        expected[[0, 1, 2], g, [t, p, t]] += [t == p, 1, 1]
    samples = Samples(group, np.bincount(group, minlength=groups), Classes(classes), true_label=truth, label=predicted)
    np.testing.assert_equal([cells.dense() for cells in label_cells(samples)], list(expected))


@pytest.mark.parametrize("spans", [[500], [500, 300], [500, 20], [20, 500], [20, 30]], ids=str)
def test_tallies_of_full_and_of_sparse_tables_merge_to_the_naive_counts(spans, rng):
    expected, tallies = np.zeros((3, 10, 5)), []
    for size in spans:
        group, truth, predicted = rng.integers(10, size=size), rng.integers(4, size=size), rng.integers(5, size=size)
        for g, t, p in zip(group, truth, predicted, strict=True):
            expected[[0, 1, 2], g, [t, p, t]] += [t == p, 1, 1]
        samples = Samples(group, np.bincount(group, minlength=10), Classes(4), true_label=truth, label=predicted)
        tallies.append(class_tally(samples, label_cells))
    np.testing.assert_equal([cells.dense() for cells in merged_cells(tallies)], list(expected))
