"""Inspect AI's logs, each of one task on one model, as rows of per-sample scores."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.tasks.read.formats.json_values import JsonObject
from discordant.tasks.read.sources.inspect_ai.containers import open_log
from discordant.tasks.read.sources.runs import grouped, scalar_fields
from discordant.tasks.read.sources.tool_logs import LogFile, LogRows, number

# As Inspect's `value_to_float` reads them: the grades in this case only, the words in any.
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}

_FIXED_COLUMNS = ("task", "id", "epoch", "sample_hash")
_TOKENS, _TIMES = ("input_tokens", "output_tokens", "total_tokens"), ("total_time", "working_time")


def read_samples(log: LogFile, averaged: bool) -> LogRows:
    """Return a log's rows. `averaged` says that its epochs will be."""
    notes: list[str] = []
    with open_log(str(log.path), log.shown) as (header, samples):
        _check_finished(header, log.shown)
        rows, graded = _read_epochs(header["eval"]["model"], samples, log.shown, notes)
    notes += _missing_sample_warnings(rows, header, log.shown)
    reducers = header["eval"].get("config", {}).get("epochs_reducer") or ["mean"]
    if averaged and "mean" not in reducers and len({row["id"] for row in rows}) < len(rows):
        notes.append(f"The epochs of {log.shown} were averaged, where Inspect reports {listed(reducers)}.")
    directions = {name: False for name in (*_TOKENS, *_TIMES) if name not in graded}
    return LogRows(rows, list(graded), directions | {name: True for name in graded if graded[name]}, notes)


def _score_number(value: Any) -> float | None:
    """Return a score's value as a number, or None if Inspect would not know it for one."""
    if isinstance(value, int | float):
        return float(value)
    if not isinstance(value, str):
        return None
    if (known := GRADES.get(value, WORDS.get(value.lower()))) is not None:
        return known
    try:
        return parsed if math.isfinite(parsed := float(value)) else None
    except ValueError:
        return None


def _check_finished(header: JsonObject, shown: str) -> None:
    if (status := header.get("status", "started")) != "success":
        raise InputError(
            f'{shown} is the log of a run that did not finish: its status is "{status}".',
            "Leave it out. `inspect eval-retry` finishes such a run, in a new log.",
        )


def _read_epochs(
    model: str, samples: Iterator[JsonObject], shown: str, notes: list[str]
) -> tuple[list[JsonObject], dict[str, bool]]:
    """Return a row for each sample and epoch; and for each score in them, whether it is given as Inspect's grades."""
    rows, values = [], []
    troubles: Counter[str] = Counter()
    for sample in samples:
        row = {"id": str(sample["id"]), "epoch": str(sample.get("epoch", 1)), "sample_hash": _fingerprint(sample)}
        rows.append(row | _prompt_and_response(sample, model) | scalar_fields("metadata", sample.get("metadata")))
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
        row | {name: _score_number(given[name]) or 0.0 if name in given else None for name in names}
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


def _missing_sample_warnings(epochs: list[JsonObject], header: JsonObject, shown: str) -> Iterator[str]:
    """Yield a warning if a log was trimmed, or its run stopped early. Its status may still be "success"."""
    planned = (header.get("results") or {}).get("total_samples") or 0  # samples × epochs
    samples = planned // (header["eval"].get("config", {}).get("epochs") or 1)
    if (held := len({row["id"] for row in epochs})) < samples:
        yield f"{shown} holds only {held:,} of its {samples:,} samples, so its figures are not those of the whole task."
    elif len(epochs) < planned:
        yield f"{shown} holds only {len(epochs):,} of its {planned:,} sample runs."


def shared_questions(rows: Sequence[JsonObject]) -> Iterator[str]:
    """Yield a warning for each task that asks the same questions under several sets of arguments."""
    asked = {(row["task"], row["sample_hash"]) for row in rows if " (" in row["task"]}
    for task, variants in sorted(grouped(asked, [task.partition(" (")[0] for task, _ in asked]).items()):
        if len({question for _, question in variants}) < len(variants):
            yield (
                f"The variants of the task {task} share questions, whose scores are not independent. "
                "With --cluster sample_hash, the tests allow for that."
            )


def _prompt_and_response(sample: JsonObject, model: str) -> JsonObject:
    """Return the input, the last response, and what they took. Another model's tokens, a grader's, don't count."""
    output = sample.get("output") or {}
    usage = (sample.get("model_usage") or {}).get(model) or output.get("usage") or {}
    answers = [choice.get("message") or {} for choice in output.get("choices") or []]
    return {
        "prompt": "\n\n".join(_texts(sample.get("input") or "", sample)),
        "response": "\n".join(_texts(answers[:1], sample)),
        **{name: number(usage.get(name)) for name in _TOKENS},
        **{name: number(sample.get(name)) for name in _TIMES},
    }


def _texts(messages: str | list[JsonObject], sample: JsonObject) -> list[str]:
    texts = []
    for content in [messages] if isinstance(messages, str) else [message.get("content") or "" for message in messages]:
        texts += [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]
    attachments = sample.get("attachments") or {}
    return [attachments.get(text.removeprefix("attachment://"), text) for text in texts]


def _fingerprint(sample: JsonObject) -> str:
    """Return a digest of the question and its answer, less message ids and the order of the choices."""
    texts = _texts(sample.get("input") or "", sample)
    choices = sample.get("choices") or []
    by_letter = {chr(ord("A") + place): choice for place, choice in enumerate(choices)}
    target = sample.get("target") or []
    answers = sorted(
        str(by_letter.get(answer, answer)) for answer in (target if isinstance(target, list) else [target])
    )
    return hashlib.sha256(json.dumps([texts, sorted(choices), answers]).encode()).hexdigest()
