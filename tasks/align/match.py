"""The align step: one model's rows become one code, or one score, for each sample of the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, counted, listed
from discordant.configs.fields import EVERY_MODEL
from discordant.configs.settings import Reading
from discordant.stats.arrays import Array, Floats, Ints, count_keys, sum_by_key, take
from discordant.tasks.align.ids import EXAMPLES, Match, id_hashes, lookalikes, match_rows, pick_rows, show_ids
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import (
    Encoded,
    Vocabulary,
    code_type,
    encode,
    encoding_problem,
    positive_and_negative,
)
from discordant.tasks.read.feeds import Feed
from discordant.tasks.read.layout import PREDICTION, PROBABILITY, SCORE, TRUTH
from discordant.tasks.read.values import Factor, as_text, compact, factor, label_of, natural_order, numbers
from discordant.tasks.work import Contents, Entry, Workspace, digest_bytes


@dataclass(frozen=True)
class Aligned:
    """One run of one model, in the index's order. A sample that it lacks has no answer, and scores of 0."""

    feed: Feed
    entry: Entry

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


def align_feeds(work: Workspace, index: Index, reading: Reading, feeds: Sequence[Feed]) -> list[Aligned]:
    """Aligns `feeds`, which are columns of the same rows, so that their ids are matched only once."""
    rows: _Rows | None = None
    aligned = []
    for feed in feeds:
        meanings = reading.label_map.get(EVERY_MODEL, {}) | reading.label_map.get(feed.model, {})
        inputs = [feed.key, index.digest, meanings, reading.threshold, reading.threshold is None or reading.positive]
        entry = work.find("align", inputs)
        if entry is None:
            rows = rows or _Rows(feed, index)
            entry = work.keep("align", inputs, _align(feed, rows, index, reading, meanings))
        aligned.append(Aligned(feed, entry))
    return aligned


class _Rows:
    """How a table's rows match the index, and where its own truth and attributes say otherwise."""

    def __init__(self, feed: Feed, index: Index) -> None:
        shared = [name for name in index.columns if name in feed.columns]
        truth = [TRUTH] if index.classes and TRUTH in feed.columns else []
        frame = feed.scan("id", *truth, *shared)
        dtypes = frame.collect_schema()
        own = [as_text(pl.col(name), dtypes[name]).hash().alias(name) for name in shared]
        table = feed.collect(
            frame.select(id_hashes(index.entry.facts["seed"]), *own, *(compact(n, dtypes[n]) for n in truth))
        )
        self.match = match = match_rows(feed, table.drop_in_place("id"), index.entry)
        self.facts: dict[str, Any] = {"absent": len(match.absent), "outside": len(match.outside), "differs": {}}
        if len(match.outside):
            self._describe_outside(feed, index, match)
        for name in table.columns:
            if name == TRUTH:
                own_truth = encode(factor(table[name]), index.vocabulary, {})
                values, expected = own_truth.codes, index.truth()
            else:
                values, expected = table[name].to_numpy(), index.column(name).hash().to_numpy()
            differs = np.flatnonzero((take(values, match.source) != expected) & (match.source >= 0))
            if len(differs):
                ids = show_ids(index.ids(differs[:EXAMPLES]), len(differs))
                self.facts["differs"][name] = {"count": len(differs), "ids": ids}
                if name == TRUTH:
                    spelled = [*index.classes, "", *own_truth.strays]
                    pair = values[match.source[differs[0]]], expected[differs[0]]
                    self.facts["differs"][name]["example"] = [spelled[code] for code in pair]

    def _describe_outside(self, feed: Feed, index: Index, match: Match) -> None:
        outside = pick_rows(feed.scan("id"), match.outside)["id"].sort()
        self.facts["outside_ids"] = show_ids(outside)
        self.facts["outside_digest"] = digest_bytes([outside.hash().to_numpy()])
        if len(match.absent):
            self.facts["lookalikes"] = lookalikes(index.ids(match.absent), outside)

    def in_order(self, values: Array, filler: float) -> Array:
        ordered = take(values, self.match.source)
        ordered[self.match.absent] = filler
        return ordered


def _align(feed: Feed, rows: _Rows, index: Index, reading: Reading, meanings: dict[str, str]) -> Contents:
    facts: dict[str, Any] = rows.facts | {"scores": {}}
    arrays: dict[str, Array] = {}
    gaps = rows.match.absent
    for name in feed.scores:
        values = rows.in_order(_numbers(feed, SCORE + name, name), np.nan)
        empty = np.isnan(values)
        gaps, values[empty] = np.union1d(gaps, np.flatnonzero(empty)), 0
        binary = bool(np.all((values == 0) | (values == 1)))
        facts["scores"][name] = {"binary": binary, "low": float(values.min()), "high": float(values.max())}
        arrays[SCORE + name] = values.astype(np.int8) if binary else values
    if feed.has_predictions:
        classes, vocabulary = index.classes, index.vocabulary
        answers = encode(_answers(feed, vocabulary, reading, meanings, facts), vocabulary, meanings)
        answers = Encoded(rows.in_order(answers.codes, len(classes)), answers.strays, answers.recased)
        present = rows.match.source >= 0 if len(rows.match.absent) else slice(None)
        counts = count_keys(answers.codes, len(classes) + 1 + len(answers.strays))
        way_out = "They look like free text or probabilities, not labels."
        way_out += " Use --threshold for probabilities, or grade each sample and use --score-column." if classes else ""
        limits.check(f"different answers in {feed.shown}", len(answers.strays), limits.CLASSES, way_out)
        facts |= {
            "strays": answers.strays,
            "recased": answers.recased,
            "no_answer": int(counts[len(classes)]) - len(rows.match.absent),
            "invalid": int(counts[len(classes) + 1 :].sum()),
        }
        arrays |= {"codes": answers.codes, "counts": counts}
        if classes:  # ratings have no truth, so all their labels are strays
            truth, width = index.truth(), len(classes) + 1
            facts["problem"] = encoding_problem(truth, answers, classes, present)
            cell = truth.astype(code_type(width**2)) * width + np.minimum(answers.codes, len(classes))
            cells, (members,) = sum_by_key(cell, width**2, None)
            arrays |= {"cells": cells.astype(np.int64), "members": members.astype(np.int64)}
    return Contents(facts | {"gaps": len(gaps)}, arrays | {"gaps": gaps})


def _numbers(feed: Feed, column: str, shown: str) -> Floats:
    return numbers(feed.collect(feed.scan(column)).to_series(), f'the column "{shown}" of {feed.shown}')


def _answers(
    feed: Feed, vocabulary: Vocabulary, reading: Reading, meanings: dict[str, str], facts: dict[str, Any]
) -> Factor:
    """The predicted labels, as given or from probabilities. An empty probability is no answer."""
    if PREDICTION in feed.columns:
        frame = feed.scan(PREDICTION)
        return factor(feed.collect(frame.select(compact(PREDICTION, frame.collect_schema()[PREDICTION]))).to_series())
    if reading.threshold is not None:
        positive, negative = positive_and_negative(vocabulary, reading.positive)
        chance = _numbers(feed, PROBABILITY, "probability")
        facts["beyond_probability"] = 0 < reading.threshold < 1 and bool(np.any(np.abs(chance - 0.5) > 0.5001))
        facts["already_labels"] = not np.any((chance != 0) & (np.abs(chance) != 1) & ~np.isnan(chance))
        codes = np.select([chance >= reading.threshold, chance < reading.threshold], [positive, negative], 2)
        return Factor(codes, [*vocabulary.classes, ""])

    names = sorted(feed.named(PROBABILITY), key=natural_order)  # so that a tie never hangs on the columns' order
    unknown = [name for name in names if vocabulary.code(label_of(meanings.get(name, name))) is None]
    if 2 * len(unknown) > len(names):
        raise InputError(
            f"{feed.shown} has probabilities for {listed(names)}, but the truth's classes are "
            f"{listed(vocabulary.classes)}.\nSay which is which, as in --label-map "
            f"{unknown[0]}={vocabulary.classes[0]}."
        )
    columns = (_numbers(feed, PROBABILITY + name, name) for name in names)
    best = next(columns)
    codes, empty = np.zeros(len(best), np.int32), np.isnan(best).astype(np.int32)
    for code, chance in enumerate(columns, start=1):
        codes[chance > best] = code
        best, empty = np.fmax(best, chance), empty + np.isnan(chance)
    if partly := int(np.count_nonzero((empty > 0) & (empty < len(names)))):
        raise InputError(
            f"{feed.shown} has {counted(partly, 'row')} with only some of the classes' probabilities.\n"
            "Fill them in, or empty the whole row's to mean no answer."
        )
    return Factor(np.where(empty > 0, len(names), codes), [*map(label_of, names), ""])
