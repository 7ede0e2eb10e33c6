"""The agreement pipeline: from files of ratings to coefficients, and to where the raters differ."""

import math
from collections.abc import Sequence
from functools import partial

from discordant.configs.agreement import AgreementSettings, PanelOptions
from discordant.configs.errors import SetupError
from discordant.flows.aligning import align, build_index
from discordant.flows.inputs import Inputs
from discordant.flows.runner import Runner
from discordant.stats.resampling import CHUNK
from discordant.tasks.align import raters as validate
from discordant.tasks.align.cuts import Cuts
from discordant.tasks.align.fields.labels import LabelField
from discordant.tasks.align.ids import RepeatedIdError
from discordant.tasks.align.index import Index, IndexSpec
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.decide.agreement.classes import scale_grades
from discordant.tasks.decide.agreement.coefficients import plan_tallies, resample_chunk
from discordant.tasks.decide.agreement.conclude import conclude
from discordant.tasks.decide.agreement.outliers import find_outliers
from discordant.tasks.decide.agreement.pairs import measure_pairs
from discordant.tasks.decide.agreement.panel import build_panel
from discordant.tasks.io.cache import Cache, WorkFolder
from discordant.tasks.read.applicable import check_formats
from discordant.tasks.read.discover import discover
from discordant.tasks.read.load import read_source, where_notes
from discordant.tasks.read.model_table import ModelTable, select_models
from discordant.tasks.read.ratings import RatingsRequest
from discordant.tasks.report.result import Agreement
from discordant.tasks.results.conclusion import record_header


def find_ratings(settings: AgreementSettings) -> Inputs:
    """Return the sources that the settings name."""
    scale_grades(settings.scale)  # refused before the wait for Prefect
    if not settings.ratings:
        raise SetupError("there are no ratings.", "Name their files, a folder or a pattern.")
    sources, notes = discover(
        settings.ratings, [WorkFolder(settings.work_dir).folder], settings.reading(), settings.work_dir
    )
    return Inputs(sources, notes=notes)


def run_agreement(settings: AgreementSettings, inputs: Inputs, runner: Runner, cache: Cache) -> Agreement:
    """Read and align the ratings, measure their agreement, and write the result if the settings ask for it."""
    check_formats(settings, inputs.predictions)
    try:
        return _measure(settings, inputs, runner, cache)
    finally:
        cache.prune(settings.work_limit_gb)


def _measure(settings: AgreementSettings, inputs: Inputs, runner: Runner, cache: Cache) -> Agreement:
    request = RatingsRequest(settings.reading(), [settings.cluster] if settings.cluster else [])
    loaded = runner.map("read", partial(read_source, cache, request), inputs.predictions, lambda source: source.name)
    model_tables = select_models(
        [model_table for source in loaded for model_table in source.model_tables], request.reading, request.noun
    )
    validate.check_raters(model_tables, request.reading, settings.cluster)
    try:
        index, runs = _align_raters(request, model_tables, runner, cache)
    except RepeatedIdError as error:
        raise validate.repeated_rating(error) from None
    panel = runner.call("code", partial(build_panel, cache, settings.view(PanelOptions), index, runs))

    plan = plan_tallies(panel)
    tallies = runner.map("tally", lambda name: plan[name](), list(plan))
    draw = partial(resample_chunk, tallies, settings.seed, settings.resamples)
    chunks = runner.map("resample", draw, range(math.ceil(settings.resamples / CHUNK)))
    firsts = range(len(panel.raters) - 1 if panel.by_pairs else 0)
    by_first = runner.map("pairs", partial(measure_pairs, panel), firsts, lambda first: panel.raters[first])
    outliers = runner.call("outliers", partial(find_outliers, panel))
    pairs = [pair for of_rater in by_first for pair in of_rater]
    header = record_header("agreement", settings, {source.shown: source.digest for source in loaded}, inputs.versions)
    notes = [*inputs.notes, *where_notes(loaded, "the ratings")]
    notes += dict.fromkeys(note for source in loaded for note in source.notes)
    last = partial(conclude, header, panel, notes, tallies, chunks, pairs, *outliers)
    result = Agreement(*runner.call("conclude", last))
    if settings.out is not None:
        result.write(settings.out)
    return result


def _align_raters(
    request: RatingsRequest, model_tables: Sequence[ModelTable], runner: Runner, cache: Cache
) -> tuple[Index, list[AlignedRun]]:
    """Index every item that any rater has, and align the raters with those."""
    for sources in validate.index_sources(model_tables, request.attributes):
        index = build_index(sources, IndexSpec(), Cuts(), runner, cache)
        validate.check_size(len(model_tables), index.size)
        runs = align(index, [LabelField()], request.reading, model_tables, runner, cache)
        validate.check_ids(runs, sources.tables[0])
        if not any(rater.match.outside for rater in runs):
            break
    return index, runs
