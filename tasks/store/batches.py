"""Tables that may not fit in memory, as batches of rows."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from discordant.stats.arrays import spans
from discordant.tasks.io.cache import WorkFolder
from discordant.tasks.read.id_keys import KEY, with_keys

PLACE = "place"


def joined(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield small batches put together, up to a span."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for batch in batches:
        rows += len(batch)
        if waiting and len(spans(rows, batch.width)) > 1:
            yield pl.concat(waiting)
            waiting, rows = [], len(batch)
        waiting.append(batch)
    if waiting:
        yield pl.concat(waiting)


def numbered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield the batches with each row's `PLACE` among all."""
    start = 0
    for batch in batches:
        yield batch.with_columns(pl.int_range(start, start + len(batch), dtype=pl.Int64).alias(PLACE))
        start += len(batch)


def by_key(work: WorkFolder, batches: Iterable[pl.DataFrame], shards: int) -> Iterator[Iterable[pl.DataFrame]]:
    """Yield the batches of each shard, with the ids' keys. Rows with equal ids are in the same shard."""
    batches = map(with_keys, batches)
    if shards <= 1:
        yield batches
        return
    folder = work.scratch()
    try:
        sizes: list[list[int]] = [[] for _ in range(shards)]
        for batch in batches:
            pieces = batch.with_columns(shard=pl.col(KEY).hash() % shards)
            for (shard,), piece in pieces.partition_by("shard", as_dict=True, include_key=False).items():
                with (folder / str(shard)).open("ab") as file:
                    sizes[shard].append(file.write(piece.write_ipc(None, compression="lz4").getbuffer()))
        for shard in range(shards):
            yield joined(_pieces(folder / str(shard), sizes[shard]))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _pieces(path: Path, sizes: list[int]) -> Iterator[pl.DataFrame]:
    if sizes:
        with path.open("rb") as file:
            yield from (pl.read_ipc(file.read(size)) for size in sizes)
