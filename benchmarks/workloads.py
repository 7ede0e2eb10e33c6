"""The benchmarks' data: correlated models, string ids, and every file in an order of its own.

python benchmarks/workloads.py NAME FOLDER
"""

import datetime as dt
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Workload:
    models: int
    samples: int
    classes: int
    layout: str = "files"
    suffix: str = "parquet"  # of the models' files
    positives: float | None = None  # their share, if the models give probabilities


PART_ROWS = 2_500_000
STRIDES = (618_033_989, 414_213_563, 732_050_807)  # without a factor below 20, so that each reaches every id
DISK_PER_SAMPLE = 82  # bytes, of three tables and their work files
WRITERS = {"parquet": pl.DataFrame.write_parquet, "csv": pl.DataFrame.write_csv, "jsonl": pl.DataFrame.write_ndjson}
WORKLOADS = {
    "large": Workload(50, 1_000_000, 10),
    "large-plus-one": Workload(51, 1_000_000, 10, "last"),
    "large-long": Workload(50, 1_000_000, 10, "long"),
    "large-wide": Workload(50, 1_000_000, 10, "wide"),
    "tall": Workload(20, 10_000_000, 10),
    "deep": Workload(3, 100_000_000, 10, "parts"),
    "billion": Workload(2, 1_000_000_000, 10, "streamed"),
    "wide": Workload(300, 50_000, 1_000),
    "csv": Workload(10, 1_000_000, 10, suffix="csv"),
    "jsonl": Workload(10, 1_000_000, 10, suffix="jsonl"),
    "probabilities": Workload(20, 1_000_000, 2, positives=0.02),
    "ratings": Workload(5, 1_000_000, 10, "raters"),
    "nights": Workload(1_000, 20_000, 10, "nights"),  # ten to a night
}


def simulate(workload: Workload) -> Iterator[tuple[str, pl.DataFrame]]:
    """The labels, then each model's predictions. Ids are still numbers. A model is the same among any others."""
    rng, samples, classes = np.random.default_rng(0), workload.samples, workload.classes
    ids = pl.Series("id", rng.permutation(samples))
    if workload.positives:
        yield from probabilities(workload, ids, rng)
        return
    truth, hardness = rng.integers(classes, size=samples), rng.random(samples)
    yield "labels", pl.DataFrame({"id": ids, "label": truth})
    for number in range(workload.models):
        right = np.where(rng.random(samples) < 0.7, hardness, rng.random(samples)) < rng.uniform(0.80, 0.82)
        guesses = (truth + rng.integers(1, classes, samples)) % classes
        yield f"model-{number:03}", pl.DataFrame({"id": ids, "prediction": np.where(right, truth, guesses)})


def probabilities(workload: Workload, ids: pl.Series, rng: np.random.Generator) -> Iterator[tuple[str, pl.DataFrame]]:
    truth, hardness = rng.random(len(ids)) < workload.positives, rng.normal(size=len(ids))
    yield "labels", pl.DataFrame({"id": ids, "label": truth.astype(int)})
    for number in range(workload.models):
        logits = rng.uniform(1.9, 2.1) * truth + hardness + rng.normal(0, 0.6, len(ids)) - 5
        yield f"model-{number:03}", pl.DataFrame({"id": ids, "probability": 1 / (1 + np.exp(-logits))})


def shuffled(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    return table.sample(fraction=1, shuffle=True, seed=seed)


def with_text_ids(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(id="sample-" + pl.col("id").cast(pl.String).str.zfill(9))


def write_parts(workload: Workload, folder: Path) -> None:
    for seed, (name, table) in enumerate(simulate(workload)):
        own = folder / "labels.parquet" if name == "labels" else folder / "predictions" / name
        own.mkdir(parents=True)
        for number, part in enumerate(shuffled(table, seed).iter_slices(PART_ROWS)):
            with_text_ids(part).write_parquet(own / f"part-{number:05}.parquet")


def uniform(ids: np.ndarray, stream: int) -> np.ndarray:
    """A number from 0 to 1 that depends on the id alone, so that no table need be held whole."""
    return pl.Series(ids).hash(stream).to_numpy() / 2.0**64


def write_streamed(workload: Workload, folder: Path) -> None:
    """As many of the samples as the disk has room to compare, in steps of 50 million."""
    folder.mkdir(parents=True)
    samples = min(workload.samples, shutil.disk_usage(folder).free // DISK_PER_SAMPLE // 50_000_000 * 50_000_000)
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(write_strided, replace(workload, samples=samples), folder), range(workload.models + 1)))


def write_strided(workload: Workload, folder: Path, number: int) -> None:
    """The labels, or a model. Each walks through the ids in strides of its own, and shuffles each part."""
    samples, classes, rng = workload.samples, workload.classes, np.random.default_rng(number)
    own = folder / "predictions" / f"model-{number:03}" if number else folder / "labels.parquet"
    own.mkdir(parents=True)
    for part, start in enumerate(range(0, samples, PART_ROWS)):
        ids = (start + rng.permutation(PART_ROWS)) * STRIDES[number] % samples
        answer = (uniform(ids, 0) * classes).astype(np.int64) % classes
        if number:  # right on 80.5%, 81% and so on
            luck = np.where(rng.random(len(ids)) < 0.7, uniform(ids, 1), rng.random(len(ids)))
            answer = (answer + (luck > 0.8 + number / 200) * rng.integers(1, classes, len(ids))) % classes
        table = pl.DataFrame({"id": ids, "prediction" if number else "label": answer})
        with_text_ids(table).write_parquet(own / f"part-{part:05}.parquet")


def write(workload: Workload, folder: Path) -> None:
    if workload.layout == "streamed":
        write_streamed(workload, folder)
        return
    if workload.layout == "parts":
        write_parts(workload, folder)
        return
    predictions = folder / "predictions"
    predictions.mkdir(parents=True, exist_ok=True)
    tables = ((name, with_text_ids(table)) for name, table in simulate(workload))
    if workload.layout == "raters":
        next(tables)
    else:
        next(tables)[1].write_parquet(folder / "labels.parquet")
    if workload.layout == "wide":
        models = dict(tables)
        table = models["model-000"].select("id", **{name: own["prediction"] for name, own in models.items()})
        shuffled(table, 0).write_parquet(predictions / "all.parquet")
    elif workload.layout == "long":
        parts = [shuffled(own, seed).with_columns(model=pl.lit(name)) for seed, (name, own) in enumerate(tables)]
        pl.concat(parts, rechunk=False).write_parquet(predictions / "all.parquet")
    elif workload.layout == "nights":
        for seed, (_, own) in enumerate(tables):
            night = folder / str(dt.date(2026, 1, 1) + dt.timedelta(seed // 10))
            night.mkdir(exist_ok=True)
            shuffled(own, seed).write_parquet(night / f"model-{seed % 10:03}.parquet")
    else:
        for seed, (name, own) in enumerate(tables):
            if workload.layout != "last" or seed == workload.models - 1:
                table = own.rename({"prediction": "label"}) if workload.layout == "raters" else own
                WRITERS[workload.suffix](shuffled(table, seed), predictions / f"{name}.{workload.suffix}")


if __name__ == "__main__":
    write(WORKLOADS[sys.argv[1]], Path(sys.argv[2]))
