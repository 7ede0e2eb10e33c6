"""Which test a design gets, and what that test finds."""

from dataclasses import dataclass

import numpy as np

from discordant.configs.errors import InputError
from discordant.configs.scores import ScoreTestOptions
from discordant.configs.words import counted, flag
from discordant.stats import designs
from discordant.stats.arrays import Floats, Interval
from discordant.stats.rank_tests import hodges_lehmann, wilcoxon
from discordant.stats.tails import Tests
from discordant.stats.ties import ROUNDING
from discordant.tasks.align.direction import check_directions
from discordant.tasks.read.scores.sheet import Sheet

TESTS = {"5x2cv": "alpaydin-f", "repeated-cv": "corrected-t", "datasets": "wilcoxon"}
ONLY_FOR = {
    "test": ("5x2cv",),
    "test_train_ratio": ("repeated-cv",),
    "dataset_column": ("datasets",),
}


@dataclass(frozen=True)
class PairFindings:
    """For each pair, the difference that the test is about, with its limits."""

    difference: Floats
    limits: Interval
    tests: Tests
    direction: Floats  # positive where the test's evidence is that `a` scores higher


@dataclass(frozen=True)
class Design:
    test: str
    confidence_level: float
    test_to_train: float = 0  # data sets share no training data

    def mean_limits(self, values: Floats) -> Interval:
        """Return the interval of each row's mean over the splits or data sets."""
        if self.test in ("alpaydin-f", "dietterich-t"):
            return _informative(*designs.alpaydin_interval(values.reshape(-1, 5, 2), self.confidence_level))
        return _informative(*designs.corrected_t_interval(values, self.test_to_train, self.confidence_level))

    def examine(self, differences: Floats) -> PairFindings:
        """Test each row of paired differences, and estimate it with an interval."""
        if self.test == "wilcoxon":
            tests, unequal = wilcoxon(differences), np.count_nonzero(differences, axis=1)
            typical, low, high = hodges_lehmann(differences, self.confidence_level)
            # The test leaves ties out. Where they alone hold the interval at zero, it leaves them out too, as R does.
            tied = (tests.pvalue <= 1 - self.confidence_level) & (low <= 0) & (high >= 0)
            for pair in np.flatnonzero(tied):
                untied = differences[[pair]][:, differences[pair] != 0]
                typical[pair], low[pair], high[pair] = np.ravel(hodges_lehmann(untied, self.confidence_level))
            return PairFindings(typical, _informative(low, high), tests, tests.statistic - unequal * (unequal + 1) / 4)
        if self.test == "dietterich-t":
            folds, first = differences.reshape(-1, 5, 2), differences[:, 0]
            limits = _informative(*designs.dietterich_interval(folds, self.confidence_level))
            return PairFindings(first, limits, designs.dietterich_t(folds), first)
        mean = differences.mean(axis=1)
        mean[np.abs(mean) <= ROUNDING * np.abs(differences).max(axis=1)] = 0  # rounding must not pick a winner
        if self.test == "alpaydin-f":
            tests = designs.alpaydin_f(differences.reshape(-1, 5, 2))
        else:
            tests = designs.corrected_t(differences, self.test_to_train)
        return PairFindings(mean, self.mean_limits(differences), tests, mean)


def _informative(low: Floats, high: Floats) -> Interval:
    """Make limits undefined if they are unbounded, which says nothing, or coincide, which claims too much."""
    known = np.isfinite(high - low) & (high > low)
    return np.where(known, low, np.nan), np.where(known, high, np.nan)


def check_settings(settings: ScoreTestOptions) -> None:
    """Refuse a missing design, and settings that belong to another."""
    if settings.design is None:
        raise InputError(
            "the right test depends on how the scores came about.",
            "Say so with --design 5x2cv, repeated-cv or datasets.",
        )
    for setting, allowed in ONLY_FOR.items():
        if getattr(settings, setting) is not None and settings.design not in allowed:
            raise InputError(f"{flag(setting)} is for --design {' or '.join(allowed)}.", "Leave it out.")
    if settings.pairs == "baseline" and settings.baseline is None:
        raise InputError("--pairs baseline needs a baseline.", "Name it with --baseline.")
    check_directions(settings.metrics, settings.lower_is_better, settings.higher_is_better)


def choose_design(settings: ScoreTestOptions, sheet: Sheet) -> Design:
    """Return the test for the stated design. Refuse a sheet whose shape doesn't fit it."""
    test, level = settings.test or TESTS[str(settings.design)], 1 - settings.alpha
    repeats, folds = sheet.shape.get("repeat"), sheet.shape.get("fold")
    if settings.design == "5x2cv" and (repeats, folds) != (5, 2):
        raise InputError(
            f"5x2cv needs 5 repeats of 2 folds, but {sheet.shown} has {counted(repeats or 0, 'repeat')} of "
            f"{counted(folds or 0, 'fold')}.",
            "Add what is missing, or use --design repeated-cv, which takes any number.",
        )
    if len(sheet.units) < 2:
        raise InputError(
            f"{sheet.shown} has one score for each model, which says nothing of their noise.",
            "Add more, or give the per-sample predictions to `discordant compare`.",
        )
    if settings.design != "repeated-cv":
        return Design(test, level)
    if settings.test_train_ratio:
        return Design(test, level, settings.test_train_ratio)
    # Without repeats, 100 "folds" may as well be 10 × 10, and taking them for one round would find false wins.
    if repeats is None or folds is None or folds < 2:
        raise InputError(
            f"{sheet.shown} doesn't show the sizes of its splits, which the corrected t test needs.",
            "Give test samples per training sample with --test-train-ratio: 1/9 for 10 folds, 20/80 for a 20% holdout.",
        )
    return Design(test, level, 1 / (folds - 1))
