"""The answers to questions on the size of a test set, and what they assume."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pilot:
    models: tuple[str, str]
    metric: str
    samples: int
    disagreements: int
    pairs: int
    design_effect: float | None  # None where the samples are clustered, but it couldn't be measured


@dataclass(frozen=True)
class Assumptions:
    discordance: float
    design_effect: float


@dataclass(frozen=True)
class SamplePlan:
    """A figure is None where it wasn't asked for."""

    assumed: Assumptions
    pilot: Pilot | None
    samples_for_gap: int | None
    samples_for_margin: int | None
    clusters_for_margin: int | None
    samples: int | None  # of the test set whose detectable gap was asked for
    detectable_gap: float | None  # None too if that is too small to detect any
