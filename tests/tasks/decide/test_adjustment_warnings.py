"""The warnings on an adjustment that allows false wins, or that leaves no room for any win."""

import pytest

import discordant
from contest import Contest

CONTEST = Contest.simulate({"a": 0.95, "b": 0.6, "c": 0.3, "d": 0.3}, samples=200)


def compare(**settings):
    return discordant.compare(CONTEST.models, CONTEST.truth, explain=False, **settings)


@pytest.mark.parametrize("adjust", ["holm", "bh", "none"])
def test_only_a_lenient_adjustment_of_several_pairs_is_warned_of(adjust):
    def is_warned(models):
        warnings = compare(metric="accuracy", adjust=adjust, models=models).warnings
        return any("some wins may be chance" in warning for warning in warnings)

    assert is_warned(["a", "b", "c"]) == (adjust != "holm")
    assert not is_warned(["a", "b"])


def test_the_resamples_that_a_warning_asks_for_are_the_fewest_that_allow_a_win():
    too_few, enough = (compare(metric="macro_f1", adjust="holm", alpha=0.0625, resamples=count) for count in (94, 95))
    assert any("a family of 6" in warning and "Use --resamples 95 " in warning for warning in too_few.warnings)
    assert not too_few.pairs["significant"].any()
    assert not any("Use --resamples" in warning for warning in enough.warnings)
    assert enough.pairs["significant"].any()
