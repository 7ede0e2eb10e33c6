"""Metrics of probabilities that are means over samples. `ranking.py` has those that go by the scores' order.

They are `log_loss`, `brier_score_loss` and `top_k_accuracy_score` of `sklearn.metrics`. Scaling each sample's
probabilities to add up to 1 first is our own rule.
"""

from dataclasses import replace

import numpy as np

from discordant.stats.arrays import Bools, Floats, ratio
from discordant.stats.metrics.base import BaseMetric, Kind, MetricError, Needs
from discordant.stats.metrics.samples import Samples
from discordant.stats.metrics.sums import MeanMetric

PROBABILITIES = Needs(Kind.LABEL, Kind.PROBABILITIES)
SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn: a sample's log loss is at most 36.04
KEPT_BITS = 40  # of a scaled probability, which is 12 digits


def score_of_truth(samples: Samples) -> Floats:
    """Return the probability, or the score, that each sample's true class got."""
    scores = samples.probabilities
    if scores.shape[1] == 1:
        return np.where(samples.true_label == samples.classes.positive, scores[:, 0], 1 - scores[:, 0])
    return scores[np.arange(len(scores)), samples.true_label]


def scaled(samples: Samples) -> Samples:
    """Scale each sample's probabilities to add up to 1, or a model would gain by rounding them all up."""
    scores = samples.probabilities
    if scores.shape[1] == 1:
        return samples
    # The division's last bits are noise, which a test would take for a difference between models.
    fractions, exponents = np.frexp(ratio(scores, scores.sum(axis=1, keepdims=True), otherwise=0))
    return replace(samples, probabilities=np.ldexp(np.round(np.ldexp(fractions, KEPT_BITS)), exponents - KEPT_BITS))


def _probability_of_truth(samples: Samples) -> Floats:
    return score_of_truth(scaled(samples))


def _log_loss(samples: Samples) -> Floats:
    return -np.log(np.clip(_probability_of_truth(samples), SMALLEST_PROBABILITY, 1))


def _brier(samples: Samples) -> Floats:
    """Return the squared error of the probabilities, summed over the classes; of two classes, that of one."""
    samples = scaled(samples)
    scores, of_truth = samples.probabilities, score_of_truth(samples)
    if scores.shape[1] <= 2:
        return (1 - of_truth) ** 2
    squares: Floats = np.einsum("nk,nk->n", scores, scores)
    return squares - 2 * of_truth + 1


def top_k_accuracy(parameter: str) -> BaseMetric:
    """Return the metric `accuracy@parameter`: the share of samples whose truth is among the highest scores."""
    if not parameter.isdecimal() or not (k := int(parameter)):
        raise MetricError(f"accuracy@{parameter} needs a whole number of classes.", "Write it as in accuracy@5.")

    def among_top(samples: Samples) -> Bools:
        scores = samples.probabilities
        if scores.shape[1] == 1:
            raise MetricError(
                f"accuracy@{k} needs a probability for each class, and there is one column.",
                "Name them all, as in --probability-column 'prob_*'.",
            )
        of_truth = score_of_truth(samples)[:, None]
        later = np.arange(scores.shape[1]) > samples.true_label[:, None]  # wins a tie, as in scikit-learn
        ahead: Bools = np.count_nonzero((scores > of_truth) | ((scores == of_truth) & later), axis=1) < k
        return ahead

    return MeanMetric(
        name=f"accuracy@{parameter}",
        title=f"top-{k} accuracy",
        needs=Needs(Kind.LABEL, Kind.RANKING),
        binary=True,
        counts_missing=False,
        per_sample=among_top,
    )


# No metric to rank by, but the measure of how far one sample's score has moved towards its truth or away.
SCORE_OF_TRUTH = MeanMetric(
    name="score", title="score of the truth", needs=Needs(Kind.LABEL, Kind.RANKING), per_sample=score_of_truth
)
PROBABILITY_OF_TRUTH = replace(SCORE_OF_TRUTH, per_sample=_probability_of_truth)

METRICS = [
    MeanMetric(
        name="log_loss",
        title="log loss",
        needs=PROBABILITIES,
        higher_is_better=False,
        bounds=(0, np.inf),
        percent=False,
        counts_missing=False,
        note=lambda _: f"In log loss, a probability below {SMALLEST_PROBABILITY:.2g} counts as that much.",
        per_sample=_log_loss,
    ),
    MeanMetric(
        name="brier",
        title="Brier score",
        needs=PROBABILITIES,
        higher_is_better=False,
        bounds=(0, 2),
        sample_range=lambda classes: 1 if classes.count <= 2 else 2,
        percent=False,
        counts_missing=False,
        per_sample=_brier,
    ),
]
FAMILIES = {"accuracy": top_k_accuracy}
