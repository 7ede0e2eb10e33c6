"""Warnings for where a stated error rate is not to be relied on. `doubts.py` has those that concern one metric."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.stats.paired.jackknife import FEWEST_DF
from discordant.stats.paired.spread import even_count
from discordant.tasks.align.subsets import Subset
from discordant.tasks.compare.doubts import slice_name
from discordant.tasks.compare.pairing import Pairing
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.report.phrases import about, joined

FEW_CLUSTERS = 30
FEW_RUNS = 5


def find_warnings(plan: ComparisonPlan, pairing: Pairing, tables: Mapping[str, pl.DataFrame]) -> list[str]:
    return [
        *_clusters(plan),
        *_runs(plan),
        *_weights(plan),
        *_few_disagreements(plan, pairing, tables["pairs"]),
        *_few_disagreements_in_slices(plan, tables),
        *_bootstrap(plan, tables),
        *adjustment_warning(plan.settings.adjust, _largest_family(plan, pairing)),
        *_few_resamples(plan, pairing),
        *_seed(tables),
        *_undefined(plan, tables),
    ]


def adjustment_warning(adjust: str | None, tests: int) -> Iterator[str]:
    """For an adjustment that doesn't bound the chance of any false win in a family of `tests`."""
    if adjust in ("none", "bh", "by") and tests > 1:
        what = "No adjustment was made" if adjust == "none" else "This adjustment limits only the share of false wins"
        yield f"{what}, so some wins may be chance, and the rank ranges don't hold jointly."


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
    if thin := [subset for subset in plan.subsets[1:] if even_count(subset.sizes) < FEW_CLUSTERS]:
        yield (
            f"Where {joined(list(map(slice_name, thin)), word='or')}, there are fewer than {FEW_CLUSTERS} clusters, or "
            f"a few dominate, {risk} there."
        )
    whole = plan.subsets[0]
    if whole.strata > 1 and even_count(whole.sizes) >= FEW_CLUSTERS:
        counts = [even_count(whole.stratum(part).sizes) for part in range(whole.strata)]
        # Many small tasks add up to enough clusters. One small task among large ones has most of the variance.
        if even_count(whole.shares**2) < FEW_CLUSTERS and min(counts) < FEW_CLUSTERS:
            task = joined([plan.subsets.tasks[int(np.argmin(counts))]])
            yield f"The task {task} spans fewer than {FEW_CLUSTERS} clusters, or is dominated by a few, {risk}."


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
    if not plan.reader.weighted:
        return
    thin = [subset for subset in plan.subsets if _weights_dominate(subset)]
    if thin:
        first, others = thin[0], [slice_name(subset) for subset in thin[1:]]
        unit = "clusters" if plan.subsets.clusters else "samples"
        where = f" where {slice_name(first)}" if first.number else ""
        more = f" The same goes where {joined(others, word='or')}." if others else ""
        yield (
            f"A few weights dominate{where}: the largest is {first.shares.max():.0%} of the total, and the "
            f"{first.units:,} {unit} count for about {even_count(first.shares):,.0f} of equal weight. The intervals "
            f"are widened for that, but remain rough.{more}"
        )


def _weights_dominate(subset: Subset) -> bool:
    """Whether the estimate rests on few units, or its variance on a handful, though without weights neither would."""
    shares, sizes = subset.shares, subset.sizes
    if subset.strata > 1:  # the share that each group would have without weights
        sizes = np.zeros(len(shares))
        for part, weight in enumerate(subset.stratum_weights):
            stratum = subset.stratum(part)
            sizes[np.searchsorted(subset.groups, stratum.groups)] += weight * stratum.sizes / stratum.sizes.sum()
    few = even_count(shares) < min(FEW_CLUSTERS, even_count(sizes) / 2)
    return few or even_count(shares**2) < min(FEWEST_DF, even_count(sizes**2) / 2)


def _few_disagreements(plan: ComparisonPlan, pairing: Pairing, pairs: pl.DataFrame) -> Iterator[str]:
    few = dict.fromkeys(pairs.filter("few_disagreements").select("model_a", "model_b").iter_rows())
    if not few:
        return
    models = plan.aligned.models
    focus = {(models[a], models[b]) for a, b in zip(pairing.focus.a, pairing.focus.b, strict=True)}
    first, second = next((pair for pair in few if pair in focus), next(iter(few)))
    more = ""
    if len(few) == 2:
        more = ", as does one other pair"
    elif len(few) > 2:
        more = f", as do {len(few) - 1:,} other pairs"
    metrics = pairs.filter("few_disagreements", model_a=first, model_b=second)["metric"]
    yield (
        f"{_on(plan, metrics)}{first} and {second} fare differently on fewer than {FEW_DISAGREEMENTS} "
        f"{_units(plan)}{more}. That is little evidence either way."
    )


def _few_disagreements_in_slices(plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    if "slices" in tables and len(few := tables["slices"].filter("few_disagreements")):
        yield (
            f"{_on(plan, few['metric'])}Two models differ on fewer than {FEW_DISAGREEMENTS} {_units(plan)} where "
            f"{joined(_slice_names(few), word='or')}. That is little evidence either way."
        )


def _on(plan: ComparisonPlan, names: pl.Series) -> str:
    """Opens a warning that holds for only some of the metrics."""
    titles = [metric.title for metric in plan.metrics if metric.name in names]
    return f"On {joined(titles)}: " if len(titles) < len(plan.metrics) else ""


def _units(plan: ComparisonPlan) -> str:
    return "clusters" if plan.subsets.clusters else "samples"


def _slice_names(rows: pl.DataFrame) -> list[str]:
    return [f"{by} is {name}" for by, name in rows.select("slice_by", "slice").unique(maintain_order=True).rows()]


def _bootstrap(plan: ComparisonPlan, tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    if plan.settings.interval != "bootstrap":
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
    """Of one metric's two: its pairs, and its focus pairs over all slices."""
    slices = len(plan.subsets) - 1
    return max(len(pairing.tested), slices * pairing.could_be_tested(pairing.focus))


def _few_resamples(plan: ComparisonPlan, pairing: Pairing) -> Iterator[str]:
    """A resampled p-value is at least 1 / (resamples + 1), and the adjustment multiplies that."""
    settings, size = plan.settings, _largest_family(plan, pairing)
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
            slices = joined(_slice_names(rows))
            yield f"{metric.name} is undefined where {slices}, because there {metric.undefined_when}{within}."
