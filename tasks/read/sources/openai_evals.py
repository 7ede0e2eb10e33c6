"""The record that `oaieval` writes: a line with the run's spec, one for each event, and one with the final report."""

import json
import re
from collections import defaultdict

from discordant.configs.errors import InputError
from discordant.tasks.io.listing import Found
from discordant.tasks.read.formats.json_values import JsonObject
from discordant.tasks.read.sources.runs import Run
from discordant.tasks.read.sources.tool_logs import LogFile, LogRows, ToolLogs, mean_of, only_text

_START = re.compile(r'\s*\{\s*"spec"\s*:\s*\{.*"eval_name"')


class OpenAiEvalsLogs(ToolLogs):
    """Records of the `evals` package, each of one eval on one model."""

    kind = "openai-evals"
    title = "a log of OpenAI evals"
    id = ("task", "sample_id")
    usual = ("accuracy", "score")

    def run(self, file: Found) -> Run | None:
        """Name the model by the first completion function. Any other is the grader."""
        if not re.search(r"\.(jsonl|log)(\.gz)?$", file.name) or not _START.match(file.head):
            return None
        spec = json.loads(file.head.lstrip().partition("\n")[0])["spec"]
        model = spec.get("model_name") or spec["completion_fns"][0]
        return Run(model, (spec["eval_name"],), (file,), spec.get("created_at", ""))

    def samples(self, log: LogFile) -> LogRows:
        """Return a row for each sample, with the mean of what its events recorded."""
        texts: dict[str, JsonObject] = {}
        events: dict[str, list[JsonObject]] = defaultdict(list)
        report = None
        for line in log.records():
            if "final_report" in line:
                report = line["final_report"] or {}
            elif "spec" not in line:
                sample, data = line["sample_id"], line.get("data") or {}
                row = texts.setdefault(sample, {"sample_id": sample})
                if line["type"] == "sampling" and "prompt" not in row:  # later ones are the grader's
                    row |= {"prompt": data.get("prompt"), "response": only_text(data.get("sampled"))}
                elif line["type"] in ("match", "metrics"):
                    events[sample].append({"accuracy": data["correct"]} if line["type"] == "match" else data)
        if report is None:
            raise InputError(
                f"{log.shown} is {self.title} without a final report, so its run did not finish.",
                "Run it again, or leave it out.",
            )
        recorded = [event for of_sample in events.values() for event in of_sample]
        names = dict.fromkeys(name for event in recorded for name in event)
        scores = [name for name in names if mean_of(recorded, name) is not None]
        rows = [row | {name: _whole_mean(events[sample], name) for name in scores} for sample, row in texts.items()]
        return LogRows(rows, scores, reported=report)


def _whole_mean(events: list[JsonObject], name: str) -> float | None:
    """Return the mean of a sample's scores, which is a gap if its grader failed on any of them."""
    return None if any(event.get(name, 0) is None for event in events) else mean_of(events, name)
