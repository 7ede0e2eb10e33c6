"""The last step for summary scores: all tables, and the record of the run."""

from collections.abc import Mapping, Sequence

from discordant.configs.scores import ScoresSettings
from discordant.tasks.decide.scores.design import Design
from discordant.tasks.decide.scores.tests import ComparedScore
from discordant.tasks.decide.scores.warnings import find_warnings
from discordant.tasks.decide.tables import stack_tables
from discordant.tasks.read.scores.sheet import Sheet
from discordant.tasks.report.document import Document
from discordant.tasks.report.result import Result
from discordant.tasks.report.scores import scores_report
from discordant.tasks.report.views import RankingView
from discordant.tasks.results.record import Record, ScoresData, ScoresRecord, record_header


class ScoresResult(Result):
    def _build_document(self) -> Document:
        return scores_report(self.tables, ScoresRecord.model_validate(self.run))


def conclude(
    settings: ScoresSettings,
    sheet: Sheet,
    design: Design,
    baselines: Mapping[str, str],
    compared: Sequence[ComparedScore],
    inputs: Mapping[str, str],
    notes: Sequence[str],
) -> ScoresResult:
    tables = stack_tables([score.tables for score in compared])
    reference = settings.baseline or tables["leaderboard"]["model"][0]
    record = ScoresRecord(
        **record_header("scores", settings, inputs),
        data=ScoresData(
            units=len(sheet.units),
            shape=sheet.shape,
            first_split=sheet.unit_name(0) if design.test == "dietterich-t" else None,
            test_train_ratio=design.test_to_train or None,
            models={model: Record() for model in sheet.models},
        ),
        metrics=[score.record for score in compared],
        baselines=dict(baselines),
        focus=[(model, reference) for model in sheet.models if model != reference],
        gate=None,
        summary=Record(),
        warnings=[],
    )
    warnings = [*notes, *find_warnings(RankingView(tables, record))]
    return ScoresResult(tables, record.model_copy(update={"warnings": warnings}))
