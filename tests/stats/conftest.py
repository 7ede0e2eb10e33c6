import warnings

import numpy as np
import pytest

from discordant.stats.evidence import MetricStats
from discordant.stats.metrics import score_metric
from discordant.stats.sums import Outcomes


@pytest.fixture(autouse=True)
def no_runtime_warnings():
    """Also those that NumPy reports from its own modules, such as the mean of nothing."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def evidence_of():
    """Builds the evidence naively from models × samples: scores, or predictions if `truth` is given."""

    def build(values, cluster=None, metric=None, truth=None, higher_is_better=True, **fields):
        values = np.asarray(values)
        group = np.arange(values.shape[1]) if cluster is None else np.asarray(cluster)
        sizes = np.bincount(group).astype(float)
        scores = (values if truth is None else values == truth).astype(float)
        if truth is None:
            binary = bool(np.isin(values, (0, 1)).all())
            metric = score_metric("score", higher_is_better, binary, within_unit_range=False)
            outcomes = [Outcomes(group, sizes, scores={"score": row}) for row in scores]
            centred = scores - scores.mean(axis=1, keepdims=True)
            if binary:
                fields["both_one"] = (scores @ scores.T).astype(int)
            else:
                fields["distances"] = ((centred[:, None] - centred) ** 2).sum(axis=2)
                fields["spreads"] = (centred**2).sum(axis=1)
        else:
            outcomes = [Outcomes(group, sizes, truth.max() + 1, truth, row) for row in values]
        measured = [metric.measure(each) for each in outcomes]
        return MetricStats(
            metric,
            samples=len(group),
            units=len(sizes),
            estimates=np.array([each.estimate for each in measured]),
            influence=np.array([each.influence for each in measured]),
            shares=sizes / sizes.sum(),
            tallies=np.array([np.bincount(group, row) for row in scores]),
            sizes=sizes,
            clustered=cluster is not None,
            **fields,
        )

    return build


@pytest.fixture
def two_models():
    """Two rows of right and wrong with the counts both, only A, only B and neither."""
    return lambda *counts: np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], counts, axis=1)
