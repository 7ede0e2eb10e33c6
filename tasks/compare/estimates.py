"""One metric on one subset, before adjustment: the columns for each model and for each pair."""

from typing import Any

import numpy as np

from discordant.stats.arrays import Floats, ratio
from discordant.stats.methods import Jackknife, independent_variance
from discordant.stats.proportions import odds_ratio
from discordant.stats.resampling import paired_percentile_interval, percentile_interval
from discordant.tasks.compare.pairing import Pairs
from discordant.tasks.compare.plan import ComparisonPlan
from discordant.tasks.compare.verdicts import margin_column


def model_columns(plan: ComparisonPlan, method: Jackknife, draws: Floats | None) -> dict[str, Any]:
    stats, level = method.stats, 1 - plan.settings.alpha
    bootstrap = draws is not None and plan.settings.interval == "bootstrap"
    low, high = percentile_interval(np.array(draws), level) if bootstrap else method.model_interval(level)
    return {
        "metric": stats.metric.name,
        "higher_is_better": stats.metric.higher_is_better,
        "model": plan.aligned.models,
        "n": stats.samples,
        "estimate": stats.estimates,
        "ci_low": low,
        "ci_high": high,
    }


def pair_columns(plan: ComparisonPlan, method: Jackknife, pairs: Pairs, draws: Floats | None) -> dict[str, Any]:
    stats, level, a, b = method.stats, 1 - plan.settings.alpha, pairs.a, pairs.b
    values: dict[str, Any] = {
        "metric": stats.metric.name,
        "n": stats.samples,
        "difference": stats.difference(a, b),
        "test": method.test_names(a, b),
        "standard_error": np.sqrt(method.variance(a, b)) + 0 * stats.difference(a, b),  # undefined with it
        "few_disagreements": method.too_alike(a, b),
    }
    if draws is not None:
        values["bootstrap_low"], values["bootstrap_high"] = paired_percentile_interval(draws, a, b, level)
    if plan.settings.interval == "bootstrap":
        low, high = values["bootstrap_low"], values["bootstrap_high"]
    else:
        low, high = method.interval(a, b, level)
    values |= {
        "ci_low": low,
        "ci_high": high,
        "exceeds_margin": margin_column(low, high, plan.margins.get(stats.metric.name)),
    }

    if (tests := method.test(a, b)) is not None:
        values |= {"statistic": tests.statistic, "pvalue": tests.pvalue, "log10_pvalue": tests.log10_pvalue}
    if stats.both_one is not None:
        ones = stats.table(a, b)  # where less is better, it is the zeros that are right
        both, only_a, only_b, neither = ones if stats.metric.higher_is_better else ones[::-1]
        values |= {"both_correct": both, "only_a_correct": only_a, "only_b_correct": only_b, "both_wrong": neither}
        odds, odds_low, odds_high = odds_ratio(only_a, only_b, level)
        values["odds_ratio"] = odds
        if not stats.clustered:  # its limits count every sample as independent
            values |= {"odds_ratio_low": odds_low, "odds_ratio_high": odds_high}
    if stats.clustered and not stats.averaged and (stats.both_one is not None or stats.distances is not None):
        values["effective_n"] = stats.samples * ratio(independent_variance(stats, a, b), method.variance(a, b))
    if (spread := stats.run_spread) is not None:
        values["test_set_error"] = np.sqrt(stats.jackknife_distances[a, b])
        values["run_error"] = np.sqrt(spread.added[a] + spread.added[b])
    return values


def run_columns(plan: ComparisonPlan, signed_estimate: Floats, pairs: Pairs) -> dict[str, Any]:
    """In how many runs each model of a pair is ahead, given the `signed_estimate` of every series."""
    table = estimates_by_run(plan, signed_estimate)
    a, b = table[pairs.a], table[pairs.b]
    return {"runs_compared": table.shape[1], "runs_a_ahead": (a > b).sum(axis=1), "runs_b_ahead": (b > a).sum(axis=1)}


def estimates_by_run(plan: ComparisonPlan, signed_estimate: Floats) -> Floats:
    """Models × runs: first runs together, then second runs, as far as all go. A model with one run stands in each."""
    runs = plan.aligned.runs.values()
    shared = min(len(places) for places in runs if len(places) > 1)
    return np.stack([np.resize(signed_estimate[places], shared) for places in runs])
