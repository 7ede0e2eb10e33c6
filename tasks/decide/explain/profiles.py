"""A small table for each model, behind a figure: its curves, its reliability, its errors, or its tags."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.class_counts import ClassCounts
from discordant.tasks.decide.explain.base import Explainer, Findings
from discordant.tasks.decide.explain.classes import class_columns
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.measure.profiles import (
    Profile,
    curve_points,
    error_bins,
    measure_profile,
    reliability_bins,
    tag_counts,
)
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import Schema, build_table, named


class ProfileExplainer(Explainer):
    table: ClassVar[str]
    schema: ClassVar[Schema]
    profile: Profile

    def steps(self) -> Sequence[Step[None]]:
        return [Step(measure_profile, self.plan.reader, run.entry, self.profile) for run in self.runs]

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[None]]) -> None:
        parts = []
        for model, entry in zip(self.models, results, strict=True):
            columns: dict[str, Any] = {name: entry.array(name) for name in entry.names}
            if "class" in columns:
                columns["class"] = named(self.index.classes, columns["class"])
            parts.append(build_table(self.schema, columns | {"model": model}))
        findings.tables[self.table] = pl.concat(parts)


class CurveExplainer(ProfileExplainer):
    """Points of the ROC and precision-recall curves, from the highest threshold down."""

    reads = (Kind.RANKING, Kind.PROBABILITIES)
    table, schema = "curves", schemas.CURVES
    profile = staticmethod(curve_points)


class Reliability(ProfileExplainer):
    """How often the positive class, or else the likeliest one, is the truth, by the probability that it was given."""

    reads = (Kind.PROBABILITIES,)
    table, schema = "reliability", schemas.RELIABILITY
    profile = staticmethod(reliability_bins)


class Errors(ProfileExplainer):
    """The errors in each tenth of the truth's values."""

    reads = (Kind.NUMBER,)
    table, schema = "errors", schemas.ERRORS
    profile = staticmethod(error_bins)


class Tags(ProfileExplainer):
    """Each sample counts once, whatever its weight."""

    reads = (Kind.TAGS,)
    profile = staticmethod(tag_counts)

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[None]]) -> None:
        tags = self.index.classes
        counts = ClassCounts(np.arange(len(tags)), *np.stack([entry.array("counts") for entry in results], axis=1))
        findings.tables["tags"] = build_table(schemas.TAGS, class_columns(self.models, tags, counts, "tag"))
