"""The report's section on slices, which leads with real differences and never with noise."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from discordant.configs.words import counted, joined, sentences
from discordant.tasks.report.charts import MOST_ROWS, Estimate, Intervals, Rule
from discordant.tasks.report.columns import Column, counts, grid_of
from discordant.tasks.report.document import Block, Grid, Limit, Paragraph, printable, section
from discordant.tasks.report.pairs import among, gap_columns
from discordant.tasks.report.relations import Relation, family_size, outcome, relation
from discordant.tasks.report.svg import BLUE, GREY, ORANGE, shortened
from discordant.tasks.report.views import ComparisonView, MetricView
from discordant.tasks.results.ranking import Row, swapped

MOST_DIFFERENCES, MOST_COLUMNS, FEW_MODELS = 12, 30, 10


def slices(view: ComparisonView) -> Iterator[Block]:
    """Yield the verdict's pair on each slice."""
    if "slices" not in view.tables:
        return
    metric, (model, reference) = view.first, view.focus[0]
    table = view.tables["slices"].filter(metric=metric.name)
    tested = view.focus_rows(among(table, list({name for pair in view.focus for name in pair})))
    rows = [row for row in tested if row["difference"] is not None]
    of_model = [row for row in rows if row["model_a"] == model]
    undefined = [_name(view, row) for row in tested if row["model_a"] == model and row["difference"] is None]
    if of_model:
        yield from _differences(view, rows, len(of_model), table["difference"].count())
    if undefined:
        yield Paragraph(
            f"{metric.column} is undefined in {counted(len(undefined), 'slice')}, such as one that lacks a class "
            f"which it needs: {joined(undefined, 6)}."
        )
    if of_model:
        yield _figure(view, of_model, model, reference)


def _differences(view: ComparisonView, rows: list[Row], count: int, tests: int) -> Iterator[Block]:
    metric, (model, reference) = view.first, view.focus[0]
    overall = {row["model_a"]: row["difference"] or 0 for row in view.focus_pairs}
    reversals: list[Row] = []
    others: list[Row] = []  # reversals of the other pairs
    alike: list[Row] = []
    for row in sorted(rows, key=lambda row: -abs(row["difference"])):
        turned = row if metric.sign * row["difference"] > 0 else swapped(row)  # `a` is the better here
        reverses = row["difference"] * overall[row["model_a"]] < 0
        if relation(turned) is Relation.AHEAD and (reverses or row["model_a"] == model):
            (others if row["model_a"] != model else reversals if reverses else alike).append(turned)

    real, among_all = [*reversals, *alike], counted(count, "slice")
    places = {name: [_name(view, row) for row in real if row["model_a"] == name] for name in (model, reference)}
    said = [f"{name} is {metric.words.ahead} in {joined(names, 6)}." for name, names in places.items() if names]
    lead = f"{model} and {reference} differ by more than noise in {len(real):,} of {among_all}."
    if reversals:
        lead = (
            f"{reversals[0]['model_a']} has the {metric.words.worse} {metric.title} overall, "
            f"but the {metric.words.better} in {len(reversals):,} of {among_all} against {reversals[0]['model_b']}."
        )
    if real:
        yield Paragraph(sentences(*said, "In the rest, a gap could be noise." if len(real) < count else ""), lead)
    else:
        yield Paragraph(f"In no slice do {model} and {reference} differ by more than noise on {metric.title}.")
    if others:
        yield Paragraph(f"Among the other models, {counted(len(others), 'reversal')} can't be put down to noise.")
    # The verdict's own pair goes first, but leaves the others half the table.
    first = MOST_DIFFERENCES - min(len(others), MOST_DIFFERENCES // 2)
    if shown := [*real[:first], *others, *real[first:]]:
        yield _grid(view, shown, tests)
    if family_size(metric, tests) > 1:
        yield Paragraph(
            "The verdicts allow for the number of slices and pairs. Each interval is for its own slice alone, so some "
            "leave out zero by luck."
        )


def _grid(view: ComparisonView, rows: list[Row], tests: int) -> Grid:
    columns = [
        Column("Slice", partial(_name, view)),
        Column(f"{view.first.words.better.capitalize()} here", str, ["model_a"]),
        Column("Than", str, ["model_b"]),
        *gap_columns(view, "Gap"),
        counts("Samples", "n"),
        Column("Verdict", lambda row: outcome(view.first, row, tests)),
    ]
    return grid_of(rows, columns, Limit(MOST_DIFFERENCES, "first", "differences", "slices"))


def _name(view: ComparisonView, row: Row) -> str:
    value: str = row["slice"]
    speaks_for_itself = value[:1].isalpha() and value not in ("true", "false")
    return value if speaks_for_itself and len(view.record.data.slice_columns) == 1 else f"{row['slice_by']}: {value}"


def _by_slice(view: ComparisonView, metric: MetricView) -> tuple[dict[str, int], dict[str, list[float | None]], str]:
    """Return the largest slices with their sizes, each model's figures on them, and what is left out."""
    table = view.tables["slice_metrics"].filter(metric=metric.name)
    keys = ["slice_by", "slice"]
    every = table.unique(keys, maintain_order=True).select(*keys, "n")
    kept = every.filter(pl.col("n").rank("ordinal", descending=True) <= MOST_COLUMNS)
    found = {row[:3]: row[3] for row in table.join(kept, on=keys, how="semi").select("model", *keys, "estimate").rows()}
    figures = {model: [found.get((model, by, name)) for by, name, _ in kept.rows()] for model in metric.by_model}
    _, left_out = Limit(MOST_COLUMNS, "largest", "slices", "slice_metrics").cut(len(every), None)
    return {_name(view, row): row["n"] for row in kept.to_dicts()}, figures, left_out


def slice_figures(view: ComparisonView, metric: MetricView) -> dict[str, Any] | None:
    """Return what a page needs to set any two models side by side on the slices."""
    if "slice_metrics" not in view.tables or len(view.models) < 2:
        return None
    sizes, figures, left_out = _by_slice(view, metric)
    units = metric.units
    scaled = [
        [float(f"{value * units.scale:.6g}") if value is not None and math.isfinite(value) else None for value in row]
        for row in figures.values()
    ]
    decimals = min(max(units.decimals(0), 0), 20)
    return {
        "sizes": [(printable(name), size) for name, size in sizes.items()],
        "figures": scaled,
        "decimals": decimals,
        "leftOut": left_out,
    }


def models_by_slice(view: ComparisonView) -> list[Block]:
    """Return the section with each model's figure on each slice."""
    if "slice_metrics" not in view.tables or len(view.models) < 2:
        return []
    metric, (sizes, figures, left_out) = view.first, _by_slice(view, view.first)
    rows = [[model, *map(metric.units.value, values)] for model, values in figures.items()]
    grid = Grid(["Model", *map(metric.header, sizes)], rows, view.limit(view.models, FEW_MODELS, "slice_metrics"))
    return section("Each model by slice", [grid, *([Paragraph(left_out)] if left_out else [])])


def _figure(view: ComparisonView, rows: list[Row], model: str, reference: str) -> Intervals:
    metric, overall = view.first, view.focus_pairs[0]

    def estimate(label: str, row: Row) -> Estimate:
        note = f"{metric.gap(row)}  (n = {row['n']:,})"
        return Estimate(label, row["difference"], row["ci_low"], row["ci_high"], relation(row).colour, note)

    whole = "All samples" if view.record.data.tasks is None else "Mean over tasks"
    return Intervals(
        "slices",
        f"{shortened(model)} minus {shortened(reference)}, by slice",
        f"{metric.column}{metric.units.in_unit}, with {view.interval}s. Colours allow for the number of comparisons.",
        [estimate(_name(view, row), row) for row in sorted(rows, key=lambda row: -metric.sign * row["difference"])],
        metric.units.gap_tick,
        [Rule(0)],
        [] if overall["difference"] is None else [estimate(whole, overall)],
        legend=[
            (BLUE, f"{shortened(model)} is {metric.words.ahead}"),
            (GREY, "could be noise"),
            (ORANGE, f"{shortened(model)} is {metric.words.behind}"),
        ],
        limit=Limit(MOST_ROWS, "most extreme", "slices", "slices", both_ends=True),
    )
