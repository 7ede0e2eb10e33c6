"""The one error that users can mend, and the phrases from which its messages are built.

Its problem says what is wrong and where, and its hint gives the way out.
"""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. The command line prints the message and exits with 2."""

    def __init__(self, problem: object = "", hint: str = "") -> None:
        super().__init__(f"{problem}\n{hint}" if hint else problem)
        self.problem, self.hint = str(problem), hint


class EmptyTableError(InputError):
    """A table has no rows, as one of labels may before they have come."""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 sample', '12,032 samples'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 8, total: int | None = None) -> str:
    """'a, b, c, ...': the first few of `items`, which may themselves be only the first few of `total`."""
    texts = [clipped(str(item)) for item in items]
    more = max(len(texts), total or 0) > min(most, len(texts))
    return ", ".join(texts[:most] + ["..."] * more)


def clipped(text: str, most: int = 70) -> str:
    """Cut in the middle, since paths and models' names often differ only at their ends."""
    tail = (most - 3) // 2
    return text if len(text) <= most else f"{text[: most - 3 - tail]}...{text[-tail:]}"


def nearest(name: str, choices: Iterable[str]) -> str:
    """' Did you mean "x"?' if one of `choices` is close to `name`, else nothing."""
    by_case = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), by_case, n=1)
    return f' Did you mean "{by_case[close[0]]}"?' if close else ""


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")
