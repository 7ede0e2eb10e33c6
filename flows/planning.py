"""The steps from aligned models to a plan, and those that measure its gate. A comparison and a pool share them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from discordant.configs.compare import CompareSettings, ExplainOptions, ScoringOptions, TestOptions
from discordant.configs.reading import ReadOptions
from discordant.flows.inputs import Inputs
from discordant.flows.loading import leave_out
from discordant.flows.measuring import aggregate
from discordant.flows.runner import Runner
from discordant.stats.gate import Measured, Measurements
from discordant.tasks.align.benchmarks import baselines_among, check_baselines
from discordant.tasks.align.classes import read_classes
from discordant.tasks.align.missing import own_gaps
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.decide.gate import measure_checks
from discordant.tasks.io.cache import Cache
from discordant.tasks.measure.aggregates import Aggregates
from discordant.tasks.measure.dependence import Dependence, find_dependence
from discordant.tasks.measure.grouping import build_subsets
from discordant.tasks.measure.plan import ComparisonPlan, plan_comparison, sample_reader


def make_plan(
    settings: CompareSettings,
    inputs: Inputs,
    aligned: AlignedModels,
    baselines: Mapping[str, str],
    runner: Runner,
    cache: Cache,
) -> ComparisonPlan:
    """Find the classes, clusters and subsets, and return all that the later steps need."""
    testing = settings.view(TestOptions)
    check_baselines(testing, aligned.whole, baselines)
    classes, digests = read_classes(cache, settings.view(ScoringOptions), inputs.costs, aligned)
    aligned = replace(aligned, inputs={**aligned.inputs, **digests})
    reader, baselines = sample_reader(cache, aligned, classes), baselines_among(baselines, aligned.models)
    dependence = Dependence()
    if aligned.units:
        has_bars = bool(testing.at_least or testing.at_most)
        dependence = runner.call("find clusters", partial(find_dependence, cache, aligned, reader, baselines, has_bars))
    slices, cluster = testing.slice_columns, dependence.cluster
    group = partial(build_subsets, cache, aligned.index, testing, slices, testing.bins, aligned.strata, cluster)
    subsets = runner.call("group", group)
    options = testing, settings.view(ReadOptions), settings.view(ExplainOptions), settings.shard_size
    return plan_comparison(*options, aligned, reader, subsets, baselines, dependence.unused)


def measure_gate(
    settings: CompareSettings,
    aggregates: Aggregates,
    inputs: Inputs,
    runner: Runner,
    cache: Cache,
    measure: Callable[[Aggregates], list[Measured]] = measure_checks,
) -> Measurements:
    """Measure every check. If a candidate's own gaps were dropped, measure them again with those counted as wrong."""
    plan = aggregates.plan
    measured = Measurements(runner.call("gate", partial(measure, aggregates)), plan.aligned.dropped)
    if (with_gaps := plan.aligned.with_gaps) is None:
        return measured
    has_bars = bool(settings.at_least or settings.at_most)
    lacking, others = own_gaps(with_gaps, dict.fromkeys(plan.candidates) if has_bars else plan.baselines)
    if lacking and all(metric.counts_missing and not metric.hides_false_alarms for metric in plan.gated_metrics):
        aligned = leave_out(others, with_gaps, plan.reading, runner, cache)
        if_wrong = aggregate(make_plan(settings, inputs, aligned, plan.baselines, runner, cache), runner, cache)
        measured = replace(measured, if_gaps_wrong=runner.call("gate", partial(measure, if_wrong)))
    return measured if settings.trust_gaps else replace(measured, own_gaps=lacking)
