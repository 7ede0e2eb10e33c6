"""The opening of an agreement report, and the names and numbers that all its parts share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from discordant.configs.errors import clipped, counted
from discordant.tasks.agreement.coefficients import landis_koch
from discordant.tasks.report.document import Block, Paragraph
from discordant.tasks.report.phrases import UNDEFINED, Units, capital, joined, level, p_equals, share

Row = Mapping[str, Any]

TITLES = {
    "agreement": "raw agreement",
    "fleiss_kappa": "Fleiss' kappa",
    "gwet_ac1": "Gwet's AC1",
    "krippendorff_alpha_nominal": "Krippendorff's nominal alpha",
    "krippendorff_alpha_ordinal": "Krippendorff's ordinal alpha",
    "krippendorff_alpha_interval": "Krippendorff's interval alpha",
    "mean_pairwise_kappa": "mean pairwise kappa",
    "mean_pairwise_weighted_kappa": "mean pairwise weighted kappa",
}
TITLES_FOR_TWO = {"mean_pairwise_kappa": "Cohen's kappa", "mean_pairwise_weighted_kappa": "Cohen's weighted kappa"}


@dataclass(frozen=True)
class View:
    tables: Mapping[str, pl.DataFrame]
    run: Mapping[str, Any]

    @property
    def settings(self) -> Row:
        return dict(self.run["settings"])

    @property
    def data(self) -> Row:
        return dict(self.run["data"])

    @property
    def raters(self) -> list[str]:
        return self.tables["raters"]["rater"].to_list()

    @property
    def coefficients(self) -> dict[str, Row]:
        return {row["coefficient"]: row for row in self.tables["coefficients"].to_dicts()}

    @property
    def interval(self) -> str:
        return f"{level(1 - self.settings['alpha'])} interval"

    @property
    def weighted(self) -> str:
        """The prefix of the columns of the kappa that is shown for pairs."""
        return "weighted_" if self.settings["scale"] else ""

    @property
    def kappa(self) -> str:
        return f"{self.settings['weights']} weighted kappa" if self.weighted else "kappa"

    def title(self, name: str) -> str:
        return (TITLES | (TITLES_FOR_TWO if len(self.raters) == 2 else {}))[name]

    def leanings(self) -> list[Row]:
        """The significant ones, largest first. Of two raters, one leans to a class just as the other leans from it."""
        found = self.tables["leanings"].filter(pl.col("significant") & (pl.col("difference") > 0))
        return list(found.sort("difference", descending=True, maintain_order=True).to_dicts())


def decimal(value: float | None, low: float | None = None, high: float | None = None) -> str:
    """Two decimals, and more where they would hide the interval or pass a value off as 0 or 1."""
    if value is None:
        return UNDEFINED
    digits = 2
    while digits < 5 and (
        (low is not None and high is not None and high - low < 2 * 10**-digits)
        or (round(value, digits) in (0, 1) and abs(value - round(value)) > 1e-9)
    ):
        digits += 1
    return f"{round(value, digits) + 0:.{digits}f}".replace("-", "−")


def estimate(row: Row) -> str:
    return decimal(row["estimate"], row["ci_low"], row["ci_high"])


def limits(low: float | None, high: float | None) -> str:
    return UNDEFINED if low is None else f"{decimal(low, low, high)} to {decimal(high, low, high)}"


def share_limits(low: float | None, high: float | None) -> str:
    return UNDEFINED if low is None or high is None else Units(True, high - low).value_range(low, high)


def opening(view: View) -> Iterator[Block]:
    if view.settings["candidate"] is not None:
        yield _candidate(view)
    yield _overall(view)
    if findings := " ".join(_findings(view)):
        yield Paragraph(findings)


def _overall(view: View) -> Paragraph:
    data, name = view.data, view.run["summary"]["coefficient"]
    row, title, candidate = view.coefficients[name], view.title(name), view.settings["candidate"]
    who = joined(view.raters) if len(view.raters) <= 3 else f"the {len(view.raters):,} raters"
    who += f", {clipped(candidate)} included," if candidate is not None and len(view.raters) > 3 else ""
    single = data["items"] - data["shared_items"]
    size = f" {counted(data['ratings'], 'rating')} of {counted(data['items'], 'item')}"
    size += f", of which {single:,} {'has' if single == 1 else 'have'} only one." if single else "."
    if row["estimate"] is None:
        return Paragraph(
            f" With no variety, nothing tells agreement from chance, so {title} is undefined.{size}",
            "The raters give every shared item one and the same label.",
        )
    if not data["disputed_items"]:
        units = counted(data["units"], "cluster" if data["clusters"] else "shared item")
        most = 1 - (view.settings["alpha"] / 2) ** (1 / data["units"])  # Clopper-Pearson, at a count of zero
        return Paragraph(
            f" {capital(title)} is {estimate(row)}, but that doesn't show that they always agree: they could differ on "
            f"up to {Units(True, most).value(most)} of such {'clusters' if data['clusters'] else 'items'} (exact "
            f"{view.interval}).{size}",
            f"The raters never disagree on {units}.",
        )
    word, doubt = row["landis_koch"], f" ({row['note']})."
    if row["ci_low"] is not None:
        lowest, highest = landis_koch(row["ci_low"]), landis_koch(row["ci_high"])
        span = f", or {lowest} to {highest}" if lowest != highest else ""
        doubt = f" ({view.interval} {limits(row['ci_low'], row['ci_high'])}{span})."
    raw = f" Two ratings of an item are the same {share(view.coefficients['agreement']['estimate'])} of the time."
    lead = f"Agreement {'between' if len(view.raters) == 2 else 'among'} {who} is {word}: {title} is {estimate(row)}"
    return Paragraph(doubt + raw + size, lead)


def _candidate(view: View) -> Paragraph:
    name, verdict, rows = clipped(view.settings["candidate"]), view.run["summary"]["candidate"], view.coefficients
    gap, unknown = (
        rows["candidate_difference"],
        f"Whether {name} agrees with the others as well as they do can't be told.",
    )
    if gap["estimate"] is None:
        return Paragraph(" That takes items, of more than one class, that it and two other raters all rated.", unknown)
    leads = {
        "worse": f"{name} agrees with the other raters less than they agree with each other.",
        "better": f"{name} agrees with the other raters more than they agree with each other.",
        "inconclusive": f"{name}'s agreement with the other raters can't be told apart from theirs with each other.",
        "unknown": unknown,
    }
    low, high = gap["ci_low"], gap["ci_high"]
    with_raters, among = (decimal(rows[each]["estimate"], low, high) for each in ("candidate_kappa", "raters_kappa"))
    doubt = gap["note"] or f"{view.interval} {limits(low, high)}"
    text = f" Its mean {view.kappa} with them is {with_raters}, against {among} among them: a difference of "
    text += f"{estimate(gap)} ({doubt})."
    if verdict == "inconclusive":
        text += f" It could still fall short by as much as {decimal(-low, low, high)}."
    return Paragraph(text, leads[verdict])


def _findings(view: View) -> Iterator[str]:
    if not view.data["disputed_items"]:
        return
    by_kappa = not view.run["summary"]["thin_pairs"] and len(view.tables["rater_pairs"])
    column, written = (f"mean_{view.weighted}kappa", decimal) if by_kappa else ("agreement", share)
    ranked = view.tables["raters"].drop_nulls(column).sort(column, maintain_order=True).to_dicts()
    if len(ranked) > 2 and ranked[0][column] < ranked[1][column] - 1e-9:
        last, rest = ranked[0], dict.fromkeys(written(row[column]) for row in (ranked[1], ranked[-1]))
        measure = f"mean {view.kappa}" if by_kappa else "raw agreement"
        yield (
            f"{clipped(last['rater'])} agrees least with the others: {measure} "
            f"{written(last[column])} on {counted(last['n'], 'item')}, where the rest have {' to '.join(rest)}."
        )
    mixed = confused_classes(view)
    if view.data["classes"] > 2 and len(mixed):
        first, second, _, part = mixed.row(0)
        yield f'"{clipped(first)}" and "{clipped(second)}" are confused most, in {share(part)} of the disagreements.'
    for row in view.leanings()[:1]:
        yield (
            f'{clipped(row["rater"])} leans towards "{clipped(row["class"])}": {share(row["share"])} of its ratings, '
            f"against {share(row['others_share'])} from the {'others' if len(view.raters) > 2 else 'other'} "
            f"on the same items (adjusted {p_equals(row['pvalue_adjusted'])})."
        )


def confused_classes(view: View) -> pl.DataFrame:
    """Two classes, how many pairs of ratings differ so, and their share of all that differ; the most frequent first."""
    classes = pl.Enum(view.tables["class_agreement"]["class"])
    a, b = pl.col("label_a").cast(classes), pl.col("label_b").cast(classes)
    apart = view.tables["rater_confusions"].filter(pl.col("label_a") != pl.col("label_b"))
    mixed = apart.group_by(first=pl.when(a < b).then(a).otherwise(b), second=pl.when(a < b).then(b).otherwise(a))
    counts = mixed.agg(pl.col("count").sum()).with_columns(share=pl.col("count") / pl.col("count").sum())
    return counts.sort("count", "first", "second", descending=[True, False, False])
