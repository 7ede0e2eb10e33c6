"""One small data set on which every metric can be computed, and each metric's value by an independent source."""

import warnings
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl
from scipy import special
from sklearn import metrics as sk

import discordant
from discordant.stats.metrics.registry import FAMILIES, METRICS, find_metric

N, TAGS = 240, np.array(["a", "b", "c", "d"])
COSTS = np.array([[0, 1, 4], [2, 0, 1], [5, 2, 0]])
GEOMETRIC = discordant.Metric("geometric", lambda errors, n_samples: 2 ** (errors / n_samples), higher_is_better=False)


def _macro(score):
    return partial(score, average="macro", zero_division=0)


def _positive(score, label=True):
    return lambda truth, predicted, **weights: score(truth == 1, predicted == 1, pos_label=label, **weights)


def _recall_at_fpr(truth, scores, sample_weight):
    fpr, recall, _ = sk.roc_curve(truth, scores, sample_weight=sample_weight, drop_intermediate=False)
    return recall[fpr <= 0.1].max()


def _pass_at_2(_, attempts, sample_weight):
    chances = [np.mean([any(pair) for pair in combinations(own, 2)]) for own in attempts]
    return np.average(chances, weights=sample_weight)


def _mean(column, sample_weight):
    return np.average(column, weights=sample_weight)


ORACLES = {
    "labels": {
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "macro_precision": _macro(sk.precision_score),
        "macro_recall": _macro(sk.recall_score),
        "macro_f1": _macro(sk.f1_score),
        "precision": _positive(sk.precision_score),
        "recall": _positive(sk.recall_score),
        "specificity": _positive(sk.recall_score, label=False),
        "f1": _positive(sk.f1_score),
        "mcc": sk.matthews_corrcoef,
        "kappa": sk.cohen_kappa_score,
        "linear_kappa": partial(sk.cohen_kappa_score, weights="linear"),
        "quadratic_kappa": partial(sk.cohen_kappa_score, weights="quadratic"),
        "cost": lambda truth, predicted, sample_weight: _mean(COSTS[truth, predicted], sample_weight),
    },
    "probability": {
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "recall_at_fpr@0.1": _recall_at_fpr,
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
    },
    "class probabilities": {
        "roc_auc": partial(sk.roc_auc_score, multi_class="ovr"),
        "average_precision": sk.average_precision_score,
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "accuracy@2": partial(sk.top_k_accuracy_score, k=2),
    },
    "numbers": {"mae": sk.mean_absolute_error, "rmse": sk.root_mean_squared_error, "r2": sk.r2_score},
    "amounts": {"mape": sk.mean_absolute_percentage_error},
    "tags": {
        "accuracy": sk.accuracy_score,
        "micro_f1": partial(sk.f1_score, average="micro"),
        "macro_precision": _macro(sk.precision_score),
        "macro_recall": _macro(sk.recall_score),
        "macro_f1": _macro(sk.f1_score),
        "hamming_loss": sk.hamming_loss,
    },
    "tag columns": {"micro_f1": partial(sk.f1_score, average="micro"), "hamming_loss": sk.hamming_loss},
    "tag probabilities": {
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "macro_f1": lambda truth, scores, **weights: _macro(sk.f1_score)(truth, scores >= 0.5, **weights),
    },
    "columns": {
        "errors": lambda _, own, sample_weight: _mean(own[:, 0], sample_weight),
        "wer": lambda _, own, sample_weight: _mean(own[:, 0], sample_weight) / _mean(own[:, 1], sample_weight),
        "geometric": lambda _, own, sample_weight: 2 ** _mean(own[:, 0], sample_weight),
    },
    "attempts": {"pass@2": _pass_at_2},
}
LOWER_IS_BETTER = {"cost", "log_loss", "brier", "mae", "rmse", "mape", "hamming_loss", "errors", "wer", "geometric"}
SETTINGS = {
    "labels": {"positive": "1", "scale": "0,1,2"},
    "class probabilities": {"probability_column": "p_*"},
    "tag probabilities": {"threshold": 0.5},
    "tags": {"label_separator": "|"},
    "columns": {"score_column": "errors", "ratio": "wer=errors/words"},
    "attempts": {"attempt_column": "attempt", "score_column": "score"},
}


def uncovered_metrics():
    covered = [find_metric(name, family == "tags") for family, own in ORACLES.items() for name in own]
    families = {metric.name.partition("@")[0] for metric in covered if metric and "@" in metric.name}
    return [metric.name for metric in METRICS if metric not in covered] + sorted(FAMILIES.keys() - families)


@dataclass
class Data:
    """`truth` and `answers` are as the oracles take them, and `labels` and `tables` as the product does."""

    family: str
    truth: np.ndarray
    labels: pl.DataFrame
    answers: dict
    tables: dict

    @property
    def settings(self):
        return {"metric": list(ORACLES[self.family]), "resamples": 199} | SETTINGS.get(self.family, {})

    @property
    def costs(self):
        return pl.DataFrame({"label": [0, 1, 2]} | {str(code): COSTS[:, code] for code in range(3)})

    def compare(self, tables=None, **settings):
        settings = self.settings | settings
        settings["metric"] = [GEOMETRIC if name == "geometric" else name for name in settings["metric"]]
        if "cost" in settings["metric"]:
            settings["costs"] = self.costs
        return discordant.compare(tables or self.tables, self.labels, **settings)

    def oracle(self, metric, model, rows=slice(None), weighted=False):
        weights = self.labels["amount"].to_numpy()[rows] if weighted else None
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return ORACLES[self.family][metric](self.truth[rows], self.answers[model][rows], sample_weight=weights)


def simulate(family, noise=(("good", 0.5), ("poor", 2.0)), seed=0):
    rng = np.random.default_rng(0)
    ids = [f"s{row:03}" for row in range(N)]
    labels = pl.DataFrame({"id": ids, "part": ["x", "y"] * (N // 2), "user": np.arange(N) // 4})
    labels = labels.with_columns(amount=rng.lognormal(0, 0.5, N) * (np.arange(N) != 7))
    truth = {
        "probability": (rng.random(N) < 0.3).astype(int),
        "numbers": 1e9 + rng.normal(0, 3, N),
        "tags": rng.random((N, 4)) < 0.4,
        "amounts": np.linspace(5, 50, N) * (-1) ** (np.arange(N) // 2),
    }.get("tags" if family.startswith("tag") else family, rng.integers(3, size=N))
    if family.startswith("tag "):
        labels = labels.with_columns(**dict(zip(TAGS.tolist(), truth.T, strict=True)))
    elif family not in ("columns", "attempts"):
        labels = labels.with_columns(label=pl.Series(_joined(truth) if family == "tags" else truth))
    rng, answers, tables = np.random.default_rng(seed + 1), {}, {}
    for model, spread in noise:
        answers[model], columns = _answer(family, truth, spread, rng)
        table = pl.DataFrame({"id": ids} | columns)
        if family == "attempts":
            table = table.explode("score").with_columns(attempt=pl.int_range(pl.len()).over("id"))
        tables[model] = table.sample(fraction=1, shuffle=True, seed=seed)
    return Data(family, truth, labels, answers, tables)


def _joined(indicators):
    return ["|".join(TAGS[row]) for row in indicators]


def _answer(family, truth, spread, rng):
    if family == "probability":
        chance = special.expit(2 * truth - 1.5 + rng.normal(0, 1.5 * spread, N)).round(2).clip(0.01, 0.99)  # with ties
        return chance, {"probability": chance}
    if family in ("numbers", "amounts"):
        number = truth + rng.normal(0, spread, N)
        return number, {"prediction": number}
    if family == "tags":
        tags = truth + rng.normal(0, spread * 0.7, truth.shape) > 0.5
        return tags, {"prediction": _joined(tags)}
    if family.startswith("tag "):
        chances = special.expit(4 * truth - 2 + rng.normal(0, 2.8 * spread, truth.shape)).round(2)  # with ties
        values = chances if family == "tag probabilities" else (chances > 0.5).astype(int)
        return values, {str(TAGS[place]): values[:, place] for place in (2, 0, 3, 1)}
    if family == "columns":
        counts = np.column_stack([rng.poisson(spread, N), rng.integers(5, 20, N)])
        return counts, {"errors": counts[:, 0], "words": counts[:, 1]}
    if family == "attempts":
        attempts = [(rng.random(rng.integers(2, 6)) < 0.3 / spread).astype(int).tolist() for _ in range(N)]
        return np.array(attempts, object), {"score": attempts}
    logits = 1.5 * np.eye(3)[truth] + rng.normal(0, spread, (N, 3))
    if family == "labels":
        return logits.argmax(axis=1), {"prediction": logits.argmax(axis=1)}
    chances = special.softmax(logits.round(), axis=1)  # with ties within a row and between rows
    return chances, {f"p_{code}": chances[:, code] for code in (2, 0, 1)}
