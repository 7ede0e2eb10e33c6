"""The steps that every pipeline on per-sample data starts with: read, index, align, and settle the gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from discordant.configs.compare import CompareSettings, TestOptions
from discordant.configs.errors import InputError
from discordant.configs.fields import EVERY_MODEL
from discordant.configs.reading import ReadOptions
from discordant.flows.aligning import align, build_index, plan_cuts, with_attempts_gathered, without_rows
from discordant.flows.inputs import Inputs, read_models
from discordant.flows.runner import Runner
from discordant.stats.arrays import Ints
from discordant.stats.metrics.base import Kind
from discordant.tasks.align import validate
from discordant.tasks.align.benchmarks import check_benchmarks, find_benchmarks, ranked_models, uncounted_rows
from discordant.tasks.align.emptied import emptied_tasks
from discordant.tasks.align.fields.choose import check_tag_order, choose_fields, find_holdings, index_spec
from discordant.tasks.align.index import Index
from discordant.tasks.align.metrics import MetricChoice, direction_of_own, metric_errors_explained
from discordant.tasks.align.models import AlignedModels, by_size
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.align.shards import AttributeSource
from discordant.tasks.align.user_metrics import definition_digests
from discordant.tasks.io.cache import Cache
from discordant.tasks.measure.choices import attribute_columns, grouping_columns
from discordant.tasks.read.applicable import check_holdings
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, TRUTH
from discordant.tasks.read.load import read_source
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.predictions import PredictionsRequest
from discordant.tasks.read.suite import (
    OwnScores,
    benchmarks_in,
    choose_own_scores,
    with_benchmark_in_id,
    with_own_scores,
)
from discordant.tasks.read.tag_columns import TAG, with_tags_joined
from discordant.tasks.read.units import unit_names, units_among
from discordant.tasks.read.values import label_of

BY_PROBABILITY = {Kind.RANKING, Kind.PROBABILITIES}


@dataclass(frozen=True)
class ReadTables:
    models: Sequence[ModelTable]
    labels: ModelTable | None
    digests: Mapping[str, str] = field(default_factory=dict)  # of each source
    notes: Sequence[str] = ()
    directions: Mapping[str, bool] = field(default_factory=dict)  # whether higher is better, where the format says
    own_scores: Mapping[str, str] = field(default_factory=dict)  # by benchmark
    counted_as_zero: bool = False  # whether --missing wrong put a 0 into some sample's mean over attempts or epochs
    part_of_pool: bool = False


@metric_errors_explained()
def load_models(settings: CompareSettings, inputs: Inputs, runner: Runner, cache: Cache) -> AlignedModels:
    """Every model aligned with the test set: the labels file, or else every id that any model has."""
    choice = MetricChoice.of(settings, inputs.metrics, has_costs=inputs.costs is not None)
    return align_models(choice, read_tables(choice, inputs, runner, cache), runner, cache)


def predictions_request(choice: MetricChoice, has_labels: bool) -> PredictionsRequest:
    return PredictionsRequest(
        choice.settings,
        attribute_columns(choice.settings),
        units=unit_names(choice.settings.view(ReadOptions), choice.settings.view(TestOptions)),
        has_labels=has_labels,
        wants_predictions=bool(choice.kinds - BY_PROBABILITY),
        wants_probabilities=bool(choice.kinds & BY_PROBABILITY),
        columns=choice.columns,
    )


def read_tables(choice: MetricChoice, inputs: Inputs, runner: Runner, cache: Cache) -> ReadTables:
    settings, request = choice.settings, predictions_request(choice, inputs.labels is not None)
    truth = labels = None
    if inputs.labels is not None:  # first, since its columns may name the tags
        of_labels = replace(request, is_labels=True, attributes=[*request.attributes, *request.columns])
        truth = runner.call("read labels", partial(read_source, cache, of_labels, inputs.labels))
        labels = replace(truth.model_tables[0], model="")
        request = replace(request, tags=labels.named(TAG))
    loaded, tables, naming_notes = read_models(request, inputs, runner, cache)
    notes = [*inputs.notes, *naming_notes, *validate.check_filters(loaded, settings)]
    if truth and labels:
        loaded.append(truth)
        labels = with_tags_joined(cache, labels, tables, chosen=bool(settings.tag_column))
    notes += dict.fromkeys(note for each in loaded for note in each.notes)
    directions, scores = {name: higher for each in loaded for name, higher in each.directions.items()}, OwnScores()
    if settings.benchmark:
        tables, labels, scores = _as_suite(choice, settings.benchmark, tables, labels, runner, cache)
        directions |= direction_of_own(scores, settings, directions)
    validate.check_kinds(tables, settings)
    check_holdings(settings, tables, labels, as_numbers=choice.kinds == {Kind.NUMBER})
    counted_as_zero = any(each.counted_as_zero for each in loaded)
    if settings.attempt_column:
        gathered = with_attempts_gathered(settings, tables, choice.counts_passes, runner, cache)
        tables = [table for table, _ in gathered]
        if settings.missing == "wrong" and (unscored := {table.model: count for table, count in gathered if count}):
            notes.append(f"Attempts without a score were counted as failed: {by_size(unscored)}.")
            counted_as_zero = True
    digests = {each.shown: each.digest for each in loaded} | definition_digests(settings)
    return ReadTables(tables, labels, digests, notes, directions, scores.columns, counted_as_zero)


def _as_suite(
    choice: MetricChoice, column: str, tables: list[ModelTable], labels: ModelTable | None, runner: Runner, cache: Cache
) -> tuple[list[ModelTable], ModelTable | None, OwnScores]:
    """If only the labels or only the predictions name the benchmarks, ids alone must tell the samples apart."""
    reading = choice.settings
    if labels and not any(ATTRIBUTE + column in table.columns for table in tables):
        if any("=" in entry and entry not in tables[0].scores for entry in reading.score_column):
            raise InputError(f'--score-column BENCHMARK=COLUMN needs the column "{column}" in the predictions too.')
        return tables, labels, OwnScores()
    found = runner.map("find benchmarks", partial(benchmarks_in, column), tables, lambda table: table.model, ["read"])
    scores = choose_own_scores(reading.score_column, tables, sorted({label_of(name) for own in found for name in own}))
    if labels is None or ATTRIBUTE + column in labels.columns:
        tables = [with_benchmark_in_id(table, column) for table in tables]
        labels = labels and with_benchmark_in_id(labels, column)
    if scores.columns:
        join = partial(with_own_scores, cache, column, scores, choice.columns)
        tables = runner.map("join scores", join, tables, lambda table: table.model, after=["find benchmarks"])
    return tables, labels, scores


def align_models(choice: MetricChoice, read: ReadTables, runner: Runner, cache: Cache) -> AlignedModels:
    settings, tables = choice.settings, read.models
    with_truth = read.labels or max(tables, key=lambda table: TRUTH in table.columns)
    holdings = find_holdings(settings, tables[0], with_truth, choice.scores_among(tables[0].scores))
    if holdings.tags:
        check_tag_order(settings, [with_truth, *tables])
    metrics = choice.choose(holdings, read.directions)
    if read.counted_as_zero:
        validate.check_counts_missing(metrics, "an unscored attempt or epoch")
    fields = choose_fields(settings, metrics, holdings, read.part_of_pool)
    spec = index_spec(fields, settings.weight, settings.exact_labels, settings.carry, grouping_columns(settings))

    columns = [TRUTH] if spec.truths else []
    from_labels = [name for name in choice.columns if name not in tables[0].scores]
    named = [*attribute_columns(settings), *from_labels]
    units = units_among(settings.view(ReadOptions), settings.view(TestOptions), read.labels, tables)
    columns += [ATTRIBUTE + name for name in dict.fromkeys([*named, *units])]
    if any(FINGERPRINT in table.columns for table in tables):
        columns.append(FINGERPRINT)
    reference, columns, attribute_sources = _find_sources(settings, read, columns)
    notes = validate.check_id_columns(tables, reference, settings)

    cuts = plan_cuts(settings, reference, tables, runner, cache)

    def align_with(sources: Sequence[ModelTable], lent: Sequence[AttributeSource]) -> tuple[Index, list[AlignedRun]]:
        index = build_index(runner, cache, sources, columns=columns, spec=spec, attribute_sources=lent, cuts=cuts)
        return index, align(runner, cache, index, fields, settings, tables)

    index, runs = align_with([reference], attribute_sources)
    validate.check_ids_correspond(runs, index, reference, settings)
    if read.labels is None and (longer := _with_further_ids(runs, columns)):
        index, runs = align_with([reference, *longer], [])
    elif attribute_sources and runs[tables.index(attribute_sources[0][0])].match.absent:
        index, runs = align_with([reference], _more_attribute_sources(runs, attribute_sources[0][1]))
    unasked = [ATTRIBUTE + name for name in units if name not in named]
    notes += validate.check_same_samples(runs, reference, has_labels=read.labels is not None, ignored=unasked)
    ignored = {run.model_table.model: run.match.outside for run in runs if run.match.outside}
    notes = [*read.notes, *notes]
    return AlignedModels(
        index,
        metrics,
        fields,
        runs,
        read.digests,
        index.test_set,
        notes,
        ignored,
        units=units,
        own_scores=read.own_scores,
    )


def _find_sources(
    reading: ReadOptions, read: ReadTables, columns: list[str]
) -> tuple[ModelTable, list[str], list[AttributeSource]]:
    """The table that defines the test set, the `columns` that it gives, and where the others come from."""
    if read.labels is None:
        return validate.find_reference(read.models, columns, reading), columns, []
    borrowed = [name for name in columns if name not in (TRUTH, *read.labels.columns)]
    borrowed = [name for name in borrowed if any(name in table.columns for table in read.models)]
    own = [name for name in columns if name not in borrowed]
    validate.find_reference([read.labels], own, reading)
    return read.labels, own, [(validate.find_reference(read.models, borrowed, reading), borrowed)] if borrowed else []


def _with_further_ids(runs: Sequence[AlignedRun], columns: Sequence[str]) -> list[ModelTable]:
    """A table for each set of ids that the index lacks; those that can also give their `columns` come first."""
    longer: dict[int, ModelTable] = {}
    for run in sorted(runs, key=lambda run: [name not in run.model_table.columns for name in columns]):
        if run.match.outside:
            longer.setdefault(run.match.outside_sum, run.model_table)
    return list(longer.values())


def _more_attribute_sources(runs: Sequence[AlignedRun], borrowed: Sequence[str]) -> list[AttributeSource]:
    """One table that has the `borrowed` columns for every sample, or else all that have them for some."""
    able = [run for run in runs if set(borrowed) <= set(run.model_table.columns)]
    whole = [run for run in able if not run.match.absent]
    return [(run.model_table, borrowed) for run in whole[:1] or able]


def apply_missing(
    settings: CompareSettings, aligned: AlignedModels, runner: Runner, cache: Cache, stored: Sequence[ModelTable] = ()
) -> AlignedModels:
    """Adds any `stored` models, applies `--missing`, and refuses what the fields can't accept.

    Of a suite it gives what the overall ranking compares, with the whole as its `suite`.
    """
    reading = settings
    if stored:
        # Stored answers are in the truth's labels already, so a map for every model must not reach them.
        maps = reading.label_map
        own_maps = {model: maps.get(EVERY_MODEL, {}) | maps.get(model, {}) for model in aligned.models}
        reading = reading.model_copy(update={"label_map": own_maps})
        runs = [*aligned.series, *align(runner, cache, aligned.index, aligned.fields, reading, stored)]
        aligned = replace(aligned, series=sorted(runs, key=lambda run: run.model_table.model))
    for each in aligned.fields:
        each.check(aligned.series, aligned.index, reading)
    aligned = find_benchmarks(settings, aligned)
    warnings = [*aligned.warnings, *check_benchmarks(settings, aligned)]
    gaps = validate.find_gaps(aligned.series, aligned.index, reading, aligned.metrics)
    lacking = {model: sum(aligned.series[run].gap_count for run in own) for model, own in aligned.runs.items()}
    aligned = replace(aligned, warnings=warnings, lacking={model: count for model, count in lacking.items() if count})
    if len(gaps):
        aligned = replace(aligned, verdict_warnings=emptied_tasks(settings, aligned, gaps))
    if not (reading.missing == "drop" and len(gaps)):
        return _ranked(aligned, reading, runner, cache)
    with_gaps = _ranked(aligned, reading, runner, cache) if settings.baseline and settings.margin else None
    aligned = find_benchmarks(settings, _without(gaps, aligned, reading, runner, cache))
    return _ranked(replace(aligned, dropped=len(gaps), with_gaps=with_gaps), reading, runner, cache)


def _ranked(aligned: AlignedModels, reading: ReadOptions, runner: Runner, cache: Cache) -> AlignedModels:
    if not aligned.benchmarks:
        return aligned
    ranked = aligned.among(ranked_models(aligned))
    if len(uncounted := uncounted_rows(aligned)):
        ranked = _without(uncounted, ranked, reading, runner, cache)
    return replace(ranked, suite=aligned)


def _without(rows: Ints, aligned: AlignedModels, reading: ReadOptions, runner: Runner, cache: Cache) -> AlignedModels:
    index = without_rows(runner, cache, aligned.index, rows)
    runs = align(runner, cache, index, aligned.fields, reading, [run.model_table for run in aligned.series])
    return replace(aligned, index=index, series=runs)
