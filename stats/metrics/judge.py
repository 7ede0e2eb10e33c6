"""A judge's scores, corrected by trusted ones on a part of the samples: stratified prediction-powered inference.

People often check the samples that the judge failed, or on which it tells the models apart. So the samples are sorted
into four strata, by this model's verdict and by whether all models got the same one. With the judge's scores j on all
samples of a stratum and gold scores y on some, its mean is λ·mean(j) + mean(y − λj), the second mean over the gold
samples. That is right on average however the judge errs; a good judge only makes it tighter.

Source: Fisch and others (2024), "Stratified prediction-powered inference for hybrid language model evaluation".

The choice of strata, and the variance for errors that no gold sample showed, are our own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, count_keys, floats, ratio
from discordant.stats.metrics.base import ColumnRange, Measurement, Needs, Tally, add_up
from discordant.stats.metrics.columns import ScoreRange
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.resampling import snap

# Columns that no header can spell, as it loses its outer spaces.
GOLD = " gold"  # the trusted scores, with NaN where there is none
DISPUTED = " disputed"  # whether the judge's verdicts differ among the models

STRATA = 4
FEWEST_GOLD = 3  # groups: a line through two leaves no residual
GOLD_HASH = 1000 * np.pi  # so that a group's outcome hash is 0 only if it has no gold sample


@dataclass(frozen=True, kw_only=True, eq=False)
class CorrectedScore(ScoreRange):
    """The mean of a judge's score, corrected by the gold scores."""

    largest_error: float = 0  # that the judge could make: from one end of the scores to the other
    middle: float = 0  # of the judge's scores. Its verdict is whether a score lies above

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        values, judged = ColumnRange.over(ranges.values()), ranges[self.name]
        span = 1 if values.binary else values.high - values.low
        return replace(super().for_columns(ranges), largest_error=span, middle=(judged.low + judged.high) / 2)

    def verdicts(self, samples: Samples) -> Bools:
        """Flag the samples whose judged score lies above the middle of the range."""
        return np.asarray(samples.columns[self.name] > self.middle)

    def tally(self, samples: Samples) -> Tally:
        """Return sums as terms × groups × strata."""
        judge, gold, has_gold = self.scores(samples)
        groups, weights = len(samples.sizes), 1 if samples.weights is None else samples.weights
        cell = samples.group.astype(np.int64) * STRATA + 2 * samples.columns[DISPUTED] + self.verdicts(samples)
        centred = judge - self.middle  # so that the products keep their digits
        on_gold = centred * has_gold
        terms = np.ones(len(judge)), centred, has_gold, on_gold, gold, on_gold * gold, on_gold**2
        sums = [count_keys(cell, groups * STRATA, floats(term * weights)) for term in terms]
        return {
            "sums": np.reshape(sums, (len(terms), groups, STRATA)),
            "counts": np.array([np.count_nonzero(has_gold), np.count_nonzero(has_gold & (judge != gold))]),
        }

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        sums = add_up(tallies)["sums"]
        group_sums = [np.stack([snap(stratum) for stratum in term.T], axis=1) for term in sums]
        weight, _, gold_weight, _, gold = sums[:5]
        outcome_hashes = GOLD_HASH * gold_weight.any(axis=1) + snap(gold.sum(axis=1))
        if np.count_nonzero(gold_weight.any(axis=1)) < FEWEST_GOLD:
            return Measurement(np.nan, np.zeros(len(weight)), outcome_hashes, group_sums)
        totals = sums.sum(axis=1)
        # Summed anew, since a subtraction would leave a stratum's last gold sample a little weight.
        left_out = self.value(*_without_each(sums))
        shares = totals[0] / totals[0].sum()
        # A stratum is decided by its gold samples. One without any is as unknown as if a single sample decided it.
        deciding = np.where(totals[2] > 0, gold_weight, np.arange(len(weight))[:, None] == weight.argmax(axis=0))
        leverage = ratio(deciding, deciding.sum(axis=0)) @ shares
        leverage = np.maximum(leverage, weight.sum(axis=1) / weight.sum())
        measured = Measurement.by_jackknife(
            self.value(*totals), left_out, outcome_hashes, group_sums, leverage=leverage
        )
        return replace(measured, drift=0.0, unseen_variance=self._unseen_variance(shares, gold_weight))

    def value(self, *totals: Floats) -> Floats:
        weight, judged, gold_weight, judged_on_gold, gold, products, squares = totals
        judge_mean, judge_on_gold = ratio(judged, weight, otherwise=0), ratio(judged_on_gold, gold_weight, otherwise=0)
        # λ is the slope of the gold scores on the judge's within the strata, kept between 0 and 1.
        spread = np.sum(squares - judge_on_gold * judged_on_gold, axis=-1)
        spread = np.where(spread > 1e-12 * np.sum(squares, axis=-1), spread, 0)
        slope = np.clip(ratio(np.sum(products - judge_on_gold * gold, axis=-1), spread, otherwise=0), 0, 1)
        corrected = ratio(gold, gold_weight, otherwise=0) + slope[..., None] * (judge_mean - judge_on_gold)
        means = np.where(gold_weight > 0, corrected, judge_mean + self.middle)
        return ratio(np.sum(weight * means, axis=-1), np.sum(weight, axis=-1))

    def _unseen_variance(self, shares: Floats, gold_weight: Floats) -> float:
        """Return what half a gross error among each stratum's gold samples would add (Jeffreys' prior).

        A stratum without any is left to the judge, and could be wrong throughout.
        """
        groups = np.count_nonzero(gold_weight, axis=0)
        return float(self.largest_error**2 * shares**2 @ ratio(0.5, groups * (groups + 1.0), otherwise=0.25))

    def sample_values(self, samples: Samples) -> Array:
        """Return the best that is known of each sample."""
        judge, gold, has_gold = self.scores(samples)
        return np.where(has_gold, gold, judge)

    def scores(self, samples: Samples) -> tuple[Floats, Floats, Bools]:
        """Return the judge's scores; the trusted ones, with 0 where there is none; and where there is one."""
        gold = samples.columns[GOLD]
        return floats(samples.columns[self.name]), np.nan_to_num(gold), ~np.isnan(gold)

    def audit(self, tally: Tally) -> "Audit":
        """Return what the gold samples of a tally say of the judge."""
        weight, judged, gold_weight, _, gold = tally["sums"][:5]
        return Audit(
            raw=float(ratio(judged.sum(), weight.sum())) + self.middle,
            gold_alone=float(ratio(gold.sum(), gold_weight.sum())),
            gold_samples=int(tally["counts"][0]),
            gold_groups=int(np.count_nonzero(gold_weight.any(axis=1))),
            errors=int(tally["counts"][1]),
        )


def _without_each(sums: Floats) -> Floats:
    """Return the totals with each group left out in turn, as the sums before it and after it."""
    padded = np.pad(sums, ((0, 0), (1, 1), (0, 0)))
    before, after = np.cumsum(padded, axis=1), np.cumsum(padded[:, ::-1], axis=1)[:, ::-1]
    return floats(before[:, :-2] + after[:, 2:])


@dataclass(frozen=True)
class Audit:
    """What the gold samples say of the judge."""

    raw: float  # the judge's mean
    gold_alone: float
    gold_samples: int
    gold_groups: int
    errors: int  # gold samples on which the judge says otherwise


def corrected_score(score: ScoreRange) -> CorrectedScore:
    """Return the corrected form of a judge's score."""
    return CorrectedScore(
        name=score.name,
        title=score.title,
        needs=Needs(columns=(score.name, GOLD)),
        higher_is_better=score.higher_is_better,
        undirected=score.undirected,
        has_scale=score.has_scale,
        counts_missing=False,
        undefined_when=f"fewer than {FEWEST_GOLD} samples or clusters have a gold score",
        note=lambda _: (
            "The correction assumes that the samples with a trusted score were chosen at random, or by the judge's "
            "verdicts alone."
        ),
    )
