"""Degrees of freedom of a jackknife variance over unequal units.

Source: Bell and McCaffrey (2002), "Bias reduction in standard errors for linear regression with multi-stage samples".
Their rule matches a χ² to the variance estimate's first two moments, as they would be if all samples were independent.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from discordant.stats.arrays import Floats, ratio


def bell_mccaffrey(strata: Iterable[tuple[float, Floats, Floats]], repeats: Sequence[Floats] = ()) -> float:
    """Return the degrees of freedom of a weighted mean of strata.

    Each stratum is its weight in that mean, its units' weights, and their numbers of samples. `repeats` says for
    each how often its units occur, if not once.

    >>> round(bell_mccaffrey([(1, np.ones(8), np.ones(8))]), 6)  # equal units have the usual number
    7.0
    """
    trace = trace_of_square = 0.0
    for place, (stratum_weight, weights, sizes) in enumerate(strata):
        times = repeats[place] if repeats else 1.0
        first, second = _traces(ratio(weights, np.sum(times * weights), otherwise=0), 1 / sizes, times)
        trace += stratum_weight**2 * first
        trace_of_square += stratum_weight**4 * second
    return float(ratio(trace**2, trace_of_square, otherwise=0))


def _traces(shares: Floats, variances: Floats, repeats: Floats | float) -> tuple[float, float]:
    """Return tr(B) and tr(B²), where B is the covariance of the units' influences.

    B_gh = s_g·s_h·(δ_gh·v_g + c_g + c_h), with s = w/(1 − w) and c_g = Σw²v/2 − w_g·v_g. So no matrix is needed.
    """
    if shares.max() > 0.999:  # the sums below would cancel; such a unit against the rest is a single contrast
        variance = float(variances[shares.argmax()])
        return variance, variance**2
    scale = (shares / (1 - shares)) ** 2
    of_all = repeats * scale
    offset = np.sum(repeats * shares**2 * variances) / 2 - shares * variances
    trace = np.sum(of_all * (variances + 2 * offset))
    off_diagonal = 2 * of_all.sum() * np.sum(of_all * offset**2) + 2 * np.sum(of_all * offset) ** 2
    return float(trace), float(off_diagonal + np.sum(of_all * scale * variances * (variances + 4 * offset)))
