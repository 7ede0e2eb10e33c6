"""Warnings for where a stated error rate is not to be relied on. `doubts.py` has those that concern one metric."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from discordant.configs.words import about, joined
from discordant.tasks.decide.pairing import Pairing
from discordant.tasks.measure.plan import ComparisonPlan


def find_warnings(plan: ComparisonPlan, pairing: Pairing, tables: Mapping[str, pl.DataFrame]) -> list[str]:
    """Return the warnings that concern the comparison as a whole."""
    return [
        *_single_runs(plan),
        *_bootstrap(plan, tables),
        *adjustment_warning(plan.testing.adjust, _largest_family(plan, pairing)),
        *_few_resamples(plan, pairing),
        *_seed(tables),
        *_undefined(plan, tables),
    ]


def adjustment_warning(adjust: str | None, tests: int) -> Iterator[str]:
    """Warn of an adjustment that doesn't bound the chance of any false win in a family of `tests`."""
    if adjust in ("none", "bh", "by") and tests > 1:
        what = "No adjustment was made" if adjust == "none" else "This adjustment limits only the share of false wins"
        yield f"{what}, so some wins may be chance, and the rank ranges don't hold jointly."


def _single_runs(plan: ComparisonPlan) -> Iterator[str]:
    single = [model for model, places in plan.aligned.runs.items() if len(places) == 1]
    if plan.reading.run_column and single:
        yield (
            f"With a single run of {joined(single)}, the noise between runs there is unknown, and no verdict covers it."
        )


def _slice_names(rows: pl.DataFrame) -> list[str]:
    return [f"{by} is {name}" for by, name in rows.select("slice_by", "slice").unique(maintain_order=True).rows()]


def _bootstrap(plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    if plan.testing.interval != "bootstrap":
        return
    values = {"leaderboard": "estimate", "slice_metrics": "estimate", "pairs": "difference", "slices": "difference"}
    missed: set[str] = set()
    for table in values.keys() & tables.keys():
        within = pl.col(values[table]).is_between(pl.col("ci_low") - 1e-7, pl.col("ci_high") + 1e-7)
        missed.update(tables[table].filter(~within)["metric"])
    if missed:
        yield (
            f"Some bootstrap intervals of {joined(sorted(missed))} miss their own estimate. Leave out --interval "
            "bootstrap."
        )


def _largest_family(plan: ComparisonPlan, pairing: Pairing) -> int:
    """Return the size of the larger of a metric's two families: its pairs, and its focus pairs over all slices."""
    slices = len(plan.subsets) - 1
    return max(len(pairing.tested), slices * pairing.could_be_tested(pairing.focus))


def _few_resamples(plan: ComparisonPlan, pairing: Pairing) -> Iterator[str]:
    """Warn if no pair could win.

    A resampled p-value is at least 1 / (resamples + 1), and the adjustment multiplies that.
    """
    settings, size = plan.testing, _largest_family(plan, pairing)
    multiplier = 1.0
    if settings.adjust in ("holm", "bonferroni"):
        multiplier = size
    elif settings.adjust in (None, "romano-wolf") and len(plan.subsets) > 1:
        multiplier = pairing.could_be_tested(pairing.focus) / max(len(pairing.focus), 1)
    needed = int(np.ceil(multiplier / settings.alpha)) - 1
    resampled = [metric.title for metric in plan.metrics if plan.needs_wild_bootstrap(metric)]
    if resampled and size and settings.resamples < needed:
        other_way = "" if settings.adjust is None else ", or leave out --adjust"
        yield (
            f"With {settings.resamples:,} resamples and a family of {size:,}, no p-value of {joined(resampled)} can "
            f"be small enough to count. Use --resamples {needed} or more{other_way}."
        )


def _seed(tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    close = [
        row
        for name in ("pairs", "slices")
        if name in tables
        for row in tables[name].filter("seed_sensitive").to_dicts()
    ]
    if close:
        row = min(close, key=lambda row: row["resamples_needed"] or np.inf)
        where = f" in the slice {row['slice']}" if "slice" in row else ""
        needed = row["resamples_needed"]
        remedy = (
            f"About {about(needed)} resamples would settle it"
            if needed and needed <= 1_000_000
            else "It is too close to α for more resamples to settle"
        )
        more = f" The same goes for {len(close) - 1:,} more; see the column seed_sensitive." if len(close) > 1 else ""
        yield (
            f"The verdict on {row['model_a']} against {row['model_b']} in {row['metric']}{where} could change with "
            f"another --seed. {remedy}.{more}"
        )
    if "gate" in tables and len(gate := tables["gate"].filter("seed_sensitive")):
        yield (
            f"The gate's verdict on {joined(gate['model'].unique().sort().to_list())} could change with another "
            "--seed. --no-grouping would settle it."
        )


def _undefined(plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    for metric in plan.metrics:
        undefined = (pl.col("metric") == metric.name) & pl.col("estimate").is_null()
        within = " in some task" if plan.subsets.tasks else ""
        if models := tables["leaderboard"].filter(undefined)["model"].to_list():
            yield f"{metric.name} is undefined for {joined(models)}, because {metric.why_undefined}{within}."
        elif "slice_metrics" in tables and len(rows := tables["slice_metrics"].filter(undefined)):
            slices = joined(_slice_names(rows))
            yield f"{metric.name} is undefined where {slices}, because there {metric.why_undefined}{within}."
