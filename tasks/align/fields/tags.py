"""A truth and a prediction that are sets of tags: `a|b`, a list such as `["a", "b"]`, or one such as `[1, 0, 1]`."""

import ast
import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, listed
from discordant.stats.arrays import Array, Bools, Ints
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.samples import Classes
from discordant.stats.metrics.tags import EXACT_MATCH
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import FRACTION, Vocabulary, code_type, mostly
from discordant.tasks.align.runs import FieldFacts, RunEntry
from discordant.tasks.align.truth import Truth, TruthField
from discordant.tasks.read.columns import PREDICTION
from discordant.tasks.read.values import as_written, factor, natural_order

LIST_CELL = re.compile(r"\[.*\]|\(.*\)|\{.*\}|set\(\)", re.DOTALL)
_INDICATORS = re.compile(r"\[\s*(([01](\.0*)?|true|false)[,\s]+)+([01](\.0*)?|true|false)\s*\]", re.IGNORECASE)
_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"")
_UNKNOWN = "Tags that the truth never has count as wrong. Samples with any: {}."


@dataclass(frozen=True)
class TagSets:
    """A column as codes into its distinct sets."""

    codes: Ints
    sets: list[list[str]]

    def encoded(self, vocabulary: Vocabulary, unknown: Sequence[str], place: str) -> Ints:
        """Each row's codes in order, then -1. Tags outside the classes follow these, as `unknown` lists them."""
        known = {tag: vocabulary.code(tag) for own in self.sets for tag in own}
        code_of = known | {tag: len(vocabulary.classes) + number for number, tag in enumerate(unknown)}
        width = max(1, *map(len, self.sets))
        what = f"samples × tags of the fullest sample in {place}"
        limits.check(what, len(self.codes) * width, limits.FIELD_CELLS, "Compare on fewer samples.")
        table = np.full((len(self.sets), width), -1, code_type(len(vocabulary.classes) + len(unknown)))
        for row, own in enumerate(self.sets):
            codes = sorted({code for tag in own if (code := code_of[tag]) is not None})
            table[row, : len(codes)] = codes
        return table[self.codes]

    def outside(self, vocabulary: Vocabulary) -> list[str]:
        tags = {tag for own in self.sets for tag in own}
        return sorted((tag for tag in tags if vocabulary.code(tag) is None), key=natural_order)


def read_tags(column: pl.Series, separator: str | None, spell: Callable[[str], str]) -> TagSets:
    cells = factor(column, as_written)
    used, codes = np.unique(cells.codes, return_inverse=True)
    texts = [cells.labels[code] for code in used]
    sets = [[spell(tag) for tag in _split(text, separator)] for text in texts]
    filled = [number for number, text in enumerate(texts) if text]
    if len({len(sets[number]) for number in filled}) == 1 and all(_INDICATORS.fullmatch(texts[n]) for n in filled):
        sets = [[str(place) for place, flag in enumerate(own) if flag in ("1", "true")] for own in sets]
    return TagSets(codes, [list(dict.fromkeys(filter(None, own))) for own in sets])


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

    def parse(self, column: pl.Series, place: str) -> Truth:
        tags = read_tags(column, self.separator, Vocabulary([], self.exact).spell)
        classes = tags.outside(Vocabulary([]))
        if not classes:
            raise InputError(f"the truth in {place} has no tags at all.", "Check --label-column.")
        limits.check(f"tags in {place}", len(classes), limits.CLASSES, "Check --label-separator.")
        return Truth(tags.encoded(Vocabulary(classes), [], place), np.zeros(0, np.int64), classes)

    def differs(self, column: pl.Series, place: str, values: Array, classes: Sequence[str]) -> Bools:
        vocabulary = Vocabulary(classes, self.exact)
        tags = read_tags(column, self.separator, vocabulary.spell)
        own = tags.encoded(vocabulary, tags.outside(vocabulary), place)
        width = max(own.shape[1], values.shape[1])
        first, second = (
            np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=-1) for each in (own, values)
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
        tags = _mapped(read_tags(rows.column(PREDICTION), self.separator, vocabulary.spell), rows.settings.label_map)
        unknown = tags.outside(vocabulary)
        limits.check(f"different tags in {rows.table.shown}", len(unknown), limits.CLASSES, "Check --label-separator.")
        encoded = tags.encoded(vocabulary, unknown, rows.table.shown)
        if not self.trusted and 2 * np.count_nonzero(encoded >= classes) > np.count_nonzero(encoded >= 0):
            way_out = "Say what they mean with --label-map MODEL:FROM=TO, or count them as wrong with --trust-labels."
            raise InputError(
                f"{rows.table.shown} mostly has tags that the truth lacks: {listed(unknown)}, against "
                f"{listed(vocabulary.classes)}.",
                "Save the predicted tags, not their probabilities." if mostly(FRACTION, unknown) else way_out,
            )
        values = rows.in_order(encoded, -1)
        invalid = int(np.count_nonzero((values >= classes).any(axis=1)))
        values[rows.match.absent, 0] = classes + len(unknown)
        facts = FieldFacts(unknown_labels=unknown, remarks={_UNKNOWN: invalid})
        return Parsed(values, rows.match.absent, facts)

    def load(self, values: Array, classes: Classes, into: dict[str, Any]) -> None:
        into[self.name] = np.minimum(values, classes.count)

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        return _lists(run.array(self.name)[rows], self._names(run, index)).list.join(self.separator or ", ")

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {PREDICTION: _lists(run.array(self.name, rows), self._names(run, index))}

    def is_among(self, roles: Collection[str]) -> bool:
        return PREDICTION in roles

    def _names(self, run: RunEntry, index: Index) -> list[str]:
        return [*index.classes, *run.facts.fields[self.name].unknown_labels]


def _mapped(tags: TagSets, meanings: Mapping[str, str]) -> TagSets:
    return TagSets(tags.codes, [[meaning for tag in own if (meaning := meanings.get(tag, tag))] for own in tags.sets])
