"""Warnings for where one metric rests on too little. Each check is made on the whole test set and on every slice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discordant.stats.arrays import ratio
from discordant.stats.metrics.ranking import RankMetric
from discordant.stats.paired.base import PairedMethod
from discordant.stats.paired.jackknife import SLIGHT_BIAS, Jackknife
from discordant.tasks.align.subsets import Subset
from discordant.tasks.compare.aggregates import TINY_TASK, MetricStats
from discordant.tasks.compare.pairing import Pairs
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.report.phrases import capital, joined

LARGE_BIAS = 0.4  # standard errors
LARGE_SKEW = 0.25  # of an estimate. It is that of a count of 16 events
FEW_MISRANKED = 2.5  # samples' worth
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
        return "benchmarks" if self.plan.settings.benchmark and self.stats.subset.by is None else "tasks"

    def task(self, stratum: int) -> str:
        if self.stats.subset.strata == 1:
            return ""
        return f" in {joined([self.plan.subsets.tasks[stratum]])}" if self.stats.subset.number == 0 else " in one task"


def find_doubts(plan: ComparisonPlan, stats: MetricStats, method: PairedMethod, focus: Pairs) -> list[Doubt]:
    case = _Case(plan, stats, method, focus)
    checks: list[Callable[[_Case], str | None]] = [_bootstrap]
    if isinstance(method, Jackknife):  # exact tests and score intervals hold at any size
        checks += [_scales, _overlooked, _tiny_task, _small_class, _bias, _long_tail]
    if np.isnan(method.estimates).all():
        return []
    deciding = stats.metric.name in plan.margins or stats.metric == plan.metrics[0]
    deciding &= stats.subset.number in plan.gate_subsets
    return [
        Doubt(check.__name__, stats.subset, text, deciding and check in (_scales, _overlooked))
        for check in checks
        if (text := check(case))
    ]


def doubts_as_text(doubts: Sequence[Doubt]) -> Iterator[str]:
    """One warning for each kind, on the first subset that it concerns. It names the others."""
    for kind in dict.fromkeys(doubt.kind for doubt in doubts):
        first, *others = (doubt for doubt in doubts if doubt.kind == kind)
        text = capital(first.text) if first.subset.number == 0 else f"Where {slice_name(first.subset)}, {first.text}"
        if others:
            text += f" The same goes where {joined([slice_name(each.subset) for each in others], word='or')}."
        yield text


def slice_name(subset: Subset) -> str:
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
    large, small = (f"{figures[each]:.3g}{case.task(each)}" for each in (largest, smallest))
    return (
        f"the {case.parts} are on very different scales: {metric.title} {verb} about {large} and {small}. Their mean "
        f"then mostly follows the larger. Put the scores on one scale, or read the {case.parts} one by one."
    )


def _tiny_task(case: _Case) -> str | None:
    groups = np.where(case.stats.strata.share[0] > 0, case.stats.strata.groups[0], np.inf)
    if len(groups) == 1 or groups.min() >= TINY_TASK or case.plan.subsets.clusters:  # clusters have their own warning
        return None
    return (
        f"the {groups.min():.0f} samples behind {case.stats.metric.title}{case.task(int(groups.argmin()))} are too few "
        f"to show their own noise. Intervals of the mean over {case.parts} are rough then. Merge or remove that one."
    )


def _overlooked(case: _Case) -> str | None:
    overlooked = np.flatnonzero(case.jackknife.pair_spread(case.focus.a, case.focus.b).overlooked)
    if not len(overlooked):
        return None
    a, b, models = case.focus.a[overlooked[0]], case.focus.b[overlooked[0]], case.plan.aligned.models
    where = case.task(int(case.stats.steps[a].argmax()))
    gate = ", but the gate doesn't" if case.plan.baselines and case.stats.metric.name in case.plan.margins else ""
    return (
        f"the few samples that count for most in {case.stats.metric.title}{where} show no difference between "
        f"{joined([models[a], models[b]])}. One of them could outweigh all the rest. The pair's interval takes it that "
        f"such samples never differ{gate}. Add more of them."
    )


def _small_class(case: _Case) -> str | None:
    metric, sizes = case.stats.metric, case.stats.strata.thinnest_samples.min(axis=0)
    if not (metric.divides_by_class or metric.of_ranks):
        return None
    size, where = float(sizes.min()), case.task(int(sizes.argmin()))
    if round(min(size, 1e9)) < metric.fewest_samples:
        counted = "about" if case.plan.reader.weighted else "only"
        return (
            f"the smallest class behind {metric.title}{where} has fewer than {metric.fewest_samples} samples: "
            f"{counted} {size:.0f}{' of equal weight' if case.plan.reader.weighted else ''}. Its intervals are rough "
            "then, and describe a test set of this size only."
        )
    if isinstance(metric, RankMetric) and metric.room(case.method.estimates.max()) * sizes.sum() < FEW_MISRANKED:
        return (
            f"the best {metric.title} is so near to perfect that the few samples ranked badly decide it. Its intervals "
            "may be too narrow. Add samples of the smaller class."
        )
    return None


def _bias(case: _Case) -> str | None:
    biases = case.jackknife.model_biases()
    worst = biases[np.argmax(np.abs(biases))]
    if not abs(worst) > LARGE_BIAS:
        return None
    return (
        f"with so few samples to a class{' and task' if case.stats.subset.strata > 1 else ''}, "
        f"{case.stats.metric.title} runs {'high' if worst > 0 else 'low'} against what a larger test set would give. "
        "Each model's interval is stretched to allow for that. Between similar models it mostly cancels."
    )


def _long_tail(case: _Case) -> str | None:
    """Of numbers with no natural limit. The skew that was seen is allowed for, but a sample tends to understate it."""
    if np.isfinite(case.stats.metric.bounds).all() or case.stats.metric.percent:
        return None
    spreads = case.jackknife.model_spread, case.jackknife.pair_spread(case.focus.a, case.focus.b)
    if not any(np.any(ratio(np.abs(each.lean), np.sqrt(each.variance)) > LARGE_SKEW) for each in spreads):
        return None
    return (
        f"a few extreme values carry much of the noise in {case.stats.metric.title}. The intervals lean their way, but "
        "may still be too narrow, since larger ones may have been missed. Add samples, or cap the values."
    )


def _bootstrap(case: _Case) -> str | None:
    if case.plan.settings.interval != "bootstrap":
        return None
    method = case.jackknife
    thin = method.model_spread.is_thin.any() or method.pair_spread(case.focus.a, case.focus.b).is_thin.any()
    if not (thin or np.any(np.abs(method.model_biases()) > SLIGHT_BIAS)):
        return None
    return (
        f"few samples carry the noise in {case.stats.metric.title}, so its bootstrap intervals may be too narrow or "
        "off centre. Leave out --interval bootstrap."
    )
