"""The summarise step: one run's samples become sums over groups. Nothing after it grows with the samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from discordant.stats.arrays import Array
from discordant.stats.metrics.base import Measurement, Metric
from discordant.stats.metrics.samples import Samples
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import AlignedRun, RunEntry
from discordant.tasks.align.subsets import Subsets
from discordant.tasks.compare.blocks import BlockShape, BlockWriter
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry, Payload

Figure = TypeVar("Figure")


class StratumFigures(NamedTuple, Generic[Figure]):
    """What says whether a metric's estimate on one task, or on a whole subset, rests on too little."""

    step: Figure  # this and the bias are as they bear on the mean over the strata
    bias: Figure
    thinnest_samples: Figure
    thinnest_hits: Figure
    estimate: Figure
    deviation: Figure  # for a mean, the standard deviation of its groups
    groups: Figure
    share: Figure  # of the mean over the strata


@dataclass(frozen=True)
class SummaryFacts:
    blocks: dict[str, list[str]]  # by "subset/stratum/metric", the names of the blocks that the bootstrap weights
    shapes: dict[str, BlockShape]


# Its arrays are "estimates", of subsets × metrics; "subset/metric/influence" and "subset/metric/marks"; the blocks; and
# "subset/strata", of metrics × strata × `StratumFigures`.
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
        figures = np.zeros((len(metrics), subset.strata, len(StratumFigures._fields)))
        arrays[f"{subset.number}/strata"] = figures
        weights = subset.stratum_weights
        for part, weight in enumerate(weights):
            stratum = subset.stratum(part)
            own = samples.within(stratum.rows, stratum.group, stratum.sizes)
            places = np.searchsorted(groups, stratum.groups) if subset.strata > 1 else slice(None)
            for number, metric in enumerate(metrics):
                measured = metric.measure(own)
                estimates[subset.number, number] += weight * measured.estimate
                influence[number, places] += weight * measured.influence / weights.sum()
                marks[number, places] += measured.marks
                figures[number, part] = _figures(measured, own, weight / weights.sum())
                if bootstrapped[number]:
                    blocks[f"{subset.number}/{part}/{number}"] = [writer.add(block) for block in measured.blocks]
        estimates[subset.number] /= weights.sum()
        for number in range(len(metrics)):
            arrays[f"{subset.number}/{number}/influence"] = influence[number]
            arrays[f"{subset.number}/{number}/marks"] = marks[number]
    return Payload(SummaryFacts(blocks, writer.shapes), arrays | writer.arrays)


def _figures(measured: Measurement, samples: Samples, share: float) -> StratumFigures[float]:
    spread = len(samples.sizes) * float(np.einsum("g,g", measured.influence, measured.influence))
    return StratumFigures(
        step=share * measured.thinnest.step,
        bias=share * measured.bias(samples.group_weights),
        thinnest_samples=measured.thinnest.samples,
        thinnest_hits=measured.thinnest.hits,
        estimate=measured.estimate,
        deviation=spread**0.5,
        groups=len(samples.sizes),
        share=share,
    )
