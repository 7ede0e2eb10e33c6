"""Metrics of multi-label data, in which each sample has a set of tags.

Exact match, micro and macro averages and Hamming loss are those of `sklearn.metrics` on indicator matrices.
"""

from dataclasses import replace

from discordant.stats.arrays import Floats, Ints, ratio
from discordant.stats.metrics.base import BaseMetric, Cells, Kind, Needs
from discordant.stats.metrics.class_counts import event_cells
from discordant.stats.metrics.classification import MACRO_METRICS
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.sums import MeanMetric, SumMetric
from discordant.stats.metrics.tag_sets import TagSets

TAGS = Needs(Kind.TAGS, Kind.TAGS)
TAG_SCORES = Needs(Kind.TAGS, Kind.RANKING)


def _hits(samples: Samples) -> TagSets:
    return samples.true_tags.shared_with(samples.tags)


def _f1_terms(samples: Samples) -> tuple[Ints, Ints]:
    return 2 * samples.shared(_hits).sizes, samples.true_tags.sizes + samples.tags.sizes


def _mistakes(samples: Samples) -> Ints:
    """Return the tags that were missed or wrongly given."""
    matched, listed = samples.shared(_f1_terms)
    return listed - matched


def _hamming(samples: Samples) -> Floats:
    return _mistakes(samples) / (samples.classes.count + samples.classes.unused)


def tag_events(samples: Samples) -> list[tuple[Ints, Ints]]:
    """Return the sample and the tag of each hit, each predicted tag and each true one."""
    sets = (samples.shared(_hits), samples.tags, samples.true_tags)
    return [(tags.rows, tags.codes) for tags in sets]


def tag_cells(samples: Samples) -> tuple[Cells, Cells, Cells]:
    """Return the hits, predictions and true members of each tag in each group."""
    return event_cells(samples, *tag_events(samples))


def for_each_tag(metric: BaseMetric) -> BaseMetric:
    """Turn a metric of ranking into its mean over the tags."""
    return replace(
        metric,
        needs=TAG_SCORES,
        undefined_when="every sample has some tag, or none has any",
        note=lambda _: "Metrics of ranking hold the samples that have a tag against the rest, and average over tags.",
    )


def _score_of_truth(samples: Samples) -> Floats:
    """Average over the tags the score of each true one, and 1 less the score of each other."""
    scores, truth = samples.probabilities[:, : samples.classes.count], samples.true_tags
    right = 1 - scores
    right[truth.rows, truth.codes] = scores[truth.rows, truth.codes]
    means: Floats = right.mean(axis=1)
    return means


# No metric to rank by, but the measure of how far one sample's scores have moved towards its truth or away.
SCORE_OF_TAGS = MeanMetric(name="score", title="score of the truth", needs=TAG_SCORES, per_sample=_score_of_truth)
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
