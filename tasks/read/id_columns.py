"""The columns that identify a sample, and advice on which to name where none has a usual name."""

import re
from collections.abc import Sequence

import polars as pl

from discordant.configs.reading import ReadOptions
from discordant.tasks.read.column_search import (
    COLUMNS_LISTED,
    LIKE_A_ROLE,
    LIKE_AN_ID,
    Header,
    MissingColumnError,
    choice_of,
    first_rows,
    holds_numbers,
    refuse_data_as_header,
)
from discordant.tasks.read.columns import ATTRIBUTE, ID, Layout, Request
from discordant.tasks.read.table import Table, column_key

_LIKE_A_SOURCE = re.compile(r"worker|rater|annotator|coder|judge|model(_name)?|(run|seed|epoch|attempt)(?![a-z])", re.I)


def ids_and_attributes(header: Header, table: Table, request: Request) -> Layout:
    """Return a layout with the columns of the id, and those of the request's attributes that the table has."""
    return _layout(header, request, _id_columns(header, table, request.reading))


def sample_layout(header: Header, request: Request, usual_ids: Sequence[str], noun: str) -> Layout:
    """Return such a layout where a sample has several rows. Unless it is named, the id is the first of `usual_ids`."""
    names = request.reading.id_column or [name for name in usual_ids if name in header.keys][:1]
    if not names:
        raise MissingColumnError(
            f"{header.shown} has no column that names the {noun}. {header.describe()}", "Name it with --id-column."
        )
    return _layout(header, request, [header.require(name, "id_column") for name in names])


def _layout(header: Header, request: Request, ids: Sequence[int]) -> Layout:
    attributes = {ATTRIBUTE + name: place for name, place in header.find_all(request.attributes).items()}
    return Layout({f"{ID}{number}": place for number, place in enumerate(ids)} | attributes)


def _id_columns(header: Header, table: Table, reading: ReadOptions) -> list[int]:
    if reading.align == "position":
        return []
    names = reading.id_column or (table.known.id if table.known else ())
    if names:
        return [header.require(name, "id_column") for name in names]
    place = header.usual("id_column")
    if place is None:
        refuse_data_as_header(header, table, reading)
        raise MissingColumnError(
            f"{header.shown} has no id column, so its rows can't be matched with others. {header.describe()}",
            f"Name it with {_id_advice(header, table, reading)} or, if all files hold the same samples in the same "
            "order, use --align position.",
        )
    return [place]


def _id_advice(header: Header, table: Table, reading: ReadOptions) -> str:
    """Offer only columns that tell the first rows apart, together with a long table's model, rater or run."""
    names = header.columns
    given = {column_key(name) for name in (*reading.model_column, reading.run_column, reading.attempt_column) if name}
    usable = [place for place, name in enumerate(names) if name and names.count(name) == 1]
    sources = [
        place
        for place in usable
        if header.keys[place] in given
        or (_LIKE_A_SOURCE.match if LIKE_AN_ID.search(names[place]) else _LIKE_A_SOURCE.fullmatch)(names[place])
    ]
    named = [place for place in usable if place not in sources and LIKE_AN_ID.search(names[place])]
    others = [place for place in usable if place not in (*sources, *named) and not LIKE_A_ROLE.search(names[place])]
    places = [*sources, *named, *others[:COLUMNS_LISTED]]
    cells = dict(zip(places, first_rows(table, places), strict=True))

    def tell_apart(*id_places: int) -> bool:
        rows = pl.DataFrame({str(place): cells[place] for place in (*id_places, *sources)})
        is_filled = not any(cells[place].has_nulls() or cells[place].n_unique() == 1 for place in id_places)
        return is_filled and not rows.is_duplicated().any()

    working = [place for place in named if tell_apart(place)]
    if not working and len(named) > 1 and tell_apart(*named):
        return " ".join(choice_of("id_column", [names[place]]) for place in named)
    if not working:  # numbers under another name could be ranks or measurements, which would pair the wrong rows
        working = [at for at in others[:COLUMNS_LISTED] if tell_apart(at) and not holds_numbers(cells[at])]
    # A sample's id comes once for each model or rater of a long table; an id of the row itself would match nothing.
    shared = [place for place in working if cells[place].is_duplicated().any()]
    return choice_of("id_column", [names[place] for place in shared or working])
