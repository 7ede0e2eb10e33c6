"""The results of the summarise, count and resample steps, gathered across models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints
from discordant.stats.caching import cached_property
from discordant.stats.mcnemar import Variant
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.paired.freedom import bell_mccaffrey
from discordant.stats.paired.inputs import Influences, Moments, RightWrongCounts, RunSpread, run_variances, wild_values
from discordant.stats.wild import MANY_UNITS, WildNull, normal_null
from discordant.tasks.measure.count import counted_metrics
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.resample import Draws
from discordant.tasks.measure.subsets import Subset
from discordant.tasks.measure.summarise import StratumFigures, Summary

TINY_TASK = 5  # groups


def model_estimates(plan: ComparisonPlan, summaries: Sequence[Summary]) -> Floats:
    """Return the estimates as models × subsets × metrics, each a mean over the model's runs."""
    estimates = np.stack([summary.array("estimates") for summary in summaries])
    return np.stack([estimates[places].mean(axis=0) for places in plan.aligned.runs.values()])


@dataclass(frozen=True)
class Aggregates:
    """All that was measured. Nothing in it grows with the number of samples."""

    plan: ComparisonPlan
    summaries: Sequence[Summary]  # of each run, as are the draws
    pair_counts: Mapping[str, Array]  # of the models' first runs
    draws: Sequence[Draws] = ()
    normal_nulls: Mapping[str, WildNull] = field(default_factory=dict)  # of the tested pairs, by metric

    @property
    def ranking_values(self) -> Floats:
        """The models' estimates of the first metric, with the sign that makes higher better."""
        values: Floats = self.plan.metrics[0].sign * model_estimates(self.plan, self.summaries)[:, 0, 0]
        return values

    @property
    def may_be_normal(self) -> list[BaseMetric]:
        """The metrics for which `normal_null` is worth a try."""
        enough = self.plan.subsets.groups >= MANY_UNITS and not self.plan.aligned.repeated
        return [metric for metric in self.plan.metrics if enough and self.plan.needs_wild_bootstrap(metric)]

    def normal_null(self, a: Ints, b: Ints, metric: BaseMetric) -> WildNull | None:
        """Return these pairs' wild bootstrap on the whole test set, if normal draws may stand in for its signs."""
        values, testing = self.of(metric, self.plan.subsets[0]).wild_values, self.plan.testing
        return normal_null(values, a, b, testing.seed, testing.resamples)

    def of(self, metric: BaseMetric, subset: Subset) -> "MetricStats":
        """Return the figures of one metric on one subset."""
        return MetricStats(self, metric, subset)


@dataclass(frozen=True)
class MetricStats:
    """One metric on one subset, as the paired methods' inputs. Each is read only when it is asked for."""

    aggregates: Aggregates
    metric: BaseMetric
    subset: Subset

    @property
    def variant(self) -> Variant:
        """The variant of McNemar's test."""
        return self.aggregates.plan.testing.test

    @property
    def counts(self) -> RightWrongCounts:
        """The samples on which both models of each pair score 1."""
        return RightWrongCounts(self.subset.samples, self.aggregates.pair_counts[f"{self._name}/both_one"])

    @property
    def right_answers(self) -> RightWrongCounts:
        """The samples that both models of each pair get right. Where less is better, 0 is right."""
        return self.counts if self.metric.higher_is_better else self.counts.of_zeros()

    @property
    def moments(self) -> Moments:
        """The sums of squares of each model's scores, and of each pair's differences."""
        tables = self.aggregates.pair_counts
        return Moments(self.subset.samples, tables[f"{self._name}/distances"], tables[f"{self._name}/squares"])

    @cached_property
    def run_estimates(self) -> Floats:
        """The estimate of each run."""
        summaries = self.aggregates.summaries
        return np.array([summary.array("estimates")[self.subset.number, self._number] for summary in summaries])

    @cached_property
    def influences(self) -> Influences:
        """The influence of each group on each model's estimate, and what else the jackknife needs."""
        shares = self.subset.shares
        estimates = np.array([self.run_estimates[places].mean() for places in self._runs])
        strata, steps = self.strata, self.steps
        heaviest = np.arange(len(estimates)), steps.argmax(axis=1)
        heavy = 2 * steps.max(axis=0) >= steps.max()
        return Influences(
            self.subset.samples,
            self.subset.units,
            estimates,
            self._of_models("influence"),
            self._of_models("outcome_hashes"),
            shares,
            self._df(),
            is_one_stratum=self.subset.strata == 1,
            leverage=self._leverage(),
            steps=steps[heaviest],
            rarest_size=np.minimum(strata.rarest_size, np.where(strata.step, np.inf, strata.groups))[heaviest],
            rarest_hits=np.where(strata.step, strata.rarest_hits, strata.estimate)[:, heavy].sum(axis=1),
            unseen_variances=strata.unseen_variance.sum(axis=1),
            biases=strata.bias.sum(axis=1),
        )

    def _df(self) -> float:
        plan, subset = self.aggregates.plan, self.subset
        most = len(subset.groups) - 1
        if plan.subsets.clusters is None and not plan.reader.weighted and subset.strata == 1:
            return most
        strata = map(subset.stratum, range(subset.strata))
        parts = [
            (weight, stratum.weights, stratum.sizes)
            for weight, stratum in zip(subset.stratum_weights, strata, strict=True)
        ]
        return min(most, round(bell_mccaffrey(parts), 6))

    def _leverage(self) -> Floats | None:
        """Return models × groups. A model on which the metric is undefined has none."""
        name, summaries = f"{self._name}/leverage", self.aggregates.summaries
        if not any(name in summary.names for summary in summaries):
            return None
        leverage = np.zeros((len(self._runs), len(self.subset.groups)), np.float32)
        for model, places in enumerate(self._runs):
            for run in places:
                if name in summaries[run].names:
                    leverage[model] += summaries[run].array(name) / len(places)
        return leverage

    @property
    def steps(self) -> Floats:
        """Models × strata. A task too small to show a spread of its own is taken to vary like the others."""
        strata = self.strata
        if self.subset.strata == 1:
            return strata.step
        pooled = np.sqrt(np.average(strata.deviation**2, axis=1, weights=strata.groups, keepdims=True))
        tiny = (strata.groups < TINY_TASK) & (strata.step == 0)
        return np.where(tiny, strata.share * pooled / strata.groups, strata.step)

    @cached_property
    def strata(self) -> StratumFigures[Floats]:
        """The figures of the strata, each as models × strata."""
        name = f"{self.subset.number}/strata"
        by_run = np.stack([summary.array(name)[self._number] for summary in self.aggregates.summaries])
        by_model = np.stack([by_run[places].mean(axis=0) for places in self._runs])
        return StratumFigures(*np.moveaxis(by_model, -1, 0))

    @property
    def run_spread(self) -> RunSpread:
        """The variance between each model's runs, and the part of it that the samples explain."""
        variances = [
            run_variances(self.run_estimates[places], influence)
            for places, influence in zip(self._runs, self._by_model("influence"), strict=True)
        ]
        observed, from_samples = np.transpose(variances)
        return RunSpread(np.array([len(places) for places in self._runs]), observed, from_samples)

    @property
    def order_statistics(self) -> Floats:
        """Models × the `kept_ranks` of a quantile."""
        return np.concatenate(list(self._by_model("order_statistics")))

    @property
    def wild_values(self) -> Floats:
        """Models × groups: the values that the wild bootstrap weights. Each model must have a single run."""
        values, shares = self._of_models("influence"), self.subset.shares
        for row, estimate in zip(values, self.run_estimates, strict=True):
            row[:] = wild_values(estimate, row, shares)
        return values

    def wild_null(self, a: Ints, b: Ints) -> WildNull:
        """Return the wild bootstrap of the tested pairs or, in a slice, of the focus pairs."""
        if self.subset.number == 0 and self.metric.name in self.aggregates.normal_nulls:
            return self.aggregates.normal_nulls[self.metric.name]
        return WildNull(self.resampled("wild"), self.influences.wild_scales[a, b])

    def resampled(self, kind: str) -> Floats:
        """Return models × resamples of the `percentile` or the `wild` bootstrap."""
        draws, name = self.aggregates.draws, f"{self._number}/{kind}"
        row = slice(self.subset.number, self.subset.number + 1)
        return np.stack([np.mean([draws[run].array(name, row)[0] for run in runs], axis=0) for runs in self._runs])

    @cached_property
    def _number(self) -> int:
        return counted_metrics(self.aggregates.plan).index(self.metric)

    @property
    def _name(self) -> str:
        return f"{self.subset.number}/{self._number}"

    @cached_property
    def _runs(self) -> list[list[int]]:
        return list(self.aggregates.plan.aligned.runs.values())

    def _of_models(self, part: str) -> Floats:
        """Return models × groups of one array, as the mean over each model's runs."""
        table, summaries = np.empty((len(self._runs), len(self.subset.groups))), self.aggregates.summaries
        for model, places in enumerate(self._runs):
            by_run = [summaries[run].array(f"{self._name}/{part}") for run in places]
            table[model] = by_run[0] if len(by_run) == 1 else np.mean(by_run, axis=0)
        return table

    def _by_model(self, part: str) -> Iterator[Floats]:
        """Yield each model's runs × groups of one array."""
        for places in self._runs:
            yield np.stack([self.aggregates.summaries[run].array(f"{self._name}/{part}") for run in places])
