"""The report's figures on each model's own behaviour: its curves, its probabilities and its errors."""

from collections.abc import Iterator
from itertools import cycle, pairwise

import numpy as np
import polars as pl

from discordant.configs.words import clipped, sentences
from discordant.tasks.report.document import Block, Paragraph, section
from discordant.tasks.report.phrases import Units
from discordant.tasks.report.plots import AxisScale, Coordinates, Curve, Curves
from discordant.tasks.report.svg import SERIES, shortened
from discordant.tasks.report.views import ComparisonView

DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]
FEW_IN_BIN = 10  # samples, below which a point of a reliability diagram is mostly noise


def profiles(view: ComparisonView) -> Iterator[Block]:
    """Yield the sections on curves, calibration and errors, where there are such tables."""
    yield from section("At every threshold", _curves(view))
    yield from section("Are the probabilities right?", _reliability(view))
    yield from section("Errors", _errors(view))


def _share(title: str) -> AxisScale:
    return AxisScale(title, Units(percent=True).tick, limits=(0, 1))


def _points(view: ComparisonView, table: pl.DataFrame, across: str, up: str) -> dict[str, list[Coordinates]]:
    """Return the points of as many models as `top` says or there are colours: the verdict's, and then the best."""
    top = view.record.settings.top or len(SERIES)
    chosen = sorted(view.models, key=lambda model: model not in view.essential)[: None if top == "all" else top]
    drawn = table.drop_nulls([across, up])
    points = {model: drawn.filter(model=model).select(across, up).rows() for model in view.models if model in chosen}
    return {model: curve for model, curve in points.items() if curve}


def _figure(
    view: ComparisonView,
    name: str,
    titles: tuple[str, str],
    points: dict[str, list[Coordinates]],
    scales: tuple[AxisScale, AxisScale],
    guide: list[Coordinates],
    table: str = "curves",
) -> Curves:
    """Return a figure of each model's `points`, which come from `table`."""
    curves = [Curve(*curve, colour) for curve, colour in zip(points.items(), cycle(SERIES), strict=False)]
    legend, left_out = [(curve.colour, shortened(curve.label)) for curve in curves], ""
    if len(curves) < len(view.models):
        shown = f"{len(curves)} of {len(view.models):,} models, the best and those of the verdict"
        left_out = f"Shown: {shown}; {table}.parquet has all."
    return Curves(name, *titles, curves, scales, guide, dotted=table != "curves", legend=legend, left_out=left_out)


def _basis(view: ComparisonView) -> str:
    data = view.record.data
    return sentences(
        "Samples count by their weights." if data.effective_samples is not None else "",
        "All samples count alike, whatever their task." if data.tasks or len(data.benchmarks) > 1 else "",
        "Each model's first run is shown." if view.first.record.runs else "",
        "Nothing here is tested.",
    )


def _curves(view: ComparisonView) -> Iterator[Block]:
    table = view.tables.get("curves")
    if table is None or (table := table.drop_nulls(["false_positive_rate", "recall"])).is_empty():
        return
    name, several = _most_different_class(view, table), table["class"].n_unique() > 1
    table = table.filter(pl.col("class") == name)
    yield Paragraph(
        sentences(
            f'Each point of a curve is a threshold for telling "{clipped(name)}" from the rest.',
            f"Of the classes, that is where {' and '.join(view.focus[0])} differ most."
            if several and view.focus
            else "",
            _basis(view),
        )
    )
    roc = _points(view, table, "false_positive_rate", "recall")
    roc = {model: [(0.0, 0.0), *curve] for model, curve in roc.items()}
    titles = f'ROC curves of "{shortened(name)}"', "The top left is best, and the dashed line is chance."
    yield _figure(view, "roc", titles, roc, (_share("False-positive rate"), _share("Recall")), DIAGONAL)

    steps = {model: _steps(curve) for model, curve in _points(view, table, "recall", "precision").items()}
    base_rate = next(iter(steps.values()))[-1][1]  # the precision of flagging every sample
    titles = f'Precision and recall of "{shortened(name)}"', "The top right is best, and the dashed line is chance."
    scales = _share("Recall"), _share("Precision")
    yield _figure(view, "precision_recall", titles, steps, scales, [(0.0, base_rate), (1.0, base_rate)])


def _most_different_class(view: ComparisonView, table: pl.DataFrame) -> str:
    """Return the class on which the areas under the verdict's pair's curves lie furthest apart."""

    def area(model: str, name: str) -> float:
        of_model = table.filter(pl.col("class") == name, model=model)
        return float(np.trapezoid([0, *of_model["recall"]], [0, *of_model["false_positive_rate"]]))

    names: list[str] = table["class"].unique(maintain_order=True).to_list()
    if not view.focus:
        return names[0]
    model, reference = view.focus[0]
    return max(names, key=lambda name: abs(area(model, name) - area(reference, name)))


def _steps(points: list[Coordinates]) -> list[Coordinates]:
    """Return a curve as steps. A straight line between two thresholds would promise a precision that none reaches."""
    return [
        corner
        for (before, _), (recall, precision) in pairwise([(0.0, 0.0), *points])
        for corner in ((before, precision), (recall, precision))
    ]


def _reliability(view: ComparisonView) -> Iterator[Block]:
    table = view.tables.get("reliability")
    if table is None:
        return
    solid = table.filter(pl.col("n") >= FEW_IN_BIN)
    if not (points := _points(view, solid, "probability", "observed")):
        return
    name = table["class"][0]
    subject = "the likeliest class" if name is None else f'"{shortened(name)}"'
    yield Paragraph(
        sentences(
            f"Samples are grouped by the probability that a model gave {subject}.",
            "Below the dashed line it promised more than came true, and above it less.",
            f"Groups of fewer than {FEW_IN_BIN} samples are left out." if len(solid) < len(table) else "",
            _basis(view),
        )
    )
    titles = "Reliability of the probabilities", "On the dashed line, a probability comes true as often as it says."
    scales = _share(f"Probability given to {subject}"), _share("How often it was the truth")
    yield _figure(view, "reliability", titles, points, scales, DIAGONAL, "reliability")


def _errors(view: ComparisonView) -> Iterator[Block]:
    if "errors" not in view.tables:
        return
    yield Paragraph(
        sentences(
            "Each point is about a tenth of the samples, ordered by the truth.",
            "Even a good model tends to run high where the truth is low, and low where it is high.",
            _basis(view),
        )
    )
    tick = Units(percent=False).tick
    for name, column, title, subtitle in (
        ("errors", "mean_absolute_error", "Mean absolute error", "Lower is better."),
        ("bias", "mean_error", "Prediction minus truth", "Above the dashed line, a model predicts too much."),
    ):
        if points := _points(view, view.tables["errors"], "truth", column):
            truths = [truth for curve in points.values() for truth, _ in curve]
            scales, zero = (AxisScale("Truth", tick), AxisScale(title, tick)), [(min(truths), 0.0), (max(truths), 0.0)]
            yield _figure(view, name, (f"{title}, by the truth", subtitle), points, scales, zero, "errors")
