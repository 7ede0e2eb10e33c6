"""The resample step: a matrix product of weights, the same for all models, with each model's per-group values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, ratio
from discordant.stats.evidence import wild_values
from discordant.stats.resampling import CHUNK, multinomial_weights, sign_flips, snap
from discordant.tasks.compare.blocks import BlockStack
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import Cache, CacheEntry, Payload

BATCH_BYTES = 100_000_000  # of per-group values that one task holds
CHUNKS_PER_TASK = 10
GROUPS_AT_ONCE = 1_024  # whose signs, as floats, stay in the processor's cache


@dataclass(frozen=True)
class Job:
    """Some chunks of resamples for some models."""

    summaries: Sequence[CacheEntry]
    chunks: range

    def __str__(self) -> str:
        return f"{self.chunks.start * CHUNK + 1} onwards"


def find_draws(cache: Cache, plan: ComparisonPlan, summary: CacheEntry) -> CacheEntry | None:
    return cache.find("draws", _inputs(plan, summary))


def plan_jobs(plan: ComparisonPlan, summaries: Sequence[CacheEntry]) -> list[list[Job]]:
    """For each batch of models, the jobs that together give all of its resamples."""
    batches: list[list[CacheEntry]] = []
    room, held = 0, set[str]()
    signed = sum(len(subset.groups) for subset in plan.subsets) * sum(map(plan.needs_signs, plan.metrics))
    for summary in summaries:
        sizes = {name: facts["bytes"] for name, facts in summary.facts["shapes"].items()}
        if not batches or 8 * signed + sum(sizes.values()) > room:
            batches.append([])
            room, held = BATCH_BYTES, set()
        batches[-1].append(summary)
        room -= 8 * signed + sum(size for name, size in sizes.items() if name not in held)
        held |= sizes.keys()
    chunks = range(-(-plan.settings.resamples // CHUNK))
    spans = [chunks[start : start + CHUNKS_PER_TASK] for start in chunks[::CHUNKS_PER_TASK]]
    return [[Job(batch, span) for span in spans] for batch in batches]


def resample(cache: Cache, plan: ComparisonPlan, job: Job) -> CacheEntry:
    inputs = [[_inputs(plan, summary) for summary in job.summaries], job.chunks.start, job.chunks.stop]
    return cache.get("chunk", inputs, lambda: _resample(plan, job))


def keep_draws(
    cache: Cache, plan: ComparisonPlan, jobs: Sequence[Job], chunks: Sequence[CacheEntry]
) -> list[CacheEntry]:
    """Files the resamples of one batch by model, so that a later run with other models finds them."""
    return [
        cache.keep(
            "draws",
            _inputs(plan, summary),
            Payload(
                arrays={
                    name: np.concatenate([chunk.array(name, slice(place, place + 1))[0] for chunk in chunks], axis=1)
                    for name in chunks[0].facts["arrays"]
                }
            ),
        )
        for place, summary in enumerate(jobs[0].summaries)
    ]


def _inputs(plan: ComparisonPlan, summary: CacheEntry) -> list[object]:
    return [summary.key, plan.settings.resamples, [plan.needs_signs(metric) for metric in plan.metrics]]


def _resample(plan: ComparisonPlan, job: Job) -> Payload:
    """For each metric, `percentile` and `wild` values: models × subsets × resamples."""
    settings, groups = plan.settings, plan.subsets.groups
    first, last = job.chunks.start * CHUNK, min(job.chunks.stop * CHUNK, settings.resamples)
    arrays: dict[str, Array] = {}
    for name, needs, draw, prepare in (
        ("percentile", plan.needs_weights, multinomial_weights, _paired_bootstrap),
        ("wild", plan.needs_signs, sign_flips, _wild_bootstrap),
    ):
        numbers = [number for number, metric in enumerate(plan.metrics) if needs(metric)]
        if not numbers:
            continue
        values = np.empty((len(numbers), len(job.summaries), len(plan.subsets), last - first))
        evaluators = [prepare(plan, job.summaries, subset.number, numbers) for subset in plan.subsets]
        for chunk in job.chunks:
            start = chunk * CHUNK - first
            weights = draw(settings.seed, chunk, min(CHUNK, last - first - start), groups)
            for subset, evaluate in enumerate(evaluators):
                values[:, :, subset, start : start + len(weights)] = evaluate(weights)
        arrays |= {f"{number}/{name}": own for number, own in zip(numbers, values, strict=True)}
    return Payload({"arrays": list(arrays)}, arrays)


def _columns(weights: Array, groups: Ints) -> Array:
    return weights if len(groups) == weights.shape[1] else weights.take(groups, axis=1)


def _paired_bootstrap(
    plan: ComparisonPlan, summaries: Sequence[CacheEntry], number: int, metrics: Sequence[int]
) -> Callable[[Array], Floats]:
    subset, strata = plan.subsets[number], []
    for part in range(subset.strata):
        names = [[summary.facts["blocks"][f"{number}/{part}/{metric}"] for summary in summaries] for metric in metrics]
        homes = {name: summary for row in names for summary, own in zip(summaries, row, strict=True) for name in own}
        strata.append((subset.stratum_groups(part), BlockStack(homes), names))

    def evaluate(weights: Array) -> Floats:
        total, defined = np.zeros((2, len(metrics), len(summaries), len(weights)))
        for groups, stack, names in strata:
            totals = stack.weigh(_columns(weights, groups))
            values = np.array(
                [
                    [plan.metrics[metric].value(*(totals[name] for name in own)) for own in row]
                    for metric, row in zip(metrics, names, strict=True)
                ]
            )
            # A task that a resample misses drops out of its mean.
            total, defined = total + np.nan_to_num(values), defined + ~np.isnan(values)
        return ratio(total, defined)

    return evaluate


def _wild_bootstrap(
    plan: ComparisonPlan, summaries: Sequence[CacheEntry], number: int, metrics: Sequence[int]
) -> Callable[[Array], Floats]:
    groups, shares = plan.subsets[number].groups, plan.subsets[number].shares
    values = np.empty((len(metrics), len(summaries), len(groups)))
    for place, summary in enumerate(summaries):
        estimates = summary.array("estimates")[number]
        for row, metric in enumerate(metrics):
            values[row, place] = snap(
                wild_values(estimates[metric], summary.array(f"{number}/{metric}/influence"), shares)
            )

    def evaluate(signs: Array) -> Floats:
        rows, signs = values.reshape(-1, len(groups)), _columns(signs, groups)
        sums = np.zeros((len(rows), len(signs)))
        for start in range(0, len(groups), GROUPS_AT_ONCE):
            some = slice(start, start + GROUPS_AT_ONCE)
            sums += rows[:, some] @ signs[:, some].astype(np.float64).T
        return sums.reshape(len(metrics), len(summaries), -1)

    return evaluate
