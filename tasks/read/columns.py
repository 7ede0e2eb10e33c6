"""Which column of a table plays which role, and so whether it is one model's, long or wide."""

import fnmatch
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError, flag, listed, nearest
from discordant.configs.reading import Reading
from discordant.tasks.read.formats.header import column_numbers, no_header_error
from discordant.tasks.read.table import ReadOptions, Table, column_key
from discordant.tasks.read.values import as_text

# The first name of a role wins. Any of the others will do, if it is the only one there.
USUAL_NAMES = {
    "id_column": (
        "id",
        "sample_id",
        "example_id",
        "question_id",
        "item_id",
        "doc_id",
        "instance_id",
        "row_id",
        "uid",
        "task_id",
    ),
    "label_column": (
        "label",
        "y_true",
        "true_label",
        "truth",
        "ground_truth",
        "target",
        "gold",
        "gold_label",
        "actual",
    ),
    "prediction_column": ("prediction", "y_pred", "pred", "predicted", "predicted_label", "pred_label", "predictions"),
    "model_column": ("model", "model_name"),
    "score_column": ("score",),
    "probability_column": ("probability", "prob", "proba", "y_prob", "y_proba", "y_score", "score"),
}
PANDAS_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__|index", re.IGNORECASE)
_LIKE_AN_ID = re.compile(r"(?i:(\b|_)(uu|gu)?id|^(idx|index|key|file_?name))$|[A-Za-z]Id$|[a-z]ID$|#$")
_LIKE_A_SOURCE = re.compile(r"worker|rater|annotator|coder|judge|model|run(?![a-z])", re.IGNORECASE)
ROWS_PEEKED = 10_000

# The names of a model table's columns. A prefix is followed by a part number, or by the user's name for the column.
TRUTH, PREDICTION, FINGERPRINT, ATTEMPT = "truth", "prediction", "fingerprint", "attempt"
ID, ATTRIBUTE, SCORE, PROBABILITY = "id:", "attribute:", "score:", "probability:"
GOLD_SCORE = "gold:"


@dataclass(frozen=True)
class Request:
    """What a run wants from a table."""

    reading: Reading
    attributes: Sequence[str] = ()  # columns for slices, clusters and the like, taken from wherever they are
    has_labels: bool = False  # whether the truth comes from a labels file
    is_labels: bool = False  # whether this is that file
    # What the metrics that were asked for by name need:
    wants_predictions: bool = False  # labels, numbers or tags
    wants_probabilities: bool = False
    columns: Sequence[str] = ()  # of numbers, from the labels file if they aren't here
    noun: ClassVar[str] = "model"  # whose answers the table holds

    def layout(self, table: Table, shown: str) -> "Layout":
        return resolve_layout(table, shown, self)

    def read_options(self) -> ReadOptions:
        reading = self.reading

        def names(setting: str) -> list[str]:
            given = getattr(reading, setting)
            given = [given] if isinstance(given, str) else given
            return [column_key(name) for name in given or USUAL_NAMES[setting]]

        if not reading.header:  # only a usual name shows that a file has one all the same
            needs = {"any": [name for usual in USUAL_NAMES.values() for name in usual]}
        elif reading.align == "id":
            needs = {"id": names("id_column")}
        else:
            values = [*names("label_column"), *names("prediction_column"), *names("score_column")]
            needs = {
                "values": values
                + [column_key(name) for name in (*reading.model_columns(), *reading.probability_column)]
            }
        keep_epochs = column_key(reading.run_column or reading.attempt_column or "") == "epoch"
        return ReadOptions(
            needs,
            reading.encoding,
            tuple(reading.filter),
            keep_epochs,
            reading.missing,
            reading.header,
            reading.quoting,
        )


@dataclass
class Layout:
    """Positions of a table's columns, by their names in a model table."""

    shared: dict[str, int] = field(default_factory=dict)
    wide: dict[str, dict[str, int]] = field(default_factory=dict)  # the columns that are one model's own
    model: int | None = None
    run: int | None = None
    guessed: bool = False  # whether spare columns were taken for models, which their values have yet to bear out
    notes: list[str] = field(default_factory=list)


class MissingColumnError(InputError):
    """A table lacks a column that predictions need, as a labels file rightly does."""


class Header:
    def __init__(self, columns: Sequence[str], shown: str) -> None:
        self.columns, self.shown = list(columns), shown
        self.keys = [column_key(name) for name in columns]

    def describe(self) -> str:
        return f"Its columns are {listed([name for name in self.columns if name], most=15)}."

    def find(self, name: str) -> int | None:
        exact = [place for place, column in enumerate(self.columns) if column == name]
        places = exact or [place for place, key in enumerate(self.keys) if key == column_key(name)]
        if len(places) > 1:
            raise InputError(
                f'{self.shown} has {len(places)} columns called "{name}".', "Rename or remove all but one."
            )
        return places[0] if places else None

    def require(self, name: str, setting: str) -> int:
        place = self.find(name)
        if place is None:
            hint = nearest(name, self.columns)
            raise MissingColumnError(
                f'{self.shown} has no column "{name}", which {flag(setting)} names.{hint}', f"{self.describe()}"
            )
        return place

    def usual(self, setting: str, names: Sequence[str] = ()) -> int | None:
        first, *others = names or USUAL_NAMES[setting]
        found = [first] if first in self.keys else [name for name in others if name in self.keys]
        if len(found) > 1 and "task_id" in found:  # beside another id, it names a task of many samples
            found.remove("task_id")
        if len(found) > 1:
            role = setting.removesuffix("_column")
            raise InputError(
                f"in {self.shown}, any of {listed(found)} could be the {role}.", f"Choose with {flag(setting)}."
            )
        return self.find(found[0]) if found else None

    def likely_id(self) -> str:
        """The key of the column that is the id unless another is named, or nothing."""
        return next((name for name in USUAL_NAMES["id_column"] if name in self.keys), "")

    def role(self, name: str | None, setting: str) -> int | None:
        return self.require(name, setting) if name else self.usual(setting)


def first_rows(table: Table, places: Sequence[int]) -> list[pl.Series]:
    """The start of some columns as text, so that a message can offer the one that fits."""
    if not places:
        return []
    batch = next(table.batches(places)).head(ROWS_PEEKED)
    return [batch.select(as_text(pl.nth(place), dtype)).to_series() for place, dtype in enumerate(batch.dtypes)]


def choice_of(setting: str, names: Sequence[str]) -> str:
    """A flag with its value where only one fits, and else with the choices."""
    if len(names) == 1:
        return f"{flag(setting)} {shlex.quote(names[0])}"
    return f"{flag(setting)} (perhaps one of {listed(names)})" if names else flag(setting)


def header_of(table: Table, shown: str, request: Request, value: str) -> Header:
    """Without a header, the first column is the id, and the only other that no flag names is the `value`."""
    header, reading = Header(table.columns, shown), request.reading
    if reading.header or header.columns != column_numbers(len(header.columns)):
        return header
    if reading.align == "id" and len(header.columns) == 1:
        raise InputError(
            f"{shown} has a single column, and so no ids.",
            "If all files hold the same samples in the same order, use --align position.",
        )
    values = [
        reading.prediction_column,
        *reading.score_column,
        *reading.probability_column,
        *reading.model_columns(),
        *request.columns,
    ]
    if request.is_labels or value == "rating":
        values.append(reading.label_column)
    named = {*values, *reading.id_column, reading.model_column, reading.run_column, reading.gold_column}
    named.update(request.attributes)
    if not request.has_labels:
        named.add(reading.label_column)
    spare = [place for place, name in enumerate(header.columns) if name not in named]
    if reading.align == "id" and not reading.id_column and 0 in spare:
        header.keys[spare.pop(0)] = "id"
    if any(name in header.columns for name in values):
        return header
    if len(spare) > 1 and value != "rating":
        raise InputError(
            f"{shown} has {len(header.columns)} columns, and no header to say what they hold.",
            "Name them by number, from 1, with --id-column, --label-column, and --prediction-column or --score-column.",
        )
    if len(spare) == 1:
        header.keys[spare[0]] = value
    return header


def _refuse_data_as_header(header: Header, table: Table, reading: Reading) -> None:
    """Any advice to name one of these columns would cost the first sample."""
    if table.header_is_data:
        raise no_header_error(header.shown, header.columns, reading.align == "position")


def ids_and_attributes(header: Header, table: Table, request: Request) -> Layout:
    shared = {f"{ID}{number}": place for number, place in enumerate(_id_columns(header, table, request.reading))}
    found = {ATTRIBUTE + name: header.find(name) for name in request.attributes}
    return Layout(shared | {name: place for name, place in found.items() if place is not None})


def resolve_layout(table: Table, shown: str, request: Request) -> Layout:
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
    if truth is not None:
        layout.shared[TRUTH] = truth
    if request.is_labels:
        if truth is None and reading.align == "position":
            _refuse_data_as_header(header, table, reading)
        if truth is None and reading.label_column:
            header.require(reading.label_column, "label_column")
        return layout

    layout.model = header.role(reading.model_column, "model_column")
    layout.run = header.find(reading.run_column) if reading.run_column else None
    try:
        _add_values(layout, header, request)
    except MissingColumnError:
        if reading.align == "position":
            _refuse_data_as_header(header, table, reading)
        raise
    if reading.gold_column and layout.wide:
        raise InputError(
            f"{shown} has a column for each model, but one of gold scores, which can grade only one model's answers.",
            "Give a row for each model and sample, or a file for each model. Name the judge's with --score-column.",
        )
    if layout.guessed and len(header.columns) == 1:
        _refuse_data_as_header(header, table, reading)
    if "score" in header.keys and header.columns == column_numbers(len(header.columns)):
        layout.notes.append(_read_as_scores(shown))
    return layout


def _names_the_predictions(header: Header, truth: int, request: Request) -> bool:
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


def _id_columns(header: Header, table: Table, reading: Reading) -> list[int]:
    if reading.align == "position":
        return []
    names = reading.id_column or (table.known.id if table.known else ())
    if names:
        return [header.require(name, "id_column") for name in names]
    place = header.usual("id_column")
    if place is None:
        _refuse_data_as_header(header, table, reading)
        raise MissingColumnError(
            f"{header.shown} has no id column, so its rows can't be matched with others. {header.describe()}",
            f"Name it with {choice_of('id_column', _likely_ids(header, table))} or, if all files hold the same samples "
            "in the same order, use --align position.",
        )
    return [place]


def _likely_ids(header: Header, table: Table) -> list[str]:
    """The columns named like an id whose values could tell samples apart."""
    named = [place for place, name in enumerate(header.columns) if _LIKE_AN_ID.search(name)]
    places = [place for place in named if not _LIKE_A_SOURCE.match(header.columns[place])]
    is_long = len(places) < len(named) or any(_LIKE_A_SOURCE.fullmatch(name) for name in header.columns)
    columns = dict(zip((header.columns[place] for place in places), first_rows(table, places), strict=False))
    varied = [name for name, column in columns.items() if column.n_unique() > 1]
    # A sample's id comes once for each model or rater of a long table, and else just once.
    fitting = [name for name in varied if columns[name].is_duplicated().any() == is_long]
    return fitting or varied


def _metric_columns(header: Header, request: Request) -> dict[str, int]:
    found = {name: place for name in request.columns if (place := header.find(name)) is not None}
    if not (found or request.reading.score_column) or not request.has_labels:
        found = {name: header.require(name, "ratio") for name in request.columns}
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


def _add_harness_scores(layout: Layout, header: Header, table: Table, request: Request) -> None:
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


def _add_values(layout: Layout, header: Header, request: Request) -> None:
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
    spare = {name: place for place, name in enumerate(header.columns) if place not in taken}
    chosen = {name: header.find(name) for name in reading.model_columns()}
    spare = {name: place for name, place in chosen.items() if place is not None} or {
        name: place for name, place in spare.items() if not PANDAS_INDEX.fullmatch(name)
    }
    named = any(place is not None for place in chosen.values())
    if layout.model is not None or not spare or not (has_truth or named):
        if reading.label_column and not has_truth:
            header.require(reading.label_column, "label_column")
        wide = "" if layout.model is not None else ", or each model's column with --models"
        raise MissingColumnError(
            f"{header.shown} has no column of predictions or scores. {header.describe()}",
            f"Name one with --prediction-column or --score-column{wide}."
            + (
                " If this file is the truth, give it with --labels."
                if TRUTH in layout.shared and not has_labels
                else ""
            ),
        )
    limits.check(f"columns of models in {header.shown}", len(spare), limits.MODELS, "Choose among them with --models.")
    for name in spare:
        header.find(name)  # refuses two columns of one name
    role = PROBABILITY if by_probability else PREDICTION if has_truth else SCORE + "score"
    layout.wide = {name: {role: place} for name, place in spare.items()}
    layout.guessed = not named
    if role.startswith(SCORE):
        layout.notes.append(_read_as_scores(header.shown))


def _probabilities(header: Header, request: Request) -> dict[str, int]:
    reading, places = request.reading, list[int]()
    for pattern in reading.probability_column:
        matches = [place for place, key in enumerate(header.keys) if fnmatch.fnmatchcase(key, column_key(pattern))]
        places += matches if "*" in pattern and matches else [header.require(pattern, "probability_column")]
    if not places:
        # A threshold on the column of predicted labels would leave them as they are, so a probability comes first.
        holds_labels = request.wants_predictions and reading.threshold is None
        place = header.usual("probability_column") if holds_labels or not reading.prediction_column else None
        place = header.role(reading.prediction_column, "prediction_column") if place is None else place
        if place is None and any(header.find(name) is not None for name in reading.model_columns()):
            return {}  # a wide table
        places = [] if place is None else [place]
    if len(places) == 1:
        return {PROBABILITY: places[0]}
    if not places:
        raise MissingColumnError(
            f"{header.shown} has no column of probabilities. {header.describe()}",
            "Name it with --probability-column. If each model has a column of its own, name them with --models.",
        )
    if reading.threshold is not None:
        raise MissingColumnError(
            f"{header.shown}: a threshold needs one probability column; here there are {len(places)}.",
            "Name only the positive class's with --probability-column, or leave out --threshold to take the largest.",
        )
    # The class is what is left of a column's name after the words that all the columns start with.
    names = [header.columns[place] for place in places]
    shared = os.path.commonprefix(names)  # noqa: RUF071, these are not paths
    prefix = re.match(r".*[_.:\s]|[A-Za-z]*(?=$)", shared)
    start = prefix.end() if prefix else 0
    if start and names[0][start - 1].isalpha() and not all(name[start:].isdigit() for name in names):
        start = 0
    return {PROBABILITY + name[start:]: place for name, place in zip(names, places, strict=True)}
