"""Probabilities, or any scores that rank: one column for the positive class, or a column for each class."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, counted, listed
from discordant.stats.arrays import Floats, Ints
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.probability import SCORE_OF_TRUTH, SMALLEST_PROBABILITY, score_of_truth
from discordant.stats.metrics.samples import Classes, Samples
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.ids import EXAMPLES, show_ids
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import require_positive
from discordant.tasks.align.runs import FieldFacts, Remarks, RunEntry
from discordant.tasks.align.truth import TruthField
from discordant.tasks.read.columns import PROBABILITY
from discordant.tasks.read.values import natural_order, numbers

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


def read_scores(rows: ModelRows) -> tuple[list[str], Iterator[Floats]]:
    """What each column is the probability of, "" for the positive class; and the columns, in the index's order."""
    names = sorted(rows.table.named(PROBABILITY), key=natural_order)  # so that a tie never hangs on the columns' order
    if names != [""]:
        vocabulary = rows.index.vocabulary
        labels = [vocabulary.spell(rows.settings.label_map.get(name, name)) for name in names]
        if 2 * sum(vocabulary.code(label) is None for label in labels) > len(names):
            raise InputError(
                f"{rows.table.shown} has probabilities for {listed(names)}, but the truth's classes are "
                f"{listed(vocabulary.classes)}.",
                "Say which class each column is for, with --label-map FROM=TO.",
            )
        return names, (rows.numbers(PROBABILITY + name, name) for name in names)
    column, place = rows.column(PROBABILITY), f"the column of probabilities in {rows.table.shown}"
    if column.dtype == pl.String and column.drop_nulls().head(1).str.starts_with("[").any():
        return _from_lists(column, rows, place)
    return names, iter([rows.in_order(numbers(column, place), np.nan)])


def _from_lists(column: pl.Series, rows: ModelRows, place: str) -> tuple[list[str], Iterator[Floats]]:
    """Lists such as `predict_proba` gives, whose order is that of the sorted classes."""
    lists, classes = column.str.extract_all(r"[^\[\],\s]+"), rows.index.classes
    lengths = lists.list.len().drop_nulls().unique().sort().to_list()
    if lengths != [len(classes)]:
        raise InputError(
            f"{place} holds lists of {listed(lengths)} values, but the truth has {len(classes):,} classes.",
            "Give a column for each class, named after it, with --probability-column.",
        )
    columns = (numbers(lists.list.get(number, null_on_oob=True), place) for number in range(len(classes)))
    return list(classes), (rows.in_order(values, np.nan) for values in columns)


def refuse_partly_empty(rows: ModelRows, empty: Ints, columns: int) -> None:
    if partly := int(np.count_nonzero((empty > 0) & (empty < columns))):
        raise InputError(
            f"{rows.table.shown} has {counted(partly, 'row')} with only some of the classes' probabilities.",
            "Fill them in, or empty the whole row's to mean no answer.",
        )


def look_like_labels(scores: Floats) -> bool:
    return not np.any((scores != 0) & (np.abs(scores) != 1) & ~np.isnan(scores))


@dataclass(frozen=True)
class RankingField(Field):
    label_truth: TruthField
    positive: str | None

    kind = Kind.RANKING
    sample_metric = SCORE_OF_TRUTH

    @property
    def name(self) -> str:
        return "probabilities"

    @property
    def truth(self) -> TruthField:
        return self.label_truth

    def parse(self, rows: ModelRows) -> Parsed:
        names, columns = read_scores(rows)
        what = f"samples × classes in {rows.table.shown}"
        limits.check(what, rows.index.size * len(names), limits.FIELD_CELLS, "Compare on fewer samples.")
        places, unknown = ([0], []) if names == [""] else self._places(names, rows)
        values = np.empty((rows.index.size, len(names)))
        for place, column in zip(places, columns, strict=True):
            values[:, place] = column
        empty = np.count_nonzero(np.isnan(values), axis=1)
        refuse_partly_empty(rows, empty, len(names))
        gaps = np.flatnonzero(empty)
        given = np.flatnonzero(empty == 0) if len(gaps) else slice(None)
        positive = require_positive(rows.index.vocabulary, self.positive) if names == [""] else None
        classes = Classes(len(rows.index.classes), positive)
        samples = Samples(classes=classes, true_label=rows.index.truth()[given], probabilities=values[given])
        remarks = self._examine(rows, values, samples)
        values[gaps] = 0
        return Parsed(values, gaps, FieldFacts(unknown_labels=unknown, remarks=remarks))

    def _places(self, names: Sequence[str], rows: ModelRows) -> tuple[list[int], list[str]]:
        """The truth's classes come first, in their order."""
        vocabulary = rows.index.vocabulary
        labels = [vocabulary.spell(rows.settings.label_map.get(name, name)) for name in names]
        codes = [vocabulary.code(label) for label in labels]
        if odd := [name for code, name in enumerate(vocabulary.classes) if codes.count(code) != 1]:
            raise InputError(
                f"{rows.table.shown} needs one column of probabilities for each class, but hasn't for {listed(odd)}.",
                "Add them, or say which class each column is for with --label-map FROM=TO.",
            )
        unknown = [label for label, code in zip(labels, codes, strict=True) if code is None]
        later = iter(range(len(vocabulary.classes), len(names)))
        return [next(later) if code is None else code for code in codes], unknown

    def _examine(self, rows: ModelRows, values: Floats, given: Samples) -> Remarks:
        if values.shape[1] > 1:
            return {}
        scores, positive = given.probabilities[:, 0], given.true_label == given.classes.positive
        if positive.all() or not positive.any():
            return {}
        lead = scores[positive].mean() - scores[~positive].mean()
        noise = scores.std() * np.sqrt(1 / positive.sum() + 1 / (~positive).sum())
        return {_ARE_LABELS: look_like_labels(scores), _UPSIDE_DOWN: bool(lead < -3 * noise)}

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        """The one column, or else the true class's."""
        values = run.array(self.name)[rows]
        return pl.Series(values[:, 0] if values.shape[1] == 1 else values[np.arange(len(rows)), index.truth()[rows]])

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        values = run.array(self.name, rows)
        names = [""] if values.shape[1] == 1 else [*index.classes, *run.facts.fields[self.name].unknown_labels]
        return {PROBABILITY + name: pl.Series(column) for name, column in zip(names, values.T, strict=True)}

    def is_among(self, roles: Collection[str]) -> bool:
        return any(role.startswith(PROBABILITY) for role in roles)


@dataclass(frozen=True)
class ProbabilityField(RankingField):
    """Scores that must be probabilities, since some metric takes them at their word."""

    kind = Kind.PROBABILITIES

    def _examine(self, rows: ModelRows, values: Floats, given: Samples) -> Remarks:
        faults = {"values outside 0 to 1": ((values < -1e-6) | (values > 1 + 1e-6)).any(axis=1)}
        if values.shape[1] > 1:
            faults["probabilities that don't add up to 1"] = np.abs(values.sum(axis=1) - 1) > ROUNDING
        for fault, flags in faults.items():
            if len(bad := np.flatnonzero(flags)):
                raise InputError(
                    f"{rows.table.shown} has {fault} for {counted(len(bad), 'sample')} "
                    f"(ids {show_ids(rows.index.ids(bad[:EXAMPLES]), len(bad))}), and a metric needs probabilities.",
                    "If they are logits or other scores, choose only metrics of ranking, such as --metric roc_auc.",
                )
        certain = int(np.count_nonzero(score_of_truth(given) < SMALLEST_PROBABILITY))
        return super()._examine(rows, values, given) | {_CERTAIN_AND_WRONG: certain}
