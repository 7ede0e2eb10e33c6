"""Simulated test sets whose true metrics are known, for the calibration study."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import special
from sklearn import metrics as oracle


@dataclass(frozen=True)
class World:
    """A model is right where a normal variable falls below its bar. The sample, the cluster and the run move that."""

    name: str
    samples: int
    models: int = 2
    classes: int = 4
    metrics: tuple[str, ...] = ("accuracy", "macro_f1")
    accuracy: float = 0.8
    gap: float = 0.02  # in accuracy, from the best model to the worst, where they differ
    shared: float = 0.6  # of the variance: how hard a sample is for every model
    skew: float = 0  # the k-th class has a share in proportion to k to the power of −skew
    clusters: int = 0
    unevenness: float = 0  # the standard deviation of the logarithm of a cluster's size
    by_cluster: float = 0  # of the variance: how well a model suits a cluster
    runs: int = 1
    by_run: float = 0  # of the variance: how well a run turned out
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def shares(self) -> np.ndarray:
        weights = np.arange(1, self.classes + 1, dtype=float) ** -self.skew
        return weights / weights.sum()

    @property
    def costs(self) -> np.ndarray:
        """Truth × prediction: an answer that is too low costs five times as much as one that is too high."""
        distance = np.subtract.outer(np.arange(self.classes), np.arange(self.classes))
        return np.where(distance > 0, 5.0, -1.0) * distance

    def draw(self, accuracies: np.ndarray, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Predictions in the long layout, and labels."""
        shape = (self.models, self.runs, self.samples)
        truth = rng.choice(self.classes, self.samples, p=self.shares)
        if "f1" in self.metrics or "cost" in self.metrics:
            truth[: self.classes] = np.arange(self.classes)  # their settings name classes, which must then exist
        labels = pl.DataFrame({"id": np.arange(self.samples), "label": truth})
        own = 1 - self.shared - self.by_cluster - self.by_run
        latent = np.sqrt(own) * rng.normal(size=shape) + np.sqrt(self.shared) * rng.normal(size=self.samples)
        latent += np.sqrt(self.by_run) * rng.normal(size=(*shape[:2], 1))
        if self.clusters:
            cluster = self._cluster_of_samples()
            latent += np.sqrt(self.by_cluster) * rng.normal(size=(self.models, 1, self.clusters))[..., cluster]
            labels = labels.with_columns(user=cluster)
        room = special.ndtri(accuracies)[:, None, None] - latent
        model, run, sample = np.indices(shape).reshape(3, -1)
        table = pl.DataFrame({"model": pl.Series(self.names).gather(model), "id": sample})
        if self.runs > 1:
            table = table.with_columns(run=run)
        if "score" in self.metrics:
            return table.with_columns(score=special.ndtr(room).ravel()), labels.drop("label")
        guesses = (truth + rng.integers(1, self.classes, shape)) % self.classes
        return table.with_columns(prediction=np.where(room > 0, truth, guesses).ravel()), labels

    @property
    def names(self) -> list[str]:
        return [f"model-{number:02}" for number in range(self.models)]

    def _cluster_of_samples(self) -> np.ndarray:
        sizes = np.exp(self.unevenness * special.ndtri((np.arange(self.clusters) + 0.5) / self.clusters))
        spare = self.samples - self.clusters
        counts = np.diff(np.round(np.cumsum(sizes) / sizes.sum() * spare), prepend=0).astype(int)
        return np.repeat(np.arange(self.clusters), 1 + counts)

    def true_value(self, metric: str, accuracy: float) -> float:
        """The metric on an endless test set, by scikit-learn, from the chance of each truth and prediction."""
        if metric == "score":
            return special.ndtr(special.ndtri(accuracy) / np.sqrt(2))
        truth, predicted = np.indices((self.classes, self.classes)).reshape(2, -1)
        chance = self.shares[truth] * np.where(truth == predicted, accuracy, (1 - accuracy) / (self.classes - 1))
        if metric == "cost":
            return chance @ self.costs.ravel()
        function, options = ORACLES[metric]
        return function(truth, predicted, sample_weight=chance, **options)


ORACLES = {
    "accuracy": (oracle.accuracy_score, {}),
    "balanced_accuracy": (oracle.balanced_accuracy_score, {}),
    "macro_precision": (oracle.precision_score, {"average": "macro"}),
    "macro_recall": (oracle.recall_score, {"average": "macro"}),
    "macro_f1": (oracle.f1_score, {"average": "macro"}),
    "f1": (oracle.f1_score, {"average": "macro", "labels": [1]}),
    "mcc": (oracle.matthews_corrcoef, {}),
    "kappa": (oracle.cohen_kappa_score, {}),
    "linear_kappa": (oracle.cohen_kappa_score, {"weights": "linear"}),
    "quadratic_kappa": (oracle.cohen_kappa_score, {"weights": "quadratic"}),
}
