"""Each two raters on the items that both rated: kappa, the confusion table, its margins and their shift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.adjust import adjust_pvalues
from discordant.stats.agreement.kappa import POWERS, KappaResult, disagreement_weights, kappa_of_cells
from discordant.stats.agreement.marginal import clustered_marginal_shift, marginal_shift
from discordant.stats.agreement.rater_pairs import partners
from discordant.stats.arrays import Array, Ints, sum_by_key
from discordant.stats.tails import normal_quantile, student_quantile
from discordant.tasks.agreement import schemas
from discordant.tasks.agreement.panel import Panel
from discordant.tasks.results.schemas import Schema, build_table, named

NO_SPREAD = 1e-12  # a standard error or a width below this is rounding, and no measure of anything

Pair = dict[str, Any]  # a pair's values by their columns, and its confusion table under `cells`


def measure_pairs(panel: Panel, first: int) -> list[Pair]:
    """The pairs of one rater with those after it."""
    return [_measure(panel, first, second, shared) for second, shared in partners(panel.codes, first)]


def _measure(panel: Panel, first: int, second: int, shared: Ints | slice) -> Pair:
    classes, confidence = len(panel.classes), 1 - panel.settings.alpha
    a, b = panel.codes[first][shared], panel.codes[second][shared]
    keys = a.astype(np.int64) * classes + b
    cell, count = _count(keys, classes**2)
    cells = (*np.divmod(cell, classes), count)
    if panel.clusters:
        cell, in_cluster = _count(panel.group[shared].astype(np.int64) * classes**2 + keys, panel.groups * classes**2)
        cluster, cell = np.divmod(cell, classes**2)
        split, shift = (
            (*np.divmod(cell, classes), in_cluster),
            clustered_marginal_shift(a, b, panel.group[shared], classes),
        )
        quantile = float(student_quantile(confidence, len(np.unique(cluster)) - 1))
    else:
        cluster, split, shift, quantile = None, cells, marginal_shift(*cells, classes), normal_quantile(confidence)

    plain = kappa_of_cells(*split, confidence, None, cluster)
    pair = {"rater_a": panel.raters[first], "rater_b": panel.raters[second], "n": len(a), "cells": cells}
    pair |= {"agreement": plain.agreement, "note": _note(plain), **vars(shift), **_kappa_columns(plain, quantile)}
    if panel.weights:
        weighted = kappa_of_cells(*split, confidence, disagreement_weights(classes, POWERS[panel.weights]), cluster)
        pair |= {f"weighted_{name}": value for name, value in _kappa_columns(weighted, quantile).items()}
        pair["note"] = pair["note"] or _note(weighted)
    return pair


def _count(keys: Ints, size: int) -> tuple[Ints, Array]:
    distinct, (count,) = sum_by_key(keys, size, None)
    return distinct, count


def _kappa_columns(result: KappaResult, quantile: float) -> dict[str, float | None]:
    kappa, error = result.kappa, result.standard_error
    if kappa is None or error is None or error < NO_SPREAD:
        return {"kappa": kappa}
    low, high = max(kappa - quantile * error, -1.0), min(kappa + quantile * error, 1.0)
    return {"kappa": kappa, "standard_error": error, "ci_low": low, "ci_high": high}


def _note(result: KappaResult) -> str | None:
    if result.standard_error is None or result.standard_error >= NO_SPREAD:
        return result.reason
    return (
        "no interval, as they never disagree" if result.agreement == 1 else "no interval, as the labels vary too little"
    )


def pair_tables(panel: Panel, pairs: Sequence[Pair]) -> dict[str, pl.DataFrame]:
    def table(schema: Schema, **more: Any) -> pl.DataFrame:
        return build_table(schema, {name: [pair.get(name) for pair in pairs] for name in schema} | more)

    adjusted = adjust_pvalues([pair["pvalue"] for pair in pairs])
    summary = table(schemas.RATER_PAIRS)
    number = np.repeat(np.arange(len(pairs)), [len(pair["cells"][2]) for pair in pairs])
    first, second, count = (np.concatenate([number[:0], *(pair["cells"][part] for pair in pairs)]) for part in range(3))

    classes = len(panel.classes)
    sides = np.concatenate([number * classes + first, number * classes + second])
    keys, margins = sum_by_key(sides, len(pairs) * classes, np.append(count, 0 * count), np.append(0 * count, count))

    def raters(rows: Ints) -> dict[str, pl.Series]:
        return {name: summary[name].gather(rows) for name in schemas.RATER_PAIR}

    labels = {"label_a": named(panel.classes, first), "label_b": named(panel.classes, second), "count": count}
    counts = {"class": named(panel.classes, keys % classes), "count_a": margins[0], "count_b": margins[1]}
    return {
        "rater_pairs": summary,
        "rater_confusions": build_table(schemas.RATER_CONFUSIONS, raters(number) | labels),
        "rater_margins": build_table(schemas.RATER_MARGINS, raters(keys // classes) | counts),
        "rater_shift": table(
            schemas.RATER_SHIFT, pvalue_adjusted=adjusted, significant=adjusted < panel.settings.alpha
        ),
    }
