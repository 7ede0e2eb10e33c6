"""The layout of a table of ratings: long, wide, or one rater's."""

import shlex
from typing import ClassVar

from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.tasks.read.column_search import Header, header_of
from discordant.tasks.read.columns import PREDICTION, USUAL_NAMES, Layout, Request
from discordant.tasks.read.formats.header import no_header_error
from discordant.tasks.read.id_columns import ids_and_attributes
from discordant.tasks.read.table import Table

RATER_NAMES = ("rater", "rater_id", "annotator", "annotator_id", "worker", "worker_id", "workerid", "coder")
MACHINE_NAMES = ("judge", *USUAL_NAMES["model_column"])  # in a wide table, these are the names of raters
LABEL_NAMES = ("label", "rating", "annotation")


class RatingsRequest(Request):
    """A request for ratings, in which a rater takes the place of a model."""

    noun: ClassVar[str] = "rater"

    def layout(self, table: Table, shown: str) -> Layout:
        """Return where the table has its ids, raters and ratings."""
        if table.known:
            raise InputError(
                f"{shown} is a harness log, which holds scores and no ratings.",
                "Use discordant compare, which also tells how alike the models are.",
            )
        header, reading = header_of(table, shown, self, "rating"), self.reading
        layout = ids_and_attributes(header, table, self)
        named = header.find_all(reading.models)
        if named and not reading.model_column and not reading.label_column:
            layout.wide = {name: {PREDICTION: place} for name, place in named.items()}
            return layout

        label = _label_column(header, reading)
        layout.model = _rater_column(header, reading, beside_labels=label is not None)
        if label is not None:
            layout.shared[PREDICTION] = label
            return layout

        spare = header.spare(layout.shared.values())
        if layout.model is not None or not spare:
            raise InputError(f"{shown} has no column of ratings. {header.describe()}", "Name it with --label-column.")
        if table.header_is_data and len(header.columns) == 1:
            raise no_header_error(shown, header.columns, by_position=True)
        layout.wide = {name: {PREDICTION: header.require(name, "raters")} for name in spare}
        layout.guessed = True
        return layout


def _label_column(header: Header, reading: ReadOptions) -> int | None:
    if reading.label_column:
        return header.require(reading.label_column, "label_column")
    label = header.usual("label_column", LABEL_NAMES)
    prediction = header.usual("label_column", USUAL_NAMES["prediction_column"])
    if label is not None and prediction is not None:  # if `label` is the truth, all models would agree perfectly
        first, second = header.columns[label], header.columns[prediction]
        raise InputError(
            f'in {header.shown}, either "{first}" or "{second}" could hold the ratings.',
            f"Choose with --label-column or, if each is a rater, use --raters {shlex.quote(first)} "
            f"--raters {shlex.quote(second)}.",
        )
    return prediction if label is None else label


def _rater_column(header: Header, reading: ReadOptions, beside_labels: bool) -> int | None:
    if reading.model_column:
        return header.require(reading.model_column[0], "rater_column")
    place = header.usual("rater_column", RATER_NAMES)
    return header.usual("rater_column", MACHINE_NAMES) if place is None and beside_labels else place
