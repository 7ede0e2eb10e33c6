"""The fastest script that an expert would write with the usual libraries: the peer of the speed benchmark.

    python benchmarks/peer.py FOLDER RESAMPLES OUT

It writes its pairs to OUT, and prints the seconds that its bootstrap took, so that more resamples can be extrapolated.
"""

import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import bootstrap
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests


def main(folder: Path, resamples: int, out: Path) -> None:
    files = sorted((folder / "predictions").glob("*.parquet"))
    labels = pl.read_parquet(folder / "labels.parquet")
    truth, classes = labels["label"].to_numpy(), labels["label"].n_unique()
    joined = (labels.join(pl.read_parquet(file), on="id", how="left", maintain_order="left") for file in files)
    cells = [(truth * classes + table["prediction"].to_numpy()).astype(np.uint8) for table in joined]
    right = [own // classes == own % classes for own in cells]

    pairs, pvalues = list(combinations(range(len(files)), 2)), []
    totals = [np.count_nonzero(own) for own in right]
    for a, b in pairs:
        both = np.count_nonzero(right[a] & right[b])
        table = [[both, totals[a] - both], [totals[b] - both, len(truth) - totals[a] - totals[b] + both]]
        pvalues.append(mcnemar(table, exact=True).pvalue)
    first, second = np.transpose(pairs)

    def differences(rows: np.ndarray) -> np.ndarray:
        tables = np.stack([np.bincount(own[rows], minlength=classes**2) for own in cells]).reshape(-1, classes, classes)
        hits = np.einsum("mkk->mk", tables)
        metrics = np.stack([hits.sum(1) / len(rows), (2 * hits / (tables.sum(1) + tables.sum(2))).mean(1)])
        return (metrics[:, first] - metrics[:, second]).ravel()

    everyone, started = np.arange(len(truth)), time.perf_counter()
    drawn = bootstrap((everyone,), differences, n_resamples=resamples, batch=10, method="percentile", rng=0)
    print(time.perf_counter() - started)
    pl.DataFrame(
        {
            "metric": np.repeat(["accuracy", "macro_f1"], len(pairs)),
            "model_a": [files[a].stem for a in first] * 2,
            "model_b": [files[b].stem for b in second] * 2,
            "difference": differences(everyone),
            "standard_error": drawn.standard_error,
            "pvalue_adjusted": [*multipletests(pvalues, method="holm")[1], *[None] * len(pairs)],
        }
    ).write_parquet(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
