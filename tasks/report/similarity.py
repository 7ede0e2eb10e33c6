"""The report's section on how alike the models are."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from discordant.configs.words import sentences, share
from discordant.tasks.report.charts import Cell, Matrix
from discordant.tasks.report.columns import Column, grid_of, numbers
from discordant.tasks.report.document import Block, Heading, Limit, Paragraph, rows_to_build
from discordant.tasks.report.pairs import among, matrix_models, pooled
from discordant.tasks.report.phrases import Units, coefficient
from discordant.tasks.report.scopes import by_pair, overall
from discordant.tasks.report.svg import GOLD, PURPLE
from discordant.tasks.report.views import ComparisonView

ENSEMBLE_ROWS = 3


def similarity(view: ComparisonView) -> list[Block]:
    """Return the section on how alike the models' answers and errors are."""
    if not (view.focus and view.record.settings.explain and view.tells_right_from_wrong and "agreement" in view.tables):
        return []
    if not (of_pair := by_pair(view, _of_pair)).blocks:
        return []
    rest = [*_matrix(view), *_ensembles(view)]
    return [overall(view, [Heading("Agreement")]), of_pair, overall(view, rest)]


def _of_pair(view: ComparisonView) -> Iterator[Block]:
    row = view.focus_rows(view.tables["agreement"])[0]
    pair, labels, found = f"{row['model_a']} and {row['model_b']}", row["agreement"] is not None, []
    if labels:
        kappa = "kappa is undefined, as both always give that one answer"
        if row["kappa"] is not None:
            limits = f"{coefficient(row['kappa_low'])} to {coefficient(row['kappa_high'])}"
            kappa = f"kappa {coefficient(row['kappa'])}, {view.interval} {limits}"
        found.append(f"{pair} give the same answer on {share(row['agreement'])} of the samples ({kappa}).")
    if row["error_kappa"] is not None:
        who = "they" if labels else pair
        found.append(f"On which samples {who} get right, kappa is {coefficient(row['error_kappa'])}.")
    if len(view.models) > 2 and (fleiss := view.record.summary.fleiss_kappa) is not None:
        found.append(f"Over all {len(view.models):,} models, Fleiss' kappa is {coefficient(fleiss)}.")
    if found:
        yield Paragraph(sentences(*found, "Kappa measures likeness beyond chance, not quality.", pooled(view)))


def _matrix(view: ComparisonView) -> Iterator[Block]:
    if len(view.models) > 2 and view.record.settings.pairs == "all":
        table = view.tables["agreement"]
        labels = table["agreement"].is_not_null().any()
        names, limit = matrix_models(view, "agreement")
        kappas = among(table, names).select("model_a", "model_b", "kappa" if labels else "error_kappa").rows()
        title = f"Kappa between models, on {'their answers' if labels else 'right and wrong'}"
        yield kappa_matrix(title, names, kappas, limit)


def kappa_matrix(
    title: str, names: Sequence[str], kappas: Iterable[tuple[str, str, float | None]], limit: Limit
) -> Matrix:
    """Draw a matrix of kappas. `kappas` has two names and their kappa for each pair."""
    known = {frozenset((a, b)): kappa for a, b, kappa in kappas if kappa is not None}

    def cell(*pair: str) -> Cell | None:
        return _kappa_cell(known[key]) if (key := frozenset(pair)) in known else None

    lowest = -5 if any(kappa < 0 for kappa in known.values()) else 0
    scale = [_kappa_cell(step / 5) for step in range(lowest, 6)]
    subtitle = "A stronger colour is more alike: 1 is identical, and 0 is chance."
    return Matrix("kappa_matrix", title, subtitle, names, cell, scale, limit=limit)


def _kappa_cell(kappa: float) -> Cell:
    return Cell(PURPLE if kappa >= 0 else GOLD, max(abs(kappa), 0.03), coefficient(kappa))


def _ensembles(view: ComparisonView) -> Iterator[Block]:
    if "ensembles" not in view.tables:
        return
    table = view.tables["ensembles"].filter(pl.col("gain") > 0)
    if table.is_empty():
        return
    best = table.sort("oracle_accuracy", descending=True, maintain_order=True)
    yield Paragraph(
        "The most complementary pairs, by the share of samples that either gets right. "
        "That is a ceiling, which a real ensemble will fall short of."
    )
    columns = [
        Column("Pair", "{} and {}".format, ["model_a", "model_b"]),
        numbers("Better alone", share, "best_accuracy"),
        numbers("Either right", share, "oracle_accuracy"),
        numbers("Gain, in points", Units(percent=True).gap, "gain"),
    ]
    limit = Limit(ENSEMBLE_ROWS, "best", "pairs", "ensembles")
    yield grid_of(best, columns, limit, rows_to_build(view.record.settings.top))
