"""The align step: one model's rows become one code, or one score, for each sample of the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, counted, listed
from discordant.configs.fields import EVERY_MODEL
from discordant.configs.reading import Reading
from discordant.stats.arrays import Array, Floats, Ints, count_keys, sum_by_key, take
from discordant.tasks.align.ids import (
    EXAMPLES,
    Match,
    id_hashes,
    lookalikes,
    match_rows,
    pick_rows,
    rounded_example,
    show_ids,
)
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import (
    Encoded,
    Vocabulary,
    code_type,
    encode,
    encoding_problem,
    positive_and_negative,
)
from discordant.tasks.io.cache import Cache, CacheEntry, Payload
from discordant.tasks.io.digests import digest_bytes
from discordant.tasks.read.columns import PREDICTION, PROBABILITY, SCORE, TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import Factor, as_text, compact, factor, natural_order, numbers


@dataclass(frozen=True)
class AlignedRun:
    """One run of one model, in the index's order. A sample that it lacks has no answer, and scores of 0."""

    model_table: ModelTable
    entry: CacheEntry

    @property
    def facts(self) -> dict[str, Any]:
        return self.entry.facts

    def codes(self, rows: slice = slice(None)) -> Ints:
        return self.entry.array("codes", rows)

    def score(self, name: str, rows: slice = slice(None)) -> Floats:
        return self.entry.array(SCORE + name, rows)

    def confusions(self) -> tuple[Ints, Ints]:
        """The cells of its confusion table, as truth × (classes + 1) + prediction, and the samples in each."""
        return self.entry.array("cells"), self.entry.array("members")

    def gaps(self) -> Ints:
        """The samples that it lacks, or has a null score for."""
        return self.entry.array("gaps")


def align_tables(cache: Cache, index: Index, reading: Reading, model_tables: Sequence[ModelTable]) -> list[AlignedRun]:
    """Aligns `model_tables`, which are columns of the same rows, so that their ids are matched only once."""
    rows: _Rows | None = None
    runs = []
    for model_table in model_tables:
        meanings = reading.label_map.get(EVERY_MODEL, {}) | reading.label_map.get(model_table.model, {})
        inputs = [
            model_table.key,
            index.digest,
            meanings,
            reading.threshold,
            reading.threshold is None or reading.positive,
        ]
        entry = cache.find("align", inputs)
        if entry is None:
            rows = rows or _Rows(model_table, index)
            entry = cache.keep("align", inputs, _align(model_table, rows, index, reading, meanings))
        runs.append(AlignedRun(model_table, entry))
    return runs


class _Rows:
    """How a table's rows match the index, and where its own truth and attributes say otherwise."""

    def __init__(self, model_table: ModelTable, index: Index) -> None:
        shared = [name for name in index.columns if name in model_table.columns]
        truth = [TRUTH] if index.classes and TRUTH in model_table.columns else []
        frame = model_table.scan("id", *truth, *shared)
        dtypes = frame.collect_schema()
        own = [as_text(pl.col(name), dtypes[name]).hash().alias(name) for name in shared]
        table = model_table.collect(frame.select(id_hashes(index.entry), *own, *(compact(n, dtypes[n]) for n in truth)))
        self.match = match = match_rows(model_table, table.drop_in_place("id"), index.entry)
        self.facts: dict[str, Any] = {"absent": len(match.absent), "outside": len(match.outside), "differs": {}}
        if len(match.outside):
            self._describe_outside(model_table, index, match)
        for name in table.columns:
            if name == TRUTH:
                own_truth = encode(factor(table[name], index.vocabulary.spell), index.vocabulary, {})
                values, expected = own_truth.codes, index.truth()
            else:
                values, expected = table[name].to_numpy(), index.column(name).hash().to_numpy()
            differs = np.flatnonzero((take(values, match.source) != expected) & (match.source >= 0))
            if len(differs):
                ids = show_ids(index.ids(differs[:EXAMPLES]), len(differs))
                self.facts["differs"][name] = {"count": len(differs), "ids": ids}
                if name == TRUTH:
                    spelled = [*index.classes, "", *own_truth.unknown_labels]
                    pair = values[match.source[differs[0]]], expected[differs[0]]
                    self.facts["differs"][name]["example"] = [spelled[code] for code in pair]

    def _describe_outside(self, model_table: ModelTable, index: Index, match: Match) -> None:
        outside = pick_rows(model_table.scan("id"), match.outside)["id"].sort()
        self.facts["outside_ids"] = show_ids(outside)
        self.facts["outside_digest"] = digest_bytes([outside.hash().to_numpy()])
        if len(match.absent):
            absent = index.ids(match.absent)
            self.facts["lookalikes"] = lookalikes(absent, outside)
            self.facts["rounded"] = [rounded_example(outside), rounded_example(absent)]

    def in_order(self, values: Array, filler: float) -> Array:
        ordered = take(values, self.match.source)
        ordered[self.match.absent] = filler
        return ordered


def _align(model_table: ModelTable, rows: _Rows, index: Index, reading: Reading, meanings: dict[str, str]) -> Payload:
    facts: dict[str, Any] = rows.facts | {"scores": {}}
    arrays: dict[str, Array] = {}
    gaps = rows.match.absent
    for name in model_table.scores:
        values = rows.in_order(_numbers(model_table, SCORE + name, name), np.nan)
        empty = np.isnan(values)
        gaps, values[empty] = np.union1d(gaps, np.flatnonzero(empty)), 0
        binary = bool(np.all((values == 0) | (values == 1)))
        facts["scores"][name] = {"binary": binary, "low": float(values.min()), "high": float(values.max())}
        arrays[SCORE + name] = values.astype(np.int8) if binary else values
    if model_table.has_predictions:
        classes, vocabulary = index.classes, index.vocabulary
        answers = encode(_answers(model_table, vocabulary, reading, meanings, facts), vocabulary, meanings)
        answers = Encoded(rows.in_order(answers.codes, len(classes)), answers.unknown_labels, answers.recased)
        present = rows.match.source >= 0 if len(rows.match.absent) else slice(None)
        counts = count_keys(answers.codes, len(classes) + 1 + len(answers.unknown_labels))
        way_out = "They look like free text or probabilities, not labels."
        way_out += " Use --threshold for probabilities, or grade each sample and use --score-column." if classes else ""
        limits.check(f"different answers in {model_table.shown}", len(answers.unknown_labels), limits.CLASSES, way_out)
        facts |= {
            "strays": answers.unknown_labels,
            "recased": answers.recased,
            "mapped": bool(meanings),
            "no_answer": int(counts[len(classes)]) - len(rows.match.absent),
            "invalid": int(counts[len(classes) + 1 :].sum()),
        }
        arrays |= {"codes": answers.codes, "counts": counts}
        if classes:  # ratings have no truth, so all their labels are unknown labels
            truth, width = index.truth(), len(classes) + 1
            facts["problem"] = encoding_problem(truth, answers, classes, present)
            cell = truth.astype(code_type(width**2)) * width + np.minimum(answers.codes, len(classes))
            cells, (members,) = sum_by_key(cell, width**2, None)
            arrays |= {"cells": cells.astype(np.int64), "members": members.astype(np.int64)}
    return Payload(facts | {"gaps": len(gaps)}, arrays | {"gaps": gaps})


def _numbers(model_table: ModelTable, column: str, shown: str) -> Floats:
    return numbers(
        model_table.collect(model_table.scan(column)).to_series(), f'the column "{shown}" of {model_table.shown}'
    )


def _answers(
    model_table: ModelTable, vocabulary: Vocabulary, reading: Reading, meanings: dict[str, str], facts: dict[str, Any]
) -> Factor:
    """The predicted labels, as given or from probabilities. An empty probability is no answer."""
    if PREDICTION in model_table.columns:
        frame = model_table.scan(PREDICTION)
        return factor(
            model_table.collect(frame.select(compact(PREDICTION, frame.collect_schema()[PREDICTION]))).to_series(),
            vocabulary.spell,
        )
    if reading.threshold is not None:
        positive, negative = positive_and_negative(vocabulary, reading.positive)
        chance = _numbers(model_table, PROBABILITY, "probability")
        facts["beyond_probability"] = 0 < reading.threshold < 1 and bool(np.any(np.abs(chance - 0.5) > 0.5001))
        facts["already_labels"] = not np.any((chance != 0) & (np.abs(chance) != 1) & ~np.isnan(chance))
        codes = np.select([chance >= reading.threshold, chance < reading.threshold], [positive, negative], 2)
        return Factor(codes, [*vocabulary.classes, ""])

    names = sorted(model_table.named(PROBABILITY), key=natural_order)  # so that a tie never hangs on the columns' order
    unknown = [name for name in names if vocabulary.code(vocabulary.spell(meanings.get(name, name))) is None]
    if 2 * len(unknown) > len(names):
        raise InputError(
            f"{model_table.shown} has probabilities for {listed(names)}, but the truth's classes are "
            f"{listed(vocabulary.classes)}.",
            "Say which class each column is for, with --label-map FROM=TO.",
        )
    columns = (_numbers(model_table, PROBABILITY + name, name) for name in names)
    best = next(columns)
    codes, empty = np.zeros(len(best), np.int32), np.isnan(best).astype(np.int32)
    for code, chance in enumerate(columns, start=1):
        codes[chance > best] = code
        best, empty = np.fmax(best, chance), empty + np.isnan(chance)
    if partly := int(np.count_nonzero((empty > 0) & (empty < len(names)))):
        raise InputError(
            f"{model_table.shown} has {counted(partly, 'row')} with only some of the classes' probabilities.",
            "Fill them in, or empty the whole row's to mean no answer.",
        )
    return Factor(np.where(empty > 0, len(names), codes), [*map(vocabulary.spell, names), ""])
