"""A leaderboard and its pairs, by metric, with the pairs that the verdict is about."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import polars as pl

from discordant.stats.caching import cached_property
from discordant.stats.gate import SEVERITY
from discordant.tasks.results.record import ComparisonRecord, MetricRecord, ScoresRecord

Row: TypeAlias = dict[str, Any]
RecordT = TypeVar("RecordT", bound=ComparisonRecord | ScoresRecord, covariant=True)
EXCHANGED = (
    ("model_a", "model_b"),
    ("only_a_correct", "only_b_correct"),
    ("estimate_a", "estimate_b"),
    ("f1_a", "f1_b"),
    ("runs_a_ahead", "runs_b_ahead"),
)
NEGATED = (
    ("difference", "difference"),
    ("ci_low", "ci_high"),
    ("simultaneous_low", "simultaneous_high"),
    ("bootstrap_low", "bootstrap_high"),
)
INVERTED = (("odds_ratio", "odds_ratio"), ("odds_ratio_low", "odds_ratio_high"))


def swapped(row: Row) -> Row:
    """Return a pair's row with `a` and `b` exchanged."""
    turned = dict(row)
    for first, second in EXCHANGED:
        if first in row:
            turned[first], turned[second] = row[second], row[first]
    for columns, turn in ((NEGATED, _negated), (INVERTED, _inverted)):
        for low, high in columns:
            if low in row:
                turned[low], turned[high] = turn(row[high]), turn(row[low])
    return turned


def _negated(value: float | None) -> float | None:
    return None if value is None else -value


def _inverted(value: float | None) -> float | None:
    if value is None:
        return None
    return 1 / value if value else float("inf")


class MetricRanking:
    """One metric's rows of the leaderboard, best first, and of the pairs."""

    def __init__(self, record: MetricRecord, leaderboard: pl.DataFrame, pairs: pl.DataFrame) -> None:
        self.record = record
        self.standings: list[Row] = leaderboard.filter(metric=record.name).to_dicts()
        self.pairs = pairs.filter(metric=record.name)
        self.by_model = {row["model"]: row for row in self.standings}
        # Whether it is a judge's score that trusted ones correct.
        self.is_corrected = any(row.get("raw_estimate") is not None for row in self.standings)
        self.name, self.sign = record.name, 1 if record.higher_is_better else -1
        self.title = f"{record.title} (corrected)" if self.is_corrected else record.title
        self._against: dict[str, dict[str, Row]] = {}

    def against(self, reference: str) -> Mapping[str, Row]:
        """Return every tested model's pair with `reference`, turned so that the model is `a`."""
        if reference not in self._against:
            rows = self.pairs.filter((pl.col("model_a") == reference) | (pl.col("model_b") == reference)).to_dicts()
            turned = [row if row["model_b"] == reference else swapped(row) for row in rows]
            self._against[reference] = {row["model_a"]: row for row in turned}
        return self._against[reference]


class ModelRanking(Generic[RecordT]):
    """What `compare` and `scores` share: a leaderboard and pairs for each metric."""

    _metric_type = MetricRanking

    def __init__(self, tables: Mapping[str, pl.DataFrame], record: RecordT) -> None:
        self.tables, self.record = tables, record
        leaderboard = self._with_raw_estimates(tables["leaderboard"], None)
        self.metrics: Sequence[MetricRanking] = [
            self._metric_type(metric, leaderboard, tables["pairs"]) for metric in record.metrics
        ]
        self.first = self.metrics[0]
        self.models: list[str] = [row["model"] for row in self.first.standings]  # best first
        self.baselines = record.baselines

    def _with_raw_estimates(self, standings: pl.DataFrame, benchmark: str | None) -> pl.DataFrame:
        """Add a judge's own figures, where trusted scores correct them."""
        if "judge" not in self.tables:
            return standings
        raw = self.tables["judge"].filter(pl.col("benchmark").eq_missing(benchmark))
        keys = ["metric", "model"]
        return standings.join(raw.select(*keys, "raw_estimate"), on=keys, how="left", maintain_order="left")

    @cached_property
    def focus(self) -> list[tuple[str, str]]:
        """Each candidate and its reference. The first is the pair that the verdict is about.

        With a gate, the worst verdicts come first; without a baseline, the leader's nearest rival that it hasn't
        beaten. The others follow from the best down.
        """
        references = dict(self.record.focus)
        candidates = [model for model in self.models if model in references]
        if gate := self.record.gate:
            candidates.sort(key=lambda model: SEVERITY.index(gate.candidates.get(model, "pass")))
        elif candidates and not self.baselines:
            leader = references[candidates[0]]
            beaten = {model for model, row in self.first.against(leader).items() if row["winner"] == leader}
            rival = next((model for model in candidates if model not in beaten), candidates[0])
            candidates.sort(key=lambda model: model != rival)
        return [(model, references[model]) for model in candidates]

    def focus_rows(self, table: pl.DataFrame) -> list[Row]:
        """Return the focus pairs' rows of a table of pairs, in the order of `focus`, turned so that the candidate is
        `a`.
        """
        places = {pair: place for place, pair in enumerate(self.focus)}
        references = list({reference for _, reference in self.focus})
        near = table.filter(pl.col("model_a").is_in(references) | pl.col("model_b").is_in(references))
        rows = [row if (row["model_a"], row["model_b"]) in places else swapped(row) for row in near.to_dicts()]
        rows = [row for row in rows if (row["model_a"], row["model_b"]) in places]
        return sorted(rows, key=lambda row: places[row["model_a"], row["model_b"]])

    @cached_property
    def focus_pairs(self) -> list[Row]:
        """The focus pairs on the first metric."""
        return self.focus_rows(self.first.pairs)
