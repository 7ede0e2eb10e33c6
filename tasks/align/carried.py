"""Carried columns. One that is the same for all models is the index's, and any other is each model's own."""

from collections.abc import Sequence

import polars as pl

from discordant.stats.arrays import Ints
from discordant.tasks.align.index import Index, pick_rows
from discordant.tasks.align.runs import AlignedRun


def differing_columns(runs: Sequence[AlignedRun]) -> set[str]:
    """Return the roles of those that differ by model."""
    return {role for run in runs for role in run.entry.facts.carried}


def own_values(run: AlignedRun, index: Index, role: str, rows: Ints | slice) -> pl.Series:
    """Read a run's own text for some samples. It is null if the run's table has no such column."""

    def read(batch: slice) -> pl.DataFrame:
        if role in run.entry.facts.carried:
            return run.entry.table().slice(batch.start, batch.stop - batch.start).select(role).collect()
        return index.frame(batch, [role])

    values = (read(rows) if isinstance(rows, slice) else pick_rows(read, rows))[role]
    return values if role in run.model_table.columns else values.clear(len(values))
