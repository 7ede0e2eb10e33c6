"""Which interval and which test suit the evidence. `docs/methods.md` gives the reasons."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Interval, Ints, floats, ratio
from discordant.stats.evidence import MetricStats
from discordant.stats.mcnemar import FEW_DISAGREEMENTS, Variant, mcnemar, obuchowski, sign_test, variants_used
from discordant.stats.pair_counts import squared_distances
from discordant.stats.proportions import tango, wilson
from discordant.stats.sums import MeanMetric, Metric
from discordant.stats.tails import Tests, student, student_quantile

FEWEST_DF = 5  # where one cluster dominates, the jackknife's variance already errs on the large side


def has_analytic_test(metric: Metric, averaged: bool, repeated: bool) -> bool:
    """Whether the method that `choose_method` picks does without the wild bootstrap."""
    return repeated or (isinstance(metric, MeanMetric) and not averaged)


def choose_method(stats: MetricStats, variant: Variant) -> "Jackknife":
    if stats.run_spread is not None:
        return RepeatedRuns(stats)
    if not has_analytic_test(stats.metric, stats.averaged, repeated=False):
        return Jackknife(stats)
    if stats.clustered:
        return Clustered(stats)
    return RightWrong(stats, variant) if stats.both_one is not None else PairedT(stats)


@dataclass(frozen=True)
class Jackknife:
    """Jackknife t intervals, with p-values from the wild bootstrap. It suits any metric; subclasses know more."""

    stats: MetricStats
    test_name: ClassVar[str] = "wild-bootstrap"
    interval_name: ClassVar[str] = "jackknife"

    def test(self, a: Ints, b: Ints) -> Tests | None:
        """The analytic test, if there is one."""
        return None

    def test_names(self, a: Ints, b: Ints) -> Array:
        return np.full(len(a), self.test_name)

    def model_variances(self) -> Floats:
        return self.stats.jackknife_variances

    def variance(self, a: Ints, b: Ints) -> Floats:
        """The variance of each pair's difference."""
        return self.stats.jackknife_distances[a, b]

    def model_df(self) -> Floats:
        """Large clusters carry most of a model's variance, so uneven ones count as fewer (Satterthwaite's rule)."""
        stats = self.stats
        if not stats.clustered:
            return floats(stats.groups - 1)
        as_if_even = np.sum(stats.shares**2) ** 2 / np.sum(stats.shares**4)
        return floats(np.minimum(stats.groups - 1, np.maximum(as_if_even, FEWEST_DF)))

    def df(self, a: Ints, b: Ints) -> Floats:
        return floats(self.stats.groups - 1)

    def model_interval(self, confidence_level: float) -> Interval:
        stats = self.stats
        error = np.sqrt(self.model_variances())
        # A model that is always right, or always wrong, shows no spread, though it is no surer than the others.
        extreme = np.all(stats.tallies == stats.sizes, axis=1) | ~stats.tallies.any(axis=1)
        error = np.where(extreme, np.maximum(error, 2 * self._one_unit()), error)
        half = student_quantile(confidence_level, self.model_df()) * error
        low, high = np.clip([stats.estimates - half, stats.estimates + half], *stats.metric.bounds)
        return low, high

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        stats = self.stats
        error, few = np.sqrt(self.variance(a, b)), self.too_alike(a, b)
        if few.any():
            largest = np.maximum(np.abs(stats.influence).max(axis=1), self._one_unit())
            error = np.where(few, np.maximum(error, 2 * np.maximum(largest[a], largest[b])), error)
        half = student_quantile(confidence_level, self.df(a, b)) * error
        difference, span = stats.difference(a, b), stats.metric.bounds[1] - stats.metric.bounds[0]
        low, high = np.clip([difference - half, difference + half], -span, span)
        return low, high

    def too_alike(self, a: Ints, b: Ints) -> Bools:
        """Pairs that differ on so few units that their spread can't be estimated from those alone."""
        return self.stats.disagreements(a, b) < FEW_DISAGREEMENTS

    def _one_unit(self) -> float:
        """What one unit can move a metric that runs up to 1."""
        metric = self.stats.metric
        return 1 / self.stats.units if metric.percent or np.isfinite(metric.bounds[1]) else 0.0

    def _t_test(self, a: Ints, b: Ints) -> Tests:
        difference, error = self.stats.difference(a, b), np.sqrt(self.variance(a, b))
        tests = student(ratio(difference, error, otherwise=0), self.df(a, b))
        # A gap that is the same on every unit has no t, but all its signs agree, which is a test of its own.
        constant = (error <= self.stats.rounding(a, b) / 10) & (difference != 0)
        signs = sign_test(floats([self.stats.groups]), floats([0]))
        return Tests(
            np.where(constant, np.nan, tests.statistic),
            np.where(constant, signs.pvalue, tests.pvalue),
            np.where(constant, signs.log10_pvalue, tests.log10_pvalue),
        )


@dataclass(frozen=True)
class RightWrong(Jackknife):
    """Independent samples that are each right or wrong: Wilson, Tango and McNemar."""

    variant: Variant = "exact"
    test_name = "mcnemar"
    interval_name = "tango"

    def test(self, a: Ints, b: Ints) -> Tests:
        _, only_a, only_b, _ = self.stats.table(a, b)
        return mcnemar(only_a, only_b, self.variant)

    def test_names(self, a: Ints, b: Ints) -> Array:
        _, only_a, only_b, _ = self.stats.table(a, b)
        return np.char.add("mcnemar-", variants_used(only_a + only_b, self.variant))

    def variance(self, a: Ints, b: Ints) -> Floats:
        return independent_variance(self.stats, a, b)

    def model_interval(self, confidence_level: float) -> Interval:
        assert self.stats.both_one is not None
        return wilson(np.diag(self.stats.both_one), self.stats.samples, confidence_level)

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        _, only_a, only_b, _ = self.stats.table(a, b)
        return tango(only_a, only_b, self.stats.samples, confidence_level)

    def too_alike(self, a: Ints, b: Ints) -> Bools:
        _, only_a, only_b, _ = self.stats.table(a, b)
        return only_a + only_b < FEW_DISAGREEMENTS


class PairedT(Jackknife):
    """Independent samples with a number each."""

    test_name = "paired-t"
    interval_name = "t"

    def test(self, a: Ints, b: Ints) -> Tests:
        return self._t_test(a, b)

    def model_variances(self) -> Floats:
        assert self.stats.spreads is not None
        return ratio(self.stats.spreads, self.stats.samples * (self.stats.samples - 1.0))

    def variance(self, a: Ints, b: Ints) -> Floats:
        return independent_variance(self.stats, a, b)

    def model_df(self) -> Floats:
        return floats(self.stats.samples - 1)

    def df(self, a: Ints, b: Ints) -> Floats:
        return self.model_df()

    def too_alike(self, a: Ints, b: Ints) -> Bools:
        # A small sample on which the scores mostly differ is what Student's t is made for.
        return self.stats.disagreements(a, b) < min(FEW_DISAGREEMENTS, self.stats.groups / 2)


class Clustered(Jackknife):
    """A mean over clustered samples: Obuchowski's test, and the cluster jackknife."""

    test_name = "obuchowski"
    interval_name = "cluster-jackknife"

    def test(self, a: Ints, b: Ints) -> Tests:
        tallies = self.stats.tallies
        totals = tallies.sum(axis=1)
        gaps = np.where(self.stats.difference(a, b) == 0, 0, totals[a] - totals[b])
        return obuchowski(gaps, squared_distances(tallies)[a, b], self.stats.groups)

    def model_variances(self) -> Floats:
        return super().model_variances() * (1 - 1 / self.stats.groups)

    def variance(self, a: Ints, b: Ints) -> Floats:
        return super().variance(a, b) * (1 - 1 / self.stats.groups)

    def model_interval(self, confidence_level: float) -> Interval:
        low, high = super().model_interval(confidence_level)
        if self.stats.both_one is None:
            return low, high
        # Near 0% and 100% a symmetric interval falls short, where Wilson's on the effective sample size holds.
        share = self.stats.estimates
        size = self._effective_size(share * (1 - share) / self.stats.samples, self.model_variances())
        return _widest((low, high), wilson(share * size, size, confidence_level))

    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval:
        stats = self.stats
        if stats.both_one is None:
            return super().interval(a, b, confidence_level)
        half = student_quantile(confidence_level, self.df(a, b)) * np.sqrt(self.variance(a, b))
        low, high = np.clip([stats.difference(a, b) - half, stats.difference(a, b) + half], -1, 1)
        few = self.too_alike(a, b)
        if few.any():
            a, b = a[few], b[few]
            size = self._effective_size(independent_variance(stats, a, b), self.variance(a, b))
            _, only_a, only_b, _ = (count * size / stats.samples for count in stats.table(a, b))
            low[few], high[few] = _widest((low[few], high[few]), tango(only_a, only_b, size, confidence_level))
        return low, high

    def too_alike(self, a: Ints, b: Ints) -> Bools:
        return self.stats.disagreements(a, b) < min(FEW_DISAGREEMENTS, self.stats.groups / 2)

    def _effective_size(self, if_independent: Floats, variance: Floats) -> Floats:
        samples, clusters = self.stats.samples, self.stats.units
        return np.clip(ratio(samples * if_independent, variance, otherwise=clusters), clusters, samples)


class RepeatedRuns(Jackknife):
    """Means over runs. The variance is the test set's plus the runs', on Satterthwaite's degrees of freedom."""

    test_name = "runs-t"
    interval_name = "jackknife-and-runs"

    def test(self, a: Ints, b: Ints) -> Tests:
        return self._t_test(a, b)

    def model_variances(self) -> Floats:
        return super().model_variances() + self._runs()[0]

    def variance(self, a: Ints, b: Ints) -> Floats:
        added = self._runs()[0]
        return super().variance(a, b) + added[a] + added[b]

    def model_df(self) -> Floats:
        return self._satterthwaite(super().model_variances(), super().model_df(), *self._runs())

    def df(self, a: Ints, b: Ints) -> Floats:
        added, doubt = self._runs()
        return self._satterthwaite(super().variance(a, b), super().df(a, b), added[a] + added[b], doubt[a] + doubt[b])

    def too_alike(self, a: Ints, b: Ints) -> Bools:
        return self.stats.disagreements(a, b) < min(FEW_DISAGREEMENTS, self.stats.groups / 2)

    def _runs(self) -> tuple[Floats, Floats]:
        """Each model's variance from its runs, and that estimate's term in Satterthwaite's formula."""
        spread = self.stats.run_spread
        assert spread is not None
        return spread.added, ratio(spread.observed**2, spread.runs - 1, otherwise=0)

    def _satterthwaite(self, of_samples: Floats, samples_df: Floats, of_runs: Floats, doubt: Floats) -> Floats:
        most = float(samples_df) or np.nan  # no number of runs shows how one group differs from the next
        return np.clip(ratio((of_samples + of_runs) ** 2, of_samples**2 / most + doubt, otherwise=most), 1, most)


def independent_variance(stats: MetricStats, a: Ints, b: Ints) -> Floats:
    """The variance that a mean metric's difference would have if all samples were independent."""
    n = float(stats.samples)
    if stats.distances is not None:
        return ratio(stats.distances[a, b], n * (n - 1))
    _, only_a, only_b, _ = stats.table(a, b)
    return floats(((only_a + only_b) / n - ((only_a - only_b) / n) ** 2) / n)


def _widest(first: Interval, second: Interval) -> Interval:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
