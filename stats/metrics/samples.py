"""What a metric is given: one model's results on some samples."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Ints, count_keys, floats, ratio
from discordant.stats.caching import cached_property
from discordant.stats.metrics.tag_sets import TagSets

Shared = TypeVar("Shared")


def _nothing() -> Array:
    return np.zeros(0, np.int16)


def size_biased_mean(moments: Floats) -> Floats:
    """Return Σw²/Σw from `moments`, which holds Σw and Σw². It is 1 where all weights are."""
    return ratio(moments[1], moments[0], otherwise=0)


@dataclass(frozen=True)
class Classes:
    """The truth's classes or tags, and what the settings of the same names say about them."""

    count: int = 0
    positive: int | None = None
    scale: Ints | None = None  # each class's place on the scale
    grades: int = 0  # the scale's length
    costs: Floats | None = None  # truth × prediction, with a last column for no valid answer
    unused: int = 0  # further tags that have a column or a place in the truth, but no sample


@dataclass(frozen=True)
class Samples:
    """Each array has a row for each sample. Only those that some metric needs are filled."""

    group: Ints = field(default_factory=_nothing)  # the groups are what the jackknife leaves out
    sizes: Floats = field(default_factory=_nothing)  # the samples in each group
    classes: Classes = Classes()
    weights: Floats | None = None
    # Codes below `classes.count`. That count itself stands for no answer, or one outside the classes.
    true_label: Ints = field(default_factory=_nothing)
    label: Ints = field(default_factory=_nothing)
    # One column, for the positive class; or a column for each class in order, then for any that the truth lacks.
    probabilities: Floats = field(default_factory=_nothing)
    true_number: Floats = field(default_factory=_nothing)
    number: Floats = field(default_factory=_nothing)
    # Codes like those of labels.
    true_tags: TagSets = field(default_factory=TagSets)
    tags: TagSets = field(default_factory=TagSets)
    columns: Mapping[str, Array] = field(default_factory=dict)
    common: dict[Hashable, Any] = field(default_factory=dict)  # see `of_test_set`
    repeats: Floats | float = 1.0  # of each row, in a pool's counts. Its weight is then that of them all

    def within(self, rows: Ints | slice, group: Ints, sizes: Floats, common: dict[Hashable, Any] | None = None) -> Self:
        """Return some of the samples, with these groups."""
        filled = {
            name: values[rows]
            for name, values in vars(self).items()
            if isinstance(values, np.ndarray | TagSets) and len(values) and name in self.__dataclass_fields__
        }
        columns = {name: values[rows] for name, values in self.columns.items()}
        changes: dict[str, Any] = filled | {"group": group, "sizes": sizes, "columns": columns}
        return replace(self, **changes, common={} if common is None else common)

    def of_class(self, code: int) -> Bools:
        """Flag the samples whose truth is this class, or has this tag."""
        return self.true_tags.has(code) if len(self.true_tags) else np.equal(self.true_label, code)

    def class_sums(self, weights: Floats | None) -> Floats:
        """Sum the samples' `weights`, or count the samples, for each true class or tag."""
        if not len(self.true_tags):
            return floats(np.bincount(self.true_label, weights, self.classes.count))
        tag_weights = None if weights is None else weights[self.true_tags.rows]
        return floats(np.bincount(self.true_tags.codes, tag_weights, self.classes.count))

    def sum_by_group(self, values: Array) -> Floats:
        """Return each group's sum of `values`, weighted if the samples are."""
        if values is self.__dict__.get("correct") and self.weights is None:
            return self.sizes - count_keys(self.wrong_groups, len(self.sizes))
        weighted = values if self.weights is None else values * self.weights
        return floats(count_keys(self.group, len(self.sizes), weighted))

    def moments(self, values: Array | None = None) -> Floats:
        """Return the sum of the weighted values' sizes, and of their squares. Without values, those of the weights."""
        if self.weights is None and (values is None or values.dtype == bool):
            return np.full(2, self.sizes.sum() if values is None else np.count_nonzero(values), np.float64)
        weighted = np.abs(floats((1 if values is None else values) * (1 if self.weights is None else self.weights)))
        return floats([weighted.sum(), np.einsum("n,n", weighted, weighted / self.repeats)])

    @cached_property
    def group_weights(self) -> Floats:
        return self.sizes if self.weights is None else floats(count_keys(self.group, len(self.sizes), self.weights))

    @cached_property
    def correct(self) -> Bools:
        return np.equal(self.true_label, self.label)

    @cached_property
    def wrong(self) -> Ints:
        """The samples that aren't `correct`. Counts go by these, since they are the fewer."""
        return np.flatnonzero(~self.correct)

    @cached_property
    def wrong_groups(self) -> Ints:
        """The group of each sample that is `wrong`."""
        return self.group.take(self.wrong).astype(np.intp)

    def of_test_set(self, make: Callable[[Self], Shared]) -> Shared:
        """Return `make(self)`, computed once for all models. It must read nothing that a model said."""
        if make not in self.common:
            self.common[make] = make(self)
        made: Shared = self.common[make]
        return made

    def shared(self, make: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """Return `make(self, *arguments)`, computed once for all the metrics that ask."""
        if (make, arguments) not in self._shared:
            self._shared[make, arguments] = make(self, *arguments)
        made: Shared = self._shared[make, arguments]
        return made

    @cached_property
    def _shared(self) -> dict[Hashable, Any]:
        return {}
