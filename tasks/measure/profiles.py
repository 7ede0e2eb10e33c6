"""Passes over one model's samples that give a small table: its curves, its reliability, its errors, or its tags."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

import numpy as np

from discordant.stats.arrays import Array, Floats, floats, ratio
from discordant.stats.metrics.probability import scaled
from discordant.stats.metrics.ranking import class_scores, ranked_classes, support_of
from discordant.stats.metrics.regression import errors
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.tags import tag_events
from discordant.stats.streams import Stream, at_ranks
from discordant.tasks.align.reader import SampleReader
from discordant.tasks.align.runs import RunEntry
from discordant.tasks.io.entries import Payload

CURVE_POINTS = 100  # of each class's scores, and as many of the rest's
CURVE_CLASSES = 20  # the commonest
BINS = 10
ProfileColumns = dict[str, Array]  # one model's rows; a column `class` holds codes
Profile = Callable[[Stream[Samples]], ProfileColumns]


def measure_profile(reader: SampleReader, run: RunEntry, profile: Profile) -> Payload[None]:
    """Pass over one run's samples, and keep its `profile`."""
    return Payload(None, profile(reader.stream(run)))


def _ranked_classes(parts: Stream[Samples]) -> list[int]:
    first = parts[0]
    return ranked_classes(first.classes, first.probabilities.shape[1], np.sum(list(map(support_of, parts)), axis=0))


def _side(code: int, is_positive: bool, samples: Samples) -> tuple[Floats, Floats]:
    """Return the scores of a class's samples, or of the rest, negated and sorted; and the weight before each place."""
    on_side = samples.of_class(code) == is_positive
    scores, weights = (
        class_scores(samples, code)[on_side],
        None if samples.weights is None else samples.weights[on_side],
    )
    if weights is None:
        return np.sort(-scores), np.arange(len(scores) + 1.0)
    order = np.argsort(-scores, kind="stable")
    return -scores[order], np.append(0, np.cumsum(weights[order]))


def _bin_sums(bins: Array, weights: Floats | None, *values: Array) -> Floats:
    weighted = [column if weights is None else column * weights for column in values]
    return floats([np.bincount(bins, column, BINS) for column in (None, weights, *weighted)])


def _bin_means(sums: Stream[Floats], *names: str) -> ProfileColumns:
    counts, mass, *totals = np.sum(list(sums), axis=0)
    means = {name: ratio(total, mass)[counts > 0] for name, total in zip(names, totals, strict=True)}
    return {"n": counts[counts > 0].astype(np.int64)} | means


def curve_points(parts: Stream[Samples]) -> ProfileColumns:
    """Return points of the ROC and precision-recall curves, from the highest threshold down."""
    support, points = np.sum([part.class_sums(None) for part in parts], axis=0), []
    samples = sum(len(part.probabilities) for part in parts)
    for code in sorted(sorted(_ranked_classes(parts), key=lambda code: -support[code])[:CURVE_CLASSES]):
        sides = [parts.map(partial(_side, code, is_positive)).kept() for is_positive in (True, False)]
        # Denser among the highest scores, where thresholds are usually set.
        spread = np.linspace(0, 1, CURVE_POINTS) ** np.array([[1], [2]])
        sizes = support[code], samples - support[code]
        picked = [
            at_ranks(side.map(itemgetter(0)), np.round(at * (size - 1)).astype(int))
            for side, at, size in zip(sides, spread, sizes, strict=True)
            if size
        ]
        bars = np.unique(np.concatenate(picked))
        hits, false_alarms = (
            np.sum([before[np.searchsorted(scores, bars, side="right")] for scores, before in side], axis=0)
            for side in sides
        )
        rates = ratio(false_alarms, false_alarms[-1]), ratio(hits, hits[-1]), ratio(hits, hits + false_alarms)
        points.append(np.column_stack([np.full(len(bars), code), 0.0 - bars, *rates]))
    names = ("class", "threshold", "false_positive_rate", "recall", "precision")
    return dict(zip(names, np.concatenate(points).T, strict=True))


def reliability_bins(parts: Stream[Samples]) -> ProfileColumns:
    """Return how often the positive class, or else the likeliest one, is the truth, by its stated probability."""
    codes = _ranked_classes(parts)
    code = codes[0] if len(codes) == 1 else -1

    def sums(samples: Samples) -> Floats:
        if code >= 0:
            stated, true = class_scores(samples, code), samples.true_label == code
        else:
            stated = samples.probabilities.max(axis=1)
            true = samples.probabilities.argmax(axis=1) == samples.true_label
        return _bin_sums(np.minimum((stated * BINS).astype(np.intp), BINS - 1), samples.weights, stated, true)

    means = _bin_means(parts.map(scaled).map(sums), "probability", "observed")
    return means | {"class": np.full(len(means["n"]), code)}


def error_bins(parts: Stream[Samples]) -> ProfileColumns:
    """Return the errors in each tenth of the truth's values."""
    ranks = -(-np.arange(1, BINS + 1) * sum(len(samples.true_number) for samples in parts) // BINS) - 1
    tops = np.unique(at_ranks(parts.map(lambda samples: np.sort(samples.true_number)), ranks))

    def sums(samples: Samples) -> Floats:
        truth, error = samples.true_number, errors(samples)
        return _bin_sums(np.searchsorted(tops, truth), samples.weights, truth, error, np.abs(error))

    means = _bin_means(parts.map(sums), "truth", "mean_error", "mean_absolute_error")
    return means | {"truth_high": tops}


def tag_counts(parts: Stream[Samples]) -> ProfileColumns:
    """Return the `ClassCounts` of the tags as one array. Each sample counts once, whatever its weight."""

    def counts(samples: Samples) -> Floats:
        size = samples.classes.count
        return floats([np.bincount(tags, minlength=size + 1)[:size] for _, tags in tag_events(samples)])

    return {"counts": np.sum(list(map(counts, parts)), axis=0)}
