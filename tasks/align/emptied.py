"""Where `--missing` settles not a few stray samples but all or most of a task, which changes what is compared."""

import re
import shlex
from collections.abc import Iterator

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.compare import CompareSettings
from discordant.configs.words import listed
from discordant.stats.arrays import Ints, count_keys
from discordant.stats.streams import joined
from discordant.tasks.align.attributes import categories
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.read.model_table import ID_SEPARATOR

_LIKE_A_TASK = re.compile(r"task|bench|data_?set|subset|subject", re.IGNORECASE)
MOST_NAMED = 20


def emptied_tasks(settings: CompareSettings, aligned: AlignedModels, gaps: Ints) -> list[str]:
    """Warnings. `gaps` are the samples that any model lacks."""
    warnings = []
    for column, codes, names in _task_columns(settings, aligned):
        way_out = ""
        if not settings.benchmark:
            way_out = f" --benchmark {column} compares each among the models that ran it."
        if settings.missing == "drop":
            if emptied := _whole(codes, names, gaps):
                warnings.append(f"--missing drop left nothing of {column} {listed(emptied, most=MOST_NAMED)}.{way_out}")
            warnings += _thinned(column, codes, names, gaps, aligned)
            continue
        lacking = {run.model_table.model: own for run in aligned.series if (own := _whole(codes, names, run.gaps()))}
        if lacking:
            emptied = sorted({name for own in lacking.values() for name in own})
            warnings.append(
                f"--missing wrong counted the whole of {column} {listed(emptied, most=MOST_NAMED)} as wrong, for "
                f"models that have no result there: {listed(lacking, most=4)}.{way_out}"
            )
    return warnings


def _thinned(column: str, codes: Ints, names: list[str], gaps: Ints, aligned: AlignedModels) -> list[str]:
    """A warning of the task that keeps the least of its samples, if that is under half."""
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
    """The tasks all of whose samples are among `rows`."""
    if not len(rows):
        return []
    left = count_keys(codes, len(names)) - count_keys(codes[rows], len(names))
    return [names[code] for code in np.unique(codes[rows]) if not left[code]]


def _task_columns(settings: CompareSettings, aligned: AlignedModels) -> Iterator[tuple[str, Ints, list[str]]]:
    """Those that the settings name, and the first part of an id where it is a task, as in a harness's logs."""
    index = aligned.index
    slices = [name for name in settings.slice if _LIKE_A_TASK.search(name)]
    named = dict.fromkeys(filter(None, [settings.benchmark, settings.average_over, *slices]))
    for column in named:
        codes, names = categories(index, column, bins=None)
        yield column, joined(codes), names
    first_part = settings.id_column[0] if settings.id_column else "task"
    if not named and _LIKE_A_TASK.search(first_part) and ID_SEPARATOR in index.ids(np.arange(1))[0]:
        tasks = index.column("id").map(lambda part: part.str.split(ID_SEPARATOR).list.first()).kept()
        seen = pl.concat(part.unique().head(limits.SLICES + 1) for part in tasks).unique().sort()
        if len(seen) <= limits.SLICES:
            places = tasks.map(lambda part: seen.search_sorted(part).to_numpy().astype(np.int16))
            yield first_part, joined(places), seen.to_list()
