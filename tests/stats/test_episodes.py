import numpy as np
import pytest

from discordant.stats.episodes import find_episodes

NIGHTS = np.arange(90)


def episodes(gain, margin=0.0):
    gain = np.asarray(gain, float)
    return find_episodes(gain, np.ones(len(gain)), np.full(len(gain), margin), 0.05)


def noise(rng, shared):
    return shared**0.5 * rng.normal() + (1 - shared) ** 0.5 * rng.normal(size=90)


@pytest.mark.parametrize("shared", [0, 0.5])
def test_chance_seldom_makes_a_regression_or_ends_one(shared):
    rng = np.random.default_rng(0)
    assert np.mean([bool(episodes(noise(rng, shared))) for _ in range(300)]) <= 0.05
    fallen = [episodes(noise(rng, shared) - 2.3 * (NIGHTS >= 30)) for _ in range(200)]
    assert np.mean([any(episode.ended for episode in found) for found in fallen]) <= 0.05
    assert np.mean([bool(found) and abs(found[-1].began - 30) <= 2 for found in fallen]) > 0.85


@pytest.mark.parametrize("margin", [0, 3])
def test_a_spell_is_dated_and_ended(margin):
    gain = 0.5 * np.random.default_rng(0).normal(size=90) - 9 * ((NIGHTS >= 20) & (NIGHTS < 40))
    (spell,) = episodes(gain, margin)
    assert (spell.began, spell.found, spell.stop, spell.earliest, spell.latest) == (20, 20, 40, 20, 20)
    assert 40 <= spell.ended <= 42


def test_an_unchanged_model_is_one_piece_of_evidence():
    assert not episodes([-3] * 60) and episodes(-3 + np.random.default_rng(0).normal(0, 0.5, 60))


def test_a_model_that_was_always_worse_has_no_fall():
    (spell,) = episodes(np.random.default_rng(0).normal(-5, 1, 30))
    assert (spell.began, spell.earliest, spell.ended) == (0, None, None)
