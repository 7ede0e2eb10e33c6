"""The section on pairwise preferences."""

from discordant.configs.words import counted
from discordant.tasks.report.columns import Column, counts, grid_of, numbers
from discordant.tasks.report.document import Block, Limit, Paragraph
from discordant.tasks.report.phrases import p_equals
from discordant.tasks.report.views import ComparisonView


def preferences(view: ComparisonView) -> list[Block]:
    """Return each model's wins, ties and losses, and what the order of the answers did to the judge."""
    by_model = {row["model"]: row for row in view.rows("preferences")}
    if not (rows := [by_model[model] for model in view.models if model in by_model]):
        return []
    columns = [Column("Model", str, ["model"]), Column("Against", str, ["opponent"])]
    columns.append(numbers("Win rate", view.first.value, "model"))
    columns += [counts(key.capitalize(), key) for key in ("wins", "ties", "losses")]
    text = "A prompt's score is the mean of its judgements, in which a tie counts half. Above a half, it is a win."
    if len({row["opponent"] for row in rows}) == 1 and rows[0]["opponent"] not in by_model:
        text += f" {rows[0]['opponent']} stands at 50%, as it would against itself."
    for bias in view.rows("position_bias"):
        text += (
            f" The answer that is shown first wins {bias['estimate']:.1%} of the time ({bias['ci_low']:.1%} to "
            f"{bias['ci_high']:.1%}, on {counted(bias['n'], 'prompt')}), where a fair judge has 50% "
            f"({p_equals(bias['pvalue'])})."
        )
    return [grid_of(rows, columns, Limit(20, "best", "models", "preferences")), Paragraph(text)]
