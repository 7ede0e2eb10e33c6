"""A backfill's first run against its unchanged rerun, and its peak memory against the number of nights.

python benchmarks/backfill.py
"""

import datetime as dt
import tempfile
from pathlib import Path

from speed import HERE, Bench

FIRST = dt.date(2026, 1, 1)
SETTINGS = """
name = "{name}"
predictions = "{data}/{{date}}/*.parquet"
labels = "{data}/labels.parquet"
baseline = "model-000"
margin = 0.01
store = "results"
work_dir = "{name}-work"
"""


def main() -> None:
    print("| Backfill | Seconds | Peak GB | Ratio |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        bench, data = Bench(scratch, scratch, repeats=1), scratch / "nights"
        bench.python(HERE / "workloads.py", "nights", data)
        for nights, runner in ((25, "--direct"), (100, "--direct"), (100, "")):
            name, title = f"n{nights}{runner}", f"{nights} nights, {'direct' if runner else 'on Prefect'}"
            config = scratch / f"{name}.toml"
            config.write_text(SETTINGS.format(name=name, data=data))
            dates = ["--from", FIRST, "--to", FIRST + dt.timedelta(nights - 1)]
            first, again = (
                bench.python("-m", "discordant", "backfill", config, *dates, *runner.split()) for _ in range(2)
            )
            assert f"{nights} stored" in first.printed and f"{nights} unchanged" in again.printed
            print(f"| {title} | {first.seconds:.1f} | {first.gigabytes:.2f} | |")
            share = f"{again.seconds / first.seconds:.1%} of the first run"
            print(f"| The same, unchanged | {again.seconds:.1f} | {again.gigabytes:.2f} | {share} |", flush=True)


if __name__ == "__main__":
    main()
