"""Numbers and lists as a reader says them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from discordant.configs.words import LARGE, SMALL, short_number

UNDEFINED, SAME = "–", "no different"
MOST_DIGITS = 15  # that a float holds


@dataclass(frozen=True)
class Units:
    """How one metric's values are written. Digits follow the interval's width, so none claims false precision."""

    percent: bool
    width: float | None = None  # of a typical interval
    finest: float | None = None  # of the narrowest, if the typical one would drown its values
    relative: bool = False  # whether its gaps are in per cent of the baseline's figure, and not in points

    @classmethod
    def fitting(cls, percent: bool, intervals: Iterable[tuple[float | None, float | None]]) -> "Units":
        """Return units that suit the median interval.

        One that is only as wide as rounding errors says nothing of precision.
        """
        known = [(low, high) for low, high in intervals if low is not None and high is not None]
        widths = sorted(high - low for low, high in known if 1e-9 * abs(high) < high - low < math.inf)
        if not widths:
            return cls(percent)
        typical = widths[len(widths) // 2]
        finest = min(high - low if high - low > 1e-9 * abs(high) else abs(high) or typical for low, high in known)
        return cls(percent, typical, finest if finest < typical / 100 and not percent else None)

    @property
    def scale(self) -> int:
        return 100 if self.percent else 1

    def decimals(self, value: float, width: float | None = None) -> int:
        """Return the decimals for a value whose interval is `width` wide. Of a very large value, they are negative."""
        if not width or not 1e-5 * abs(value) < width < math.inf:  # as where two models differ by a constant
            width = self.finest if self.finest and self.width and abs(value) < self.width else self.width or 0.01
        width, size = width * self.scale, abs(value * self.scale)
        if not math.isfinite(width + size):
            return 0
        steps, fewest = (4, 1) if self.percent else (10, 0)
        decimals = -math.floor(math.log10(width / steps or width))
        if size >= LARGE:
            return max(decimals, 1 - _exponent(size))
        decimals = max(fewest, decimals)
        if size > (width if self.percent else min(width, 1)) / 1000:
            while not round(size, decimals):
                decimals += 1  # a limit that misses zero must not read as zero
            if size < width / 1000:  # as beside a model that has diverged
                decimals = max(decimals, 1 - _exponent(size))
        return decimals

    def _number(self, value: float, width: float | None, signed: bool) -> str:
        text = _written(abs(value * self.scale), self.decimals(value, width))
        return text if not text.strip("0.") else ("−" if value < 0 else "+" if signed else "") + text

    def size(self, value: float, width: float | None = None, unlike: float = 0) -> str:
        """Return an unsigned gap without its unit, with digits enough to tell it from the limit `unlike`."""
        decimals, size, limit = self.decimals(value, width), abs(value * self.scale), unlike * self.scale
        while abs(size - limit) > 1e-6 * limit > 0 and round(size, decimals) == round(limit, decimals):
            decimals += 1
        return _written(size, decimals)

    def change(self, gain: float, word: str, width: float | None, unlike: float = 0) -> str:
        """Write a gain with its `word`, as in '1.6 points worse', unless it is too small for any digit to show."""
        size = self.size(gain, width, unlike)
        return f"{size}{self.unit} {word}" if size.strip("0.") else SAME

    def value(self, value: float | None) -> str:
        """Write a metric's value, such as '82.0%'."""
        if value is None:
            return UNDEFINED
        # Where no interval says what is negligible, nothing is.
        width = abs(value) / 10 if not (self.width or self.percent) and abs(value) < 1e-2 else None
        return self._number(value, width, signed=False) + ("%" if self.percent else "")

    def value_range(self, low: float | None, high: float | None) -> str:
        """Write the interval of a value."""
        return UNDEFINED if low is None or high is None else f"{self.value(low).rstrip('%')} to {self.value(high)}"

    def gap(self, value: float | None, low: float | None = None, high: float | None = None) -> str:
        """Return a signed difference without its unit, to the digits that its interval warrants."""
        width = None if low is None or high is None else high - low
        return UNDEFINED if value is None else self._number(value, width, signed=True)

    def gap_range(self, low: float | None, high: float | None) -> str:
        """Write the interval of a difference, without its unit."""
        return (
            UNDEFINED if low is None or high is None else f"{self.gap(low, low, high)} to {self.gap(high, low, high)}"
        )

    def amount(self, value: float) -> str:
        """Return an unsigned size with its unit, such as '1 point'."""
        size = float(f"{abs(value) * self.scale:.3g}")
        return short_number(size, ",.12g") + (self.unit.removesuffix("s") if size == 1 else self.unit)

    def rough(self, value: float) -> str:
        """Write an amount to two digits."""
        return self.amount(float(f"{value:.2g}"))

    @property
    def unit(self) -> str:
        return "%" if self.relative else " points" if self.percent else ""

    @property
    def in_unit(self) -> str:
        """After the title of a column or an axis of gaps."""
        return ", in per cent" if self.relative else ", in points" if self.percent else ""

    def tick(self, value: float) -> str:
        """Write a value on an axis."""
        return self.gap_tick(value).lstrip("+") + ("%" if self.percent else "")

    def gap_tick(self, value: float) -> str:
        """Write a difference on an axis."""
        return ("−" if value < 0 else "+") + short_number(abs(value * self.scale), ".10g") if value else "0"


def _exponent(size: float) -> int:
    return math.floor(math.log10(size))


def _written(size: float, decimals: int) -> str:
    """Write an unsigned number to `decimals`, with an exponent where that would take too many digits."""
    if not math.isfinite(size):
        return "∞" if size > 0 else UNDEFINED
    if size < LARGE and not round(size, decimals):
        return f"{0:.{decimals}f}" if 0 < decimals <= -math.log10(SMALL) else "0"
    digits = _exponent(size) + decimals + 1
    if digits > MOST_DIGITS:  # the interval is another model's, and says nothing of this value
        return short_number(size, ".3g")
    return f"{size:,.{max(decimals, 0)}f}" if SMALL <= size < LARGE else short_number(size, f".{max(digits, 2) - 1}e")


def coefficient(value: float | None) -> str:
    """Write a kappa or the like, to two decimals."""
    return UNDEFINED if value is None else "−" * (round(value, 2) < 0) + _written(abs(value), 2)


def pvalue(value: float | None) -> str:
    """Write a p-value, down to '<0.001'."""
    if value is None:
        return UNDEFINED
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def p_equals(value: float | None) -> str:
    """Write a p-value as in 'p = 0.03' or 'p < 0.001'."""
    text = pvalue(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"
