"""A night's `run.json`, and how to tell that it is still as it was written."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from discordant.configs.compare import CompareSettings
from discordant.stats.gate import Verdict, worst
from discordant.tasks.io.digests import digest
from discordant.tasks.io.output import REPORT_FILE
from discordant.tasks.results.night import NOT_COMPARABLE, NightRecord
from discordant.tasks.results.record import ComparisonRecord, Record

CHECKSUM = "checksum"
OUTCOMES_FILE = "outcomes.parquet"

TableReader = Callable[[str], pl.DataFrame]


def night_verdicts(
    record: ComparisonRecord, table: TableReader, not_comparable: Mapping[str, str]
) -> tuple[str | None, dict[str, str]]:
    """The night's and each candidate's: the gate's or, without one, how it stands on the first metric."""
    verdicts: dict[str, str] = {}
    overall = NOT_COMPARABLE if not_comparable and not record.baselines else None
    if record.gate:
        by_model: dict[str, Verdict] = {}
        for model, verdict in table("gate").select("model", "verdict").iter_rows():
            by_model[model] = worst([verdict, by_model.get(model, verdict)])
        overall, verdicts = worst(by_model.values() or ["inconclusive"]), {**by_model}
    elif record.baselines:
        pairs = table("pairs").filter(metric=record.metrics[0].name)
        for model, baseline, winner in pairs.select("model_a", "model_b", "winner").iter_rows():
            if record.baselines.get(model) == baseline:
                words = ("ahead", "behind") if record.metrics[0].is_directed else ("higher", "lower")
                verdicts[model] = {model: words[0], baseline: words[1]}.get(winner, "can't be told apart")
    return overall, verdicts | dict.fromkeys(not_comparable, NOT_COMPARABLE)


def sealed(content: bytes) -> bytes:
    """`run.json` with its checksum."""
    values = json.loads(content)
    return json.dumps(values | {CHECKSUM: digest(values)}, indent=2).encode() + b"\n"


def seal_holds(values: Mapping[str, Any]) -> bool:
    return bool(values[CHECKSUM] == digest({key: value for key, value in values.items() if key != CHECKSUM}))


def agrees_with_tables(record: NightRecord, values: Mapping[str, Any], table: TableReader) -> bool:
    """For a record without a checksum: whether it agrees with itself, and with the tables that it vouches for."""
    facts, gate = record.night, record.gate
    needed = {"leaderboard.parquet", "pairs.parquet", OUTCOMES_FILE, REPORT_FILE}
    if not needed <= record.files.keys() or bool(gate) != ("gate.parquet" in record.files):
        return False
    if _has_unknown_keys(record) or values["settings"].keys() - CompareSettings.model_fields.keys():
        return False
    board = table("leaderboard")
    stored = board.drop_nulls("baseline_date")
    checks = [
        (facts.verdict, facts.verdicts) == night_verdicts(record, table, facts.not_comparable),
        facts.chosen_settings == record.settings.chosen(),
        set(board["model"]) == record.data.models.keys(),
        set(board["model"]) - set(stored["model"]) == facts.models.keys(),
        set(stored["model"]) <= {f"{model}@{source.date}" for model, source in facts.stored_baselines.items()},
        {*record.baselines, *record.baselines.values()} <= record.data.models.keys(),
        set(board.select("metric", "higher_is_better").rows())
        == {(metric.name, metric.higher_is_better) for metric in record.metrics},
        board["n"].max() == record.data.samples,
    ]
    if gate:
        checks += [
            (gate.verdict, gate.candidates) == night_verdicts(record, table, {}),
            set(table("gate").select("metric", "margin").rows())
            == {(metric.name, metric.margin) for metric in record.metrics if metric.margin is not None},
        ]
    return all(checks)


def _has_unknown_keys(part: object) -> bool:
    if isinstance(part, Record):
        return bool(part.model_extra) or any(_has_unknown_keys(value) for _, value in part)
    if isinstance(part, dict | list):
        return any(map(_has_unknown_keys, part.values() if isinstance(part, dict) else part))
    return False
