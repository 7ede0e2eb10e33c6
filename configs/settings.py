"""Every setting, declared once. Its flag, TOML key, API keyword and help text all follow from its field."""

import codecs
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from discordant.configs import limits
from discordant.configs.fields import LabelMaps, Margins, Scale, Text, Texts

PATH: dict[str, Any] = {"path": True}  # in a TOML file, a relative one starts at the file's folder


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


class Running(Settings):
    """Where and how the work is done. None of these changes a number."""

    direct: bool = False
    """Run on threads, without Prefect, which saves its start-up."""
    dask: Text | None = None
    """Run the tasks on Dask: `local`, or a scheduler's address. The workers must share the work folder."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Tasks at a time. Default: one per core, up to 8."""
    work_dir: Text | None = Field(None, json_schema_extra=PATH)
    """Folder for work files. Default: `$DISCORDANT_WORK_DIR`, else the user's cache folder."""
    work_limit_gb: float = Field(5, gt=0)
    """After a run, the work files that have been unused for longest are removed down to this size."""
    shard_size: int = Field(262_144, ge=1)
    """The most samples in one counting task."""


class Decoding(Settings):
    """How files are opened."""

    encoding: str = "utf-8"
    """Encoding of text files, such as `cp1252` or `utf-16`."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("that is no encoding; usual ones are utf-8, cp1252, utf-16 and gb18030") from None


class Matching(Decoding):
    """How rows are matched, whatever they hold."""

    id_column: Texts = []
    """Column that identifies a sample; repeat it for an id of several parts. Default: `id`, or a usual name."""
    align: Literal["id", "position"] = "id"
    """Pair rows by id, or by position for files without ids."""


class Reading(Matching):
    """How predictions are read."""

    label_column: Text | None = None
    """Column with the truth. Default: `label`, or a usual name such as `y_true`."""
    prediction_column: Text | None = None
    """Column with the predicted label. Default: `prediction`, or a usual name such as `y_pred`."""
    score_column: Texts = []
    """Column with a score per sample, whose mean is a metric. Default: `score`."""
    model_column: Text | None = None
    """Column that names the model, in a long table. Default: `model`."""
    run_column: Text | None = None
    """Column that tells a model's repeated runs apart, such as a seed or an epoch."""
    models: Texts = []
    """Compare only these models. In a wide table, these columns."""
    exclude: Texts = []
    """Leave these models out."""
    missing: Literal["error", "drop", "wrong"] = "error"
    """A sample that some model lacks, or a null score: stop, drop it for all models, or count it as wrong."""
    filter: Texts = []
    """The lm-evaluation-harness filter whose scores count."""
    probability_column: Texts = []
    """Columns with a probability per class, of which the largest is the prediction; `*` matches several."""
    threshold: float | None = Field(None, allow_inf_nan=False)
    """Predict the positive class where a single probability column is at least this."""
    positive: Text | None = None
    """The positive class, for `f1` and for a threshold."""
    label_map: LabelMaps = {}
    """What a model's answer means in the truth's labels: `MODEL:FROM=TO`, or `FROM=TO` for every model."""
    trust_labels: bool = False
    """Take labels as they are, even where they look like another encoding, free text or label sets."""


class Significance(Settings):
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The accepted rate of false findings. Intervals have confidence 1 − alpha."""


class Testing(Significance):
    """What every test and interval on per-sample data shares."""

    resamples: int = Field(10_000, ge=19, le=limits.RESAMPLES)
    """Bootstrap resamples."""
    seed: int = Field(0, ge=0)
    """Seed of the resampling."""
    grouping: bool = True
    """Deal more than 16,384 units into that many groups for resampling. Without it, each unit is resampled."""
    cluster: Text | None = None
    """Column whose values mark samples that depend on each other, such as a user or a passage."""
    block: Literal["hour", "day", "week", "month"] | None = None
    """Cut the dates of the cluster column into blocks of this length."""
    scale: Scale = Field([], max_length=limits.GRADES)
    """The classes in order, separated by commas, which makes weighted kappa available."""


class CompareSettings(Running, Testing, Reading):
    predictions: Texts = Field([], json_schema_extra=PATH)
    """Prediction files, folders or patterns."""
    labels: Text | None = Field(None, json_schema_extra=PATH)
    """File with the truth. It defines the test set, and overrides labels in the prediction files."""
    out: Text | None = Field(None, json_schema_extra=PATH)
    """Folder for the tables and the report."""

    metric: Texts = []
    """Metrics, of which the first ranks. Default: `accuracy` and `macro_f1`, or the scores."""
    lower_is_better: Texts = []
    """Scores of which less is better, such as a loss."""
    costs: Text | None = Field(None, json_schema_extra=PATH)
    """Table of the cost of each truth and prediction, which gives the metric `cost`."""
    average_over: Text | None = None
    """Column that names tasks. Every metric becomes the equal-weight mean over them."""

    test: Literal["exact", "mid-p", "corrected", "asymptotic", "auto"] = "exact"
    """The variant of McNemar's test."""
    interval: Literal["auto", "bootstrap"] = "auto"
    """The best interval for each metric, or the paired percentile bootstrap for all."""
    adjust: Literal["holm", "bonferroni", "bh", "by", "romano-wolf", "none"] | None = None
    """Adjustment for many comparisons. Default: Holm, and Romano-Wolf for resampled p-values."""
    pairs: Literal["all", "baseline"] = "all"
    """Test all pairs, or only each model against the baseline. Rank ranges need all."""

    baseline: Text | None = None
    """The model that the others are held against."""
    margin: Margins = {}
    """The smallest difference that matters, as `X` or `METRIC=X`; 0.01 is one point. With a baseline it sets a gate."""
    gate_slice: Texts = []
    """Slices on which the gate must hold too: `COLUMN=VALUE`, or `COLUMN` for all of its slices."""
    on_inconclusive: Literal["pass", "fail"] | None = None
    """Exit as if an inconclusive gate had passed or failed. Default: exit with 4."""

    slice: Texts = []
    """Columns on whose values the models are compared separately."""
    bins: int = Field(4, ge=2, le=100)
    """Slices of equal size into which a numeric column with more than 10 values is cut."""
    carry: Texts = []
    """Columns to show beside the samples that were fixed, broken or likely mislabelled."""
    max_examples: int = Field(1_000, ge=0, le=10_000_000)
    """The most samples listed as fixed, and as broken, per pair; and as likely label errors."""
    explain: bool = True
    """Analyse classes, confusions and samples for the focus pairs."""
