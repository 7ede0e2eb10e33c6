"""Which of a file's first rows is its header. One rule serves delimited text and spreadsheets."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from discordant.configs.errors import InputError
from discordant.tasks.read.table import column_key

ROWS_SEARCHED = 100

Needs = Mapping[str, Sequence[str]]


def find_header(splits: Sequence[Sequence[Sequence[str]]], needs: Needs) -> tuple[int, int] | None:
    """The header as (split, row), given the first rows in each way of splitting them; None if they are all blank.

    It is the first row with a column for every role. Failing that it is the likeliest row, so that a message can list
    its columns: the one that fills the most roles, and then the first that is as wide as most rows are.
    """
    ranked = []
    for split, rows in enumerate(splits):
        extents = [extent(row) for row in rows]
        usual = max(Counter(filter(None, extents)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
        for number, row in enumerate(rows):
            if extents[number]:
                filled = roles_filled(row, needs)
                fits = filled == len(needs) > 0 or extents[number] >= usual > 1
                ranked.append(((-filled, not fits, number, -extents[number]), (split, number)))
    return min(ranked)[1] if ranked else None


def roles_filled(row: Sequence[str], needs: Needs) -> int:
    keys = {column_key(cell) for cell in row}
    return sum(not keys.isdisjoint(choices) for choices in needs.values())


def extent(row: Sequence[str]) -> int:
    """The number of cells, less the blank ones at the end."""
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def repeated_header_row(rows: pl.DataFrame, header: Sequence[str]) -> int | None:
    """The first of `rows` that spells the header again, as happens when files are joined end to end."""
    # The last column goes first, since it settles the matter for nearly every file.
    named = [(place, name) for place, name in enumerate(header) if name][::-1]
    same = rows.to_series(named[0][0]) == named[0][1]
    for place, name in named[1:]:
        if not same.any():
            return None
        same &= rows.to_series(place).str.strip_chars('\ufeff"') == name
    return int(same.arg_true()[0]) if same.any() else None


def repeated_header_error(place: str) -> InputError:
    return InputError(
        f"{place}, repeats the header, as if several tables were joined end to end.",
        "Remove it if they are one model's rows, or else give each model a file of its own.",
    )
