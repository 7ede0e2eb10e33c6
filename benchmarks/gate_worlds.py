"""Worlds in which a gate is easily fooled, and ordinary ones in which it must still pass an equal model.

Each draws the keywords of `discordant.compare`. If `bad`, every candidate is worse by exactly the margin.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import special

import discordant
from trials import Outcome, holds, warned

Keywords = dict[str, Any]
QUICK = {"explain": False, "resamples": 19, "workers": 1, "pairs": "baseline", "baseline": "old"}


@dataclass(frozen=True)
class Gating:
    name: str
    draw: Callable[[np.random.Generator, bool], Keywords]
    settings: Keywords = field(default_factory=dict)
    mishap: float = 0  # what one costs. A pass whose proviso leaves out such a loss claims nothing wrong
    cost: int = 1

    def simulate(self, rng: np.random.Generator) -> list[Outcome]:
        bad = discordant.compare(**self.draw(rng, True) | QUICK | self.settings)
        passes = [check.basis for check in bad.decision.checks if check.verdict == "pass"]
        excused = [basis.runs > 1 or (basis.assumed_loss or np.inf) < self.mishap for basis in passes]
        rates = {"Wrong passes": not all(excused)}
        if self.mishap:
            rates["Passes, with a proviso"] = any(excused)
        if rng.random() < 1 / 3:  # power needs less precision
            equal = discordant.compare(**self.draw(rng, False) | QUICK | self.settings)
            rates["Passes an equal"] = (equal.gate["verdict"] == "pass").mean()
        said = [warning for warning in bad.warnings if "resamples" not in warning]
        return [("", rate, float(value), warned(said)) for rate, value in rates.items()]


def right_answers(rng: np.random.Generator, accuracies: list[float], samples: int, shared: float = 0.6) -> np.ndarray:
    luck = shared**0.5 * rng.normal(size=samples) + (1 - shared) ** 0.5 * rng.normal(size=(len(accuracies), samples))
    return 1.0 * (luck < special.ndtri(accuracies)[:, None])


def candidates(
    rng: np.random.Generator, bad: bool, count: int, samples: int, accuracy: float, margin: float
) -> Keywords:
    old, *others = right_answers(rng, [accuracy] + [accuracy - margin * bad] * count, samples)
    return {"predictions": {"old": old} | {f"new-{n}": own for n, own in enumerate(others)}, "margin": margin}


def ordinary_scores(rng: np.random.Generator, bad: bool) -> Keywords:
    old = rng.uniform(0.4, 0.6, 1_000)
    new = np.clip(old + rng.normal(-0.01 * bad, 0.1, 1_000), 0, 1)
    return {"predictions": {"old": old, "new": new}, "margin": 0.01}


def rare_losses(rng: np.random.Generator, bad: bool, samples: int) -> Keywords:
    return {"predictions": {"old": np.ones(samples), "new": 1.0 * (rng.random(samples) >= 0.01 * bad)}, "margin": 0.01}


def falling_scores(rng: np.random.Generator, bad: bool, samples: int, top: float = 1) -> Keywords:
    old, new = top * np.clip(0.9 + 0.02 * rng.normal(size=(2, samples)), 0, 1)
    new *= rng.random(samples) >= 0.015 * bad
    return {"predictions": {"old": old, "new": new}, "margin": 0.0135 * top}


def failing_clusters(
    rng: np.random.Generator, bad: bool, sizes: tuple[int, ...], chances: tuple[float, ...]
) -> Keywords:
    user = np.repeat(np.arange(len(sizes)), sizes)
    old, new = right_answers(rng, [0.9, 0.9], len(user))
    new *= (rng.random(len(sizes)) >= np.multiply(chances, bad))[user]
    margin = 0.9 * np.average(np.broadcast_to(chances, len(sizes)), weights=sizes)
    return {"predictions": {"old": old, "new": new}, "cluster": user, "margin": margin}


def uneven_clusters(rng: np.random.Generator, bad: bool) -> Keywords:
    site = np.repeat(np.arange(8), [600, 200, 80, 40, 20, 20, 10, 10])
    luck = 0.5**0.5 * rng.normal(size=980) + 0.05**0.5 * rng.normal(size=(2, 8))[:, site]
    old, new = 1.0 * (luck + 0.45**0.5 * rng.normal(size=(2, 980)) < special.ndtri([[0.8], [0.8 - 0.2 * bad]]))
    return {"predictions": {"old": old, "new": new}, "cluster": site, "margin": 0.2}


def large_amounts(rng: np.random.Generator, bad: bool) -> Keywords:
    """The candidate ranks a quarter of the positives with the largest tenth of amounts as if they were negatives."""
    truth, size = 1 * (rng.random(3_000) < 0.2), rng.normal(size=3_000)
    old, new = 0.8 * rng.normal(size=3_000) + 0.6 * rng.normal(size=(2, 3_000)) + 2 * truth
    new -= 2 * truth * (size > special.ndtri(0.9)) * (rng.random(3_000) < 0.25 * bad)
    margin = 0.25 * special.ndtr(1 - special.ndtri(0.9)) * (special.ndtr(2**0.5) - 0.5)
    table = pl.DataFrame({"id": np.arange(3_000), "label": truth, "amount": np.exp(size), "old": old, "new": new})
    return {"predictions": table, "models": ["old", "new"], "metric": "roc_auc", "weight": "amount", "margin": margin}


def timeouts(rng: np.random.Generator, bad: bool) -> Keywords:
    old, new = rng.normal(size=200) + 0.6 * rng.normal(size=(2, 200))
    return {"predictions": {"old": old, "new": new - 50 * (rng.random(200) < 0.005 * bad)}, "margin": 0.25}


def diverging_runs(rng: np.random.Generator, bad: bool) -> Keywords:
    scores = rng.normal(size=500) + 0.6 * rng.normal(size=(2, 5, 500)) + 0.03 * rng.normal(size=(2, 5, 1))
    scores[1] -= 2 * (rng.random((5, 1)) < 0.1 * bad)
    model, run, sample = np.indices(scores.shape).reshape(3, -1)
    table = pl.DataFrame({"model": np.array(["old", "new"])[model], "seed": run, "id": sample, "score": scores.ravel()})
    return {"predictions": table, "run_column": "seed", "margin": 0.2}


GATES = [
    Gating("3,000 right or wrong, margin 2", partial(candidates, count=1, samples=3_000, accuracy=0.9, margin=0.02)),
    Gating("1,000 scores, SD 0.1, margin 0.01", ordinary_scores),
    Gating("5 candidates", partial(candidates, count=5, samples=1_000, accuracy=0.8, margin=0.04)),
    Gating("20 candidates", partial(candidates, count=20, samples=1_000, accuracy=0.8, margin=0.04), cost=2),
    Gating("1% newly wrong, 300 samples", partial(rare_losses, samples=300)),
    Gating("1.5% of scores fall to 0, 100 samples", partial(falling_scores, samples=100), cost=3),
    Gating("1.5% of scores fall to 0, 400 samples", partial(falling_scores, samples=400)),
    Gating("The same on a scale of 100", partial(falling_scores, samples=400, top=100), cost=2),
    Gating("4% of 40 clusters fail wholly", partial(failing_clusters, sizes=(25,) * 40, chances=0.04), cost=3),
    Gating("4% of 200 clusters fail wholly", partial(failing_clusters, sizes=(5,) * 200, chances=0.04)),
    Gating(
        "Only 20 large clusters of 520 fail, 20% of them",
        partial(failing_clusters, sizes=(25,) * 20 + (1,) * 500, chances=(0.2,) * 20 + (0,) * 500),
    ),
    Gating("8 uneven clusters", uneven_clusters, cost=3),
    Gating("8 uneven clusters, `--max-loss 0.4`", uneven_clusters, {"max_loss": 0.4}, cost=2),
    Gating("Weighted AUC, large amounts harder", large_amounts, cost=2),
    Gating("0.5% time out, 200 samples", timeouts, mishap=50, cost=2),
    Gating("The same, `--max-loss 55`", timeouts, {"max_loss": 55}, cost=3),
    Gating("A tenth of 5 runs diverge", diverging_runs, mishap=2, cost=3),
]


@dataclass(frozen=True)
class Users:
    """60 users with 20 samples each, in a column that no setting names. The two models are equal."""

    name: str
    correlation: float  # of the differences within a user
    cost: int = 1

    def simulate(self, rng: np.random.Generator) -> list[Outcome]:
        user = np.arange(1_200) // 20
        gaps = self.correlation**0.5 * rng.normal(size=60)[user] + (1 - self.correlation) ** 0.5 * rng.normal(
            size=1_200
        )
        old = pl.DataFrame({"id": np.arange(1_200), "user_id": user, "score": rng.normal(size=1_200)})
        result = discordant.compare({"old": old, "new": old.with_columns(score=old["score"] + gaps)}, **QUICK)
        pair = result.pairs.row(0, named=True)
        rates = {"False wins": pair["significant"], "Pair's interval": holds(pair, 0)}
        return [("", rate, float(value), warned(result.warnings)) for rate, value in rates.items()]


UNNAMED_CLUSTERS = [Users(f"60 users, correlation {each:g}", each) for each in (0.2, 0.03, 0)]
