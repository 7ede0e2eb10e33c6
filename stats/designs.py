"""Tests and intervals for cross-validation, whose splits share training data and so are not independent.

Each row of the input is one pair's `paired_differences` or, for an interval, one model's scores. A row whose splits
show no spread has no variance to judge by: its statistic is 0, its p-value 1, and its interval unbounded.

The interval beside Alpaydin's test is our own.

Sources: Dietterich (1998), "Approximate statistical tests for comparing supervised classification learning algorithms";
Alpaydin (1999), "Combined 5x2cv F test for comparing supervised classification learning algorithms"; Nadeau and Bengio
(2003), "Inference for the generalization error".
"""

import numpy as np
from scipy import special

from discordant.stats.arrays import Floats, Interval, floats, ratio
from discordant.stats.tails import Tests, fisher, student, student_quantile
from discordant.stats.ties import ROUNDING


def alpaydin_f(differences: Floats) -> Tests:
    """Run Alpaydin's combined F test, on rows × 5 repeats × 2 folds."""
    return fisher(ratio(np.mean(differences**2, axis=(1, 2)), _fold_variance(differences), otherwise=0), 10, 5)


def alpaydin_interval(values: Floats, confidence_level: float) -> Interval:
    """Return an interval around the mean of rows × 5 × 2 that holds every value which Alpaydin's F accepts.

    F also grows with the spread between repeats, so its exact inverse narrows, or is empty, as those disagree. This is
    the inverse for repeats that agree: where it excludes zero the test rejects, but not always the other way round.
    """
    critical = special.fdtri(10, 5, confidence_level)
    return _around(values.mean(axis=(1, 2)), np.sqrt(max(critical - 0.5, 0)), _fold_variance(values))


def dietterich_t(differences: Floats) -> Tests:
    """Run Dietterich's 5x2cv t test. Its numerator is the very first split, whose sign may not be the mean's."""
    return student(ratio(differences[:, 0, 0], np.sqrt(_fold_variance(differences)), otherwise=0), 5)


def dietterich_interval(values: Floats, confidence_level: float) -> Interval:
    """Return the interval that inverts `dietterich_t`, and so is centred on the very first split."""
    return _around(values[:, 0, 0], student_quantile(confidence_level, 5), _fold_variance(values))


def corrected_t(differences: Floats, test_to_train: float) -> Tests:
    """Run Nadeau and Bengio's corrected t test, on rows × splits. For k folds, `test_to_train` is 1 / (k − 1)."""
    error = np.sqrt(_corrected_variance(differences, test_to_train))
    return student(ratio(differences.mean(axis=1), error, otherwise=0), max(differences.shape[1] - 1, 1))


def corrected_t_interval(values: Floats, test_to_train: float, confidence_level: float) -> Interval:
    """Return the interval that inverts `corrected_t`. With `test_to_train` 0 it is Student's."""
    critical = student_quantile(confidence_level, max(values.shape[1] - 1, 1))
    return _around(values.mean(axis=1), critical, _corrected_variance(values, test_to_train))


def _fold_variance(values: Floats) -> Floats:
    """Return the variance between the two folds of a repeat, averaged over the repeats."""
    if values.shape[1:] != (5, 2):
        raise ValueError(f"5x2cv needs 5 repeats of 2 folds, but the shape is {values.shape[1:]}")
    return _beyond_rounding(np.mean((values[:, :, 0] - values[:, :, 1]) ** 2, axis=1) / 2, values)


def _corrected_variance(values: Floats, test_to_train: float) -> Floats:
    splits = values.shape[1]
    variance = _beyond_rounding(values.var(axis=1) * splits / max(splits - 1, 1), values)
    return floats(variance * (1 / splits + test_to_train))


def _beyond_rounding(variance: Floats, values: Floats) -> Floats:
    size = np.abs(values).max(axis=tuple(range(1, values.ndim)))
    return np.where(variance <= (ROUNDING * size) ** 2, 0.0, variance)


def _around(centre: Floats, critical: Floats, variance: Floats) -> Interval:
    half = np.where(variance == 0, np.inf, critical * np.sqrt(variance))
    return floats(centre - half), floats(centre + half)
