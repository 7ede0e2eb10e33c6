"""From a comparison to a night: its date, its verdicts, and the candidates that had no baseline."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from discordant.configs.nightly import PREVIOUS, Pin
from discordant.configs.words import as_sentence
from discordant.stats.gate import Basis, Check, Criterion, GateOptions, Measurements, Reason, Verdict, gate, worst
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.io.backend import Commit
from discordant.tasks.results.conclusion import Conclusion
from discordant.tasks.results.gate_table import gate_table
from discordant.tasks.results.night import NOT_COMPARABLE, NightFacts, NightRecord
from discordant.tasks.results.record import ComparisonRecord, GateRecord
from discordant.tasks.results.schemas import PICKED
from discordant.tasks.store.baselines import Baselines
from discordant.tasks.store.outcomes import model_digests


@dataclass(frozen=True)
class Origin:
    """What a night is, beside a comparison."""

    name: str
    date: dt.date
    inputs: str
    label_coverage: float | None
    chances_to_fail: int
    versions: Mapping[str, str]
    forgotten: frozenset[str]  # the marks of the ids that were left out
    replaces: Commit | None = None  # for one that is made from a stored night, and so may replace no other


def as_night(
    result: Conclusion[ComparisonRecord], origin: Origin, tonight: AlignedModels, baselines: Baselines
) -> Conclusion[NightRecord]:
    """Add to a comparison what the store must know of it. A candidate without a baseline can't pass."""
    tables, record = dict(result.tables), result.record
    dates = {str(Pin(model, source.date)): source.date for model, source in baselines.sources.items()}
    # Polars scans all nights' leaderboards as one only while they have the same columns.
    board = tables["leaderboard"]
    if len(picked := board.select("metric", "model", *PICKED).drop_nulls("estimate_if_picked")):
        tables["picked"] = picked
    tables["leaderboard"] = board.drop(PICKED).with_columns(
        baseline_date=pl.Series([dates.get(model) for model in tables["leaderboard"]["model"]], dtype=pl.Date)
    )
    if record.settings.has_gate and (reasons := list(_reasons(record, tonight, baselines))):
        options = GateOptions(record.settings.alpha, record.settings.on_inconclusive, origin.chances_to_fail)
        decision = (record.gate and record.gate.decision) or gate(Measurements(), options)
        checks = (*decision.checks, *_unchecked(record, reasons))
        decision = replace(decision, checks=checks, reasons=(*reasons, *decision.reasons))
        tables["gate"], record = gate_table(decision), record.model_copy(update={"gate": GateRecord.of(decision)})
    verdict, verdicts = _verdicts(record, tables, baselines.not_comparable)
    facts = NightFacts(
        name=origin.name,
        date=origin.date,
        verdict=verdict,
        verdicts=verdicts,
        not_comparable=dict(baselines.not_comparable),
        stored_baselines=dict(baselines.sources),
        models=model_digests(tonight),
        scores=tonight.series[0].model_table.scores,
        inputs=origin.inputs,
        chosen_settings=record.settings.chosen(),
        label_coverage=origin.label_coverage,
        looks=origin.chances_to_fail,
        versions=dict(origin.versions),
    )
    return Conclusion(tables, NightRecord.model_validate(record.as_dict() | {"command": "nightly", "night": facts}))


def _verdicts(
    record: ComparisonRecord, tables: Mapping[str, pl.DataFrame], not_comparable: Mapping[str, str]
) -> tuple[str | None, dict[str, str]]:
    """Return the night's verdict and each candidate's: the gate's or, without one, its standing on the first metric."""
    verdicts: dict[str, str] = {}
    overall = NOT_COMPARABLE if not_comparable and not record.baselines else None
    if record.gate:
        by_model: dict[str, Verdict] = {}
        for model, verdict in tables["gate"].select("model", "verdict").iter_rows():
            by_model[model] = worst([verdict, by_model.get(model, verdict)])
        overall, verdicts = worst(by_model.values() or ["inconclusive"]), {**by_model}
    elif record.baselines:
        pairs = tables["pairs"].filter(metric=record.metrics[0].name)
        for model, baseline, winner in pairs.select("model_a", "model_b", "winner").iter_rows():
            if record.baselines.get(model) == baseline:
                words = ("ahead", "behind") if record.metrics[0].is_directed else ("higher", "lower")
                verdicts[model] = {model: words[0], baseline: words[1]}.get(winner, "can't be told apart")
    return overall, verdicts | dict.fromkeys(not_comparable, NOT_COMPARABLE)


def _reasons(record: ComparisonRecord, tonight: AlignedModels, baselines: Baselines) -> Iterator[Reason]:
    """Yield why some models' gates can't be checked."""
    if tonight.models == [record.settings.baseline]:
        yield Reason("absent", ())
        return
    by_cause: dict[str, list[str]] = {}
    for model, cause in baselines.not_comparable.items():
        if record.settings.margin and model not in baselines.first_runs:  # a bar needs no baseline
            by_cause.setdefault(cause, []).append(model)
    way_out = "Store that night on this test set, or pin another."
    if record.settings.baseline == PREVIOUS:
        way_out = "Store that night on this test set, or wait for the next."
    for cause, models in by_cause.items():
        yield Reason("not comparable", tuple(models), detail=f"{as_sentence(cause)} {way_out}")


def _unchecked(record: ComparisonRecord, reasons: Sequence[Reason]) -> Iterator[Check]:
    for metric in record.metrics:
        for reason in reasons if metric.margin is not None else ():
            for model in reason.models:
                sign, baseline = 1 if metric.higher_is_better else -1, str(record.settings.baseline)
                criterion = Criterion(
                    model, baseline, metric.name, None, None, sign, metric.margin or 0, metric.relative
                )
                yield Check(
                    criterion, Basis(metric.title, metric.percent, 0), note=f"{NOT_COMPARABLE}: {reason.detail}"
                )
