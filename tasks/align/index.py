"""The index step: the test set's ids in order, with their truth and attributes."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, counted
from discordant.stats.arrays import Array, Ints, sort_order, take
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
from discordant.tasks.align.labels import Vocabulary, encode, merged_spellings, truth_classes
from discordant.tasks.io.cache import Cache, CacheEntry, Payload
from discordant.tasks.io.digests import digest, digest_bytes
from discordant.tasks.read.columns import FINGERPRINT, TRUTH
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import Factor, as_text, as_written, compact, factor

BATCH = 500_000

# A model table, and the columns that the labels file lacks, which are the same for each attribute source.
AttributeSource = tuple[ModelTable, Sequence[str]]


class Index:
    """The test set. Row i is the sample with the i-th id in sorted order, in every array of the run."""

    def __init__(self, entry: CacheEntry) -> None:
        self.entry = entry
        self.size: int = entry.facts["size"]
        self.classes: list[str] = entry.facts["classes"]  # none where the models hold only scores
        self.columns: list[str] = entry.facts["columns"]  # attributes and fingerprint, by their names in a model table
        self.test_set: str = entry.facts["test_set"]  # a digest of the ids and the truth, the same in every release
        self.digest: str = entry.facts["digest"]  # of those and the columns
        self.exact_labels: bool = entry.facts["exact_labels"]
        self.merged_spellings: list[str] = entry.facts["merged_spellings"]  # of one number in the truth

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.classes, self.exact_labels)

    def truth(self, rows: slice = slice(None)) -> Ints:
        return self.entry.array("truth", rows)

    def column(self, name: str) -> pl.Series:
        return self.entry.table().select(pl.nth(1 + self.columns.index(name))).collect().to_series()

    def ids(self, rows: Ints) -> pl.Series:
        return pick_rows(self.entry.table().select("id"), rows)["id"]


def build_index(
    cache: Cache,
    columns: Sequence[str],
    trusted: bool,
    model_tables: Sequence[ModelTable],
    attribute_sources: Sequence[AttributeSource],
    exact_labels: bool = False,
) -> Index:
    """The samples of all `model_tables`, each with the truth and other `columns` of the first that has it."""
    inputs = [
        [model_table.key for model_table in model_tables],
        columns,
        trusted,
        exact_labels,
        [(model_table.key, names) for model_table, names in attribute_sources],
    ]
    return Index(
        cache.get(
            "index", inputs, lambda: _index_tables(model_tables, columns, trusted, attribute_sources, exact_labels)
        )
    )


def without_rows(cache: Cache, index: Index, dropped: Ints) -> Index:
    def make() -> Payload:
        kept = np.delete(np.arange(index.size), dropped)
        table = index.entry.table().collect()[kept]
        if not index.classes:
            return _payload(table, None, [])
        left, truth = np.unique(index.truth()[kept], return_inverse=True)
        return _payload(
            table,
            truth.astype(index.truth().dtype),
            [index.classes[code] for code in left],
            index.exact_labels,
            index.merged_spellings,
        )

    return Index(
        cache.get("index", [index.digest, index.merged_spellings, digest_bytes([dropped.astype(np.int64)])], make)
    )


def _scan_as_text(model_table: ModelTable, columns: Sequence[str], keep: str | None = None) -> pl.LazyFrame:
    frame = model_table.scan("id", *columns)
    dtypes = frame.collect_schema()
    return frame.select(
        "id", *(name if name == keep else as_text(pl.col(name), dtypes[name]).alias(name) for name in columns)
    )


def _first_of_each_id(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(frames).with_columns(key=id_key()).unique("key", keep="first").drop("key")


def _index_tables(
    model_tables: Sequence[ModelTable],
    columns: Sequence[str],
    trusted: bool,
    attribute_sources: Sequence[AttributeSource],
    exact_labels: bool,
) -> Payload:
    first = model_tables[0]
    for model_table in model_tables:
        refuse_mass_repeats(model_table, model_table.collect(model_table.scan("id").select(pl.len())).item())
    described = [name for name in columns if name != TRUTH]
    frame = _scan_as_text(first, columns, keep=TRUTH)
    if len(model_tables) > 1:
        frame = _first_of_each_id([_scan_as_text(model_table, columns) for model_table in model_tables])
    if attribute_sources:
        lent = _first_of_each_id([_scan_as_text(model_table, names) for model_table, names in attribute_sources])
        lent = lent.with_columns(id_key()).rename({"id": "key"})
        frame = frame.with_columns(key=id_key()).join(lent, on="key", how="left", maintain_order="left").drop("key")
        described += attribute_sources[0][1]
    if TRUTH in columns:
        frame = frame.with_columns(compact(TRUTH, frame.collect_schema()[TRUTH]))
    table = first.collect(frame)
    if len(model_tables) > 1 and table["id"].has_nulls():  # only each model table's own rows can say where
        for model_table in model_tables:
            refuse_empty_ids(model_table, model_table.collect(model_table.scan("id"))["id"])
    refuse_empty_ids(first, table["id"])
    table = sort_by_id(table)
    ids = table["id"]
    keys = id_keys(ids, has_dashes(ids))
    if (ids.head(-1) == ids.tail(-1)).any() or (keys is not ids and keys.n_unique() < len(ids)):
        refuse_duplicates(first, table["id"])
    if len(model_tables) == 1:
        refuse_summary_row(first, table["id"])
    if TRUTH not in columns:
        return _payload(table.select("id", *described), None, [])

    written = factor(table[TRUTH], as_written)
    spell = Vocabulary([], exact_labels).spell
    column = Factor(written.codes, [spell(text) for text in written.labels])
    classes = truth_classes(column, first.shown, trusted)
    truth = encode(column, Vocabulary(classes), {}).codes
    unlabelled = np.flatnonzero(truth == len(classes))
    if len(unlabelled):
        raise InputError(
            f"{first.shown} has no truth for {counted(len(unlabelled), 'sample')} "
            f"(ids {show_ids(table['id'].gather(unlabelled))}).",
            "Fill it in, or give --labels a file of only the samples that have one; other rows are then ignored.",
        )
    return _payload(
        table.select("id", *described), truth, classes, exact_labels, [] if exact_labels else merged_spellings(written)
    )


def _payload(
    table: pl.DataFrame, truth: Array | None, classes: list[str], exact_labels: bool = False, merged: Sequence[str] = ()
) -> Payload:
    dashed = has_dashes(table["id"])
    keys = id_keys(table["id"], dashed)
    for seed in count():  # the index proves its own hashes distinct, which fails once in 400,000 tries at 10M ids
        hashes = keys.hash(seed).to_numpy()
        rows = sort_order(hashes)
        hashes = take(hashes, rows)
        if not np.any(hashes[1:] == hashes[:-1]):
            break
    texts = {name: _digest_text(table[name]) for name in table.columns}
    labels = None if truth is None else digest_bytes([truth.astype("<i4")])
    test_set = digest(texts["id"], texts.get(FINGERPRINT), classes, labels)
    facts = {
        "size": len(table),
        "classes": classes,
        "columns": table.columns[1:],
        "seed": seed,
        "dashed": dashed,
        "checksum": checksum(hashes),
        "test_set": test_set,
        "digest": digest(test_set, texts, exact_labels),
        "exact_labels": exact_labels,
        "merged_spellings": list(merged),
    }
    places = np.empty_like(rows)  # of each sample's hash among the sorted ones
    places[rows] = np.arange(len(rows), dtype=rows.dtype)
    arrays = {"hashes": hashes, "places": places} | ({} if truth is None else {"truth": truth})
    return Payload(facts, arrays, table.iter_slices(BATCH), 65_536)


def _digest_text(column: pl.Series) -> str:
    pieces = (column.slice(start, BATCH).fill_null("").str.join("\0").item() for start in range(0, len(column), BATCH))
    return digest_bytes(f"{piece}\0".encode() for piece in pieces)
