"""A pool's looks: which there are, and how one follows from the one before without reading the pool again.

A plain mean rests on a few sums, and other means and the metrics of labels on counts of samples that are alike. So a
night's are added to the pool's. Any other check, as on ranks or on clusters, is measured on all samples.
"""

import datetime as dt
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discordant.stats.arrays import Ints
from discordant.stats.gate import Measured, Measurements
from discordant.stats.metrics.base import BaseMetric, Kind, Needs
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.sums import MeanMetric
from discordant.stats.pair_sums import AnswerCounts, ScoreSums
from discordant.stats.paired.from_sums import from_sums
from discordant.tasks.align.attributes import MOST_UNBINNED
from discordant.tasks.align.metrics import fit_metrics
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.decide.gate import measure_checks
from discordant.tasks.io.digests import digest
from discordant.tasks.measure.aggregates import Aggregates
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.read.values import NUMBER
from discordant.tasks.results.history import NightSummary
from discordant.tasks.results.pool import Look
from discordant.tasks.store.copies import Outcomes
from discordant.tasks.store.pool_nights import PoolNights

OF_LABELS = Needs(Kind.LABEL, Kind.LABEL)


@dataclass(frozen=True)
class PlannedLook:
    """The candidates of one night that share their earlier nights."""

    key: str
    before: str  # the key of the same candidates' look without this night, though there may be none
    models: Sequence[str]
    series: Sequence[NightSummary]  # which goes on growing
    count: int

    @property
    def nights(self) -> Sequence[NightSummary]:
        return self.series[: self.count]

    @property
    def date(self) -> dt.date:
        return self.series[self.count - 1].date

    def found_clusters(self, units: Sequence[str]) -> list[str]:
        """Return those of the columns of units that were a cluster on any of its nights."""
        return [night.found_cluster for night in self.nights if night.found_cluster and night.found_cluster in units]


def plan_looks(nights: PoolNights, definitions: Mapping[str, str]) -> Iterator[PlannedLook]:
    """Yield each night's looks. `definitions` are the digests of the user's own metrics."""
    start = digest(nights.settings.chosen, definitions)
    chains: dict[str, str] = {}
    series: dict[str, list[NightSummary]] = {}
    for night in nights.unbroken:
        alike: dict[str, list[str]] = {}
        for model in nights.candidates_of(night):
            series.setdefault(model, []).append(night)
            alike.setdefault(chains.get(model, start), []).append(model)
        for before, models in alike.items():
            chain, theirs = digest(before, night.outcomes, night.version), series[models[0]]
            chains |= dict.fromkeys(models, chain)
            yield PlannedLook(digest(chain, models), digest(before, models), models, theirs, len(theirs))


def measure_with_sums(aggregates: Aggregates) -> list[Measured]:
    """Measure the checks, and give them their sums if all can have some."""
    plan, measured = aggregates.plan, measure_checks(aggregates)
    if not _adds_up(plan):
        return measured
    metrics, aligned = {metric.name: metric for metric in plan.metrics}, plan.aligned
    numbers, checks = {(subset.by, subset.name): subset.number for subset in plan.subsets}, list(measured)
    # A task's code changes from night to night, and a hash of its name doesn't.
    hashes = [int(digest(name)[:12], 16) for column in aligned.strata for name in column.read(aligned.index)[1]]
    plain = not (aligned.strata or aligned.repeated or plan.reader.weighted)
    for span in plan.spans:
        loaded = list(plan.reader.load_each([run.entry for run in aligned.series], span))
        within = plan.subsets.rows_within(span)
        tasks = np.take(hashes, plan.subsets.entry.array("strata", span)) if hashes else None
        for place, check in enumerate(checks):
            asked = check.criterion
            metric, rows = metrics[asked.metric], within[numbers[asked.slice_by, asked.slice]]
            if isinstance(rows, slice) and rows.stop == 0:
                continue
            runs = [loaded[run] for model in (asked.model, plan.baselines[asked.model]) for run in aligned.runs[model]]
            checks[place] = _plus(check, _sum_up(metric, runs, rows, tasks, asked.bar, plain))
            if not checks[place].sums:
                return measured
    return [_from_sums(check, plan) or check for check in checks]


def _sum_up(
    metric: BaseMetric,
    runs: Sequence[Samples],
    rows: Ints | slice,
    tasks: Ints | None,
    bar: float | None,
    plain: bool,
) -> ScoreSums | AnswerCounts | None:
    is_mean, weights = isinstance(metric, MeanMetric), runs[0].weights
    answers = [(metric.sample_values(run) if is_mean else run.label)[rows] for run in runs]
    ones = np.ones(len(answers[0]), np.int8)
    if is_mean and plain:
        return ScoreSums.of(answers[0], answers[1] if bar is None else float(bar) * ones, metric.largest_value)
    shared = tasks, weights, None if is_mean else runs[0].true_label
    return AnswerCounts.of([ones if it is None else it[rows] for it in shared] + answers, metric.largest_value)


def _adds_up(plan: ComparisonPlan) -> bool:
    def has_sums(metric: BaseMetric) -> bool:
        of_labels = replace(metric.needs, setting=None) == OF_LABELS
        return isinstance(metric, MeanMetric) or (of_labels and not plan.aligned.strata)

    aligned, names = plan.aligned, [subset.name or "" for subset in plan.subsets]
    numbers = [name for name in names if NUMBER.fullmatch(name.partition(" to ")[0])]
    may_be_bins = any(" to " in name for name in numbers) or len(numbers) > MOST_UNBINNED
    # A column such as `user_id` may turn out to be a cluster only as the nights add up.
    unequal = aligned.units or plan.subsets.clusters or aligned.benchmark_column
    return all(map(has_sums, plan.gated_metrics)) and not (may_be_bins or unequal)


def as_look(measured: Measurements, plan: ComparisonPlan, outcomes: Outcomes) -> Look:
    """Note with the measurements what another look must share for their sums to be added."""
    slices = [(subset.by or "", subset.name or "") for subset in plan.subsets]
    gated = {metric.name for metric in plan.gated_metrics}
    scoring = {_scoring(aligned, gated) for aligned in (plan.aligned, plan.aligned.with_gaps or plan.aligned)}
    if len(scoring) > 1 or not all(check.sums for check in (*measured.checks, *measured.if_gaps_wrong)):
        return Look(measured, None, slices)
    types = sorted({(name, str(night.schema[name])) for night in outcomes.nights for name in outcomes.columns})
    return Look(measured, digest(types, *scoring), slices)


def _scoring(aligned: AlignedModels, gated: Container[str]) -> str:
    """Return a digest of what the metrics take from the samples: a score's range, the runs and the classes."""
    metrics = [metric for metric in fit_metrics(aligned) if metric.name in gated]
    ranges = [(metric.binary, metric.sign, metric.percent, str(metric.bounds)) for metric in metrics]
    return digest(ranges, aligned.runs, [] if all(metric.binary for metric in metrics) else list(aligned.index.classes))


def add_night(pool: Look, night: Look, plan: ComparisonPlan) -> Look | None:
    """Return the look at the pool and one more night, whose `plan` this is, or None if sums won't do."""
    if night.kind is None or night.kind != pool.kind or not set(night.slices) <= set(pool.slices):
        return None
    before, more = pool.measured, night.measured
    checks = _add_checks(before.checks, more.checks, plan)
    if_gaps_wrong: list[Measured] | None = []
    if before.if_gaps_wrong or more.if_gaps_wrong:
        if_gaps_wrong = _add_checks(before.if_gaps_wrong or before.checks, more.if_gaps_wrong or more.checks, plan)
    if checks is None or if_gaps_wrong is None:
        return None
    own_gaps = dict(Counter(before.own_gaps) + Counter(more.own_gaps))
    return pool._replace(measured=Measurements(checks, before.dropped + more.dropped, if_gaps_wrong, own_gaps))


def without_counts(look: Look) -> Look:
    """Return a look without its counts of answers, which take room and can be had again from its nights."""
    measured = look.measured
    if not any(isinstance(check.sums, AnswerCounts) for check in measured.checks):
        return look
    checks, if_gaps_wrong = (
        [check._replace(sums=None) for check in part] for part in (measured.checks, measured.if_gaps_wrong)
    )
    return Look(replace(measured, checks=checks, if_gaps_wrong=if_gaps_wrong), None, look.slices)


def _add_checks(before: Sequence[Measured], more: Sequence[Measured], plan: ComparisonPlan) -> list[Measured] | None:
    checks = {check.criterion: check for check in before}
    for check in more:
        earlier = checks.get(check.criterion)
        if not (earlier and (added := _from_sums(_plus(earlier, check.sums), plan))):
            return None
        checks[check.criterion] = added
    # A new highest score raises the most that a sample can lose, also on the slices that its night lacks.
    largest = {(asked.metric, sums.largest_value) for asked, *_, sums in checks.values() if sums}
    return list(checks.values()) if len(largest) == len(dict(largest)) else None


def _plus(check: Measured, sums: Any) -> Measured:
    return check._replace(sums=check.sums + sums if check.sums and sums else sums)


def _from_sums(check: Measured, plan: ComparisonPlan) -> Measured | None:
    metric = next(metric for metric in plan.metrics if metric.name == check.criterion.metric)
    max_loss = plan.max_losses.get(metric.name)
    return from_sums(check, metric, plan.reader.classes, max_loss, plan.design, len(plan.aligned.models))
