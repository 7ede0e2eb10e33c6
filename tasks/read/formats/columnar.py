"""Tables whose columns have types of their own: Parquet, Arrow IPC, and frames in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import clipped
from discordant.tasks.read.table import FormatOptions, Table

ROWS_PER_BATCH = 1_000_000
CELLS_PER_BATCH = 8_000_000


def open_parquet(path: Path, shown: str, options: FormatOptions) -> Table:
    with _damage_reported(shown):
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        table = lazy_table(frame, shown)
        names, rows = frame.collect_schema().names(), frame.select(pl.len()).collect().item()
    # Without rows, or with a name that Polars takes for a pattern, the file must go through `batches`.
    usable = rows and names == list(table.columns) and not any(name == "*" or name[:1] == "^" for name in names)
    return replace(table, schema=frame.collect_schema()) if usable else table


def open_ipc(path: Path, shown: str, options: FormatOptions) -> Table:
    with path.open("rb") as file, _damage_reported(shown):
        # Hugging Face's datasets write Arrow's stream format under the same extension.
        is_stream = file.read(4) == b"\xff\xff\xff\xff"
        if is_stream:
            return lazy_table(pl.read_ipc_stream(path.read_bytes()).lazy(), shown)
        return lazy_table(pl.scan_ipc(path, glob=False, hive_partitioning=False), shown)


def lazy_table(frame: pl.LazyFrame, shown: str) -> Table:
    leaves = [
        leaf
        for place, (name, dtype) in enumerate(frame.collect_schema().items())
        for leaf in _leaves(name, pl.nth(place), dtype)
    ]

    def batches(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        chosen = frame.select(leaves[place][1].alias(str(order)) for order, place in enumerate(positions))
        with _damage_reported(shown):
            yield from chosen.collect_batches(chunk_size=min(ROWS_PER_BATCH, CELLS_PER_BATCH // len(positions)))

    return Table([name.strip() for name, _ in leaves], batches)


def _leaves(name: str, column: pl.Expr, dtype: object) -> Iterator[tuple[str, pl.Expr]]:
    if not isinstance(dtype, pl.Struct):
        yield name, column
        return
    by_place = column.struct.rename_fields([str(place) for place in range(len(dtype.fields))])
    for place, inner in enumerate(dtype.fields):
        yield from _leaves(f"{name}.{inner.name}", by_place.struct.field(str(place)), inner.dtype)


@contextmanager
def _damage_reported(shown: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if isinstance(error, OSError) and (error.errno or "os error" in str(error)):
            raise  # the disk's fault, not the file's
        reason = clipped(str(error).partition("\n")[0], 120)
        raise InputError(f"{shown} is damaged, cut short or of another format ({reason}).", "Write it again.") from None
