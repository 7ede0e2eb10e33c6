"""What every field does, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from discordant.configs.reading import Reading
from discordant.stats.arrays import Array, Floats, Ints, take
from discordant.stats.metrics.base import Kind, Metric
from discordant.stats.metrics.samples import Classes
from discordant.tasks.align.ids import Match
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import AlignedRun, FieldFacts, RunEntry
from discordant.tasks.align.truth import TruthField
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import numbers


@dataclass(frozen=True)
class ModelSettings:
    """Those that can differ from model to model."""

    label_map: Mapping[str, str]
    threshold: float | None


@dataclass(frozen=True)
class ModelRows:
    """A model's table, with its rows matched to the index."""

    table: ModelTable
    index: Index
    match: Match
    settings: ModelSettings

    def column(self, role: str) -> pl.Series:
        return self.table.collect(self.table.scan(role)).to_series()

    def numbers(self, role: str, shown: str) -> Floats:
        """In the index's order, with NaN for a gap."""
        return self.in_order(numbers(self.column(role), f'the column "{shown}" of {self.table.shown}'), np.nan)

    def in_order(self, values: Array, filler: float | Array) -> Array:
        ordered = take(values, self.match.source) if values.ndim == 1 else values[self.match.source]
        ordered[self.match.absent] = filler
        return ordered


@dataclass(frozen=True)
class Parsed:
    values: Array  # a row for each sample of the index
    gaps: Ints  # the samples for which it has no value
    facts: FieldFacts = field(default_factory=FieldFacts)
    tables: Mapping[str, Array] = field(default_factory=dict)  # further arrays, of any shape


@dataclass(frozen=True)
class Field(ABC):
    """One thing that a model says of each sample."""

    kind: ClassVar[Kind | None] = None
    sample_metric: ClassVar[Metric | None] = None  # by which one sample can be called better or worse

    @property
    @abstractmethod
    def name(self) -> str:
        """Of its array in an aligned run."""

    @property
    def title(self) -> str:
        return self.name

    @property
    def truth(self) -> TruthField | None:
        return None

    @abstractmethod
    def parse(self, rows: ModelRows) -> Parsed: ...

    def check(self, runs: Sequence[AlignedRun], index: Index, reading: Reading) -> None:
        """Refuses what can be judged only once the ids are known to be right."""
        return

    def notes(self, runs: Sequence[AlignedRun], index: Index) -> list[str]:
        return []

    def load(self, values: Array, classes: Classes, into: dict[str, Any]) -> None:
        """Adds its values to the keywords of `Samples`."""
        into[self.name] = values

    @abstractmethod
    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        """Some samples' values as a reader would write them."""

    @abstractmethod
    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        """Columns that parse to the same values, by their roles in a model table. The caller empties the gaps."""

    @abstractmethod
    def is_among(self, roles: Collection[str]) -> bool:
        """Whether stored columns of these roles hold it."""

    def digest(self, run: RunEntry) -> object:
        """Stored nights hold it, so it must stay the same in every release."""
        return digest_bytes([run.array(self.name).astype("<f8")])
