"""The paired methods' inputs, from a pool's `AnswerCounts`.

Samples with the same task, weight, truth and answers have the same influence, so the jackknife leaves out one of each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from discordant.stats.arrays import Floats, floats, ratio
from discordant.stats.mcnemar import Variant
from discordant.stats.metrics.base import BaseMetric, Measurement
from discordant.stats.metrics.samples import Classes, Samples
from discordant.stats.metrics.sums import MeanMetric
from discordant.stats.pair_sums import AnswerCounts
from discordant.stats.paired.freedom import bell_mccaffrey
from discordant.stats.paired.inputs import Influences, Moments, RightWrongCounts, RunSpread, run_variances
from discordant.stats.resampling import snap


@dataclass(frozen=True)
class CountedInputs:
    """The `MethodInputs` of a candidate and its baseline, as far as a gate reads them."""

    metric: BaseMetric
    influences: Influences
    run_spread: RunSpread
    counts: RightWrongCounts
    moments: Moments
    variant: Variant = "auto"
    order_statistics: Floats = field(default_factory=lambda: np.zeros(0))


def counted_inputs(sums: AnswerCounts, metric: BaseMetric, classes: Classes, candidate_runs: int) -> CountedInputs:
    """Return what the samples would give, each in a group of its own. Only a mean may have several tasks."""
    (task, weights, truth, *answers), counts, n = sums.columns(), floats(sums.counts), sum(sums.counts)
    weights = snap(weights, weights.max() * n)  # so that a class that is left out weighs just 0
    tasks = [task == code for code in np.unique(task)]  # in the order of the rows
    shares = [ratio(weights[rows], weights[rows] @ counts[rows], otherwise=0) for rows in tasks]
    df = bell_mccaffrey([(1, share, np.ones(len(share))) for share in shares], [counts[rows] for rows in tasks])
    runs = [
        [_measure(metric, classes, *(column[rows] for column in (counts, weights, truth, answer))) for rows in tasks]
        for answer in answers
    ]
    estimates = floats([np.mean([part.estimate for part in run]) for run in runs])
    influence = floats([np.concatenate([part.influence for part in run]) for run in runs]) / len(tasks)
    places, first = np.split(np.arange(len(runs)), [candidate_runs]), [run[0] for run in runs]

    def by_model(of_runs: Sequence[Floats | float | None] | Floats) -> Floats:
        return np.array([np.mean(np.asarray(of_runs)[rows], axis=0) for rows in places])

    influences = Influences(
        n,
        n,
        by_model(estimates),
        by_model(influence),
        np.zeros((2, 0)),
        np.concatenate(shares) / len(tasks),
        min(n - 1, round(df, 6)),
        is_one_stratum=len(tasks) == 1,
        # As a summary keeps it, so that the same samples tie.
        leverage=None if first[0].leverage is None else by_model([run.leverage for run in first]).astype(np.float32),
        steps=by_model([run.rarest_class.step for run in first]),
        rarest_size=by_model([run.rarest_class.samples for run in first]),
        biases=by_model([run.drift - run.influence for run in first]) @ (counts[tasks[0]] * (1 - shares[0])),
        repeats=counts,
    )
    variances = [run_variances(estimates[rows], influence[rows] * np.sqrt(counts)) for rows in places]
    spread = RunSpread(np.array(list(map(len, places))), *np.transpose(variances))
    both_one = (counts * answers @ np.transpose(answers)).astype(np.int64)
    moments = Moments(n, influences.distances * (n - 1) ** 2, influences.variances * (n - 1) ** 2)
    return CountedInputs(metric, influences, spread, RightWrongCounts(n, both_one), moments)


def _measure(metric: BaseMetric, classes: Classes, counts: Floats, *columns: Floats) -> Measurement:
    """Measure one run on one task, with the influence and the leverage of one sample of each kind."""
    # That sample is a group of its own. All the rest are the last group.
    kinds, (weights, truth, answer) = len(counts), np.tile(columns, 2)
    group, repeats = np.minimum(np.arange(2 * kinds), kinds), np.append(np.ones(kinds), counts - 1)
    rows = Samples(group, floats(np.bincount(group, repeats)), classes, weights * repeats, repeats=np.fmax(repeats, 1))
    if isinstance(metric, MeanMetric):  # whose answers are its values
        measured = replace(metric, per_sample=lambda _: answer).measure(rows)
    else:
        measured = metric.measure(replace(rows, true_label=truth.astype(np.int64), label=answer.astype(np.int64)))
    shift, leverage = measured.drift - measured.influence[:kinds], measured.leverage
    drift = float(np.average(shift, weights=counts))
    return replace(
        measured, influence=drift - shift, drift=drift, leverage=None if leverage is None else leverage[:kinds]
    )
