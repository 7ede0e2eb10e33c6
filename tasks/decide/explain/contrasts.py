"""Where each focus pair's predicted labels part: each class's test, the confusions, the shift, and kappa."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.stats.adjust import adjust_pvalues
from discordant.stats.agreement.kappa import KappaResult, kappa_of_cells
from discordant.stats.agreement.marginal import clustered_marginal_shift, marginal_shift
from discordant.stats.arrays import Array, Floats, Ints, floats, merge_by_key, number_runs, sum_by_key
from discordant.stats.mcnemar import mcnemar, obuchowski
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.class_counts import f1
from discordant.stats.tails import TestResult
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import code_type
from discordant.tasks.align.runs import RunEntry, confusions
from discordant.tasks.decide.explain.answers import SharedCodes, share_codes
from discordant.tasks.decide.explain.base import Explainer, Findings
from discordant.tasks.decide.explain.classes import class_counts
from discordant.tasks.decide.pairing import Pairs
from discordant.tasks.decide.tables import decide, pairs_table
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.measure.subsets import Subsets
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table, named

CONFUSIONS_KEPT = 25  # that grew, and that shrank, per pair
CLUSTERED_SHIFT_CLASSES = 2_000  # the clustered test needs a dense classes × classes matrix


@dataclass(frozen=True)
class ContrastFacts:
    kappa: KappaResult
    shift: TestResult | None


Contrast = CacheEntry[ContrastFacts]


class Contrasts(Explainer):
    reads = (Kind.LABEL,)
    is_quick = True

    def steps(self) -> Sequence[Step[ContrastFacts]]:
        codes, focus = share_codes(self.runs, len(self.index.classes)), self.pairing.focus
        clusters, level = self.plan.subsets if self.plan.subsets.clusters else None, 1 - self.plan.testing.alpha
        return [
            Step(_contrast, self.index, codes[a], codes[b], bool(a == candidate), clusters, level)
            for a, b, candidate in zip(focus.a, focus.b, self.pairing.candidates, strict=True)
        ]

    def add_to(self, findings: Findings, results: Sequence[Contrast]) -> None:
        if not results:
            return
        findings.tables["confusions"] = self._confusions(results)
        findings.tables["class_pairs"] = self._class_pairs(results)
        focus, tested = self.pairing.focus, self.pairing.tested
        shifts = [vars(entry.facts.shift) if entry.facts.shift else {} for entry in results]
        columns = {
            name: floats([shift.get(name, np.nan) for shift in shifts]) for name in TestResult.__dataclass_fields__
        }
        columns["pvalue_adjusted"] = self._adjusted(columns["pvalue"])
        names = {"model_a": named(self.models, focus.a), "model_b": named(self.models, focus.b)}
        findings.tables["label_shift"] = build_table(schemas.LABEL_SHIFT, names | columns)
        limits = np.full((len(self.models), len(self.models), 2), np.nan)
        limits[focus.a, focus.b] = [[entry.facts.kappa.ci_low, entry.facts.kappa.ci_high] for entry in results]
        low, high = (pl.Series(limit, nan_to_null=True) for limit in np.clip(limits[tested.a, tested.b], -1, 1).T)
        findings.tables["agreement"] = findings.tables["agreement"].with_columns(kappa_low=low, kappa_high=high)

    def _adjusted(self, pvalues: Floats) -> Floats:
        chosen = self.plan.testing.adjust
        return adjust_pvalues(pvalues, "holm" if chosen is None or chosen == "romano-wolf" else chosen)

    def _confusions(self, results: Sequence[Contrast]) -> pl.DataFrame:
        classes, rows = self.index.classes, [entry.array("confusions") for entry in results]
        truth, predicted, count, before = np.concatenate(rows).T
        columns = {
            "model": named(self.models, np.repeat(self.pairing.candidates, list(map(len, rows)))),
            "baseline": named(self.models, np.repeat(self.pairing.references, list(map(len, rows)))),
            "label": named(classes, truth),
            "prediction": named(classes, predicted),  # the code after the classes is no valid answer, and so null
            "count": count,
            "baseline_count": before,
            "change": count - before,
        }
        return build_table(schemas.CONFUSIONS, columns)

    def _class_pairs(self, results: Sequence[Contrast]) -> pl.DataFrame:
        plan, classes, focus = self.plan, self.index.classes, self.pairing.focus
        only_a, only_b = (np.concatenate([entry.array(name) for entry in results]) for name in ("only_a", "only_b"))
        if plan.subsets.clusters is None:
            tests = mcnemar(only_a, only_b, plan.testing.test)
        else:
            squares = np.concatenate([entry.array("squares") for entry in results])
            tests = obuchowski(only_a - only_b, squares, plan.subsets.groups)
        pairs = Pairs(np.repeat(focus.a, len(classes)), np.repeat(focus.b, len(classes)))
        adjusted, scores = self._adjusted(tests.pvalue), f1(class_counts(self.runs, self.index.support()))
        columns = {
            "class": named(classes, np.tile(np.arange(len(classes)), len(focus))),
            "only_a_correct": only_a,
            "only_b_correct": only_b,
            "f1_a": scores[focus.a].ravel(),
            "f1_b": scores[focus.b].ravel(),
            "pvalue_adjusted": adjusted,
        }
        winners = decide(pairs, only_a - only_b, adjusted, plan.testing.alpha)
        return pairs_table(self.models, pairs, winners, columns | vars(tests), schemas.CLASS_PAIRS)


def _contrast(
    index: Index,
    model_a: SharedCodes,
    model_b: SharedCodes,
    a_is_candidate: bool,
    clusters: Subsets | None,
    level: float,
) -> Payload[ContrastFacts]:
    classes, width = len(index.classes), model_a.width
    keys, (count, a_right, b_right) = merge_by_key(
        (_apart(index, model_a, model_b, rows) for rows in index.spans()), width**2
    )
    first, second = np.divmod(keys, width)
    candidate, reference = (model_a, model_b) if a_is_candidate else (model_b, model_a)

    # On "is it class k?", the two differ just where one of them says k, and that one is right if k is the truth.
    def per_class(says_a: Floats, says_b: Floats) -> Floats:
        return floats(np.bincount(first, says_a, width) + np.bincount(second, says_b, width))[:classes]

    arrays: dict[str, Array] = {
        "only_a": per_class(a_right, count - b_right),
        "only_b": per_class(count - a_right, b_right),
        "confusions": _changed_confusions(candidate.run, reference.run, classes),
    }
    if clusters is None:
        agreed, same = model_a.counts() - np.bincount(first, count, width), np.arange(width)
        kappa = kappa_of_cells(np.append(first, same), np.append(second, same), np.append(count, agreed), level)
        shift = marginal_shift(np.minimum(first, classes), np.minimum(second, classes), count, classes + 1)
        return Payload(ContrastFacts(kappa, shift), arrays)
    facts, arrays["squares"] = _by_cluster(index, model_a, model_b, clusters, level)
    return Payload(facts, arrays)


def _changed_confusions(candidate: RunEntry, reference: RunEntry, classes: int) -> Ints:
    """Return the mistakes that grew and shrank most, as rows of a truth, an answer, and the two models' counts."""
    (own_cells, counts), (other_cells, other) = confusions(candidate), confusions(reference)
    weights = np.concatenate([counts, 0 * other]), np.concatenate([0 * counts, other])
    cells, (count, before) = sum_by_key(np.concatenate([own_cells, other_cells]), (classes + 1) ** 2, *weights)
    change = np.where(cells % (classes + 2) == 0, 0, count - before).astype(np.int32)  # none on the diagonal
    order = np.argsort(-change.astype(code_type(int(np.abs(change).max()))), kind="stable")  # a radix sort
    grew, shrank = order[:CONFUSIONS_KEPT], order[-CONFUSIONS_KEPT:]
    kept = np.concatenate([grew[change[grew] > 0], shrank[change[shrank] < 0]])
    return np.column_stack([*np.divmod(cells[kept], classes + 1), count[kept], before[kept]]).astype(np.int64)


def _apart(index: Index, model_a: SharedCodes, model_b: SharedCodes, rows: slice) -> tuple[Ints, list[Floats]]:
    """Return, for each pair of different answers, its samples and those on which the first and the second is right."""
    all_a, all_b, width = model_a.answers(rows), model_b.answers(rows), model_a.width
    apart = np.flatnonzero(all_a != all_b)
    a, b, true = all_a.take(apart), all_b.take(apart), index.truth(rows).take(apart)
    # One count serves for all three: a key's last two bits say who is right.
    keys = (a.astype(code_type(4 * width**2)) * width + b) * 4 + ((a == true) + 2 * (b == true).view(np.int8))
    keys, (count,) = sum_by_key(keys, 4 * width**2, None)
    cells, place = number_runs(keys.astype(np.int64) >> 2)
    return cells, [floats(np.bincount(place, count * flags)) for flags in (1, keys & 1, keys >> 1 & 1)]


def _by_cluster(
    index: Index, model_a: SharedCodes, model_b: SharedCodes, clusters: Subsets, level: float
) -> tuple[ContrastFacts, Floats]:
    """Return the pair's contrast under clusters and, for each class, the sum of the groups' squared leads."""
    classes, width = len(index.classes), model_a.width
    size = clusters.groups * width**2

    def cells(rows: slice) -> tuple[Ints, list[Floats]]:
        a, b, true = model_a.answers(rows), model_b.answers(rows), index.truth(rows)
        keys = (clusters.group(rows).astype(np.int64) * width + a) * width + b
        return sum_by_key(keys, size, None, a == true, b == true)

    keys, sums = merge_by_key(map(cells, index.spans()), size)
    group, (a, b) = keys // width**2, np.divmod(keys % width**2, width)
    kappa = kappa_of_cells(a, b, sums[0], level, cluster=group)
    apart = a != b
    count, a_right, b_right = (column[apart] for column in sums)
    a, b, group = np.minimum(a[apart], classes), np.minimum(b[apart], classes), group[apart]
    row, lead = group * (classes + 1), np.concatenate([2 * a_right - count, count - 2 * b_right])
    by_class, (leads,) = sum_by_key(np.concatenate([row + a, row + b]), clusters.groups * (classes + 1), lead)
    squares = floats(np.bincount(by_class % (classes + 1), leads**2, classes + 1)[:classes])
    shift = clustered_marginal_shift(a, b, group, classes + 1, count) if classes <= CLUSTERED_SHIFT_CLASSES else None
    return ContrastFacts(kappa, shift), squares
