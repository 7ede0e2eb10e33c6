"""The settings of `discordant compare`."""

import re
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from discordant.configs.amounts import Amount
from discordant.configs.fields import Bars, BenchmarkWeights, Losses, Margins, Ratios, Text, Texts
from discordant.configs.presenting import ReportOptions
from discordant.configs.reading import ReadOptions
from discordant.configs.settings import PATH, PER_SAMPLE, Ordering, RunOptions, Settings, Testing

LARGEST_LOSS = 1e100  # the gate takes its cube


class BarOptions(Settings):
    """The values that metrics must reach. They also say which way is better, where nothing else does."""

    at_least: Bars = {}
    """A bar that each candidate must be shown to be above, as `METRIC=X`. It sets a gate, and needs no baseline."""
    at_most: Bars = {}
    """A bar that each candidate must be shown to be below."""


class MetricOptions(Ordering, BarOptions):
    """What is measured."""

    metric: Texts = []
    """Metrics; the first ranks. `COLUMN@p95` is a quantile, and `MODULE:NAME` your own. Default: by the files."""
    ratio: Ratios = {}
    """A metric that is one column's sum over another's, as `NAME=TOP/BOTTOM`."""
    lower_is_better: Texts = []
    """Scores of which less is better, such as a loss. A gate asks, unless the score has a well-known name."""
    higher_is_better: Texts = []
    """Scores of which more is better."""
    weight: Text | None = Field(None, json_schema_extra=PER_SAMPLE)
    """Column with how much each sample matters, such as its amount."""
    costs: Text | None = Field(None, json_schema_extra=PATH)
    """Table of the cost of each truth and prediction, which gives the metric `cost`."""


class ScoringOptions(MetricOptions, ReadOptions):
    """What is measured, and how the predictions are read for it."""

    @property
    def quantiles(self) -> list[str]:
        """The metrics that are written as `COLUMN@p95`, and are no column themselves."""
        own = (*self.score_column, *self.ratio)
        return [name for name in self.metric if re.fullmatch(r".+@p[\d.]+", name, re.S) and name not in own]


class Gating(BarOptions):
    """What the models are held against."""

    baseline: Text | None = None
    """The model that the others are held against."""
    margin: Margins = {}
    """The loss to accept, as `X` or `METRIC=X`: 0.01 is one point, 10% is relative, and below 0 demands a gain."""
    max_loss: Losses = {}
    """The most that one sample or cluster can lose, as `X` or `METRIC=X`. Default: the metric's range."""
    gate_slice: Texts = []
    """Slices on which the gate must hold too: `COLUMN=VALUE`, or `COLUMN` for all of its slices."""
    trust_gaps: bool = False
    """Let a candidate pass though `--missing drop` left out samples that it lacks. For gaps by design, not failures."""
    on_inconclusive: Literal["pass", "fail"] | None = None
    """Exit as if an inconclusive gate had passed or failed. Default: exit with 4."""

    @field_validator("margin", "max_loss", "at_least", "at_most")
    @classmethod
    def _not_too_large(cls, amounts: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        # A stored record has no context, and must open.
        if any(abs(Amount.of(value).size) > LARGEST_LOSS for value in amounts.values()) and info.context is not None:
            raise ValueError("it must be at most 1e100, as the values themselves must")
        return amounts

    @property
    def has_gate(self) -> bool:
        return bool((self.baseline and self.margin) or self.at_least or self.at_most)


class Subgroups(Settings):
    """Which parts of the test set are looked at, or averaged over."""

    slice: Texts = Field([], json_schema_extra=PER_SAMPLE)
    """Columns on whose values the models are compared separately."""
    bins: int = Field(4, ge=2, le=100)
    """Slices of equal size into which a numeric column with more than 10 values is cut."""
    no_cluster: bool = False
    """Take samples as independent, even where a column such as `user_id` shows that they aren't."""
    average_over: Text | None = Field(None, json_schema_extra=PER_SAMPLE)
    """Column that names tasks. Every metric becomes the equal-weight mean over them."""
    benchmark_weight: BenchmarkWeights = {}
    """A benchmark's weight in the overall mean, as `NAME=X`. Default: 1. With 0, it is only compared on its own."""


class TestOptions(Subgroups, Gating, Testing, BarOptions):
    """How the models are compared."""

    test: Literal["exact", "mid-p", "corrected", "asymptotic", "auto"] = "exact"
    """Variant of McNemar's test. `auto` is exact below 25 disagreements, corrected below 100, then asymptotic."""
    interval: Literal["auto", "bootstrap"] = "auto"
    """The best interval for each metric, or the paired percentile bootstrap for all."""
    adjust: Literal["holm", "bonferroni", "bh", "by", "romano-wolf", "none"] | None = None
    """Adjustment for many comparisons. Default: Holm, and Romano-Wolf for resampled p-values."""
    pairs: Literal["all", "baseline"] = "all"
    """Test all pairs, or only each model against the baseline. Rank ranges need all."""

    @property
    def slice_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.slice, *(entry.partition("=")[0] for entry in self.gate_slice)]))


class ExplainOptions(Settings):
    """What is said of single classes and samples."""

    explain: bool = True
    """Analyse classes, confusions and samples for the focus pairs."""
    carry: Texts = Field([], json_schema_extra=PER_SAMPLE)
    """Columns to show beside the samples that were fixed, broken or likely mislabelled."""
    find_slices: bool = False
    """Search all other columns, and their crosses, for slices on which a model loses or gains more than elsewhere."""
    text_column: Texts = Field([], json_schema_extra=PER_SAMPLE)
    """Columns with the input's text, whose words and length are searched too. It turns on `find_slices`."""
    max_examples: int = Field(1_000, ge=0, le=10_000_000)
    """The most samples listed as fixed, and as broken, per pair; and as likely label errors."""

    @property
    def finds_slices(self) -> bool:
        return self.find_slices or bool(self.text_column)

    @property
    def shown_columns(self) -> list[str]:
        """The columns that stand beside the examples."""
        return list(dict.fromkeys([*self.text_column, *self.carry]))


class CompareSettings(RunOptions, ReportOptions, ExplainOptions, TestOptions, ScoringOptions):
    """All settings of a comparison. Only the flows see them whole."""

    predictions: Texts = Field([], json_schema_extra=PATH)
    """Prediction files, folders or patterns."""
    labels: Text | None = Field(None, json_schema_extra=PATH)
    """File with the truth. It defines the test set, and overrides labels in the prediction files."""
    out: Text | None = Field(None, json_schema_extra=PATH)
    """Folder for the tables and the report."""

    @property
    def grouping_columns(self) -> list[str]:
        """The columns that slice, cluster, stratify or weight the samples."""
        named = [*self.slice_columns, self.cluster, self.average_over, self.benchmark, self.weight]
        return [name for name in named if name]

    @property
    def attribute_columns(self) -> list[str]:
        """All the columns of facts on the samples that the settings name."""
        return sorted({*self.grouping_columns, *filter(None, self.shown_columns)})

    def chosen(self) -> dict[str, Any]:
        """Return the settings that bear on the result. Defaults are left out, so that a new setting changes nothing."""
        paths = {name for name, field in CompareSettings.model_fields.items() if field.json_schema_extra == PATH}
        unimportant = {*RunOptions.model_fields, *ReportOptions.model_fields, *paths}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=unimportant)
