"""Writes the out-of-fold predictions of eight classifiers on the digits data that comes with scikit-learn.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the UCI repository.
"""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

MODELS = {
    "svm": SVC(C=10),
    "knn": KNeighborsClassifier(3),
    "forest": RandomForestClassifier(200, random_state=0),
    "mlp": MLPClassifier((64,), max_iter=1000, random_state=0),
    "logistic": LogisticRegression(max_iter=1000),
    "lda": LinearDiscriminantAnalysis(),
    "tree": DecisionTreeClassifier(random_state=0),
    "naive_bayes": GaussianNB(),
}


def main() -> None:
    here = Path(__file__).parent
    pixels, digits = load_digits(return_X_y=True)
    ids = [f"d{number:04}" for number in range(len(digits))]
    pl.DataFrame({"id": ids, "label": digits, "ink": pixels.sum(axis=1).astype(int)}).write_csv(here / "labels.csv")
    (here / "predictions").mkdir(exist_ok=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for seed, (name, model) in enumerate(MODELS.items()):
        table = pl.DataFrame({"id": ids, "prediction": cross_val_predict(model, pixels / 16, digits, cv=folds)})
        # Each file has its own row order, as the files of separate jobs do.
        table[np.random.default_rng(seed).permutation(len(ids))].write_csv(here / "predictions" / f"{name}.csv")


if __name__ == "__main__":
    main()
