"""The index step's share of one shard: its samples in the order of their ids, with the hashes that find them.

A shard only notes what is wrong with its ids, so that the message can be about all the samples.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Ints, batches, sort_order, take, tied_places
from discordant.stats.streams import one_ahead
from discordant.tasks.align.ids import IdFaults, checksum, refuse_mass_repeats, repeated_ids, summary_words
from discordant.tasks.align.order import id_order
from discordant.tasks.align.pieces import narrow
from discordant.tasks.align.texts import Texts
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import TRUTH
from discordant.tasks.read.id_keys import MANY_IDS, has_dashes, id_key, id_keys
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import as_text

BATCH, ROW_GROUP = 262_144, 65_536


@dataclass(frozen=True)
class ShardFacts:
    """What is known of the ids of one shard of the index."""

    size: int = 0
    ends: list[str] = field(default_factory=list)  # its first id and its last
    seed: int = 0  # of the ids' hashes
    dashed: bool = True  # the form of UUIDs among them
    checksum: list[int] = field(default_factory=lambda: [0, 0, 0])
    faults: IdFaults = field(default_factory=IdFaults)
    summary_words: list[str] = field(default_factory=list)


# Its table has the ids, the truth as it was read, and the other columns as text. Its array, "places", has each
# sample's place in the order of the ids' hashes.
Shard = CacheEntry[ShardFacts]


@dataclass(frozen=True)
class IndexSources:
    """The tables from which an index is built."""

    tables: Sequence[ModelTable]  # whose ids are the samples
    columns: Sequence[str]  # which each sample takes from the first of those tables that has it
    lenders: Sequence[ModelTable] = ()  # models' tables with the columns that the labels file lacks
    borrowed: Sequence[str] = ()  # those columns
    unasked: Sequence[str] = ()  # columns that no setting names, on which the files may disagree

    def steps(self, shards: Sequence[Sequence[ModelTable]]) -> list[Step[ShardFacts]]:
        """Return a step for each shard, given the shards of the tables and then those of the lenders."""
        count = len(self.tables)
        return [
            Step(index_shard, tables[:count], self.columns, tables[count:], self.borrowed)
            for tables in zip(*shards, strict=True)
        ]


def index_shard(
    tables: Sequence[ModelTable], columns: Sequence[str], lenders: Sequence[ModelTable], borrowed: Sequence[str]
) -> Payload[ShardFacts]:
    """Sort and hash the samples of one shard. The arguments are as in `IndexSources`."""
    for source in tables:
        refuse_mass_repeats(source)
    frame = _scan_as_text(tables[0], columns, keep=TRUTH)
    if len(tables) > 1:
        frame = _first_of_each_id([_scan_as_text(source, columns) for source in tables])
    if lenders:
        lent = _first_of_each_id([_scan_as_text(lender, borrowed) for lender in lenders])
        lent = lent.with_columns(id_key()).rename({"id": "key"})
        frame = frame.with_columns(key=id_key()).join(lent, on="key", how="left", maintain_order="left").drop("key")
    table = tables[0].collect(frame)
    if table["id"].has_nulls():
        return Payload(ShardFacts(faults=IdFaults(empty=True)))
    return shard_of(table, is_sorted=table.is_empty())


def shard_of(table: pl.DataFrame, is_sorted: bool = True) -> Payload[ShardFacts]:
    """Return the shard of some rows, which it uses up."""
    ids = table["id"]
    with ThreadPoolExecutor(1) as aside:  # a job of one shard has nothing else for a second core to do
        ordering = aside.submit(lambda: np.arange(len(ids), dtype=np.int32) if is_sorted else id_order(ids))
        hashed = _hash_places(ids)
        order = ordering.result()
    if isinstance(hashed, IdFaults):
        return Payload(ShardFacts(faults=hashed))
    facts, places = hashed
    facts.ends.extend(ids.gather(np.append(order[:1], order[-1:])))

    def sorted_batches() -> Iterator[pl.DataFrame]:
        schema = table.schema
        texts = Texts.of(table.drop_in_place("id")) if len(order) > MANY_IDS else None
        # Rows are gathered ten times as fast from one chunk. A column at a time, so that the table isn't held twice.
        columns = [narrow(table.drop_in_place(name)).rechunk() for name in table.columns]
        rows = max(2 * ROW_GROUP, 2 * BATCH // (len(columns) + 1))
        for start in range(0, len(order), rows):
            some = order[start : start + rows]
            own_ids = [texts.take(some).column("id")] if texts else []
            batch = pl.DataFrame([*own_ids, *(column.gather(some) for column in columns)]).cast(schema)
            facts.summary_words.extend(summary_words(batch["id"]))
            yield batch

    return Payload(facts, {"places": take(places, order)}, one_ahead(sorted_batches()), ROW_GROUP)


def _hash_places(ids: pl.Series) -> tuple[ShardFacts, Ints] | IdFaults:
    """Return each id's place in the order of hashes that are all distinct, or else the ids that repeat."""
    dashed = has_dashes(ids)
    keys = id_keys(ids, dashed)
    for seed in count():  # the first fails once in 400,000 tries at 10M ids
        hashes = _hashed(keys, seed)
        sums, by_hash = checksum(hashes), sort_order(hashes, overwrite=True)
        tied = keys.gather(by_hash[tied_places(hashes)])
        del hashes
        if tied.hash(seed).n_unique() == len(tied):
            break
        if (faults := repeated_ids(ids)).repeated:
            return faults
    places = np.empty_like(by_hash)
    for batch in batches(len(ids)):
        places[by_hash[batch]] = np.arange(batch.start, batch.stop, dtype=places.dtype)
    return ShardFacts(len(ids), [], seed, dashed, sums), places


def sorted_hashes(shard: Shard) -> Array:
    """Return the hashes of a shard's ids in order. Only a table that has other ids needs them."""
    if not shard.facts.size:
        return np.zeros(0, np.uint64)
    ids = shard.table().select("id").collect().to_series()
    return np.sort(_hashed(id_keys(ids, shard.facts.dashed), shard.facts.seed))


def _hashed(keys: pl.Series, seed: int) -> Array:
    hashes = np.empty(len(keys), np.uint64)
    for batch in batches(len(keys)):
        hashes[batch] = keys[batch].hash(seed).to_numpy()
    return hashes


def _scan_as_text(table: ModelTable, columns: Sequence[str], keep: str | None = None) -> pl.LazyFrame:
    frame = table.scan("id", *columns)
    dtypes = frame.collect_schema()
    as_is = keep if not isinstance(dtypes.get(keep or ""), pl.Categorical | pl.Enum) else None
    return frame.select(
        "id", *(name if name == as_is else as_text(pl.col(name), dtypes[name]).alias(name) for name in columns)
    )


def _first_of_each_id(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(frames).with_columns(key=id_key()).unique("key", keep="first").drop("key")
