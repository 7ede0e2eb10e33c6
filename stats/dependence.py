"""Do values go together within groups? The F test of a one-way analysis of variance, as in `scipy.stats.f_oneway`.

It also estimates the design effect: the cluster-robust variance of the mean, over that of independent values.
"""

import numpy as np

from discordant.stats.arrays import Floats, Ints, floats
from discordant.stats.tails import fisher


def group_effect(values: Floats, group: Ints) -> tuple[float, float]:
    """Return the p-value, and the factor by which the groups multiply the variance of the mean.

    `group` holds codes from 0 up, each of which is used. Values that don't vary give a p-value of 1.
    """
    sizes = np.bincount(group)
    centred = floats(values) - np.mean(values)
    sums, total = np.bincount(group, centred), float(centred @ centred)
    between = float(sums**2 @ (1 / sizes))
    df_between, df_within = len(sizes) - 1, len(values) - len(sizes)
    if not (df_between and df_within) or np.ptp(values) <= 1e-12 * np.abs(values).max():
        return 1.0, 1.0
    statistic = between / df_between / (max(total - between, 1e-12 * total) / df_within)
    return float(fisher(statistic, df_between, df_within).pvalue[0]), float(sums @ sums) / total
