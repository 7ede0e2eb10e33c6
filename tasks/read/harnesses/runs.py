"""What the readers of evaluation harnesses share: runs become one source per model, and samples become a table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from discordant.configs.errors import counted, listed
from discordant.tasks.io.listing import Found, differing_parts
from discordant.tasks.read.formats.columnar import lazy_table
from discordant.tasks.read.formats.json_tables import as_text
from discordant.tasks.read.table import KnownColumns, Source, Table


@dataclass(frozen=True)
class Run:
    """One call of a harness, on one model."""

    kind: Literal["lm-eval", "inspect"]
    model: str
    model_arguments: str
    tasks: tuple[str, ...]
    time: str
    files: tuple[Found, ...]


def model_sources(runs: Sequence[Run]) -> tuple[list[Source], list[str]]:
    """A source for each model, and warnings. Runs that repeat a task stay apart, each under a name of its own."""
    sources, warnings = [], []
    for model, own in _grouped(runs, [run.model for run in runs]).items():
        folders = differing_parts([tuple(run.files[0].folder.split("/")) for run in own])
        ways = [[""] * len(own), folders, [run.time for run in own], [run.files[0].shown for run in own]]
        for labels in ways:
            groups = _grouped(own, labels)
            if not any(map(_repeats_a_task, groups.values())):
                break
        names = [f"{model} ({label})" if label else model for label in groups]
        if len(groups) > 1:
            warnings.append(f"{model} was run more than once on a task, so it appears as {listed(names)}.")
        for name, group in zip(names, groups.values(), strict=True):
            sources.append(_source(name, group))
            if len({run.model_arguments for run in group}) > 1:
                warnings.append(f"{name} joins runs on different tasks whose model arguments differ.")
    return sources, warnings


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
    unscored = _grouped(known.scores, [frame.get_column(score).null_count() for score in known.scores])
    gaps = [
        f"{shown} has no {listed(scores)} score for {number:,} of its {counted(frame.height, 'sample')}."
        for number, scores in unscored.items()
        if number
    ]
    return replace(lazy_table(frame.lazy(), shown), known=known, notes=[*notes, *gaps])


def _encodable(text: str | None) -> str | None:
    # Scraped documents can hold half of a surrogate pair.
    return text and text.encode(errors="backslashreplace").decode()


def _grouped(items: Iterable[Any], labels: Iterable[Any]) -> dict[Any, list[Any]]:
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
    return Source(name, shown, locations, runs[0].kind, named=any(file.named for file in files))
