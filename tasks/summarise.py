"""The summarise step: one model's samples become sums over groups. Nothing after it grows with the samples."""

from dataclasses import replace

import numpy as np

from discordant.stats.arrays import Array
from discordant.stats.sums import MeanMetric, Outcomes
from discordant.tasks.align.match import Aligned
from discordant.tasks.align.scopes import Stratum
from discordant.tasks.blocks import BlockWriter
from discordant.tasks.study import Study
from discordant.tasks.work import Contents, Entry, Workspace


def summarise(work: Workspace, study: Study, series: Aligned) -> Entry:
    """For each scope and measure: the estimate, its jackknife influences, and the blocks that the bootstrap weights."""
    inputs = [series.entry.key, study.scopes.entry.key, study.metrics_key, study.settings.interval]
    return work.get("sums", inputs, lambda: _summarise(study, series))


def _summarise(study: Study, series: Aligned) -> Contents:
    results, measures, writer = study.load(series), study.measures, BlockWriter()
    estimates = np.zeros((len(study.scopes), len(measures)))
    arrays: dict[str, Array] = {"estimates": estimates}
    blocks: dict[str, list[str]] = {}
    for scope in study.scopes:
        groups = scope.groups
        influence, tallies = np.zeros((2, len(measures), len(groups)))
        for part in range(scope.strata):
            stratum = scope.stratum(part)
            outcomes, places = _within(results, stratum), np.searchsorted(groups, stratum.groups)
            for number, metric in enumerate(measures):
                measured = metric.measure(outcomes)
                estimates[scope.number, number] += measured.estimate
                influence[number, places] += measured.influence / scope.strata
                if isinstance(metric, MeanMetric):
                    tallies[number, places] += np.asarray(measured.blocks[0])[:, 0]
                if number < len(study.metrics) and study.needs_weights(metric):
                    blocks[f"{scope.number}/{part}/{number}"] = [writer.add(block) for block in measured.blocks]
        estimates[scope.number] /= scope.strata
        for number, metric in enumerate(measures):
            arrays[f"{scope.number}/{number}/influence"] = influence[number]
            if isinstance(metric, MeanMetric):
                arrays[f"{scope.number}/{number}/tallies"] = tallies[number]
    return Contents({"blocks": blocks, "shapes": writer.shapes}, arrays | writer.arrays)


def _within(results: Outcomes, stratum: Stratum) -> Outcomes:
    scores = {name: values[stratum.rows] for name, values in results.scores.items()}
    grouped = replace(results, group=stratum.group, sizes=stratum.sizes, scores=scores)
    if not results.classes:
        return grouped
    return replace(grouped, truth=results.truth[stratum.rows], predicted=results.predicted[stratum.rows])
