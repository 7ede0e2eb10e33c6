"""Tables about classes: each model's scores on them, and the focus pairs' tests, confusions and shifts."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.stats import metrics
from discordant.stats.adjust import adjust_pvalues
from discordant.stats.arrays import Floats, floats, sum_by_key
from discordant.stats.mcnemar import mcnemar, obuchowski
from discordant.stats.sums import ClassCounts
from discordant.tasks.compare.pairing import Pairing, Pairs
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.compare.verdicts import decide, verdict_columns
from discordant.tasks.io.cache import CacheEntry
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table, named

CONFUSIONS_KEPT = 25  # that grew, and that shrank, per pair


def class_tables(plan: ComparisonPlan, pairing: Pairing, contrasts: Sequence[CacheEntry]) -> dict[str, pl.DataFrame]:
    aligned = plan.aligned
    classes, counts = aligned.index.classes, class_counts(plan)
    scores = {"precision": metrics.precision(counts), "recall": metrics.recall(counts), "f1": metrics.f1(counts)}
    scores["precision"] = np.where(counts.predicted > 0, scores["precision"], np.nan)
    values = {
        "model": named(aligned.models, np.repeat(np.arange(len(aligned.models)), len(classes))),
        "class": named(classes, np.tile(counts.code, len(aligned.models))),
        "support": counts.support.ravel(),
        "predicted": counts.predicted.ravel(),
    }
    tables = {"classes": build_table(schemas.CLASSES, values | {name: each.ravel() for name, each in scores.items()})}
    if contrasts:
        tables["class_pairs"] = _class_pairs(plan, pairing, contrasts, scores["f1"])
        tables["confusions"] = _confusions(plan, pairing)
        tables["label_shift"] = _label_shift(plan, pairing.focus, contrasts)
    return tables


def class_counts(plan: ComparisonPlan) -> ClassCounts:
    """Models × classes."""
    size = len(plan.aligned.index.classes)
    rows = []
    for series in plan.aligned.first_runs:
        cells, members = series.confusions()
        truth, predicted = np.divmod(cells, size + 1)
        sums = ((truth, members * (truth == predicted)), (predicted, members), (truth, members))
        rows.append([np.bincount(code, weight, size + 1)[:size] for code, weight in sums])
    return ClassCounts(np.arange(size), *floats(rows).transpose(1, 0, 2))


def _adjusted(plan: ComparisonPlan, pvalues: Floats) -> Floats:
    chosen = plan.settings.adjust
    return adjust_pvalues(pvalues, "holm" if chosen is None or chosen == "romano-wolf" else chosen)


def _class_pairs(plan: ComparisonPlan, pairing: Pairing, contrasts: Sequence[CacheEntry], f1: Floats) -> pl.DataFrame:
    classes, focus = plan.aligned.index.classes, pairing.focus
    own, other = (np.stack([entry.array(name) for entry in contrasts]) for name in ("only_own", "only_other"))
    in_order = (focus.a == pairing.candidates)[:, None]
    only_a, only_b = np.where(in_order, own, other).ravel(), np.where(in_order, other, own).ravel()
    if plan.subsets.clusters is None:
        tests = mcnemar(only_a, only_b, plan.settings.test)
    else:
        tests = obuchowski(
            only_a - only_b, np.concatenate([entry.array("squares") for entry in contrasts]), plan.subsets.groups
        )
    pairs, adjusted = (
        Pairs(np.repeat(focus.a, len(classes)), np.repeat(focus.b, len(classes))),
        _adjusted(plan, tests.pvalue),
    )
    winners = decide(pairs, only_a - only_b, adjusted, plan.settings.alpha)
    values = {
        "class": named(classes, np.tile(np.arange(len(classes)), len(focus))),
        "only_a_correct": only_a,
        "only_b_correct": only_b,
        "f1_a": f1[focus.a].ravel(),
        "f1_b": f1[focus.b].ravel(),
    }
    return build_table(
        schemas.CLASS_PAIRS, values | vars(tests) | verdict_columns(plan.aligned.models, pairs, adjusted, winners)
    )


def _confusions(plan: ComparisonPlan, pairing: Pairing) -> pl.DataFrame:
    classes, runs, rows = plan.aligned.index.classes, plan.aligned.first_runs, []
    width = len(classes) + 1
    for pair in zip(pairing.candidates, pairing.references, strict=True):
        (own_cells, own), (other_cells, other) = (runs[model].confusions() for model in pair)
        weights = np.concatenate([own, 0 * other]), np.concatenate([0 * own, other])
        cells, (count, before) = sum_by_key(np.concatenate([own_cells, other_cells]), width**2, *weights)
        truth, predicted = np.divmod(cells, width)
        change = np.where(truth == predicted, 0, count - before).astype(np.int32)
        order = np.argsort(-change, kind="stable")
        grew, shrank = order[:CONFUSIONS_KEPT], order[-CONFUSIONS_KEPT:]
        kept = np.concatenate([grew[change[grew] > 0], shrank[change[shrank] < 0]])
        rows.append(
            np.column_stack(
                [np.tile(pair, (len(kept), 1)), *(each[kept] for each in (truth, predicted, count, before))]
            )
        )
    model, baseline, truth, predicted, count, before = np.concatenate(rows).astype(np.int64).T
    values = {
        "model": named(plan.aligned.models, model),
        "baseline": named(plan.aligned.models, baseline),
        "label": named(classes, truth),
        "prediction": named(classes, predicted),  # the code after the classes is no valid answer, and so null
        "count": count,
        "baseline_count": before,
        "change": count - before,
    }
    return build_table(schemas.CONFUSIONS, values)


def _label_shift(plan: ComparisonPlan, focus: Pairs, contrasts: Sequence[CacheEntry]) -> pl.DataFrame:
    values = {
        name: floats([entry.facts["shift"].get(name) for entry in contrasts])
        for name in ("statistic", "df", "pvalue", "log10_pvalue")
    }
    names = {"model_a": named(plan.aligned.models, focus.a), "model_b": named(plan.aligned.models, focus.b)}
    return build_table(schemas.LABEL_SHIFT, names | values | {"pvalue_adjusted": _adjusted(plan, values["pvalue"])})
