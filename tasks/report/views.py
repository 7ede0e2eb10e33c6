"""A ranking's tables and record, arranged for the report's sections. The report is built from these alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import polars as pl

from discordant.configs.words import capital
from discordant.stats.gate import SEVERITY
from discordant.tasks.report.phrases import Units, level
from discordant.tasks.results.record import ComparisonRecord, MetricRecord, ScoresRecord

Row: TypeAlias = dict[str, Any]
RecordT = TypeVar("RecordT", bound=ComparisonRecord | ScoresRecord, covariant=True)


class Words(NamedTuple):
    """How a metric's order is put."""

    better: str
    worse: str
    best: str
    ahead: str
    behind: str


BY_MERIT = Words("better", "worse", "best", "ahead", "behind")
BY_SIZE = Words("higher", "lower", "highest", "higher", "lower")  # where nothing says which is better


@dataclass(frozen=True)
class MetricView:
    record: MetricRecord
    units: Units
    standings: list[Row]  # its leaderboard, best first
    pairs: pl.DataFrame

    @classmethod
    def of(cls, record: MetricRecord, leaderboard: pl.DataFrame, pairs: pl.DataFrame) -> "MetricView":
        standings = leaderboard.filter(metric=record.name).to_dicts()
        units = Units.fitting(record.percent, [(row["ci_low"], row["ci_high"]) for row in standings])
        return cls(record, units, standings, pairs.filter(metric=record.name))

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def title(self) -> str:
        return f"{self.record.title} (corrected)" if self.is_corrected else self.record.title

    @property
    def sign(self) -> int:
        return 1 if self.record.higher_is_better else -1

    @property
    def words(self) -> Words:
        return BY_MERIT if self.record.is_directed else BY_SIZE

    @property
    def column(self) -> str:
        """Its title at the head of a column. A score's name is the user's, and stays as it is."""
        return self.title if self.record.is_score else capital(self.title)

    @cached_property
    def is_corrected(self) -> bool:
        """Whether it is a judge's score that trusted ones correct."""
        return any(row.get("raw_estimate") is not None for row in self.standings)

    @cached_property
    def by_model(self) -> dict[str, Row]:
        return {row["model"]: row for row in self.standings}

    def value(self, model: str) -> str:
        return self.units.value(self.by_model[model]["estimate"] if model in self.by_model else None)

    def against(self, reference: str) -> dict[str, Row]:
        """Every tested model's pair with `reference`, turned so that the model is `a`."""
        rows = self.pairs.filter((pl.col("model_a") == reference) | (pl.col("model_b") == reference)).to_dicts()
        turned = [row if row["model_b"] == reference else swapped(row) for row in rows]
        return {row["model_a"]: row for row in turned}

    def gap(self, row: Row) -> str:
        return self.units.gap(row["difference"], row["ci_low"], row["ci_high"])

    def gap_range(self, row: Row) -> str:
        return self.units.gap_range(row["ci_low"], row["ci_high"])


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
    """A pair's row with `a` and `b` exchanged."""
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


class RankingView(Generic[RecordT]):
    """What `compare` and `scores` share: a leaderboard and pairs for each metric."""

    def __init__(self, tables: Mapping[str, pl.DataFrame], record: RecordT) -> None:
        self.tables, self.record = tables, record
        leaderboard = self._with_raw_estimates(tables["leaderboard"], None)
        self.metrics = [MetricView.of(metric, leaderboard, tables["pairs"]) for metric in record.metrics]
        self.first = self.metrics[0]
        self.models: list[str] = [row["model"] for row in self.first.standings]  # best first
        self.baselines = record.baselines
        self.confidence = level(1 - record.settings.alpha)
        self.interval = f"{self.confidence} interval"

    def metric(self, name: str) -> MetricView:
        return next(metric for metric in self.metrics if metric.name == name)

    @cached_property
    def benchmarks(self) -> dict[str, dict[str, MetricView]]:
        """In a suite, the metrics of each benchmark."""
        found = {}
        for benchmark in self.record.data.benchmarks if isinstance(self.record, ComparisonRecord) else []:
            standings = self.tables["benchmarks"].filter(benchmark=benchmark.name)
            standings = self._with_raw_estimates(standings, benchmark.name)
            pairs = self.tables["benchmark_pairs"].filter(benchmark=benchmark.name)
            found[benchmark.name] = {own.name: MetricView.of(own, standings, pairs) for own in benchmark.metrics}
        return found

    def _with_raw_estimates(self, standings: pl.DataFrame, benchmark: str | None) -> pl.DataFrame:
        """Adds a judge's own figures, where trusted scores correct them."""
        if "judge" not in self.tables:
            return standings
        raw = self.tables["judge"].filter(pl.col("benchmark").eq_missing(benchmark))
        keys = ["metric", "model"]
        return standings.join(raw.select(*keys, "raw_estimate"), on=keys, how="left", maintain_order="left")

    def heading(self, metric: MetricView) -> str:
        """Over a leaderboard's figures, which it tells from plain pooled ones."""
        words = [metric.column]
        if isinstance(self.record, ComparisonRecord):
            overall = any(metric is own for own in self.metrics)
            if overall and sum(benchmark.weight > 0 for benchmark in self.record.data.benchmarks) > 1:
                words.append("mean over benchmarks")
            elif self.record.settings.average_over:
                words.append("mean over tasks")
        return ", ".join(words)

    @property
    def tells_right_from_wrong(self) -> bool:
        """Whether single samples may be called fixed or broken, for which every score needs a direction."""
        return all(metric.record.is_directed for metric in self.metrics)

    def others(self, metric: MetricView) -> list[MetricView]:
        return [other for other in self.metrics if other is not metric]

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
        """The focus pairs' rows of a table of pairs, in the order of `focus`, turned so that the candidate is `a`."""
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

    @property
    def reference(self) -> str:
        """What the focus pairs hold each model against, in words."""
        references = {reference for _, reference in self.focus}
        return references.pop() if len(references) == 1 else "its baseline"

    @cached_property
    def essential(self) -> set[str]:
        """The models that no cut table or figure leaves out: the best candidate, the verdict's pair, the baseline."""
        candidates = dict(self.focus)
        best = next((model for model in self.models if model in candidates), None)
        return {model for pair in self.focus if pair[0] in (best, self.focus[0][0]) for model in pair}


ComparisonView: TypeAlias = RankingView[ComparisonRecord]
ScoresView: TypeAlias = RankingView[ScoresRecord]
AnyRanking: TypeAlias = RankingView[ComparisonRecord | ScoresRecord]
