"""The coefficients over all raters, with their bootstrap intervals."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from discordant.stats.agreement.coefficients import Coefficients
from discordant.stats.agreement.kappa import landis_koch
from discordant.stats.agreement.rater_pairs import candidate_agreement, mean_pairwise_kappa
from discordant.stats.agreement.raters import pooled_agreement
from discordant.stats.arrays import Floats, Interval, floats
from discordant.stats.paired.spread import Spread, variance_slope
from discordant.stats.resampling import CHUNK, multinomial_weights, percentile_interval
from discordant.tasks.decide.agreement.classes import scale_values
from discordant.tasks.decide.agreement.pairs import NO_SPREAD
from discordant.tasks.decide.agreement.panel import Panel
from discordant.tasks.results import agreement_schemas as schemas
from discordant.tasks.results.schemas import rows_table

RESAMPLES_AT_ONCE = 50
WITHOUT_WORD = ("agreement", "candidate_difference")  # they are not on kappa's scale


def plan_tallies(panel: Panel) -> dict[str, Callable[[], Coefficients]]:
    """Return the passes over the ratings that sum them by group, by name."""
    ratings, group, groups, classes = panel.codes.T, panel.group, panel.groups, len(panel.classes)
    scale = scale_values(panel.classes) if panel.weights else None
    tallies: dict[str, Callable[[], Coefficients]] = {}
    tallies["all raters"] = partial(pooled_agreement, ratings, group, groups, classes, scale)
    if panel.by_pairs:
        tallies["pairs"] = partial(mean_pairwise_kappa, ratings, group, groups, classes)
    if panel.by_pairs and panel.weights:
        tallies["weighted pairs"] = partial(mean_pairwise_kappa, ratings, group, groups, classes, panel.weights)
    if panel.settings.candidate is not None:
        candidate = panel.raters.index(panel.settings.candidate)
        tallies["candidate"] = partial(candidate_agreement, ratings, candidate, group, groups, classes, panel.weights)
    return tallies


def resample_chunk(tallies: Sequence[Coefficients], seed: int, resamples: int, chunk: int) -> Floats:
    """Return coefficients × resamples. One draw of the groups serves them all, which is what pairs a difference."""
    groups = tallies[0].group_sums[0].shape[0]
    weights = multinomial_weights(seed, chunk, min(CHUNK, resamples - chunk * CHUNK), groups)
    pieces = []
    for start in range(0, len(weights), RESAMPLES_AT_ONCE):
        some = floats(weights[start : start + RESAMPLES_AT_ONCE])
        pieces.append(np.vstack([tally.resample(some) for tally in tallies]))
    return np.hstack(pieces)


def _row(name: str, value: float, low: float, high: float) -> dict[str, Any]:
    """Return a coefficient's row. Where it has no interval, the note says why."""
    row = {"coefficient": name, "estimate": value}
    if np.isnan(value):
        return row | {"note": "undefined, as the ratings that it needs are absent or all of one class"}
    if name not in WITHOUT_WORD:
        row["landis_koch"] = landis_koch(value)
    # Resamples can't show a disagreement that the sample lacks, so their silence is no proof of precision.
    if np.isnan(high - low) or high - low < NO_SPREAD:
        return row | {"note": "no interval, as the resamples don't vary"}
    if low > value + NO_SPREAD or high < value - NO_SPREAD:
        return row | {"note": "no interval, as the bootstrap is biased on so few ratings"}
    return row | {"ci_low": low, "ci_high": high}


def _skewed_interval(tally: Coefficients, confidence_level: float) -> Interval:
    """Return the interval of the candidate's difference.

    One slip of the candidate weighs more than one of any rater, which skews it.
    """
    influence = tally.influences()[-1]
    variance = floats(np.sum(influence**2))
    slope = variance_slope(floats(np.sum(influence**3)), variance, notable=0)
    spread = Spread(variance, df=floats(max(len(influence) - 1, 1)), step=floats(0), slope=slope)
    return spread.around(tally.estimates[-1], confidence_level)


def coefficient_tables(
    panel: Panel, tallies: Sequence[Coefficients], chunks: Sequence[Floats]
) -> dict[str, pl.DataFrame]:
    """Return the tables of the coefficients, with percentile intervals from the resampled `chunks`."""
    names = [name for tally in tallies for name in tally.names]
    values = np.concatenate([tally.estimates for tally in tallies])
    low, high = percentile_interval(np.hstack(chunks), 1 - panel.settings.alpha)
    if panel.settings.candidate is not None:  # its tally comes last, and its difference last in that
        least, most = _skewed_interval(tallies[-1], 1 - panel.settings.alpha)
        low[-1], high[-1] = np.minimum(low[-1], least), np.maximum(high[-1], most)
    rows = dict(zip(names, map(_row, names, values.tolist(), low.tolist(), high.tolist()), strict=True))
    by_rater = [np.bincount(codes[codes >= 0], minlength=len(panel.classes)) for codes in panel.codes]
    ratings, classes = np.sum(by_rater, axis=0), []
    for code, (name, count) in enumerate(zip(panel.classes, ratings.tolist(), strict=True)):
        row = rows.pop(f"class_{code}") | {"class": name, "ratings": count, "share": count / ratings.sum()}
        classes.append(row | {"agreement": row["estimate"]})
    return {
        "coefficients": rows_table(schemas.COEFFICIENTS, list(rows.values())),
        "class_agreement": rows_table(schemas.CLASS_AGREEMENT, classes),
    }
