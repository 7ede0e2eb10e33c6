"""The index step's share of one shard: its samples in the order of their ids, with the hashes that find them.

A shard only notes what is wrong with its ids, so that the message can be about all the samples.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Ints, batches, sort_order, take, tied_places
from discordant.stats.streams import one_ahead
from discordant.tasks.align.ids import IdFaults, checksum, refuse_mass_repeats, repeated_ids, summary_words
from discordant.tasks.align.order import id_order
from discordant.tasks.align.pieces import joined_columns, narrow
from discordant.tasks.align.stored_ids import id_arrays, read_ids
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import TRUTH
from discordant.tasks.read.id_keys import has_dashes, id_key, id_keys, tidied
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.texts import Texts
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
    spare_bits: int = 0  # the lowest of the hashes, without which they are still distinct
    columns: list[str] = field(default_factory=list)  # of its table


# Its table has the truth as it was read, and the other columns as text. Its arrays are the `stored_ids`, and "places":
# each sample's place in the order of the ids' hashes.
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
    frame = _scan_as_text(tables[0], columns, keep=TRUTH, is_raw=not lenders)
    if len(tables) > 1:
        frame = _first_of_each_id([_scan_as_text(source, columns) for source in tables])
    if lenders:
        lent = _first_of_each_id([_scan_as_text(lender, borrowed) for lender in lenders])
        lent = lent.with_columns(id_key()).rename({"id": "key"})
        frame = frame.with_columns(key=id_key()).join(lent, on="key", how="left", maintain_order="left").drop("key")
    return shard_of(tables[0].batches(frame, BATCH))


def shard_of(rows: Iterable[pl.DataFrame], is_sorted: bool = False) -> Payload[ShardFacts]:
    """Return the shard of some batches of rows, which it uses up. Their ids may be raw."""
    others, schema = [], pl.Schema()

    def id_parts() -> Iterator[Texts]:
        nonlocal schema
        for batch in rows:
            yield tidied(batch.drop_in_place("id"))[1]
            schema = batch.schema
            others.append([narrow(column) for column in batch])

    ids = Texts.joined(id_parts())
    if not ids.lengths.all():
        return Payload(ShardFacts(faults=IdFaults(empty=True)))
    if not len(ids):
        return Payload(ShardFacts(), {"places": np.zeros(0, np.int32)})
    with ThreadPoolExecutor(1) as aside:  # a job of one shard has nothing else for a second core to do
        ordering = aside.submit(lambda: np.arange(len(ids), dtype=np.int32) if is_sorted else id_order(ids))
        hashed = _hash_places(ids)
        order = ordering.result()
    if isinstance(hashed, IdFaults):
        return Payload(ShardFacts(faults=hashed))
    facts, places = hashed
    ends = ids.take(order[[0, -1]]).column("id").to_list()
    facts = replace(facts, ends=ends, summary_words=summary_words(ids, order), columns=schema.names())
    arrays = {"places": take(places, order), **id_arrays(ids, order)}
    return Payload(facts, arrays, one_ahead(_in_order(others, order, schema)) if schema else (), ROW_GROUP)


def _in_order(rows: list[list[pl.Series]], order: Ints, schema: pl.Schema) -> Iterator[pl.DataFrame]:
    """Yield the columns of some batches of `rows`, which this uses up, in another order."""
    # Rows are gathered ten times as fast from one chunk. A column at a time, so that the table isn't held twice.
    columns = [joined_columns([batch.pop(0) for batch in rows]).rechunk() for _ in schema]
    size = max(2 * ROW_GROUP, 2 * BATCH // len(columns))
    for start in range(0, len(order), size):
        yield pl.DataFrame([column.gather(order[start : start + size]) for column in columns]).cast(schema)


def _hash_places(ids: Texts) -> tuple[ShardFacts, Ints] | IdFaults:
    """Return each id's place in the order of hashes that are all distinct, or else the ids that repeat."""
    dashed = has_dashes(ids[0:1].column("id"))
    for seed in count():  # the first fails once in 400,000 tries at 10M ids
        hashes = _hashed(ids, dashed, seed)
        sums, by_hash = checksum(hashes), sort_order(hashes, overwrite=True)
        closest = np.sort(_hashed(ids.take(by_hash[tied_places(hashes)]), dashed, seed))
        del hashes
        # Any other two differ above the bits that `sort_order` gave to the rows' numbers.
        if least_difference := int((closest[1:] ^ closest[:-1]).min(initial=1 << len(ids).bit_length())):
            break
        if (faults := repeated_ids(ids.column("id"))).repeated:
            return faults
    places = np.empty_like(by_hash)
    for batch in batches(len(ids)):
        places[by_hash[batch]] = np.arange(batch.start, batch.stop, dtype=places.dtype)
    return ShardFacts(len(ids), [], seed, dashed, sums, spare_bits=least_difference.bit_length() - 1), places


def sorted_hashes(shard: Shard) -> Array:
    """Return the hashes of a shard's ids in order. Only a table that has other ids needs them."""
    if not (facts := shard.facts).size:
        return np.zeros(0, np.uint64)
    return np.sort(_hashed(read_ids(shard, slice(0, facts.size)), facts.dashed, facts.seed))


def _hashed(ids: Texts, dashed: bool, seed: int) -> Array:
    """Return the hashes of the ids' keys."""
    hashes = np.empty(len(ids), np.uint64)
    for batch in batches(len(ids)):
        some = ids[batch]
        hashes[batch] = id_keys(some.column("id"), dashed, some).hash(seed).to_numpy()
    return hashes


def _scan_as_text(
    table: ModelTable, columns: Sequence[str], keep: str | None = None, is_raw: bool = False
) -> pl.LazyFrame:
    frame = table.scan_raw(*columns) if is_raw else table.scan("id", *columns)
    dtypes = frame.collect_schema()
    as_is = keep if not isinstance(dtypes.get(keep or ""), pl.Categorical | pl.Enum) else None
    return frame.select(
        "id", *(name if name == as_is else as_text(pl.col(name), dtypes[name]).alias(name) for name in columns)
    )


def _first_of_each_id(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(frames).with_columns(key=id_key()).unique("key", keep="first").drop("key")
