"""A model's probabilities or scores as one array, in the truth's order of classes or tags, however they were saved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Floats, Ints
from discordant.stats.streams import Stream
from discordant.tasks.align.class_order import refuse_other_order
from discordant.tasks.align.fields.base import ModelRows
from discordant.tasks.align.fields.lists import NUMPY_SCALAR, NUMPY_WRAPPER
from discordant.tasks.align.runs import Remarks
from discordant.tasks.read.columns import PROBABILITY
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import natural_order, numbers_in

_BEYOND_PROBABILITY = (
    "The threshold was applied to values outside 0 to 1 in {}. If they are percentages or logits, give the threshold "
    "in those units."
)
_ALREADY_LABELS = (
    "The threshold was applied to what look like labels already, not probabilities, in {}. Name another column with "
    "--probability-column."
)


@dataclass(frozen=True)
class Scores:
    """A model's probabilities or scores, and the class that each column is for."""

    values: Stream[Floats]  # samples × `labels`, in the index's order, with NaN for a gap
    names: list[str]  # what each column is the probability of; just "" for the positive class
    labels: list[str]  # the same, after the label map
    codes: list[int | None]  # of those among the truth's classes

    @property
    def is_single(self) -> bool:
        """True if there is one column, the positive class's."""
        return self.names == [""]

    def by_class(self, rows: ModelRows) -> tuple[Stream[Floats], list[str]]:
        """Put the truth's classes first, in their order. Also return the labels of the further columns."""
        classes = rows.index.classes
        counts = np.bincount([code for code in self.codes if code is not None], minlength=len(classes))
        if odd := [name for name, count in zip(classes, counts, strict=True) if count != 1]:
            noun = "tag" if rows.index.has_tags else "class"
            raise InputError(
                f"{rows.table.shown} needs one column of probabilities for each {noun}, but hasn't for {listed(odd)}.",
                f"Add them, or say which {noun} each column is for with --label-map FROM=TO.",
            )
        order = np.argsort([len(classes) if code is None else code for code in self.codes], kind="stable")
        in_order = np.array_equal(order, np.arange(len(order)))
        values = self.values if in_order else self.values.map(lambda part: part.take(order, axis=1)).kept()
        return values, [self.labels[place] for place in order[len(classes) :]]


def holds_lists(table: ModelTable) -> bool:
    """Tell whether its one column of probabilities has a list in each cell, such as `predict_proba` gives."""
    if table.named(PROBABILITY) != [""] or table.scan(PROBABILITY).collect_schema()[PROBABILITY] != pl.String:
        return False
    first = table.collect(table.scan(PROBABILITY).drop_nulls().head(1)).to_series()
    return first.str.contains(r"^\s*(array\(|tensor\()?[\[(]").any()


def read_scores(rows: ModelRows) -> Scores:
    """Read a model's probabilities from one column, from a column for each class, or from lists."""
    place = f"the column of probabilities in {rows.table.shown}"
    names = sorted(rows.table.named(PROBABILITY), key=natural_order)  # so that a tie never hangs on the columns' order
    are_lists = holds_lists(rows.table)
    if are_lists:
        names = list(rows.settings.class_order or rows.index.named_tags or rows.index.classes)
    elif names == [""]:
        if rows.index.has_tags:
            raise InputError(
                f"{rows.table.shown} has one probability for each sample, but the truth is multi-label.",
                "Give a list of the tags' probabilities, or name a column for each tag with --probability-column.",
            )
        return Scores(rows.numbers(PROBABILITY, place).map(lambda part: part[:, None]).kept(), [""], [""], [None])
    what, most = f"samples × classes in {rows.table.shown}", max(span.stop - span.start for span in rows.spans)
    limits.check(what, most * len(names), limits.FIELD_CELLS, "Compare on fewer samples.")
    vocabulary = rows.index.vocabulary
    labels = [vocabulary.spell(rows.settings.label_map.get(name, name)) for name in names]
    codes = [vocabulary.code(label) for label in labels]
    if 2 * codes.count(None) > len(names) and len({*codes} - {None}) < len(vocabulary.classes):
        raise InputError(
            f"{rows.table.shown} has probabilities for {listed(names)}, but the truth's classes are "
            f"{listed(vocabulary.classes)}.",
            "Say which class each column is for, with --label-map FROM=TO.",
        )
    if not are_lists:
        return Scores(_from_columns(rows, names).kept(), names, labels, codes)
    lists = rows.in_order(_from_lists(rows, len(names), place), np.nan).kept()
    if not rows.settings.trust_labels:
        refuse_other_order(rows, lists, names, codes)
    return Scores(lists, names, labels, codes)


def _from_columns(rows: ModelRows, names: Sequence[str]) -> Stream[Floats]:
    columns = [rows.numbers_of(PROBABILITY + name, name) for name in names]

    def side_by_side(part: int) -> Floats:
        span = rows.spans[part]
        values = np.empty((span.stop - span.start, len(columns)))
        for number, column in enumerate(columns):
            values[:, number] = column[part]
        return values

    return Stream(len(rows.spans), side_by_side)


def _from_lists(rows: ModelRows, length: int, place: str) -> Stream[Floats]:
    def items(cells: pl.Series) -> pl.Series:
        plain = cells.str.replace(NUMPY_WRAPPER, "$1").str.replace_all(NUMPY_SCALAR, "$1")
        return plain.str.extract_all(r"[^\[\](),\s]+")

    lists = rows.column(PROBABILITY).map(items).kept()
    lengths = sorted({count for part in lists for count in part.list.len().drop_nulls().unique()})
    if lengths != [length]:
        nouns = ("tag", "tags") if rows.index.has_tags else ("class", "classes")
        source = "--class-order names" if rows.settings.class_order else "the truth has"
        raise InputError(
            f"{place} holds lists of {listed(lengths)} values, but {source} {counted(length, *nouns)}.",
            f"Name the {nouns[0]} of each value, as in --class-order FIRST,SECOND,THIRD."
            if len(lengths) == 1
            else f"Give every list a value for each {nouns[0]}.",
        )
    cells = lists.map(lambda part: part.fill_null([""] * length).explode())
    return numbers_in(cells, place).map(lambda part: part.reshape(-1, length))


def empty_rows(rows: ModelRows, scores: Stream[Floats]) -> Ints:
    """Find the samples without scores, and refuse those that are only partly empty."""
    gaps, partly = [], 0
    for part, span in zip(scores, rows.spans, strict=True):
        empty = np.count_nonzero(np.isnan(part), axis=1)
        gaps.append(np.flatnonzero(empty) + span.start)
        partly += int(np.count_nonzero((empty > 0) & (empty < part.shape[1])))
    if partly:
        whose = "tags' values" if rows.index.has_tags else "classes' probabilities"
        raise InputError(
            f"{rows.table.shown} has {counted(partly, 'row')} with only some of the {whose}.",
            "Fill them in, or empty the whole row's to mean no answer.",
        )
    return np.concatenate(gaps)


def look_like_labels(scores: Floats) -> bool:
    """Return whether all the scores are -1, 0 or 1."""
    return not np.any((scores != 0) & (np.abs(scores) != 1) & ~np.isnan(scores))


def threshold_remarks(scores: Stream[Floats], threshold: float) -> Remarks:
    """Return the warnings about scores that a threshold doesn't suit. Refuse one that no probability can cross."""
    are_probabilities = not any(np.any(np.abs(part - 0.5) > 0.5001) for part in scores)
    if are_probabilities and not 0 < threshold <= 1:
        raise InputError(
            f"--threshold {threshold:g} gives every sample one answer, as a model's values all lie in 0 to 1.",
            "Give the threshold on that scale, as in --threshold 0.5, or each model's own with --threshold MODEL=X.",
        )
    beyond = 0 < threshold < 1 and not are_probabilities
    return {_BEYOND_PROBABILITY: beyond, _ALREADY_LABELS: all(map(look_like_labels, scores))}
