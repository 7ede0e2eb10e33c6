"""The one rule for when two ids are equal: their keys are.

A key leaves out what depends on how a file stores an id. Ids themselves are kept as written, for reports and digests.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import cast

import polars as pl

from discordant.stats.arrays import batches
from discordant.tasks.read.model_table import ID_SEPARATOR
from discordant.tasks.read.texts import Texts
from discordant.tasks.read.values import as_text

KEY = "key"
_DASHED_UUID, _BARE_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[0-9a-f]{32}"
_CAPITAL_DIGIT = f"[A-F][0-9a-fA-F-]*(?:{ID_SEPARATOR}|$)"
_TIME = r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)"
_ZONED_TIME = (
    r"^(?<day>\d{4}-\d\d-\d\d)[T ](?<minute>\d\d:\d\d)(?<second>:\d\d(?:\.\d+)?)?"
    r" ?(?<zone>Z|UTC|(?<sign>[+-])(?<hours>\d\d)(?::?(?<minutes>\d\d))?)?$"
)


def tidied(ids: pl.Series) -> tuple[pl.Series, Texts]:
    """Return raw ids as `as_text` spells them, and as bytes. Few need any change, which their bytes show far sooner."""
    texts = Texts.of(ids)
    if texts.lengths.all() and ord(" ") < texts.content.min(initial=127) <= texts.content.max(initial=0) < 128:
        return ids, texts
    ids = ids.to_frame().select(as_text(pl.first(), pl.String())).to_series()
    return ids, Texts.of(ids)


def id_keys(ids: pl.Series, dashed: bool = True, texts: Texts | None = None) -> pl.Series:
    """Return the ids' keys. Ordinary ids are their own keys, and come back as the same object.

    UUIDs get the form that `dashed` says, so that those which have it already cost nothing. A caller that has the
    ids as `texts` spares their copying.
    """
    parts = [texts] if texts else (Texts.of(ids[batch]) for batch in batches(len(ids)))
    longest, is_ascii, has_point, has_colon = _look_over(parts)
    if not is_ascii:
        ids = ids.str.normalize("NFC")
    if has_point and ids.str.contains(".0", literal=True).any():
        ids = _by_part(ids, _whole_numbers)
    if has_colon and longest >= len("2026-03-31 12:00") and ids.str.contains(r":\d\d").any():
        ids = _by_part(ids, _times)
    if longest >= 32 and ids.str.contains(f"{_BARE_UUID if dashed else _DASHED_UUID}|{_CAPITAL_DIGIT}").any():
        ids = _by_part(ids, partial(_uuids, dashed=dashed))
    return ids


def _look_over(parts: Iterable[Texts]) -> tuple[int, bool, bool, bool]:
    """Return the ids' greatest length, and tell whether they are ASCII, and have a point or a colon.

    One long text is far quicker to search than many.
    """
    longest, is_ascii, has_point, has_colon = 0, True, False, False
    for texts in parts:
        text = texts.content.tobytes()
        longest = max(longest, int(texts.lengths.max()))
        is_ascii, has_point, has_colon = (
            is_ascii and text.isascii(),
            has_point or b"." in text,
            has_colon or b":" in text,
        )
    return longest, is_ascii, has_point, has_colon


def has_dashes(ids: pl.Series) -> bool:
    """Return the form of UUID that is quickest for these ids. Either gives the same matches."""
    return ids.is_empty() or "-" in ids[0]


def id_key(dashed: bool = True) -> pl.Expr:
    """Return an expression for the keys of the column `id`."""
    return pl.col("id").map_batches(partial(id_keys, dashed=dashed), pl.String, is_elementwise=True)


def with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the column `KEY` beside `id`."""
    return rows.with_columns(id_keys(rows["id"]).alias(KEY))


def _by_part(ids: pl.Series, spell: Callable[[pl.Series], pl.Series]) -> pl.Series:
    separators = cast(int, ids.str.count_matches(ID_SEPARATOR, literal=True).max() or 0)
    if not separators:
        return spell(ids).alias(ids.name)
    parts = ids.str.split_exact(ID_SEPARATOR, separators).struct.unnest()
    spelled = pl.DataFrame({part.name: spell(part) for part in parts})
    joined = spelled.select(pl.concat_str(pl.all(), separator=ID_SEPARATOR, ignore_nulls=True)).to_series()
    return ids.zip_with(ids.is_null(), joined)


def _whole_numbers(ids: pl.Series) -> pl.Series:
    """Drop the `.0` with which pandas writes integers beside a gap. Past 15 digits, a float may have been rounded."""
    return ids.str.strip_suffix(".0").zip_with(ids.str.contains(r"^-?(0|[1-9]\d{0,14})\.0$").fill_null(False), ids)


def _times(ids: pl.Series) -> pl.Series:
    """Spell each time one way, in UTC if it has a zone. One without a zone is no instant, and equals none."""
    hours, minutes = (pl.col(name).cast(pl.Int64, strict=False).fill_null(0) for name in ("hours", "minutes"))
    offset = (60 * hours + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    local = (pl.col("day") + " " + pl.col("minute")).str.to_datetime("%Y-%m-%d %H:%M", strict=False)
    in_full = pl.concat_str(
        (local - pl.duration(minutes=offset)).dt.strftime("%Y-%m-%d %H:%M"),
        pl.col("second").fill_null(":00"),
        pl.when(pl.col("zone").is_null()).then(pl.lit("")).otherwise(pl.lit("+00:00")),
    )
    times = ids.str.extract_groups(_ZONED_TIME).struct.unnest().select(in_full).to_series().fill_null(ids)
    # These also reach a time within a longer id.
    times = times.str.replace_all(_TIME + r"(?:(\.\d*[1-9])0*|\.0+)?", "${1} ${2}${3}")
    times = times.str.replace_all(r"(\d \d\d:\d\d:\d\d(?:\.\d+)?)Z\b", "${1}+00:00")
    return times.str.replace(r"(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")


def _uuids(ids: pl.Series, dashed: bool) -> pl.Series:
    digits = ids.str.to_lowercase().str.replace_all("-", "", literal=True).to_frame("digits")
    groups = [pl.col("digits").str.slice(*place) for place in ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))]
    spelled = digits.select(pl.concat_str(groups, separator="-") if dashed else "digits").to_series()
    return spelled.zip_with(ids.str.contains(f"(?i)^(?:{_DASHED_UUID}|{_BARE_UUID})$").fill_null(False), ids)
