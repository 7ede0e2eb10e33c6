"""Finding the header among a file's first rows. One rule serves delimited text and spreadsheets."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.tasks.read.table import FormatOptions, column_key
from discordant.tasks.read.values import NUMBER

ROWS_SEARCHED = 100

HeaderRoles = Mapping[str, Sequence[str]]


def find_header(splits: Sequence[Sequence[Sequence[str]]], needs: HeaderRoles) -> tuple[int, int] | None:
    """Return the header as (split, row), given the first rows in each way of splitting them; None if all are blank.

    It is the first row with a column for every role. Failing that it is the likeliest row, so that a message can list
    its columns: the one that fills the most roles, and then the first that is as wide as most rows are.
    """
    ranked = []
    for split, rows in enumerate(splits):
        extents = [extent(row) for row in rows]
        usual = max(Counter(filter(None, extents)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
        first_whole = next((number for number, width in enumerate(extents) if width >= usual), 0)
        for number, row in enumerate(rows):
            if extents[number]:
                filled = roles_filled(row, needs)
                if filled and number > first_whole and usual > 1 and _is_sample(row, rows[first_whole + 1 :], needs):
                    filled = 0
                fits = filled == len(needs) > 0 or extents[number] >= usual > 1
                ranked.append(((-filled, not fits, number, -extents[number]), (split, number)))
    return min(ranked)[1] if ranked else None


def _is_sample(row: Sequence[str], table: Sequence[Sequence[str]], needs: HeaderRoles) -> bool:
    """Tell whether a row of `table` has a column's name only as a value, as `ID` stands for Idaho."""
    others = [other for other in table if other != row]
    places = [place for place, cell in enumerate(row) if roles_filled([cell], needs)]
    columns = [[other[place].strip() for other in others if place < extent(other)] for place in places]
    if any(2 * sum(bool(re.search(r"\d", cell)) for cell in column) > len(column) for column in columns):
        return False  # a word stands out among numbered ids
    if all(row[place].strip() in column for place, column in zip(places, columns, strict=True)):
        return True
    return looks_like_data(["" if place in places else cell for place, cell in enumerate(row)], others)


def starts_with_header(rows: Sequence[Sequence[str]], options: FormatOptions) -> bool:
    """Tell whether the first of these rows names the columns, as it still may under --no-header."""
    first, *below = rows
    return options.reading.header or (roles_filled(first, options.needs) > 0 and not looks_like_data(first, below))


def column_numbers(width: int) -> list[str]:
    """Return the names of the columns of a file without a header."""
    return [str(number) for number in range(1, width + 1)]


def looks_like_data(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether some cell of the `first` row is like those below it, and none stands out as a name does."""
    alike = False
    for place, cell in enumerate(first):
        column = [row[place].strip() for row in below if place < len(row) and row[place].strip()]
        if not cell.strip() or not column:
            continue
        shapes = {_shape(value) for value in column}
        if _shape(cell.strip()) in shapes:
            alike = True
        elif 2 * len(shapes) <= len(column):  # else the values are all unlike each other, as names of files are
            return False
    return alike


def _shape(cell: str) -> str:
    return "0" if NUMBER.fullmatch(cell) else re.sub(r"\d+", "0", cell)


def no_header_error(shown: str, first: Sequence[str], by_position: bool = False) -> InputError:
    """Return the error for a file whose first row looks like a sample."""
    flags = "--no-header --align position" if len(first) == 1 and not by_position else "--no-header"
    return InputError(
        f"{shown} seems to have no header: its first row ({listed(first, most=4)}) looks like the others.",
        f"Use {flags} to read that row as a sample. If it is a header, call the columns id, label or prediction.",
    )


def roles_filled(row: Sequence[str], needs: HeaderRoles) -> int:
    """Count the roles for which a row names a column."""
    keys = {column_key(cell) for cell in row}
    return sum(not keys.isdisjoint(choices) for choices in needs.values())


def extent(row: Sequence[str]) -> int:
    """Count a row's cells, less the blank ones at its end."""
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def repeated_header_row(rows: pl.DataFrame, header: Sequence[str]) -> int | None:
    """Return the first of `rows` that spells the header again, as happens when files are joined end to end."""
    # The last column goes first, since it settles the matter for nearly every file.
    named = [(place, name) for place, name in enumerate(header) if name][::-1]
    same = rows.to_series(named[0][0]) == named[0][1]
    for place, name in named[1:]:
        if not same.any():
            return None
        same &= rows.to_series(place).str.strip_chars('\ufeff"') == name
    return int(same.arg_true()[0]) if same.any() else None


def repeated_header_error(place: str) -> InputError:
    """Return the error for a row that repeats the header."""
    return InputError(
        f"{place}, repeats the header, as if several tables were joined end to end.",
        "Remove it if they are one model's rows, or else give each model a file of its own. "
        "If the file has no header, use --no-header.",
    )
