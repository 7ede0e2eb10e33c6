"""A project folder with simulated nights, and the commands that run on it."""

import json
import shutil

import numpy as np
import polars as pl

from command import run

SAMPLES = 400
IDS = [f"s{row:04}" for row in range(SAMPLES)]
TRUTH = np.arange(SAMPLES) % 3


def answers(wrong):
    """Right but for the first `wrong` samples, so that of two models one is wrong wherever the other is."""
    return np.where(np.arange(SAMPLES) < wrong, (TRUTH + 1) % 3, TRUTH)


def day(number):
    return f"2026-03-{number:02}"


class Project:
    def __init__(self, folder, **settings):
        self.folder, self.config, self.store = folder, folder / "nightly.toml", folder / "results" / "demo"
        self.settings = {
            "name": "demo",
            "store": "results",
            "predictions": "runs/{date}/*.parquet",
            "labels": "labels.parquet",
            "baseline": "production",
            "margin": 0.03,
            "metric": "accuracy",
            "resamples": 99,
            "explain": False,
        }
        folder.mkdir(exist_ok=True)
        self.label(TRUTH)
        self.set(**settings)

    def set(self, **settings):
        self.settings |= settings
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items() if value is not None]
        self.config.write_text("".join(lines))

    def label(self, truth):
        pl.DataFrame({"id": IDS, "label": truth}).write_parquet(self.folder / "labels.parquet")

    def add(self, number, **models):
        """Each model is its number of wrong answers, or its table."""
        folder = self.folder / "runs" / day(number)
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in models.items():
            table = pl.DataFrame({"id": IDS, "prediction": answers(table)}) if isinstance(table, int) else table
            table.sample(fraction=1, shuffle=True, seed=number).write_parquet(folder / f"{name}.parquet")
        return self

    def forget_inputs(self):
        shutil.rmtree(self.folder / "runs")

    def nightly(self, number, *flags):
        return run("nightly", self.config, "--date", day(number), "--direct", *flags)

    def backfill(self, first, last, *flags):
        return run("backfill", self.config, "--from", day(first), "--to", day(last), "--direct", *flags)

    def night(self, number):
        return self.store / f"date={day(number)}"

    def table(self, number, name):
        return pl.read_parquet(self.night(number) / f"{name}.parquet")

    def record(self, number):
        return json.loads((self.night(number) / "run.json").read_text())

    def history(self):
        return (self.store / "history.md").read_text().replace("&#64;", "@")

    def contents(self):
        files = (file for file in self.store.rglob("*") if file.is_file())
        return {file.relative_to(self.store).as_posix(): file.read_bytes() for file in files}


def whole_night(store, date):
    """The stored night, once every file of it is checked."""
    night = store.night(date)
    night.check_files()
    return night


def statuses(outcome):
    """What a backfill said of each day of the month."""
    lines = (line.split("  ") for line in outcome.out.splitlines() if line.startswith("2026-03-"))
    return {int(date[-2:]): status.partition("): ")[0].rstrip(")").replace(" (", ": ") for date, status in lines}


class Traffic(Project):
    """Fresh samples each night. `shadow` alone is wrong on `lost` of them, and `production` alone on `won`."""

    def __init__(self, folder, **settings):
        (folder / "labels").mkdir(parents=True, exist_ok=True)
        super().__init__(folder, **{"labels": "labels/{date}.parquet", "margin": 0.02, "accumulate": True} | settings)

    def add(self, number, lost=16, won=16, labelled=SAMPLES, name="shadow", prefix=None):
        rows = np.arange(SAMPLES)
        ids = [f"{prefix or number}-{row}" for row in rows]
        wrong = {name: rows < lost, "production": rows >= SAMPLES - won}
        tables = {
            model: pl.DataFrame({"id": ids, "prediction": (TRUTH + own) % 3, "desk": rows // 2, "part": rows % 2})
            for model, own in wrong.items()
        }
        if labelled:
            labels = pl.DataFrame({"id": ids, "label": TRUTH}).sample(fraction=1, shuffle=True, seed=0).head(labelled)
            labels.write_parquet(self.folder / "labels" / f"{day(number)}.parquet")
        return super().add(number, **tables)

    def cumulative(self):
        return pl.read_parquet(self.store / "cumulative.parquet")
