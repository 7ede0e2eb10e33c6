"""The steps that every pipeline on per-sample data starts with: read, index, align, and settle the gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from discordant.configs.errors import InputError
from discordant.configs.settings import CompareSettings, Reading
from discordant.flows.runner import Runner
from discordant.tasks.align import review
from discordant.tasks.align.index import Index, build_index, without_rows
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
    read = runner.map(
        "read", partial(_read_predictions, work, request, inputs.labels), inputs.predictions, lambda s: s.name
    )
    staged = [each for each in read if each is not None]
    feeds = select_feeds([feed for each in staged for feed in each.feeds], settings)
    if not feeds:
        raise InputError("no model is left to compare.\nCheck the predictions, --models and --exclude.")
    review.check_kinds(feeds, settings)

    columns = [TRUTH] * feeds[0].has_predictions + [ATTRIBUTE + name for name in attributes]
    if inputs.labels is None:
        reference = review.find_reference(
            feeds, columns + [FINGERPRINT] * any(FINGERPRINT in f.columns for f in feeds), settings
        )
        columns += [FINGERPRINT] * (FINGERPRINT in reference.columns)
        lenders = []
    else:
        staged.append(
            runner.call("read labels", partial(read_source, work, replace(request, is_labels=True), inputs.labels))
        )
        reference = replace(staged[-1].feeds[0], model="")
        review.find_reference([reference], columns[: feeds[0].has_predictions], settings)
        borrowed = [name for name in columns if name not in reference.columns]
        columns = [name for name in columns if name not in borrowed]
        borrowed += [FINGERPRINT] * any(FINGERPRINT in feed.columns for feed in feeds)
        lenders = [(review.find_reference(feeds, borrowed, settings), borrowed)] if borrowed else []

    index = runner.call("index", partial(build_index, work, columns, settings.trust_labels, [reference], lenders))
    aligned = align(runner, work, index, settings, feeds)
    review.check_ids_correspond(aligned, index, reference, settings)
    longer = [series for series in aligned if series.facts["outside"]]
    if longer and inputs.labels is None:
        everyone = [reference, *(series.feed for series in longer)]
        index = runner.call("index", partial(build_index, work, columns, settings.trust_labels, everyone, []))
        aligned, longer = align(runner, work, index, settings, feeds), []
    return Lineup(
        index,
        aligned,
        reference,
        inputs={each.shown: each.digest for each in staged},
        test_set=index.test_set,
        warnings=[
            *inputs.notes,
            *dict.fromkeys(note for each in staged for note in each.notes),
            *review.check_same_samples(aligned, reference, has_labels=inputs.labels is not None),
        ],
        lower_is_better=[name for each in staged for name in each.lower_is_better],
        ignored={series.feed.model: series.facts["outside"] for series in longer},
    )


def _read_predictions(
    work: Workspace, request: Request, labels: Source | FrameSource | None, source: Source | FrameSource
) -> Staged | None:
    """None for the labels file, where it lies among the predictions and isn't a model's file as well."""
    if not (isinstance(source, Source) and isinstance(labels, Source) and source.files == labels.files):
        return read_source(work, request, source)
    try:
        staged = read_source(work, request, source)
    except MissingColumnError:
        return None
    return None if staged.feeds[0].guessed and not source.named else staged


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
    review.check_labels(lineup.series, lineup.index, reading)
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
