"""A value for each sample, in a step's result: an array, or sets of tags, which take two."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from discordant.stats.arrays import Array, Ints
from discordant.stats.metrics.tag_sets import TagSets, places_of
from discordant.stats.streams import Stream
from discordant.tasks.io.entries import CacheEntry


def set_arrays(name: str, sets: Stream[TagSets]) -> dict[str, Iterable[Array]]:
    """Lay out sets for `read_values`: each sample's first place and its size, and all the codes."""

    def ranges() -> Iterator[Array]:
        start = 0
        for part in sets:
            yield np.column_stack([part.starts + start, part.sizes])
            start += len(part.codes)

    return {name: ranges(), f"{name}/codes": sets.map(lambda part: part.codes)}


def read_values(entry: CacheEntry[Any], name: str, rows: Ints | slice) -> Any:
    """Read some samples' values, as an array or as `TagSets`."""
    values = entry.array(name, rows)
    if f"{name}/codes" not in entry.names:
        return values
    starts, sizes = values.T
    if isinstance(rows, slice) and len(values):
        return TagSets(sizes, entry.array(f"{name}/codes", slice(starts[0], starts[-1] + sizes[-1])))
    return TagSets(sizes, entry.array(f"{name}/codes", places_of(starts, sizes)))
