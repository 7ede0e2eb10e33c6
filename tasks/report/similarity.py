"""The report's section on how alike the models are."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from discordant.tasks.report.charts import MOST_ROWS, Cell, matrix_chart
from discordant.tasks.report.document import Block, Figure, Grid, Paragraph
from discordant.tasks.report.phrases import Units, coefficient, share
from discordant.tasks.report.svg import BLUE, ORANGE
from discordant.tasks.report.view import View


def similarity(view: View) -> Iterator[Block]:
    if not view.focus or not view.settings["explain"]:
        return
    table, labels = view.tables["agreement"], bool(view.data["classes"])
    row, column = view.focus_rows(table)[0], "kappa" if labels else "error_kappa"
    pair, sentences = f"{row['model_a']} and {row['model_b']}", []
    if labels:
        kappa = (
            f"kappa {coefficient(row['kappa'])}, {view.interval} {coefficient(row['kappa_low'])} to "
            f"{coefficient(row['kappa_high'])}"
        )
        kappa = "kappa is undefined, as both always give that one answer" if row["kappa"] is None else kappa
        sentences.append(f"{pair} give the same answer on {share(row['agreement'])} of the samples ({kappa}).")
    if row["error_kappa"] is not None:
        sentences.append(
            f"On which samples {'they' if labels else pair} get right, kappa is {coefficient(row['error_kappa'])}."
        )
    if len(view.models) > 2 and (fleiss := view.run["summary"]["fleiss_kappa"]) is not None:
        sentences.append(f"Over all {len(view.models):,} models, Fleiss' kappa is {coefficient(fleiss)}.")
    if not sentences:
        return
    yield Paragraph(" ".join(sentences) + " Kappa measures likeness beyond chance, not quality.")
    if len(view.models) > 2 and view.settings["pairs"] == "all":
        names = view.models[:MOST_ROWS]
        shown = table.filter(pl.col("model_a").is_in(names) & pl.col("model_b").is_in(names))
        kappas = {(a, b): value for a, b, value in shown.select("model_a", "model_b", column).iter_rows()}
        yield kappa_matrix(
            f"Kappa between models, on {'their answers' if labels else 'right and wrong'}", names, kappas
        )
    yield from _ensembles(view)


def kappa_matrix(title: str, names: Sequence[str], kappas: Mapping[tuple[str, str], float | None]) -> Figure:
    """`kappas` holds each pair once, in either order."""

    def cell(row: int, column: int) -> Cell | None:
        value = kappas.get((names[row], names[column]), kappas.get((names[column], names[row])))
        return (
            None if value is None else Cell(BLUE if value >= 0 else ORANGE, max(abs(value), 0.03), coefficient(value))
        )

    return Figure(
        "kappa_matrix",
        title,
        matrix_chart(title, "Darker is more alike: 1 is identical, and 0 is chance.", names, cell),
    )


def _ensembles(view: View) -> Iterator[Block]:
    if "ensembles" not in view.tables:
        return
    table = view.tables["ensembles"].filter(pl.col("gain") > 0)
    best = table.sort("oracle_accuracy", descending=True, maintain_order=True).head(3).to_dicts()
    if best:
        yield Paragraph(
            "The most complementary pairs, by their accuracy if the right answer of either could always be picked. "
            "That is a ceiling, which a real ensemble will fall short of."
        )
        yield Grid(
            ["Pair", ">Better alone", ">Either right", ">Gain, points"],
            [
                [
                    f"{row['model_a']} and {row['model_b']}",
                    share(row["best_accuracy"]),
                    share(row["oracle_accuracy"]),
                    Units(True).gap(row["gain"]),
                ]
                for row in best
            ],
        )
