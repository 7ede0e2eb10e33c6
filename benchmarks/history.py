"""The cost of one night against the length of the history, with a new model's name each night.

python benchmarks/history.py
"""

import datetime as dt
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from discordant.configs.nightly import NightlySettings
from discordant.flows.backfill import run_backfill
from discordant.flows.nightly import run_nightly
from discordant.flows.runner import Runner

FIRST, SAMPLES, TIMED = dt.date(2024, 1, 1), 10_000, 5
QUICK = {"explain": False, "resamples": 19}  # for the nights that only fill the store


def write_night(folder: Path, number: int, truth: np.ndarray) -> dt.date:
    date, rng = FIRST + dt.timedelta(number), np.random.default_rng(number)
    (folder / str(date)).mkdir()
    for model in "production", f"build-{number}":
        answers = np.where(rng.random(SAMPLES) < 0.9, truth, (truth + 1) % 5)
        pl.DataFrame({"id": np.arange(SAMPLES), "prediction": answers}).write_parquet(
            folder / f"{date}/{model}.parquet"
        )
    return date


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, truth = Path(scratch), np.arange(SAMPLES) % 5
        pl.DataFrame({"id": np.arange(SAMPLES), "label": truth}).write_parquet(folder / "labels.parquet")
        settings = NightlySettings(
            name="builds",
            store=f"{folder}/results",
            predictions=[f"{folder}/{{date}}"],
            labels=f"{folder}/labels.parquet",
            baseline="@previous",
            margin=0.01,
            work_dir=f"{folder}/work",
        )
        print("| Night | Seconds, without start-up | Against night 10 |\n|--:|--:|--:|")
        stored, first = 0, None
        for night in 10, 100, 1_000:
            dates = [write_night(folder, number, truth) for number in range(stored, night - 1)]
            run_backfill(settings.model_copy(update=QUICK | {"work_dir": f"{folder}/filling"}), dates, force=False)
            stored, seconds = night - 1 + TIMED, []
            for number in range(night - 1, stored):
                date, start = write_night(folder, number, truth), time.perf_counter()
                run_nightly(settings, date, Runner(2))
                seconds.append(time.perf_counter() - start)
            median = statistics.median(seconds)
            first = first or median
            print(f"| {night:,} | {median:.2f} | {median / first:.2f} |", flush=True)


if __name__ == "__main__":
    main()
