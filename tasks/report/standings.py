"""The report's leaderboard."""

from collections.abc import Iterator, Sequence

from discordant.configs.words import joined, sentences
from discordant.tasks.report.charts import MOST_ROWS, Estimate, Intervals
from discordant.tasks.report.columns import Column, grid_of, numbers
from discordant.tasks.report.document import Best, Block, Grid, Plotted
from discordant.tasks.report.phrases import UNDEFINED
from discordant.tasks.report.relations import direction
from discordant.tasks.report.svg import BLUE, GREY, INK, Axis
from discordant.tasks.report.views import AnyRanking, MetricView
from discordant.tasks.results.ranking import Row

LEADERBOARD_ROWS = 20
GLANCE_ROWS = 10
OVERLAP = "Intervals can overlap where the paired test still tells two models apart."
OTHER_METRICS = 3
INTERVAL = ("ci_low", "estimate", "ci_high")


def leaderboard_grid(
    view: AnyRanking, metric: MetricView, further: Sequence[Column] = (), most: int = LEADERBOARD_ROWS
) -> Grid:
    """Return a metric's ranking, with a column for each other metric and then the `further` ones."""
    rows, baselines = metric.standings, set(view.baselines.values())
    axis = Axis.around((row[name] for row in rows for name in INTERVAL if row[name] is not None), 0, 100)

    def name(row: Row) -> str:
        text: str = row["model"] + (" (baseline)" if row["model"] in baselines else "")
        return Best(text) if row["could_be_best"] else text

    columns = [numbers("Rank", lambda rank: str(rank or UNDEFINED), "rank"), Column("Model", name)]
    heading = view.heading(metric)
    if mean_ranks := view.mean_ranks(metric):
        heading = f"Mean {metric.title}"
        columns.append(numbers("Mean rank", lambda model: f"{mean_ranks[model]:.2f}", "model"))
    columns += [figures(metric, heading), numbers(view.interval, lambda row: _interval(view, metric, row, axis))]
    if is_ranged(metric):
        columns.append(numbers("Rank range", _rank_range, "rank_low", "rank_high"))
    if metric.is_corrected:
        columns.append(numbers("Raw, by the judge", metric.units.value, "raw_estimate"))
    columns += map(figures, view.others(metric)[:OTHER_METRICS])
    return grid_of(rows, [*columns, *further], view.limit(metric.by_model, most, "leaderboard"))


def figures(metric: MetricView, title: str = "") -> Column:
    """Return the column of the models' figures on a metric."""
    return Column(metric.header(title), metric.value, ["model"])


def _interval(view: AnyRanking, metric: MetricView, row: Row, axis: Axis) -> str:
    text = metric.units.value_range(row["ci_low"], row["ci_high"])
    if any(row[name] is None for name in INTERVAL):
        return text
    cell = Plotted(text)
    cell.places, cell.colour = [round(axis(row[name]), 1) for name in INTERVAL], colour(view, row)
    return cell


def is_ranged(metric: MetricView) -> bool:
    """Return whether the leaderboard has rank ranges."""
    return len(metric.standings) > 1 and metric.standings[0]["rank_low"] is not None


def _rank_range(low: int | None, high: int | None) -> str:
    if low is None:
        return UNDEFINED
    return str(low) if low == high else f"{low}–{high}"


def reading_aid(view: AnyRanking, metric: MetricView) -> str:
    """Return how to read a leaderboard."""
    contenders = [row["model"] for row in metric.standings if row["could_be_best"]]
    return sentences(
        direction(metric, *view.others(metric)[:OTHER_METRICS]),
        "A rank range holds the ranks that the tests can't rule out." if is_ranged(metric) else "",
        f"Any of {joined(contenders, most=8)}, in bold, could be the {metric.words.best}."
        if len(contenders) > 1
        else "",
    )


def forest(view: AnyRanking, metric: MetricView) -> Iterator[Block]:
    """Yield a figure of each model's estimate and interval."""
    rows = [row for row in metric.standings if row["estimate"] is not None]
    if not rows:
        return
    estimates = [
        Estimate(
            row["model"], row["estimate"], row["ci_low"], row["ci_high"], colour(view, row), metric.value(row["model"])
        )
        for row in rows
    ]
    yield Intervals(
        "forest",
        f"{view.heading(metric)}, with {view.interval}s",
        sentences("Lower is better." if metric.sign < 0 else "", OVERLAP),
        estimates,
        metric.units.tick,
        legend=legend(metric),
        limit=view.limit([row["model"] for row in rows], MOST_ROWS, "leaderboard"),
    )


def colour(view: AnyRanking, row: Row) -> str:
    """Return a model's colour in a figure."""
    if row["model"] in view.baselines.values():
        return INK
    return BLUE if row["could_be_best"] else GREY


def legend(metric: MetricView) -> list[tuple[str, str]]:
    """Return the colours of `colour`, with their meanings."""
    best = metric.words.best
    ranged = [(BLUE, f"could be the {best}"), (GREY, f"not the {best}")] if is_ranged(metric) else []
    return [*ranged, (INK, "baseline")]
