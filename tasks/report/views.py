"""A ranking's tables and record, arranged for the report's sections. The report is built from these alone."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from discordant.configs.words import capital, level
from discordant.stats.caching import cached_property
from discordant.tasks.report.document import Limit, Numeric, places_of
from discordant.tasks.report.phrases import Units
from discordant.tasks.results.ranking import MetricRanking, ModelRanking, RecordT, Row
from discordant.tasks.results.record import ComparisonRecord, ScoresRecord


class Words(NamedTuple):
    """How a metric's order is put."""

    better: str
    worse: str
    best: str
    ahead: str
    behind: str


BY_MERIT = Words("better", "worse", "best", "ahead", "behind")
BY_SIZE = Words("higher", "lower", "highest", "higher", "lower")  # where nothing says which is better


class MetricView(MetricRanking):
    """One metric's ranking, with the way to write its figures."""

    @cached_property
    def units(self) -> Units:
        return Units.fitting(self.record.percent, [(row["ci_low"], row["ci_high"]) for row in self.standings])

    @property
    def words(self) -> Words:
        return BY_MERIT if self.record.is_directed else BY_SIZE

    @property
    def column(self) -> str:
        """Its title at the head of a column. A score's name is the user's, and stays as it is."""
        return self.title if self.record.is_score else capital(self.title)

    def header(self, title: str = "") -> Numeric:
        """Return the head of a column of its figures."""
        head = Numeric(title or self.column)
        head.sign = self.sign
        return head

    def value(self, model: str) -> str:
        """Write a model's estimate."""
        return self.units.value(self.by_model[model]["estimate"] if model in self.by_model else None)

    def gap(self, row: Row) -> str:
        """Write a pair's difference."""
        return self.units.gap(row["difference"], row["ci_low"], row["ci_high"])


class RankingView(ModelRanking[RecordT]):
    """A ranking, with the words that the report's sections share."""

    _metric_type = MetricView
    metrics: Sequence[MetricView]
    first: MetricView

    @property
    def confidence(self) -> str:
        return level(1 - self.record.settings.alpha)

    @property
    def interval(self) -> str:
        return f"{self.confidence} interval"

    @property
    def p_title(self) -> str:
        """The title of a column of p-values."""
        return "p" if self.first.record.adjustment == "none" else "Adjusted p"

    def rows(self, table: str, **values: Any) -> list[Row]:
        """Return the rows of a table that have these values; none if the run has no such table."""
        return self.tables[table].filter(True, **values).to_dicts() if table in self.tables else []

    def scope(self, metric: MetricView | None = None, benchmark: str = "") -> str:
        """Say which metric and benchmark a section is about."""
        where = benchmark or ("all benchmarks together" if self.benchmarks else "")
        return " on ".join(filter(None, [metric.column, where])) if metric else capital(where)

    def limit(self, models: Iterable[str], most: int, table: str, which: str = "") -> Limit:
        """Return the limit for rows of `models`, which keeps the verdict's models. By default the best come first."""
        return Limit(most, which or self.first.words.best, "models", table, places_of(self.essential, models))

    def on(self, metric: MetricView, benchmark: str = "", pair: tuple[str, str] | None = None) -> Self:
        """Return the view in which `metric` is the first, and `pair` the only focus pair.

        Without a pair or a baseline, models are held against that metric's leader, if they were tested against it.
        """
        view = copy.copy(self)
        view.first, view.models = metric, list(metric.by_model)
        references = dict(self.focus)
        if benchmark:
            view.metrics = list(self.benchmarks[benchmark].values())
        if not self.baselines and (benchmark or self.record.settings.pairs == "all"):
            references = dict.fromkeys(view.models[1:], view.models[0])
        view.focus = [pair] if pair else [(model, references[model]) for model in view.models if model in references]
        for cached in ("focus_pairs", "essential"):
            vars(view).pop(cached, None)
        return view

    @cached_property
    def benchmarks(self) -> dict[str, dict[str, MetricView]]:
        """In a suite, the metrics of each benchmark."""
        found = {}
        for benchmark in self.record.data.benchmarks if isinstance(self.record, ComparisonRecord) else []:
            standings = self.tables["benchmarks"].filter(benchmark=benchmark.name)
            standings = self._with_raw_estimates(standings, benchmark.name)
            pairs = self.tables["benchmark_pairs"].filter(benchmark=benchmark.name)
            found[benchmark.name] = {metric.name: MetricView(metric, standings, pairs) for metric in benchmark.metrics}
        return found

    def heading(self, metric: MetricView) -> str:
        """Return the title over a leaderboard's figures, which tells them from plain pooled ones."""
        words = [metric.column]
        if isinstance(self.record, ComparisonRecord):
            if metric in self.metrics and sum(benchmark.weight > 0 for benchmark in self.record.data.benchmarks) > 1:
                words.append("mean over benchmarks")
            elif self.record.settings.average_over:
                words.append("mean over tasks")
        return ", ".join(words)

    @property
    def tells_right_from_wrong(self) -> bool:
        """Whether single samples may be called fixed or broken, for which every score needs a direction."""
        return all(metric.record.is_directed for metric in self.metrics)

    def others(self, metric: MetricView) -> list[MetricView]:
        """Return the other metrics, of the same benchmark if it is one's."""
        groups = [self.metrics, *(metrics.values() for metrics in self.benchmarks.values())]
        return [other for other in next(group for group in groups if metric in group) if other is not metric]

    def mean_ranks(self, metric: MetricView) -> dict[str, float]:
        """Return each model's mean rank, if they are compared over data sets."""
        return {row["model"]: row["mean_rank"] for row in self.rows("mean_ranks", metric=metric.name)}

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
