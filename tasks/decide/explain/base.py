"""An explainer says what it reads, as a metric does, and runs wherever that has been aligned."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import polars as pl

from discordant.stats.metrics.base import Kind
from discordant.tasks.align.carried import differing_columns
from discordant.tasks.decide.pairing import Pairing
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.measure.aggregates import Aggregates
from discordant.tasks.read.columns import ATTRIBUTE
from discordant.tasks.results.record import CochranQ

FEW_SAMPLES = 100_000


@dataclass
class Findings:
    """What the explainers add to, in turn."""

    tables: dict[str, pl.DataFrame]
    warnings: list[str] = field(default_factory=list)
    verdict_warnings: list[str] = field(default_factory=list)  # those that could overturn the verdict
    misaligned: str | None = None  # a warning, which an explainer that knows more replaces
    cochran_q: CochranQ | None = None
    fleiss_kappa: float | None = None
    label_errors: int = 0


class Explainer(ABC):
    reads: ClassVar[tuple[Kind, ...]] = ()  # any one of these; with none, it always applies
    optional: ClassVar[bool] = True  # whether `--no-explain` leaves it out
    is_quick: ClassVar[bool] = False  # whether each of its steps is a single pass over one pair's samples

    def __init__(self, aggregates: Aggregates, pairing: Pairing) -> None:
        self.aggregates, self.plan, self.pairing = aggregates, aggregates.plan, pairing
        self.models, self.index = self.plan.aligned.models, self.plan.aligned.index
        self.runs = self.plan.aligned.first_runs

    @property
    def focus(self) -> list[tuple[int, int]]:
        """Each candidate and its reference."""
        return list(zip(self.pairing.candidates.tolist(), self.pairing.references.tolist(), strict=True))

    @property
    def shared_carry(self) -> list[str]:
        """The carried columns that are the same for all models."""
        differing = differing_columns(self.plan.aligned.whole.series)
        return [name for name in self.plan.explaining.shown_columns if ATTRIBUTE + name not in differing]

    @property
    def is_worth_keeping(self) -> bool:
        """False if its steps take less time than their work files would."""
        return not self.is_quick or self.index.size > FEW_SAMPLES

    def steps(self) -> Sequence[Step[Any]]:
        """Return its passes over the samples."""
        return []

    @abstractmethod
    def add_to(self, findings: Findings, results: Sequence[CacheEntry[Any]]) -> None:
        """Add its tables and warnings to `findings`, from the `results` of its steps."""
