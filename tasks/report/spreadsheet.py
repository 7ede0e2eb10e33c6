"""A table as CSV for a spreadsheet, which must never take a user's text for a formula."""

import polars as pl

FORMULA = "^(?:[\t\r\n]|\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20])"  # also the full-width signs
NUMBER = r"^[+-]?[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?$"


def spreadsheet_csv(table: pl.DataFrame) -> bytes:
    """Write a table as CSV for a spreadsheet. The byte order mark tells Excel that the file is UTF-8."""
    names = _harmless(pl.Series(table.columns))
    guarded = pl.DataFrame(_harmless(column).alias(name) for column, name in zip(table, names, strict=True))
    return ("\ufeff" + guarded.write_csv(quote_style="non_numeric")).encode()


def _harmless(column: pl.Series) -> pl.Series:
    """Keep a cell as text, by a leading apostrophe. Of numbers, only -inf needs it."""
    if column.dtype.is_float() and (column == float("-inf")).any():
        column = column.cast(pl.String)
    if column.dtype != pl.String:
        return column
    dangerous = column.str.contains(FORMULA) & ~column.str.contains(NUMBER)
    return ("'" + column).zip_with(dangerous.fill_null(False), column)
