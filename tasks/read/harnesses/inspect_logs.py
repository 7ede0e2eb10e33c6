"""Inspect AI's logs, each of one task on one model, as a table of per-sample scores."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from discordant.configs.errors import InputError, counted, listed
from discordant.tasks.io.listing import Found
from discordant.tasks.read.formats.json_tables import Record
from discordant.tasks.read.harnesses.inspect_files import ARCHIVE_EXTENSION, open_log, read_spec
from discordant.tasks.read.harnesses.runs import Run, sample_table, scalar_fields
from discordant.tasks.read.table import KnownColumns, ReadOptions, Source, Table

# As Inspect's `value_to_float` reads them: the grades in this case only, the words in any.
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}

_MANIFESTS = ("logs.json", "listing.json", "eval-set.json")  # what Inspect writes beside its logs
_OWN_COLUMNS = ("task", "id", "epoch", "sample_hash")


def find_runs(files: Sequence[Found]) -> tuple[list[Run], list[Found]]:
    """The runs among `files`, and the files that belong to none."""
    runs, others = [], []
    for file in files:
        spec = (
            read_spec(file.location, file.shown) if file.name.lower().endswith((ARCHIVE_EXTENSION, ".json")) else None
        )
        if spec and "model" in spec and "task" in spec:
            arguments = json.dumps(spec.get("model_args") or {}, sort_keys=True)
            runs.append(Run("inspect", spec["model"], arguments, (spec["task"],), spec.get("created", ""), (file,)))
        else:
            others.append(file)
    folders = {run.files[0].folder for run in runs}
    return runs, [file for file in others if not (file.name in _MANIFESTS and file.folder in folders)]


def open_inspect(source: Source, options: ReadOptions) -> Table:
    rows: list[Record] = []
    notes: list[str] = []
    scores: dict[str, None] = {}
    for location in source.files:
        shown = source.shown if len(source.files) == 1 else Path(location).name
        with open_log(location, shown) as (header, samples):
            _check_finished(header, shown)
            epochs, names = _read_epochs(header["eval"]["task"], samples, shown, notes)
        scores.update(dict.fromkeys(names))
        rows += epochs if options.keep_epochs else _averaged(epochs, names, header, shown, notes)
    return sample_table(rows, KnownColumns(("task", "id"), tuple(scores), "sample_hash"), notes, source.shown)


def score_number(value: Any) -> float | None:
    """A score's value as a number, or None if Inspect would not know it for one."""
    if isinstance(value, int | float):
        return float(value)
    if not isinstance(value, str):
        return None
    if (known := GRADES.get(value, WORDS.get(value.lower()))) is not None:
        return known
    try:
        return number if math.isfinite(number := float(value)) else None
    except ValueError:
        return None


def _check_finished(header: Record, shown: str) -> None:
    if (status := header.get("status", "started")) != "success":
        raise InputError(
            f'{shown} is the log of a run that did not finish: its status is "{status}".',
            "Leave it out. `inspect eval-retry` finishes such a run, in a new log.",
        )


def _read_epochs(task: str, samples: Iterator[Record], shown: str, notes: list[str]) -> tuple[list[Record], list[str]]:
    """A row for each sample and epoch, and the names of the scores in them."""
    rows, values = [], []
    troubles: Counter[str] = Counter()
    for sample in samples:
        row = {"task": task, "id": str(sample["id"]), "epoch": str(sample.get("epoch", 1))}
        rows.append(row | {"sample_hash": _fingerprint(sample)} | scalar_fields("metadata", sample.get("metadata")))
        values.append(dict(_score_values(sample)))
        troubles.update(trouble for trouble in ("error", "invalidation") if sample.get(trouble))
    if not rows:
        raise InputError(f"{shown} holds no samples.", "Run the task again, without --no-log-samples.")

    # A scorer that never gives a number gives labels or lists, which have no mean.
    names = list(dict.fromkeys(name for own in values for name, v in own.items() if score_number(v) is not None))
    if not names:
        raise InputError(
            f"{shown} holds no scores that are numbers.", "Score it with `inspect score`, or leave it out."
        )
    unreadable = [v for own in values for name, v in own.items() if name in names and score_number(v) is None]
    if unreadable:
        notes.append(
            f"{shown} has {counted(len(unreadable), 'score')} that can't be read as a number, such as "
            f"{listed(unreadable[:1])}. They count as 0, as they do in Inspect."
        )
    for trouble, wording in (("error", "ended in an error"), ("invalidation", "had been marked invalid")):
        if troubles[trouble]:
            notes.append(f"In {shown}, {troubles[trouble]:,} of {counted(len(rows), 'sample run')} {wording}.")
    scored: list[Record] = [
        {**row, **{name: score_number(own[name]) or 0.0 for name in names if name in own}}
        for row, own in zip(rows, values, strict=True)
    ]
    # An archive holds its samples in the order in which they finished.
    return sorted(scored, key=lambda row: (len(row["id"]), row["id"], int(row["epoch"]))), names


def _score_values(sample: Record) -> Iterator[tuple[str, Any]]:
    for scorer, score in (sample.get("scores") or {}).items():
        name, value = f"score.{scorer}" if scorer in _OWN_COLUMNS else scorer, score.get("value")
        parts = {f"{name}.{key}": part for key, part in value.items()} if isinstance(value, dict) else {name: value}
        for column, part in parts.items():
            if part is not None and not (isinstance(part, float) and math.isnan(part)):  # Inspect's "unscored"
                yield column, part


def _averaged(epochs: list[Record], names: list[str], header: Record, shown: str, notes: list[str]) -> list[Record]:
    by_sample = defaultdict(list)
    for row in epochs:
        by_sample[row["id"]].append(row)
    if len(by_sample) < len(epochs):
        reducers = header["eval"].get("config", {}).get("epochs_reducer") or ["mean"]
        if "mean" not in reducers:
            notes.append(f"The epochs of {shown} were averaged, where Inspect reports {listed(reducers)}.")
    rows = []
    for own in by_sample.values():
        scores = {name: [row[name] for row in own if name in row] for name in names}
        first = {name: value for name, value in own[0].items() if name != "epoch"}
        rows.append(first | {name: fmean(values) for name, values in scores.items() if values})
    return rows


def _fingerprint(sample: Record) -> str:
    """A digest of the question and its answer, less what differs between runs: message ids and the choices' order."""
    question = sample.get("input") or ""
    texts = []
    for content in [question] if isinstance(question, str) else [message.get("content") or "" for message in question]:
        texts += [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]
    attachments = sample.get("attachments") or {}
    texts = [attachments.get(text.removeprefix("attachment://"), text) for text in texts]

    choices = sample.get("choices") or []
    by_letter = {chr(ord("A") + place): choice for place, choice in enumerate(choices)}
    target = sample.get("target") or []
    answers = sorted(
        str(by_letter.get(answer, answer)) for answer in (target if isinstance(target, list) else [target])
    )
    return hashlib.sha256(json.dumps([texts, sorted(choices), answers]).encode()).hexdigest()
