import numpy as np
import pytest
from pytest import approx
from scipy import integrate, signal, special, stats

from discordant.stats.sequential import (
    deviation_between_nights,
    level_of_look,
    recent_fall,
    serial_inflation,
    t_sequence_half_width,
)


def test_a_looks_level_lies_where_the_normal_mixture_reaches_its_bound():
    for growth in 1, 7, 365:
        total = -special.ndtri(level_of_look(0.05, growth)) * np.sqrt(growth)

        def bet(stake, total=total, growth=growth):
            return np.exp(stake * total - stake**2 * growth / 2) * stats.norm.pdf(stake)

        assert integrate.quad(bet, -5, 5, points=[0, total / growth])[0] == approx(1 / 0.1, rel=1e-3)


def test_the_t_sequence_holds_at_every_look(rng):
    values, count = rng.normal(size=(4000, 100)), np.arange(1, 101)
    mean = values.cumsum(axis=1) / count
    deviation = np.sqrt(np.maximum((values**2).cumsum(axis=1) / count - mean**2, 0))
    half = t_sequence_half_width(deviation, count, 0.05)
    assert np.isinf(half[:, :3]).all() and np.isfinite(half[:, 3:]).all()
    assert 0.02 < np.mean((mean > half).any(axis=1)) < 0.05


def test_the_nights_deviation_is_the_jackknifes(rng):
    sizes, gains = rng.integers(10, 1000, 9).astype(float), rng.normal(size=9)
    left_out = [np.average(np.delete(gains, night), weights=np.delete(sizes, night)) for night in range(9)]
    assert deviation_between_nights(np.cumsum(gains * sizes) / sizes.cumsum(), sizes.cumsum()) == approx(
        8 * np.std(left_out) * serial_inflation(np.array(left_out)) ** 0.5
    )


@pytest.mark.parametrize("carried", [-0.5, 0, 0.3, 0.6])
def test_nights_that_foretell_the_next_count_for_less(carried, rng):
    gains = signal.lfilter([1], [1, -carried], rng.normal(size=200_000))
    simulated = 200 * gains.reshape(-1, 200).mean(axis=1).var()
    samples = np.arange(1.0, len(gains) + 1)
    deviation = deviation_between_nights(gains.cumsum() / samples, samples)
    assert deviation**2 == approx(max(simulated, gains.var()), rel=0.12)


def test_a_fall_is_two_standard_errors_beyond_the_margin():
    def fall(*gains):
        samples = 1000.0 * np.arange(1, len(gains) + 1)
        return recent_fall(np.cumsum(gains) * 1000 / samples, 0.064 / samples, samples, 0.01)  # 0.8 points a night

    assert fall(*[0] * 20, -0.025) is None
    assert fall(*[0] * 20, -0.027) == (1, approx(-0.027))
    assert fall(*[0] * 20, *[-0.019] * 4) == (4, approx(-0.019))
    assert fall(-0.5) is None
