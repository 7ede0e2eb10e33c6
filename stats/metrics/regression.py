"""Metrics of predicted numbers."""

import numpy as np

from discordant.stats.arrays import Array, Floats, ratio
from discordant.stats.metrics.base import Kind, Needs
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.sums import MeanMetric, SumMetric

NUMBERS = Needs(Kind.NUMBER, Kind.NUMBER)


def errors(samples: Samples) -> Floats:
    return samples.number - samples.true_number


def _r2_terms(samples: Samples) -> tuple[Array | int, ...]:
    centred = samples.true_number - np.median(samples.true_number)  # else a truth far from zero loses its spread
    return errors(samples) ** 2, centred, centred**2, 1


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
    SumMetric(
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
