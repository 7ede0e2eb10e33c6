"""Warnings for where one metric may not say what it seems to. Each is checked on the whole test set and every slice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.configs.words import capital, counted, joined
from discordant.stats.caching import cached_property
from discordant.stats.paired.base import PairedMethod
from discordant.stats.paired.jackknife import SLIGHT_BIAS, Jackknife
from discordant.stats.paired.quantile import OrderStatistics, fewest_samples
from discordant.tasks.decide.pairing import Pairs
from discordant.tasks.measure.aggregates import MetricStats
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.measure.subsets import Subset

UNLIKE_SCALES = 5  # times


@dataclass(frozen=True)
class Doubt:
    kind: str  # doubts of one kind on several slices are told once
    subset: Subset
    text: str
    of_verdict: bool = False  # whether it could overturn the verdict


@dataclass(frozen=True)
class _Case:
    plan: ComparisonPlan
    stats: MetricStats
    method: PairedMethod
    focus: Pairs

    @cached_property
    def jackknife(self) -> Jackknife:
        return self.method if isinstance(self.method, Jackknife) else Jackknife.of(self.stats)

    @property
    def parts(self) -> str:
        return "benchmarks" if self.plan.reading.benchmark and self.stats.subset.by is None else "tasks"

    def task(self, stratum: int) -> str:
        if self.stats.subset.strata == 1:
            return ""
        return f" in {joined([self.plan.subsets.tasks[stratum]])}" if self.stats.subset.number == 0 else " in one task"


def find_doubts(plan: ComparisonPlan, stats: MetricStats, method: PairedMethod, focus: Pairs) -> list[Doubt]:
    """Return the grounds for doubting one metric's figures on one subset."""
    case = _Case(plan, stats, method, focus)
    checks: list[Callable[[_Case], str | None]] = [_bootstrap]
    if isinstance(method, Jackknife):  # exact tests and score intervals hold at any size
        checks += [_scales, _overlooked]
    if isinstance(method, OrderStatistics):
        checks.append(_too_few)
    if np.isnan(method.estimates).all():
        return []
    deciding = stats.metric.name in plan.margins or stats.metric in (plan.metrics[0], *plan.gated_metrics)
    deciding &= stats.subset.number in plan.gate_subsets
    return [
        Doubt(check.__name__, stats.subset, text, deciding and check in (_scales, _overlooked))
        for check in checks
        if (text := check(case))
    ]


def doubts_as_text(doubts: Sequence[Doubt]) -> Iterator[str]:
    """Yield one warning for each kind, on the first subset that it concerns. It names the others."""
    for kind in dict.fromkeys(doubt.kind for doubt in doubts):
        first, *others = (doubt for doubt in doubts if doubt.kind == kind)
        text = capital(first.text) if first.subset.number == 0 else f"Where {slice_name(first.subset)}, {first.text}"
        if others:
            text += f" The same goes where {joined([slice_name(other.subset) for other in others], word='or')}."
        yield text


def slice_name(subset: Subset) -> str:
    """Name a slice, as in "language is German"."""
    return f"{subset.by} is {subset.name}"


def _scales(case: _Case) -> str | None:
    metric, subset = case.stats.metric, case.stats.subset
    if subset.strata == 1 or metric.percent or np.isfinite(metric.bounds).all():
        return None
    means, deviations = case.stats.strata.estimate.mean(axis=0), case.stats.strata.deviation.mean(axis=0)
    scales = np.hypot(means, deviations)
    smallest, largest = int(np.argmin(np.where(scales > 0, scales, np.inf))), int(np.argmax(scales))
    if not scales[largest] > UNLIKE_SCALES * scales[smallest]:
        return None
    verb, figures = ("averages", means) if abs(means[largest]) > deviations[largest] / 2 else ("varies by", deviations)
    large, small = (f"{figures[place]:.3g}{case.task(place)}" for place in (largest, smallest))
    return (
        f"the {case.parts} are on very different scales: {metric.title} {verb} about {large} and {small}. Their mean "
        f"then mostly follows the larger. Put the scores on one scale, or read the {case.parts} one by one."
    )


def _overlooked(case: _Case) -> str | None:
    overlooked = np.flatnonzero(case.jackknife.pair_spread(case.focus.a, case.focus.b).overlooked)
    if not len(overlooked):
        return None
    a, b, models = case.focus.a[overlooked[0]], case.focus.b[overlooked[0]], case.plan.aligned.models
    where = case.task(int(case.stats.steps[a].argmax()))
    gate = ", but a pass of the gate doesn't" if case.stats.metric in case.plan.gated_metrics else ""
    return (
        f"the few samples that count for most in {case.stats.metric.title}{where} show no difference between "
        f"{joined([models[a], models[b]])}. One of them could outweigh all the rest. The pair's interval takes it that "
        f"such samples never differ{gate}. Add more of them."
    )


def _too_few(case: _Case) -> str | None:
    assert isinstance(case.method, OrderStatistics)
    subset, tail = case.stats.subset, case.plan.testing.alpha / 2
    if not np.isnan(case.method.model_interval(1 - 2 * tail)[0]).any():
        return None
    needed = f"{case.stats.metric.title} needs at least {fewest_samples(case.method.metric.share, tail):,}"
    if subset.units < subset.samples:
        worth = f"these {counted(subset.units, 'cluster')} are worth {int(case.method.worth.min()):,}"
        return f"an interval for {needed} independent samples, and {worth}."
    return f"an interval for {needed} samples, and has {subset.samples:,}."


def _bootstrap(case: _Case) -> str | None:
    if case.plan.testing.interval != "bootstrap":
        return None
    method = case.jackknife
    thin = method.model_spread.is_thin.any() or method.pair_spread(case.focus.a, case.focus.b).is_thin.any()
    if not (thin or np.any(np.abs(method.model_biases()) > SLIGHT_BIAS)):
        return None
    return (
        f"few samples carry the noise in {case.stats.metric.title}, so its bootstrap intervals may be too narrow or "
        "off centre. Leave out --interval bootstrap."
    )
