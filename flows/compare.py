"""The compare pipeline: from prediction files to a ranked, tested result."""

from collections.abc import Mapping
from functools import partial

from discordant.configs.checks import check_settings
from discordant.configs.compare import CompareSettings, Gating, ScoringOptions
from discordant.configs.settings import refuse_if_set
from discordant.flows.inputs import Inputs
from discordant.flows.loading import apply_missing, load_models
from discordant.flows.measuring import aggregate, compare_pairs, explain, pair_up
from discordant.flows.planning import make_plan, measure_gate
from discordant.flows.runner import Runner, WithinStep
from discordant.stats.gate import GateOptions, gate
from discordant.stats.metrics.samples import Classes
from discordant.tasks.align.classes import read_classes
from discordant.tasks.align.metrics import fit_metrics, metric_errors_explained
from discordant.tasks.align.models import AlignedModels, Benchmark
from discordant.tasks.decide.conclude import conclude
from discordant.tasks.decide.preferences import order_reasons
from discordant.tasks.decide.suite import BenchmarkTables, conclude_benchmark, plan_benchmark
from discordant.tasks.io.cache import Cache
from discordant.tasks.measure.choices import choose_baselines, require_a_candidate
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.read.applicable import check_examples, check_test
from discordant.tasks.report.result import Comparison
from discordant.tasks.results.conclusion import Conclusion, record_header
from discordant.tasks.results.record import ComparisonRecord


@metric_errors_explained()
def run_comparison(settings: CompareSettings, inputs: Inputs, runner: Runner, cache: Cache) -> Comparison:
    """Read, align, measure and decide; then write the result if the settings ask for it."""
    check_settings(settings)
    check_examples(settings)
    try:
        return _compare(settings, inputs, runner, cache)
    finally:
        cache.prune(settings.work_limit_gb)


def _compare(settings: CompareSettings, inputs: Inputs, runner: Runner, cache: Cache) -> Comparison:
    aligned = apply_missing(settings, load_models(settings, inputs, runner, cache), runner, cache)
    require_a_candidate(settings.view(Gating), aligned.whole.models)
    if len(aligned.models) < 2:
        refuse_if_set(settings, ["find_slices", "text_column"], "it takes two models to find where one is worse")
    if not aligned.suite:  # a benchmark's own scores may be right or wrong where the whole's aren't
        check_test(settings, [*fit_metrics(aligned), *(field.sample_metric for field in aligned.fields)])
    baselines = choose_baselines(settings.baseline, aligned.whole.models)
    result = Comparison(*analyse(settings, inputs, aligned, baselines, runner, cache))
    if settings.out is not None:
        result.write(settings.out)
    return result


@metric_errors_explained()
def analyse(
    settings: CompareSettings,
    inputs: Inputs,
    aligned: AlignedModels,
    baselines: Mapping[str, str],
    runner: Runner,
    cache: Cache,
    chances_to_fail: int = 1,
) -> Conclusion[ComparisonRecord]:
    """Plan, measure, explain and gate the aligned models, and return the tables and the record."""
    plan = make_plan(settings, inputs, aligned, baselines, runner, cache)
    aggregates = aggregate(plan, runner, cache)
    pairing = pair_up(aggregates)
    tested, explained = runner.both(
        partial(compare_pairs, aggregates, pairing, cache), partial(explain, aggregates, pairing, cache)
    )
    decision = None
    if plan.gated_metrics:
        options = GateOptions(settings.alpha, settings.on_inconclusive, chances_to_fail)
        decision = gate(measure_gate(settings, aggregates, inputs, runner, cache), options, order_reasons(plan))

    benchmarks = _compare_benchmarks(settings, inputs, plan, baselines, runner, cache)
    header = record_header("compare", settings, plan.aligned.inputs, inputs.versions)
    last = partial(conclude, header, plan, pairing, tested, explained, benchmarks, decision)
    return runner.call("conclude", last)


def _compare_benchmarks(
    settings: CompareSettings,
    inputs: Inputs,
    overall: ComparisonPlan,
    baselines: Mapping[str, str],
    runner: Runner,
    cache: Cache,
) -> list[BenchmarkTables]:
    """Compare each benchmark of a suite on its own, beside the overall ranking."""
    if (suite := overall.aligned.suite) is None:
        return []
    classes, _ = read_classes(cache, settings.view(ScoringOptions), inputs.costs, suite)
    step = partial(_compare_benchmark, cache, overall, classes, baselines)
    ran = [benchmark for benchmark in suite.benchmarks if benchmark.models]
    return runner.map("compare benchmarks", step, ran, lambda benchmark: benchmark.name)


def _compare_benchmark(
    cache: Cache, overall: ComparisonPlan, classes: Classes, baselines: Mapping[str, str], benchmark: Benchmark
) -> BenchmarkTables:
    plan = plan_benchmark(cache, overall, classes, baselines, benchmark)
    aggregates = aggregate(plan, WithinStep(), cache)
    pairing = pair_up(aggregates)
    tested = compare_pairs(aggregates, pairing, cache, WithinStep())
    return conclude_benchmark(plan, pairing, tested, benchmark)
