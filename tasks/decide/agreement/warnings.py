"""Where the numbers of an agreement run could mislead."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from discordant.configs.words import counted, listed, share
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.tasks.decide.agreement.panel import Panel
from discordant.tasks.read.values import NUMBER, differing_in_case
from discordant.tasks.results.record import AgreementData

DOMINANT_SHARE = 0.9
FEW = 30  # items or clusters


def dominant_class(classes: pl.DataFrame) -> str | None:
    """Return the class that has nearly all the ratings, if one does."""
    common = classes.filter(pl.col("share") > DOMINANT_SHARE)
    return common["class"].item() if len(common) else None


def has_thin_pairs(panel: Panel) -> bool:
    """Return whether a quarter of the pairs share too few items for a kappa of their own to say much."""
    return len(panel.raters) > 2 and bool(np.mean(panel.pair_sizes < FEW) >= 0.25)


def find_warnings(panel: Panel, tables: Mapping[str, pl.DataFrame], data: AgreementData) -> Iterator[str]:
    """Yield what could make the coefficients mislead."""
    if twins := differing_in_case(panel.raters):
        yield f"The raters {listed(twins)} differ only in letter case, and were taken as two."
    classes = tables["class_agreement"]
    used = classes.filter(pl.col("ratings") > 0)
    if (dominant := dominant_class(classes)) is not None and len(used) > 1:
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
    if panel.by_pairs and has_thin_pairs(panel):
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
