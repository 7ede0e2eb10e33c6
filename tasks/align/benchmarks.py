"""A suite's benchmarks: who ran each, and so which gaps are gaps, and which models have an overall rank."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from discordant.configs import limits
from discordant.configs.compare import CompareSettings
from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed, nearest
from discordant.stats.arrays import Bools, Ints, count_keys
from discordant.stats.streams import joined
from discordant.tasks.align.attributes import categories, require_filled
from discordant.tasks.align.models import AlignedModels, Benchmark
from discordant.tasks.align.runs import LABEL, AlignedRun
from discordant.tasks.read.values import label_of


def find_benchmarks(settings: CompareSettings, aligned: AlignedModels) -> AlignedModels:
    """A model ran a benchmark if it has a result for any sample of it. Its gaps in the others are none."""
    if settings.benchmark is None:
        return aligned
    require_filled(aligned.index, settings.benchmark, "--benchmark")
    parts, names = categories(aligned.index, settings.benchmark, bins=None)
    codes = joined(parts)
    limits.check(f'benchmarks in "{settings.benchmark}"', len(names), limits.SLICES, "Name a column with fewer values.")
    ran = {model: np.zeros(len(names), bool) for model in aligned.models}
    for run in aligned.series:
        ran[run.model_table.model] |= count_keys(codes[_has_result(run, aligned)], len(names)) > 0
    if idle := [model for model, own in ran.items() if not own.any()]:
        raise InputError(f"there is no result on any benchmark for {listed(idle)}.", "Use --exclude to go on without.")
    series = []
    for run in aligned.series:
        gaps = replace(run, own_gaps=None).gaps()
        series.append(replace(run, own_gaps=gaps[ran[run.model_table.model][codes[gaps]]]))
    weights = {label_of(name): weight for name, weight in settings.benchmark_weight.items()}
    by_benchmark = [np.flatnonzero(codes == code).astype(np.int32) for code in range(len(names))]
    benchmarks = [
        Benchmark(name, rows, [model for model, own in ran.items() if own[code]], weights.get(name, 1))
        for code, (name, rows) in enumerate(zip(names, by_benchmark, strict=True))
    ]
    return replace(aligned, series=series, benchmarks=benchmarks)


def _has_result(run: AlignedRun, aligned: AlignedModels) -> Bools:
    """On the first metric. An empty answer is none, since that is how a wide table shows what a model didn't run."""
    field = aligned.fields[0].name
    found = np.ones(aligned.index.size, bool)
    found[run.entry.array(f"gaps/{field}")] = False
    if field == LABEL:
        found &= run.codes() != len(aligned.index.classes)
    return found


def check_benchmarks(settings: CompareSettings, aligned: AlignedModels) -> list[str]:
    """Refuses a suite that can't be compared as it is. Returns warnings."""
    if not aligned.benchmarks:
        return []
    names = [benchmark.name for benchmark in aligned.benchmarks]
    for name in settings.benchmark_weight:
        if label_of(name) not in names:
            raise InputError(
                f'there is no benchmark "{name}", which --benchmark-weight names.{nearest(name, names)}',
                f"The benchmarks are {listed(names, most=30)}.",
            )
    for benchmark in aligned.benchmarks:
        _check_samples(benchmark, aligned)
    return [*_spellings_of_models(aligned), *_spellings_of_benchmarks(names)]


def _check_samples(benchmark: Benchmark, aligned: AlignedModels) -> None:
    runs = aligned.among(benchmark.models).series
    if not runs and benchmark.weight == 0:
        return
    held = [np.isin(benchmark.rows, run.gaps(), invert=True) for run in runs]
    if not any(own.any() for own in held):
        fields = listed(field.title.strip() for field in aligned.fields)
        raise InputError(
            f"no model has results on the benchmark {benchmark.name} (looked for: {fields}).",
            "If it has a score of its own, name that with --score-column BENCHMARK=COLUMN. To go on without it, use "
            f"--benchmark-weight {shlex.quote(benchmark.name + '=0')}.",
        )
    fullest = int(np.argmax([own.sum() for own in held]))
    for run, own in zip(runs, held, strict=True):
        if own.any() and not (own & held[fullest]).any():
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
        if first != model and not any({first, model} <= set(each.models) for each in aligned.benchmarks):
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


def ranked_models(aligned: AlignedModels) -> list[str]:
    """Those that ran every benchmark that counts."""
    counting = [benchmark for benchmark in aligned.benchmarks if benchmark.weight]
    if aligned.benchmarks and not counting:
        raise InputError("--benchmark-weight leaves no benchmark to rank by.", "Give one a weight above 0.")
    models = set(aligned.models).intersection(*(benchmark.models for benchmark in counting))
    if not models:
        rarest = sorted(counting, key=lambda benchmark: len(benchmark.models))
        counts = [f"{each.name} ({counted(len(each.models), 'model')})" for each in rarest]
        raise InputError(
            f"no model ran every benchmark, so there is no overall ranking: {listed(counts, most=10)}.",
            "With --benchmark-weight NAME=0, a benchmark is compared on its own and left out of the mean. If a model's "
            "name has two spellings, join them with --rename OLD=NEW.",
        )
    return [model for model in aligned.models if model in models]


def uncounted_rows(aligned: AlignedModels) -> Ints:
    """The samples of benchmarks that have no weight."""
    return np.concatenate([np.zeros(0, np.int32), *(each.rows for each in aligned.benchmarks if not each.weight)])


def check_baselines(settings: CompareSettings, aligned: AlignedModels, baselines: Mapping[str, str]) -> None:
    """A gate must not pass over a candidate, and nothing can be held against a baseline without a mean."""
    needed = {*baselines, *baselines.values()} if settings.margin else {settings.baseline}
    ranked = ranked_models(aligned)
    for model in aligned.models:
        if model in needed and model not in ranked:
            skipped = [each.name for each in aligned.benchmarks if each.weight and model not in each.models]
            is_baseline = model in baselines.values()
            raise InputError(
                f"{model} didn't run {listed(skipped)}, so it has no overall score "
                f"{'to hold the others against' if is_baseline else 'for the gate to check'}.",
                f"{'Choose another --baseline' if is_baseline else 'Leave it out with --exclude'}, or leave a "
                "benchmark out of the mean with --benchmark-weight NAME=0.",
            )


def baselines_among(baselines: Mapping[str, str], models: Sequence[str]) -> dict[str, str]:
    return {model: baseline for model, baseline in baselines.items() if model in models and baseline in models}
