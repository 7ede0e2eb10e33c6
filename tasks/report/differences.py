"""The report's section on where the models differ: slices, classes and samples."""

from collections.abc import Iterator

import polars as pl

from discordant.configs.errors import clipped, counted
from discordant.tasks.report.charts import MOST_ROWS, Estimate, interval_chart, opposed_bars
from discordant.tasks.report.document import Block, Bullets, Figure, Grid, Paragraph, section
from discordant.tasks.report.phrases import joined, p_equals, pvalue, share
from discordant.tasks.report.standings import p_title
from discordant.tasks.report.svg import BLUE, GREY, ORANGE, shortened
from discordant.tasks.report.view import Row, View, swapped
from discordant.tasks.results import schemas

FEW = 5
REVERSALS = 12


def differences(view: View) -> Iterator[Block]:
    if not view.focus:
        return
    model, reference = view.focus[0]
    yield from section("Slices", _slices(view), 3)
    yield from section(f"Classes: {model} against {reference}", _classes(view, model, reference), 3)
    yield from section(f"Samples: {model} against {reference}", _samples(view, model, reference), 3)
    yield from section("Likely label errors", _label_errors(view), 3)


def _slices(view: View) -> Iterator[Block]:
    if "slices" not in view.tables:
        return
    metric = view.first
    rows = view.focus_rows(view.tables["slices"].filter(pl.col("metric") == metric.name).drop_nulls("difference"))
    overall = {row["model_a"]: row for row in view.focus_pairs}
    # Turned so that `a` is the model that is lower overall and higher here.
    reversals = [
        row if metric.sign * row["difference"] > 0 else swapped(row)
        for row in rows
        if row["difference"] * (overall[row["model_a"]]["difference"] or 0) < 0
    ]
    model, reference = view.focus[0]
    own = [row for row in reversals if {row["model_a"], row["model_b"]} == {model, reference}]
    own.sort(key=lambda row: (not row["significant"], -abs(row["difference"])))
    others = [row for row in reversals if row["significant"] and row not in own]
    count = sum(row["model_a"] == model for row in rows)
    if own:
        real, noise = (
            [_slice_name(view, row) for row in own if row["significant"] == wanted] for wanted in (True, False)
        )
        lead = (
            f"{own[0]['model_a']} has the worse {metric.title} overall, but the better in {len(own):,} of "
            f"{counted(count, 'slice')} against {own[0]['model_b']}."
        )
        yield Paragraph(
            (f" Its lead is more than noise in {joined(real, 6)}." if real else "")
            + (f" Its lead could be noise in {joined(noise, 6)}." if noise else ""),
            lead,
        )
    else:
        yield Paragraph(
            f"None of the {counted(count, 'slice')} reverses the order of {model} and {reference} on {metric.title}."
        )
    if others:
        yield Paragraph(f"Among the other focus pairs, {counted(len(others), 'reversal')} can't be put down to noise.")
    if shown := [*own[: REVERSALS - min(len(others), REVERSALS // 2)], *others][:REVERSALS]:
        header = [
            "Slice",
            ">Samples",
            "Better here",
            "Better overall",
            f">Gap{', points' if metric.units.percent else ''}",
        ]
        yield Grid(
            [*header, f">{view.interval}", f">{p_title(view)}", "Verdict"],
            [
                [
                    _slice_name(view, row),
                    f"{row['n']:,}",
                    row["model_a"],
                    row["model_b"],
                    metric.gap(row),
                    metric.gap_range(row),
                    pvalue(row["pvalue_adjusted"]),
                    "ahead" if row["significant"] else "could be noise",
                ]
                for row in shown
            ],
        )
    yield Paragraph(
        f"The verdicts allow for all {counted(len(rows), 'test')} of a slice and a focus pair. The intervals don't, "
        "so one can leave out zero where the verdict is open. slices.parquet has them all."
    )
    if count:
        yield _slice_figure(view, [row for row in rows if row["model_a"] == model], overall[model])


def _slice_name(view: View, row: Row) -> str:
    plain = (
        len(view.data["slice_columns"]) == 1 and row["slice"][:1].isalpha() and row["slice"] not in ("true", "false")
    )
    return str(row["slice"]) if plain else f"{row['slice_by']}: {row['slice']}"


def _slice_figure(view: View, rows: list[Row], overall: Row) -> Figure:
    metric, model, reference, total = view.first, overall["model_a"], overall["model_b"], len(rows)
    rows = sorted(rows, key=lambda row: -metric.sign * row["difference"])
    rows = rows if total <= MOST_ROWS else rows[: MOST_ROWS // 2] + rows[-MOST_ROWS // 2 :]
    colours = {model: BLUE, reference: ORANGE, None: GREY}
    estimates = [
        Estimate(
            label,
            row["difference"],
            row["ci_low"],
            row["ci_high"],
            colours[row["winner"]],
            f"{metric.gap(row)}  (n = {row['n']:,})",
        )
        for label, row in [*((_slice_name(view, row), row) for row in rows), ("All samples", overall)]
        if row["difference"] is not None
    ]
    title = f"{shortened(model)} minus {shortened(reference)}, by slice"
    subtitle = f"{metric.column}{', in points' if metric.units.percent else ''}, with {view.interval}s." + (
        f" The {len(rows)} most extreme of {total:,}." if total > len(rows) else ""
    )
    legend = [
        (BLUE, f"{shortened(model)} is ahead"),
        (GREY, "could be noise"),
        (ORANGE, f"{shortened(reference)} is ahead"),
    ]
    return Figure(
        "slices", title, interval_chart(title, subtitle, estimates, metric.units.gap_tick, legend, reference=0)
    )


def _pair_rows(view: View, name: str, model: str, reference: str) -> list[Row]:
    if name not in view.tables:
        return []
    pair = [model, reference]
    return view.focus_rows(view.tables[name].filter(pl.col("model_a").is_in(pair) & pl.col("model_b").is_in(pair)))


def _classes(view: View, model: str, reference: str) -> Iterator[Block]:
    rows = _pair_rows(view, "class_pairs", model, reference)
    found = sorted((row for row in rows if row["significant"]), key=lambda row: row["log10_pvalue"])
    if len(rows) > 2 and found:  # with two classes, each one's test is the overall test
        sides = [
            f"{name} is better at {joined(won, FEW)}"
            for name in (model, reference)
            if (won := [row["class"] for row in found if row["winner"] == name])
        ]
        yield Paragraph(f"At telling one class from the rest, {'; '.join(sides)}.")
        yield Grid(
            ["Class", f">F1 of {model}", f">F1 of {reference}", ">Fixed", ">Broken", f">{p_title(view)}"],
            [
                [
                    clipped(row["class"]),
                    share(row["f1_a"]),
                    share(row["f1_b"]),
                    f"{row['only_a_correct']:,}",
                    f"{row['only_b_correct']:,}",
                    pvalue(row["pvalue_adjusted"]),
                ]
                for row in found[:FEW]
            ],
        )
        bars = [(row["class"], row["only_b_correct"], row["only_a_correct"]) for row in found[:20]]
        title = f"Classes on which {shortened(model)} differs from {shortened(reference)}"
        yield Figure(
            "classes",
            title,
            opposed_bars(
                title, "Samples, on the question of whether each is of this class.", bars, ("broken", "fixed")
            ),
        )
    if "confusions" in view.tables:
        changes = view.tables["confusions"].filter(pl.col("model") == model, pl.col("change").abs() >= 3).to_dicts()
        grew, shrank = (
            [row for row in changes if row["change"] > 0][:3],
            [row for row in changes[::-1] if row["change"] < 0][:3],
        )
        items = [
            f"{word}: {'; '.join(map(_confusion, own))}." for word, own in (("More", grew), ("Fewer", shrank)) if own
        ]
        if items:
            yield Paragraph(
                f"The mistakes that {model} makes most differently from {reference}, as counts without a test:"
            )
            yield Bullets(items)
    for row in _pair_rows(view, "label_shift", model, reference):
        if row["pvalue_adjusted"] is not None and row["pvalue_adjusted"] <= view.settings["alpha"]:
            yield Paragraph(
                "The two also differ in how often they give each label (Stuart-Maxwell, "
                f"{p_equals(row['pvalue_adjusted'])}). "
                "That test never sees the truth, so it says nothing about which model is better."
            )


def _confusion(row: Row) -> str:
    mistake = "left without a valid answer" if row["prediction"] is None else f"taken for {clipped(row['prediction'])}"
    return f"{clipped(row['label'])} {mistake} ({row['count']:,} against {row['baseline_count']:,})"


def _samples(view: View, model: str, reference: str) -> Iterator[Block]:
    if "samples" not in view.tables:
        return
    own = view.tables["samples"].filter(pl.col("model") == model)
    rows = [row for change in ("broken", "fixed") for row in own.filter(pl.col("change") == change).head(3).to_dicts()]
    if not rows:
        return
    carried = own.columns[len(schemas.SAMPLES) :]
    if view.data["classes"]:
        titles, names = ["Truth", model, reference], ["label", "prediction", "baseline_prediction"]
    else:
        titles, names = [model, reference], ["score", "baseline_score"]
    yield Grid(
        ["Change", "Id", *(f" {title}" for title in (*titles, *carried))],
        [[row["change"], *(_cell(row[name]) for name in ("id", *names, *carried))] for row in rows],
    )
    yield Paragraph(
        f"samples.parquet lists up to {view.settings['max_examples']:,} fixed and as many broken samples for each "
        "focus pair."
    )


def _label_errors(view: View) -> Iterator[Block]:
    table = view.tables.get("label_errors")
    if table is None or table.is_empty():
        return
    carried, total = table.columns[len(schemas.LABEL_ERRORS) :], view.run["summary"]["label_errors"]
    listed = "them" if total == len(table) else f"the first {len(table):,}"
    yield Paragraph(
        f"On {counted(total, 'sample')}, nearly all models give the same answer, and the truth says otherwise. "
        f"Those are either hard or mislabelled; label_errors.parquet lists {listed}."
    )
    yield Grid(
        ["Id", "Truth", "Common answer", ">Models", *(f" {title}" for title in carried)],
        [
            [
                *(_cell(row[name]) for name in ("id", "label", "prediction")),
                f"{row['models_agreeing']} of {row['models']}",
                *(_cell(row[name]) for name in carried),
            ]
            for row in table.head(FEW).to_dicts()
        ],
    )


def _cell(value: str | float | None) -> str:
    return "(none)" if value is None else clipped(value) if isinstance(value, str) else f"{value:.4g}"
