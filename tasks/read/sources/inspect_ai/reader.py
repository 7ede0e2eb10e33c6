"""Finding Inspect AI's logs, and the model and task of each."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.tasks.io.listing import Found
from discordant.tasks.read.formats.json_values import JsonObject
from discordant.tasks.read.sources.base import Detected, Search
from discordant.tasks.read.sources.inspect_ai.containers import ARCHIVE_EXTENSION, read_spec
from discordant.tasks.read.sources.inspect_ai.scores import read_samples, shared_questions
from discordant.tasks.read.sources.runs import Run, differing_settings, grouped, model_sources
from discordant.tasks.read.sources.tool_logs import LogFile, LogRows, ToolLogs

_MANIFESTS = ("logs.json", "listing.json", "eval-set.json")  # what Inspect writes beside its logs
_COMPANION = re.compile(r"(?P<log>.+?)\.(shards|checkpoints)/.+")
_SHARD = re.compile(r"(?P<shards>.+\.shards)/(?P<number>[^/]+)/[^/]+\.eval")
# What `inspect eval-set` takes to have no bearing on a model's answers; and headers, which may hold keys.
_TRANSPORT_SETTINGS = {
    "adaptive_connections",
    "attempt_timeout",
    "batch",
    "cache",
    "cache_prompt",
    "extra_headers",
    "max_connections",
    "max_retries",
    "stream_idle_timeout",
    "timeout",
}


class InspectLogs(ToolLogs):
    """Inspect's .eval archives and JSON logs, each of one task on one model."""

    kind = "inspect"
    title = "a log of Inspect AI"
    repeat = "epoch"
    fingerprint = "sample_hash"

    def detect(self, search: Search) -> Detected:
        """Return a source for each model, from the head of each log."""
        files = _without_companions(search.files)
        specs = {}
        for file in files:
            if file.name.lower().endswith((ARCHIVE_EXTENSION, ".json")):
                with self.known_layout(file.shown):
                    spec = read_spec(file.location, file.shown)
                if spec and "model" in spec and "task" in spec:
                    specs[file] = spec
        runs, warnings = _find_runs(specs)
        sources, repeats = model_sources(runs)
        folders = {run.files[0].folder for run in runs}
        manifests = [file for file in files if file.name in _MANIFESTS and file.folder in folders]
        return Detected(sources, {*search.files} - {*files} | {*manifests}, [*warnings, *repeats])

    def samples(self, log: LogFile) -> LogRows:
        """Return a row for each sample and epoch."""
        return read_samples(log, averaged=not self.keeps_repeats(log.reading))

    def caveats(self, rows: Sequence[JsonObject]) -> Sequence[str]:
        """Warn of tasks whose variants share questions."""
        return list(shared_questions(rows))


def _without_companions(files: Sequence[Found]) -> list[Found]:
    """Leave out NAME.shards/ and NAME.checkpoints/ where the log NAME.eval, which holds their results, is there."""
    archives = [file.location for file in files if file.name.endswith(ARCHIVE_EXTENSION)]
    logs = {location.removesuffix(ARCHIVE_EXTENSION).removesuffix("-recovered") for location in archives}
    kept = [file for file in files if not ((part := _COMPANION.fullmatch(file.location)) and part["log"] in logs)]
    first_shard: dict[str, str] = {}
    for file in kept:
        shard = _SHARD.fullmatch(file.location)
        if shard and first_shard.setdefault(shard["shards"], shard["number"]) != shard["number"]:
            raise InputError(
                f"{file.shown} is one of several shards of a run of Inspect, whose merged log was not given.",
                "Give that log in their place. `inspect log merge-shards` writes it.",
            )
    return kept


def _find_runs(specs: Mapping[Found, JsonObject]) -> tuple[list[Run], list[str]]:
    """Return a run for each log, from its "eval" object, and warnings."""
    runs, warnings = [], []
    one_model = len({spec["model"] for spec in specs.values()}) == 1
    for task, logs in grouped(specs, [spec["task"] for spec in specs.values()]).items():
        task_runs = [_run(file, specs[file]) for file in logs]
        arguments = differing_settings([specs[file].get("task_args") or {} for file in logs])
        variants = grouped(arguments, [run.model for run in task_runs])
        if one_model:  # then the variants are all that there is to compare
            task_runs = [replace(run, variant=label) for run, label in zip(task_runs, arguments, strict=True)]
        elif any(len(set(labels)) > 1 for labels in variants.values()):
            task_runs = [
                replace(run, tasks=(f"{task} ({label})",)) for run, label in zip(task_runs, arguments, strict=True)
            ]
        elif any(arguments):
            given = listed(f"{model} ({labels[0]})" for model, labels in variants.items())
            warnings.append(f"The models were given the task {task} with different arguments: {given}.")
        runs += task_runs
    return runs, warnings


def _run(file: Found, spec: JsonObject) -> Run:
    arguments = json.dumps(spec.get("model_args") or {}, sort_keys=True)
    generation = spec.get("model_generate_config") or {}
    settings = {name: value for name, value in generation.items() if name not in _TRANSPORT_SETTINGS}
    return Run(spec["model"], (spec["task"],), (file,), spec.get("created", ""), arguments, settings)
