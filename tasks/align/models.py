"""The aligned models: every run of every model, aligned with one test set."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from discordant.configs.words import counted, listed
from discordant.stats.arrays import Ints
from discordant.stats.caching import cached_property
from discordant.stats.metrics.base import BaseMetric
from discordant.tasks.align.fields.base import Field
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.align.strata import StratumColumn
from discordant.tasks.results.record import ModelCounts


@dataclass(frozen=True)
class Benchmark:
    """One stratum of a suite, which is also compared on its own."""

    name: str
    rows: Ints  # of the index
    models: Sequence[str]  # that ran it
    weight: float  # relative to the others'


@dataclass(frozen=True)
class AlignedModels:
    """The test set, each run's values on it, and what was done to the rows on the way."""

    index: Index
    metrics: Sequence[BaseMetric]
    fields: Sequence[Field]  # what those metrics need
    series: Sequence[AlignedRun]  # in order of model, then of run
    inputs: Mapping[str, str]  # the digest of each source
    test_set: str  # the digest of the ids and the truth, before any sample was dropped
    warnings: Sequence[str] = ()
    ignored: Mapping[str, int] = field(default_factory=dict)  # each model's rows outside the labels file
    lacking: Mapping[str, int] = field(default_factory=dict)  # each model's gaps, before any were dropped
    dropped: int = 0
    verdict_warnings: Sequence[str] = ()  # those that could overturn the verdict
    units: Sequence[str] = ()  # the index's columns that may mark dependent samples
    with_gaps: "AlignedModels | None" = None  # the same before any sample was dropped
    strata: Sequence[StratumColumn] = ()  # the columns over whose values metrics are averaged, the outermost first
    benchmarks: Sequence[Benchmark] = ()  # of a suite
    own_scores: Mapping[str, str] = field(default_factory=dict)  # by benchmark: the column of the first score
    suite: "AlignedModels | None" = None  # where these are its overall ranking: all its models and benchmarks

    @property
    def whole(self) -> "AlignedModels":
        """All the models and samples, with those that are outside a suite's overall ranking."""
        return self.suite or self

    @property
    def benchmark_column(self) -> StratumColumn | None:
        """The column whose strata are also compared one by one, which makes the test set a suite."""
        return next((column for column in self.strata if column.compared_apart), None)

    @property
    def task_columns(self) -> list[StratumColumn]:
        """The columns whose strata are only averaged over."""
        return [column for column in self.strata if not column.compared_apart]

    def with_runs(self, runs: Sequence[AlignedRun]) -> "AlignedModels":
        """Return these models and those of further `runs`."""
        return replace(self, series=sorted([*self.series, *runs], key=lambda run: run.model_table.model))

    def among(self, models: Collection[str]) -> "AlignedModels":
        """Return only some of the models."""
        return replace(self, series=[run for run in self.series if run.model_table.model in models])

    @cached_property
    def runs(self) -> dict[str, list[int]]:
        """The places of each model's runs in `series`."""
        places: dict[str, list[int]] = {}
        for place, series in enumerate(self.series):
            places.setdefault(series.model_table.model, []).append(place)
        return places

    @property
    def models(self) -> list[str]:
        """The models' names, in order."""
        return list(self.runs)

    @property
    def repeated(self) -> bool:
        """True if any model has several runs."""
        return len(self.series) > len(self.runs)

    @property
    def first_runs(self) -> list[AlignedRun]:
        """What stands for each model wherever single samples are looked at."""
        return [self.series[places[0]] for places in self.runs.values()]

    def model_counts(self) -> dict[str, ModelCounts]:
        """Return what was aligned, missing and ignored, for `run.json`."""
        counts = {}
        for model, places in self.runs.items():
            facts = [of_field for place in places for of_field in self.series[place].entry.facts.fields.values()]
            table = self.series[places[0]].model_table
            rare: dict[str, Any] = {"levels": table.levels[1:] and list(table.levels), "doubt": table.doubt}
            counts[model] = ModelCounts(
                **{name: value for name, value in rare.items() if value},
                runs=len(places),
                missing=self.lacking.get(model, 0),
                ignored=self.ignored.get(model, 0),
                no_answer=sum(of_field.no_answer for of_field in facts),
                invalid=sum(of_field.invalid for of_field in facts),
            )
        return counts

    def notes(self) -> list[str]:
        """Return everything that was done to the user's rows, as warnings."""
        notes = list(self.warnings)
        lacking = by_size(self.lacking)
        if self.dropped:
            notes.append(
                f"Dropped for all models: {counted(self.dropped, 'sample')}, which some lack: {lacking}. "
                "If a model lacks the samples that it finds hard, this flatters it."
            )
        elif lacking:
            notes.append(f"Missing samples were counted as wrong: {lacking}.")
        if self.ignored:
            notes.append(f"Rows that are not in the labels file were ignored: {by_size(self.ignored)}.")
        notes += [*self._remarks(), *self.index.notes]
        return notes + [note for aligned_field in self.fields for note in aligned_field.notes(self.series, self.index)]

    def _remarks(self) -> Iterator[str]:
        found: dict[str, dict[str, bool | int]] = {}
        for run in reversed(self.series):  # so that a model's first run speaks for it
            for facts in run.entry.facts.fields.values():
                for remark, amount in facts.remarks.items():
                    if amount:
                        found.setdefault(remark, {})[run.model_table.model] = amount
        for remark, models in found.items():
            without_counts = all(amount is True for amount in models.values())
            yield remark.format(
                listed(sorted(models), most=4) if without_counts else by_size(dict(sorted(models.items())))
            )


def by_size(counts: Mapping[str, int]) -> str:
    """List the models with the largest counts, for a message."""
    return listed([f"{model} ({count:,})" for model, count in Counter(counts).most_common()], most=4)
