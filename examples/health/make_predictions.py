"""Writes two models' out-of-fold probabilities that a person rates their own health as poor.

The data is from the RAND Health Insurance Experiment. It is in the public domain, and comes with statsmodels.
"""

from pathlib import Path

import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.datasets import randhie

PLAN = ["lncoins", "idp", "lpi", "fmde"]
PERSON = ["physlm", "disea", "hlthg", "hlthf", "hlthp"]
FEATURES = {
    "production": [*PLAN, "mdvis", "physlm", "disea"],
    "candidate": [*PLAN, "mdvis", "disea"],  # has lost whether the person has a physical limitation
}


def main() -> None:
    here = Path(__file__).parent
    years = pl.from_pandas(randhie.load_pandas().data)
    # A person has a row for each year, one after the other, and no id. Keep the first of each run.
    people = years.filter(pl.struct(PLAN + PERSON).rle_id().is_first_distinct())
    ids, poor = [f"p{number:04}" for number in range(people.height)], people["hlthp"].to_numpy()
    pl.DataFrame({"id": ids, "label": poor}).write_csv(here / "labels.csv")
    (here / "predictions").mkdir(exist_ok=True)
    model, folds = (
        make_pipeline(StandardScaler(), LogisticRegression()),
        StratifiedKFold(5, shuffle=True, random_state=0),
    )
    for name, features in FEATURES.items():
        chances = cross_val_predict(model, people[features].to_numpy(), poor, cv=folds, method="predict_proba")
        table = pl.DataFrame({"id": ids, "probability": chances[:, 1]})
        table.write_csv(here / "predictions" / f"{name}.csv", float_precision=5)


if __name__ == "__main__":
    main()
