"""The last step of an agreement run: all tables, and the record of the run."""

from collections.abc import Sequence

import polars as pl

from discordant.stats.agreement.coefficients import Coefficients
from discordant.stats.arrays import Floats
from discordant.tasks.decide.agreement.coefficients import coefficient_tables
from discordant.tasks.decide.agreement.outliers import Outliers
from discordant.tasks.decide.agreement.pairs import Pair, pair_tables
from discordant.tasks.decide.agreement.panel import Panel
from discordant.tasks.decide.agreement.warnings import dominant_class, find_warnings, has_thin_pairs
from discordant.tasks.read.load import LoadedSource
from discordant.tasks.results.conclusion import Conclusion
from discordant.tasks.results.record import (
    AgreementData,
    AgreementRecord,
    AgreementSummary,
    CandidateVerdict,
    RecordHeader,
)


def conclude(
    header: RecordHeader,
    panel: Panel,
    loaded: Sequence[LoadedSource],
    notes: Sequence[str],
    tallies: Sequence[Coefficients],
    chunks: Sequence[Floats],
    pairs: Sequence[Pair],
    outliers: Outliers,
) -> Conclusion[AgreementRecord]:
    """Gather the tables, the warnings and the record of an agreement run."""
    tables = coefficient_tables(panel, tallies, chunks) | pair_tables(panel, pairs) | outliers.tables
    tables["raters"] = _with_mean_kappas(tables["raters"], tables["rater_pairs"])
    totals, read_notes = outliers.totals, dict.fromkeys(note for source in loaded for note in source.notes)
    record = AgreementRecord(
        **header,
        data=AgreementData(
            items=panel.index.size,
            raters=len(panel.raters),
            classes=len(panel.classes),
            ratings=totals.ratings,
            shared_items=totals.shared_items,
            disputed_items=totals.disputed_items,
            units=totals.units,
            aligned_by=panel.settings.align,
            clusters=panel.clusters,
            groups=panel.groups,
        ),
        summary=AgreementSummary(
            coefficient=_suitable(panel, totals.ratings),
            dominant_class=dominant_class(tables["class_agreement"]),
            thin_pairs=has_thin_pairs(panel),
            candidate=_candidate_verdict(tables["coefficients"]) if panel.settings.candidate else None,
        ),
        warnings=[],
    )
    warnings = [*notes, *read_notes, *panel.notes, *find_warnings(panel, tables, record.data)]
    return Conclusion(tables, record.model_copy(update={"warnings": warnings}))


def _suitable(panel: Panel, ratings: int) -> str:
    if panel.weights:
        return "krippendorff_alpha_ordinal"
    if len(panel.raters) == 2 and panel.by_pairs:
        return "mean_pairwise_kappa"
    return "fleiss_kappa" if ratings == panel.codes.size else "krippendorff_alpha_nominal"


def _candidate_verdict(coefficients: pl.DataFrame) -> CandidateVerdict:
    row = coefficients.row(by_predicate=pl.col("coefficient") == "candidate_difference", named=True)
    if row["ci_low"] is None:
        return "unknown"
    if row["ci_high"] < 0:
        return "worse"
    return "better" if row["ci_low"] > 0 else "inconclusive"


def _with_mean_kappas(raters: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    sides = pl.concat(pairs.select("kappa", "weighted_kappa", rater=side) for side in ("rater_a", "rater_b"))
    # As lists first, since a grouped mean adds in an order that varies from run to run.
    kappas = sides.group_by("rater").agg(mean_kappa="kappa", mean_weighted_kappa="weighted_kappa")
    means = kappas.with_columns(pl.exclude("rater").list.sort().list.mean())
    return raters.drop("mean_kappa", "mean_weighted_kappa").join(means, on="rater", how="left", maintain_order="left")
