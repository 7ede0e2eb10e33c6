"""Each benchmark of a suite as a comparison of its own, and their tables side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from discordant.configs.words import counted, listed
from discordant.stats.metrics.samples import Classes
from discordant.tasks.align.benchmarks import baselines_among
from discordant.tasks.align.metrics import fit_metrics
from discordant.tasks.align.models import Benchmark
from discordant.tasks.decide.judge import audit_judge
from discordant.tasks.decide.pairing import Pairing
from discordant.tasks.decide.tables import stack_tables
from discordant.tasks.decide.tests import MetricTables
from discordant.tasks.decide.warnings import find_warnings
from discordant.tasks.io.cache import Cache
from discordant.tasks.measure.grouping import Grouping, stratum_subsets
from discordant.tasks.measure.plan import ComparisonPlan, sample_reader
from discordant.tasks.results.record import BenchmarkRecord

TABLE_NAMES = {"leaderboard": "benchmarks", "pairs": "benchmark_pairs"}
BENCHMARKS_WARNED_OF = 3  # among the report's warnings; each benchmark's record has all of its own


@dataclass(frozen=True)
class BenchmarkTables:
    tables: dict[str, pl.DataFrame]
    record: BenchmarkRecord


def plan_benchmark(
    cache: Cache, overall: ComparisonPlan, classes: Classes, baselines: Mapping[str, str], benchmark: Benchmark
) -> ComparisonPlan:
    """Plan the comparison of the models that ran a benchmark.

    It has no gate: `--gate-slice` gates benchmarks, as part of the overall gate.
    """
    aligned, clusters = overall.aligned.whole.among(benchmark.models), overall.subsets.clusters
    grouping = Grouping.of(overall.testing, clusters.found if clusters else None)
    return replace(
        overall,
        aligned=aligned,
        reader=sample_reader(cache, aligned, classes, benchmark.rows),
        subsets=stratum_subsets(cache, aligned.index, grouping, aligned.strata, benchmark.name, benchmark.rows),
        metrics=fit_metrics(aligned, benchmark.rows),
        baselines=baselines_among(baselines, aligned.models),
        gate_subsets=[],
    )


def conclude_benchmark(
    plan: ComparisonPlan, pairing: Pairing, tested: Sequence[MetricTables], benchmark: Benchmark
) -> BenchmarkTables:
    """Gather one benchmark's tables and warnings."""
    tables = stack_tables([compared.tables for compared in tested])
    warnings = [warning for compared in tested for warning in (*compared.verdict_warnings, *compared.warnings)]
    of_judge, _ = audit_judge(plan, tables["leaderboard"])
    warnings += find_warnings(plan, pairing, tables)
    record = BenchmarkRecord(
        name=benchmark.name,
        samples=len(benchmark.rows),
        weight=benchmark.weight / sum(other.weight for other in plan.aligned.benchmarks),
        score=plan.aligned.own_scores.get(benchmark.name),
        metrics=[compared.record for compared in tested],
        warnings=warnings,
    )
    name = pl.lit(benchmark.name, pl.String).alias("benchmark")
    named = {new: tables[old].select(name, pl.all()) for old, new in TABLE_NAMES.items()}
    return BenchmarkTables(named | of_judge, record)


def benchmark_warnings(records: Sequence[BenchmarkRecord], overall: Sequence[str]) -> Iterator[str]:
    """Yield the benchmarks' warnings that the `overall` ones don't already give."""
    new = {record.name: [warning for warning in record.warnings if warning not in overall] for record in records}
    warned = [name for name, warnings in new.items() if warnings]
    for name in warned[:BENCHMARKS_WARNED_OF]:
        yield from (f"On {name}: {warning}" for warning in new[name])
    if rest := warned[BENCHMARKS_WARNED_OF:]:
        yield f"run.json has warnings on {counted(len(rest), 'more benchmark')}: {listed(rest)}."
