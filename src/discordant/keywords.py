"""The keywords of the Python API. `python tests/settings_table.py` writes this file from the settings."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from discordant import hints


class CommonKeywords(TypedDict, total=False):
    encoding: hints.Name | None
    """Encoding of text files, such as `cp1252` or `utf-16`."""
    quoting: Literal["auto", "on", "off"] | None
    """Whether `"` encloses a field of delimited text. `auto` is `on`, but stops where quotes seem to swallow rows."""
    id_column: hints.Names | None
    """Column that identifies a sample; repeat it for an id of several parts. Default: `id`, or a usual name."""
    align: Literal["id", "position"] | None
    """Pair rows by id, or by position for files without ids."""
    header: bool | None
    """Whether files name their columns. With `--no-header`, columns are called 1, 2, and so on."""
    where: hints.Name | None
    """Keep the rows that meet this SQL condition, such as `region = 'eu'`."""
    database: hints.Location | None
    """URL of a database, such as `postgresql://USER@HOST/NAME`. The inputs are then queries."""
    alpha: float | None
    """The accepted rate of false findings. Intervals have confidence 1 − alpha."""
    scale: hints.Names | None
    """The classes in order, separated by commas, which makes weighted kappa available."""
    resamples: int | None
    """Bootstrap resamples."""
    seed: int | None
    """Seed of the resampling."""
    grouping: bool | None
    """Put more than 16,384 units into that many groups for resampling. Without it, each unit is resampled."""
    cluster: hints.Column | None
    """Column whose values mark samples that depend on each other, such as a user or a passage."""
    block: Literal["hour", "day", "week", "month"] | None
    """Cut the dates of the cluster column into blocks of this length."""
    format: hints.Names | None
    """Also write a page, the tables for spreadsheets, a table for papers, or a gate's checks as test cases."""
    top: int | Literal["all"] | None
    """Rows in each table and figure of the report: a number, or `all`. Default: 5 to 50, by table."""
    direct: bool | None
    """Run without Prefect, which saves its start-up."""
    dask: hints.Name | None
    """Run the tasks on Dask: `local`, or a scheduler's address. The workers must share the work folder."""
    workers: int | None
    """Tasks at a time. Default: one per core, up to 8."""
    work_dir: hints.Location | None
    """Folder for work files. Default: `$DISCORDANT_WORK_DIR`, else the user's cache folder."""
    work_limit_gb: float | None
    """After a run or a backfill's night, the work files unused for longest are removed down to this size."""
    memory_gb: float | None
    """Memory for all workers together. A job that needs more is split into shards by id. Default: 1 per worker."""
    shard_size: int | None
    """The most samples in one counting task."""
    out: hints.Location | None
    """Folder for the tables and the report."""


class CompareKeywords(CommonKeywords, total=False):
    label_column: hints.Name | None
    """Column with the truth. Default: `label`, or a usual name such as `y_true`."""
    prediction_column: hints.Name | None
    """Column with the predicted label. Default: `prediction`, or a usual name such as `y_pred`."""
    score_column: hints.Names | None
    """Column with a score per sample, whose mean is a metric; or `BENCHMARK=COLUMN`, in a suite. Default: `score`."""
    benchmark: hints.Column | None
    """Column that names a suite's benchmarks. Each is compared among the models that ran it, and their mean ranks."""
    gold_column: hints.Name | None
    """Column with trusted scores for a random part of the samples, which correct the first score, a judge's."""
    model_column: hints.Names | None
    """Column that names the model, in a long table; repeat it for a grid, such as model by prompt. Default: `model`."""
    run_column: hints.Name | None
    """Column that tells a model's repeated runs apart, such as a seed or an epoch."""
    attempt_column: hints.Name | None
    """Column that numbers a model's attempts at one sample. Scores become means over them, and `pass@k` applies."""
    winner_column: hints.Names | None
    """Column with the winner of a pairwise preference; repeat it for the swapped order. Default: `winner`."""
    rename: hints.Names | Mapping[Any, Any] | None
    """Give a model another name, or join its spellings: `OLD=NEW`. All other settings use the new name."""
    models: hints.Names | None
    """Compare only these models. In a wide table, these columns."""
    exclude: hints.Names | None
    """Leave these models out."""
    missing: Literal["error", "drop", "wrong"] | None
    """A sample that some model lacks, or a null score: stop, drop it for all models, or count it as wrong."""
    filter: hints.Names | None
    """The lm-evaluation-harness filter whose scores count."""
    probability_column: hints.Names | None
    """Column with the positive class's probability or score, or one for each class; `*` matches several."""
    class_order: hints.Names | None
    """The classes or tags of the values in a list of probabilities, or of 0 and 1, with commas. Default: sorted."""
    threshold: float | hints.Names | Mapping[Any, Any] | None
    """Predict the positive class, or a tag, where its probability is at least this: `X`, or `MODEL=X`."""
    positive: hints.Name | None
    """The positive class, for a single probability column and for `f1` and its kin. Default: 1 or true."""
    label_separator: hints.Name | None
    """What separates the tags in a cell of multi-label data. Cells that are lists need none."""
    tag_column: hints.Names | None
    """Columns of multi-label data, one for each tag; `*` matches several. Default: those of 0 and 1 in the labels."""
    label_map: hints.Names | Mapping[Any, Any] | None
    """What a model's answer means in the truth's labels: `MODEL:FROM=TO`, or `FROM=TO` for every model."""
    trust_labels: bool | None
    """Take labels as they are, even where they look like another encoding or order, free text or label sets."""
    exact_labels: bool | None
    """Labels are text, as codes are: `250`, `250.0` and `250.00` are three classes."""
    at_least: hints.Names | Mapping[Any, Any] | None
    """A bar that each candidate must be shown to be above, as `METRIC=X`. It sets a gate, and needs no baseline."""
    at_most: hints.Names | Mapping[Any, Any] | None
    """A bar that each candidate must be shown to be below."""
    metric: hints.Metrics | None
    """Metrics; the first ranks. `COLUMN@p95` is a quantile, and `MODULE:NAME` your own. Default: by the files."""
    ratio: hints.Names | Mapping[Any, Any] | None
    """A metric that is one column's sum over another's, as `NAME=TOP/BOTTOM`."""
    lower_is_better: hints.Names | None
    """Scores of which less is better, such as a loss. A gate asks, unless the score has a well-known name."""
    higher_is_better: hints.Names | None
    """Scores of which more is better."""
    weight: hints.Column | None
    """Column with how much each sample matters, such as its amount."""
    costs: hints.Location | hints.Table | None
    """Table of the cost of each truth and prediction, which gives the metric `cost`."""
    baseline: hints.Name | None
    """The model that the others are held against."""
    margin: hints.Names | Mapping[Any, Any] | None
    """The loss to accept, as `X` or `METRIC=X`: 0.01 is one point, 10% is relative, and below 0 demands a gain."""
    max_loss: hints.Names | Mapping[Any, Any] | None
    """The most that one sample or cluster can lose, as `X` or `METRIC=X`. Default: the metric's range."""
    gate_slice: hints.Names | None
    """Slices on which the gate must hold too: `COLUMN=VALUE`, or `COLUMN` for all of its slices."""
    trust_gaps: bool | None
    """Let a candidate pass though `--missing drop` left out samples that it lacks. For gaps by design, not failures."""
    on_inconclusive: Literal["pass", "fail"] | None
    """Exit as if an inconclusive gate had passed or failed. Default: exit with 4."""
    slice: hints.Columns | None
    """Columns on whose values the models are compared separately."""
    bins: int | None
    """Slices of equal size into which a numeric column with more than 10 values is cut."""
    no_cluster: bool | None
    """Take samples as independent, even where a column such as `user_id` shows that they aren't."""
    average_over: hints.Column | None
    """Column that names tasks. Every metric becomes the equal-weight mean over them."""
    benchmark_weight: hints.Names | Mapping[Any, Any] | None
    """A benchmark's weight in the overall mean, as `NAME=X`. Default: 1. With 0, it is only compared on its own."""
    test: Literal["exact", "mid-p", "corrected", "asymptotic", "auto"] | None
    """Variant of McNemar's test. `auto` is exact below 25 disagreements, corrected below 100, then asymptotic."""
    interval: Literal["auto", "bootstrap"] | None
    """The best interval for each metric, or the paired percentile bootstrap for all."""
    adjust: Literal["holm", "bonferroni", "bh", "by", "romano-wolf", "none"] | None
    """Adjustment for many comparisons. Default: Holm, and Romano-Wolf for resampled p-values."""
    pairs: Literal["all", "baseline"] | None
    """Test all pairs, or only each model against the baseline. Rank ranges need all."""
    explain: bool | None
    """Analyse classes, confusions and samples for the focus pairs."""
    carry: hints.Columns | None
    """Columns to show beside the samples that were fixed, broken or likely mislabelled."""
    find_slices: bool | None
    """Search all other columns, and their crosses, for slices on which a model loses or gains more than elsewhere."""
    text_column: hints.Columns | None
    """Columns with the input's text, whose words and length are searched too. It turns on `find_slices`."""
    max_examples: int | None
    """The most samples listed as fixed, and as broken, per pair; and as likely label errors."""


class AgreementKeywords(CommonKeywords, total=False):
    trust_labels: bool | None
    """Take labels as they are, even where they differ only in case or look like gaps, measurements or free text."""
    weights: Literal["linear", "quadratic"] | None
    """How weighted kappa counts the distance between two grades of the scale."""
    candidate: hints.Name | None
    """A rater, such as a model, to hold against the others: does it agree with them as they do with each other?"""
    max_examples: int | None
    """The most items listed as disputed."""
    rater_column: hints.Name | None
    """Column that names the rater, in a long table. Default: `rater`, or a usual name such as `annotator`."""
    label_column: hints.Name | None
    """Column with the rating. Default: `label`, or a usual name such as `rating` or `prediction`."""
    raters: hints.Names | None
    """Use only these raters. In a wide table, these columns."""
    exclude: hints.Names | None
    """Leave these raters out."""
    label_map: hints.Names | Mapping[Any, Any] | None
    """What a rater's label means: `RATER:FROM=TO`, or `FROM=TO` for every rater. An empty `TO` is no rating."""
