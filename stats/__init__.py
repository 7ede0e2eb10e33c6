"""Statistics on NumPy and SciPy alone: counts in, frozen results out.

`metrics/` turns one model's samples into an estimate and its jackknife influences. `paired/` compares two models from
those. `evidence.py` and `gate.py` decide whether one may ship, and `agreement/` compares raters. A rule without a
published source is marked as our own; `docs/calibration.md` gives its simulated error rates.

A *unit* is a sample or, with clusters, a cluster. A *group* is what is resampled: one unit, or several where there are
many. A group's *influence* u is the mean of all leave-one-out estimates less the one without that group, so that Σu²
estimates the variance.
"""

from discordant.stats.adjust import adjust_pvalues
from discordant.stats.agreement.kappa import KappaResult, cohen_kappa
from discordant.stats.agreement.marginal import stuart_maxwell
from discordant.stats.mcnemar import mcnemar_test
from discordant.stats.tails import TestResult

__all__ = ["KappaResult", "TestResult", "adjust_pvalues", "cohen_kappa", "mcnemar_test", "stuart_maxwell"]
