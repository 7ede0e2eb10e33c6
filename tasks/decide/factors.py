"""A grid of models: how the levels of each factor compare, and whether factors interact."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from discordant.configs.words import listed
from discordant.stats.adjust import adjust_pvalues
from discordant.stats.factors import (
    GridContrasts,
    interaction_contrasts,
    level_contrasts,
    mean_influences,
    mean_run_spread,
)
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.quantiles import Quantile
from discordant.stats.paired.jackknife import Jackknife
from discordant.stats.paired.runs import RepeatedRuns
from discordant.stats.tails import student
from discordant.tasks.decide.pairing import Pairs
from discordant.tasks.decide.tables import decide, pairs_table
from discordant.tasks.measure.aggregates import Aggregates, MetricStats
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.read.values import natural_order
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table


@dataclass(frozen=True)
class FactorTables:
    """The tables of one metric, or why there are none."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def compare_factors(aggregates: Aggregates, metric: BaseMetric) -> FactorTables:
    """Compare each two levels of each factor, as means over the other factors, and test the interactions."""
    plan, factors = aggregates.plan, aggregates.plan.reading.model_column
    cells = [run.model_table.levels for run in plan.aligned.first_runs]
    places = [place for place, levels in enumerate(cells) if len(levels) == len(factors) > 1]
    if len(places) < 2 or plan.subsets[0].by:  # a benchmark of a suite has none of its own
        return FactorTables()
    names = [sorted({cells[place][factor] for place in places}, key=natural_order) for factor in range(len(factors))]
    if np.prod(list(map(len, names)), dtype=float) > len(places):
        if metric is not plan.metrics[0]:  # once is enough
            return FactorTables()
        lacking = next(levels for levels in product(*names) if levels not in cells)
        return FactorTables(
            warnings=[
                f"The factors {listed(factors)} are not compared, since the grid lacks {' / '.join(lacking)}. "
                "Run what it lacks, or leave a level out with --where."
            ]
        )
    if isinstance(metric, Quantile):
        return FactorTables(
            warnings=[f"The factors are not compared on {metric.title}, since a mean of quantiles is none."]
        )
    levels = np.array([[own.index(cells[place][factor]) for place in places] for factor, own in enumerate(names)])
    test = partial(_tested, plan, aggregates.of(metric, plan.subsets[0]), places)
    contrasts = level_contrasts(levels)
    tables = {"factors": _levels_table(plan, names, contrasts, *test(contrasts))}
    if (contrasts := interaction_contrasts(levels)).places:
        tables["interactions"] = _interactions_table(plan, names, contrasts, test(contrasts)[0])
    return FactorTables(tables)


def _tested(
    plan: ComparisonPlan, stats: MetricStats, models: Sequence[int], contrasts: GridContrasts
) -> tuple[dict[str, Any], Jackknife]:
    """Return the columns of some contrasts of the grid's `models`, which are one family."""
    means = np.zeros((len(contrasts.means), len(plan.aligned.models)))
    means[:, models] = contrasts.means
    influences, method_type = mean_influences(stats.influences, means), plan.method(stats.metric, plan.subsets[:1])
    method = Jackknife(stats.metric, influences)
    if issubclass(method_type, RepeatedRuns):
        method = method_type(stats.metric, influences, mean_run_spread(stats.run_spread, means))
    a, b, alpha = contrasts.a, contrasts.b, plan.testing.alpha
    difference, spread = method.difference(a, b), method.pair_spread(a, b)
    tests = student(spread.statistic(difference), spread.df)
    columns: dict[str, Any] = {"metric": stats.metric.name, "n": stats.subset.samples, "difference": difference}
    columns |= vars(tests) | {"pvalue_adjusted": adjust_pvalues(tests.pvalue), "test": "jackknife-t"}
    columns["ci_low"], columns["ci_high"] = method.interval(a, b, 1 - alpha)
    columns["simultaneous_low"], columns["simultaneous_high"] = method.interval(a, b, 1 - alpha / len(a))
    return columns, method


def _levels_table(
    plan: ComparisonPlan, names: list[list[str]], contrasts: GridContrasts, columns: dict[str, Any], method: Jackknife
) -> pl.DataFrame:
    pairs = Pairs(contrasts.a, contrasts.b)
    columns |= {
        "factor": [plan.reading.model_column[factor] for factor, *_ in contrasts.places],
        "estimate_a": method.estimates[pairs.a],
        "estimate_b": method.estimates[pairs.b],
        "standard_error": np.sqrt(method.variance(pairs.a, pairs.b)),
    }
    winners = decide(pairs, method.metric.sign * columns["difference"], columns["pvalue_adjusted"], plan.testing.alpha)
    return pairs_table([name for own in names for name in own], pairs, winners, columns, schemas.FACTORS)


def _interactions_table(
    plan: ComparisonPlan, names: list[list[str]], contrasts: GridContrasts, columns: dict[str, Any]
) -> pl.DataFrame:
    factors = plan.reading.model_column
    for name in ("difference", "ci_low", "ci_high", "simultaneous_low", "simultaneous_high"):
        columns[name] = 2 * columns[name]  # the contrasts are halves
    columns |= {
        "factor_a": [factors[factor] for factor, *_ in contrasts.places],
        "level_a": [names[factor][level] for factor, level, *_ in contrasts.places],
        "factor_b": [factors[factor] for _, _, factor, _ in contrasts.places],
        "level_b": [names[factor][level] for *_, factor, level in contrasts.places],
        "significant": columns["pvalue_adjusted"] <= plan.testing.alpha,
    }
    return build_table(schemas.INTERACTIONS, columns)
