"""Cohen's kappa averaged over pairs of raters, each pair on the items that both rated. The input is as in `raters.py`.

The sums behind every pair's kappa grow with raters² × classes × groups. Where they would be too many to hold, each
group's jackknife influence on the mean stands in for them, which gives the same bootstrap to first order.

The comparison of a candidate with the other raters is our own.

Source: Light (1971), "Measures of response agreement for qualitative data: some generalizations and alternatives".
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from discordant.stats.agreement.coefficients import Coefficients
from discordant.stats.agreement.kappa import Weights
from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.metrics.base import BaseMetric, Cells, Measurement
from discordant.stats.metrics.classification import KAPPA, WEIGHTED_KAPPAS
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.resampling import CHUNK, snap

MOST_SUMS = 2_000_000
ITEMS_AT_ONCE = 16_384
CANDIDATE = ("candidate_kappa", "raters_kappa", "candidate_difference")


def mean_pairwise_kappa(
    ratings: Ints, group: Ints, groups: int, classes: int, weights: Weights | None = None
) -> Coefficients:
    """Return Light's kappa, the mean over pairs whose kappa is defined. With `weights`, codes are places on a scale."""
    metric = _kappa(weights)
    group_sums, means = _means(metric, _measure(metric, ratings, group, groups, classes), groups, kappas=1)
    return Coefficients(["mean_pairwise_weighted_kappa" if weights else "mean_pairwise_kappa"], group_sums, means)


def candidate_agreement(
    ratings: Ints, candidate: int, group: Ints, groups: int, classes: int, weights: Weights | None = None
) -> Coefficients:
    """Return the mean kappa of column `candidate` with the other raters, theirs with each other, and the difference.

    The candidate meets each two raters on the items that all three rated, so it gains nothing by skipping hard ones.
    """
    metric, rated = _kappa(weights), ratings[:, candidate] >= 0
    others = np.delete(ratings, candidate, axis=1)[rated]
    measured = _measure(metric, others, group[rated], groups, classes, ratings[rated, candidate])
    group_sums, means = _means(metric, measured, groups, kappas=3)

    def value(*totals: Floats) -> Floats:
        with_first, with_second, raters = np.moveaxis(means(*totals), -1, 0)
        with_raters = (with_first + with_second) / 2
        return np.stack([with_raters, raters, with_raters - raters], axis=-1)

    return Coefficients(CANDIDATE, group_sums, value)


def shared_counts(ratings: Ints) -> Ints:
    """Return the raters × raters table of how many items both rated."""
    counts = np.zeros((ratings.shape[1],) * 2, np.int64)
    for start in range(0, len(ratings), ITEMS_AT_ONCE):
        rated = (ratings[start : start + ITEMS_AT_ONCE] >= 0).astype(np.float32)
        counts += (rated.T @ rated).astype(np.int64)
    return counts


def partners(by_rater: Ints, first: int) -> Iterator[tuple[int, Ints | slice]]:
    """Yield each later row of a raters × items matrix that shares items with row `first`, and those items."""
    items, later = np.flatnonzero(by_rater[first] >= 0), by_rater[first + 1 :]
    complete = len(items) == by_rater.shape[1]
    rated = (later if complete else later.take(items, axis=1)) >= 0
    for place in np.flatnonzero(rated.any(axis=1)).tolist():
        yield first + 1 + place, slice(None) if complete and rated[place].all() else items[rated[place]]


def _kappa(weights: Weights | None) -> BaseMetric:
    return WEIGHTED_KAPPAS[weights] if weights else KAPPA


def _measure(
    metric: BaseMetric, ratings: Ints, group: Ints, groups: int, classes: int, *joining: Ints
) -> Iterator[list[Measurement]]:
    """Yield, for each team whose kappas are all defined, those of each two members on the whole team's items.

    A team is two raters, after those `joining` every team, who rated all the items.
    """
    order = np.argsort(group, kind="stable")  # sums by group are several times quicker in the groups' order
    by_rater, group = ratings.T.take(order, axis=1), group[order]
    graded = Classes(classes, scale=np.arange(classes), grades=classes)
    joining = tuple(codes[order] for codes in joining)
    for first in range(len(by_rater)):
        for second, shared in partners(by_rater, first):
            team, their_group = (
                [codes[shared] for codes in (*joining, by_rater[first], by_rater[second])],
                group[shared],
            )
            sizes = floats(np.bincount(their_group, minlength=groups))
            kappas = [
                metric.measure(Samples(their_group, sizes, graded, true_label=one, label=other))
                for one, other in combinations(team, 2)
            ]
            if not any(np.isnan(kappa.estimate) for kappa in kappas):
                yield kappas


def _means(
    metric: BaseMetric, measured: Iterator[list[Measurement]], groups: int, kappas: int
) -> tuple[list[Floats], Callable[..., Floats]]:
    """Return sums by group, and the function of their totals that averages each of the `kappas` over the teams."""
    teams, estimates, influence = 0, np.zeros(kappas), np.zeros((groups, kappas))
    widths: list[int] = []
    held: list[Floats] = []
    too_many = False
    for team in measured:
        teams += 1
        estimates += [kappa.estimate for kappa in team]
        influence += np.transpose([kappa.influence for kappa in team])
        widths = [table.shape[1] for table in team[0].group_sums]
        too_many = teams * kappas * sum(widths) * max(groups, CHUNK) > MOST_SUMS
        if too_many:
            held.clear()
        else:
            held += [sums.dense() if isinstance(sums, Cells) else sums for kappa in team for sums in kappa.group_sums]
    if too_many or not teams:
        return [snap(influence)], lambda shift: ratio(estimates + shift, teams)

    def means(totals: Floats) -> Floats:
        by_team = totals.reshape(*totals.shape[:-1], teams, kappas, sum(widths))
        values = metric.value(*np.split(by_team, np.cumsum(widths)[:-1], axis=-1))
        defined = ~np.isnan(values).any(axis=-1, keepdims=True)
        return ratio(np.where(defined, values, 0).sum(axis=-2), defined.sum(axis=-2))

    return [np.hstack(held)], means
