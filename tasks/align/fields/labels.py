"""A truth and a prediction that are labels. The prediction is given, or follows from probabilities."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Array, Bools, Floats, Ints, count_keys, merge_by_key, narrowed, sum_by_key
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.classification import ACCURACY
from discordant.stats.metrics.samples import Classes
from discordant.stats.streams import Stream
from discordant.tasks.align.encodings import check_labels
from discordant.tasks.align.fields.base import Field, ModelRows, Parsed
from discordant.tasks.align.fields.scores import Scores, empty_rows, read_scores, threshold_remarks
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import (
    Confusions,
    Encoded,
    Vocabulary,
    code_type,
    encode,
    encoding_problem,
    labels_of,
    merged_spellings,
    positive_and_negative,
    tag_separator,
    truth_classes,
    with_absent_classes,
)
from discordant.tasks.align.relabelling import find_permutation
from discordant.tasks.align.runs import LABEL, AlignedRun, FieldFacts, Remarks, RunEntry
from discordant.tasks.align.truth import Truth, TruthField
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.read.columns import PREDICTION
from discordant.tasks.read.values import NUMBER, Factor, as_written, compact, distinct, factor, may_be_missing

_SPREADSHEET_ERROR = re.compile(r"#NAME\?|#[A-Z/0]+!")
_NO_LABEL = re.compile(
    r"-1|-100|-?9{2,}|255|[-?._]+|un(labell?ed|known|k|annotated|assigned|defined)|no[ _-]?label|none|missing|"
    r"ignore|skip(ped)?|tbd|todo",
    re.IGNORECASE,
)


def _named(codes: Array, names: Sequence[str]) -> pl.Series:
    return pl.Series(names, dtype=pl.Enum(names)).gather(codes)


@dataclass(frozen=True)
class LabelTruth(TruthField[Array]):
    """A truth with one class for each sample."""

    trusted: bool
    exact: bool
    positive: str | None = None
    needs_positive: bool = False  # whether something holds the positive class against the rest
    needs_both: bool = False  # whether a truth of one class always gets its other, as a pool's night does

    name = "true_label"

    def column(self, name: str, dtype: pl.DataType) -> pl.Expr:
        return compact(name, dtype)

    def parse(self, column: Stream[pl.Series], place: str) -> Truth[Array]:
        spell, lengths = Vocabulary([], self.exact).spell, []
        factors = column.map(lambda part: factor(part, as_written)).kept()

        def used(part: Factor) -> set[str]:
            lengths.append(len(part.codes))
            return part.used()

        written = distinct(map(used, factors), f"the truth in {place}")
        labels = {spell(text) for text in written}
        classes = truth_classes(labels, sum(lengths), place, self.trusted)
        vocabulary = Vocabulary(classes, self.exact)
        lacks_positive = self.needs_positive if self.positive is None else vocabulary.code(spell(self.positive)) is None
        if self.needs_both or lacks_positive:
            classes = with_absent_classes(vocabulary, self.positive)
        spelled = factors.map(lambda part: Factor(part.codes, [spell(text) for text in part.labels]))
        codes = encode(spelled, {*labels, ""}, Vocabulary(classes), {}).codes
        return Truth(codes.kept(), classes, [*self._notes(written, classes), *self._on_positive(labels, classes)])

    def is_empty(self, values: Array, classes: Sequence[str]) -> Bools:
        return np.equal(values, len(classes))

    def _notes(self, written: Collection[str], classes: Sequence[str]) -> Iterator[str]:
        if not self.exact and (spellings := merged_spellings(written)):
            yield (
                f"The truth spells one number in {len(spellings)} ways ({listed(spellings)}), which were taken for one "
                "class. If they are different codes, use --exact-labels."
            )
        if not self.trusted and (separator := tag_separator(classes)):
            example = next(name for name in classes if separator in name)
            yield (
                f'"{example}" and its like were each taken for one class. If they are sets of tags, use '
                f"--label-separator '{separator}'."
            )

    def _on_positive(self, labels: Collection[str], classes: Sequence[str]) -> Iterator[str]:
        vocabulary = Vocabulary(classes, self.exact)
        code = vocabulary.code(vocabulary.spell(self.positive or ""))
        if code is None:
            return
        positive, others = classes[code], [*classes[:code], *classes[code + 1 :]]
        if len(others) > 1 and self.needs_positive:
            yield (
                f'The truth has {len(classes):,} classes. Against "{positive}", all the others count as negative: '
                f"{listed(others)}. If one marks a tie or a doubt, give --labels a file without those samples."
            )
        elif positive not in labels:
            yield f'No sample is of the positive class, "{positive}". All are "{others[0]}", and count as negative.'

    def read_as(self, column: Stream[pl.Series], place: str, classes: Sequence[str]) -> Stream[Array]:
        vocabulary = Vocabulary(classes, self.exact)
        factors = column.map(lambda part: factor(part, vocabulary.spell))
        # Labels outside the classes need not be told apart, so each part can have codes of its own for them.
        return factors.map(lambda part: encode(Stream.of([part]), part.labels, vocabulary, {}).codes[0])

    def differs(self, theirs: Array, values: Array) -> Bools:
        return np.not_equal(theirs, values)

    def restore(self, values: Array, classes: Sequence[str]) -> pl.Series:
        return _named(values, classes)


@dataclass(frozen=True)
class LabelField(Field):
    """Codes of the truth's classes, then one for no answer, then those of the model's other answers."""

    label_truth: LabelTruth | None = None  # ratings have none, so all their labels are unknown ones
    positive: str | None = None

    kind = Kind.LABEL
    sample_metric = ACCURACY

    @property
    def name(self) -> str:
        return LABEL

    @property
    def title(self) -> str:
        return "predicted labels"

    @property
    def truth(self) -> LabelTruth | None:
        return self.label_truth

    def parse(self, rows: ModelRows) -> Parsed:
        index, absent, size = rows.index, rows.absent, len(rows.index.classes)
        answers, remarks = self._answers(rows)
        way_out = "They look like free text or probabilities, not labels."
        if size:
            way_out += " Use --threshold for probabilities, or grade each sample and use --score-column."
        limits.check(f"different answers in {rows.table.shown}", len(answers.unknown_labels), limits.CLASSES, way_out)
        codes, width = answers.codes.kept(), size + 1 + len(answers.unknown_labels)
        if size:
            tables, given = _confusions(rows, codes, width)
            problem = encoding_problem(given, index.classes, answers.unknown_labels)
        else:
            tables, problem = {"counts": np.sum([count_keys(part, width) for part in codes], axis=0)}, None
        counts = tables["counts"]
        facts = FieldFacts(
            unknown_labels=answers.unknown_labels,
            recased=answers.recased,
            mapped=bool(rows.settings.label_map),
            no_answer=int(counts[size]) - len(absent),
            invalid=int(counts[size + 1 :].sum()),
            problem=problem,
            remarks=remarks,
        )
        return Parsed(codes, absent, facts, tables)

    def _answers(self, rows: ModelRows) -> tuple[Encoded, Remarks]:
        """Encode the answers, in the index's order. An empty probability is no answer."""
        table, vocabulary, meanings = rows.table, rows.index.vocabulary, rows.settings.label_map
        if PREDICTION in table.columns:
            column = rows.labels(vocabulary.spell).kept()
            answers = encode(column, labels_of(column, table.shown), vocabulary, meanings)
            return replace(answers, codes=rows.in_order(answers.codes, len(vocabulary.classes))), {}
        scores, remarks = read_scores(rows), Remarks()
        if scores.is_single or rows.settings.threshold is not None:
            codes, remarks = self._by_threshold(rows, scores)
            labels, meanings = [*vocabulary.classes, ""], meanings if scores.is_single else {}
        else:
            empty_rows(rows, scores.values)
            codes = scores.values.map(lambda part: np.where(np.isnan(part[:, 0]), part.shape[1], part.argmax(axis=1)))
            labels = [*map(vocabulary.spell, scores.names), ""]
        return encode(codes.map(lambda part: Factor(part, labels)), labels, vocabulary, meanings), remarks

    def _by_threshold(self, rows: ModelRows, scores: Scores) -> tuple[Stream[Ints], Remarks]:
        if (threshold := rows.settings.threshold) is None:
            raise InputError(
                f"{rows.table.shown} has a probability, but no threshold to make the labels that a metric needs.",
                "Give one for all models with --threshold X, or this model's own with --threshold MODEL=X.",
            )
        positive, negative = positive_and_negative(rows.index.vocabulary, self.positive)
        values, column = (scores.values, 0) if scores.is_single else (scores.by_class(rows)[0], positive)
        chance = values.map(lambda part: part[:, column])
        codes = chance.map(lambda part: np.select([part >= threshold, part < threshold], [positive, negative], 2))
        return codes, threshold_remarks(chance, threshold)

    def check(self, runs: Sequence[AlignedRun], index: Index, reading: ReadOptions) -> None:
        check_labels(runs, index, reading)

    def notes(self, runs: Sequence[AlignedRun], index: Index) -> list[str]:
        notes = []
        if recased := {run.model_table.model: run.labels.recased for run in runs if run.labels.recased}:
            example = next(iter(recased.values()))[0]
            notes.append(f'Letter case was ignored in the labels of {listed(recased, most=4)}, as in "{example}".')
        first_runs = {run.model_table.model: run for run in reversed(runs)}
        permuted = filter(None, (find_permutation(first_runs[model], index.classes) for model in sorted(first_runs)))
        notes += [relabelling.warning() for relabelling in list(permuted)[:4]]
        return [*notes, *_odd_classes(runs, index)]

    def load(self, values: Array, classes: Classes, into: dict[str, Any]) -> None:
        into[self.name] = np.minimum(values, classes.count) if values.max(initial=0) > classes.count else values

    def show(self, run: RunEntry, index: Index, rows: Ints) -> pl.Series:
        others = pl.Series([None, *run.facts.fields[self.name].unknown_labels], dtype=pl.String)
        return pl.concat([index.class_names, others]).gather(run.array(self.name, rows))

    def store(self, run: RunEntry, index: Index, rows: slice) -> dict[str, pl.Series]:
        return {PREDICTION: _named(run.array(self.name, rows), self._names(run, index))}

    def is_among(self, roles: Collection[str]) -> bool:
        return PREDICTION in roles

    def digest(self, run: RunEntry) -> object:
        return digest_bytes(part.astype("<i4") for part in self._stored(run)), run.facts.fields[
            self.name
        ].unknown_labels

    def _names(self, run: RunEntry, index: Index) -> list[str]:
        return [*index.classes, "", *run.facts.fields[self.name].unknown_labels]


def _confusions(rows: ModelRows, codes: Stream[Ints], width: int) -> tuple[dict[str, Array], Confusions]:
    """Return the run's tables, and the cells of the samples that it has. Its codes lie below `width`."""
    size = len(rows.index.classes)

    def count(part: int) -> tuple[Ints, list[Floats]]:
        cell = rows.truth(part).astype(code_type(size * width)) * width + codes[part]
        absent = rows.absent_in(part)
        return sum_by_key(np.delete(cell, absent) if len(absent) else cell, size * width, None)

    answers, (answered,) = merge_by_key(map(count, range(len(codes))), size * width)
    given = Confusions(*np.divmod(answers.astype(np.int64), width), answered)
    absent = rows.index.support() - np.bincount(given.truth, answered, size)  # of each class; they have no answer
    lacking = np.flatnonzero(absent)
    truth, answer = np.append(given.truth, lacking), np.append(given.answer, np.full(len(lacking), size))
    samples, by_cell = np.append(answered, absent[lacking]), {"cells": answers, "members": answered}
    if len(lacking) or width > size + 1:
        cells, (members,) = sum_by_key(truth * (size + 1) + np.minimum(answer, size), (size + 1) ** 2, samples)
        by_cell = {"cells": cells, "members": members, "answers": answers, "answered": answered}
    counts, hits = np.bincount(answer, samples, width), np.bincount(truth, samples * (truth == answer), size)
    tables = {"counts": counts.astype(np.int64), "hits": hits.astype(np.int64)}
    return tables | {name: narrowed(table) for name, table in by_cell.items()}, given


def _odd_classes(runs: Sequence[AlignedRun], index: Index) -> Iterator[str]:
    """Yield warnings of classes that may only mark samples without a truth."""
    classes = index.classes
    odd = [name for name in classes if not NUMBER.fullmatch(name)]
    if not len(odd) <= 2 <= len(classes) - len(odd):  # else they are a word or two among numbers
        odd = [word for word in odd if may_be_missing(word) or _SPREADSHEET_ERROR.fullmatch(word)]
    if odd:
        yield (
            f"The truth holds {listed(odd)}, which was taken for a class like the others. If it marks a missing or "
            "mistyped truth, mend or remove those samples."
        )
    for code, name in enumerate(classes):
        if name in odd or not _NO_LABEL.fullmatch(name):
            continue
        last_of_many = name in ("99", "255", "999") and str(int(name) - 1) in classes
        if not last_of_many and not any(run.answer_counts()[code] for run in runs):
            samples = counted(int(index.support()[code]), "sample")
            yield (
                f'No model ever predicts "{name}", the truth of {samples}. It was taken for a class, but looks '
                'like "no label". If so, give --labels a file of only the labelled samples.'
            )
