"""Writes November 2026 as a month of live traffic, as it stands on its last night. Labels come three days late.

The requests are simulated; the models are trained on earlier ones. `production` is a forest of 200 trees, and `shadow`
one of 40, which would be five times as quick. It may replace production if it is less than one point worse.
"""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

DAYS, PER_DAY, TRAINING, LABEL_DELAY = 30, 800, 4_000, 3
CANCELLED = 11
TOPICS = np.array(["billing", "delivery", "returns"])


def main() -> None:
    traffic = Path(__file__).parent / "traffic"
    features, topic = make_classification(
        TRAINING + DAYS * PER_DAY, n_informative=8, n_classes=len(TOPICS), class_sep=1.3, random_state=0
    )
    truth = TOPICS[topic]
    models = {
        name: RandomForestClassifier(trees, random_state=trees).fit(features[:TRAINING], truth[:TRAINING])
        for name, trees in (("production", 200), ("shadow", 40))
    }
    answers = {name: model.predict(features) for name, model in models.items()}
    (traffic / "labels").mkdir(parents=True, exist_ok=True)
    for day in range(1, DAYS + 1):
        if day == CANCELLED:
            continue
        date, rows = dt.date(2026, 11, day), TRAINING + (day - 1) * PER_DAY + np.arange(PER_DAY)
        ids = [f"request-{row}" for row in rows]
        folder = traffic / "predictions" / str(date)
        folder.mkdir(parents=True, exist_ok=True)
        for name in models:
            pl.DataFrame({"id": ids, "prediction": answers[name][rows]}).write_parquet(folder / f"{name}.parquet")
        labels = pl.DataFrame({"id": ids, "label": truth[rows]})
        if DAYS - day >= LABEL_DELAY:
            labels.write_parquet(traffic / "labels" / f"{date}.parquet")
        elif DAYS - day == LABEL_DELAY - 1:  # a few are early
            labels.head(PER_DAY // 5).write_parquet(traffic / "labels" / f"{date}.parquet")


if __name__ == "__main__":
    main()
