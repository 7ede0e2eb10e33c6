"""The report's part on a suite: each model on each benchmark, and the models that didn't run them all."""

from collections.abc import Iterator
from functools import partial

from discordant.configs.words import counted, joined, share, verb
from discordant.tasks.report.columns import Column, grid_of, names, numbers
from discordant.tasks.report.document import Best, Block, Bullets, Limit, Paragraph
from discordant.tasks.report.phrases import UNDEFINED
from discordant.tasks.report.relations import Relation, relation
from discordant.tasks.report.standings import LEADERBOARD_ROWS
from discordant.tasks.report.views import ComparisonView, MetricView
from discordant.tasks.results.record import BenchmarkRecord


def _on_benchmarks(view: ComparisonView, metric: MetricView) -> dict[str, MetricView]:
    return {
        name: on_benchmark[metric.name] for name, on_benchmark in view.benchmarks.items() if metric.name in on_benchmark
    }


def benchmark_columns(view: ComparisonView, metric: MetricView) -> list[Column]:
    """Return a column for each benchmark, with each model's figure and rank there."""
    boards = _on_benchmarks(view, metric)
    return [Column(board.header(name), partial(_cell, board), ["model"]) for name, board in boards.items()]


def _cell(benchmark: MetricView, model: str) -> str:
    row = benchmark.by_model.get(model)
    if row is None or row["estimate"] is None:
        return UNDEFINED
    text = f"{benchmark.value(model)} ({row['rank']})"
    return Best(text) if row["could_be_best"] else text


def unranked_models(view: ComparisonView, metric: MetricView) -> list[str]:
    """Return the models that ran only some benchmarks, by the best rank that they have on any."""
    best: dict[str, int] = {}
    for on_benchmark in _on_benchmarks(view, metric).values():
        for model, row in on_benchmark.by_model.items():
            if model not in metric.by_model:
                rank = row["rank"] or len(on_benchmark.standings)
                best[model] = min(rank, best.get(model, rank))
    return sorted(best, key=lambda model: (best[model], model))


def unranked_ahead(view: ComparisonView) -> dict[str, list[str]]:
    """Return the unranked models that are ahead of the leader on some benchmarks, and those benchmarks."""
    ahead: dict[str, list[str]] = {model: [] for model in unranked_models(view, view.first)}
    for name, on_benchmark in _on_benchmarks(view, view.first).items():
        for model, row in on_benchmark.against(view.models[0]).items():
            if model in ahead and relation(row) is Relation.AHEAD:
                ahead[model].append(name)
    return {model: names for model, names in ahead.items() if names}


def unranked(view: ComparisonView, metric: MetricView) -> Iterator[Block]:
    """Yield a note and a table of the models that have no overall rank."""
    if models := unranked_models(view, metric):
        yield Paragraph(
            f"{counted(len(models), 'model')} didn't run every benchmark, and {verb(models, 'has', 'have')} no mean.",
            "Not ranked overall.",
        )
        boards = _on_benchmarks(view, metric)
        rows = [
            {"model": model, "skipped": [name for name in boards if model not in boards[name].by_model]}
            for model in models
        ]
        columns = [names("Model", "model"), *benchmark_columns(view, metric), Column("Didn't run", joined, ["skipped"])]
        yield grid_of(rows, columns, Limit(LEADERBOARD_ROWS, "first", "models", "benchmarks"))


def benchmarks_grid(view: ComparisonView) -> Iterator[Block]:
    """Yield a row for each benchmark."""
    by_benchmark = _on_benchmarks(view, view.first)
    records = [record for record in view.record.data.benchmarks if record.name in by_benchmark]
    if not records:
        return

    def leader(record: BenchmarkRecord) -> str:
        metric = by_benchmark[record.name]
        return f"{metric.standings[0]['model']} ({metric.value(metric.standings[0]['model'])})"

    def contenders(record: BenchmarkRecord) -> str:
        others = by_benchmark[record.name].standings[1:]
        return joined([row["model"] for row in others if row["could_be_best"]], most=2) or UNDEFINED

    columns = [
        Column("Benchmark", lambda record: record.name),
        Column("Measure", lambda record: record.score or by_benchmark[record.name].title),
        numbers("Samples", lambda record: f"{record.samples:,}"),
        numbers("Weight", lambda record: share(record.weight)),
        numbers("Models", lambda record: f"{len(by_benchmark[record.name].standings):,}"),
        Column("Leader" if view.first.record.is_directed else "Highest", leader),
        Column(f"Could also be the {view.first.words.best}", contenders),
    ]
    yield grid_of(records, columns, Limit(LEADERBOARD_ROWS, "first", "benchmarks", "benchmarks"))
    yield Paragraph(family_words(view))
    said = (f"On {record.name}: {warning}" for record in records for warning in record.warnings)
    if unsaid := [warning for warning in said if warning not in view.record.warnings]:
        yield Bullets(unsaid)


def family_words(view: ComparisonView) -> str:
    """Say which comparisons a benchmark's verdicts allow for."""
    if view.first.record.adjustment == "none":
        return "Each benchmark compares the models that ran it, with no adjustment for the number of pairs."
    return (
        "Each benchmark compares the models that ran it. Its verdicts and rank ranges allow for its own pairs, as a "
        "family of its own, and not for the number of benchmarks. The overall ranking is one more family."
    )
