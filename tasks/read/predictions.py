"""The layout of a table of predictions or labels: its truth, its tags, and the columns that tell models apart."""

import fnmatch
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import listed, nearest
from discordant.tasks.read.answer_columns import add_values, named_scores, read_as_scores
from discordant.tasks.read.column_search import Header, MissingColumnError, header_of, refuse_data_as_header
from discordant.tasks.read.columns import (
    ATTEMPT,
    FINGERPRINT,
    GOLD_SCORE,
    PROBABILITY,
    SCORE,
    TRUTH,
    USUAL_NAMES,
    Layout,
    Request,
)
from discordant.tasks.read.formats.header import column_numbers
from discordant.tasks.read.id_columns import ids_and_attributes
from discordant.tasks.read.preferences import battle_layout
from discordant.tasks.read.table import KnownColumns, Table, column_key
from discordant.tasks.read.tag_columns import TAG, likely_tag_columns, named_tag_columns, tag_flags


@dataclass(frozen=True)
class PredictionsRequest(Request):
    """A request for a model's answers, or for the labels."""

    tags: Sequence[str] = ()  # the columns of the labels that may be tags
    quantiles: Sequence[str] = ()  # the metrics that need each value as it was measured

    def layout(self, table: Table, shown: str) -> Layout:
        """Return where the table has its ids, truth, models and answers."""
        return _resolve_layout(table, shown, self)


def _resolve_layout(table: Table, shown: str, request: PredictionsRequest) -> Layout:
    reading = request.reading
    value = "prediction" if request.has_labels or reading.label_column else "score"
    header = header_of(table, shown, request, "label" if request.is_labels else value)
    if battles := battle_layout(header, request):
        return battles
    layout = ids_and_attributes(header, table, request)
    if reading.attempt_column and not request.is_labels:
        layout.shared[ATTEMPT] = header.require(reading.attempt_column, "attempt_column")
    if reading.gold_column and not request.is_labels:
        layout.shared[GOLD_SCORE] = header.require(reading.gold_column, "gold_column")
        header.keys[layout.shared[GOLD_SCORE]] = ""  # "gold" is a usual name of the truth too
    if request.columns and not request.is_labels:
        layout.shared |= _metric_columns(header, request)
    if table.known:
        _add_known_columns(layout, header, table.known, request)
        return layout

    # Only the file that supplies the truth must have it; prediction files that have it too are checked against it.
    truth = header.find(reading.label_column) if reading.label_column else _usual_truth(header, table, request)
    if truth is not None and not (_is_the_answer(header, truth, request) or _is_a_tag(header, table, truth, request)):
        layout.shared[TRUTH] = truth
    if request.is_labels:
        if TRUTH not in layout.shared:
            layout.shared |= {TAG + name: place for name, place in _truth_tags(layout, header, table, reading).items()}
        elif not (reading.label_column or reading.tag_column):
            layout.truth_or_tags = _truth_or_tags(layout, header, table)
        return layout

    layout.model, layout.factors = header.find_model(reading.model_column)
    layout.run = header.find(reading.run_column) if reading.run_column else None
    if tags := _predicted_tags(layout, header, table, request):
        layout.shared |= {PROBABILITY + name: place for name, place in tags.items()} | named_scores(header, reading)
        return layout
    _ask_truth_or_tags(header, request)
    try:
        add_values(layout, header, request)
    except MissingColumnError:
        if reading.align == "position":
            refuse_data_as_header(header, table, reading)
        raise
    if reading.gold_column and layout.wide:
        raise InputError(
            f"{shown} has a column for each model, but one of gold scores, which can grade only one model's answers.",
            "Give a row for each model and sample, or a file for each model. Name the judge's with --score-column.",
        )
    if layout.guessed and len(header.columns) == 1:
        refuse_data_as_header(header, table, reading)
    if "score" in header.keys and header.columns == column_numbers(len(header.columns)):
        layout.notes.append(read_as_scores(shown))
    return layout


def _usual_truth(header: Header, table: Table, request: PredictionsRequest) -> int | None:
    """Return the place of the column with a usual name of the truth. A tag with such a name doesn't count."""
    first, *others = USUAL_NAMES["label_column"]
    tags = {key for place, key in enumerate(header.keys) if key in others and _is_a_tag(header, table, place, request)}
    return header.usual("label_column", [first, *(name for name in others if name not in tags)])


def _truth_or_tags(layout: Layout, header: Header, table: Table) -> list[str]:
    """Return the truth's column and then the others that look like tags, if the truth could be one of them."""
    truth = layout.shared[TRUTH]
    if header.keys[truth] == "label" or not likely_tag_columns(table, {"": truth}, if_empty=False):
        return []
    others = likely_tag_columns(table, header.spare(layout.shared.values()), if_empty=False)
    return [header.columns[truth], *others] if others else []


def _ask_truth_or_tags(header: Header, request: PredictionsRequest) -> None:
    """Refuse a model's table that has the labels' columns of 0 and 1, and no column that plainly holds answers."""
    reading = request.reading
    named = reading.prediction_column or reading.probability_column or reading.score_column or request.columns
    if not request.truth_or_tags or named or header.find_all(reading.model_columns()):
        return
    truth, *others = request.truth_or_tags
    shared = [name for name in others if column_key(name) in header.keys]
    usual = {*USUAL_NAMES["prediction_column"], *USUAL_NAMES["probability_column"]} - {*map(column_key, shared)}
    if shared and usual.isdisjoint(header.keys):
        raise InputError(
            f'the labels\' column "{truth}" could be the truth, or one tag beside {listed(shared)}, which '
            f"{header.shown} has too.",
            f"If they are tags, use {tag_flags([truth, *shared])}\n"
            f"If it is the truth, use --label-column {shlex.quote(truth)}",
        )


def _is_the_answer(header: Header, truth: int, request: PredictionsRequest) -> bool:
    """Tell whether what looks like the truth is the model's answer, as `label` is in a contest's submission."""
    reading = request.reading
    answers = filter(None, [reading.prediction_column, *reading.probability_column])
    if request.is_labels or truth not in header.find_all(answers).values():
        return False
    if not request.has_labels:
        raise InputError(
            f'in {header.shown}, the column "{header.columns[truth]}" would be both the truth and the prediction.',
            "Name the truth's column with --label-column, or give a file of ids and labels with --labels.",
        )
    return True


def _is_a_tag(header: Header, table: Table, truth: int, request: PredictionsRequest) -> bool:
    """Tell whether a column with a usual name of the truth, such as `gold`, is just one of the tags."""
    name, reading = header.columns[truth], request.reading
    if not request.is_labels:
        return name in request.tags
    named = any(fnmatch.fnmatchcase(header.keys[truth], column_key(pattern)) for pattern in reading.tag_column)
    return named and not reading.label_column and bool(likely_tag_columns(table, {name: truth}, if_empty=False))


def _truth_tags(layout: Layout, header: Header, table: Table, reading: ReadOptions) -> dict[str, int]:
    """Find the columns that may be tags, in labels that have no column of the truth."""
    if reading.align == "position":
        refuse_data_as_header(header, table, reading)
    if reading.label_column:
        header.require(reading.label_column, "label_column")
    spare = header.spare(layout.shared.values())
    if reading.tag_column:
        return named_tag_columns(header, reading.tag_column, spare)
    found = likely_tag_columns(table, spare, if_empty=True)
    return {name: header.require(name, "tag_column") for name in found} if len(found) > 1 else {}


def _predicted_tags(layout: Layout, header: Header, table: Table, request: PredictionsRequest) -> dict[str, int]:
    """Find a model's column for each tag, unless it gives its answers in another way."""
    reading = request.reading
    if reading.tag_column and not request.has_labels:
        raise InputError("--tag-column needs the truth in a file of its own.", "Give that with --labels.")
    if not (request.tags or reading.tag_column) or reading.prediction_column or reading.probability_column:
        return {}
    has_scores = reading.score_column or request.columns or reading.gold_column or reading.attempt_column
    is_wide = header.find_all(reading.model_columns())
    usual = [*USUAL_NAMES["prediction_column"], *USUAL_NAMES["probability_column"]]
    if not reading.tag_column and (
        is_wide or (has_scores and not (request.wants_predictions or request.wants_probabilities))
    ):
        return {}
    spare = header.spare([*layout.shared.values(), *layout.naming, *named_scores(header, reading).values()])
    tags = header.find_all(request.tags)
    others = {name: place for name, place in spare.items() if place not in tags.values()}
    if any(column_key(name) in usual for name in others) and not (tags and reading.tag_column):
        return {}
    if not request.tags:  # the truth is in lists
        return named_tag_columns(header, reading.tag_column, spare)
    if reading.tag_column and not tags and not is_wide:
        raise MissingColumnError(
            f"{header.shown} has no column for the tags {listed(request.tags)}. {header.describe()}",
            "Name its own with --probability-column, in which * matches several, or one of sets with "
            "--prediction-column.",
        )
    if tags and not reading.tag_column and (further := likely_tag_columns(table, others, if_empty=False)):
        raise InputError(
            f"{header.shown} has what look like further tags, which the labels lack: {listed(further)}.",
            f"If those are tags, add them to the labels. If not, name the tags with {tag_flags(list(tags))}",
        )
    return tags


def _metric_columns(header: Header, request: PredictionsRequest) -> dict[str, int]:
    """Find the columns of numbers that the metrics need. The labels may supply some of them."""
    found = header.find_all(request.columns)
    lacking = [name for name in request.columns if name not in found]
    if lacking and not (request.has_labels and (found or request.reading.score_column)):
        problem = f'{header.shown} has no column "{lacking[0]}", which a metric needs.'
        raise MissingColumnError(problem + nearest(lacking[0], header.columns), header.describe())
    return {SCORE + name: place for name, place in found.items()}


def _add_known_columns(layout: Layout, header: Header, known: KnownColumns, request: PredictionsRequest) -> None:
    """Add the columns whose roles a tool's format fixes, and the scores that are chosen among them."""
    reading = request.reading
    if known.model:
        layout.model, layout.factors = header.find_model(reading.model_column or [known.model])
    layout.run = header.require(reading.run_column, "run_column") if reading.run_column else None
    if request.quantiles and (repeat := known.averaged):
        ids = " ".join(f"--id-column {name}" for name in (*known.id, repeat))
        raise InputError(
            f"{header.shown} has several {repeat}s of a sample, whose mean hides the tail of {request.quantiles[0]}.",
            f"Keep them apart with {ids} --cluster {known.id[-1]}.",
        )
    offered = [name for name in known.usual or known.scores if name != reading.gold_column]
    if request.columns or reading.score_column:
        offered = []
    if len(offered) > 1 and not known.usual:
        by_benchmark = " A benchmark's own score is given as BENCHMARK=COLUMN." if reading.benchmark else ""
        raise InputError(
            f"{header.shown} has several scores: {listed(offered, most=20)}.",
            f"Choose with --score-column, which you may repeat.{by_benchmark}",
        )
    layout.shared |= named_scores(header, reading)
    layout.shared |= {SCORE + name: header.require(name, "score_column") for name in offered}
    if known.fingerprint:
        layout.shared[FINGERPRINT] = header.require(known.fingerprint, "id_column")
