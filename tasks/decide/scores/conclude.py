"""The last step for summary scores: all tables, and the record of the run."""

from collections.abc import Mapping, Sequence

from discordant.tasks.decide.scores.design import Design
from discordant.tasks.decide.scores.tests import ComparedScore
from discordant.tasks.decide.scores.warnings import find_warnings
from discordant.tasks.decide.tables import stack_tables
from discordant.tasks.read.scores.sheet import Sheet
from discordant.tasks.results.conclusion import Conclusion
from discordant.tasks.results.ranking import ModelRanking
from discordant.tasks.results.record import Record, RecordHeader, ScoresData, ScoresRecord


def conclude(
    header: RecordHeader,
    sheet: Sheet,
    design: Design,
    baselines: Mapping[str, str],
    compared: Sequence[ComparedScore],
    notes: Sequence[str],
) -> Conclusion[ScoresRecord]:
    """Gather the tables, the warnings and the record of a comparison of summary scores."""
    tables = stack_tables([score.tables for score in compared])
    reference = next(iter(baselines.values()), None) or tables["leaderboard"]["model"][0]
    record = ScoresRecord(
        **header,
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
    warnings = [*notes, *find_warnings(ModelRanking(tables, record))]
    return Conclusion(tables, record.model_copy(update={"warnings": warnings}))
