import numpy as np
import pytest

from discordant.stats import streams
from discordant.stats.streams import Stream, at_ranks


@pytest.mark.parametrize("seed", range(6))
def test_at_ranks_is_a_plain_sort(seed, monkeypatch):
    monkeypatch.setattr(streams, "MARK_EVERY", 5)
    rng = np.random.default_rng(seed)
    parts = [np.sort(rng.normal(rng.normal(), size=size).round(seed)) for size in (40, 0, 1, 23)]
    assert np.array_equal(at_ranks(Stream.of(parts), np.arange(64)), np.sort(np.concatenate(parts)))


@pytest.mark.parametrize(("parts", "expected"), [(1, 1), (2, 4)])
def test_only_a_single_part_is_kept_between_passes(parts, expected):
    made = []
    stream = Stream(parts, made.append).kept()
    assert list(stream) == list(stream) and len(made) == expected
