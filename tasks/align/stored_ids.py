"""The sorted ids of a shard, as arrays of its work file. That is several times as quick as Parquet, both ways.

Ids of one length are kept without the bytes that they all begin with. Any others have their places beside them.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from discordant.stats.arrays import Array, Ints, batches, narrowed, take
from discordant.stats.streams import one_ahead
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.read.texts import Texts

BYTES, PREFIX, WIDTH, STARTS = "ids", "ids/prefix", "ids/width", "ids/starts"


def id_arrays(ids: Texts, order: Ints) -> dict[str, Array | Iterable[Array]]:
    """Return the arrays that hold some ids, given their `order`."""
    prefix = ids.take(order[[0, -1]]).prefix()[: max(ids.width - 1, 0)]
    content = one_ahead(ids.take(order[batch]).past(len(prefix)).content for batch in batches(len(order)))
    if not ids.width:
        return {BYTES: content, STARTS: narrowed(Texts(ids.content, take(ids.lengths, order)).starts)}
    return {BYTES: content, PREFIX: np.frombuffer(prefix, np.uint8), WIDTH: np.array([ids.width - len(prefix)])}


def id_bytes(ids: Texts) -> float:
    """Return about how much an id like these takes."""
    return ids.width - len(ids.prefix()) if ids.width else 4 + len(ids.content) / max(len(ids), 1)


def read_ids(shard: CacheEntry[Any], rows: slice, ending: bytes = b"") -> Texts:
    """Read a run of the ids, each perhaps with an `ending`."""
    if STARTS in shard.names:
        starts = shard.array(STARTS, slice(rows.start, rows.stop + 1))
        content = shard.array(BYTES, slice(int(starts[0]), int(starts[-1])))
        return Texts(content, np.diff(starts)).between(b"", ending)
    width = int(shard.array(WIDTH)[0])
    content = shard.array(BYTES, slice(rows.start * width, rows.stop * width))
    return Texts.of_width(content, width).between(shard.array(PREFIX).tobytes(), ending)
