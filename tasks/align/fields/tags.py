"""A truth and a prediction that are sets of tags: `a|b`, a list such as `["a", "b"]`, or one such as `[1, 0, 1]`."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, listed
from discordant.stats.arrays import Array, Bools, Ints
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.samples import Classes
from discordant.stats.metrics.tags import EXACT_MATCH
from discordant.stats.streams import Stream
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import FRACTION, Vocabulary, code_type, mostly
from discordant.tasks.align.runs import FieldFacts, RunEntry
from discordant.tasks.align.truth import Truth, TruthField
from discordant.tasks.read.columns import PREDICTION
from discordant.tasks.read.values import Factor, as_written, factor, natural_order

LIST_CELL = re.compile(r"\[.*\]|\(.*\)|\{.*\}|set\(\)", re.DOTALL)
_INDICATORS = re.compile(r"\[\s*(([01](\.0*)?|true|false)[,\s]+)+([01](\.0*)?|true|false)\s*\]", re.IGNORECASE)
_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"")
CELLS_REMEMBERED = 262_144
_UNKNOWN = "Tags that the truth never has count as wrong. Samples with any: {}."


@dataclass(frozen=True)
class TagColumn:
    cells: Stream[Factor]
    tags_of: Callable[[str], list[str]]  # a cell's
    tags: set[str]  # of all cells
    width: int  # the most in one

    def encoded(self, vocabulary: Vocabulary, unknown: Sequence[str], place: str) -> Stream[Ints]:
        """Each row's codes in order, then -1. Tags outside the classes follow these, as `unknown` lists them."""
        known = {tag: vocabulary.code(tag) for tag in self.tags}
        code_of = known | {tag: len(vocabulary.classes) + number for number, tag in enumerate(unknown)}

        def coded(cells: Factor) -> Ints:
            what = f"samples × tags of the fullest sample in {place}"
            limits.check(what, len(cells.codes) * self.width, limits.FIELD_CELLS, "Compare on fewer samples.")
            table = np.full((len(cells.labels), self.width), -1, code_type(len(vocabulary.classes) + len(unknown)))
            for row, text in enumerate(cells.labels):
                codes = sorted({code for tag in self.tags_of(text) if (code := code_of[tag]) is not None})
                table[row, : len(codes)] = codes
            return table[cells.codes]

        return self.cells.map(coded)

    def outside(self, vocabulary: Vocabulary) -> list[str]:
        return sorted((tag for tag in self.tags if vocabulary.code(tag) is None), key=natural_order)


def read_tags(
    column: Stream[pl.Series], separator: str | None, spell: Callable[[str], str], meanings: Mapping[str, str]
) -> TagColumn:
    cells = column.map(_cells).kept()
    are_indicators = _are_indicators((text for part in cells for text in part.labels if text), separator)

    @lru_cache(maxsize=CELLS_REMEMBERED)
    def tags_of(text: str) -> list[str]:
        tags = [spell(tag) for tag in _split(text, separator)]
        if are_indicators:
            tags = [str(place) for place, flag in enumerate(tags) if flag in ("1", "true")]
        return [meaning for tag in dict.fromkeys(tags) if tag and (meaning := meanings.get(tag, tag))]

    tags, width = set[str](), 1
    for part in cells:
        for own in map(tags_of, part.labels):
            tags.update(own)
            width = max(width, len(own))
    return TagColumn(cells, tags_of, tags, width)


def _cells(column: pl.Series) -> Factor:
    # Categories that came with the column may be more than it uses.
    return factor(column.cast(pl.String) if column.dtype == pl.Categorical else column, as_written)


def _are_indicators(texts: Iterable[str], separator: str | None) -> bool:
    lengths = set()
    for text in texts:
        if not _INDICATORS.fullmatch(text):
            return False
        lengths.add(len(_split(text, separator)))
    return len(lengths) == 1


def _split(text: str, separator: str | None) -> list[str]:
    if not LIST_CELL.fullmatch(text) or (separator and separator != "," and separator in text and text[0] != "["):
        return text.split(separator) if separator else [text]
    with suppress(ValueError):
        return [str(item) for item in json.loads(text) if item is not None]
    inner = text.removeprefix("set")[1:-1]
    if quoted := _QUOTED.findall(inner):  # as Python and NumPy print lists
        return [ast.literal_eval(item) for item in quoted]
    return inner.split(separator or ",") if (separator or ",") in inner else inner.split()


def _lists(values: Array, names: Sequence[str]) -> pl.Series:
    tags = pl.Series([*names, None], dtype=pl.String).gather(values.astype(np.int64).ravel())
    return tags.reshape(values.shape).arr.to_list().list.drop_nulls()


@dataclass(frozen=True)
class TagTruth(TruthField):
    separator: str | None
    exact: bool

    name = "true_tags"

    def parse(self, column: Stream[pl.Series], place: str) -> Truth:
        tags = read_tags(column, self.separator, Vocabulary([], self.exact).spell, {})
        classes = tags.outside(Vocabulary([]))
        if not classes:
            raise InputError(f"the truth in {place} has no tags at all.", "Check --label-column.")
        limits.check(f"tags in {place}", len(classes), limits.CLASSES, "Check --label-separator.")
        return Truth(tags.encoded(Vocabulary(classes), [], place).kept(), classes)

    def read_as(self, column: Stream[pl.Series], place: str, classes: Sequence[str]) -> Stream[Array]:
        vocabulary = Vocabulary(classes, self.exact)
        tags = read_tags(column, self.separator, vocabulary.spell, {})
        return tags.encoded(vocabulary, tags.outside(vocabulary), place)

    def differs(self, theirs: Array, values: Array) -> Bools:
        width = max(theirs.shape[1], values.shape[1])
        first, second = (
            np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=-1) for each in (theirs, values)
        )
        differs: Bools = (first != second).any(axis=1)
        return differs

    def restore(self, values: Array, classes: Sequence[str]) -> pl.Series:
        return _lists(values, classes)


@dataclass(frozen=True)
class TagField(Field):
    """An empty cell is the empty set. A sample that the model lacks has one wrong tag, so that it never matches."""

    separator: str | None
    exact: bool
    trusted: bool

    kind = Kind.TAGS
    sample_metric = EXACT_MATCH

    @property
    def name(self) -> str:
        return "tags"

    @property
    def truth(self) -> TruthField:
        return TagTruth(self.separator, self.exact)

    def parse(self, rows: ModelRows) -> Parsed:
        vocabulary, classes = rows.index.vocabulary, len(rows.index.classes)
        tags = read_tags(rows.column(PREDICTION), self.separator, vocabulary.spell, rows.settings.label_map)
        unknown = tags.outside(vocabulary)
        limits.check(f"different tags in {rows.table.shown}", len(unknown), limits.CLASSES, "Check --label-separator.")
        encoded = tags.encoded(vocabulary, unknown, rows.table.shown).kept()
        if not self.trusted and sum(2 * np.sum(part >= classes) - np.sum(part >= 0) for part in encoded) > 0:
            way_out = "Say what they mean with --label-map MODEL:FROM=TO, or count them as wrong with --trust-labels."
            raise InputError(
                f"{rows.table.shown} mostly has tags that the truth lacks: {listed(unknown)}, against "
                f"{listed(vocabulary.classes)}.",
                "Save the predicted tags, not their probabilities." if mostly(FRACTION, unknown) else way_out,
            )
        ordered = rows.in_order(encoded, -1)
        invalid = sum(int(np.count_nonzero((part >= classes).any(axis=1))) for part in ordered) if unknown else 0

        def marked(part: int) -> Array:
            values = ordered[part]
            values[rows.absent_in(part), 0] = classes + len(unknown)
            return values

        facts = FieldFacts(unknown_labels=unknown, remarks={_UNKNOWN: invalid})
        return Parsed(Stream(len(ordered), marked), rows.absent, facts)

    def load(self, values: Array, classes: Classes, into: dict[str, Any]) -> None:
        into[self.name] = np.minimum(values, classes.count)

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        return _lists(run.array(self.name, rows), self._names(run, index)).list.join(self.separator or ", ")

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {PREDICTION: _lists(run.array(self.name, rows), self._names(run, index))}

    def is_among(self, roles: Collection[str]) -> bool:
        return PREDICTION in roles

    def _names(self, run: RunEntry, index: Index) -> list[str]:
        return [*index.classes, *run.facts.fields[self.name].unknown_labels]
