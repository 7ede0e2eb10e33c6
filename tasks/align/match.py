"""The align step's share of one shard: which of a table's rows is each sample. `MatchedRows` joins the shards."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Floats, Ints, sort_order, sorted_by, take
from discordant.stats.caching import cached_property
from discordant.stats.metrics.tag_sets import TagSets
from discordant.stats.streams import Stream
from discordant.tasks.align.ids import (
    IDS_KEPT,
    IdFaults,
    checksum,
    first_ids,
    lookalikes,
    refuse_faults,
    refuse_mass_repeats,
    repeated_ids,
    rounded_example,
    show_ids,
)
from discordant.tasks.align.index import Index
from discordant.tasks.align.pieces import hashed_rows, joined_columns, narrow
from discordant.tasks.align.runs import MatchFacts
from discordant.tasks.align.shards import Shard, sorted_hashes
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import PREDICTION
from discordant.tasks.read.id_keys import id_key
from discordant.tasks.read.model_table import RAW_ID, ModelTable
from discordant.tasks.read.values import Factor, as_text, as_written, compact, factor, numbers_in

HASHES_AT_ONCE = 2**20
MOST_CODE_BITS = 16  # more labels than that are likely free text, which is refused later


@dataclass(frozen=True)
class ShardMatch:
    """How the rows of one shard of a table match that shard of the index."""

    rows: int
    absent: int = 0  # samples that the table lacks
    outside: int = 0  # rows that are not in the test set
    first_outside: list[str] = field(default_factory=list)
    outside_sum: int = 0  # of their ids' hashes
    faults: IdFaults = field(default_factory=IdFaults)
    needs_ids: bool = False  # whether hashes, given in their place, left some row unexplained


# Its arrays are "rows", the table's row or -1 for each of the index's hashes in order; and the "absent" samples and the
# "outside" rows. In place of "rows" it may have the "labels" as written, in JSON, and each sample's "codes" of those.
Match = CacheEntry[ShardMatch]
_ALL_MATCHED = dict.fromkeys(("absent", "outside"), np.zeros(0, np.int32))


def match_shard(table: ModelTable, shard: Shard, only_labels: bool) -> Payload[ShardMatch]:
    """Find each sample's row in one shard of a table, by the hashes of the ids.

    If `only_labels` will be read from these rows, the same sort puts those in order, and the rows aren't needed.
    """
    facts, count, stored = shard.facts, table.length, hashed_rows(table)
    row_hashes, labels, has_ids = stored.hashes() if stored else None, None, not stored
    if has_ids and count == facts.size and not table.by_position:
        # Most tables hold just the index's keys. Finding that out takes half the time of making keys.
        row_hashes, labels = _as_written(table, facts.seed, only_labels)
    if row_hashes is not None and checksum(row_hashes) == facts.checksum:
        if only_labels and count:
            answers = factor(_column(table, PREDICTION, compact) if labels is None else labels, as_written)
            if (bits := (len(answers.labels) - 1).bit_length()) <= min(facts.spare_bits, MOST_CODE_BITS):
                codes = take(sorted_by(row_hashes, answers.codes, bits), shard.mapped("places"))
                # Not among the facts, which are held for every model and shard at once.
                written = np.frombuffer(json.dumps(answers.labels).encode(), np.uint8)
                return Payload(ShardMatch(count), {"labels": written, "codes": codes, **_ALL_MATCHED})
        return Payload(ShardMatch(count), {"rows": sort_order(row_hashes, overwrite=True), **_ALL_MATCHED})
    if has_ids or row_hashes is None:
        if count > facts.size:
            refuse_mass_repeats(table)
        hashed = pl.when(pl.col("id").is_not_null()).then(id_key(facts.dashed).hash(facts.seed))
        if (hashes := table.collect(table.scan("id").select(hashed)).to_series()).has_nulls():
            return Payload(ShardMatch(count, faults=IdFaults(empty=True)))
        row_hashes = hashes.to_numpy()
    return _match_any(table, shard, row_hashes, has_ids)


def _as_written(table: ModelTable, seed: int, with_labels: bool) -> tuple[Array, pl.Series | None]:
    """Read the hashes of the ids as they are written, and perhaps the labels, in one pass."""
    frame = table.scan(RAW_ID, PREDICTION) if with_labels else table.scan(RAW_ID)
    wanted = [compact(PREDICTION, frame.collect_schema()[PREDICTION])] if with_labels else []
    hashes, labels, filled = np.empty(table.length, np.uint64), [], 0
    for batch in table.batches(frame.select(pl.col(RAW_ID).hash(seed), *wanted), HASHES_AT_ONCE):
        for chunk in batch[RAW_ID].get_chunks():  # each of which NumPy can see without a copy
            hashes[filled : filled + len(chunk)] = chunk.to_numpy()
            filled += len(chunk)
        if with_labels:
            labels.append(narrow(batch[PREDICTION]))
    return hashes, joined_columns(labels) if labels else None


def _column(shard: ModelTable, role: str, read: Callable[[str, pl.DataType], pl.Expr] | None) -> pl.Series:
    frame = shard.scan(role)
    if read:
        frame = frame.select(read(role, frame.collect_schema()[role]))
    return shard.collect(frame).to_series()


def _match_any(table: ModelTable, shard: Shard, row_hashes: Array, has_ids: bool) -> Payload[ShardMatch]:
    """Match a table that may lack samples, or have repeated or further ids."""
    count, rows = len(row_hashes), sort_order(row_hashes)
    if checksum(row_hashes) == shard.facts.checksum:
        return Payload(ShardMatch(count), {"rows": rows, **_ALL_MATCHED})
    row_hashes, known = take(row_hashes, rows), sorted_hashes(shard)
    repeats = np.any(row_hashes[1:] == row_hashes[:-1])
    if repeats and has_ids and (faults := repeated_ids(_ids(table))).repeated:
        return Payload(ShardMatch(count, faults=faults))
    place = np.searchsorted(known, row_hashes)
    found = (np.append(known, known.dtype.type(0))[place] == row_hashes) & (place < len(known))
    if not has_ids and (repeats or not found.all()):
        return Payload(ShardMatch(count, needs_ids=True))
    by_hash = np.full(len(known), -1, np.int32)
    by_hash[place[found]] = rows[found]
    absent, outside = np.flatnonzero(take(by_hash < 0, shard.array("places"))).astype(np.int32), np.sort(rows[~found])
    others = _ids(table).gather(outside) if len(outside) else pl.Series(dtype=pl.String)
    matched = ShardMatch(count, len(absent), len(outside), first_ids(others), int(others.hash().to_numpy().sum()))
    return Payload(matched, {"rows": by_hash, "absent": absent, "outside": outside})


def _ids(table: ModelTable) -> pl.Series:
    return table.collect(table.scan("id").select("id")).to_series()


@dataclass(frozen=True)
class MatchedRows:
    """A table, with its rows matched to the index.

    What it reads has a part for each shard. What it puts in the index's order has one for each that has samples.
    """

    table: ModelTable
    index: Index
    shards: Sequence[ModelTable]
    matches: Sequence[Match]

    @cached_property
    def _filled(self) -> list[int]:
        return [number for number, shard in enumerate(self.index.shards) if shard.facts.size]

    @property
    def spans(self) -> list[slice]:
        """The samples of each shard that has any."""
        return [self.index.shard_rows[number] for number in self._filled]

    @cached_property
    def absent(self) -> Ints:
        """The samples that the table lacks."""
        starts = (rows.start for rows in self.index.shard_rows)
        return np.concatenate(
            [match.array("absent") + np.int64(start) for match, start in zip(self.matches, starts, strict=True)]
        )

    def absent_in(self, part: int) -> Ints:
        """Return the samples that the table lacks in one of the `spans`, counted from its start."""
        return self.matches[self._filled[part]].array("absent")

    def dtype(self, role: str) -> pl.DataType:
        """Return the type of a column."""
        return self.shards[0].scan(role).collect_schema()[role]

    def column(self, role: str, read: Callable[[str, pl.DataType], pl.Expr] | None = None) -> Stream[pl.Series]:
        """Read a column in the table's own order, perhaps through the expression that `read` makes."""
        return Stream.of(self.shards).map(lambda shard: _column(shard, role, read))

    def labels(self, spell: Callable[[str], str]) -> Stream[Factor]:
        """Read the predictions as labels, for `in_order`."""

        def of(number: int) -> Factor:
            match = self.matches[number]
            if "codes" not in match.names:
                return factor(_column(self.shards[number], PREDICTION, compact), spell)
            return Factor(match.mapped("codes"), list(map(spell, json.loads(match.array("labels").tobytes()))))

        return Stream(len(self.shards), of)

    def in_order(self, column: Stream[Array], filler: float) -> Stream[Array]:
        """Put a column in the index's order, with `filler` for each absent sample."""

        def of(number: int) -> Array:
            values, match, shard = column[number], self.matches[number], self.index.shards[number]
            if "codes" in match.names:
                return values
            if not len(values):
                return np.full((shard.facts.size, *values.shape[1:]), filler, values.dtype)
            if values.ndim == 1:  # small codes stay in the processor's cache, as the rows' numbers wouldn't
                ordered = take(take(values, match.mapped("rows")), shard.mapped("places"))
            else:
                ordered = values[self.source(number)]
            ordered[match.array("absent")] = filler
            return ordered

        return Stream.of(self._filled).map(of)

    def source(self, number: int) -> Ints:
        """Return the row in a shard of the table of each of that shard's samples, or -1."""
        return take(self.matches[number].array("rows"), self.index.shards[number].array("places"))

    def sets_in_order(self, column: Stream[TagSets]) -> Stream[TagSets]:
        """Put sets of tags in the index's order, with the empty set for each absent sample."""

        def ordered(number: int) -> TagSets:
            sets = column[number]
            return TagSets(np.append(sets.sizes, 0), sets.codes)[self.source(number)]

        return Stream.of(self._filled).map(ordered)

    def texts_in_order(self, role: str) -> Stream[pl.Series]:
        """Read a column as text in the index's order, with null for an absent sample."""
        column = self.column(role, lambda name, dtype: as_text(pl.first(), dtype).alias(name))
        return Stream.of(self._filled).map(lambda at: column[at].extend_constant(None, 1).gather(self.source(at)))

    def numbers(self, role: str, place: str) -> Stream[Floats]:
        """Read numbers in the index's order, with NaN for a gap. `place` names the column in a message."""
        return self.in_order(numbers_in(self.column(role), place), np.nan)

    def check(self) -> MatchFacts:
        """Refuse faulty ids, and return how the others match."""
        facts = [match.facts for match in self.matches]
        refuse_faults([self.table], [shard.faults for shard in facts], sum(shard.rows for shard in facts))
        absent, outside = sum(shard.absent for shard in facts), sum(shard.outside for shard in facts)
        if not outside:
            return MatchFacts(absent, 0)
        first = pl.Series(sorted(name for shard in facts for name in shard.first_outside)[:IDS_KEPT])
        found = MatchFacts(absent, outside, show_ids(first, outside), sum(shard.outside_sum for shard in facts) % 2**64)
        if not absent:
            return found
        expected = Stream(len(self.spans), lambda part: self.index.ids(self.absent_in(part) + self.spans[part].start))
        given = Stream(len(facts), lambda part: _ids(self.shards[part]).gather(self.matches[part].array("outside")))
        rounded = rounded_example(first), rounded_example(self.index.ids(self.absent[:IDS_KEPT]))
        return replace(found, lookalikes=lookalikes(expected, given, max(absent, outside)), rounded=rounded)
