"""How one model of a pair stands to the other, in the words that every sentence, table and figure uses."""

from enum import Enum

from discordant.configs.words import counted, joined
from discordant.tasks.report.phrases import SAME
from discordant.tasks.report.svg import BLUE, GREY, ORANGE
from discordant.tasks.report.views import MetricView
from discordant.tasks.results.ranking import Row


class Relation(Enum):
    """Its words in a table, and as the verb of one model and of several."""

    AHEAD = "ahead", "is ahead of", "are ahead of"
    BEHIND = "behind", "is behind", "are behind"
    OPEN = "can't be told apart", "can't be told apart from", "can't be told apart from"
    # The test has a winner, but the interval holds zero.
    MAYBE_BETTER = "may be better", "may be better than", "may be better than"
    MAYBE_WORSE = "may be worse", "may be worse than", "may be worse than"

    def __init__(self, word: str, of_one: str, of_several: str) -> None:
        self.word, self.of_one, self.of_several = word, of_one, of_several

    @property
    def colour(self) -> str:
        return {Relation.AHEAD: BLUE, Relation.BEHIND: ORANGE}.get(self, GREY)


def relation(row: Row) -> Relation:
    """Return how a pair's `a` stands to its `b`."""
    if row["winner"] is None:
        return Relation.OPEN
    won = row["winner"] == row["model_a"]
    if row["ci_low"] is not None and not excludes_zero(row):
        return Relation.MAYBE_BETTER if won else Relation.MAYBE_WORSE
    return Relation.AHEAD if won else Relation.BEHIND


def excludes_zero(row: Row) -> bool:
    """Return whether a pair's interval lies wholly on one side of zero."""
    return row["ci_low"] is not None and row["ci_high"] is not None and (row["ci_low"] > 0 or row["ci_high"] < 0)


def needs_explaining(row: Row) -> bool:
    """Return whether the interval seems to tell apart two models that the verdict doesn't."""
    return relation(row) is Relation.OPEN and excludes_zero(row)


def family_size(metric: MetricView, tests: int | None = None) -> int:
    """Return the comparisons that a verdict allows for: by default, the metric's pairs."""
    return 1 if metric.record.adjustment == "none" else tests or len(metric.pairs)


def outcome(metric: MetricView, row: Row, tests: int | None = None) -> str:
    """Return the verdict in a table. It explains itself where the interval beside it seems to say otherwise."""
    found, family = relation(row), family_size(metric, tests)
    if needs_explaining(row):
        if family > 1:
            return f"{found.word} once all {family:,} comparisons are allowed for"
        return f"{found.word} by the test, which is stricter than the interval"
    return said_of(metric, found) + importance(metric, row)


def said_of(metric: MetricView, found: Relation) -> str:
    """Return a relation's words in a table, which don't judge a score whose direction is unknown."""
    words = metric.words
    return {
        Relation.AHEAD: words.ahead,
        Relation.BEHIND: words.behind,
        Relation.MAYBE_BETTER: f"may be {words.better}",
        Relation.MAYBE_WORSE: f"may be {words.worse}",
    }.get(found, found.word)


def importance(metric: MetricView, row: Row) -> str:
    """Return what a margin says about a gap that is real."""
    margin = metric.record.least_gap
    if margin is None or relation(row) not in (Relation.AHEAD, Relation.BEHIND) or row["exceeds_margin"]:
        return ""
    if row["exceeds_margin"] is False:
        return ", but by less than matters"
    return f", but {'probably' if abs(row['difference']) < margin else 'perhaps'} by less than matters"


def gain_limits(metric: MetricView, row: Row, kind: str = "ci") -> tuple[float, float] | None:
    """Return how much better `a` is at worst and at best, whichever direction is better."""
    low, high = row.get(f"{kind}_low"), row.get(f"{kind}_high")
    if low is None or high is None:
        return None
    return (low, high) if metric.sign > 0 else (-high, -low)


def _width(row: Row) -> float | None:
    return None if row["ci_low"] is None else row["ci_high"] - row["ci_low"]


def amount(metric: MetricView, gain: float, row: Row) -> str:
    """Write a size, '1.6 points', to the digits that the row's interval warrants."""
    return metric.units.size(gain, _width(row)) + metric.units.unit


def better_or_worse(metric: MetricView, gain: float, row: Row) -> str:
    """Write a gain as in '1.6 points worse'."""
    return metric.units.change(gain, metric.words.better if gain > 0 else metric.words.worse, _width(row))


def span(metric: MetricView, limits: tuple[float, float], row: Row) -> str:
    """Write an interval as in '3.4 to 8.6 points better', or 'from 0.4 points worse to 0.6 points better'."""
    worst, best = limits
    if worst * best <= 0:
        return f"from {better_or_worse(metric, worst, row)} to {better_or_worse(metric, best, row)}"
    near, far = sorted(limits, key=abs)
    return f"{metric.units.size(near, _width(row))} to {better_or_worse(metric, far, row)}"


def direction(*metrics: MetricView) -> str:
    """Say which way is better, wherever a reader could take it the other way or the user could have got it wrong."""
    directed = [metric for metric in metrics if metric.record.is_directed]
    higher = [metric.title for metric in directed if metric.sign > 0 and metric.record.is_score]
    lower = [metric.title for metric in directed if metric.sign < 0]
    sides = {"higher": higher, "lower": lower}
    said = [f"For {joined(titles, most=20)}, {side} counts as better." for side, titles in sides.items() if titles]
    if unknown := [metric.title for metric in metrics if not metric.record.is_directed]:
        said.append(
            f"Nothing says which way is good for {joined(unknown, most=20)}, so the highest is just listed first."
        )
    return " ".join(said)


def how_far(metric: MetricView, row: Row, confidence: str, measured: str) -> str:
    """Return one sentence on the size of the gap and its doubt. `measured` says where or how it was measured."""
    if row["difference"] is None:
        return f"The gap between {row['model_a']} and {row['model_b']} is undefined."
    gap = better_or_worse(metric, metric.sign * row["difference"], row)
    seen = f"{measured}, {row['model_a']} is {gap} {'from' if gap == SAME else 'than'} {row['model_b']}"
    limits, found = gain_limits(metric, row), relation(row)
    if limits is None:
        return f"{seen}; how far off that could be can't be said."
    likely = span(metric, limits, row)
    if found in (Relation.AHEAD, Relation.BEHIND):
        return f"{seen}; with {confidence} confidence, it is really {likely}."
    if found is not Relation.OPEN:
        return f"{seen}, and the test finds a difference, yet it could really be anywhere {likely}."
    if not excludes_zero(row):
        return f"{seen}, but it could really be anywhere {likely} ({confidence} confidence)."
    if (family := family_size(metric)) == 1:
        return (
            f"{seen}; its {confidence} interval is {likely}, but the test is stricter, and finds that it may be luck."
        )
    jointly, comparisons = gain_limits(metric, row, "simultaneous"), counted(family, "comparison")
    if jointly and jointly[0] <= 0 <= jointly[1]:
        return f"{seen}, but allowing for all {comparisons} it could be anywhere {span(metric, jointly, row)}."
    return f"{seen}, but among {comparisons} some look that far apart by luck."
