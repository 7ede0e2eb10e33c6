"""The scores pipeline: from a table of summary scores to a ranked, tested result. It is too quick to need Prefect."""

from discordant.configs.errors import InputError
from discordant.configs.scores import ScoreReadOptions, ScoresSettings, ScoreTestOptions
from discordant.tasks.decide.scores.conclude import conclude
from discordant.tasks.decide.scores.design import check_settings, choose_design
from discordant.tasks.decide.scores.tests import compare_on_score
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.measure.choices import choose_baselines
from discordant.tasks.read.applicable import check_formats
from discordant.tasks.read.discover import discover
from discordant.tasks.read.scores.sheet import read_sheet
from discordant.tasks.report.result import ScoresResult
from discordant.tasks.results.conclusion import record_header


def run_scores(settings: ScoresSettings) -> ScoresResult:
    """Read tables of summary scores, rank the models, and test their pairs."""
    testing = settings.view(ScoreTestOptions)
    check_settings(testing)
    if not settings.files:
        raise InputError("there are no scores to compare.", "Name their file.")
    options = settings.view(ScoreReadOptions)
    sources, notes = discover(settings.files, reading=options.reading())
    check_formats(options, sources)
    sheet, inputs = read_sheet(WorkFolder(None), sources, options, notes)
    design = choose_design(testing, sheet)
    baselines = choose_baselines(settings.baseline, sheet.models)
    compared = [compare_on_score(testing, sheet, design, baselines, name) for name in sheet.scores]
    header = record_header("scores", settings, inputs)
    return ScoresResult(*conclude(header, testing, sheet, design, baselines, compared, notes))
