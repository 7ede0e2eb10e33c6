"""CSV and its kin.

Polars parses each batch of the file. It pads short rows and forgives stray quotes without a word, so its result is
used only where the batch is shown to be regular. Any other batch goes through the csv module, which is slower but
names the bad line, and reads what Polars refuses: a quote within a field, as in 5", or a space before a quoted field.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Literal, TextIO

import numpy as np
import polars as pl

from discordant.configs.errors import EmptyTableError, InputError
from discordant.configs.words import counted
from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.formats.header import (
    ROWS_SEARCHED,
    column_numbers,
    extent,
    find_header,
    looks_like_data,
    repeated_header_error,
    repeated_header_row,
    starts_with_header,
)
from discordant.tasks.read.formats.text import joined_batches, line_batches, open_text, with_gzip
from discordant.tasks.read.table import FormatOptions, Table

SEPARATORS = ",;\t|"
QUOTES_AS_TEXT = "If quotes are ordinary characters in this file, as in many TSV files, use --quoting off."
LONGEST_FIELD = 2**31 - 1  # the csv module's default is shorter than some models' answers


@dataclass(frozen=True)
class _Dialect:
    """How one file is written."""

    path: Path
    shown: str
    encoding: str
    separator: str
    header: list[str]
    top_lines: int  # before the first row
    width: int  # of every row; it differs from the header's where only one of them ends with separators
    quoting: str = "auto"
    numbered: bool = False  # the file has no header

    @property
    def schema(self) -> dict[str, type[pl.String]]:
        return {str(place): pl.String for place in range(self.width)}


class Delimited(FileFormat):
    """Text whose fields are separated by commas, semicolons, tabs or bars."""

    title = "delimited text"
    suffixes = with_gzip(".csv", ".tsv", ".txt")
    settings = ("encoding", "quoting", "header")

    def open(self, path: Path, shown: str, options: FormatOptions) -> Table:
        """Find the header and the separator in the first lines. The rows are read when they are asked for."""
        dialect, is_data = _find_dialect(path, shown, options)
        return Table(dialect.header, lambda places: joined_batches(_frames(dialect, places)), header_is_data=is_data)


def _find_dialect(path: Path, shown: str, options: FormatOptions) -> tuple[_Dialect, bool]:
    """Return how the file is written, and whether the row taken for its header looks like data."""
    csv.field_size_limit(LONGEST_FIELD)
    encoding, quoting = options.reading.encoding, options.reading.quoting
    with open_text(path, shown, encoding) as stream:
        lines = [line if line.strip(SEPARATORS + " \n") else "\n" for line in islice(stream, ROWS_SEARCHED)]
    separators = SEPARATORS
    if lines and (declared := re.match(r'"?sep=([\t -~])"?\1*\s*$', lines[0], re.IGNORECASE)):  # Excel's convention
        separators, lines[0] = declared[1], "\n"

    # Each line is tried as a start of its own, so that a quote in a title can't swallow the header.
    reader = partial(csv.reader, skipinitialspace=True, quoting=_quote_style(quoting))
    splits = [
        [next(reader(lines[start:], delimiter=separator)) for start in range(len(lines))] for separator in separators
    ]
    found = find_header(splits, options.needs)
    if found is None:
        raise EmptyTableError(f"{shown} is empty.", "Write it again, or leave it out.")
    separator, start = separators[found[0]], found[1]
    opening, *later = filter(extent, splits[found[0]])
    has_header = starts_with_header([opening, *later], options)
    if not has_header:  # no row may then be passed over as a title, and commas may mark decimals
        filled = [line for line in lines if line != "\n"]
        separator = next((mark for mark in separators[::-1] if all(mark in line for line in filled)), separator)
        start = lines.index(filled[0])

    rows = reader(lines[start:], delimiter=separator)
    top = next(rows)
    top_lines = start + rows.line_num if has_header else int(bool(declared))
    below = list(filter(extent, rows))
    header = [name.strip() for name in top] if has_header else column_numbers(len(top))
    first = below[0] if below else header
    width = len(first) if extent(first) <= len(header) and extent(header) <= len(first) else len(header)
    dialect = _Dialect(path, shown, encoding, separator, header[:width], top_lines, width, quoting, not has_header)
    is_data = has_header and (looks_like_data(top, below) or (width == 1 and looks_like_data(opening, later)))
    return dialect, is_data


def _quote_style(quoting: str) -> Literal[0, 3]:
    return csv.QUOTE_NONE if quoting == "off" else csv.QUOTE_MINIMAL


def _frames(dialect: _Dialect, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
    with open_text(dialect.path, dialect.shown, dialect.encoding) as stream:
        lines_read = sum(1 for _ in islice(stream, dialect.top_lines))
        for batch in line_batches(stream):
            rows, lines = _parse_regular(batch, dialect) or _parse_by_line(batch, stream, lines_read, dialect)
            if dialect.quoting == "auto" and rows.height < lines and '"' in batch:
                _refuse_swallowed_rows(batch, lines_read, dialect)
            lines_read += lines
            yield pl.DataFrame({str(order): rows.to_series(place) for order, place in enumerate(positions)})


def _refuse_swallowed_rows(batch: str, lines_read: int, dialect: _Dialect) -> None:
    """Refuse two stray quotes that make one valid field of the rows between them, as in many TSV files."""
    if not all(_is_row_without_quotes(line, dialect) for line in io.StringIO(batch) if line.strip()):
        return
    reader = csv.reader(io.StringIO(batch), delimiter=dialect.separator, skipinitialspace=True)
    for number, row in enumerate(reader, 1):
        if any("\n" in cell for cell in row):
            raise InputError(
                f"{dialect.shown}, line {lines_read + number:,}, opens a quote that takes in the lines after it, "
                "though each of them looks like a row of its own.",
                "Use --quoting off if quotes are ordinary characters in this file, as in many TSV files, or "
                "--quoting on if that field does span several lines.",
            )


def _is_row_without_quotes(line: str, dialect: _Dialect) -> bool:
    return line.count(dialect.separator) == dialect.width - 1


def _repeated_header(rows: pl.DataFrame, dialect: _Dialect) -> int | None:
    return None if dialect.numbered else repeated_header_row(rows, dialect.header)


def _parse_regular(batch: str, dialect: _Dialect) -> tuple[pl.DataFrame, int] | None:
    """Return a batch's rows and its number of lines, by Polars; or None unless every row is plainly whole."""
    separator, quoted = dialect.separator, dialect.quoting != "off" and '"' in batch
    if quoted and not _well_quoted(batch, separator):
        return None
    # A header of our own keeps Polars from taking the batch's first bytes for the mark of a compressed file.
    body = batch.rstrip("\n") + "\n" if batch.endswith("\n\n") and dialect.width > 1 else batch
    data = "".join([separator.join(dialect.schema), "\n", body]).encode()
    try:
        rows = pl.read_csv(
            data,
            separator=separator,
            quote_char='"' if quoted else None,
            infer_schema=False,
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None

    # Polars refuses long rows, so the separators add up only if no row is short.
    codes = np.frombuffer(data, np.uint8)
    separators, line_ends = int(np.count_nonzero(codes == ord(separator))), codes == ord("\n")
    empty_lines = 0 if quoted else int(np.count_nonzero(line_ends[1:] & line_ends[:-1]))
    if quoted and any(column.null_count() or (column == "").any() for column in rows[:, -1:]):
        inside = pl.all().str.count_matches(separator, literal=True).cast(pl.Int64).sum()
        separators -= sum(rows.select(inside).row(0))
    if separators < (1 + rows.height - empty_lines) * (dialect.width - 1):
        return None

    if quoted or " " in batch:
        rows = _tidied(rows)
    if any(column.null_count() < rows.height for column in rows[:, len(dialect.header) :]):
        return None
    if _repeated_header(rows, dialect) is not None:
        return None
    lines = int(np.count_nonzero(line_ends)) - 1 + len(batch) - len(body)
    if all(column.null_count() for column in rows):
        return None if dialect.width == 1 else (_without_blank_rows(rows), lines)
    return rows, lines


def _well_quoted(batch: str, separator: str) -> bool:
    ends = rf"\x{ord(separator):02x}\n"
    return bool(pl.Series([batch]).str.contains(rf'\A(?:(?:(?:"[^"]*")+|[^"{ends}]*)[{ends}])*\z').item())


def _parse_by_line(batch: str, rest: TextIO, lines_read: int, dialect: _Dialect) -> tuple[pl.DataFrame, int]:
    """Return any batch's rows and lines, by the csv module. Read on into `rest` if the batch ends inside quotes."""
    lines, width, named = batch.count("\n"), dialect.width, len(dialect.header)
    source = chain(io.StringIO(batch), rest)
    reader = csv.reader(
        source, delimiter=dialect.separator, skipinitialspace=True, strict=True, quoting=_quote_style(dialect.quoting)
    )
    fields: list[str] = []
    starts: list[int] = []
    while reader.line_num < lines:
        line = lines_read + reader.line_num + 1
        try:
            row = next(reader, None)
        except csv.Error:
            raise InputError(
                f"{dialect.shown}, line {line:,}, opens a quote that doesn't close at the end of its field.",
                'If the file was cut short, write it again. A quote inside a quoted field is written twice: "". '
                + QUOTES_AS_TEXT,
            ) from None
        if row is None:
            break
        if len(row) == width and (width == named or extent(row) <= named):
            fields += row
            starts.append(line)
        elif extent(row):
            text = batch.split("\n", line - lines_read)[line - lines_read - 1]
            raise _ragged_error(dialect, line, row, text)
        elif width == 1 and any(text.strip() for text in source):
            raise InputError(
                f"{dialect.shown}, line {line:,}, is blank, which in a file of one column may be a missing value.",
                'Remove the line, or write "" for a missing value.',
            )

    values = pl.Series(fields, dtype=pl.String)
    rows = _tidied(pl.DataFrame({name: values.gather_every(width, int(name)) for name in dialect.schema}))
    if (repeat := _repeated_header(rows, dialect)) is not None:
        raise repeated_header_error(f"{dialect.shown}, line {starts[repeat]:,}")
    return rows if width == 1 else _without_blank_rows(rows), reader.line_num


def _ragged_error(dialect: _Dialect, line: int, row: list[str], text: str) -> InputError:
    place, named = f"{dialect.shown}, line {line:,}", len(dialect.header)
    if [cell.strip() for cell in row[: extent(row)]] == dialect.header[: extent(dialect.header)]:
        return repeated_header_error(place)
    if len(row) == dialect.width or dialect.width == named:
        expected = f"the header has {named}"
    else:
        expected = f"the first row has {dialect.width}"
    way_out = (
        "If the file was cut short, write it again; otherwise mend or remove that line."
        if len(row) < dialect.width
        else f"Put quotes around any value that holds {dialect.separator!r}, or give each column a name."
    )
    if '"' in text and _is_row_without_quotes(text, dialect):
        way_out = f"A quote there takes in a separator. {QUOTES_AS_TEXT}"
    return InputError(f"{place}, has {counted(len(row), 'field')}, but {expected}.", way_out)


def _tidied(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.all().str.strip_chars(" ")).select(pl.when(pl.all() != "").then(pl.all()))


def _without_blank_rows(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.any_horizontal(pl.all().is_not_null()))
