"""Several attempts at each sample become one row: their mean scores, their number, and how many passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.words import counted
from discordant.stats.arrays import Floats
from discordant.stats.metrics.columns import ATTEMPTS, PASSES
from discordant.stats.streams import Stream
from discordant.tasks.align.ids import first_ids, refuse_empty_ids, show_ids
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import ATTEMPT, ID, SCORE
from discordant.tasks.read.derived import derived_part
from discordant.tasks.read.id_keys import KEY, with_keys
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import numbers_in
from discordant.tasks.results.record import AttemptNoise


@dataclass
class AttemptFacts:
    """The columns of the gathered table, and the number of attempts without a score."""

    roles: list[str]
    unscored: int
    # Over the samples with several attempts: their number, their attempts', and the variances of their mean scores.
    repeated: int = 0
    attempts: int = 0
    variances: dict[str, float] = field(default_factory=dict)


def attempt_noise(table: ModelTable) -> AttemptNoise | None:
    """Return how much a gathered table's attempts differ, or None if no sample of it had several."""
    facts = getattr(table.parts[0].data, "facts", None)
    if not (isinstance(facts, AttemptFacts) and facts.repeated):
        return None
    # To fewer digits than those that depend on the shards.
    variances = {
        name.removeprefix(SCORE): float(f"{total / facts.repeated:.6g}") for name, total in facts.variances.items()
    }
    return AttemptNoise(attempts=facts.attempts / facts.repeated, variances=variances)


def gather_attempts(
    cache: Cache, missing: str, count_passes: bool, table: ModelTable, shards: Sequence[ModelTable]
) -> tuple[ModelTable, int]:
    """Return a table with a row for each sample, and the number of attempts without a score."""
    entry = cache.run(Step(_attempts, table, shards, missing, count_passes))
    return replace(table, parts=(derived_part(table.parts[0], entry, entry.facts.roles),)), entry.facts.unscored


def _attempts(
    table: ModelTable, shards: Sequence[ModelTable], missing: str, count_passes: bool
) -> Payload[AttemptFacts]:
    if table.has_predictions or table.by_position:
        raise InputError(
            f"--attempt-column needs an id and a score for each attempt, which {table.shown} lacks.",
            "Grade each attempt as 0 or 1, and name that column with --score-column.",
        )
    refuse_empty_ids(table)
    _refuse_repeats(table, shards)

    def score(name: str) -> Stream[Floats]:
        column = Stream.of(shards).map(lambda shard: shard.collect(shard.scan(SCORE + name)).to_series())
        return numbers_in(column, f'the column "{name}" of {table.shown}')

    others = [role for role in table.columns if role != ATTEMPT and not role.startswith((ID, SCORE))]
    facts, scores = AttemptFacts([], 0), {SCORE + name: score(name) for name in table.scores}

    def batches() -> Iterator[pl.DataFrame]:
        for number, shard in enumerate(shards):
            rows = shard.collect(shard.scan("id", ATTEMPT, *others))
            rows = rows.with_columns(
                pl.Series(role, values[number], nan_to_null=True) for role, values in scores.items()
            )
            facts.unscored += rows.select(pl.any_horizontal(pl.col(*scores).is_null()).sum()).item()
            if missing == "wrong":
                rows = rows.with_columns(pl.col(*scores).fill_null(0))
            if count_passes and not rows[SCORE + table.scores[0]].drop_nulls().is_in([0.0, 1.0]).all():
                raise InputError(
                    f'pass@k needs attempts that pass or fail, but "{table.scores[0]}" in {table.shown} is not all 0 '
                    "and 1. The same goes for pass^k.",
                    "Name such a column first with --score-column.",
                )
            by_id = with_keys(rows).sort(KEY, ATTEMPT).group_by(KEY, maintain_order=True)
            # As lists, which are sorted below, since a grouped sum adds in an order that varies from run to run.
            lists = by_id.agg(*scores, pl.col("id", *others).first())
            _note_noise(facts, lists, list(scores))
            gathered = _by_sample(lists, list(scores), others, count_passes)
            facts.roles = gathered.columns
            yield gathered

    return Payload(facts, batches=batches())


def _refuse_repeats(table: ModelTable, shards: Sequence[ModelTable]) -> None:
    count, first = 0, []
    for shard in shards:
        rows = with_keys(shard.collect(shard.scan("id", ATTEMPT).select("id", ATTEMPT)))
        repeated = rows.filter(rows.select(KEY, ATTEMPT).is_duplicated()).group_by(KEY).agg(pl.min("id"))["id"]
        count += len(repeated)
        first += first_ids(repeated)
    if count:
        ids = show_ids(pl.Series(sorted(first)), count)
        raise InputError(
            f"{table.shown} has an attempt twice, for {counted(count, 'id')} ({ids}).",
            "Number each sample's attempts apart, or remove the repeats.",
        )


def _note_noise(facts: AttemptFacts, by_id: pl.DataFrame, scores: Sequence[str]) -> None:
    repeated = by_id.select(*scores).filter(pl.col(scores[0]).list.len() > 1)
    facts.repeated += len(repeated)
    facts.attempts += int(repeated[scores[0]].list.len().cast(pl.Int64).sum())
    for column in repeated:
        variances = float((column.list.var() / column.list.len()).sum())
        facts.variances[column.name] = facts.variances.get(column.name, 0) + variances


def _by_sample(by_id: pl.DataFrame, scores: Sequence[str], others: Sequence[str], count_passes: bool) -> pl.DataFrame:
    first = pl.col(scores[0]).list
    whole = {role: pl.col(role).list.drop_nulls().list.len() == first.len() for role in scores}  # else a gap
    counts = {SCORE + ATTEMPTS: first.len(), SCORE + PASSES: first.sum()} if count_passes else {}
    return by_id.select(
        pl.col("id").alias(ID + "0"),
        *others,
        *(pl.when(whole[role]).then(pl.col(role).list.sort().list.mean()).alias(role) for role in scores),
        *(pl.when(whole[scores[0]]).then(count).alias(role) for role, count in counts.items()),
    )
