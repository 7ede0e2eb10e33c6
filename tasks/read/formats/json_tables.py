"""JSON Lines, and JSON arrays of objects. Values are read as text, and nested fields by dotted name.

An array is parsed whole by the json module. For lines, that is several times slower than Polars, but Polars takes the
first value of a repeated key, turns half a surrogate pair into NUL, and refuses NaN. So a first pass, which finds every
key, parses one line of each shape and matches the rest against a pattern made from it. Polars reads the batches that
are matched in full, and the json module the others.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from discordant.configs.errors import EmptyTableError, InputError
from discordant.configs.reading import ReadOptions
from discordant.tasks.io.listing import Found
from discordant.tasks.io.location import Location
from discordant.tasks.read.columns import USUAL_NAMES
from discordant.tasks.read.formats.base import FileFormat
from discordant.tasks.read.formats.json_values import (
    RECORD_DECODER,
    TABLE_SHAPE,
    JsonObject,
    RepeatedKey,
    json_text,
    line_records,
    nested_too_deeply,
    not_an_object,
    parse_json,
)
from discordant.tasks.read.formats.text import joined_batches, line_batches, open_text, with_gzip
from discordant.tasks.read.table import FormatOptions, Table, column_key

Keys = tuple[str, ...]  # the way to a value, from the outermost object in

MOST_SHAPES = 8  # tried on one batch
RECORDS_PER_BATCH = 25_000
DEEPEST = 100  # objects within objects, in a table
LARGEST_SIDE_FILE = 1 << 18  # bytes
# Keys by which a JSON object shows that it holds samples, if in a shape that must be refused.
_SAMPLE_KEYS = {"columns", "samples", *USUAL_NAMES["id_column"], *USUAL_NAMES["prediction_column"]}

_SPACE = r"[ \t]*"
# Surrogates only in pairs: Polars would misread a lone one.
_CODE_POINT = r"(?i-u:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u{_CODE_POINT})*"'
# Polars would round a longer integer.
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9][0-9]{{0,29}})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null)"
_LIST = rf"\[{_SPACE}(?:{_SCALAR}{_SPACE}(?:,{_SPACE}{_SCALAR}{_SPACE})*)?\]"


class JsonTable(FileFormat):
    """An object for each sample, one a line or all in an array."""

    title = "JSON"
    suffixes = with_gzip(".jsonl", ".ndjson", ".json")
    settings = ("encoding",)

    def open(self, path: Path, shown: str, options: FormatOptions) -> Table:
        """Go through the file for its keys, which are the table's columns."""
        survey, opened = _Survey(shown), partial(open_text, path, shown, options.reading.encoding)
        with opened() as stream:
            start = stream.read(4096).lstrip()
            stream.seek(0)
            if re.match(r"\{\s*\n", start):
                raise _not_a_table(shown, "a JSON object that spans several lines")
            array = survey.add_array(stream.read()) if start.startswith("[") else None
            # The first line of each batch, and whether Polars may read it. An array has left none.
            batches = [(survey.next_line, survey.add_lines(batch)) for batch in line_batches(stream)]
        columns = survey.columns()
        if not columns:
            raise EmptyTableError(f"{shown} is empty.", "Write it again, or leave it out.")
        if survey.filled_lines == 1 and ".jsonl" not in path.name.lower():
            raise _not_a_table(shown, "one JSON object")

        def frames(places: Sequence[int]) -> Iterator[pl.DataFrame]:
            wanted = [columns[place] for place in places]
            if array is not None:
                yield from _frames(enumerate(array, 1), wanted, shown, "item")
                return
            with opened() as stream:
                for batch, (first, is_regular) in zip(line_batches(stream), batches, strict=True):
                    if is_regular and (rows := _read_regular(batch, wanted)) is not None:
                        yield rows
                    else:
                        yield from _frames(line_records(enumerate(batch.split("\n"), first), shown), wanted, shown)

        return Table([".".join(keys).strip() for keys in columns], lambda places: joined_batches(frames(places)))

    def is_side_file(self, file: Found, reading: ReadOptions) -> bool:
        """Tell whether it is like the config.json or metrics.json that training leaves beside the predictions."""
        if not file.name.lower().endswith(".json"):
            return False
        with Location.of(file.location).open() as stream:
            start = stream.read(LARGEST_SIDE_FILE)
        try:
            content = json.loads(start if reading.encoding == "utf-8" else start.decode(reading.encoding))
        except (ValueError, RecursionError):
            return False
        named = [*reading.id_column, *reading.score_column, *filter(None, [reading.prediction_column])]
        keys = _SAMPLE_KEYS | set(map(column_key, named))
        return isinstance(content, dict) and not any(
            column_key(key) in keys and isinstance(value, list | dict) for key, value in content.items()
        )


@dataclass
class _Survey:
    """What the first pass learns."""

    shown: str
    has_value: dict[Keys, bool] = field(default_factory=dict)
    filled_lines: int = 0
    next_line: int = 1

    def add(self, record: JsonObject, outer: Keys = ()) -> None:
        if len(outer) > DEEPEST:
            raise nested_too_deeply(self.shown)
        for key, value in record.items():
            if isinstance(value, dict):
                self.add(value, (*outer, key))
            elif not self.has_value.get(keys := (*outer, key)):
                self.has_value[keys] = value is not None

    def add_array(self, text: str) -> list[JsonObject]:
        """Add the keys of an array's objects, and return those."""
        records: list[JsonObject] = parse_json(text, self.shown, RECORD_DECODER)
        for number, record in enumerate(records, 1):
            if not isinstance(record, dict):
                raise not_an_object(f"{self.shown}, item {number:,},")
            self.add(record)
        return records

    def add_lines(self, batch: str) -> bool:
        """Add the keys of the next batch of lines. Return whether Polars would read them all rightly."""
        line = pl.col("line")
        numbered = pl.Series("line", [batch]).str.split("\n").explode().to_frame().with_row_index(offset=self.next_line)
        unmatched = numbered.filter(line.str.contains(r"\S"))
        self.filled_lines += unmatched.height
        self.next_line += numbered.height - 1  # the last is what follows the final newline
        for _ in range(MOST_SHAPES):
            if unmatched.is_empty():
                break
            [(_, record)] = line_records([unmatched.row(0)], self.shown)
            self.add(record)
            try:
                unmatched = unmatched.filter(~line.str.contains(rf"\A{_SPACE}{_shape(record)}{_SPACE}\z"))
            except pl.exceptions.PolarsError:  # too many keys for one pattern
                break
        for _, record in line_records(unmatched.iter_rows(), self.shown):
            self.add(record)
        return unmatched.is_empty()

    def columns(self) -> list[Keys]:
        """Return the keys of each column. A null in place of an object is no column."""
        objects = {keys[:depth] for keys in self.has_value for depth in range(1, len(keys))}
        return [keys for keys, has_value in self.has_value.items() if has_value or keys not in objects]


def _not_a_table(shown: str, content: str) -> InputError:
    return InputError(
        f"{shown} holds {content}, not a table.", f"If it holds settings or totals, leave it out. {TABLE_SHAPE}"
    )


def _shape(value: Any) -> str:
    """Return a pattern for the JSON that has the same keys in the same order, each once."""
    if not isinstance(value, dict):
        return _LIST if isinstance(value, list) else _SCALAR
    members = []
    for key, inner in value.items():
        spellings = {pl.escape_regex(json.dumps(key, ensure_ascii=escaped)) for escaped in (True, False)}
        members.append(f"(?:{'|'.join(sorted(spellings))}){_SPACE}:{_SPACE}{_shape(inner)}{_SPACE}")
    return rf"\{{{_SPACE}{f',{_SPACE}'.join(members)}\}}"


def _read_regular(batch: str, wanted: Sequence[Keys]) -> pl.DataFrame | None:
    if any(keys[:depth] in wanted for keys in wanted for depth in range(1, len(keys))):
        return None
    try:
        rows = pl.read_ndjson(batch.encode(), schema=_text_schema(wanted), batch_size=16_384)
    except pl.exceptions.PolarsError:  # such as a number where other lines have an object
        return None
    columns = {}
    for order, keys in enumerate(wanted):
        column = rows.get_column(keys[0])
        for key in keys[1:]:
            column = column.struct.unnest().get_column(key)
        columns[str(order)] = column
    return pl.DataFrame(columns).select(pl.when(pl.all() != "").then(pl.all()))


def _text_schema(wanted: Sequence[Keys]) -> dict[str, pl.DataType]:
    schema: dict[str, pl.DataType] = {}
    for outer in dict.fromkeys(keys[0] for keys in wanted):
        inner = [keys[1:] for keys in wanted if keys[0] == outer and keys[1:]]
        schema[outer] = pl.Struct(_text_schema(inner)) if inner else pl.String()
    return schema


def _frames(
    records: Iterator[tuple[int, JsonObject]], wanted: Sequence[Keys], shown: str, unit: str = "line"
) -> Iterator[pl.DataFrame]:
    while True:
        columns: list[list[str | None]] = [[] for _ in wanted]
        for number, record in islice(records, RECORDS_PER_BATCH):
            for keys, column in zip(wanted, columns, strict=True):
                value: Any = record
                for key in keys:
                    value = value.get(key) if isinstance(value, dict) else None
                    if value is RepeatedKey:
                        raise InputError(f'{shown}, {unit} {number:,}, has the key "{key}" twice.', "Keep one of them.")
                try:
                    column.append(json_text(value))
                except RecursionError:
                    raise nested_too_deeply(f"{shown}, {unit} {number:,},") from None
        if not any(columns):
            return
        try:
            yield pl.DataFrame([pl.Series(str(order), column, pl.String) for order, column in enumerate(columns)])
        except UnicodeEncodeError:
            raise InputError(
                f"{shown} has half of a \\u surrogate pair in a value, at or before {unit} {number:,}.",
                "Mend that value.",
            ) from None
