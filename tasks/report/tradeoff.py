"""One metric against another, such as quality against cost, and the models that none beats on both."""

from collections.abc import Iterator

from discordant.configs.words import joined
from discordant.tasks.report.document import Block, Figure, Paragraph
from discordant.tasks.report.plots import AxisScale, Scatter, Spot
from discordant.tasks.report.svg import BLUE, GREY, shortened
from discordant.tasks.report.views import MetricView


def pareto_front(gains: dict[str, tuple[float, float]]) -> list[str]:
    """Return the models that no other equals on both metrics and beats on one, from the best on the first down."""
    front: list[str] = []
    for model in sorted(gains, key=lambda model: gains[model], reverse=True):
        if not front or gains[model][1] > gains[front[-1]][1] or gains[model] == gains[front[-1]]:
            front.append(model)
    return front


def tradeoff(main: MetricView, other: MetricView) -> Iterator[Block]:
    """Yield a figure of one metric against another, with the models that nothing beats on both."""
    points = {
        model: (other.by_model[model]["estimate"], row["estimate"])
        for model, row in main.by_model.items()
        if row["estimate"] is not None and other.by_model.get(model, {}).get("estimate") is not None
    }
    if len(points) < 2 or not (main.record.is_directed and other.record.is_directed):
        return
    front = pareto_front({model: (main.sign * up, other.sign * across) for model, (across, up) in points.items()})
    corner = f"{'top' if main.sign > 0 else 'bottom'} {'right' if other.sign > 0 else 'left'}"
    chart = Scatter(
        f"{shortened(main.column)} against {shortened(other.title)}",
        f"The {corner} is best. Each point is a model.",
        [Spot(model, point, model in front) for model, point in points.items()],
        (AxisScale(other.column, other.units.tick, may_be_logarithmic=True), AxisScale(main.column, main.units.tick)),
        legend=[(BLUE, "on the Pareto front"), (GREY, "another model does better on both, or equals it on one")],
    )
    yield Figure("tradeoff", chart.title, chart)
    yield Paragraph(
        f"No model beats {joined(front, most=8, word='or')} on both {main.title} and {other.title}. "
        "This goes by the estimates alone, so a model just off the front may belong on it."
    )
