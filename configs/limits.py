"""Sizes past which a run is refused at once, before it allocates. `docs/performance.md` lists them."""

from discordant.configs.errors import InputError

MODELS = 2_000  # each run of a model counts
SAMPLES = 2_000_000_000
CLASSES = 100_000  # of the truth; also the distinct answers of one model outside them
GRADES = 200  # of an ordered scale
COST_CLASSES = 2_000
SLICES = 1_000
SEARCHED_SAMPLES = 10_000_000  # by --find-slices
SEARCHED_COLUMNS = 60
SEARCHED_WORDS = 500_000_000  # each counted once in a sample
RESAMPLES = 1_000_000
DRAWS = 250_000_000  # models × metrics × (slices + 1) × resamples, at 8 bytes each
PAIR_CELLS = 100_000_000  # models² × (slices + 1)
FIELD_CELLS = 500_000_000  # samples × classes of one model's probabilities in a shard
GROUPS = 4_000_000  # with --no-grouping, each sample or cluster is one
GROUP_CELLS = 250_000_000  # models × groups
RATED_CLASSES = 5_000  # of ratings, which have no truth
RATING_CELLS = 250_000_000  # raters × items, rated or not
RATER_PAIRS = 20_000  # past this or either of the next two, agreement leaves out what is measured pair by pair
RATING_PAIRS = 5_000_000_000
CONFUSION_CELLS = 20_000_000
# The sizes of numbers within which the tests hold: they take fourth powers, which must stay floats.
SMALLEST, LARGEST = 1e-70, 1e76


def check(what: str, size: int, limit: int, way_out: str) -> None:
    """Refuse a `size` above the `limit`, and name the way out."""
    if size > limit:
        raise InputError(f"{size:,} {what} are more than the limit of {limit:,}.", way_out)
