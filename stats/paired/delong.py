"""ROC AUC on independent samples: DeLong's z test, whose variance is that of the metric's influences.

Source: DeLong, DeLong and Clarke-Pearson (1988), as in `metrics/ranking.py`.
"""

from discordant.stats.arrays import Floats, Ints, floats
from discordant.stats.paired.jackknife import Jackknife


class DeLong(Jackknife):
    """The jackknife's interval and test, with the normal distribution in place of Student's."""

    test_name = "delong"
    interval_name = "delong"
    has_test = True

    def df(self, a: Ints, b: Ints) -> Floats:
        return floats(1e15)  # at which t is normal
