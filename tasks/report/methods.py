"""The methods of a ranking, in sentences that a paper could quote."""

from collections.abc import Iterator

from discordant.configs.words import counted, joined, sentences
from discordant.tasks.report.relations import direction
from discordant.tasks.report.standings import is_ranged
from discordant.tasks.report.suite import family_words
from discordant.tasks.report.views import AnyRanking, ComparisonView, MetricView
from discordant.tasks.results.record import ComparisonRecord

TESTS = {
    "paired-t": "the paired t test",
    "obuchowski": "Obuchowski's test for clustered pairs",
    "wild-bootstrap": "a wild bootstrap of jackknife values",
    "runs-t": "a t test on Satterthwaite's degrees of freedom",
    "delong": "DeLong's test",
    "order-statistics": "a test on order statistics",
    "corrected-judge-t": "a t test on prediction-powered estimates",
    "alpaydin-f": "Alpaydin's combined 5x2cv F test",
    "dietterich-t": "Dietterich's 5x2cv t test",
    "corrected-t": "Nadeau and Bengio's corrected t test",
    "wilcoxon": "Wilcoxon's signed-rank test",
}
MCNEMAR = {
    "exact": "the exact McNemar test",
    "mid-p": "the mid-p McNemar test",
    "corrected": "McNemar's test with Edwards' correction",
    "asymptotic": "the asymptotic McNemar test",
    "auto": "McNemar's test (exact below 25 disagreements, corrected below 100)",
}
INTERVALS = {
    "tango": "Wilson intervals for models and Tango's score intervals for differences",
    "delong": "DeLong's intervals",
    "jackknife-and-runs": "intervals that add the variance between runs to the jackknife variance over samples",
    "prediction-powered-and-runs": "prediction-powered intervals that add the variance between runs",
    "bootstrap": "paired percentile bootstrap intervals",
}
ADJUSTMENTS = {
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
    "bh": "the Benjamini-Hochberg method",
    "by": "the Benjamini-Yekutieli method",
    "romano-wolf": "the Romano-Wolf step-down method",
}


def _test_name(view: AnyRanking, metric: MetricView) -> str:
    name = metric.record.test
    if name == "mcnemar" and isinstance(view.record, ComparisonRecord):
        return MCNEMAR[view.record.settings.test]
    return TESTS.get(name, f"the {name} test")


def test_words(view: AnyRanking, metric: MetricView) -> str:
    """Name the test, as in 'the paired t test, adjusted over 28 pairs by Holm's method'."""
    test = _test_name(view, metric)
    if len(metric.pairs) < 2:
        return test
    if metric.record.adjustment == "none":
        return f"{test}, without adjustment"
    return f"{test}, adjusted over {counted(len(metric.pairs), 'pair')} by {ADJUSTMENTS[metric.record.adjustment]}"


def interval_words(metric: MetricView) -> str:
    """Name the method of a metric's intervals."""
    return INTERVALS.get(metric.record.interval, f"{metric.record.interval} intervals")


def levels(view: AnyRanking) -> str:
    """State the level of the tests and the intervals."""
    settings = view.record.settings
    families = ", with one family per metric" if len(view.metrics) > 1 else ""
    return sentences(
        f"Tests are two-sided at α = {settings.alpha:g}{families}, and intervals are at {view.confidence}.",
        "Rank ranges count the models that are significantly above and below each." if settings.pairs == "all" else "",
    )


def caption(view: AnyRanking) -> str:
    """Return the method of a leaderboard in a paper."""
    metric = view.first
    marked = (
        f"The models in bold hold the {metric.words.best}, by one-sided comparisons with it. A rank range holds the "
        "ranks that the tests can't rule out."
    )
    return sentences(
        direction(metric),
        marked if is_ranged(metric) else "",
        f"Pairs were tested with {test_words(view, metric)}, at α = {view.record.settings.alpha:g}.",
        f"Intervals are at {view.confidence}, for each model alone ({interval_words(metric)}).",
        *(f"Caution: {warning}" for warning in view.record.verdict_warnings),
    )


def _benchmark_methods(view: ComparisonView) -> Iterator[str]:
    by_method: dict[str, list[str]] = {}
    for name, metrics in view.benchmarks.items():
        if metric := metrics.get(view.first.name):
            adjustment = ADJUSTMENTS.get(metric.record.adjustment, "no adjustment")
            by_method.setdefault(f"{_test_name(view, metric)} with {adjustment}", []).append(name)
    for method, names in by_method.items():
        yield f"Within {joined(names, most=6)} we used {method}."


def comparison_methods(view: ComparisonView) -> str:
    """Return the methods of a comparison."""
    settings, data = view.record.settings, view.record.data
    said = [
        f"We compared {counted(len(view.models), 'model')} on the same {counted(data.samples, 'sample')}, paired by "
        f"{data.aligned_by}."
    ]
    by_method: dict[str, list[str]] = {}
    for metric in view.metrics:
        by_method.setdefault(f"{test_words(view, metric)}, and {interval_words(metric)}", []).append(metric.title)
    said += [f"For {joined(titles, most=20)} we used {method}." for method, titles in by_method.items()]
    said.append(levels(view))
    if len(data.models) == 1:
        methods = dict.fromkeys(interval_words(metric).partition(" for models")[0] for metric in view.metrics)
        samples = counted(data.samples, "sample")
        said = [f"We measured one model on {samples}, with {joined(list(methods))} at {view.confidence}."]
    if view.benchmarks:
        said += [*_benchmark_methods(view), family_words(view)]
    if settings.at_least or settings.at_most:
        said.append("A bar is tested one-sidedly, as a baseline without noise.")
    if any(metric.record.relative and metric.record.test != "order-statistics" for metric in view.metrics):
        said.append("A relative margin is held against Fieller's limits for the ratio.")
    if view.record.gate:
        said.append(
            "The gate tests non-inferiority, with the margin as its limit. Its lower limits allow for losses too "
            "rare to have been seen (Learned-Miller and Thomas), and for the number of candidates (Holm). A candidate "
            "passes if every check does, and fails if any does after α is split over all checks."
        )
    units = "clusters" if data.clusters else "the test set"
    if data.groups < (data.clusters.count if data.clusters else data.samples):
        units += f", dealt into {counted(data.groups, 'group')}"
    records = [metric.record for metric in view.metrics]
    if any((each.test, each.interval) != ("mcnemar", "tango") or each.adjustment == "romano-wolf" for each in records):
        said.append(f"Bootstraps drew {settings.resamples:,} resamples of {units}.")
    said += dict.fromkeys(metric.record.note for metric in view.metrics if metric.record.note)
    if any(metric.record.is_score or metric.sign < 0 for metric in view.metrics):
        said.append("Two-sided intervals don't cover mishaps too rare for these samples to show.")
    if not view.first.record.runs:
        said.append(
            "The results cover the choice of samples together with any chance in each answer, such as from sampling "
            "it, which a single run can't separate. They don't cover training a model again."
        )
    return sentences(*said)
