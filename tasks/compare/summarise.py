"""The summarise step: one run's samples become sums over groups. Nothing after it grows with the samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Array
from discordant.stats.metrics.base import Metric
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import AlignedRun, RunEntry
from discordant.tasks.align.subsets import Subsets
from discordant.tasks.compare.blocks import BlockShape, BlockWriter
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry, Payload


@dataclass(frozen=True)
class SummaryFacts:
    blocks: dict[str, list[str]]  # by "subset/stratum/metric", the names of the blocks that the bootstrap weights
    shapes: dict[str, BlockShape]


# Its arrays are "estimates", of subsets × metrics; "subset/metric/influence" and "subset/metric/marks"; and the blocks.
Summary = CacheEntry[SummaryFacts]


def summarise(cache: Cache, plan: ComparisonPlan, run: AlignedRun) -> Summary:
    bootstrapped = [plan.needs_percentiles(metric) for metric in plan.metrics]
    return cache.run(Step(_summary, plan.reader, run.entry, plan.subsets, plan.metrics, bootstrapped))


def _summary(
    reader: SampleReader, run: RunEntry, subsets: Subsets, metrics: Sequence[Metric], bootstrapped: Sequence[bool]
) -> Payload[SummaryFacts]:
    samples, writer = reader.load(run), BlockWriter()
    estimates = np.zeros((len(subsets), len(metrics)))
    arrays: dict[str, Array] = {"estimates": estimates}
    blocks: dict[str, list[str]] = {}
    for subset in subsets:
        groups = subset.groups
        influence, marks = np.zeros((2, len(metrics), len(groups)))
        for part in range(subset.strata):
            stratum = subset.stratum(part)
            own = samples.within(stratum.rows, stratum.group, stratum.sizes)
            places = np.searchsorted(groups, stratum.groups)
            for number, metric in enumerate(metrics):
                measured = metric.measure(own)
                estimates[subset.number, number] += measured.estimate
                influence[number, places] += measured.influence / subset.strata
                marks[number, places] += measured.marks
                if bootstrapped[number]:
                    blocks[f"{subset.number}/{part}/{number}"] = [writer.add(block) for block in measured.blocks]
        estimates[subset.number] /= subset.strata
        for number in range(len(metrics)):
            arrays[f"{subset.number}/{number}/influence"] = influence[number]
            arrays[f"{subset.number}/{number}/marks"] = marks[number]
    return Payload(SummaryFacts(blocks, writer.shapes), arrays | writer.arrays)
