"""Each benchmark of a suite as a comparison of its own, and their tables side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError, counted, listed
from discordant.stats.metrics.samples import Classes
from discordant.tasks.align.benchmarks import baselines_among
from discordant.tasks.align.grouping import Averaging, Dealing, benchmark_subsets
from discordant.tasks.align.models import AlignedModels, Benchmark
from discordant.tasks.compare.direction import direction_of
from discordant.tasks.compare.judge import audit_judge
from discordant.tasks.compare.metrics import fit_metrics
from discordant.tasks.compare.pairing import Pairing
from discordant.tasks.compare.plan import ComparisonPlan, sample_reader
from discordant.tasks.compare.tables import stack_tables
from discordant.tasks.compare.test import MetricTables
from discordant.tasks.compare.warnings import find_warnings
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.suite import OwnScores
from discordant.tasks.results.record import BenchmarkRecord

TABLE_NAMES = {"leaderboard": "benchmarks", "pairs": "benchmark_pairs"}
BENCHMARKS_WARNED_OF = 3  # among the report's warnings; each benchmark's record has all of its own


@dataclass(frozen=True)
class BenchmarkTables:
    tables: dict[str, pl.DataFrame]
    record: BenchmarkRecord


def averaging_of(settings: CompareSettings, aligned: AlignedModels) -> Averaging:
    weights = {benchmark.name: benchmark.weight for benchmark in aligned.benchmarks}
    tasks = None if settings.average_over == settings.benchmark else settings.average_over
    return Averaging(tasks, settings.benchmark, weights)


def direction_of_own(scores: OwnScores, settings: CompareSettings, declared: Mapping[str, bool]) -> dict[str, bool]:
    """Return the direction of the benchmarks' own scores, if all have the same; their mean needs that."""
    if not scores.columns or scores.name in (*settings.lower_is_better, *settings.higher_is_better):
        return {}
    found = {name: direction_of(name, settings, declared) for name in scores.columns.values()}
    if len(set(found.values())) == 1 and None not in found.values():
        return {scores.name: all(found.values())}
    if unknown := [name for name, higher in found.items() if higher is None]:
        problem = f"nothing says whether more or less of {listed(unknown)} is better, so the mean may rank nothing."
    else:
        lower, higher = ([name for name in found if found[name] is side] for side in (False, True))
        problem = f"less is better for {listed(lower)}, but more for {listed(higher)}, so their mean ranks nothing."
    raise InputError(
        problem,
        f"Choose scores of one direction. If they have one, say so with --higher-is-better {scores.name} or "
        f"--lower-is-better {scores.name}.",
    )


def plan_benchmark(
    cache: Cache, overall: ComparisonPlan, classes: Classes, baselines: Mapping[str, str], benchmark: Benchmark
) -> ComparisonPlan:
    """Among the models that ran it. It has no gate: `--gate-slice` gates benchmarks, as part of the overall gate."""
    settings, own = overall.settings, overall.aligned.whole.among(benchmark.models)
    averaging, clusters = averaging_of(settings, own), overall.subsets.clusters
    dealing = Dealing.of(settings, clusters.found if clusters else None)
    return replace(
        overall,
        aligned=own,
        reader=sample_reader(cache, own, classes, benchmark.rows),
        subsets=benchmark_subsets(cache, own.index, dealing, averaging, benchmark.name, benchmark.rows),
        metrics=fit_metrics(own, benchmark.rows),
        baselines=baselines_among(baselines, own.models),
        gate_subsets=[],
    )


def conclude_benchmark(
    plan: ComparisonPlan, pairing: Pairing, tested: Sequence[MetricTables], benchmark: Benchmark
) -> BenchmarkTables:
    tables = stack_tables([each.tables for each in tested])
    warnings = [warning for each in tested for warning in (*each.verdict_warnings, *each.warnings)]
    judge = audit_judge(plan, tables["leaderboard"])
    warnings += find_warnings(plan, pairing, tables)
    record = BenchmarkRecord(
        name=benchmark.name,
        samples=len(benchmark.rows),
        weight=benchmark.weight / sum(each.weight for each in plan.aligned.benchmarks),
        score=plan.aligned.own_scores.get(benchmark.name),
        metrics=[each.record for each in tested],
        warnings=warnings,
    )
    name = pl.lit(benchmark.name, pl.String).alias("benchmark")
    named = {new: tables[old].select(name, pl.all()) for old, new in TABLE_NAMES.items()}
    return BenchmarkTables(named | judge.tables, record)


def benchmark_warnings(records: Sequence[BenchmarkRecord], overall: Sequence[str]) -> Iterator[str]:
    own = {record.name: [warning for warning in record.warnings if warning not in overall] for record in records}
    warned = [name for name, warnings in own.items() if warnings]
    for name in warned[:BENCHMARKS_WARNED_OF]:
        yield from (f"On {name}: {warning}" for warning in own[name])
    if rest := warned[BENCHMARKS_WARNED_OF:]:
        yield f"run.json has warnings on {counted(len(rest), 'more benchmark')}: {listed(rest)}."
