"""The index step: the test set's ids in order, with their truth, weights and attributes. It merges the shards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted
from discordant.stats.arrays import Array, Floats, Ints, batches, count_keys, spans
from discordant.stats.caching import cached_property
from discordant.stats.streams import Stream, one_ahead
from discordant.tasks.align.cuts import Cuts
from discordant.tasks.align.ids import EXAMPLES, refuse_faults, refuse_summary_row, show_ids
from discordant.tasks.align.labels import Vocabulary
from discordant.tasks.align.shards import ROW_GROUP, Shard, ShardFacts, shard_of
from discordant.tasks.align.stored_ids import read_ids
from discordant.tasks.align.truth import Truth, TruthField
from discordant.tasks.align.values import read_values, set_arrays
from discordant.tasks.align.weights import Weighting, parse_weights
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest, digest_bytes
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.io.keys import key_of
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, TRUTH
from discordant.tasks.read.model_table import ModelTable


@dataclass(frozen=True)
class IndexSpec:
    """How the truth, the weights and the carried columns are read."""

    truths: Sequence[TruthField[Any]] = ()  # the first one names the test set
    weight: str | None = None
    exact_labels: bool = False
    carried: Sequence[str] = ()  # attributes that are shown beside samples, as each model has them
    grouping: Sequence[str] = ()  # those of them that slice or group too, and so should be the same for all models


@dataclass(frozen=True)
class IndexFacts:
    """What is known of the test set as a whole."""

    classes: list[str]
    columns: list[str]
    test_set: str
    digest: str  # of every column and array
    notes: list[str]
    weighting: Weighting | None
    named_tags: list[str]  # as a `Truth` has them


def pick_rows(read: Callable[[slice], pl.DataFrame], rows: Ints) -> pl.DataFrame:
    """Read columns of text for some `rows`, in the order given. Only the batches that have any are read."""
    rows, places = np.unique(rows, return_inverse=True)
    if not len(rows):
        return read(slice(0, 1)).clear()
    picked: list[pl.DataFrame] = []
    for wanted in np.split(rows, np.flatnonzero(np.diff(rows // (8 * ROW_GROUP))) + 1):
        batch = read(slice(int(wanted[0]), int(wanted[-1]) + 1))
        picked.append(batch[wanted - wanted[0]].select(pl.all() + ""))  # a copy lets the rest go
    return pl.concat(picked)[places]


class SampleTable:
    """The shards' tables as one. Row i is the sample with the i-th id in sorted order, in every array of the run."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self.shards = shards
        stops = list(accumulate(shard.facts.size for shard in shards))
        self.shard_rows = [slice(stop - shard.facts.size, stop) for shard, stop in zip(shards, stops, strict=True)]
        self.size = stops[-1]

    def spans(self) -> list[slice]:
        """Return the spans that cover the samples."""
        return spans(self.size)

    def scan(self, rows: slice) -> pl.LazyFrame:
        """Scan a run of samples, with all columns but the id."""
        return pl.concat(shard.table().slice(own.start, own.stop - own.start) for shard, own in self._within(rows))

    def frame(self, rows: slice, names: Sequence[str]) -> pl.DataFrame:
        """Read some columns for a run of samples. If the id is among them, it must be the first."""
        others = [name for name in names if name != "id"]
        columns = self.scan(rows).select(others).collect().get_columns() if others else []
        if "id" in names:
            columns.insert(0, pl.concat(read_ids(shard, own).column("id") for shard, own in self._within(rows)))
        return pl.DataFrame(columns)

    def _within(self, rows: slice) -> Iterator[tuple[Shard, slice]]:
        """Yield each shard that has some of a run of samples, and which of its own those are."""
        for shard, held in zip(self.shards, self.shard_rows, strict=True):
            start, stop = max(rows.start, held.start), min(rows.stop, held.stop)
            if start < stop:
                yield shard, slice(start - held.start, stop - held.start)

    @cached_property
    def schema(self) -> pl.Schema:
        """The names and types of the columns, apart from the id."""
        has_columns = any(shard.facts.columns for shard in self.shards)
        return self.scan(slice(0, 1)).collect_schema() if has_columns else pl.Schema()

    def read(self, column: pl.Expr, rows: slice) -> pl.Series:
        """Read one expression for a run of samples."""
        return self.scan(rows).select(column).collect().to_series()

    def column(self, name: str) -> Stream[pl.Series]:
        """Read a column, a span at a time."""
        return Stream.of(self.spans()).map(lambda rows: self.frame(rows, [name]).to_series())

    def pick(self, rows: Ints, names: Sequence[str]) -> pl.DataFrame:
        """Read some samples, in the order given."""
        return pick_rows(partial(self.frame, names=names), rows)

    def ids(self, rows: Ints) -> pl.Series:
        """Read some samples' ids, in the index's order."""
        return self.pick(np.sort(rows), ["id"])["id"]

    def show_ids(self, rows: Ints, total: int | None = None) -> str:
        """Return the first few of some samples' ids, for a message."""
        return show_ids(self.ids(rows[:EXAMPLES]), total or len(rows))


class Index(SampleTable):
    """The test set."""

    def __init__(self, entry: CacheEntry[IndexFacts], spec: IndexSpec, shards: Sequence[Shard], cuts: Cuts) -> None:
        super().__init__(shards)
        self.entry, self.spec, self.cuts = entry, spec, cuts
        self.classes = entry.facts.classes  # or tags; none where the truth has neither
        self.columns = entry.facts.columns  # attributes and fingerprint, by their names in a model table
        self.test_set = entry.facts.test_set  # a digest of the ids and the truth, the same in every release
        self.weighting = entry.facts.weighting
        self.notes = entry.facts.notes
        self.named_tags = entry.facts.named_tags
        self.has_tags = any(truth.has_sets for truth in spec.truths)

    @cached_property
    def cache_key(self) -> object:
        """Its content, so that a test set is the same whichever file it came from, in however many shards."""
        return key_of(self.entry.facts.digest, self.notes, self.spec, self.named_tags)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The truth's classes, and how labels are matched with them."""
        return Vocabulary(self.classes, self.spec.exact_labels)

    @cached_property
    def class_names(self) -> pl.Series:
        """The `classes`, as a column."""
        return pl.Series(self.classes, dtype=pl.String)

    def truth(self, rows: Ints | slice) -> Ints:
        """Return the codes of some samples' true labels."""
        return self.entry.array("true_label", rows)

    def truth_values(self, field: TruthField[Any], rows: Ints | slice) -> Any:
        """Return some samples' truth, as one `field` reads it."""
        return read_values(self.entry, field.name, rows)

    def members(self, rows: slice) -> tuple[Ints, Ints]:
        """Return the sample, counted from the first of `rows`, and the code of each true class or tag."""
        first = self.spec.truths[0]
        return first.members(self.truth_values(first, rows))

    def support(self) -> Ints:
        """Return the number of samples of each class or tag."""
        return self.entry.array("support")

    def restore_truth(self, rows: Ints | slice) -> pl.Series:
        """Return some samples' truth as a column that parses to the same values."""
        first = self.spec.truths[0]
        return first.restore(self.truth_values(first, rows), self.classes)

    def show_truth(self, rows: Ints) -> pl.Series:
        """Return some samples' truth as text."""
        column = self.restore_truth(rows)
        return column.list.join(", ") if column.dtype.is_nested() else column.cast(pl.String)

    def weights(self, rows: slice) -> Floats | None:
        """Return the weights of a run of samples, or None if there are no weights."""
        return self.entry.array("weights", rows) if self.weighting else None

    def table(self, rows: slice) -> pl.DataFrame:
        """Read the ids, and then the `columns`."""
        return self.frame(rows, ["id", *self.columns])


def merge_shards(
    cache: Cache, tables: Sequence[ModelTable], spec: IndexSpec, shards: Sequence[Shard], cuts: Cuts
) -> Index:
    """Return the index of the `shards` of some `tables`, and refuse faulty ids."""
    refuse_faults(tables, [shard.facts.faults for shard in shards], sum(shard.facts.size for shard in shards))
    if len(tables) == 1 and (words := [word for shard in shards for word in shard.facts.summary_words]):
        refuse_summary_row(tables[0], words, SampleTable(shards).column("id"))
    return Index(cache.run(Step(_index, shards, spec, tables[0].shown)), spec, shards, cuts)


def without_samples(cache: Cache, index: Index, dropped: Ints) -> Index:
    """Return the index without the `dropped` samples, within the step that calls this."""
    return merge_kept(cache, index, [cache.run(step) for step in steps_without(index, dropped)])


def steps_without(index: Index, dropped: Ints) -> list[Step[ShardFacts]]:
    """Return a step for each shard, which leaves out its part of the `dropped` samples."""
    return [
        Step(_shard_without, index, rows, dropped[(dropped >= rows.start) & (dropped < rows.stop)] - rows.start)
        for rows in index.shard_rows
    ]


def merge_kept(cache: Cache, index: Index, shards: Sequence[Shard]) -> Index:
    """Return the index of the results of `steps_without`."""
    step = Step(_index_of_kept, shards, index.spec, index.notes, index.named_tags)
    return Index(cache.run(step), index.spec, shards, index.cuts)


def _shard_without(index: Index, rows: slice, dropped: Ints) -> Payload[ShardFacts]:
    if rows.start == rows.stop:
        return shard_of([])
    table = index.table(rows)
    if index.spec.truths:
        table = table.with_columns(index.restore_truth(rows).alias(TRUTH)).cast({pl.selectors.enum(): pl.String})
    return shard_of([table[np.delete(np.arange(len(table)), dropped)]], is_sorted=True)


def _index_of_kept(shards: Sequence[Shard], spec: IndexSpec, notes: list[str], tags: list[str]) -> Payload[IndexFacts]:
    payload = _index(shards, spec, "the samples that all models have")
    return replace(payload, facts=replace(payload.facts, notes=notes, named_tags=tags))


def _index(shards: Sequence[Shard], spec: IndexSpec, place: str) -> Payload[IndexFacts]:
    samples, truths = SampleTable(shards), list[Truth[Any]]()
    names = ["id", *(name for name in samples.schema if name != TRUTH)]
    aside = ThreadPoolExecutor(1)  # no other step runs beside this one
    digests = aside.map(partial(_digest_text, samples), names)
    aside.shutdown(wait=False)
    for field in spec.truths:
        read = field.column(TRUTH, samples.schema[TRUTH])
        truths.append(field.parse(Stream.of(samples.spans()).map(partial(samples.read, read)), place))
    surveys = [_survey(field, truth, samples, place) for field, truth in zip(spec.truths, truths, strict=True)]
    arrays: dict[str, Array | Iterable[Array]] = {"support": surveys[0][1]} if truths else {}
    for field, truth in zip(spec.truths, truths, strict=True):
        arrays |= set_arrays(field.name, truth.values) if field.has_sets else {field.name: truth.values}
    weighting = None
    if spec.weight:
        column = samples.column(ATTRIBUTE + spec.weight)
        arrays["weights"], weighting = parse_weights(column, spec.weight, samples.show_ids)
    classes, truth_digests = list(truths[0].classes) if truths else [], [of_truth for of_truth, _ in surveys]
    texts = dict(zip(names, digests, strict=True))
    test_set = digest(texts["id"], texts.get(FINGERPRINT), classes, truth_digests[0] if truths else None)
    facts = IndexFacts(
        classes=classes,
        columns=list(texts)[1:],
        test_set=test_set,
        digest=digest(test_set, list(texts.items()), truth_digests),
        notes=[note for truth in truths for note in truth.notes],
        weighting=weighting,
        named_tags=[tag for truth in truths for tag in truth.named_tags],
    )
    return Payload(facts, arrays)


def _survey(field: TruthField[Any], truth: Truth[Any], samples: SampleTable, place: str) -> tuple[str, Ints]:
    """Return the truth's digest and each class's support, and refuse a sample without a truth."""
    support, lacking, examples = np.zeros(len(truth.classes), np.int64), 0, []

    def values() -> Iterable[Array]:
        nonlocal support, lacking
        for rows, part in zip(samples.spans(), truth.values, strict=True):
            empty = np.flatnonzero(field.is_empty(part, truth.classes)) + rows.start
            lacking += len(empty)
            examples.extend(empty[:EXAMPLES])
            if truth.classes and not len(empty):
                support += count_keys(field.members(part)[1], len(support))
            yield from field.digested(part, truth)

    of_values = digest_bytes(values())
    if lacking:
        raise InputError(
            f"{place} has no truth for {counted(lacking, 'sample')} "
            f"(ids {samples.show_ids(np.array(examples), lacking)}).",
            "Fill it in, or give --labels a file of only the samples that have one; other rows are then ignored.",
        )
    return of_values, support


def _digest_text(samples: SampleTable, name: str) -> str:
    """Return the digest of a column's texts, with a zero byte after each."""
    if name == "id":
        runs = ((shard, rows) for shard in samples.shards for rows in batches(shard.facts.size))
        return digest_bytes(read_ids(shard, rows, b"\0").content for shard, rows in runs)
    joined = (pl.col(name).fill_null("").str.join("\0") + "\0").cast(pl.Binary)
    return digest_bytes(one_ahead(samples.read(joined, rows).item() for rows in batches(samples.size)))
