"""Part files, read as one table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.tasks.read.formats.header import no_header_error
from discordant.tasks.read.table import Table


def joined_parts(parts: dict[str, Table]) -> Table:
    """Return part files, keyed by their names in messages, as one table. Their columns may differ in order."""
    (first_shown, first), *others = parts.items()
    if not others:
        return first
    for shown, part in others:
        if sorted(part.columns) != sorted(first.columns):
            if first.header_is_data:  # as Spark writes CSV by default
                raise no_header_error(first_shown, first.columns)
            expected, found = Counter(first.columns), Counter(part.columns)
            only = {"first": expected - found, "second": found - expected}
            odd = ", and ".join(f"only the {which} has {listed(names)}" for which, names in only.items() if names)
            raise InputError(
                f"{first_shown} and {shown} are parts of one table, but their columns differ: {odd}.",
                "Write them with the same columns, or name each after its model if they are separate models.",
            )

    def batches(positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        schema = None
        for shown, part in parts.items():
            in_order = part.columns == first.columns
            places = positions if in_order else [part.columns.index(first.columns[place]) for place in positions]
            for batch in part.batches(places):
                schema = schema or batch.schema
                for place, expected, column in zip(positions, schema.dtypes(), batch, strict=True):
                    if not _same_kind(expected, column.dtype) and column.null_count() < len(column):
                        raise InputError(
                            f'{shown} holds "{first.columns[place]}" as {column.dtype}, but an earlier part holds it '
                            f"as {expected}.",
                            "Write all the parts with the same types.",
                        )
                yield batch

    notes = [note for part in parts.values() for note in part.notes]
    alike = all(part.columns == first.columns and part.schema == first.schema for _, part in others)
    rows = sum(part.rows for part in parts.values())
    return replace(first, batches=batches, schema=first.schema if alike else None, notes=notes, rows=rows)


def _same_kind(first: pl.DataType, second: pl.DataType) -> bool:
    # pandas writes a part's integers as floats if that part has a gap.
    return first in (second, pl.Null) or (first.is_numeric() and second.is_numeric())
