"""The second stored fixture: pools, late labels, probabilities, weights, a suite and a judge.

`python tests/compat/pools.py FOLDER`, run with commit 1fbe9e9 installed, wrote it. A recorded folder never changes.
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from discordant.cli import main

SAMPLES = 120
GATE = {"baseline": "old", "margin": 0.2}
SERIES = {
    "pool": {
        "labels": "inputs/pool/labels/{date}.csv",
        "metric": ["roc_auc", "accuracy", "log_loss"],
        "threshold": 0.5,
        "weight": "amount",
        "accumulate": True,
        "revisit_days": 2,
        "min_label_coverage": 0.9,
    }
    | GATE,
    "suite": {"benchmark": "benchmark", "baseline": "old@2026-03-01", "margin": 0.2},
    "judge": {"score_column": "judge", "gold_column": "gold", "accumulate": True} | GATE,
}
NIGHTS = {"pool": 4, "suite": 2, "judge": 2}  # the pool's last one waits for its labels


def day(number):
    return f"2026-03-{number:02}"


def save(name, table):
    Path("inputs", name).parent.mkdir(parents=True, exist_ok=True)
    table.write_csv(Path("inputs", name))


def write_night(series, number):
    """Its numbers follow from the series and the night alone, so a test can add later nights."""
    rng, rows = np.random.default_rng([len(series), number]), np.arange(SAMPLES)
    ids, truth = [f"{number}-{row}" for row in rows], rows % 2
    if series == "pool":
        labels = pl.DataFrame({"id": ids, "label": truth, "amount": rng.integers(1, 4, SAMPLES)})
        save(f"pool/labels/{day(number)}.csv", labels.head({3: 114, 4: 30}.get(number, SAMPLES)))
    shared = rng.normal(0, 0.15, SAMPLES)
    for model in ("new", "old"):
        if series == "pool":
            chance = np.clip(0.25 + 0.5 * truth + shared + rng.normal(0, 0.05, SAMPLES), 0.01, 0.99).round(2)
            table = pl.DataFrame({"id": ids, "probability": chance})
        elif series == "suite":
            benchmark = np.where(rows < 40, "sums", "words")
            table = pl.DataFrame({"benchmark": benchmark, "id": rows, "score": 1 * (rng.random(SAMPLES) < 0.8)})
        else:
            right = shared + rng.normal(0, 0.05, SAMPLES) < 0.1
            gold = pl.Series(np.where(rows % 3, np.nan, right), nan_to_null=True)
            table = pl.DataFrame({"id": ids, "judge": 1 * (right ^ (rng.random(SAMPLES) < 0.1)), "gold": gold})
        save(f"{series}/{day(number)}/{model}.csv", table)


def record(folder):
    folder.mkdir()
    with chdir(folder), tempfile.TemporaryDirectory() as scratch:
        os.environ["DISCORDANT_WORK_DIR"] = scratch
        for name, specific in SERIES.items():
            settings = {"name": name, "store": "store", "predictions": f"inputs/{name}/{{date}}", "resamples": 99}
            settings |= specific | {"explain": False}
            lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
            Path(f"{name}.toml").write_text("".join(lines), encoding="utf-8")
            for number in range(1, NIGHTS[name] + 1):
                write_night(name, number)
            assert main(["backfill", f"{name}.toml", "--from", day(1), "--to", day(NIGHTS[name]), "--direct"]) == 0


if __name__ == "__main__":
    record(Path(sys.argv[1]))
