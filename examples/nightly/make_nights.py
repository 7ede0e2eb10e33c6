"""Writes March 2026 as a month of nightly retraining, on the digits data that comes with scikit-learn.

Each night `candidate` is trained again, on a little more data. From 18 March a fault in its training job labels
every 9 as a 4. `neighbours` joins on 10 March, and on 7 March nothing ran. `production` stays as it is.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the UCI repository.
"""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

OUTAGE, NEWCOMER, FAULT = 7, 10, 18


def main() -> None:
    runs = Path(__file__).parent / "runs"
    pixels, digits = load_digits(return_X_y=True)
    train, test = train_test_split(np.arange(len(digits)), test_size=1000, stratify=digits, random_state=0)
    pixels, ids = pixels / 16, [f"d{number:04}" for number in test]
    runs.mkdir(exist_ok=True)
    pl.DataFrame({"id": ids, "label": digits[test]}).write_parquet(runs / "labels.parquet")

    production = LogisticRegression(C=3, max_iter=1000).fit(pixels[train[:500]], digits[train[:500]])
    for day in range(1, 32):
        if day == OUTAGE:
            continue
        rows = np.random.default_rng(day).choice(train, 500 + 8 * day, replace=False)
        labels = np.where((digits[rows] == 9) & (day >= FAULT), 4, digits[rows])
        models = {"production": production, "candidate": SVC(C=3).fit(pixels[rows], labels)}
        if day >= NEWCOMER:
            models["neighbours"] = KNeighborsClassifier(3).fit(pixels[rows], digits[rows])
        folder = runs / str(dt.date(2026, 3, day))
        folder.mkdir(exist_ok=True)
        for name, model in models.items():
            table = pl.DataFrame({"id": ids, "prediction": model.predict(pixels[test])})
            table.write_parquet(folder / f"{name}.parquet")


if __name__ == "__main__":
    main()
