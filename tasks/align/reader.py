"""From aligned runs to the `Samples` that metrics are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from discordant.stats.metrics.samples import Classes, Samples
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import RunEntry


@dataclass(frozen=True)
class SampleReader:
    index: Index
    fields: Sequence[Field]
    classes: Classes

    @property
    def weighted(self) -> bool:
        return self.index.weighting is not None

    def load(self, run: RunEntry) -> Samples:
        """A run's results on the whole test set, not yet grouped."""
        return next(self.load_each([run]))

    def load_each(self, runs: Sequence[RunEntry], rows: slice = slice(None)) -> Iterator[Samples]:
        shared = {truth.name: self.index.entry.array(truth.name, rows) for truth in self.index.spec.truths}
        weights = self.index.weights(rows)
        for run in runs:
            keywords: dict[str, Any] = dict(shared)
            for field in self.fields:
                field.load(run.array(field.name, rows), self.classes, keywords)
            yield Samples(classes=self.classes, weights=weights, **keywords)
