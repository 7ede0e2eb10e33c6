"""The columns that hold the models' answers: predictions, probabilities or scores, or a column for each model."""

import fnmatch
import os
import re

from discordant.configs import limits
from discordant.configs.reading import ReadOptions
from discordant.tasks.read.column_search import Header, MissingColumnError
from discordant.tasks.read.columns import PREDICTION, PROBABILITY, SCORE, TRUTH, Layout, Request
from discordant.tasks.read.sources.registry import READERS
from discordant.tasks.read.table import column_key


def add_values(layout: Layout, header: Header, request: Request) -> None:
    """Add the predictions or scores to a layout. Where a guess could give a wrong ranking, ask instead."""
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
    columns |= named_scores(header, reading)
    if any(name == PREDICTION or name.startswith((SCORE, PROBABILITY)) for name in columns):
        return

    for reader in READERS:
        reader.refuse_lookalike(header)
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
        _add_model_columns(layout, header, request, by_probability)


def _prediction_column(layout: Layout, header: Header, reading: ReadOptions) -> int | None:
    try:
        return header.role(reading.prediction_column, "prediction_column")
    except MissingColumnError as error:
        spare = [name for place, name in enumerate(header.columns) if place not in layout.shared.values()]
        if len(spare) != 1:
            raise
        way_out = "If each file has a single column of predictions, leave out --prediction-column: any name will do."
        raise MissingColumnError(error.problem, f"{error.hint} {way_out}") from None


def read_as_scores(shown: str) -> str:
    """Return the warning for a table whose columns were taken for scores."""
    return (
        f"{shown} has no truth, so its columns were read as scores. "
        "If they hold predicted labels, give the truth with --labels or --label-column."
    )


def _add_model_columns(layout: Layout, header: Header, request: Request, by_probability: bool) -> None:
    """Read the table as a wide one, with a column for each model."""
    reading, has_labels = request.reading, request.has_labels
    has_truth = has_labels or TRUTH in layout.shared
    unused_id = header.find(header.likely_id()) if reading.align == "position" else None
    taken = {*layout.shared.values(), layout.run, unused_id}
    named = header.find_all(reading.model_columns())
    spare = named or header.spare(taken)
    if layout.model is not None or not spare or not (has_truth or named):
        if reading.label_column and not has_truth:
            header.require(reading.label_column, "label_column")
        wide = "" if layout.model is not None else ", or each model's column with --models"
        way_out = f"Name one with --prediction-column or --score-column{wide}."
        if TRUTH in layout.shared and not has_labels:
            way_out += " If this file is the truth, give it with --labels."
        raise MissingColumnError(f"{header.shown} has no column of predictions or scores. {header.describe()}", way_out)
    limits.check(f"columns of models in {header.shown}", len(spare), limits.MODELS, "Choose among them with --models.")
    header.find_all(spare)  # refuses two columns of one name
    if by_probability:
        role = PROBABILITY
    elif has_truth:
        role = PREDICTION
    else:
        role = SCORE + "score"
        layout.notes.append(read_as_scores(header.shown))
    layout.wide = {name: {role: place} for name, place in spare.items()}
    layout.guessed = not named


def _probabilities(header: Header, request: Request) -> dict[str, int]:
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


def _unnamed_probability(header: Header, request: Request) -> dict[str, int]:
    """Return the column of a usual name, or else that of the predictions. A wide table has neither."""
    reading, place = request.reading, None
    # A threshold on the column of predicted labels would leave them as they are, so a probability comes first.
    holds_labels = request.wants_predictions and reading.threshold is None
    if holds_labels or not reading.prediction_column:
        place = header.usual("probability_column")
    if place is None:
        place = header.role(reading.prediction_column, "prediction_column")
    if place is not None:
        return {PROBABILITY: place}
    if header.find_all(reading.model_columns()):
        return {}
    raise MissingColumnError(
        f"{header.shown} has no column of probabilities. {header.describe()}",
        "Name it with --probability-column. If each model has a column of its own, name them with --models.",
    )


def _without_shared_prefix(names: list[str]) -> list[str]:
    """Return the classes: prob_cat and prob_cow give cat and cow, p0 and p1 give 0 and 1, and cat and cow stay."""
    shared = os.path.commonprefix(names)  # noqa: RUF071, these are not paths
    prefix = re.match(r".*[_.:\s]|[A-Za-z]*(?=$)", shared)
    start = prefix.end() if prefix else 0
    if start and names[0][start - 1].isalpha() and not all(name[start:].isdigit() for name in names):
        start = 0
    return [name[start:] for name in names]


def score_readings(entry: str) -> list[tuple[str, str]]:
    """Return each way to read an entry of `--score-column` as BENCHMARK=COLUMN, since both may hold a "="."""
    return [(entry[: sign.start()], entry[sign.end() :]) for sign in re.finditer("=", entry)]


def named_scores(header: Header, reading: ReadOptions) -> dict[str, int]:
    """Find the columns that `--score-column` names. In a suite, a table needs only those of its own benchmarks."""
    entries = reading.score_column
    if not reading.benchmark or not any(map(score_readings, entries)):
        return {SCORE + name: header.require(name, "score_column") for name in entries}
    unheld = [entry for entry in entries if header.find(entry) is None]
    names = [*entries, *(column for entry in unheld for _, column in score_readings(entry))]
    found = {SCORE + name: place for name, place in header.find_all(filter(None, names)).items()}
    if not found:
        raise MissingColumnError(
            f"{header.shown} has none of the columns that --score-column names.", header.describe()
        )
    return found
