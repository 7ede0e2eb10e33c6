"""Probabilities, or any scores that rank: one column for the positive class, or a column for each class or tag."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted
from discordant.stats.arrays import Floats, Ints, count_keys
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.probability import (
    PROBABILITY_OF_TRUTH,
    SCORE_OF_TRUTH,
    SMALLEST_PROBABILITY,
    score_of_truth,
)
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.metrics.tags import SCORE_OF_TAGS
from discordant.stats.streams import Stream, rows_where
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.fields.scores import empty_rows, look_like_labels, read_scores
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import require_positive
from discordant.tasks.align.runs import FieldFacts, Remarks, RunEntry
from discordant.tasks.align.truth import TruthField
from discordant.tasks.read.columns import PROBABILITY

ROUNDING = 0.0201  # by which a row may miss 1, as it does when it is saved with two decimals
_ARE_LABELS = (
    "What was ranked as probabilities looks like labels already, in {}. Name another column with --probability-column."
)
_CERTAIN_AND_WRONG = (
    f"A probability of 0 for the true class counts as {SMALLEST_PROBABILITY:.2g}, which is a log loss of "
    f"{-np.log(SMALLEST_PROBABILITY):.0f} for that sample. Such samples: {{}}."
)
_UPSIDE_DOWN = (
    "The positive class gets lower scores than the rest from {}. A score is never turned round: if it is the other "
    "class's, say which class that is with --positive."
)


@dataclass(frozen=True)
class RankingField(Field):
    """Scores by which samples are ranked. They need not be probabilities."""

    label_truth: TruthField[Any]
    positive: str | None

    name = "probabilities"
    kind = Kind.RANKING
    sample_metric = SCORE_OF_TRUTH

    @property
    def truth(self) -> TruthField[Any]:
        return self.label_truth

    def parse(self, rows: ModelRows) -> Parsed:
        read = read_scores(rows)
        scores, unknown = (read.values, []) if read.is_single else read.by_class(rows)
        gaps = empty_rows(rows, scores)
        positive = require_positive(rows.index.vocabulary, self.positive) if read.is_single else None
        classes = Classes(len(rows.index.classes), positive)

        def answered(part: int) -> Samples:
            values = scores[part]
            given = ~np.isnan(values[:, 0]) if len(gaps) else slice(None)
            return Samples(classes=classes, true_label=rows.truth(part)[given], probabilities=values[given])

        remarks = self._remarks(rows, scores, Stream(len(scores), answered))
        values = scores.map(np.nan_to_num) if len(gaps) else scores
        return Parsed(values, gaps, FieldFacts(unknown_labels=unknown, remarks=remarks))

    def _remarks(self, rows: ModelRows, values: Stream[Floats], given: Stream[Samples]) -> Remarks:
        sums, centre, are_labels = np.zeros((3, 2)), None, True  # of the negatives' and the positives' powers
        for samples in given:
            if samples.probabilities.shape[1] > 1:
                return {}
            scores, positive = samples.probabilities[:, 0], samples.true_label == samples.classes.positive
            are_labels = are_labels and look_like_labels(scores)
            if len(scores):
                centre = scores[0] if centre is None else centre
                apart = scores - centre
                sums += [count_keys(positive, 2, power) for power in (None, apart, apart**2)]
        counts, totals, squares = sums
        if not counts.all():
            return {}
        lead = totals[1] / counts[1] - totals[0] / counts[0]
        variance = max(squares.sum() / counts.sum() - (totals.sum() / counts.sum()) ** 2, 0)
        return {_ARE_LABELS: are_labels, _UPSIDE_DOWN: bool(lead < -3 * np.sqrt(variance * np.sum(1 / counts)))}

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        """Return the one column, or else the true class's."""
        values = run.array(self.name, rows)
        return pl.Series(values[:, 0] if values.shape[1] == 1 else values[np.arange(len(rows)), index.truth(rows)])

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        values = run.array(self.name, rows)
        is_single = values.shape[1] == 1 and not index.has_tags
        names = [""] if is_single else [*index.classes, *run.facts.fields[self.name].unknown_labels]
        return {PROBABILITY + name: pl.Series(column) for name, column in zip(names, values.T, strict=True)}

    def is_among(self, roles: Collection[str]) -> bool:
        return any(role.startswith(PROBABILITY) for role in roles)


@dataclass(frozen=True)
class ProbabilityField(RankingField):
    """Scores that must be probabilities, since some metric takes them at their word."""

    kind = Kind.PROBABILITIES
    sample_metric = PROBABILITY_OF_TRUTH

    def _remarks(self, rows: ModelRows, values: Stream[Floats], given: Stream[Samples]) -> Remarks:
        faults = {
            "values outside 0 to 1": values.map(lambda part: ((part < -1e-6) | (part > 1 + 1e-6)).any(axis=1)),
            "probabilities that don't add up to 1": values.map(
                lambda part: (np.abs(part.sum(axis=1) - 1) > ROUNDING) & (part.shape[1] > 1)
            ),
        }
        for fault, flags in faults.items():
            if len(bad := rows_where(flags)):
                raise InputError(
                    f"{rows.table.shown} has {fault} for {counted(len(bad), 'sample')} "
                    f"(ids {rows.index.show_ids(bad)}), and a metric needs probabilities.",
                    "If they are logits or other scores, choose only metrics of ranking, such as --metric roc_auc.",
                )
        certain = sum(int(np.count_nonzero(score_of_truth(samples) < SMALLEST_PROBABILITY)) for samples in given)
        return super()._remarks(rows, values, given) | {_CERTAIN_AND_WRONG: certain}


@dataclass(frozen=True)
class TagScoreField(RankingField):
    """A score for each tag."""

    sample_metric = SCORE_OF_TAGS

    def _remarks(self, rows: ModelRows, values: Stream[Floats], given: Stream[Samples]) -> Remarks:
        return {_ARE_LABELS: all(map(look_like_labels, values))}

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        truth, scores = index.truth_values(self.truth, rows), run.array(self.name, rows)
        samples = Samples(classes=Classes(len(index.classes)), true_tags=truth, probabilities=scores)
        return pl.Series(SCORE_OF_TAGS.per_sample(samples))
