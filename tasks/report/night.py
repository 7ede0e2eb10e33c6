"""A night's result and its report: a comparison's, under the decision of the whole run."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

from discordant.configs.nightly import SeriesOptions
from discordant.configs.words import as_sentence, joined, share
from discordant.stats.caching import cached_property
from discordant.stats.gate import Decision
from discordant.tasks.report.comparison import comparison_report
from discordant.tasks.report.decision import decision_details, decision_paragraphs
from discordant.tasks.report.document import Block, Document, Paragraph
from discordant.tasks.report.history.pool import run_opening
from discordant.tasks.report.outline import warning_paragraphs
from discordant.tasks.report.result import Comparison, Result
from discordant.tasks.results.night import PENDING, Alert, NightRecord, Pending, alert_of
from discordant.tasks.results.run_summary import RunSummary

ONE_OF_A_POOL = Paragraph(
    "The series pools its nights, and its summary.md and history.md have the decision. Below is this night by itself.",
    "One night decides nothing.",
)


class NightResult(Result):
    """As a nightly run returns it, its decision and its verdict are the run's, which can rest on other nights too."""

    summary: RunSummary | None = None
    others: Sequence["Night"] = ()  # nights that got their labels, or another baseline, in this run

    def conclude(self, summary: RunSummary, others: Sequence["Night"]) -> None:
        """Put the run's decision first in the report."""
        alone = self._document
        self.summary, self.others = summary, others
        self._document = self._in_its_run(alone)

    def _in_its_run(self, alone: Document) -> Document:
        if (summary := self.summary) is None:
            return alone
        of_run, others = run_opening(summary), self.others
        opening = [*of_run, *self._beside_another(alone)] if of_run else list(alone.opening)
        decision = summary.decision
        if decision and summary.later and isinstance(first := opening[0], Paragraph):
            as_of = f"That is as of {self.run['night']['date']}; the history goes on to {summary.later}."
            opening[0] = replace(first, text=f"{first.text} {as_of}")
        details = {
            "outcome": decision and decision.outcome,
            "decisions": decided_candidates(decision) if decision else [],
            "night_verdict": self.run["night"]["verdict"],
            "other_nights": {str(night.date): night.record.night.verdict for night in others},
        }
        if decision and of_run:
            details |= decision_details(decision)
        revised = [night.revision for night in others]
        return replace(
            alone,
            opening=opening,
            glance=revised if of_run else [*alone.glance, *revised],
            outcome=decision.verdict if decision else alone.outcome,
            details={**alone.details, **details},
        )

    def _beside_another(self, alone: Document) -> Sequence[Block]:
        """Return what stays of the opening below a decision that is not the night's own."""
        return alone.opening

    @property
    def own_decision(self) -> Decision | None:
        return self._gate_decision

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
    def decides_nothing(self) -> bool:
        """Whether it is one night of a pool, which alone can only fail."""
        return self.record.night.looks > 1 and not (self.own_decision and self.own_decision.verdict == "fail")

    @property
    def revision(self) -> Paragraph:
        """Its verdict, as another night's run tells it."""
        return Paragraph(f"{self.record.night.verdict or 'stored'}.", f"The night of {self.date}, brought up to date:")

    @property
    def alert(self) -> Alert | None:
        return alert_of(self.record)

    @property
    def is_news(self) -> bool:
        """False if the night that it replaced has raised the same alert."""
        return not self.alert or self.alert != self.earlier_alert

    def _beside_another(self, alone: Document) -> Sequence[Block]:
        return warning_paragraphs(self.record.verdict_warnings)

    def _build_document(self) -> Document:
        record, decision = self.record, self.own_decision
        facts, compared = record.night, bool(record.baselines)
        decided = decision_paragraphs(decision) if decision else []
        if decision and facts.looks > 1:  # where it fails, the others would say to ship a candidate that didn't
            decided = [ONE_OF_A_POOL] if self.decides_nothing else decided[:1]
        shown = record if compared else record.model_copy(update={"gate": None})
        document = comparison_report(self.tables, shown, decided)
        opening = list(document.opening)
        by_cause: dict[str, list[str]] = {}
        for model, cause in facts.not_comparable.items():
            if not (decision and decision.reasons_for(model)):
                by_cause.setdefault(cause, []).append(model)
        if by_cause and not (decision and not decision.candidates):
            notes = " ".join(as_sentence(f"For {joined(models)}, {cause}") for cause, models in by_cause.items())
            opening.insert(len(opening) if compared or decision else 0, Paragraph(notes, "Not comparable."))
        details = {"date": str(facts.date), "candidates": facts.verdicts, "not_comparable": facts.not_comparable}
        if decision and not compared:
            details = decision_details(decision) | details
        return replace(
            document,
            title=f"{facts.name}, night of {facts.date}",
            subject="",
            night=str(facts.date),
            opening=opening,
            outcome=facts.verdict or document.outcome,
            details={**document.details, **details},
        )


class PendingNight(NightResult):
    """A night that waits for its labels. It has no tables."""

    def __init__(self, options: SeriesOptions, pending: Pending) -> None:
        date, coverage = str(pending.date), pending.coverage
        facts = {"name": options.name, "date": date, "verdict": PENDING, "label_coverage": coverage}
        super().__init__({}, {"command": "nightly", "inputs": {}, "warnings": [], "gate": None, "night": facts})
        self.options, self.pending, self.date = options, pending, pending.date

    def _build_document(self) -> Document:
        options, pending = self.options, self.pending
        have = f"{share(pending.coverage)} of its samples have" if pending.coverage else "none of its samples has"
        wanted = share(options.min_label_coverage)
        text = f"The night of {pending.date} counts at a label coverage of {wanted}, and {have} a label."
        if pending.final:
            text += " Its revisit_days are over, so only a backfill will look at it again."
        else:
            text += f" The runs up to {pending.date + dt.timedelta(options.revisit_days)} will look again."
        title = f"{options.name}, night of {pending.date}"
        details = {key: value for key, value in self.run["night"].items() if key != "verdict"}  # that is the run's
        return Document(title, [Paragraph(text, "Pending.")], outcome=PENDING, details=details)
