"""Checks Discordant's pairs against the peer's, and fails if they differ.

python benchmarks/same_answers.py OURS PEERS
"""

import sys

import numpy as np
import polars as pl

ours, theirs = map(pl.read_parquet, sys.argv[1:])
both = ours.join(theirs, on=["metric", "model_a", "model_b"], suffix="_peer")
np.testing.assert_array_equal([len(both), len(ours)], len(theirs))
np.testing.assert_allclose(both["difference"], both["difference_peer"], atol=1e-12)

tested = both.filter(metric="accuracy")
np.testing.assert_allclose(tested["pvalue_adjusted"], tested["pvalue_adjusted_peer"], rtol=1e-6, atol=1e-280)

# With few resamples, each of the peer's standard errors is itself several per cent off, so only their mean is sharp.
widths = ((both["ci_high"] - both["ci_low"]) / (2 * 1.96 * both["standard_error_peer"])).to_numpy()
np.testing.assert_allclose(widths, 1, atol=0.3)
np.testing.assert_allclose(widths.mean(), 1, atol=0.03)
print(f"same differences and p-values, intervals {widths.mean():.3f}× as wide")
