"""The plan: the aligned models and every choice about them, which is all that the steps after alignment need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from discordant.configs import limits
from discordant.configs.compare import ExplainOptions, TestOptions
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.stats.arrays import Ints
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.samples import Classes
from discordant.stats.metrics.sums import MeanMetric
from discordant.stats.paired.base import PairedMethod
from discordant.stats.paired.choose import SamplingDesign, choose_method
from discordant.stats.paired.mcnemar import McNemar
from discordant.tasks.align.judge import with_shared_columns
from discordant.tasks.align.metrics import fit_metrics
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.io.cache import Cache
from discordant.tasks.measure.choices import Requirement, choose_gate_subsets, choose_max_losses, choose_requirements
from discordant.tasks.measure.subsets import Subset, Subsets

PAIR_SPAN_CELLS = 8_000_000  # models × samples that one task holds


@dataclass(frozen=True)
class ComparisonPlan:
    """The aligned models, their subsets and metrics, and the options of the tests."""

    testing: TestOptions
    reading: ReadOptions
    explaining: ExplainOptions
    shard_size: int
    aligned: AlignedModels
    reader: SampleReader
    subsets: Subsets
    metrics: Sequence[BaseMetric]
    requirements: Sequence[Requirement]
    max_losses: Mapping[str, float]
    baselines: Mapping[str, str]  # each candidate's
    gate_subsets: Sequence[int]
    unused_units: Sequence[str] = ()  # columns such as `user_id` within which the samples showed no dependence

    @property
    def sample_metric(self) -> BaseMetric:
        """The metric by which single samples are listed as fixed or broken."""
        offered = [field.sample_metric for field in self.reader.fields if field.sample_metric]
        return offered[0] if offered else self.right_or_wrong or self.metrics[0]

    @property
    def right_or_wrong(self) -> BaseMetric | None:
        """The metric that says which samples are mistakes, if any does."""
        offered = [*(field.sample_metric for field in self.reader.fields), *self.metrics]
        return next((metric for metric in offered if metric and metric.binary), None)

    @property
    def gated_metrics(self) -> list[BaseMetric]:
        """The metrics that the gate checks."""
        gated = {required.metric for required in self.requirements if self.baselines or required.bar is not None}
        return [metric for metric in self.metrics if metric.name in gated]

    @property
    def margins(self) -> dict[str, Requirement]:
        """The margin of each metric that has one."""
        return {required.metric: required for required in self.requirements if required.bar is None}

    @property
    def candidates(self) -> list[str]:
        """The models that are nobody's baseline, which are those that a bar is for."""
        baselines = {self.testing.baseline, *self.baselines.values()}
        return sorted(model for model in self.aligned.models if model not in baselines)

    @property
    def spans(self) -> list[slice]:
        """The spans in which any subset has samples."""
        return self.subsets.reached(self.reader.spans())

    def pair_spans(self, size: int | None = None) -> list[slice]:
        """Return spans short enough for a task to hold all models' values at once, or spans of a fixed `size`."""
        size = size or min(self.shard_size, PAIR_SPAN_CELLS // len(self.aligned.models))
        size, samples = min(size, self.reader.spans()[0].stop), self.aligned.index.size
        return [slice(start, min(start + size, samples)) for start in range(0, samples, size)]

    @property
    def design(self) -> SamplingDesign:
        """How the samples came about, but for their strata, which go by the subset."""
        return SamplingDesign(self.subsets.clusters is not None, self.reader.weighted, repeated=self.aligned.repeated)

    def method(self, metric: BaseMetric, family: Sequence[Subset]) -> type[PairedMethod]:
        """Return the one method of a family of tests, which is on the whole test set or on all slices."""
        return choose_method(metric, replace(self.design, averaged=any(subset.strata > 1 for subset in family)))

    def needs_wild_bootstrap(self, metric: BaseMetric) -> bool:
        """Return whether a metric's p-values, or their adjustment, come from the wild bootstrap."""
        return not self.method(metric, self.subsets[:1]).has_test or self.testing.adjust == "romano-wolf"

    def needs_percentiles(self, metric: BaseMetric) -> bool:
        """Return whether a metric's paired bootstrap must be drawn. That of a plain 2×2 table has a closed form."""
        if self.testing.interval == "bootstrap":
            return True
        return isinstance(metric, MeanMetric) and self.method(metric, self.subsets[:1]) is not McNemar


def plan_comparison(
    testing: TestOptions,
    reading: ReadOptions,
    explaining: ExplainOptions,
    shard_size: int,
    aligned: AlignedModels,
    reader: SampleReader,
    subsets: Subsets,
    baselines: Mapping[str, str],
    unused_units: Sequence[str],
) -> ComparisonPlan:
    """Return the plan, and refuse options that don't fit the data or a job that is too large."""
    if aligned.repeated and (testing.interval == "bootstrap" or testing.adjust == "romano-wolf"):
        raise InputError(
            "resampling covers the test set's noise but not that between runs, so with --run-column it would overstate "
            "the evidence.",
            "Leave out --interval bootstrap and --adjust romano-wolf.",
        )
    metrics = fit_metrics(aligned)
    runs, fewer = len(aligned.series), "Use fewer slices, metrics or models."
    draws = runs * len(metrics) * len(subsets) * testing.resamples
    what = "resampled values (models × metrics × slices × resamples)"
    limits.check(what, draws, limits.DRAWS, f"Lower --resamples. {fewer}")
    pair_cells = len(aligned.models) ** 2 * len(subsets)
    limits.check("pair counts (models × models × slices)", pair_cells, limits.PAIR_CELLS, fewer)
    limits.check("groups", subsets.groups, limits.GROUPS, "Leave out --no-grouping.")
    limits.check("group sums (models × groups)", runs * subsets.groups, limits.GROUP_CELLS, "Leave out --no-grouping.")
    requirements, gated = choose_requirements(testing, metrics), choose_gate_subsets(testing, subsets)
    max_losses = choose_max_losses(testing, metrics, requirements)
    return ComparisonPlan(
        testing,
        reading,
        explaining,
        shard_size,
        aligned,
        reader,
        subsets,
        metrics,
        requirements,
        max_losses,
        baselines,
        gated,
        unused_units,
    )


def sample_reader(cache: Cache, aligned: AlignedModels, classes: Classes, rows: Ints | None = None) -> SampleReader:
    """Return the reader for these models. The metrics are fitted to all samples, or to `rows`."""
    reader = SampleReader(aligned.index, aligned.fields, classes)
    return with_shared_columns(cache, reader, aligned.series, fit_metrics(aligned, rows))
