"""The roles that a table's columns can play: those that a run requests, and the layout in which a table has them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from discordant.configs.reading import ReadOptions
from discordant.tasks.read.table import FormatOptions, Table, column_key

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
ROWS_PEEKED = 10_000

# The names of a model table's columns. A prefix is followed by a part number, or by the user's name for the column.
TRUTH, PREDICTION, FINGERPRINT, ATTEMPT = "truth", "prediction", "fingerprint", "attempt"
ID, ATTRIBUTE, SCORE, PROBABILITY = "id:", "attribute:", "score:", "probability:"
SPARE = "spare:"  # a column that no setting names, which is read only to be searched for slices, and is never stored
GOLD_SCORE = "gold:"


@dataclass(frozen=True)
class Request:
    """What a run wants from a table."""

    reading: ReadOptions
    attributes: Sequence[str] = ()  # columns for slices, clusters and the like, taken from wherever they are
    units: Sequence[str] = ()  # columns that may mark dependent samples, taken if they have no other role
    wants_spare: bool = False  # whether all columns without a role are taken
    has_labels: bool = False  # whether the truth comes from a labels file
    is_labels: bool = False  # whether this is that file
    columns: Sequence[str] = ()  # of numbers that metrics need, from the labels file if they aren't here
    labels_selected: bool = False  # whether --where has narrowed the labels, so that this table may lack its columns
    truth_or_tags: Sequence[str] = ()  # the labels' truth and their other columns, if all those could be tags
    wants_predictions: bool = False  # whether a metric that was asked for by name needs labels, numbers or tags
    wants_probabilities: bool = False  # or probabilities
    noun: ClassVar[str] = "model"  # whose answers the table holds

    def layout(self, table: Table, shown: str) -> "Layout":
        """Return where the table has the columns that are wanted."""
        raise NotImplementedError

    def read_options(self) -> FormatOptions:
        """Return the options for its reader, with the columns by which a header is known."""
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
            values += map(column_key, (*reading.model_columns(), *reading.probability_column))
            needs = {"values": values}
        return FormatOptions(needs, reading)


@dataclass
class Layout:
    """Positions of a table's columns, by their names in a model table."""

    shared: dict[str, int] = field(default_factory=dict)
    wide: dict[str, dict[str, int]] = field(default_factory=dict)  # the columns that are one model's own
    model: int | None = None
    factors: list[int] = field(default_factory=list)  # of a grid: the columns that name a model, after the first
    run: int | None = None
    guessed: bool = False  # whether spare columns were taken for models, which their values have yet to bear out
    notes: list[str] = field(default_factory=list)
    truth_or_tags: Sequence[str] = ()  # of the labels, as in `Request`

    @property
    def naming(self) -> list[int | None]:
        """The columns that say whose row it is."""
        return [self.model, *self.factors, self.run]
