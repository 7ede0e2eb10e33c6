"""What a cell means: as an id, as a label or as a number, whichever format it came in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from itertools import compress
from typing import cast

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.stats.arrays import Floats, Ints, count_keys, take
from discordant.stats.streams import Stream

DECIMAL_COMMA, THOUSANDS_COMMA = r"^[+-]?\d*,\d+(e[+-]?\d+)?$", r"^[+-]?[1-9]\d{0,2},\d{3}$"
# Marks of thousands that can't be of decimals, since the other mark follows or they come twice.
_GROUPED_BY_COMMAS = r"^[+-]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})$"
_GROUPED_BY_POINTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+,\d+$"
FIRST_ROWS = 65_536
LARGEST_EXPONENT = 100
LARGEST_NUMBER = 10.0**LARGEST_EXPONENT
WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:\.0*|,00?)?")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
EXPONENT = re.compile(r"[+-]?\d(\.\d+)?[eE]\+\d\d?")  # as numpy.savetxt writes every number
# Full-width letters, digits and signs, as East Asian keyboards type them, and the typeset minus.
PLAIN_FORMS = {chr(0xFEE0 + code): chr(code) for code in range(0x21, 0x7F)} | {"−": "-"}
_TO_PLAIN = str.maketrans(PLAIN_FORMS)
PRINTABLE_BYTES = r"^([2-6].|7[^f])+$"  # in hexadecimal
# How R, pandas, Python, spreadsheets and databases save a gap, in lower case.
MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")


def missing_words(labels: Collection[str]) -> list[str]:
    """Return the labels that surely mean no value: `MISSING_WORDS` among numbers, or among true and false."""
    words = sorted(label for label in labels if label.casefold() in MISSING_WORDS)
    others = (label for label in labels if label and label not in words)
    if words and all(NUMBER.fullmatch(label) or label.casefold() in ("true", "false") for label in others):
        return words
    return []


def filled_cells(text: pl.Series) -> pl.Series:
    """Return the cells that hold a value, in lower case and without surrounding spaces."""
    cells = text.drop_nulls().str.strip_chars().str.to_lowercase()
    return cells.filter(~cells.is_in(["", *MISSING_WORDS]))


def may_be_missing(label: str) -> bool:
    """Tell whether a label among words could be a gap, as `NA` could. `None` is ordinary beside mild and severe."""
    return label.casefold() in MISSING_WORDS and label.casefold() != "none"


def as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Spell a column as a CSV file would, without surrounding spaces. What is then empty is null."""
    if isinstance(dtype, pl.BaseExtension):
        return _extension_as_text(column.ext.storage(), dtype)
    if dtype == pl.Duration:
        return as_text(column.dt.total_seconds(fractional=True), pl.Float64())
    if dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$", "")
    if dtype.is_float():  # pandas turns a column of integers into floats as soon as one is missing
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return pl.when(whole == column).then(whole.cast(pl.String)).otherwise(column.cast(pl.String))
    if dtype.is_nested():
        return pl.struct(column.alias("v")).struct.json_encode().str.slice(5).str.head(-1).replace("null", None)
    if dtype.is_integer():
        return column.cast(pl.String)
    if dtype == pl.Binary:  # some writers don't mark text as such
        digits = column.bin.encode("hex")
        column = pl.when(digits.str.contains(PRINTABLE_BYTES)).then(column).otherwise(digits.cast(pl.Binary))
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _extension_as_text(stored: pl.Expr, dtype: pl.BaseExtension) -> pl.Expr:
    if dtype.ext_name() == "arrow.bool8":
        return (stored != 0).cast(pl.String)
    storage = dtype.ext_storage()
    text = as_text(stored, storage() if isinstance(storage, type) else storage)
    if dtype.ext_name() == "arrow.json":
        return pl.when(text.str.contains(r"^[\[{]")).then(text).otherwise(text.str.json_path_match("$"))
    return text


def is_plain(dtype: pl.DataType) -> bool:
    """Tell whether a column can be read as labels or numbers without going through `as_text`."""
    return dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)


def differing_in_case(names: Iterable[str]) -> tuple[str, str] | None:
    """Return two of the names that differ only in letter case, and so may be meant as one."""
    first: dict[str, str] = {}
    for name in names:
        if first.setdefault(name.casefold(), name) != name:
            return first[name.casefold()], name
    return None


def as_written(text: str) -> str:
    """Return a text without surrounding spaces, and with its accents composed."""
    return unicodedata.normalize("NFC", text.strip())  # macOS spells é as two characters in names of folders


@lru_cache(maxsize=65_536)  # every model brings the same labels
def label_of(text: str) -> str:
    """Return a label's one spelling: `1`, `1.0` and ` 1` are one, as are `True` and `true`. Empty is no label."""
    text = as_written(text)
    number = text.translate(_TO_PLAIN)
    if EXPONENT.fullmatch(number):
        number = format(Decimal(number), "f")
    if whole := WHOLE_NUMBER.fullmatch(number):
        return "0" if whole[1] == "-0" else whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def folded(label: str) -> str:
    """Return what labels share that differ only in letter case or width."""
    return label.casefold().translate(_TO_PLAIN)


def natural_order(text: str) -> tuple[bool, float, str]:
    """Return a key that sorts numbers first, by value, and then the rest."""
    return (False, float(text.replace(",", ".")), text) if NUMBER.fullmatch(text) else (True, 0.0, text)


@dataclass(frozen=True)
class Factor:
    """A column of labels, as codes into its distinct spellings. Two spellings may be of one label."""

    codes: Ints
    labels: list[str]

    def used(self) -> set[str]:
        """Return the labels that some row has."""
        counts = count_keys(self.codes, len(self.labels))
        return {label for label, count in zip(self.labels, counts, strict=True) if count and label}


def compact(name: str, dtype: pl.DataType) -> pl.Expr:
    """Read a column of text as categories, so that its strings are never all in memory. Follow it with `factor`."""
    column = pl.col(name)
    return column if dtype.is_numeric() else column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))


def factor(column: pl.Series, spell: Callable[[str], str] = label_of) -> Factor:
    """Return a column as codes and labels. `spell` turns each distinct text into its label."""
    if column.dtype.is_integer() and len(column) and not column.has_nulls():
        low, high = cast(int, column.min()), cast(int, column.max())
        if low > -4096 and high < 4096:
            codes = column.cast(pl.Int8 if low > -64 and high < 64 else pl.Int16, wrap_numerical=True).to_numpy() - low
            seen = count_keys(codes[:FIRST_ROWS], high - low + 1) > 0  # the first rows usually have them all
            if len(codes) > FIRST_ROWS and not seen.all():
                seen = count_keys(codes, high - low + 1) > 0
            codes = codes if seen.all() else take(np.cumsum(seen, dtype=np.int16) - 1, codes)
            return Factor(codes, list(compress(_numerals(low, high), seen.tolist())))
    if not isinstance(column.dtype, pl.Categorical):
        text = as_text(pl.first(), column.dtype).cast(pl.Categorical(pl.Categories.random()))
        column = column.to_frame().select(text).to_series()
    assert isinstance(column.dtype, pl.Categorical)
    labels = [spell(text) for text in column.dtype.categories.to_series().fill_null("")]
    return Factor(column.cat.physical().fill_null(len(labels)).to_numpy(), [*labels, ""])


@lru_cache(maxsize=4)  # every model brings the same labels
def _numerals(low: int, high: int) -> tuple[str, ...]:
    return tuple(map(str, range(low, high + 1)))


def distinct(parts: Iterable[Iterable[str]], place: str) -> set[str]:
    """Return the labels of all parts of a column. Refuse free text before it fills the memory."""
    labels: set[str] = set()
    for part in parts:
        way_out = "It looks like free text or measurements, not labels."
        limits.check(f"different values in the first rows of {place}", len(labels), 10 * limits.CLASSES, way_out)
        labels.update(part)
    return labels


def numbers(column: pl.Series, place: str) -> Floats:
    """Return a column as float64, with NaN for a gap. `place` names the column in a message."""
    return numbers_in(Stream.of([column]), place)[0]


def numbers_in(column: Stream[pl.Series], place: str) -> Stream[Floats]:
    """Return `numbers` for each part of a column. What looks odd in one part is judged by them all."""
    commas_group = cache(lambda: _check_numbers(column, place))

    def parse(part: pl.Series) -> Floats:
        values, odd = _parse_numbers(part)
        if (len(odd) or np.any(np.abs(values) > LARGEST_NUMBER)) and commas_group():
            values, _ = _parse_numbers(part, commas_group=True)
        return values

    return column.map(parse)


def _tidy(cells: pl.Series) -> pl.Series:
    text = cells.to_frame().select(as_text(pl.first(), cells.dtype)).to_series()
    if text.cast(pl.Float64, strict=False).null_count() == text.null_count():
        return text
    text = text.str.to_lowercase().replace({"true": "1", "false": "0"} | dict.fromkeys(MISSING_WORDS))
    return text.str.replace_many(PLAIN_FORMS)


def _without_percent(text: pl.Series) -> pl.Series:
    return text.str.replace(r"(\d)\s*%$", "${1}")


def _parse_numbers(cells: pl.Series, commas_group: bool = False) -> tuple[Floats, pl.Series]:
    """Return the values, and the cells that are no plain number. A comma marks decimals, unless `commas_group`."""
    odd = pl.Series(dtype=pl.String)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).to_numpy(), odd
    values = cells.to_frame().select(as_text(pl.first(), cells.dtype).cast(pl.Float64, strict=False)).to_series()
    if values.null_count() > cells.null_count():
        text = _tidy(cells)
        odd = text.filter(text.cast(pl.Float64, strict=False).is_null()).drop_nulls()
        if commas_group:
            text = text.str.replace_all(",", "", literal=True)
        else:
            text = text.str.replace_all(r"\.(\d{3})", "${1}").zip_with(text.str.contains(",", literal=True), text)
        text = text.str.replace(",", ".", literal=True).str.replace(r"(\d)\s*%$", "${1}e-2")
        values = text.cast(pl.Float64, strict=False)
    return values.to_numpy(), odd


def _spellings(text: pl.Series) -> dict[str, pl.Series]:
    """Sort the cells by their marks. A cell may be of several kinds."""
    bare = _without_percent(text)
    is_percent, is_plain = bare != text, bare.cast(pl.Float64, strict=False).is_not_null()
    by_commas, by_points = bare.str.contains(_GROUPED_BY_COMMAS), bare.str.contains(_GROUPED_BY_POINTS)
    has_comma, in_doubt = bare.str.contains(DECIMAL_COMMA), bare.str.contains(THOUSANDS_COMMA)
    kinds = {
        "percent": is_percent,
        "no percent": ~is_percent & (bare.cast(pl.Float64, strict=False) != 0).fill_null(True),
        "grouping comma": by_commas,
        "decimal comma": by_points | (has_comma & ~in_doubt),
        "either comma": in_doubt,
        "decimal point": by_commas | (is_plain & bare.str.contains(".", literal=True)),
        "unreadable": ~(is_plain | by_commas | by_points | has_comma)
        | (is_percent & bare.str.contains("e", literal=True)),
    }
    return {kind: text.filter(chosen) for kind, chosen in kinds.items()}


def _check_numbers(column: Stream[pl.Series], place: str) -> bool:
    """Refuse a column that can't be read beyond doubt. Return whether its commas mark thousands."""
    found: dict[str, set[str]] = defaultdict(set)  # the first few cells of each kind
    unreadable = huge = infinite = 0
    for part in column:
        sizes = np.abs(_parse_numbers(part)[0])
        huge += int(np.count_nonzero(sizes > LARGEST_NUMBER))
        infinite += int(np.count_nonzero(np.isinf(sizes)))
        spellings = _spellings(_tidy(part).drop_nulls())
        unreadable += len(spellings["unreadable"])
        for kind, cells in spellings.items():
            found[kind].update(cells.unique().bottom_k(4))
    doubtful = found["decimal comma"] if found["decimal point"] else set()
    if not (found["grouping comma"] or found["decimal comma"]):
        doubtful = found["either comma"]
    if doubtful:
        raise InputError(
            f'{place} holds "{min(doubtful)}", whose comma could mark decimals or thousands.',
            "Save the numbers with a decimal point and no thousands separator.",
        )
    if unreadable:
        raise InputError(
            f"{place} has {counted(unreadable, 'value')} that can't be read as a number "
            f"({listed(sorted(found['unreadable'])[:4], most=3)}).",
            "It must hold plain numbers, or true and false. Labels need --prediction-column and a metric of labels.",
        )
    if found["percent"] and found["no percent"]:
        raise InputError(
            f'{place} holds both "{min(found["percent"])}" and "{min(found["no percent"])}", which could be in per '
            "cent or not.",
            "Write all of them with %, or none.",
        )
    if huge:
        kinds = [counted(infinite, "infinite value")] if infinite else []
        if huge > infinite:
            kinds.append(f"{counted(huge - infinite, 'value')} too large to test, beyond ±1e{LARGEST_EXPONENT}")
        raise InputError(
            f"{place} has {' and '.join(kinds)}.", "Cap them, or empty those cells and use --missing drop."
        )
    return bool(found["grouping comma"])
