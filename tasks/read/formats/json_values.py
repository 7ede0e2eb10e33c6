"""Parsing JSON and spelling its values as text, for every reader of JSON. Each fault is an InputError."""

import json
import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from discordant.configs.errors import InputError
from discordant.tasks.read.formats.pointers import refuse_pointer_content

JsonObject = dict[str, Any]

TABLE_SHAPE = 'A table is an object for each sample, one a line or in an array; in pandas, to_json(orient="records").'


class RepeatedKey:
    """Stands for the value of a key that one object has twice."""


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        record.update({key: RepeatedKey for key in record if keys.count(key) > 1})
    return record


def _integer(digits: str) -> int | str:
    """Parse an integer. One too long for a float stays text, since Python refuses thousands of digits."""
    return int(digits) if len(digits) < 300 else digits


RECORD_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer)
DOCUMENT_DECODER = json.JSONDecoder(parse_int=_integer)


def json_text(value: Any) -> str | None:
    """Spell a value as Polars does in a String column, so that it is the same whichever parser read it."""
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


def line_records(lines: Iterable[tuple[int, str]], shown: str) -> Iterator[tuple[int, JsonObject]]:
    """Yield the number and the object of each numbered line that isn't blank."""
    for number, line in lines:
        if line := line.strip().removeprefix("\ufeff"):
            record = parse_json(line, shown, RECORD_DECODER, number)
            if not isinstance(record, dict):
                raise not_an_object(f"{shown}, line {number:,},")
            yield number, record


def parse_json(text: str, shown: str, decoder: json.JSONDecoder = DOCUMENT_DECODER, line: int | None = None) -> Any:
    """Parse a text that is one JSON value: a whole file, or the `line` of that number."""
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 20, 0) : error.pos + 20]  # such a file is often one long line
        cause = "it goes on after its array or object has ended" if error.msg == "Extra data" else error.msg
        reason = f"{cause.removesuffix(' at').removesuffix(' starting')}, near {near!r}"
        raise invalid_json(shown, line or error.lineno, reason) from None
    except RecursionError:
        raise nested_too_deeply(f"{shown}, line {line:,}," if line else shown) from None


def parse_document(content: bytes, shown: str) -> Any:
    """Parse a whole JSON file that is no table, such as a harness's log."""
    refuse_pointer_content(content, shown)
    return parse_json(content.decode("utf-8-sig", errors="replace"), shown)


def not_an_object(place: str) -> InputError:
    """Return the error for a line or an item that is no sample."""
    return InputError(f"{place} holds a value that is not a JSON object.", TABLE_SHAPE)


def nested_too_deeply(place: str) -> InputError:
    """Return the error for JSON that is too deep for Python's stack."""
    return InputError(f"{place} holds JSON that is nested too deeply to be read.", "Remove or flatten that field.")


def invalid_json(shown: str, line: int, reason: str) -> InputError:
    """Return the error for a fault that the json module found."""
    return InputError(
        f"{shown}, line {line:,}, is not valid JSON ({reason.removesuffix(' at').removesuffix(' starting')}).",
        "If the file was cut short, write it again; otherwise mend that line.",
    )
