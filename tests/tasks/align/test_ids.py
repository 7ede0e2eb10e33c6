import numpy as np
import polars as pl
import pytest

from discordant.tasks.align.ids import sort_by_id


@pytest.mark.parametrize("prefix", ["", "a-long-shared-prefix/", "模"])
@pytest.mark.parametrize("rows", [1, 2, 500])
def test_sort_by_id_is_a_plain_sort(prefix, rows):
    rng = np.random.default_rng(rows)
    letters = ["a", "a", "aaaaaaaa", "B", "0", "\x00", "é", "甲", "乙"]
    ids = {prefix + "".join(rng.choice(np.array(letters, object), rng.integers(6))) for _ in range(rows)}
    table = pl.DataFrame({"id": sorted(ids)}).with_row_index()
    assert sort_by_id(table.sample(fraction=1, shuffle=True, seed=0)).equals(table)
