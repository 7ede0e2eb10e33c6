"""Several attempts at each sample become one row: their mean scores, their number, and how many passed."""

from dataclasses import dataclass, replace

import polars as pl

from discordant.configs.errors import InputError, counted
from discordant.stats.metrics.columns import ATTEMPTS, PASSES
from discordant.tasks.align.ids import refuse_empty_ids, show_ids
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.columns import ATTEMPT, ID, SCORE
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.read.values import numbers


@dataclass(frozen=True)
class AttemptFacts:
    roles: list[str]
    unscored: int


def gather_attempts(cache: Cache, missing: str, count_passes: bool, table: ModelTable) -> tuple[ModelTable, int]:
    """A table with a row for each sample, and the number of attempts without a score."""
    entry = cache.run(Step(_attempts, table, missing, count_passes))
    places = {role: place for place, role in enumerate(entry.facts.roles)}
    part = replace(table.parts[0], content=entry.cache_key, data=entry, columns=places, series=None)
    return replace(table, parts=(part,)), entry.facts.unscored


def _attempts(table: ModelTable, missing: str, count_passes: bool) -> Payload[AttemptFacts]:
    if table.has_predictions or table.by_position:
        raise InputError(
            f"--attempt-column needs an id and a score for each attempt, which {table.shown} lacks.",
            "Grade each attempt as 0 or 1, and name that column with --score-column.",
        )
    others = [role for role in table.columns if role != ATTEMPT and not role.startswith((ID, SCORE))]
    scores = [SCORE + name for name in table.scores]
    rows = table.collect(table.scan("id", ATTEMPT, *scores, *others))
    refuse_empty_ids(table, rows["id"])
    repeated = rows["id"].filter(rows.select("id", ATTEMPT).is_duplicated()).unique().sort()
    if len(repeated):
        raise InputError(
            f"{table.shown} has an attempt twice, for {counted(len(repeated), 'id')} ({show_ids(repeated)}).",
            "Number each sample's attempts apart, or remove the repeats.",
        )
    for name, role in zip(table.scores, scores, strict=True):
        values = numbers(rows[role], f'the column "{name}" of {table.shown}')
        rows = rows.with_columns(pl.Series(role, values, nan_to_null=True))
    unscored = rows.select(pl.any_horizontal(pl.col(scores).is_null()).sum()).item()
    if missing == "wrong":
        rows = rows.with_columns(pl.col(scores).fill_null(0))
    if count_passes and not rows[scores[0]].drop_nulls().is_in([0.0, 1.0]).all():
        raise InputError(
            f'pass@k needs attempts that pass or fail, but "{table.scores[0]}" in {table.shown} is not all 0 and 1.',
            "Name such a column first with --score-column.",
        )
    # As sorted lists, since a grouped sum adds in an order that varies from run to run.
    by_id = rows.sort("id", ATTEMPT).group_by("id", maintain_order=True).agg(*scores, pl.col(others).first())
    first = pl.col(scores[0]).list
    whole = {role: pl.col(role).list.drop_nulls().list.len() == first.len() for role in scores}  # else a gap
    counts = {SCORE + ATTEMPTS: first.len(), SCORE + PASSES: first.sum()} if count_passes else {}
    gathered = by_id.select(
        pl.col("id").alias(ID + "0"),
        *others,
        *(pl.when(whole[role]).then(pl.col(role).list.sort().list.mean()).alias(role) for role in scores),
        *(pl.when(whole[scores[0]]).then(count).alias(role) for role, count in counts.items()),
    )
    return Payload(AttemptFacts(gathered.columns, unscored), batches=[gathered])
