"""The scores pipeline: from a table of summary scores to a ranked, tested result. It is too quick to need Prefect."""

from discordant.configs.errors import InputError
from discordant.configs.scores import ScoresSettings
from discordant.flows.loading import find_one
from discordant.tasks.compare.choices import choose_baselines
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.io.digests import digest, digest_file
from discordant.tasks.read.load import local_copy
from discordant.tasks.scores.conclude import ScoresResult, conclude
from discordant.tasks.scores.design import check_settings, choose_design
from discordant.tasks.scores.read import read_scores
from discordant.tasks.scores.sheet import complete_sheet
from discordant.tasks.scores.test import compare_on_score


def run_scores(settings: ScoresSettings) -> ScoresResult:
    check_settings(settings)
    source = find_one(settings.file, "scores")
    if source is None:
        raise InputError("there are no scores to compare.", "Name their file.")
    with local_copy(WorkFolder(None), source) as local:
        rows = read_scores(local, settings)
        digests = [digest_file(path) for path in local.files]
    sheet = complete_sheet(rows)
    design = choose_design(settings, sheet)
    baselines = choose_baselines(settings.baseline, sheet.models)
    tested_metrics = [compare_on_score(settings, sheet, design, baselines, name) for name in sheet.scores]
    content = digests[0] if len(digests) == 1 else digest(digests)
    return conclude(settings, sheet, design, baselines, tested_metrics, content, rows.notes)
