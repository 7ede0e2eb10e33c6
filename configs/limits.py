"""Sizes past which a run is refused at once, before it allocates. `docs/performance.md` lists them."""

from discordant.configs.errors import InputError

MODELS = 2_000  # each run of a model counts
CLASSES = 100_000  # of the truth; also the distinct answers of one model outside them
GRADES = 200  # of an ordered scale
COST_CLASSES = 2_000
SLICES = 1_000
RESAMPLES = 1_000_000
DRAWS = 250_000_000  # models × metrics × (slices + 1) × resamples, at 8 bytes each
PAIR_CELLS = 100_000_000  # models² × (slices + 1)
GROUP_CELLS = 250_000_000  # models × groups


def check(what: str, size: int, limit: int, way_out: str) -> None:
    if size > limit:
        raise InputError(f"{size:,} {what} are more than the limit of {limit:,}.\n{way_out}")
