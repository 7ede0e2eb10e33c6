from decimal import Decimal

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from discordant.tasks.align.pieces import PIECES, ShardRows, in_shards, write_pieces
from discordant.tasks.io.entries import CacheEntry, Payload


def test_a_shard_reads_back_its_rows_whatever_each_batch_holds(rng):
    table = pl.DataFrame(
        {
            "id": ["a", None, "", "é"] * 15,
            "growing": [1] * 20 + [-300] * 20 + [2**62] * 20,
            "gaps": [3] * 20 + [None, 0] * 10 + [None] * 20,
            "unsigned": pl.Series([0] * 40 + [2**64 - 1] * 20, dtype=pl.UInt64),
            "floats": [0.5, None, float("nan")] * 20,
            "even": ["ab", "cd", "ef"] * 20,
            "empty": [""] * 60,
            "nothing": [None] * 60,
            "huge": pl.Series([2**100, None] * 30, dtype=pl.Int128),
            "half": pl.Series([0.1, -3.0] * 30, dtype=pl.Float16),
            "flag": [True, None] * 30,
            "decimal": [Decimal("1.50")] * 60,
        }
    )
    shards, places, parts = rng.choice([0, 1, 3], 60), [], []
    for start in (0, 20, 40):
        batch = [in_shards(table[at : at + 5], shards[at : at + 5], 4) for at in range(start, start + 20, 5)]
        at, more = write_pieces(batch, sum(map(len, parts)))
        places, parts = [*places, at], parts + more
    entry = CacheEntry("", Payload(None, {PIECES: np.concatenate(parts)}))
    written = [(entry, at) for at in places]
    for shard in range(4):
        assert_frame_equal(ShardRows(written, shard, table.schema).table().collect(), table.filter(shards == shard))
