"""The steps that every pipeline on per-sample data starts with: read, index, align, and settle the gaps."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.settings import CompareSettings, Reading
from discordant.flows.runner import Runner
from discordant.tasks.align import review
from discordant.tasks.align.encodings import check_labels
from discordant.tasks.align.index import Index, Lender, build_index, without_rows
from discordant.tasks.align.lineup import Lineup
from discordant.tasks.align.match import Aligned, align_feeds
from discordant.tasks.choices import attribute_columns
from discordant.tasks.read.discover import discover
from discordant.tasks.read.feeds import Feed, select_feeds
from discordant.tasks.read.layout import ATTRIBUTE, FINGERPRINT, TRUTH, MissingColumnError, Request
from discordant.tasks.read.stage import FrameSource, Staged, read_source
from discordant.tasks.read.table import Source
from discordant.tasks.work import WorkFolder, Workspace

FEEDS_PER_TASK = 16  # of one wide table, whose ids are matched once a task


@dataclass(frozen=True)
class Inputs:
    predictions: Sequence[Source | FrameSource]
    labels: Source | FrameSource | None = None
    costs: Source | FrameSource | None = None
    notes: Sequence[str] = ()


def find_inputs(settings: CompareSettings, skip: Sequence[Path] = ()) -> Inputs:
    """The files that the settings name. Folders in `skip` are not searched."""
    if not settings.predictions:
        raise InputError("there are no predictions to compare.\nName their files, a folder or a pattern.")
    own = [WorkFolder(settings.work_dir).folder, *skip]
    predictions, notes = discover(settings.predictions, own)
    costs = find_one(settings.costs, "--costs")
    predictions = [source for source in predictions if not (costs and source.files == costs.files)]
    return Inputs(predictions, find_one(settings.labels, "--labels"), costs, notes)


def find_one(location: str | None, setting: str) -> Source | None:
    if location is None:
        return None
    sources, _ = discover([location])
    if len(sources) > 1:
        raise InputError(f"{setting} takes one table, but {location} holds {len(sources)}.\nName one of them.")
    return sources[0]


def load_lineup(settings: CompareSettings, inputs: Inputs, runner: Runner, work: Workspace) -> Lineup:
    """Every model aligned with the test set: the labels file, or else every id that any model has."""
    attributes = attribute_columns(settings)
    wants_labels = inputs.costs is not None or not set(settings.metric) <= set(settings.score_column)
    request = Request(settings, attributes, has_labels=inputs.labels is not None, wants_labels=wants_labels)
    staged, feeds = _read_models(request, inputs, runner, work)
    warnings = [*inputs.notes, *review.check_filters(staged, settings)]

    columns = [TRUTH] * feeds[0].has_predictions + [ATTRIBUTE + name for name in attributes]
    columns += [FINGERPRINT] * any(FINGERPRINT in feed.columns for feed in feeds)
    lenders: list[Lender] = []
    if inputs.labels is None:
        reference = review.find_reference(feeds, columns, settings)
    else:
        read_labels = partial(read_source, work, replace(request, is_labels=True), inputs.labels)
        staged.append(runner.call("read labels", read_labels))
        reference = replace(staged[-1].feeds[0], model="")
        borrowed = [name for name in columns if name not in (TRUTH, *reference.columns)]
        borrowed = [name for name in borrowed if any(name in feed.columns for feed in feeds)]
        columns = [name for name in columns if name not in borrowed]
        review.find_reference([reference], columns, settings)
        lenders = [(review.find_reference(feeds, borrowed, settings), borrowed)] if borrowed else []
    warnings += review.check_id_columns(feeds, reference, settings)

    def align_with(sources: Sequence[Feed], lenders: Sequence[Lender]) -> tuple[Index, list[Aligned]]:
        index = runner.call("index", partial(build_index, work, columns, settings.trust_labels, sources, lenders))
        return index, align(runner, work, index, settings, feeds)

    index, aligned = align_with([reference], lenders)
    review.check_ids_correspond(aligned, index, reference, settings)
    if inputs.labels is None and (longer := _with_further_ids(aligned, columns)):
        index, aligned = align_with([reference, *longer], [])
    elif lenders and aligned[feeds.index(lenders[0][0])].facts["absent"]:
        index, aligned = align_with([reference], _more_lenders(aligned, lenders[0][1]))
    warnings += dict.fromkeys(note for each in staged for note in each.notes)
    return Lineup(
        index,
        aligned,
        reference,
        inputs={each.shown: each.digest for each in staged},
        test_set=index.test_set,
        warnings=warnings + review.check_same_samples(aligned, reference, has_labels=inputs.labels is not None),
        lower_is_better=[name for each in staged for name in each.lower_is_better],
        ignored={series.feed.model: series.facts["outside"] for series in aligned if series.facts["outside"]},
    )


def _read_models(request: Request, inputs: Inputs, runner: Runner, work: Workspace) -> tuple[list[Staged], list[Feed]]:
    """The models that the user wants, and the sources that hold them."""
    reading, sources = request.reading, inputs.predictions
    if not reading.models:
        way_out = "Choose among them with --models, or name fewer."
        limits.check("files of models", len(sources) - len(reading.exclude), limits.MODELS, way_out)
    read = runner.map("read", partial(_read_predictions, work, request, inputs.labels), sources, lambda s: s.name)
    found = [feed for each in read if each for feed in each.feeds]
    # An excluded name may be that of a file, whatever models it holds.
    files = {source.name for source in sources} - {feed.model for feed in found}
    found = [
        feed
        for source, each in zip(sources, read, strict=True)
        if each and not (source.name in files and source.name in reading.exclude)
        for feed in each.feeds
    ]
    feeds = select_feeds(found, reading.model_copy(update={"exclude": [n for n in reading.exclude if n not in files]}))
    if not feeds:
        raise InputError(
            " ".join(["no model is left to compare.", *inputs.notes])
            + "\nCheck the predictions, --models and --exclude."
        )
    review.check_kinds(feeds, reading)
    used = {part.shown for feed in feeds for part in feed.parts}
    return [each for each in read if each and each.shown in used], feeds


def _read_predictions(
    work: Workspace, request: Request, labels: Source | FrameSource | None, source: Source | FrameSource
) -> Staged | None:
    """None for an excluded file that can't be read, and for the labels file unless it is a model's file as well."""
    is_labels = isinstance(source, Source) and isinstance(labels, Source) and source.files == labels.files
    try:
        staged = read_source(work, request, source)
    except InputError as error:
        unfit = isinstance(error, MissingColumnError)
        if source.name in request.reading.exclude or (unfit and is_labels):
            return None
        if unfit and isinstance(source, Source) and not source.named:
            way_out = f"If it is no model's file, use --exclude {shlex.quote(source.name)}."
            raise InputError(f"{error} {way_out}") from None
        raise
    if is_labels and isinstance(source, Source):
        first = staged.feeds[0]
        if (first.guessed and not source.named) or (first.has_predictions and TRUTH not in first.columns):
            return None
    return staged


def _with_further_ids(aligned: Sequence[Aligned], columns: Sequence[str]) -> list[Feed]:
    """A feed for each set of ids that the index lacks; those that can also give their `columns` come first."""
    longer: dict[str, Feed] = {}
    for series in sorted(aligned, key=lambda series: [name not in series.feed.columns for name in columns]):
        if series.facts["outside"]:
            longer.setdefault(series.facts["outside_digest"], series.feed)
    return list(longer.values())


def _more_lenders(aligned: Sequence[Aligned], borrowed: Sequence[str]) -> list[Lender]:
    """One feed that has the `borrowed` columns for every sample, or else all that have them for some."""
    able = [series for series in aligned if set(borrowed) <= set(series.feed.columns)]
    whole = [series for series in able if not series.facts["absent"]]
    return [(series.feed, borrowed) for series in whole[:1] or able]


def align(runner: Runner, work: Workspace, index: Index, reading: Reading, feeds: Sequence[Feed]) -> list[Aligned]:
    def rows(feed: Feed) -> str:
        return str(feed.rows_key)

    tables = [list(same) for _, same in groupby(sorted(feeds, key=rows), key=rows)]
    tasks = [
        table[start : start + FEEDS_PER_TASK] for table in tables for start in range(0, len(table), FEEDS_PER_TASK)
    ]
    tasks.sort(key=lambda task: task[0].model)
    done = runner.map("align", partial(align_feeds, work, index, reading), tasks, lambda task: task[0].model)
    by_series = {(series.feed.model, series.feed.run): series for task in done for series in task}
    return [by_series[feed.model, feed.run] for feed in feeds]


def settle_lineup(reading: Reading, lineup: Lineup, runner: Runner, work: Workspace) -> Lineup:
    """Applies `--missing`, and refuses answers that aren't labels."""
    check_labels(lineup.series, lineup.index, reading)
    gaps = review.find_gaps(lineup.series, lineup.index, reading)
    lacking = {
        model: sum(lineup.series[place].facts["gaps"] for place in places) for model, places in lineup.runs.items()
    }
    lineup = replace(lineup, lacking={model: count for model, count in lacking.items() if count})
    if reading.missing != "drop" or not len(gaps):
        return lineup
    index = runner.call("drop", partial(without_rows, work, lineup.index, gaps))
    aligned = align(runner, work, index, reading, [series.feed for series in lineup.series])
    return replace(lineup, index=index, series=aligned, dropped=len(gaps))
