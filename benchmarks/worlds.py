"""Simulated test sets whose true metrics are known, for the calibration study.

A model is a few numbers, such as its accuracy. On each sample it has a standard normal draw of luck, part of which it
shares with the other models, its cluster and its run. Each kind of world turns that luck into predictions.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import special
from sklearn import metrics as oracle

QUANTILES = special.ndtri((np.arange(20_000) + 0.5) / 20_000)  # an endless normal sample, near enough


@dataclass(frozen=True, kw_only=True)
class World:
    name: str
    samples: int
    metrics: tuple[str, ...]
    best: tuple[float, ...]
    worst: tuple[float, ...]
    twin: tuple[float, ...] | None = None  # as good as the best, but in another way
    models: int = 2
    shared: float = 0.6  # of the luck's variance: how hard a sample is for every model
    clusters: tuple[int, ...] = ()  # their sizes
    by_cluster: float = 0.2  # how well a model suits a cluster
    runs: int = 1
    by_run: float = 0.01  # how well a run turned out
    tasks: tuple[int, ...] = ()  # their sizes
    slices: tuple[int, ...] = ()  # their sizes. The rates are then those of the slices; the first is gated
    weights: float = 0  # the standard deviation of the logarithm of a sample's weight
    settings: dict[str, Any] = field(default_factory=dict)
    cost: int = 1  # it gets one replicate in this many

    def truth(self, rng: np.random.Generator) -> np.ndarray | None:
        return None

    def answers(self, models: np.ndarray, truth: Any, luck: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        """Columns, each as models × runs × samples. `models` is parameters × models × 1 × 1."""
        raise NotImplementedError

    def true_value(self, metric: str, model: np.ndarray) -> float:
        """The metric on an endless test set."""
        raise NotImplementedError

    def own_settings(self) -> dict[str, Any]:
        return {}

    def all_settings(self) -> dict[str, Any]:
        asked = {"cluster": self.clusters, "average_over": self.tasks, "slice": self.slices, "weight": self.weights}
        asked["run_column"] = self.runs > 1
        columns = {setting: setting for setting, wanted in asked.items() if wanted}  # each is named after its setting
        return {"metric": self.metrics} | columns | self.own_settings() | self.settings

    def draw(self, models: np.ndarray, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Predictions in the long layout, and labels."""
        truth, luck = self.truth(rng), self._luck(len(models), rng)
        labels = {"id": np.arange(self.samples)} | ({} if truth is None else {"label": self.spell(truth)})
        for column, sizes in ("cluster", self.clusters), ("average_over", self.tasks), ("slice", self.slices):
            if sizes:
                labels[column] = np.char.add("part-", members(sizes).astype(str))
        if self.weights:
            labels["weight"] = rng.lognormal(0, self.weights, self.samples)
        model, run, sample = np.indices(luck.shape).reshape(3, -1)
        table = {"model": pl.Series(names(len(models))).gather(model), "id": sample}
        if self.runs > 1:
            table["run_column"] = run
        answers = self.answers(models.T[..., None, None], truth, luck, rng)
        table |= {name: values.reshape(len(model), *values.shape[3:]) for name, values in answers.items()}
        return pl.DataFrame(table), pl.DataFrame(labels)

    def spell(self, truth: np.ndarray) -> np.ndarray:
        return truth

    def _luck(self, models: int, rng: np.random.Generator) -> np.ndarray:
        luck, own = np.sqrt(self.shared) * rng.normal(size=self.samples), 1 - self.shared
        if self.clusters:
            suits = rng.normal(size=(models, 1, len(self.clusters)))[..., members(self.clusters)]
            luck, own = luck + np.sqrt(self.by_cluster) * suits, own - self.by_cluster
        if self.runs > 1:
            luck, own = luck + np.sqrt(self.by_run) * rng.normal(size=(models, self.runs, 1)), own - self.by_run
        return luck + np.sqrt(own) * rng.normal(size=(models, self.runs, self.samples))


def names(models: int) -> list[str]:
    return [f"model-{number:02}" for number in range(models)]


def members(sizes: tuple[int, ...]) -> np.ndarray:
    return np.repeat(np.arange(len(sizes)), sizes)


def uneven(count: int, samples: int) -> tuple[int, ...]:
    """Log-normal sizes."""
    sizes = np.exp(special.ndtri((np.arange(count) + 0.5) / count))
    return tuple(1 + np.diff(np.round(np.cumsum(sizes) / sizes.sum() * (samples - count)), prepend=0).astype(int))


@dataclass(frozen=True, kw_only=True)
class Labels(World):
    """A model is its accuracy. A second number is that on class 1 or, if there are tasks, on the first task."""

    metrics: tuple[str, ...] = ("accuracy", "macro_f1")
    best: tuple[float, ...] = (0.8,)
    worst: tuple[float, ...] = (0.75,)
    classes: int = 4
    skew: float = 0  # the k-th class has a share in proportion to k to the power of −skew
    positives: float = 0  # expected, of two classes

    @property
    def shares(self) -> np.ndarray:
        if self.positives:
            return np.array([self.samples - self.positives, self.positives]) / self.samples
        weights = np.arange(1, self.classes + 1, dtype=float) ** -self.skew
        return weights / weights.sum()

    @property
    def costs(self) -> np.ndarray:
        """Truth × prediction: an answer that is too low costs five times as much as one that is too high."""
        distance = np.subtract.outer(np.arange(self.classes), np.arange(self.classes))
        return np.where(distance > 0, 5.0, -1.0) * distance

    def own_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        if {"f1", "precision", "recall", "specificity"} & set(self.metrics):
            settings["positive"] = 1
        if "linear_kappa" in self.metrics:
            settings["scale"] = list(range(self.classes))
        if "cost" in self.metrics:
            truth, predicted = np.indices(self.costs.shape).reshape(2, -1)
            settings["costs"] = pl.DataFrame({"label": truth, "prediction": predicted, "cost": self.costs.ravel()})
        return settings

    def truth(self, rng):
        return rng.choice(len(self.shares), self.samples, p=self.shares)

    def answers(self, models, truth, luck, rng):
        apart = members(self.tasks) == 0 if self.tasks else truth == 1
        right = luck < special.ndtri(np.where(apart, models[-1], models[0]))
        guesses = (truth + rng.integers(1, len(self.shares), luck.shape)) % len(self.shares)
        return {"prediction": np.where(right, truth, guesses)}

    def true_value(self, metric, model):
        if not self.tasks:
            return self._value(metric, model[0], model[-1])
        first, rest = self._value(metric, model[-1], model[-1]), self._value(metric, model[0], model[0])
        return (first + (len(self.tasks) - 1) * rest) / len(self.tasks)

    def _value(self, metric: str, accuracy: float, on_class_one: float) -> float:
        """By scikit-learn, from the chance of each truth and prediction."""
        classes = len(self.shares)
        truth, predicted = np.indices((classes, classes)).reshape(2, -1)
        right = np.where(truth == 1, on_class_one, accuracy)
        chance = self.shares[truth] * np.where(truth == predicted, right, (1 - right) / (classes - 1))
        if metric == "cost":
            return chance @ self.costs.ravel()
        return LABEL_ORACLES[metric](truth, predicted, sample_weight=chance)


LABEL_ORACLES = {
    "accuracy": oracle.accuracy_score,
    "balanced_accuracy": oracle.balanced_accuracy_score,
    "macro_precision": partial(oracle.precision_score, average="macro"),
    "macro_recall": partial(oracle.recall_score, average="macro"),
    "macro_f1": partial(oracle.f1_score, average="macro"),
    "f1": partial(oracle.f1_score, average="macro", labels=[1]),
    "precision": partial(oracle.precision_score, average="macro", labels=[1]),
    "recall": partial(oracle.recall_score, average="macro", labels=[1]),
    "specificity": lambda truth, predicted, **weights: oracle.recall_score(truth != 1, predicted != 1, **weights),
    "mcc": oracle.matthews_corrcoef,
    "kappa": oracle.cohen_kappa_score,
    "linear_kappa": partial(oracle.cohen_kappa_score, weights="linear"),
    "quadratic_kappa": partial(oracle.cohen_kappa_score, weights="quadratic"),
}


@dataclass(frozen=True, kw_only=True)
class Probabilities(World):
    """A model is its ROC AUC, and the factor by which its log-odds are overconfident."""

    metrics: tuple[str, ...] = ("roc_auc", "average_precision", "recall_at_fpr@0.05", "log_loss", "brier")
    positives: float

    def own_settings(self):
        return {"positive": 1}

    def truth(self, rng):
        return (rng.random(self.samples) < self.positives / self.samples).astype(int)

    def answers(self, models, truth, luck, rng):
        auc, overconfidence = models
        apart = np.sqrt(2) * special.ndtri(auc)
        log_odds = apart * (luck + apart * (truth - 0.5)) + special.logit(self.positives / self.samples)
        return {"probability": special.expit(overconfidence * log_odds)}

    def true_value(self, metric, model):
        truth = np.repeat([0, 1], len(QUANTILES))
        chance = self.answers(model, truth, np.tile(QUANTILES, 2), None)["probability"]
        weights = np.where(truth, self.positives, self.samples - self.positives)
        if metric.startswith("recall_at_fpr"):
            return special.ndtr(np.sqrt(2) * special.ndtri(model[0]) + special.ndtri(float(metric.partition("@")[2])))
        name = {"log_loss": "log_loss", "brier": "brier_score_loss"}.get(metric, f"{metric}_score")
        return getattr(oracle, name)(truth, chance, sample_weight=weights)


@dataclass(frozen=True, kw_only=True)
class ClassProbabilities(World):
    """Five classes. A model is how far the true class's score stands above the others'."""

    metrics: tuple[str, ...] = ("roc_auc", "accuracy@2")

    def own_settings(self):
        return {"probability_column": "p_*"}

    def truth(self, rng):
        return rng.integers(5, size=self.samples)

    def answers(self, models, truth, luck, rng):
        others = rng.normal(size=(5, *luck.shape))
        return {f"p_{code}": np.where(truth == code, models[0] + luck, others[code]) for code in range(5)}

    def true_value(self, metric, model):
        beats = special.ndtr(model[0] + QUANTILES)
        return np.mean(beats if metric == "roc_auc" else beats**4 + 4 * beats**3 * (1 - beats))


@dataclass(frozen=True, kw_only=True)
class Regression(World):
    """A model is the standard deviation of its errors; the truth's is 1."""

    metrics: tuple[str, ...] = ("mae", "rmse", "r2")

    def truth(self, rng):
        return rng.normal(size=self.samples)

    def answers(self, models, truth, luck, rng):
        return {"prediction": truth + models[0] * luck}

    def true_value(self, metric, model):
        return {"mae": model[0] * np.sqrt(2 / np.pi), "rmse": model[0], "r2": 1 - model[0] ** 2}[metric]


@dataclass(frozen=True, kw_only=True)
class Tags(World):
    """A model is the chance that it gets a sample right. Otherwise it flips one tag."""

    metrics: tuple[str, ...] = ("accuracy", "micro_f1", "macro_f1", "hamming_loss")
    shares: tuple[float, ...]  # of the samples that have each tag

    def own_settings(self):
        return {"label_separator": "|"}

    def truth(self, rng):
        return rng.random((self.samples, len(self.shares))) < self.shares

    def spell(self, truth):
        places = np.arange(len(self.shares))
        sets = ["|".join(f"t{place}" for place in places if code >> place & 1) for code in range(2 ** len(places))]
        return np.array(sets)[truth @ 2**places]

    def answers(self, models, truth, luck, rng):
        flipped = rng.integers(len(self.shares), size=(*luck.shape, 1)) == np.arange(len(self.shares))
        return {"prediction": self.spell(truth ^ (flipped & (luck > special.ndtri(models[0]))[..., None]))}

    def true_value(self, metric, model):
        shares, flips = np.array(self.shares), (1 - model[0]) / len(self.shares)
        hits = 2 * shares * (1 - flips)
        f1 = {"micro_f1": hits.sum() / np.sum(hits + flips), "macro_f1": np.mean(hits / (hits + flips))}
        return (f1 | {"accuracy": model[0], "hamming_loss": flips})[metric]


@dataclass(frozen=True, kw_only=True)
class Attempts(World):
    """Eight attempts at each sample. A model is the probit of its chance at a sample of middling luck."""

    metrics: tuple[str, ...] = ("pass@1", "pass@5")

    def own_settings(self):
        return {"attempt_column": "attempt", "score_column": "score"}

    def answers(self, models, truth, luck, rng):
        passed = rng.random((*luck.shape, 8)) < special.ndtr(models[0] + 1.5 * luck)[..., None]
        return {"score": passed.astype(int), "attempt": np.indices(passed.shape)[-1]}

    def draw(self, models, rng):
        table, labels = super().draw(models, rng)
        return table.explode("score", "attempt"), labels

    def true_value(self, metric, model):
        return np.mean(1 - special.ndtr(-model[0] - 1.5 * QUANTILES) ** int(metric.partition("@")[2]))


@dataclass(frozen=True, kw_only=True)
class WordErrors(World):
    """A model is its word error rate."""

    metrics: tuple[str, ...] = ("wer",)

    def own_settings(self):
        return {"ratio": "wer=errors/words", "lower_is_better": "wer"}

    def answers(self, models, truth, luck, rng):
        words = np.broadcast_to(3 + rng.poisson(rng.gamma(3, 4, self.samples)), luck.shape)
        return {"errors": rng.binomial(words, 2 * models[0] * special.ndtr(luck)), "words": words}

    def true_value(self, metric, model):
        return model[0]


@dataclass(frozen=True, kw_only=True)
class Scores(World):
    """A model is its usual score, and the share of its samples that time out."""

    metrics: tuple[str, ...] = ("score",)
    timeout: float = 50  # what one costs

    def own_settings(self):
        return {"score_column": "score"}

    def answers(self, models, truth, luck, rng):
        usual, timeouts = models
        return {"score": usual + luck - self.timeout * (rng.random(luck.shape) < timeouts)}

    def true_value(self, metric, model):
        return model[0] - self.timeout * model[1]


@dataclass(frozen=True, kw_only=True)
class Latencies(World):
    """A model is the standard deviation of the logarithm of its latency."""

    metrics: tuple[str, ...] = ("latency",)

    def own_settings(self):
        return {"score_column": "latency", "lower_is_better": "latency"}

    def answers(self, models, truth, luck, rng):
        return {"latency": np.exp(models[0] * luck)}

    def true_value(self, metric, model):
        return np.exp(model[0] ** 2 / 2)
