"""From aligned runs to the `Samples` that metrics are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from discordant.stats.arrays import spans
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.streams import Stream
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.align.values import read_values
from discordant.tasks.io.entries import CacheEntry


@dataclass(frozen=True)
class SampleReader:
    """The way in which every step after alignment reads a run's samples."""

    index: Index
    fields: Sequence[Field]
    classes: Classes
    shared_columns: CacheEntry[None] | None = None  # that follow from all runs together

    @property
    def weighted(self) -> bool:
        """True if the samples have weights."""
        return self.index.weighting is not None

    def spans(self) -> list[slice]:
        """Return spans that cover the samples, and that a task can hold."""
        by_class = any(field.kind in (Kind.RANKING, Kind.PROBABILITIES) for field in self.fields)
        return spans(self.index.size, self.classes.count if by_class else 1)

    def stream(self, run: RunEntry) -> Stream[Samples]:
        """Read all of a run's samples, a span at a time."""
        return Stream.of(self.spans()).map(lambda rows: self.load(run, rows)).kept()

    def load(self, run: RunEntry, rows: slice) -> Samples:
        """Read some of a run's samples, not yet grouped."""
        return next(self.load_each([run], rows))

    def load_each(self, runs: Sequence[RunEntry], rows: slice) -> Iterator[Samples]:
        """Yield the same samples of each run. The truth is read only once."""
        shared = {truth.name: self.index.truth_values(truth, rows) for truth in self.index.spec.truths}
        weights = self.index.weights(rows)
        entry = self.shared_columns
        columns = {name: entry.array(name, rows) for name in entry.names} if entry else {}
        for run in runs:
            keywords: dict[str, Any] = {**shared, "columns": dict(columns)}
            for field in self.fields:
                field.load(read_values(run, field.name, rows), self.classes, keywords)
            yield Samples(classes=self.classes, weights=weights, **keywords)
