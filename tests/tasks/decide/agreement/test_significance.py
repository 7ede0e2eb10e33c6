import pytest

import discordant

RATINGS = {"ann": ["a"] * 20 + ["b"] * 10, "bo": ["a"] * 12 + ["b"] * 18}


@pytest.mark.parametrize("table", ["rater_shift", "leanings"])
def test_an_adjusted_pvalue_equal_to_alpha_is_significant(table):
    def first_row(alpha):
        return discordant.agreement(RATINGS, resamples=99, alpha=alpha).tables[table].row(0, named=True)

    adjusted = first_row(0.05)["pvalue_adjusted"]
    assert first_row(adjusted)["significant"] and not first_row(adjusted * 0.999)["significant"]
