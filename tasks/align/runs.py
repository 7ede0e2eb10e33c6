"""One run of one model after alignment: its fields in the index's order, and what was found on the way."""

from dataclasses import dataclass, field

import numpy as np

from discordant.stats.arrays import Ints
from discordant.stats.metrics.base import ColumnRange
from discordant.tasks.align.ids import Lookalikes
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.read.model_table import ModelTable

LABEL = "label"  # the name of the field of predicted labels
# Warnings with {} for the models, each with whether it applies, or with the number of samples to which it does.
Remarks = dict[str, bool | int]


@dataclass(frozen=True)
class Difference:
    """The samples on which a table's own truth or attribute is not the index's."""

    count: int
    ids: str
    example: tuple[str, str] | None = None  # its value and the index's, for the first of those ids


@dataclass(frozen=True)
class MatchFacts:
    """How a table's rows match the index."""

    absent: int  # samples of the index that the table lacks
    outside: int  # rows of the table that the index lacks
    outside_ids: str = ""
    outside_sum: int = 0  # of their hashes
    differs: dict[str, Difference] = field(default_factory=dict)
    lookalikes: Lookalikes | None = None
    rounded: tuple[str | None, str | None] = (None, None)  # an id that looks rounded, of the outside and the absent


@dataclass(frozen=True)
class FieldFacts:
    """What was found on parsing one field of a run."""

    range: ColumnRange | None = None
    unknown_labels: list[str] = field(default_factory=list)  # outside the truth's classes, in the order of their codes
    recased: list[str] = field(default_factory=list)
    mapped: bool = False  # whether a label map was applied
    no_answer: int = 0
    invalid: int = 0
    problem: str | None = None  # why these can't be labels in the truth's encoding
    remarks: Remarks = field(default_factory=dict)


@dataclass(frozen=True)
class RunFacts:
    """What was found on aligning a run."""

    match: MatchFacts
    gaps: int
    fields: dict[str, FieldFacts]
    carried: list[str]  # the carried columns that are not the index's, and so are in the run's own table


RunEntry = CacheEntry[RunFacts]


@dataclass(frozen=True)
class AlignedRun:
    """One run of one model. A sample that it lacks has no answer, and scores of 0."""

    model_table: ModelTable
    entry: RunEntry
    suite_gaps: Ints | None = None  # in a suite: those in the benchmarks that its model ran

    @property
    def match(self) -> MatchFacts:
        """How its rows match the index."""
        return self.entry.facts.match

    @property
    def gap_count(self) -> int:
        """The number of its `gaps`."""
        return self.entry.facts.gaps if self.suite_gaps is None else len(self.suite_gaps)

    def gaps(self) -> Ints:
        """Return the samples for which any of its fields has no value."""
        return self.entry.array("gaps") if self.suite_gaps is None else self.suite_gaps

    @property
    def labels(self) -> FieldFacts:
        """What was found on parsing its predicted labels."""
        return self.entry.facts.fields[LABEL]

    def codes(self, rows: slice = slice(None)) -> Ints:
        """Return the codes of its predicted labels."""
        return self.entry.array(LABEL, rows)

    def answer_counts(self) -> Ints:
        """Return the number of samples with each code."""
        return self.entry.array(f"{LABEL}/counts")

    def hits(self) -> Ints:
        """Return the number of samples of each class that it gets right."""
        return self.entry.array(f"{LABEL}/hits")


def confusions(run: RunEntry, every_answer: bool = False) -> tuple[Ints, Ints]:
    """Return a run's confusion table's cells, as truth × (classes + 1) + prediction, and the samples in each.

    With `every_answer`, each answer outside the classes has a column of its own, and absent samples are left out.
    """
    differs = every_answer and f"{LABEL}/answers" in run.names
    cells, members = ("answers", "answered") if differs else ("cells", "members")
    return run.array(f"{LABEL}/{cells}").astype(np.int64), run.array(f"{LABEL}/{members}").astype(np.int64)
