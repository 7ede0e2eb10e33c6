"""The resample step: a matrix product of weights, the same for all models, with each model's per-group values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, ratio
from discordant.stats.metrics.base import Metric
from discordant.stats.paired.inputs import wild_values
from discordant.stats.resampling import CHUNK, multinomial_weights, sign_flips, snap
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.measure.blocks import BlockStack
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.subsets import Subset, Subsets
from discordant.tasks.measure.summarise import Summary

BATCH_BYTES = 100_000_000  # of per-group values that one task holds
WEIGHTS_AT_ONCE = 8_000_000  # resamples × groups
RESAMPLES_PER_TASK = 10 * CHUNK
GROUPS_AT_ONCE = 1_024  # whose signs, as floats, stay in the processor's cache

# Its arrays are "metric/percentile" and "metric/wild", with a row of resamples for each run and subset.
Draws = CacheEntry[None]
Evaluate = Callable[[Array], Floats]  # from resamples × groups weights to metrics × runs × resamples values


@dataclass(frozen=True)
class Job:
    """Some resamples for some runs."""

    summaries: Sequence[Summary]
    resamples: range

    def __str__(self) -> str:
        return f"{self.resamples.start + 1} onwards"


def resample(cache: Cache, plan: ComparisonPlan, job: Job) -> Draws:
    return cache.run(_step(plan, job))


def find_draws(cache: Cache, plan: ComparisonPlan, summary: Summary) -> Draws | None:
    return cache.find(_step(plan, Job([summary], range(plan.testing.resamples))))


def keep_draws(cache: Cache, plan: ComparisonPlan, jobs: Sequence[Job], done: Sequence[Draws]) -> Iterator[Draws]:
    """Files the resamples of one batch by run, so that a later comparison with other models finds them."""
    for place, summary in enumerate(jobs[0].summaries):
        rows = slice(place * len(plan.subsets), (place + 1) * len(plan.subsets))
        arrays = {name: np.hstack([part.array(name, rows) for part in done]) for name in done[0].names}
        yield cache.keep(_step(plan, Job([summary], range(plan.testing.resamples))), Payload(None, arrays))


def plan_jobs(plan: ComparisonPlan, summaries: Sequence[Summary]) -> list[list[Job]]:
    """For each batch of runs, the jobs that together give all of its resamples."""
    batches: list[list[Summary]] = []
    room, held = 0, set[str]()
    wild_metrics = sum(map(plan.needs_wild_bootstrap, plan.metrics))
    wild_bytes = 8 * wild_metrics * sum(len(subset.groups) for subset in plan.subsets)
    for summary in summaries:
        sizes = {name: shape.size for name, shape in summary.facts.shapes.items()}
        if not batches or wild_bytes + sum(sizes.values()) > room:
            batches.append([])
            room, held = BATCH_BYTES, set()
        batches[-1].append(summary)
        room -= wild_bytes + sum(size for name, size in sizes.items() if name not in held)
        held |= sizes.keys()
    every = range(plan.testing.resamples)
    spans = [every[start : start + RESAMPLES_PER_TASK] for start in every[::RESAMPLES_PER_TASK]]
    return [[Job(batch, span) for span in spans] for batch in batches]


def _step(plan: ComparisonPlan, job: Job) -> Step[None]:
    percentile = {number: metric for number, metric in enumerate(plan.metrics) if plan.needs_percentiles(metric)}
    wild = {number: metric for number, metric in enumerate(plan.metrics) if plan.needs_wild_bootstrap(metric)}
    return Step(_draws, job, plan.subsets, plan.testing.seed, percentile=percentile, wild=wild)


def _draws(
    job: Job, subsets: Subsets, seed: int, percentile: Mapping[int, Metric], wild: Mapping[int, Metric]
) -> Payload[None]:
    arrays: dict[str, Array] = {}
    for name, metrics, draw, prepare in (
        ("percentile", percentile, multinomial_weights, _paired_bootstrap),
        ("wild", wild, sign_flips, _wild_bootstrap),
    ):
        if not metrics:
            continue
        values = np.empty((len(metrics), len(job.summaries), len(subsets), len(job.resamples)))
        evaluators = [prepare(job.summaries, subset, metrics) for subset in subsets]
        for piece in _pieces(job.resamples, subsets.groups):
            chunk, first = divmod(piece.start, CHUNK)
            weights, start = draw(seed, chunk, len(piece), subsets.groups, first), piece.start - job.resamples.start
            for subset, evaluate in enumerate(evaluators):
                values[:, :, subset, start : start + len(piece)] = evaluate(weights)
        for number, own in zip(metrics, values, strict=True):
            arrays[f"{number}/{name}"] = own.reshape(-1, len(job.resamples))
    return Payload(None, arrays)


def _pieces(resamples: range, groups: int) -> Iterator[range]:
    """Runs of resamples from one chunk, whose weights take little memory."""
    together = max(1, WEIGHTS_AT_ONCE // groups)
    for start in range(0, len(resamples), CHUNK):
        chunk = resamples[start : start + CHUNK]
        yield from (chunk[first : first + together] for first in range(0, len(chunk), together))


def _columns(weights: Array, groups: Ints) -> Array:
    return weights if len(groups) == weights.shape[1] else weights.take(groups, axis=1)


def _paired_bootstrap(summaries: Sequence[Summary], subset: Subset, metrics: Mapping[int, Metric]) -> Evaluate:
    strata = []
    for part, counts_for in enumerate(subset.stratum_weights):
        names = [[each.facts.blocks[f"{subset.number}/{part}/{number}"] for each in summaries] for number in metrics]
        blocks = {
            name: (summary, summary.facts.shapes[name])
            for of_metric in names
            for summary, own in zip(summaries, of_metric, strict=True)
            for name in own
        }
        strata.append((subset.stratum_groups(part), BlockStack(blocks), names, counts_for))

    def evaluate(weights: Array) -> Floats:
        total, defined = np.zeros((2, len(metrics), len(summaries), len(weights)))
        for groups, stack, names, counts_for in strata:
            totals = stack.weigh(_columns(weights, groups))
            for row, (metric, of_metric) in enumerate(zip(metrics.values(), names, strict=True)):
                values = np.array([metric.value(*(totals[name] for name in own)) for own in of_metric])
                total[row] += counts_for * np.nan_to_num(values)
                defined[row] += counts_for * ~np.isnan(values)  # a task that a resample misses drops out
        return ratio(total, defined)

    return evaluate


def _wild_bootstrap(summaries: Sequence[Summary], subset: Subset, metrics: Mapping[int, Metric]) -> Evaluate:
    groups, shares = subset.groups, subset.shares
    values = np.empty((len(metrics), len(summaries), len(groups)))
    for place, summary in enumerate(summaries):
        estimates = summary.array("estimates")[subset.number]
        for row, number in enumerate(metrics):
            influence = summary.array(f"{subset.number}/{number}/influence")
            values[row, place] = snap(wild_values(estimates[number], influence, shares))

    def evaluate(signs: Array) -> Floats:
        rows, signs = values.reshape(-1, len(groups)), _columns(signs, groups)
        sums = np.zeros((len(rows), len(signs)))
        for start in range(0, len(groups), GROUPS_AT_ONCE):
            some = slice(start, start + GROUPS_AT_ONCE)
            sums += rows[:, some] @ signs[:, some].astype(np.float64).T
        return sums.reshape(len(metrics), len(summaries), -1)

    return evaluate
