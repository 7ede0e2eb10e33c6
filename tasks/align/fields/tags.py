"""A truth and a prediction that are sets of tags: `a|b`, a list such as `["a", "b"]`, or one such as `[1, 0, 1]`.

A model's tags may also follow from a flag or a probability for each.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Array, Bools, Floats, Ints, spans
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.samples import Classes
from discordant.stats.metrics.tag_sets import TagSets
from discordant.stats.metrics.tags import EXACT_MATCH
from discordant.stats.streams import Stream
from discordant.tasks.align.class_order import refuse_other_order
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.fields.lists import split_cell, without_numpy
from discordant.tasks.align.fields.scores import empty_rows, read_scores, threshold_remarks
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import FRACTION, Vocabulary, code_type, mostly
from discordant.tasks.align.runs import FieldFacts, Remarks, RunEntry
from discordant.tasks.align.truth import Truth, TruthField
from discordant.tasks.align.values import read_values
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.read.columns import PREDICTION
from discordant.tasks.read.tag_columns import tag_lists
from discordant.tasks.read.values import Factor, as_written, factor, natural_order

INDICATORS = re.compile(r"\[\s*(([01](\.0*)?|true|false)[,\s]+)+([01](\.0*)?|true|false)\s*\]", re.IGNORECASE)
CELLS_REMEMBERED = 262_144
_UNKNOWN = "Tags that the truth never has count as wrong. Samples with any: {}."
THRESHOLD_OR_RANKING = "Use --threshold 0.5 to turn them into tags, or --metric roc_auc to rank by them."


@dataclass(frozen=True)
class TagColumn:
    """A column whose cells are sets of tags."""

    cells: Stream[Factor]
    tags_of: Callable[[str], list[str]]  # a cell's
    tags: set[str]  # of all cells
    width: int  # the most in one
    flagged: Sequence[str]  # where the cells are lists of 0 and 1, the tag of each place

    def encoded(self, vocabulary: Vocabulary, unknown: Sequence[str], blank: Sequence[int] = ()) -> Stream[TagSets]:
        """Code the tags. Those outside the classes follow them, as `unknown` lists them. An empty cell is `blank`."""
        known = {tag: vocabulary.code(tag) for tag in self.tags}
        code_of = known | {tag: len(vocabulary.classes) + number for number, tag in enumerate(unknown)}

        def codes_of(text: str) -> Sequence[int]:
            return sorted({code for tag in self.tags_of(text) if (code := code_of[tag]) is not None}) if text else blank

        def coded(cells: Factor) -> TagSets:
            sets = list(map(codes_of, cells.labels))
            codes = np.fromiter(chain.from_iterable(sets), code_type(len(vocabulary.classes) + len(unknown)))
            return TagSets(np.fromiter(map(len, sets), np.int64), codes)[cells.codes]

        return self.cells.map(coded)

    def outside(self, vocabulary: Vocabulary) -> list[str]:
        """Return the tags that the vocabulary lacks, in order."""
        return sorted((tag for tag in self.tags if vocabulary.code(tag) is None), key=natural_order)


def read_tags(
    column: Stream[pl.Series],
    separator: str | None,
    spell: Callable[[str], str],
    meanings: Mapping[str, str],
    order: Sequence[str],
    place: str,
) -> TagColumn:
    """Read cells of tags. `order` names the places in lists of 0 and 1, which are else numbered."""
    cells = column.map(_cells).kept()
    length = _indicator_length((text for part in cells for text in part.labels if text), separator)
    if length and order and length != len(order):
        raise InputError(
            f"{place} holds lists of {length:,} zeros and ones, but there are {counted(len(order), 'tag')}: "
            f"{listed(order)}.",
            "Name the tag of each value, as in --class-order FIRST,SECOND,THIRD.",
        )
    flagged = [spell(order[at]) if order else str(at) for at in range(length)]

    @lru_cache(maxsize=CELLS_REMEMBERED)
    def tags_of(text: str) -> list[str]:
        tags = [spell(tag) for tag in split_cell(text, separator)]
        if flagged:
            tags = [tag for tag, flag in zip(flagged, tags, strict=False) if flag in ("1", "true")]
        return [meaning for tag in dict.fromkeys(tags) if tag and (meaning := meanings.get(tag, tag))]

    tags, width = set[str](), 1
    for part in cells:
        for in_cell in map(tags_of, part.labels):
            tags.update(in_cell)
            width = max(width, len(in_cell))
    return TagColumn(cells, tags_of, tags, width, flagged)


def _cells(column: pl.Series) -> Factor:
    # Categories that came with the column may be more than it uses.
    text = column.cast(pl.String) if column.dtype == pl.Categorical else column
    return factor(text, lambda cell: without_numpy(as_written(cell)))


def _indicator_length(texts: Iterable[str], separator: str | None) -> int:
    """Return the length of the cells if all are lists of 0 and 1 of one length, or empty ones; else 0."""
    lengths, could_be_sets = set(), True
    for text in texts:
        if text != "[]" and not INDICATORS.fullmatch(text):
            return 0
        items = split_cell(text, separator)
        lengths.add(len(items))
        could_be_sets &= items in ([], ["0", "1"])
    return max(lengths) if len(lengths - {0}) == 1 and not (could_be_sets and 0 in lengths) else 0


def _lists(sets: TagSets, names: Sequence[str]) -> pl.Series:
    """Return the sets as lists of names, without the tag that marks a missing answer."""
    sets = sets.where(sets.codes < len(names))
    return tag_lists(sets.sizes, pl.Series(names, dtype=pl.String).gather(sets.codes.astype(np.int64)))


@dataclass(frozen=True)
class TagTruth(TruthField[TagSets]):
    """A truth with a set of tags for each sample."""

    separator: str | None
    exact: bool
    order: tuple[str, ...] = ()  # the tags of the places in lists of 0 and 1
    columns: tuple[str, ...] = ()  # the tags, where each had a column; a blank is then no truth

    name = "true_tags"
    has_sets = True

    @property
    def has_tag_columns(self) -> bool:
        return bool(self.columns)

    def parse(self, column: Stream[pl.Series], place: str) -> Truth[TagSets]:
        spell = Vocabulary([], self.exact).spell
        tags = read_tags(column, self.separator, spell, {}, self.order, place)
        classes = tags.outside(Vocabulary([]))
        if not classes:
            raise InputError(f"the truth in {place} has no tags at all.", "Check that this is the truth's column.")
        limits.check(f"tags in {place}", len(classes), limits.CLASSES, "Check --label-separator.")
        values = tags.encoded(Vocabulary(classes), [], [len(classes)] if self.columns else []).kept()
        named = [*map(spell, self.columns)] or tags.flagged
        notes = []
        if unused := sorted({*named} - {*classes}, key=natural_order):
            notes.append(f"No sample's truth has {listed(unused)}, so macro averages leave out those tags.")
        return Truth(values, classes, notes, named, tags.width)

    def is_empty(self, values: TagSets, classes: Sequence[str]) -> Bools:
        return values.has(len(classes))

    def members(self, values: TagSets) -> tuple[Ints, Ints]:
        return values.rows, values.codes

    def digested(self, values: TagSets, truth: Truth[TagSets]) -> Iterable[Array]:
        return values.padded(truth.width, "<i4")

    def read_as(self, column: Stream[pl.Series], place: str, classes: Sequence[str]) -> Stream[TagSets]:
        vocabulary = Vocabulary(classes, self.exact)
        tags = read_tags(column, self.separator, vocabulary.spell, {}, self.order or self.columns, place)
        return tags.encoded(vocabulary, tags.outside(vocabulary))

    def differs(self, theirs: TagSets, values: TagSets) -> Bools:
        differs: Bools = 2 * theirs.shared_with(values).sizes != theirs.sizes + values.sizes
        return differs

    def restore(self, values: TagSets, classes: Sequence[str]) -> pl.Series:
        return _lists(values, classes)


@dataclass(frozen=True)
class TagAnswers:
    """A model's sets of tags, and what was found on reading them."""

    sets: Stream[TagSets]  # in the index's order
    unknown: list[str]
    gaps: Ints
    width: int  # the most tags in a cell
    remarks: Remarks


def _check_order(rows: ModelRows, sets: Stream[TagSets], names: Sequence[str], unknown: Sequence[str]) -> None:
    """Refuse sets that were read from lists of 0 and 1 for the tags `names`, if the lists fit another order."""
    vocabulary, meanings = rows.index.vocabulary, rows.settings.label_map
    tags = [meanings.get(name, name) for name in names]
    codes = [vocabulary.code(tag) for tag in tags]
    further = {tag: len(vocabulary.classes) + number for number, tag in enumerate(unknown)}
    never_given = len(vocabulary.classes) + len(unknown)
    columns = [further.get(tag, never_given) if code is None else code for tag, code in zip(tags, codes, strict=True)]

    def as_lists(part: TagSets) -> Array:
        flags = np.zeros((len(part), never_given + 1), np.int8)
        flags[part.rows, part.codes] = 1
        return flags[:, columns]

    refuse_other_order(rows, sets.map(as_lists), names, codes, are_flags=True)


@dataclass(frozen=True)
class TagField(Field):
    """Predicted tags. An empty cell is the empty set, and a missing sample has one wrong tag, so never matches."""

    tag_truth: TagTruth

    name = "tags"
    kind = Kind.TAGS
    sample_metric = EXACT_MATCH

    @property
    def truth(self) -> TagTruth:
        return self.tag_truth

    def parse(self, rows: ModelRows) -> Parsed:
        answers = self._from_cells(rows) if PREDICTION in rows.table.columns else self._from_scores(rows)
        sets, classes = answers.sets.kept(), len(rows.index.classes)
        invalid = sum(len(np.unique(part.rows[part.codes >= classes])) for part in sets) if answers.unknown else 0

        def marked(part: int) -> TagSets:
            given, span = sets[part], rows.spans[part]
            gaps = answers.gaps[slice(*np.searchsorted(answers.gaps, [span.start, span.stop]))] - span.start
            sizes = given.sizes.copy()
            sizes[gaps] = 1
            return TagSets(sizes, np.insert(given.codes, given.starts[gaps], classes + len(answers.unknown)))

        facts = FieldFacts(unknown_labels=answers.unknown, remarks={_UNKNOWN: invalid} | answers.remarks)
        return Parsed(Stream(len(sets), marked), answers.gaps, facts, {"width": np.array([answers.width])})

    def _from_cells(self, rows: ModelRows) -> TagAnswers:
        index, settings, shown = rows.index, rows.settings, rows.table.shown
        vocabulary, order = index.vocabulary, self.truth.order or self.truth.columns
        column = rows.column(PREDICTION)
        tags = read_tags(column, self.truth.separator, vocabulary.spell, settings.label_map, order, shown)
        unknown = tags.outside(vocabulary)
        encoded = tags.encoded(vocabulary, unknown).kept()
        named = set(index.named_tags)
        is_stray = np.array([False] * len(index.classes) + [tag not in named for tag in unknown])
        strays = sum(2 * np.count_nonzero(is_stray[part.codes]) - len(part.codes) for part in encoded)
        if strays > 0 and not settings.trust_labels:
            way_out = "Say what they mean with --label-map MODEL:FROM=TO, or count them as wrong with --trust-labels."
            if mostly(FRACTION, unknown):
                way_out = f"They look like probabilities. {THRESHOLD_OR_RANKING}"
            elif tags.flagged:
                way_out = "Name the tag of each 0 or 1, as in --class-order FIRST,SECOND,THIRD."
            raise InputError(
                f"{shown} mostly has tags that the truth lacks: {listed(unknown)}, against {listed(index.classes)}.",
                way_out,
            )
        limits.check(f"different tags in {shown}", len(unknown), limits.CLASSES, "Check --label-separator.")
        sets = rows.sets_in_order(encoded).kept()
        if tags.flagged and not settings.trust_labels:
            _check_order(rows, sets, tags.flagged, unknown)
        return TagAnswers(sets, unknown, rows.absent, tags.width, {})

    def _from_scores(self, rows: ModelRows) -> TagAnswers:
        scores, unknown = read_scores(rows).by_class(rows)
        gaps, threshold = empty_rows(rows, scores), rows.settings.threshold
        if threshold is None and not all(np.all((part == 0) | (part == 1) | np.isnan(part)) for part in scores):
            raise InputError(
                f"{rows.table.shown} has probabilities or scores for its tags, not 0 and 1, and no threshold.",
                THRESHOLD_OR_RANKING,
            )

        def chosen(part: Floats) -> TagSets:
            flags = part >= (1 if threshold is None else threshold)
            return TagSets(np.count_nonzero(flags, axis=1), np.nonzero(flags)[1].astype(code_type(part.shape[1])))

        sets = scores.map(chosen).kept()
        width = max(int(part.sizes.max(initial=1)) for part in sets)
        return TagAnswers(sets, unknown, gaps, width, {} if threshold is None else threshold_remarks(scores, threshold))

    def load(self, values: TagSets, classes: Classes, into: dict[str, Any]) -> None:
        into[self.name] = TagSets(values.sizes, np.minimum(values.codes, classes.count))

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        return self._named(run, index, rows).list.join(self.truth.separator or ", ")

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {PREDICTION: self._named(run, index, rows)}

    def is_among(self, roles: Collection[str]) -> bool:
        return PREDICTION in roles

    def digest(self, run: RunEntry) -> object:
        def tables() -> Iterator[Array]:
            for rows in spans(len(run.mapped(self.name))):
                yield from read_values(run, self.name, rows).padded(run.array(f"{self.name}/width").item(), "<f8")

        return digest_bytes(tables())

    def _named(self, run: RunEntry, index: Index, rows: Ints | slice) -> pl.Series:
        return _lists(read_values(run, self.name, rows), [*index.classes, *run.facts.fields[self.name].unknown_labels])
