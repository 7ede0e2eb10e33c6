"""Excel workbooks, through fastexcel. The table is the one visible sheet that has the columns needed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from discordant.configs.errors import EmptyTableError, InputError
from discordant.configs.words import counted, listed
from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.formats.header import (
    ROWS_SEARCHED,
    column_numbers,
    extent,
    find_header,
    looks_like_data,
    repeated_header_error,
    repeated_header_row,
    roles_filled,
    starts_with_header,
)
from discordant.tasks.read.table import FormatOptions, Table

ErrorCells = list[tuple[int, int]]  # the row and column of each cell with an error, such as #DIV/0!
SheetCells = tuple[pl.DataFrame, ErrorCells]


class Excel(FileFormat):
    """An .xlsx workbook."""

    title = "a workbook"
    suffixes = (".xlsx",)
    settings = ("header",)

    def open(self, path: Path, shown: str, options: FormatOptions) -> Table:
        """Read the whole workbook, and return the sheet that holds the table."""
        sheets = _read_sheets(path, shown)
        name, start = _find_table(sheets, shown, options)
        return _sheet_table(*sheets[name], start, f'{shown}, sheet "{name}"', options)


def _read_sheets(path: Path, shown: str) -> dict[str, SheetCells]:
    try:
        import fastexcel
    except ImportError:
        raise InputError(
            f"{shown} is an Excel workbook, which needs the xlsx extra.",
            'In the checkout, run: pip install ".[xlsx]". Or save the sheet as CSV.',
        ) from None
    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        return {name: _cells(workbook, name) for name in workbook.sheet_names}
    except fastexcel.FastExcelError:
        raise InputError(
            f"{shown} is damaged, protected by a password, or not an Excel workbook.", "Save it again, or as CSV."
        ) from None


def _find_table(sheets: Mapping[str, SheetCells], shown: str, options: FormatOptions) -> tuple[str, int]:
    """Return the sheet that fits best, and the row of its header."""
    headers = {}
    for name, (cells, _) in sheets.items():
        top = _top(cells)
        if found := find_header([top], options.needs):
            headers[name] = found[1], top[found[1]]
    if not headers:
        raise EmptyTableError(f"{shown} is empty.", "Write it again, or leave it out.")
    filled = {name: roles_filled(header, options.needs) for name, (_, header) in headers.items()}
    if len(fitting := [name for name in filled if filled[name] == len(options.needs)]) > 1:
        raise InputError(
            f"{shown} has several sheets that could be the table: {listed(fitting)}.",
            "Save each as a file of its own, or hide those that aren't meant.",
        )
    sheet = max(filled, key=filled.__getitem__)
    return sheet, headers[sheet][0]


def _sheet_table(cells: pl.DataFrame, errors: ErrorCells, start: int, shown: str, options: FormatOptions) -> Table:
    top = _top(cells)
    header, filled = top[start], list(filter(extent, top))
    has_header = starts_with_header(filled, options)
    header_is_data = has_header and looks_like_data(header, top[start + 1 :])
    if not has_header:
        start, header = top.index(filled[0]) - 1, column_numbers(cells.width)
    rows = cells.slice(start + 1)
    if has_header and (repeat := repeated_header_row(rows, header)) is not None:
        raise repeated_header_error(f"{shown}, row {start + repeat + 2:,}")
    blank = rows.select(pl.all_horizontal(pl.all().is_null())).to_series()
    if sum(map(bool, header)) == 1 and (gaps := (blank & ~blank.shift(-1, fill_value=True)).arg_true()).len():
        raise InputError(
            f"{shown}, row {start + gaps[0] + 2:,}, is blank, which in a table of one column may be a missing value.",
            "Remove the row, or add an id column.",
        )
    rows = rows.filter(~blank)

    def batches(positions: Sequence[int]) -> Iterator[pl.DataFrame]:  # a sheet has at most about a million rows
        for place in positions:
            if failed := [row + 1 for row, column in errors if column == place and row > start]:
                raise InputError(
                    f"{shown}, has {counted(len(failed), 'cell')} with an error, such as #N/A or "
                    f'#DIV/0!, in the column "{header[place]}" (rows {listed(failed, most=3)}).',
                    "Mend those formulas, or empty the cells to mean that the value is missing.",
                )
        yield pl.DataFrame({str(order): rows.to_series(place) for order, place in enumerate(positions)})

    return Table(header, batches, header_is_data=header_is_data)


def _top(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.head(ROWS_SEARCHED).iter_rows()]


def _cells(workbook: Any, name: str) -> SheetCells:
    """Return a sheet's cells as text, and the places of those with an error; none if it is hidden."""
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible":
        return pl.DataFrame(), []
    cells, errors = sheet.to_arrow_with_errors()
    # fastexcel rounds a number to nine decimals when it makes it text, so numbers are read a second time.
    numbers = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, number in zip(pl.DataFrame(cells), numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number) & number.is_finite()
        exact = number.cast(pl.String).zip_with(rounded.fill_null(False), text)
        columns.append(exact.str.strip_chars().replace("", None))
    return pl.DataFrame(columns), sorted(error.offset_position for error in (errors.errors if errors else ()))
