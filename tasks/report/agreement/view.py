"""An agreement run's tables and record, and the names and numbers that all parts of its report share."""

from collections.abc import Iterable, Mapping

import polars as pl

from discordant.configs.words import level
from discordant.tasks.report.document import places_of, rows_to_build
from discordant.tasks.report.phrases import UNDEFINED, Units
from discordant.tasks.results.ranking import Row
from discordant.tasks.results.record import AgreementRecord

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


class AgreementView:
    def __init__(self, tables: Mapping[str, pl.DataFrame], record: AgreementRecord) -> None:
        self.tables, self.record = tables, record
        self.settings, self.data = record.settings, record.data
        self.raters: list[str] = tables["raters"]["rater"].to_list()
        self.coefficients: dict[str, Row] = {row["coefficient"]: row for row in tables["coefficients"].to_dicts()}
        self.confidence = level(1 - self.settings.alpha)
        self.interval = f"{self.confidence} interval"
        self.weighted = "weighted_" if self.settings.scale else ""  # the prefix of the columns of the pairs' kappa
        self.kappa = f"{self.settings.weights} weighted kappa" if self.weighted else "kappa"
        self.longest = rows_to_build(self.settings.top)  # of the lists of pairs, classes or items

    def title(self, name: str) -> str:
        """Return a coefficient's name in words."""
        return (TITLES | (TITLES_FOR_TWO if len(self.raters) == 2 else {}))[name]

    def leanings(self) -> list[Row]:
        """Return the significant leanings, largest first.

        Of two raters, one leans to a class just as the other leans from it.
        """
        found = self.tables["leanings"].filter(pl.col("significant") & (pl.col("difference") > 0))
        return list(found.sort("difference", descending=True, maintain_order=True).to_dicts())

    def confused_classes(self, rater: str | None = None) -> pl.DataFrame:
        """Return two classes, how many pairs of ratings differ so, and their share of all that differ.

        The most frequent come first. With a `rater`, only the pairs of ratings count of which it gave one.
        """
        classes = pl.Enum(self.tables["class_agreement"]["class"])
        a, b = pl.col("label_a").cast(classes), pl.col("label_b").cast(classes)
        apart = self.tables["rater_confusions"].filter(pl.col("label_a") != pl.col("label_b"))
        if rater is not None:
            apart = apart.filter((pl.col("rater_a") == rater) | (pl.col("rater_b") == rater))
        mixed = apart.group_by(first=pl.when(a < b).then(a).otherwise(b), second=pl.when(a < b).then(b).otherwise(a))
        counts = mixed.agg(pl.col("count").sum()).with_columns(share=pl.col("count") / pl.col("count").sum())
        return counts.sort("count", "first", "second", descending=[True, False, False])

    def candidate_among(self, raters: Iterable[str]) -> dict[int, str]:
        """Return the candidate's place among some raters, as `Limit.kept` takes it."""
        return places_of([] if self.settings.candidate is None else [self.settings.candidate], raters)


def decimal(value: float | None, low: float | None = None, high: float | None = None) -> str:
    """Write two decimals, and more where they would hide the interval or pass a value off as 0 or 1."""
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
    """Write a row's estimate, to the digits that its interval warrants."""
    return decimal(row["estimate"], row["ci_low"], row["ci_high"])


def limits(low: float | None, high: float | None) -> str:
    """Write an interval of a coefficient."""
    return UNDEFINED if low is None else f"{decimal(low, low, high)} to {decimal(high, low, high)}"


def share_limits(low: float | None, high: float | None) -> str:
    """Write an interval of a share, in per cent."""
    return UNDEFINED if low is None or high is None else Units(True, high - low).value_range(low, high)
