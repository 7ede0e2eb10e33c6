"""Numbers and lists as a reader says them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from discordant.configs.errors import clipped

UNDEFINED = "–"


@dataclass(frozen=True)
class Units:
    """How one metric's values are written. Digits follow the interval's width, so none claims false precision."""

    percent: bool
    width: float | None = None  # of a typical interval

    def _number(self, value: float, width: float | None, signed: bool) -> str:
        scale, fewest = (100, 1) if self.percent else (1, 0)
        width = (width or self.width or 0.01) * scale
        decimals = min(max(fewest, -math.floor(math.log10(width / (4 if self.percent else 10)))), 12)
        while value and decimals < 12 and not round(value * scale, decimals) and abs(value * scale) > width / 1000:
            decimals += 1  # a limit that misses zero must not read as zero
        text = f"{value * scale:{'+' if signed else ''},.{decimals}f}"
        return text.lstrip("+-") if not round(value * scale, decimals) else text.replace("-", "−")

    def value(self, value: float | None) -> str:
        return UNDEFINED if value is None else self._number(value, None, signed=False) + ("%" if self.percent else "")

    def value_range(self, low: float | None, high: float | None) -> str:
        return UNDEFINED if low is None or high is None else f"{self.value(low).rstrip('%')} to {self.value(high)}"

    def gap(self, value: float | None, low: float | None = None, high: float | None = None) -> str:
        """A signed difference without its unit, to the digits that its interval warrants."""
        width = None if low is None or high is None else high - low
        return UNDEFINED if value is None else self._number(value, width, signed=True)

    def gap_range(self, low: float | None, high: float | None) -> str:
        return (
            UNDEFINED if low is None or high is None else f"{self.gap(low, low, high)} to {self.gap(high, low, high)}"
        )

    def amount(self, value: float) -> str:
        """An unsigned size with its unit, such as '1 point'."""
        size = float(f"{abs(value) * (100 if self.percent else 1):.3g}")
        unit = " point" if size == 1 else " points"
        return f"{size:g}{unit if self.percent else ''}"

    def rough(self, value: float) -> str:
        return self.amount(float(f"{value:.2g}"))

    @property
    def unit(self) -> str:
        return " points" if self.percent else ""

    def tick(self, value: float) -> str:
        return self.gap_tick(value).lstrip("+") + ("%" if self.percent else "")

    def gap_tick(self, value: float) -> str:
        return f"{value * (100 if self.percent else 1):+.10g}".replace("-", "−") if value else "0"


def share(value: float | None) -> str:
    return Units(percent=True).value(value)


def coefficient(value: float | None) -> str:
    return UNDEFINED if value is None else f"{round(value, 2) + 0:.2f}".replace("-", "−")


def pvalue(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def p_equals(value: float | None) -> str:
    text = pvalue(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def level(confidence: float) -> str:
    return f"{100 * confidence:g}%"


def about(count: float) -> str:
    """Rounded up to two digits."""
    step = 10 ** max(0, math.floor(math.log10(max(count, 1))) - 1)
    return f"{math.ceil(count / step) * step:,}"


def joined(names: Sequence[str], most: int = 3, word: str = "and", noun: str = "others") -> str:
    """'a', 'a and b', 'a, b and 5 others'."""
    names = [clipped(name, 120) for name in names]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} {noun}"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
