"""Lists, counts and names as a reader says them. Messages and reports share them."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence

SMALL, LARGE = 1e-7, 1e15  # beyond these, a number is written with an exponent


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun: '1 sample', '12,032 samples'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 8, total: int | None = None) -> str:
    """Return the first few of `items` as 'a, b, c, ...'. They may themselves be only the first few of `total`."""
    texts = [clipped(str(item)) for item in items]
    more = max(len(texts), total or 0) > min(most, len(texts))
    return ", ".join(texts[:most] + ["..."] * more)


def clipped(text: str, most: int = 70) -> str:
    """Cut in the middle, since paths and models' names often differ only at their ends."""
    tail = (most - 3) // 2
    return text if len(text) <= most else f"{text[: most - 3 - tail]}...{text[-tail:]}"


def nearest(name: str, choices: Iterable[str]) -> str:
    """Return ' Did you mean "x"?' if one of `choices` is close to `name`, else nothing."""
    by_case = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), by_case, n=1)
    return f' Did you mean "{by_case[close[0]]}"?' if close else ""


def flag(setting: str) -> str:
    """Return a setting's flag: `--max-loss` for `max_loss`."""
    return "--" + setting.replace("_", "-")


def share(value: float | None) -> str:
    """Format a share in per cent, never rounded to all or none."""
    if value is not None and 0 < value < 0.0005:
        return "<0.1%"
    if value is not None and 0.9995 <= value < 1:
        return ">99.9%"
    return "–" if value is None else f"{value:,.1%}".replace("-", "−")


def about(count: float) -> str:
    """Format a count, rounded up to two digits."""
    if count >= LARGE:
        return short_number(count, ".2g")
    step = 10 ** max(0, math.floor(math.log10(max(count, 1))) - 1)
    return f"{math.ceil(count / step) * step:,}"


def joined(names: Sequence[str], most: int = 3, word: str = "and", noun: str = "others") -> str:
    """Join names as 'a', 'a and b', or 'a, b and 5 others'."""
    names = [clipped(name, 120) for name in names]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} {noun}"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capital(text: str) -> str:
    """Return the text with a capital first letter."""
    return text[:1].upper() + text[1:]


def sentences(*parts: str | None) -> str:
    """Join the parts that aren't empty into one text."""
    return " ".join(part for part in parts if part)


def verb(subjects: Sequence[object] | int, one: str, several: str) -> str:
    """Return the form of a verb that agrees with its subjects."""
    count = subjects if isinstance(subjects, int) else len(subjects)
    return one if count == 1 else several


def short_number(size: float, form: str) -> str:
    """Format a number, with any exponent as in 1e21 and 5e-9."""
    return re.sub(r"e\+?(-?)0*", r"e\1", format(size, form)).replace("inf", "∞")


def level(confidence: float) -> str:
    """Format a confidence level in per cent, never rounded to certainty."""
    return ">99.9999%" if confidence > 0.999_999 else f"{short_number(100 * confidence, 'g')}%"


def as_sentence(text: str) -> str:
    """End the text with a full stop, unless it is a question."""
    return text + ("." if not text.endswith("?") else "")
