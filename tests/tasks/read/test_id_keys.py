"""Which ids are equal, against Python's own datetimes and UUIDs."""

import datetime as dt
import unicodedata
import uuid
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import discordant
from discordant.tasks.read.id_keys import id_keys
from discordant.tasks.read.model_table import ID_SEPARATOR
from discordant.tasks.read.values import as_text

UUID = uuid.UUID("0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d")
# Ids are equal within a row, and differ from those of every other row.
SPELLINGS = [
    [str(UUID), UUID.hex, str(UUID).upper(), UUID.hex.upper()],
    ["caf\u00e9", "cafe\u0301"],
    ["Caf\u00e9"],
    ["1", "1.0"],
    ["-10", "-10.0"],
    ["01"],
    ["01.0"],
    ["1.1"],
    ["1.10"],
    ["v1.0"],
    ["v1"],
    ["9007199254740992"],
    ["9007199254740992.0"],
    ["2026-03-01", "2026-03-01T00:00", "2026-03-01 00:00:00.000"],
    ["2026-03-01T00:00:00Z", "2026-03-01 00:00:00 UTC", "2026-03-01 01:00:00+01", "2026-02-28T18:30-0530"],
    ["2026-03-01 00:00:00.5+00:00", "2026-03-01T02:00:00.500000000+02:00"],
    ["2026-03-01 00:00:00.000000001Z"],
    ["2026-13-45 25:61:00+01:00"],
    ["cam1_2026-03-01T08:00:00.000", "cam1_2026-03-01 08:00:00"],
]


@pytest.mark.parametrize("dashed", [True, False])
@pytest.mark.parametrize("form", ["{0}", "x|{0}", "{0}|{0}|y"])
def test_equal_ids_have_one_key_whatever_stands_beside_them(form, dashed):
    rows = [[form.replace("|", ID_SEPARATOR).format(each) for each in row] for row in SPELLINGS]
    alone = [[id_keys(pl.Series([each]), dashed).item() for each in row] for row in rows]
    assert [len(set(row)) for row in alone] == [1] * len(rows)
    assert len({row[0] for row in alone}) == len(rows)
    together = id_keys(pl.Series([None, *(each for row in rows for each in row)]), dashed)
    assert together.to_list() == [None, *(key for row in alone for key in row)]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kathmandu", "America/St_Johns"])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_instants_are_equal_across_zones_units_and_the_change_of_the_clocks(zone, unit):
    start = dt.datetime(2026, 10, 24, tzinfo=dt.UTC)
    instants = [start + dt.timedelta(minutes=30 * step, milliseconds=step % 3) for step in range(500)]
    column = pl.Series(instants).dt.cast_time_unit(unit).dt.convert_time_zone(zone)
    stored = id_keys(column.to_frame().select(as_text(pl.first(), column.dtype)).to_series())
    assert [dt.datetime.fromisoformat(key) for key in stored] == instants
    written = pl.Series([each.astimezone(ZoneInfo("Asia/Tokyo")).isoformat() for each in instants])
    assert id_keys(written).to_list() == stored.to_list()


def test_files_that_spell_an_accent_differently_are_paired(tmp_path):
    for model, form, scores in ("a", "NFC", [1, 1, 0]), ("b", "NFD", [1, 0, 0]):
        ids = [unicodedata.normalize(form, name) for name in ("café", "Ångström", "한글")]
        pl.DataFrame({"id": ids, "score": scores}).write_csv(tmp_path / f"{model}.csv")
    assert discordant.compare(tmp_path, resamples=19).leaderboard["estimate"].to_list() == pytest.approx([2 / 3, 1 / 3])


def test_ordinary_ids_cost_no_copy():
    ids = pl.Series(["7", "s-12", str(UUID)])
    assert id_keys(ids) is ids
