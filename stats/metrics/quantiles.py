"""A quantile of a column of numbers, such as `latency@p95`, as NumPy's default gives it.

No sum says what a quantile is, so its measurement keeps some order statistics: all those near it, and ever fewer
further off. Its influences are those of the share of samples above it, which say how two models go together and how
much clusters matter (Woodruff). `paired/quantile.py` makes intervals of both.

Source: Woodruff (1952), "Confidence intervals for medians and other position measures".
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints, count_keys, floats, ratio
from discordant.stats.metrics.base import Measurement, MetricError, Needs, Tally
from discordant.stats.metrics.columns import ScoreRange
from discordant.stats.metrics.samples import Classes, Samples

ALL_WITHIN = 1_024  # ranks of the quantile's own
SPACING = 0.01  # of those further off, as a share of their distance


@lru_cache(maxsize=64)
def kept_ranks(samples: int, share: float) -> Ints:
    """Return the ranks, from 0, of the order statistics that are kept."""
    steps = np.arange(np.log(max(samples / ALL_WITHIN, 1)) / SPACING + 1)
    distances = np.concatenate([np.arange(ALL_WITHIN), ALL_WITHIN * np.exp(SPACING * steps) + 1]).astype(np.int64)
    centre = int(share * (samples - 1))
    return np.unique(np.clip([centre - distances, centre + distances], 0, samples - 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantile(ScoreRange):
    """The value below which a `share` of a column lies."""

    share: float

    def sample_values(self, samples: Samples) -> Array:
        return samples.columns[self.needs.columns[0]]

    def tally(self, samples: Samples) -> Tally:
        return {"values": floats(self.sample_values(samples)), "group": samples.group, "sizes": samples.sizes}

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        ordered = np.concatenate([tally["values"] for tally in tallies])
        ordered.sort()
        count, sizes = len(ordered), floats(sum(tally["sizes"] for tally in tallies))
        rank, part = divmod(self.share * (count - 1), 1)
        below, above = ordered[int(rank)], ordered[min(int(rank) + 1, count - 1)]

        def count_by_group(compare: np.ufunc) -> Floats:
            groups = (tally["group"][compare(tally["values"], below)] for tally in tallies)
            return floats(sum(count_keys(group, len(sizes)) for group in groups))

        # Tied samples lie above it in equal parts, which add up to the share that should.
        higher, tied = count_by_group(np.greater), count_by_group(np.equal)
        beyond = higher + tied * (count - int(rank) - 1 - higher.sum()) / tied.sum()
        influence = ratio(beyond - sizes * beyond.sum() / count, np.sqrt(count * (count - sizes)), otherwise=0)
        kept = ordered[kept_ranks(count, self.share)]
        return Measurement(float(below + part * (above - below)), influence, beyond, (), order_statistics=kept)


def quantile_metric(name: str) -> Quantile:
    """Return the metric that is written as `COLUMN@p95`."""
    column, _, percentile = name.rpartition("@p")
    if not re.fullmatch(r"\d+(\.\d+)?", percentile) or not 0 < float(percentile) < 100:
        raise MetricError(f"{name} needs a percentile above 0 and below 100.", f"Write it as in {column}@p99.9.")
    return Quantile(name=name, title=name, needs=Needs(columns=(column,)), share=float(f"{percentile}e-2"))
