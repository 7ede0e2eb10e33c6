"""Metrics of predicted numbers: MAE, RMSE, MAPE and R², as `sklearn.metrics` defines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Array, Floats, floats, ratio
from discordant.stats.metrics.base import Kind, Measurement, MetricError, Needs, Tally, add_up
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.metrics.sums import MeanMetric, SumMetric

NUMBERS = Needs(Kind.NUMBER, Kind.NUMBER)
SMALLEST_TRUTH = 1e-140


def errors(samples: Samples) -> Floats:
    """Return prediction − truth for each sample."""
    if 0 < np.abs(samples.true_number).max(initial=0) < SMALLEST_TRUTH:
        raise MetricError("the true values are so small that their squares would be 0.", "Give them in a smaller unit.")
    return samples.number - samples.true_number


def _relative_errors(samples: Samples) -> Floats:
    sizes = np.abs(samples.true_number)
    if np.any(sizes < np.finfo(np.float64).eps):
        raise MetricError(
            "mape divides each error by the truth, and the truth is 0 for some samples.",
            "Use --metric mae, or give --labels a file without those samples.",
        )
    return floats(np.abs(errors(samples)) / sizes)


def _centre(samples: Samples) -> Floats:
    """Return the median truth. Sums of squares are taken about it, or a truth far from zero would lose its spread."""
    return floats([np.median(samples.true_number)])


def _r2_terms(samples: Samples) -> tuple[Array | int, ...]:
    centred = samples.true_number - samples.shared(_centre)
    return errors(samples) ** 2, centred, centred**2, 1


@dataclass(frozen=True, kw_only=True, eq=False)
class RSquared(SumMetric):
    """R², whose sums are taken about each span's own centre, and moved to a common one when they merge."""

    def tally(self, samples: Samples) -> Tally:
        return {**super().tally(samples), "centre": samples.shared(_centre)}

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        def about_first_centre(tally: Tally) -> Tally:
            (squared_errors, total, squares, n), shift = tally["sums"], tally["centre"] - tallies[0]["centre"]
            return {"sums": np.stack([squared_errors, total + shift * n, squares + shift * (2 * total + shift * n), n])}

        return super().from_tallies([add_up(map(about_first_centre, tallies))], classes)


def _r2(squared_errors: Floats, total: Floats, squares: Floats, n: Floats) -> Floats:
    spread = squares - ratio(total**2, n)
    return 1 - ratio(squared_errors, np.where(spread > 1e-12 * squares, spread, 0))


MAE = MeanMetric(
    name="mae",
    title="MAE",
    needs=NUMBERS,
    higher_is_better=False,
    bounds=(0, np.inf),
    percent=False,
    counts_missing=False,
    per_sample=lambda samples: np.abs(errors(samples)),
)

METRICS = [
    MAE,
    SumMetric(
        name="rmse",
        title="RMSE",
        needs=NUMBERS,
        higher_is_better=False,
        bounds=(0, np.inf),
        percent=False,
        counts_missing=False,
        terms=lambda samples: (errors(samples) ** 2, 1),
        combine=lambda squares, n: np.sqrt(ratio(np.maximum(squares, 0), n)),
    ),
    MeanMetric(
        name="mape",
        title="MAPE",
        needs=NUMBERS,
        higher_is_better=False,
        bounds=(0, np.inf),
        counts_missing=False,
        per_sample=_relative_errors,
    ),
    RSquared(
        name="r2",
        title="R²",
        needs=NUMBERS,
        bounds=(-np.inf, 1),
        percent=False,
        counts_missing=False,
        undefined_when="the truth is one and the same number",
        terms=_r2_terms,
        combine=_r2,
    ),
]
