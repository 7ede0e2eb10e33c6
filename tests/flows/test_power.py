"""`discordant power`."""

import re

import numpy as np
import pytest

from command import refusal, run
from contest import Contest, from_counts


def answer(*flags):
    """The figure that the command's first sentence gives."""
    outcome = run("power", *flags)
    assert outcome.code == 0, outcome
    return float(re.search(r"about ([\d,.]+\d)", outcome.out)[1].replace(",", ""))


def test_samples_for_a_gap_are_connors(mcnemar_sample_size_case):
    case = mcnemar_sample_size_case
    alpha = case.alpha * 2 / case.sides
    flags = ["--gap", abs(case.p_b - case.p_c), "--discordance", case.p_b + case.p_c, "--alpha", alpha]
    assert answer(*flags, "--power", case.power) == case.expected["n"]


def test_the_gap_for_those_samples_is_the_gap_that_was_asked_for():
    samples = answer("--gap", 0.02, "--discordance", 0.1, "--comparisons", 45)
    assert run("power", "--samples", int(samples), "--discordance", 0.1, "--comparisons", 45).out.startswith(
        f"The smallest gap that {samples:,.0f} samples can detect is about 2 points"
    )


def test_identical_models_need_299_samples_at_a_margin_of_one_point():
    assert answer("--margin", 0.01, "--discordance", 0) == 299  # the first n with 0.99 ** n < 0.05


def test_a_pilot_gives_its_discordance(tmp_path):
    from_counts(800, 60, 40, 100).compare(out=tmp_path)
    assert answer("--pilot", tmp_path, "--gap", 0.01) == answer("--discordance", 0.1, "--gap", 0.01)


def test_a_clustered_pilot_gives_its_design_effect(tmp_path):
    plain = from_counts(800, 60, 40, 100)
    copies = {name: np.repeat(own, 5) for name, own in plain.models.items()}
    Contest(np.repeat(plain.truth, 5), copies, {"user": np.arange(5_000) // 5}).compare(cluster="user", out=tmp_path)
    independent = answer("--discordance", 0.1, "--gap", 0.01)
    assert answer("--pilot", tmp_path, "--gap", 0.01) == pytest.approx(5 * independent, rel=0.01)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "no question"),
        (["--gap", 0.01], "--discordance"),
        (["--gap", 1, "--discordance", 0.1], "0.01 for 1%"),
        (["--gap", 0.2, "--discordance", 0.1], "can't be 20 points apart"),
        (["--pilot", "nowhere"], "doesn't hold a whole comparison"),
    ],
)
def test_refusals(flags, words):
    assert words in refusal("power", *flags)
