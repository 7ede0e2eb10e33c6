"""The order of the steps from a plan to tested tables: summarise, count, resample, test and explain."""

from dataclasses import replace
from functools import partial

from discordant.flows.runner import Runner
from discordant.tasks.decide.conclude import Explained
from discordant.tasks.decide.explain.found import FoundSlices, features_step
from discordant.tasks.decide.explain.registry import choose_explainers
from discordant.tasks.decide.pairing import Pairing, plan_pairs
from discordant.tasks.decide.tests import MetricTables, compare_on_metric
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.measure.aggregates import Aggregates, model_estimates
from discordant.tasks.measure.count import add_counts, count_span, count_spans
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.resample import Resampling, resample
from discordant.tasks.measure.sizes import check_sizes
from discordant.tasks.measure.summarise import Summary, steps_ahead, summary_step


def aggregate(plan: ComparisonPlan, runner: Runner, cache: Cache) -> Aggregates:
    """Summarise each run and count each pair. That is all that a gate needs."""
    summaries = _summarise(plan, runner, cache)
    check_sizes(plan, summaries)
    count = partial(count_span, cache, plan, model_estimates(plan, summaries))
    counts = runner.map("count", count, count_spans(plan), lambda rows: f"from row {rows.start}")
    return Aggregates(plan, summaries, add_counts(counts))


def pair_up(aggregates: Aggregates) -> Pairing:
    """Return the pairs to test, and those to look into."""
    plan = aggregates.plan
    return plan_pairs(plan.aligned.models, aggregates.ranking_values, plan.baselines, plan.testing.pairs == "all")


def compare_pairs(aggregates: Aggregates, pairing: Pairing, cache: Cache, runner: Runner) -> list[MetricTables]:
    """Resample, and test the pairs on each metric."""
    plan = aggregates.plan
    draw = partial(aggregates.normal_null, pairing.tested.a, pairing.tested.b)
    (drawn_at_once,) = runner.map_lists("draw normals", draw, [aggregates.may_be_normal], lambda metric: metric.name)
    normal = {metric.name: null for metric, null in zip(aggregates.may_be_normal, drawn_at_once, strict=True) if null}
    resampling = Resampling(cache, plan, aggregates.summaries, normal)
    drawn = runner.map_lists("resample", partial(resample, cache, plan), resampling.jobs, str)
    aggregates = replace(aggregates, draws=resampling.draws(drawn), normal_nulls=normal)
    return runner.map("test", partial(compare_on_metric, aggregates, pairing), plan.metrics, lambda m: m.name)


def explain(aggregates: Aggregates, pairing: Pairing, cache: Cache, runner: Runner) -> list[Explained]:
    """Run the steps of each explainer that applies."""
    explainers = choose_explainers(aggregates, pairing)
    if aggregates.plan.explaining.finds_slices:
        features = runner.call("list slices", partial(cache.run, features_step(aggregates.plan)))
        explainers.append(FoundSlices(aggregates, pairing, features))
    jobs = [
        [(step, cache.run if explainer.is_worth_keeping else Step.unkept) for step in explainer.steps()]
        for explainer in explainers
    ]
    results = runner.map_lists("explain", lambda job: job[1](job[0]), jobs, lambda job: job[0].kind)
    return list(zip(explainers, results, strict=True))


def _summarise(plan: ComparisonPlan, runner: Runner, cache: Cache) -> list[Summary]:
    runs = plan.aligned.series
    # Span by span, since the runs share what is counted of the truth.
    tallies = runner.map_across("tally spans", cache.run, [steps_ahead(cache, plan, run) for run in runs])
    steps = [(run.model_table.model, summary_step(plan, run, spans)) for run, spans in zip(runs, tallies, strict=True)]
    return runner.map("summarise", lambda named: cache.run(named[1]), steps, lambda named: named[0])
