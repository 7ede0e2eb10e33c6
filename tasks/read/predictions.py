"""Which columns of a table hold the truth and the models' answers: it is long, wide, or one model's."""

import fnmatch
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from discordant.configs import limits
from discordant.configs.errors import InputError, listed, nearest
from discordant.configs.reading import Reading
from discordant.tasks.read.columns import (
    ATTEMPT,
    FINGERPRINT,
    GOLD_SCORE,
    PREDICTION,
    PROBABILITY,
    SCORE,
    TRUTH,
    USUAL_NAMES,
    Header,
    Layout,
    MissingColumnError,
    Request,
    header_of,
    ids_and_attributes,
    refuse_data_as_header,
)
from discordant.tasks.read.formats.header import column_numbers
from discordant.tasks.read.table import Table, column_key
from discordant.tasks.read.tag_columns import TAG, likely_tag_columns, named_tag_columns, spare_columns, tag_flags


@dataclass(frozen=True)
class PredictionsRequest(Request):
    # What the metrics that were asked for by name need:
    wants_predictions: bool = False  # labels, numbers or tags
    wants_probabilities: bool = False
    tags: Sequence[str] = ()  # the columns of the labels that may each be a tag's

    def layout(self, table: Table, shown: str) -> Layout:
        return _resolve_layout(table, shown, self)


def _resolve_layout(table: Table, shown: str, request: PredictionsRequest) -> Layout:
    reading = request.reading
    value = "prediction" if request.has_labels or reading.label_column else "score"
    header = header_of(table, shown, request, "label" if request.is_labels else value)
    layout = ids_and_attributes(header, table, request)
    if reading.attempt_column and not request.is_labels:
        layout.shared[ATTEMPT] = header.require(reading.attempt_column, "attempt_column")
    if reading.gold_column and not request.is_labels:
        layout.shared[GOLD_SCORE] = header.require(reading.gold_column, "gold_column")
        header.keys[layout.shared[GOLD_SCORE]] = ""  # "gold" is a usual name of the truth too
    if request.columns and not request.is_labels:
        layout.shared |= _metric_columns(header, request)
    if table.known:
        layout.run = header.require(reading.run_column, "run_column") if reading.run_column else None
        _add_harness_scores(layout, header, table, request)
        return layout

    # Only the file that supplies the truth must have it; prediction files that have it too are checked against it.
    truth = header.find(reading.label_column) if reading.label_column else header.usual("label_column")
    if truth is not None and not request.is_labels and _names_the_predictions(header, truth, request):
        truth = None
    if truth is not None and _is_a_tag(header, table, truth, request):
        truth = None
    if truth is not None:
        layout.shared[TRUTH] = truth
    if request.is_labels:
        if truth is None and reading.align == "position":
            refuse_data_as_header(header, table, reading)
        if truth is None and reading.label_column:
            header.require(reading.label_column, "label_column")
        if truth is None:
            layout.shared |= {TAG + name: place for name, place in _truth_tags(layout, header, table, reading).items()}
        return layout

    layout.model = header.role(reading.model_column, "model_column")
    layout.run = header.find(reading.run_column) if reading.run_column else None
    if tags := _predicted_tags(layout, header, table, request):
        layout.shared |= {PROBABILITY + name: place for name, place in tags.items()} | _named_scores(header, reading)
        return layout
    try:
        _add_values(layout, header, request)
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
        layout.notes.append(_read_as_scores(shown))
    return layout


def _names_the_predictions(header: Header, truth: int, request: PredictionsRequest) -> bool:
    """Whether what looks like the truth is the model's answer, as `label` is in a contest's submission."""
    reading = request.reading
    if truth not in [header.find(name) for name in (reading.prediction_column, *reading.probability_column) if name]:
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


def _truth_tags(layout: Layout, header: Header, table: Table, reading: Reading) -> dict[str, int]:
    """Find the columns that may be tags, in labels that have no column of the truth."""
    spare = spare_columns(header, layout.shared.values())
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
    is_wide = any(header.find(name) is not None for name in reading.model_columns())
    usual = [*USUAL_NAMES["prediction_column"], *USUAL_NAMES["probability_column"]]
    if not reading.tag_column and (
        is_wide or (has_scores and not (request.wants_predictions or request.wants_probabilities))
    ):
        return {}
    spare = spare_columns(
        header, [*layout.shared.values(), layout.model, layout.run, *_named_scores(header, reading).values()]
    )
    tags = {name: place for name in request.tags if (place := header.find(name)) is not None}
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
    found = {name: place for name in request.columns if (place := header.find(name)) is not None}
    if not (found or request.reading.score_column) or not request.has_labels:
        for name in request.columns:
            if name not in found:
                raise MissingColumnError(
                    f'{header.shown} has no column "{name}", which a metric needs.{nearest(name, header.columns)}',
                    header.describe(),
                )
    return {SCORE + name: place for name, place in found.items()}


def score_readings(entry: str) -> list[tuple[str, str]]:
    """Each way to read an entry of `--score-column` as BENCHMARK=COLUMN, since both names may have a "=" too."""
    return [(entry[: sign.start()], entry[sign.end() :]) for sign in re.finditer("=", entry)]


def _named_scores(header: Header, reading: Reading) -> dict[str, int]:
    """Where benchmarks have scores of their own, a table needs only those of the benchmarks that it holds."""
    entries = reading.score_column
    if not reading.benchmark or not any(map(score_readings, entries)):
        return {SCORE + name: header.require(name, "score_column") for name in entries}
    unheld = [entry for entry in entries if header.find(entry) is None]
    names = [*entries, *(column for entry in unheld for _, column in score_readings(entry))]
    found = {SCORE + name: place for name in names if name and (place := header.find(name)) is not None}
    if not found:
        raise MissingColumnError(
            f"{header.shown} has none of the columns that --score-column names.", header.describe()
        )
    return found


def _add_harness_scores(layout: Layout, header: Header, table: Table, request: PredictionsRequest) -> None:
    assert table.known
    reading = request.reading
    offered = [name for name in table.known.scores if name != reading.gold_column]
    if request.columns or reading.score_column:
        offered = []
    if len(offered) > 1:
        by_benchmark = " A benchmark's own score is given as BENCHMARK=COLUMN." if reading.benchmark else ""
        raise InputError(
            f"{header.shown} has several scores: {listed(offered, most=20)}.",
            f"Choose with --score-column, which you may repeat.{by_benchmark}",
        )
    layout.shared |= _named_scores(header, reading)
    layout.shared |= {SCORE + name: header.require(name, "score_column") for name in offered}
    if table.known.fingerprint:
        layout.shared[FINGERPRINT] = header.require(table.known.fingerprint, "id_column")


def _add_values(layout: Layout, header: Header, request: PredictionsRequest) -> None:
    """Finds the predictions or scores. Where a guess could give a wrong ranking, it asks instead."""
    reading, columns = request.reading, layout.shared
    has_truth = request.has_labels or TRUTH in columns
    by_probability = bool(reading.probability_column) or reading.threshold is not None or request.wants_probabilities
    if by_probability:
        columns |= _probabilities(header, request)
        # One probability gives no labels without a threshold, so a metric of labels takes the model's own.
        wants_prediction = request.wants_predictions and reading.threshold is None and PROBABILITY in columns
    else:
        has_scores = reading.score_column or request.columns or reading.gold_column
        wants_prediction = bool(reading.prediction_column or request.wants_predictions or not has_scores)
    place = _prediction_column(layout, header, reading) if wants_prediction else None
    if place is not None and place != columns.get(PROBABILITY):
        columns[PREDICTION] = place
    columns |= _named_scores(header, reading)
    if any(name == PREDICTION or name.startswith((SCORE, PROBABILITY)) for name in columns):
        return

    if {"doc_id", "resps", "filtered_resps"} <= set(header.keys):
        raise MissingColumnError(
            f"{header.shown} is a log of lm-evaluation-harness, of an early release or renamed. After the answers, it "
            f"has {listed(header.columns[header.keys.index('filtered_resps') + 1 :], most=15) or 'nothing'}.",
            "Give the file of one task for each model, and name its metric with --score-column.",
        )
    score = None if by_probability else header.usual("score_column")
    if score is not None and has_truth and not (reading.attempt_column or reading.gold_column):
        raise MissingColumnError(
            f'{header.shown} has a column "score" and no prediction. Beside a truth, that is usually a probability, '
            "whose mean says nothing about which model is better.",
            "Use --metric roc_auc to rank by it, --threshold 0.5 to turn it into predictions, or --score-column score "
            "if it does grade each sample.",
        )
    if score is not None:
        columns[SCORE + "score"] = score
    elif has_truth and not reading.models and (place := header.usual("probability_column")) is not None:
        columns[PROBABILITY] = place
    else:
        _add_model_columns(layout, header, reading, request.has_labels, by_probability)


def _prediction_column(layout: Layout, header: Header, reading: Reading) -> int | None:
    try:
        return header.role(reading.prediction_column, "prediction_column")
    except MissingColumnError as error:
        spare = [name for place, name in enumerate(header.columns) if place not in layout.shared.values()]
        if len(spare) != 1:
            raise
        way_out = "If each file has a single column of predictions, leave out --prediction-column: any name will do."
        raise MissingColumnError(error.problem, f"{error.hint} {way_out}") from None


def _read_as_scores(shown: str) -> str:
    return (
        f"{shown} has no truth, so its columns were read as scores. "
        "If they hold predicted labels, give the truth with --labels or --label-column."
    )


def _add_model_columns(
    layout: Layout, header: Header, reading: Reading, has_labels: bool, by_probability: bool
) -> None:
    has_truth = has_labels or TRUTH in layout.shared
    unused_id = header.find(header.likely_id()) if reading.align == "position" else None
    taken = {*layout.shared.values(), layout.run, unused_id}
    named = {name: place for name in reading.model_columns() if (place := header.find(name)) is not None}
    spare = named or spare_columns(header, taken)
    if layout.model is not None or not spare or not (has_truth or named):
        if reading.label_column and not has_truth:
            header.require(reading.label_column, "label_column")
        wide = "" if layout.model is not None else ", or each model's column with --models"
        way_out = f"Name one with --prediction-column or --score-column{wide}."
        if TRUTH in layout.shared and not has_labels:
            way_out += " If this file is the truth, give it with --labels."
        raise MissingColumnError(f"{header.shown} has no column of predictions or scores. {header.describe()}", way_out)
    limits.check(f"columns of models in {header.shown}", len(spare), limits.MODELS, "Choose among them with --models.")
    for name in spare:
        header.find(name)  # refuses two columns of one name
    if by_probability:
        role = PROBABILITY
    elif has_truth:
        role = PREDICTION
    else:
        role = SCORE + "score"
        layout.notes.append(_read_as_scores(header.shown))
    layout.wide = {name: {role: place} for name, place in spare.items()}
    layout.guessed = not named


def _probabilities(header: Header, request: PredictionsRequest) -> dict[str, int]:
    reading = request.reading
    places: list[int] = []
    for pattern in reading.probability_column:
        matches = [place for place, key in enumerate(header.keys) if fnmatch.fnmatchcase(key, column_key(pattern))]
        places += matches if "*" in pattern and matches else [header.require(pattern, "probability_column")]
    if not places:
        return _unnamed_probability(header, request)
    if len(places) == 1:
        return {PROBABILITY: places[0]}
    classes = _without_shared_prefix([header.columns[place] for place in places])
    return {PROBABILITY + name: place for name, place in zip(classes, places, strict=True)}


def _unnamed_probability(header: Header, request: PredictionsRequest) -> dict[str, int]:
    """The column of a usual name, or else that of the predictions. A wide table has neither."""
    reading, place = request.reading, None
    # A threshold on the column of predicted labels would leave them as they are, so a probability comes first.
    holds_labels = request.wants_predictions and reading.threshold is None
    if holds_labels or not reading.prediction_column:
        place = header.usual("probability_column")
    if place is None:
        place = header.role(reading.prediction_column, "prediction_column")
    if place is not None:
        return {PROBABILITY: place}
    if any(header.find(name) is not None for name in reading.model_columns()):
        return {}
    raise MissingColumnError(
        f"{header.shown} has no column of probabilities. {header.describe()}",
        "Name it with --probability-column. If each model has a column of its own, name them with --models.",
    )


def _without_shared_prefix(names: list[str]) -> list[str]:
    """prob_cat and prob_cow are of cat and cow, and p0 and p1 of 0 and 1; but cat and cow keep their c."""
    shared = os.path.commonprefix(names)  # noqa: RUF071, these are not paths
    prefix = re.match(r".*[_.:\s]|[A-Za-z]*(?=$)", shared)
    start = prefix.end() if prefix else 0
    if start and names[0][start - 1].isalpha() and not all(name[start:].isdigit() for name in names):
        start = 0
    return [name[start:] for name in names]
