"""The last step of an agreement run: its result, with warnings for where the numbers could mislead."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from discordant.configs.words import counted, listed, share
from discordant.stats.agreement.coefficients import Coefficients
from discordant.stats.arrays import Floats
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.tasks.decide.agreement.coefficients import coefficient_tables
from discordant.tasks.decide.agreement.pairs import Pair, pair_tables
from discordant.tasks.decide.agreement.panel import Panel
from discordant.tasks.read.values import NUMBER, differing_in_case
from discordant.tasks.results.conclusion import Conclusion, RecordHeader, conclusion
from discordant.tasks.results.record import AgreementData, AgreementRecord, AgreementSummary, CandidateVerdict

DOMINANT_SHARE = 0.9
FEW = 30  # items or clusters


def conclude(
    header: RecordHeader,
    panel: Panel,
    notes: Sequence[str],
    tallies: Sequence[Coefficients],
    chunks: Sequence[Floats],
    pairs: Sequence[Pair],
    outliers: Mapping[str, pl.DataFrame],
    data: AgreementData,
) -> Conclusion[AgreementRecord]:
    """Gather the tables, the warnings and the record of an agreement run."""
    tables = {**coefficient_tables(panel, tallies, chunks), **pair_tables(panel, pairs), **outliers}
    tables["raters"] = _with_mean_kappas(tables["raters"], tables["rater_pairs"])
    classes = tables["class_agreement"]
    summary = AgreementSummary(
        coefficient=_suitable(panel, data.ratings),
        dominant_class=next(iter(classes.filter(pl.col("share") > DOMINANT_SHARE)["class"]), None),
        # A quarter of the pairs share too few items for a kappa of their own to say much.
        thin_pairs=len(panel.raters) > 2 and bool(np.mean(panel.pair_sizes < FEW) >= 0.25),
        candidate=_candidate_verdict(tables["coefficients"]) if panel.settings.candidate else None,
    )
    warnings = [*notes, *panel.notes, *_warnings(panel, classes, data, summary)]
    return conclusion(AgreementRecord, header, tables, warnings, data=data, summary=summary)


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


def _warnings(panel: Panel, classes: pl.DataFrame, data: AgreementData, summary: AgreementSummary) -> Iterator[str]:
    """Yield what could make the coefficients mislead."""
    if twins := differing_in_case(panel.raters):
        yield f"The raters {listed(twins)} differ only in letter case, and were taken as two."
    used = classes.filter(pl.col("ratings") > 0)
    if (dominant := summary.dominant_class) is not None and len(used) > 1:
        yield (
            f'"{dominant}" has {share(used["share"].to_numpy().max())} of the ratings. Chance alone then gives high '
            "agreement, so kappa and alpha can be low although the raters seldom differ (the kappa paradox), and AC1 "
            "can be high although they never agree on a rare class. Read the agreement per class."
        )
    if 0 < data.disputed_items < FEW_DISAGREEMENTS:
        yield (
            f"The raters differ on only {counted(data.disputed_items, 'item')}. With fewer than "
            f"{FEW_DISAGREEMENTS}, the intervals tend to be too narrow."
        )
    if data.units < FEW:
        yield (
            f"The result rests on only {counted(data.units, 'cluster' if data.clusters else 'item')}. With fewer "
            f"than {FEW}, intervals and tests are rough."
        )
    elif data.clusters and data.clusters.even_count < FEW:
        yield (
            f"A few clusters dominate: the largest holds {share(data.clusters.largest_share)} of the items, so "
            "intervals and tests are rough."
        )
    if too_large := [(what, size, limit) for what, size, limit in panel.pair_loads() if size > limit]:
        what, size, limit = too_large[0]
        yield (
            f"Nothing was measured pair by pair, as {size:,} {what} are more than the limit of {limit:,}. "
            "For that, choose fewer raters with --raters."
        )
    if panel.by_pairs and summary.thin_pairs:
        yield (
            f"{np.count_nonzero(panel.pair_sizes < FEW):,} of the {counted(len(panel.pair_sizes), 'pair')} of raters "
            f"share fewer than {FEW} items. Their kappas are noisy and biased, and so is every mean over pairs"
            f"{', such as those of the candidate' if panel.settings.candidate else ''}. Alpha doesn't depend on pairs."
        )
    if not panel.weights and 2 < len(panel.classes) <= 20 and all(map(NUMBER.fullmatch, panel.classes)):
        yield (
            f"The labels are numbers ({listed(panel.classes, most=3)}), and were taken as unordered. If they are "
            f"grades, --scale {','.join(panel.classes)} gives credit for near misses."
        )
