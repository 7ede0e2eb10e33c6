"""The record of a run, which is written as `run.json`.

Users' scripts and stored nights rely on its keys: add fields, each with a default, and never change or remove one.
It holds no time and no machine, so equal runs write equal files.
"""

from collections.abc import Mapping
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, field_validator

from discordant.configs.agreement import AgreementSettings
from discordant.configs.compare import CompareSettings
from discordant.configs.scores import ScoresSettings
from discordant.configs.settings import Settings
from discordant.stats.gate import Decision, Verdict

FORMAT_VERSION = 1

CandidateVerdict = Literal["better", "worse", "inconclusive", "unknown"]
SettingsT = TypeVar("SettingsT", bound=Settings)


class Record(BaseModel):
    """A part of `run.json`. Keys that a later release has added are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def as_dict(self) -> dict[str, Any]:
        """Return it as JSON holds it. A field that was never given has no key."""
        return self.model_dump(mode="json", exclude_unset=True)


class RunRecord(Record, Generic[SettingsT]):
    """What every command records."""

    format_version: int
    command: str
    signature: str
    versions: dict[str, str]
    settings: SettingsT
    inputs: dict[str, str]  # each input's digest
    table_versions: dict[str, str] = {}  # of the inputs that are Delta Lake or Iceberg tables
    warnings: list[str]
    verdict_warnings: list[str] = []  # those of the warnings that could overturn the verdict, and stand beside it
    files: dict[str, str] = {}  # each output's digest, once it is written

    @field_validator("settings", mode="before")
    @classmethod
    def _known_settings(cls, values: Any) -> Any:
        """Leave out a later release's settings, since unknown ones are refused."""
        known = getattr(cls.model_fields["settings"].annotation, "model_fields", {})
        return {name: values[name] for name in values if name in known} if isinstance(values, Mapping) else values


# What `compare` and `scores` share


class RunStability(Record):
    """How often the ranking by single runs is that by their means."""

    compared: int
    same_ranking: int
    same_leader: int


class ImanDavenport(Record):
    statistic: float | None  # None where it is infinite
    df: list[int]
    pvalue: float


class Friedman(Record):
    statistic: float
    df: int
    pvalue: float
    log10_pvalue: float
    iman_davenport: ImanDavenport
    guards_pairs: bool  # whether no pair counts as significant unless this test is


class MetricRecord(Record):
    name: str
    title: str
    higher_is_better: bool
    percent: bool  # whether it is read in per cent, and its differences in points
    binary: bool  # whether each sample is right or wrong
    direction_known: bool | None = None  # as stated, by the format or by an exact name. None in what 0.1 stored
    undirected: str | None = None  # else the score whose direction is unknown
    is_score: bool = False  # whether it comes from the user's columns, so that only the user knows its direction
    margin: float | None
    relative: bool = False  # whether the margin is a share of the baseline's figure
    known_loss: float = 0  # that a unit can have, whatever the gaps seen
    test: str
    interval: str
    adjustment: str
    note: str | None = None  # a sentence on its definition, for the paragraph on methods
    runs: RunStability | None = None
    friedman: Friedman | None = None

    @property
    def is_directed(self) -> bool:
        return self.direction_known is not False

    @property
    def least_gap(self) -> float | None:
        """The smallest difference that matters, if the margin says so in the metric's own unit."""
        return self.margin if self.margin and self.margin > 0 and not self.relative else None


class GateRecord(Record):
    verdict: Verdict
    candidates: dict[str, Verdict]
    decision: Decision | None = None  # None in what 0.1 stored

    @classmethod
    def of(cls, decision: Decision) -> Self:
        """Return the record of a decision."""
        return cls(verdict=decision.verdict, candidates=decision.candidates, decision=decision)


class RankingRecord(RunRecord[SettingsT], Generic[SettingsT]):
    metrics: list[MetricRecord]
    baselines: dict[str, str]  # of each candidate
    focus: list[tuple[str, str]]  # each candidate, and the baseline or leader that it is held against
    gate: GateRecord | None


# `compare` and `nightly`


class Clusters(Record):
    count: int
    largest_share: float
    even_count: float  # as many clusters of one size would carry the same weight
    found: str | None = None  # their column, if no setting named it


class ModelCounts(Record):
    runs: int
    missing: int
    ignored: int
    no_answer: int
    invalid: int
    levels: list[str] = []  # in a grid
    doubt: str = ""  # why the order in which a judge saw the answers may have made its scores


class AttemptNoise(Record):
    """How much one model's attempts at a sample differ."""

    attempts: float  # at a sample, on average
    variances: dict[str, float]  # of a sample's mean over them, on average, for each score in order


class BenchmarkRecord(Record):
    name: str
    samples: int
    weight: float  # its share of the overall mean, which can be 0
    score: str | None = None  # its own column, if it has one
    metrics: list[MetricRecord] = []  # with its own tests
    warnings: list[str] = []


class ComparisonData(Record):
    samples: int
    classes: int | None
    aligned_by: str
    dropped: int
    models: dict[str, ModelCounts]
    test_set: str  # a digest of the ids and the truth
    clusters: Clusters | None
    groups: int
    tasks: int | None
    slice_columns: list[str]
    effective_samples: float | None = None  # with weights: as many samples of equal weight would be as precise
    positives: int | None = None  # samples of the positive class, where a metric is about it
    benchmarks: list[BenchmarkRecord] = []
    gold_samples: int | None = None  # the fewest trusted scores that any model has
    unused_units: list[str] = []  # columns such as `user_id` within which the samples showed no dependence
    attempts: dict[str, AttemptNoise] = {}  # by model


class CochranQ(Record):
    statistic: float
    pvalue: float
    log10_pvalue: float
    df: int | None


class ComparisonSummary(Record):
    cochran_q: CochranQ | None
    fleiss_kappa: float | None
    label_errors: int
    detectable_gap: float | None = None


class ComparisonRecord(RankingRecord[CompareSettings]):
    data: ComparisonData
    summary: ComparisonSummary


# `scores`


class ScoresData(Record):
    units: int
    shape: dict[str, int]  # the number of repeats and of folds in each, or of data sets
    first_split: str | None
    test_train_ratio: float | None
    models: dict[str, Record]


class ScoresRecord(RankingRecord[ScoresSettings]):
    data: ScoresData
    summary: Record


# `agreement`


class AgreementData(Record):
    items: int
    raters: int
    classes: int
    ratings: int
    shared_items: int  # those with two ratings or more
    disputed_items: int
    units: int  # the shared items, or their clusters
    aligned_by: str
    clusters: Clusters | None
    groups: int


class AgreementSummary(Record):
    coefficient: str  # the one that suits the ratings
    dominant_class: str | None
    thin_pairs: bool
    candidate: CandidateVerdict | None


class AgreementRecord(RunRecord[AgreementSettings]):
    data: AgreementData
    summary: AgreementSummary
