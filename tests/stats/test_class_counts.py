import numpy as np
import pytest

from discordant.stats.metrics.class_counts import label_cells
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
