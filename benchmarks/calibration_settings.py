"""The settings of the calibration study, by the topics of calibration.csv."""

from dataclasses import replace

from check_worlds import CHECKS
from gate_worlds import GATES, UNNAMED_CLUSTERS
from judge_worlds import JUDGES
from llm_worlds import PREFERENCES, RANKINGS
from search_worlds import GRIDS, PICKS, SEARCHES
from trials import Comparing, Rating, Scoring
from worlds import (
    LABEL_ORACLES,
    Attempts,
    ClassProbabilities,
    Labels,
    Latencies,
    Probabilities,
    Regression,
    Scores,
    Tags,
    WordErrors,
    World,
    uneven,
)

ACCURACY, BALANCED, MACRO_F1 = ("accuracy",), ("balanced_accuracy",), ("macro_f1",)
OF_POSITIVES = ("precision", "recall", "specificity", "f1")
BOOTSTRAP = {"interval": "bootstrap"}
LEVEL = (0, 0)

ORDINARY = [
    Labels(name="1,000 samples", samples=1_000),
    Labels(name="Every metric of labels", samples=600, skew=1, metrics=(*LABEL_ORACLES, "cost"), cost=4),
    Scores(name="Numeric scores, 50 samples", samples=50, best=LEVEL, worst=(-0.35, 0)),
    Labels(name="200 uneven clusters", samples=2_000, clusters=uneven(200, 2_000)),
    Labels(name="5 runs of each model", samples=500, runs=5, worst=(0.72,), metrics=ACCURACY, cost=2),
    Labels(name="3 tasks of 400", samples=1_200, tasks=(400,) * 3),
    Labels(name="20,000 samples, grouped", samples=20_000, worst=(0.79,), cost=6),
]
FAMILIES = [
    Labels(name="500 samples, 5 models", samples=500, models=5, worst=(0.72,), cost=2),
    Labels(name="2,000 samples, 30 models", samples=2_000, models=30, cost=8),
    Labels(name="4 slices of 400, 20 models", samples=1_600, slices=(400,) * 4, models=20, worst=(0.7,), cost=8),
]
# Just enough units for normal draws to stand in for the wild bootstrap's signs.
NORMAL = [
    Labels(name="Normal draws: 7,000 samples, 5 models", samples=7_000, models=5, metrics=MACRO_F1, worst=(0.78,)),
    Labels(name="Normal draws: 300 classes × 30", samples=9_000, classes=300, metrics=MACRO_F1, worst=(0.785,)),
    Labels(name="Normal draws: 16,000 weighted", samples=16_000, weights=0.4, metrics=ACCURACY, worst=(0.79,)),
]
THIN = [
    Labels(name="50 samples", samples=50, classes=2, worst=(0.6,)),
    Labels(name="8 disagreements in 1,000", samples=1_000, best=(0.98,), worst=(0.975,), shared=0.98),
    Labels(
        name="30 positives: recall .97 or .89, offset",
        samples=1_000,
        positives=30,
        metrics=BALANCED,
        best=(0.87, 0.97),
        twin=(0.95, 0.89),
        worst=(0.87, 0.77),
    ),
    Labels(
        name="30 positives: recall .97 or .91",
        samples=1_000,
        positives=30,
        metrics=BALANCED,
        best=(0.95, 0.97),
        worst=(0.95, 0.91),
    ),
    Labels(
        name="A gated slice with 12 positives",
        samples=2_000,
        slices=(300, 1_700),
        positives=80,
        metrics=BALANCED,
        best=(0.9, 0.95),
        worst=(0.9, 0.75),
    ),
    Labels(
        name="Tasks of 30, 500 and 1,000",
        samples=1_530,
        tasks=(30, 500, 1_000),
        metrics=ACCURACY,
        best=(0.8, 0.97),
        twin=(0.845, 0.88),
        worst=(0.8, 0.85),
    ),
    Labels(name="30 skewed classes", samples=1_000, classes=30, skew=1.5, metrics=MACRO_F1, worst=(0.7,)),
    Labels(name="40 tasks × 50 × 10 classes", samples=2_000, tasks=(50,) * 40, classes=10, metrics=MACRO_F1, cost=4),
    Labels(name="1,000 classes × 40", samples=40_000, classes=1_000, metrics=MACRO_F1, worst=(0.794,), cost=6),
    Labels(name="1,000 classes × 5", samples=5_000, classes=1_000, metrics=MACRO_F1, worst=(0.78,), cost=2),
    Labels(name="15 uneven clusters", samples=1_000, clusters=uneven(15, 1_000), worst=(0.6,)),
    Labels(
        name="8 clusters, the largest 61%",
        samples=980,
        clusters=(600, 200, 80, 40, 20, 20, 10, 10),
        by_cluster=0.05,
        metrics=ACCURACY,
    ),
    Labels(
        name="One cluster is half a slice",
        samples=1_200,
        slices=(600, 600),
        clusters=(300, *(6,) * 150),
        metrics=ACCURACY,
        worst=(0.6,),
    ),
    Labels(
        name="A task with 3 clusters",
        samples=990,
        tasks=(30, 480, 480),
        clusters=(10,) * 99,
        metrics=ACCURACY,
        worst=(0.65,),
    ),
    Labels(name="3 runs of each model", samples=500, runs=3, worst=(0.7,), metrics=ACCURACY, cost=2),
]
BY_BOOTSTRAP = [
    Labels(name="Bootstrap: 1,000 samples", samples=1_000, settings=BOOTSTRAP, cost=2),
    Labels(
        name="Bootstrap: 99% right of 200",
        samples=200,
        best=(0.99,),
        worst=(0.95,),
        metrics=ACCURACY,
        settings=BOOTSTRAP,
    ),
    Labels(
        name="Bootstrap: 200 classes × 25", samples=5_000, classes=200, metrics=MACRO_F1, settings=BOOTSTRAP, cost=3
    ),
]
TAILS = [
    Probabilities(
        name="Overconfident log loss, 300 samples",
        samples=300,
        positives=150,
        metrics=("log_loss",),
        best=(0.9, 1),
        worst=(0.9, 3),
    ),
    Scores(name="0.5% time out, 2,000 samples", samples=2_000, best=LEVEL, twin=(0.25, 0.005), worst=(0, 0.005)),
    Latencies(name="Log-normal latencies, 200 samples", samples=200, best=(1,), worst=(1.3,)),
]


def with_weights(world: World) -> list[World]:
    return [world, replace(world, name=f"{world.name}, uneven weights", weights=1)]


def by_positives(world: World) -> list[World]:
    few, some = (replace(world, name=f"{world.name}, {count} positives", positives=count) for count in (25, 100))
    return [few, *with_weights(some)]


METRICS = [
    *by_positives(
        Labels(name="Labels", samples=1_000, metrics=OF_POSITIVES, best=(0.95, 0.85), worst=(0.92, 0.72), cost=2)
    ),
    *by_positives(
        Probabilities(name="Probabilities", samples=1_000, positives=0, best=(0.93, 1), worst=(0.89, 1), cost=2)
    ),
    Probabilities(
        name="AUC 0.99, 100 positives",
        samples=1_000,
        positives=100,
        metrics=("roc_auc",),
        best=(0.99, 1),
        worst=(0.975, 1),
    ),
    ClassProbabilities(name="Five classes, 25 of each", samples=125, best=(1.5,), worst=(1,), cost=2),
    *with_weights(ClassProbabilities(name="Five classes, 100 of each", samples=500, best=(1.5,), worst=(1.2,), cost=2)),
    Tags(
        name="Tags, the rarest on 25", samples=1_000, shares=(0.4, 0.2, 0.1, 0.025), best=(0.85,), worst=(0.8,), cost=2
    ),
    *with_weights(
        Tags(name="Tags, the rarest on 100", samples=1_000, shares=(0.4, 0.2, 0.1), best=(0.85,), worst=(0.8,), cost=2)
    ),
    *with_weights(Regression(name="Regression", samples=500, best=(0.5,), worst=(0.56,), cost=2)),
    *with_weights(Attempts(name="pass@k", samples=300, best=(0,), worst=(-0.3,), cost=2)),
    *with_weights(WordErrors(name="Word error rate", samples=500, best=(0.1,), worst=(0.115,), cost=2)),
    Labels(name="A few weights dominate", samples=1_000, weights=2, metrics=ACCURACY, best=(0.9,), worst=(0.75,)),
]

TABLES = {
    "Ordinary settings": list(map(Comparing, ORDINARY)),
    "The gate": GATES,
    "Other kinds of check": CHECKS,
    "Clusters that nobody named": UNNAMED_CLUSTERS,
    "A corrected judge": JUDGES,
    "Preferences and retrieval": [*PREFERENCES, *RANKINGS],
    "The search for slices": SEARCHES,
    "The best of many": PICKS,
    "Grids": GRIDS,
    "Many models": list(map(Comparing, FAMILIES)),
    "Normal draws": list(map(Comparing, NORMAL)),
    "Few units carry the variance": list(map(Comparing, THIN)),
    "Long tails": list(map(Comparing, TAILS)),
    "Each kind of metric": list(map(Comparing, METRICS)),
    "With `--interval bootstrap`": list(map(Comparing, BY_BOOTSTRAP)),
    "Agreement with a candidate": [
        Rating("120 items, 15% positive", 120, 0.15, cost=2),
        Rating("400 items, balanced", 400, 0.5, cost=4),
    ],
    "Summary scores": [
        Scoring("25 data sets, 5 models", "datasets", 0.025, models=5, cost=2),
        Scoring("The same, `--adjust bh`", "datasets", 0.025, models=5, flags=("--adjust", "bh"), cost=4),
        Scoring("5×2 cross-validation", "5x2cv", 0.2, cost=2),
        Scoring("5 × 10-fold cross-validation", "repeated-cv", 0.2, cost=2),
    ],
}
