"""Do the stated error rates hold? Known truths, simulated many times through the public API.

    python benchmarks/calibration.py [WORD ...] [--times N] [--by-metric] [--processes N] [--keep FILE] [--write]

WORD picks the settings whose name has it. With --keep, replicates go to a file as they finish, and a later run adds
only those that it lacks; `--times 0` prints what the file has. --write puts the rows into calibration.csv.

A cell is the worst of a setting's metrics, which are accuracy and macro-F1 unless the setting is about others.
docs/calibration.md explains the error rates and the coverages. The other columns are:

    Finds the gap           how often a model that is worse by the margin is told apart from the best; 80% for a plan
    Passes an equal         how often the gate passes an equal model or, where that shouldn't, one clear of the limit
    Passes, with a proviso  how often it passes the worse model, in a sentence that excludes that model's mishap
    Warned                  how often the report had a warning that bears on the metric
    False bias              how often a fair judge is said to favour a position
    Finds a bias            how often one is, whose first answer wins 65% of the time
    Finds the slice         a cross of two among six columns, in 3,000 samples with a text
    Bias, Plain bias        of `estimate_if_picked` and of the plain estimate, in points, on 500 samples
    Falsely better          one side of the false wins, which should be 2.5%

The warning about `--seed` that few resamples bring isn't counted. In settings of two models, one run holds the best, an
equal and a worse model, unadjusted, and each candidate is put to the gate alone. A warning about either pair then
counts for both.

"Labels" are precision, recall, specificity and F1. "Probabilities" are AUC, average precision, recall at 5% false
positives, log loss and Brier. "Five classes" are macro AUC and top-2 accuracy. Uneven weights are log-normal, and
leave 37% of the samples' worth; where a few dominate, about 5%.
"""

import os

os.environ |= {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # before they load; a process per core instead

import argparse
import csv
import json
import multiprocessing
import time
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import stats

from calibration_settings import TABLES

SETTINGS = {setting.name: setting for table in TABLES.values() for setting in table}
ERRORS = {"False wins": 0.05, "Falsely better": 0.025, "Wrong passes": 0.05, "False bias": 0.05, "False findings": 0.05}
COVERAGES = (
    "Model's interval",
    "Kappa's interval",
    "Pair's interval",
    "All pairs at once",
    "Rank ranges",
    "Keeps the best",
    "Picked model's interval",
)
POWERS = (
    "Passes, with a proviso",
    "Finds the gap",
    "Passes an equal",
    "Finds a bias",
    "Finds the slice",
    "Plain interval",
)
BIASES = ("Plain bias", "Bias")  # in points
UNLIKELY = 0.002  # a cell is bold if a rate that holds would miss so often with less than this chance
RESULTS = Path(__file__).with_suffix(".csv")


def simulate(job: tuple[str, int]) -> dict:
    name, replicate = job
    started = time.process_time()
    rng = np.random.default_rng([zlib.crc32(name.encode()), replicate])  # so that adding a setting changes no other
    outcomes = SETTINGS[name].simulate(rng)
    return {"setting": name, "replicate": replicate, "outcomes": outcomes, "seconds": time.process_time() - started}


def worst(rate: str, by_metric: list[np.ndarray]) -> str:
    """The worst of some metrics' rates, from their values in each replicate."""
    value = (max if rate in ERRORS else min)(values.mean() for values in by_metric)
    if rate in BIASES:
        return f"{100 * value:+.1f}"
    if rate in POWERS:
        return f"{value:.0%}"
    misses = [(round(np.sum(values if rate in ERRORS else 1 - values)), len(values)) for values in by_metric]
    chance = min(stats.binom.sf(count - 1, runs, ERRORS.get(rate, 0.05)) for count, runs in misses)
    return f"**{value:.1%}**" if chance < UNLIKELY else f"{value:.1%}"


def cell(rate: str, by_metric: list[np.ndarray]) -> str:
    """Each array has a row for each replicate: its value, and whether it warned."""
    if not by_metric:
        return ""
    return worst(rate, [own[:, 0] for own in by_metric])


def table(settings: list, done: list[dict], by_metric: bool) -> str:
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))  # by row, rate and metric
    for setting in settings:
        for replicate in (each for each in done if each["setting"] == setting.name):
            for metric, rate, value, warned in replicate["outcomes"]:
                found[f"{setting.name}: {metric}" if by_metric else setting.name][rate][metric].append((value, warned))
    rates = [rate for rate in (*ERRORS, *COVERAGES, *POWERS, *BIASES) if any(rate in own for own in found.values())]
    lines = [f"| Setting | {' | '.join(rates)} | Warned | Runs |", f"|---|{'--:|' * (len(rates) + 2)}"]
    for name, own in found.items():
        arrays = {rate: [np.array(values, float) for values in own[rate].values()] for rate in rates}
        cells = [cell(rate, arrays[rate]) for rate in rates]
        warned = max((own[:, 1] for by_metric in arrays.values() for own in by_metric), key=np.mean)
        lines.append(f"| {name} | {' | '.join(cells)} | {warned.mean():.0%} | {len(warned):,} |")
    return "\n".join(lines) if found else ""


def write_results(tables: dict[str, str]) -> None:
    """Put the printed tables' rows in place of those that the file has for the same settings."""
    rows = {row["Setting"]: row for row in csv.DictReader(RESULTS.read_text(encoding="utf-8").splitlines())}
    for topic, text in tables.items():
        header, _, *lines = ([cell.strip() for cell in line.strip("|").split("|")] for line in text.splitlines())
        for cells in (dict(zip(header, line, strict=True)) for line in lines):
            misses = "; ".join(rate for rate, cell in cells.items() if cell.startswith("**"))
            plain = {rate: cell.strip("*") for rate, cell in cells.items()} | {"Runs": cells["Runs"].replace(",", "")}
            rows[cells["Setting"]] = plain | {"Topic": topic, "Misses": misses}
    with RESULTS.open("w", encoding="utf-8", newline="") as file:
        columns = ["Topic", "Setting", "Runs", "Misses", "Warned", *ERRORS, *COVERAGES, *POWERS, *BIASES]
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--times", type=int, default=600)
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--by-metric", action="store_true")
    shown.add_argument("--write", action="store_true")
    parser.add_argument("--processes", type=int)
    parser.add_argument("--keep", type=Path, default=Path(os.devnull))
    options = parser.parse_args()
    chosen = [name for name in SETTINGS if any(word in name for word in options.words)]
    with options.keep.open("a+", encoding="utf-8") as kept:
        kept.seek(0)
        done = [each for each in map(json.loads, kept) if each["setting"] in chosen]
        have = {(each["setting"], each["replicate"]) for each in done}
        # All settings advance together, so a study that is cut short still covers them all.
        jobs = [(name, each) for each in range(options.times) for name in chosen if each % SETTINGS[name].cost == 0]
        if jobs := [job for job in jobs if job not in have]:
            with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
                for replicate in pool.imap(simulate, jobs):
                    done.append(replicate)
                    print(json.dumps(replicate), file=kept, flush=True)
    tables = {title: text for title, settings in TABLES.items() if (text := table(settings, done, options.by_metric))}
    for title, text in tables.items():
        print(f"### {title}\n\n{text}\n")
    if options.write:
        write_results(tables)
    print(f"{len(done):,} replicates took {sum(each['seconds'] for each in done) / 60:.1f} minutes of processor time.")


if __name__ == "__main__":
    main()
