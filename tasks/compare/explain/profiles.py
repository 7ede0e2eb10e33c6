"""A small table for each model, behind a figure: its curves, its reliability, its errors, or its tags."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from discordant.stats.arrays import Array, Floats, floats, ratio
from discordant.stats.metrics.base import Kind
from discordant.stats.metrics.class_counts import ClassCounts
from discordant.stats.metrics.ranking import class_scores, ranked_classes
from discordant.stats.metrics.regression import errors
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.tags import tag_events
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.compare.explain.base import Explainer, Findings
from discordant.tasks.compare.explain.classes import class_columns
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import Schema, build_table, named

CURVE_POINTS = 100  # of each class's scores, and as many of the rest's
CURVE_CLASSES = 20  # the commonest
BINS = 10

Columns = dict[str, Array]


def _profile(reader: SampleReader, run: RunEntry, columns: Callable[[Samples], Columns]) -> Payload[None]:
    return Payload(None, columns(reader.load(run)))


class Profile(Explainer):
    table: ClassVar[str]
    schema: ClassVar[Schema]

    @staticmethod
    def columns(samples: Samples) -> Columns:
        """One model's rows. A column `class` holds codes."""
        raise NotImplementedError

    def steps(self) -> Sequence[Step[None]]:
        return [Step(_profile, self.plan.reader, run.entry, self.columns) for run in self.runs]

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[None]]) -> None:
        parts = []
        for model, entry in zip(self.models, results, strict=True):
            columns: dict[str, Any] = {name: entry.array(name) for name in entry.names}
            if "class" in columns:
                columns["class"] = named(self.index.classes, columns["class"])
            parts.append(build_table(self.schema, columns | {"model": model}))
        findings.tables[self.table] = pl.concat(parts)


def _from_the_top(scores: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The scores negated and in order, and the weight that comes before each place."""
    if weights is None:
        return np.sort(-scores), np.arange(len(scores) + 1.0)
    order = np.argsort(-scores, kind="stable")
    return -scores[order], np.append(0, np.cumsum(weights[order]))


class Curves(Profile):
    """Points of the ROC and precision-recall curves, from the highest threshold down."""

    reads = (Kind.RANKING, Kind.PROBABILITIES)
    table, schema = "curves", schemas.CURVES

    @staticmethod
    def columns(samples: Samples) -> Columns:
        support, parts = np.bincount(samples.true_label), []
        for code in sorted(sorted(ranked_classes(samples), key=lambda code: -support[code])[:CURVE_CLASSES]):
            scores, positive, weights = class_scores(samples, code), samples.true_label == code, samples.weights
            sides = [
                _from_the_top(scores[own], None if weights is None else weights[own]) for own in (positive, ~positive)
            ]
            # Denser among the highest scores, where thresholds are usually set.
            spread = np.linspace(0, 1, CURVE_POINTS) ** np.array([[1], [2]])
            picked = [
                own[np.round(at * (len(own) - 1)).astype(int)]
                for (own, _), at in zip(sides, spread, strict=True)
                if len(own)
            ]
            bars = np.unique(np.concatenate(picked))
            hits, false_alarms = (before[np.searchsorted(own, bars, side="right")] for own, before in sides)
            rates = ratio(false_alarms, false_alarms[-1]), ratio(hits, hits[-1]), ratio(hits, hits + false_alarms)
            parts.append(np.column_stack([np.full(len(bars), code), 0.0 - bars, *rates]))
        names = ("class", "threshold", "false_positive_rate", "recall", "precision")
        return dict(zip(names, np.concatenate(parts).T, strict=True))


def _bin_means(bins: Array, weights: Floats | None, **values: Floats) -> Columns:
    counts, mass = np.bincount(bins), np.bincount(bins, weights)
    sums = {name: np.bincount(bins, own if weights is None else own * weights) for name, own in values.items()}
    return {"n": counts[counts > 0]} | {name: ratio(total, mass)[counts > 0] for name, total in sums.items()}


class Reliability(Profile):
    """How often the positive class, or else the likeliest one, is the truth, by the probability that it was given."""

    reads = (Kind.PROBABILITIES,)
    table, schema = "reliability", schemas.RELIABILITY

    @staticmethod
    def columns(samples: Samples) -> Columns:
        if len(codes := ranked_classes(samples)) == 1:
            code, stated, true = codes[0], class_scores(samples, codes[0]), samples.true_label == codes[0]
        else:
            code, stated = -1, samples.probabilities.max(axis=1)
            true = samples.probabilities.argmax(axis=1) == samples.true_label
        bins = np.minimum((stated * BINS).astype(np.intp), BINS - 1)
        means = _bin_means(bins, samples.weights, probability=stated, observed=true)
        return means | {"class": np.full(len(means["n"]), code)}


class Errors(Profile):
    """The errors in each tenth of the truth's values."""

    reads = (Kind.NUMBER,)
    table, schema = "errors", schemas.ERRORS

    @staticmethod
    def columns(samples: Samples) -> Columns:
        truth, error = samples.true_number, errors(samples)
        tops = np.unique(np.quantile(truth, np.arange(1, BINS + 1) / BINS, method="inverted_cdf"))
        bins = np.searchsorted(tops, truth)
        means = _bin_means(bins, samples.weights, truth=truth, mean_error=error, mean_absolute_error=np.abs(error))
        return means | {"truth_high": tops}


class Tags(Profile):
    """Each sample counts once, whatever its weight."""

    reads = (Kind.TAGS,)

    @staticmethod
    def columns(samples: Samples) -> Columns:
        size = samples.classes.count
        return {"counts": floats([np.bincount(tags, minlength=size + 1)[:size] for _, tags in tag_events(samples)])}

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[None]]) -> None:
        tags = self.index.classes
        counts = ClassCounts(np.arange(len(tags)), *np.stack([entry.array("counts") for entry in results], axis=1))
        findings.tables["tags"] = build_table(schemas.TAGS, class_columns(self.models, tags, counts, "tag"))
