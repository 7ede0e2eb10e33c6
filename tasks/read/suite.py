"""A suite's tables: the benchmark becomes part of each id, and the benchmarks' own scores become one column."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed, nearest
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.answer_columns import score_readings
from discordant.tasks.read.column_search import Header
from discordant.tasks.read.columns import ATTRIBUTE, ID, SCORE
from discordant.tasks.read.derived import derived_table
from discordant.tasks.read.model_table import ModelTable, Part
from discordant.tasks.read.values import as_text, label_of, numbers


@dataclass(frozen=True)
class OwnScores:
    """One metric that each benchmark takes from a column of its own."""

    name: str = "score"
    columns: Mapping[str, str] = field(default_factory=dict)  # by benchmark
    shared: Sequence[str] = ()  # the other scores, which all benchmarks have


def benchmarks_in(column: str, table: ModelTable) -> list[str]:
    """Return the benchmarks in a column, as the table spells them. Refuse a row without one."""
    for part in table.parts:
        if ATTRIBUTE + column not in part.columns:
            raise InputError(
                f'{part.shown} has no column "{column}", which --benchmark names.{nearest(column, part.header)}',
                Header(part.header, part.shown).describe(),
            )
    frame = table.scan(ATTRIBUTE + column)
    counts = table.collect(frame.group_by(as_text(pl.first(), frame.collect_schema().dtypes()[0])).len())
    rows: dict[str | None, int] = dict(counts.iter_rows())
    if None in rows:
        raise InputError(
            f'{table.shown} has {counted(rows[None], "row")} without a benchmark in "{column}".',
            "Fill them in, or remove the rows that are not samples.",
        )
    return sorted(filter(None, rows))


def with_benchmark_in_id(table: ModelTable, column: str) -> ModelTable:
    """Make the benchmark the first part of each id, since benchmarks may number their samples alike."""

    def prefixed(part: Part) -> Part:
        place = part.columns[ATTRIBUTE + column]
        if place in [id_place for role, id_place in part.columns.items() if role.startswith(ID)]:
            return part
        return replace(part, columns={ID + "benchmark": place, **part.columns})

    return table if table.by_position else replace(table, parts=tuple(map(prefixed, table.parts)))


def choose_own_scores(entries: Sequence[str], tables: Sequence[ModelTable], benchmarks: Collection[str]) -> OwnScores:
    """Return each benchmark's score, from `--score-column`. A column's whole name is that, even with a "="."""
    held = {name for table in tables for name in table.scores}
    shared = [entry for entry in entries if entry in held]
    columns: dict[str, str] = {}
    for entry in entries:
        if entry not in shared:
            benchmark, column = _split(entry, held, benchmarks, tables[0].header)
            if columns.setdefault(benchmark, column) != column:
                raise InputError(f"--score-column gives {benchmark} two scores of its own.", "Keep one.")
    if not columns:
        return OwnScores()
    if rest := [name for name in benchmarks if name not in columns]:
        if not shared:
            raise InputError(
                f"--score-column names no score for {listed(rest)}.",
                "Add --score-column BENCHMARK=COLUMN for each, or a plain --score-column COLUMN for all of them.",
            )
        columns |= dict.fromkeys(rest, shared.pop(0))
    return OwnScores("own_score" if "score" in shared else "score", columns, shared)


def _split(entry: str, held: Collection[str], benchmarks: Collection[str], header: Iterable[str]) -> tuple[str, str]:
    readings = [(label_of(benchmark), column) for benchmark, column in score_readings(entry)]
    if not readings:
        raise InputError(f'no file has the column "{entry}", which --score-column names.{nearest(entry, header)}')
    of_benchmarks = [(benchmark, column) for benchmark, column in readings if benchmark in benchmarks]
    if not of_benchmarks:
        name = readings[0][0]
        raise InputError(
            f'there is no benchmark "{name}", which --score-column names.{nearest(name, benchmarks)}',
            f"The benchmarks are {listed(benchmarks, most=30)}.",
        )
    benchmark, column = max(of_benchmarks, key=lambda reading: reading[1] in held)
    if column not in held:
        raise InputError(f'no file has the column "{column}", which --score-column names.{nearest(column, header)}')
    return benchmark, column


def with_own_scores(
    cache: Cache, benchmark: str, scores: OwnScores, needed: Sequence[str], table: ModelTable
) -> ModelTable:
    """Join the benchmarks' scores into one column. `needed` are further columns to keep, such as a ratio's terms."""
    return derived_table(cache, table, Step(_own_scores, table, benchmark, scores, needed))


def _own_scores(table: ModelTable, benchmark: str, scores: OwnScores, needed: Sequence[str]) -> Payload[list[str]]:
    others = [role for role in table.columns if not role.startswith(SCORE)]
    shared = [SCORE + name for name in scores.shared] + [SCORE + name for name in needed if name in table.scores]
    by_benchmark = [SCORE + name for name in scores.columns.values()]
    rows = table.collect(table.scan(*dict.fromkeys([*others, *shared, *by_benchmark])))
    names = rows.select(as_text(pl.col(ATTRIBUTE + benchmark), rows.schema[ATTRIBUTE + benchmark])).to_series()
    column_of_row = names.replace_strict({name: scores.columns[label_of(name)] for name in names.unique()})
    values = pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
    for column in column_of_row.unique().sort():
        places = (column_of_row == column).arg_true()
        values.scatter(places, numbers(rows[SCORE + column].gather(places), f'the column "{column}" of {table.shown}'))
    joined = rows.select(*others, values.alias(SCORE + scores.name), *shared)
    return Payload(joined.columns, batches=[joined])
