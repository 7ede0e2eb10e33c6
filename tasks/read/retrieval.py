"""Ranked documents and their judgements become a score for each query and metric."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.configs.errors import InputError, SetupError
from discordant.configs.reading import ReadOptions
from discordant.configs.settings import refuse_if_set
from discordant.configs.words import clipped, flag
from discordant.stats.retrieval import NAME, USUAL, Hits, places, query_scores
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.digests import digest
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.read.applicable import OF_CLASSES
from discordant.tasks.read.column_search import Header, MissingColumnError, first_rows
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, PREDICTION, SCORE, SPARE, TRUTH, Layout
from discordant.tasks.read.derived import SAMPLE, derived_table, number_samples, one_row_each
from discordant.tasks.read.id_columns import sample_layout
from discordant.tasks.read.id_keys import KEY, id_keys
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.predictions import PredictionsRequest
from discordant.tasks.read.sources.registry import reader_of
from discordant.tasks.read.sources.tool_logs import ToolLogs
from discordant.tasks.read.sources.trec import TrecFiles, TrecRuns
from discordant.tasks.read.table import FormatOptions, Source, Table
from discordant.tasks.read.values import as_text, numbers

_QUERIES = ("query_id", "qid", "q_id", "topic_id", "question_id", "id", "query", "topic", "user_id")
_DOCUMENTS = ("doc_id", "docid", "docno", "document_id", "corpus_id", "passage_id", "pid", "item_id", "doc")
_GRADES = ("relevance", "rel", "grade", "label", "score")
# Roles. The documents are the `PREDICTION` of a run, and the `TRUTH` of the judgements.
LIST, VALUE, RANK, PAIR = "list", "value", "rank", "pair"
_PAIR_HASH = pl.col("doc").hash() + pl.col(SAMPLE).cast(pl.UInt64)  # only narrows a search: the ids decide


def retrieval_metrics(
    asked: Sequence[str],
    own: Collection[str],
    sources: Sequence[Source | FrameSource],
    labels: Source | FrameSource | None,
) -> list[str]:
    """Return the metrics of ranked lists, or none if the input is of another kind. `own` are the user's names."""
    readers = [reader_of(source) for source in (*sources, labels) if isinstance(source, Source)]
    named = [name for name in asked if NAME.fullmatch(name) and name not in own]
    if not any(isinstance(reader, TrecFiles) for reader in readers) and (
        not named or any(isinstance(reader, ToolLogs) for reader in readers)
    ):
        return []
    if others := [name for name in asked if not NAME.fullmatch(name)]:
        raise SetupError(
            f'"{others[0]}" is no metric of ranked lists.',
            "Choose from ndcg, mrr and map, each with @K or without, recall@K and precision@K.",
        )
    if labels is None:
        raise SetupError(
            "ranked lists are scored by judgements of which documents are relevant, and none were given.",
            "Give them with --labels. If each query's score is in a column already, name that with --score-column.",
        )
    if isinstance(labels, Source) and isinstance(reader_of(labels), TrecRuns):
        raise SetupError(f"{labels.shown} is a TREC run, but --labels takes the judgements.", "Give the qrels there.")
    return list(asked or USUAL)


@dataclass(frozen=True)
class RetrievalRequest(PredictionsRequest):
    """A request for a row for each query and document, or for each query with a list."""

    def read_options(self) -> FormatOptions:
        """Return the options for its reader, which knows the header by the query's column."""
        if self.reading.id_column or not self.reading.header:
            return super().read_options()
        return FormatOptions({"id": _QUERIES}, self.reading)

    def layout(self, table: Table, shown: str) -> Layout:
        """Return where the table has its queries, its documents, and their order or their grades."""
        reading, header = self.reading, Header(table.columns, shown, table)
        unfit = ["align", "attempt_column", "gold_column", "winner_column", *OF_CLASSES]
        refuse_if_set(reading, unfit, "the input is ranked lists")
        layout = sample_layout(header, self, _QUERIES, "query")
        role, setting = (TRUTH, "label_column") if self.is_labels else (PREDICTION, "prediction_column")
        if not self.is_labels:
            layout.model, layout.factors = header.find_model(reading.model_column)
            layout.run = header.require(reading.run_column, "run_column") if reading.run_column else None
        named = header.require(name, setting) if (name := getattr(reading, setting)) else None
        lists = _list_columns(table, [named] if named is not None else _spare(header, layout))
        usual = [header.keys.index(name) for name in _DOCUMENTS if name in header.keys]
        documents = [named] if named is not None and (lists or not self.is_labels) else usual[:1] or lists
        if len(documents) != 1:
            raise MissingColumnError(
                f"{shown} has no column that is plainly the documents. {header.describe()}",
                f"Call it doc_id, or name a column of lists with {flag(setting)}.",
            )
        layout.shared[role] = documents[0]
        if documents[0] in lists:
            layout.shared[LIST] = documents[0]
        elif self.is_labels:
            grades = [named] if named is not None else [header.find(name) for name in _GRADES]
            if (grade := next((place for place in grades if place is not None), None)) is not None:
                layout.shared[VALUE] = grade
            elif _spare(header, layout):
                raise MissingColumnError(
                    f"{shown} has no column that is plainly the relevance. {header.describe()}",
                    "Name it with --label-column.",
                )
        else:
            layout.shared |= _order(header, reading)
        return layout


def _spare(header: Header, layout: Layout) -> list[int]:
    return [place for place, name in enumerate(header.columns) if name and place not in layout.shared.values()]


def _list_columns(table: Table, candidates: Sequence[int]) -> list[int]:
    starts = (column.drop_nulls() for column in first_rows(table, candidates))
    return [at for at, cells in zip(candidates, starts, strict=True) if len(cells) and cells.str.starts_with("[").all()]


def _order(header: Header, reading: ReadOptions) -> dict[str, int]:
    if (score := header.role(next(iter(reading.score_column), None), "score_column")) is not None:
        if reading.score_column[1:] or re.search(r"(^|_)(dist|distance|pos|position)$|._rank$", header.keys[score]):
            raise SetupError(
                f"--score-column doesn't say how to order the documents of {header.shown}.",
                "Leave it out, and call that column rank if the lowest comes first, or score if the highest does.",
            )
        return {RANK if header.keys[score] == "rank" else VALUE: score}
    if (rank := header.find("rank")) is not None:
        return {RANK: rank}
    raise MissingColumnError(
        f"{header.shown} has no score or rank to order its documents by. {header.describe()}",
        "Name a score that is higher for the first documents with --score-column.",
    )


@dataclass(frozen=True)
class Judgements:
    """The judged queries, which are the test set, and their relevant documents."""

    labels: ModelTable
    relevant: CacheEntry[None]


def read_judgements(cache: Cache, fixed: Sequence[str], table: ModelTable) -> Judgements:
    """Return the judgements by query. `fixed` are the columns that must have one value for each."""
    labels = derived_table(cache, table, Step(_judged_queries, table, fixed))
    return Judgements(labels, cache.run(Step(_relevant_documents, table)))


def score_run(
    cache: Cache, metrics: Sequence[str], fixed: Sequence[str], judgements: Judgements, table: ModelTable
) -> ModelTable:
    """Return a table with a row for each of a run's queries, and a score for each metric."""
    return derived_table(cache, table, Step(_scores, table, judgements.labels, judgements.relevant, metrics, fixed))


def _documents(table: ModelTable, role: str) -> pl.DataFrame:
    """Return a row for each query and document, with a `VALUE` that is higher for a better one.

    A query with an empty list keeps a row, without a document.
    """
    others = [name for name in table.columns if name.startswith((ATTRIBUTE, SPARE)) or name in (VALUE, RANK)]
    rows = table.collect(table.scan("id", role, *others))
    rows = number_samples(rows.with_columns(doc=as_text(pl.col(role), rows.schema[role])).drop(role), table.shown)
    if LIST in table.columns:
        if len(twice := rows.filter(pl.col(SAMPLE).is_duplicated())):
            raise InputError(f"{table.shown} has two lists for the query {twice['id'][0]}.", "Keep one.")
        rows = rows.drop_nulls("doc").with_columns(_lists(rows["doc"].drop_nulls(), table.shown))
        rows = rows.with_columns(pl.when(pl.col("doc").list.len() > 0).then("doc").otherwise([None])).explode("doc")
        order = 1.0 if role == TRUTH else -pl.int_range(pl.len()).cast(pl.Float64)
        rows = rows.with_columns(**{VALUE: order})
    else:
        column = RANK if RANK in rows else VALUE
        values = numbers(rows[column], f"the {column}s of {table.shown}") if column in rows else np.ones(len(rows))
        rows = rows.with_columns(pl.Series(VALUE, -values if column == RANK else values, nan_to_null=True))
        if len(blank := rows.filter(pl.col("doc").is_null() | pl.col(VALUE).is_null())):
            raise InputError(
                f"{table.shown} has a row without a document, or without its number, for the query {blank['id'][0]}.",
                "Fill it in, or remove it.",
            )
    rows = rows.with_columns(_PAIR_HASH.alias(PAIR))
    if rows[PAIR].n_unique() < len(rows) and len(twice := rows.filter(pl.struct(SAMPLE, "doc").is_duplicated())):
        raise InputError(
            f'{table.shown} has the document "{clipped(str(twice["doc"][0]))}" twice for the query {twice["id"][0]}.',
            "Keep one of each. If the rows are of several systems, name their column with --model-column.",
        )
    return rows


def _lists(cells: pl.Series, shown: str) -> pl.Series:
    """Split lists of ids, as JSON, Python and NumPy spell them."""
    if len(odd := cells.filter(~cells.str.contains(r"(?s)^\[\s*([^\s{\[(].*)?\]$"))):
        raise InputError(
            f"{shown} has {clipped(odd[0])} in place of a list of documents' ids.",
            'Write a list as ["a", "b"], or give a row for each query and document.',
        )
    items = cells.str.slice(1).str.head(-1).str.extract_all(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,]+""")
    item = pl.element()
    decoded = pl.when(item.str.starts_with('"')).then(item).str.json_path_match("$").str.strip_chars()
    return items.list.eval(pl.coalesce(decoded, item.str.strip_chars("'").str.replace(r"^(\d+)\.0$", "${1}")))


def _judged_queries(table: ModelTable, fixed: Sequence[str]) -> Payload[list[str]]:
    rows = _documents(table, TRUTH)
    queries = one_row_each(rows, fixed, table.shown)
    relevant = rows.filter(pl.col(VALUE) > 0).drop_nulls("doc").sort(SAMPLE, "doc").group_by(SAMPLE).agg("doc", VALUE)
    # By this digest a night knows that its judgements are not those of an earlier one.
    digests = {sample: digest(documents, grades) for sample, documents, grades in relevant.iter_rows()}
    if not digests:
        raise InputError(f"{table.shown} has no relevant document.", "A relevant one has a grade above 0.")
    fingerprint = pl.col(SAMPLE).replace_strict(digests, default="none")
    queries = queries.with_columns(**{FINGERPRINT: fingerprint, TRUTH: fingerprint}).drop(SAMPLE)
    return Payload(queries.columns, batches=[queries])


def _relevant_documents(table: ModelTable) -> Payload[None]:
    rows = _documents(table, TRUTH).filter(pl.col(VALUE) > 0).drop_nulls("doc")
    return Payload(None, batches=[rows.select(id_keys(rows["id"]).alias(KEY), "doc", grade=VALUE)])


def _scores(
    table: ModelTable, labels: ModelTable, relevant: CacheEntry[None], metrics: Sequence[str], fixed: Sequence[str]
) -> Payload[list[str]]:
    rows = _documents(table, PREDICTION)
    queries = one_row_each(rows, fixed, table.shown)
    queries = queries.with_columns(id_keys(queries["id"]).alias(KEY))
    ideal = relevant.table().collect().join(queries.select(KEY, SAMPLE), on=KEY).drop(KEY)
    ideal = ideal.sort(SAMPLE, "grade", descending=[False, True])
    ranked = _ranked(rows.select(SAMPLE, "doc", VALUE, PAIR), len(queries))
    likely = pl.col(PAIR).is_in(ideal.select(_PAIR_HASH).to_series().implode())  # quicker than joining all
    found = ranked.filter(likely).join(ideal, on=[SAMPLE, "doc"]).sort(SAMPLE, RANK)
    best = Hits(ideal[SAMPLE].to_numpy(), places(ideal[SAMPLE].to_numpy()), ideal["grade"].to_numpy())
    hits = Hits(*(found[name].to_numpy() for name in (SAMPLE, RANK, "grade")))
    scores = [pl.Series(SCORE + name, query_scores(name, hits, best, len(queries))) for name in metrics]
    judged = labels.collect(labels.scan("id", FINGERPRINT))
    judged = judged.select(id_keys(judged["id"]).alias(KEY), FINGERPRINT)
    queries = queries.with_columns(scores).join(judged, on=KEY, how="left", maintain_order="left").drop(KEY, SAMPLE)
    return Payload(queries.columns, batches=[queries])


def _ranked(rows: pl.DataFrame, queries: int) -> pl.DataFrame:
    """Add each document's rank. Most runs are in order already, so only what isn't gets sorted."""
    same_query, step = pl.col(SAMPLE).diff().eq_missing(0), pl.col(VALUE).diff()
    if rows.select(((~same_query).sum() > queries) | (same_query & (step > 0)).any()).item():
        rows = rows.sort(SAMPLE, VALUE, descending=[False, True])
    ranks = places(rows[SAMPLE].to_numpy())
    follows = same_query & step.eq_missing(0)
    ties = rows.with_row_index().with_columns(tie=(~follows).cum_sum()).filter(follows | follows.shift(-1))
    # trec_eval puts tied documents in falling order of their ids' bytes.
    ranks[ties.sort("tie", "doc", descending=[False, True])["index"].to_numpy()] = ranks[ties["index"].to_numpy()]
    return rows.with_columns(pl.Series(RANK, ranks))


def without_hits(tables: Sequence[ModelTable]) -> list[str]:
    """Warn of runs that score 0 throughout, as they do if they spell the documents' ids in another way."""
    return [
        f"{table.shown} scores 0 on every query. Does it spell the documents' ids as the judgements do?"
        for table in tables
        if not any(table.collect(table.scan(*(SCORE + name for name in table.scores)).max()).row(0))
    ]
