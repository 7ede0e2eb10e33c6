"""What a cell means: as an id, as a label or as a number, whichever format it came in."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import cast

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted, listed
from discordant.stats.arrays import Floats, Ints, count_keys, take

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
    """The labels that surely mean no value: `MISSING_WORDS` among numbers, or among true and false."""
    words = sorted(label for label in labels if label.casefold() in MISSING_WORDS)
    others = (label for label in labels if label and label not in words)
    if words and all(NUMBER.fullmatch(label) or label.casefold() in ("true", "false") for label in others):
        return words
    return []


def may_be_missing(label: str) -> bool:
    """Among words, `NA` could be a gap or North America. `None` is then an ordinary word, as beside mild and severe."""
    return label.casefold() in MISSING_WORDS and label.casefold() != "none"


def as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """As a CSV file would spell it, without surrounding spaces; null if that leaves nothing."""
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
    """Whether a column can be read as labels or numbers without going through `as_text`."""
    return dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)


def differing_in_case(names: Iterable[str]) -> tuple[str, str] | None:
    """Two of the names that differ only in letter case, and so may be meant as one."""
    first: dict[str, str] = {}
    for name in names:
        if first.setdefault(name.casefold(), name) != name:
            return first[name.casefold()], name
    return None


def as_written(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())  # macOS spells é as two characters in names of folders


@lru_cache(maxsize=65_536)  # every model brings the same labels
def label_of(text: str) -> str:
    """The one spelling of a label: `1`, `1.0` and ` 1` are one, as are `True` and `true`. Empty is no label."""
    text = as_written(text)
    number = text.translate(_TO_PLAIN)
    if EXPONENT.fullmatch(number):
        number = format(Decimal(number), "f")
    if whole := WHOLE_NUMBER.fullmatch(number):
        return "0" if whole[1] == "-0" else whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def folded(label: str) -> str:
    """What labels share that differ only in letter case or width."""
    return label.casefold().translate(_TO_PLAIN)


def natural_order(text: str) -> tuple[bool, float, str]:
    """Sorts numbers first, by value, and then the rest."""
    return (False, float(text.replace(",", ".")), text) if NUMBER.fullmatch(text) else (True, 0.0, text)


@dataclass(frozen=True)
class Factor:
    """A column of labels, as codes into its distinct spellings. Two spellings may be of one label."""

    codes: Ints
    labels: list[str]

    def used(self) -> set[str]:
        """The labels that some row has."""
        counts = np.bincount(self.codes, minlength=len(self.labels))
        return {label for label, count in zip(self.labels, counts, strict=True) if count and label}


def compact(name: str, dtype: pl.DataType) -> pl.Expr:
    """Reads a column of text as categories, so that its strings are never all in memory. Follow it with `factor`."""
    column = pl.col(name)
    return column if dtype.is_numeric() else column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))


def factor(column: pl.Series, spell: Callable[[str], str] = label_of) -> Factor:
    if column.dtype.is_integer() and len(column) and not column.has_nulls():
        low, high = cast(int, column.min()), cast(int, column.max())
        if low > -4096 and high < 4096:
            codes = column.cast(pl.Int16).to_numpy() - low
            seen = count_keys(codes, high - low + 1) > 0
            codes = codes if seen.all() else take(np.cumsum(seen, dtype=np.int16) - 1, codes)
            return Factor(codes, [str(low + i) for i in np.flatnonzero(seen)])
    if not isinstance(column.dtype, pl.Categorical):
        text = as_text(pl.first(), column.dtype).cast(pl.Categorical(pl.Categories.random()))
        column = column.to_frame().select(text).to_series()
    assert isinstance(column.dtype, pl.Categorical)
    labels = [spell(text) for text in column.dtype.categories.to_series().fill_null("")]
    return Factor(column.cat.physical().fill_null(len(labels)).to_numpy(), [*labels, ""])


def numbers(column: pl.Series, place: str) -> Floats:
    """As float64, with NaN for a gap. `place` names the column in a message."""
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        column = _parse_numbers(column.to_frame().select(as_text(pl.first(), column.dtype)).to_series(), place)
    values: Floats = column.cast(pl.Float64).to_numpy()
    if huge := int(np.count_nonzero(np.abs(values) > 1e100)):
        raise InputError(
            f"{place} has {counted(huge, 'infinite value')}.",
            "Cap them, or empty those cells and use --missing drop.",
        )
    return values


def _parse_numbers(text: pl.Series, place: str) -> pl.Series:
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() == text.null_count():
        return values
    text = text.str.to_lowercase().replace({"true": "1", "false": "0"} | dict.fromkeys(MISSING_WORDS))
    text = text.str.replace_many(PLAIN_FORMS)
    commas = text.filter(text.str.contains(r"^[+-]?\d*,\d+(e[+-]?\d+)?$"))
    if len(commas):
        if text.str.contains(".", literal=True).any() or commas.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$").all():
            raise InputError(
                f'{place} holds "{commas[0]}", whose comma could mark decimals or thousands.',
                "Save the numbers with a decimal point and no thousands separator.",
            )
        text = text.str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False)
    bad = text.filter(values.is_null() & text.is_not_null())
    if len(bad):
        raise InputError(
            f"{place} has {counted(len(bad), 'value')} that can't be read as a number "
            f"({listed(bad.unique(maintain_order=True).head(4), most=3)}).",
            "It must hold plain numbers, or true and false. Labels need --prediction-column and a metric of labels.",
        )
    return values
