"""Simulated judges whose bias is known, for the error rates of `--gold-column`.

python benchmarks/judge_worlds.py [--replicates N]
"""

import argparse
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import special

import discordant

MODELS = ("fair", "flattered")
ACCURACY = 0.7


@dataclass(frozen=True)
class JudgeWorld:
    """Two models. The judge errs on both, and passes more of the second one's failures."""

    name: str
    samples: int = 2000
    gold: int = 150
    errs: float = 0.08  # on any answer
    flatters: float = 0.3  # the share of the second model's failures that it passes
    cluster_size: int = 1  # gold scores are drawn for whole clusters
    settings: dict[str, Any] = field(default_factory=dict)

    def draw(self, accuracies: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
        """Scores in the long layout, to be compared with `gold_column="gold"` and the settings."""
        cluster = np.arange(self.samples) // self.cluster_size
        clusters = cluster[-1] + 1
        has_gold = (rng.permutation(clusters) < self.gold // self.cluster_size)[cluster]
        hardness, tables = rng.normal(size=self.samples), []
        for model, accuracy, leniency in zip(MODELS, accuracies, (self.errs, self.flatters), strict=True):
            own = rng.normal(size=clusters)[cluster]
            right = np.sqrt(0.5) * (hardness + own) < special.ndtri(accuracy)
            chance = rng.random(clusters)[cluster]
            judge = np.where(right, chance > self.errs, chance < leniency)
            columns = {"id": np.arange(self.samples), "score": judge * 1.0, "gold": np.where(has_gold, right, np.nan)}
            tables.append(pl.DataFrame({"model": model, "user": cluster, "task": cluster % 3 // 2, **columns}))
        return pl.concat(tables)


WORLDS = [
    JudgeWorld("150 gold samples of 2,000"),
    JudgeWorld("about 5 of the judge's errors seen", errs=0.02, flatters=0.1),
    JudgeWorld("30 gold samples", gold=30),
    JudgeWorld("40 gold clusters of 5", gold=200, cluster_size=5, settings={"cluster": "user"}),
    JudgeWorld("a mean over two tasks", settings={"average_over": "task"}),
]


def error_rates(world: JudgeWorld, replicates: int, seed: int = 0) -> dict[str, float]:
    """Shares of the replicates, and the mean width of a pair's interval over that from the gold samples alone."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(replicates):
        table = world.draw(np.full(2, ACCURACY), rng)
        result = discordant.compare(table, gold_column="gold", explain=False, resamples=19, workers=1, **world.settings)
        pair, board = result.pairs.row(0, named=True), result.leaderboard
        judge, gold = (_gaps_by_cluster(world, table[name]) for name in ("score", "gold"))
        rows.append(
            {
                "false wins, judge alone": abs(judge.mean()) > 1.96 * _standard_error(judge),
                "false wins": pair["significant"],
                "model coverage": ((board["ci_low"] <= ACCURACY) & (board["ci_high"] >= ACCURACY)).mean(),
                "width against gold alone": (pair["ci_high"] - pair["ci_low"]) / (2 * 1.96 * _standard_error(gold)),
                "warned": bool(result.run["verdict_warnings"]),
            }
        )
    return pl.DataFrame(rows).mean().row(0, named=True)


def _gaps_by_cluster(world: JudgeWorld, scores: pl.Series) -> np.ndarray:
    fair, flattered = scores.to_numpy().reshape(2, -1, world.cluster_size).mean(axis=2)
    return (fair - flattered)[~np.isnan(fair)]


def _standard_error(values: np.ndarray) -> float:
    return max(float(values.std(ddof=1)), 1 / len(values)) / np.sqrt(len(values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=500)
    replicates = parser.parse_args().replicates
    for number, world in enumerate(WORLDS):
        rates = error_rates(world, replicates)
        if not number:
            print("| World | " + " | ".join(rates) + " |\n|---|" + "---:|" * len(rates))
        print(f"| {world.name} | " + " | ".join(f"{rate:.1%}" for rate in rates.values()) + " |", flush=True)


if __name__ == "__main__":
    main()
