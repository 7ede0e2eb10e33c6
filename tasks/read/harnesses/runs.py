"""What the readers of evaluation harnesses share: runs become one source per model, and samples become a table."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import polars as pl

from discordant.configs.words import clipped, counted, listed
from discordant.tasks.io.digests import digest
from discordant.tasks.io.listing import Found, differing_parts
from discordant.tasks.read.formats.columnar import lazy_table
from discordant.tasks.read.formats.json_tables import as_text
from discordant.tasks.read.table import KnownColumns, Source, Table

Item = TypeVar("Item")
Label = TypeVar("Label")


@dataclass(frozen=True)
class Run:
    """One call of a harness, on one model."""

    kind: Literal["lm-eval", "inspect"]
    model: str
    model_arguments: str
    tasks: tuple[str, ...]
    time: str
    files: tuple[Found, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)  # that can tell repeats apart, such as the temperature
    variant: str = ""  # its task's arguments, where those are what is compared


def model_sources(runs: Sequence[Run]) -> tuple[list[Source], list[str]]:
    """A source for each model, and warnings. Runs that repeat a task stay apart, each under a name of its own."""
    sources, warnings = [], []
    for model, own in grouped(runs, [run.model for run in runs]).items():
        groups = _told_apart(own)
        names = [f"{model} ({label})" if label else model for label in groups]
        if len(groups) > 1:
            warnings.append(f"{model} was run more than once on a task, so it appears as {listed(names)}.")
        for name, group in zip(names, groups.values(), strict=True):
            sources.append(_source(name, group))
            setups = [(run.model_arguments, run.settings) for run in group]
            if any(setup != setups[0] for setup in setups):
                warnings.append(f"{name} joins runs on different tasks whose model arguments or settings differ.")
    return sources, warnings


def differing_settings(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each of several runs, the settings on which they aren't all alike, as in 'temperature=0.5'."""
    spelled = [{name: _spelled(value) for name, value in own.items() if value is not None} for own in settings]
    names = sorted({name for own in spelled for name in own})
    differing = [name for name in names if len({own.get(name) for own in spelled}) > 1]
    return [", ".join(f"{name}={own.get(name, 'default')}" for name in differing) for own in spelled]


def _spelled(value: Any) -> str:
    text = value if isinstance(value, str) and value.isprintable() else json.dumps(value, sort_keys=True)
    return text if len(text) <= 40 else f"{clipped(text, 30)} #{digest(text)[:6]}"


def _told_apart(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """One model's runs, under the plainest labels that leave no task twice in a group."""
    folders = differing_parts([tuple(run.files[0].folder.split("/")) for run in runs])
    settings = differing_settings([run.settings for run in runs])
    by_folder = grouped(runs, folders)
    variants = _side_by_side(settings, [run.variant for run in runs])
    times, files = [run.time for run in runs], [run.files[0].shown for run in runs]
    for labels in ([""] * len(runs), settings, variants, folders, _side_by_side(variants, folders), times, files):
        groups = grouped(runs, labels)
        if not any(map(_repeats_a_task, groups.values())):
            break
    # A user who gave each group a folder has named it already.
    if len(groups) > 1 and list(groups.values()) == list(by_folder.values()):
        return by_folder
    return groups


def _side_by_side(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return [", ".join(filter(None, pair)) for pair in zip(first, second, strict=True)]


def scalar_fields(prefix: str, fields: object) -> dict[str, str | None]:
    """The fields that could name a slice or a cluster."""
    if not isinstance(fields, dict):
        return {}
    return {f"{prefix}.{key}": as_text(value) for key, value in fields.items() if not isinstance(value, dict | list)}


def sample_table(rows: Sequence[Mapping[str, Any]], known: KnownColumns, notes: Sequence[str], shown: str) -> Table:
    """Scores are Float64, and all else is text."""
    names = dict.fromkeys([*known.id, *known.scores, *(name for row in rows for name in row)])
    frame = pl.DataFrame(
        [
            pl.Series(name, [row.get(name) for row in rows], pl.Float64).fill_nan(None)
            if name in known.scores
            else pl.Series(name, [_encodable(row.get(name)) for row in rows], pl.String)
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
    groups = defaultdict(list)
    for item, label in zip(items, labels, strict=True):
        groups[label].append(item)
    return groups


def _repeats_a_task(runs: Sequence[Run]) -> bool:
    tasks = [task for run in runs for task in run.tasks]
    return len(set(tasks)) < len(tasks)


def _source(name: str, runs: Sequence[Run]) -> Source:
    files = sorted((file for run in runs for file in run.files), key=lambda file: (file.name, file.location))
    folders = listed(dict.fromkeys(file.shown_folder for file in files), most=2)
    shown = files[0].shown if len(files) == 1 else f"{name} in {folders}"
    locations = tuple(file.location for file in files)
    source = Source(name, shown, locations, runs[0].kind, named=any(file.named for file in files))
    if source.kind != "inspect":
        return source
    tasks = {run.files[0]: run.tasks[0] for run in runs}
    return replace(source, tasks=tuple(tasks[file] for file in files))
