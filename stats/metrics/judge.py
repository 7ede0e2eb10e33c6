"""A judge's scores, corrected by trusted ones on a random part of the samples: prediction-powered inference.

With the judge's scores j on all samples and gold scores y on some, the estimate is λ·mean(j) + mean(y − λj), the
second mean over the gold samples. It is right on average however the judge errs; a good judge only makes it tighter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, floats, ratio
from discordant.stats.metrics.base import UNBOUNDED, ColumnRange, Measurement, Metric, Needs, Tally, add_up
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.resampling import snap

GOLD = " gold"  # the column of trusted scores, with NaN where there is none. No header can spell it.
FEWEST_GOLD = 3  # groups: a line through two leaves no residual
GOLD_MARK = 1000 * np.pi  # so that a group's mark is 0 only if it has no gold sample


@dataclass(frozen=True, kw_only=True)
class CorrectedScore(Metric):
    largest_error: float = 0  # that the judge could make: from one end of the scores to the other

    def for_columns(self, ranges: Mapping[str, ColumnRange]) -> Self:
        values = ColumnRange.over(ranges.values())
        like_a_share = values.low >= 0 and values.high <= 1 and self.higher_is_better
        bounds = (0, 1) if values.binary else UNBOUNDED
        span = 1 if values.binary else values.high - values.low
        return replace(self, largest_error=span, bounds=bounds, percent=values.binary or like_a_share)

    def tally(self, samples: Samples) -> Tally:
        judge, gold, has_gold = self.scores(samples)
        centre = judge[np.argmax(has_gold)]  # λ is the same about any, and about this the products keep their digits
        centred = np.where(has_gold, judge - centre, 0)
        terms = judge, has_gold, judge * has_gold, gold, centred, centred * gold, centred**2
        return {
            "sums": np.stack([samples.group_weights, *(samples.sum_by_group(floats(term)) for term in terms)]),
            "counts": np.array([np.count_nonzero(has_gold), np.count_nonzero(has_gold & (judge != gold))]),
            "centre": floats([centre]),
        }

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        sums = list(merge_tallies(tallies)["sums"])
        blocks = [snap(each)[:, None] for each in sums]
        weight, judged, gold_weight, judged_on_gold, trusted = sums[:5]
        marks = GOLD_MARK * (gold_weight > 0) + snap(trusted)
        groups = np.count_nonzero(gold_weight)
        if groups < FEWEST_GOLD:
            return Measurement(np.nan, np.zeros(len(weight)), marks, blocks)
        totals = [floats(each.sum()) for each in sums]
        trust = _trust(*totals)
        from_judge = trust * _influence_on_mean(judged, weight)
        from_gold = _influence_on_mean(trusted - trust * judged_on_gold, gold_weight)
        from_gold *= (groups - 1) / np.sqrt(groups * (groups - 2))  # λ was fitted to the same samples
        return Measurement(float(_estimate(*totals)), from_judge + from_gold, marks, blocks)

    def value(self, *totals: Floats) -> Floats:
        return _estimate(*(total[..., 0] for total in totals))

    def sample_values(self, samples: Samples) -> Array:
        """The best that is known of each sample."""
        judge, gold, has_gold = self.scores(samples)
        return np.where(has_gold, gold, judge)

    def scores(self, samples: Samples) -> tuple[Floats, Floats, Bools]:
        """The judge's; the trusted ones, with 0 where there is none; and where there is one."""
        gold = samples.columns[GOLD]
        return floats(samples.columns[self.name]), np.nan_to_num(gold), ~np.isnan(gold)


def merge_tallies(tallies: Sequence[Tally]) -> Tally:
    centre = next((each for each in tallies if each["counts"][0]), tallies[0])["centre"]

    def recentred(tally: Tally) -> Tally:
        sums, shift = np.array(tally["sums"]), tally["centre"] - centre
        _, _, gold_weight, _, gold, centred, products, squares = sums
        squares += shift * (2 * centred + shift * gold_weight)
        products += shift * gold
        centred += shift * gold_weight
        return {"sums": sums, "counts": tally["counts"]}

    return {**add_up(map(recentred, tallies)), "centre": centre}


@dataclass(frozen=True)
class Audit:
    """What the gold samples say of the judge, and of themselves."""

    raw: float  # the judge's mean
    gold_alone: float
    gold_samples: int
    gold_groups: int
    errors: int  # gold samples on which the judge says otherwise
    tilt: float  # the judge's mean on the gold samples, less that on all
    tilt_influence: Floats

    @classmethod
    def of(cls, tally: Tally) -> Self:
        weight, judged, gold_weight, judged_on_gold, gold = tally["sums"][:5]
        raw = float(ratio(judged.sum(), weight.sum()))
        return cls(
            raw=raw,
            gold_alone=float(ratio(gold.sum(), gold_weight.sum())),
            gold_samples=int(tally["counts"][0]),
            gold_groups=int(np.count_nonzero(gold_weight)),
            errors=int(tally["counts"][1]),
            tilt=float(ratio(judged_on_gold.sum(), gold_weight.sum())) - raw,
            # About the mean of all samples, as it is if they are random. Their own would hide gold of one verdict.
            tilt_influence=ratio(judged_on_gold - raw * gold_weight, gold_weight.sum(), otherwise=0)
            - ratio(judged - raw * weight, weight.sum(), otherwise=0),
        )


def corrected_score(score: Metric) -> Metric:
    return CorrectedScore(
        name=score.name,
        title=score.title,
        needs=Needs(columns=(score.name, GOLD)),
        higher_is_better=score.higher_is_better,
        counts_missing=False,
        undefined_when=f"fewer than {FEWEST_GOLD} samples or clusters have a gold score",
        note=lambda _: "The correction assumes that the samples with a trusted score were chosen at random.",
    )


def _trust(*totals: Floats) -> Floats:
    """λ: the slope of the gold scores on the judge's, kept between 0 and 1."""
    _, _, weight, _, gold, centred, products, squares = totals
    spread = squares * weight - centred**2
    slope = ratio(products * weight - centred * gold, np.where(spread > 1e-12 * squares * weight, spread, 0), 0)
    return floats(np.clip(slope, 0, 1))


def _estimate(*totals: Floats) -> Floats:
    weight, judged, gold_weight, judged_on_gold, gold = totals[:5]
    trust = _trust(*totals)
    return floats(trust * ratio(judged, weight) + ratio(gold - trust * judged_on_gold, gold_weight))


def _influence_on_mean(sums: Floats, weights: Floats) -> Floats:
    """How far the mean falls when each group is left out."""
    return ratio(sums - weights * sums.sum() / weights.sum(), weights.sum() - weights, otherwise=0)
