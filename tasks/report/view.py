"""A comparison's tables and `run.json`, arranged for the report's sections. The report is built from these alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from discordant.tasks.report.phrases import Units, level
from discordant.tasks.results.record import Record

Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class MetricView:
    name: str
    title: str
    sign: int
    units: Units
    facts: Row
    standings: list[Row]  # its leaderboard, best first
    pairs: pl.DataFrame

    def against(self, reference: str) -> dict[str, Row]:
        """Every tested model's pair with `reference`, turned so that the model is `a`."""
        rows = self.pairs.filter((pl.col("model_a") == reference) | (pl.col("model_b") == reference)).iter_rows(
            named=True
        )
        turned = [row if row["model_b"] == reference else swapped(row) for row in rows]
        return {row["model_a"]: row for row in turned}

    def gap(self, row: Row) -> str:
        return self.units.gap(row["difference"], row["ci_low"], row["ci_high"])

    def gap_range(self, row: Row) -> str:
        return self.units.gap_range(row["ci_low"], row["ci_high"])

    @property
    def column(self) -> str:
        """Its title at the head of a column. A score's name is the user's, and stays as it is."""
        return (
            self.title
            if self.title == self.name and self.name not in ("accuracy", "kappa", "cost")
            else self.title[0].upper() + self.title[1:]
        )


def swapped(row: Row) -> Row:
    """A pair's row with `a` and `b` exchanged."""
    turned = dict(row)
    for first, second in (
        ("model_a", "model_b"),
        ("only_a_correct", "only_b_correct"),
        ("estimate_a", "estimate_b"),
        ("f1_a", "f1_b"),
        ("runs_a_ahead", "runs_b_ahead"),
    ):
        if first in row:
            turned[first], turned[second] = row[second], row[first]
    for name, source in (("difference", "difference"), ("ci_low", "ci_high"), ("ci_high", "ci_low")):
        if name in row:
            turned[name] = None if row[source] is None else -row[source]
    for name, source in (
        ("odds_ratio", "odds_ratio"),
        ("odds_ratio_low", "odds_ratio_high"),
        ("odds_ratio_high", "odds_ratio_low"),
    ):
        if name in row:
            turned[name] = None if row[source] is None else 1 / row[source] if row[source] else float("inf")
    return turned


class View:
    def __init__(self, tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any] | Record) -> None:
        run = run.as_dict() if isinstance(run, Record) else run
        self.tables, self.run = tables, run
        self.settings: Row = run["settings"]
        self.data: Row = run["data"]
        self.metrics = [self._metric(facts) for facts in run["metrics"]]
        self.first = self.metrics[0]
        self.models = [row["model"] for row in self.first.standings]  # best first
        self.baselines: dict[str, str] = run["baselines"]
        self.interval = f"{level(1 - self.settings['alpha'])} interval"

    def _metric(self, facts: Row) -> MetricView:
        own = pl.col("metric") == facts["name"]
        standings = self.tables["leaderboard"].filter(own).to_dicts()
        widths = sorted(row["ci_high"] - row["ci_low"] for row in standings if row["ci_low"] is not None)
        units = Units(facts["percent"], widths[len(widths) // 2] if widths else None)
        sign = 1 if facts["higher_is_better"] else -1
        return MetricView(
            facts["name"], facts["title"], sign, units, facts, standings, self.tables["pairs"].filter(own)
        )

    def metric(self, name: str) -> MetricView:
        return next(metric for metric in self.metrics if metric.name == name)

    @cached_property
    def focus(self) -> list[tuple[str, str]]:
        """Each candidate and its reference: those that failed the gate first, then from the best down."""
        references = dict(self.run["focus"])
        failed = {
            model for model, verdict in (self.run.get("gate") or {}).get("candidates", {}).items() if verdict == "fail"
        }
        order = sorted((model for model in self.models if model in references), key=lambda model: model not in failed)
        return [(model, references[model]) for model in order]

    def focus_rows(self, table: pl.DataFrame) -> list[Row]:
        """The focus pairs' rows of a table of pairs, in the order of `focus`, turned so that the candidate is `a`."""
        places = {pair: place for place, pair in enumerate(self.focus)}
        references = list({reference for _, reference in self.focus})
        near = table.filter(pl.col("model_a").is_in(references) | pl.col("model_b").is_in(references))
        rows = [
            row if (row["model_a"], row["model_b"]) in places else swapped(row) for row in near.iter_rows(named=True)
        ]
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
