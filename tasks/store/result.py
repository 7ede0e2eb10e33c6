"""A night's result: a comparison, with its date and what the store must know of it."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from discordant.configs.nightly import Pin
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.report.comparison import comparison_report
from discordant.tasks.report.document import Block, Document, Paragraph
from discordant.tasks.report.phrases import capital, joined
from discordant.tasks.results import schemas
from discordant.tasks.results.record import ComparisonRecord, GateRecord
from discordant.tasks.results.result import Comparison
from discordant.tasks.store.baselines import Baselines
from discordant.tasks.store.outcomes import model_digests
from discordant.tasks.store.record import NOT_COMPARABLE, NightFacts, NightRecord, chosen_settings, night_verdicts


class Night(Comparison):
    dropped_models: Sequence[str] = ()  # those that the store had for this night, and lost by `--force`

    @cached_property
    def record(self) -> NightRecord:
        return NightRecord.model_validate(self.run)

    @property
    def gate_outcome(self) -> str | None:
        """The gate's verdict after `on_inconclusive`, which can't pass a night that lacks its pinned baseline."""
        record = self.record
        verdict, choice = record.gate.verdict if record.gate else None, record.settings.on_inconclusive
        if verdict != "inconclusive" or (choice == "pass" and not record.baselines):
            return verdict
        return choice or verdict

    def _build_document(self) -> Document:
        record = self.record
        facts, compared = record.night, bool(record.baselines)
        document = comparison_report(self.tables, record if compared else record.model_copy(update={"gate": None}))
        by_cause: dict[str, list[str]] = {}
        for model, cause in facts.not_comparable.items():
            by_cause.setdefault(cause, []).append(model)
        notes = " ".join(_sentence(f"for {joined(models)}, {cause}") for cause, models in by_cause.items())
        opening: list[Block] = list(document.opening)
        if record.gate and not compared:
            cause = _sentence(next(iter(by_cause)))
            text = f" The night is not comparable with its baseline, {record.settings.baseline}. {cause}"
            way_out = " Store that night on this test set, or pin another."
            opening.insert(0, Paragraph(text + way_out, "Gate: inconclusive."))
        elif notes:
            opening.insert(len(opening) if compared else 0, Paragraph(f" {notes}", "Not comparable."))
        return replace(document, title=f"{facts.name}, night of {facts.date}", opening=opening)


def _sentence(text: str) -> str:
    return capital(text) + ("." if not text.endswith("?") else "")


def as_night(
    result: Comparison, name: str, date: dt.date, tonight: AlignedModels, baselines: Baselines, inputs: str
) -> Night:
    tables, record = dict(result.tables), result.record
    dates = {str(Pin(model, source.date)): source.date for model, source in baselines.sources.items()}
    tables["leaderboard"] = result.leaderboard.with_columns(
        baseline_date=pl.Series([dates.get(model) for model in result.leaderboard["model"]], dtype=pl.Date)
    )
    if baselines.pin_unusable and record.settings.margin:
        tables["gate"] = _unchecked_gate(record, baselines)
        gate = GateRecord(verdict="inconclusive", candidates=dict.fromkeys(baselines.not_comparable, "inconclusive"))
        record = record.model_copy(update={"gate": gate})
    verdict, verdicts = night_verdicts(record, tables.__getitem__, baselines.not_comparable)
    facts = NightFacts(
        name=name,
        date=date,
        verdict=verdict,
        verdicts=verdicts,
        not_comparable=dict(baselines.not_comparable),
        stored_baselines=dict(baselines.sources),
        models=model_digests(tonight),
        scores=tonight.series[0].model_table.scores,
        inputs=inputs,
        chosen_settings=chosen_settings(record.settings),
    )
    return Night(tables, record.as_dict() | {"command": "nightly", "night": facts.as_dict()})


def _unchecked_gate(record: ComparisonRecord, baselines: Baselines) -> pl.DataFrame:
    return pl.concat(
        schemas.build_table(
            schemas.GATE,
            {
                "model": list(baselines.not_comparable),
                "baseline": record.settings.baseline,
                "metric": metric.name,
                "margin": metric.margin,
                "verdict": "inconclusive",
                "note": [f"{NOT_COMPARABLE}: {cause}" for cause in baselines.not_comparable.values()],
                "higher_is_better": metric.higher_is_better,
            },
        )
        for metric in record.metrics
        if metric.margin is not None
    )
