"""Probabilities, or any scores that rank: one column for the positive class, or a column for each class."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, counted, listed
from discordant.stats.arrays import Floats, Ints, count_keys
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.probability import SCORE_OF_TRUTH, SMALLEST_PROBABILITY, score_of_truth
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.streams import Stream, rows_where
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import require_positive
from discordant.tasks.align.relabelling import SURE_Z
from discordant.tasks.align.runs import FieldFacts, Remarks, RunEntry
from discordant.tasks.align.truth import TruthField
from discordant.tasks.read.columns import PROBABILITY
from discordant.tasks.read.values import natural_order, numbers_in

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


def score_names(rows: ModelRows) -> list[str]:
    """What each column is the probability of; "" for the positive class."""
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
    return list(rows.index.classes) if _has_lists(rows) else names


def _has_lists(rows: ModelRows) -> bool:
    """Such as `predict_proba` gives, whose order is that of the sorted classes."""
    if rows.table.named(PROBABILITY) != [""] or rows.dtype(PROBABILITY) != pl.String:
        return False
    first = rows.table.collect(rows.table.scan(PROBABILITY).drop_nulls().head(1)).to_series()
    return first.str.starts_with("[").any()


def read_scores(rows: ModelRows, names: Sequence[str]) -> Stream[Floats]:
    """Samples × `names`, in the index's order."""
    place = f"the column of probabilities in {rows.table.shown}"
    if _has_lists(rows):
        order = [rows.index.classes.index(name) for name in names]
        lists = rows.in_order(_from_lists(rows, place), np.nan).kept()
        _refuse_text_order(rows, lists, place)
        return lists.map(lambda part: part[:, order])
    columns = [
        rows.numbers_of(PROBABILITY + name, name) if name else rows.numbers(PROBABILITY, place) for name in names
    ]

    def side_by_side(part: int) -> Floats:
        span = rows.spans[part]
        values = np.empty((span.stop - span.start, len(columns)))
        for number, column in enumerate(columns):
            values[:, number] = column[part]
        return values

    return Stream(len(rows.spans), side_by_side)


def _from_lists(rows: ModelRows, place: str) -> Stream[Floats]:
    lists = rows.column(PROBABILITY).map(lambda part: part.str.extract_all(r"[^\[\],\s]+")).kept()
    lengths = sorted({length for part in lists for length in part.list.len().drop_nulls().unique()})
    classes = len(rows.index.classes)
    if lengths != [classes]:
        raise InputError(
            f"{place} holds lists of {listed(lengths)} values, but the truth has {classes:,} classes.",
            "Give a column for each class, named after it, with --probability-column.",
        )
    cells = lists.map(lambda part: part.fill_null([""] * classes).explode())
    return numbers_in(cells, place).map(lambda part: part.reshape(-1, classes))


def _refuse_text_order(rows: ModelRows, lists: Stream[Floats], place: str) -> None:
    """scikit-learn puts "10" before "2" where classes are text, and a file doesn't say whether they were."""
    as_text = np.argsort(rows.index.classes)
    if np.array_equal(as_text, np.arange(len(as_text))):
        return
    gained = lost = 0
    for part, scores in enumerate(lists):
        given = ~np.isnan(scores[:, 0])
        best, truth = scores[given].argmax(axis=1), rows.truth(part)[given]
        gained += int(np.count_nonzero((as_text[best] == truth) & (best != truth)))
        lost += int(np.count_nonzero((as_text[best] != truth) & (best == truth)))
    if gained - lost > SURE_Z * np.sqrt(gained + lost):
        raise InputError(
            f'{place} holds lists that seem to have the classes sorted as text, with "10" before "2".',
            "Give a column for each class, named after it, with --probability-column.",
        )


def empty_rows(rows: ModelRows, scores: Stream[Floats]) -> Ints:
    """Refuses those that are only partly empty."""
    gaps, partly = [], 0
    for part, span in zip(scores, rows.spans, strict=True):
        empty = np.count_nonzero(np.isnan(part), axis=1)
        gaps.append(np.flatnonzero(empty) + span.start)
        partly += int(np.count_nonzero((empty > 0) & (empty < part.shape[1])))
    if partly:
        raise InputError(
            f"{rows.table.shown} has {counted(partly, 'row')} with only some of the classes' probabilities.",
            "Fill them in, or empty the whole row's to mean no answer.",
        )
    return np.concatenate(gaps)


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
        names = score_names(rows)
        what, most = f"samples × classes in {rows.table.shown}", max(span.stop - span.start for span in rows.spans)
        limits.check(what, most * len(names), limits.FIELD_CELLS, "Compare on fewer samples.")
        places, unknown = ([0], []) if names == [""] else self._places(names, rows)
        scores = read_scores(rows, [name for _, name in sorted(zip(places, names, strict=True))]).kept()
        gaps = empty_rows(rows, scores)
        positive = require_positive(rows.index.vocabulary, self.positive) if names == [""] else None
        classes = Classes(len(rows.index.classes), positive)

        def answered(part: int) -> Samples:
            values = scores[part]
            given = ~np.isnan(values[:, 0]) if len(gaps) else slice(None)
            return Samples(classes=classes, true_label=rows.truth(part)[given], probabilities=values[given])

        remarks = self._examine(rows, scores, Stream(len(scores), answered))
        values = scores.map(np.nan_to_num) if len(gaps) else scores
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

    def _examine(self, rows: ModelRows, values: Stream[Floats], given: Stream[Samples]) -> Remarks:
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
        """The one column, or else the true class's."""
        values = run.array(self.name, rows)
        return pl.Series(values[:, 0] if values.shape[1] == 1 else values[np.arange(len(rows)), index.truth(rows)])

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

    def _examine(self, rows: ModelRows, values: Stream[Floats], given: Stream[Samples]) -> Remarks:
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
        return super()._examine(rows, values, given) | {_CERTAIN_AND_WRONG: certain}
