"""Inspect AI's logs, each of one task on one model, as a table of per-sample scores."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted, listed
from discordant.tasks.read.formats.json_values import JsonObject
from discordant.tasks.read.sources.inspect_ai.containers import open_log
from discordant.tasks.read.sources.runs import grouped, sample_table, scalar_fields
from discordant.tasks.read.table import KnownColumns, Source, Table, column_key

# As Inspect's `value_to_float` reads them: the grades in this case only, the words in any.
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}

_FIXED_COLUMNS = ("task", "id", "epoch", "sample_hash")


def score_table(source: Source, reading: ReadOptions) -> Table:
    """Return a row for each task and sample, or for each epoch too if a setting names that column."""
    keep_epochs = column_key(reading.run_column or reading.attempt_column or "") == "epoch"
    rows: list[JsonObject] = []
    notes: list[str] = []
    scores: dict[str, bool] = {}  # whether each is graded as correct or incorrect, so that higher is better
    variants: dict[str, list[JsonObject]] = defaultdict(list)  # the rows of tasks that were run with several arguments
    counted_as_zero = False
    for location, task in zip(source.files, source.tasks, strict=True):
        shown = source.shown if len(source.files) == 1 else Path(location).name
        with open_log(location, shown) as (header, samples):
            _check_finished(header, shown)
            epochs, graded = _read_epochs(task, samples, shown, notes)
        names = list(graded)
        notes += _shortfall(epochs, header, shown)
        scores |= {name: is_graded and scores.get(name, True) for name, is_graded in graded.items()}
        if task != header["eval"]["task"]:
            variants[header["eval"]["task"]] += epochs
        if keep_epochs:
            rows += epochs
        else:
            notes += _averaging_notes(epochs, names, header, reading.missing, shown)
            counted_as_zero |= reading.missing == "wrong" and _unscored_epochs(epochs, names) > 0
            rows += _averaged(epochs, names, reading.missing)
    for task, variant_rows in variants.items():
        notes += _shared_questions(task, variant_rows)
    directions = {name: True for name, graded in scores.items() if graded}
    known = KnownColumns(("task", "id"), tuple(scores), "sample_hash", directions, counted_as_zero=counted_as_zero)
    return sample_table(rows, known, notes, source.shown)


def _score_number(value: Any) -> float | None:
    """Return a score's value as a number, or None if Inspect would not know it for one."""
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


def _check_finished(header: JsonObject, shown: str) -> None:
    if (status := header.get("status", "started")) != "success":
        raise InputError(
            f'{shown} is the log of a run that did not finish: its status is "{status}".',
            "Leave it out. `inspect eval-retry` finishes such a run, in a new log.",
        )


def _read_epochs(
    task: str, samples: Iterator[JsonObject], shown: str, notes: list[str]
) -> tuple[list[JsonObject], dict[str, bool]]:
    """Return a row for each sample and epoch; and for each score in them, whether it is given as Inspect's grades."""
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
    names = list(dict.fromkeys(name for given in values for name, v in given.items() if _score_number(v) is not None))
    if not names:
        raise InputError(
            f"{shown} holds no scores that are numbers.", "Score it with `inspect score`, or leave it out."
        )
    unreadable = [v for given in values for name, v in given.items() if name in names and _score_number(v) is None]
    if unreadable:
        notes.append(
            f"{shown} has {counted(len(unreadable), 'score')} that can't be read as a number, such as "
            f"{listed(unreadable[:1])}. They count as 0, as they do in Inspect."
        )
    for trouble, wording in (("error", "ended in an error"), ("invalidation", "had been marked invalid")):
        if troubles[trouble]:
            notes.append(f"In {shown}, {troubles[trouble]:,} of {counted(len(rows), 'sample run')} {wording}.")
    scored: list[JsonObject] = [
        {**row, **{name: _score_number(given[name]) or 0.0 for name in names if name in given}}
        for row, given in zip(rows, values, strict=True)
    ]
    graded = {name: any(str(given.get(name)) in GRADES for given in values) for name in names}
    # An archive holds its samples in the order in which they finished.
    return sorted(scored, key=lambda row: (len(row["id"]), row["id"], int(row["epoch"]))), graded


def _score_values(sample: JsonObject) -> Iterator[tuple[str, Any]]:
    for scorer, score in (sample.get("scores") or {}).items():
        name, value = f"score.{scorer}" if scorer in _FIXED_COLUMNS else scorer, score.get("value")
        parts = {f"{name}.{key}": part for key, part in value.items()} if isinstance(value, dict) else {name: value}
        for column, part in parts.items():
            if part is not None and not (isinstance(part, float) and math.isnan(part)):  # Inspect's "unscored"
                yield column, part


def _shortfall(epochs: list[JsonObject], header: JsonObject, shown: str) -> Iterator[str]:
    """Yield a warning if a log was trimmed, or its run stopped early. Its status may still be "success"."""
    planned = (header.get("results") or {}).get("total_samples") or 0  # samples × epochs
    samples = planned // (header["eval"].get("config", {}).get("epochs") or 1)
    if (held := len({row["id"] for row in epochs})) < samples:
        yield f"{shown} holds only {held:,} of its {samples:,} samples, so its figures are not those of the whole task."
    elif len(epochs) < planned:
        yield f"{shown} holds only {len(epochs):,} of its {planned:,} sample runs."


def _shared_questions(task: str, rows: list[JsonObject]) -> Iterator[str]:
    asked = Counter(question for _, question in {(row["task"], row["sample_hash"]) for row in rows})
    if max(asked.values()) > 1:
        yield (
            f"The variants of the task {task} share questions, whose scores are not independent. "
            "With --cluster sample_hash, the tests allow for that."
        )


def _averaging_notes(
    epochs: list[JsonObject], names: list[str], header: JsonObject, missing: str, shown: str
) -> Iterator[str]:
    if len({row["id"] for row in epochs}) == len(epochs):
        return
    reducers = header["eval"].get("config", {}).get("epochs_reducer") or ["mean"]
    if "mean" not in reducers:
        yield f"The epochs of {shown} were averaged, where Inspect reports {listed(reducers)}."
    if gaps := _unscored_epochs(epochs, names):
        lacking = f"{shown} has {counted(gaps, 'epoch')} without a score, of samples that have one in another epoch."
        if missing == "wrong":
            yield f"{lacking} Each counts as 0."
        else:
            yield f"{lacking} Each is left out of its sample's mean; with --missing wrong it counts as 0."


def _unscored_epochs(epochs: list[JsonObject], names: list[str]) -> int:
    """Count the epochs without a score, among samples that have one in another epoch."""
    scored = {(row["id"], name) for row in epochs for name in names if name in row}
    return sum(any(name not in row and (row["id"], name) in scored for name in names) for row in epochs)


def _averaged(epochs: list[JsonObject], names: list[str], missing: str) -> list[JsonObject]:
    """Return a row for each sample. One that no epoch scored stays unscored, for `--missing` to settle."""
    rows = []
    for of_sample in grouped(epochs, [row["id"] for row in epochs]).values():
        sample = {name: value for name, value in of_sample[0].items() if name != "epoch"}
        for name in names:
            if scores := [row[name] for row in of_sample if name in row]:
                sample[name] = math.fsum(scores) / len(of_sample if missing == "wrong" else scores)
        rows.append(sample)
    return rows


def _fingerprint(sample: JsonObject) -> str:
    """Return a digest of the question and its answer, less message ids and the order of the choices."""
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
