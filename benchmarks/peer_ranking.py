"""The peers for ROC AUC and average precision: SciPy's bootstrap over scikit-learn's functions, and a fast DeLong.

    python benchmarks/peer_ranking.py bootstrap FOLDER RESAMPLES
    python benchmarks/peer_ranking.py delong FOLDER PAIRS

The first prints the seconds of one resample, so that more can be extrapolated. The second checks its p-values against
those in Discordant's table of pairs.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl


def load(folder: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    labels = pl.read_parquet(folder / "labels.parquet")
    scores = {
        file.stem: labels.join(pl.read_parquet(file), on="id", maintain_order="left")["probability"].to_numpy()
        for file in sorted((folder / "predictions").glob("*.parquet"))
    }
    return labels["label"].to_numpy() == 1, scores


def bootstrap(folder: Path, resamples: str) -> None:
    # Imported here, so that the other peer doesn't pay for them.
    from scipy import stats
    from sklearn.metrics import average_precision_score, roc_auc_score

    truth, scores = load(folder)
    first, second = np.triu_indices(len(scores), 1)
    seconds = []

    def differences(rows: np.ndarray) -> np.ndarray:
        started = time.perf_counter()
        drawn = [(truth[rows], own[rows]) for own in scores.values()]
        values = np.array([[metric(*own) for own in drawn] for metric in (roc_auc_score, average_precision_score)])
        seconds.append(time.perf_counter() - started)
        return (values[:, first] - values[:, second]).ravel()

    stats.bootstrap((np.arange(len(truth)),), differences, n_resamples=int(resamples), method="percentile", rng=0)
    print(min(seconds))


def placements(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the mid-ranks of one sort, as in Sun and Xu's fast DeLong."""
    order = np.argsort(scores)
    ordered, positive = scores[order], truth[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    sizes = np.diff(starts, append=len(scores))
    positives = np.add.reduceat(positive, starts, dtype=np.int64)
    below = [np.repeat((np.cumsum(own) - own / 2) / own.sum(), sizes) for own in (sizes - positives, positives)]
    values = np.empty(len(scores))
    values[order] = np.where(positive, below[0], 1 - below[1])
    return values[truth], values[~truth]


def delong(folder: Path, pairs: str) -> None:
    from scipy.special import ndtr

    truth, scores = load(folder)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        of_positives, of_negatives = zip(*threads.map(partial(placements, truth), scores.values()), strict=True)
    auc = np.mean(of_positives, axis=1)
    covariance = np.cov(of_positives) / truth.sum() + np.cov(of_negatives) / (~truth).sum()

    ours = pl.read_parquet(pairs).filter(metric="roc_auc")
    a, b = ([list(scores).index(name) for name in ours[side]] for side in ("model_a", "model_b"))
    z = (auc[a] - auc[b]) / np.sqrt(covariance[a, a] + covariance[b, b] - 2 * covariance[a, b])
    np.testing.assert_allclose(ours["difference"], auc[a] - auc[b], atol=1e-12)
    print(f"p-values within {np.abs(ours['pvalue'].to_numpy() - 2 * ndtr(-np.abs(z))).max():.3f}")


if __name__ == "__main__":
    {"bootstrap": bootstrap, "delong": delong}[sys.argv[1]](Path(sys.argv[2]), sys.argv[3])
