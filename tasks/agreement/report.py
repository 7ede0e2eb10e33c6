"""The report on agreement, from its tables and the record of the run alone."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from discordant.configs.errors import clipped, counted
from discordant.tasks.agreement.wording import (
    TITLES,
    View,
    confused_classes,
    decimal,
    estimate,
    limits,
    opening,
    share_limits,
)
from discordant.tasks.report.charts import MOST_ROWS, Estimate, interval_chart
from discordant.tasks.report.document import Block, Document, Figure, Grid, Paragraph, section
from discordant.tasks.report.phrases import Units, capital, joined, level, p_equals, pvalue, share
from discordant.tasks.report.similarity import kappa_matrix
from discordant.tasks.report.svg import BLUE, GREY

FEW_ROWS, SOME_ROWS = 5, 12
SUITS = {
    "krippendorff_alpha_ordinal": "the classes are ordered, so a near miss should count for less than a far one",
    "mean_pairwise_kappa": "there are two raters, and the classes have no order",
    "fleiss_kappa": "every rater rated every item, and the classes have no order",
    "krippendorff_alpha_nominal": "some ratings are missing, and the classes have no order",
}


def agreement_report(tables: Mapping[str, pl.DataFrame], run: Mapping[str, Any]) -> Document:
    view = View(tables, run)
    body = [
        *section("Coefficients", _coefficients(view)),
        *section("Classes", _classes(view)),
        *section("Raters", [*_raters(view), *_leanings(view)]),
        *section("Pairs of raters", _pairs(view)) * (len(view.raters) > 2),
        *section("Most disputed items", _disputed(view)),
        *section("Methods", _methods(view)),
    ]
    glance = [_coefficient_grid(view), *[_class_grid(view)] * (run["summary"]["dominant_class"] is not None)]
    return Document("Agreement between raters", list(opening(view)), run["warnings"], body, glance)


def _coefficient_grid(view: View) -> Grid:
    rows = [
        [capital(view.title(name)), share(row["estimate"]), share_limits(row["ci_low"], row["ci_high"]), ""]
        if name == "agreement"
        else [capital(view.title(name)), estimate(row), limits(row["ci_low"], row["ci_high"]), row["landis_koch"] or ""]
        for name, row in view.coefficients.items()
        if name in TITLES
    ]
    return Grid(["Coefficient", ">Estimate", f">{view.interval}", "Landis-Koch"], rows)


def _coefficients(view: View) -> Iterator[Block]:
    chosen, rows = view.run["summary"]["coefficient"], view.coefficients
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
    marks = [
        Estimate(
            capital(view.title(name)),
            row["estimate"],
            row["ci_low"],
            row["ci_high"],
            BLUE if name == chosen else GREY,
            estimate(row),
        )
        for name, row in rows.items()
        if name in TITLES and name != "agreement" and row["ci_low"] is not None
    ]
    if marks:
        title, legend = "Agreement beyond chance", [(BLUE, "suits these ratings")]
        chart = interval_chart(title, f"Estimates with {view.interval}s", marks, Units(False).tick, legend)
        yield Figure("coefficients", title, chart)


def _class_grid(view: View) -> Grid:
    table = view.tables["class_agreement"]
    if len(table) > SOME_ROWS:
        table = table.sort("agreement", nulls_last=True, maintain_order=True).head(SOME_ROWS)
    return Grid(
        ["Class", ">Ratings", ">Share", ">Agreement", f">{view.interval}"],
        [
            [clipped(name), f"{ratings:,}", share(part), share(agreement), share_limits(low, high)]
            for name, ratings, part, agreement, low, high in table.rows()
        ],
    )


def _classes(view: View) -> Iterator[Block]:
    if not view.data["disputed_items"]:
        return
    cut = f" These are the lowest {SOME_ROWS} of {view.data['classes']:,}." if view.data["classes"] > SOME_ROWS else ""
    yield Paragraph(f"When one rater gives a class, its agreement is how often another gives that item the same.{cut}")
    yield _class_grid(view)
    mixed = confused_classes(view).head(FEW_ROWS)
    if len(mixed) > 1:
        yield Grid(
            ["Confused classes", ">Pairs of ratings", ">Share of disagreements"],
            [[f"{clipped(a)} and {clipped(b)}", f"{count:,}", share(part)] for a, b, count, part in mixed.rows()],
        )


def _raters(view: View) -> Iterator[Block]:
    if len(view.raters) == 2:
        yield from (block for pair in view.tables["rater_pairs"].to_dicts() for block in _one_pair(view, pair))
        return
    kappa = f"mean_{view.weighted}kappa"
    table = view.tables["raters"].sort(kappa, "agreement", nulls_last=True, maintain_order=True)
    cut = f" These are {MOST_ROWS} of {len(table):,}." if len(table) > MOST_ROWS else ""
    yield Paragraph(f"Each rater against the others, the lowest first. The order is no test.{cut}")
    yield Grid(
        ["Rater", ">Ratings", ">Shared items", ">Raw agreement", f">Mean {view.kappa}"],
        [
            [
                clipped(row["rater"]),
                f"{row['ratings']:,}",
                f"{row['n']:,}",
                share(row["agreement"]),
                decimal(row[kappa]),
            ]
            for row in table.head(MOST_ROWS).to_dicts()
        ],
    )


def _leanings(view: View) -> Iterator[Block]:
    found = view.leanings()
    if found:
        cut = f" These are the largest {FEW_ROWS} of {len(found):,}." if len(found) > FEW_ROWS else ""
        yield Paragraph(f"Classes that a rater gives significantly more often than others do on the same items.{cut}")
        yield Grid(
            ["Rater", "Leans towards", ">Its share", ">Others' share", ">Adjusted p"],
            [
                [
                    clipped(row["rater"]),
                    clipped(row["class"]),
                    share(row["share"]),
                    share(row["others_share"]),
                    pvalue(row["pvalue_adjusted"]),
                ]
                for row in found[:FEW_ROWS]
            ],
        )
    elif view.data["disputed_items"]:
        yield Paragraph("No rater gives any class significantly more often than the others do.")


def _pairs(view: View) -> Iterator[Block]:
    weighted, table = view.weighted, view.tables["rater_pairs"]
    kappa = f"{weighted}kappa"
    ranked = table.drop_nulls(kappa).sort(kappa, maintain_order=True).to_dicts()
    if not ranked:
        return
    busiest = view.tables["raters"].sort("n", descending=True, maintain_order=True)["rater"].head(MOST_ROWS).sort()
    kappas = {(a, b): value for a, b, value in table.select("rater_a", "rater_b", kappa).rows()}
    yield kappa_matrix(f"{capital(view.kappa)} between raters", busiest.to_list(), kappas)
    cut = f" These are the lowest {SOME_ROWS} of {len(ranked):,}." if len(ranked) > SOME_ROWS else ""
    yield Paragraph(f"Each pair on the items that both rated. The intervals are per pair.{cut}")
    yield Grid(
        ["Pair", ">Items", ">Raw agreement", f">{capital(view.kappa)}", f">{view.interval}"],
        [
            [
                f"{clipped(row['rater_a'])} and {clipped(row['rater_b'])}",
                f"{row['n']:,}",
                share(row["agreement"]),
                decimal(row[kappa], row[f"{weighted}ci_low"], row[f"{weighted}ci_high"]),
                limits(row[f"{weighted}ci_low"], row[f"{weighted}ci_high"]),
            ]
            for row in ranked[:SOME_ROWS]
        ],
    )
    if ranked[0]["agreement"] < 1 and not view.run["summary"]["thin_pairs"]:
        yield from section("The lowest pair", _one_pair(view, ranked[0]), level=3)


def _one_pair(view: View, pair: Mapping[str, Any]) -> Iterator[Block]:
    own = (pl.col("rater_a") == pair["rater_a"]) & (pl.col("rater_b") == pair["rater_b"])
    shift, margins = view.tables["rater_shift"].filter(own).to_dicts()[0], view.tables["rater_margins"].filter(own)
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
    cells = {(row, column): count for *_, row, column, count in view.tables["rater_confusions"].filter(own).rows()}
    classes = margins["class"].to_list()
    rows = [
        [clipped(name), *(f"{cells.get((name, other), 0):,}" for other in classes), f"{total:,}"]
        for name, total in margins.select("class", "count_a").rows()
    ]
    totals = ["Total", *(f"{total:,}" for total in margins["count_b"]), f"{pair['n']:,}"]
    yield Grid(["Label", *(f">{clipped(name, 24)}" for name in classes), ">Total"], [*rows, totals])


def _disputed(view: View) -> Iterator[Block]:
    table, disputed = view.tables["disputed"], view.data["disputed_items"]
    if table.is_empty():
        return
    order = "how far apart their ratings lie" if view.weighted else "the share of their pairs of ratings that differ"
    yield Paragraph(
        f"The raters differ on {disputed:,} of the {counted(view.data['shared_items'], 'shared item')}. "
        f"disputed.parquet ranks {table['rank'][-1]:,} of them by {order}."
    )
    rows = []
    for item in table.filter(pl.col("rank") <= 2 * FEW_ROWS).partition_by("rank"):
        camps = sorted(item.partition_by("label"), key=len, reverse=True)
        votes = [f"{clipped(camp['label'][0])} ({joined(camp['rater'].to_list())})" for camp in camps[:FEW_ROWS]]
        rows.append([clipped(item["id"][0]), "; ".join(votes + ["..."] * (len(camps) > FEW_ROWS))])
    yield Grid(["Id", "Ratings"], rows)


def _methods(view: View) -> Iterator[Block]:
    settings, data = view.settings, view.data
    units = f'{data["clusters"]["count"]:,} clusters by "{settings["cluster"]}"' if data["clusters"] else "the items"
    dealt = (
        f", dealt into {data['groups']:,} groups"
        if data["groups"] < (data["clusters"] or {}).get("count", data["items"])
        else ""
    )
    scale = f", in the order {', '.join(settings['scale'])}" if settings["scale"] else " with no order"
    sentences = [
        f"{counted(data['raters'], 'rater')} gave {counted(data['ratings'], 'rating')} to "
        f"{counted(data['items'], 'item')}, matched by {data['aligned_by']}, in "
        f"{counted(data['classes'], 'class', 'classes')}{scale}.",
        f"Intervals are at {level(1 - settings['alpha'])}: percentile intervals from {settings['resamples']:,} "
        f"bootstrap resamples of {units}{dealt}, and for single pairs delta-method "
        f"intervals{' on cluster sums' if data['clusters'] else ''}.",
        f"Weighted kappa has {settings['weights']} weights." if settings["scale"] else "",
        "The candidate was held against each two other raters on the items that all three rated, with one bootstrap "
        "for both sides of the difference."
        if settings["candidate"] is not None
        else "",
        "Leanings and Stuart-Maxwell tests are two families, each adjusted by Holm's method at "
        f"α = {settings['alpha']:g}.",
        "The intervals cover the choice of items, and not that of raters.",
    ]
    yield Paragraph(" ".join(filter(None, sentences)))
    yield Paragraph(f"Signature: {view.run['signature']}")
