"""The last step for summary scores: all tables, and the record of the run."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from discordant.configs.scores import ScoresSettings
from discordant.tasks.compare.test import MetricTables
from discordant.tasks.report.document import Document
from discordant.tasks.report.view import View
from discordant.tasks.results.result import Result, start_record
from discordant.tasks.scores.design import Design
from discordant.tasks.scores.report import scores_report
from discordant.tasks.scores.sheet import Sheet
from discordant.tasks.scores.warnings import find_warnings


class ScoresResult(Result):
    def _build_document(self) -> Document:
        return scores_report(View(self.tables, self.run))


def conclude(
    settings: ScoresSettings,
    sheet: Sheet,
    design: Design,
    baselines: Mapping[str, str],
    tested_metrics: Sequence[MetricTables],
    content: str,
    notes: Sequence[str],
) -> ScoresResult:
    tables = {
        name: pl.concat(part for tested in tested_metrics for part in tested.tables[name])
        for name in tested_metrics[0].tables
    }
    reference = settings.baseline or tables["leaderboard"]["model"][0]
    run: dict[str, Any] = start_record("scores", settings, {sheet.shown: content}) | {
        "data": {
            "units": len(sheet.units),
            "shape": sheet.shape,
            "first_split": sheet.unit_name(0) if design.test == "dietterich-t" else None,
            "test_train_ratio": design.test_to_train or None,
            "models": {model: {} for model in sheet.models},
        },
        "metrics": [tested.facts for tested in tested_metrics],
        "baselines": dict(baselines),
        "focus": [[model, reference] for model in sheet.models if model != reference],
        "gate": None,
        "summary": {},
    }
    return ScoresResult(tables, run | {"warnings": [*notes, *find_warnings(View(tables, run))]})
