"""The coefficients over all raters, with their bootstrap intervals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from discordant.stats.agreement.coefficients import Coefficients
from discordant.stats.agreement.rater_pairs import candidate_agreement, mean_pairwise_kappa
from discordant.stats.agreement.raters import pooled_agreement
from discordant.stats.arrays import Floats, floats
from discordant.stats.resampling import CHUNK, multinomial_weights, percentile_interval
from discordant.tasks.agreement import schemas
from discordant.tasks.agreement.classes import scale_values
from discordant.tasks.agreement.pairs import NO_SPREAD
from discordant.tasks.agreement.panel import Panel
from discordant.tasks.results.schemas import build_table

RESAMPLES_AT_ONCE = 50
LANDIS_KOCH = {"poor": -0.01, "slight": 0.2, "fair": 0.4, "moderate": 0.6, "substantial": 0.8, "almost perfect": np.inf}
WITHOUT_WORD = ("agreement", "candidate_difference")  # they are not on kappa's scale


def landis_koch(value: float) -> str:
    """The word for a coefficient as it is printed, to two decimals."""
    return next(word for word, top in LANDIS_KOCH.items() if round(value, 2) <= top)


def plan_tallies(panel: Panel) -> dict[str, Callable[[], Coefficients]]:
    """The passes over the ratings that sum them by group, by name."""
    ratings, candidate = panel.codes.T, panel.settings.candidate
    shape = panel.group, panel.groups, len(panel.classes)
    scale = scale_values(panel.classes) if panel.weights else None
    tallies: dict[str, Callable[[], Coefficients]] = {"all raters": partial(pooled_agreement, ratings, *shape, scale)}
    if panel.by_pairs:
        tallies["pairs"] = partial(mean_pairwise_kappa, ratings, *shape)
    if panel.by_pairs and panel.weights:
        tallies["weighted pairs"] = lambda: replace(
            mean_pairwise_kappa(ratings, *shape, panel.weights), names=["mean_pairwise_weighted_kappa"]
        )
    if candidate is not None:
        tallies["candidate"] = partial(
            candidate_agreement, ratings, panel.raters.index(candidate), *shape, panel.weights
        )
    return tallies


def resample_chunk(tallies: Sequence[Coefficients], seed: int, resamples: int, chunk: int) -> Floats:
    """Coefficients × resamples. One draw of the groups serves them all, which is what pairs a difference."""
    weights = multinomial_weights(seed, chunk, min(CHUNK, resamples - chunk * CHUNK), tallies[0].blocks[0].shape[0])
    pieces = (floats(weights[start : start + RESAMPLES_AT_ONCE]) for start in range(0, len(weights), RESAMPLES_AT_ONCE))
    return np.hstack([np.vstack([tally.resample(piece) for tally in tallies]) for piece in pieces])


def coefficient_tables(
    panel: Panel, tallies: Sequence[Coefficients], chunks: Sequence[Floats]
) -> dict[str, pl.DataFrame]:
    names = [name for tally in tallies for name in tally.names]
    estimate = np.concatenate([tally.estimates for tally in tallies])
    low, high = percentile_interval(np.hstack(chunks), 1 - panel.settings.alpha)
    # Resamples can't show a disagreement that the sample lacks, so their silence is no proof of precision.
    reasons = {
        "undefined, as the ratings that it needs are absent or all of one class": np.isnan(estimate),
        "no interval, as the resamples don't vary": ~(high - low >= NO_SPREAD),
        "no interval, as the bootstrap is biased on so few ratings": (low > estimate + NO_SPREAD)
        | (high < estimate - NO_SPREAD),
    }
    notes = np.select(list(reasons.values()), list(reasons), "")
    low[notes != ""] = high[notes != ""] = np.nan

    of_class = np.array([name.startswith("class_") for name in names])
    words = [
        None if name in WITHOUT_WORD or np.isnan(value) else landis_koch(value)
        for name, value in zip(names, estimate.tolist(), strict=True)
    ]
    every = {"coefficient": names, "estimate": estimate, "ci_low": low, "ci_high": high, "landis_koch": words}
    every["note"] = [note or None for note in notes.tolist()]
    counts = sum(np.bincount(codes[codes >= 0], minlength=len(panel.classes)) for codes in panel.codes)
    classes = {"class": panel.classes, "ratings": counts, "share": counts / np.sum(counts)}
    classes |= {"agreement": estimate[of_class], "ci_low": low[of_class], "ci_high": high[of_class]}
    return {
        "coefficients": build_table(schemas.COEFFICIENTS, every).filter(~of_class),
        "class_agreement": build_table(schemas.CLASS_AGREEMENT, classes),
    }
