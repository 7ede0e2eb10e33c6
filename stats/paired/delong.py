"""ROC AUC on independent samples: DeLong's z test, whose variance is that of the metric's influences."""

from discordant.stats.arrays import Floats, Ints, floats
from discordant.stats.paired.jackknife import Jackknife


class DeLong(Jackknife):
    test_name = "delong"
    interval_name = "delong"
    has_test = True

    def df(self, a: Ints, b: Ints) -> Floats:
        return floats(1e15)  # at which t is normal
