"""The index step: the test set's ids in order, with their truth, weights and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted
from discordant.stats.arrays import Array, Floats, Ints, sort_order, spans, take
from discordant.tasks.align.ids import (
    checksum,
    has_dashes,
    id_key,
    id_keys,
    pick_rows,
    refuse_duplicates,
    refuse_empty_ids,
    refuse_mass_repeats,
    refuse_summary_row,
    show_ids,
    sort_by_id,
)
from discordant.tasks.align.labels import Vocabulary
from discordant.tasks.align.truth import TruthField
from discordant.tasks.align.weights import Weighting, parse_weights
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest, digest_bytes
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import as_text

BATCH = 500_000

# A model table, and the columns that the labels file lacks, which are the same for each attribute source.
AttributeSource = tuple[ModelTable, Sequence[str]]


@dataclass(frozen=True)
class IndexSpec:
    """How the truth and the weights are read."""

    truths: Sequence[TruthField] = ()  # the first one names the test set
    weight: str | None = None
    exact_labels: bool = False


@dataclass(frozen=True)
class IndexFacts:
    size: int
    classes: list[str]
    columns: list[str]
    seed: int  # of the ids' hashes
    dashed: bool  # the form of UUIDs among them
    checksum: list[int]
    test_set: str
    digest: str  # of every column and array
    notes: list[str]
    weighting: Weighting | None


class Index:
    """The test set. Row i is the sample with the i-th id in sorted order, in every array of the run."""

    def __init__(self, entry: CacheEntry[IndexFacts], spec: IndexSpec) -> None:
        self.entry, self.spec = entry, spec
        self.size = entry.facts.size
        self.classes = entry.facts.classes  # or tags; none where the truth has neither
        self.columns = entry.facts.columns  # attributes and fingerprint, by their names in a model table
        self.test_set = entry.facts.test_set  # a digest of the ids and the truth, the same in every release
        self.weighting = entry.facts.weighting
        self.notes = entry.facts.notes

    @property
    def cache_key(self) -> object:
        """By its content, so that one test set is the same whichever file it came from."""
        return self.entry.facts.digest, self.notes, self.spec

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.classes, self.spec.exact_labels)

    def truth(self, rows: slice = slice(None)) -> Ints:
        """As codes of labels."""
        return self.entry.array("true_label", rows)

    def support(self) -> Ints:
        """The samples of each class or tag."""
        codes = self.entry.array(self.spec.truths[0].name).ravel()
        return np.bincount(codes[codes >= 0], minlength=len(self.classes))

    def restore_truth(self, rows: Ints | slice = slice(None)) -> pl.Series:
        first = self.spec.truths[0]
        return first.restore(self.entry.array(first.name)[rows], self.classes)

    def show_truth(self, rows: Ints) -> pl.Series:
        column = self.restore_truth(rows)
        return column.list.join(", ") if column.dtype.is_nested() else column.cast(pl.String)

    def weights(self, rows: slice = slice(None)) -> Floats | None:
        return self.entry.array("weights", rows) if self.weighting else None

    def spans(self) -> list[slice]:
        return spans(self.size)

    def table(self, rows: slice) -> pl.DataFrame:
        """The ids, and then the `columns`."""
        return self.entry.table().slice(rows.start, rows.stop - rows.start).collect()

    def column(self, name: str) -> pl.Series:
        return self.entry.table().select(pl.nth(1 + self.columns.index(name))).collect().to_series()

    def ids(self, rows: Ints) -> pl.Series:
        return pick_rows(self.entry.table().select("id"), rows)["id"]


def build_index(
    cache: Cache,
    tables: Sequence[ModelTable],
    *,
    columns: Sequence[str],
    spec: IndexSpec,
    attribute_sources: Sequence[AttributeSource] = (),
) -> Index:
    """The samples of all `tables`, each with the truth and other `columns` of the first that has it."""
    return Index(cache.run(Step(_index, tables, columns, spec, attribute_sources)), spec)


def without_rows(cache: Cache, index: Index, dropped: Ints) -> Index:
    return Index(cache.run(Step(_index_without, index, dropped)), index.spec)


def _index_without(index: Index, dropped: Ints) -> Payload[IndexFacts]:
    kept = np.delete(np.arange(index.size), dropped)
    table = index.entry.table().collect()[kept]
    if index.spec.truths:
        table = table.with_columns(index.restore_truth(kept).alias(TRUTH))
    payload = _payload(table, index.spec, "the samples that all models have")
    return replace(payload, facts=replace(payload.facts, notes=index.notes))


def _scan_as_text(table: ModelTable, columns: Sequence[str], keep: str | None = None) -> pl.LazyFrame:
    frame = table.scan("id", *columns)
    dtypes = frame.collect_schema()
    return frame.select(
        "id", *(name if name == keep else as_text(pl.col(name), dtypes[name]).alias(name) for name in columns)
    )


def _first_of_each_id(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(frames).with_columns(key=id_key()).unique("key", keep="first").drop("key")


def _index(
    tables: Sequence[ModelTable], columns: Sequence[str], spec: IndexSpec, attribute_sources: Sequence[AttributeSource]
) -> Payload[IndexFacts]:
    first = tables[0]
    for each in tables:
        refuse_mass_repeats(each, each.count_rows())
    frame = _scan_as_text(first, columns, keep=TRUTH)
    if len(tables) > 1:
        frame = _first_of_each_id([_scan_as_text(each, columns) for each in tables])
    if attribute_sources:
        lent = _first_of_each_id([_scan_as_text(each, names) for each, names in attribute_sources])
        lent = lent.with_columns(id_key()).rename({"id": "key"})
        frame = frame.with_columns(key=id_key()).join(lent, on="key", how="left", maintain_order="left").drop("key")
    if spec.truths:
        frame = frame.with_columns(spec.truths[0].column(TRUTH, frame.collect_schema()[TRUTH]))
    table = first.collect(frame)
    if len(tables) > 1 and table["id"].has_nulls():  # only each table's own rows can say where
        for each in tables:
            refuse_empty_ids(each, each.collect(each.scan("id"))["id"])
    refuse_empty_ids(first, table["id"])
    table = sort_by_id(table)
    ids = table["id"]
    keys = id_keys(ids, has_dashes(ids))
    if (ids.head(-1) == ids.tail(-1)).any() or (keys is not ids and keys.n_unique() < len(ids)):
        refuse_duplicates(first, ids)
    if len(tables) == 1:
        refuse_summary_row(first, ids)
    return _payload(table, spec, first.shown)


def _payload(table: pl.DataFrame, spec: IndexSpec, place: str) -> Payload[IndexFacts]:
    truths = [field.parse(table[TRUTH], place) for field in spec.truths]
    for truth in truths:
        if len(truth.empty):
            raise InputError(
                f"{place} has no truth for {counted(len(truth.empty), 'sample')} "
                f"(ids {show_ids(table['id'].gather(truth.empty))}).",
                "Fill it in, or give --labels a file of only the samples that have one; other rows are then ignored.",
            )
    table = table.drop(TRUTH, strict=False)
    arrays: dict[str, Array] = {field.name: truth.values for field, truth in zip(spec.truths, truths, strict=True)}
    truth_digests = [
        digest_bytes([each.astype("<f8" if each.dtype.kind == "f" else "<i4")]) for each in arrays.values()
    ]
    weighting = None
    if spec.weight:
        arrays["weights"], weighting = parse_weights(table[ATTRIBUTE + spec.weight], spec.weight, table["id"])
    seed, arrays["hashes"], arrays["places"] = _hash_ids(table["id"])
    classes = list(truths[0].classes) if truths else []
    texts = {name: _digest_text(table[name]) for name in table.columns}
    test_set = digest(texts["id"], texts.get(FINGERPRINT), classes, truth_digests[0] if truths else None)
    facts = IndexFacts(
        size=len(table),
        classes=classes,
        columns=table.columns[1:],
        seed=seed,
        dashed=has_dashes(table["id"]),
        checksum=checksum(arrays["hashes"]),
        test_set=test_set,
        digest=digest(test_set, list(texts.items()), truth_digests),
        notes=[note for truth in truths for note in truth.notes],
        weighting=weighting,
    )
    return Payload(facts, arrays, table.iter_slices(BATCH), 65_536)


def _hash_ids(ids: pl.Series) -> tuple[int, Array, Ints]:
    """A seed under which the hashes are distinct, those hashes in order, and each sample's place among them."""
    keys = id_keys(ids, has_dashes(ids))
    for seed in count():  # the first fails once in 400,000 tries at 10M ids
        hashes = keys.hash(seed).to_numpy()
        rows = sort_order(hashes)
        hashes = take(hashes, rows)
        if not np.any(hashes[1:] == hashes[:-1]):
            break
    places = np.empty_like(rows)
    places[rows] = np.arange(len(rows), dtype=rows.dtype)
    return seed, hashes, places


def _digest_text(column: pl.Series) -> str:
    pieces = (column.slice(start, BATCH).fill_null("").str.join("\0").item() for start in range(0, len(column), BATCH))
    return digest_bytes(f"{piece}\0".encode() for piece in pieces)
