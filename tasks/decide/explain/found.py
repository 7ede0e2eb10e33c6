"""The slices that `--find-slices` finds for each focus pair, with their examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from discordant.configs.errors import InputError
from discordant.stats.arrays import Array, Floats, Ints
from discordant.stats.metrics.base import BaseMetric
from discordant.stats.metrics.sums import MeanMetric
from discordant.stats.slices.candidates import WORDS, SliceRule
from discordant.stats.slices.search import LOSS, Finding, SliceSearch
from discordant.stats.tails import LN10
from discordant.tasks.align.carried import differing_columns
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.decide.explain.base import Findings
from discordant.tasks.decide.explain.samples import ChangedSamples, largest
from discordant.tasks.decide.pairing import Pairing
from discordant.tasks.io.cache import Step
from discordant.tasks.io.entries import CacheEntry, Payload
from discordant.tasks.measure.aggregates import Aggregates
from discordant.tasks.measure.dependence import FEWEST_UNSURE
from discordant.tasks.measure.features import FeatureFacts, Features, candidates_of, list_features, pair_gains
from discordant.tasks.measure.grouping import Grouping
from discordant.tasks.measure.plan import ComparisonPlan
from discordant.tasks.read.columns import ATTRIBUTE, SPARE
from discordant.tasks.results import schemas
from discordant.tasks.results.schemas import build_table

DETECTABLE_SHARE = 0.1  # of the samples, in the slice for which it is said what could have been found
MOST_EXAMPLES = 20  # of each finding


@dataclass(frozen=True)
class SearchFacts:
    """One pair's findings, as rows of `found_slices` that lack only the models."""

    rows: list[dict[str, str | int | float]]
    slices: int  # that were searched
    detectable: float


def searched_metric(plan: ComparisonPlan) -> BaseMetric:
    """Return the first metric if it is a mean over samples, and else the one by which single samples are judged."""
    if plan.aligned.repeated or plan.reading.gold_column:
        doubt = "the noise between runs" if plan.aligned.repeated else "a judge's errors"
        raise InputError(
            f"--find-slices can't tell a real loss from {doubt}.",
            "Name the slices with --slice, or search a single run of each model, without --gold-column.",
        )
    metric = next((each for each in (plan.metrics[0], plan.sample_metric) if isinstance(each, MeanMetric)), None)
    if metric is None:
        raise InputError(
            f"--find-slices needs a metric with a value for each sample, which {plan.metrics[0].title} lacks.",
            "Put a mean first, such as accuracy, log_loss or a --score-column.",
        )
    return metric


def features_step(plan: ComparisonPlan) -> Step[FeatureFacts]:
    """Return the step that lists what is searched. A column that differs by model is an outcome, and is left out."""
    searched_metric(plan)
    aligned, texts = plan.aligned, plan.explaining.text_column
    differing = {role for run in aligned.series for role in run.match.differs} | differing_columns(aligned.series)
    if own := [name for name in texts if ATTRIBUTE + name in differing]:
        raise InputError(
            f'the column "{own[0]}", which --text-column names, differs by model, so it is no fact of a sample.',
            "Name the input's column. To see the models' own texts beside the examples, use --carry.",
        )
    cluster = _grouping(plan).cluster
    skipped = differing | {ATTRIBUTE + name for name in (*texts, cluster) if name}
    roles = [role for role in aligned.index.columns if role.startswith((ATTRIBUTE, SPARE)) and role not in skipped]
    roles.sort(key=lambda role: role.partition(":")[2])
    return Step(list_features, aligned.index, roles, texts, plan.testing.bins)


def _grouping(plan: ComparisonPlan) -> Grouping:
    """Return the search's units. A few clusters that nobody named, such as five sites, are slices to look at."""
    clusters = plan.subsets.clusters
    return Grouping.of(plan.testing, clusters.found if clusters and clusters.count >= FEWEST_UNSURE else None)


class FoundSlices(ChangedSamples):
    """Searches each focus pair. All of them together have the chance α of a false finding."""

    is_quick = False

    def __init__(self, aggregates: Aggregates, pairing: Pairing, features: Features) -> None:
        super().__init__(aggregates, pairing)
        self.features = features
        if not (features.facts.features or features.facts.words):
            raise InputError(
                "--find-slices has nothing to search: no column that is the same for all models has a value that 20 "
                "samples share, and others don't.",
                "Add columns of facts on the samples to the labels or to every model's file, or name a --text-column.",
            )

    @property
    def metric(self) -> BaseMetric:
        """The metric whose differences are searched."""
        return searched_metric(self.plan)

    def steps(self) -> Sequence[Step[SearchFacts]]:
        """Return a search for each focus pair."""
        plan, grouping = self.plan, _grouping(self.plan)
        level = plan.testing.alpha, self.pairing.could_be_tested(self.pairing.focus)
        most = min(MOST_EXAMPLES, plan.explaining.max_examples)
        pairs = [[self.runs[model].entry for model in pair] for pair in self.focus]
        return [Step(_search, plan.reader, pair, self.metric, self.features, grouping, level, most) for pair in pairs]

    def add_to(self, findings: Findings, results: Sequence[CacheEntry[SearchFacts]]) -> None:
        """Add the tables of the search, of its findings and of their examples."""
        if not results:
            return
        searches, rows, pairs, examples, values = [], [], [], [], [np.zeros((0, 2))]
        for pair, result in zip(self.focus, results, strict=True):
            model, reference = (self.models[place] for place in pair)
            names = {"metric": self.metric.name, "model_a": model, "model_b": reference}
            searched = {"columns": len(self.features.facts.features), "words": len(self.features.facts.words)}
            searches.append(
                names | searched | {"slices": result.facts.slices, "detectable_loss": result.facts.detectable}
            )
            for number, row in enumerate(result.facts.rows):
                rows.append(
                    row | names | {"winner": reference if row["change"] == "loss" else model, "significant": True}
                )
                pairs.append(pair)
                examples.append(result.array(f"{number}/rows"))
                values.append(result.array(f"{number}/values"))
        findings.tables["slice_search"] = _table(schemas.SLICE_SEARCH, searches)
        findings.tables["found_slices"] = found = _table(schemas.FOUND_SLICES, rows)
        if rows:
            of_example = found[np.repeat(np.arange(len(rows)), list(map(len, examples)))]
            table = self.examples(pairs, examples, (of_example["change"] == "loss").to_numpy(), np.concatenate(values))
            table = table.rename({"description": "description_carried"}, strict=False)
            findings.tables["found_examples"] = of_example.select("description").hstack(table)


def _table(schema: schemas.Schema, rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
    return build_table(schema, {name: [row.get(name) for row in rows] for name in schema})


def _search(
    reader: SampleReader,
    pair: Sequence[RunEntry],
    metric: BaseMetric,
    features: Features,
    grouping: Grouping,
    level: tuple[float, int],
    most: int,
) -> Payload[SearchFacts]:
    values, gains = pair_gains(reader, pair, metric, grouping)
    weights = gains.weights
    search = SliceSearch(candidates_of(features, len(weights)), gains, *level)
    found, arrays = [], dict[str, Array]()
    for number, finding in enumerate(sorted(search.findings(), key=lambda finding: finding.direction)):
        rows, change = search.candidates.rows(finding.rule), np.maximum(finding.direction * weights * gains.values, 0)
        row = _named(features.facts, finding.rule) | _figures(finding, metric, values[:, rows], weights[rows])
        found.append(row | {"share_of_change": float(change[rows].sum() / change.sum())})
        changed: Ints = rows[change[rows] > 0].astype(np.int64)
        shown = changed[largest(np.abs(gains.values[changed]), most)]
        arrays |= {f"{number}/rows": shown, f"{number}/values": values[:, shown].T}
    return Payload(SearchFacts(found, search.candidates.count, search.detectable_loss(DETECTABLE_SHARE)), arrays)


def _named(facts: FeatureFacts, rule: SliceRule) -> dict[str, Any]:
    if rule.columns == (WORDS,):
        column, word = facts.words[rule.values[0]]
        return {"description": f'{column} has the word "{word}"', "slice_by": column, "slice": word}
    features = [facts.features[column] for column in rule.columns]
    values = [feature.values[value] for feature, value in zip(features, rule.values, strict=True)]
    return {
        "description": " and ".join(
            f"{feature.name} is {value}" for feature, value in zip(features, values, strict=True)
        ),
        "slice_by": " & ".join(feature.name for feature in features),
        "slice": " & ".join(values),
    }


def _figures(finding: Finding, metric: BaseMetric, values: Floats, weights: Floats) -> dict[str, Any]:
    """Return a finding's columns, from both models' `values` on its samples."""
    estimate_a, estimate_b = np.average(values, axis=1, weights=weights).tolist()
    log10_pvalue = float(special.log_ndtr(-finding.z)) / LN10
    figures = {
        "change": "loss" if finding.direction == LOSS else "gain",
        "n": len(weights),
        "estimate_a": estimate_a,
        "estimate_b": estimate_b,
        "difference": estimate_a - estimate_b,
        "test": "slice-search",
        "statistic": finding.z,
        "pvalue": 10**log10_pvalue,
        "log10_pvalue": log10_pvalue,
        "pvalue_adjusted": 10**log10_pvalue * finding.multiplier,
    }
    for name, limits in (("ci", finding.limits), ("simultaneous", finding.joint_limits)):
        figures[f"{name}_low"], figures[f"{name}_high"] = sorted(float(metric.sign * limit) for limit in limits)
    if metric.binary:
        wrong_a, wrong_b = values != metric.higher_is_better
        figures |= dict(zip(schemas.TWO_BY_TWO, np.bincount(2 * wrong_a + wrong_b, minlength=4).tolist(), strict=True))
    return figures
