"""Writes the cross-validation scores of four classifiers on data that comes with scikit-learn.

The iris, wine, breast cancer and digits data are from the UCI repository; each one's `DESCR` names its authors.
Four data sets are too few for a test on ranks, so the digits are cut into five tasks that share no image.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

MODELS = {
    "svm": SVC(C=10),
    "logistic": LogisticRegression(C=10, max_iter=2000),
    "tree": DecisionTreeClassifier(random_state=0),
    "naive_bayes": GaussianNB(),
}


def cross_validation(features: np.ndarray, truth: np.ndarray, repeats: int, folds: int) -> pl.DataFrame:
    splits = RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=0)  # the same for every model
    rows = []
    for name, model in MODELS.items():
        scores = cross_validate(make_pipeline(MinMaxScaler(), model), features, truth, cv=splits)["test_score"]
        rows += [(name, split // folds + 1, split % folds + 1, score) for split, score in enumerate(scores)]
    return pl.DataFrame(rows, ["model", "repeat", "fold", "score"], orient="row")


def tasks() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name in ("iris", "wine", "breast_cancer"):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    pixels, digits = datasets.load_digits(return_X_y=True)
    for pair in ((0, 6), (1, 8), (2, 3), (4, 7), (5, 9)):
        chosen = np.isin(digits, pair)
        yield f"digits_{pair[0]}_or_{pair[1]}", pixels[chosen], digits[chosen]


def main() -> None:
    here = Path(__file__).parent
    cross_validation(*datasets.load_digits(return_X_y=True), 5, 2).write_csv(here / "5x2cv.csv", float_precision=6)
    cancer = cross_validation(*datasets.load_breast_cancer(return_X_y=True), 3, 10)
    cancer.write_csv(here / "repeated-cv.csv", float_precision=6)
    means = [
        cross_validation(features, truth, 2, 5)
        .group_by("model", maintain_order=True)
        .agg(dataset=pl.lit(name), score=pl.mean("score"))
        for name, features, truth in tasks()
    ]
    pl.concat(means).write_csv(here / "datasets.csv", float_precision=6)


if __name__ == "__main__":
    main()
