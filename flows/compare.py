"""The compare pipeline: from prediction files to a ranked, tested result."""

from collections.abc import Mapping, Sequence
from functools import partial

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.flows.loading import Inputs, load_models, settle_missing
from discordant.flows.runner import Runner
from discordant.tasks.align.costs import read_costs
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.subsets import build_subsets
from discordant.tasks.compare.aggregates import Aggregates, model_estimates
from discordant.tasks.compare.choices import check_settings, choose_baselines, slice_columns
from discordant.tasks.compare.conclude import conclude
from discordant.tasks.compare.count import PairCounts, count_shard, plan_shards
from discordant.tasks.compare.explain.contrast import contrast_pair
from discordant.tasks.compare.pairing import plan_pairs
from discordant.tasks.compare.plan import ComparisonPlan, plan_comparison
from discordant.tasks.compare.resample import find_draws, keep_draws, plan_jobs, resample
from discordant.tasks.compare.summarise import summarise
from discordant.tasks.compare.test import compare_on_metric
from discordant.tasks.io.cache import Cache, CacheEntry
from discordant.tasks.results.result import Comparison


def run_comparison(settings: CompareSettings, inputs: Inputs, runner: Runner, cache: Cache) -> Comparison:
    check_settings(settings)
    aligned = settle_missing(settings, load_models(settings, inputs, runner, cache), runner, cache)
    if len(aligned.models) < 2:
        raise InputError(
            f"there is only one model, {aligned.models[0]}, and nothing to compare it with.",
            "Give a file for each model, or name the column that tells them apart with --model-column.",
        )
    result = analyse(settings, inputs, aligned, choose_baselines(settings.baseline, aligned.models), runner, cache)
    if settings.out is not None:
        result.write(settings.out)
    cache.prune(settings.work_limit_gb)
    return result


def analyse(
    settings: CompareSettings,
    inputs: Inputs,
    aligned: AlignedModels,
    baselines: Mapping[str, str],
    runner: Runner,
    cache: Cache,
) -> Comparison:
    models, costs = aligned.models, read_costs(cache, inputs.costs, settings, aligned) if inputs.costs else None
    subsets = runner.call(
        "group",
        partial(
            build_subsets, cache, aligned.index, settings, slice_columns(settings), settings.bins, settings.average_over
        ),
    )
    plan = plan_comparison(settings, aligned, subsets, costs, baselines)

    summaries = runner.map(
        "summarise", partial(summarise, cache, plan), aligned.series, lambda series: series.model_table.model
    )
    estimates = model_estimates(plan, summaries)
    shards = runner.map(
        "count", partial(count_shard, cache, plan, estimates), plan_shards(plan), lambda rows: f"from row {rows.start}"
    )
    aggregates = Aggregates(plan, summaries, _resample(plan, summaries, runner, cache), PairCounts.merge(shards))

    pairing = plan_pairs(models, plan.metrics[0].sign * estimates[:, 0, 0], baselines, settings.pairs == "all")
    tested_metrics = runner.map("infer", partial(compare_on_metric, aggregates, pairing), plan.names)
    focus = list(zip(pairing.candidates.tolist(), pairing.references.tolist(), strict=True)) if settings.explain else []
    contrasts = runner.map("explain", partial(contrast_pair, cache, plan), focus, lambda pair: models[pair[0]])
    return runner.call("conclude", partial(conclude, aggregates, pairing, tested_metrics, contrasts))


def _resample(plan: ComparisonPlan, summaries: Sequence[CacheEntry], runner: Runner, cache: Cache) -> list[CacheEntry]:
    """Each model's resamples. Only the models that have none from an earlier run are worked on."""
    distinct = {summary.key: summary for summary in summaries}
    draws = {key: found for key, summary in distinct.items() if (found := find_draws(cache, plan, summary))}
    batches = plan_jobs(plan, [summary for key, summary in distinct.items() if key not in draws])
    chunks = iter(runner.map("resample", partial(resample, cache, plan), [job for jobs in batches for job in jobs]))
    for jobs in batches:
        kept = keep_draws(cache, plan, jobs, [next(chunks) for _ in jobs])
        draws |= {summary.key: entry for summary, entry in zip(jobs[0].summaries, kept, strict=True)}
    return [draws[summary.key] for summary in summaries]
