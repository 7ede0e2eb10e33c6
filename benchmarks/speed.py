"""Whole-process time and peak memory, as ratios to yardsticks that are measured in the same run.

    python benchmarks/speed.py DATA_FOLDER [CASE ...] [--repeats N] [--released PYTHON]

PYTHON is that of an environment with an earlier Discordant, which then takes turns with this one. The data is written
on first use, and takes about 5 GB; Deep's work files take 7 more. `billion` runs only if it is named, and fills up to
90 GB of the disk.
Each figure is the median of the repeats.
"""

import argparse
import compileall
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil

HERE = Path(__file__).resolve().parent
RESAMPLES, PEER_RESAMPLES = 10_000, 500
READ = """
import pathlib, sys, polars
readers = {".parquet": polars.read_parquet, ".csv": polars.read_csv, ".jsonl": polars.read_ndjson}
for file in pathlib.Path(sys.argv[1]).rglob("*.*"):
    if file.is_file():
        readers[file.suffix](file)
"""
API = "import sys, discordant; discordant.compare(*sys.argv[1:3], out=sys.argv[3], work_dir=sys.argv[4])"
ACCURACIES = (
    "import sys, polars; print(*polars.read_parquet(sys.argv[1]).filter(metric='accuracy')['n', 'estimate'].rows())"
)
IMPORTS = "import numpy, polars, scipy.stats, matplotlib.pyplot"


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    printed: str = ""


Row = tuple[str, Cost, str]


def peak_of_all(pid: int, ended: threading.Event) -> int:
    """The most bytes that a process and those it started were seen to hold at once. Shared libraries count once."""
    peak, others = 0, []
    for look in itertools.count():
        if ended.wait(0.1):
            break
        with suppress(psutil.Error):
            first = psutil.Process(pid)
            others = others if look % 10 else first.children(recursive=True)  # which is slow
            held = [process.memory_info() for process in others if process.is_running()]
            peak = max(peak, first.memory_info().rss + sum(each.rss - getattr(each, "shared", 0) for each in held))
    return peak


class Bench:
    def __init__(self, folder: Path, scratch: Path, repeats: int, released: Path | None = None) -> None:
        self.folder, self.repeats, self.released = folder, repeats, released
        self.work, self.out, self.scratch = scratch / "work", scratch / "out", scratch

    def data(self, name: str) -> Path:
        if not (self.folder / name).exists():
            self.python(HERE / "workloads.py", name, self.folder / "draft")
            (self.folder / "draft").rename(self.folder / name)
        return self.folder / name

    def python(self, *arguments: object, program: object = sys.executable) -> Cost:
        # This process imports nothing large, since a child's peak memory starts at its parent's.
        with tempfile.TemporaryFile("w+") as printed:
            environment = os.environ | {"PREFECT_HOME": str(self.scratch / "prefect")}
            environment.pop("PREFECT_API_URL", None)
            started = time.perf_counter()
            command = [str(program), *map(str, arguments)]
            child = subprocess.Popen(command, stdout=printed, stderr=printed, env=environment)
            ended = threading.Event()
            with ThreadPoolExecutor(1) as aside:
                together = aside.submit(peak_of_all, child.pid, ended)
                _, status, usage = os.wait4(child.pid, 0)
                ended.set()
            seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
            printed.seek(0)
            if child.returncode:
                sys.exit(printed.read())
            alone = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            return Cost(seconds, max(alone, together.result()) / 1e9, printed.read())

    def median(self, measure: Callable[[], Cost]) -> Cost:
        costs = [measure() for _ in range(self.repeats)]
        seconds, gigabytes = statistics.median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs)
        return Cost(seconds, gigabytes, costs[-1].printed)

    def discordant(self, *arguments: object, cold: bool = True, program: object = sys.executable) -> Cost:
        if cold:
            shutil.rmtree(self.work, ignore_errors=True)
        shutil.rmtree(self.out, ignore_errors=True)
        return self.python("-m", "discordant", *arguments, "--out", self.out, "--work-dir", self.work, program=program)

    def inputs(self, name: str) -> list[object]:
        return [self.data(name) / "predictions", "--labels", self.data(name) / "labels.parquet"]

    def compare(self, name: str, *options: object) -> list[object]:
        return ["compare", *self.inputs(name), "--direct", *options]

    def against_read(self, arguments: list[object], name: str) -> tuple[Cost, str]:
        """Runs and reads take turns, as a machine's speed drifts. The quickest read counts."""
        reads, earlier = [], []

        def measure() -> Cost:
            reads.extend(self.python("-c", READ, self.data(name)).seconds for _ in range(2))
            if self.released:
                earlier.append(self.discordant(*arguments, program=self.released).seconds)
            return self.discordant(*arguments)

        cost, read = self.median(measure), min(reads)
        ratios = [f"{cost.seconds / read:.1f}× a read of {name} ({read:.2f} s)"]
        if earlier:
            seconds = statistics.median(earlier)
            ratios.append(f"{seconds / cost.seconds:.2f}× as fast as the release ({seconds:.1f} s)")
        return cost, "; ".join(ratios)


def large(bench: Bench) -> Iterator[Row]:
    for options in ([], ["--interval", "bootstrap"]):
        yield " ".join(["large", *options]), *bench.against_read(bench.compare("large", *options), "large")


def tall(bench: Bench) -> Iterator[Row]:
    yield "tall", *bench.against_read(bench.compare("tall"), "tall")


def deep(bench: Bench) -> Iterator[Row]:
    cost, ratio = bench.against_read(bench.compare("deep", "--work-limit-gb", 100), "deep")
    yield "deep", cost, f"{ratio}; {_work_files(bench)}"


def billion(bench: Bench) -> Iterator[Row]:
    """Once. The workload's accuracies are known, so they are printed to be held against it."""
    cost = bench.discordant(*bench.compare("billion", "--work-limit-gb", 100))
    read = bench.python("-c", READ, bench.data("billion")).seconds
    found = bench.python("-c", ACCURACIES, bench.out / "leaderboard.parquet").printed.strip()
    yield (
        "billion",
        cost,
        f"{cost.seconds / read:.1f}× a read ({read:.0f} s); {_work_files(bench)}; samples, accuracy: {found}",
    )


def _work_files(bench: Bench) -> str:
    return f"{sum(file.stat().st_size for file in bench.work.glob('*/*')) / 1e9:.1f} GB of work files"


def dask(bench: Bench) -> Iterator[Row]:
    """A lone worker's threads and Prefect's server take any idle core. On a cluster, it would have none."""
    with patch.dict(os.environ, POLARS_MAX_THREADS="1"):
        on_dask = ["compare", *bench.inputs("deep"), "--dask", "local", "--workers"]
        one, two = (bench.median(partial(bench.discordant, *on_dask, workers)) for workers in (1, 2))
        cores = psutil.Process().cpu_affinity()
        psutil.Process().cpu_affinity(cores[:1])
        try:
            confined = bench.median(partial(bench.discordant, *on_dask, 1))
        finally:
            psutil.Process().cpu_affinity(cores)
    yield "deep on two Dask workers", two, ""
    yield "deep on one", one, f"two are {one.seconds / two.seconds:.2f}× as fast"
    yield "deep on one, with one core", confined, f"two are {confined.seconds / two.seconds:.2f}× as fast"


def wide(bench: Bench) -> Iterator[Row]:
    yield "wide", *bench.against_read(bench.compare("wide"), "large")


def one_more(bench: Bench) -> Iterator[Row]:
    cold = []

    def add() -> Cost:
        cold.append(bench.discordant(*bench.compare("large")).seconds)
        extra = bench.data("large-plus-one") / "predictions"
        return bench.discordant(*bench.compare("large", extra), cold=False)

    cost = bench.median(add)
    yield "large, one model added", cost, f"{cost.seconds / statistics.median(cold):.0%} of the cold time"


def digits(bench: Bench) -> Iterator[Row]:
    imports = bench.median(lambda: bench.python("-c", IMPORTS))
    cost = bench.median(lambda: bench.discordant("compare", *_digits(), "--direct"))
    yield "digits", cost, f"{cost.seconds / imports.seconds:.1f}× the imports ({imports.seconds:.2f} s)"


def one_file(bench: Bench) -> Iterator[Row]:
    for layout in ("long", "wide"):
        yield f"large, as one {layout} file", *bench.against_read(bench.compare(f"large-{layout}"), "large")


def text(bench: Bench) -> Iterator[Row]:
    for name in ("csv", "jsonl"):
        yield name, *bench.against_read(bench.compare(name), name)


def api(bench: Bench) -> Iterator[Row]:
    predictions, _, labels = bench.inputs("large")
    commands = []

    def call() -> Cost:
        commands.append(bench.discordant(*bench.compare("large")).seconds)
        shutil.rmtree(bench.work)
        return bench.python("-c", API, predictions, labels, bench.out, bench.work)

    def row(name: str) -> Row:
        commands.clear()
        cost = bench.median(call)
        return name, cost, f"{cost.seconds / statistics.median(commands):.0%} of the command's time"

    yield row("large, from Python")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            yield row("the same, beside a busy core")
        finally:
            busy.kill()


def agreement(bench: Bench) -> Iterator[Row]:
    yield "agreement", *bench.against_read(["agreement", bench.data("ratings") / "predictions", "--direct"], "large")


def prefect(bench: Bench) -> Iterator[Row]:
    """The start-up is what Prefect adds to the digits example, whose steps cost next to nothing."""
    first = bench.discordant("compare", *_digits())
    yield "digits on Prefect, first ever", first, "creates Prefect's database"
    small, big = (
        [
            bench.median(lambda a=arguments, r=runner: bench.discordant("compare", *a, *r))
            for runner in ([], ["--direct"])
        ]
        for arguments in (_digits(), bench.inputs("large"))
    )
    start_up = small[0].seconds - small[1].seconds
    yield "digits on Prefect", small[0], f"{start_up:.1f} s of start-up"
    yield "large on Prefect", big[0], f"start-up, and {(big[0].seconds - start_up) / big[1].seconds - 1:+.0%}"


def peer(bench: Bench) -> Iterator[Row]:
    theirs = bench.scratch / "peer.parquet"
    cost = bench.python(HERE / "peer.py", bench.data("large"), PEER_RESAMPLES, theirs)
    resampling = float(cost.printed.split()[-1])
    whole = cost.seconds + resampling * (RESAMPLES / PEER_RESAMPLES - 1)
    how = f"extrapolated: {cost.seconds - resampling:.0f} s, and {resampling / PEER_RESAMPLES:.3f} s a resample"
    yield "the peer on large", Cost(whole, cost.gigabytes), how
    for options in ([], ["--interval", "bootstrap"]):
        ours = bench.median(partial(bench.discordant, *bench.compare("large", *options)))
        agrees = bench.python(HERE / "same_answers.py", bench.out / "pairs.parquet", theirs).printed.strip()
        yield " ".join(["large", *options]), ours, f"{whole / ours.seconds:.0f}× faster than the peer; {agrees}"


def ranking(bench: Bench) -> Iterator[Row]:
    data, script = bench.data("probabilities"), HERE / "peer_ranking.py"
    both = bench.compare("probabilities", "--metric", "roc_auc", "--metric", "average_precision")
    ours, ratio = bench.against_read(both, "probabilities")
    yield "ROC AUC and average precision", ours, ratio
    cost = bench.python(script, "bootstrap", data, 2)
    each = float(cost.printed.split()[-1])
    how = f"extrapolated from {each:.1f} s a resample; Discordant is {each * RESAMPLES / ours.seconds:,.0f}× faster"
    yield "SciPy's bootstrap", Cost(each * RESAMPLES, cost.gigabytes), how
    ours = bench.median(partial(bench.discordant, *bench.compare("probabilities", "--metric", "roc_auc")))
    tuned = bench.median(partial(bench.python, script, "delong", data, bench.out / "pairs.parquet"))
    yield "a tuned DeLong", tuned, tuned.printed.strip()
    yield "ROC AUC alone", ours, f"{ours.seconds / tuned.seconds:.1f}× the time of the tuned DeLong"


def _digits() -> list[object]:
    return ["--config", HERE.parent / "examples" / "digits" / "compare.toml"]


CASES = {
    case.__name__: case
    for case in (
        large,
        peer,
        tall,
        deep,
        dask,
        wide,
        ranking,
        one_more,
        digits,
        one_file,
        text,
        api,
        agreement,
        prefect,
        billion,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES)[:-1], help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--released", type=Path)
    options = parser.parse_args()
    # As pip does. Where bytecode isn't written, each timed process would compile all that it imports.
    compileall.compile_dir(sysconfig.get_path("purelib"), quiet=2, workers=0)
    for folder in ("src/discordant", "configs", "flows", "stats", "tasks"):
        compileall.compile_dir(HERE.parent / folder, quiet=1)
    print("| Workload | Seconds | Peak GB | Ratio |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.folder, Path(scratch), options.repeats, options.released)
        for case in options.cases:
            for name, cost, ratio in CASES[case](bench):
                print(f"| {name} | {cost.seconds:,.1f} | {cost.gigabytes:.2f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
