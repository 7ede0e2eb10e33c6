"""Metrics that are functions of sums over samples, such as a mean, a ratio or F1.

Leaving a group out subtracts its sums, and a bootstrap resample weights them, so neither goes over the samples again.
Sums add up, so these metrics merge over groups, shards and nights. The rarest class and the leverage that each shape
works out are our own, and serve `paired/spread.py` and `unseen.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discordant.stats.arrays import Array, Floats, batches, floats, ratio
from discordant.stats.metrics.base import BaseMetric, Cells, Kind, Measurement, RarestClass, Tally, add_up, hash_codes
from discordant.stats.metrics.class_counts import ClassCounts, class_tally, class_weights, label_cells, merged_cells
from discordant.stats.metrics.samples import Classes, Samples, size_biased_mean
from discordant.stats.resampling import snap


def _zeros_and_ones(values: Array) -> bool:
    return all(np.all((values[batch] == 0) | (values[batch] == 1)) for batch in batches(len(values)))


def _shares(values: Floats) -> Floats:
    return ratio(values, values.sum(), otherwise=0)


@dataclass(frozen=True, kw_only=True, eq=False)
class MeanMetric(BaseMetric):
    """The mean of one number per sample. A group's outcome hash is its sum."""

    per_sample: Callable[[Samples], Array]

    def tally(self, samples: Samples) -> Tally:
        values = self.per_sample(samples)
        # One task may be right or wrong throughout, though another has partial credit.
        right_or_wrong = self.binary or (self.percent and _zeros_and_ones(values))
        return {
            "sums": np.stack([samples.sum_by_group(values), samples.group_weights]),
            "weights": samples.moments(),
            "graded": floats([not right_or_wrong]),
        }

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        total = add_up(tallies)
        (sums, sizes), right_or_wrong = total["sums"], not total["graded"][0]
        left_out = ratio(sums.sum() - sums, sizes.sum() - sizes)
        exact = snap(sums)
        size = float(ratio(total["weights"][0], size_biased_mean(total["weights"]), otherwise=0))  # the effective size
        rarest_class = RarestClass(1 / size, size, float(sums.sum())) if right_or_wrong and size else None
        group_sums = [exact[:, None], sizes[:, None]]
        return Measurement.by_jackknife(ratio(sums.sum(), sizes.sum()), left_out, exact, group_sums, rarest_class)

    def value(self, *totals: Floats) -> Floats:
        return ratio(totals[0][..., 0], totals[1][..., 0])

    def sample_values(self, samples: Samples) -> Array:
        return self.per_sample(samples)


@dataclass(frozen=True, kw_only=True, eq=False)
class SumMetric(BaseMetric):
    """`combine` of the sums of some `terms`. A term is a number for each sample, or 1 to count the samples."""

    terms: Callable[[Samples], Sequence[Array | int]]
    combine: Callable[..., Floats]

    def tally(self, samples: Samples) -> Tally:
        terms = self.terms(samples)
        sums = [term * samples.group_weights if isinstance(term, int) else samples.sum_by_group(term) for term in terms]
        if self.needs.truth not in (Kind.LABEL, Kind.TAGS):
            return {"sums": np.stack(sums)}
        moments = [np.zeros(2) if isinstance(term, int) else samples.moments(term) for term in terms]
        of_samples = {"weights": samples.moments(), "sizes": samples.group_weights}
        return {"sums": np.stack(sums), "moments": np.transpose(moments), **of_samples}

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        total = add_up(tallies)
        sums = list(total["sums"])
        totals = floats([part.sum() for part in sums])
        left_out = self.combine(*(part.sum() - part for part in sums))
        outcome_hashes = np.sum(np.transpose(sums) * hash_codes(np.arange(len(sums))), axis=1)
        group_sums, rarest_class = [snap(part)[:, None] for part in sums], self._rarest_class(total, totals)
        # A group decides its share of the counts, and its samples could all join them, as false alarms do.
        leverage = np.maximum(_shares(np.sum(sums, axis=0)), _shares(total["sizes"])) if "sizes" in total else None
        return Measurement.by_jackknife(
            self.combine(*map(floats, totals)), left_out, outcome_hashes, group_sums, rarest_class, leverage
        )

    def _rarest_class(self, total: Tally, totals: Floats) -> RarestClass:
        """Return the effect of one sample that turns wrong, and so leaves one count and joins another."""
        if "moments" not in total:
            return RarestClass()
        sizes = size_biased_mean(total["moments"])
        sizes[totals == 0] = sizes.max() or size_biased_mean(total["weights"])
        moved = self.combine(*(totals[:, None] + np.diag(sizes))) - self.combine(*map(floats, totals))
        step = float(np.nansum(np.abs(moved)))
        return RarestClass(step, float(ratio(totals.sum(), sizes.max(), otherwise=0)), float(totals[0]))

    def value(self, *totals: Floats) -> Floats:
        return self.combine(*(total[..., 0] for total in totals))

    def sample_values(self, samples: Samples) -> Array:
        return self.combine(*map(floats, np.broadcast_arrays(*self.terms(samples))))


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassMetric(BaseMetric):
    """`combine` of some `terms` of a class's counts, each summed over the classes.

    Leaving a group out changes only the terms of the classes in it, so the jackknife's cost doesn't grow with classes.
    """

    terms: Callable[[ClassCounts], Sequence[Array]]
    combine: Callable[..., Floats]
    cells: Callable[[Samples], tuple[Cells, Cells, Cells]] = label_cells
    sees_wrong_answers: bool = True  # whether it matters which wrong class was answered

    def tally(self, samples: Samples) -> Tally:
        return samples.shared(class_tally, self.cells)

    def from_tallies(self, tallies: Sequence[Tally], classes: Classes) -> Measurement:
        return self._from_cells(merged_cells(tallies), np.sum([part["weights"] for part in tallies], axis=0))

    def measure(self, samples: Samples) -> Measurement:
        return self._from_cells(samples.shared(self.cells), class_weights(samples))

    def _from_cells(self, cells: tuple[Cells, Cells, Cells], weights: Floats) -> Measurement:
        hits, predicted, _ = cells
        code, width = hits.column, hits.shape[1]
        totals = [part.column_totals() for part in cells]
        whole = [floats(term) for term in self.terms(ClassCounts(np.arange(width), *totals))]
        rest = self.terms(
            ClassCounts(code, *(total.take(code) - part.count for total, part in zip(totals, cells, strict=True)))
        )
        left_out = [
            term.sum() + hits.by_group(changed - term.take(code)) for term, changed in zip(whole, rest, strict=True)
        ]
        outcomes = hits.count + 2 * predicted.count if self.sees_wrong_answers else hits.count
        outcome_hashes = replace(hits, count=outcomes).group_totals(hash_codes(np.arange(width)))
        unit_weight = size_biased_mean(weights)  # by class
        steps = self._steps(unit_weight, whole, *totals)
        rarest_class, leverage = (
            _rarest_class(steps, unit_weight, totals),
            self._leverage(cells, totals, ratio(steps, unit_weight, 0)),
        )
        return Measurement.by_jackknife(
            self.value(*totals), self.combine(*left_out), outcome_hashes, cells, rarest_class, leverage
        )

    def _steps(
        self, unit_weight: Floats, whole: list[Floats], hits: Floats, predicted: Floats, support: Floats
    ) -> Floats:
        """Return how far one hit more or less in each class, or one more false alarm, moves the metric."""
        estimate, steps = self.combine(*(floats(term.sum()) for term in whole)), np.zeros(len(unit_weight))
        hit = np.where(hits >= support / 2, -np.minimum(unit_weight, hits), np.minimum(unit_weight, support - hits))
        for new_hits, new_predicted in (hits + hit, predicted + hit), (hits, predicted + unit_weight):
            terms = self.terms(ClassCounts(np.arange(len(unit_weight)), new_hits, new_predicted, support))
            moved = self.combine(*(term.sum() + new - term for term, new in zip(whole, terms, strict=True)))
            steps = np.fmax(steps, np.abs(moved - estimate))
        return np.where(support > 0, steps, 0.0)

    def _leverage(self, cells: tuple[Cells, Cells, Cells], totals: list[Floats], per_weight: Floats) -> Floats:
        """Return the share of the metric's range that each group decides."""
        (hits, _, members), (_, predicted, support) = cells, totals
        if not self.divides_by_class:
            return members.group_totals(per_weight / (self.bounds[1] - self.bounds[0]))
        classes = np.count_nonzero(support)
        leverage = members.group_totals(ratio(1, classes * support, otherwise=0))
        if self.sees_wrong_answers:  # precision rests on the few hits of a class that is seldom predicted
            return np.maximum(leverage, hits.group_totals(ratio(1, classes * predicted, otherwise=0)))
        return leverage

    def value(self, *totals: Floats) -> Floats:
        terms = self.terms(ClassCounts(np.arange(totals[0].shape[-1]), *totals))
        return self.combine(*(term.sum(axis=-1) for term in terms))


def _rarest_class(steps: Floats, unit_weight: Floats, totals: list[Floats]) -> RarestClass:
    hits, _, support = totals
    if not support.any():
        return RarestClass()
    sizes = ratio(support, unit_weight, otherwise=0)
    fewest = float(sizes[support > 0].min())
    return RarestClass(float(steps.max()), fewest, float(hits[sizes <= 2 * fewest].sum()))
