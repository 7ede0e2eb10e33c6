"""A suite's benchmarks: which models ran each, which samples they then lack, and which have an overall rank."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from discordant.configs.compare import Gating, ScoringOptions
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted, listed, nearest
from discordant.stats.arrays import Bools, Ints, count_keys
from discordant.stats.streams import joined
from discordant.tasks.align.direction import direction_of
from discordant.tasks.align.models import AlignedModels, Benchmark
from discordant.tasks.align.runs import LABEL, AlignedRun
from discordant.tasks.align.tables import ReadTables
from discordant.tasks.read.columns import ATTRIBUTE
from discordant.tasks.read.suite import OwnScores, choose_own_scores, with_benchmark_in_id
from discordant.tasks.read.values import label_of


def column_in_models(reading: ReadOptions, read: ReadTables) -> str | None:
    """Return the column of benchmarks, unless there is none or only the labels have it."""
    column = reading.benchmark
    if not column or not read.labels or any(ATTRIBUTE + column in table.columns for table in read.models):
        return column or None
    if any("=" in entry and entry not in read.models[0].scores for entry in reading.score_column):
        raise InputError(f'--score-column BENCHMARK=COLUMN needs the column "{column}" in the predictions too.')
    return None


def as_suite(
    reading: ReadOptions, column: str, read: ReadTables, found: Sequence[Sequence[str]]
) -> tuple[ReadTables, OwnScores]:
    """Return the tables with the benchmark in each id, and the own scores of the benchmarks `found` in each table.

    If the labels don't name the benchmarks, ids alone must tell the samples apart.
    """
    names = sorted({label_of(name) for in_table in found for name in in_table})
    scores = choose_own_scores(reading.score_column, read.models, names)
    if read.labels is None or ATTRIBUTE + column in read.labels.columns:
        models = [with_benchmark_in_id(table, column) for table in read.models]
        read = replace(read, models=models, labels=read.labels and with_benchmark_in_id(read.labels, column))
    return replace(read, own_scores=scores.columns), scores


def with_own_direction(options: ScoringOptions, read: ReadTables, scores: OwnScores) -> ReadTables:
    """Add the direction of the benchmarks' own scores. Refuse scores without a common one, which their mean needs."""
    if not scores.columns or scores.name in (*options.lower_is_better, *options.higher_is_better):
        return read
    found = {name: direction_of(name, options, read.directions) for name in scores.columns.values()}
    if len(set(found.values())) == 1 and None not in found.values():
        return replace(read, directions={**read.directions, scores.name: all(found.values())})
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


def find_benchmarks(aligned: AlignedModels) -> AlignedModels:
    """Add who ran each benchmark: the models with any result on it. One that a model skipped counts as no gap."""
    if (column := aligned.benchmark_column) is None:
        return aligned
    by_span, names = column.read(aligned.index)
    codes = joined(by_span)
    ran = {model: np.zeros(len(names), bool) for model in aligned.models}
    for run in aligned.series:
        ran[run.model_table.model] |= count_keys(codes[_has_result(run, aligned)], len(names)) > 0
    if idle := [model for model, flags in ran.items() if not flags.any()]:
        raise InputError(f"there is no result on any benchmark for {listed(idle)}.", "Use --exclude to go on without.")
    series = []
    for run in aligned.series:
        gaps = replace(run, suite_gaps=None).gaps()
        series.append(replace(run, suite_gaps=gaps[ran[run.model_table.model][codes[gaps]]]))
    by_benchmark = [np.flatnonzero(codes == code).astype(np.int32) for code in range(len(names))]
    benchmarks = [
        Benchmark(name, rows, [model for model, flags in ran.items() if flags[code]], column.weight(name))
        for code, (name, rows) in enumerate(zip(names, by_benchmark, strict=True))
    ]
    return replace(aligned, series=series, benchmarks=benchmarks)


def _has_result(run: AlignedRun, aligned: AlignedModels) -> Bools:
    """Flag the samples with a result on the first metric. A wide table leaves empty what a model didn't run."""
    field = aligned.fields[0].name
    found = np.ones(aligned.index.size, bool)
    found[run.entry.array(f"gaps/{field}")] = False
    if field == LABEL:
        found &= run.codes() != len(aligned.index.classes)
    return found


def check_benchmarks(aligned: AlignedModels) -> AlignedModels:
    """Refuse a suite that can't be compared as it is, and add warnings of names that look alike."""
    if (column := aligned.benchmark_column) is None:
        return aligned
    names = [benchmark.name for benchmark in aligned.benchmarks]
    for name in column.weights:
        if name not in names:
            raise InputError(
                f'there is no benchmark "{name}", which --benchmark-weight names.{nearest(name, names)}',
                f"The benchmarks are {listed(names, most=30)}.",
            )
    for benchmark in aligned.benchmarks:
        _check_samples(benchmark, aligned)
    return replace(
        aligned, warnings=[*aligned.warnings, *_spellings_of_models(aligned), *_spellings_of_benchmarks(names)]
    )


def _check_samples(benchmark: Benchmark, aligned: AlignedModels) -> None:
    runs = aligned.among(benchmark.models).series
    if not runs and benchmark.weight == 0:
        return
    held = [np.isin(benchmark.rows, run.gaps(), invert=True) for run in runs]
    if not any(present.any() for present in held):
        fields = listed(field.title.strip() for field in aligned.fields)
        raise InputError(
            f"no model has results on the benchmark {benchmark.name} (looked for: {fields}).",
            "If it has a score of its own, name that with --score-column BENCHMARK=COLUMN. To go on without it, use "
            f"--benchmark-weight {shlex.quote(benchmark.name + '=0')}.",
        )
    fullest = int(np.argmax([present.sum() for present in held]))
    for run, present in zip(runs, held, strict=True):
        if present.any() and not (present & held[fullest]).any():
            raise InputError(
                f"on {benchmark.name}, {run.model_table.shown} shares no id with {runs[fullest].model_table.shown}.",
                "Check --id-column, and that both are from the same test set.",
            )


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.casefold())


def _spellings_of_models(aligned: AlignedModels) -> Iterator[str]:
    by_letters: dict[str, str] = {}
    joins = []
    for model in aligned.models:
        first = by_letters.setdefault(_letters(model), model)
        if first != model and not any({first, model} <= set(benchmark.models) for benchmark in aligned.benchmarks):
            joins.append(f"--rename {shlex.quote(f'{model}={first}')}")
    if joins:
        yield (
            "Some names differ only in case or punctuation, and ran different benchmarks. They were taken for two "
            f"models. To join them, use {' '.join(joins)}."
        )


def _spellings_of_benchmarks(names: Sequence[str]) -> Iterator[str]:
    by_letters: dict[str, str] = {}
    for name in names:
        if (first := by_letters.setdefault(_letters(name), name)) != name:
            yield f'"{first}" and "{name}" were taken for two benchmarks. If they are one, spell it one way.'


def _ranked_models(aligned: AlignedModels) -> list[str]:
    """Return the models that ran every benchmark that counts."""
    counting = [benchmark for benchmark in aligned.benchmarks if benchmark.weight]
    if aligned.benchmarks and not counting:
        raise InputError("--benchmark-weight leaves no benchmark to rank by.", "Give one a weight above 0.")
    models = set(aligned.models).intersection(*(benchmark.models for benchmark in counting))
    if not models:
        rarest = sorted(counting, key=lambda benchmark: len(benchmark.models))
        counts = [f"{benchmark.name} ({counted(len(benchmark.models), 'model')})" for benchmark in rarest]
        raise InputError(
            f"no model ran every benchmark, so there is no overall ranking: {listed(counts, most=10)}.",
            "With --benchmark-weight NAME=0, a benchmark is compared on its own and left out of the mean. If a model's "
            "name has two spellings, join them with --rename OLD=NEW.",
        )
    return [model for model in aligned.models if model in models]


def overall_ranking(aligned: AlignedModels) -> tuple[AlignedModels, Ints]:
    """Return the models that have an overall rank, and the samples of the benchmarks that don't count in it."""
    uncounted = np.concatenate(
        [np.zeros(0, np.int32), *(benchmark.rows for benchmark in aligned.benchmarks if not benchmark.weight)]
    )
    if not aligned.benchmarks:
        return aligned, uncounted
    return replace(aligned.among(_ranked_models(aligned)), suite=aligned), uncounted


def check_baselines(gating: Gating, aligned: AlignedModels, baselines: Mapping[str, str]) -> None:
    """Refuse a baseline, or a gate's candidate, that has no overall score."""
    needed = {*baselines, *baselines.values()} if gating.margin else {gating.baseline}
    needed = {*aligned.models} if gating.at_least or gating.at_most else needed
    ranked = _ranked_models(aligned)
    for model in aligned.models:
        if model in needed and model not in ranked:
            skipped = [other.name for other in aligned.benchmarks if other.weight and model not in other.models]
            is_baseline = model in baselines.values()
            raise InputError(
                f"{model} didn't run {listed(skipped)}, so it has no overall score "
                f"{'to hold the others against' if is_baseline else 'for the gate to check'}.",
                f"{'Choose another --baseline' if is_baseline else 'Leave it out with --exclude'}, or leave a "
                "benchmark out of the mean with --benchmark-weight NAME=0.",
            )


def baselines_among(baselines: Mapping[str, str], models: Sequence[str]) -> dict[str, str]:
    """Return the baselines of the pairs that are both among `models`."""
    return {model: baseline for model, baseline in baselines.items() if model in models and baseline in models}
