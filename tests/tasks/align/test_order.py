import numpy as np
import polars as pl
import pytest

from discordant.tasks.align.order import Ranges, id_order
from discordant.tasks.read.texts import Texts


def some_ids(prefix, rows):
    rng = np.random.default_rng(rows)
    letters = ["a", "a", "aaaaaaaa", "B", "0", "\x00", "é", "甲", "乙"]
    ids = {prefix + "".join(rng.choice(np.array(letters, object), rng.integers(6))) for _ in range(rows)}
    return pl.Series(sorted(ids)).shuffle(seed=0)


@pytest.mark.parametrize("prefix", ["", "a-long-shared-prefix/", "模"])
@pytest.mark.parametrize("rows", [1, 2, 500])
def test_the_order_is_that_of_a_plain_sort(prefix, rows):
    ids = some_ids(prefix, rows)
    assert ids.gather(id_order(Texts.of(ids))).to_list() == sorted(ids)


@pytest.mark.parametrize("prefix", ["", "a-long-shared-prefix/", "模"])
@pytest.mark.parametrize("every", [7, 90, 400])
def test_the_ranges_are_those_of_a_plain_search(prefix, every):
    ids = [*some_ids(prefix, 500), "", "a", "a-long", "zzz", "龍"]
    borders = sorted(some_ids(prefix, 500))[100::every]
    expected = [sum(border <= name for border in borders) for name in ids]
    assert Ranges(borders).of(Texts.of(pl.Series([*ids, None]))).tolist() == [*expected, 0]


@pytest.mark.parametrize("form", ["{:03}", "{:09}", "sample-{:09}", "{:04}-and-a-long-tail"])
@pytest.mark.parametrize("every", [1, 7, 90])
def test_ids_of_one_length_are_read_another_way_to_the_same_effect(form, every):
    ids = pl.Series([form.format(number) for number in range(1_000)]).shuffle(seed=0)
    borders = sorted(ids)[100::every]
    assert ids.gather(id_order(Texts.of(ids))).to_list() == sorted(ids)
    assert Ranges(borders).of(Texts.of(ids)).tolist() == [sum(border <= name for border in borders) for name in ids]


def test_an_id_that_the_sample_misses_may_share_less():
    ids = pl.Series([f"sample-{row % 4999:04}" for row in range(0, 9998, 2)]).scatter([1, 2], ["t", "s"])
    assert ids.gather(id_order(Texts.of(ids))).to_list() == sorted(ids)
