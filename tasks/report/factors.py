"""What the report says of a grid's factors."""

from collections.abc import Iterator

from discordant.configs.words import joined, sentences
from discordant.tasks.report.columns import Column, grid_of, names
from discordant.tasks.report.document import Block, Limit, Paragraph
from discordant.tasks.report.pairs import gap_columns
from discordant.tasks.report.relations import amount, better_or_worse, outcome
from discordant.tasks.report.views import ComparisonView
from discordant.tasks.results.ranking import Row, swapped

MOST_ROWS = 15


def _level_pairs(view: ComparisonView) -> list[Row]:
    """Return the first metric's pairs of levels, with the better as `a`, from the widest gap down."""
    rows = [row for row in view.rows("factors", metric=view.first.name) if row["difference"] is not None]
    turned = [row if view.first.sign * row["difference"] >= 0 else swapped(row) for row in rows]
    return sorted(turned, key=lambda row: -abs(row["difference"]))


def _interactions(view: ComparisonView) -> list[Row]:
    rows = view.rows("interactions", metric=view.first.name, significant=True)
    return sorted(rows, key=lambda row: row["log10_pvalue"])


def factors_verdict(view: ComparisonView) -> list[Block]:
    """Say which factors matter, and whether one's effect depends on another."""
    metric, rows = view.first, _level_pairs(view)
    if not rows:
        return []
    widest = {row["factor"]: row for row in reversed(rows) if row["significant"]}
    real = sorted(widest.values(), key=lambda row: -abs(row["difference"]))
    said = [
        f"{row['factor']} matters: on average, {row['model_a']} is "
        f"{better_or_worse(metric, abs(row['difference']), row)} than {row['model_b']}."
        for row in real
    ]
    if others := list(dict.fromkeys(row["factor"] for row in rows if row["factor"] not in widest)):
        said.append(f"No level of {joined(others, word='or')} is shown to differ from another on average.")
    if interactions := _interactions(view):
        row = interactions[0]
        said.append(f"But the effect of {row['factor_a']} depends on {row['factor_b']}, so choose the two together.")
    return [Paragraph(sentences(*said), "Factors:")]


def factors(view: ComparisonView) -> Iterator[Block]:
    """Yield each factor's pairs of levels, and the interactions that are real."""
    metric, rows = view.first, _level_pairs(view)
    if not rows:
        return
    yield Paragraph(
        f"A level's {metric.title} is its mean over all levels of the other factors, which were run with each. It says "
        "nothing of levels that weren't tried."
    )
    columns = [names("Factor", "factor"), names("Level", "model_a"), names("Against", "model_b")]
    columns += gap_columns(view, "Difference", "Adjusted p")
    columns.append(Column("Verdict", lambda row: outcome(metric, row, len(rows))))
    yield grid_of(rows, columns, Limit(MOST_ROWS, "widest", "pairs of levels", "factors"))
    if "interactions" in view.tables:
        said = [_interaction(view, row) for row in _interactions(view)[:3]]
        yield Paragraph(sentences(*said) or "No factor's effect is shown to depend on another's level.")


def _interaction(view: ComparisonView, row: Row) -> str:
    metric = view.first
    size = f"{amount(metric, row['difference'], row)} {'larger' if metric.sign * row['difference'] > 0 else 'smaller'}"
    return (
        f"The lead of {row['level_a']} over the other levels of {row['factor_a']} is {size} where {row['factor_b']} is "
        f"{row['level_b']} than elsewhere."
    )
