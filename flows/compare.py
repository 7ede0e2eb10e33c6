"""The compare pipeline: from prediction files to a ranked, tested result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.flows.inputs import Inputs
from discordant.flows.loading import load_models, settle_missing
from discordant.flows.runner import Runner
from discordant.tasks.align.costs import read_costs
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.subsets import Averaging, build_subsets
from discordant.tasks.compare.aggregates import Aggregates, model_estimates
from discordant.tasks.compare.choices import check_settings, choose_baselines, choose_classes, slice_columns
from discordant.tasks.compare.conclude import Explained, conclude
from discordant.tasks.compare.count import add_shards, count_shard, plan_shards
from discordant.tasks.compare.explain.registry import choose_explainers
from discordant.tasks.compare.metrics import metric_errors_explained
from discordant.tasks.compare.pairing import Pairing, plan_pairs
from discordant.tasks.compare.plan import ComparisonPlan, plan_comparison
from discordant.tasks.compare.resample import Draws, find_draws, keep_draws, plan_jobs, resample
from discordant.tasks.compare.summarise import Summary, summarise
from discordant.tasks.compare.test import compare_on_metric
from discordant.tasks.io.cache import Cache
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


@metric_errors_explained()
def analyse(
    settings: CompareSettings,
    inputs: Inputs,
    aligned: AlignedModels,
    baselines: Mapping[str, str],
    runner: Runner,
    cache: Cache,
) -> Comparison:
    index, costs = aligned.index, None
    if inputs.costs:
        costs, content = read_costs(cache, inputs.costs, settings, index)
        aligned = replace(aligned, inputs={**aligned.inputs, inputs.costs.shown: content})
    averaging = Averaging(settings.average_over)
    group = partial(build_subsets, cache, index, settings, slice_columns(settings), settings.bins, averaging)
    subsets = runner.call("group", group, after=["index", "drop"])
    plan = plan_comparison(settings, aligned, choose_classes(settings, aligned, costs), subsets, baselines)

    step = partial(summarise, cache, plan)
    summaries = runner.map("summarise", step, aligned.series, lambda run: run.model_table.model, ["align", "group"])
    estimates = model_estimates(plan, summaries)
    count = partial(count_shard, cache, plan, estimates)
    shards = runner.map("count", count, plan_shards(plan), lambda rows: f"from row {rows.start}", ["summarise"])
    aggregates = Aggregates(plan, summaries, _resample(plan, summaries, runner, cache), add_shards(shards))

    pairing = plan_pairs(aligned.models, plan.metrics[0].sign * estimates[:, 0, 0], baselines, settings.pairs == "all")
    test = partial(compare_on_metric, aggregates, pairing)
    tested = runner.map("test", test, plan.metrics, lambda metric: metric.name, ["summarise", "count", "resample"])
    explained = _explain(aggregates, pairing, runner, cache)
    return runner.call("conclude", partial(conclude, plan, pairing, tested, explained), after=["test", "explain"])


def _resample(plan: ComparisonPlan, summaries: Sequence[Summary], runner: Runner, cache: Cache) -> list[Draws]:
    """Each run's resamples. Only the runs that have none from an earlier comparison are worked on."""
    distinct = {summary.cache_key: summary for summary in summaries}
    draws = {key: found for key, summary in distinct.items() if (found := find_draws(cache, plan, summary))}
    batches = plan_jobs(plan, [summary for key, summary in distinct.items() if key not in draws])
    jobs = [job for batch in batches for job in batch]
    done = iter(runner.map("resample", partial(resample, cache, plan), jobs, after=["summarise"]))
    for batch in batches:
        kept = keep_draws(cache, plan, batch, [next(done) for _ in batch])
        draws |= {summary.cache_key: entry for summary, entry in zip(batch[0].summaries, kept, strict=True)}
    return [draws[summary.cache_key] for summary in summaries]


def _explain(aggregates: Aggregates, pairing: Pairing, runner: Runner, cache: Cache) -> list[Explained]:
    steps = {explainer: explainer.steps() for explainer in choose_explainers(aggregates, pairing)}
    every = [step for own in steps.values() for step in own]
    done = iter(runner.map("explain", cache.run, every, lambda step: step.kind, after=["align", "summarise"]))
    return [(explainer, [next(done) for _ in own]) for explainer, own in steps.items()]
