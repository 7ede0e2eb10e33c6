"""JSON Lines, and JSON arrays of objects. Values are read as text, and nested fields by dotted name.

A first pass finds every key. Most files repeat a few shapes of line, so it parses one line of each shape and matches
the rest against a pattern made from it. Polars reads the blocks that are matched in full, and the json module the rest.

No library does that first pass as well. Polars, msgspec and orjson accept a repeated key. pyarrow.json is as quick on
uniform lines, but refuses a column of numbers and text, and needs rows × keys of memory where keys vary by row.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import polars as pl

from discordant.configs.errors import EmptyTableError, InputError
from discordant.configs.words import clipped
from discordant.tasks.read.formats import text
from discordant.tasks.read.formats.pointers import refuse_pointer_content
from discordant.tasks.read.table import FormatOptions, Table

Keys = tuple[str, ...]  # the way to a value, from the outermost object in
JsonObject = dict[str, Any]

MOST_SHAPES = 8  # tried on one block
RECORDS_PER_BATCH = 25_000
DEEPEST = 100  # objects within objects, in a table

_SPACE = r"[ \t]*"
# Surrogates only in pairs: Polars would misread a lone one.
_CODE_POINT = r"(?i-u:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u{_CODE_POINT})*"'
# Polars would round a longer integer.
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9][0-9]{{0,29}})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null)"
_LIST = rf"\[{_SPACE}(?:{_SCALAR}{_SPACE}(?:,{_SPACE}{_SCALAR}{_SPACE})*)?\]"
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_WAY_OUT = 'A table is an object for each sample, one a line or in an array; in pandas, to_json(orient="records").'


class _Twice:
    """Stands for the value of a key that one object has twice."""


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        record.update({key: _Twice for key in record if keys.count(key) > 1})
    return record


def _integer(digits: str) -> int | str:
    """One too long for a float stays text, since Python refuses to convert thousands of digits."""
    return int(digits) if len(digits) < 300 else digits


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer)
DOCUMENT_DECODER = json.JSONDecoder(parse_int=_integer)


@dataclass
class _Survey:
    """What the first pass learns."""

    shown: str
    has_value: dict[Keys, bool] = field(default_factory=dict)
    regular_blocks: list[bool] = field(default_factory=list)
    records: int = 0

    def add(self, record: JsonObject, outer: Keys = ()) -> None:
        if len(outer) > DEEPEST:
            raise nested_too_deeply(self.shown)
        for key, value in record.items():
            if isinstance(value, dict):
                self.add(value, (*outer, key))
            elif not self.has_value.get(keys := (*outer, key)):
                self.has_value[keys] = value is not None

    def columns(self) -> list[Keys]:
        """A null in place of an object is no column of its own."""
        objects = {keys[:depth] for keys in self.has_value for depth in range(1, len(keys))}
        return [keys for keys, has_value in self.has_value.items() if has_value or keys not in objects]


def open_json(path: Path, shown: str, options: FormatOptions) -> Table:
    survey = _Survey(shown)
    with text.open_text(path, shown, options.encoding) as stream:
        start = stream.read(4096).lstrip()
        is_array = start.startswith("[")
        stream.seek(0)
        if is_array:
            for _, record in _array_records(stream, shown):
                survey.add(record)
        elif re.match(r"\{\s*\n", start):
            raise _not_a_table(shown, "a JSON object that spans several lines")
        else:
            for lines, block in _numbered_blocks(stream):
                _survey_block(block, lines, shown, survey)
    columns = survey.columns()
    if not columns:
        raise EmptyTableError(f"{shown} is empty.", "Write it again, or leave it out.")
    if survey.records == 1 and ".jsonl" not in path.name.lower():
        raise _not_a_table(shown, "one JSON object")

    def frames(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        wanted = [columns[place] for place in positions]
        with text.open_text(path, shown, options.encoding) as stream:
            if is_array:
                yield from _frames(_array_records(stream, shown), wanted, shown)
                return
            for (lines, block), regular in zip(_numbered_blocks(stream), survey.regular_blocks, strict=True):
                if regular and (rows := _read_regular(block, wanted)) is not None:
                    yield rows
                else:
                    yield from _frames(line_records(enumerate(block.split("\n"), lines.start), shown), wanted, shown)

    return Table([".".join(keys).strip() for keys in columns], lambda positions: text.in_batches(frames(positions)))


def _not_a_table(shown: str, content: str) -> InputError:
    return InputError(
        f"{shown} holds {content}, not a table.", f"If it holds settings or totals, leave it out. {_WAY_OUT}"
    )


def as_text(value: Any) -> str | None:
    """A JSON value as Polars spells it in a String column, so that a value is the same whichever of us read it."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    return json.dumps(value, ensure_ascii=False, default=lambda _: None)


def _numbered_blocks(stream: TextIO) -> Iterator[tuple[range, str]]:
    """Each block, after the numbers of its lines."""
    lines = range(1)
    for block in text.blocks(stream):
        line_ends = np.frombuffer(block.encode(), np.uint8) == ord("\n")  # a third of the time of `str.count`
        lines = range(lines.stop, lines.stop + np.count_nonzero(line_ends))
        yield lines, block


def _survey_block(block: str, lines: range, shown: str, survey: _Survey) -> None:
    whole, line = pl.Series("line", [block]), pl.col("line")
    for _, record in line_records([(lines.start, block[: block.index("\n")])], shown):
        survey.add(record)
        with suppress(pl.exceptions.PolarsError):  # too many keys for one pattern
            if whole.str.contains(rf"\A(?:{_SPACE}{_shape(record)}{_SPACE}\n)*\z").item():
                survey.records += len(lines)
                survey.regular_blocks.append(True)
                return
    numbered = whole.str.split("\n").explode().to_frame().with_row_index(offset=lines.start)
    unmatched = numbered.filter(line.str.contains(r"\S"))
    survey.records += unmatched.height
    for _ in range(MOST_SHAPES):
        if unmatched.is_empty():
            break
        [(_, record)] = line_records([unmatched.row(0)], shown)
        survey.add(record)
        try:
            unmatched = unmatched.filter(~line.str.contains(rf"\A{_SPACE}{_shape(record)}{_SPACE}\z"))
        except pl.exceptions.PolarsError:  # too many keys for one pattern
            break
    survey.regular_blocks.append(unmatched.is_empty())
    for _, record in line_records(unmatched.iter_rows(), shown):
        survey.add(record)


def _shape(value: Any) -> str:
    """A pattern for the JSON that has the same keys in the same order, each once."""
    if not isinstance(value, dict):
        return _LIST if isinstance(value, list) else _SCALAR
    members = []
    for key, inner in value.items():
        spellings = {pl.escape_regex(json.dumps(key, ensure_ascii=escaped)) for escaped in (True, False)}
        members.append(f"(?:{'|'.join(sorted(spellings))}){_SPACE}:{_SPACE}{_shape(inner)}{_SPACE}")
    return rf"\{{{_SPACE}{f',{_SPACE}'.join(members)}\}}"


def _read_regular(block: str, wanted: Sequence[Keys]) -> pl.DataFrame | None:
    if any(keys[:depth] in wanted for keys in wanted for depth in range(1, len(keys))):
        return None
    try:
        rows = pl.read_ndjson(block.encode(), schema=_text_schema(wanted), batch_size=16_384)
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


def _frames(records: Iterator[tuple[int, JsonObject]], wanted: Sequence[Keys], shown: str) -> Iterator[pl.DataFrame]:
    while True:
        columns: list[list[str | None]] = [[] for _ in wanted]
        for line, record in islice(records, RECORDS_PER_BATCH):
            for keys, column in zip(wanted, columns, strict=True):
                value: Any = record
                for key in keys:
                    value = value.get(key) if isinstance(value, dict) else None
                    if value is _Twice:
                        raise InputError(f'{shown}, line {line:,}, has the key "{key}" twice.', "Keep one of them.")
                try:
                    column.append(as_text(value))
                except RecursionError:
                    raise nested_too_deeply(f"{shown}, line {line:,},") from None
        if not any(columns):
            return
        try:
            yield pl.DataFrame([pl.Series(str(order), column, pl.String) for order, column in enumerate(columns)])
        except UnicodeEncodeError:
            raise InputError(
                f"{shown} has half of a \\u surrogate pair in a value, at or before line {line:,}.", "Mend that value."
            ) from None


def line_records(lines: Iterable[tuple[int, str]], shown: str) -> Iterator[tuple[int, JsonObject]]:
    for number, line in lines:
        if line := line.strip().removeprefix("\ufeff"):
            try:
                yield number, _checked(_DECODER.decode(line), shown, number)
            except json.JSONDecodeError as error:
                raise invalid_json(shown, number, f"{error.msg.removesuffix(' at')}: {clipped(line)}") from None
            except RecursionError:
                raise nested_too_deeply(f"{shown}, line {number:,},") from None


def _array_records(stream: TextIO, shown: str) -> Iterator[tuple[int, JsonObject]]:
    """The array's objects and the lines where they start, without holding the whole array."""
    buffer = stream.read(max(text.BLOCK_CHARACTERS, 4096))
    line, counted_to, place = 1, 0, buffer.index("[") + 1
    while True:
        gap = _BETWEEN_RECORDS.match(buffer, place)
        place = gap.end() if gap else place
        line, counted_to = line + buffer.count("\n", counted_to, place), place
        if buffer.startswith("]", place):
            if (buffer[place + 1 :] + stream.read(4096)).strip():
                raise InputError(f"{shown}, line {line:,}, goes on after its array has ended.", _WAY_OUT)
            return
        try:
            record, place = _DECODER.raw_decode(buffer, place)
        except json.JSONDecodeError as error:
            # An object that the block's end cut in two fails near that end, or in a string that never closes.
            cut = error.pos > len(buffer) - 16 or error.msg.startswith("Unterminated")
            if not (cut and (more := stream.read(text.BLOCK_CHARACTERS))):
                raise invalid_json(shown, line + buffer.count("\n", place, error.pos), error.msg) from None
            buffer, counted_to, place = buffer[place:] + more, 0, 0
        except RecursionError:
            raise nested_too_deeply(f"{shown}, line {line:,},") from None
        else:
            yield line, _checked(record, shown, line)


def _checked(record: Any, shown: str, line: int) -> JsonObject:
    if not isinstance(record, dict):
        raise InputError(f"{shown}, line {line:,}, holds a value that is not a JSON object.", _WAY_OUT)
    return record


def parse_document(content: bytes, shown: str) -> Any:
    """A whole JSON file that is no table, such as a harness's log."""
    refuse_pointer_content(content, shown)
    try:
        return DOCUMENT_DECODER.decode(content.decode("utf-8-sig", errors="replace"))
    except json.JSONDecodeError as error:
        raise invalid_json(shown, error.lineno, error.msg) from None
    except RecursionError:
        raise nested_too_deeply(shown) from None


def nested_too_deeply(place: str) -> InputError:
    return InputError(f"{place} holds JSON that is nested too deeply to be read.", "Remove or flatten that field.")


def invalid_json(shown: str, line: int, reason: str) -> InputError:
    return InputError(
        f"{shown}, line {line:,}, is not valid JSON ({reason.removesuffix(' at').removesuffix(' starting')}).",
        "If the file was cut short, write it again; otherwise mend that line.",
    )
