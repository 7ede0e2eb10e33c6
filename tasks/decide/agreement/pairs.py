"""Each two raters on the items that both rated: kappa, the confusion table, its margins and their shift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.adjust import adjust_pvalues
from discordant.stats.agreement.kappa import POWERS, KappaResult, disagreement_weights, kappa_of_cells
from discordant.stats.agreement.marginal import clustered_marginal_shift, marginal_shift
from discordant.stats.agreement.rater_pairs import partners
from discordant.stats.arrays import Array, Floats, Ints, sum_by_key
from discordant.stats.tails import normal_quantile, student_quantile
from discordant.tasks.decide.agreement.panel import Panel
from discordant.tasks.results import agreement_schemas as schemas
from discordant.tasks.results.schemas import build_table, named, rows_table

NO_SPREAD = 1e-12  # a standard error or a width below this is rounding, and no measure of anything


@dataclass(frozen=True)
class PairCells:
    """The cells of a confusion table that aren't empty: each rater's class, and how many items have those two."""

    first: Ints
    second: Ints
    count: Array
    cluster: Ints | None = None  # if each cluster has cells of its own


@dataclass(frozen=True)
class Pair:
    row: dict[str, Any]  # its columns of `rater_pairs` and `rater_shift`
    cells: PairCells


def measure_pairs(panel: Panel, first: int) -> list[Pair]:
    """Return the pairs of one rater with those after it."""
    return [_measure(panel, first, second, shared) for second, shared in partners(panel.codes, first)]


def _measure(panel: Panel, first: int, second: int, shared: Ints | slice) -> Pair:
    classes, confidence = len(panel.classes), 1 - panel.settings.alpha
    a, b = panel.codes[first][shared], panel.codes[second][shared]
    cells = for_kappa = _count_cells(a, b, classes)
    if panel.clusters:
        for_kappa = _count_cells(a, b, classes, panel.group[shared], panel.groups)
        shift = clustered_marginal_shift(a, b, panel.group[shared], classes)
    else:
        shift = marginal_shift(cells.first, cells.second, cells.count, classes)
    plain = _kappa(for_kappa, confidence, distances=None)
    row = {"rater_a": panel.raters[first], "rater_b": panel.raters[second], "n": len(a), "note": plain.reason}
    row |= vars(plain) | vars(shift)
    if panel.weights:
        weighted = _kappa(for_kappa, confidence, disagreement_weights(classes, POWERS[panel.weights]))
        row |= {f"weighted_{name}": value for name, value in vars(weighted).items()}
        row["note"] = plain.reason or weighted.reason
    return Pair(row, cells)


def _count_cells(a: Ints, b: Ints, classes: int, cluster: Ints | None = None, clusters: int = 1) -> PairCells:
    keys = a.astype(np.int64) * classes + b
    if cluster is not None:
        keys += cluster.astype(np.int64) * classes**2
    key, (count,) = sum_by_key(keys, clusters * classes**2, None)
    return PairCells(key // classes % classes, key % classes, count, None if cluster is None else key // classes**2)


def _kappa(cells: PairCells, confidence: float, distances: Floats | None) -> KappaResult:
    """Return a pair's kappa, with Student's interval for clusters, and with none where the standard error is zero."""
    result = kappa_of_cells(cells.first, cells.second, cells.count, confidence, distances, cells.cluster)
    kappa, error = result.kappa, result.standard_error
    if kappa is None or error is None:
        return result
    if error < NO_SPREAD:
        cause = "they never disagree" if result.agreement == 1 else "the labels vary too little"
        return replace(result, standard_error=None, ci_low=None, ci_high=None, reason=f"no interval, as {cause}")
    if cells.cluster is None:
        quantile = normal_quantile(confidence)
    else:
        quantile = float(student_quantile(confidence, len(np.unique(cells.cluster)) - 1))
    return replace(result, ci_low=max(kappa - quantile * error, -1.0), ci_high=min(kappa + quantile * error, 1.0))


def pair_tables(panel: Panel, pairs: Sequence[Pair]) -> dict[str, pl.DataFrame]:
    """Return the tables about pairs of raters."""
    rows = [pair.row for pair in pairs]
    kappas, shifts = rows_table(schemas.RATER_PAIRS, rows), rows_table(schemas.RATER_SHIFT, rows)
    adjusted = significance_columns(adjust_pvalues([row["pvalue"] for row in rows]), panel.settings.alpha)
    return {
        "rater_pairs": kappas,
        **_count_tables(kappas.select("rater_a", "rater_b"), [pair.cells for pair in pairs], panel.classes),
        "rater_shift": build_table(schemas.RATER_SHIFT, shifts.to_dict() | adjusted),
    }


def _count_tables(raters: pl.DataFrame, tables: Sequence[PairCells], classes: list[str]) -> dict[str, pl.DataFrame]:
    """Return all pairs' confusion tables, and their margins."""
    none = np.zeros(0, np.int64)  # there may be no pairs
    pair = np.repeat(np.arange(len(tables)), [len(cells.count) for cells in tables])
    first = np.concatenate([none, *(cells.first for cells in tables)])
    second = np.concatenate([none, *(cells.second for cells in tables)])
    count = np.concatenate([none, *(cells.count for cells in tables)])
    confusions = {"label_a": named(classes, first), "label_b": named(classes, second), "count": count}

    # Each cell counts twice: for the first rater under its class, and for the second under its own.
    keys = np.concatenate([pair * len(classes) + first, pair * len(classes) + second])
    zeros = np.zeros_like(count)
    for_a, for_b = np.concatenate([count, zeros]), np.concatenate([zeros, count])
    key, (count_a, count_b) = sum_by_key(keys, len(tables) * len(classes), for_a, for_b)
    margins = {"class": named(classes, key % len(classes)), "count_a": count_a, "count_b": count_b}
    return {
        "rater_confusions": build_table(schemas.RATER_CONFUSIONS, raters[pair].to_dict() | confusions),
        "rater_margins": build_table(schemas.RATER_MARGINS, raters[key // len(classes)].to_dict() | margins),
    }


def significance_columns(adjusted: Floats, alpha: float) -> dict[str, Array]:
    """Return the columns `pvalue_adjusted` and `significant`."""
    return {"pvalue_adjusted": adjusted, "significant": adjusted <= alpha}
