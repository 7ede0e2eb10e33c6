"""lm-evaluation-harness's `--log_samples` output.

A run writes samples_TASK_TIME.jsonl for each task, with a line for each document and filter, and beside them
results_TIME.json, which alone names the model and says how each metric is aggregated.
"""

import hashlib
import json
import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed, nearest
from discordant.tasks.io.listing import Found, siblings
from discordant.tasks.read.column_search import Header, MissingColumnError
from discordant.tasks.read.formats.json_values import JsonObject, json_text, line_records
from discordant.tasks.read.formats.text import open_text
from discordant.tasks.read.sources.base import Detected, Search
from discordant.tasks.read.sources.runs import TIME, Run, model_sources, sample_table, scalar_fields
from discordant.tasks.read.sources.tool_logs import ToolLogs, mean_of, only_text, read_document
from discordant.tasks.read.table import FormatOptions, KnownColumns, Source, Table

_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{TIME}\.jsonl(?:\.gz)?")
_RESULTS = re.compile(rf".+_{TIME}\.json")  # `--output_path x.json` puts x in the place of "results"

_SAMPLE_FIELDS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
# Built-in metrics that log a plain number for each sample, though their default aggregation is not its mean.
_NOT_MEANS = {"perplexity", "bypass"}
# The harness logs what JSON can't hold as its str(). That of an image ends in its address in memory.
_OBJECT = re.compile(r"(<\w+(?:\.\w+)+ [^<>]*) at 0x[0-9A-Fa-f]+>")
_IMAGE_DIGEST = re.compile(r"[0-9a-f]{64}")  # logged in the image's place, for a multimodal model
# In place of the name of a metric given by `!function`, the results hold its source, or else its repr.
_FUNCTION = re.compile(r"(?:\bdef |<function (?:[\w<>]+\.)*|\blambda\b)(?P<name>\w*)")
_NUMPY_FLOAT = re.compile(r"-?\d+\.\d+(e[+-]\d+)?|-?\de[+-]\d+|nan")


@dataclass(frozen=True)
class _Task:
    name: str
    shown: str
    results: JsonObject  # of its run; empty if that file is absent
    rows: dict[str, list[JsonObject]]  # by filter
    metrics: list[str]


class LmEvalLogs(ToolLogs):
    """The samples that `lm_eval --log_samples` writes, with the results beside them."""

    kind = "lm-eval"
    title = "a log of lm-evaluation-harness"
    settings = ("filter",)

    def detect(self, search: Search) -> Detected:
        """Return a source for each model, from the names of the files."""
        runs, skipped, warnings = _find_runs(search.files)
        sources, repeats = model_sources(runs)
        return Detected(sources, skipped, [*warnings, *repeats])

    def open(self, source: Source, options: FormatOptions) -> Table:
        """Return a row for each task and document, under the chosen filter."""
        with self.known_layout(source.shown):
            return _read_model(source, options.reading)

    def refuse_lookalike(self, header: Header) -> None:
        """Refuse a log that has lost its usual name, and say how to read it as a table."""
        if {"doc_id", "resps", "filtered_resps"} <= set(header.keys):
            after = header.columns[header.keys.index("filtered_resps") + 1 :]
            raise MissingColumnError(
                f"{header.shown} is {self.title}, of an early release or renamed. After the answers, it has "
                f"{listed(after, most=15) or 'nothing'}.",
                "Give the file of one task for each model, and name its metric with --score-column.",
            )


def _find_runs(files: Sequence[Found]) -> tuple[list[Run], list[Found], list[str]]:
    """Return the runs among `files`, the files of results that aren't read, and warnings."""
    by_run = defaultdict(list)
    for file in files:
        if match := _SAMPLES.fullmatch(file.name) or _RESULTS.fullmatch(file.name):
            by_run[file.folder, match["time"]].append(file)

    runs, skipped, warnings = [], [], []
    for (folder, time), given in by_run.items():
        samples = [file for file in given if _SAMPLES.fullmatch(file.name)]
        results = [file for file in given if file not in samples]
        if not samples or not results:  # either kind of file brings the other with it
            beside = [file for file in siblings(given[0]) if f"_{time}.json" in file.name]
            samples = samples or [file for file in beside if _SAMPLES.fullmatch(file.name)]
            results = results or [file for file in beside if _RESULTS.fullmatch(file.name)]
        if not samples:
            for file in given:
                if file.name.startswith("results_"):  # any other may be a table with a time in its name
                    skipped.append(file)
                    warnings.append(f"{file.shown} has no samples beside it; lm_eval writes them with --log_samples.")
            continue
        summary = _read_results(results[0].location, results[0].shown) if results else {}
        model = summary.get("model_name") or folder.rpartition("/")[2]
        if not results:
            warnings.append(f"{samples[0].shown} has no results file beside it, so its model is named by its folder.")
        arguments = str(summary.get("config", {}).get("model_args"))
        tasks = tuple(match["task"] for file in samples if (match := _SAMPLES.fullmatch(file.name)))
        runs.append(Run(str(model), tasks, (*samples, *results[:1]), time, arguments))
        skipped += results[1:]
    return runs, skipped, warnings


def _read_model(source: Source, reading: ReadOptions) -> Table:
    paths = [Path(file) for file in source.files]
    results = {m["time"]: _read_results(str(path), path.name) for path in paths if (m := _RESULTS.fullmatch(path.name))}
    tasks = [
        _read_task(path, match["task"], results.get(match["time"], {}))
        for path in paths
        if (match := _SAMPLES.fullmatch(path.name))
    ]
    present = dict.fromkeys(name for task in tasks for name in task.rows)
    # In a suite, a model may have skipped the tasks that have a chosen filter.
    if reading.filter and present.keys().isdisjoint(reading.filter) and not reading.benchmark:
        raise InputError(
            f'{source.shown} has no filter "{reading.filter[0]}".{nearest(reading.filter[0], present)}',
            f"Give --filter one of {listed(present)}.",
        )
    filters = {task.name: _chosen_filter(task, tasks, reading.filter, source.shown) for task in tasks}

    rows, notes, short = [], [], []
    means: dict[str, None] = {}
    directions: dict[str, bool] = {}
    for task in tasks:
        chosen = filters[task.name]
        offered = _mean_metrics(task, chosen)
        means.update(dict.fromkeys(offered))
        stated = task.results.get("higher_is_better", {}).get(task.name, {})
        directions |= {metric: stated[metric] for metric in offered if isinstance(stated.get(metric), bool)}
        dropped = set(task.metrics) - set(offered)
        rows += [{name: value for name, value in row.items() if name not in dropped} for row in task.rows[chosen]]
        expected = task.results.get("n-samples", {}).get(task.name, {}).get("effective", 0)
        if (held := len(task.rows[chosen])) < expected:
            short.append(f"{task.name} ({held:,} of {expected:,})")
        if reading.filter and chosen not in (*reading.filter, "none"):
            notes.append(f'{task.shown} was read with its only filter, "{chosen}".')

    if short:
        notes.append(f"{source.shown} holds fewer samples than the harness evaluated for {listed(short, most=3)}.")
    not_means = list(dict.fromkeys(metric for task in tasks for metric in task.metrics if metric not in means))
    if not means:
        raise InputError(
            f"{source.shown} has no metric that is a mean of per-sample numbers, only {listed(not_means)}.",
            "Compare on tasks with a metric such as acc or exact_match.",
        )
    if not_means:
        notes.append(f"These metrics are not means of per-sample numbers, so can't be compared: {listed(not_means)}.")
    fingerprint = "doc_hash" if all(row["doc_hash"] for row in rows) else None
    known = KnownColumns(("task", "doc_id"), tuple(means), fingerprint, directions, filters)
    return sample_table(rows, known, notes, source.shown)


def _read_results(location: str, shown: str) -> JsonObject:
    if not isinstance(results := read_document(location, shown), dict):
        raise InputError(f"{shown} is named like a results file of lm-evaluation-harness, but isn't one.", "Rename it.")
    return results


def _read_task(path: Path, name: str, results: JsonObject) -> _Task:
    rows: dict[str, list[JsonObject]] = defaultdict(list)
    metrics: dict[str, None] = {}
    seen = set()
    with open_text(path, path.name) as stream:
        for line, sample in line_records(enumerate(stream, 1), path.name):
            if "doc_id" not in sample:
                raise InputError(
                    f"{path.name}, line {line:,}, has no doc_id.", "Rename the file if lm_eval didn't write it."
                )
            filter_name, doc_id = sample.get("filter", "none"), json_text(sample["doc_id"])
            if (filter_name, doc_id) in seen and "filter" not in sample:
                raise InputError(
                    f"{path.name}, line {line:,}, repeats doc_id {doc_id} without naming its filter, as old versions "
                    "of lm-evaluation-harness did.",
                    "Run the task again with a current version.",
                )
            seen.add((filter_name, doc_id))
            logged = sample.get("metrics") or [k for k in sample if k not in _SAMPLE_FIELDS and not k.endswith("_hash")]
            metrics.update(dict.fromkeys(logged))
            row = {"task": name, "doc_id": doc_id, "doc_hash": _fingerprint(sample)}
            scores = {metric: _score(sample.get(metric)) for metric in logged}
            rows[filter_name].append(
                row | _prompt_and_response(sample) | scores | scalar_fields("doc", sample.get("doc"))
            )
    if not rows:
        raise InputError(f"{path.name} is empty.", "Run its task again, or leave it out.")
    return _Task(name, path.name, results, rows, list(metrics))


def _prompt_and_response(sample: JsonObject) -> JsonObject:
    """Return the first request's prompt, the response, and the answer that the filter took from it."""
    prompt = sample.get("arguments")
    while prompt and isinstance(prompt, dict | list):  # older releases log lists
        prompt = next(iter(prompt.values() if isinstance(prompt, dict) else prompt))
    answer = only_text(sample.get("filtered_resps"))
    return {"prompt": prompt, "response": only_text(sample.get("resps")), "answer": answer}


def _score(value: Any) -> Any:
    """Return a logged score. Up to 0.4.12, the harness logs NumPy's booleans and 32-bit floats as text."""
    if value in ("True", "False"):
        return value == "True"
    return float(value) if isinstance(value, str) and _NUMPY_FLOAT.fullmatch(value) else value


def _fingerprint(sample: JsonObject) -> str | None:
    """Return the harness's `doc_hash` or, if that covers an image's address in memory, one of the logged document."""
    logged: str | None = sample.get("doc_hash")
    texts = list(_texts(sample.get("doc")))
    has_address = any(map(_OBJECT.fullmatch, texts))
    if not logged or not (has_address or any(map(_IMAGE_DIGEST.fullmatch, texts))):
        return logged
    document = json.dumps(sample["doc"], indent=2, ensure_ascii=False)  # as the harness spells it for its digest
    if has_address:
        document = _OBJECT.sub(r"\1>", document)
    return hashlib.sha256(document.encode(errors="backslashreplace")).hexdigest()


def _texts(document: Any) -> Iterator[str]:
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _chosen_filter(task: _Task, tasks: Sequence[_Task], wanted: Sequence[str], shown: str) -> str:
    chosen = [name for name in task.rows if name in wanted] or list(task.rows)
    if len(chosen) == 1:
        return chosen[0]
    metrics = dict.fromkeys(metric for other in tasks for name in other.rows for metric in _mean_metrics(other, name))
    also = f" Choose among the metrics {listed(metrics)} with --score-column." if len(metrics) > 1 else ""
    raise InputError(
        f"{shown} scores the task {task.name} under several filters: {listed(chosen)}.",
        f"Choose one of them with --filter, as in --filter {shlex.quote(chosen[0])}.{also}",
    )


def _metric_name(configured: str) -> str:
    function = _FUNCTION.search(configured)
    return function["name"] if function else configured


def _mean_metrics(task: _Task, filter_name: str) -> list[str]:
    """Return the metrics whose figure, as the harness reports it, is the mean of their per-sample values."""
    configured = task.results.get("configs", {}).get(task.name, {}).get("metric_list") or []
    aggregations = {_metric_name(str(entry.get("metric"))): entry.get("aggregation") for entry in configured}
    has_functions = any(_FUNCTION.search(str(entry.get("metric"))) for entry in configured)
    means = []
    for metric in task.metrics:
        if (mean := mean_of(task.rows[filter_name], metric)) is None:
            continue
        aggregation = aggregations.get(metric)
        reported = task.results.get("results", {}).get(task.name, {}).get(f"{metric},{filter_name}")
        if aggregation is None and not has_functions:
            is_mean = metric not in _NOT_MEANS
        elif aggregation and str(aggregation).isidentifier():
            is_mean = aggregation in ("mean", "nanmean")
        else:  # the task's own function, which can be judged only by its result
            is_mean = isinstance(reported, int | float) and math.isclose(reported, mean)
        if is_mean:
            means.append(metric)
    return means
