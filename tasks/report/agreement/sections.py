"""The report on agreement, from its tables and the record of the run alone."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from discordant.configs.words import capital, clipped, counted, joined, sentences, share
from discordant.tasks.report.agreement import opening
from discordant.tasks.report.agreement.view import TITLES, AgreementView, decimal, estimate, limits, share_limits
from discordant.tasks.report.charts import MOST_IN_MATRIX, MOST_ROWS, Estimate, Intervals
from discordant.tasks.report.columns import counts, grid_of, names, numbers
from discordant.tasks.report.document import Block, Document, Grid, Limit, Numeric, PaperTable, Paragraph, section
from discordant.tasks.report.outline import run_report
from discordant.tasks.report.phrases import Units, p_equals, pvalue
from discordant.tasks.report.similarity import kappa_matrix
from discordant.tasks.report.svg import GREY, INK
from discordant.tasks.results.record import AgreementRecord

FEW_ROWS, SOME_ROWS = 5, 12
SUITS = {
    "krippendorff_alpha_ordinal": "the classes are ordered, so a near miss should count for less than a far one",
    "mean_pairwise_kappa": "there are two raters, and the classes have no order",
    "fleiss_kappa": "every rater rated every item, and the classes have no order",
    "krippendorff_alpha_nominal": "some ratings are missing, and the classes have no order",
}


def agreement_report(tables: Mapping[str, pl.DataFrame], record: AgreementRecord) -> Document:
    """Build the report of an agreement run."""
    view, summary = AgreementView(tables, record), record.summary
    chosen, grid = view.coefficients[summary.coefficient], _coefficient_grid(view)
    details = {name: chosen[name] for name in ("coefficient", "estimate", "ci_low", "ci_high")}
    return run_report(
        record,
        "Agreement between raters",
        f"agreement of {counted(len(view.raters), 'rater')}",
        opening.answer(view),
        grounds=list(opening.grounds(view)),
        glance=[grid] if summary.dominant_class is None else [grid, _class_grid(view)],
        body=[
            *section("Coefficients", _coefficients(view)),
            *section("Classes", _classes(view)),
            *section("Raters", [*_raters(view), *_leanings(view)]),
            *section("Pairs of raters", _pairs(view)),
            *section("Most disputed items", _disputed(view)),
        ],
        methods=_methods(view),
        details=details | {"candidate": view.coefficients.get("candidate_difference")},
        paper_tables=[PaperTable("coefficients", _methods(view), grid)],
    )


def _coefficient_grid(view: AgreementView) -> Grid:
    rows = []
    for name, row in view.coefficients.items():
        low, high = row["ci_low"], row["ci_high"]
        if name == "agreement":
            rows.append([capital(view.title(name)), share(row["estimate"]), share_limits(low, high), ""])
        elif name in TITLES:
            rows.append([capital(view.title(name)), estimate(row), limits(low, high), row["landis_koch"] or ""])
    return Grid(["Coefficient", Numeric("Estimate"), Numeric(view.interval), "Landis-Koch"], rows)


def _coefficients(view: AgreementView) -> Iterator[Block]:
    chosen, rows = view.record.summary.coefficient, view.coefficients
    yield Paragraph(
        f"{capital(view.title(chosen))} suits these ratings: {SUITS[chosen]}. On all but raw agreement, 1 is perfect "
        "and 0 is chance. The Landis-Koch words are a convention, and raters can agree and still be wrong."
    )
    yield _coefficient_grid(view)
    notes: dict[str, list[str]] = {}
    for name, row in rows.items():
        if name in TITLES and row["note"]:
            notes.setdefault(row["note"], []).append(view.title(name))
    for note, titles in notes.items():
        yield Paragraph(f"{capital(joined(titles, most=len(TITLES)))}: {note}.")
    marks = []
    for name, row in rows.items():
        if name in TITLES and name != "agreement" and row["ci_low"] is not None:
            figures, colour = (row["estimate"], row["ci_low"], row["ci_high"]), INK if name == chosen else GREY
            marks.append(Estimate(capital(view.title(name)), *figures, colour, estimate(row)))
    if marks:
        heads = "Agreement beyond chance", f"Estimates with {view.interval}s."
        yield Intervals("coefficients", *heads, marks, Units(False).tick, legend=[(INK, "suits these ratings")])


def _class_grid(view: AgreementView) -> Grid:
    table = view.tables["class_agreement"]
    if len(table) > SOME_ROWS:
        table = table.sort("agreement", nulls_last=True, maintain_order=True)
    columns = [names("Class", "class"), counts("Ratings", "ratings"), numbers("Share", share, "share")]
    columns += [numbers("Agreement", share, "agreement"), numbers(view.interval, share_limits, "ci_low", "ci_high")]
    return grid_of(table, columns, Limit(SOME_ROWS, "lowest", "classes", "class_agreement"))


def _classes(view: AgreementView) -> Iterator[Block]:
    if not view.data.disputed_items:
        return
    yield Paragraph("When one rater gives a class, its agreement is how often another gives that item the same.")
    yield _class_grid(view)
    mixed = view.confused_classes()
    if len(mixed) > 1:
        columns = [names("Confused classes", "first", "second"), counts("Pairs of ratings", "count")]
        columns.append(numbers("Share of disagreements", share, "share"))
        yield grid_of(mixed, columns, Limit(FEW_ROWS, "most frequent", "confusions", "rater_confusions"), view.longest)


def _raters(view: AgreementView) -> Iterator[Block]:
    if len(view.raters) == 2:
        yield from (block for pair in view.tables["rater_pairs"].to_dicts() for block in _one_pair(view, pair))
        return
    kappa = f"mean_{view.weighted}kappa"
    table = view.tables["raters"].sort(kappa, "agreement", nulls_last=True, maintain_order=True)
    yield Paragraph(
        "Each rater against the others, the lowest first. The gaps between them are not tested, and may be luck."
    )
    columns = [names("Rater", "rater"), counts("Ratings", "ratings"), counts("Shared items", "n")]
    columns += [numbers("Raw agreement", share, "agreement"), numbers(f"Mean {view.kappa}", decimal, kappa)]
    yield grid_of(table, columns, Limit(MOST_ROWS, "lowest", "raters", "raters", view.candidate_among(table["rater"])))


def _leanings(view: AgreementView) -> Iterator[Block]:
    found = view.leanings()
    if found:
        yield Paragraph("Classes that a rater gives significantly more often than others do on the same items.")
        columns = [
            names("Rater", "rater"),
            names("Leans towards", "class"),
            numbers("Its share", share, "share"),
            numbers("Others' share", share, "others_share"),
            numbers("Adjusted p", pvalue, "pvalue_adjusted"),
        ]
        yield grid_of(found, columns, Limit(FEW_ROWS, "largest", "leanings", "leanings"), view.longest)
    elif view.data.disputed_items:
        yield Paragraph("No rater gives any class significantly more often than the others do.")


def _pairs(view: AgreementView) -> Iterator[Block]:
    weighted, table = view.weighted, view.tables["rater_pairs"]
    kappa = f"{weighted}kappa"
    ranked = table.drop_nulls(kappa).sort(kappa, maintain_order=True).to_dicts()
    if not ranked or len(view.raters) == 2:
        return
    busiest = view.tables["raters"].sort("n", descending=True, maintain_order=True)["rater"]
    raters = [name for place, name in enumerate(busiest) if place < MOST_IN_MATRIX or name == view.settings.candidate]
    limit = Limit(MOST_ROWS, "busiest", "raters", "rater_pairs", view.candidate_among(raters), total=len(busiest))
    shown = table.filter(pl.col("rater_a").is_in(raters), pl.col("rater_b").is_in(raters))
    kappas = shown.select("rater_a", "rater_b", kappa).rows()
    yield kappa_matrix(f"{capital(view.kappa)} between raters", raters, kappas, limit)
    yield Paragraph("Each pair on the items that both rated. The intervals are per pair.")
    interval = f"{weighted}ci_low", f"{weighted}ci_high"
    columns = [names("Pair", "rater_a", "rater_b"), counts("Items", "n"), numbers("Raw agreement", share, "agreement")]
    columns += [numbers(capital(view.kappa), decimal, kappa, *interval), numbers(view.interval, limits, *interval)]
    yield grid_of(ranked, columns, Limit(SOME_ROWS, "lowest", "pairs", "rater_pairs"), view.longest)
    if ranked[0]["agreement"] < 1 and not view.record.summary.thin_pairs:
        yield from section("The lowest pair", _one_pair(view, ranked[0]), level=3)


def _one_pair(view: AgreementView, pair: Mapping[str, Any]) -> Iterator[Block]:
    is_pair = (pl.col("rater_a") == pair["rater_a"]) & (pl.col("rater_b") == pair["rater_b"])
    shift = view.tables["rater_shift"].row(by_predicate=is_pair, named=True)
    margins = view.tables["rater_margins"].filter(is_pair)
    a, b, error = clipped(pair["rater_a"]), clipped(pair["rater_b"]), pair[f"{view.weighted}standard_error"]
    kappa = f"{view.kappa} is {decimal(pair[f'{view.weighted}kappa'])}, with a standard error of {error or 0:.2g}"
    text = f"{a} and {b} agree on {share(pair['agreement'])} of {counted(pair['n'], 'item')}"
    text += "." if error is None else f"; {kappa}."
    if shift["df"]:
        text += (
            f" How often they give each class {'differs' if shift['significant'] else 'is not shown to differ'} "
            f"(Stuart-Maxwell, {'adjusted ' if len(view.raters) > 2 else ''}{p_equals(shift['pvalue_adjusted'])})."
        )
    if len(margins) > SOME_ROWS:
        yield Paragraph(f"{text} Their confusion table is in rater_confusions.parquet.")
        return
    yield Paragraph(f"{text} Rows are the labels of {a}, and columns those of {b}.")
    cells = {(row, column): count for *_, row, column, count in view.tables["rater_confusions"].filter(is_pair).rows()}
    classes = margins["class"].to_list()
    rows = [
        [clipped(name), *(f"{cells.get((name, other), 0):,}" for other in classes), f"{total:,}"]
        for name, total in margins.select("class", "count_a").rows()
    ]
    totals = ["Total", *(f"{total:,}" for total in margins["count_b"]), f"{pair['n']:,}"]
    yield Grid(["Label", *(Numeric(clipped(name, 24)) for name in classes), Numeric("Total")], [*rows, totals])


def _disputed(view: AgreementView) -> Iterator[Block]:
    table, disputed = view.tables["disputed"], view.data.disputed_items
    if table.is_empty():
        return
    order = "how far apart their ratings lie" if view.weighted else "the share of their pairs of ratings that differ"
    yield Paragraph(
        f"The raters differ on {disputed:,} of the {counted(view.data.shared_items, 'shared item')}. "
        f"disputed.parquet ranks {table['rank'][-1]:,} of them by {order}."
    )
    rows = []
    for item in table.filter(pl.col("rank") <= view.longest).partition_by("rank"):
        camps = sorted(item.partition_by("label"), key=len, reverse=True)
        votes = [f"{clipped(camp['label'][0])} ({joined(camp['rater'].to_list())})" for camp in camps[:FEW_ROWS]]
        if len(camps) > FEW_ROWS:
            votes.append("...")
        rows.append([clipped(item["id"][0]), "; ".join(votes)])
    yield Grid(["Id", "Ratings"], rows, Limit(2 * FEW_ROWS, "most disputed", "items", total=disputed))


def _methods(view: AgreementView) -> str:
    settings, data = view.settings, view.data
    units = f'{counted(data.clusters.count, "cluster")} by "{settings.cluster}"' if data.clusters else "the items"
    if data.groups < (data.clusters.count if data.clusters else data.items):
        units += f", dealt into {counted(data.groups, 'group')}"
    scale = f", in the order {', '.join(settings.scale)}" if settings.scale else " with no order"
    candidate = ""
    if settings.candidate is not None:
        candidate = (
            "The candidate was held against each two other raters on the items that all three rated, with one "
            "bootstrap for both sides of the difference."
        )
    return sentences(
        f"{counted(data.raters, 'rater')} gave {counted(data.ratings, 'rating')} to "
        f"{counted(data.items, 'item')}, matched by {data.aligned_by}, in "
        f"{counted(data.classes, 'class', 'classes')}{scale}.",
        f"Intervals are at {view.confidence}: percentile intervals from {settings.resamples:,} "
        f"bootstrap resamples of {units}, and for single pairs delta-method "
        f"intervals{' on cluster sums' if data.clusters else ''}.",
        f"Weighted kappa has {settings.weights} weights." if settings.scale else "",
        candidate,
        "Leanings and Stuart-Maxwell tests are two families, each adjusted by Holm's method at "
        f"α = {settings.alpha:g}.",
        "The intervals cover the choice of items, and not that of raters.",
    )
