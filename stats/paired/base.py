"""What every paired method answers. `a` and `b` are the places of each pair's models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from discordant.stats.arrays import Array, Bools, Floats, Interval, Ints
from discordant.stats.metrics.base import Metric
from discordant.stats.paired.inputs import MethodInputs
from discordant.stats.paired.observed import Observed
from discordant.stats.tails import Tests


@dataclass(frozen=True)
class ThinTest:
    """What allowing for few units does to each pair's test. Where many carry the variance, it does nothing."""

    pvalue: Floats  # by the interval's variance, or else 0
    shrinkage: Floats  # of the statistic, or else 1


@dataclass(frozen=True)
class PairedMethod(ABC):
    metric: Metric

    test_name: ClassVar[str]
    interval_name: ClassVar[str]
    has_test: ClassVar[bool] = True  # else its p-values come from the wild bootstrap
    uses_groups: ClassVar[bool] = True  # so that the seed, which deals the groups, can move its intervals

    @classmethod
    @abstractmethod
    def of(cls, inputs: MethodInputs) -> Self: ...

    @property
    @abstractmethod
    def estimates(self) -> Floats: ...

    @abstractmethod
    def model_interval(self, confidence_level: float) -> Interval: ...

    @abstractmethod
    def difference(self, a: Ints, b: Ints) -> Floats: ...

    @abstractmethod
    def variance(self, a: Ints, b: Ints) -> Floats:
        """Of each pair's difference."""

    @abstractmethod
    def interval(self, a: Ints, b: Ints, confidence_level: float) -> Interval: ...

    @abstractmethod
    def test(self, a: Ints, b: Ints) -> Tests: ...

    @abstractmethod
    def few_disagreements(self, a: Ints, b: Ints) -> Bools:
        """Pairs that differ on so few units that their spread can't be estimated from those alone."""

    @abstractmethod
    def observe(self, candidate: int, baseline: int) -> Observed:
        """Return what the gate needs to know of one pair."""

    def thin_test(self, a: Ints, b: Ints) -> ThinTest:
        return ThinTest(np.zeros(len(a)), np.ones(len(a)))

    def test_names(self, a: Ints, b: Ints) -> Array:
        return np.full(len(a), self.test_name)

    def test_set_variance(self, a: Ints, b: Ints) -> Floats:
        """The part of the variance that more samples would shrink."""
        return self.variance(a, b)

    def details(self, a: Ints, b: Ints) -> dict[str, Floats]:
        """Further columns of the table of pairs."""
        return {}
