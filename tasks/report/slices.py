"""The report's section on slices, which leads with those that reverse the overall order."""

from collections.abc import Iterator

from discordant.configs.words import counted, joined, sentences
from discordant.tasks.report.charts import MOST_ROWS, Estimate, Intervals, Rule
from discordant.tasks.report.document import Block, Figure, Grid, Limit, Numeric, Paragraph
from discordant.tasks.report.pairs import p_title
from discordant.tasks.report.phrases import pvalue
from discordant.tasks.report.relations import Relation, family_size, outcome, relation
from discordant.tasks.report.svg import BLUE, GREY, ORANGE, shortened
from discordant.tasks.report.views import ComparisonView
from discordant.tasks.results.ranking import Row, swapped

REVERSALS = 12


def slices(view: ComparisonView) -> Iterator[Block]:
    """Yield the verdict's pair on each slice."""
    if "slices" not in view.tables:
        return
    metric, (model, reference) = view.first, view.focus[0]
    tested = view.focus_rows(view.tables["slices"].filter(metric=metric.name))
    rows = [row for row in tested if row["difference"] is not None]
    of_model = [row for row in rows if row["model_a"] == model]
    undefined = [_name(view, row) for row in tested if row["model_a"] == model and row["difference"] is None]
    if of_model:
        yield from _reversals(view, rows, len(of_model))
    if undefined:
        yield Paragraph(
            f"{metric.column} is undefined in {counted(len(undefined), 'slice')}, such as one that lacks a class "
            f"which it needs: {joined(undefined, 6)}."
        )
    if of_model:
        yield _figure(view, of_model, model, reference)


def _reversals(view: ComparisonView, rows: list[Row], count: int) -> Iterator[Block]:
    metric, (model, reference) = view.first, view.focus[0]
    overall = {row["model_a"]: row["difference"] or 0 for row in view.focus_pairs}
    of_model, others = [], []
    for row in rows:
        if row["difference"] * overall[row["model_a"]] < 0:
            turned = row if metric.sign * row["difference"] > 0 else swapped(row)  # `a` is the better here
            if row["model_a"] == model:
                of_model.append(turned)
            elif relation(turned) is Relation.AHEAD:
                others.append(turned)
    of_model.sort(key=lambda row: (relation(row) is not Relation.AHEAD, -abs(row["difference"])))

    if of_model:
        real = [_name(view, row) for row in of_model if relation(row) is Relation.AHEAD]
        noise = [_name(view, row) for row in of_model[len(real) :]]
        lead = (
            f"{of_model[0]['model_a']} has the {metric.words.worse} {metric.title} overall, "
            f"but the {metric.words.better} "
            f"in {len(of_model):,} of {counted(count, 'slice')} against {of_model[0]['model_b']}."
        )
        text = sentences(
            f"That is more than noise in {joined(real, 6)}." if real else "",
            f"It could be noise in {joined(noise, 6)}." if noise else "",
        )
        yield Paragraph(f" {text}", lead)
    else:
        yield Paragraph(f"No slice reverses the order of {model} and {reference} on {metric.title}.")
    if others:
        yield Paragraph(f"Among the other focus pairs, {counted(len(others), 'reversal')} can't be put down to noise.")
    # The verdict's own pair goes first, but leaves the others half the table.
    first = REVERSALS - min(len(others), REVERSALS // 2)
    if shown := [*of_model[:first], *others, *of_model[first:]]:
        yield _grid(view, shown, tests=len(rows))
    if family_size(metric, len(rows)) > 1:
        yield Paragraph(
            "The verdicts allow for the number of slices and pairs. Each interval is for its own slice alone, so some "
            "leave out zero by luck."
        )


def _grid(view: ComparisonView, rows: list[Row], tests: int) -> Grid:
    metric, better = view.first, view.first.words.better.capitalize()
    numbers = map(Numeric, (f"Gap{metric.units.in_unit}", view.interval, p_title(view)))
    return Grid(
        ["Slice", Numeric("Samples"), f"{better} here", f"{better} overall", *numbers, "Verdict"],
        [
            [
                _name(view, row),
                f"{row['n']:,}",
                row["model_a"],
                row["model_b"],
                metric.gap(row),
                metric.gap_range(row),
                pvalue(row["pvalue_adjusted"]),
                outcome(metric, row, tests),
            ]
            for row in rows
        ],
        Limit(REVERSALS, "first", "reversals", "slices"),
    )


def _name(view: ComparisonView, row: Row) -> str:
    value: str = row["slice"]
    speaks_for_itself = value[:1].isalpha() and value not in ("true", "false")
    return value if speaks_for_itself and len(view.record.data.slice_columns) == 1 else f"{row['slice_by']}: {value}"


def _figure(view: ComparisonView, rows: list[Row], model: str, reference: str) -> Figure:
    metric, overall = view.first, view.focus_pairs[0]

    def estimate(label: str, row: Row) -> Estimate:
        note = f"{metric.gap(row)}  (n = {row['n']:,})"
        return Estimate(label, row["difference"], row["ci_low"], row["ci_high"], relation(row).colour, note)

    whole = "All samples" if view.record.data.tasks is None else "Mean over tasks"
    chart = Intervals(
        f"{shortened(model)} minus {shortened(reference)}, by slice",
        f"{metric.column}{metric.units.in_unit}, with {view.interval}s. Colours allow for the number of comparisons.",
        [estimate(_name(view, row), row) for row in sorted(rows, key=lambda row: -metric.sign * row["difference"])],
        metric.units.gap_tick,
        [Rule(0)],
        [] if overall["difference"] is None else [estimate(whole, overall)],
        legend=[
            (BLUE, f"{shortened(model)} is {metric.words.ahead}"),
            (GREY, "could be noise"),
            (ORANGE, f"{shortened(reference)} is {metric.words.ahead}"),
        ],
        limit=Limit(MOST_ROWS, "most extreme", "slices", "slices", both_ends=True),
    )
    return Figure("slices", chart.title, chart)
