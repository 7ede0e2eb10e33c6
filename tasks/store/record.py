"""A night's `run.json`, and how to tell that it is still as it was written."""

import datetime as dt
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import polars as pl

from discordant.configs.compare import CompareSettings
from discordant.configs.presenting import ReportOptions
from discordant.configs.settings import PATH, RunOptions
from discordant.stats.gate import Verdict, worst
from discordant.tasks.io.digests import digest
from discordant.tasks.io.output import REPORT_FILE
from discordant.tasks.results.record import ComparisonRecord, Record

NOT_COMPARABLE = "not comparable"
PENDING = "pending"
CHECKSUM = "checksum"
OUTCOMES_FILE = "outcomes.parquet"

TableReader = Callable[[str], pl.DataFrame]


class StoredBaseline(Record):
    date: dt.date
    digest: str  # of the model's results on that night


class NightFacts(Record):
    name: str
    date: dt.date
    verdict: str | None
    verdicts: dict[str, str]  # each candidate's
    not_comparable: dict[str, str]  # the cause, for each model that has no baseline
    stored_baselines: dict[str, StoredBaseline]  # those it looked to, whether or not they were comparable
    models: dict[str, str]  # the digest of each one's results
    scores: list[str]
    inputs: str  # a digest of all the input files
    chosen_settings: dict[str, Any]
    label_coverage: float | None = None  # the share of its samples that had a label, where labels come late
    looks: int = 1  # the divisor of alpha at which its gate fails; above 1 in a pool


class NightRecord(ComparisonRecord):
    night: NightFacts
    checksum: str | None = None  # of all the rest; the nights of the first release have none


def chosen_settings(settings: CompareSettings) -> dict[str, Any]:
    """Those away from their defaults, so that one which a later release adds changes nothing."""
    paths = {name for name, field in CompareSettings.model_fields.items() if field.json_schema_extra == PATH}
    unimportant = {*RunOptions.model_fields, *ReportOptions.model_fields, *paths}
    return settings.model_dump(mode="json", exclude_defaults=True, exclude=unimportant)


class Alert(NamedTuple):
    outcome: str
    models: list[str]


def alert_of(record: NightRecord) -> Alert | None:
    """Return what somebody should hear of. A night of a pool is expected to be inconclusive."""
    if not (gate := record.gate):
        return None
    outcome = gate.decision.outcome if gate.decision and record.night.looks == 1 else gate.verdict
    if outcome == "pass" or (record.night.looks > 1 and outcome != "fail"):
        return None
    return Alert(outcome, sorted(model for model, verdict in gate.candidates.items() if verdict == gate.verdict))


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
        facts.chosen_settings == chosen_settings(record.settings),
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
