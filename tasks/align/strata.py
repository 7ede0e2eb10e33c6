"""Strata: fixed parts of the test set. A metric is computed on each, and the results are averaged.

Tasks and benchmarks are both strata. Their columns nest, so a mean over benchmarks is one of means over their tasks.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from discordant.configs import limits
from discordant.stats.arrays import Floats, Ints
from discordant.stats.streams import Stream
from discordant.tasks.align.attributes import categories, require_filled
from discordant.tasks.align.index import Index
from discordant.tasks.align.labels import code_type
from discordant.tasks.read.values import label_of


@dataclass(frozen=True)
class StratumColumn:
    """A column whose values are strata."""

    name: str
    noun: str  # what a message calls one of its values
    setting: str  # the flag that names the column
    weights: Mapping[str, float] = field(default_factory=dict)  # by value; 1 for any other
    compared_apart: bool = False  # whether each stratum is a comparison too, among the models that ran it

    def read(self, index: Index) -> tuple[Stream[Ints], list[str]]:
        """Return each sample's code, and the codes' names. Refuse a sample without a value."""
        require_filled(index, self.name, self.setting)
        codes, names = categories(index, self.name, bins=None)
        limits.check(f'{self.noun}s in "{self.name}"', len(names), limits.SLICES, "Name a column with fewer values.")
        return codes, names

    def weight(self, value: str) -> float:
        """Return how much a stratum counts, relative to the others."""
        return self.weights.get(value, 1)


def stratum_columns(benchmark: str | None, weights: Mapping[str, float], task: str | None) -> list[StratumColumn]:
    """Return the columns that `--benchmark` and `--average-over` name, the outermost first."""
    columns = []
    if benchmark is not None:
        by_label = {label_of(name): weight for name, weight in weights.items()}
        columns.append(StratumColumn(benchmark, "benchmark", "--benchmark", by_label, compared_apart=True))
    if task is not None and task != benchmark:
        columns.append(StratumColumn(task, "task", "--average-over"))
    return columns


class Strata:
    """The strata of some nested columns: one for each combination of their values."""

    def __init__(self, index: Index, columns: Sequence[StratumColumn]) -> None:
        read = [column.read(index) for column in columns]
        self._columns, self._names = columns, [names for _, names in read]
        dtype = code_type(math.prod(map(len, self._names)))

        def combined(span: int) -> Ints:
            total: Ints = np.zeros(1, dtype)
            for codes, names in read:
                total = total * len(names) + codes[span].astype(dtype)
            return total

        self.codes = Stream(len(index.spans()), combined).kept() if columns else None  # each sample's stratum

    def describe(self, codes: Sequence[int]) -> tuple[Floats, list[str]]:
        """Return the weights and the names of the strata that a subset has. The largest weight is 1."""
        if not self._columns:
            return np.ones(1), []
        places = zip(*np.unravel_index(codes, list(map(len, self._names))), strict=True)
        paths = [tuple(names[at] for names, at in zip(self._names, place, strict=True)) for place in places]
        weights = np.array([self._columns[0].weight(path[0]) for path in paths], float)
        for depth, column in enumerate(self._columns[1:], 1):  # inner strata share the weight of the one around them
            totals: dict[tuple[str, ...], float] = defaultdict(float)
            for path in dict.fromkeys(path[: depth + 1] for path in paths):
                totals[path[:depth]] += column.weight(path[depth])
            weights = (
                weights * [column.weight(path[depth]) for path in paths] / [totals[path[:depth]] for path in paths]
            )
        return weights / weights.max(), [": ".join(path) for path in paths]
