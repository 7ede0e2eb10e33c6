"""A leaderboard and its every pair, packed for the page's script to look up.

300 models have 44,850 pairs on each metric and benchmark. So numbers are kept as whole multiples of their last printed
digit, and each column as its steps from row to row, which compress to a few bytes a pair. The rare pair
whose numbers are too large or too small for that, or differ in their digits, is written out.
"""

import gzip
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from discordant.configs.words import LARGE, SMALL
from discordant.tasks.report.document import Block, Board, printable
from discordant.tasks.report.phrases import pvalue
from discordant.tasks.report.relations import direction, needs_explaining, outcome
from discordant.tasks.report.views import AnyRanking, MetricView
from discordant.tasks.results.ranking import Row, swapped

INTERVALS = ("ci", "simultaneous")
COUNTS = ("both_correct", "only_a_correct", "only_b_correct", "both_wrong")
NEEDED = (
    *("model_a", "model_b", "difference", "pvalue_adjusted", "winner", "exceeds_margin", *COUNTS),
    *(f"{kind}_{end}" for kind in INTERVALS for end in ("low", "high")),
)
COLUMNS = (
    *("key", "pvalue", "outcome", "decimals", "has_difference", "difference"),
    *(name for kind in INTERVALS for name in (f"has_{kind}", f"{kind}_below", f"{kind}_above")),
    *("counted", "both_right", "right_a", "right_b"),
)
NO_GAP = [0] * (3 + 3 * len(INTERVALS))


def board(
    view: AnyRanking,
    metric: MetricView,
    blocks: Iterable[Block],
    benchmark: str = "",
    counts_note: str = "",
    slices: Mapping[str, Any] | None = None,
) -> Board:
    """Return a leaderboard with what the script needs to compare any two of its models."""
    models = [printable(model) for model in metric.by_model]
    pair = models[:2]
    if view.focus and not benchmark:  # the verdict's pair, in the verdict's order
        pair = [printable(model) for model in view.focus[0][:: 1 if view.baselines else -1]]
    facts = {
        "benchmark": benchmark,
        "metric": metric.name,
        "title": printable(metric.title),
        "unit": metric.units.in_unit,
        "intervalTitle": view.interval,
        "pTitle": view.p_title,
        "direction": printable(direction(metric)),
        "scope": printable(view.scope(metric, benchmark)),
        "sign": metric.sign,
        "slices": slices,  # each model's figures, for a pair that wasn't tested on them
        "countsNote": counts_note,  # below a pair's 2×2 table
        "models": models,
        "pair": pair,
    }
    return Board(list(blocks), json.dumps(facts), _pack_pairs(metric))


def _pack_pairs(metric: MetricView) -> bytes:
    places = {model: place for place, model in enumerate(metric.by_model)}
    pvalues: dict[str, int] = {}
    codes: dict[str, int] = {}
    outcomes: list[list[str]] = []  # as said of `a`, and of `b`
    rows, written = [], {}
    for pair in metric.pairs.select(name for name in NEEDED if name in metric.pairs).iter_rows(named=True):
        row = pair if places[pair["model_a"]] < places[pair["model_b"]] else swapped(pair)
        words = outcome(metric, row)
        if words not in codes:
            codes[words] = len(outcomes)
            outcomes.append([words, outcome(metric, swapped(row))])
        key = places[row["model_a"]] * len(places) + places[row["model_b"]]
        p_code = pvalues.setdefault(pvalue(row["pvalue_adjusted"]), len(pvalues))
        gap = _gap(metric, row)
        if gap is None:
            written[key] = [_texts(metric, row), _texts(metric, swapped(row))]
        rows.append([key, p_code, codes[words], *(gap or NO_GAP), *_counts(row)])
    table = np.array(sorted(rows), np.int64).reshape(len(rows), len(COLUMNS))
    steps = dict(zip(COLUMNS, np.diff(table, axis=0, prepend=0).T.tolist(), strict=True))
    parts = {"steps": steps, "pvalues": list(pvalues), "outcomes": outcomes, "written": written}
    packed = json.dumps(parts, separators=(",", ":"))
    return gzip.compress(packed.encode(), compresslevel=6, mtime=0)


def _limits(row: Row) -> dict[str, tuple[float, float]]:
    """Return the intervals that the page shows."""
    kinds = INTERVALS if needs_explaining(row) else INTERVALS[:1]
    limits = {kind: (row.get(f"{kind}_low"), row.get(f"{kind}_high")) for kind in kinds}
    known = {kind: (low, high) for kind, (low, high) in limits.items() if low is not None and high is not None}
    return {kind: (low, high) for kind, (low, high) in known.items() if math.isfinite(high - low)}


def _texts(metric: MetricView, row: Row) -> dict[str, str]:
    texts = {kind: metric.units.gap_range(*limits) for kind, limits in _limits(row).items()}
    return texts | {"difference": metric.units.gap(row["difference"], row["ci_low"], row["ci_high"])}


def _gap(metric: MetricView, row: Row) -> list[int] | None:
    """Return a pair's fields from `decimals` to the last interval, if the script's numbers hold them exactly."""
    if row["difference"] is None:
        return NO_GAP
    known = _limits(row)
    low, high = known.get("ci", (row["difference"], row["difference"]))
    decimals, *others = {metric.units.decimals(value, high - low) for value in (low, row["difference"], high)}
    largest = max(abs(value) for limits in [(low, high), *known.values()] for value in (*limits, row["difference"]))
    if others or decimals > -math.log10(SMALL) or largest * metric.units.scale * 10 ** max(decimals, 0) >= LARGE:
        return None
    step = metric.units.scale * 10**decimals
    difference = round(row["difference"] * step)
    packed = [decimals, 1, difference]
    for kind in INTERVALS:
        if kind in known:
            packed += [1, difference - round(known[kind][0] * step), round(known[kind][1] * step) - difference]
        else:
            packed += [0, 0, 0]
    return packed


def _counts(row: Row) -> list[int]:
    """Return the 2×2 table by its margins, which repeat from pair to pair."""
    both, only_a, only_b, neither = (row[name] for name in COUNTS)
    if both is None:
        return [0, 0, 0, 0]
    return [both + only_a + only_b + neither, both, both + only_a, both + only_b]
