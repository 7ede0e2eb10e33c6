"""Simulated judges whose bias is known, for the error rates of `--gold-column`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import special

import discordant
from trials import Outcome, holds, warned

MODELS = ("fair", "flattered")


@dataclass(frozen=True)
class JudgeWorld:
    """Two models. The judge errs on both, and passes more of the second one's failures."""

    name: str
    samples: int = 2000
    gold: int = 150
    accuracy: float = 0.7
    margin: float = 0.1
    errs: float = 0.08  # on any answer
    flatters: float = 0.3  # the share of the second model's failures that it passes
    cluster_size: int = 1  # gold scores are drawn for whole clusters
    disputes: float = 1  # how much likelier a sample is to be checked if the judge tells the models apart on it
    failures: float = 1  # and if it fails the second model
    settings: dict[str, Any] = field(default_factory=dict)
    cost: int = 1

    def draw(self, accuracies: list[float], rng: np.random.Generator) -> pl.DataFrame:
        """Return scores in the long layout."""
        cluster = np.arange(self.samples) // self.cluster_size
        clusters = cluster[-1] + 1
        luck = np.sqrt(0.5) * (rng.normal(size=self.samples) + rng.normal(size=(2, clusters))[:, cluster])
        right, chance = luck < special.ndtri(accuracies)[:, None], rng.random((2, clusters))[:, cluster]
        judge = np.where(right, chance > self.errs, chance < np.array([[self.errs], [self.flatters]]))
        odds = (self.disputes ** (judge[0] != judge[1]) * self.failures ** ~judge[1])[:: self.cluster_size]
        has_gold = np.isin(cluster, rng.choice(clusters, self.gold // self.cluster_size, False, odds / odds.sum()))
        shared = {"id": np.arange(self.samples), "owner": cluster, "task": cluster % 3 // 2}
        return pl.concat(
            pl.DataFrame({"model": model, "score": own * 1.0, "gold": np.where(has_gold, gold, np.nan), **shared})
            for model, own, gold in zip(MODELS, judge, right, strict=True)
        )

    def simulate(self, rng: np.random.Generator) -> list[Outcome]:
        """The flattered model is equal in half of the replicates, and else worse by the margin."""
        is_equal = rng.random() < 0.5
        truths = dict(zip(MODELS, [self.accuracy, self.accuracy - (0 if is_equal else self.margin)], strict=True))
        settings = {"gold_column": "gold", "baseline": MODELS[0], "margin": self.margin} | self.settings
        table = self.draw(list(truths.values()), rng)
        result = discordant.compare(table, explain=False, resamples=19, workers=1, **settings)
        pair = result.pairs.row(0, named=True)
        rates = {
            "Model's interval": np.mean([holds(row, truths[row["model"]]) for row in result.leaderboard.to_dicts()]),
            "Pair's interval": holds(pair, truths[MODELS[1]] - truths[MODELS[0]]),
            "False wins" if is_equal else "Finds the gap": pair["significant"],
            "Passes an equal" if is_equal else "Wrong passes": result.passed,
        }
        return [("", rate, float(value), warned(result.warnings)) for rate, value in rates.items()]


JUDGES = [
    JudgeWorld("Judge: 150 gold samples of 2,000"),
    JudgeWorld("Judge: disputed samples checked 4 times as often", disputes=4),
    JudgeWorld("Judge: its failures checked 4 times as often", failures=4, cost=2),
    JudgeWorld("Judge: 95% right against 92%", accuracy=0.95, margin=0.03, errs=0.01, flatters=0.6),
    JudgeWorld("Judge: 30 gold samples", gold=30, margin=0.25, cost=2),
    JudgeWorld(
        "Judge: 40 gold clusters of 5", gold=200, cluster_size=5, margin=0.2, settings={"cluster": "owner"}, cost=2
    ),
    JudgeWorld("Judge: a mean over two tasks", settings={"average_over": "task"}, cost=2),
]
