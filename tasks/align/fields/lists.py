"""The items of a cell that is a list, as JSON, Python, NumPy or a separator spells it."""

import ast
import json
import re
from contextlib import suppress

from discordant.configs.errors import InputError
from discordant.configs.words import clipped

# These two serve Polars too. NumPy 2 prints a list of its numbers as [np.int64(1), np.int64(3)].
NUMPY_SCALAR = r"np\.(?:u?int|float)\d+\(([^()]*)\)"
NUMPY_WRAPPER = r"(?s)^(?:array|tensor)\((\[.*\])[^\]]*\)$"
LIST_CELL = re.compile(r"\[.*\]|\(.*\)|\{.*\}|set\(\)", re.DOTALL)
_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"")


def without_numpy(text: str) -> str:
    """Return a cell without the names of types that NumPy and PyTorch print."""
    if "np." not in text and not text.endswith(")"):
        return text
    text = re.sub(NUMPY_SCALAR, r"\1", re.sub(NUMPY_WRAPPER, r"\1", text))
    return re.sub(r"\bnp\.(True|False)_", r"\1", text)


def split_cell(text: str, separator: str | None) -> list[str]:
    """Return the items of a cell."""
    if not LIST_CELL.fullmatch(text) or (separator and separator != "," and separator in text and text[0] != "["):
        return text.split(separator) if separator else [text]
    if text[0] == "{" and (flags := _as_dict(text)):
        if any(flag not in (0, 1) for flag in flags.values()):
            raise InputError(
                f"{clipped(text)} is no set of tags.", "Save the tags' probabilities as a list, or a column for each."
            )
        return [str(tag) for tag, flag in flags.items() if flag]
    with suppress(ValueError):
        return [str(item) for item in json.loads(text) if item is not None]
    inner = text.removeprefix("set")[1:-1]
    if quoted := _QUOTED.findall(inner):  # as Python and NumPy print lists
        return [ast.literal_eval(item) for item in quoted]
    return inner.split(separator or ",") if (separator or ",") in inner else inner.split()


def _as_dict(text: str) -> dict[object, object]:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            if isinstance(found := parse(text), dict):
                return found
    return {}
