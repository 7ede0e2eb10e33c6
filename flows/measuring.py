"""The steps that turn a plan into tested tables, the same for a whole comparison and for one benchmark of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from discordant.flows.runner import Item, Output, Runner
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.decide.conclude import Explained
from discordant.tasks.decide.explain.registry import choose_explainers
from discordant.tasks.decide.pairing import Pairing, plan_pairs
from discordant.tasks.decide.tests import MetricTables, compare_on_metric
from discordant.tasks.io.cache import Cache
from discordant.tasks.measure.aggregates import Aggregates, model_estimates
from discordant.tasks.measure.count import add_shards, count_shard, plan_shards
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.resample import Draws, find_draws, keep_draws, plan_jobs, resample
from discordant.tasks.measure.sizes import check_sizes
from discordant.tasks.measure.summarise import Summary, summary_step, tally_steps
from discordant.tasks.measure.tally import SpanTallies


class WithinStep(Runner):
    """For steps that are part of another. They run where it does, one after the other, and show no progress."""

    def __init__(self) -> None:
        super().__init__(workers=1)

    def map(
        self,
        name: str,
        step: Callable[[Item], Output],
        items: Sequence[Item],
        label: Callable[[Item], str] = str,
        after: Sequence[str] = (),
    ) -> list[Output]:
        return [step(item) for item in items]


def aggregate(plan: ComparisonPlan, runner: Runner, cache: Cache) -> Aggregates:
    """Summarise and count. That is all that a gate needs."""
    summaries = _summarise(plan, runner, cache)
    check_sizes(plan, summaries)
    count = partial(count_shard, cache, plan, model_estimates(plan, summaries))
    shards = runner.map("count", count, plan_shards(plan), lambda rows: f"from row {rows.start}", ["summarise"])
    return Aggregates(plan, summaries, add_shards(shards))


def measure(plan: ComparisonPlan, runner: Runner, cache: Cache) -> tuple[Aggregates, Pairing, list[MetricTables]]:
    aggregates = aggregate(plan, runner, cache)
    aggregates = replace(aggregates, draws=_resample(plan, aggregates.summaries, runner, cache))
    signed = plan.metrics[0].sign * model_estimates(plan, aggregates.summaries)[:, 0, 0]
    pairing = plan_pairs(plan.aligned.models, signed, plan.baselines, plan.testing.pairs == "all")
    test = partial(compare_on_metric, aggregates, pairing)
    tested = runner.map("test", test, plan.metrics, lambda metric: metric.name, ["summarise", "count", "resample"])
    return aggregates, pairing, tested


def _summarise(plan: ComparisonPlan, runner: Runner, cache: Cache) -> list[Summary]:
    runs = plan.aligned.series
    tallies: list[list[SpanTallies]] = [[] for _ in runs]
    if len(plan.spans) > 1:
        steps = [[] if cache.find(summary_step(plan, run)) else tally_steps(plan, run) for run in runs]
        every = [step for own in steps for step in own]
        done = iter(runner.map("summarise shards", cache.run, every, lambda _: "", after=["align", "group"]))
        tallies = [[next(done) for _ in own] for own in steps]

    def summarise(item: tuple[AlignedRun, list[SpanTallies]]) -> Summary:
        return cache.run(summary_step(plan, *item))

    items, after = list(zip(runs, tallies, strict=True)), ["align", "group", "summarise shards"]
    return runner.map("summarise", summarise, items, lambda item: item[0].model_table.model, after)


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


def explain(aggregates: Aggregates, pairing: Pairing, runner: Runner, cache: Cache) -> list[Explained]:
    steps = {explainer: explainer.steps() for explainer in choose_explainers(aggregates, pairing)}
    every = [step for own in steps.values() for step in own]
    done = iter(runner.map("explain", cache.run, every, lambda step: step.kind, after=["align", "summarise"]))
    return [(explainer, [next(done) for _ in own]) for explainer, own in steps.items()]
