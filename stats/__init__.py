"""Statistics on NumPy and SciPy alone: counts in, frozen results out."""

from discordant.stats.adjust import adjust_pvalues
from discordant.stats.agreement.kappa import KappaResult, cohen_kappa
from discordant.stats.agreement.marginal import stuart_maxwell
from discordant.stats.mcnemar import mcnemar_test
from discordant.stats.tails import TestResult

__all__ = ["KappaResult", "TestResult", "adjust_pvalues", "cohen_kappa", "mcnemar_test", "stuart_maxwell"]
