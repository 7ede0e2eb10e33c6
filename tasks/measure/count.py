"""The count step: a span of samples becomes models × models tables, which merge by addition."""

from collections.abc import Sequence

import numpy as np

from discordant.stats.arrays import Array, Floats, floats
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.sums import MeanMetric
from discordant.stats.pair_counts import count_both, pack, squared_distances
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.subsets import Subsets

NUMERIC_SPAN = 32_768


def counted_metrics(plan: ComparisonPlan) -> list[BaseMetric]:
    """Return the plan's metrics, and then the one that says which samples are right if it isn't among them."""
    metrics = list(plan.metrics)
    if plan.right_or_wrong and plan.right_or_wrong not in metrics:
        metrics.append(plan.right_or_wrong)
    return metrics


def count_spans(plan: ComparisonPlan) -> list[slice]:
    """Return the spans to count, one for each task."""
    # A float sum depends on how it is split, so numeric scores get spans of a fixed size.
    numeric = any(isinstance(metric, MeanMetric) and not metric.binary for metric in plan.metrics)
    return plan.subsets.reached(plan.pair_spans(NUMERIC_SPAN if numeric else None))


def count_span(cache: Cache, plan: ComparisonPlan, estimates: Floats, span: slice) -> CacheEntry[None]:
    """Count one span. `estimates` (models × subsets × metrics) centre numeric scores, for an accurate Gram matrix."""
    runs = [run.entry for run in plan.aligned.first_runs]
    return cache.run(Step(_counts, plan.reader, runs, plan.subsets, counted_metrics(plan), estimates, span))


def add_counts(spans: Sequence[CacheEntry[None]]) -> dict[str, Array]:
    """Add up the tables of all spans."""
    return {name: sum(span.array(name) for span in spans) for name in spans[0].names}  # type: ignore[misc]


def _counts(
    reader: SampleReader,
    runs: Sequence[RunEntry],
    subsets: Subsets,
    metrics: Sequence[BaseMetric],
    estimates: Floats,
    span: slice,
) -> Payload[None]:
    means = {number: metric for number, metric in enumerate(metrics) if isinstance(metric, MeanMetric)}
    by_model = [
        [metric.per_sample(samples) for metric in means.values()]
        for samples in reader.load_each(runs if means else [], span)
    ]
    tables: dict[str, Array] = {}
    within = subsets.rows_within(span)
    for place, (number, metric) in enumerate(means.items()):
        values = np.stack([of_model[place] for of_model in by_model])
        for subset, rows in enumerate(within):
            chosen, name = values[:, rows], f"{subset}/{number}"
            if metric.binary:
                tables[f"{name}/both_one"] = count_both(np.stack([pack(flags) for flags in chosen]))
            else:
                centred = floats(chosen - np.nan_to_num(estimates[:, subset, number, None]))
                tables[f"{name}/distances"] = squared_distances(centred)
                tables[f"{name}/squares"] = np.einsum("mn,mn->m", centred, centred)
    return Payload(None, tables)
