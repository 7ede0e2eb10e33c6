import numpy as np
import polars as pl
import pytest

from discordant.tasks.align.order import Ranges, id_order
from discordant.tasks.read import id_keys


def some_ids(prefix, rows):
    rng = np.random.default_rng(rows)
    letters = ["a", "a", "aaaaaaaa", "B", "0", "\x00", "é", "甲", "乙"]
    ids = {prefix + "".join(rng.choice(np.array(letters, object), rng.integers(6))) for _ in range(rows)}
    return pl.Series(sorted(ids)).shuffle(seed=0)


@pytest.mark.parametrize("prefix", ["", "a-long-shared-prefix/", "模"])
@pytest.mark.parametrize("rows", [1, 2, 500])
def test_the_order_is_that_of_a_plain_sort(prefix, rows):
    ids = some_ids(prefix, rows)
    assert ids.gather(id_order(ids)).to_list() == sorted(ids)


@pytest.mark.parametrize("prefix", ["", "a-long-shared-prefix/", "模"])
@pytest.mark.parametrize("every", [7, 90, 400])
def test_the_ranges_are_those_of_a_plain_search(prefix, every):
    ids = [*some_ids(prefix, 500), "", "a", "a-long", "zzz", "龍"]
    borders = sorted(some_ids(prefix, 500))[100::every]
    expected = [sum(border <= name for border in borders) for name in ids]
    assert Ranges(borders).of(pl.Series([*ids, None])).tolist() == [*expected, 0]


@pytest.mark.parametrize("prefix", ["", "a-long-shared-prefix/"])
def test_many_ids_are_read_another_way_to_the_same_effect(prefix, monkeypatch):
    monkeypatch.setattr(id_keys, "MANY_IDS", 1)
    ids = pl.concat([some_ids(prefix, 500).tail(-3), pl.Series(["", "zzz"])], rechunk=False).unique().tail(-1)
    borders = sorted(ids)[100::90]
    assert ids.gather(id_order(ids)).to_list() == sorted(ids)
    assert Ranges(borders).of(ids).tolist() == [sum(border <= name for border in borders) for name in ids]


def test_an_id_that_the_sample_misses_may_share_less():
    ids = pl.Series([f"sample-{row % 4999:04}" for row in range(0, 9998, 2)]).scatter([1, 2], ["t", "s"])
    assert ids.gather(id_order(ids)).to_list() == sorted(ids)
