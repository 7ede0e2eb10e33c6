"""One metric against another, such as quality against cost, and the models that none beats on both."""

from collections.abc import Iterator

from discordant.configs.words import joined, sentences
from discordant.tasks.report.document import Block, Paragraph
from discordant.tasks.report.plots import AxisScale, Scatter, Spot
from discordant.tasks.report.relations import Relation, amount, gain_limits, relation
from discordant.tasks.report.standings import colour, legend
from discordant.tasks.report.svg import shortened
from discordant.tasks.report.views import AnyRanking, MetricView


def pareto_front(gains: dict[str, tuple[float, float]]) -> list[str]:
    """Return the models that no other equals on both metrics and beats on one, from the best on the first down."""
    front: list[str] = []
    for model in sorted(gains, key=lambda model: gains[model], reverse=True):
        if not front or gains[model][1] > gains[front[-1]][1] or gains[model] == gains[front[-1]]:
            front.append(model)
    return front


def cheapest(view: AnyRanking) -> str:
    """Name the cheapest model that can't be told from the best. A cost is a further score of which less is better."""
    main, leader = view.first, view.models[0]
    cost = next((metric for metric in view.others(main) if is_cost(metric)), None)
    rows = main.against(leader)
    tied = [model for model in view.models if model in rows and relation(rows[model]) is Relation.OPEN]
    tied = [model for model in tied if main.by_model[model]["could_be_best"] is not False]  # nor does another beat it
    if cost is None or not tied or any(cost.by_model[model]["estimate"] is None for model in [leader, *tied]):
        return ""
    model = min([leader, *tied], key=lambda model: cost.by_model[model]["estimate"])
    among = f"the {len(tied) + 1:,} models that can't be told from the best"
    text = f"If {cost.title} counts, choose {model}: of {among}, it has the lowest, {cost.value(model)}"
    if model == leader:
        return f"{text}."
    saving = cost.against(leader).get(model)
    limits = gain_limits(main, rows[model], "simultaneous") or gain_limits(main, rows[model])
    luck = "" if saving and relation(saving) is Relation.AHEAD else ", a gap that could be luck"
    risk = ""
    if limits and limits[0] < 0:
        risk = f"On {main.title} it could be up to {amount(main, limits[0], rows[model])} worse."
    return sentences(f"{text} against {cost.value(leader)} for {leader}{luck}.", risk)


def is_cost(metric: MetricView) -> bool:
    """Return whether it is a score of the user's of which less is better."""
    return metric.record.is_score and metric.record.is_directed and metric.sign < 0


def tradeoff(view: AnyRanking, main: MetricView, other: MetricView) -> Iterator[Block]:
    """Yield a figure of one metric against another, with the models that nothing beats on both."""
    points = {
        model: (other.by_model[model]["estimate"], row["estimate"])
        for model, row in main.by_model.items()
        if row["estimate"] is not None and other.by_model.get(model, {}).get("estimate") is not None
    }
    if len(points) < 3 or not (main.record.is_directed and other.record.is_directed):
        return
    front = pareto_front({model: (main.sign * up, other.sign * across) for model, (across, up) in points.items()})
    if len(front) < 2 and not is_cost(other):  # one model is best on both, and nothing is traded
        return
    corner = f"{'top' if main.sign > 0 else 'bottom'} {'right' if other.sign > 0 else 'left'}"
    # Those that could be the best are named first, from the best on the other metric down.
    order = sorted(
        points, key=lambda model: (not main.by_model[model]["could_be_best"], -other.sign * points[model][0])
    )
    spots = [Spot(model, points[model], model in front, colour(view, main.by_model[model])) for model in order]
    yield Scatter(
        "tradeoff",
        f"{shortened(main.column)} against {shortened(other.title)}",
        f"The {corner} is best. The dashed line joins the models that none beats on both.",
        spots,
        (AxisScale(other.column, other.units.tick, may_be_logarithmic=True), AxisScale(main.column, main.units.tick)),
        legend=legend(main),
    )
    yield Paragraph(
        f"No model beats {joined(front, most=8, word='or')} on both {main.title} and {other.title}. "
        "This goes by the estimates alone, so a model just off the front may belong on it."
    )
