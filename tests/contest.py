"""A small seeded test set with correlated models, as arrays for the oracles and as tables for the product."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import discordant


@dataclass
class Contest:
    truth: np.ndarray
    models: dict[str, np.ndarray]
    columns: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def simulate(cls, accuracies, samples=600, classes=4, seed=0):
        rng = np.random.default_rng(seed)
        truth, hardness = rng.integers(classes, size=samples), rng.random(samples)
        models = {}
        for name, accuracy in accuracies.items():
            right = np.where(rng.random(samples) < 0.6, hardness, rng.random(samples)) < accuracy
            models[name] = np.where(right, truth, (truth + rng.integers(1, classes, samples)) % classes)
        return cls(truth, models)

    @property
    def ids(self):
        return [f"s{row:06}" for row in range(len(self.truth))]

    def right(self, model):
        return self.models[model] == self.truth

    def labels(self):
        return pl.DataFrame({"id": self.ids, "label": self.truth} | self.columns)

    def predictions(self):
        return {name: pl.DataFrame({"id": self.ids, "prediction": own}) for name, own in self.models.items()}

    def compare(self, resamples=499, **settings):
        return discordant.compare(self.predictions(), self.labels(), resamples=resamples, **settings)

    def save(self, folder, seed=0):
        """Writes a shuffled file per model and the labels. Returns them as arguments of the command."""
        (folder / "predictions").mkdir(parents=True, exist_ok=True)
        self.labels().sample(fraction=1, shuffle=True, seed=seed).write_parquet(folder / "labels.parquet")
        for place, (name, table) in enumerate(self.predictions().items(), 1):
            shuffled = table.sample(fraction=1, shuffle=True, seed=seed + place)
            shuffled.write_parquet(folder / "predictions" / f"{name}.parquet")
        return [folder / "predictions", "--labels", folder / "labels.parquet"]


def from_counts(both, only_new, only_old, neither):
    """The models `new` and `old`, with this 2×2 table of right answers."""
    right = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [both, only_new, only_old, neither], axis=1)
    truth = np.arange(right.shape[1]) % 2
    return Contest(truth, dict(zip(("new", "old"), np.where(right, truth, 1 - truth), strict=True)))


def row_of(table, **values):
    return table.filter(**values).row(by_predicate=pl.lit(True), named=True)


def read_tables(folder):
    return {file.stem: pl.read_parquet(file) for file in sorted(folder.glob("*.parquet"))}


def assert_same_tables(first, second):
    assert first and first.keys() == second.keys()
    for name in first:
        assert_frame_equal(first[name], second[name], check_exact=True)
