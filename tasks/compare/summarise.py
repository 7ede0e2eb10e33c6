"""The summarise step: one model's samples become sums over groups. Nothing after it grows with the samples."""

from dataclasses import replace

import numpy as np

from discordant.stats.arrays import Array
from discordant.stats.sums import MeanMetric, Outcomes
from discordant.tasks.align.match import AlignedRun
from discordant.tasks.align.subsets import Stratum
from discordant.tasks.compare.blocks import BlockWriter
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import Cache, CacheEntry, Payload


def summarise(cache: Cache, plan: ComparisonPlan, series: AlignedRun) -> CacheEntry:
    """For each subset and measure: the estimate, its jackknife influences, and the blocks that the bootstrap weights."""
    inputs = [series.entry.key, plan.subsets.entry.key, plan.metrics_key, plan.settings.interval]
    return cache.get("sums", inputs, lambda: _summarise(plan, series))


def _summarise(plan: ComparisonPlan, series: AlignedRun) -> Payload:
    results, measures, writer = plan.load(series), plan.measures, BlockWriter()
    estimates = np.zeros((len(plan.subsets), len(measures)))
    arrays: dict[str, Array] = {"estimates": estimates}
    blocks: dict[str, list[str]] = {}
    for subset in plan.subsets:
        groups = subset.groups
        influence, tallies = np.zeros((2, len(measures), len(groups)))
        for part in range(subset.strata):
            stratum = subset.stratum(part)
            outcomes, places = _within(results, stratum), np.searchsorted(groups, stratum.groups)
            for number, metric in enumerate(measures):
                measured = metric.measure(outcomes)
                estimates[subset.number, number] += measured.estimate
                influence[number, places] += measured.influence / subset.strata
                if isinstance(metric, MeanMetric):
                    tallies[number, places] += np.asarray(measured.blocks[0])[:, 0]
                if number < len(plan.metrics) and plan.needs_weights(metric):
                    blocks[f"{subset.number}/{part}/{number}"] = [writer.add(block) for block in measured.blocks]
        estimates[subset.number] /= subset.strata
        for number, metric in enumerate(measures):
            arrays[f"{subset.number}/{number}/influence"] = influence[number]
            if isinstance(metric, MeanMetric):
                arrays[f"{subset.number}/{number}/tallies"] = tallies[number]
    return Payload({"blocks": blocks, "shapes": writer.shapes}, arrays | writer.arrays)


def _within(results: Outcomes, stratum: Stratum) -> Outcomes:
    scores = {name: values[stratum.rows] for name, values in results.scores.items()}
    grouped = replace(results, group=stratum.group, sizes=stratum.sizes, scores=scores)
    if not results.classes:
        return grouped
    return replace(grouped, truth=results.truth[stratum.rows], predicted=results.predicted[stratum.rows])
