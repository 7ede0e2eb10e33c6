"""The report's section on where the verdict's pair differs: slices, classes and samples."""

from collections.abc import Iterable, Iterator

import polars as pl

from discordant.configs.words import clipped, counted, joined, sentences, share, verb
from discordant.tasks.report.charts import Change, OpposedBars
from discordant.tasks.report.columns import Column, counts, grid_of, names, numbers
from discordant.tasks.report.document import Block, Bullets, Heading, Limit, Paragraph, Scoped, rows_to_build, section
from discordant.tasks.report.examples import cell_text, examples_grid
from discordant.tasks.report.found import found_slices
from discordant.tasks.report.pairs import among, pooled
from discordant.tasks.report.phrases import Units, p_equals, pvalue
from discordant.tasks.report.scopes import by_pair
from discordant.tasks.report.slices import slices
from discordant.tasks.report.svg import shortened
from discordant.tasks.report.views import ComparisonView
from discordant.tasks.results import schemas
from discordant.tasks.results.ranking import Row

LABEL_ERROR_TITLES = {"Id": "id", "Truth": "label", "Common answer": "prediction"}
FEW, SOME = 5, 20
EXAMPLES = 3  # of each kind of change


def differences(view: ComparisonView) -> list[Block]:
    """Return the sections on where a pair differs. On a page they follow the visitor's pair, and need no heading."""
    parts = [
        by_pair(view, lambda view: section("Slices that the search found", found_slices(view), 3)),
        by_pair(view, lambda view: _titled("Slices", view, slices(view)), metrics=True),
        by_pair(view, _classes_and_samples),
    ]
    heading = [Heading("Where the models differ")] if any(part.blocks for part in parts) else []
    return [Scoped(heading, list), *parts]


def _titled(title: str, view: ComparisonView, blocks: Iterable[Block]) -> list[Block]:
    return section(f"{title}: {' against '.join(view.focus[0])}", blocks, 3)


def _classes_and_samples(view: ComparisonView) -> Iterator[Block]:
    model, reference = view.focus[0]
    classes = [*_classes(view, model, reference), *_confusions(view, model, reference), *_label_shift(view)]
    if classes and pooled(view):
        classes.insert(0, Paragraph(pooled(view)))
    yield from _titled("Classes", view, classes)
    yield from _titled("Tags", view, _tags(view, model, reference))
    yield from _titled("Samples", view, _samples(view, model))


def _pair_rows(view: ComparisonView, table: str) -> list[Row]:
    return view.focus_rows(among(view.tables[table], view.focus[0])) if table in view.tables else []


def _classes(view: ComparisonView, model: str, reference: str) -> Iterator[Block]:
    rows = _pair_rows(view, "class_pairs")
    found = sorted((row for row in rows if row["significant"]), key=lambda row: row["log10_pvalue"])
    if len(rows) <= 2 or not found:  # with two classes, each one's test is the overall test
        return
    sides = [
        f"{name} is better at {joined(won, FEW)}"
        for name in (model, reference)
        if (won := [row["class"] for row in found if row["winner"] == name])
    ]
    yield Paragraph(f"At telling one class from the rest, {'; '.join(sides)}.")
    columns = [
        names("Class", "class"),
        numbers(f"F1 of {model}", share, "f1_a"),
        numbers(f"F1 of {reference}", share, "f1_b"),
        counts("Fixed", "only_a_correct"),
        counts("Broken", "only_b_correct"),
        numbers(view.p_title, pvalue, "pvalue_adjusted"),
    ]
    yield grid_of(found, columns, Limit(FEW, "clearest", "classes that differ", "class_pairs"))
    yield OpposedBars(
        "classes",
        f"Classes on which {shortened(model)} differs from {shortened(reference)}",
        "Samples, on the question of whether each is of this class.",
        [Change(row["class"], broken=row["only_b_correct"], fixed=row["only_a_correct"]) for row in found],
        limit=Limit(SOME, "clearest", "classes that differ", "class_pairs"),
    )


def _tags(view: ComparisonView, model: str, reference: str) -> Iterator[Block]:
    if "tags" not in view.tables:
        return
    candidate, other = (view.tables["tags"].filter(model=name) for name in (model, reference))
    both = candidate.join(other.select("tag", other_f1="f1"), on="tag", maintain_order="left")
    both = both.with_columns(gap=pl.col("f1") - pl.col("other_f1"))
    both = both.sort(pl.col("gap").abs(), descending=True, nulls_last=True, maintain_order=True)
    untested = "The largest gaps come first. They are not tested, and those of rare tags are mostly noise."
    yield Paragraph(sentences(untested, pooled(view)))
    columns = [
        names("Tag", "tag"),
        counts("Samples", "support"),
        numbers(f"F1 of {model}", share, "f1"),
        numbers(f"F1 of {reference}", share, "other_f1"),
        numbers("Gap, in points", Units(percent=True).gap, "gap"),
    ]
    yield grid_of(both, columns, Limit(SOME, "first", "tags", "tags"), rows_to_build(view.record.settings.top))


def _confusions(view: ComparisonView, model: str, reference: str) -> Iterator[Block]:
    changes = view.rows("confusions", model=model)
    grown = [row for row in changes if row["change"] >= 3]
    shrunk = [row for row in reversed(changes) if row["change"] <= -3]
    items = [
        f"{word}: {'; '.join(map(_confusion, rows[:EXAMPLES]))}."
        for word, rows in (("More", grown), ("Fewer", shrunk))
        if rows
    ]
    if items:
        yield Paragraph(f"The mistakes that {model} makes most differently from {reference}, as counts without a test:")
        yield Bullets(items)


def _confusion(row: Row) -> str:
    mistake = "left without a valid answer" if row["prediction"] is None else f"taken for {clipped(row['prediction'])}"
    return f"{clipped(row['label'])} {mistake} ({row['count']:,} against {row['baseline_count']:,})"


def _label_shift(view: ComparisonView) -> Iterator[Block]:
    for row in _pair_rows(view, "label_shift"):
        if row["pvalue_adjusted"] is not None and row["pvalue_adjusted"] <= view.record.settings.alpha:
            yield Paragraph(
                f"The two differ in how often they give each label "
                f"(Stuart-Maxwell, {p_equals(row['pvalue_adjusted'])}). "
                "That test never sees the truth, so it says nothing about which model is better."
            )


def _samples(view: ComparisonView, model: str) -> Iterator[Block]:
    if "samples" not in view.tables or not view.tells_right_from_wrong:
        return
    of_model = view.tables["samples"].filter(model=model)
    if of_model.is_empty():
        return
    for change in ("broken", "fixed"):
        if len(listed := of_model.filter(change=change)):
            yield examples_grid(view, listed, Limit(EXAMPLES, "first", f"listed as {change}", total=len(listed)))
    scored = of_model["score"].is_not_null().any() or of_model["baseline_score"].is_not_null().any()
    most = view.record.settings.max_examples
    moved = f"the samples that moved most. Here fixed means that {model} does better on one, and broken worse"
    text = f"These are {moved if scored else 'examples'}. "
    text += f"For each model, samples.parquet lists up to {counted(most, 'sample')} of each kind."
    if view.record.data.gold_samples:
        text += " A sample has its trusted score if there is one, and else the judge's."
    yield Paragraph(text)


def label_errors(view: ComparisonView) -> Iterator[Block]:
    """Yield the samples on which nearly all models go against the truth."""
    table = view.tables.get("label_errors")
    if table is None or table.is_empty():
        return
    total = view.record.summary.label_errors
    yield Paragraph(
        sentences(
            f"On {counted(total, 'sample')}, nearly all models give the same answer, and the truth says otherwise.",
            f"{verb(total, 'It is', 'Those are')} either hard or mislabelled.",
            f"label_errors.parquet lists the first {len(table):,}." if len(table) < total else "",
        )
    )
    columns = [Column(title, cell_text, [key]) for title, key in LABEL_ERROR_TITLES.items()]
    columns.append(numbers("Models", "{} of {}".format, "models_agreeing", "models"))
    columns += [Column(name, cell_text, [name]) for name in table.columns if name not in schemas.LABEL_ERRORS]
    limit = Limit(FEW, "first", "samples", "label_errors" if len(table) == total else "", total=total)
    yield grid_of(table, columns, limit, rows_to_build(view.record.settings.top))
