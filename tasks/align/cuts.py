"""Where the ids are cut into shards, so that each shard of each table fits the memory budget.

A shard is a range of ids. One after another, the shards have the samples in the order that a single sort would give,
so no result depends on the cuts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from discordant.configs import limits
from discordant.tasks.align.ids import refuse_empty_ids, refuse_mass_repeats
from discordant.tasks.io.cache import Cache, Step, WorkFolder
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import ATTRIBUTE, ID, SPARE
from discordant.tasks.read.id_keys import has_dashes, id_keys
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import as_text

GB_PER_WORKER = 1.0
SHARDS_IN_BUDGET = 4  # of one worker's share, which leaves room for shards that turn out larger than planned
MOST_SHARDS = 1_000
CROWDED = 2  # times the rows that a shard should have
QUICKEST_BATCH_ROWS = 10_000  # of one shard, as the partition step writes them
IDS_SAMPLED = 200  # for each shard
ROWS_MEASURED = 1_000


@dataclass(frozen=True)
class Cuts:
    """The borders between shards. Without any, all rows are one shard."""

    keys: Sequence[str] = ()  # each shard but the first begins at one
    dashed: bool = True  # the form of UUIDs among them
    rows: int = 0  # that a shard should have


def shard_rows(cache: Cache, bundles: Sequence[Sequence[ModelTable]], memory_gb: float | None, workers: int) -> int:
    """Return the rows that a shard should have, or 0 if all fit in one. The first bundle is the test set's."""
    if not isinstance(cache, WorkFolder):  # the tables are in memory already
        return 0
    tables = [bundle[0] for bundle in bundles]
    longest = max(tables, key=lambda table: table.length)
    rows = longest.length
    limits.check(f"rows in {longest.shown}", rows, limits.SAMPLES, "Compare on a part of them.")
    budget = 1e9 * (memory_gb / workers if memory_gb else GB_PER_WORKER)
    widest = max(tables, key=lambda table: len(table.columns))
    fitting = budget / max(_working_bytes(table) for table in (tables[0], widest))
    if rows <= fitting:
        return 0
    # Small shards stay in the processor's cache, but the batches to write grow with the square of their number.
    quickest = math.isqrt(rows * QUICKEST_BATCH_ROWS)
    return max(min(quickest, int(fitting / SHARDS_IN_BUDGET)), math.ceil(rows / MOST_SHARDS))


def value_roles(table: ModelTable) -> list[str]:
    """Return the roles of all columns but those of the id."""
    return [role for role in table.columns if not role.startswith(ID)]


def leading_rows(table: ModelTable) -> pl.DataFrame:
    """Read enough rows to tell how large a row is."""
    return table.collect(table.scan("id", *value_roles(table)).head(ROWS_MEASURED))


def _working_bytes(table: ModelTable) -> float:
    """Estimate a row's memory while it is indexed or aligned: two copies, what points to its texts, and sort keys."""
    first = leading_rows(table)
    facts = sum(role.startswith((ATTRIBUTE, SPARE)) for role in first.columns)  # which are indexed as text
    return 24 + 8 * first.width + 40 * facts + 2 * first.estimated_size() / max(first.height, 1)


def sample_steps(tables: Sequence[ModelTable], rows: int, ids_repeat: bool) -> list[Step[int]]:
    """Return the steps that sample the ids of those `tables` that could overfill a shard, the longest first."""
    long = sorted((table for table in tables if 0 < rows < table.length), key=lambda table: -table.length)
    return [Step(_sampled_ids, table, max(1, rows // IDS_SAMPLED), ids_repeat) for table in long]


def _sampled_ids(table: ModelTable, every: int, ids_repeat: bool) -> Payload[int]:
    # Each is copied, or it would keep in memory all the ids that were read with it.
    sampled = table.scan_raw().gather_every(every).select(as_text(pl.col("id"), pl.String()) + "")
    ids = table.collect(sampled)["id"].drop_nulls()
    if ids.is_empty():
        refuse_empty_ids(table)
    if ids.n_unique() < len(ids) and not ids_repeat:
        refuse_mass_repeats(table)
    return Payload(every, batches=[ids.to_frame()])


def choose_cuts(samples: Sequence[CacheEntry[int]], rows: int) -> Cuts:
    """Cut at quantiles of the sampled ids, so that shards are even however skewed the ids are.

    A later table adds cuts only if it would fill a shard twice over. So one more model seldom moves them.
    """
    cuts = Cuts()
    for sample in samples:
        ids, step = sample.table().collect()["id"], max(1, rows // sample.facts)
        dashed = cuts.dashed if cuts.keys else has_dashes(ids)
        keys, borders = id_keys(ids, dashed).sort(), pl.Series(cuts.keys, dtype=pl.String)
        if not cuts.keys or np.bincount(borders.search_sorted(keys, side="right").to_numpy()).max() > CROWDED * step:
            cuts = Cuts(sorted({*cuts.keys, *keys.gather_every(step, offset=step)}), dashed, rows)
    return cuts


def without_misplaced(cuts: Cuts, ends: Sequence[Sequence[str]]) -> Cuts:
    """Drop each cut that has an id before it which sorts after one behind it. `ends` are each shard's first and last.

    Shards are cut by the ids' keys, and samples are ordered by the ids as written. The two can disagree.
    """
    kept, latest = [], ""
    for number, key in enumerate(cuts.keys):
        latest = max([latest, *ends[number]])
        if all(later[0] >= latest for later in ends[number + 1 :] if later):
            kept.append(key)
    return cuts if len(kept) == len(cuts.keys) else replace(cuts, keys=kept)
