"""A comparison's leaderboards: one for each metric, and in a suite for each benchmark too."""

from collections.abc import Iterator, Sequence

from discordant.configs.words import counted, joined, sentences, share, verb
from discordant.tasks.report import suite
from discordant.tasks.report.columns import Column, counts, grid_of, numbers
from discordant.tasks.report.document import Block, Board, Explorer, Grid, Limit, PaperTable, Paragraph
from discordant.tasks.report.methods import caption, test_words
from discordant.tasks.report.outline import warning_paragraphs
from discordant.tasks.report.page_data import board
from discordant.tasks.report.pairs import pooled
from discordant.tasks.report.scopes import MOST_BENCHMARKS
from discordant.tasks.report.slices import slice_figures
from discordant.tasks.report.standings import OTHER_METRICS, forest, leaderboard_grid, reading_aid
from discordant.tasks.report.tradeoff import tradeoff
from discordant.tasks.report.views import ComparisonView, MetricView
from discordant.tasks.results.record import BenchmarkRecord

IN_BRACKETS = "In brackets is the rank on a benchmark, among all models that ran it; in bold, who could be first there."
CORRECTED = "Figures, intervals and ranks are corrected by the trusted scores. The judge's raw figure decides nothing."


def explorer(view: ComparisonView) -> Explorer:
    """Return the leaderboards to choose from.

    Without a script there is only the first, with a second metric only where the two pull apart.
    """
    opposed = [other for other in view.others(view.first) if other.sign != view.first.sign]
    blocks = list(_overall(view, view.first, opposed[:1] if len(view.models) > 2 else []))
    return Explorer(blocks, lambda: _boards(view))


def _boards(view: ComparisonView) -> Iterator[Board]:
    for metric in view.metrics:
        blocks = _overall(view, metric, view.others(metric)[: OTHER_METRICS if metric is view.first else 1])
        yield board(view, metric, blocks, "", pooled(view), slice_figures(view, metric))
    note = pooled(view, within_benchmark=True)
    for benchmark in view.record.data.benchmarks:
        for metric in view.benchmarks[benchmark.name].values():
            yield board(view, metric, _benchmark(view, benchmark, metric), benchmark.name, note)


def paper_tables(view: ComparisonView) -> Iterator[PaperTable]:
    """Yield the leaderboards for a paper, with their captions."""
    metric = view.first
    subject = f"{metric.column} on {counted(view.record.data.samples, 'sample')}."
    grid = leaderboard_grid(view, metric, suite.benchmark_columns(view, metric))
    yield PaperTable("leaderboard", sentences(subject, _notes(view, metric), caption(view)), grid)
    for block in suite.unranked(view, metric):
        if isinstance(block, Grid):
            subject = "Models that didn't run every benchmark, and so have no overall rank."
            yield PaperTable("unranked", sentences(subject, IN_BRACKETS, suite.family_words(view)), block)


def figures_alone(view: ComparisonView) -> Grid:
    """Return a single model's figures, on all samples and then on each slice. It has no pairs to show them in."""
    rows = [row for metric in view.metrics for row in metric.standings] + view.rows("slice_metrics")
    metrics = {metric.name: metric for metric in view.metrics}
    columns = [
        Column("Metric", lambda row: metrics[row["metric"]].column),
        Column("Samples", lambda row: f"{row['slice_by']}: {row['slice']}" if "slice" in row else "all"),
        counts("Number", "n"),
        numbers("Value", lambda row: metrics[row["metric"]].units.value(row["estimate"])),
        numbers(view.interval, lambda row: metrics[row["metric"]].units.value_range(row["ci_low"], row["ci_high"])),
    ]
    return grid_of(rows, columns, Limit(40, "first", "figures", "slice_metrics" if len(rows) > len(metrics) else ""))


def _overall(view: ComparisonView, metric: MetricView, plotted: Sequence[MetricView]) -> Iterator[Block]:
    columns, unanswered = _unanswered(view, metric)
    yield leaderboard_grid(view, metric, [*suite.benchmark_columns(view, metric), *columns])
    gap = _detectable_gap(view) if metric is view.first else ""
    if notes := sentences(_notes(view, metric), reading_aid(view, metric), unanswered, gap):
        yield Paragraph(notes)
    yield from suite.unranked(view, metric)
    yield from forest(view, metric)
    for other in plotted:
        yield from tradeoff(view, metric, other)


def _benchmark(view: ComparisonView, benchmark: BenchmarkRecord, metric: MetricView) -> Iterator[Block]:
    yield leaderboard_grid(view, metric)
    models, samples = counted(len(metric.standings), "model"), counted(metric.standings[0]["n"], "sample")
    size = f"{models} ran the {samples} of {benchmark.name}."
    test = f"Pairs were tested with {test_words(view, metric)}." if len(metric.pairs) else ""
    yield Paragraph(sentences(size, CORRECTED if metric.is_corrected else "", reading_aid(view, metric), test))
    yield from warning_paragraphs(benchmark.warnings)
    if len(view.benchmarks) <= MOST_BENCHMARKS:
        for other in view.others(metric)[:1]:
            yield from tradeoff(view, metric, other)


def _notes(view: ComparisonView, metric: MetricView) -> str:
    return sentences(averaging(view), IN_BRACKETS if view.benchmarks else "", CORRECTED if metric.is_corrected else "")


def averaging(view: ComparisonView) -> str:
    """Say how the figures are averaged over benchmarks or tasks, if they are."""
    data, column = view.record.data, view.record.settings.average_over
    weights = [benchmark.weight for benchmark in data.benchmarks if benchmark.weight]
    unweighted = [benchmark.name for benchmark in data.benchmarks if not benchmark.weight]
    said = []
    if len(weights) > 1:
        how = "each of which weighs the same"
        if len(set(weights)) > 1:
            shares = [
                f"{share(benchmark.weight)} for {benchmark.name}" for benchmark in data.benchmarks if benchmark.weight
            ]
            how = f"with weights of {joined(shares, most=12)}"
        said.append(f"The ranking is by the mean over {len(weights):,} benchmarks, {how}.")
    if unweighted:
        said.append(f"{joined(unweighted)} {verb(unweighted, 'has', 'have')} no part in the ranking.")
    if data.tasks == 1:
        said.append(f"The column {column} has only one value, so averaging over it changes nothing.")
    elif data.benchmarks and column:
        said.append(f"Within a benchmark, each value of {column} weighs the same.")
    elif data.tasks:
        said.append(
            f"Every metric is a mean over the {data.tasks:,} values of {column}, each of which weighs the same."
        )
    return sentences(*said)


def _unanswered(view: ComparisonView, metric: MetricView) -> tuple[list[Column], str]:
    """Return columns for the answers that were empty or invalid, and a sentence on them."""
    models, columns, kinds = view.record.data.models, [], []
    if empty := sum(models[name].no_answer for name in metric.by_model):
        columns.append(numbers("No answer", lambda name: f"{models[name].no_answer:,}", "model"))
        kinds.append(counted(empty, "empty prediction"))
    if invalid := sum(models[name].invalid for name in metric.by_model):
        columns.append(numbers("Invalid answer", lambda name: f"{models[name].invalid:,}", "model"))
        kinds.append(f"{counted(invalid, 'answer')} outside the classes")
    return columns, f"In all, {' and '.join(kinds)} counted as wrong." if kinds else ""


def _detectable_gap(view: ComparisonView) -> str:
    summary, metric = view.record.summary, view.first
    if "detectable_gap" not in summary.model_fields_set or not view.focus:
        return ""
    pair = " and ".join(view.focus[0])
    if summary.detectable_gap is None:
        return f"This test set is too small to detect any gap between {pair} reliably."
    return (
        f"The smallest gap in {metric.title} that this test set can detect between {pair} is about "
        f"{metric.units.rough(summary.detectable_gap)}: a real one of that size would show 80% of the time."
    )
