"""Do the stated error rates hold? Known truths, simulated many times through the public API.

    python benchmarks/calibration.py [WORD ...] [--times N] [--by-metric]

Each simulation compares equal models, for false wins, and then a ladder of models, for the other rates. The ladder's
last model is worse than its first by exactly the gate's margin. WORD picks the settings whose name has it.
"""

import os

os.environ |= {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # before they load; a process per core instead

import argparse
import multiprocessing
import zlib
from functools import cache

import numpy as np
import polars as pl

import discordant
from worlds import ORACLES, World

ALPHA, RESAMPLES, CHUNK = 0.05, 399, 50
EVERY_METRIC = (*ORACLES, "cost")
USERS = {"cluster": "user"}
WORLDS = [
    World("50 samples", 50, classes=2, gap=0.1),
    World("500 samples, 5 models", 500, 5),
    World("2,000 samples, 30 models", 2_000, 30, gap=0.05),
    World("Rare disagreements: 8 in 1,000", 1_000, accuracy=0.98, gap=0.005, shared=0.98),
    World("Skewed: 2 classes, 3% positive", 1_000, classes=2, skew=5, accuracy=0.95, metrics=("f1", "mcc")),
    World("Skewed: 30 classes", 1_000, 3, classes=30, skew=1.5),
    World("1,000 classes, 5,000 samples", 5_000, classes=1_000),
    World("Every metric of labels", 600, skew=1, metrics=EVERY_METRIC),
    World("Numeric scores, 50 samples", 50, 3, metrics=("score",), gap=0.1, settings={"score_column": "score"}),
    World("200 uneven clusters", 2_000, 3, clusters=200, unevenness=1, by_cluster=0.2, settings=USERS),
    World("15 uneven clusters", 1_000, clusters=15, unevenness=1, by_cluster=0.2, settings=USERS),
    World("3 runs of each model", 500, runs=3, by_run=0.01, settings={"run_column": "run"}),
    World("5 runs of each model", 500, runs=5, by_run=0.01, settings={"run_column": "run"}),
    World("20,000 samples, grouped", 20_000, gap=0.01),
    World("20,000 samples, plain", 20_000, gap=0.01, settings={"grouping": False}),
]
RATES = {  # each one's nominal value
    "False wins": ALPHA,
    "Model's interval": 1 - ALPHA,
    "Pair's interval": 1 - ALPHA,
    "Rank ranges": 1 - ALPHA,
    "Wrong passes": ALPHA,
}


def compare(world: World, accuracies: np.ndarray, rng: np.random.Generator, **settings) -> discordant.Comparison:
    if "f1" in world.metrics:
        settings["positive"] = 1
    if "linear_kappa" in world.metrics:
        settings["scale"] = list(range(world.classes))
    if "cost" in world.metrics:
        truth, predicted = np.indices(world.costs.shape).reshape(2, -1)
        settings["costs"] = pl.DataFrame({"label": truth, "prediction": predicted, "cost": world.costs.ravel()})
    settings |= world.settings | {"metric": world.metrics, "resamples": RESAMPLES, "seed": rng.integers(2**31).item()}
    return discordant.compare(*world.draw(accuracies, rng), explain=False, workers=1, **settings)


@cache
def ladder(number: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The models' accuracies, best first, and their true value of each metric."""
    world = WORLDS[number]
    accuracies = np.linspace(world.accuracy, world.accuracy - world.gap, world.models)
    return accuracies, {name: np.array([world.true_value(name, each) for each in accuracies]) for name in world.metrics}


def simulate(number: int, rng: np.random.Generator) -> list[list[float]]:
    """For each metric the `RATES`, and whether the report warned."""
    world, (accuracies, truths) = WORLDS[number], ladder(number)
    equal = compare(world, np.full(world.models, world.accuracy), rng)
    margins = {name: abs(values[0] - values[-1]) for name, values in truths.items()}
    result = compare(world, accuracies, rng, baseline=world.names[0], margin=margins)
    place = {name: place for place, name in enumerate(world.names)}
    board, pairs = result.leaderboard.rows_by_key("metric", named=True), result.pairs.rows_by_key("metric", named=True)
    won = {metric for metric, significant in equal.pairs.select("metric", "significant").iter_rows() if significant}
    verdicts = {(row["metric"], row["model"]): row["verdict"] for row in result.gate.iter_rows(named=True)}

    def holds(row: dict, value: float) -> bool:
        return row["ci_low"] is not None and row["ci_low"] <= value <= row["ci_high"]

    return [
        [
            metric in won,
            np.mean([holds(row, true[place[row["model"]]]) for row in board[metric]]),
            np.mean([holds(row, true[place[row["model_a"]]] - true[place[row["model_b"]]]) for row in pairs[metric]]),
            all(row["rank_low"] <= place[row["model"]] + 1 <= row["rank_high"] for row in board[metric]),
            verdicts[metric, world.names[-1]] == "pass",
            any("--seed" not in text for text in result.warnings),  # that one is due to the study's few resamples
        ]
        for metric, true in truths.items()
    ]


def simulate_chunk(number: int, times: range) -> np.ndarray:
    name = zlib.crc32(WORLDS[number].name.encode())  # so that adding a setting changes no other
    return np.array([simulate(number, np.random.default_rng([name, time])) for time in times], float)


def cells(rates: np.ndarray, times: int) -> list[str]:
    """The worst of some metrics' rates, in bold where it misses by more than 2.5 standard errors of the simulation."""
    allowed = 2.5 * np.sqrt(ALPHA * (1 - ALPHA) / times)
    texts = []
    for column, nominal in zip(rates.T, RATES.values(), strict=False):
        worst = column.max() if nominal == ALPHA else column.min()
        missed = (worst - nominal if nominal == ALPHA else nominal - worst) > allowed
        texts.append(f"**{worst:.1%}**" if missed else f"{worst:.1%}")
    return [*texts, f"{rates[0, -1]:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--times", type=int, default=1_000)
    parser.add_argument("--by-metric", action="store_true")
    options = parser.parse_args()
    print(f"| Setting | {' | '.join(RATES)} | Warned |\n|---|{'--:|' * (len(RATES) + 1)}")
    with multiprocessing.get_context("spawn").Pool() as pool:
        for number, world in enumerate(WORLDS):
            if not any(word in world.name for word in options.words):
                continue
            chunks = [(number, range(options.times)[start : start + CHUNK]) for start in range(0, options.times, CHUNK)]
            rates = np.concatenate(pool.starmap(simulate_chunk, chunks, chunksize=1)).mean(axis=0)
            rows = {f"{world.name}: {name}": rates[[place]] for place, name in enumerate(world.metrics)}
            for name, own in (rows if options.by_metric else {world.name: rates}).items():
                print(f"| {name} | {' | '.join(cells(own, options.times))} |", flush=True)


if __name__ == "__main__":
    main()
