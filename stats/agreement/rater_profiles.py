"""Which raters favour a class, and which items are most disputed. `ratings` is as in `raters.py`.

The test of a rater against the others is our own extension of McNemar's χ² test to more than two raters.
"""

from dataclasses import dataclass

import numpy as np

from discordant.stats.agreement.raters import class_counts
from discordant.stats.arrays import Floats, Ints, floats, ratio, sum_by_key
from discordant.stats.tails import Tests, chi_square


@dataclass(frozen=True)
class Profile:
    """One rater against the others, on the `items` that it shares with any. The arrays run over the classes."""

    items: int
    agreement: float
    share: Floats
    others_share: Floats
    leaning: Tests


class Votes:
    """The classes given to each disputed item. The other items say nothing on who leans where."""

    def __init__(self, ratings: Ints, classes: int) -> None:
        self._ratings, self._classes = ratings, classes
        self.given = np.count_nonzero(ratings >= 0, axis=1)
        self.disputed = np.flatnonzero(((ratings >= 0) & (ratings != ratings.max(axis=1, keepdims=True))).any(axis=1))
        self._place, self._code, self._count = class_counts(ratings[self.disputed])
        self._item = self.disputed[self._place]

    def disagreement(self, ordered: bool) -> Floats:
        """Return, for each disputed item, the mean distance between two of its ratings, from 0 to 1.

        Two classes are 1 apart or, if `ordered`, by the square of their distance as a share of the scale.
        """

        def total(values: Floats) -> Floats:
            return floats(np.bincount(self._place, self._count * values, len(self.disputed)))

        given, code = floats(self.given[self.disputed]), floats(self._code)
        if not ordered:
            return (given**2 - total(self._count)) / (given * (given - 1))
        return 2 * (given * total(code**2) - total(code) ** 2) / (given * (given - 1) * (self._classes - 1) ** 2)

    def profile(self, rater: int, cluster: Ints | None = None) -> Profile:
        """Test, for each class, that the rater gives it as often as the others do on the same items.

        The variance is the larger of that under shuffling each item's ratings among its raters, and the sum of squares
        over items or clusters. Either alone finds false leanings in rare classes, each in one direction. With two
        raters both give McNemar's asymptotic test.
        """
        answers, classes = self._ratings[:, rater], self._classes
        labels = answers[(answers >= 0) & (self.given > 1)]
        rated = np.flatnonzero((answers >= 0)[self._item])
        item, code, count = self._item[rated], self._code[rated], self._count[rated]
        chosen, given = answers[item] == code, floats(self.given[item])
        excess = (chosen * given - count) / (given - 1)  # its own vote, less the share of the others' votes
        shuffled = np.bincount(code, count * (given - count) / (given - 1) ** 2, classes)
        total, missed = np.bincount(code, excess, classes), float(excess[chosen].sum())
        if cluster is not None:
            size = (int(cluster.max()) + 1) * classes
            keys, (excess,) = sum_by_key(cluster[item].astype(np.int64) * classes + code, size, excess)
            code = keys % classes
        variance = np.maximum(shuffled, np.bincount(code, excess**2, classes))
        counts = np.bincount(labels, minlength=classes)
        return Profile(
            len(labels),
            float(1 - ratio(missed, len(labels))),
            ratio(counts, len(labels)),
            np.clip(ratio(counts - total, len(labels)), 0, 1),
            chi_square(ratio(total**2, variance), 1),
        )
