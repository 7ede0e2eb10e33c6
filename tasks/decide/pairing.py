"""Which pairs of models are tested, and which of them get a closer look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Pairs:
    """Models by their place in name order. A pair is in name order too, except that a baseline is always `b`."""

    a: Ints
    b: Ints

    def __len__(self) -> int:
        return len(self.a)


@dataclass(frozen=True)
class Pairing:
    tested: Pairs
    focus: Pairs  # each model against its baseline, or else against the leader
    candidates: Ints  # for each focus pair, the model that is held against the other
    references: Ints
    picked: bool = False  # whether the data picked the focus pairs, by picking the leader

    def could_be_tested(self, pairs: Pairs) -> int:
        """Return the size of the family behind the `tested` or the `focus` pairs.

        Any model might have led, and luck helped the one that does.
        """
        models = len(self.candidates) + 1
        return models * (models - 1) // 2 if self.picked else len(pairs)


def plan_pairs(
    models: Sequence[str], signed_estimate: Floats, baselines: Mapping[str, str], all_pairs: bool
) -> Pairing:
    """Return the pairs to test, and the focus pairs: each model against its baseline, or else the leader."""
    place = {model: number for number, model in enumerate(models)}
    if baselines:
        candidates = np.array([place[model] for model in sorted(baselines)])
        references = np.array([place[baselines[model]] for model in sorted(baselines)])
        focus = Pairs(candidates, references)
    else:
        leader = int(np.argmax(np.nan_to_num(signed_estimate, nan=-np.inf)))
        candidates = np.delete(np.arange(len(models)), leader)
        references = np.full(len(candidates), leader)
        focus = Pairs(np.minimum(candidates, references), np.maximum(candidates, references))
    if not all_pairs:
        return Pairing(focus, focus, candidates, references, picked=not baselines)
    a, b = np.triu_indices(len(models), 1)
    is_baseline = np.isin(np.arange(len(models)), references if baselines else [])
    swap = is_baseline[a] & ~is_baseline[b]
    tested = Pairs(np.where(swap, b, a), np.where(swap, a, b))
    return Pairing(tested, focus, candidates, references, picked=not baselines)
