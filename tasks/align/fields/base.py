"""What every field does, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from discordant.configs.reading import ReadOptions
from discordant.stats.arrays import Array, Floats, Ints, spans
from discordant.stats.metrics.base import BaseMetric, Kind
from discordant.stats.metrics.samples import Classes
from discordant.stats.streams import Stream, rows_where
from discordant.tasks.align.index import Index
from discordant.tasks.align.match import MatchedRows
from discordant.tasks.align.runs import AlignedRun, FieldFacts, RunEntry
from discordant.tasks.align.truth import TruthField
from discordant.tasks.io.digests import digest_bytes


@dataclass(frozen=True)
class ModelSettings:
    """How a model's answers are to be understood."""

    label_map: Mapping[str, str]
    threshold: float | None
    class_order: Sequence[str]
    trust_labels: bool


@dataclass(frozen=True)
class ModelRows(MatchedRows):
    """A model's matched rows, and how its answers are to be understood."""

    settings: ModelSettings

    def numbers_of(self, role: str, shown: str) -> Stream[Floats]:
        """Read a column of numbers in the index's order. A message calls it `shown`."""
        return self.numbers(role, f'the column "{shown}" of {self.table.shown}')

    def truth(self, part: int) -> Ints:
        """Return the codes of the true labels in one shard that has samples."""
        return self.index.truth(self.spans[part])


@dataclass(frozen=True)
class Parsed:
    """One field of one run, in the index's order."""

    values: Stream[Any]  # an array, or for tags `TagSets`, with a row for each sample of the index
    gaps: Ints  # the samples for which it has no value
    facts: FieldFacts = field(default_factory=FieldFacts)
    tables: Mapping[str, Array] = field(default_factory=dict)  # further arrays, of any shape


@dataclass(frozen=True)
class Field(ABC):
    """One thing that a model says of each sample."""

    kind: ClassVar[Kind | None] = None
    sample_metric: ClassVar[BaseMetric | None] = None  # by which one sample can be called better or worse

    @property
    @abstractmethod
    def name(self) -> str:
        """The name of its array in an aligned run."""

    @property
    def title(self) -> str:
        """What a message calls it."""
        return self.name

    @property
    def truth(self) -> TruthField[Any] | None:
        """The kind of truth that it is held against, if any."""
        return None

    @abstractmethod
    def parse(self, rows: ModelRows) -> Parsed:
        """Read its value for each sample from a model's rows."""

    def check(self, runs: Sequence[AlignedRun], index: Index, reading: ReadOptions) -> None:
        """Refuse what can be judged only once the ids are known to be right."""
        return

    def notes(self, runs: Sequence[AlignedRun], index: Index) -> list[str]:
        """Return warnings about the runs' values."""
        return []

    def load(self, values: Any, classes: Classes, into: dict[str, Any]) -> None:
        """Add its values to the keywords of `Samples`."""
        into[self.name] = values

    @abstractmethod
    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        """Return some samples' values as a reader would write them."""

    @abstractmethod
    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        """Return columns that parse to the same values, by their roles in a table. The caller empties the gaps."""

    @abstractmethod
    def is_among(self, roles: Collection[str]) -> bool:
        """Return whether stored columns of these roles hold it."""

    def digest(self, run: RunEntry) -> object:
        """Return a digest of a run's values. Stored nights hold it, so it must be the same in every release."""
        return digest_bytes(part.astype("<f8") for part in self._stored(run))

    def _stored(self, run: RunEntry) -> Iterator[Array]:
        samples, *width = run.mapped(self.name).shape
        return (run.array(self.name, rows) for rows in spans(samples, *width))


def with_zeros(values: Stream[Floats]) -> tuple[Stream[Floats], Ints]:
    """Return the values with 0 for each gap, and the gaps."""
    return values.map(lambda part: np.where(np.isnan(part), 0.0, part)), rows_where(values.map(np.isnan))
