"""What the readers of evaluation harnesses share: runs become one source per model, and samples become a table."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from discordant.configs.words import clipped, counted, listed
from discordant.tasks.io.digests import digest
from discordant.tasks.io.listing import Found, differing_parts
from discordant.tasks.read.formats.columnar import lazy_table
from discordant.tasks.read.formats.json_values import json_text
from discordant.tasks.read.table import KnownColumns, Source, Table

Item = TypeVar("Item")
Label = TypeVar("Label")

TIME = r"(?P<time>\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?)"  # as tools put it in the names of files


@dataclass(frozen=True)
class Run:
    """One call of a harness, on one model."""

    model: str
    tasks: tuple[str, ...]  # one for each of its first `files`; any others hold no samples
    files: tuple[Found, ...]
    time: str = ""
    model_arguments: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)  # that can tell repeats apart, such as the temperature
    variant: str = ""  # its task's arguments, where those are what is compared
    leftovers: tuple[str, ...] = ()  # how the locations of its other files start, which are passed over


def model_sources(runs: Sequence[Run]) -> tuple[list[Source], list[str]]:
    """Return a source for each model, and warnings. Runs that repeat a task stay apart, under different names."""
    sources, warnings = [], []
    for model, model_runs in grouped(runs, [run.model for run in runs]).items():
        by_label = _labelled_runs(model_runs)
        names = [f"{model} ({label})" if label else model for label in by_label]
        if len(by_label) > 1:
            warnings.append(f"{model} was run more than once on a task, so it appears as {listed(names)}.")
        for name, joined in zip(names, by_label.values(), strict=True):
            sources.append(_source(name, joined))
            setups = [(run.model_arguments, run.settings) for run in joined]
            if any(setup != setups[0] for setup in setups):
                warnings.append(f"{name} joins runs on different tasks whose model arguments or settings differ.")
    return sources, warnings


def differing_settings(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return for each run the settings on which the runs aren't all alike, as in 'temperature=0.5'."""
    texts = [{name: spelled(value) for name, value in of_run.items() if value is not None} for of_run in settings]
    names = sorted({name for of_run in texts for name in of_run})
    differing = [name for name in names if len({of_run.get(name) for of_run in texts}) > 1]
    return [", ".join(f"{name}={of_run.get(name, 'default')}" for name in differing) for of_run in texts]


def spelled(value: Any) -> str:
    """Return a value as a short text on one line, which differs if the value does."""
    text = value if isinstance(value, str) and value.isprintable() else json.dumps(value, sort_keys=True)
    return text if len(text) <= 40 else f"{clipped(text, 30)} #{digest(text)[:6]}"


def _labelled_runs(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Return one model's runs under the plainest labels that leave no task twice under a label."""
    folders = differing_parts([tuple(run.files[0].folder.split("/")) for run in runs])
    settings = differing_settings([run.settings for run in runs])
    by_folder = grouped(runs, folders)
    variants = _joined_labels(settings, [run.variant for run in runs])
    times, files = [run.time for run in runs], [run.files[0].shown for run in runs]
    for labels in ([""] * len(runs), settings, variants, folders, _joined_labels(variants, folders), times, files):
        by_label = grouped(runs, labels)
        if not any(map(_repeats_a_task, by_label.values())):
            break
    # A user who gave each of them a folder has named it already.
    if len(by_label) > 1 and list(by_label.values()) == list(by_folder.values()):
        return by_folder
    return by_label


def _joined_labels(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return [", ".join(filter(None, pair)) for pair in zip(first, second, strict=True)]


def scalar_fields(prefix: str, fields: object) -> dict[str, str | None]:
    """Return the fields that could name a slice or a cluster, as text under dotted names."""
    if not isinstance(fields, dict):
        return {}
    return {f"{prefix}.{key}": json_text(value) for key, value in fields.items() if not isinstance(value, dict | list)}


def sample_table(rows: Sequence[Mapping[str, Any]], known: KnownColumns, notes: Sequence[str], shown: str) -> Table:
    """Return a table with a row for each mapping. Scores are numbers, and all else becomes text."""
    names = dict.fromkeys([*known.id, *known.scores, *(name for row in rows for name in row)])
    frame = pl.DataFrame(
        [
            pl.Series(name, [row.get(name) for row in rows], pl.Float64).fill_nan(None)
            if name in known.scores
            else pl.Series(name, [_encodable(json_text(row.get(name))) for row in rows], pl.String)
            for name in names
        ]
    )
    unscored = grouped(known.scores, [frame.get_column(score).null_count() for score in known.scores])
    gaps = [
        f"{shown} has no {listed(scores)} score for {number:,} of its {counted(frame.height, 'sample')}."
        for number, scores in unscored.items()
        if number
    ]
    return replace(lazy_table(frame.lazy(), shown), known=known, notes=notes, gap_notes=gaps)


def _encodable(text: str | None) -> str | None:
    # Scraped documents can hold half of a surrogate pair.
    return text and text.encode(errors="backslashreplace").decode()


def grouped(items: Iterable[Item], labels: Iterable[Label]) -> dict[Label, list[Item]]:
    """Return the items under their labels, in order."""
    by_label = defaultdict(list)
    for item, label in zip(items, labels, strict=True):
        by_label[label].append(item)
    return by_label


def _repeats_a_task(runs: Sequence[Run]) -> bool:
    tasks = [task for run in runs for task in run.tasks]
    return len(set(tasks)) < len(tasks)


def _source(name: str, runs: Sequence[Run]) -> Source:
    files = sorted({file for run in runs for file in run.files}, key=lambda file: (file.name, file.location))
    folders = listed(dict.fromkeys(run.files[0].shown_folder for run in runs), most=2)
    shown = files[0].shown if len(files) == 1 else f"{name} in {folders}"
    task_of = {file: task for run in runs for file, task in zip(run.files, run.tasks, strict=False)}
    locations, tasks = tuple(file.location for file in files), tuple(task_of.get(file, "") for file in files)
    return Source(name, shown, locations, named=any(file.named for file in files), tasks=tasks)
