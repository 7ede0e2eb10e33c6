"""From the user's words to metrics. A name is a score's, a ratio's, a user's own metric's, or else a built-in one's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from discordant.configs.compare import ScoringOptions
from discordant.configs.errors import InputError, checking_setup
from discordant.configs.fields import FIRST_METRIC
from discordant.configs.words import listed, nearest
from discordant.stats.arrays import Ints
from discordant.stats.metrics import custom
from discordant.stats.metrics.base import BaseMetric, ColumnRange, Kind, MetricError
from discordant.stats.metrics.columns import ATTEMPTS, PASSES, ratio_metric, score_metric
from discordant.stats.metrics.quantiles import Quantile, quantile_metric
from discordant.stats.metrics.registry import find_metric, metric_names
from discordant.tasks.align.direction import check_directions, direction_of, has_scale
from discordant.tasks.align.fields.choose import Holdings
from discordant.tasks.align.judge import with_correction
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.align.user_metrics import import_metric, is_reference
from discordant.tasks.read.columns import SCORE
from discordant.tasks.read.table import column_key

DEFAULTS = {
    Kind.LABEL: ["accuracy", "macro_f1"],
    Kind.TAGS: ["micro_f1", "macro_f1", "accuracy"],
    Kind.RANKING: ["roc_auc", "average_precision"],  # of tags
    Kind.PROBABILITIES: ["roc_auc", "log_loss"],
}
BY_PROBABILITY = {Kind.RANKING, Kind.PROBABILITIES}
OTHER_NAMES = {"auc": "roc_auc", "auroc": "roc_auc", "pr_auc": "average_precision", "auprc": "average_precision"}


@contextmanager
def metric_errors_explained() -> Iterator[None]:
    """Turn an error in a user's own metric into an error of input."""
    try:
        yield
    except MetricError as error:
        raise InputError(*error.args) from None


@dataclass(frozen=True)
class MetricChoice:
    """The metrics as far as they are known before any file is read, which says what to look for there."""

    options: ScoringOptions
    custom_metrics: Mapping[str, BaseMetric]  # the user's, by what `--metric` calls them
    has_costs: bool

    @classmethod
    @checking_setup()
    def of(cls, options: ScoringOptions, objects: Sequence[custom.Metric], has_costs: bool) -> "MetricChoice":
        """Import the user's own metrics. `objects` are those given in Python."""
        defined = {metric.name: metric for metric in objects}
        defined |= {name: import_metric(name, options) for name in options.metric if is_reference(name, options)}
        return cls(options, {name: custom.custom_metric(metric) for name, metric in defined.items()}, has_costs)

    @property
    def kinds(self) -> set[Kind]:
        """The kinds of prediction that the named metrics read."""
        return {metric.needs.prediction for metric in self._named() if metric.needs.prediction}

    @property
    def reads_predictions(self) -> bool:
        """True if a named metric reads predicted labels, tags or numbers."""
        return bool(self.kinds - BY_PROBABILITY)

    @property
    def reads_probabilities(self) -> bool:
        """True if a named metric reads probabilities, or scores that rank."""
        return bool(self.kinds & BY_PROBABILITY)

    @property
    def columns(self) -> list[str]:
        """The columns of numbers that the files must have, beside the scores."""
        needed = dict.fromkeys(name for metric in self._named() for name in metric.needs.columns)
        return [name for name in needed if name not in (ATTEMPTS, PASSES, *self.options.score_column)]

    @property
    def counts_passes(self) -> bool:
        """True if a metric such as pass@k needs the attempts counted."""
        return any(ATTEMPTS in metric.needs.columns for metric in self._named())

    def scores_among(self, columns: Sequence[str]) -> list[str]:
        """Return those of a table's columns of numbers that are scores in their own right."""
        return [name for name in columns if name not in (ATTEMPTS, PASSES, *self.columns)]

    def choose(self, holdings: Holdings, declared: Mapping[str, bool]) -> list[BaseMetric]:
        """Return the metrics. `declared` says of some scores whether their format takes higher to be better."""
        options, scores = self.options, holdings.scores
        directed = [*scores, *self._quantile_columns, *options.ratio]
        directed += [metric.name for metric in self.custom_metrics.values()]
        told_lower = [name for name in options.lower_is_better if name != "cost" or name in directed]
        check_directions(directed, told_lower, options.higher_is_better)
        defaults = [*DEFAULTS.get(holdings.usual, [])] if holdings.usual else []
        if options.scale and holdings.usual is Kind.LABEL:
            defaults += ["linear_kappa", "quadratic_kappa"]
        metrics: list[BaseMetric] = []
        for name in self._with_implied(options.metric or [*defaults, *scores]):
            metric = self._find(name, scores, bool(holdings.tags))
            if metric is None:
                offered = [*scores, *options.ratio, *metric_names()]
                likely = nearest(OTHER_NAMES.get(column_key(name), name), offered)
                way_out = f"Choose from {listed(offered, most=50)}. A column's mean needs --score-column."
                raise InputError(f'the metric "{name}" is unknown.{likely}', way_out)
            if ATTEMPTS in metric.needs.columns and not options.attempt_column:
                raise InputError(f"{name} needs several attempts.", "Name their column with --attempt-column.")
            metrics.append(self._directed(name, metric, scores, declared, is_first=not metrics))
        metrics = with_correction(options, metrics, scores)
        names = [metric.name for metric in metrics]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f'two metrics are called "{twice[0]}".', "Give your own another name.")
        return metrics

    def _directed(
        self, name: str, metric: BaseMetric, scores: Sequence[str], declared: Mapping[str, bool], is_first: bool
    ) -> BaseMetric:
        """Say of a metric of columns whether higher is better: by the settings, the format, its name, or a bar."""
        if not (columns := metric.needs.columns):
            return metric
        # A metric of attempts has the first score's direction, and a quantile that of its column.
        source = columns[0] if isinstance(metric, Quantile) else scores[0] if ATTEMPTS in columns else metric.name
        if name in self.custom_metrics and not metric.undirected:
            declared = {source: metric.higher_is_better}
        direction = direction_of(source, self.options, declared)
        if direction is None:
            direction = _direction_of_bar(self.options, [metric.name, FIRST_METRIC] if is_first else [metric.name])
        return metric.directed(direction, source)

    def _with_implied(self, names: Sequence[str]) -> list[str]:
        implied = [*self.options.ratio, *(["cost"] if self.has_costs else [])]
        return list(dict.fromkeys([*names, *implied]))

    @checking_setup()
    def _named(self) -> list[BaseMetric]:
        found = (self._find(name, self.options.score_column) for name in self._with_implied(self.options.metric))
        return [metric for metric in found if metric]

    def _find(self, name: str, scores: Collection[str], multi_label: bool = False) -> BaseMetric | None:
        if name in self.custom_metrics:
            return self.custom_metrics[name]
        if name in self.options.ratio:
            top, bottom = self.options.ratio[name].split("/")
            return ratio_metric(name, top, bottom)
        if name in scores or name in self._quantile_columns:
            return score_metric(name, has_scale(name))
        if name in self.options.quantiles:
            quantile = quantile_metric(name)
            return replace(quantile, has_scale=has_scale(quantile.needs.columns[0]))
        return find_metric(name, multi_label)

    @property
    def _quantile_columns(self) -> list[str]:
        return [quantile_metric(name).needs.columns[0] for name in self.options.quantiles]


def _direction_of_bar(options: ScoringOptions, names: Sequence[str]) -> bool | None:
    """Return whether higher is better, as a bar under one of these names says, or None if there is none."""
    sides = ((True, options.at_least), (False, options.at_most))
    return next((higher for higher, bars in sides if bars.keys() & set(names)), None)


def fit_metrics(aligned: AlignedModels, rows: Ints | None = None) -> list[BaseMetric]:
    """Return the metrics, given what their columns turned out to hold, in all samples or in `rows`."""

    def of_run(run: AlignedRun, name: str) -> ColumnRange | None:
        if rows is None:
            return run.entry.facts.fields[SCORE + name].range
        given = np.setdiff1d(rows, run.gaps()) if run.gap_count else rows
        return ColumnRange.of([run.entry.array(SCORE + name)[given]])

    names = {name for metric in aligned.metrics for name in metric.needs.columns}
    found = {name: [held for run in aligned.series if (held := of_run(run, name))] for name in names}
    ranges = {name: ColumnRange.over(held or [ColumnRange(0, 0, binary=True)]) for name, held in found.items()}
    return [metric.for_columns({name: ranges[name] for name in metric.needs.columns}) for metric in aligned.metrics]
