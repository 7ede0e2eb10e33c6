"""What `--missing` does with the samples that some model lacks, and the warnings where that empties a task."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Ints, count_keys, union
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.streams import joined
from discordant.tasks.align.attributes import categories
from discordant.tasks.align.direction import require_direction
from discordant.tasks.align.metrics import fit_metrics
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.read.model_table import ID_SEPARATOR

_LIKE_A_TASK = re.compile(r"task|bench|data_?set|subset|subject", re.IGNORECASE)
MOST_NAMED = 20


def settle_gaps(aligned: AlignedModels, reading: ReadOptions, slices: Sequence[str]) -> tuple[AlignedModels, Ints]:
    """Return the models with their gaps counted and warned of, and the samples that must be dropped."""
    gaps = _find_gaps(aligned, reading)
    if not len(gaps):
        return aligned, gaps
    lacking = {model: sum(aligned.series[run].gap_count for run in runs) for model, runs in aligned.runs.items()}
    aligned = replace(
        aligned,
        lacking={model: count for model, count in lacking.items() if count},
        verdict_warnings=_emptied_tasks(aligned, reading, slices, gaps),
    )
    return aligned, gaps if reading.missing == "drop" else gaps[:0]


def own_gaps(aligned: AlignedModels, baselines: Mapping[str, str | None]) -> tuple[dict[str, int], Ints]:
    """Count the samples that each candidate lacks though its baseline has them. Return all other gaps too.

    A candidate without a baseline answers for all its gaps. A benchmark outside the overall mean counts for nothing.
    """
    none: Ints = np.zeros(0, np.int64)
    gaps = {model: reduce(union, (run.gaps() for run in aligned.among([model]).series)) for model in aligned.models}
    uncounted = reduce(union, (benchmark.rows for benchmark in aligned.benchmarks if not benchmark.weight), none)
    own = {
        model: np.setdiff1d(gaps[model], union(uncounted, gaps[baseline] if baseline else none))
        for model, baseline in baselines.items()
    }
    others = np.setdiff1d(reduce(union, gaps.values()), reduce(union, own.values(), none))
    return {model: len(rows) for model, rows in own.items() if len(rows)}, others


def check_counts_missing(metrics: Sequence[BaseMetric], what: str) -> None:
    """Refuse `--missing wrong` for a metric that has no value which stands for wrong."""
    for metric in metrics:
        if metric.counts_missing:
            require_direction(metric, "--missing wrong")
    if unable := next((metric.name for metric in metrics if not metric.counts_missing), None):
        raise InputError(
            f'--missing wrong counts {what} as wrong, but "{unable}" has no value that stands for wrong.',
            "Use --missing drop, or fill in those samples.",
        )


def _find_gaps(aligned: AlignedModels, reading: ReadOptions) -> Ints:
    """Return the samples that some model lacks, and refuse them unless `--missing` says what to do."""
    lacking = sorted((model for model in aligned.series if model.gap_count), key=lambda model: -model.gap_count)
    if not lacking:
        return np.zeros(0, np.int64)
    gaps: Ints = reduce(union, (model.gaps() for model in lacking))
    index = aligned.index
    worst, shared = lacking[0], index.size - len(gaps)
    if reading.missing == "wrong":
        check_counts_missing(fit_metrics(aligned), "a missing answer")
    if reading.missing == "wrong" or (reading.missing == "drop" and shared):
        return gaps
    count = worst.gap_count
    lacks = "lacks" if count == worst.match.absent or reading.benchmark else "has no score for"
    others = [f"{model.model_table.model} ({model.gap_count:,})" for model in lacking[1:]]
    more = f" Also incomplete: {listed(others, most=4)}." if others else ""
    way_out = f"Use --missing drop to compare all models on the {shared:,} that they share"
    if not shared:
        way_out = "No sample is shared by all models. Use --exclude"
    if all(metric.counts_missing and not metric.undirected for metric in fit_metrics(aligned)):
        way_out += f", or --missing wrong to count {'those' if count > 1 else 'it'} as wrong"
    raise InputError(
        f"{worst.model_table.shown} {lacks} {count:,} of the {counted(index.size, 'sample')} "
        f"(ids {index.show_ids(worst.gaps(), count)}).{more}",
        f"{way_out}.",
    )


def _emptied_tasks(aligned: AlignedModels, reading: ReadOptions, slices: Sequence[str], gaps: Ints) -> list[str]:
    """Warn where `--missing` settles all or most of a task, which changes what is compared."""
    warnings = []
    for column, codes, names in _task_columns(aligned, reading.id_column, slices):
        way_out = ""
        if not reading.benchmark:
            way_out = f" --benchmark {column} compares each among the models that ran it."
        if reading.missing == "drop":
            if emptied := _whole(codes, names, gaps):
                warnings.append(f"--missing drop left nothing of {column} {listed(emptied, most=MOST_NAMED)}.{way_out}")
            warnings += _thinned(column, codes, names, gaps, aligned)
            continue
        lacking = {
            run.model_table.model: tasks for run in aligned.series if (tasks := _whole(codes, names, run.gaps()))
        }
        if lacking:
            emptied = sorted({name for tasks in lacking.values() for name in tasks})
            warnings.append(
                f"--missing wrong counted the whole of {column} {listed(emptied, most=MOST_NAMED)} as wrong, for "
                f"models that have no result there: {listed(lacking, most=4)}.{way_out}"
            )
    return warnings


def _thinned(column: str, codes: Ints, names: list[str], gaps: Ints, aligned: AlignedModels) -> list[str]:
    """Return a warning of the task that keeps the least of its samples, if that is under half."""
    sizes = count_keys(codes, len(names))
    left = sizes - np.bincount(codes[gaps], minlength=len(names))
    thin = np.flatnonzero((left > 0) & (2 * left < sizes))
    if not len(thin):
        return []
    task = thin[np.argmin(left[thin] / sizes[thin])]
    model = max(aligned.series, key=lambda run: np.count_nonzero(codes[run.gaps()] == task)).model_table.model
    more = f", and under half of {len(thin) - 1:,} more" if len(thin) > 1 else ""
    return [
        f"--missing drop left {left[task]:,} of the {sizes[task]:,} samples of {column} {names[task]}{more}. "
        f"{model} lacks the most there; --exclude {shlex.quote(model)} compares the others without its gaps."
    ]


def _whole(codes: Ints, names: list[str], rows: Ints) -> list[str]:
    """Return the tasks all of whose samples are among `rows`."""
    if not len(rows):
        return []
    left = count_keys(codes, len(names)) - count_keys(codes[rows], len(names))
    return [names[code] for code in np.unique(codes[rows]) if not left[code]]


def _task_columns(
    aligned: AlignedModels, id_columns: Sequence[str], slices: Sequence[str]
) -> Iterator[tuple[str, Ints, list[str]]]:
    """Yield the columns of tasks that the settings name, or else the first part of an id if that is a task."""
    index = aligned.index
    slices = [name for name in slices if _LIKE_A_TASK.search(name)]
    named = dict.fromkeys([*(column.name for column in aligned.strata), *slices])
    for column in named:
        codes, names = categories(index, column, bins=None)
        yield column, joined(codes), names
    first_part = id_columns[0] if id_columns else "task"
    if not named and _LIKE_A_TASK.search(first_part) and ID_SEPARATOR in index.ids(np.arange(1))[0]:
        tasks = index.column("id").map(lambda part: part.str.split(ID_SEPARATOR).list.first()).kept()
        seen = pl.concat(part.unique().head(limits.SLICES + 1) for part in tasks).unique().sort()
        if len(seen) <= limits.SLICES:
            places = tasks.map(lambda part: seen.search_sorted(part).to_numpy().astype(np.int16))
            yield first_part, joined(places), seen.to_list()
