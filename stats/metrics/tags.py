"""Metrics of multi-label data, in which each sample has a set of tags."""

from dataclasses import replace

import numpy as np

from discordant.stats.arrays import Floats, Ints, ratio
from discordant.stats.metrics.base import Cells, Kind, Needs
from discordant.stats.metrics.class_counts import event_cells
from discordant.stats.metrics.classification import MACRO_METRICS
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.sums import MeanMetric, SumMetric

TAGS = Needs(Kind.TAGS, Kind.TAGS)


def _hits(samples: Samples) -> Ints:
    """The tags that are both true and predicted, with -1 for the rest."""
    both = np.sort(np.hstack([samples.true_tags, samples.tags]), axis=1)
    repeated = (both[:, 1:] == both[:, :-1]) & (both[:, 1:] < samples.classes.count)
    return np.where(repeated, both[:, 1:], -1)


def _count(tags: Ints) -> Ints:
    counts: Ints = np.count_nonzero(tags >= 0, axis=1)
    return counts


def _f1_terms(samples: Samples) -> tuple[Ints, Ints]:
    return 2 * _count(samples.shared(_hits)), _count(samples.true_tags) + _count(samples.tags)


def _mistakes(samples: Samples) -> Ints:
    """The tags that were missed or wrongly given."""
    matched, listed = samples.shared(_f1_terms)
    return listed - matched


def _hamming(samples: Samples) -> Floats:
    return _mistakes(samples) / samples.classes.count


def tag_events(samples: Samples) -> list[tuple[Ints, Ints]]:
    """The sample and the tag of each hit, each predicted tag and each true one."""
    sets = (samples.shared(_hits), samples.tags, samples.true_tags)
    return [(np.nonzero(tags >= 0)[0], tags[tags >= 0]) for tags in sets]


def tag_cells(samples: Samples) -> tuple[Cells, Cells, Cells]:
    return event_cells(samples, *tag_events(samples))


EXACT_MATCH = MeanMetric(
    name="accuracy", title="exact match", needs=TAGS, per_sample=lambda samples: _mistakes(samples) == 0, binary=True
)

METRICS = [
    EXACT_MATCH,
    SumMetric(name="micro_f1", title="micro-F1", needs=TAGS, terms=_f1_terms, combine=ratio),
    *(replace(metric, needs=TAGS, cells=tag_cells) for metric in MACRO_METRICS),
    MeanMetric(
        name="hamming_loss",
        title="Hamming loss",
        needs=TAGS,
        higher_is_better=False,
        counts_missing=False,
        per_sample=_hamming,
    ),
]
