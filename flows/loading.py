"""The order of the steps from files to aligned models: read, index, align, and settle the gaps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from discordant.configs.compare import CompareSettings, ScoringOptions, TestOptions
from discordant.configs.reading import ReadOptions
from discordant.configs.settings import RunOptions
from discordant.flows.aligning import align, build_index, drop_samples, index_for, merge_attempts
from discordant.flows.inputs import Inputs, read_models
from discordant.flows.runner import Runner
from discordant.stats.arrays import Ints
from discordant.tasks.align import benchmarks, validate
from discordant.tasks.align.fields.choose import index_spec
from discordant.tasks.align.metrics import MetricChoice, fit_metrics, metric_errors_explained
from discordant.tasks.align.missing import check_counts_missing, settle_gaps
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.sources import find_sources, widen_sources
from discordant.tasks.align.strata import stratum_columns
from discordant.tasks.align.tables import (
    ReadTables,
    check_tables,
    choose_metrics_and_fields,
    collect_tables,
    for_stored_models,
    labels_request,
    with_attempts,
    with_tags_of,
)
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.load import read_source
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.predictions import PredictionsRequest
from discordant.tasks.read.preferences import BattleOptions
from discordant.tasks.read.retrieval import (
    RetrievalRequest,
    read_judgements,
    retrieval_metrics,
    score_run,
    without_hits,
)
from discordant.tasks.read.suite import benchmarks_in, with_own_scores
from discordant.tasks.read.units import unit_names, units_among


@metric_errors_explained()
def load_models(settings: CompareSettings, inputs: Inputs, runner: Runner, cache: Cache) -> AlignedModels:
    """Return every model aligned with the test set: the labels file, or else every id that any model has."""
    choice = MetricChoice.of(settings.view(ScoringOptions), inputs.metrics, has_costs=inputs.costs is not None)
    return align_models(settings, choice, read_tables(settings, choice, inputs, runner, cache), runner, cache)


def predictions_request(settings: CompareSettings, choice: MetricChoice, has_labels: bool) -> PredictionsRequest:
    """Return what the readers are to look for in a model's file."""
    return PredictionsRequest(
        settings.view(ReadOptions),
        settings.attribute_columns,
        units=unit_names(settings.view(ReadOptions), settings.view(TestOptions)),
        wants_spare=settings.finds_slices,
        has_labels=has_labels,
        wants_predictions=choice.reads_predictions,
        wants_probabilities=choice.reads_probabilities,
        columns=choice.columns,
        quantiles=settings.quantiles,
    )


def read_tables(
    settings: CompareSettings, choice: MetricChoice, inputs: Inputs, runner: Runner, cache: Cache
) -> ReadTables:
    """Read the labels and the models, and return tables with one row for each sample."""
    request, labels = predictions_request(settings, choice, has_labels=inputs.labels is not None), None
    own = [*settings.score_column, *settings.ratio, *choice.custom_metrics]
    if of_lists := retrieval_metrics(settings.metric, own, inputs.predictions, inputs.labels):
        request = RetrievalRequest(**vars(request))
    if inputs.labels is not None:  # first, since its columns may name the tags
        labels = runner.call("read labels", partial(read_source, cache, labels_request(request), inputs.labels))
        request = with_tags_of(labels, request)
    has_bars = bool(settings.at_least or settings.at_most)
    battles = BattleOptions(settings.baseline, settings.grouping_columns, settings.alpha, has_bars)
    loaded, tables, notes = read_models(request, inputs, runner, cache, battles)
    read = collect_tables(cache, choice.options, loaded, tables, labels, [*inputs.notes, *notes])
    read = _read_suite(choice, read, runner, cache)
    check_tables(choice, read)
    if of_lists:
        return _score_rankings(of_lists, settings.grouping_columns, read, runner, cache)
    if settings.attempt_column:
        running = settings.view(RunOptions)
        gathered = merge_attempts(running, settings.missing, choice.counts_passes, read.models, runner, cache)
        read = with_attempts(read, gathered, settings.missing)
    return read


def align_models(
    settings: CompareSettings, choice: MetricChoice, read: ReadTables, runner: Runner, cache: Cache
) -> AlignedModels:
    """Index the test set and align the models with it. Their gaps are left for `apply_missing`."""
    reading = settings.view(ReadOptions)
    units = units_among(reading, settings.view(TestOptions), read.labels, read.models)
    metrics, fields = choose_metrics_and_fields(choice, read)
    spec = index_spec(fields, settings.weight, settings.exact_labels, settings.shown_columns, settings.grouping_columns)
    sources = find_sources(read, reading, spec, settings.attribute_columns, choice.columns, units)
    reference, has_labels = sources.tables[0], read.labels is not None
    notes = [*read.notes, *validate.check_id_columns(read.models, reference, reading)]

    index = index_for(read.models, sources, spec, settings.view(RunOptions), runner, cache)
    runs = align(index, fields, reading, read.models, runner, cache)
    validate.check_ids_correspond(runs, index, reference, reading)
    if wider := widen_sources(sources, runs, has_labels):
        index = build_index(wider, spec, index.cuts, runner, cache)
        runs = align(index, fields, reading, read.models, runner, cache)
    notes += validate.check_same_samples(runs, reference, has_labels, ignored=sources.unasked)
    aligned = AlignedModels(
        index,
        metrics,
        fields,
        runs,
        read.digests,
        index.test_set,
        notes,
        validate.rows_outside(runs),
        units=units,
        strata=stratum_columns(settings.benchmark, settings.benchmark_weight, settings.average_over),
        own_scores=read.own_scores,
    )
    if read.counted_as_zero:  # only now is it known whether 0 is the worst score
        check_counts_missing(fit_metrics(aligned), "an unscored attempt or epoch")
    return aligned


def apply_missing(
    settings: CompareSettings, aligned: AlignedModels, runner: Runner, cache: Cache, stored: Sequence[ModelTable] = ()
) -> AlignedModels:
    """Add any `stored` models, refuse what the fields can't accept, and apply `--missing`.

    For a suite, the result is what the overall ranking compares, with the whole as its `suite`.
    """
    reading = settings.view(ReadOptions)
    if stored:
        reading = for_stored_models(reading, aligned.models)
        aligned = aligned.with_runs(align(aligned.index, aligned.fields, reading, stored, runner, cache))
    for field in aligned.fields:
        field.check(aligned.series, aligned.index, reading)
    aligned = benchmarks.check_benchmarks(benchmarks.find_benchmarks(aligned))
    aligned, dropped = settle_gaps(aligned, reading, settings.slice)
    return leave_out(dropped, aligned, reading, runner, cache)


def leave_out(rows: Ints, aligned: AlignedModels, reading: ReadOptions, runner: Runner, cache: Cache) -> AlignedModels:
    """Drop the samples at `rows`, and return the models and the samples that count in the overall ranking."""
    if len(rows):
        kept = benchmarks.find_benchmarks(_without(rows, aligned, reading, runner, cache))
        aligned = replace(kept, dropped=len(rows), with_gaps=aligned)
    ranked, uncounted = benchmarks.overall_ranking(aligned)
    return _without(uncounted, ranked, reading, runner, cache) if len(uncounted) else ranked


def _read_suite(choice: MetricChoice, read: ReadTables, runner: Runner, cache: Cache) -> ReadTables:
    """Make the benchmark part of each id, and the benchmarks' own scores one column."""
    if (column := benchmarks.column_in_models(choice.options, read)) is None:
        return read
    found = runner.map("find benchmarks", partial(benchmarks_in, column), read.models, lambda table: table.model)
    read, scores = benchmarks.as_suite(choice.options, column, read, found)
    if scores.columns:
        join = partial(with_own_scores, cache, column, scores, choice.columns)
        read = replace(read, models=runner.map("join scores", join, read.models, lambda table: table.model))
    return benchmarks.with_own_direction(choice.options, read, scores)


def _score_rankings(
    metrics: Sequence[str], fixed: Sequence[str], read: ReadTables, runner: Runner, cache: Cache
) -> ReadTables:
    """Turn ranked documents into a score for each query. The judged queries become the test set."""
    assert read.labels
    judgements = runner.call("read judgements", partial(read_judgements, cache, fixed, read.labels))
    score = partial(score_run, cache, metrics, fixed, judgements)
    models = runner.map("score rankings", score, read.models, lambda table: table.model)
    notes, directions = [*read.notes, *without_hits(models)], dict.fromkeys(metrics, True)
    return replace(read, models=models, labels=judgements.labels, notes=notes, directions=directions)


def _without(rows: Ints, aligned: AlignedModels, reading: ReadOptions, runner: Runner, cache: Cache) -> AlignedModels:
    index, tables = drop_samples(aligned.index, rows, runner, cache), [run.model_table for run in aligned.series]
    return replace(aligned, index=index, series=align(index, aligned.fields, reading, tables, runner, cache))
