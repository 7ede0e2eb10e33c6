"""A night's result: a comparison, with its date and what the store must know of it."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from discordant.configs.nightly import PREVIOUS, NightlySettings, Pin
from discordant.configs.words import joined, share
from discordant.stats.gate import Basis, Check, Criterion, Decision, GateOptions, Measurements, Reason, gate
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.report.comparison import comparison_report
from discordant.tasks.report.decision import decision_details, decision_paragraphs
from discordant.tasks.report.document import Block, Document, Paragraph
from discordant.tasks.report.result import Comparison, Result
from discordant.tasks.results.gate_table import gate_table
from discordant.tasks.results.record import ComparisonRecord, GateRecord
from discordant.tasks.store.backend import Commit
from discordant.tasks.store.baselines import Baselines
from discordant.tasks.store.late_labels import Pending
from discordant.tasks.store.outcomes import model_digests
from discordant.tasks.store.record import (
    NOT_COMPARABLE,
    PENDING,
    Alert,
    NightFacts,
    NightRecord,
    alert_of,
    chosen_settings,
    night_verdicts,
)

ONE_OF_A_POOL = Paragraph(
    " The series pools its nights, and its summary.md and history.md have the decision. Below is this night by itself.",
    "One night decides nothing.",
)


@dataclass(frozen=True)
class Origin:
    """What a night is, beside a comparison."""

    name: str
    date: dt.date
    inputs: str
    label_coverage: float | None
    chances_to_fail: int
    replaces: Commit | None = None  # for one that is made from a stored night, and so may replace no other


@dataclass(frozen=True)
class RunSummary:
    """What a nightly run comes to, beside storing its night."""

    decision: Decision | None = None  # of the whole run, by which it exits
    opening: Sequence[Block] = ()  # that decision in words, unless it is the night's own
    others: Sequence["Night"] = ()  # nights that got their labels, or another baseline
    problems: Sequence[str] = ()  # with other nights
    pooled: bool = False
    passed_before: bool = False  # whether the pool did
    later: dt.date | None = None  # the series' last night, where that is after the run's
    shareable_problems: Sequence[str] = ()  # the problems, without what may quote samples


class NightResult(Result):
    """As a nightly run returns it, its decision and its verdict are the run's, which can rest on other nights too."""

    summary: RunSummary | None = None
    _own_verdict = ""

    def conclude(self, summary: RunSummary) -> None:
        own = self._document
        self.summary, self._own_verdict = summary, own.verdict
        opening = list(own.opening)
        if summary.opening:
            opening = [*summary.opening, *self._beside_another(opening)]
        decision = summary.decision
        if decision and summary.later and isinstance(first := opening[0], Paragraph):
            as_of = f"That is as of {self.run['night']['date']}; the history goes on to {summary.later}."
            opening[0] = replace(first, text=f"{first.text} {as_of}")
        details = {
            "outcome": decision and decision.outcome,
            "decisions": decided_candidates(decision) if decision else [],
            "night_verdict": self.run["night"]["verdict"],
            "other_nights": {str(each.date): each.record.night.verdict for each in summary.others},
        }
        if decision and summary.opening:
            details |= decision_details(decision)
        others = [
            Paragraph(f" {each.record.night.verdict or 'stored'}.", f"The night of {each.date}, brought up to date:")
            for each in summary.others
        ]
        self._document = replace(
            own,
            opening=opening,
            glance=others if summary.opening else [*own.glance, *others],
            outcome=decision.verdict if decision else own.outcome,
            details={**own.details, **details},
        )

    def _beside_another(self, opening: list[Block]) -> list[Block]:
        """Return what stays of the opening below a decision that is not the night's own."""
        return opening

    @property
    def own_decision(self) -> Decision | None:
        return None

    @property
    def decision(self) -> Decision | None:
        return self.summary.decision if self.summary else self.own_decision


def decided_candidates(decision: Decision) -> list[dict[str, str]]:
    """Return the verdict of each of a pool's candidates that has one, with its date and its words."""
    return [
        {
            "model": model,
            "verdict": decision.candidates[model],
            "date": str(date),
            "summary": str(decision_paragraphs(decision.on(model))[0]),
        }
        for model, date in decision.decided_on.items()
    ]


class Night(NightResult, Comparison):
    dropped_models: Sequence[str] = ()  # those that the store had for this night, and lost by `--force`
    earlier_alert: Alert | None = None  # of the night that it replaced

    @cached_property
    def record(self) -> NightRecord:
        return NightRecord.model_validate(self.run)

    @property
    def date(self) -> dt.date:
        return self.record.night.date

    @property
    def own_decision(self) -> Decision | None:
        return self.record.gate.decision if self.record.gate else None

    @property
    def own_verdict(self) -> str:
        return self._own_verdict or self.verdict

    @property
    def alert(self) -> Alert | None:
        return alert_of(self.record)

    def _beside_another(self, opening: list[Block]) -> list[Block]:
        return [Paragraph(f" {warning}", "Warning:") for warning in self.record.verdict_warnings]

    def _build_document(self) -> Document:
        record, decision = self.record, self.own_decision
        facts, compared = record.night, bool(record.baselines)
        document = comparison_report(self.tables, record if compared else record.model_copy(update={"gate": None}))
        opening = list(document.opening)
        if decision:
            told = decision_paragraphs(decision)
            rest = [block for block in opening if block not in told and not _is_advice(block)]
            if facts.looks > 1 and decision.verdict != "fail":
                told = [ONE_OF_A_POOL]
            elif facts.looks > 1:
                told = told[:1]  # the others would say to ship a candidate that didn't fail
            opening = [*told, *rest]
        by_cause: dict[str, list[str]] = {}
        for model, cause in facts.not_comparable.items():
            if not (decision and decision.reasons_for(model)):
                by_cause.setdefault(cause, []).append(model)
        if by_cause and not (decision and not decision.candidates):
            notes = " ".join(_sentence(f"For {joined(models)}, {cause}") for cause, models in by_cause.items())
            opening.insert(len(opening) if compared or decision else 0, Paragraph(f" {notes}", "Not comparable."))
        details = {"date": str(facts.date), "candidates": facts.verdicts, "not_comparable": facts.not_comparable}
        if decision and not compared:
            details = decision_details(decision) | details
        return replace(
            document,
            title=f"{facts.name}, night of {facts.date}",
            opening=opening,
            outcome=facts.verdict or document.outcome,
            details={**document.details, **details},
        )


def _is_advice(block: Block) -> bool:
    """Return whether it is a ranking's, which must not stand beside a gate's decision."""
    return isinstance(block, Paragraph) and block.lead == "What to do:"


class PendingNight(NightResult):
    """A night that waits for its labels. It has no tables."""

    def __init__(self, nightly: NightlySettings, pending: Pending) -> None:
        facts = {
            "name": nightly.name,
            "date": str(pending.date),
            "verdict": PENDING,
            "label_coverage": pending.coverage,
        }
        super().__init__({}, {"command": "nightly", "inputs": {}, "warnings": [], "gate": None, "night": facts})
        self.nightly, self.pending, self.date = nightly, pending, pending.date

    def _build_document(self) -> Document:
        nightly, pending = self.nightly, self.pending
        have = f"{share(pending.coverage)} of its samples have" if pending.coverage else "none of its samples has"
        wanted = share(nightly.min_label_coverage)
        text = f" The night of {pending.date} counts at a label coverage of {wanted}, and {have} a label."
        if pending.final:
            text += " Its revisit_days are over, so only a backfill will look at it again."
        else:
            text += f" The runs up to {pending.date + dt.timedelta(nightly.revisit_days)} will look again."
        title = f"{nightly.name}, night of {pending.date}"
        details = {key: value for key, value in self.run["night"].items() if key != "verdict"}  # that is the run's
        return Document(title, [Paragraph(text, "Pending.")], outcome=PENDING, details=details)


def _sentence(text: str) -> str:
    return text + ("." if not text.endswith("?") else "")


def as_night(result: Comparison, origin: Origin, tonight: AlignedModels, baselines: Baselines) -> Night:
    tables, record = dict(result.tables), result.record
    dates = {str(Pin(model, source.date)): source.date for model, source in baselines.sources.items()}
    tables["leaderboard"] = result.leaderboard.with_columns(
        baseline_date=pl.Series([dates.get(model) for model in result.leaderboard["model"]], dtype=pl.Date)
    )
    if record.settings.margin and (reasons := list(_reasons(record, tonight, baselines))):
        options = GateOptions(record.settings.alpha, record.settings.on_inconclusive, origin.chances_to_fail)
        decision = result.decision or gate(Measurements(), options)
        checks = (*decision.checks, *_unchecked(record, reasons))
        decision = replace(decision, checks=checks, reasons=tuple(reasons))
        tables["gate"], record = gate_table(decision), record.model_copy(update={"gate": GateRecord.of(decision)})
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
        looks=origin.chances_to_fail,
    )
    return Night(tables, record.as_dict() | {"command": "nightly", "night": facts.as_dict()})


def _reasons(record: ComparisonRecord, tonight: AlignedModels, baselines: Baselines) -> Iterator[Reason]:
    """Yield why some models' gates can't be checked."""
    if tonight.models == [record.settings.baseline]:
        yield Reason("absent", ())
        return
    by_cause: dict[str, list[str]] = {}
    for model, cause in baselines.not_comparable.items():
        if model not in baselines.first_runs:
            by_cause.setdefault(cause, []).append(model)
    way_out = "Store that night on this test set, or pin another."
    if record.settings.baseline == PREVIOUS:
        way_out = "Store that night on this test set, or wait for the next."
    for cause, models in by_cause.items():
        yield Reason("not comparable", tuple(models), detail=f"{_sentence(cause)} {way_out}")


def _unchecked(record: ComparisonRecord, reasons: Sequence[Reason]) -> Iterator[Check]:
    for metric in record.metrics:
        for reason in reasons if metric.margin is not None else ():
            for model in reason.models:
                sign, baseline = 1 if metric.higher_is_better else -1, str(record.settings.baseline)
                criterion = Criterion(model, baseline, metric.name, None, None, sign, metric.margin or 0)
                yield Check(
                    criterion, Basis(metric.title, metric.percent, 0), note=f"{NOT_COMPARABLE}: {reason.detail}"
                )
