"""Warnings for the situations in which a method's stated error rate is not to be relied on."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from discordant.configs.errors import counted, listed
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.tasks.compare.pairing import Pairing
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.report.phrases import about, joined

FEW_CLUSTERS = 30
FEW_RUNS = 5
RARE_CLASS = 20  # samples


def find_warnings(plan: ComparisonPlan, pairing: Pairing, tables: Mapping[str, pl.DataFrame]) -> list[str]:
    return [
        *_clusters(plan),
        *_runs(plan),
        *_weights(plan),
        *_few_disagreements(plan, pairing, tables["pairs"]),
        *_rare_classes(plan),
        *_bootstrap(plan, tables),
        *_adjustment(plan, tables),
        *_seed(tables),
        *_undefined(plan, tables),
    ]


def _clusters(plan: ComparisonPlan) -> Iterator[str]:
    clusters, risk = plan.subsets.clusters, "so intervals may be too narrow, and wins too many"
    if not clusters:
        return
    if clusters.count < FEW_CLUSTERS:
        yield (f"There are only {clusters.count} clusters. Below {FEW_CLUSTERS}, their spread is poorly known, {risk}.")
    elif clusters.even_count < FEW_CLUSTERS:
        yield (
            f"A few large clusters dominate: the largest has {clusters.largest_share:.0%} of the samples, and all "
            f"{clusters.count:,} count for about {clusters.even_count:.0f} of equal size, {risk}."
        )
    if thin := [subset.name for subset in plan.subsets[1:] if subset.units < FEW_CLUSTERS]:
        yield (
            f"{counted(len(thin), 'slice')} ({listed(thin, most=3)}) each span fewer than {FEW_CLUSTERS} clusters, "
            f"{risk} there."
        )


def _runs(plan: ComparisonPlan) -> Iterator[str]:
    single = [model for model, places in plan.aligned.runs.items() if len(places) == 1]
    if plan.settings.run_column and single:
        yield (
            f"With a single run of {joined(single)}, the noise between runs there is unknown, and no verdict covers it."
        )
    if few := [model for model, places in plan.aligned.runs.items() if 1 < len(places) < FEW_RUNS]:
        yield (
            f"With fewer than {FEW_RUNS} runs of {joined(few)}, the noise between runs is poorly known, so intervals "
            "may be a little too narrow."
        )


def _weights(plan: ComparisonPlan) -> Iterator[str]:
    weighting, samples = plan.aligned.index.weighting, plan.aligned.index.size
    if weighting and weighting.effective_samples < min(FEW_CLUSTERS, samples / 2):
        yield (
            f"A few weights dominate: the largest is {weighting.largest_share:.0%} of the total, and the {samples:,} "
            f"samples count for about {weighting.effective_samples:.0f} of equal weight, so intervals may be narrow."
        )


def _few_disagreements(plan: ComparisonPlan, pairing: Pairing, pairs: pl.DataFrame) -> Iterator[str]:
    models = plan.aligned.models
    focus = {(models[a], models[b]) for a, b in zip(pairing.focus.a, pairing.focus.b, strict=True)}
    few = dict.fromkeys(pairs.filter("few_disagreements").select("model_a", "model_b").iter_rows())
    if not few:
        return
    first = min(few, key=lambda pair: pair not in focus)
    more = (
        f", as do {counted(len(few) - 1, 'other pair')}"
        if len(few) > 2
        else (", as does one other pair" if len(few) == 2 else "")
    )
    yield (
        f"{first[0]} and {first[1]} fare differently on fewer than {FEW_DISAGREEMENTS} "
        f"{'clusters' if plan.subsets.clusters else 'samples'}{more}. That is little evidence either way."
    )


def _rare_classes(plan: ComparisonPlan) -> Iterator[str]:
    titles = [metric.title for metric in plan.metrics if metric.divides_by_class]
    if not titles:
        return
    index = plan.aligned.index
    rare = int(np.count_nonzero(index.support() < RARE_CLASS))
    if rare:
        remedy = (
            " Percentile intervals are unreliable then; the default ones do better."
            if plan.settings.interval == "bootstrap"
            else ""
        )
        yield (
            f"{rare:,} of the {counted(len(index.classes), 'class', 'classes')} {'has' if rare == 1 else 'have'} "
            f"fewer than {RARE_CLASS} samples. Estimates of {joined(titles, most=6)} then tend to run low, by up to a "
            f"few points, and their intervals describe a test set of this size only.{remedy}"
        )


def _bootstrap(plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    if plan.settings.interval != "bootstrap":
        return
    missed = [
        name
        for table, value in ((tables["leaderboard"], "estimate"), (tables["pairs"], "difference"))
        for name in table.filter(~pl.col(value).is_between(pl.col("ci_low") - 1e-7, pl.col("ci_high") + 1e-7))["metric"]
    ]
    if missed:
        yield (
            f"Some bootstrap intervals of {joined(sorted(set(missed)))} miss their own estimate. Leave out --interval "
            "bootstrap."
        )
    if tables["pairs"]["few_disagreements"].any():
        yield (
            "Where two models seldom disagree, bootstrap intervals are far too narrow. Leave out --interval bootstrap."
        )


def _adjustment(plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    settings = plan.settings
    size = max(len(tables[name]) for name in ("pairs", "slices") if name in tables) // len(plan.metrics)
    if settings.adjust in ("none", "bh", "by") and size > 1:
        what = (
            "No adjustment was made"
            if settings.adjust == "none"
            else "This adjustment limits only the share of false wins"
        )
        yield f"{what}, so some wins may be chance, and the rank ranges don't hold jointly."
    resampled = [metric.title for metric in plan.metrics if plan.needs_wild_bootstrap(metric)]
    needed = int(np.ceil((size if settings.adjust in ("holm", "bonferroni") else 1) / settings.alpha)) - 1
    if resampled and size and settings.resamples < needed:
        yield (
            f"With {settings.resamples:,} resamples and a family of {size:,}, no p-value of {joined(resampled)} can "
            f"be small enough to count. Use --resamples {needed} or more"
            + (", or leave out --adjust" if settings.adjust is not None else "")
            + "."
        )


def _seed(tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    close = [
        row
        for name in ("pairs", "slices")
        if name in tables
        for row in tables[name].filter("seed_sensitive").to_dicts()
    ]
    if close:
        row = min(close, key=lambda each: each["resamples_needed"] or np.inf)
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
            yield f"{metric.name} is undefined for {joined(models)}, because {metric.undefined_when}{within}."
        elif "slice_metrics" in tables and len(rows := tables["slice_metrics"].filter(undefined)):
            slices = [
                f"{by} is {name}" for by, name in rows.select("slice_by", "slice").unique(maintain_order=True).rows()
            ]
            yield f"{metric.name} is undefined where {joined(slices)}, because there {metric.undefined_when}{within}."
