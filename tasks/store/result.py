"""A night's result: a comparison, with its date and what the store must know of it."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from discordant.configs.nightly import NightlySettings, Pin
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.report.comparison import comparison_report
from discordant.tasks.report.document import Block, Document, Paragraph
from discordant.tasks.report.phrases import capital, joined, share
from discordant.tasks.results import schemas
from discordant.tasks.results.record import ComparisonRecord, GateRecord
from discordant.tasks.results.result import Comparison, Result
from discordant.tasks.store.backend import Commit
from discordant.tasks.store.baselines import Baselines
from discordant.tasks.store.late_labels import Pending
from discordant.tasks.store.outcomes import model_digests
from discordant.tasks.store.pool_page import Decision
from discordant.tasks.store.record import (
    NOT_COMPARABLE,
    PENDING,
    Alert,
    NightFacts,
    NightRecord,
    alert_of,
    chosen_settings,
    gate_outcome,
    night_verdicts,
)

WHAT_TO_DO = "What to do:"
UNCONFIRMED = "beyond the margin, but by no more than chance gives now and then"
LONE_NIGHT = (
    "This night's gate is for it alone. As one of a pool's many, it fails only on far stronger evidence than usual; "
    "the history has the verdict of all nights together."
)


@dataclass(frozen=True)
class Origin:
    """What a night is, beside a comparison."""

    name: str
    date: dt.date
    inputs: str
    label_coverage: float | None
    looks: int
    replaces: Commit | None = None  # for one that is made from a stored night, and so may replace no other


@dataclass(frozen=True)
class Aftermath:
    """What a nightly run did beside storing its night."""

    outcome: str | None = None  # of the whole run, by which it exits
    others: Sequence["Night"] = ()  # nights that got their labels, or another baseline
    decisions: Sequence[Decision] = ()
    verdicts: Sequence[Paragraph] = ()  # the pool's
    problems: Sequence[str] = ()  # with other nights


class Night(Comparison):
    dropped_models: Sequence[str] = ()  # those that the store had for this night, and lost by `--force`
    earlier_alert: Alert | None = None  # of the night that it replaced
    aftermath = Aftermath()

    @cached_property
    def record(self) -> NightRecord:
        return NightRecord.model_validate(self.run)

    @property
    def date(self) -> dt.date:
        return self.record.night.date

    @property
    def gate_outcome(self) -> str | None:
        return gate_outcome(self.record)

    @property
    def alert(self) -> Alert | None:
        return alert_of(self.record)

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
            way_out = Paragraph(" Store that night on this test set, or pin another.", WHAT_TO_DO)
            ranking = [block for block in opening if not (isinstance(block, Paragraph) and block.lead == WHAT_TO_DO)]
            opening = [Paragraph(text, "Gate: inconclusive."), *ranking, way_out]
        elif notes:
            opening.insert(len(opening) if compared else 0, Paragraph(f" {notes}", "Not comparable."))
        if facts.looks > 1:
            opening = [block for block in opening if not (isinstance(block, Paragraph) and block.lead == WHAT_TO_DO)]
            opening.append(Paragraph(LONE_NIGHT))
        details = {"date": str(facts.date), "candidates": facts.verdicts, "not_comparable": facts.not_comparable}
        return replace(
            document,
            title=f"{facts.name}, night of {facts.date}",
            opening=opening,
            outcome=facts.verdict or document.outcome,
            details={**document.details, **details},
        )


class PendingNight(Result):
    """A night that waits for its labels. It has no tables."""

    def __init__(self, nightly: NightlySettings, pending: Pending) -> None:
        facts = {
            "name": nightly.name,
            "date": str(pending.date),
            "verdict": PENDING,
            "label_coverage": pending.coverage,
        }
        super().__init__({}, {"command": "nightly", "inputs": {}, "warnings": [], "gate": None, "night": facts})
        self.nightly, self.pending = nightly, pending
        self.aftermath = Aftermath()

    def _build_document(self) -> Document:
        nightly, pending = self.nightly, self.pending
        have = f"{share(pending.coverage)} of its samples have" if pending.coverage else "none of its samples has"
        wanted = share(nightly.min_label_coverage)
        text = f" The night of {pending.date} counts at a label coverage of {wanted}, and {have} a label."
        if pending.final:
            text += " Its revisit_days are over, so only a backfill will look at it again."
        else:
            text += f" The runs up to {pending.date + dt.timedelta(nightly.revisit_days)} will look again."
        title, details = f"{nightly.name}, night of {pending.date}", self.run["night"]
        return Document(title, [Paragraph(text, "Pending.")], outcome=PENDING, details=details)


def _sentence(text: str) -> str:
    return capital(text) + ("." if not text.endswith("?") else "")


def as_night(result: Comparison, origin: Origin, tonight: AlignedModels, baselines: Baselines) -> Night:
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
        name=origin.name,
        date=origin.date,
        verdict=verdict,
        verdicts=verdicts,
        not_comparable=dict(baselines.not_comparable),
        stored_baselines=dict(baselines.sources),
        models=model_digests(tonight),
        scores=tonight.series[0].model_table.scores,
        inputs=origin.inputs,
        chosen_settings=chosen_settings(record.settings),
        label_coverage=origin.label_coverage,
        looks=origin.looks,
    )
    return Night(tables, record.as_dict() | {"command": "nightly", "night": facts.as_dict()})


def with_confirmed_failures(result: Comparison, strict: Comparison) -> Comparison:
    """A check stays failed only if it fails in `strict` too: the same comparison, at a smaller alpha."""
    keys = ["model", "metric", "slice_by", "slice"]
    confirmed = strict.tables["gate"].select(*keys, confirmed=pl.col("verdict") == "fail")
    gate = result.tables["gate"].join(confirmed, on=keys, how="left", nulls_equal=True, maintain_order="left")
    doubtful = (pl.col("verdict") == "fail") & ~pl.col("confirmed")
    gate = gate.with_columns(
        verdict=pl.when(doubtful).then(pl.lit("inconclusive")).otherwise("verdict"),
        note=pl.when(doubtful).then(pl.lit(UNCONFIRMED)).otherwise("note"),
    ).drop("confirmed")
    tables = result.tables | {"gate": gate}
    verdict, candidates = night_verdicts(result.record, tables.__getitem__, {})
    changes: dict[str, object] = {"gate": GateRecord.model_validate({"verdict": verdict, "candidates": candidates})}
    if UNCONFIRMED in gate["note"]:
        changes["warnings"] = [*result.warnings, f"This night is {UNCONFIRMED}. So it doesn't fail alone."]
    return Comparison(tables, result.record.model_copy(update=changes))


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
