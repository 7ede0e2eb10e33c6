"""Tables about classes: each model's scores on them, and the focus pairs' tests, confusions and shifts."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.stats import metrics
from discordant.stats.adjust import adjust_pvalues
from discordant.stats.arrays import Floats, floats, sum_by_key
from discordant.stats.mcnemar import mcnemar, obuchowski
from discordant.stats.sums import ClassCounts
from discordant.tasks import schemas
from discordant.tasks.infer.pairing import Pairing, Pairs
from discordant.tasks.infer.verdicts import decide, verdict_columns
from discordant.tasks.schemas import build_table, named
from discordant.tasks.study import Study
from discordant.tasks.work import Entry

CONFUSIONS_KEPT = 25  # that grew, and that shrank, per pair


def class_tables(study: Study, pairing: Pairing, contrasts: Sequence[Entry]) -> dict[str, pl.DataFrame]:
    lineup = study.lineup
    classes, counts = lineup.index.classes, class_counts(study)
    scores = {"precision": metrics.precision(counts), "recall": metrics.recall(counts), "f1": metrics.f1(counts)}
    scores["precision"] = np.where(counts.predicted > 0, scores["precision"], np.nan)
    values = {
        "model": named(lineup.models, np.repeat(np.arange(len(lineup.models)), len(classes))),
        "class": named(classes, np.tile(counts.code, len(lineup.models))),
        "support": counts.support.ravel(),
        "predicted": counts.predicted.ravel(),
    }
    tables = {"classes": build_table(schemas.CLASSES, values | {name: each.ravel() for name, each in scores.items()})}
    if contrasts:
        tables["class_pairs"] = _class_pairs(study, pairing, contrasts, scores["f1"])
        tables["confusions"] = _confusions(study, pairing)
        tables["label_shift"] = _label_shift(study, pairing.focus, contrasts)
    return tables


def class_counts(study: Study) -> ClassCounts:
    """Models × classes."""
    size = len(study.lineup.index.classes)
    rows = []
    for series in study.lineup.first_runs:
        cells, members = series.confusions()
        truth, predicted = np.divmod(cells, size + 1)
        sums = ((truth, members * (truth == predicted)), (predicted, members), (truth, members))
        rows.append([np.bincount(code, weight, size + 1)[:size] for code, weight in sums])
    return ClassCounts(np.arange(size), *floats(rows).transpose(1, 0, 2))


def _adjusted(study: Study, pvalues: Floats) -> Floats:
    chosen = study.settings.adjust
    return adjust_pvalues(pvalues, "holm" if chosen is None or chosen == "romano-wolf" else chosen)


def _class_pairs(study: Study, pairing: Pairing, contrasts: Sequence[Entry], f1: Floats) -> pl.DataFrame:
    classes, focus = study.lineup.index.classes, pairing.focus
    own, other = (np.stack([entry.array(name) for entry in contrasts]) for name in ("only_own", "only_other"))
    in_order = (focus.a == pairing.candidates)[:, None]
    only_a, only_b = np.where(in_order, own, other).ravel(), np.where(in_order, other, own).ravel()
    if study.scopes.clusters is None:
        tests = mcnemar(only_a, only_b, study.settings.test)
    else:
        tests = obuchowski(
            only_a - only_b, np.concatenate([entry.array("squares") for entry in contrasts]), study.scopes.groups
        )
    pairs, adjusted = (
        Pairs(np.repeat(focus.a, len(classes)), np.repeat(focus.b, len(classes))),
        _adjusted(study, tests.pvalue),
    )
    winners = decide(pairs, only_a - only_b, adjusted, study.settings.alpha)
    values = {
        "class": named(classes, np.tile(np.arange(len(classes)), len(focus))),
        "only_a_correct": only_a,
        "only_b_correct": only_b,
        "f1_a": f1[focus.a].ravel(),
        "f1_b": f1[focus.b].ravel(),
    }
    return build_table(
        schemas.CLASS_PAIRS, values | vars(tests) | verdict_columns(study.lineup.models, pairs, adjusted, winners)
    )


def _confusions(study: Study, pairing: Pairing) -> pl.DataFrame:
    classes, runs, rows = study.lineup.index.classes, study.lineup.first_runs, []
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
        "model": named(study.lineup.models, model),
        "baseline": named(study.lineup.models, baseline),
        "label": named(classes, truth),
        "prediction": named(classes, predicted),  # the code after the classes is no valid answer, and so null
        "count": count,
        "baseline_count": before,
        "change": count - before,
    }
    return build_table(schemas.CONFUSIONS, values)


def _label_shift(study: Study, focus: Pairs, contrasts: Sequence[Entry]) -> pl.DataFrame:
    values = {
        name: floats([entry.facts["shift"].get(name) for entry in contrasts])
        for name in ("statistic", "df", "pvalue", "log10_pvalue")
    }
    names = {"model_a": named(study.lineup.models, focus.a), "model_b": named(study.lineup.models, focus.b)}
    return build_table(schemas.LABEL_SHIFT, names | values | {"pvalue_adjusted": _adjusted(study, values["pvalue"])})
