"""The summarise step: one run's samples become sums over groups. Nothing after it grows with the samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from discordant.stats.arrays import Array, narrowed
from discordant.stats.metrics.base import BaseMetric, Measurement
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import AlignedRun, RunEntry
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.measure.group_sums import SumsShape, SumsWriter
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.subsets import Stratum, Subsets
from discordant.tasks.measure.tally import SpanTallies, TallyFacts, stored_tallies, tally_span

Figure = TypeVar("Figure")


class StratumFigures(NamedTuple, Generic[Figure]):
    """What says whether a metric's estimate on one task, or on a whole subset, rests on too little."""

    step: Figure  # this and the next two are as they bear on the mean over the strata
    bias: Figure
    unseen_variance: Figure
    rarest_size: Figure
    rarest_hits: Figure
    estimate: Figure
    deviation: Figure  # for a mean, the standard deviation of its groups
    groups: Figure
    share: Figure  # of the mean over the strata


@dataclass(frozen=True)
class SummaryFacts:
    """The names and shapes of a summary's tables of sums."""

    tables: dict[str, list[str]]  # by "subset/stratum/metric", the names of the tables that the bootstrap weights
    shapes: dict[str, SumsShape]


# Its arrays are "estimates", of subsets × metrics; "subset/metric/NAME" for the influence, the outcome_hashes and any
# leverage or order_statistics; the tables of sums; and "subset/strata", of metrics × strata × `StratumFigures`.
Summary = CacheEntry[SummaryFacts]


@dataclass(frozen=True)
class Tallied:
    """A run's tallies, in a wrapper that keeps them out of the summary's key. So a summary is found without them."""

    spans: Sequence[SpanTallies] = ()  # none, where all samples are in one span

    cache_key = None  # they follow from the step's other arguments


def steps_ahead(cache: Cache, plan: ComparisonPlan, run: AlignedRun) -> list[Step[TallyFacts]]:
    """Return the tallying that should run as tasks of its own, before the summary step.

    A single span is measured within that step, a stratum at a time. With many classes and slices, holding all of its
    tallies at once would double the memory.
    """
    if len(plan.spans) == 1 or cache.find(summary_step(plan, run)):
        return []
    return [Step(tally_span, plan.reader, run.entry, plan.subsets, plan.metrics, rows) for rows in plan.spans]


def summary_step(plan: ComparisonPlan, run: AlignedRun, spans: Sequence[SpanTallies] = ()) -> Step[SummaryFacts]:
    """Return the step that summarises a run. To compute it takes the results of `steps_ahead`."""
    bootstrapped = [plan.needs_percentiles(metric) for metric in plan.metrics]
    return Step(_summary, plan.reader, run.entry, plan.subsets, plan.metrics, bootstrapped, Tallied(spans))


def _measurements(
    reader: SampleReader, run: RunEntry, subsets: Subsets, metrics: Sequence[BaseMetric], tallied: Tallied
) -> Iterator[list[Measurement]]:
    """Yield the measurement of every metric, for each stratum of each subset in turn."""
    if not tallied.spans:
        (rows,) = subsets.reached(reader.spans())
        for _, _, samples in subsets.split(reader.load(run, rows), rows):
            yield [metric.measure(samples) for metric in metrics]
        return
    for subset in subsets:
        for stratum in range(subset.strata):
            yield [
                metric.from_tallies(stored_tallies(tallied.spans, subset.number, stratum, number), reader.classes)
                for number, metric in enumerate(metrics)
            ]


def _summary(
    reader: SampleReader,
    run: RunEntry,
    subsets: Subsets,
    metrics: Sequence[BaseMetric],
    bootstrapped: Sequence[bool],
    tallied: Tallied,
) -> Payload[SummaryFacts]:
    measurements, writer = _measurements(reader, run, subsets, metrics, tallied), SumsWriter()
    estimates = np.zeros((len(subsets), len(metrics)))
    arrays: dict[str, Array] = {"estimates": estimates}
    tables: dict[str, list[str]] = {}
    for subset in subsets:
        groups = subset.groups
        influence, outcome_hashes = np.zeros((2, len(metrics), len(groups)))
        figures = np.zeros((len(metrics), subset.strata, len(StratumFigures._fields)))
        arrays[f"{subset.number}/strata"] = figures
        weights = subset.stratum_weights
        for part, weight in enumerate(weights):
            stratum = subset.stratum(part)
            places = np.searchsorted(groups, stratum.groups) if subset.strata > 1 else slice(None)
            for number, measured in enumerate(next(measurements)):
                estimates[subset.number, number] += weight * measured.estimate
                influence[number, places] += weight * measured.influence / weights.sum()
                outcome_hashes[number, places] += measured.outcome_hashes
                if measured.leverage is not None:
                    name = f"{subset.number}/{number}/leverage"
                    leverage = arrays.setdefault(name, np.zeros(len(groups), np.float32))
                    leverage[places] += weight * measured.leverage / weights.sum()
                if measured.order_statistics is not None:
                    arrays[f"{subset.number}/{number}/order_statistics"] = measured.order_statistics
                figures[number, part] = _figures(measured, stratum, weight / weights.sum())
                if bootstrapped[number]:
                    tables[f"{subset.number}/{part}/{number}"] = [writer.add(sums) for sums in measured.group_sums]
        estimates[subset.number] /= weights.sum()
        for number in range(len(metrics)):
            arrays[f"{subset.number}/{number}/influence"] = influence[number]
            arrays[f"{subset.number}/{number}/outcome_hashes"] = narrowed(outcome_hashes[number])
    return Payload(SummaryFacts(tables, writer.shapes), arrays | writer.arrays)


def _figures(measured: Measurement, stratum: Stratum, share: float) -> StratumFigures[float]:
    spread = len(stratum.sizes) * float(np.einsum("g,g", measured.influence, measured.influence))
    return StratumFigures(
        step=share * measured.rarest_class.step,
        bias=share * measured.bias(stratum.weights),
        unseen_variance=share**2 * measured.unseen_variance,
        rarest_size=measured.rarest_class.samples,
        rarest_hits=measured.rarest_class.hits,
        estimate=measured.estimate,
        deviation=spread**0.5,
        groups=len(stratum.sizes),
        share=share,
    )
