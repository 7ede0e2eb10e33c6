"""A night's result: a comparison, with its date and what the store must know of it."""

import datetime as dt
from dataclasses import replace
from typing import Any

import polars as pl

from discordant.configs.nightly import Pin
from discordant.tasks.report.comparison import comparison_report
from discordant.tasks.report.document import Block, Document, Paragraph
from discordant.tasks.report.phrases import capital, joined
from discordant.tasks.report.view import View
from discordant.tasks.results import schemas
from discordant.tasks.results.result import Comparison
from discordant.tasks.store.baselines import Baselines

NOT_COMPARABLE = "not comparable"


class Night(Comparison):
    @property
    def gate_outcome(self) -> str | None:
        """The gate's verdict after `on_inconclusive`, which can't pass a night that lacks its pinned baseline."""
        verdict, choice = (self.run["gate"] or {}).get("verdict"), self.run["settings"]["on_inconclusive"]
        if verdict != "inconclusive" or (choice == "pass" and not self.run["baselines"]):
            return verdict
        return str(choice or verdict)

    def _build_document(self) -> Document:
        facts, compared = self.run["night"], bool(self.run["baselines"])
        document = comparison_report(self.tables, self.run if compared else self.run | {"gate": None})
        by_cause: dict[str, list[str]] = {}
        for model, cause in facts["not_comparable"].items():
            by_cause.setdefault(cause, []).append(model)
        notes = " ".join(_sentence(f"for {joined(models)}, {cause}") for cause, models in by_cause.items())
        opening: list[Block] = list(document.opening)
        if self.run["gate"] and not compared:
            cause = _sentence(next(iter(by_cause)))
            text = f" The night is not comparable with its baseline, {self.run['settings']['baseline']}. {cause}"
            way_out = " Store that night on this test set, or pin another."
            opening.insert(0, Paragraph(text + way_out, "Gate: inconclusive."))
        elif notes:
            opening.insert(len(opening) if compared else 0, Paragraph(f" {notes}", "Not comparable."))
        return replace(document, title=f"{facts['name']}, night of {facts['date']}", opening=opening)


def _sentence(text: str) -> str:
    return capital(text) + ("." if not text.endswith("?") else "")


def as_night(result: Comparison, name: str, date: dt.date, baselines: Baselines, facts: dict[str, Any]) -> Night:
    tables, run = dict(result.tables), dict(result.run)
    dates = {
        str(Pin(model, stored := dt.date.fromisoformat(source["date"]))): stored
        for model, source in baselines.sources.items()
    }
    tables["leaderboard"] = result.leaderboard.with_columns(
        baseline_date=pl.Series([dates.get(model) for model in result.leaderboard["model"]], dtype=pl.Date)
    )
    if baselines.pin_unusable and run["settings"]["margin"]:
        tables["gate"] = _unchecked_gate(run, baselines)
        run["gate"] = {"verdict": "inconclusive", "candidates": dict.fromkeys(baselines.not_comparable, "inconclusive")}
    run["command"] = "nightly"
    run["night"] = {
        "name": name,
        "date": str(date),
        "verdict": (run["gate"] or {}).get("verdict")
        or (NOT_COMPARABLE if baselines.not_comparable and not baselines.of else None),
        "verdicts": _verdicts(result) | dict.fromkeys(baselines.not_comparable, NOT_COMPARABLE),
        "not_comparable": dict(baselines.not_comparable),
        "stored_baselines": dict(baselines.sources),
    } | facts
    return Night(tables, run)


def _verdicts(result: Comparison) -> dict[str, str]:
    """Each candidate's: that of the gate or, without a margin, how it stands to its baseline on the first metric."""
    if result.run["gate"]:
        return dict(result.run["gate"]["candidates"])
    rows = View(result.tables, result.run).focus_pairs if result.run["baselines"] else []
    return {
        row["model_a"]: {row["model_a"]: "ahead", row["model_b"]: "behind"}.get(row["winner"], "can't be told apart")
        for row in rows
    }


def _unchecked_gate(run: dict[str, Any], baselines: Baselines) -> pl.DataFrame:
    return pl.concat(
        schemas.build_table(
            schemas.GATE,
            {
                "model": list(baselines.not_comparable),
                "baseline": run["settings"]["baseline"],
                "metric": metric["name"],
                "margin": metric["margin"],
                "verdict": "inconclusive",
                "note": [f"{NOT_COMPARABLE}: {cause}" for cause in baselines.not_comparable.values()],
                "higher_is_better": metric["higher_is_better"],
            },
        )
        for metric in run["metrics"]
        if metric["margin"] is not None
    )
