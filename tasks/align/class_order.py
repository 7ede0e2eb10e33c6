"""Lists of probabilities or flags name no classes. Those that fit another order far better are refused."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.stats.arrays import Floats, Ints, ratio
from discordant.stats.streams import Stream
from discordant.tasks.align.fields.base import ModelRows
from discordant.tasks.align.relabelling import MOST_FLAGS, SURE_Z, Relabelling
from discordant.tasks.read.columns import PREDICTION

# Some lists; and for each true class or tag, its row and its place in the list.
ClassMembers = tuple[Floats, Ints, Ints]


def refuse_other_order(
    rows: ModelRows, lists: Stream[Floats], names: Sequence[str], codes: Sequence[int | None], are_flags: bool = False
) -> None:
    """Refuse lists that fit another order. Their places are taken for `names`, which are the classes `codes`."""
    place_of = np.full(len(rows.index.classes), -1)
    place_of[[code for code in codes if code is not None]] = [at for at, code in enumerate(codes) if code is not None]

    def members(part: int) -> ClassMembers:
        values, (samples, truth) = lists[part], rows.index.members(rows.spans[part])
        kept = (place_of[truth] >= 0) & ~np.isnan(values[samples, 0])
        return values, samples[kept], place_of[truth[kept]]

    parts = Stream(len(lists), members).kept()
    best = _best_places(parts, len(names))
    moved = np.count_nonzero(best != np.arange(len(names)))
    # The best order is one of up to len(names) ** moved, so it needs more evidence than one that is known beforehand.
    z = np.sqrt(SURE_Z**2 + 2 * moved * np.log(len(names)))
    as_text = np.argsort(np.argsort(names))  # scikit-learn's order, where classes are text
    if not np.array_equal(best, as_text) and _fits_better(parts, best, z):
        raise _refusal(rows, names, best, "another order far better", are_flags)
    if _fits_better(parts, as_text, SURE_Z):
        raise _refusal(rows, names, as_text, "far better when sorted as text", are_flags)


def _best_places(parts: Stream[ClassMembers], size: int) -> Ints:
    """Find for each class the place at which its samples score highest. A place's own level has no bearing."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    sums, counts = np.zeros((size, size)), np.zeros(size)
    for values, samples, places in parts:
        counts += np.bincount(places, minlength=size)
        for column in range(size):
            sums[:, column] += np.bincount(places, np.nan_to_num(values[samples, column]), size)
    means = ratio(sums, counts[:, None], otherwise=0)
    lifts = np.where(counts[:, None] > 0, means - means.sum(axis=0) / max(np.count_nonzero(counts), 1), 0)
    best: Ints = linear_sum_assignment(lifts + 1e-9 * np.eye(size), maximize=True)[1]  # a tie moves nothing
    return best


def _fits_better(parts: Stream[ClassMembers], other: Ints, z: float) -> bool:
    """Tell by a sign test whether the true class scores higher at its place in the `other` order."""
    gained = lost = 0
    for values, samples, places in parts:
        change = values[samples, other[places]] - values[samples, places]
        gained, lost = gained + int(np.count_nonzero(change > 0)), lost + int(np.count_nonzero(change < 0))
    return bool(gained - lost > z * np.sqrt(gained + lost))


def _refusal(rows: ModelRows, names: Sequence[str], places: Ints, fit: str, are_flags: bool) -> InputError:
    order = [names[place] for place in np.argsort(places)]
    values = "0 and 1" if are_flags else "probabilities"
    return InputError(
        f"the lists of {values} in {rows.table.shown} were read as {listed(names)}, but fit {fit}: {listed(order)}.",
        "\n".join(_ways_out(rows, names, order, are_flags)),
    )


def _ways_out(rows: ModelRows, names: Sequence[str], order: Sequence[str], are_flags: bool) -> Iterator[str]:
    if rows.index.named_tags and not rows.index.spec.truths[0].has_tag_columns:
        # The truth is lists of 0 and 1, whose places --class-order would rename along with the model's.
        yield "Save each model's lists in the order of the truth's."
    elif len(order) > MOST_FLAGS or any("," in name for name in order):
        yield "Name the classes in the models' own order, as the list class_order in the settings."
    else:
        yield f"If that is the order of all models' lists, use {shlex.quote('--class-order=' + ','.join(order))}"
    has_other_labels = PREDICTION in rows.table.columns and not are_flags  # which a map would reach too
    if not has_other_labels and not rows.settings.label_map:
        meanings = {name: meaning for name, meaning in zip(names, order, strict=True) if name != meaning}
        yield f"If it is only this model's, use {Relabelling(rows.table.model, meanings, np.nan).advice()}"
    yield "If the lists were read right, and the model is that bad, use --trust-labels."
