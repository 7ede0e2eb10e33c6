"""The summarise step's share of one span of samples: each metric's tally on each subset. Tallies merge."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from discordant.stats.arrays import Array
from discordant.stats.metrics.base import BaseMetric, Tally
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.measure.subsets import Subsets


@dataclass(frozen=True)
class TallyFacts:
    """Where a span's tallies are among its arrays."""

    places: dict[str, int]  # by "subset/stratum/metric", that of its tally, which several metrics may share
    names: list[list[str]]  # of each tally's arrays


SpanTallies = CacheEntry[TallyFacts]


def tally_span(
    reader: SampleReader, run: RunEntry, subsets: Subsets, metrics: Sequence[BaseMetric], rows: slice
) -> Payload[TallyFacts]:
    """Tally each metric on each subset and stratum, within one span of a run."""
    tallies: dict[int, tuple[int, Tally]] = {}
    places = {}
    for subset, stratum, samples in subsets.split(reader.load(run, rows), rows):
        for number, metric in enumerate(metrics):
            tally = metric.tally(samples)
            places[f"{subset.number}/{stratum}/{number}"], _ = tallies.setdefault(id(tally), (len(tallies), tally))
    arrays = {f"{place}/{name}": array for place, tally in tallies.values() for name, array in tally.items()}
    return Payload(TallyFacts(places, [list(tally) for _, tally in tallies.values()]), arrays)


def stored_tallies(spans: Sequence[SpanTallies], subset: int, stratum: int, metric: int) -> list[Tally]:
    """Return one metric's tally on one stratum, from each span that has any."""
    name = f"{subset}/{stratum}/{metric}"
    return [_StoredTally(span, span.facts.places[name]) for span in spans if name in span.facts.places]


class _StoredTally(Mapping[str, Array]):
    """A tally whose arrays are fetched when they are asked for, since all spans' wouldn't fit in memory."""

    def __init__(self, span: SpanTallies, place: int) -> None:
        self._span, self._place = span, place

    def __getitem__(self, name: str) -> Array:
        return self._span.mapped(f"{self._place}/{name}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._span.facts.names[self._place])

    def __len__(self) -> int:
        return len(self._span.facts.names[self._place])
